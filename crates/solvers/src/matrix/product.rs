//! The product with a vector, as lazy array operations. The terms of a row are added from left to right.

use std::borrow::Cow;
use std::ops::Range;

use fusewise::{Array, IndexMode, Over, Reduction, Result, Scalar, s, zeros};

use super::Matrix;
use super::format::Block;
use crate::invalid;

/// One diagonal of a matrix. Where it runs outside the matrix it meets zeros, so its values there do not matter.
#[derive(Clone, Debug)]
pub(super) struct Diagonal {
    /// Column minus row.
    pub offset: isize,
    pub coefficients: Coefficients,
}

/// A value for each row.
#[derive(Clone, Debug)]
pub(super) enum Coefficients {
    Listed(Array),
    Constant(Scalar),
    /// One value times ones and zeros, as a uniform grid has between its walls. Those are `float32`, which vector units
    /// widen more quickly than bytes.
    Masked(Scalar, Array),
}

impl Coefficients {
    fn times(&self, rows: Range<usize>, vector: &Array) -> Result<Array> {
        match self {
            Coefficients::Listed(values) => values.slice(s![rows])? * vector,
            Coefficients::Constant(value) => vector * *value,
            Coefficients::Masked(value, mask) => (vector * *value)? * mask.slice(s![rows])?,
        }
    }
}

impl Matrix {
    /// Its product with a line, which is recorded unless it is small.
    pub fn product(&self, vector: &Array) -> Result<Array> {
        self.product_with(vector, || self.diagonals().map(Cow::Owned))
    }

    /// The diagonals that it stores, as they lie.
    pub(super) fn diagonals(&self) -> Result<Vec<Diagonal>> {
        let Block::Diagonals(offsets) = &self.pattern.storage.block else { return Ok(Vec::new()) };
        let listed =
            |(number, &offset)| Ok(Diagonal { offset, coefficients: Coefficients::Listed(self.line(number)?) });
        offsets.iter().enumerate().map(listed).collect()
    }

    fn line(&self, number: usize) -> Result<Array> {
        self.values.slice(s![self.pattern.storage.line(number)])
    }

    pub(super) fn product_with<'a>(
        &self,
        vector: &Array,
        diagonals: impl FnOnce() -> Result<Cow<'a, [Diagonal]>>,
    ) -> Result<Array> {
        let (storage, [rows, columns]) = (&self.pattern.storage, self.pattern.shape());
        if vector.shape() != [columns] {
            let shape = vector.shape();
            return Err(invalid(format!(
                "a matrix with {columns} columns cannot multiply a vector of shape {shape:?}"
            )));
        }
        let dtype = self.values.dtype().promote(vector.dtype());
        // Memory that others can write would be copied anew for each term.
        let vector =
            &if vector.is_shared() || vector.dtype() != dtype { vector.astype(dtype)? } else { vector.clone() };
        if let Some(product) = self.product_at_once(vector)? {
            return Ok(product);
        }
        let fetched = |columns: &Array| vector.take(columns, None, IndexMode::Raise);
        let sums = match storage.block {
            Block::Diagonals(_) => shifted_sum(&diagonals()?, vector, rows)?,
            Block::NarrowRows(_) => {
                let ranks = storage.block_columns.iter().enumerate();
                total(ranks.map(|(rank, columns)| self.line(rank)? * fetched(columns)?))?
            }
            Block::WideRows(width) => {
                let terms = (self.values.slice(s![..rows * width])? * fetched(&storage.block_columns[0])?)?;
                Some(terms.reshape(&[rows as isize, width as isize])?.sum(Over::axes(&[1]))?)
            }
        };
        let sums = sums.map_or_else(|| zeros(&[rows], dtype), Ok)?;
        if !storage.loose().is_empty() {
            let terms = (self.values.slice(s![storage.loose()])? * fetched(&storage.loose_columns)?)?;
            sums.pick(&[(&storage.loose_rows).into()])?.accumulate(Reduction::Sum, &terms)?;
        }
        Ok(sums)
    }
}

/// Each diagonal times a slice of the vector, which is padded with zeros. The planner need not store the padding.
///
/// A diagonal that is far from the main one, as coupled equations have, is read only where it lies within the matrix.
fn shifted_sum(diagonals: &[Diagonal], vector: &Array, rows: usize) -> Result<Option<Array>> {
    let Some((first, last)) = diagonals.first().zip(diagonals.last()) else { return Ok(None) };
    let before = first.offset.min(0).unsigned_abs();
    let padded = padded(vector, before, before + vector.size().max(rows.saturating_add_signed(last.offset)))?;
    total(diagonals.iter().map(|&Diagonal { offset, ref coefficients }| {
        let inside = offset.min(0).unsigned_abs()..rows.min(vector.size().saturating_add_signed(-offset));
        if inside.len() >= rows - rows / 8 {
            let start = before.saturating_add_signed(offset);
            return coefficients.times(0..rows, &padded.slice(s![start..start + rows])?);
        }
        let met = vector.slice(s![offset.max(0).unsigned_abs()..inside.end.saturating_add_signed(offset)])?;
        self::padded(&coefficients.times(inside.clone(), &met)?, inside.start, rows)
    }))
}

fn padded(line: &Array, before: usize, length: usize) -> Result<Array> {
    let padded = zeros(&[length], line.dtype())?;
    padded.slice(s![before..before + line.size()])?.assign(line)?;
    Ok(padded)
}

fn total(mut terms: impl Iterator<Item = Result<Array>>) -> Result<Option<Array>> {
    terms.next().map(|first| terms.try_fold(first?, |sum, term| sum + term?)).transpose()
}
