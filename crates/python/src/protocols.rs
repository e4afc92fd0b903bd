//! The protocols through which NumPy reaches our arrays.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::Object;
use crate::arguments::Call;
use crate::fallback::{self, Found};
use crate::function::Native;
use crate::gateway::{Attempt, or_numpy};
use crate::once::intern;
use crate::profiling;

pub fn array_ufunc<'py>(
    ufunc: &Object<'py>,
    method: &Bound<'py, PyString>,
    inputs: &Bound<'py, PyTuple>,
    kwargs: Option<&Bound<'py, PyDict>>,
) -> Attempt<Object<'py>> {
    let name = method.to_str()?;
    let callee = if name == "__call__" { ufunc.clone() } else { ufunc.getattr(method)? };
    Native::of(ufunc).of_method(name).run_or_fall_back(&Call { callee: &callee, args: inputs.as_slice(), kwargs })
}

pub fn array_function<'py>(
    function: &Object<'py>,
    args: &Bound<'py, PyTuple>,
    kwargs: &Bound<'py, PyDict>,
) -> Attempt<Object<'py>> {
    let _call = profiling::call_of(function);
    let call = Call { callee: function, args: args.as_slice(), kwargs: Some(kwargs) };
    or_numpy(Native::of(function).run(&call), || {
        // Arrays in a container that the fallback does not open would bring the call straight back here.
        if Found::in_call(&call).ours.is_empty()
            && let Some(undispatched) = function.getattr_opt(intern!(function.py(), "_implementation"))?
        {
            return fallback::call(&Call { callee: &undispatched, ..call });
        }
        fallback::call(&call)
    })
}
