//! The cache of plans, keyed by the structure of a graph.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fusewise_ir::{Graph, Schedule, Seconds};
use fusewise_model::Machine;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::library;
use crate::device::{self, Placing};
use crate::run::PreparedKernel;
use crate::trace::{self, Activity};
use crate::{Error, Result, Tier, stats};

/// The nodes of all cached graphs together.
const MOST_NODES: usize = 1 << 15;

/// A graph this large is cached only the second time it is seen, since loops whose bounds move never repeat one.
const LARGE_GRAPH: usize = 64;
const MOST_SIGHTINGS: usize = 1024;
const MOST_PLANS: usize = 256;

/// The interpreter seldom takes more than this multiple of the time that is predicted for compiled code.
const INTERPRETED: f64 = 4.0;

/// A schedule, ready to run.
pub(super) struct Plan {
    pub schedule: Schedule,
    /// One for each launch.
    pub kernels: Vec<PreparedKernel>,
    /// Nothing if it was made before any device was opened.
    placing: Option<Mutex<Placing>>,
}

impl Plan {
    fn new(graph: &Graph, machine: &Machine, seed: Option<u64>) -> Result<Plan> {
        stats::PLANS.bump();
        let _span = trace::span(Activity::Planning, "new plan");
        let schedule = schedule(graph, machine, seed)?;
        let kernels = schedule.launches().map(|launch| PreparedKernel::new(launch, library(), machine)).collect();
        Ok(Plan { schedule, kernels, placing: device::in_use().then(|| Mutex::new(Placing::new(graph.clone()))) })
    }

    /// Whether any one step or band may take longer than `limit`.
    pub fn has_a_stretch_over(&self, limit: Seconds, tier: Tier) -> bool {
        if self.schedule.predicted() * INTERPRETED <= limit {
            return false;
        }
        let (mut kernels, mut stretch) = (self.kernels.iter(), Seconds(0.0));
        self.schedule.steps.iter().enumerate().any(|(number, step)| {
            if !self.schedule.bands.iter().any(|band| band.steps.start < number && number < band.steps.end) {
                stretch = Seconds(0.0);
            }
            for (launch, kernel) in step.launches.iter().zip(&mut kernels) {
                stretch += launch.predicted * if kernel.is_native(tier) { 1.0 } else { INTERPRETED };
            }
            stretch > limit
        })
    }

    pub fn placing(&self) -> Option<MutexGuard<'_, Placing>> {
        Some(self.placing.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(super) fn schedule(graph: &Graph, machine: &Machine, seed: Option<u64>) -> Result<Schedule> {
    checked(graph, seed, |seed| fusewise_plan::plan(graph, machine, seed))
}

pub(super) fn whole_schedule(graph: &Graph, machine: &Machine, seed: Option<u64>) -> Result<Schedule> {
    checked(graph, seed, |seed| fusewise_plan::plan_whole(graph, machine, seed))
}

fn checked(graph: &Graph, seed: Option<u64>, plan: impl FnOnce(Option<u64>) -> Schedule) -> Result<Schedule> {
    // Each graph gets random choices of its own.
    let schedule = plan(seed.map(|seed| FxBuildHasher.hash_one((seed, graph))));
    if seed.is_some() || cfg!(debug_assertions) {
        let verified = graph.verify().and_then(|()| schedule.verify(graph));
        verified.map_err(|fault| Error::internal(format!("{fault}\n{graph}{schedule}")))?;
    }
    Ok(schedule)
}

#[derive(Default)]
pub(super) struct Plans {
    /// By the hash of the key, with the key itself and the number of nodes.
    plans: FxHashMap<u64, (Vec<isize>, usize, Arc<Plan>)>,
    oldest_first: VecDeque<u64>,
    nodes: usize,
    sightings: FxHashSet<u64>,
    can_be_placed: bool,
    /// A plan that has yet to run, with its key. It need not be among the others.
    deferred: Option<(Vec<isize>, Arc<Plan>)>,
}

impl Plans {
    /// Forgets every plan if they were made before a device was opened, and so cannot be placed.
    #[inline]
    pub fn keep_up_with_devices(&mut self) {
        if device::in_use() && !self.can_be_placed {
            *self = Plans { can_be_placed: true, ..Plans::default() };
        }
    }

    pub fn find(&self, key: &[isize]) -> Option<Arc<Plan>> {
        self.plans.get(&FxBuildHasher.hash_one(key)).filter(|known| known.0 == key).map(|known| Arc::clone(&known.2))
    }

    /// Keeps a plan for the next evaluation alone.
    pub fn defer(&mut self, key: Vec<isize>, plan: Arc<Plan>) {
        self.deferred = Some((key, plan));
    }

    pub fn take_deferred(&mut self, key: &[isize]) -> Option<Arc<Plan>> {
        self.deferred.take().filter(|deferred| deferred.0 == key).map(|deferred| deferred.1)
    }

    /// Plans a graph that was not found, and keeps the plan unless it is random.
    pub fn make(&mut self, key: &[isize], graph: &Graph, machine: &Machine, seed: Option<u64>) -> Result<Arc<Plan>> {
        let (plan, hash) = (Arc::new(Plan::new(graph, machine, seed)?), FxBuildHasher.hash_one(key));
        if seed.is_none() && !self.plans.contains_key(&hash) && (graph.len() < LARGE_GRAPH || self.seen_before(hash)) {
            self.plans.insert(hash, (key.to_vec(), graph.len(), Arc::clone(&plan)));
            self.oldest_first.push_back(hash);
            self.nodes += graph.len();
            while self.nodes > MOST_NODES || self.plans.len() > MOST_PLANS {
                let evicted = self.oldest_first.pop_front().and_then(|hash| self.plans.remove(&hash));
                self.nodes -= evicted.map_or(self.nodes, |(_, nodes, _)| nodes);
            }
        }
        Ok(plan)
    }

    fn seen_before(&mut self, hash: u64) -> bool {
        if self.sightings.len() >= MOST_SIGHTINGS {
            self.sightings.clear();
        }
        !self.sightings.insert(hash)
    }
}
