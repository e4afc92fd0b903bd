//! The lazy scalar: a 0-d result that is not computed yet, and that otherwise passes for a NumPy scalar.

use fusewise::{Array, Scalar};
use pyo3::basic::CompareOp;
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple, PyType};

use crate::array::ArrayObject;
use crate::gateway::Attempt;
use crate::once::intern;
use crate::operators::compare;
use crate::profiling;
use crate::value::Value;
use crate::{Object, dtypes, fallback};

/// An immutable number that is computed when its value is first needed.
#[pyclass(frozen, extends = Value, mapping, module = "fusewise._core")]
pub struct LazyScalar;

/// The object for the new result of a ufunc or a reduction, which in NumPy is a scalar if it has no dimensions.
#[inline(always)]
pub fn array_or_scalar(py: Python<'_>, result: Array) -> Attempt<Object<'_>> {
    if result.rank() > 0 {
        ArrayObject::owning(py, result)
    } else if result.is_ready() || is_pandas_loaded(py) && !result.is_sketched() {
        Ok(dtypes::numpy_scalar(py, result.item()?)?)
    } else {
        Ok(Bound::new(py, PyClassInitializer::from(Value::new(result)).add_subclass(LazyScalar))?.into_any())
    }
}

/// pandas tells numbers by their real type, and would silently keep a lazy one as an object.
fn is_pandas_loaded(py: Python<'_>) -> bool {
    // SAFETY: the GIL is held, and the dictionary of modules is borrowed from the interpreter.
    let modules = unsafe { Borrowed::from_ptr_or_opt(py, pyo3::ffi::PyImport_GetModuleDict()) };
    modules.is_some_and(|modules| modules.contains(intern!(py, "pandas")).unwrap_or(false))
}

impl LazyScalar {
    pub fn value(slf: &Bound<'_, Self>) -> Attempt<Scalar> {
        let _call = profiling::call(slf.py(), "to a number");
        Ok(slf.as_super().get().array().item()?)
    }

    /// The NumPy scalar that it stands for.
    pub fn force<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        Ok(dtypes::numpy_scalar(slf.py(), LazyScalar::value(slf)?)?)
    }

    /// Applies a function of the standard library to the NumPy scalar.
    fn through<'py>(slf: &Bound<'py, Self>, module: &str, function: &str) -> Attempt<Object<'py>> {
        Ok(slf.py().import(module)?.call_method1(function, (LazyScalar::force(slf)?,))?)
    }
}

#[pymethods]
impl LazyScalar {
    #[classattr]
    fn __array_priority__() -> f64 {
        -1e6
    }

    /// `isinstance` consults this when the real type does not match.
    #[getter]
    fn __class__<'py>(slf: &Bound<'py, Self>) -> Bound<'py, PyType> {
        dtypes::scalar_type(slf.py(), slf.as_super().get().array().dtype()).clone()
    }

    fn __getattr__<'py>(slf: &Bound<'py, Self>, name: &Bound<'py, PyString>) -> Attempt<Object<'py>> {
        let class = LazyScalar::__class__(slf);
        // A NumPy scalar's `__array_interface__` and the like point into it, and it would not outlive this call.
        if name.to_str()?.starts_with("__") || !class.hasattr(name)? {
            let message = format!("'{}' object has no attribute '{name}'", class.fully_qualified_name()?);
            return Err(PyAttributeError::new_err(message).into());
        }
        Ok(LazyScalar::force(slf)?.getattr(name)?)
    }

    fn __getitem__<'py>(slf: &Bound<'py, Self>, key: &Object<'py>) -> Attempt<Object<'py>> {
        fallback::operator("getitem", &[slf, key])
    }

    fn __richcmp__<'py>(slf: &Bound<'py, Self>, other: &Object<'py>, comparison: CompareOp) -> Attempt<Object<'py>> {
        compare(slf, other, comparison)
    }

    fn __hash__(slf: &Bound<'_, Self>) -> Attempt<isize> {
        let scalar = LazyScalar::force(slf)?;
        // A NaN hashes by identity, and each forced scalar is a new object.
        Ok(if scalar.ne(&scalar)? { slf.as_ptr() as isize >> 4 } else { scalar.hash()? })
    }

    #[pyo3(signature = (ndigits = None))]
    fn __round__<'py>(slf: &Bound<'py, Self>, ndigits: Option<&Object<'py>>) -> Attempt<Object<'py>> {
        Ok(slf.py().import("builtins")?.call_method1("round", (LazyScalar::force(slf)?, ndigits))?)
    }

    fn __floor__<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        LazyScalar::through(slf, "math", "floor")
    }

    fn __ceil__<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        LazyScalar::through(slf, "math", "ceil")
    }

    fn __trunc__<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        LazyScalar::through(slf, "math", "trunc")
    }

    fn __copy__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    fn __deepcopy__(slf: Py<Self>, _memo: &Object<'_>) -> Py<Self> {
        slf
    }

    /// It is pickled as a call of the NumPy scalar type on a Python number.
    fn __reduce_ex__<'py>(slf: &Bound<'py, Self>, _protocol: i32) -> Attempt<Bound<'py, PyTuple>> {
        let number = dtypes::python_number(slf.py(), LazyScalar::value(slf)?.number())?;
        Ok((LazyScalar::__class__(slf), (number,)).into_pyobject(slf.py())?)
    }
}
