//! The arena of every live node, with reference counts.

use std::sync::Arc;

use fusewise_ir::{Kind, Node, NodeId, View, short_vector};
use fusewise_ops::{DType, Scalar};
use smallvec::SmallVec;

use super::Ready;
use super::bound::Bound;
use super::twins::Twins;
use crate::device::Spread;
use crate::memory::{Buffer, Spares};
use crate::trace::{self, Site};
use crate::{Error, Result};

/// What a node holds besides its structure.
#[derive(Clone)]
pub(crate) enum Contents {
    /// Nothing: it is a recipe, or needs no data.
    Nothing,
    Scalar(Scalar),
    Buffer(Arc<Buffer>),
}

/// Something that may take long to drop, or run foreign code, and so waits until no lock is held.
pub(crate) type Litter = Arc<dyn Send + Sync>;

pub(super) struct Entry {
    pub node: Node,
    pub contents: Contents,
    /// For a stored node, its copies on devices. If it has no buffer, they are all there is.
    pub spread: Option<Arc<Spread>>,
    /// The memory that it takes when stored.
    pub bytes: f64,
    /// Bases and operands that refer to it.
    pub references: usize,
    /// Of those, the bases.
    pub handles: usize,
    /// Tells it from other nodes that have had the same place in the arena. Zero in a free place.
    pub serial: u64,
    /// For a recipe, its place in [`Tape::recipes`].
    pub position: usize,
    /// Its place in the last snapshot that it was part of.
    pub number: usize,
    /// How many evaluations have computed it without storing it.
    pub evaluations: u8,
    /// How many parts of it have been given recipes of their own.
    pub crops: u8,
    /// Whether an evaluation of it has failed or been stopped, or it is part of a sketch, so that it runs only when
    /// asked for.
    pub shunned: bool,
    /// Where the program recorded it, if that was during a profile.
    pub site: Site,
    /// The least and the greatest of its integers, once it has served as an index.
    range: Option<(i64, i64)>,
    /// Changes whenever its buffer is written in place.
    writes: u32,
}

impl Entry {
    pub fn is_recipe(&self) -> bool {
        !self.node.operands.is_empty()
    }

    /// The bytes of its buffer, if it has one and only recipes keep it alive.
    pub fn orphaned_bytes(&self) -> f64 {
        if self.handles == 0 && matches!(self.node.kind, Kind::Stored) { self.bytes } else { 0.0 }
    }
}

/// Names a node without keeping it alive.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    pub id: NodeId,
    serial: u64,
}

/// Differs from an earlier one of the same base if anything has written to that since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Version(u64, u32);

#[derive(Default)]
pub(crate) struct Tape {
    entries: Vec<Entry>,
    free: Vec<NodeId>,
    serial: u64,
    /// The serial of the newest node when the evaluation under way began, or zero.
    evaluated_serial: u64,
    /// Every recipe, oldest first, among others that have since been computed or dropped.
    recipes: Vec<Ticket>,
    recipe_count: usize,
    discarded: SmallVec<[Litter; 2]>,
    /// Small buffers that have been let go while operations that may use them are waiting.
    held: Vec<Arc<Buffer>>,
    is_holding: bool,
    /// The mask that was last used as an index, with the numbers of its true elements and their count. A statement
    /// such as `z[m] = z[m] + c[m]` uses one mask several times.
    last_mask: Option<(NodeId, Arc<Buffer>, usize)>,
    /// Whether the thread that holds the lock is recording a function on stand-ins.
    pub(super) is_sketching: bool,
    pub(super) bound: Bound,
    pub(super) twins: Twins,
    pub spares: Spares,
}

impl Tape {
    /// Adds a node, which takes over a reference to each operand. The caller gets one reference to it.
    #[inline]
    pub fn insert(&mut self, node: Node, contents: Contents) -> NodeId {
        let id = self.insert_leaf(node.kind, node.dtype, &node.shape, contents);
        self.attach(id, node.operands);
        id
    }

    /// Adds a node that has no operands yet. An entry is large, so a free one is filled in where it lies.
    #[inline]
    pub fn insert_leaf(&mut self, kind: Kind, dtype: DType, shape: &[usize], contents: Contents) -> NodeId {
        let id = self.free.pop().unwrap_or_else(|| self.grow());
        self.serial += 1;
        let entry = &mut self.entries[id.index()];
        entry.node.shape = short_vector(shape);
        (entry.node.kind, entry.node.dtype, entry.contents) = (kind, dtype, contents);
        (entry.references, entry.handles, entry.serial) = (1, 0, self.serial);
        (entry.evaluations, entry.crops, entry.shunned, entry.range) = (0, 0, self.is_sketching, None);
        entry.site = trace::site();
        entry.bytes = shape.iter().product::<usize>() as f64 * dtype.size() as f64;
        self.bound.gain_orphan(entry.orphaned_bytes());
        id
    }

    #[cold]
    fn grow(&mut self) -> NodeId {
        let (node, contents) = (Node::leaf(Kind::Empty, DType::Bool, &[]), Contents::Nothing);
        let (references, handles, serial, position, evaluations) = Default::default();
        let (bytes, number, shunned, site, range) = Default::default();
        // Doubling may be more than a limit on address space allows.
        if self.entries.try_reserve(1).is_err() {
            self.entries.reserve_exact(1024);
        }
        self.entries.push(Entry {
            node,
            contents,
            spread: None,
            bytes,
            references,
            handles,
            serial,
            position,
            number,
            evaluations,
            crops: 0,
            shunned,
            site,
            range,
            writes: 0,
        });
        NodeId(self.entries.len() as u32 - 1)
    }

    /// Gives the newest node its operands, and takes over a reference to each.
    #[inline]
    pub fn attach(&mut self, id: NodeId, operands: impl IntoIterator<Item = View>) {
        let entry = &mut self.entries[id.index()];
        operands.into_iter().for_each(|view| entry.node.operands.push(view));
        if entry.is_recipe() {
            entry.position = self.recipes.len();
            self.recipes.push(Ticket { id, serial: entry.serial });
            self.recipe_count += 1;
            self.bound.note(&entry.node);
            if self.recipes.len() > 2 * self.recipe_count + 64 {
                self.compact_recipes();
            }
        }
    }

    #[inline]
    pub fn insert_buffer(&mut self, dtype: DType, shape: &[usize], buffer: Arc<Buffer>) -> NodeId {
        self.insert_leaf(Kind::Stored, dtype, shape, Contents::Buffer(buffer))
    }

    pub fn insert_constant(&mut self, value: Scalar, shape: &[usize]) -> NodeId {
        self.insert_leaf(Kind::Constant, value.dtype(), shape, Contents::Scalar(value))
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.entry(id).node
    }

    pub fn contents(&self, id: NodeId) -> &Contents {
        &self.entry(id).contents
    }

    pub(super) fn entry(&self, id: NodeId) -> &Entry {
        &self.entries[id.index()]
    }

    pub(super) fn set_number(&mut self, id: NodeId, number: usize) {
        self.entries[id.index()].number = number;
    }

    pub(super) fn note_crop(&mut self, id: NodeId) {
        self.entries[id.index()].crops += 1;
    }

    pub(super) fn ticket(&self, id: NodeId) -> Ticket {
        Ticket { id, serial: self.entry(id).serial }
    }

    /// The entry of a node, if it is still alive.
    pub(super) fn redeem(&mut self, ticket: Ticket) -> Option<&mut Entry> {
        Some(&mut self.entries[ticket.id.index()]).filter(|entry| entry.serial == ticket.serial)
    }

    pub fn is_recipe(&self, id: NodeId) -> bool {
        self.entry(id).is_recipe()
    }

    /// Its elements, if reading them needs no evaluation.
    #[inline]
    pub fn ready(&self, id: NodeId) -> Option<Ready> {
        let Entry { node, contents, .. } = self.entry(id);
        match (contents, &node.kind) {
            (Contents::Buffer(buffer), _) => Some(Ready::Memory(buffer.address(), node.dtype)),
            (Contents::Scalar(scalar), _) => Some(Ready::Scalar(*scalar)),
            (_, Kind::Empty) => Some(Ready::Scalar(Scalar::zero(node.dtype))),
            (_, Kind::Iota) => Some(Ready::Counter),
            _ => None,
        }
    }

    /// A node's buffer, or nothing if it has yet to be stored or is on a device.
    pub fn buffer(&self, id: NodeId) -> Result<Option<&Arc<Buffer>>> {
        match (self.contents(id), &self.node(id).kind) {
            (Contents::Buffer(buffer), _) => Ok(Some(buffer)),
            (_, Kind::Stored) if self.entry(id).spread.is_none() && self.entry(id).shunned => Err(Error::value(
                "a stencil's step may not need the values of its arrays, as an `if`, a `float()`, a selection by mask \
                 or a function that is left to NumPy does",
            )),
            (_, Kind::Stored) if self.entry(id).spread.is_none() => Err(Error::value(
                "this array was being computed by another thread when the process forked: evaluate it before forking",
            )),
            _ => Ok(None),
        }
    }

    /// Whether a node is in a buffer that nothing but its one base or reader can see.
    pub fn is_exclusive(&self, id: NodeId) -> bool {
        let entry = self.entry(id);
        let is_ours = |buffer: &Arc<Buffer>| Arc::strong_count(buffer) == 1 && !buffer.is_aliased();
        entry.references == 1 && matches!(&entry.contents, Contents::Buffer(buffer) if is_ours(buffer))
    }

    pub(super) fn set_evaluating(&mut self, is_evaluating: bool) {
        self.evaluated_serial = if is_evaluating { self.serial } else { 0 };
    }

    /// Whether another thread is evaluating. It may use up any source that only its recipes referred to when it began.
    pub fn is_evaluating(&self) -> bool {
        self.evaluated_serial > 0
    }

    /// Whether a new recipe may take references to this one's operands, which no evaluation can then be using up.
    pub fn may_look_through(&self, id: NodeId) -> bool {
        self.entry(id).serial > self.evaluated_serial
    }

    pub fn has_other_references(&self, id: NodeId) -> bool {
        self.entry(id).references > 1
    }

    /// Every node that is in this buffer.
    pub(super) fn holders(&self, buffer: &Arc<Buffer>) -> Vec<Ticket> {
        let holds = |id: &NodeId| matches!(self.contents(*id), Contents::Buffer(held) if Arc::ptr_eq(held, buffer));
        (0..self.entries.len() as u32).map(NodeId).filter(holds).map(|id| self.ticket(id)).collect()
    }

    pub fn version(&self, id: NodeId) -> Version {
        Version(self.entry(id).serial, self.entry(id).writes)
    }

    pub fn known_range(&self, id: NodeId) -> Option<(i64, i64)> {
        self.entry(id).range
    }

    /// Whoever writes to a node's buffer must have its range forgotten, and its copies with it.
    pub fn remember_range(&mut self, id: NodeId, range: Option<(i64, i64)>) {
        self.entries[id.index()].range = range;
        if range.is_none() {
            self.entries[id.index()].writes = self.entry(id).writes.wrapping_add(1);
            self.forget_copies(id);
        }
        self.forget_mask(id);
    }

    #[inline]
    fn forget_copies(&mut self, id: NodeId) {
        if self.entries[id.index()].spread.is_some() {
            self.discarded.extend(self.entries[id.index()].spread.take().map(|spread| spread as Litter));
        }
    }

    /// The copies of a node that the host does not have whole.
    pub(super) fn away(&mut self, ticket: Ticket) -> Option<Arc<Spread>> {
        self.redeem(ticket).filter(|entry| matches!(entry.contents, Contents::Nothing))?.spread.clone()
    }

    /// Gives a stored node its copies, and the host's buffer among them if that is whole.
    pub(super) fn lodge(&mut self, ticket: Ticket, spread: Arc<Spread>) {
        let Some(entry) = self.redeem(ticket) else { return self.discarded.push(spread) };
        spread.land().into_iter().for_each(|home| entry.contents = Contents::Buffer(home));
        entry.spread = Some(spread);
    }

    pub fn true_numbers(&self, id: NodeId) -> Option<(Arc<Buffer>, usize)> {
        self.last_mask.as_ref().filter(|last| last.0 == id).map(|(_, numbers, count)| (Arc::clone(numbers), *count))
    }

    pub fn remember_true_numbers(&mut self, id: NodeId, numbers: Arc<Buffer>, count: usize) {
        if let Some((_, older, _)) = self.last_mask.replace((id, numbers, count)) {
            self.discard(Contents::Buffer(older));
        }
    }

    #[inline]
    fn forget_mask(&mut self, id: NodeId) {
        if let Some((_, numbers, _)) = self.last_mask.take_if(|last| last.0 == id) {
            self.discard(Contents::Buffer(numbers));
        }
    }

    /// Notes that an operation that is not tiny is about to be recorded, and says whether there is room for it.
    pub fn admits_large(&mut self, limit: usize) -> bool {
        !self.bound.is_due(self.recipe_count, limit) && !self.bound.has_too_many_tiny(false, self.recipe_count)
    }

    pub fn recipe_count(&self) -> usize {
        self.recipe_count
    }

    /// Has a profile charge a node to the line that recorded another, which it stands in for.
    pub(super) fn copy_site(&mut self, original: NodeId, to: NodeId) {
        self.entries[to.index()].site = self.entry(original).site;
    }

    /// How many operations have been recorded since the sites of this epoch began, and never run.
    pub fn count_never_run(&self, epoch: u32) -> usize {
        let is_waiting = |entry: &&Entry| entry.is_recipe() && entry.evaluations == 0 && entry.site.is_since(epoch);
        self.entries.iter().filter(is_waiting).count()
    }

    /// Every recipe, operands first, with its `position` brought up to date.
    pub(super) fn recipes(&mut self) -> Vec<NodeId> {
        self.compact_recipes();
        self.recipes.iter().map(|ticket| ticket.id).collect()
    }

    fn compact_recipes(&mut self) {
        let entries = &mut self.entries;
        self.recipes.retain(|ticket| {
            let entry = &entries[ticket.id.index()];
            entry.serial == ticket.serial && entry.is_recipe()
        });
        self.recipes.iter().enumerate().for_each(|(position, ticket)| entries[ticket.id.index()].position = position);
    }

    /// Gives the caller one more reference.
    pub fn retain(&mut self, id: NodeId) -> NodeId {
        self.entries[id.index()].references += 1;
        id
    }

    /// Turns one of the caller's references into a base's.
    pub(super) fn add_handle(&mut self, id: NodeId) {
        let entry = &mut self.entries[id.index()];
        self.bound.lose_orphan(entry.orphaned_bytes());
        entry.handles += 1;
    }

    pub(super) fn drop_handle(&mut self, id: NodeId) {
        let entry = &mut self.entries[id.index()];
        entry.handles -= 1;
        self.bound.gain_orphan(entry.orphaned_bytes());
        self.release(id);
    }

    /// Lets go of a reference, and frees whatever that leaves unreachable, without recursing.
    pub fn release(&mut self, id: NodeId) {
        let (mut released, mut first) = (SmallVec::<[NodeId; 8]>::new(), Some(id));
        while let Some(id) = first.take().or_else(|| released.pop()) {
            let entry = &mut self.entries[id.index()];
            entry.references -= 1;
            if entry.references == 0 {
                entry.serial = 0;
                entry.node.operands.iter().for_each(|view| released.push(view.node));
                self.clear(id);
                self.free.push(id);
            }
        }
    }

    /// Makes a node a leaf of another kind. A node's value never changes, so its readers are none the wiser.
    pub(super) fn settle(&mut self, ticket: Ticket, kind: Kind, contents: Contents) {
        let Some(entry) = self.redeem(ticket) else {
            return self.discard(contents);
        };
        let operands: SmallVec<[_; 4]> = entry.node.operands.iter().map(|view| view.node).collect();
        self.clear(ticket.id);
        let entry = &mut self.entries[ticket.id.index()];
        (entry.node.kind, entry.contents, entry.shunned) = (kind, contents, false);
        self.bound.gain_orphan(entry.orphaned_bytes());
        operands.into_iter().for_each(|operand| self.release(operand));
    }

    fn clear(&mut self, id: NodeId) {
        self.forget_mask(id);
        self.forget_copies(id);
        let entry = &mut self.entries[id.index()];
        self.bound.lose_orphan(entry.orphaned_bytes());
        self.recipe_count -= usize::from(entry.is_recipe());
        entry.node.operands.clear();
        entry.node.kind = Kind::Empty;
        let contents = std::mem::replace(&mut entry.contents, Contents::Nothing);
        self.discard(contents);
    }

    fn discard(&mut self, contents: Contents) {
        match contents {
            Contents::Buffer(buffer) if buffer.is_small() && self.is_holding => self.held.push(buffer),
            Contents::Buffer(buffer) if buffer.is_small() => self.spares.offer(buffer),
            // These may take long to drop, or run foreign code, so they wait until the lock is released.
            Contents::Buffer(buffer) => self.discarded.push(buffer),
            _ => {}
        }
    }

    /// Keeps small buffers alive, and out of other use, until [`Tape::let_go_of_buffers`].
    pub(super) fn hold_buffers(&mut self) {
        self.is_holding = true;
    }

    pub(super) fn let_go_of_buffers(&mut self) {
        self.is_holding = false;
        self.held.drain(..).for_each(|buffer| self.spares.offer(buffer));
    }

    pub(super) fn has_discarded(&self) -> bool {
        !self.discarded.is_empty()
    }

    pub(super) fn take_discarded(&mut self) -> SmallVec<[Litter; 2]> {
        std::mem::take(&mut self.discarded)
    }
}
