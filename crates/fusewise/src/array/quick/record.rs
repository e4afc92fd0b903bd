//! The short cut that records a map which is too large to run at the call.

use fusewise_ir::{Kind, Layout, View};
use fusewise_ops::DType;
use smallvec::SmallVec;

use crate::array::{Array, Operand};
use crate::engine::{Base, Contents, Operation, State};

/// Records a map whose arrays are all the engine's own, and lie in C order over the whole shape.
pub(super) fn record(
    state: &mut State,
    operation: Operation,
    operands: &[Operand<'_>],
    inputs: [DType; 3],
    dtype: DType,
    shape: &[usize],
) -> Option<Array> {
    let State { tape, settings, machine, .. } = state;
    let Operation::Map(op, _) = operation else { return None };
    let is_plain = |array: &Array| {
        let is_in_order = array.strides().is_sorted_by(|outer, inner| outer >= inner && *inner > 0);
        array.shape() == shape && is_in_order && !array.is_shared() && !array.is_reinterpreted()
    };
    let mut scalars = [None; 3];
    for ((operand, dtype), scalar) in operands.iter().zip(inputs).zip(&mut scalars) {
        *scalar = operand.as_scalar(dtype).ok()?;
        (!matches!(operand, Operand::Array(array) if !is_plain(array))).then_some(())?;
    }
    let bytes = shape.iter().fold(dtype.size() as f64, |bytes, &length| bytes * length as f64);
    (bytes <= machine.memory.capacity.0 && tape.admits_large(settings.tape_nodes)).then_some(())?;

    let mut views = SmallVec::<[View; 3]>::new();
    for (operand, scalar) in operands.iter().zip(scalars) {
        views.push(match operand {
            Operand::Array(array) => {
                let whole = View { node: tape.retain(array.base.node(tape)), layout: array.layout.clone() };
                tape.crop(whole)
            }
            _ => View { node: tape.insert_constant(scalar?, &[]), layout: Layout::uniform(shape) },
        });
    }
    let id = tape.insert_leaf(Kind::Map(op, inputs), dtype, shape, Contents::Nothing);
    tape.attach(id, views);
    let id = tape.deduplicate(id);
    Some(Array::over(Base::new(tape, id), Layout::dense(shape)))
}
