//! From traces to a [`Recurrence`] over dense real columns, and from the columns that it wrote back to arrays.

use fusewise_ir::{Column, Flow, Recurrence, Shape, Stretch};
use fusewise_ops::{Body, Instruction, Register};

use super::trace::{Note, Origin, fits, parts};
use super::{Output, Scan, Scanned, Step, Term, Trace, Traced};
use crate::array::checked_bytes;
use crate::error::tuple;
use crate::routines::widened;
use crate::{Array, DType, Error, ErrorKind, Index, Order, Reduction, Result, Scalar, zeros};

/// A step that has been traced.
pub(super) struct Rule {
    /// Its outputs are the parts of the state that change, and then those of the step's outputs.
    body: Body,
    origins: Vec<Origin>,
    changed: Vec<usize>,
    outputs: Vec<Kept>,
    /// The rows of each input.
    lengths: Vec<usize>,
}

/// What an output is at one step.
struct Kept {
    dtype: DType,
    shape: Shape,
    reduction: Option<Reduction>,
}

impl Rule {
    pub fn new<'t>(scan: &Scan, trace: &'t Trace, step: &Step<'t>) -> Result<Rule> {
        trace.check()?;
        if step.state.len() != scan.state.len() || trace.shape != scan.shape {
            let (theirs, ours) = (step.state.len(), scan.state.len());
            return Err(Error::value(format!(
                "scan: the step gives a state of {theirs} parts, but takes one of {ours}"
            )));
        }
        let note = |value: Traced<'t>| trace.note(trace.convert(value.into(), value.dtype()).number);
        let (mut registers, mut changed, mut outputs, mut part) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (number, (before, &after)) in trace.state().into_iter().zip(&step.state).enumerate() {
            let (before, after) = (note(before), note(after));
            trace.check()?;
            check_unchanged(number, &before, &after)?;
            for (before, after) in before.value.parts().zip(after.value.parts()) {
                if before != after {
                    registers.push(after);
                    changed.push(part);
                }
                part += 1;
            }
        }
        for output in &step.outputs {
            let Note { value, dtype, .. } = note(terms(trace, output)?);
            registers.extend(value.parts());
            outputs.push(Kept { dtype, shape: output.value.shape(), reduction: output.reduction });
        }
        trace.check()?;
        let notes = &mut *trace.notes.borrow_mut();
        if std::mem::replace(&mut notes.has_ended, true) {
            return Err(Error::value("scan: this trace has been made into a rule already"));
        }
        let (body, origins) =
            without_unread_inputs(std::mem::take(&mut notes.builder).finish(&registers), &notes.origins);
        notes.origins.clear();
        Ok(Rule { body, origins, changed, outputs, lengths: trace.lengths.clone() })
    }
}

fn check_unchanged(number: usize, before: &Note, after: &Note) -> Result<()> {
    let (from, to) = (before.dtype, after.dtype);
    if from != to {
        let advice = format!("give the first state as {to}, or convert the result with astype");
        let message = format!("scan: the step changes part {number} of the state from {from} to {to}: {advice}");
        return Err(Error::new(ErrorKind::Type, message));
    } else if !fits(&after.shape, &before.shape) {
        let (from, to) = (tuple(&before.shape), tuple(&after.shape));
        return Err(Error::value(format!(
            "scan: the step changes the shape of part {number} of the state from {from} to {to}: give it that shape at first"
        )));
    }
    Ok(())
}

/// What each element brings to an output. Those that only repeat a smaller value bring nothing to its sum.
fn terms<'t>(trace: &'t Trace, &Output { value, reduction }: &Output<'t>) -> Result<Traced<'t>> {
    let (dtype, shape, whole) = (value.dtype(), value.shape(), occupied(&trace.shape));
    match reduction {
        Some(Reduction::Sum) if shape.iter().product::<usize>() != whole.iter().product::<usize>() => {
            let (counts, zero) = (zeros(&whole, DType::Bool)?, Scalar::zero(widened(dtype)));
            if !shape.contains(&0) {
                unbroadcast(&counts, 0, &shape)?.assign(true)?;
            }
            Ok(trace.capture(&counts).select(value, Term::Captured(zero.into())))
        }
        Some(Reduction::Sum) => Ok(value.astype(widened(dtype))),
        Some(extreme) if dtype.is_complex() || shape.contains(&0) => {
            let what = if dtype.is_complex() { "complex numbers" } else { "no elements" };
            Err(Error::value(format!("scan: an output cannot be the {} of {what}", extreme.name())))
        }
        _ => Ok(value),
    }
}

/// An axis with no elements gets a stand-in, since values that lack that axis, such as a counter, must still step.
fn occupied(shape: &[usize]) -> Shape {
    shape.iter().map(|&length| length.max(1)).collect()
}

/// The view of an array that has `shape` after its first `kept` axes, where the array only repeats that.
fn unbroadcast(array: &Array, kept: usize, shape: &[usize]) -> Result<Array> {
    let dropped = vec![Index::At(0); array.rank() - kept - shape.len()];
    let rest = shape.iter().map(|&length| Index::from(..length));
    array.slice(&vec![Index::from(..); kept].into_iter().chain(dropped).chain(rest).collect::<Vec<_>>())
}

fn interleaved(real: &Array, imaginary: &Array, dtype: DType) -> Result<Array> {
    let whole = Array::empty(real.shape(), dtype)?;
    whole.real().assign(real)?;
    whole.imag()?.assign(imaginary)?;
    Ok(whole)
}

fn without_unread_inputs(mut body: Body, origins: &[Origin]) -> (Body, Vec<Origin>) {
    let (mut inputs, mut read) = (Vec::new(), Vec::new());
    for (dtype, instruction) in &mut body.instructions {
        if let Instruction::Input(input) = instruction {
            read.push(origins[*input as usize].clone());
            *input = inputs.len() as u32;
            inputs.push(*dtype);
        }
    }
    (Body { inputs, ..body }, read)
}

/// A scan as back ends see it. The real parts of the state are its first columns.
pub(super) struct Lowered {
    pub recurrence: Recurrence,
    /// What each column starts as, unless it is an output. It broadcasts to the column.
    sources: Vec<Option<Array>>,
    shape: Shape,
    /// For each of the scan's rules, the steps that follow it and the column of its first output.
    outputs: Vec<(usize, usize)>,
}

impl Lowered {
    pub fn new(scan: &Scan) -> Result<Lowered> {
        let mut steps = vec![0usize; scan.rules.len()];
        for &Stretch { rule, steps: more } in &scan.course {
            let unknown = || Error::value(format!("scan: there is no rule {rule}, but only {}", scan.rules.len()));
            let count = steps.get_mut(rule).ok_or_else(unknown)?;
            *count = count.saturating_add(more);
        }
        let shape = occupied(&scan.shape);
        let recurrence = Recurrence { elements: checked_bytes(&shape, DType::Bool)?, ..Recurrence::default() };
        let mut lowered = Lowered { recurrence, sources: Vec::new(), shape, outputs: Vec::new() };
        for array in &scan.state {
            for part in parts(array)? {
                lowered.add(Column { dtype: part.dtype(), flow: Flow::State, rows: 1 }, Some(part))?;
            }
        }
        let numbers = scan.rules.iter().zip(steps).map(|(rule, steps)| lowered.add_rule(rule, steps));
        let numbers = numbers.collect::<Result<Vec<_>>>()?;
        let renumbered = |stretch: &Stretch| Some(Stretch { rule: numbers[stretch.rule]?, ..*stretch });
        lowered.recurrence.course = scan.course.iter().filter_map(renumbered).collect();
        lowered.recurrence.verify().map_err(Error::internal)?;
        Ok(lowered)
    }

    fn add(&mut self, column: Column, source: Option<Array>) -> Result<usize> {
        checked_bytes(&self.shape_of(column), column.dtype)?;
        let is_twin = |(known, theirs): (&Column, &Option<Array>)| {
            *known == column
                && theirs.as_ref().zip(source.as_ref()).is_some_and(|(theirs, ours)| theirs.same_version(ours))
        };
        let twin =
            (column.flow == Flow::Fixed).then(|| self.recurrence.columns.iter().zip(&self.sources).position(is_twin));
        Ok(twin.flatten().unwrap_or_else(|| {
            self.recurrence.columns.push(column);
            self.sources.push(source);
            self.sources.len() - 1
        }))
    }

    /// Gives the rule's number in the recurrence, unless it would do nothing there.
    fn add_rule(&mut self, rule: &Rule, steps: usize) -> Result<Option<usize>> {
        if let Some(length) = rule.lengths.iter().find(|&&length| length != steps) {
            return Err(Error::value(format!(
                "scan: an input has {length} rows, but there are {steps} steps to read them"
            )));
        }
        let first_output = self.sources.len();
        self.outputs.push((steps, first_output));
        if steps == 0 || rule.body.outputs.is_empty() {
            return Ok(None);
        }
        for Kept { dtype, reduction, .. } in &rule.outputs {
            let column =
                Column { dtype: dtype.component(), flow: reduction.map_or(Flow::Stacked, Flow::Reduced), rows: steps };
            (0..=usize::from(dtype.is_complex())).try_for_each(|_| self.add(column, None).map(drop))?;
        }
        let written = rule.changed.iter().copied().chain(first_output..self.sources.len());
        let read = rule.origins.iter().map(|origin| match origin {
            Origin::State(part) => Ok(*part),
            Origin::Array(flow, array) => {
                let rows = if flow.is_by_step() { steps } else { 1 };
                self.add(Column { dtype: array.dtype(), flow: *flow, rows }, Some(array.clone()))
            }
        });
        let (body, read) = with_distinct_inputs(&rule.body, &read.collect::<Result<Vec<_>>>()?);
        self.recurrence.rules.push(fusewise_ir::Rule { body, ports: read.into_iter().chain(written).collect(), steps });
        Ok(Some(self.recurrence.rules.len() - 1))
    }

    pub fn shape_of(&self, column: Column) -> Shape {
        let elements = self.shape.iter().copied().filter(|_| column.flow.is_by_element());
        column.flow.is_by_step().then_some(column.rows).into_iter().chain(elements).collect()
    }

    /// What each column starts as, densely, unless it is an output. These may not have been computed.
    pub fn dense_sources(&self) -> Result<Vec<Option<Array>>> {
        let dense = |column: &Column, source: &Array| match column.flow.is_by_element() {
            _ if source.size() == 0 => zeros(&self.shape_of(*column), column.dtype),
            true => source.broadcast_to(&self.shape_of(*column))?.copy_as(Order::C),
            false => source.copy_as(Order::C),
        };
        let sources = self.recurrence.columns.iter().zip(&self.sources);
        sources.map(|(column, source)| source.as_ref().map(|source| dense(column, source)).transpose()).collect()
    }

    /// `written` has an array for each column of the state and of an output.
    pub fn results(&self, scan: &Scan, written: Vec<Option<Array>>) -> Result<Scanned> {
        let take = |column: &mut usize, dtype: DType| {
            let mut next = || {
                *column += 1;
                written[*column - 1].clone().ok_or_else(|| Error::internal("a column of a scan was not written"))
            };
            if dtype.is_complex() { interleaved(&next()?, &next()?, dtype) } else { next() }
        };
        let shrunk = |array: Array, kept: usize, shape: &[usize]| match array.shape()[kept..] == *shape {
            true => Ok(array),
            false => unbroadcast(&array, kept, shape)?.copy(),
        };
        let mut column = 0;
        let state = scan.state.iter().map(|first| shrunk(take(&mut column, first.dtype())?, 0, first.shape()));
        let outputs = scan.rules.iter().zip(&self.outputs).map(|(rule, &(steps, mut column))| {
            let output = |Kept { dtype, shape, reduction }: &Kept| {
                let shape = if reduction.is_some() { &[][..] } else { shape };
                if steps == 0 {
                    zeros(&[&[0], shape].concat(), *dtype)
                } else {
                    shrunk(take(&mut column, *dtype)?, 1, shape)
                }
            };
            rule.outputs.iter().map(output).collect()
        });
        Ok(Scanned { state: state.collect::<Result<_>>()?, outputs: outputs.collect::<Result<_>>()? })
    }
}

/// The same body with one input for each distinct column, and those columns. Work on a twin is then done once.
fn with_distinct_inputs(body: &Body, columns: &[usize]) -> (Body, Vec<usize>) {
    let (mut builder, mut inputs) = (fusewise_ops::Builder::default(), Vec::<(usize, Register)>::new());
    let mut names: Vec<Register> = Vec::new();
    for &(dtype, instruction) in &body.instructions {
        names.push(match instruction {
            Instruction::Input(input) => {
                let column = columns[input as usize];
                if inputs.iter().all(|known| known.0 != column) {
                    inputs.extend(builder.input(dtype).parts().map(|register| (column, register)));
                }
                inputs.iter().find(|known| known.0 == column).expect("it has just been added").1
            }
            _ => builder.push(dtype, instruction.renamed(|register| names[register.index()])),
        });
    }
    let outputs: Vec<_> = body.outputs.iter().map(|output| names[output.index()]).collect();
    (builder.finish(&outputs), inputs.into_iter().map(|input| input.0).collect())
}
