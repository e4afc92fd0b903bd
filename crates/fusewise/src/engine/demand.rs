//! What starts an evaluation: a value that is asked for, a run of tiny operations, or a full tape.

use fusewise_ir::{Graph, Kind, NodeId, Schedule};
use fusewise_model::Machine;
use smallvec::SmallVec;

use super::flush::{contained, flush};
use super::selection::Occasion;
use super::snapshot::Snapshot;
use super::tape::Ticket;
use super::{Base, Locked, Tape, fetch, lock, plans};
use crate::trace::{self, Cause};
use crate::{ErrorKind, Result, memory};

/// Stores the current versions of these bases. A device may keep them, and may not have finished.
pub(crate) fn force(bases: &[&Base]) -> Result<()> {
    let state = lock();
    let nodes: SmallVec<[_; 4]> = unstored(&state.tape, bases).collect();
    state.force_nodes(&nodes)
}

fn unstored(tape: &Tape, bases: &[&Base]) -> impl Iterator<Item = NodeId> {
    bases.iter().map(|base| base.node(tape)).filter(|&id| tape.node(id).kind != Kind::Stored)
}

fn demand(tickets: &[Ticket]) -> Result<()> {
    if tickets.is_empty() {
        return Ok(());
    }
    match flush(tickets, Occasion::Demand) {
        Err(error) if error.kind() == ErrorKind::Memory => flush(tickets, Occasion::Retry),
        outcome => outcome,
    }
}

impl Locked {
    /// Called before recording an operation on this many elements of these bases. In a run of tiny ones, it computes
    /// the bases, unless they are too large to be worth storing, and releases the lock: the caller should start again.
    pub fn pace<'a>(mut self, elements: usize, bases: impl Iterator<Item = &'a Base>) -> Result<Option<Locked>> {
        let is_tiny = elements <= self.settings.eager_elements;
        let recipes = self.tape.recipe_count();
        if !self.tape.bound.has_too_many_tiny(is_tiny, recipes) {
            return Ok(Some(self));
        }
        let modest = bases.filter(|base| base.bytes() as f64 <= self.machine.memory.capacity.0 / 16.0);
        let modest: SmallVec<[_; 4]> = modest.collect();
        let nodes: SmallVec<[_; 4]> = modest.iter().map(|base| base.node(&self.tape)).collect();
        let _why = trace::because(Cause::TinyOperations);
        self.force_nodes(&nodes).and_then(|()| fetch(&modest)).map(|()| None)
    }

    /// Releases the lock, and stores these nodes, each of which has a base.
    pub fn force_nodes(mut self, nodes: &[NodeId]) -> Result<()> {
        let is_traced = trace::is_on() && nodes.iter().any(|&id| self.tape.node(id).kind != Kind::Stored);
        let _span = is_traced.then(trace::evaluation);
        let mut tickets: SmallVec<[_; 4]> = SmallVec::new();
        for &id in nodes {
            // Once a plan is needed, the rest may as well share it.
            if self.tape.node(id).kind != Kind::Stored && !(tickets.is_empty() && self.evaluate_directly(id)?) {
                tickets.push(self.tape.ticket(id));
            }
        }
        drop(self);
        demand(&tickets)
    }
}

/// Takes the state lock in order to record, first running the tape if it is full.
pub(crate) fn relieve() -> Result<Locked> {
    memory::check_reserve()?;
    let mut state = lock();
    let (recipes, limit) = (state.tape.recipe_count(), state.settings.tape_nodes);
    if recipes == 0 || !state.tape.bound.is_due(recipes, limit) {
        return Ok(state);
    }
    drop(state);
    let outcome = {
        let _why = trace::because(Cause::FullTape);
        let _span = trace::evaluation();
        flush(&[], Occasion::FullTape)
    };
    let mut state = lock();
    let recipes = state.tape.recipe_count();
    state.tape.bound.note_cut(recipes);
    match outcome {
        // Nobody asked for these values yet. Whoever does will hear what is wrong with them.
        Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Internal) => Err(error),
        _ => Ok(state),
    }
}

/// The graph that [`force`] would plan.
pub(crate) fn preview(bases: &[&Base]) -> Graph {
    let mut state = lock();
    let memory = state.machine.memory.capacity;
    let asked: Vec<_> = unstored(&state.tape, bases).collect();
    if asked.is_empty() {
        return Graph::default();
    }
    Snapshot::take(&mut state.tape, &asked, Occasion::Demand, memory).graph(&state.tape)
}

/// The schedule that a graph would get on a machine.
pub(crate) fn plan(graph: &Graph, machine: &Machine) -> Result<Schedule> {
    let seed = lock().settings.planner_seed;
    contained(|| plans::schedule(graph, machine, seed))
}
