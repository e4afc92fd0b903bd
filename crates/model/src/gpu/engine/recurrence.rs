//! The time of a recurrence with a thread for each element, whose state stays in registers.

use fusewise_ir::{Flow, Recurrence, Rule, Seconds};

use super::arithmetic::Arithmetic;
use crate::Gpu;

/// What a thread does for each value that a step folds: a store to shared memory, a load and an addition.
const INSTRUCTIONS_PER_FOLD: f64 = 3.0;

/// The instructions of one thread that are under way together.
const INDEPENDENT_INSTRUCTIONS: f64 = 2.0;

/// The time of this many of a recurrence's elements on a GPU that already holds their columns. With few elements it is
/// that of one thread's chain of steps, however many multiprocessors there are.
pub fn predict_recurrence(recurrence: &Recurrence, elements: usize, gpu: &Gpu) -> Seconds {
    let warps_per_sm = elements.div_ceil(gpu.warp_size as usize).div_ceil(gpu.sm_count as usize) as f64;
    let cycles = |rule: &Rule| {
        let mut step = Arithmetic::default();
        step.add_body(&rule.body, 1.0, gpu);
        for (column, _) in recurrence.reduced(rule.outputs().iter().copied()) {
            step.add(recurrence.columns[column].dtype, INSTRUCTIONS_PER_FOLD, gpu);
        }
        let issue = step.instructions / f64::from(gpu.schedulers_per_sm);
        let chain = gpu.l1_latency + step.instructions * gpu.fma_latency / INDEPENDENT_INSTRUCTIONS;
        (warps_per_sm * step.cycles.max(issue)).max(chain) * rule.steps as f64
    };
    let streamed = recurrence.bytes(elements, Flow::is_by_element) / gpu.dram_bandwidth();
    gpu.launch_latency + gpu.cycles(recurrence.rules.iter().map(cycles).sum()).max(streamed)
}
