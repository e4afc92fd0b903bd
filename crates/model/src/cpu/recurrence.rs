//! The time of a recurrence whose elements step through time a block at a time, in the first-level cache.

use fusewise_ir::{Flow, Recurrence, Rule, Seconds};

use super::mix::Mix;
use super::sweep::{PIECE_CYCLES, PIECE_CYCLES_PER_PORT, ROW_CYCLES, ROW_CYCLES_PER_PORT};
use super::{Tier, overlapped};
use crate::Machine;

/// Folding the lanes of one step's sum, and clearing them for the next.
const FOLD_CYCLES: f64 = 40.0;

/// A step's first load waits for the last step's store.
const FORWARDING_CYCLES: f64 = 10.0;

/// What the interpreter spends on each instruction of a step, whatever the length of the block.
const DISPATCH_CYCLES: f64 = 20.0;

impl Machine {
    /// One core's time for one step of a block of this many elements.
    pub fn step_time(&self, recurrence: &Recurrence, rule: &Rule, elements: usize, tier: Tier) -> Seconds {
        let flow = |column: usize| recurrence.columns[column].flow;
        let count = |columns: &[usize]| columns.iter().filter(|&&column| flow(column).is_by_element()).count() as f64;
        let mix = Mix::of(&rule.body, |input| flow(rule.ports[input]).is_by_element(), self.has_rich_vectors());
        let (pipes, lanes) = (&self.pipes, self.lanes(&rule.body));
        let folds = recurrence.reduced(rule.outputs().iter().copied()).count() as f64;
        // A sum loads and stores its lanes once for every two vectors.
        let (loads, stores) = (count(rule.inputs()) + folds / 2.0, count(rule.outputs()) + folds / 2.0);
        let arithmetic = mix.pipe_cycles(pipes).max(mix.divider_cycles(pipes)) + mix.lanewise * lanes / pipes.issue;
        let mut vector = overlapped([arithmetic, (loads / pipes.load).max(stores / pipes.store)]);
        let mut fixed = ROW_CYCLES + ROW_CYCLES_PER_PORT * rule.ports.len() as f64 + FOLD_CYCLES * folds;
        if tier == Tier::Interpreted {
            vector += self.staging_cycles(mix.steps);
            fixed += PIECE_CYCLES + DISPATCH_CYCLES * rule.body.instructions.len() as f64;
        }
        self.cycles(fixed + ((elements as f64 / lanes).ceil() * vector).max(mix.chain + FORWARDING_CYCLES))
    }

    /// The time that this many threads take over this many of a recurrence's elements.
    pub fn recurrence_time(&self, recurrence: &Recurrence, elements: usize, threads: usize, tier: Tier) -> Seconds {
        let ports = recurrence.course.iter().map(|stretch| recurrence.rules[stretch.rule].ports.len());
        let calls = self.cycles(ports.map(|ports| PIECE_CYCLES_PER_PORT * ports as f64).sum());
        let block = |length: usize| {
            let steps = |rule: &Rule| self.step_time(recurrence, rule, length, tier) * rule.steps as f64;
            calls + recurrence.rules.iter().map(steps).sum()
        };
        let longest = elements.min(Recurrence::BLOCK);
        let blocks = elements as f64 / longest.max(1) as f64;
        let rounds = (blocks / self.busy_cores(threads)).max(1.0);
        let streamed = recurrence.bytes(elements, Flow::is_by_element) / self.bandwidth(&self.memory, threads);
        self.launch + self.fork_and_join + Seconds(overlapped([block(longest).0 * rounds, streamed.0]))
    }
}
