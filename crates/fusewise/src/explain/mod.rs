//! The plan for some arrays, and its time on this machine or on another, without running it.

mod places;
mod table;

use std::fmt;
use std::sync::Arc;

use fusewise_ir::{Bytes, Graph, Kind, Placement, Role, Schedule, Seconds};
use fusewise_model::gpu::predict_kernel;
use fusewise_model::{Device, Hardware, Link, Machine, Prediction, Tier};

pub(crate) use places::Places;
pub use places::explain_across;

use crate::engine::{self, Base};
use crate::{Array, Error, Result};

/// What evaluating some arrays would do. Its [`Display`](fmt::Display) lists the kernels; `{:#}` adds the graph.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(crate) graph: Graph,
    pub(crate) schedule: Schedule,
    pub(crate) predictions: Vec<Prediction>,
    /// What an evaluation takes besides its kernels.
    overhead: Seconds,
    /// What the first evaluation takes on top of later ones.
    pub(crate) warming: Seconds,
    pub(crate) elsewhere: Option<Elsewhere>,
    pub(crate) places: Option<Places>,
}

/// What an explanation for other hardware adds.
#[derive(Clone, Debug)]
pub(crate) struct Elsewhere {
    pub name: String,
    is_gpu: bool,
    /// The time of the same work on this machine.
    here: Seconds,
    /// Uploads and downloads, if it has a link.
    transfers: Option<[Transfers; 2]>,
}

/// The buffers that cross a link in one direction.
#[derive(Clone, Copy, Debug, Default)]
struct Transfers {
    buffers: usize,
    bytes: Bytes,
    time: Seconds,
}

/// Plans the evaluation of these arrays, and runs nothing.
pub fn explain(arrays: &[&Array]) -> Result<Explanation> {
    let (mut explanation, (schedule, places)) = (Explanation::at_home(arrays)?, engine::rehearse(&bases(arrays))?);
    explanation.adopt(schedule, places);
    Ok(explanation)
}

fn bases<'a>(arrays: &[&'a Array]) -> Vec<&'a Base> {
    arrays.iter().filter(|array| array.size() > 0).map(|array| array.base()).collect()
}

/// As [`explain`], for other hardware. The arrays that are computed already start in the host's memory, and the
/// results end there.
///
/// ```
/// use fusewise::{Array, Hardware, explain_on};
///
/// let x = Array::from_slice(&vec![0.5f32; 1 << 20]);
/// let plan = explain_on(&[&(&x * &x)?], &Hardware::find("h100")?)?;
/// assert!(plan.transfer_seconds() > plan.predicted_seconds());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn explain_on(arrays: &[&Array], hardware: &Hardware) -> Result<Explanation> {
    let here = Explanation::at_home(arrays)?;
    let (time_here, graph) = (here.time(), here.graph);
    let mut explanation = match &hardware.device {
        Device::Cpu(machine) => Explanation::on_cpu(graph, machine)?,
        Device::Gpu(gpu) => {
            // What to fuse is chosen for a fixed machine, so that the answer is the same wherever it is asked.
            let schedule = engine::contained(|| Ok(fusewise_plan::plan_whole(&graph, &Machine::typical(1, 32), None)))?;
            let predictions = schedule
                .launches()
                .map(|launch| predict_kernel(&launch.kernel, &launch.residence, gpu))
                .collect::<Result<_, _>>();
            let predictions = predictions
                .map_err(|cause| Error::value(format!("{} cannot run this plan: {cause}", hardware.name)))?;
            Explanation {
                graph,
                schedule,
                predictions,
                overhead: Seconds(0.0),
                warming: Seconds(0.0),
                elsewhere: None,
                places: None,
            }
        }
    };
    let transfers = hardware.link.map(|link| explanation.transfers(&link));
    explanation.elsewhere =
        Some(Elsewhere { name: hardware.name.clone(), is_gpu: hardware.gpu().is_some(), here: time_here, transfers });
    Ok(explanation)
}

impl Explanation {
    pub(crate) fn at_home(arrays: &[&Array]) -> Result<Explanation> {
        let machine = Arc::clone(&engine::lock().machine);
        Explanation::on_cpu(engine::preview(&bases(arrays)), &machine)
    }

    fn on_cpu(graph: Graph, machine: &Machine) -> Result<Explanation> {
        let schedule = engine::plan(&graph, machine)?;
        let (mut predictions, mut warming) = (Vec::new(), machine.first_touch_time(new_memory(&graph, &schedule)));
        for launch in schedule.launches() {
            let [native, interpreted] =
                [Tier::Native, Tier::Interpreted].map(|tier| machine.predict_launch(launch, tier));
            warming += interpreted.time - native.time;
            predictions.push(Prediction { time: launch.predicted, ..native });
        }
        let overhead = if predictions.is_empty() { Seconds(0.0) } else { machine.evaluation_time(graph.len()) };
        Ok(Explanation { graph, schedule, predictions, overhead, warming, elsewhere: None, places: None })
    }

    /// Every stored node that a kernel touches goes up whole, and every wanted one comes down.
    fn transfers(&self, link: &Link) -> [Transfers; 2] {
        let graph = &self.graph;
        let mut is_read = vec![false; graph.len() + 1];
        let reads = self.schedule.launches().flat_map(|launch| launch.kernel.reads().map(|(node, ..)| node));
        reads.chain(self.schedule.consumed.iter().copied()).for_each(|node| is_read[node.index()] = true);
        let [mut uploads, mut downloads] = [Transfers::default(); 2];
        for id in graph.ids() {
            let transfers = match (graph[id].kind == Kind::Stored, graph.role(id)) {
                (true, _) if is_read[id.index()] => &mut uploads,
                (false, Role::Wanted) => &mut downloads,
                _ => continue,
            };
            transfers.buffers += 1;
            transfers.bytes += graph[id].bytes();
            transfers.time += link.transfer_time(graph[id].bytes());
        }
        [uploads, downloads]
    }

    fn time(&self) -> Seconds {
        self.overhead + self.predictions.iter().map(|prediction| prediction.time).sum()
    }

    fn transfer_times(&self) -> [f64; 2] {
        if let Some(Places::Weighed(itinerary, _)) = &self.places {
            return [itinerary.chosen().uploads, itinerary.chosen().downloads].map(|traffic| traffic.time.total().0);
        }
        let transfers = self.elsewhere.as_ref().and_then(|elsewhere| elsewhere.transfers);
        transfers.unwrap_or_default().map(|direction| direction.time.0)
    }

    /// How long the model expects the kernels to take, once they are compiled. Transfers are left out.
    pub fn predicted_seconds(&self) -> f64 {
        self.time().0
    }

    /// The same on a CPU's interpreter, and in memory that has never been touched: the worst for a first call.
    pub fn cold_seconds(&self) -> f64 {
        (self.time() + self.warming).0
    }

    /// How long the inputs take to reach the device.
    pub fn upload_seconds(&self) -> f64 {
        self.transfer_times()[0]
    }

    /// How long the results take to come back.
    pub fn download_seconds(&self) -> f64 {
        self.transfer_times()[1]
    }

    /// Both of those.
    pub fn transfer_seconds(&self) -> f64 {
        self.upload_seconds() + self.download_seconds()
    }

    /// The number of kernels.
    pub fn kernels(&self) -> usize {
        self.predictions.len()
    }

    /// Each kernel's time, what bounds it, and its traffic at each level.
    pub fn predictions(&self) -> &[Prediction] {
        &self.predictions
    }
}

/// The most memory that a schedule needs beyond what its inputs hold.
fn new_memory(graph: &Graph, schedule: &Schedule) -> Bytes {
    let mut sizes: Vec<_> = graph.ids().map(|id| graph[id].bytes().0).chain([0.0]).collect();
    let (mut live, mut peak) = (0.0, 0.0);
    for window in schedule.bands.iter().flat_map(|band| band.windows()) {
        sizes[window.node.index()] = window.bytes as f64;
    }
    for step in &schedule.steps {
        live += step.results.iter().map(|(node, _)| sizes[node.index()]).sum::<f64>();
        let overwritten = step.results.iter().filter(|(_, placement)| matches!(placement, Placement::Over(_)));
        peak = f64::max(peak, live - overwritten.map(|(node, _)| sizes[node.index()]).sum::<f64>());
        live -= step.releases.iter().map(|node| sizes[node.index()]).sum::<f64>();
    }
    Bytes(peak)
}

pub(crate) fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            write!(f, "{}", self.graph)?;
        }
        let is_gpu = self.elsewhere.as_ref().is_some_and(|elsewhere| elsewhere.is_gpu);
        self.schedule.list(f, |number, launch| {
            let place = self.place_of(number).unwrap_or_else(|| format!("threads {}", launch.threads));
            let (prediction, threads) = (&self.predictions[number], format!("{place}, "));
            format!("{}{}, bound by {}", if is_gpu { "" } else { &threads }, prediction.time, prediction.bound())
        })?;
        let recorded = self.graph.ids().filter(|&id| !matches!(self.graph[id].kind, Kind::Stored | Kind::Constant));
        let (operations, kernels) = (count(recorded.count(), "operation"), count(self.kernels(), "kernel"));
        write!(f, "{operations} in {kernels}, predicted to take {}", self.time())?;
        let Some(Elsewhere { name, here, transfers, .. }) = &self.elsewhere else { return self.write_places(f) };
        write!(f, " on {name}, and {here} on this machine")?;
        let Some(transfers) = transfers else { return Ok(()) };
        for (direction, Transfers { buffers, bytes, time }) in ["uploads", "downloads"].into_iter().zip(transfers) {
            write!(f, "\n{direction}: {bytes} in {}, {time}", count(*buffers, "buffer"))?;
        }
        write!(f, "\nwith transfers: {}", self.time() + Seconds(self.transfer_seconds()))?;
        if is_gpu {
            write!(f, "\nThese times follow from the card's description; nothing was run on it.")
        } else {
            Ok(())
        }
    }
}
