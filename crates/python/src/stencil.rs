//! The region analysis behind `fusewise.dask.stencil`.

use fusewise::{Array, Halo, Stencil};
use numpy::PyArrayDescr;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::array::ArrayObject;
use crate::gateway::{Attempt, Miss};
use crate::input::Input;
use crate::{Object, dtypes};

/// One step, recorded on stand-ins for its fields.
#[pyclass(frozen, name = "Stencil", module = "fusewise._core")]
pub struct StencilObject(Stencil);

#[pymethods]
impl StencilObject {
    /// `fields` are shapes and dtypes. `step` takes those arrays, and returns the next value of each.
    #[new]
    fn new(step: &Object<'_>, fields: Vec<(Vec<usize>, Object<'_>)>) -> Attempt<StencilObject> {
        let unsupported = |what: String| Miss::Python(PyTypeError::new_err(format!("a stencil cannot take {what}")));
        let known = |(shape, dtype): (_, Object<'_>)| match dtypes::from_specifier(&dtype) {
            Some(dtype) => Ok((shape, dtype)),
            None => Err(unsupported(format!("arrays of {dtype}, which fusewise leaves to NumPy"))),
        };
        let call = |arrays: Vec<Array>| {
            let objects = arrays.into_iter().map(|array| ArrayObject::owning(step.py(), array));
            let results = step.call1(PyTuple::new(step.py(), objects.collect::<Attempt<Vec<_>>>()?)?)?;
            let array = |result: PyResult<Object<'_>>| {
                let result = result?;
                let array = Input::new(&result).and_then(Input::into_array).map(|array| array.into_owned());
                array.map_err(|miss| match miss.is_for_numpy() {
                    true => unsupported(format!("a {} as the result of a step", result.get_type())),
                    false => miss,
                })
            };
            results.try_iter()?.map(array).collect()
        };
        Ok(StencilObject(Stencil::record(&fields.into_iter().map(known).collect::<Attempt<Vec<_>>>()?, call)?))
    }

    fn changes<'py>(&self, py: Python<'py>) -> Vec<Option<Bound<'py, PyArrayDescr>>> {
        self.0.changes().into_iter().map(|dtype| Some(dtypes::descriptor(py, dtype?).clone())).collect()
    }

    fn halo(&self, axis: usize) -> Attempt<HaloObject> {
        Ok(HaloObject(self.0.halo(axis)?))
    }

    fn fingerprint(&self) -> u64 {
        self.0.fingerprint()
    }
}

/// What a step needs along one axis.
#[pyclass(frozen, name = "Halo", module = "fusewise._core")]
pub struct HaloObject(Halo);

#[pymethods]
impl HaloObject {
    fn depth(&self, steps: usize) -> usize {
        self.0.depth(steps)
    }

    fn window(&self, start: usize, stop: usize, steps: usize) -> Vec<(usize, usize)> {
        let part = start.min(self.0.length)..stop.min(self.0.length);
        self.0.window(part, steps).into_iter().map(|rows| (rows.start, rows.end)).collect()
    }
}
