//! Pickles. From protocol 5 on, a contiguous array's elements are not copied, going out or coming in.

use fusewise::{Array, Order};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyByteArray, PyBytes, PyMemoryView, PyTuple};

use crate::array::ArrayObject;
use crate::gateway::Attempt;
use crate::memory::{self, Lease};
use crate::{Object, profiling};

/// Every version that has been released must stay readable, through `fusewise._core.unpickle`.
const PLAIN_FORMAT: u32 = 1;
/// The plain format, after a buffer of one byte. Dask receives a message's first buffer into the same memory as its
/// headers, at any alignment, and each later one into memory of its own, where we can compute on it.
const SPACED_FORMAT: u32 = 2;
const FIRST_PROTOCOL_WITH_BUFFERS: i32 = 5;

/// A smaller array is copied, which is quicker than finding out whose memory it is.
const FEWEST_BYTES_KEPT: usize = 16 << 10;

/// These modules receive each message into memory of its own, and never write that again.
const DASK_TRANSPORT: &str = "distributed.protocol.pickle";
const MPI_TRANSPORT: &str = "mpi4py.util.pkl5";

/// What `__reduce_ex__` returns: `unpickle`, and plain data for it.
pub fn pickle<'py>(py: Python<'py>, array: &Array, protocol: i32) -> Attempt<Bound<'py, PyTuple>> {
    let _call = profiling::call(py, "pickle");
    let (order, values) = match [Order::C, Order::Fortran].map(|order| array.is_contiguous(order)) {
        [true, _] => ("C", memory::peek(py, array)?),
        [_, true] => ("F", memory::peek(py, array)?),
        _ => ("C", memory::peek(py, &array.copy_as(Order::C)?)?),
    };
    let dtype = values.getattr("dtype")?.getattr("str")?;
    let bytes = if protocol >= FIRST_PROTOCOL_WITH_BUFFERS {
        py.import("pickle")?.call_method1("PickleBuffer", (values.call_method1("ravel", (order,))?,))?
    } else {
        values.call_method1("tobytes", (order,))?
    };
    let is_kept = protocol >= FIRST_PROTOCOL_WITH_BUFFERS && array.size() * array.dtype().size() >= FEWEST_BYTES_KEPT;
    let state = if is_kept && caller(py).is_ok_and(|module| module == DASK_TRANSPORT) {
        let spacer = py.import("pickle")?.call_method1("PickleBuffer", (PyByteArray::new(py, &[0]),))?;
        (SPACED_FORMAT, spacer, dtype, values.getattr("shape")?, order, bytes).into_pyobject(py)?
    } else {
        (PLAIN_FORMAT, dtype, values.getattr("shape")?, order, bytes).into_pyobject(py)?
    };
    Ok((py.import("fusewise._core")?.getattr("unpickle")?, state).into_pyobject(py)?)
}

/// Rebuilds a pickled array.
#[pyfunction]
#[pyo3(signature = (version, *state))]
pub fn unpickle<'py>(version: u32, state: &Bound<'py, PyTuple>) -> Attempt<Object<'py>> {
    let state = match version {
        PLAIN_FORMAT => state.clone(),
        SPACED_FORMAT => state.get_slice(1, state.len()),
        _ => {
            let message = format!("this array was pickled in format {version}; upgrade fusewise to read it");
            return Err(PyValueError::new_err(message).into());
        }
    };
    let py = state.py();
    let (dtype, shape, order, bytes): (Object<'_>, Object<'_>, Object<'_>, Object<'_>) = state.extract()?;
    let stored = py.import("numpy")?.call_method1("frombuffer", (&bytes, dtype))?;
    let stored = stored.call_method("reshape", (shape,), Some(&[("order", order)].into_py_dict(py)?))?;
    let caller = caller(py).unwrap_or_default();
    if caller == DASK_TRANSPORT {
        py.import("fusewise._worker")?.call_method0("join")?;
    }
    let kept = match stored.getattr("nbytes")?.extract::<usize>()? {
        ..FEWEST_BYTES_KEPT => None,
        _ => match keeper(&bytes, &caller)? {
            Keeper::Nobody => memory::frozen(stored.cast()?).ok(),
            Keeper::Caller => memory::alias_for_writing(stored.cast()?).ok(),
            Keeper::Unknown => None,
        },
    };
    let copied = || {
        let native_dtype = stored.getattr("dtype")?.call_method1("newbyteorder", ("=",))?;
        memory::adopt(stored.call_method1("astype", (native_dtype,))?.cast()?)
    };
    ArrayObject::owning(py, kept.map_or_else(copied, Ok)?)
}

/// Who may yet write the memory of a pickle's elements.
enum Keeper {
    Nobody,
    /// Whoever passed it as an out-of-band buffer. The array then aliases it, as NumPy's would.
    Caller,
    Unknown,
}

fn keeper(bytes: &Object<'_>, caller: &str) -> PyResult<Keeper> {
    let owner = owner(bytes)?;
    Ok(if let Ok(lease) = owner.cast_exact::<Lease>() {
        if lease.get().is_settled() { Keeper::Nobody } else { Keeper::Unknown }
    } else if owner.is_exact_instance_of::<PyBytes>() || [DASK_TRANSPORT, MPI_TRANSPORT].contains(&caller) {
        Keeper::Nobody
    } else if owner.is(bytes) {
        // It was in the stream itself, or cannot be written.
        Keeper::Unknown
    } else {
        // The view is read-only only because the pickled array's was.
        let is_writable = || PyMemoryView::from(&owner)?.getattr("readonly")?.eq(false);
        if is_writable().unwrap_or(false) { Keeper::Caller } else { Keeper::Unknown }
    })
}

/// The object whose memory lies under any number of views.
fn owner<'py>(bytes: &Object<'py>) -> PyResult<Object<'py>> {
    let pickle_buffer = bytes.py().import("pickle")?.getattr("PickleBuffer")?;
    let mut view = bytes.clone();
    loop {
        let under = if view.is_exact_instance_of::<PyMemoryView>() || view.is_exact_instance(&pickle_buffer) {
            PyMemoryView::from(&view)?.getattr("obj")?
        } else if memory::as_exact_ndarray(&view).is_some() {
            view.getattr("base")?
        } else {
            return Ok(view);
        };
        if under.is_none() || under.is(&view) {
            return Ok(view);
        }
        view = under;
    }
}

/// The module that called `pickle`.
fn caller(py: Python<'_>) -> PyResult<String> {
    py.import("sys")?.call_method0("_getframe")?.getattr("f_globals")?.get_item("__name__")?.extract()
}
