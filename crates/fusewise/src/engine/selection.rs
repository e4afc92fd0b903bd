//! Which values an evaluation stores, besides those it was asked for.
//!
//! A value that the program still holds stays a recipe, and takes no memory, unless one of these is true:
//!
//! - its recipe keeps at least as many bytes alive as it would occupy, as the running solution of a solver does;
//! - it is no larger than a reduction that it waits for, which may then share a pass with the others;
//! - it is being recomputed yet again;
//! - the tape is full, and it is not a broadcast far larger than its inputs.

use fusewise_ir::{Bytes, Kind, NodeId};

use super::Tape;

/// A value is stored once its longest chain has repeated this many operations in earlier evaluations.
const MOST_REPEATED_OPERATIONS: u32 = 6;

/// A chain this long is a loop's, and is cut even if it is a broadcast.
const LONGEST_UNSTORED_CHAIN: u32 = 64;

/// Why an evaluation happens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    Demand,
    /// A demand that has already failed once, for want of memory.
    Retry,
    FullTape,
}

/// What lies under a recipe.
#[derive(Clone, Copy, Default)]
struct Burden {
    /// The largest buffer that only recipes keep alive, or the largest reduction.
    largest_orphan: f64,
    /// Its share of all such buffers.
    owned: f64,
    largest_source: f64,
    repeated: u32,
    depth: u32,
}

/// For each recipe, whether one of the `roots` needs it.
pub(super) fn needed_by(tape: &Tape, recipes: &[NodeId], roots: impl Iterator<Item = NodeId>) -> Vec<bool> {
    let mut needed = vec![false; recipes.len()];
    let mark = |needed: &mut [bool], id| {
        if tape.is_recipe(id) {
            needed[tape.entry(id).position] = true;
        }
    };
    roots.for_each(|id| mark(&mut needed, id));
    for (position, &id) in recipes.iter().enumerate().rev() {
        if needed[position] {
            tape.node(id).operands.iter().for_each(|view| mark(&mut needed, view.node));
        }
    }
    needed
}

/// For each recipe, whether to store it.
pub(super) fn wanted(
    tape: &Tape,
    recipes: &[NodeId],
    asked: &[NodeId],
    occasion: Occasion,
    memory: Bytes,
) -> Vec<bool> {
    let mut wanted = vec![false; recipes.len()];
    asked.iter().filter(|&&id| tape.is_recipe(id)).for_each(|&id| wanted[tape.entry(id).position] = true);
    if occasion == Occasion::Retry {
        return wanted;
    }
    let needed = needed_by(tape, recipes, asked.iter().copied());
    let mut burdens: Vec<Burden> = Vec::with_capacity(recipes.len());
    for (position, &id) in recipes.iter().enumerate() {
        let (entry, burden) = (tape.entry(id), burden(tape, id, &burdens));
        let bytes = entry.bytes;
        let heavy = burden.largest_orphan.max(burden.owned) >= bytes;
        let stale = needed[position] && burden.repeated >= MOST_REPEATED_OPERATIONS && bytes <= memory.0 / 8.0;
        let modest = bytes <= (4.0 * burden.largest_source).max(1e6);
        let crowding = occasion == Occasion::FullTape && (modest || burden.depth >= LONGEST_UNSTORED_CHAIN);
        wanted[position] |= entry.handles > 0 && !entry.shunned && (heavy || stale || crowding);
        burdens.push(if wanted[position] { Burden { largest_source: bytes, ..Burden::default() } } else { burden });
    }
    wanted
}

fn burden(tape: &Tape, id: NodeId, burdens: &[Burden]) -> Burden {
    let entry = tape.entry(id);
    let mut total = Burden::default();
    for view in &entry.node.operands {
        let operand = tape.entry(view.node);
        let part = if operand.is_recipe() {
            burdens[operand.position]
        } else {
            let largest_source = if operand.node.kind == Kind::Stored { operand.bytes } else { 0.0 };
            let orphaned = operand.orphaned_bytes();
            Burden { largest_orphan: orphaned, owned: orphaned, largest_source, ..Burden::default() }
        };
        total.largest_orphan = total.largest_orphan.max(part.largest_orphan);
        total.owned += part.owned / operand.references as f64;
        total.largest_source = total.largest_source.max(part.largest_source);
        total.repeated = total.repeated.max(part.repeated);
        total.depth = total.depth.max(part.depth);
    }
    if matches!(entry.node.kind, Kind::Reduce(..)) {
        total.largest_orphan = total.largest_orphan.max(entry.bytes);
    }
    Burden { repeated: total.repeated + u32::from(entry.evaluations), depth: total.depth + 1, ..total }
}

impl Tape {
    /// Keeps every recipe that depends on `source` from running unasked. Says whether that changed any.
    pub(super) fn shun_readers(&mut self, source: NodeId) -> bool {
        let recipes = self.recipes();
        let (mut depends, mut has_changed) = (vec![false; recipes.len()], false);
        for (position, &id) in recipes.iter().enumerate() {
            let reads = |operand| operand == source || self.is_recipe(operand) && depends[self.entry(operand).position];
            depends[position] = self.node(id).operands.iter().any(|view| reads(view.node));
            if let Some(entry) = self.redeem(self.ticket(id)).filter(|_| depends[position]) {
                has_changed |= !std::mem::replace(&mut entry.shunned, true);
            }
        }
        has_changed
    }

    /// The held recipes that must be stored before nothing pending reads `source`. Gives nothing if that would
    /// take more memory than a copy of the source, or would not be enough.
    pub fn readers_to_finish(&mut self, source: NodeId) -> Option<Vec<NodeId>> {
        let recipes = self.recipes();
        let (mut passes_on, mut readers, mut bytes) = (vec![false; recipes.len()], Vec::new(), Bytes(0.0));
        for (position, &id) in recipes.iter().enumerate() {
            let entry = self.entry(id);
            let reads =
                |operand| operand == source || self.is_recipe(operand) && passes_on[self.entry(operand).position];
            if entry.node.operands.iter().any(|view| reads(view.node)) {
                passes_on[position] = entry.handles == 0;
                if entry.shunned {
                    return None;
                } else if entry.handles > 0 {
                    readers.push(id);
                    bytes += entry.node.bytes();
                }
            }
        }
        (self.entry(source).handles == 1 && !readers.is_empty() && bytes <= self.node(source).bytes())
            .then_some(readers)
    }
}
