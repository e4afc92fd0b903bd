//! Short reductions, recorded as element-wise operations on their terms.
//!
//! A sum over three channels, nine directions or the taps of a window is then vectorised across its results, and fuses
//! with whatever reads it. The terms join in the order that a fold would join them.

use fusewise_ir::{FoldShape, Kind, Layout, Node, NodeId, Shape, View};
use fusewise_ops::{Category, DType, Op, Reduction, Scalar};
use smallvec::SmallVec;

use super::Array;
use super::windows::{joining, overlaps_itself, spanned};
use crate::Result;
use crate::engine::{self, Base, Contents, Tape};

/// With fewer results than this, there is too little to vectorise across.
const FEWEST_RESULTS: usize = 256;

/// Up to this many terms are quicker to pick up one by one than to fold as a row.
const FEW_TERMS: usize = 12;
/// More terms need rows of results at least this long, whose elements are at most this far apart.
const SHORTEST_ROW: usize = 16;
const WIDEST_GAP: isize = 4;
/// The hardware follows about this many streams of memory. Terms that overlap, as a window's do, count as few.
const MOST_STREAMS: usize = 32;
pub(super) const MOST_TERMS: usize = 256;

/// The most operations, over all the terms, that the planner fuses. The recipe of a repetitive operand may be longer,
/// since it is recorded afresh for each term, and can be stored in parts no larger than the result.
const MOST_FUSED_OPERATIONS: usize = 256;
const MOST_REPEATED_OPERATIONS: usize = 768;

/// What lies behind an operand: the pending element-wise operations of its size, and how they read everything else.
#[derive(Default)]
struct Recipe {
    operations: SmallVec<[NodeId; 8]>,
    /// Whether anything that they read is about as large as the operand.
    reads_much: bool,
    /// Whether anything that they read has a wide gap between one result's element and the next one's.
    is_scattered: bool,
    /// The axes that a reshape merged into those of the results, if that hides some of the operations.
    unmerged: Option<Shape>,
}

impl Recipe {
    /// Follows one `term` of an operand of `size` elements, which is `spread` over that many of its node's. Gives
    /// nothing if there are more than `most` operations.
    fn of(tape: &Tape, term: View, spread: usize, size: usize, most: usize) -> Option<Recipe> {
        let (mut recipe, along) = (Recipe::default(), term.layout.shape.iter().rposition(|&length| length > 1)?);
        let mut views: SmallVec<[(View, usize); 8]> = SmallVec::from_iter([(term, spread)]);
        while let Some((View { node: id, layout }, spread)) = views.pop() {
            let (node, is_large) = (tape.node(id), 2 * spread > size);
            match operands_at(tape, id, &layout).filter(|_| is_large) {
                Some(_) if recipe.operations.contains(&id) => {}
                Some(_) if recipe.operations.len() == most => return None,
                Some(operands) => {
                    recipe.operations.push(id);
                    views.extend(operands.into_iter().zip(node.operands.iter().map(|view| spanned(&view.layout))));
                }
                None if node.kind.is_generated() => {}
                None => {
                    recipe.reads_much |= is_large;
                    recipe.is_scattered |= layout.strides[along].abs() > WIDEST_GAP;
                    if is_large && is_pending_map(tape, id) {
                        recipe.unmerged = leading_axes(&node.shape, layout.size());
                    }
                }
            }
        }
        Some(recipe)
    }
}

/// The first axes of a shape, if some of them have exactly `size` elements.
fn leading_axes(shape: &[usize], size: usize) -> Option<Shape> {
    (1..shape.len()).map(|rank| Shape::from_slice(&shape[..rank])).find(|axes| axes.iter().product::<usize>() == size)
}

fn is_pending_map(tape: &Tape, id: NodeId) -> bool {
    tape.is_recipe(id) && matches!(tape.node(id).kind, Kind::Map(..) | Kind::Copy)
}

/// What a pending element-wise node reads in order to give these elements, if strides can say that.
fn operands_at(tape: &Tape, id: NodeId, layout: &Layout) -> Option<SmallVec<[View; 3]>> {
    let node = is_pending_map(tape, id).then(|| tape.node(id))?;
    node.operands.iter().map(|view| Some(View { node: view.node, layout: layout.through(&view.layout)? })).collect()
}

/// Records a reduction term by term. Each view that it gives holds a reference to its node.
struct Unrolling<'a> {
    tape: &'a mut Tape,
    op: Op,
    dtype: DType,
    /// The first term, and the position of each.
    first: View,
    offsets: Vec<isize>,
    /// The operations that are recorded again for each term, at that term's elements alone.
    repeated: &'a [NodeId],
}

impl Unrolling<'_> {
    fn record(&mut self, kind: Kind, dtype: DType, operands: impl IntoIterator<Item = View>) -> View {
        let shape = &self.first.layout.shape;
        let node = self.tape.insert_leaf(kind, dtype, shape, Contents::Nothing);
        self.tape.attach(node, operands);
        View { node, layout: Layout::dense(shape) }
    }

    fn term(&mut self, number: usize) -> View {
        let layout = Layout { offset: self.offsets[number], ..self.first.layout.clone() };
        self.elements(View { node: self.first.node, layout }, &mut Vec::new())
    }

    /// Recurses no deeper than there are repeated operations.
    fn elements(&mut self, view: View, known: &mut Vec<(View, NodeId)>) -> View {
        if let Some(&(_, node)) = known.iter().find(|(other, _)| *other == view) {
            return View { node: self.tape.retain(node), layout: Layout::dense(&view.layout.shape) };
        }
        let is_repeated = self.repeated.contains(&view.node) && known.iter().all(|(other, _)| other.node != view.node);
        let Some(operands) = operands_at(self.tape, view.node, &view.layout).filter(|_| is_repeated) else {
            self.tape.retain(view.node);
            return view;
        };
        let operands: SmallVec<[_; 3]> = operands.into_iter().map(|operand| self.elements(operand, known)).collect();
        let Node { kind, dtype, .. } = self.tape.node(view.node);
        let copy = self.record(kind.clone(), *dtype, operands);
        known.push((view, copy.node));
        copy
    }

    fn join(&mut self, earlier: View, later: View) -> View {
        self.record(Kind::Map(self.op, [self.dtype; 3]), self.dtype, [earlier, later])
    }

    fn in_turn(&mut self, count: usize, part: &dyn Fn(&mut Self, usize) -> View) -> View {
        let first = part(self, 0);
        (1..count).fold(first, |earlier, number| {
            let later = part(self, number);
            self.join(earlier, later)
        })
    }

    /// A binary tree that splits at the largest power of two below the count.
    fn tree(&mut self, start: usize, count: usize, part: &dyn Fn(&mut Self, usize) -> View) -> View {
        if count == 1 {
            return part(self, start);
        }
        let half = count.next_power_of_two() / 2;
        let (earlier, later) = (self.tree(start, half, part), self.tree(start + half, count - half, part));
        self.join(earlier, later)
    }

    /// The order of `Fold::rows` within one leaf: eight lanes of whole runs, joined by halves, and then the rest.
    fn row(&mut self, start: usize, count: usize) -> View {
        const BY_HALVES: [usize; 8] = [0, 4, 2, 6, 1, 5, 3, 7];
        let whole = if count >= 64 { count & !63 } else { count & !7 };
        if whole == 0 {
            return self.tree(start, count, &Self::term);
        }
        let lane = |this: &mut Self, lane: usize| {
            let at = |run: usize| start + 8 * run + BY_HALVES[lane];
            if whole < 64 {
                return this.tree(0, whole / 8, &|this, run| this.term(at(run)));
            }
            this.tree(0, 4, &|this, run| {
                this.in_turn(whole / 64, &|this, pair| {
                    this.tree(0, 2, &|this, half| this.term(at(8 * pair + 4 * half + run)))
                })
            })
        };
        let earlier = self.tree(0, 8, &lane);
        if whole == count {
            return earlier;
        }
        let later = self.row(start + whole, count - whole);
        self.join(earlier, later)
    }
}

impl Array {
    /// The base of the results of folding these `axes` of `walk`, a layout of this array's elements. It gives up,
    /// having done nothing, unless the reduction is short and has many results.
    pub(super) fn unrolled(
        &self,
        reduction: Reduction,
        dtype: DType,
        walk: &Layout,
        axes: std::ops::Range<usize>,
    ) -> Result<Option<Base>> {
        let FoldShape { outer, folded: terms, inner } = FoldShape::new(&walk.shape, &axes);
        let kept: SmallVec<[usize; 4]> = (0..walk.rank()).filter(|axis| !axes.contains(axis)).collect();
        // A complex product is fused in an element-wise operation, and complex numbers are ordered with more care.
        let suits = (2..=MOST_TERMS).contains(&terms)
            && outer * inner >= FEWEST_RESULTS
            && (reduction == Reduction::Sum || !dtype.is_complex())
            && !self.is_reinterpreted();
        if !suits {
            return Ok(None);
        }
        if self.is_shared() && overlaps_itself(walk) {
            let copy = self.view(walk.clone()).compacted(self.dtype)?;
            return copy.unrolled(reduction, dtype, &copy.layout, axes);
        }

        let mut state = engine::relieve()?;
        if self.is_shared() || outer * inner <= state.settings.eager_elements || state.tape.is_sketching() {
            return Ok(None);
        }
        let tape = &mut state.tape;
        let node = self.base.node(tape);
        let most = MOST_REPEATED_OPERATIONS / terms - 1;
        let follow =
            |layout: &Layout| Recipe::of(tape, View { node, layout: layout.clone() }, spanned(walk), walk.size(), most);
        let mut layout = walk.permuted(&kept);
        let Some(mut recipe) = follow(&layout) else { return Ok(None) };
        if let Some(finer) = recipe.unmerged.as_ref().and_then(|shape| layout.reshaped(shape))
            && let Some(deeper) = follow(&finer)
        {
            (layout, recipe) = (finer, deeper);
        }
        let row = layout.shape.iter().rfind(|&&length| length > 1);
        let vectorises = !recipe.is_scattered && row >= Some(&SHORTEST_ROW);
        let is_too_long = terms > MOST_STREAMS || terms * (recipe.operations.len() + 1) > MOST_FUSED_OPERATIONS;
        if terms > FEW_TERMS && !vectorises || recipe.reads_much && is_too_long {
            return Ok(None);
        }

        let op = joining(reduction);
        let first = View { node, layout };
        let offsets = walk.permuted(&axes.collect::<SmallVec<[usize; 4]>>()).positions().collect();
        let repeated = if recipe.reads_much { &[] } else { recipe.operations.as_slice() };
        if !repeated.is_empty() && tape.is_evaluating() {
            return Ok(None);
        }
        let mut unrolling = Unrolling { tape, op, dtype, first, offsets, repeated };
        let rounds = reduction == Reduction::Sum && dtype.category() >= Category::Float;
        let mut result = match inner {
            1 if rounds => unrolling.row(0, terms),
            _ if reduction.is_serial(dtype) => unrolling.in_turn(terms, &Unrolling::term),
            _ => unrolling.tree(0, terms, &Unrolling::term),
        };
        if rounds {
            // NumPy's sums start from +0, which turns a sum of -0 into +0.
            let zero = unrolling.tape.insert_constant(Scalar::zero(dtype), &[]);
            let zero = View { node: zero, layout: Layout::uniform(&result.layout.shape) };
            result = unrolling.join(result, zero);
        }
        Ok(Some(Base::new(tape, result.node)))
    }
}
