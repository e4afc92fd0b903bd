//! The Bloch simulation. `physics` has the equations, once. `stepping` and `tree` arrange them into scans, `course` says
//! which steps can reuse the work of others, and `choice` picks a schedule.
//!
//! Spins are taken a batch at a time and steps a table at a time, so memory grows with neither beyond the results.

mod choice;
mod course;
mod physics;
mod pieces;
mod spins;
mod stepping;
mod tree;

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::str::FromStr;

use fusewise::{Array, DType, ErrorKind, scan, try_vec};

use self::choice::Problem;
pub use self::choice::{Explanation, explain};
use self::course::Planner;
use self::pieces::Pieces;
use self::spins::{Extent, values};
use crate::{Complex64, Error, Phantom, Result, Sequence};

/// The most spins that step together: enough to fill a GPU.
const MOST_SPINS: usize = 1 << 18;

/// The precision of the state and of the frequent steps. Long steps are rare, and are always taken in double precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    /// `float32`.
    Single,
    /// `float64`.
    #[default]
    Double,
}

/// How the work is arranged. All give the same answer, to rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// On the CPU, blocks of spins step through time in cache.
    Blocks,
    /// On devices, each spin has a thread, with the loop over time inside the kernel.
    Threads,
    /// A parallel scan over time, for few spins and long sequences. It is in double precision.
    Tree,
}

/// How to simulate.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The working precision.
    pub precision: Precision,
    /// With none, the one that is predicted to be quickest.
    pub schedule: Option<Schedule>,
    /// It is told the fraction that is done, on the calling thread, and stops the simulation if it breaks.
    pub progress: Option<scan::Progress<'a>>,
}

/// What a simulation gives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Simulation {
    /// For each ADC sample, the sum of the spins' transverse magnetisation, as the receiver sees it.
    pub signal: Vec<Complex64>,
    /// Each spin's Mx + i My at the end.
    pub transverse: Vec<Complex64>,
    /// Each spin's Mz at the end.
    pub longitudinal: Vec<f64>,
}

/// Plays a sequence on a phantom whose spins start at equilibrium.
pub fn simulate(sequence: &Sequence, phantom: &Phantom, options: &Options<'_>) -> Result<Simulation> {
    let extent = Extent::of(phantom);
    let pieces = Pieces::new(sequence, extent);
    let is_tree = Problem { steps: &pieces.first, phantom, extent }.prefers_tree(options)?;
    let steps = options.progress.map_or(Ok(0), |_| pieces.count())?;
    let (samples, spins) = (sequence.sample_count(), phantom.len());
    let mut result =
        Simulation { signal: try_vec(samples)?, transverse: try_vec(spins)?, longitudinal: try_vec(spins)? };
    result.signal.resize(samples, Complex64::ZERO);
    let mut run = Run { options, work: steps as f64 * phantom.len() as f64, done: 0.0, samples: 0, result };

    for spins in batches(phantom.len(), if is_tree { tree::MOST_SPINS } else { MOST_SPINS }) {
        let (mut pieces, count) = (pieces.iter(), spins.len());
        if is_tree {
            let mut batch = tree::Batch::new(phantom, spins)?;
            loop {
                let steps: Vec<_> = pieces.by_ref().take(batch.most_steps()).collect();
                if steps.is_empty() {
                    break;
                }
                run.receive(batch.run(&steps)?, steps.iter().filter_map(|step| step.sample), count * steps.len())?;
            }
            run.keep(&batch.magnetisation()?)?;
        } else {
            let mut batch = stepping::Batch::new(phantom, spins, options.precision.dtype());
            for course in Planner::new(pieces, extent, options.precision.dtype()) {
                let work = count * course.pieces;
                let progress = |fraction: f64| run.report(fraction * work as f64);
                let schedule = options.schedule.and_then(Schedule::of_the_engine);
                let sums = batch.run(&course, &scan::Options { schedule, progress: Some(&progress) })?;
                run.receive(sums, course.phases.into_iter(), work)?;
            }
            run.keep(batch.magnetisation())?;
        }
    }
    Ok(run.result)
}

/// As few ranges as hold this many spins, of about one length.
fn batches(spins: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    let length = spins.div_ceil(spins.div_ceil(most).max(1)).max(1);
    (0..spins).step_by(length).map(move |first| first..spins.min(first + length))
}

/// A simulation under way. Work is counted in steps of one spin.
struct Run<'a> {
    options: &'a Options<'a>,
    work: f64,
    done: f64,
    /// The samples that the current batch has given.
    samples: usize,
    result: Simulation,
}

impl Run<'_> {
    fn report(&self, more: f64) -> ControlFlow<()> {
        self.options.progress.map_or(ControlFlow::Continue(()), |progress| progress((self.done + more) / self.work))
    }

    /// Adds a batch's next samples to the signal.
    fn receive(&mut self, sums: Vec<Complex64>, phases: impl Iterator<Item = f64>, work: usize) -> Result<()> {
        for ((total, sum), phase) in self.result.signal[self.samples..].iter_mut().zip(&sums).zip(phases) {
            *total += if phase == 0.0 { *sum } else { sum * Complex64::cis(-phase) };
        }
        self.samples += sums.len();
        self.done += work as f64;
        match self.report(0.0) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => {
                Err(fusewise::Error::new(ErrorKind::Interrupted, "the simulation was stopped").into())
            }
        }
    }

    /// Ends a batch, with its Mx, My and Mz.
    fn keep(&mut self, parts: &[Array]) -> Result<()> {
        let transverse = values(&parts[0])?.into_iter().zip(values(&parts[1])?);
        self.result.transverse.extend(transverse.map(|(re, im)| Complex64::new(re, im)));
        self.result.longitudinal.extend(values(&parts[2])?);
        self.samples = 0;
        Ok(())
    }
}

impl Precision {
    fn dtype(self) -> DType {
        if self == Precision::Single { DType::Float32 } else { DType::Float64 }
    }
}

impl Schedule {
    const ALL: [Schedule; 3] = [Schedule::Blocks, Schedule::Threads, Schedule::Tree];

    fn of_the_engine(self) -> Option<scan::Schedule> {
        [Some(scan::Schedule::Blocks), Some(scan::Schedule::Threads), None][self as usize]
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.dtype().fmt(f)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["blocks", "threads", "tree"][*self as usize])
    }
}

fn named<T: fmt::Display + Copy>(what: &str, text: &str, all: &[T]) -> Result<T> {
    let names: Vec<_> = all.iter().map(T::to_string).collect();
    let found = names.iter().position(|name| name.eq_ignore_ascii_case(text.trim())).map(|number| all[number]);
    found.ok_or_else(|| Error::Invalid(format!("the {what} is {text:?}: give one of {}", names.join(", "))))
}

impl FromStr for Precision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Precision> {
        named("precision", text, &[Precision::Single, Precision::Double])
    }
}

impl FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Schedule> {
        named("schedule", text, &Schedule::ALL)
    }
}
