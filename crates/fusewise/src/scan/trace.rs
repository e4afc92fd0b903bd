//! Records what a step does to one element, as a scalar body.

use std::cell::RefCell;

use fusewise_ir::{Flow, Shape};
use fusewise_ops::{Builder, Instruction, Primitive, Value};

use super::Traced;
use crate::array::simplify_power;
use crate::error::tuple;
use crate::{Array, DType, Error, ErrorKind, Number, Op, Operand, OperandType, Result, Scalar, broadcast_shapes};

/// A step that is being recorded. An operation on its values cannot fail: the first fault is kept, and fails the rule.
pub struct Trace {
    pub(super) shape: Shape,
    /// How many values are parts of the state, and how many of the next are inputs.
    counts: [usize; 2],
    /// The rows of each input.
    pub(super) lengths: Vec<usize>,
    pub(super) notes: RefCell<Notes>,
}

#[derive(Default)]
pub(super) struct Notes {
    pub builder: Builder,
    /// One for each input of the body.
    pub origins: Vec<Origin>,
    values: Vec<Note>,
    fault: Option<Error>,
    pub has_ended: bool,
}

/// A value, with the shape that it would have as an array.
#[derive(Clone)]
pub(super) struct Note {
    pub value: Value,
    pub dtype: DType,
    pub shape: Shape,
}

/// Where an input of a body comes from.
#[derive(Clone)]
pub(super) enum Origin {
    /// This one among the real parts of the state.
    State(usize),
    /// A real array that broadcasts to its column.
    Array(Flow, Array),
}

/// An operand in a step.
#[derive(Clone, Copy)]
pub enum Term<'t, 'a> {
    /// One of the step's own values.
    Traced(Traced<'t>),
    /// An array that broadcasts to the state, or a single value. It is an argument of the kernel.
    Captured(Operand<'a>),
    /// A number that takes the dtype of what it meets. It is part of the kernel's code, so a new one is a new compile.
    Literal(f64),
}

/// The real arrays that hold an array's values.
pub(super) fn parts(array: &Array) -> Result<Vec<Array>> {
    Ok(if array.dtype().is_complex() { vec![array.real(), array.imag()?] } else { vec![array.clone()] })
}

pub(super) fn fits(shape: &[usize], whole: &[usize]) -> bool {
    broadcast_shapes(&[shape, whole]).is_ok_and(|both| both[..] == *whole)
}

impl Trace {
    pub(super) fn new(shape: &Shape, state: &[Array], inputs: &[&Array]) -> Result<Trace> {
        let (mut notes, mut lengths) = (Notes::default(), Vec::new());
        for part in state {
            let first = notes.origins.len();
            let note = notes.input(part.dtype(), part.shape(), (first..).map(Origin::State));
            notes.values.push(note);
        }
        for input in inputs {
            let Some((&length, row)) = input.shape().split_first() else {
                return Err(Error::value("scan: an input needs a first axis, with a row for each step"));
            };
            check_shape("a row of an input", row, shape)?;
            let flow = if row.iter().all(|&length| length == 1) { Flow::Common } else { Flow::Varying };
            let spread = input.pinned()?.expand_dims(&(1..=(shape.len() - row.len()) as isize).collect::<Vec<_>>())?;
            let origins = parts(&spread)?.into_iter().map(|part| Origin::Array(flow, part));
            let note = notes.input(input.dtype(), row, origins);
            notes.values.push(note);
            lengths.push(length);
        }
        Ok(Trace { shape: shape.clone(), counts: [state.len(), inputs.len()], lengths, notes: RefCell::new(notes) })
    }

    /// The parts of the state, as the step finds them.
    pub fn state(&self) -> Vec<Traced<'_>> {
        (0..self.counts[0]).map(|number| Traced { trace: self, number }).collect()
    }

    /// The step's own row of each input.
    pub fn inputs(&self) -> Vec<Traced<'_>> {
        (self.counts[0]..).take(self.counts[1]).map(|number| Traced { trace: self, number }).collect()
    }

    /// The value that has this [`Traced::number`].
    pub fn value(&self, number: usize) -> Option<Traced<'_>> {
        (number < self.notes.borrow().values.len()).then_some(Traced { trace: self, number })
    }

    /// Takes the first fault since the last call, if there was one.
    pub fn check(&self) -> Result<()> {
        self.notes.borrow_mut().fault.take().map_or(Ok(()), Err)
    }

    /// An array that broadcasts to the state, or a single value, as a value of the step.
    pub fn capture<'a>(&self, operand: impl Into<Operand<'a>>) -> Traced<'_> {
        let operand = operand.into();
        self.convert(Term::Captured(operand), crate::result_type(&[operand.operand_type()]))
    }

    /// A term in a dtype, as `astype` converts it.
    pub fn convert(&self, term: Term<'_, '_>, dtype: DType) -> Traced<'_> {
        self.record(|notes| self.read(notes, term, dtype))
    }

    /// Any element-wise operation, with NumPy's promotion.
    pub fn apply(&self, op: Op, terms: &[Term<'_, '_>]) -> Traced<'_> {
        self.record(|notes| {
            let types: Vec<_> = terms.iter().map(|&term| self.type_of(notes, term)).collect::<Result<_>>()?;
            let signature = op.resolve(&types)?;
            let op = match (op, terms.last()) {
                (Op::Power, Some(&Term::Captured(exponent))) => simplify_power(exponent, signature.output)?,
                _ => op,
            };
            let read = |(&term, dtype): (&Term<'_, '_>, DType)| self.read(notes, term, dtype);
            let operands = terms.iter().zip(signature.inputs).map(read).collect::<Result<Vec<_>>>()?;
            let values: Vec<_> = operands.iter().take(op.arity()).map(|operand| operand.value).collect();
            joined(op.lower(&mut notes.builder, &values), signature.output, &operands)
        })
    }

    /// `a * b + c` on real floats, with one rounding.
    pub fn multiply_add(&self, terms: [Term<'_, '_>; 3]) -> Traced<'_> {
        self.record(|notes| {
            let types: Vec<_> = terms.iter().map(|&term| self.type_of(notes, term)).collect::<Result<_>>()?;
            let dtype = crate::result_type(&types);
            if !dtype.is_float() {
                return Err(Error::new(ErrorKind::Type, format!("multiply_add takes real floats, not {dtype}")));
            }
            let operands = terms.iter().map(|&term| self.read(notes, term, dtype)).collect::<Result<Vec<_>>>()?;
            let registers: Vec<_> = operands.iter().flat_map(|operand| operand.value.parts()).collect();
            joined(Value::Real(notes.builder.apply(Primitive::MultiplyAdd, &registers)), dtype, &operands)
        })
    }

    pub(super) fn note(&self, number: usize) -> Note {
        self.notes.borrow().values[number].clone()
    }

    /// Adds a value. After a fault it is a stand-in, which no rule will run.
    fn record(&self, make: impl FnOnce(&mut Notes) -> Result<Note>) -> Traced<'_> {
        let notes = &mut *self.notes.borrow_mut();
        let made = if notes.has_ended { Err(stray()) } else { make(notes) };
        let note = made.unwrap_or_else(|fault| {
            notes.fault.get_or_insert(fault);
            notes.literal(Scalar::zero(DType::Float64))
        });
        notes.values.push(note);
        Traced { trace: self, number: notes.values.len() - 1 }
    }

    fn own<'n>(&self, notes: &'n Notes, traced: Traced<'_>) -> Result<&'n Note> {
        if std::ptr::eq(self, traced.trace) { Ok(&notes.values[traced.number]) } else { Err(stray()) }
    }

    fn type_of(&self, notes: &Notes, term: Term<'_, '_>) -> Result<OperandType> {
        Ok(match term {
            Term::Traced(traced) => OperandType::Typed(self.own(notes, traced)?.dtype),
            Term::Captured(operand) => operand.operand_type(),
            Term::Literal(number) => Number::Float(number).operand_type(),
        })
    }

    fn read(&self, notes: &mut Notes, term: Term<'_, '_>, dtype: DType) -> Result<Note> {
        let note = match term {
            Term::Traced(traced) => self.own(notes, traced)?.clone(),
            Term::Literal(number) => notes.literal(Scalar::new(number)),
            Term::Captured(Operand::Array(array)) => {
                check_shape("a captured array", array.shape(), &self.shape)?;
                notes.capture(&array.pinned()?)?
            }
            Term::Captured(Operand::Scalar(scalar)) => notes.capture(&Array::from_scalar(scalar.cast(dtype)))?,
            Term::Captured(Operand::Number(number)) => {
                notes.capture(&Array::from_scalar(Scalar::from_number(number, dtype)?))?
            }
        };
        Ok(match term {
            Term::Literal(number) if dtype.is_float() => notes.literal(Scalar::new(number).cast(dtype)),
            _ if note.dtype == dtype => note,
            _ => Note { value: notes.builder.cast(note.value, dtype), dtype, ..note },
        })
    }
}

impl Notes {
    fn input(&mut self, dtype: DType, shape: &[usize], origins: impl Iterator<Item = Origin>) -> Note {
        let value = self.builder.input(dtype);
        self.origins.extend(origins.take(value.parts().count()));
        Note { value, dtype, shape: shape.into() }
    }

    fn capture(&mut self, array: &Array) -> Result<Note> {
        let flow = if array.size() == 1 { Flow::Scalar } else { Flow::Fixed };
        Ok(self.input(array.dtype(), array.shape(), parts(array)?.into_iter().map(|part| Origin::Array(flow, part))))
    }

    fn literal(&mut self, float: Scalar) -> Note {
        let bits = float.get::<f32>().map(|single| single.to_bits().into()).or(float.get().map(f64::to_bits));
        let register = self.builder.push(float.dtype(), Instruction::Literal(bits.unwrap_or_default()));
        Note { value: Value::Real(register), dtype: float.dtype(), shape: Shape::new() }
    }
}

fn joined(value: Value, dtype: DType, operands: &[Note]) -> Result<Note> {
    let shapes: Vec<_> = operands.iter().map(|operand| operand.shape.as_slice()).collect();
    Ok(Note { value, dtype, shape: broadcast_shapes(&shapes)? })
}

fn check_shape(what: &str, shape: &[usize], state: &[usize]) -> Result<()> {
    if fits(shape, state) {
        return Ok(());
    }
    Err(Error::value(format!(
        "scan: {what} has shape {}, which does not broadcast to the state's {}. A step cannot change the shape: \
         give the first state the shape that it will have",
        tuple(shape),
        tuple(state)
    )))
}

fn stray() -> Error {
    Error::value("scan: a traced value was used outside the step that made it; return it as an output instead")
}
