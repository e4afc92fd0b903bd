//! To and from compressed rows and columns, the forms that other libraries use.

use fusewise::{Array, Result, s};

use super::pattern::check_shape;
use super::structure::{Structure, check_count};
use super::{Matrix, Pattern};
use crate::elements::{append_indices, joined, signed_array};
use crate::invalid;

/// A matrix as compressed rows or columns.
#[derive(Clone, Debug)]
pub struct Compressed {
    /// The first entry of each line, and then the number of entries. SciPy calls it `indptr`.
    pub starts: Array,
    /// Where along its line each entry lies.
    pub indices: Array,
    /// The value of each entry.
    pub values: Array,
}

impl Compressed {
    /// Its lines as the rows of this shape, perhaps unsorted, and their values. Later entries are spare room.
    fn checked(&self, shape: [usize; 2], index_name: &str) -> Result<(Structure, Array)> {
        check_shape(shape)?;
        let (count, values) = (self.indices.size(), self.values.shape());
        check_count(count, "entries")?;
        if self.indices.shape() != [count] || values != [count] {
            let indices = self.indices.shape();
            return Err(invalid(format!("indices of shape {indices:?} do not go with values of shape {values:?}")));
        } else if self.starts.size() != shape[0] + 1 {
            let (found, needed) = (self.starts.size(), shape[0] + 1);
            return Err(invalid(format!("the index pointer has {found} elements, but the shape needs {needed}")));
        }
        let (mut starts, mut columns) = (Vec::new(), Vec::new());
        append_indices(&mut starts, &self.starts, count + 1, "pointer")?;
        if starts[0] != 0 || !starts.is_sorted() {
            return Err(invalid("the index pointer must start at 0 and never decrease"));
        }
        let used = starts[shape[0]] as usize;
        append_indices(&mut columns, &self.indices.slice(s![..used])?, shape[1], index_name)?;
        Ok((Structure { shape, starts, columns }, self.values.slice(s![..used])?))
    }
}

impl Matrix {
    /// A copy of compressed rows. They need not be sorted, and entries at one position are added.
    pub fn from_rows(shape: [usize; 2], rows: &Compressed) -> Result<Matrix> {
        let (structure, values) = rows.checked(shape, "column")?;
        let pattern = match structure.is_canonical() {
            true => Pattern::of_structure(structure),
            false => Pattern::of_positions(shape, structure.row_numbers()?, structure.columns, [values.size()]),
        };
        pattern?.assemble(&[&values])
    }

    /// As [`Matrix::from_rows`], from compressed columns.
    pub fn from_columns(shape: [usize; 2], columns: &Compressed) -> Result<Matrix> {
        let (transposed, values) = columns.checked([shape[1], shape[0]], "row")?;
        Matrix::from_transposed(&transposed, &values)
    }

    pub(super) fn from_transposed(structure: &Structure, values: &Array) -> Result<Matrix> {
        let shape = [structure.shape[1], structure.shape[0]];
        Pattern::of_positions(shape, joined(&[&structure.columns], 0)?, structure.row_numbers()?, [values.size()])?
            .assemble(&[values])
    }

    /// A copy as sorted rows with `int32` indices. It has every entry of the pattern, even one whose value is zero.
    pub fn to_rows(&self) -> Result<Compressed> {
        let Structure { starts, columns, .. } = self.structure();
        Ok(Compressed { starts: signed_array(starts)?, indices: signed_array(columns)?, values: self.entry_values()? })
    }
}
