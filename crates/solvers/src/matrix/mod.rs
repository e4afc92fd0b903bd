//! Sparse matrices.

mod compact;
mod composition;
mod compressed;
mod format;
mod immediate;
mod pattern;
mod product;
mod storage;
mod structure;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use fusewise::{Array, DType, IndexMode, Operand, Result, s};

pub use compressed::Compressed;
use format::Block;
pub use format::Format;
pub use pattern::Pattern;
use pattern::check_lengths;
use product::Diagonal;
pub(crate) use structure::Structure;

use crate::elements::{append_indices, index_array, joined, read};
use crate::invalid;

/// An immutable sparse matrix of floats or complex numbers. Its values are an array, and may be pending.
#[derive(Clone, Debug)]
pub struct Matrix {
    pattern: Pattern,
    values: Array,
    /// Its diagonals in the form that takes least traffic, once a solver has asked for that.
    compacted: OnceLock<Vec<Diagonal>>,
    /// Its values in the order of its structure, once a small product has needed them.
    by_entry: OnceLock<Array>,
}

impl Matrix {
    fn new(pattern: Pattern, values: Array) -> Matrix {
        Matrix { pattern, values, compacted: OnceLock::new(), by_entry: OnceLock::new() }
    }

    /// What it was assembled on.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// Its main diagonal.
    pub fn diagonal(&self) -> Result<Array> {
        let (storage, [rows, columns]) = (&self.pattern.storage, self.pattern.shape());
        if let Block::Diagonals(offsets) = &storage.block
            && let Ok(number) = offsets.binary_search(&0)
        {
            return self.values.slice(s![storage.line(number)])?.slice(s![..rows.min(columns)])?.copy();
        }
        self.values.take(storage.diagonal_slots()?, None, IndexMode::Raise)
    }

    /// Every entry times a single value.
    pub fn scaled<'a>(&self, factor: impl Into<Operand<'a>>) -> Result<Matrix> {
        let factor = factor.into();
        if !factor.shape().is_empty() {
            return Err(invalid(format!("a matrix is scaled by one value, not by shape {:?}", factor.shape())));
        }
        Ok(Matrix::new(self.pattern.clone(), (&self.values * factor)?))
    }

    /// The sum of two matrices. It is one lazy addition if their entries lie at the same positions. Otherwise it makes
    /// a new pattern.
    pub fn sum(&self, other: &Matrix) -> Result<Matrix> {
        let ((ours, theirs), shape) = ((&self.pattern.storage, &other.pattern.storage), self.pattern.shape());
        if shape != other.pattern.shape() {
            return Err(invalid(format!("cannot add matrices of shapes {shape:?} and {:?}", other.pattern.shape())));
        } else if Arc::ptr_eq(ours, theirs) || ours.block == theirs.block && ours.structure == theirs.structure {
            return Ok(Matrix::new(self.pattern.clone(), (&self.values + &other.values)?));
        }
        let both = [self.structure(), other.structure()];
        let rows = joined(&[&both[0].row_numbers()?, &both[1].row_numbers()?], 0)?;
        let columns = both.map(|structure| structure.columns.as_slice());
        Pattern::of_positions(shape, rows, joined(&columns, 0)?, columns.map(<[u32]>::len))?
            .assemble(&[&self.entry_values()?, &other.entry_values()?])
    }

    /// Its transpose, on a new pattern.
    pub fn transpose(&self) -> Result<Matrix> {
        Matrix::from_transposed(self.structure(), &self.entry_values()?)
    }

    pub(crate) fn structure(&self) -> &Structure {
        &self.pattern.storage.structure
    }

    /// The value of each entry, in the order of [`Pattern::positions`].
    pub fn entry_values(&self) -> Result<Array> {
        self.values.take(self.pattern.storage.entry_slot_array()?, None, IndexMode::Raise)
    }

    /// The elements at a line of rows and a line of columns. One that is no entry is zero.
    pub fn elements(&self, rows: &Array, columns: &Array) -> Result<Array> {
        check_lengths(rows, columns)?;
        let (storage, mut lists) = (&self.pattern.storage, [Vec::new(), Vec::new()]);
        append_indices(&mut lists[0], rows, storage.structure.shape[0], "row")?;
        append_indices(&mut lists[1], columns, storage.structure.shape[1], "column")?;
        let ([mut slots, columns], zero) = (lists, storage.loose().end as u32);
        read(storage.entry_slot_array()?, |entry_slots: &[u32]| {
            for (row, column) in slots.iter_mut().zip(columns) {
                *row = storage.structure.find(*row as usize, column).map_or(zero, |entry| entry_slots[entry]);
            }
        })?;
        self.values.take(&index_array(&slots)?, None, IndexMode::Raise)
    }

    /// The magnitude of every entry.
    pub fn abs(&self) -> Result<Matrix> {
        Ok(Matrix::new(self.pattern.clone(), self.values.abs()?))
    }
}

impl crate::Operator for Matrix {
    fn shape(&self) -> [usize; 2] {
        self.pattern.shape()
    }

    fn dtype(&self) -> DType {
        self.values.dtype()
    }

    /// As [`Matrix::product`], but the first call computes the values and looks for ways to read fewer of them.
    fn apply(&self, vector: &Array) -> Result<Array> {
        self.product_with(vector, || Ok(Cow::Borrowed(remembered(&self.compacted, || self.compact())?)))
    }
}

/// What a cell holds, made first if need be. No lock is held meanwhile, since making it may release the GIL.
fn remembered<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
