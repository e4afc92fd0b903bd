//! Where a scan would run, and how long it would take.

use std::fmt;
use std::sync::Arc;

use fusewise_ir::{Recurrence, Seconds};
use fusewise_model::Tier;

use super::Schedule;
use crate::device::Berthing;
use crate::explain::count;
use crate::{Result, engine};

/// How a [`Scan`](super::Scan) would run. Its [`Display`](fmt::Display) lists the rules and the places that were
/// weighed; `{:#}` adds the bodies.
#[derive(Clone, Debug)]
pub struct Explanation {
    recurrence: Recurrence,
    placed: Berthing,
    on_one_core: Seconds,
}

impl Explanation {
    pub(super) fn new(recurrence: Recurrence, schedule: Option<Schedule>) -> Result<Explanation> {
        let (settings, machine) = (engine::settings()?, Arc::clone(&engine::lock().machine));
        let placed =
            engine::take_turn(|runtime| runtime.fleet.place_recurrence(&recurrence, schedule, &machine, &settings))?;
        let one_core = fusewise_model::Machine { cores: 1, ..(*machine).clone() };
        let on_one_core = one_core.recurrence_time(&recurrence, recurrence.elements, 1, Tier::Native);
        Ok(Explanation { recurrence, placed, on_one_core })
    }

    /// The schedule of the place that has the most elements.
    pub fn schedule(&self) -> Schedule {
        let largest = self.placed.portions.iter().max_by_key(|portion| portion.elements.len());
        largest.map_or(Schedule::Blocks, |portion| portion.schedule())
    }

    /// The places that would run it, such as `cpu` or `cuda:0`.
    pub fn devices(&self) -> Vec<String> {
        self.placed.portions.iter().map(|portion| portion.name.clone()).collect()
    }

    /// How long the model expects it to take, with its transfers, once its kernels are compiled.
    pub fn predicted_seconds(&self) -> f64 {
        self.placed.time().0
    }

    /// The same for one core of the CPU. A choice that is made by this does not depend on the number of threads.
    pub fn one_core_seconds(&self) -> f64 {
        self.on_one_core.0
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Schedule::Blocks { "blocks" } else { "threads" })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let recurrence = &self.recurrence;
        if f.alternate() {
            write!(f, "{recurrence}")?;
        }
        for portion in &self.placed.portions {
            let how = match portion.schedule() {
                Schedule::Blocks => format!("in blocks of {} that step in cache", Recurrence::BLOCK),
                Schedule::Threads => "a thread each, with the loop over the steps in the kernel".into(),
            };
            writeln!(f, "{}: {}, {how}, {}", portion.name, count(portion.elements.len(), "element"), portion.time)?;
        }
        for (name, time) in self.placed.weighed.iter().filter(|_| self.placed.weighed.len() > 1) {
            match time {
                Ok(time) => writeln!(f, "weighed: {name} alone, {time}")?,
                Err(why) => writeln!(f, "passed over: {why}")?,
            }
        }
        let (steps, rules) = (count(recurrence.steps(), "step"), count(recurrence.rules.len(), "rule"));
        write!(
            f,
            "{steps} of {rules} on {}, predicted to take {}",
            count(recurrence.elements, "element"),
            self.placed.time()
        )
    }
}
