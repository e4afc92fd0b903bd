//! Runs a placed schedule: gives each task its operands and starts it, on the host if its device fails.

use std::sync::Arc;

use fusewise_devices::{self as devices, Bindings, DeviceError, Event, Program};
use fusewise_ir::{Launch, NodeId, Placement, Step};
use fusewise_model::Machine;
use fusewise_ops::Scalar;
use fusewise_plan::place::{HOST, Place, Reason, Stage, Task, Touch};

use super::placing::Placed;
use super::spread::Window;
use super::{Fleet, Placing, Setback, Source, Spread, backlog, timeline};
use crate::engine::{Contents, Litter};
use crate::run::{Addresses, Context, PreparedKernel};
use crate::trace::{self, Activity};
use crate::{Error, Result, Settings, stats};

/// What a task needs besides its buffers, on its device and on the host.
#[derive(Default)]
pub(super) struct Prepared {
    program: Option<Program>,
    /// A driver may finish compiling at the first launch.
    has_run: bool,
    at_home: Option<Box<(Launch, PreparedKernel)>>,
}

/// One evaluation that uses devices.
pub(crate) struct Trip<'a> {
    fleet: &'a mut Fleet,
    machine: &'a Machine,
    settings: &'a Settings,
    /// The value of each constant node.
    constants: &'a [Contents],
    /// The copies of each node that has a buffer at this point of the schedule.
    pub slots: Vec<Option<Arc<Spread>>>,
    /// What must not be dropped while an evaluation runs.
    pub spent: Vec<Litter>,
    roomy: Vec<Place>,
    /// The devices that have failed, whose tasks the host takes over.
    failed: Vec<Place>,
}

/// A task that has its operands.
struct Fed<'a> {
    task: &'a Task,
    place: Place,
    arguments: Vec<(NodeId, Scalar)>,
}

struct Operands<'a> {
    fed: &'a Fed<'a>,
    constants: &'a [Contents],
    windows: Vec<(NodeId, Window)>,
}

impl Bindings for Operands<'_> {
    fn window(&self, node: NodeId) -> Option<devices::Window<'_>> {
        let (_, Window { buffer, bytes, .. }) = self.windows.iter().find(|window| window.0 == node)?;
        Some(devices::Window { buffer, first: bytes.start as isize - self.fed.task.part.shift(node) as isize })
    }

    fn scalar(&self, node: NodeId) -> Option<Scalar> {
        match self.constants.get(node.index()) {
            Some(Contents::Scalar(scalar)) => Some(*scalar),
            _ => self.fed.arguments.iter().find(|argument| argument.0 == node).map(|argument| argument.1),
        }
    }
}

impl<'a> Trip<'a> {
    pub fn new(
        fleet: &'a mut Fleet,
        machine: &'a Machine,
        settings: &'a Settings,
        constants: &'a [Contents],
    ) -> Trip<'a> {
        let (spent, roomy, failed) = Default::default();
        Trip { fleet, machine, settings, constants, slots: vec![None; constants.len() + 1], spent, roomy, failed }
    }

    /// Takes over a source's buffer until the end.
    pub fn board(&mut self, source: &mut Source) {
        let bytes = source.home.as_ref().map_or(0, |home| home.bytes());
        let spread = source.spread.take().unwrap_or_else(|| Spread::at_home(bytes));
        source.home.take().into_iter().for_each(|home| spread.lock().lend(home));
        self.slots[source.node.index()] = Some(spread);
    }

    /// Queues the latest placement, and returns once the host's memory is free of transfers. On failure, the slots are
    /// as the last finished step left them.
    ///
    /// # Safety
    /// The placement must be that of the graph which the constants and the sources came from.
    pub unsafe fn run(&mut self, placing: &mut Placing, context: &mut Context<'_>) -> Result<()> {
        let (schedule, Placed { itinerary, prepared }) =
            placing.latest().ok_or_else(|| Error::internal("no placement"))?;
        self.roomy.clone_from(&itinerary.roomy);
        let (mut stages, mut prepared) = (itinerary.stages.iter(), prepared.iter_mut());
        let outcome = schedule.steps.iter().enumerate().try_for_each(|(number, step)| {
            context.watch.poll();
            context.watch.check()?;
            self.begin(step)?;
            let mut ours = stages.by_ref().take(step.launches.len());
            // SAFETY: the caller vouches for the placement.
            let outcome =
                ours.try_for_each(|stage| unsafe { self.stage(stage, (number, step), &mut prepared, context) });
            match outcome {
                Ok(()) => step.releases.iter().for_each(|&node| self.release(node)),
                Err(_) => step.results.iter().for_each(|&(node, _)| self.release(node)),
            }
            outcome
        });
        let newly_warm: Vec<_> = itinerary.chosen().team.places().collect();
        placing.warm.retain(|place| !newly_warm.contains(place));
        placing.warm.extend(newly_warm);
        placing.barred.append(&mut self.failed);
        self.slots.iter().flatten().map(|spread| disembark(spread)).fold(outcome, Result::and)
    }

    fn begin(&mut self, step: &Step) -> Result<()> {
        for &(node, placement) in &step.results {
            self.slots[node.index()] = Some(match placement {
                Placement::New(bytes) => Spread::unwritten(bytes),
                Placement::Over(old) => self.spread(old)?,
            });
        }
        Ok(())
    }

    fn spread(&self, node: NodeId) -> Result<Arc<Spread>> {
        self.slots[node.index()].clone().ok_or_else(|| Error::internal("a lost buffer"))
    }

    fn release(&mut self, node: NodeId) {
        let Some(spread) = self.slots[node.index()].take() else { return };
        let external = spread.lock().host().filter(|host| host.is_external()).cloned();
        self.spent.extend(external.map(|host| host as Litter));
    }

    /// # Safety
    /// The stage must be the next of the placement, and `prepared` must be at its first task.
    unsafe fn stage<'p>(
        &mut self,
        stage: &Stage,
        step: (usize, &Step),
        prepared: &mut impl Iterator<Item = &'p mut Prepared>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        if matches!(stage.reason, Reason::NoFloat64 | Reason::TooLarge | Reason::CannotRun)
            && !self.settings.devices.allows_cpu()
            && stage.team.places().eq([HOST])
        {
            let why = stage.reason.text();
            self.fleet.warn(why, format!("a kernel runs on the CPU and not on {}: {why}", self.settings.devices));
        }
        for &(node, bytes) in &stage.partials {
            self.slots.resize(self.slots.len().max(node.index() + 1), None);
            self.slots[node.index()] = Some(Spread::unwritten(bytes));
        }
        for wave in &stage.waves {
            let mut prepared: Vec<_> = prepared.take(wave.len()).collect();
            let feed = |(task, prepared): (_, &mut &mut Prepared)| self.feed_somewhere(task, wave, prepared);
            let fed = wave.iter().zip(&mut prepared).map(feed).collect::<Result<Vec<_>>>()?;
            for (fed, prepared) in fed.into_iter().zip(prepared) {
                // SAFETY: the caller's promise.
                unsafe { self.start(fed, stage, step, prepared, context) }?;
            }
        }
        stage.partials.iter().for_each(|&(node, _)| self.release(node));
        Ok(())
    }

    fn feed_somewhere<'t>(&mut self, task: &'t Task, wave: &[Task], prepared: &mut Prepared) -> Result<Fed<'t>> {
        if task.place != HOST && !self.failed.contains(&task.place) {
            match self.build(task, prepared).and_then(|()| self.feed(task, task.place, wave)) {
                Err(Setback::Device(error)) => self.give_up(task.place, &error),
                settled => return Ok(settled?),
            }
        }
        Ok(self.feed(task, HOST, wave)?)
    }

    fn give_up(&mut self, place: Place, error: &DeviceError) {
        let subject = format!("{:?}", std::mem::discriminant(error));
        self.fleet.warn(&subject, format!("the CPU takes over, since {error}"));
        self.failed.push(place);
    }

    fn build(&mut self, task: &Task, prepared: &mut Prepared) -> Result<(), Setback> {
        if prepared.program.is_none() {
            let _span = trace::span(Activity::CompileWait, "building for a device");
            prepared.program = Some(self.fleet.member(task.place).device.prepare(&task.part.kernel)?);
        }
        Ok(())
    }

    /// Finds memory in a place for a task's buffers, and sends for the bytes that it lacks. Nothing is written.
    fn feed<'t>(&mut self, task: &'t Task, place: Place, wave: &[Task]) -> Result<Fed<'t>, Setback> {
        let read = |&(node, dtype): &(NodeId, _)| Ok((node, self.spread(node)?.element(dtype, 0)?));
        let arguments = task.arguments.iter().map(read).collect::<Result<_>>()?;
        for touch in &task.touches {
            let spread = self.spread(touch.node)?;
            match place {
                HOST => drop(spread.lock().host_memory()?),
                _ => self.reserve(&spread, place, touch, wave)?,
            }
            spread.lock().bring(place, &touch.needed)?;
        }
        Ok(Fed { task, place, arguments })
    }

    /// Gives a value a window on a device. If that is full, values that the wave does not use go back to the host.
    fn reserve(&mut self, spread: &Arc<Spread>, place: Place, touch: &Touch, wave: &[Task]) -> Result<(), Setback> {
        let device = self.fleet.member(place).device.clone();
        let (description, limit) = (device.description(), self.settings.device_memory.unwrap_or(usize::MAX));
        let wanted =
            spread.lock().window_wanted(place, &touch.window, self.roomy.contains(&place), description.largest_buffer);
        let Some(bytes) = wanted else { return Ok(()) };
        let allocate = || match device.counts().bytes_in_use.saturating_add(bytes.len()) <= limit {
            true => device.allocate(bytes.len()),
            false => Err(DeviceError::OutOfMemory { device: description.name, bytes: bytes.len() }),
        };
        let mut buffer = allocate();
        let others = if buffer.is_err() { self.fleet.member(place).residents() } else { Vec::new() };
        for other in others {
            let mut slots =
                wave.iter().flat_map(|task| &task.touches).flat_map(|touch| &self.slots[touch.node.index()]);
            if matches!(buffer, Err(DeviceError::OutOfMemory { .. })) && !slots.any(|used| Arc::ptr_eq(used, &other)) {
                self.evict(&other, place)?;
                other.lock().await_all_flights()?;
                buffer = allocate();
            }
            // Its owner may have dropped it meanwhile.
            self.spent.extend((Arc::strong_count(&other) == 1).then_some(other as Litter));
        }
        let mut copies = spread.lock();
        let is_new = copies.window(place).is_none();
        copies.install(place, &device, buffer?, bytes)?;
        if is_new {
            self.fleet.member(place).admit(spread);
        }
        Ok(())
    }

    fn evict(&mut self, spread: &Arc<Spread>, place: Place) -> Result<(), Setback> {
        spread.lock().evict(place)?;
        self.fleet.member(place).dismiss(spread);
        Ok(())
    }

    /// # Safety
    /// The task must be the next of the placement.
    unsafe fn start(
        &mut self,
        mut fed: Fed<'_>,
        stage: &Stage,
        (number, step): (usize, &Step),
        prepared: &mut Prepared,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let (task, mut event) = (fed.task, Event::default());
        if let Some(program) = prepared.program.as_ref().filter(|_| fed.place != HOST) {
            let window =
                |touch: &Touch| Some((touch.node, self.spread(touch.node).ok()?.lock().window(fed.place)?.clone()));
            let operands = Operands {
                fed: &fed,
                constants: self.constants,
                windows: task.touches.iter().filter_map(window).collect(),
            };
            let member = self.fleet.member(fed.place);
            // SAFETY: positions are checked when a gather or a scatter is recorded, and its buffer's window is whole.
            match unsafe { member.device.run(program, &operands) } {
                Ok(queued) => {
                    let share = task.part.kernel.size() as f64
                        / step.launches.iter().map(|it| it.kernel.size() as f64).sum::<f64>();
                    timeline::note_kernel(&member.device, &queued, number, share, task.time.total());
                    if !std::mem::replace(&mut prepared.has_run, true) || member.would_be_slow(task.time.total()) {
                        backlog::note_slow(fed.place, &queued);
                    }
                    member.enqueue(queued.clone(), task.time.total());
                    stats::KERNELS.bump();
                    stats::DEVICE_KERNELS.bump();
                    event = queued;
                }
                Err(error) => {
                    self.give_up(fed.place, &error);
                    fed = self.feed(task, HOST, &[])?;
                }
            }
        }
        if fed.place == HOST {
            // SAFETY: the caller's promise.
            unsafe { self.run_at_home(&fed, prepared, context, !step.overwrites()) }?;
        }
        for touch in task.touches.iter().filter(|touch| !touch.written.is_empty()) {
            let spread = self.spread(touch.node)?;
            let mut copies = spread.lock();
            copies.note_write(fed.place, &touch.written, &event);
            copies.team = Some(stage.team.clone()).filter(|team| team.is_split());
        }
        for &node in task.evicts.iter().filter(|_| fed.place != HOST) {
            self.evict(&self.spread(node)?, fed.place)?;
        }
        Ok(())
    }

    /// # Safety
    /// The task must be the next of the placement, and have been fed on the host.
    unsafe fn run_at_home(
        &self,
        fed: &Fed<'_>,
        prepared: &mut Prepared,
        context: &mut Context<'_>,
        stoppable: bool,
    ) -> Result<()> {
        let (part, count) = (&fed.task.part, self.slots.len());
        let mut addresses =
            Addresses { buffers: vec![std::ptr::null_mut(); count], scalars: vec![std::ptr::null(); count] };
        let constants = self.constants.iter().enumerate().filter_map(|(index, contents)| match contents {
            Contents::Scalar(scalar) => Some((index, scalar)),
            _ => None,
        });
        for (index, scalar) in constants.chain(fed.arguments.iter().map(|(node, scalar)| (node.index(), scalar))) {
            addresses.scalars[index] = scalar.bytes().as_ptr();
        }
        for Touch { node, needed, written, .. } in &fed.task.touches {
            let spread = self.spread(*node)?;
            let mut copies = spread.lock();
            needed.ranges().try_for_each(|bytes| copies.await_flights(&bytes, false))?;
            written.ranges().try_for_each(|bytes| copies.await_flights(&bytes, true))?;
            addresses.buffers[node.index()] = copies.host_memory()?.address().wrapping_add(part.shift(*node));
        }
        let (launch, kernel) = &**prepared.at_home.get_or_insert_with(|| {
            let launch = fusewise_plan::launch(part.kernel.clone(), self.machine);
            let kernel = PreparedKernel::new(&launch, context.library, self.machine);
            Box::new((launch, kernel))
        });
        let _span = trace::computation("the CPU's part of a kernel");
        // SAFETY: each buffer is whole and stays in its slot, no transfer uses the bytes that are touched, and a
        // schedule writes only new buffers or ones that nobody else holds.
        unsafe { kernel.run(launch, &addresses, context, stoppable) }
    }
}

/// Leaves a value fit for the tape. Memory that is on loan must have its final contents before the loan ends.
fn disembark(spread: &Spread) -> Result<()> {
    if spread.lock().host().is_some_and(|host| host.borrower().is_some()) {
        spread.fetch(None)?;
    }
    Ok(spread.lock().await_all_flights()?)
}
