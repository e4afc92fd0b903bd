//! Where the tape meets devices: evaluations that use them, and the way back to the host.
//!
//! A stored node whose buffer is on the tape is wholly on the host, whatever copies it has elsewhere, so every short cut
//! may read it, and one that writes it drops the copies. Any other stored node is *away*, and no short cut sees it.

use std::sync::Arc;

use fusewise_ir::{Graph, Kind, NodeId, Schedule, Seconds};
use fusewise_model::Machine;
use fusewise_ops::{DType, Scalar};
use fusewise_plan::place::{Itinerary, Site, Situation};
use smallvec::SmallVec;

use super::flush::{commit, contained, give_up};
use super::plans::{self, Plan};
use super::process::{Runtime, with_runtime};
use super::selection::Occasion;
use super::snapshot::Snapshot;
use super::tape::Ticket;
use super::{Base, Contents, Litter, Tape, aside, library, lock};
use crate::device::{self, Placing, Source, Spread, Trip};
use crate::explain::Places;
use crate::run::{Context, Watch};
use crate::trace::Origins;
use crate::{Error, Result, Settings, host};

impl Snapshot {
    /// Its stored nodes. The lock must have been held since it was taken.
    pub fn sources(&self, tape: &Tape) -> Vec<Source> {
        let stored = (0..).zip(&self.members).filter(|(_, member)| member.is_stored);
        let source = |(number, member): (u32, &super::snapshot::Member)| {
            let entry = tape.entry(member.ticket.id);
            let home = if let Contents::Buffer(buffer) = &entry.contents { Some(buffer) } else { None };
            // The tape and the snapshot hold one reference each.
            let is_lent = home.is_some_and(|buffer| Arc::strong_count(buffer) > 2 || buffer.is_aliased());
            Source { node: NodeId(number), home: home.cloned(), spread: entry.spread.clone(), is_lent }
        };
        stored.map(source).collect()
    }
}

/// An evaluation that has its plan, while devices are in use.
pub(super) struct Departure<'a> {
    pub snapshot: &'a mut Snapshot,
    pub sources: Vec<Source>,
    pub machine: &'a Machine,
    pub settings: &'a Settings,
    pub watch: &'a Watch,
    pub spent: &'a mut Vec<Litter>,
}

/// What became of a [`Departure`].
pub(super) enum Verdict {
    /// It ran, or failed.
    Ran(Result<()>),
    /// Its sources are on the host, which is to run it. If a device lost it to the host, `lent` lists the sources that
    /// others may change.
    Home { lent: Option<Vec<NodeId>> },
}

impl Departure<'_> {
    pub fn run(mut self, plan: &Plan, runtime: &mut Runtime, origins: &mut Option<Origins>) -> Result<Verdict> {
        let (at_home, setup) = (plan.schedule.predicted(), (self.machine, self.settings));
        let mut placing = plan.placing().ok_or_else(|| Error::internal("a plan without its graph"))?;
        let was_weighed = placing.why_at_home(&self.sources, at_home, &runtime.fleet, self.settings).is_none();
        if was_weighed {
            let plan = |graph: &Graph| plans::whole_schedule(graph, setup.0, setup.1.planner_seed);
            contained(|| placing.place(&self.sources, at_home, &runtime.fleet, setup, plan))?;
            if let Some((schedule, _)) = placing.latest().filter(|(_, placed)| !placed.itinerary.stays_home()) {
                let _running = origins.take().map(|origins| origins.running(schedule, self.machine));
                let consumed = schedule.consumed.clone();
                return Ok(Verdict::Ran(self.travel(&mut placing, &consumed, runtime)));
            }
        }
        for source in self.sources.iter().filter(|source| source.home.is_none()) {
            let spread = source.spread.clone().ok_or_else(|| Error::internal("a source is nowhere"))?;
            spread.fetch(None)?;
            self.snapshot.contents[source.node.index()] = Contents::Buffer(spread.host_memory()?);
            put_back(self.snapshot.members[source.node.index()].ticket, spread, self.spent);
        }
        let lent = was_weighed.then(|| self.sources.iter().filter(|it| it.is_lent).map(|it| it.node).collect());
        self.spent.extend(self.sources.into_iter().filter_map(|source| Some(source.spread? as Litter)));
        Ok(Verdict::Home { lent })
    }

    fn travel(&mut self, placing: &mut Placing, consumed: &[NodeId], runtime: &mut Runtime) -> Result<()> {
        for source in &self.sources {
            self.snapshot.contents[source.node.index()] = Contents::Nothing;
        }
        let snapshot = &*self.snapshot;
        let mut trip = Trip::new(&mut runtime.fleet, self.machine, self.settings, &snapshot.contents);
        self.sources.iter_mut().for_each(|source| trip.board(source));
        give_up(snapshot, consumed);
        let (watch, tier) = (self.watch, self.settings.tier);
        let mut context = Context { threads: &mut runtime.threads, library: library(), tier, watch };
        // SAFETY: the placement was made for this snapshot's graph, or for one equal to it.
        let outcome = contained(|| unsafe { trip.run(placing, &mut context) });
        device::report_times(false);

        let mut state = lock();
        let stored = |spread| (Contents::Nothing, Some(spread));
        commit(&mut state.tape, snapshot, |index| trip.slots[index].take().map(stored), consumed, outcome.is_ok());
        for source in self.sources.iter().filter(|source| !source.is_lent) {
            if let Some(spread) = trip.slots[source.node.index()].take() {
                state.tape.lodge(snapshot.members[source.node.index()].ticket, spread);
            }
        }
        for source in self.sources.iter().filter(|source| source.is_lent) {
            // A copy that was made before the loan began stays with its node, which must have the buffer to itself.
            self.spent.extend(trip.slots[source.node.index()].as_ref().and_then(|it| Some(it.land()? as Litter)));
        }
        let left = trip.slots.into_iter().flatten().map(|spread| spread as Litter);
        self.spent.extend(state.tape.take_discarded().into_iter().chain(trip.spent).chain(left));
        outcome
    }
}

/// Notes that an evaluation on the host has made or used these nodes. If the host leaves them alone until the next,
/// they are the state of a loop, and worth moving.
pub(super) fn mark_lasting(tape: &mut Tape, snapshot: &Snapshot, lent: &[NodeId]) {
    for (_, member) in (0..).zip(&snapshot.members).filter(|(number, _)| !lent.contains(&NodeId(*number))) {
        if let Some(entry) = tape.redeem(member.ticket).filter(|entry| entry.spread.is_none())
            && let Contents::Buffer(buffer) = &entry.contents
            && (member.is_stored || Arc::strong_count(buffer) == 1)
        {
            entry.spread = Some(Spread::at_home(buffer.bytes()));
        }
    }
}

fn put_back(ticket: Ticket, spread: Arc<Spread>, spent: &mut Vec<Litter>) {
    device::report_times(false);
    let mut state = lock();
    state.tape.lodge(ticket, spread);
    spent.extend(state.tape.take_discarded());
}

/// The current versions of these bases that are away.
fn away(bases: &[&Base]) -> SmallVec<[(Ticket, Arc<Spread>); 4]> {
    let tape = &mut lock().tape;
    let tickets: SmallVec<[_; 4]> = bases.iter().map(|base| tape.ticket(base.node(tape))).collect();
    tickets.into_iter().filter_map(|ticket| Some((ticket, tape.away(ticket)?))).collect()
}

/// Does something with each of these bases that is away, while no evaluation runs.
fn visit(bases: &[&Base], mut work: impl FnMut(&Spread) -> Result<()> + Send) -> Result<()> {
    let (found, mut spent) = (if device::in_use() { away(bases) } else { SmallVec::new() }, Vec::new());
    if found.is_empty() {
        return Ok(());
    }
    with_runtime(|_| {
        for &(ticket, _) in &found {
            // Another thread may have brought it home, or had it overwritten, while this one waited.
            let Some(spread) = lock().tape.away(ticket) else { continue };
            work(&spread)?;
            put_back(ticket, spread, &mut spent);
        }
        Ok(())
    })
}

/// Brings the current versions of these bases to the host, if they are stored elsewhere.
#[inline]
pub(crate) fn fetch(bases: &[&Base]) -> Result<()> {
    wait_if_slow(bases)?;
    visit(bases, |spread| spread.fetch(None))
}

/// As [`fetch`], but it does not wait.
pub(crate) fn start_fetch(bases: &[&Base]) -> Result<()> {
    visit(bases, Spread::start_fetch)
}

/// One element of a base that is away. Only those near it are downloaded.
pub(crate) fn fetch_element(base: &Base, dtype: DType, position: usize) -> Result<Option<Scalar>> {
    let mut element = None;
    wait_if_slow(&[base])?;
    visit(&[base], |spread| spread.element(dtype, position).map(|found| element = Some(found)))?;
    Ok(element)
}

/// Waits until devices have computed the current versions of these bases.
#[inline]
pub(crate) fn wait_for_devices(bases: &[&Base]) -> Result<()> {
    let found = if device::in_use() { away(bases) } else { SmallVec::new() };
    if found.is_empty() {
        return Ok(());
    }
    let outcome = host::interruptible(|| {
        let spreads: SmallVec<[_; 4]> = found.iter().map(|(_, spread)| Arc::clone(spread)).collect();
        let wait = move || spreads.iter().try_for_each(|spread| spread.wait());
        if device::is_busy() { aside::run(move |_| wait())? } else { wait() }
    });
    device::report_times(false);
    outcome
}

/// A download waits for its kernels inside the driver, which is quicker but deaf to the host.
#[inline]
fn wait_if_slow(bases: &[&Base]) -> Result<()> {
    if device::in_use() && aside::is_useful() && device::is_busy() { wait_for_devices(bases) } else { Ok(()) }
}

/// The schedule that devices would be given for these bases, if they are considered, and where it would run.
pub(crate) fn rehearse(bases: &[&Base]) -> Result<(Schedule, Places)> {
    let home = |reason| Ok((Schedule::default(), Places::Home(reason)));
    let (mut spent, mut warnings): (Vec<Litter>, _) = Default::default();
    let outcome = with_runtime(|runtime| {
        let settings = super::settings()?;
        runtime.fleet.prepare(&settings)?;
        if settings.devices.is_auto() {
            runtime.fleet.search();
        }
        warnings = std::mem::take(&mut runtime.fleet.warnings);
        let mut state = lock();
        let machine = Arc::clone(&state.machine);
        let nodes = bases.iter().map(|base| base.node(&state.tape));
        let asked: Vec<_> = nodes.filter(|&id| state.tape.node(id).kind != Kind::Stored).collect();
        if asked.is_empty() {
            return home("there is nothing to compute");
        } else if !device::in_use() {
            return home(settings.devices.why_none());
        }
        let mut snapshot = Snapshot::take(&mut state.tape, &asked, Occasion::Demand, machine.memory.capacity);
        let (graph, sources) = (snapshot.graph(&state.tape), snapshot.sources(&state.tape));
        drop(state);
        snapshot.key.push(machine.cores as isize);
        let known = runtime.plans.find(&snapshot.key).and_then(|plan| Some(plan.placing()?.rehearsal()));
        let mut placing = known.unwrap_or_else(|| Placing::new(graph));
        let rehearsed = contained(|| {
            let (fleet, seed) = (&runtime.fleet, settings.planner_seed);
            let at_home = plans::schedule(&placing.graph, &machine, seed)?.predicted();
            if let Some(reason) = placing.why_at_home(&sources, at_home, fleet, &settings) {
                return home(reason);
            }
            let plan = |graph: &Graph| plans::whole_schedule(graph, &machine, seed);
            placing.place(&sources, at_home, fleet, (&machine, &settings), plan)?;
            let sites = fleet.sites(&machine, &settings);
            let (schedule, placed) = placing.latest().ok_or_else(|| Error::internal("no placement"))?;
            Ok((schedule.clone(), Places::Weighed(placed.itinerary.clone(), sites)))
        });
        spent.push(Arc::new((snapshot.contents, sources)));
        rehearsed
    });
    warnings.iter().for_each(|warning: &String| device::warn(warning));
    outcome
}

/// The schedule that a graph would get on described devices, and where it would run.
pub(crate) fn place(
    graph: &Graph,
    at_home: Seconds,
    sites: &[Site],
    situation: &Situation,
) -> Result<(Schedule, Itinerary)> {
    let machine = Arc::clone(&lock().machine);
    contained(|| {
        let schedule = plans::whole_schedule(graph, &machine, None)?;
        let itinerary = fusewise_plan::place::place(graph, &schedule, at_home, sites, situation, None);
        Ok((schedule, itinerary))
    })
}
