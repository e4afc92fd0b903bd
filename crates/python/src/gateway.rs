//! The one place where the engine releases the GIL, hears Ctrl-C, and has its errors turned into exceptions.

use crate::once::intern;
use std::cell::Cell;
use std::ffi::{c_int, c_void};

use fusewise::{Error, ErrorKind, Host};
use pyo3::exceptions::{
    PyBaseException, PyException, PyIndexError, PyKeyboardInterrupt, PyMemoryError, PyNotImplementedError,
    PyOverflowError, PyRuntimeError, PyTypeError, PyValueError, PyZeroDivisionError,
};
use pyo3::prelude::*;
use pyo3::{CastError, CastIntoError, ffi};

/// Why a native attempt gave no result.
pub enum Miss {
    /// The call has a form that is left to NumPy. Nothing was changed.
    Declined,
    Engine(Error),
    Python(PyErr),
}

pub type Attempt<T> = Result<T, Miss>;

impl Miss {
    /// Whether NumPy should be given the call.
    pub fn is_for_numpy(&self) -> bool {
        match self {
            Miss::Declined => true,
            Miss::Engine(error) => error.kind() == ErrorKind::Unsupported,
            Miss::Python(_) => false,
        }
    }
}

/// Declines the call unless `condition` holds.
pub fn require(condition: bool) -> Attempt<()> {
    if condition { Ok(()) } else { Err(Miss::Declined) }
}

/// The native result, or NumPy's if the call was declined.
#[inline]
pub fn or_numpy<T>(attempt: Attempt<T>, numpy: impl FnOnce() -> Attempt<T>) -> Attempt<T> {
    match attempt {
        Err(miss) if miss.is_for_numpy() => numpy(),
        settled => settled,
    }
}

impl From<Error> for Miss {
    fn from(error: Error) -> Miss {
        Miss::Engine(error)
    }
}

impl From<PyErr> for Miss {
    fn from(error: PyErr) -> Miss {
        Miss::Python(error)
    }
}

impl From<CastError<'_, '_>> for Miss {
    fn from(_: CastError<'_, '_>) -> Miss {
        Miss::Declined
    }
}

impl From<CastIntoError<'_>> for Miss {
    fn from(_: CastIntoError<'_>) -> Miss {
        Miss::Declined
    }
}

impl From<Miss> for PyErr {
    fn from(miss: Miss) -> PyErr {
        match miss {
            Miss::Declined => PyTypeError::new_err("fusewise does not support this argument"),
            Miss::Engine(error) => exception(&error),
            Miss::Python(error) => error,
        }
    }
}

fn exception(error: &Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Value => PyValueError::new_err(message),
        ErrorKind::Type => PyTypeError::new_err(message),
        ErrorKind::Index => PyIndexError::new_err(message),
        ErrorKind::Overflow => PyOverflowError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        ErrorKind::ZeroDivision => PyZeroDivisionError::new_err(message),
        ErrorKind::Cast => {
            numpy_exception("numpy._core._exceptions", "UFuncTypeError", |class| class.call1((message,)))
        }
        ErrorKind::Axis { axis, rank } => {
            numpy_exception("numpy.exceptions", "AxisError", |class| class.call1((axis, rank)))
        }
        ErrorKind::Unsupported => PyNotImplementedError::new_err(message),
        ErrorKind::Interrupted => {
            Python::attach(undelivered_interrupt).unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
        }
        ErrorKind::Device | ErrorKind::Internal => PyRuntimeError::new_err(message),
    }
}

fn numpy_exception(
    module: &str,
    name: &str,
    construct: impl for<'py> FnOnce(Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
) -> PyErr {
    Python::attach(|py| match py.import(module).and_then(|module| construct(module.getattr(name)?)) {
        Ok(instance) => PyErr::from_value(instance),
        Err(error) => error,
    })
}

thread_local! {
    /// What a signal handler raised during an evaluation, until it has reached Python code.
    static INTERRUPT: Cell<Option<Py<PyBaseException>>> = const { Cell::new(None) };
}

pub fn install_host() {
    fusewise::set_host(Host { detach, interrupted, gives_up });
    fusewise::set_warning_handler(crate::control::warn);
}

fn detach(work: &mut (dyn FnMut() + Send)) {
    if Python::try_attach(|py| py.detach(&mut *work)).is_none() {
        work();
    }
}

/// Only looks for Ctrl-C. No handler may run in the middle of an evaluation, since it might read an array. Other
/// signals wait until the end, as they do in a long call of NumPy's.
fn interrupted() -> bool {
    let is_signalled = || {
        // SAFETY: the GIL is held. The first call clears the signal, and the second sets it again for its handler.
        unsafe { (ffi::PyOS_InterruptOccurred() != 0).then(|| ffi::PyErr_SetInterrupt()).is_some() }
    };
    Python::try_attach(|py| has_given_up(py) || is_signalled()).unwrap_or(false)
}

fn gives_up() -> bool {
    Python::try_attach(|py| has_given_up(py) || hear_signals(py)).unwrap_or(false)
}

/// Whether an earlier interrupt still stands.
fn has_given_up(py: Python<'_>) -> bool {
    !fusewise::is_finishing_writes() && undelivered_interrupt(py).is_some()
}

/// Runs the signal handlers, and says whether one of them raised.
fn hear_signals(py: Python<'_>) -> bool {
    py.check_signals().map_err(|error| raise_later(py, error)).is_err()
}

/// Runs Python code for a caller that cannot pass an error on. An interrupt that comes before or during it is raised
/// later, and any other error goes to `failed`.
pub fn keeping_interrupts<T>(
    py: Python<'_>,
    work: impl FnOnce() -> PyResult<T>,
    failed: impl FnOnce(PyErr),
) -> Option<T> {
    let earlier = undelivered_interrupt(py);
    INTERRUPT.set(None);
    let earlier = earlier.or_else(|| py.check_signals().err());
    let (outcome, interrupt) = match work() {
        Err(error) if !error.is_instance_of::<PyException>(py) => (None, Some(error)),
        outcome => (outcome.map_err(failed).ok(), earlier),
    };
    interrupt.into_iter().for_each(|error| raise_later(py, error));
    outcome
}

fn raise_later(py: Python<'_>, error: PyErr) {
    let exception = error.into_value(py);
    // SAFETY: the exception is alive, and `None` is a valid traceback.
    unsafe { ffi::PyException_SetTraceback(exception.as_ptr(), ffi::Py_None()) };
    INTERRUPT.set(Some(exception));
    // SAFETY: the callback ignores its argument.
    unsafe { ffi::Py_AddPendingCall(Some(raise_undelivered_interrupt), std::ptr::null_mut()) };
}

/// The last interrupt, unless it has reached Python code, which is what gives an exception its traceback.
fn undelivered_interrupt(py: Python<'_>) -> Option<PyErr> {
    let exception = INTERRUPT.take()?.into_bound(py);
    if !exception.getattr(intern!(py, "__traceback__")).ok()?.is_none() {
        return None;
    }
    INTERRUPT.set(Some(exception.clone().unbind()));
    Some(PyErr::from_value(exception.into_any()))
}

/// Runs between two bytecodes. NumPy discards errors from `__index__` and from the buffer protocol, and an
/// evaluation may finish in spite of an interrupt; either way it is raised here.
extern "C" fn raise_undelivered_interrupt(_: *mut c_void) -> c_int {
    let raise = |py: Python<'_>| {
        let error = undelivered_interrupt(py)?;
        INTERRUPT.set(None);
        error.restore(py);
        Some(-1)
    };
    Python::try_attach(raise).flatten().unwrap_or(0)
}
