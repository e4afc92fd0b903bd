//! An evaluation from end to end: snapshot, plan, run, and put the results back on the tape.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use fusewise_ir::{Kind, NodeId, Role, Seconds};

use super::abroad::{Departure, Verdict, mark_lasting};
use super::execute::Slots;
use super::process::{self, Runtime, with_runtime_once};
use super::selection::Occasion;
use super::snapshot::{Member, Snapshot};
use super::tape::Ticket;
use super::{Contents, Litter, Tape, aside, library, lock};
use crate::device::{self, Spread};
use crate::run::{Context, Watch};
use crate::trace::Origins;
use crate::{Error, Result, host, stats};

/// An evaluation with a longer step or band than this goes to another thread, so that its caller can leave at any time.
const LONGEST_UNATTENDED: Seconds = Seconds(0.06);

/// One try at an evaluation.
#[derive(Clone, Copy)]
struct Attempt<'a> {
    tickets: &'a [Ticket],
    occasion: Occasion,
    watch: &'a Watch,
    may_defer: bool,
}

#[derive(PartialEq)]
enum Progress {
    Done,
    /// Nothing has run, since it could keep this thread from hearing the host.
    Deferred,
}

/// What waits until the runtime is free and the host attached. Dropping another library's memory can run its code.
#[derive(Default)]
struct Leavings {
    spent: Vec<Litter>,
    warnings: Vec<String>,
}

pub(super) fn flush(tickets: &[Ticket], occasion: Occasion) -> Result<()> {
    let mut leavings = Leavings::default();
    let outcome = host::interruptible(|| {
        let attempt = Attempt { tickets, occasion, watch: &Watch::new(), may_defer: aside::is_useful() };
        if attempt.make(&mut leavings)? == Progress::Done {
            return Ok(());
        }
        let tickets = tickets.to_vec();
        let (outcome, mut theirs) = aside::run(move |watch| {
            let mut leavings = Leavings::default();
            (Attempt { tickets: &tickets, occasion, watch, may_defer: false }.make(&mut leavings), leavings)
        })?;
        leavings.spent.append(&mut theirs.spent);
        leavings.warnings.append(&mut theirs.warnings);
        outcome.map(drop)
    });
    leavings.warnings.iter().for_each(|warning| device::warn(warning));
    process::warn_of_the_compiler();
    outcome
}

impl Attempt<'_> {
    fn make(self, leavings: &mut Leavings) -> Result<Progress> {
        with_runtime_once(self.watch, |runtime| {
            let outcome = flush_with(runtime, self, &mut leavings.spent);
            lock().tape.set_evaluating(false);
            // Otherwise nobody may be left to hear them, and they wait for the next evaluation.
            if !self.watch.is_stopped() {
                leavings.warnings.append(&mut runtime.fleet.warnings);
            }
            outcome
        })
    }
}

fn flush_with(runtime: &mut Runtime, attempt: Attempt<'_>, spent: &mut Vec<Litter>) -> Result<Progress> {
    let Attempt { tickets, occasion, watch, may_defer } = attempt;
    let mut state = lock();
    state.refused.clone().map_or(Ok(()), Err)?;
    let (machine, settings) = (Arc::clone(&state.machine), state.settings.clone());
    if !runtime.fleet.is_prepared(&settings) {
        drop(state);
        runtime.fleet.prepare(&settings)?;
        return flush_with(runtime, attempt, spent);
    }
    runtime.plans.keep_up_with_devices();
    // Another thread may have stored or dropped them while this one waited.
    let pending = |ticket: &&Ticket| state.tape.redeem(**ticket).is_some_and(|entry| entry.node.kind != Kind::Stored);
    let asked: Vec<_> = tickets.iter().filter(pending).map(|ticket| ticket.id).collect();
    if asked.is_empty() && occasion != Occasion::FullTape {
        return Ok(Progress::Done);
    }
    let mut snapshot = Snapshot::take(&mut state.tape, &asked, occasion, machine.memory.capacity);
    let mut sources = snapshot.members.iter().filter(|member| member.is_stored).map(|member| member.ticket.id);
    if let Some((source, error)) = sources.find_map(|id| Some((id, state.tape.buffer(id).err()?))) {
        // A source has no values. That must fail only what was asked for, and not whatever else would have been stored.
        let is_worth_retrying = state.tape.shun_readers(source);
        drop((snapshot, state));
        return if is_worth_retrying { flush_with(runtime, attempt, spent) } else { Err(error) };
    }
    state.tape.set_evaluating(true);
    snapshot.key.push(machine.cores as isize);
    let deferred = runtime.plans.take_deferred(&snapshot.key).filter(|_| !may_defer);
    let known = deferred.or_else(|| runtime.plans.find(&snapshot.key).filter(|_| settings.planner_seed.is_none()));
    let known = known.ok_or_else(|| snapshot.graph(&state.tape));
    let entries = snapshot.members.iter().map(|member| state.tape.entry(member.ticket.id));
    let mut origins = Origins::of(entries.map(|entry| (&entry.node, entry.site)), |id| state.tape.entry(id).number);
    let sources = device::in_use().then(|| snapshot.sources(&state.tape));
    drop(state);

    // A new plan may need a driver's compiler.
    let may_wait_for_a_device = sources.is_some() && (known.is_err() || device::is_busy());
    let plan = known
        .or_else(|graph| contained(|| runtime.plans.make(&snapshot.key, &graph, &machine, settings.planner_seed)))?;
    if may_defer && (may_wait_for_a_device || plan.has_a_stretch_over(LONGEST_UNATTENDED, settings.tier)) {
        runtime.plans.defer(snapshot.key, plan);
        return Ok(Progress::Deferred);
    }
    stats::FLUSHES.bump();
    if runtime.fleet.search_after(|| plan.schedule.predicted(), &settings) {
        drop((snapshot, sources));
        return flush_with(runtime, attempt, spent);
    }
    let mut lent = None;
    if let Some(sources) = sources {
        let (snapshot, machine, settings) = (&mut snapshot, &*machine, &settings);
        let departure = Departure { snapshot, sources, machine, settings, watch, spent };
        match departure.run(&plan, runtime, &mut origins)? {
            Verdict::Ran(outcome) => return outcome.map(|()| Progress::Done),
            Verdict::Home { lent: theirs } => lent = theirs,
        }
    }
    let _running = origins.map(|origins| origins.running(&plan.schedule, &machine));
    let mut slots = Slots::new(&mut snapshot.contents);
    let consumed = &plan.schedule.consumed;
    give_up(&snapshot, consumed);
    let mut context = Context { threads: &mut runtime.threads, library: library(), tier: settings.tier, watch };
    // SAFETY: the plan was made for this snapshot's graph, or for one equal to it.
    let outcome = contained(|| unsafe { slots.execute(&plan, &snapshot.contents, &mut context) });

    let mut state = lock();
    let stored = |index: usize| Some((Contents::Buffer(slots.buffers[index].take()?), None));
    commit(&mut state.tape, &snapshot, stored, consumed, outcome.is_ok());
    let left = slots.spent.into_iter().chain(slots.buffers.into_iter().flatten());
    spent.extend(state.tape.take_discarded().into_iter().chain(left.map(|buffer| buffer as Litter)));
    lent.into_iter().for_each(|lent| mark_lasting(&mut state.tape, &snapshot, &lent));
    outcome.map(|()| Progress::Done)
}

/// The tape gives these sources up now, so that each is freed as soon as its last reader has run.
pub(super) fn give_up(snapshot: &Snapshot, consumed: &[NodeId]) {
    if !consumed.is_empty() {
        let mut state = lock();
        consumed
            .iter()
            .for_each(|id| state.tape.settle(snapshot.members[id.index()].ticket, Kind::Stored, Contents::Nothing));
    }
}

/// Every value that is left, which `take` gives by its node's number, goes to that node. After a failure that keeps
/// the rest of the graph computable.
pub(super) fn commit(
    tape: &mut Tape,
    snapshot: &Snapshot,
    mut take: impl FnMut(usize) -> Option<(Contents, Option<Arc<Spread>>)>,
    consumed: &[NodeId],
    finished: bool,
) {
    let store = |tape: &mut Tape, ticket, (contents, spread): (Contents, Option<Arc<Spread>>)| {
        tape.settle(ticket, Kind::Stored, contents);
        spread.into_iter().for_each(|spread| tape.lodge(ticket, spread));
    };
    for &id in consumed {
        let ticket = snapshot.members[id.index()].ticket;
        match take(id.index()) {
            Some(value) => store(tape, ticket, value),
            // A source that is gone can be reached only through parts of values that nobody reads.
            None => tape.settle(ticket, Kind::Empty, Contents::Nothing),
        }
    }
    for (index, &Member { ticket, role, .. }) in snapshot.members.iter().enumerate().rev().filter(|(_, m)| !m.is_stored)
    {
        // Another thread may have computed it directly in the meantime, and written to it since.
        if tape.redeem(ticket).is_some_and(|entry| entry.node.kind == Kind::Stored) {
            continue;
        }
        if let Some(value) = take(index) {
            store(tape, ticket, value);
        } else if let Some(entry) = tape.redeem(ticket) {
            entry.evaluations = entry.evaluations.saturating_add(1);
            entry.shunned |= !finished && role == Role::Wanted;
        }
    }
}

/// Turns a panic into an error.
pub(crate) fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::internal(text.unwrap_or("a panic")))
    })
}
