//! Incomplete factorisation with no fill. Each row waits for earlier ones, so this runs on one CPU thread.

use fusewise::{Array, Complex, DType, Element, Result, try_vec};
use num_complex::ComplexFloat;

use super::{check_length, order};
use crate::elements::{collected, heed_interrupts, joined, read, rewritten};
use crate::matrix::Structure;
use crate::{Matrix, Operator, invalid};

/// ILU(0): triangular factors that have entries only where the matrix has. For a symmetric matrix their product is
/// symmetric, and is that of the incomplete Cholesky factors, so it suits [`cg`](crate::cg) too.
#[derive(Clone, Debug)]
pub struct IncompleteLu {
    dtype: DType,
    factors: AnyFactors,
}

#[derive(Clone, Debug)]
enum AnyFactors {
    Real(Factors<f64>),
    Complex(Factors<Complex<f64>>),
}

/// `L D U`, where both triangles have ones on the diagonal.
#[derive(Clone, Debug)]
struct Factors<T> {
    lower: Triangle<T>,
    inverse_pivots: Vec<T>,
    upper: Triangle<T>,
}

/// The entries off the diagonal, in the order that a solve reads them. The nearest to the diagonal comes last in its
/// row, since it waits for the row just before.
#[derive(Clone, Debug)]
struct Triangle<T> {
    lengths: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl IncompleteLu {
    /// Fails if a pivot is zero or is not finite.
    pub fn new(matrix: &Matrix) -> Result<IncompleteLu> {
        order(matrix)?;
        let (structure, values) = (matrix.structure(), matrix.entry_values()?);
        let factors = match values.dtype().is_complex() {
            false => AnyFactors::Real(Factors::new(structure, read(&values, |values| joined(&[values], 0))??)?),
            true => AnyFactors::Complex(Factors::new(structure, read(&values, |values| joined(&[values], 0))??)?),
        };
        Ok(IncompleteLu { dtype: values.dtype(), factors })
    }
}

impl Operator for IncompleteLu {
    fn shape(&self) -> [usize; 2] {
        match &self.factors {
            AnyFactors::Real(factors) => [factors.inverse_pivots.len(); 2],
            AnyFactors::Complex(factors) => [factors.inverse_pivots.len(); 2],
        }
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn apply(&self, vector: &Array) -> Result<Array> {
        check_length(vector, self.shape()[0])?;
        let solved = match &self.factors {
            AnyFactors::Complex(factors) => factors.solved(vector),
            AnyFactors::Real(factors) if vector.dtype().is_complex() => {
                factors.solved(&vector.real())? + (factors.solved(&vector.imag()?)? * Complex::I)?
            }
            AnyFactors::Real(factors) => factors.solved(vector),
        }?;
        let dtype = self.dtype.promote(vector.dtype());
        if solved.dtype() == dtype { Ok(solved) } else { solved.astype(dtype) }
    }
}

impl<T: ComplexFloat + Element> Factors<T> {
    fn new(structure: &Structure, mut values: Vec<T>) -> Result<Factors<T>> {
        let (order, columns) = (structure.shape[0], &structure.columns);
        let (mut pivots, mut inverse_pivots) = (try_vec::<usize>(order)?, try_vec::<T>(order)?);
        // For each column, its entry in the latest row that has one.
        let mut latest = collected(order, std::iter::repeat_n(usize::MAX, order))?;
        for row in 0..order {
            heed_interrupts(row)?;
            let refusal = |fault| invalid(format!("the incomplete factorisation's pivot in row {row} is {fault}"));
            let (entries, pivot) =
                (structure.entries(row), structure.find(row, row as u32).ok_or_else(|| refusal("zero"))?);
            entries.clone().for_each(|entry| latest[columns[entry] as usize] = entry);
            for entry in entries.start..pivot {
                let earlier = columns[entry] as usize;
                let factor = values[entry] * inverse_pivots[earlier];
                values[entry] = factor;
                for above in pivots[earlier] + 1..structure.entries(earlier).end {
                    let target = latest[columns[above] as usize];
                    if entries.contains(&target) {
                        values[target] = values[target] - factor * values[above];
                    }
                }
            }
            let inverse = values[pivot].recip();
            if !values[pivot].is_finite() || !inverse.is_finite() {
                return Err(refusal(if values[pivot].is_finite() { "zero" } else { "not finite" }));
            }
            pivots.push(pivot);
            inverse_pivots.push(inverse);
        }

        let below = pivots.iter().enumerate().map(|(row, pivot)| pivot - structure.entries(row).start).sum();
        let (mut lower, mut upper) =
            (Triangle::new(order, below)?, Triangle::new(order, columns.len() - order - below)?);
        for (row, &pivot) in pivots.iter().enumerate() {
            lower.push((structure.entries(row).start..pivot).map(|entry| (columns[entry], values[entry])));
        }
        for (row, &pivot) in pivots.iter().enumerate().rev() {
            let entries = (pivot + 1..structure.entries(row).end).rev();
            upper.push(entries.map(|entry| (columns[entry], values[entry] * inverse_pivots[row])));
        }
        Ok(Factors { lower, inverse_pivots, upper })
    }

    fn solved(&self, vector: &Array) -> Result<Array> {
        let _span = fusewise::trace::span(fusewise::trace::Activity::Computation, "triangular solves");
        rewritten(vector.copy()?, |x: &mut [T]| {
            self.lower.substitute(x, 0..x.len(), |_, value| value);
            self.upper.substitute(x, (0..x.len()).rev(), |row, value| value * self.inverse_pivots[row]);
        })
    }
}

impl<T: ComplexFloat> Triangle<T> {
    fn new(rows: usize, entries: usize) -> Result<Triangle<T>> {
        Ok(Triangle { lengths: try_vec(rows)?, columns: try_vec(entries)?, values: try_vec(entries)? })
    }

    fn push(&mut self, row: impl ExactSizeIterator<Item = (u32, T)>) {
        self.lengths.push(row.len() as u32);
        for (column, value) in row {
            self.columns.push(column);
            self.values.push(value);
        }
    }

    /// Solves in place. `start` turns a row's element of `x` into its right-hand side.
    fn substitute(&self, x: &mut [T], rows: impl Iterator<Item = usize>, start: impl Fn(usize, T) -> T) {
        let mut first = 0;
        for (row, &length) in rows.zip(&self.lengths) {
            let entries = first..first + length as usize;
            first = entries.end;
            let terms = self.columns[entries.clone()].iter().zip(&self.values[entries]);
            x[row] = terms.fold(start(row, x[row]), |rest, (&column, &value)| rest - value * x[column as usize]);
        }
    }
}
