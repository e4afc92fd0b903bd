//! Runs a band: each thread takes all of its kernels through one tile before it goes on to the next.

use std::ops::Range;

use fusewise_ir::{Band, Launch, NodeId, Placement, Region, Step, Window};
use smallvec::SmallVec;

use super::cascade::Partials;
use super::{Addresses, Context, PreparedKernel, Watch};
use crate::memory::Buffer;
use crate::{Result, Tier, stats};

/// One kernel of a band.
struct Stage<'a> {
    launch: &'a Launch,
    kernel: &'a PreparedKernel,
    /// Each tile's results, if it folds along the axis that is cut.
    partials: Option<Partials>,
}

/// Runs the `steps` of a band, with one kernel for each. It stops early, with an error, only if it is `stoppable`.
///
/// # Safety
/// `addresses` must hold a live buffer for every node that the steps touch, large enough for its layouts or for its
/// window, and nothing else may use the buffers that they write.
pub(crate) unsafe fn run(
    band: &Band,
    steps: &[Step],
    kernels: &[PreparedKernel],
    addresses: &Addresses,
    context: &mut Context<'_>,
    stoppable: bool,
) -> Result<()> {
    let mut stages = Vec::with_capacity(steps.len());
    for ((step, kernel), spans) in steps.iter().zip(kernels).zip(&band.spans) {
        let (launch, tiles) = (&step.launches[0], spans[0].length.div_ceil(band.cuts[0].tile));
        let partials =
            spans[0].axis.filter(|&axis| launch.kernel.folds_along(axis)).map(|_| Partials::new(&launch.kernel, tiles));
        stages.push(Stage { launch, kernel, partials: partials.transpose()? });
    }
    let scratch_bytes = stages.iter().map(|stage| stage.kernel.scratch_bytes()).max().unwrap_or(0);
    let scratch = Buffer::allocate(scratch_bytes * band.threads)?;
    kernels.iter().for_each(|kernel| kernel.warm(context));
    stats::BANDS.bump();

    let (windowed, native) = (windowed_nodes(band, steps), context.tier != Tier::Interpreter);
    let watch = stoppable.then_some(context.watch);
    for round in 0..band.rounds() {
        context.threads.run(band.threads, band.tasks(), &|participant, tasks| {
            let (mut own, scratch) = (addresses.clone(), scratch.address().wrapping_add(participant * scratch_bytes));
            for task in tasks.take_while(|_| watch.is_none_or(|watch| watch.goes_on(participant))) {
                for &(node, window) in &windowed {
                    let shift = (participant * window.rows + window.lead).wrapping_sub(task * band.cuts[0].tile);
                    own.buffers[node.index()] =
                        addresses.buffers[node.index()].wrapping_add(shift.wrapping_mul(window.row_bytes));
                }
                band.visit(round, task, |step, indices| {
                    // A skewed band has only one task for each thread.
                    if watch.is_some_and(Watch::is_stopped) {
                        return;
                    }
                    let Stage { launch, kernel, partials } = &stages[step];
                    partials.iter().for_each(|partials| partials.redirect(task, &mut own));
                    let region = region(band, step, launch, indices);
                    // SAFETY: the planner gave the band margins that keep its tasks apart and its kernels in order,
                    // and a window holds every row that a tile touches. The scratch is this thread's own.
                    unsafe { kernel.run_box(launch, &own, native, &region, scratch) };
                });
            }
        });
    }
    watch.map_or(Ok(()), |watch| watch.check())?;
    for partials in stages.iter().filter_map(|stage| stage.partials.as_ref()) {
        // SAFETY: every tile has run, and the caller vouches for the outputs' buffers.
        unsafe { partials.join(addresses) };
    }
    Ok(())
}

/// Every node that lies in a window.
fn windowed_nodes<'a>(band: &'a Band, steps: &[Step]) -> Vec<(NodeId, &'a Window)> {
    let mut windowed: Vec<_> = band.windows().iter().map(|window| (window.node, window)).collect();
    let mut newest: SmallVec<[_; 8]> = windowed.iter().copied().collect();
    for &(node, placement) in steps.iter().flat_map(|step| &step.results) {
        if let Some(tenant) = newest.iter_mut().find(|tenant| placement == Placement::Over(tenant.0)) {
            tenant.0 = node;
            windowed.push(*tenant);
        }
    }
    windowed
}

fn region(band: &Band, step: usize, launch: &Launch, indices: &[Range<usize>]) -> Region {
    let mut region = Region::whole(&launch.kernel.domain);
    for (span, indices) in band.spans[step].iter().zip(indices) {
        if let Some(axis) = span.axis {
            (region.start[axis], region.shape[axis]) = (indices.start, indices.len());
        }
    }
    region
}
