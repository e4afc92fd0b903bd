//! A state for each element, carried through many steps by one kernel.

use std::fmt;

use fusewise_ops::{Body, DType, Reduction};

use crate::Bytes;

/// What a [`Column`] is to a recurrence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// One value, which is read.
    Scalar,
    /// A value for each element, which is read.
    Fixed,
    /// A value for each element, which steps read and overwrite.
    State,
    /// A value for each step, which all the elements read.
    Common,
    /// A row for each step, with a value for each element, which is read.
    Varying,
    /// A row for each step, with a value for each element, which is written.
    Stacked,
    /// A value for each step, into which its elements are folded. The reduction is not serial.
    Reduced(Reduction),
}

impl Flow {
    /// Whether each element has a value of its own.
    pub fn is_by_element(self) -> bool {
        matches!(self, Flow::Fixed | Flow::State | Flow::Varying | Flow::Stacked)
    }

    /// Whether each step has a row of its own.
    pub fn is_by_step(self) -> bool {
        matches!(self, Flow::Common | Flow::Varying | Flow::Stacked | Flow::Reduced(_))
    }
}

/// A dense array of real values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    /// The type of its values.
    pub dtype: DType,
    /// How it is used.
    pub flow: Flow,
    /// The steps of the one rule that uses it, if it is by step, and otherwise one.
    pub rows: usize,
}

/// One kind of step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// What it does to an element.
    pub body: Body,
    /// The column of each of the body's inputs, and then of each of its outputs.
    pub ports: Vec<usize>,
    /// How many steps of the course follow it. Its `n`th step has row `n` of its columns.
    pub steps: usize,
}

impl Rule {
    /// The columns that it reads.
    pub fn inputs(&self) -> &[usize] {
        &self.ports[..self.body.inputs.len()]
    }

    /// The columns that it writes.
    pub fn outputs(&self) -> &[usize] {
        &self.ports[self.body.inputs.len()..]
    }
}

/// Steps in a row that follow one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    /// The rule's number.
    pub rule: usize,
    /// At least one.
    pub steps: usize,
}

/// Independent elements that go through the same steps. Only reduced columns join them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recurrence {
    /// The number of elements.
    pub elements: usize,
    /// Everything that is read or written.
    pub columns: Vec<Column>,
    /// The kinds of step.
    pub rules: Vec<Rule>,
    /// The steps, in order.
    pub course: Vec<Stretch>,
}

impl Recurrence {
    /// The elements that a CPU keeps in cache while they step. It is a leaf of the tree of a sum, so it fixes the bits.
    pub const BLOCK: usize = 512;

    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.rules.iter().map(|rule| rule.steps).sum()
    }

    /// The reduced ones among these columns, each with its reduction.
    pub fn reduced(&self, columns: impl IntoIterator<Item = usize>) -> impl Iterator<Item = (usize, Reduction)> {
        columns.into_iter().filter_map(|number| match self.columns[number].flow {
            Flow::Reduced(reduction) => Some((number, reduction)),
            _ => None,
        })
    }

    /// What the columns with a chosen flow take, for this many elements.
    pub fn bytes(&self, elements: usize, is_chosen: impl Fn(Flow) -> bool) -> Bytes {
        let width = |flow: Flow| if flow.is_by_element() { elements as f64 } else { 1.0 };
        let chosen = self.columns.iter().filter(|column| is_chosen(column.flow));
        chosen.map(|column| Bytes(column.rows as f64 * column.dtype.size() as f64 * width(column.flow))).sum()
    }

    /// Whether any of its values is a `float64`.
    pub fn uses_float64(&self) -> bool {
        self.rules.iter().flat_map(|rule| &rule.body.instructions).any(|&(dtype, _)| dtype == DType::Float64)
    }

    /// Checks that no step can reach outside a column, and that each port has its column's dtype.
    pub fn verify(&self) -> Result<(), String> {
        let mut steps = vec![0; self.rules.len()];
        for stretch in &self.course {
            let count = steps.get_mut(stretch.rule).filter(|_| stretch.steps > 0);
            *count.ok_or("a stretch is empty, or has no rule")? += stretch.steps;
        }
        for (number, (rule, steps)) in self.rules.iter().zip(steps).enumerate() {
            let (body, fault) = (&rule.body, |what: &str| Err(format!("rule {number} {what}")));
            body.verify().or_else(|why| fault(&why.to_string()))?;
            if rule.steps != steps || rule.ports.len() != body.inputs.len() + body.outputs.len() {
                return fault("miscounts its steps or its ports");
            }
            let dtypes = body.inputs.iter().copied().chain(body.outputs.iter().map(|&output| body.dtype(output)));
            for (port, (&column, dtype)) in rule.ports.iter().zip(dtypes).enumerate() {
                let Some(column) = self.columns.get(column) else { return fault("has a port with no column") };
                let is_written = matches!(column.flow, Flow::Stacked | Flow::Reduced(_));
                let suits = column.flow == Flow::State || is_written == (port >= body.inputs.len());
                if !suits || column.dtype != dtype || column.rows != if column.flow.is_by_step() { steps } else { 1 } {
                    return fault(&format!("does not suit the column of port {port}"));
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Recurrence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, Column { dtype, flow, rows }) in self.columns.iter().enumerate() {
            writeln!(f, "column {number}: {flow:?}, {dtype}[{rows}]")?;
        }
        for (number, rule) in self.rules.iter().enumerate() {
            writeln!(f, "rule {number}: {:?} -> {:?}, {} steps", rule.inputs(), rule.outputs(), rule.steps)?;
            write!(f, "{}", rule.body)?;
        }
        Ok(())
    }
}
