//! The time of the engine's kernels on a [`Machine`](crate::Machine).
//!
//! `mix` sorts a body's instructions by the pipes that they need, and `vector` and `sweep` turn that into one core's time with
//! every operand in L1. `sinks` adds folds, scans and scatters. `reuse` finds what each cache misses within a kernel.
//! Together those make a [`Demand`], from which `flow` gives the traffic at each level and `time` the time, under
//! any [`Conditions`], at the cost of a few multiplications.

mod band;
mod caches;
mod demand;
mod designs;
mod detect;
mod flow;
mod mix;
mod parameters;
mod prices;
mod recurrence;
mod reuse;
mod sinks;
mod sweep;
mod time;
mod vector;

pub use band::{BandKernel, TileLoad};
pub use demand::Demand;
pub use time::{Conditions, Tier};

/// The time for two activities on separate units. They hold each other up only when they are about as long.
pub(crate) fn overlapped([first, second]: [f64; 2]) -> f64 {
    let (longer, shorter) = (first.max(second), first.min(second));
    if shorter > 0.0 { longer + shorter * shorter / (4.0 * longer) } else { longer }
}

/// The time under limits that act on one stream of instructions. A stall at one leaves the others without work, so they
/// add as independent delays do.
fn contending<const N: usize>(times: [f64; N]) -> f64 {
    times.iter().map(|time| time * time).sum::<f64>().sqrt()
}
