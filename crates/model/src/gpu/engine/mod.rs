//! Any kernel of the engine, as a GPU would run it: blocks of threads over the flattened domain with no staging in
//! shared memory, and a vendor's library for products. The mechanisms are those that the tile sweeps validate, but no
//! measurement of the engine's own kernels on a GPU stands behind this prediction.

mod arithmetic;
mod product;
mod recurrence;
mod traffic;

use fusewise_ir::{FoldShape, Kernel, Residence, Sink};

use super::grid::{Grid, Pace, Round, fma_cycles};
use super::{Block, Registers, WarpAccess};
use crate::{Bound, Bytes, CannotLaunch, Gpu, Limit, Prediction};
use arithmetic::Arithmetic;
pub use recurrence::predict_recurrence;
use traffic::Traffic;

const THREADS_PER_BLOCK: u32 = 256;

/// Each thread loads this many elements before it computes, which keeps enough in flight to fill the memory bus.
const ELEMENTS_PER_THREAD: f64 = 4.0;

/// Registers for indices and addresses.
const WORKING_REGISTERS: f64 = 16.0;

/// Instructions for each load or store, with its address.
const INSTRUCTIONS_PER_ACCESS: f64 = 2.0;

/// The nominal clock. A stream's measured bandwidth already allows for imperfect overlap, so little is added.
const PACE: Pace = Pace { clock: 1.0, overlap: 8.0 };

/// The time of one kernel on a GPU that already holds its operands. What follows a product is a launch of its own.
pub fn predict_kernel(kernel: &Kernel, residence: &Residence, gpu: &Gpu) -> Result<Prediction, CannotLaunch> {
    let pieces = || predict_pieces(kernel, residence, gpu);
    match &kernel.product {
        None => pieces(),
        Some(product) if kernel.pieces.is_empty() => product::predict(product, residence, gpu),
        Some(product) => Ok(one_after_another(product::predict(product, residence, gpu)?, &pieces()?)),
    }
}

fn predict_pieces(kernel: &Kernel, residence: &Residence, gpu: &Gpu) -> Result<Prediction, CannotLaunch> {
    let threads = THREADS_PER_BLOCK.min(gpu.max_threads_per_block).min(gpu.max_threads_per_sm);
    let elements_per_block = f64::from(threads) * ELEMENTS_PER_THREAD;
    let arithmetic = Arithmetic::of(kernel, gpu);
    let traffic = Traffic::of(kernel, elements_per_block, residence, gpu);

    let elements = arithmetic.elements.max(1.0);
    let blocks = (elements / elements_per_block).ceil();
    let registers = Registers::allot(arithmetic.live_words + WORKING_REGISTERS, threads, gpu);
    let grid = Grid::new(Block { threads, registers: registers.per_thread, shared: Bytes(0.0) }, blocks, gpu)?;
    let warps = grid.warps_per_block();

    // Threads combine their partial results in a tree, through the load-store pipe.
    let tree_steps = combined_outputs(kernel) * f64::from(threads).log2();
    let per_thread = |total: f64| total / elements * ELEMENTS_PER_THREAD;
    let instructions =
        per_thread(arithmetic.instructions + INSTRUCTIONS_PER_ACCESS * traffic.accesses) + 2.0 * tree_steps;
    let round = Round {
        compute: warps * (per_thread(arithmetic.cycles) + tree_steps * fma_cycles(gpu)),
        issue: warps * instructions / f64::from(gpu.schedulers_per_sm),
        shared: WarpAccess::strided(1, 1, gpu).in_shared(gpu) * (warps * tree_steps),
        l1: traffic.l1 * (warps * per_thread(1.0)),
        l2: traffic.l2 * blocks.recip(),
        dram: traffic.dram * blocks.recip(),
        critical_path: traffic.latency
            + instructions / ELEMENTS_PER_THREAD * gpu.fma_latency
            + tree_steps * gpu.shared_latency,
        stall: 0.0,
    }
    .with_spills(warps * ELEMENTS_PER_THREAD * registers.spilled, 0.0, gpu);

    let mut prediction = grid.predict(&round, 1.0, PACE, gpu);
    prediction.flops = arithmetic.flops;
    prediction.peak_flops *= if arithmetic.is_double { gpu.fp64_ratio } else { 1.0 };
    if kernel.fold.is_some_and(|fold| spans_blocks(fold, threads, gpu)) {
        let launch = Prediction::new(gpu.launch_latency, 0.0, 0.0).limit(Limit::Launch, gpu.launch_latency);
        prediction = one_after_another(prediction, &launch);
    }
    Ok(prediction)
}

/// Two launches, with the details and the peak of the first.
fn one_after_another(mut total: Prediction, next: &Prediction) -> Prediction {
    total.time += next.time;
    total.flops += next.flops;
    for &Bound { limit, time, traffic } in &next.bounds {
        match total.bounds.iter_mut().find(|bound| bound.limit == limit) {
            Some(bound) => {
                bound.time += time;
                bound.traffic = bound.traffic.into_iter().chain(traffic).reduce(|a, b| a + b);
            }
            None => total.bounds.push(Bound { limit, time, traffic }),
        }
    }
    total
}

/// The outputs whose elements come from several threads.
fn combined_outputs(kernel: &Kernel) -> f64 {
    let combines = |sink: &Sink| matches!(sink, Sink::Fold(_) | Sink::FoldStored(..) | Sink::Scan(_));
    kernel.outputs.iter().filter(|output| combines(&output.sink)).count() as f64
}

/// Long folds that are too few to give every SM its own are split. Blocks cannot wait for one another, so another
/// launch combines the parts.
fn spans_blocks(fold: FoldShape, threads: u32, gpu: &Gpu) -> bool {
    let whole_folds = fold.outer * fold.inner.div_ceil(threads as usize);
    fold.folded as f64 > f64::from(threads) * ELEMENTS_PER_THREAD && whole_folds < gpu.sm_count as usize
}

#[cfg(test)]
mod tests;
