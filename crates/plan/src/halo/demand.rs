//! Which box of each leaf a box of a graph's results needs.

use fusewise_ir::{Coordinate, Graph, Kind, Layout, Node, NodeId, Shape, Target, View};
use smallvec::SmallVec;

use super::NotLocal;

/// Past this many separate boxes of one node, a new one is joined to an old one, which only overstates the need.
const MOST_BOXES: usize = 256;

/// A box that is needed.
#[derive(Clone, Debug)]
pub(super) struct Demand {
    /// The least and the greatest index on each axis.
    pub bounds: SmallVec<[(isize, isize); 4]>,
    /// The axis along which it moves, row for row, with the box that was first asked for.
    pub moving: Option<usize>,
}

impl Demand {
    fn whole(shape: &[usize]) -> Demand {
        Demand { bounds: shape.iter().map(|&length| (0, length as isize - 1)).collect(), moving: None }
    }

    /// Some rows along one axis, and all of every other.
    pub fn rows(shape: &[usize], axis: usize, rows: (isize, isize), moves: bool) -> Demand {
        let mut demand = Demand { moving: moves.then_some(axis), ..Demand::whole(shape) };
        demand.bounds[axis] = rows;
        demand
    }

    fn touches(&self, other: &Demand) -> bool {
        self.bounds.iter().zip(&other.bounds).all(|(ours, theirs)| ours.0.max(theirs.0) <= ours.1.min(theirs.1) + 1)
    }

    /// The same demand on a domain that has these further axes, from `position` on, and needs all of them.
    fn widened(&self, position: usize, lengths: &[usize]) -> Demand {
        let mut bounds = self.bounds.clone();
        bounds.insert_many(position, Demand::whole(lengths).bounds);
        Demand { bounds, moving: self.moving.map(|axis| if axis < position { axis } else { axis + lengths.len() }) }
    }
}

pub(super) struct Walk<'a> {
    graph: &'a Graph,
    /// For each node, the demands that have yet to be passed on.
    waiting: Vec<Vec<Demand>>,
    /// What is needed of the leaves whose elements differ from one another.
    pub leaves: Vec<(NodeId, Demand)>,
    /// How far the box that was asked for can move, backwards and forwards, before it crosses the face of an update.
    pub slack: (isize, isize),
}

impl<'a> Walk<'a> {
    pub fn back_from<'v>(
        graph: &'a Graph,
        asked: impl Iterator<Item = (&'v View, Demand)>,
    ) -> Result<Walk<'a>, NotLocal> {
        let waiting = vec![Vec::new(); graph.len()];
        let mut walk = Walk { graph, waiting, leaves: Vec::new(), slack: (isize::MAX, isize::MAX) };
        for (view, demand) in asked {
            walk.read(view, &demand)?;
        }
        for id in graph.ids().rev() {
            for demand in std::mem::take(&mut walk.waiting[id.index()]) {
                walk.pass_on(id, demand)?;
            }
        }
        Ok(walk)
    }

    fn pass_on(&mut self, id: NodeId, mut demand: Demand) -> Result<(), NotLocal> {
        let node = &self.graph[id];
        match (&node.kind, node.operands.as_slice()) {
            (_, []) => {
                self.leaves.push((id, demand));
                Ok(())
            }
            (Kind::Map(..) | Kind::Copy, operands) => operands.iter().try_for_each(|view| self.read(view, &demand)),
            (Kind::Update(target), _) => self.update(node, target, &demand),
            (Kind::Reduce(_, axes), [operand]) => {
                self.read(operand, &demand.widened(axes.start, &operand.layout.shape[axes.clone()]))
            }
            (Kind::Contract { .. }, operands) => {
                let demand = demand.widened(node.shape.len(), &operands[0].layout.shape[node.shape.len()..]);
                operands.iter().try_for_each(|view| self.read(view, &demand))
            }
            (&Kind::Scan(_, axis), _) if demand.moving == Some(axis) => Err(NotLocal::Running),
            (&Kind::Scan(_, axis), [operand]) => {
                demand.bounds[axis].0 = 0;
                self.read(operand, &demand)
            }
            (Kind::Gather, [positions, table]) => {
                self.read(positions, &demand)?;
                self.read_whole(table)
            }
            _ if demand.moving.is_some() => Err(NotLocal::Indexed),
            (_, operands) => operands.iter().try_for_each(|view| self.read_whole(view)),
        }
    }

    fn update(&mut self, node: &Node, target: &Target, demand: &Demand) -> Result<(), NotLocal> {
        let (old, value, layout) = (&node.operands[0], &node.operands[1], target.layout(&node.shape));
        let Some(faces) = layout.coordinates(&node.shape).filter(|faces| is_a_lattice(faces)) else {
            if demand.moving.is_some() {
                return Err(NotLocal::Rearranged);
            }
            return self.read(old, demand).and_then(|()| self.read_whole(value));
        };
        let misses =
            |axis: usize| demand.bounds[axis].1 < faces[axis].least || faces[axis].greatest < demand.bounds[axis].0;
        if (0..faces.len()).any(|axis| misses(axis) && demand.moving != Some(axis)) {
            return self.read(old, demand);
        }
        if let Some(axis) = demand.moving {
            let ((least, greatest), face) = (demand.bounds[axis], &faces[axis]);
            let (back, forth) = match stride(face) {
                _ if least > face.greatest => (least - face.greatest - 1, isize::MAX),
                _ if greatest < face.least => (isize::MAX, face.least - greatest - 1),
                Some((_, 1)) if face.least <= least && greatest <= face.greatest => {
                    (least - face.least, face.greatest - greatest)
                }
                Some((_, 2..)) => return Err(NotLocal::Rearranged),
                _ => return Err(NotLocal::Uneven),
            };
            self.slack = (self.slack.0.min(back), self.slack.1.min(forth));
            if misses(axis) {
                return self.read(old, demand);
            }
        }
        let (mut part, mut is_covered) = (Demand::whole(&layout.shape), true);
        for (axis, (face, &(least, greatest))) in faces.iter().zip(&demand.bounds).enumerate() {
            is_covered &= face.least <= least && greatest <= face.greatest;
            if let Some((along, step)) = stride(face) {
                let index = |position: isize| (position.clamp(face.least, face.greatest) - face.least) / step;
                part.bounds[along] = (index(least), index(greatest));
                part.moving = part.moving.or((demand.moving == Some(axis)).then_some(along));
                is_covered &= step == 1;
            }
        }
        self.read(value, &part)?;
        if is_covered { Ok(()) } else { self.read(old, demand) }
    }

    fn read_whole(&mut self, view: &View) -> Result<(), NotLocal> {
        self.read(view, &Demand::whole(&view.layout.shape))
    }

    /// Notes the need for a box of a view's own indices.
    fn read(&mut self, view: &View, demand: &Demand) -> Result<(), NotLocal> {
        let node = &self.graph[view.node];
        if matches!(node.kind, Kind::Constant | Kind::Empty) {
            return Ok(());
        }
        let mut needed = Demand::whole(&node.shape);
        let (storage, coordinates) = finest_coordinates(&view.layout, &node.shape);
        for (axis, Coordinate { first, slopes, .. }) in coordinates.iter().enumerate() {
            if storage[axis] != node.shape[axis] {
                // The axes that were merged are needed whole.
                if demand.moving.is_some_and(|moving| slopes[moving] != 0) {
                    return Err(NotLocal::Rearranged);
                }
                break;
            }
            let ends = slopes.iter().zip(&demand.bounds).map(|(slope, bounds)| (slope * bounds.0, slope * bounds.1));
            needed.bounds[axis] = ends.fold((*first, *first), |sum, (a, b)| (sum.0 + a.min(b), sum.1 + a.max(b)));
            match demand.moving.map_or(0, |moving| slopes[moving]) {
                0 => {}
                1 if needed.moving.is_none() => needed.moving = Some(axis),
                _ if node.kind == Kind::Iota => return Err(NotLocal::Positional),
                _ => return Err(NotLocal::Rearranged),
            }
        }
        let waiting = &mut self.waiting[view.node.index()];
        let is_crowded = waiting.len() >= MOST_BOXES;
        match waiting.iter_mut().find(|known| known.moving == needed.moving && (is_crowded || known.touches(&needed))) {
            Some(known) => {
                for (ours, theirs) in known.bounds.iter_mut().zip(needed.bounds) {
                    *ours = (ours.0.min(theirs.0), ours.1.max(theirs.1));
                }
            }
            None => waiting.push(needed),
        }
        Ok(())
    }
}

/// A layout's coordinates in storage of this shape, with as few of its last axes merged as it takes to have any.
pub fn finest_coordinates(layout: &Layout, storage: &[usize]) -> (Shape, SmallVec<[Coordinate; 4]>) {
    let merged_from = |axis: usize| {
        let shape: Shape = storage[..axis].iter().copied().chain([storage[axis..].iter().product()]).collect();
        layout.coordinates(&shape).map(|coordinates| (shape, coordinates))
    };
    (0..storage.len()).rev().find_map(merged_from).unwrap_or_default()
}

/// The axis of a target that moves along this one of its node, and by how much.
fn stride(face: &Coordinate) -> Option<(usize, isize)> {
    face.slopes.iter().copied().enumerate().find(|&(_, slope)| slope != 0)
}

/// Whether each axis of a target runs forwards along an axis of its own.
fn is_a_lattice(faces: &[Coordinate]) -> bool {
    let is_plain =
        |face: &Coordinate| face.slopes.iter().filter(|&&slope| slope != 0).count() <= 1 && face.first == face.least;
    let axes: SmallVec<[usize; 4]> = faces.iter().filter_map(stride).map(|(along, _)| along).collect();
    faces.iter().all(is_plain) && axes.is_sorted_by(|earlier, later| earlier < later)
}
