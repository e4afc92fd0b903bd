//! Sequences.

use std::path::PathBuf;

use fusewise_mri::{Sequence, Step};
use numpy::PyArray1;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::count;
use crate::Object;
use crate::gateway::Attempt;

#[pyclass(frozen, name = "MriSequence", module = "fusewise._core")]
pub struct SequenceObject(pub Sequence);

#[pymethods]
impl SequenceObject {
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf, field_strength: Option<f64>) -> Attempt<Self> {
        Ok(SequenceObject(py.detach(|| Sequence::read_at(path, field_strength))?))
    }

    #[staticmethod]
    fn from_pypulseq(sequence: &Object<'_>) -> Attempt<Self> {
        super::pypulseq::convert(sequence).map(SequenceObject)
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> Attempt<Self> {
        Ok(SequenceObject(Sequence::from_bytes(bytes)?))
    }

    #[staticmethod]
    fn epi(field_of_view: f64, matrix: i64) -> Attempt<Self> {
        Ok(SequenceObject(Sequence::epi(field_of_view, count("the matrix", matrix)?)?))
    }

    #[staticmethod]
    fn spiral(field_of_view: f64, matrix: i64, shots: i64) -> Attempt<Self> {
        Ok(SequenceObject(Sequence::spiral(field_of_view, count("the matrix", matrix)?, count("shots", shots)?)?))
    }

    #[staticmethod]
    fn slice_selection(flip: f64, thickness: f64) -> Attempt<Self> {
        Ok(SequenceObject(Sequence::slice_selection(flip, thickness)?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    #[getter]
    fn duration(&self) -> f64 {
        self.0.duration().seconds()
    }

    #[getter]
    fn blocks(&self) -> usize {
        self.0.blocks().len()
    }

    #[getter]
    fn samples(&self) -> usize {
        self.0.sample_count()
    }

    #[getter]
    fn field_of_view(&self) -> Option<(f64, f64, f64)> {
        self.0.field_of_view.map(Into::into)
    }

    #[getter]
    fn field_strength(&self) -> f64 {
        self.0.field_strength.unwrap_or(fusewise_mri::USUAL_FIELD_STRENGTH)
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.0.warnings.clone()
    }

    /// Eight numbers for each step. The last is the receiver's phase, or NaN if no sample is taken.
    fn steps<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let mut table = Vec::new();
        for (index, Step { duration, gradient: [x, y, z], precession, b1, sample }) in self.0.steps().enumerate() {
            if index.is_multiple_of(1 << 16) {
                py.check_signals()?;
            }
            table.try_reserve(8).map_err(|_| PyMemoryError::new_err("there is no memory for the sequence's steps"))?;
            table.extend([duration, x, y, z, precession, b1.re, b1.im, sample.unwrap_or(f64::NAN)]);
        }
        Ok(PyArray1::from_vec(py, table))
    }
}
