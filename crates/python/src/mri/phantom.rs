//! Phantoms.

use std::path::PathBuf;

use fusewise_mri::{Phantom, Property};
use numpy::ndarray::ArrayView1;
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::count;
use super::sequence::SequenceObject;
use crate::gateway::Attempt;

type Column<'py> = PyReadonlyArray1<'py, f64>;

#[pyclass(frozen, name = "MriPhantom", module = "fusewise._core")]
pub struct PhantomObject(pub Phantom);

#[pymethods]
impl PhantomObject {
    /// `columns` are contiguous, and in the order of `Property::ALL`.
    #[new]
    fn new(columns: Vec<Column<'_>>) -> Attempt<Self> {
        let columns = Property::ALL.into_iter().zip(&columns).map(|(property, it)| Ok((property, it.as_slice()?)));
        Ok(PhantomObject(Phantom::new(&columns.collect::<PyResult<Vec<_>>>()?)?))
    }

    #[staticmethod]
    fn from_named(origin: &str, arrays: Vec<(String, Column<'_>)>) -> Attempt<Self> {
        let arrays = arrays.iter().map(|(name, values)| Ok((name.as_str(), values.as_slice()?)));
        Ok(PhantomObject(Phantom::from_named(origin, &arrays.collect::<PyResult<Vec<_>>>()?)?))
    }

    #[staticmethod]
    fn knows(name: &str) -> bool {
        Phantom::knows(name)
    }

    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> Attempt<Self> {
        Ok(PhantomObject(py.detach(|| Phantom::read(path))?))
    }

    #[staticmethod]
    fn head(py: Python<'_>, resolution: i64) -> Attempt<Self> {
        Ok(PhantomObject(py.detach(|| Phantom::head(count("the resolution", resolution)?))?))
    }

    #[staticmethod]
    fn head_for(py: Python<'_>, sequence: &SequenceObject) -> Attempt<Self> {
        Ok(PhantomObject(py.detach(|| Phantom::head_for(&sequence.0))?))
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.0.warnings.clone()
    }

    /// Read-only views, in the order of `Property::ALL`.
    fn columns<'py>(this: &Bound<'py, Self>) -> [Bound<'py, PyArray1<f64>>; 7] {
        Property::ALL.map(|property| {
            let values = ArrayView1::from(this.get().0.column(property));
            // SAFETY: the view keeps the phantom alive, and a frozen one never moves or changes its columns.
            let view = unsafe { PyArray1::borrow_from_array(&values, this.clone().into_any()) };
            view.readwrite().make_nonwriteable();
            view
        })
    }
}
