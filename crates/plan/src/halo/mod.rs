//! How many rows of its neighbours a part of an array needs, so that a stencil can step that part alone.
//!
//! The graph is one step over the whole array, boundary conditions and all. A part is stepped by running the same
//! function on a *window*: the whole array with stretches cut out of it. The array's own ends stay the window's ends,
//! so boundary conditions and periodic wraps come out right, and the errors that begin at a cut never reach the part.

mod demand;

use std::fmt;
use std::ops::Range;

use fusewise_ir::{Graph, Kind, NodeId, View};

pub use demand::finest_coordinates;
use demand::{Demand, Walk};

/// An axis that is shorter than this has no telling its middle from its ends, so it is never cut.
const SHORTEST_CUT_AXIS: usize = 16;

/// In a window of at least this length, no slice of an ordinary stencil comes out empty.
const SHORTEST_WINDOW: usize = 32;

/// What one step needs along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Halo {
    /// The length of the axis.
    pub length: usize,
    /// The farthest that an ordinary row reads from itself.
    pub reach: usize,
    /// How many rows at an end are not ordinary: those that are copied, padded or set by a boundary condition.
    pub edge: usize,
    /// How far from an end those rows read.
    pub edge_reach: usize,
    /// Whether they read the other end.
    pub wraps: bool,
}

/// Why a function cannot be run on a part of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotLocal {
    /// A row reads distant ones.
    Distant,
    /// A row reads all those before it.
    Running,
    /// Rows are skipped, reversed or merged with another axis.
    Rearranged,
    /// Rows far from both ends are treated differently from their neighbours.
    Uneven,
    /// Elements are read or written at computed positions.
    Indexed,
    /// A row depends on its own number.
    Positional,
    /// An array that is not an input varies along the axis.
    Captured,
}

impl fmt::Display for NotLocal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            NotLocal::Distant => "it reads distant elements, as a reduction, a transpose or a long shift does",
            NotLocal::Running => "it takes a running result along that axis",
            NotLocal::Rearranged => "it reverses, reshapes or takes steps along that axis; pass in a mask instead",
            NotLocal::Uneven => "it singles out elements far from the edges; pass in a mask instead",
            NotLocal::Indexed => "it indexes by arrays of integers; use slices, or pass in a mask",
            NotLocal::Positional => "it makes coordinates along that axis; pass them in as another array",
            NotLocal::Captured => "it uses an array that varies along that axis but is not an argument; pass that in",
        })
    }
}

/// The halo of a step along one axis of this `length`. Each input and each output comes with that axis's number among
/// its own, unless it is an input that is the same all along it.
pub fn halo(
    graph: &Graph,
    inputs: &[(NodeId, Option<usize>)],
    outputs: &[(View, usize)],
    length: usize,
) -> Result<Halo, NotLocal> {
    if length < SHORTEST_CUT_AXIS {
        return Ok(Halo { length, reach: length, edge: length, edge_reach: length, wraps: false });
    }
    let (middle, last, farthest) = (length as isize / 2, length as isize - 1, (length / 4).max(6));
    let axis_of = |node: NodeId| inputs.iter().find(|input| input.0 == node).map(|input| input.1);
    let walk = |rows: (isize, isize), moves: bool| {
        let asked = outputs.iter().map(|(view, axis)| (view, Demand::rows(&view.layout.shape, *axis, rows, moves)));
        Walk::back_from(graph, asked)
    };

    let interior = walk((middle, middle), true)?;
    let mut reach = 0;
    for (node, demand) in &interior.leaves {
        match (axis_of(*node), demand.moving) {
            (Some(Some(axis)), Some(moving)) if axis == moving => {
                let (least, greatest) = demand.bounds[axis];
                reach = reach.max(least.abs_diff(middle)).max(greatest.abs_diff(middle));
            }
            (Some(None) | None, None) => {}
            (Some(_), _) => return Err(NotLocal::Distant),
            (None, Some(_)) if graph[*node].kind == Kind::Iota => return Err(NotLocal::Positional),
            (None, Some(_)) => return Err(NotLocal::Captured),
        }
    }
    let (front, back) = ((middle - interior.slack.0).max(0), (last - middle - interior.slack.1).max(0));
    let mut halo = Halo { length, reach, edge: front.max(back) as usize, edge_reach: 0, wraps: false };
    if halo.reach > farthest {
        return Err(NotLocal::Distant);
    } else if halo.edge > farthest {
        return Err(NotLocal::Uneven);
    }

    for (rows, is_front) in [((0, front - 1), true), ((last - back + 1, last), false)] {
        let leaves = if rows.0 <= rows.1 { walk(rows, false)?.leaves } else { continue };
        for (least, greatest) in leaves.iter().filter_map(|(node, demand)| Some(demand.bounds[axis_of(*node)??])) {
            let (from_front, from_back) = (greatest as usize + 1, length - least as usize);
            halo.edge_reach = halo.edge_reach.max(from_front.min(from_back));
            halo.wraps |= (from_front <= from_back) != is_front;
        }
    }
    if halo.edge_reach > length / 2 { Err(NotLocal::Distant) } else { Ok(halo) }
}

impl Halo {
    /// The rows that a part needs on each side, for this many steps.
    pub fn depth(&self, steps: usize) -> usize {
        let first = if steps == 0 { 0 } else { self.reach.max(self.edge) };
        self.reach.saturating_mul(steps.saturating_sub(1)).saturating_add(first).min(self.length)
    }

    /// The rows, in order, that must be stepped together for `part` to be right after this many steps.
    pub fn window(&self, part: Range<usize>, steps: usize) -> Vec<Range<usize>> {
        let (length, depth) = (self.length, self.depth(steps));
        // Whatever the function does at an end must lie within that end's half of the window.
        let shortest = SHORTEST_WINDOW.max(2 * self.edge_reach.max(self.edge + self.reach) + 2);
        let end = (part.end + depth).max(part.start.saturating_sub(depth) + shortest).min(length);
        let mut rows = Vec::with_capacity(3);
        rows.push(part.start.saturating_sub(depth).min(end.saturating_sub(shortest))..end);

        let (near_front, near_back) = (part.start < depth, part.end + depth > length);
        let rim = self.edge_reach + depth;
        if (near_front || near_back) && 2 * rim >= length {
            rows.push(0..length);
        } else {
            rows.extend((near_front || near_back && self.wraps).then_some(0..rim));
            rows.extend((near_back || near_front && self.wraps).then(|| length - rim..length));
        }
        rows.sort_by_key(|range| range.start);
        rows.dedup_by(|later, earlier| {
            let meets = later.start <= earlier.end;
            if meets {
                earlier.end = earlier.end.max(later.end);
            }
            meets
        });
        rows
    }
}
