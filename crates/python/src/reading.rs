//! ndarrays that are read in place, and lazily, by code that sees to it that nothing writes to them meanwhile.

use std::sync::{Mutex, MutexGuard, PoisonError};

use fusewise::Loan;
use pyo3::prelude::*;

use crate::array::ArrayObject;
use crate::gateway::Attempt;
use crate::memory::{self, Ndarray};
use crate::{Object, borrowing};

/// Loans of read-only ndarrays, which last until `end`.
#[pyclass(frozen, module = "fusewise._core")]
#[derive(Default)]
pub struct Reading(Mutex<Vec<Loan>>);

impl Reading {
    fn loans(&self) -> MutexGuard<'_, Vec<Loan>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Reading {
    #[new]
    fn new() -> Self {
        Reading::default()
    }

    /// Our array on its memory, unless it is writable, small or scattered.
    fn borrow<'py>(&self, ndarray: Ndarray<'py>) -> Attempt<Option<Object<'py>>> {
        if memory::is_writable(&ndarray) {
            return Ok(None);
        }
        let (mut arrays, loans) = borrowing::borrow(std::slice::from_ref(&ndarray), &[])?;
        let array = arrays.pop().flatten().filter(|_| !loans.is_empty());
        self.loans().extend(loans);
        array.map(|array| ArrayObject::owning(ndarray.py(), array)).transpose()
    }

    /// From now on no pending work reads their memory.
    fn end(&self) -> Attempt<()> {
        let loans = std::mem::take(&mut *self.loans());
        Ok(Loan::repay(loans, &[])?)
    }
}
