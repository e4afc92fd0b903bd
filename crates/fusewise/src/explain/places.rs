//! The part of an explanation that says where each kernel runs, and why.

use std::fmt;

use fusewise_ir::{Kind, Schedule, Seconds};
use fusewise_model::gpu::predict_kernel;
use fusewise_model::{Device, Hardware, Prediction, Tier};
use fusewise_plan::place::{Candidate, HOST, Holding, Itinerary, Reason, Site, Situation, Stage, Team, Whereabouts};

use crate::{Array, Error, Explanation, Result, engine};

/// More places than this would give some of them no share.
const MOST_DESCRIBED: usize = 32;

/// Where a plan runs.
#[derive(Clone, Debug)]
pub(crate) enum Places {
    /// On the host, for this reason.
    Home(&'static str),
    /// Where the model put it, among these sites.
    Weighed(Itinerary, Vec<Site>),
}

/// As [`explain`](crate::explain), if these were the devices: the model chooses among them, and splits kernels if that
/// pays. [`hardware()`](crate::hardware) in the list stands for this machine's CPU. The arrays that are computed
/// already start in the host's memory, and the results end there.
///
/// ```
/// use fusewise::{Array, Hardware, explain_across};
///
/// let (x, card) = (Array::from_slice(&vec![0.5f32; 1 << 16]), Hardware::find("t4")?);
/// assert_eq!(explain_across(&[&(&x * &x)?], &[card.clone(), card])?.devices(), ["t4:0"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn explain_across(arrays: &[&Array], devices: &[Hardware]) -> Result<Explanation> {
    if !(1..=MOST_DESCRIBED).contains(&devices.len()) {
        return Err(Error::value(format!("give from 1 to {MOST_DESCRIBED} devices, not {}", devices.len())));
    }
    let (host, mut here) = (crate::hardware(), Explanation::at_home(arrays)?);
    let is_host = |hardware: &&Hardware| hardware.cpu().is_some() && hardware.link.is_none();
    let described = devices.iter().filter(|hardware| !is_host(hardware)).enumerate();
    let described = described.map(|(number, it)| Site::described(format!("{}:{number}", it.id), it.clone()));
    let sites: Vec<_> = [Site::described("cpu", host)].into_iter().chain(described).collect();
    let (graph, first) = (&here.graph, usize::from(!devices.iter().any(|hardware| is_host(&hardware))));
    let at_home = |node| {
        let holding = Holding::at_home(graph[node].bytes().0 as usize);
        Whereabouts { node, holding, is_lasting: false }
    };
    let situation = Situation {
        allowed: (first..sites.len()).collect(),
        split: crate::settings()?.split,
        sources: graph.ids().filter(|&id| graph[id].kind == Kind::Stored).map(at_home).collect(),
        ..Situation::default()
    };
    let (schedule, itinerary) = engine::place(graph, here.schedule.predicted(), &sites, &situation)?;
    here.adopt(schedule, Places::Weighed(itinerary, sites));
    Ok(here)
}

impl Explanation {
    /// Takes the schedule for devices in place of the host's, if the plan leaves the host.
    pub(crate) fn adopt(&mut self, schedule: Schedule, places: Places) {
        if let Places::Weighed(itinerary, sites) = &places
            && !itinerary.stays_home()
        {
            let predict = |(launch, stage): (_, &Stage)| {
                let site = &sites[stage.team.places().last().unwrap_or(HOST)];
                let whole = match &site.hardware.device {
                    Device::Cpu(machine) => Some(machine.predict_launch(launch, Tier::Native)),
                    Device::Gpu(gpu) => predict_kernel(&launch.kernel, &launch.residence, gpu).ok(),
                };
                Prediction { time: stage.work, ..whole.unwrap_or(Prediction::new(stage.work, 0.0, 0.0)) }
            };
            self.predictions = schedule.launches().zip(&itinerary.stages).map(predict).collect();
            (self.schedule, self.warming) = (schedule, Seconds(0.0));
        }
        self.places = Some(places);
    }

    /// The places that would run it, such as `cpu` or `cuda:0`.
    pub fn devices(&self) -> Vec<String> {
        match (&self.places, &self.elsewhere) {
            (_, Some(elsewhere)) => vec![elsewhere.name.clone()],
            (Some(Places::Weighed(itinerary, sites)), _) if !itinerary.stages.is_empty() => {
                let is_used = |place| itinerary.stages.iter().any(|stage| stage.team.places().any(|it| it == place));
                (0..sites.len()).filter(|&place| is_used(place)).map(|place| sites[place].name.clone()).collect()
            }
            _ => vec!["cpu".to_owned()],
        }
    }

    /// How many elements its largest kernel would have, with every array larger in proportion, when a split begins to
    /// pay. Nothing if no split was considered, or none would ever pay.
    pub fn crossover(&self) -> Option<f64> {
        let Some(Places::Weighed(itinerary, _)) = &self.places else { return None };
        Some(itinerary.crossover()? * self.schedule.launches().map(|launch| launch.kernel.size()).max()? as f64)
    }

    /// Where one kernel runs and why, unless the host runs them all.
    pub(crate) fn place_of(&self, kernel: usize) -> Option<String> {
        let Some(Places::Weighed(itinerary, sites)) = &self.places else { return None };
        let stage = itinerary.stages.get(kernel)?;
        let reason = (stage.reason != Reason::Planned).then(|| stage.reason.text());
        let notes = reason.into_iter().chain(stage.overlaps_halos.then_some("interior first, while halos move"));
        Some(notes.fold(format!("on {}", names(&stage.team, sites)), |text, note| format!("{text} ({note})")))
    }

    pub(crate) fn write_places(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (itinerary, sites) = match &self.places {
            Some(Places::Weighed(itinerary, sites)) => (itinerary, sites),
            Some(Places::Home(reason)) => return write!(f, "\nplaced on cpu, since {reason}"),
            None => return Ok(()),
        };
        let (chosen, is_contest) = (itinerary.chosen(), itinerary.candidates.len() > 1);
        let reason = if is_contest { "that is predicted to be quickest" } else { "the settings allow nothing else" };
        write!(f, "\nplaced on {}, since {reason}", names(&chosen.team, sites))?;
        for Candidate { team, time, price, .. } in &itinerary.candidates {
            write!(f, "\n  on {}: {} with transfers", names(team, sites), time.total())?;
            if (price.0 / time.total().0 - 1.0).abs() > 0.01 {
                write!(f, ", or {price} with builds and a loop's first transfers spread over its runs")?;
            }
        }
        for (direction, traffic) in [("uploads", chosen.uploads), ("downloads", chosen.downloads)] {
            let transfers = crate::explain::count(traffic.count, "transfer");
            write!(f, "\n{direction}: {} in {transfers}, {}", traffic.bytes, traffic.time.total())?;
        }
        match (itinerary.crossover(), self.crossover()) {
            (Some(factor), Some(elements)) => {
                write!(f, "\ncrossover: a split pays from about {factor:.2} times this size, {elements:.0} elements")?;
                write!(f, " or {0:.0} x {0:.0}", elements.sqrt())
            }
            _ if itinerary.candidates.iter().any(|way| way.team.is_split()) && is_contest => {
                write!(f, "\ncrossover: none, since a split would not pay at any size")
            }
            _ => Ok(()),
        }
    }
}

fn names(team: &Team, sites: &[Site]) -> String {
    let name = |(place, share): (usize, f64)| match team.is_split() {
        true => format!("{} {:.0}%", sites[place].name, 100.0 * share),
        false => sites[place].name.clone(),
    };
    team.shares().map(name).collect::<Vec<_>>().join(" + ")
}
