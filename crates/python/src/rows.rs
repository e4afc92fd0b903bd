//! Iteration over an array.

use std::sync::atomic::{AtomicUsize, Ordering};

use fusewise::Index;
use pyo3::prelude::*;

use crate::array::ArrayObject;
use crate::{Object, index, profiling};

const NO_AXES: &str = "iteration over a 0-d array";

/// An iterator along an array's first axis.
#[pyclass(frozen, module = "fusewise._core")]
pub struct Rows {
    array: Py<ArrayObject>,
    next: AtomicUsize,
}

impl Rows {
    pub fn of(array: &Bound<'_, ArrayObject>) -> PyResult<Rows> {
        ArrayObject::length(array, NO_AXES)?;
        Ok(Rows { array: array.clone().unbind(), next: AtomicUsize::new(0) })
    }
}

#[pymethods]
impl Rows {
    fn __iter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Object<'py>>> {
        let _call = profiling::call(py, "next");
        let (array, row) = (self.array.bind(py), self.next.fetch_add(1, Ordering::Relaxed));
        if row >= ArrayObject::length(array, NO_AXES)? {
            return Ok(None);
        }
        Ok(Some(index::select(array, &[Index::At(row as isize)])?))
    }
}
