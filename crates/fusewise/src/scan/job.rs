//! A recurrence from its first step to its last, shared among the CPU and devices. It holds the runtime a tenth of a
//! second at a time, so that other threads get their turn and the caller hears how far it is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fusewise_ir::{Flow, Recurrence};
use fusewise_model::Machine;
use fusewise_ops::Isa;

use super::lower::Lowered;
use super::{Options, Schedule};
use crate::device::{self, Voyage};
use crate::engine::{self, Runtime};
use crate::memory::Buffer;
use crate::run::{Blocks, Context, Watch};
use crate::{Array, Error, ErrorKind, Export, Result, Settings, evaluate, trace};

const TURN: Duration = Duration::from_millis(100);

/// Devices are looked at again after this part of the time that the turn has taken so far, or after the shortest rest.
const RESTS_IN_A_WAIT: u32 = 16;
const SHORTEST_REST: Duration = Duration::from_micros(20);

/// Gives an array for each column of the state and of an output.
pub(super) fn run(lowered: &Lowered, options: &Options<'_>) -> Result<Vec<Option<Array>>> {
    let (recurrence, sources) = (&lowered.recurrence, lowered.dense_sources()?);
    evaluate(&sources.iter().flatten().collect::<Vec<_>>())?;
    let sources =
        sources.iter().map(|source| source.as_ref().map(Array::peek).transpose()).collect::<Result<Vec<_>>>()?;
    let attempt = |schedule| -> Result<_> {
        let columns = Columns::new(recurrence, &sources)?;
        if !recurrence.course.is_empty() {
            Job::new(recurrence, &columns, schedule)?.finish(options)?;
        }
        Ok(columns)
    };
    let columns = match attempt(options.schedule) {
        Err(error) if error.kind() == ErrorKind::Device && options.schedule.is_none() => {
            device::warn(&format!("{error}; the CPU runs the scan instead"));
            attempt(Some(Schedule::Blocks))
        }
        outcome => outcome,
    }?;
    let array = |(buffer, column): (Option<Buffer>, &fusewise_ir::Column)| {
        buffer.map(|buffer| Array::from_buffer(buffer, column.dtype, &lowered.shape_of(*column)))
    };
    Ok(columns.written.into_iter().zip(&recurrence.columns).map(array).collect())
}

/// The memory of every column. Those that are written are new.
struct Columns<'a> {
    sources: &'a [Option<Export>],
    written: Vec<Option<Buffer>>,
}

impl<'a> Columns<'a> {
    fn new(recurrence: &Recurrence, sources: &'a [Option<Export>]) -> Result<Columns<'a>> {
        let written = recurrence.columns.iter().zip(sources).map(|(column, source)| {
            if source.is_some() && column.flow != Flow::State {
                return Ok(None);
            }
            let length = if column.flow.is_by_element() { recurrence.elements } else { 1 };
            let buffer = Buffer::allocate(column.rows * length * column.dtype.size())?;
            if let Some(source) = source {
                // SAFETY: the buffer is new, and a source is dense and as long as its column.
                unsafe { buffer.address().copy_from_nonoverlapping(source.address(), buffer.bytes()) };
            }
            Ok(Some(buffer))
        });
        Ok(Columns { sources, written: written.collect::<Result<_>>()? })
    }

    fn addresses(&self) -> Vec<*mut u8> {
        let address = |(written, source): (&Option<Buffer>, &Option<Export>)| {
            written.as_ref().map(Buffer::address).or(source.as_ref().map(Export::address))
        };
        self.written.iter().zip(self.sources).filter_map(address).collect()
    }
}

enum Worker {
    Host(Box<Blocks>),
    Device(Voyage),
}

/// One place's elements.
struct Share {
    worker: Worker,
    elements: usize,
    /// Every share but the first has reduced columns of its own.
    addresses: Vec<*mut u8>,
    _totals: Vec<Buffer>,
}

// SAFETY: the addresses are those of buffers that outlive the job, and one thread at a time advances it.
unsafe impl Send for Share {}

struct Job<'a> {
    recurrence: &'a Recurrence,
    settings: Settings,
    shares: Vec<Share>,
}

impl<'a> Job<'a> {
    fn new(recurrence: &'a Recurrence, columns: &'a Columns<'_>, schedule: Option<Schedule>) -> Result<Job<'a>> {
        let (settings, machine): (_, Arc<Machine>) = (engine::settings()?, Arc::clone(&engine::lock().machine));
        let placed =
            engine::take_turn(|runtime| runtime.fleet.place_recurrence(recurrence, schedule, &machine, &settings))?;
        let mut shares = Vec::new();
        for portion in placed.portions {
            let (elements, limit) = (portion.elements.len(), settings.device_memory);
            let worker = if portion.schedule() == Schedule::Blocks {
                Worker::Host(Box::new(Blocks::new(recurrence, portion.elements, &machine, settings.tier)?))
            } else {
                let recurrence = Arc::new(recurrence.clone());
                Worker::Device(engine::take_turn_aside(move |runtime| {
                    runtime.fleet.embark(&recurrence, portion, limit)
                })?)
            };
            let (mut addresses, mut totals) = (columns.addresses(), Vec::new());
            for (number, _) in recurrence.reduced(0..addresses.len()).filter(|_| !shares.is_empty()) {
                let own = Buffer::allocate(recurrence.columns[number].rows * recurrence.columns[number].dtype.size())?;
                addresses[number] = own.address();
                totals.push(own);
            }
            shares.push(Share { worker, elements, addresses, _totals: totals });
        }
        Ok(Job { recurrence, settings, shares })
    }

    fn finish(mut self, options: &Options<'_>) -> Result<()> {
        while !engine::take_turn(|runtime| self.advance(runtime))? {
            let done = |share: &Share| match &share.worker {
                Worker::Host(blocks) => blocks.fraction_done() * share.elements as f64,
                Worker::Device(voyage) => voyage.finished() as f64,
            };
            let fraction = self.shares.iter().map(done).sum::<f64>() / self.recurrence.elements as f64;
            if options.progress.is_some_and(|progress| progress(fraction).is_break()) {
                return Err(Error::new(ErrorKind::Interrupted, "the scan was stopped"));
            }
        }
        let [first, later @ ..] = &self.shares[..] else { return Ok(()) };
        for (number, reduction) in self.recurrence.reduced(0..first.addresses.len()) {
            let column = self.recurrence.columns[number];
            let combine = reduction.fold(column.dtype, Isa::best()).combine;
            // SAFETY: each share has filled a whole column of its own.
            later
                .iter()
                .for_each(|share| unsafe { combine(first.addresses[number], share.addresses[number], column.rows) });
        }
        Ok(())
    }

    /// Works for one turn, and says whether that finished the job. After an interruption it can go on.
    fn advance(&mut self, runtime: &mut Runtime) -> Result<bool> {
        let (_span, began, watch) = (trace::computation("scan"), Instant::now(), Watch::new());
        let (library, tier) = (engine::library(), self.settings.tier);
        let mut context = Context { threads: &mut runtime.threads, library, tier, watch: &watch };
        while began.elapsed() < TURN {
            let (mut is_done, mut has_worked) = (true, false);
            // The host is the first place, and devices should be at work before it is.
            for Share { worker, addresses, .. } in self.shares.iter_mut().rev() {
                // SAFETY: the columns are whole and are the job's alone, and the shares' elements do not meet.
                is_done &= unsafe {
                    match worker {
                        Worker::Host(blocks) if blocks.is_done() => true,
                        Worker::Host(blocks) => {
                            has_worked = true;
                            blocks.advance(self.recurrence, addresses, &mut context, began + TURN)
                        }
                        Worker::Device(voyage) => voyage.advance(self.recurrence, addresses)?,
                    }
                };
            }
            if is_done {
                return Ok(true);
            } else if !has_worked {
                std::thread::sleep(SHORTEST_REST.max(began.elapsed() / RESTS_IN_A_WAIT));
            }
            watch.poll();
            watch.check()?;
        }
        Ok(false)
    }
}
