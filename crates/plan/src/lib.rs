//! Turns a [`Graph`] into a [`Schedule`]: which values share a kernel, which are stored, which buffers are
//! reused, which kernels run together a tile at a time, and how many threads run each. Planning is a pure function,
//! close to linear in the graph. It sees no data, and its choices change how long a result takes, never its bits.

mod band;
mod buffers;
mod choice;
mod cone;
mod draft;
mod edges;
mod emit;
mod fuse;
mod group;
pub mod halo;
mod launch;
pub mod place;
mod product;

use fusewise_ir::{Graph, Schedule};
use fusewise_model::Machine;

use choice::Chooser;
use cone::Cone;
use fuse::Outlook;
pub use launch::launch;

/// Plans a graph for a machine. With a `seed`, legal choices are made at random instead of by the model,
/// which is how tests show that no choice changes a result.
pub fn plan(graph: &Graph, machine: &Machine, seed: Option<u64>) -> Schedule {
    let mut chooser = Chooser::new(seed);
    let cones = cone::measure(graph, machine);
    let (schedule, outlooks_differ) = plan_with(graph, &cones, Outlook::Whole, machine, &mut chooser);
    if !outlooks_differ || chooser.is_random() {
        return schedule;
    }
    // Storing a value beats computing it twice more often in a band, but only a whole plan shows whether one forms.
    let (banded, _) = plan_with(graph, &cones, Outlook::Banded, machine, &mut chooser);
    if banded.predicted() < schedule.predicted() { banded } else { schedule }
}

/// Plans a graph with no bands, so that each kernel runs over its whole domain, as a GPU's do. The `seed` is as
/// for [`plan`].
pub fn plan_whole(graph: &Graph, machine: &Machine, seed: Option<u64>) -> Schedule {
    plan_kernels(graph, &cone::measure(graph, machine), Outlook::Whole, machine, &mut Chooser::new(seed)).0
}

fn plan_with(
    graph: &Graph,
    cones: &[Cone],
    outlook: Outlook,
    machine: &Machine,
    chooser: &mut Chooser,
) -> (Schedule, bool) {
    let (mut schedule, outlooks_differ) = plan_kernels(graph, cones, outlook, machine, chooser);
    band::form(graph, &mut schedule, machine, chooser);
    edges::keep(graph, &mut schedule, machine);
    (schedule, outlooks_differ)
}

fn plan_kernels(
    graph: &Graph,
    cones: &[Cone],
    outlook: Outlook,
    machine: &Machine,
    chooser: &mut Chooser,
) -> (Schedule, bool) {
    let (groups, outlooks_differ) = fuse::fuse(graph, cones, outlook, machine, chooser);
    let allotments = buffers::assign(graph, &groups, chooser);
    (emit::schedule(graph, &groups, allotments, machine, chooser), outlooks_differ)
}
