//! Recurrences: a state for each element, carried through many steps by a loop that runs inside one kernel.
//!
//! A step is written once, over [`Traced`] values, and is element-wise. It may read the state, its own row of each
//! input, and any array that it captures. Besides the next state it may give outputs, whole or reduced over the elements.
//!
//! ```
//! use fusewise::scan::Step;
//! use fusewise::{Array, scan};
//!
//! let (balances, rates) = (Array::from_slice(&[100.0, 200.0]), Array::from_slice(&[0.5, 0.25]));
//! let deposits = Array::from_slice(&[10.0, 0.0]);
//! let (state, outputs) = scan(&[&balances], &[&deposits], 2, |trace, state, inputs| {
//!     let next = state[0] + state[0] * trace.capture(&rates) + inputs[0];
//!     Step { state: vec![next], outputs: vec![next.summed()] }
//! })?;
//! assert_eq!(state[0].to_vec::<f64>()?, [240.0, 325.0]);
//! assert_eq!(outputs[0].to_vec::<f64>()?, [420.0, 565.0]);
//! # Ok::<(), fusewise::Error>(())
//! ```
//!
//! A [`Scan`] has several rules, and says which of them each step follows. [`associative_scan`] is the form whose depth
//! is logarithmic.

mod associative;
mod explanation;
mod job;
mod lower;
mod trace;
mod traced;

use std::ops::ControlFlow;

use fusewise_ir::{Shape, Stretch};

pub use self::associative::associative_scan;
pub use self::explanation::Explanation;
use self::lower::{Lowered, Rule};
pub use self::trace::{Term, Trace};
pub use self::traced::{Output, Step, Traced};
use crate::error::tuple;
use crate::{Array, Error, Result, broadcast_shapes};

/// How the loop over the steps is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// On the CPU, where a block of elements stays in cache while it steps.
    Blocks,
    /// On devices, where each element has a thread.
    Threads,
}

/// Is told the fraction of the work that is done, and may stop the rest.
pub type Progress<'a> = &'a dyn Fn(f64) -> ControlFlow<()>;

/// How to run a [`Scan`].
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// With none, the model chooses among the places that the settings allow.
    pub schedule: Option<Schedule>,
    /// It is called about ten times a second, on the calling thread, with no lock held. If it breaks, the scan fails with
    /// [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
    pub progress: Option<Progress<'a>>,
}

/// What a [`Scan`] gives.
#[derive(Clone, Debug)]
pub struct Scanned {
    /// The state after the last step.
    pub state: Vec<Array>,
    /// The outputs of each rule, with a row for each step that followed it.
    pub outputs: Vec<Vec<Array>>,
}

/// A first state, the rules that change it, and the order in which steps follow those. Arrays are taken as they are when
/// they are given, and none of them is written.
pub struct Scan {
    /// What the parts of the state broadcast to.
    shape: Shape,
    state: Vec<Array>,
    rules: Vec<Rule>,
    course: Vec<Stretch>,
}

/// Runs `steps` steps that follow one rule, and gives the last state and the outputs. Each input has a row for each step.
pub fn scan(
    state: &[&Array],
    inputs: &[&Array],
    steps: usize,
    step: impl for<'t> FnOnce(&'t Trace, &[Traced<'t>], &[Traced<'t>]) -> Step<'t>,
) -> Result<(Vec<Array>, Vec<Array>)> {
    let mut scan = Scan::new(state)?;
    let rule = scan.rule(inputs, step)?;
    scan.then(rule, steps);
    let Scanned { state, mut outputs } = scan.run(&Options::default())?;
    Ok((state, outputs.remove(rule)))
}

impl Scan {
    /// A scan with no steps yet. Its elements are those of the shape that the parts of the state broadcast to.
    pub fn new(state: &[&Array]) -> Result<Scan> {
        let shapes: Vec<_> = state.iter().map(|part| part.shape()).collect();
        let shape = broadcast_shapes(&shapes).map_err(|_| {
            let shapes: Vec<_> = shapes.iter().map(|shape| tuple(shape)).collect();
            Error::value(format!(
                "scan: the parts of the state have shapes {}, which do not broadcast",
                shapes.join(" ")
            ))
        })?;
        let state = state.iter().map(|part| part.pinned()).collect::<Result<_>>()?;
        Ok(Scan { shape, state, rules: Vec::new(), course: Vec::new() })
    }

    /// Adds a rule, and gives its number. `step` is called once, with the state and with a row of each input. The inputs
    /// need a row for each step that follows this rule.
    pub fn rule(
        &mut self,
        inputs: &[&Array],
        step: impl for<'t> FnOnce(&'t Trace, &[Traced<'t>], &[Traced<'t>]) -> Step<'t>,
    ) -> Result<usize> {
        let trace = self.trace(inputs)?;
        self.adopt(&step(&trace, &trace.state(), &trace.inputs()), &trace)
    }

    /// The first half of [`Scan::rule`], for a front end whose step is not a Rust closure.
    pub fn trace(&self, inputs: &[&Array]) -> Result<Trace> {
        Trace::new(&self.shape, &self.state, inputs)
    }

    /// The second half of [`Scan::rule`]. It ends the trace.
    pub fn adopt<'t>(&mut self, step: &Step<'t>, trace: &'t Trace) -> Result<usize> {
        self.rules.push(Rule::new(self, trace, step)?);
        Ok(self.rules.len() - 1)
    }

    /// Adds steps that follow a rule.
    pub fn then(&mut self, rule: usize, steps: usize) {
        match self.course.last_mut() {
            Some(last) if last.rule == rule => last.steps = last.steps.saturating_add(steps),
            _ if steps > 0 => self.course.push(Stretch { rule, steps }),
            _ => {}
        }
    }

    /// Runs every step, now. On the CPU neither the threads nor the tier change a bit of the results.
    #[track_caller]
    pub fn run(&self, options: &Options<'_>) -> Result<Scanned> {
        let _call = crate::trace::call("scan").because(crate::trace::Cause::Asked);
        let lowered = Lowered::new(self)?;
        let written = job::run(&lowered, options)?;
        lowered.results(self, written)
    }

    /// Says where and how it would run, and how long that would take. Nothing is computed.
    pub fn explain(&self, schedule: Option<Schedule>) -> Result<Explanation> {
        Explanation::new(Lowered::new(self)?.recurrence, schedule)
    }
}
