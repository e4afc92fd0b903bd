//! Recording a function on arrays that have no values, in order to study its graph.

use std::cell::Cell;
use std::marker::PhantomData;

use fusewise_ir::{Graph, Kind, NodeId, Role};
use fusewise_ops::DType;
use rustc_hash::FxHashMap;

use super::{Base, Contents, State, Tape, lock};

thread_local! {
    static OWN_SKETCHES: Cell<usize> = const { Cell::new(0) };
}

/// While one lives, each operation of its thread is recorded just as it is written, and is run only if its value is asked
/// for. Other threads, and the child of their fork, go on as usual.
pub(crate) struct Sketching(PhantomData<*const ()>);

impl Sketching {
    pub fn begin() -> Sketching {
        let mut state = lock();
        state.sketches += 1;
        OWN_SKETCHES.set(OWN_SKETCHES.get() + 1);
        Sketching(PhantomData)
    }

    /// A base with no elements behind it. Evaluating anything that reads it is an error.
    pub fn stand_in(&self, shape: &[usize], dtype: DType) -> Base {
        let mut state = lock();
        let node = state.tape.insert_leaf(Kind::Stored, dtype, shape, Contents::Nothing);
        Base::new(&mut state.tape, node)
    }
}

impl Drop for Sketching {
    fn drop(&mut self) {
        let mut state = lock();
        state.sketches -= 1;
        OWN_SKETCHES.set(OWN_SKETCHES.get() - 1);
        state.suit_this_thread();
    }
}

impl State {
    /// While any thread is sketching, each calls this as it takes the lock.
    #[cold]
    pub(super) fn suit_this_thread(&mut self) {
        if self.tape.is_sketching != (OWN_SKETCHES.get() > 0) {
            self.tape.is_sketching ^= true;
            self.enforce_settings();
        }
    }

    pub(super) fn enforce_settings(&mut self) {
        self.settings = self.requested.in_force();
        if self.tape.is_sketching() {
            self.settings.eager_elements = 0;
        }
    }
}

impl Tape {
    pub fn is_sketching(&self) -> bool {
        self.is_sketching
    }

    /// Whether a node was recorded as part of a sketch that this thread has under way.
    pub fn is_sketched(&self, id: NodeId) -> bool {
        self.is_sketching() && self.entry(id).shunned
    }

    /// All that these bases depend on: the graph, what each of its nodes holds, and the node of each base.
    pub fn outline(&self, bases: &[&Base]) -> (Graph, Vec<Contents>, Vec<NodeId>) {
        let mut unseen: Vec<_> = bases.iter().map(|base| base.node(self)).collect();
        let (mut numbers, mut order) = (FxHashMap::default(), Vec::new());
        while let Some(id) = unseen.pop() {
            if numbers.insert(id, id).is_none() {
                order.push(id);
                unseen.extend(self.node(id).operands.iter().map(|view| view.node));
            }
        }
        order.sort_unstable_by_key(|&id| self.entry(id).serial);
        let mut graph = Graph::default();
        for &id in &order {
            let mut node = self.node(id).clone();
            node.operands.iter_mut().for_each(|view| view.node = numbers[&view.node]);
            numbers.insert(id, graph.push(node, Role::Internal));
        }
        let contents = order.iter().map(|&id| self.contents(id).clone()).collect();
        (graph, contents, bases.iter().map(|base| numbers[&base.node(self)]).collect())
    }
}
