//! Short cuts for the commonest operations: those whose operands can be walked as rows and
//! columns. Each function here gives up, having done nothing, on anything else and on anything that is wrong, and
//! leaves that to the general path.

mod record;
mod write;

use std::sync::Arc;

use fusewise_ir::Layout;
use fusewise_ops::{DType, Isa, Op, OperandType, Reduction, Scalar};

use self::record::record;
pub(super) use self::write::apply_into;
use super::apply::simplify_power;
use super::{Array, MOST_AXES, Operand};
use crate::engine::{self, Base, Contents, Operation, Plane, Ready, State, Strip, Tape};
use crate::memory::Buffer;
use crate::trace;
use crate::{Settings, stats};

/// The operation with its result's dtype.
#[inline(always)]
fn resolve(op: Op, operands: &[Operand<'_>]) -> Option<(Operation, [DType; 3], DType)> {
    let types: [OperandType; 3] =
        std::array::from_fn(|slot| operands.get(slot).map_or(OperandType::WeakInt, Operand::operand_type));
    let signature = op.resolve(types.get(..operands.len())?).ok()?;
    // Other powers may have to be checked or simplified.
    let is_general = |exponent: &Operand<'_>| match *exponent {
        Operand::Array(_) => signature.output.is_float(),
        _ => matches!(simplify_power(*exponent, signature.output), Ok(Op::Power)),
    };
    (op != Op::Power || is_general(&operands[1])).then_some(())?;
    Some((Operation::Map(op, signature.inputs), signature.inputs, signature.output))
}

/// The limit counts `float64`s, so narrower elements get more room.
#[inline(always)]
fn is_tiny(plane: &Plane<'_>, operands: &[Operand<'_>], output: DType, settings: &Settings) -> bool {
    let size = |operand: &Operand<'_>| if let Operand::Array(array) = operand { array.dtype.size() } else { 1 };
    let widest = || operands.iter().map(size).fold(output.size().max(2), usize::max);
    plane.size() <= settings.eager_elements || plane.size() <= settings.eager_elements * size_of::<f64>() / widest()
}

/// Fills in a strip for each operand.
#[inline(always)]
fn lay_out(
    strips: &mut [Strip],
    tape: &Tape,
    operands: &[Operand<'_>],
    dtypes: [DType; 3],
    plane: &Plane<'_>,
) -> Option<()> {
    for ((strip, operand), dtype) in strips.iter_mut().zip(operands).zip(dtypes) {
        *strip = match *operand {
            Operand::Array(array) => plane.strip(array.ready(tape)?, &array.layout)?,
            Operand::Scalar(scalar) => Strip::uniform(Ready::Scalar(scalar.cast(dtype))),
            Operand::Number(number) => Strip::uniform(Ready::Scalar(Scalar::from_number(number, dtype).ok()?)),
        };
    }
    Some(())
}

pub(super) fn apply(op: Op, operands: &[Operand<'_>]) -> Option<Array> {
    let shape =
        operands.iter().map(Operand::shape).max_by_key(|shape| (shape.len(), shape.iter().product::<usize>()))?;
    let plane = Plane::new(shape)?;
    let (operation, inputs, output) = resolve(op, operands)?;
    compute(operation, operands, inputs, output, &plane)
}

/// A copy in C order.
pub(super) fn copy(array: &Array, dtype: DType) -> Option<Array> {
    let (plane, mut state) = (Plane::new(array.shape())?, engine::lock());
    let is_worth_sharing = state.would_queue(&plane) && plane.size() == array.base.length && !array.is_shared();
    let State { tape, eager, settings, .. } = &mut *state;
    let source = array.ready(tape).filter(|_| plane.size() <= settings.eager_elements)?;
    let node = array.base.node(tape);
    // Whichever of the two is written first then copies only the elements that it keeps.
    if is_worth_sharing
        && (dtype, dtype) == (array.dtype, array.base.dtype)
        && array.layout.is_dense()
        && matches!(tape.contents(node), Contents::Buffer(buffer) if buffer.is_small())
    {
        let node = tape.retain(node);
        return Some(Array::over(Base::new(tape, node), Layout::dense(plane.shape())));
    }
    let strip = plane.strip(source, &array.layout)?;
    let buffer = tape.spares.take(plane.size() * dtype.size()).ok()?;
    stats::EAGER_OPERATIONS.bump_under_lock();
    // SAFETY: the layout lies within its base, whose buffer the lock keeps in place, and the result is new.
    unsafe {
        match source {
            Ready::Memory(origin, theirs) if theirs == dtype && array.layout.is_dense() => {
                let _span = trace::at_once();
                origin
                    .offset(array.layout.offset * dtype.size() as isize)
                    .copy_to_nonoverlapping(buffer.address(), buffer.bytes())
            }
            _ => eager.run_plane(Operation::Cast, &[strip], plane.dense(buffer.address(), dtype), &plane),
        }
    }
    Some(stored(tape, dtype, plane.shape(), buffer))
}

/// An array with a buffer of its own, which is filled with `value` if there is one.
pub(super) fn create(shape: &[usize], dtype: DType, value: Option<Scalar>) -> Option<Array> {
    let mut state = engine::lock();
    let size = shape.iter().try_fold(1usize, |size, &length| size.checked_mul(length));
    let flat = [size.filter(|&size| size <= state.settings.eager_elements && shape.len() <= MOST_AXES)?];
    let (plane, buffer) = (Plane::new(&flat)?, state.tape.spares.take(flat[0] * dtype.size()).ok()?);
    match value {
        None => {}
        // SAFETY: the buffer is new.
        Some(zero) if zero == Scalar::zero(dtype) => unsafe { buffer.address().write_bytes(0, buffer.bytes()) },
        // SAFETY: likewise, and it has the plane's size.
        Some(value) => unsafe {
            state.eager.run_plane(
                Operation::Cast,
                &[Strip::uniform(Ready::Scalar(value))],
                plane.dense(buffer.address(), dtype),
                &plane,
            )
        },
    }
    Some(stored(&mut state.tape, dtype, shape, buffer))
}

#[inline(always)]
pub(super) fn stored(tape: &mut Tape, dtype: DType, shape: &[usize], buffer: Arc<Buffer>) -> Array {
    let id = tape.insert_buffer(dtype, shape, buffer);
    Array::over(Base::new(tape, id), Layout::dense(shape))
}

#[inline(always)]
fn compute(
    operation: Operation,
    operands: &[Operand<'_>],
    inputs: [DType; 3],
    dtype: DType,
    plane: &Plane<'_>,
) -> Option<Array> {
    let mut state = engine::lock_past_queue();
    if !is_tiny(plane, operands, dtype, &state.settings) {
        return record(&mut state, operation, operands, inputs, dtype, plane.shape());
    }
    let strips = &mut [Strip::uniform(Ready::Counter); 3][..operands.len()];
    lay_out(strips, &state.tape, operands, inputs, plane)?;
    // NumPy would give a transposed operand a transposed result.
    if operands.iter().any(is_transposed) {
        return None;
    }
    let waits = state.would_queue(plane) && !operands.iter().any(is_shared);
    if waits {
        state.open_queue()
    } else {
        state.run_queue()
    }
    let buffer = state.tape.spares.take(plane.size() * dtype.size()).ok()?;
    let out = plane.dense(buffer.address(), dtype);
    let result = stored(&mut state.tape, dtype, plane.shape(), buffer);
    stats::EAGER_OPERATIONS.bump_under_lock();
    // SAFETY: each layout lies within its base, whose buffer the tape keeps in place, and the result is new.
    unsafe {
        match waits.then(|| result.base.node(&state.tape)) {
            None => state.eager.run_plane(operation, strips, out, plane),
            node => state.enqueue(operation, strips, out, plane, node),
        }
    }
    Some(result)
}

/// It goes by the layout, which a constant has too, though its strip does not move.
#[inline(always)]
fn is_transposed(operand: &Operand<'_>) -> bool {
    let Operand::Array(array) = operand else { return false };
    let (&[rows, columns], &[down, along]) = (array.shape(), array.strides()) else { return false };
    rows > 1 && columns > 1 && down != 0 && down.abs() < along.abs()
}

#[inline(always)]
fn is_shared(operand: &Operand<'_>) -> bool {
    matches!(operand, Operand::Array(array) if array.is_shared())
}

/// The integers `first`, `first + step` and so on, wrapped into a dtype.
pub(crate) fn progression(first: i64, step: i64, length: usize, dtype: DType) -> Option<Array> {
    let (shape, mut state) = ([length], engine::lock());
    let plane = Plane::new(&shape).filter(|_| length <= state.settings.eager_elements)?;
    let strip = plane.strip(Ready::Counter, &Layout::new(first as isize, &shape, &[step as isize]))?;
    let buffer = state.tape.spares.take(length * dtype.size()).ok()?;
    // SAFETY: a counter reads no memory, and the result is new.
    unsafe { state.eager.run_plane(Operation::Cast, &[strip], plane.dense(buffer.address(), dtype), &plane) };
    Some(stored(&mut state.tape, dtype, &shape, buffer))
}

/// Folds every element of a dense array.
pub(super) fn reduce(array: &Array, reduction: Reduction, dtype: DType) -> Option<Array> {
    let (shape, mut state) = ([array.size()], engine::lock());
    let State { tape, eager, settings, .. } = &mut *state;
    let plane = Plane::new(&shape).filter(|_| shape[0] <= settings.eager_elements && array.layout.is_dense())?;
    let (source, result) = (array.ready(tape)?, tape.spares.take(dtype.size()).ok()?);
    let mut converted = None;
    let elements = match source {
        Ready::Memory(address, theirs) if theirs == dtype => {
            address.wrapping_offset(array.layout.offset * dtype.size() as isize)
        }
        _ => {
            let address = converted.insert(tape.spares.take(shape[0] * dtype.size()).ok()?).address();
            let strip = plane.strip(source, &Layout::new(array.layout.offset, &shape, &[1]))?;
            // SAFETY: the array is dense within its base, and the buffer is new.
            unsafe { eager.run_plane(Operation::Cast, &[strip], plane.dense(address, dtype), &plane) };
            address
        }
    };
    stats::EAGER_OPERATIONS.bump_under_lock();
    let _span = trace::at_once();
    // SAFETY: the elements lie side by side with the fold's dtype, and the result has room for one.
    unsafe { (reduction.fold(dtype, Isa::best()).rows)(result.address(), elements, 1, shape[0]) };
    converted.into_iter().for_each(|buffer| tape.spares.offer(buffer));
    Some(stored(tape, dtype, &[], result))
}

impl Array {
    /// Its elements as they are now, if reading them needs no evaluation.
    #[inline]
    pub(super) fn ready(&self, tape: &Tape) -> Option<Ready> {
        match tape.ready(self.base.node(tape))? {
            Ready::Memory(address, _) => Some(Ready::Memory(address, self.dtype)),
            generated => Some(generated).filter(|_| !self.is_reinterpreted()),
        }
    }
}
