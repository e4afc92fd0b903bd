//! One piece of a kernel, with its loops ordered and its routine found.

use std::sync::Arc;

use fusewise_backends::{Library, Routine, Stepping};
use fusewise_ir::{Launch, Layout, Piece, Region, Seconds, Shape, Sink, Source};
use fusewise_model::Machine;
use fusewise_ops::DType;

use super::pass::{Corner, Operand, Pass, Unrolling};
use crate::Tier;

/// A body is compiled once that would have saved this part of the compiler's time. The part is small because the
/// compiler works in the background, and because its result also serves every later process.
const COMPILE_AFTER: f64 = 0.02;

/// Looking in the disk cache costs about this part of a compile.
const LOOK_AFTER: f64 = 0.002;

/// The most instructions that a body may have once a short axis is unrolled into it.
const LONGEST_UNROLLED_BODY: usize = 600;

/// A piece with fewer elements than this would not repay a second routine, for pairs of rows.
const SMALLEST_PAIRED_PIECE: usize = 1 << 16;

pub(super) struct PreparedPiece {
    pub region: Region,
    plain: Pass,
    /// A short innermost axis, and the pass for boxes that have all of it.
    unrolled: Option<(usize, Pass)>,
    /// The axis of a wide stencil's rows, and the pass that takes them two at a time.
    paired: Option<(usize, Pass)>,
    saving: Seconds,
    compile_time: Seconds,
}

impl PreparedPiece {
    /// With a `summed` shape, the piece is the whole domain in that shape, and sums its folds along the last axis.
    pub fn new(
        launch: &Launch,
        piece: &Piece,
        summed: Option<&Shape>,
        library: &Library,
        machine: &Machine,
    ) -> PreparedPiece {
        let region = summed.map_or_else(|| piece.region.clone(), |shape| Region::whole(shape));
        let operand = |corner: &dyn Fn(isize) -> Corner, dtype: DType, layout: Layout| {
            let layout = summed.and_then(|shape| layout.reshaped(shape)).unwrap_or(layout);
            let mut operand = Operand { corner: corner(0), dtype, strides: layout.strides, is_streamed: false };
            operand.corner = corner(layout.offset.wrapping_mul(operand.size()));
            operand
        };
        let inputs: Vec<_> = (piece.inputs.iter())
            .map(|access| operand(&|shift| Corner::In(access.source, shift), access.dtype, access.layout.clone()))
            .collect();
        // Only long rows fill whole cache lines, which stores that bypass the cache must do.
        let long_rows = piece.region.size() == launch.kernel.size() || piece.region.shape.last() >= Some(&2048);
        let output = |&number: &usize| {
            let output = &launch.kernel.outputs[number];
            let in_buffer = |shift| Corner::In(Source::Buffer(output.node), shift);
            let dense = || Layout::dense(&launch.kernel.domain).restricted(&piece.region);
            match (&output.sink, summed) {
                (Sink::Store(layout), _) => Operand {
                    is_streamed: launch.streams && long_rows,
                    ..operand(&in_buffer, output.dtype, layout.restricted(&piece.region))
                },
                (Sink::Fold(_), Some(shape)) => {
                    let strides = Layout::dense(&shape[..shape.len() - 1]).strides.into_iter().chain([0]).collect();
                    Operand { corner: Corner::Sums(number), dtype: output.dtype, strides, is_streamed: false }
                }
                (sink, _) if sink.is_tiled() => operand(&|shift| Corner::Tile(number, shift), output.dtype, dense()),
                _ => operand(&in_buffer, output.dtype, dense()),
            }
        };
        let outputs: Vec<_> = piece.outputs.iter().map(output).collect();
        let plain = Pass::new(&region.shape, &piece.body, &inputs, &outputs, library);
        let fits = |&axis: &usize| region.shape[axis] * piece.body.instructions.len() <= LONGEST_UNROLLED_BODY;
        let short_axis = plain.sweep.short_axis().filter(fits);
        // The interpreter moves the elements of such ports one at a time, however few operations there are.
        let is_woven = short_axis.is_some() || plain.sweep.steppings.iter().any(|s| matches!(s, Stepping::Spaced(_)));
        let moving = machine.cycle * if is_woven { region.size() as f64 } else { 0.0 };
        let has_plain_rows =
            summed.is_none() && plain.sweep.short_axis().is_none() && plain.sweep.transposed_axis().is_none();
        let may_pair = has_plain_rows
            && region.size() >= SMALLEST_PAIRED_PIECE
            && piece.body.instructions.len() <= LONGEST_UNROLLED_BODY;
        let unroll = |how: Unrolling| (how.axis, Pass::unrolled(piece, how, &inputs, &outputs, library));
        PreparedPiece {
            unrolled: short_axis.map(|axis| unroll(Unrolling { axis, count: region.shape[axis], lag: 0 })),
            paired: may_pair.then(|| Unrolling::in_pairs_of_rows(piece, &inputs)).flatten().map(unroll),
            saving: machine.saving_when_compiled(piece).max(moving),
            compile_time: machine.compile_time(&piece.body),
            region,
            plain,
        }
    }

    /// The pass for a box of this shape.
    pub fn pass(&self, shape: &[usize]) -> &Pass {
        match &self.unrolled {
            Some((axis, pass)) if shape[*axis] == self.region.shape[*axis] => pass,
            _ => &self.plain,
        }
    }

    /// Whether its rows can run two at a time. The interpreter gains nothing by that.
    pub fn runs_in_pairs(&self, native: bool) -> bool {
        native && self.paired.as_ref().is_some_and(|(_, pass)| pass.routine.is_native())
    }

    /// Gives `run` the parts of a box, counted from the piece's corner, each with its pass and in that pass's indices.
    #[inline]
    pub fn divide(
        &self,
        native: bool,
        start: &mut [usize],
        shape: &mut [usize],
        run: impl Fn(&Pass, &[usize], &[usize]),
    ) {
        let Some(&(axis, ref paired)) = self.paired.as_ref().filter(|_| self.runs_in_pairs(native)) else {
            return run(self.pass(shape), start, shape);
        };
        let (first, end) = (start[axis], start[axis] + shape[axis]);
        let pairs = first.div_ceil(2)..end / 2;
        let (head, tail) = (first..2 * pairs.start, 2 * pairs.end..end);
        for (pass, rows) in [(&self.plain, head), (paired, pairs), (&self.plain, tail)] {
            if !rows.is_empty() {
                (start[axis], shape[axis]) = (rows.start, rows.len());
                run(pass, start, shape);
            }
        }
    }

    /// The routine that does most of its work.
    pub fn routine(&self) -> &Arc<Routine> {
        &self.pass(&self.region.shape).routine
    }

    pub fn consider_compiling(&self, library: &Library, tier: Tier) {
        if tier == Tier::Interpreter || (tier == Tier::Auto && self.saving == Seconds(0.0)) {
            return;
        }
        let routines = [self.routine()].into_iter().chain(self.paired.iter().map(|(_, pass)| &pass.routine));
        routines.for_each(|routine| consider_compiling(routine, self.saving, self.compile_time, library, tier));
    }
}

/// Notes a run of a routine in which native code would save this much, and asks for that code once it would have paid.
pub(super) fn consider_compiling(
    routine: &Arc<Routine>,
    saving: Seconds,
    compiling: Seconds,
    library: &Library,
    tier: Tier,
) {
    if tier == Tier::Interpreter || routine.is_native() {
        return;
    }
    let forgone = if tier == Tier::Native { f64::INFINITY } else { routine.add_interpreted_seconds(saving.0) };
    if forgone >= LOOK_AFTER * compiling.0 {
        library.load_cached(routine);
    }
    if forgone >= COMPILE_AFTER * compiling.0 && !routine.is_native() {
        library.compile(routine);
    }
}
