//! What lies under `fusewise.mri`. Results leave as NumPy arrays.

mod imaging;
mod phantom;
mod pypulseq;
mod sequence;
mod simulation;

use fusewise_mri::Error;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use crate::gateway::Miss;

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<sequence::SequenceObject>()?;
    module.add_class::<phantom::PhantomObject>()?;
    module.add_class::<imaging::TrajectoryObject>()?;
    module.add_function(wrap_pyfunction!(simulation::simulate, module)?)?;
    module.add_function(wrap_pyfunction!(simulation::explain, module)?)?;
    module.add("MRI_FILE_BYTES", fusewise_mri::limits::FILE_BYTES)
}

impl From<Error> for Miss {
    fn from(error: Error) -> Miss {
        match error {
            Error::Engine(error) => Miss::Engine(error),
            Error::Unreadable { origin, source } => {
                let cause = source.to_string();
                let cause = cause.split(" (os error").next().unwrap_or_default().to_owned();
                Miss::Python(PyOSError::new_err((source.raw_os_error(), cause, origin)))
            }
            _ => Miss::Python(PyValueError::new_err(error.to_string())),
        }
    }
}

/// Python's integers may be negative, and would be refused in words that do not name the argument.
fn count(name: &str, value: i64) -> Result<usize, Error> {
    usize::try_from(value).map_err(|_| Error::Invalid(format!("{name} is {value}, but cannot be negative")))
}
