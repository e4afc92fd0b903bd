//! Assembly from triplets.

use std::sync::Arc;

use fusewise::{Array, DType, Reduction, Result, try_vec, zeros};

use super::format::Block;
use super::storage::Storage;
use super::structure::{Structure, check_count};
use super::{Format, Matrix};
use crate::elements::{append_indices, index_array, signed_array};
use crate::invalid;
use crate::operator::inexact;

/// The positions of a list of triplets, checked, sorted and laid out once, so that each assembly is one scatter.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub(super) storage: Arc<Storage>,
    /// For each part of the list, where each of its values is added.
    parts: Vec<Array>,
}

impl Pattern {
    /// The list comes in parts, each a line of rows and a line of columns. Positions may repeat, in any order.
    pub fn new(shape: [usize; 2], parts: &[(&Array, &Array)]) -> Result<Pattern> {
        check_shape(shape)?;
        let count = parts.iter().fold(0usize, |count, (rows, _)| count.saturating_add(rows.size()));
        check_count(count, "triplets")?;
        let (mut rows, mut columns) = (try_vec(count)?, try_vec(count)?);
        for (part_rows, part_columns) in parts {
            check_lengths(part_rows, part_columns)?;
            append_indices(&mut rows, part_rows, shape[0], "row")?;
            append_indices(&mut columns, part_columns, shape[1], "column")?;
        }
        Pattern::of_positions(shape, rows, columns, parts.iter().map(|(rows, _)| rows.size()))
    }

    /// The positions must lie within the shape, and the parts' lengths add up to theirs.
    pub(super) fn of_positions(
        shape: [usize; 2],
        rows: Vec<u32>,
        mut columns: Vec<u32>,
        lengths: impl IntoIterator<Item = usize>,
    ) -> Result<Pattern> {
        check_count(rows.len(), "triplets")?;
        let (storage, slots) = Storage::new(Structure::of_positions(shape, &rows, &columns)?)?;
        for (row, column) in rows.into_iter().zip(&mut columns) {
            *column = slots[storage.structure.find(row as usize, *column).expect("every position is an entry")];
        }
        let mut rest = columns.as_slice();
        let parts = lengths.into_iter().map(|length| index_array(rest.split_off(..length).unwrap_or_default()));
        Ok(Pattern { storage: Arc::new(storage), parts: parts.collect::<Result<_>>()? })
    }

    /// One triplet for each entry.
    pub(super) fn of_structure(structure: Structure) -> Result<Pattern> {
        let (storage, slots) = Storage::new(structure)?;
        Ok(Pattern { storage: Arc::new(storage), parts: vec![index_array(&slots)?] })
    }

    /// The rows and columns of its matrices.
    pub fn shape(&self) -> [usize; 2] {
        self.storage.structure.shape
    }

    /// The number of distinct positions.
    pub fn entries(&self) -> usize {
        self.storage.structure.columns.len()
    }

    /// The row and the column of each entry, as `int32`, sorted by row and then by column.
    pub fn positions(&self) -> Result<[Array; 2]> {
        let structure = &self.storage.structure;
        Ok([signed_array(&structure.row_numbers()?)?, signed_array(&structure.columns)?])
    }

    /// How its matrices are stored.
    pub fn format(&self) -> Format {
        if matches!(self.storage.block, Block::Diagonals(_)) { Format::Diagonals } else { Format::Rows }
    }

    /// The matrix with these values, where those at one position are added in order. Each part has a line of values,
    /// or a single one with no axes. Values that are pending are computed inside the scatter.
    pub fn assemble(&self, values: &[&Array]) -> Result<Matrix> {
        if values.len() != self.parts.len() {
            let (ours, theirs) = (self.parts.len(), values.len());
            return Err(invalid(format!("the pattern has {ours} parts, but the values have {theirs}")));
        }
        for (slots, values) in self.parts.iter().zip(values) {
            if values.rank() > 0 && values.shape() != slots.shape() {
                let (count, shape) = (slots.size(), values.shape());
                return Err(invalid(format!("there are {count} positions, but their values have shape {shape:?}")));
            }
        }
        let dtype = values.iter().fold(DType::Bool, |dtype, values| dtype.promote(values.dtype()));
        let sums = zeros(&[self.storage.loose().end + 1], inexact(dtype, dtype))?;
        for (slots, &values) in self.parts.iter().zip(values) {
            sums.pick(&[slots.into()])?.accumulate(Reduction::Sum, values)?;
        }
        Ok(Matrix::new(self.clone(), sums))
    }
}

pub(super) fn check_lengths(rows: &Array, columns: &Array) -> Result<()> {
    match (rows.size(), columns.size()) {
        (rows, columns) if rows == columns => Ok(()),
        (rows, columns) => Err(invalid(format!("there are {rows} row indices but {columns} column indices"))),
    }
}

pub(super) fn check_shape([rows, columns]: [usize; 2]) -> Result<()> {
    check_count(rows, "rows").and(check_count(columns, "columns"))
}
