//! Pushes a slice back through pending reductions, scans and products.
//!
//! The planner computes an element-wise node at just the elements that are read, but stores these kinds whole. So a
//! small view of one is given a recipe of its own, over the same operands. The original stays as it was.

use fusewise_ir::{Coordinate, Kind, Layout, Node, NodeId, Shape, View};
use num_integer::gcd;
use smallvec::SmallVec;

use super::{Contents, Tape};

/// The part of a node that each crop in turn may be. A program that takes more will probably read all of it.
const LARGEST_PARTS: [usize; 3] = [4, 16, 16];

/// How many nodes one search may visit.
const MOST_VISITS: usize = 32;

/// Evenly spaced indices along one axis.
#[derive(Clone, Copy)]
struct Comb {
    start: usize,
    step: usize,
    count: usize,
}

impl Comb {
    fn covering(coordinate: &Coordinate) -> Comb {
        let step = coordinate.slopes.iter().map(|slope| slope.unsigned_abs()).fold(0, gcd).max(1);
        let count = (coordinate.greatest - coordinate.least) as usize / step + 1;
        Comb { start: coordinate.least as usize, step, count }
    }
}

impl Tape {
    /// Whether [`Tape::crop`] might change a view of this many elements of a node.
    #[inline]
    fn may_crop(&self, id: NodeId, elements: usize) -> bool {
        let entry = self.entry(id);
        let is_small = |&parts: &usize| (elements * entry.node.dtype.size()) as f64 * parts as f64 <= entry.bytes;
        entry.is_recipe() && LARGEST_PARTS.get(usize::from(entry.crops)).is_some_and(is_small) && !self.is_sketching()
    }

    /// Takes over a view's reference, and gives a view of the same values that may take less work.
    #[inline]
    pub fn crop(&mut self, view: View) -> View {
        let is_update = matches!(self.node(view.node).kind, Kind::Update(_));
        if is_update || !self.may_crop(view.node, view.layout.distinct_size()) {
            return view;
        }
        // The view holds one reference, and its base another.
        let Some(cropped) = self.cropped(&view, 2, &mut { MOST_VISITS }) else { return view };
        self.release(view.node);
        cropped
    }

    /// A new reference to a smaller recipe, if that spares part of a node that would be stored.
    fn cropped(&mut self, view: &View, own_references: usize, visits: &mut usize) -> Option<View> {
        *visits = visits.checked_sub(1).filter(|_| self.may_look_through(view.node))?;
        let node = self.node(view.node);
        let is_stored_whole = matches!(node.kind, Kind::Reduce(..) | Kind::Scan(..) | Kind::Contract { .. });
        let passes_on = matches!(node.kind, Kind::Map(..) | Kind::Copy | Kind::Gather);
        // Whatever else reads it will have it computed anyway.
        ((passes_on || is_stored_whole) && self.entry(view.node).references <= own_references).then_some(())?;
        let coordinates = view.layout.coordinates(&node.shape)?;
        let combs = needed(node, &coordinates);
        let shape: Shape = combs.iter().map(|comb| comb.count).collect();
        self.may_crop(view.node, shape.iter().product()).then_some(())?;

        let mut part = Node { shape, ..node.clone() };
        let swept = part.swept_operands().len();
        part.operands[..swept].iter_mut().for_each(|operand| restrict(&mut operand.layout, &node.kind, &combs));
        let smaller: SmallVec<[_; 3]> = part.operands[..swept].iter().map(|it| self.cropped(it, 1, visits)).collect();
        (is_stored_whole || smaller.iter().any(Option::is_some)).then_some(())?;
        for (operand, smaller) in part.operands.iter_mut().zip(smaller.into_iter().chain([None])) {
            match smaller {
                Some(smaller) => *operand = smaller,
                None => operand.node = self.retain(operand.node),
            }
        }
        self.note_crop(view.node);
        let layout = Layout::dense(&part.shape).at(&within(coordinates, &combs), &view.layout.shape);
        let node = self.insert(part, Contents::Nothing);
        self.copy_site(view.node, node);
        Some(View { node, layout })
    }
}

/// The indices of a node that must be computed for these to be read.
fn needed(node: &Node, coordinates: &[Coordinate]) -> SmallVec<[Comb; 4]> {
    let mut combs: SmallVec<[_; 4]> = coordinates.iter().map(Comb::covering).collect();
    match &node.kind {
        Kind::Scan(_, axis) => {
            combs[*axis] = Comb { start: 0, step: 1, count: coordinates[*axis].greatest as usize + 1 }
        }
        // A lone column would be summed in the order of a row, and so differ in its last bit from its neighbours.
        Kind::Reduce(_, axes) if combs[axes.start..].iter().all(|comb| comb.count == 1) => {
            if let Some(axis) = (axes.start..combs.len()).rfind(|&axis| node.shape[axis] > 1) {
                combs[axis] = Comb { start: combs[axis].start.min(node.shape[axis] - 2), step: 1, count: 2 };
            }
        }
        _ => {}
    }
    combs
}

/// Restricts an operand to what these indices of its node need.
fn restrict(layout: &mut Layout, kind: &Kind, combs: &[Comb]) {
    for (axis, comb) in combs.iter().enumerate() {
        let axis = match kind {
            Kind::Reduce(_, folded) if axis >= folded.start => axis + folded.len(),
            _ => axis,
        };
        layout.offset += comb.start as isize * layout.strides[axis];
        layout.strides[axis] *= comb.step as isize;
        layout.shape[axis] = comb.count;
    }
}

/// The coordinates, counted in teeth of the combs.
fn within(mut coordinates: SmallVec<[Coordinate; 4]>, combs: &[Comb]) -> SmallVec<[Coordinate; 4]> {
    for (coordinate, comb) in coordinates.iter_mut().zip(combs) {
        coordinate.first = (coordinate.first - comb.start as isize) / comb.step as isize;
        coordinate.slopes.iter_mut().for_each(|slope| *slope /= comb.step as isize);
    }
    coordinates
}
