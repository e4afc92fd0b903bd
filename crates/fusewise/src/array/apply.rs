//! Element-wise operations and copies.

use fusewise_ir::{Kind, Layout, Node, Shape};
use fusewise_ops::{Casting, Category, DType, Number, Op, OpError, OperandType, Reduction, Scalar, Signature};
use smallvec::SmallVec;

use super::order::{common_order, dense_in_order};
use super::record::{Input, dense_node, record};
use super::shape::checked_bytes;
use super::{Array, Operand, Order, broadcast_shapes, quick};
use crate::engine::{self, Base, Operation};
use crate::error::tuple;
use crate::trace::{self, Cause, Direction, Span};
use crate::{Error, ErrorKind, Result};

impl Array {
    /// Applies an element-wise operation, with NumPy's promotion and broadcasting.
    #[track_caller]
    pub fn apply(op: Op, operands: &[Operand<'_>]) -> Result<Array> {
        let _call = trace::call(op.name());
        if let Some(result) = quick::apply(op, operands) {
            return Ok(result);
        }
        let signature = resolve(op, operands)?;
        let shapes: SmallVec<[_; 3]> = operands.iter().map(Operand::shape).collect();
        map(op, signature, operands, &broadcast_shapes(&shapes)?, None)
    }

    /// Applies an element-wise operation and writes the result into `out`, which may overlap the operands.
    #[track_caller]
    pub fn apply_into(op: Op, operands: &[Operand<'_>], out: &Array, casting: Casting) -> Result<()> {
        let _call = trace::call(op.name());
        if quick::apply_into(op, operands, out, casting).is_some() {
            return Ok(());
        }
        out.check_writable("output array")?;
        let signature = resolve(op, operands)?;
        if !signature.output.can_cast(out.dtype, casting) {
            let (name, from, to) = (op.name(), signature.output, out.dtype);
            let message = format!("cannot cast the output of '{name}' from {from} to {to} under the casting rule");
            return Err(Error::new(ErrorKind::Cast, message));
        }
        let shapes: SmallVec<[_; 4]> = operands.iter().map(Operand::shape).chain([out.shape()]).collect();
        let shape = broadcast_shapes(&shapes)?;
        if shape != out.layout.shape {
            let (ours, theirs) = (tuple(out.shape()), tuple(&shape));
            return Err(Error::value(format!("an output of shape {ours} doesn't match the broadcast shape {theirs}")));
        }
        // Shared memory must be written now. If there is nothing to fuse with, that takes only one pass. A select takes
        // one in any case, since it writes back what it leaves alone, and another thread must not come between.
        let is_computed = |operand: &Operand<'_>| !matches!(operand, Operand::Array(array) if !array.is_ready());
        if out.is_shared()
            && op != Op::Power
            && out.size() > 0
            && out.layout.is_injective()
            && (op == Op::Where || operands.iter().all(is_computed))
            && let Ok(mut inputs) = inputs(operands, signature, &shape)
        {
            return out.write_through(Operation::Map(op, signature.inputs), &mut inputs);
        }
        if op == Op::Where {
            return out.select_in_place(signature, operands);
        }
        out.assign(&map(op, signature, operands, &shape, Some(&out.layout))?)
    }

    /// A write under a mask writes back the elements that it leaves alone, so it starts again if another thread has
    /// written in the meantime.
    fn select_in_place(&self, signature: Signature, operands: &[Operand<'_>]) -> Result<()> {
        let is_written = |operands: &[Operand<'_>]| {
            let seen = self.version(&engine::lock().tape);
            let selected = map(Op::Where, signature, operands, self.shape(), Some(&self.layout))?;
            self.assign_unless_changed((&selected).into(), Some(seen))
        };
        if is_written(operands)? {
            return Ok(());
        }
        // Reading shared memory lets other threads in, and would do so at every try.
        let copy_if_shared = |operand: &Operand<'_>| match operand {
            Operand::Array(array) if array.is_shared() && !array.same_base(self) => array.copy().map(Some),
            _ => Ok(None),
        };
        let copies = operands.iter().map(copy_if_shared).collect::<Result<Vec<_>>>()?;
        let private = operands.iter().zip(&copies).map(|(operand, copy)| copy.as_ref().map_or(*operand, Into::into));
        let private: Vec<_> = private.collect();
        while !is_written(&private)? {}
        Ok(())
    }

    /// A copy with another dtype.
    #[track_caller]
    pub fn astype(&self, dtype: DType) -> Result<Array> {
        let _call = trace::call("astype");
        let _span = self.trace_import();
        let quickly = (self.rank() <= 1 || self.layout.is_dense()).then(|| quick::copy(self, dtype)).flatten();
        quickly.map_or_else(|| self.copy_in_order(dtype, &self.kept_order()), Ok)
    }

    /// An independent array with the same elements and the same order of axes in memory. No element moves until
    /// one of the two is written.
    pub fn copy(&self) -> Result<Array> {
        self.astype(self.dtype)
    }

    /// A copy that is contiguous in this order.
    pub fn copy_as(&self, order: Order) -> Result<Array> {
        let _span = self.trace_import();
        let quickly = (order == Order::C).then(|| quick::copy(self, self.dtype)).flatten();
        quickly.map_or_else(|| self.copy_in_order(self.dtype, &order.axes(self.rank())), Ok)
    }

    /// A copy of memory that other code can reach is a transfer.
    #[inline(always)]
    fn trace_import(&self) -> Option<Span> {
        let bytes = || self.size().saturating_mul(self.dtype.size());
        (trace::is_on() && self.is_shared()).then(|| trace::copy(Direction::FromNumpy, Cause::Copied, bytes()))
    }

    fn copy_in_order(&self, dtype: DType, axes: &[usize]) -> Result<Array> {
        if checked_bytes(self.shape(), dtype)? == 0 {
            return Array::empty_in_order(self.shape(), dtype, axes);
        }
        let input = Input::of(self, self.layout.permuted(axes));
        let layout = dense_in_order(self.shape(), axes);
        if dtype == self.dtype && !self.is_reinterpreted() && self.size() == self.base.length && input.layout.is_dense()
        {
            let mut state = engine::lock();
            if !self.is_shared() {
                let view = input.view(&mut state.tape);
                let same = dense_node(&mut state.tape, view, dtype);
                return Ok(Array::over(Base::new(&mut state.tape, same), layout));
            }
        }
        Ok(Array::over(record(Node::leaf(Kind::Copy, dtype, &input.layout.shape), &mut [input])?, layout))
    }
}

fn resolve(op: Op, operands: &[Operand<'_>]) -> Result<Signature> {
    if operands.len() != op.arity() {
        let message = format!("{} takes {} operands, not {}", op.name(), op.arity(), operands.len());
        return Err(Error::new(ErrorKind::Type, message));
    }
    let types: SmallVec<[OperandType; 3]> = operands.iter().map(Operand::operand_type).collect();
    Ok(op.resolve(&types)?)
}

/// The operands, broadcast to `shape`. Fails with the place of a number that does not fit its dtype.
#[inline]
fn inputs<'a>(
    operands: &[Operand<'a>],
    signature: Signature,
    shape: &[usize],
) -> Result<SmallVec<[Input<'a>; 3]>, (usize, OpError)> {
    let mut inputs = SmallVec::new();
    for (slot, (operand, dtype)) in operands.iter().zip(signature.inputs).enumerate() {
        inputs.push(match *operand {
            Operand::Array(array) => {
                Input::of(array, array.layout.broadcast(shape).expect("the shapes were broadcast together"))
            }
            Operand::Scalar(scalar) => Input::scalar(scalar.cast(dtype), shape),
            Operand::Number(number) => {
                Input::scalar(Scalar::from_number(number, dtype).map_err(|error| (slot, error))?, shape)
            }
        });
    }
    Ok(inputs)
}

/// The result takes the order in memory of `like`, or else the one that suits the operands.
fn map(
    op: Op,
    signature: Signature,
    operands: &[Operand<'_>],
    shape: &[usize],
    like: Option<&Layout>,
) -> Result<Array> {
    let is_empty = checked_bytes(shape, signature.output)? == 0;
    let mut inputs = match inputs(operands, signature, shape) {
        Ok(inputs) => inputs,
        Err((slot, error)) => return map_out_of_range(op, operands, slot, error),
    };
    let axes = match like {
        Some(layout) => common_order(shape.len(), [layout].into_iter()),
        None if is_all_fortran(operands, signature, shape) => Order::Fortran.axes(shape.len()),
        None => common_order(shape.len(), inputs.iter().map(|input| &input.layout)),
    };
    if is_empty {
        return Array::empty_in_order(shape, signature.output, &axes);
    }
    let op = match (op, operands[0]) {
        (Op::Power, _) => simplify_power(operands[1], signature.output)?,
        (Op::Exp, Operand::Array(exponent)) if exponent.dtype.is_complex() && exponent.is_imaginary() => Op::Phasor,
        _ => op,
    };
    inputs.truncate(op.arity());
    if !axes.is_sorted() {
        inputs.iter_mut().for_each(|input| input.layout = input.layout.permuted(&axes));
    }
    let stored: Shape = axes.iter().map(|&axis| shape[axis]).collect();
    let node = Node::leaf(Kind::Map(op, signature.inputs), signature.output, &stored);
    Ok(Array::over(record(node, &mut inputs)?, dense_in_order(shape, &axes)))
}

/// Whether NumPy would take one flat loop, and give Fortran order. That differs from the order that suits the operands
/// only in the strides of axes of length one, which matter once such an axis is sliced to nothing and joined.
fn is_all_fortran(operands: &[Operand<'_>], signature: Signature, shape: &[usize]) -> bool {
    let fits = |(operand, dtype): (&Operand<'_>, DType)| match operand {
        Operand::Array(array) if array.rank() > 0 => {
            (array.dtype, array.shape()) == (dtype, shape)
                && array.is_contiguous(Order::Fortran)
                && !array.is_contiguous(Order::C)
        }
        _ => true,
    };
    shape.len() > 2 && shape.contains(&1) && operands.iter().zip(signature.inputs).all(fits)
}

/// An integer array compares with an integer beyond its range as it does with that side's infinity.
fn map_out_of_range(op: Op, operands: &[Operand<'_>], slot: usize, error: OpError) -> Result<Array> {
    let is_integer_array =
        |operand: &Operand<'_>| matches!(operand.operand_type(), OperandType::Typed(d) if d.is_integer());
    match operands[slot] {
        Operand::Number(Number::Int(value)) if op.is_comparison() && is_integer_array(&operands[1 - slot]) => {
            let mut operands = [operands[0], operands[1]];
            operands[slot] = Scalar::new(f32::INFINITY.copysign(value as f32)).into();
            Array::apply(op, &operands)
        }
        _ if op.is_comparison() || op == Op::Where || op.name().starts_with("logical") => {
            Err(Error::new(ErrorKind::Unsupported, error.to_string()))
        }
        _ => Err(error.into()),
    }
}

/// The operation that raises to this exponent, by the shortcuts that NumPy takes too.
pub(crate) fn simplify_power(exponent: Operand<'_>, dtype: DType) -> Result<Op> {
    let number = match exponent {
        Operand::Number(number) => number,
        Operand::Scalar(scalar) => scalar.number(),
        Operand::Array(array) if dtype.is_integer() && array.dtype.category() == Category::Signed => {
            let least = array.reduce(Reduction::Min, None, array.dtype, false)?.item()?.number();
            return simplify_power(least.into(), dtype).map(|_| Op::Power);
        }
        Operand::Array(_) => return Ok(Op::Power),
    };
    let exponent = match number {
        Number::Int(value) => value as f64,
        Number::Float(value) => value,
        Number::Bool(_) | Number::Complex(_) => return Ok(Op::Power),
    };
    Ok(match exponent {
        ..0.0 if dtype.is_integer() => return Err(Error::value("integers to negative integer powers are not allowed")),
        _ if dtype.is_complex() => Op::Power,
        2.0 => Op::Square,
        1.0 => Op::Positive,
        0.5 => Op::Sqrt,
        -1.0 => Op::Reciprocal,
        _ => Op::Power,
    })
}
