//! Chooses a schedule by predicted time, and says why.

use std::fmt;

use fusewise::scan;
use fusewise_model::Seconds;

use super::course::{Planner, Rule};
use super::pieces::Pieces;
use super::spins::Extent;
use super::{MOST_SPINS, Options, Schedule, batches, stepping, tree};
use crate::{Phantom, Result, Sequence, Step};

/// With more spins than this, stepping keeps any device busy enough that the tree cannot win back its extra work.
const MOST_SPINS_FOR_A_TREE: usize = 4 * tree::MOST_SPINS;

/// How a simulation would run.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The schedule that was forced, or that is predicted to be quickest.
    pub schedule: Schedule,
    /// How long the model expects it to take, once its kernels are compiled.
    pub predicted_seconds: f64,
    /// The places that would run it, such as `cpu` or `cuda:0`.
    pub devices: Vec<String>,
    /// Each schedule with its predicted seconds, or with why it was not weighed.
    weighed: Vec<(Schedule, Result<f64, String>)>,
    details: String,
}

/// One schedule's prediction.
struct Bid {
    schedule: Schedule,
    seconds: f64,
    /// On the CPU alone, the seconds on one core. Bids compare by those, so that the threads cannot change a result.
    one_core_seconds: Option<f64>,
    devices: Vec<String>,
    /// What one part of the work would be, and how many times that much there is.
    details: String,
    times: f64,
}

impl Bid {
    fn new(schedule: Schedule, scans: &[scan::Explanation], rest: f64, times: f64, details: String) -> Bid {
        let total = |seconds: fn(&scan::Explanation) -> f64| (rest + scans.iter().map(seconds).sum::<f64>()) * times;
        let is_at_home = scans.iter().all(|scan| scan.devices() == ["cpu"]);
        let one_core_seconds = is_at_home.then(|| total(scan::Explanation::one_core_seconds));
        let seconds = total(scan::Explanation::predicted_seconds);
        Bid { schedule, seconds, one_core_seconds, devices: scans[0].devices(), details, times }
    }

    fn beats(&self, other: &Bid) -> bool {
        let (ours, theirs) = self.one_core_seconds.zip(other.one_core_seconds).unwrap_or((self.seconds, other.seconds));
        ours < theirs
    }
}

/// The first steps of a simulation, which is being weighed. Its first batch of spins stands for the others.
pub(super) struct Problem<'a> {
    pub steps: &'a [Step],
    pub phantom: &'a Phantom,
    pub extent: Extent,
}

impl Problem<'_> {
    fn stepping(&self, options: &Options<'_>, forced: Option<scan::Schedule>) -> Result<Bid> {
        let (dtype, spins) = (options.precision.dtype(), self.phantom.len());
        let first = batches(spins, MOST_SPINS).next().unwrap_or(0..0);
        let course = Planner::new(self.steps.iter().copied(), self.extent, dtype).next().unwrap_or_default();
        let times = spins as f64 / first.len().max(1) as f64;
        let scan = stepping::Batch::new(self.phantom, first, dtype).scan(&course)?.0.explain(forced)?;
        let count = |rules: &[Rule]| rules.iter().map(|&rule| course.steps(rule)).sum::<usize>();
        let details = format!(
            "{} steps advance the magnetisation; {} samples reuse a rotation, and {} do not\n{scan}",
            count(&[Rule::Evolve, Rule::Excite]),
            count(&[Rule::Repeat]),
            count(&[Rule::Read, Rule::Observe, Rule::Sweep]),
        );
        let schedule = if scan.schedule() == scan::Schedule::Blocks { Schedule::Blocks } else { Schedule::Threads };
        Ok(Bid::new(schedule, &[scan], 0.0, times, details))
    }

    fn tree(&self) -> Result<Bid> {
        let first = batches(self.phantom.len(), tree::MOST_SPINS).next().unwrap_or(0..0);
        let batch = tree::Batch::new(self.phantom, first.clone())?;
        let steps = batch.most_steps().min(self.steps.len());
        let times = self.phantom.len() as f64 / first.len() as f64 * self.steps.len() as f64 / steps as f64;
        let (scans, rest) = batch.explain(steps)?;
        let details = format!(
            "the map of each segment of time:\n{}\nthe signal, once those are composed:\n{}",
            scans[0], scans[1]
        );
        Ok(Bid::new(Schedule::Tree, &scans, rest, times, details))
    }

    /// Whether the tree is to run. If not, the engine chooses between the other two.
    pub fn prefers_tree(&self, options: &Options<'_>) -> Result<bool> {
        if options.schedule.is_some() || self.phantom.len() > MOST_SPINS_FOR_A_TREE {
            return Ok(options.schedule == Some(Schedule::Tree));
        }
        Ok(self.bids(options)?.0.schedule == Schedule::Tree)
    }

    /// The bid of the schedule that is to run, and that of any other that was weighed.
    fn bids(&self, options: &Options<'_>) -> Result<(Bid, Option<Bid>)> {
        let has_work = !self.steps.is_empty() && !self.phantom.is_empty();
        if options.schedule == Some(Schedule::Tree) && has_work {
            return Ok((self.tree()?, None));
        }
        let stepping = self.stepping(options, options.schedule.and_then(Schedule::of_the_engine))?;
        if options.schedule.is_some() || !has_work || self.phantom.len() > MOST_SPINS_FOR_A_TREE {
            return Ok((stepping, None));
        }
        let tree = self.tree()?;
        Ok(if tree.beats(&stepping) { (tree, Some(stepping)) } else { (stepping, Some(tree)) })
    }
}

/// Says which schedule [`simulate`](super::simulate) would follow, where, and how long that would take. Nothing is run.
pub fn explain(sequence: &Sequence, phantom: &Phantom, options: &Options<'_>) -> Result<Explanation> {
    let extent = Extent::of(phantom);
    let pieces = Pieces::new(sequence, extent);
    let (chosen, other) = Problem { steps: &pieces.first, phantom, extent }.bids(options)?;
    let whole = pieces.count()? as f64 / pieces.first.len().max(1) as f64;
    let verdict = |schedule: Schedule| match [Some(&chosen), other.as_ref()]
        .into_iter()
        .flatten()
        .find(|bid| bid.schedule == schedule)
    {
        Some(bid) => Ok(bid.seconds * whole),
        None if phantom.is_empty() || pieces.first.is_empty() => Err("there is nothing to simulate".to_owned()),
        None if options.schedule.is_some() => Err("another was asked for".to_owned()),
        None if schedule == Schedule::Tree => Err("there are spins enough to work on side by side".to_owned()),
        None if schedule == Schedule::Threads => Err("no device in use would be quicker than the CPU".to_owned()),
        None => Err("the CPU is slower, or is not among the devices".to_owned()),
    };
    let weighed = Schedule::ALL.into_iter().map(|schedule| (schedule, verdict(schedule))).collect();
    let Bid { schedule, seconds, devices, mut details, times, .. } = chosen;
    if times * whole > 1.0 {
        details.insert_str(0, &format!("the whole is {:.1} times its first part, in which\n", times * whole));
    }
    Ok(Explanation { schedule, predicted_seconds: seconds * whole, devices, weighed, details })
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (time, devices) = (Seconds(self.predicted_seconds), self.devices.join(" and "));
        writeln!(f, "schedule \"{}\" on {devices}, predicted to take {time}", self.schedule)?;
        for (schedule, verdict) in self.weighed.iter().filter(|weighed| weighed.0 != self.schedule) {
            match verdict {
                Ok(seconds) => writeln!(f, "not \"{schedule}\": it would take {}", Seconds(*seconds))?,
                Err(why) => writeln!(f, "not \"{schedule}\": {why}")?,
            }
        }
        f.write_str(&self.details)
    }
}
