//! Lists of plain numbers as arrays. Programs on tiny vectors make one at every step, and a trip through NumPy
//! would cost several times what the conversion does.

use fusewise::{Array, DType};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};
use smallvec::SmallVec;

use crate::{Object, dtypes};

/// Integers up to this size are floats too.
const LARGEST_EXACT: u64 = 1 << 53;
const DEEPEST: usize = 3;

/// NumPy converts longer lists, since it can fail for want of memory.
pub const LONGEST: usize = 1 << 18;

#[derive(Default)]
struct Literal {
    shape: SmallVec<[isize; 4]>,
    /// The depth at which numbers lie, once one has been seen.
    rank: Option<usize>,
    values: SmallVec<[f64; 16]>,
    has_float: bool,
}

/// As `numpy.array`, for a regular nest of lists and tuples of floats and modest integers that gives `float64` or
/// `int64`.
pub fn convert(sequence: &Object<'_>, dtype: Option<DType>) -> Option<Array> {
    let mut literal = Literal::default();
    matches!(dtype, None | Some(DType::Float64)).then(|| literal.read(sequence, 0))??;
    let line = match dtype.is_some() || literal.has_float {
        true => Array::from_slice(&literal.values),
        false => Array::from_slice(&literal.values.iter().map(|&value| value as i64).collect::<SmallVec<[_; 16]>>()),
    };
    if literal.shape.len() == 1 { Some(line) } else { line.reshape(&literal.shape).ok() }
}

impl Literal {
    fn read(&mut self, sequence: &Object<'_>, depth: usize) -> Option<()> {
        match sequence.cast_exact::<PyList>() {
            Ok(list) => self.read_items(list.iter(), depth),
            Err(_) => self.read_items(sequence.cast_exact::<PyTuple>().ok()?.iter(), depth),
        }
    }

    fn read_items<'py>(&mut self, items: impl ExactSizeIterator<Item = Object<'py>>, depth: usize) -> Option<()> {
        if depth == self.shape.len() && self.rank.is_none() && depth < DEEPEST && items.len() > 0 {
            self.shape.push(items.len() as isize);
            (self.shape.iter().product::<isize>() as usize <= LONGEST).then_some(())?;
        }
        (self.shape.get(depth) == Some(&(items.len() as isize))).then_some(())?;
        for item in items {
            match self.number(&item) {
                Some(value) => (*self.rank.get_or_insert(depth + 1) == depth + 1).then(|| self.values.push(value))?,
                None => self.read(&item, depth + 1)?,
            }
        }
        Some(())
    }

    #[inline]
    fn number(&mut self, item: &Object<'_>) -> Option<f64> {
        if item.is_exact_instance_of::<PyInt>() {
            return item
                .extract::<i64>()
                .ok()
                .filter(|whole| whole.unsigned_abs() <= LARGEST_EXACT)
                .map(|whole| whole as f64);
        }
        let value = match item.cast_exact::<PyFloat>() {
            Ok(float) => float.value(),
            Err(_) => dtypes::read_scalar_of(item, DType::Float64)?.get()?,
        };
        self.has_float = true;
        Some(value)
    }
}
