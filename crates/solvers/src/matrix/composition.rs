//! The product of two sparse matrices. Which entries meet is worked out once for each pair of patterns, so that a
//! product of matrices that were only reassembled is two gathers inside one scatter.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use fusewise::{Array, IndexMode, Result};

use super::storage::Storage;
use super::structure::check_count;
use super::{Matrix, Pattern};
use crate::elements::{counters, heed_interrupts, index_array};
use crate::invalid;

/// How many right-hand patterns a left-hand one remembers.
const MOST_REMEMBERED: usize = 4;

/// One triplet for each entry of the left matrix and each entry of the row that it meets in the right one.
#[derive(Clone, Debug)]
struct Meetings {
    left_slots: Array,
    right_slots: Array,
    pattern: Pattern,
}

/// The latest products that a pattern was on the left of, oldest first.
#[derive(Debug, Default)]
pub(super) struct Compositions(Mutex<Vec<(Weak<Storage>, Meetings)>>);

impl Compositions {
    /// The lock is not held while a new one is made, since that may release the GIL.
    fn with(&self, right: &Arc<Storage>, make: impl FnOnce() -> Result<Meetings>) -> Result<Meetings> {
        let list = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = list().iter().find(|(storage, _)| storage.as_ptr() == Arc::as_ptr(right)) {
            return Ok(known.clone());
        }
        let (made, mut list) = (make()?, list());
        list.retain(|(storage, _)| storage.strong_count() > 0);
        if list.len() == MOST_REMEMBERED {
            list.remove(0);
        }
        list.push((Arc::downgrade(right), made.clone()));
        Ok(made)
    }
}

impl Meetings {
    fn new(left: &Storage, right: &Storage) -> Result<Meetings> {
        let met = |column: u32| right.structure.entries(column as usize);
        let count = left.structure.columns.iter().map(|&column| met(column).len()).fold(0, usize::saturating_add);
        check_count(count, "terms of a product")?;
        let (mut rows, mut columns) = (counters(count)?, counters(count)?);
        let (mut left_slots, mut right_slots) = (counters(count)?, counters(count)?);
        let (ours, theirs, mut next) = (left.entry_slots()?, right.entry_slots()?, 0);
        for row in 0..left.structure.shape[0] {
            heed_interrupts(row)?;
            for entry in left.structure.entries(row) {
                for other in met(left.structure.columns[entry]) {
                    (rows[next], columns[next]) = (row as u32, right.structure.columns[other]);
                    (left_slots[next], right_slots[next]) = (ours[entry], theirs[other]);
                    next += 1;
                }
            }
        }
        let shape = [left.structure.shape[0], right.structure.shape[1]];
        let pattern = Pattern::of_positions(shape, rows, columns, [count])?;
        Ok(Meetings { left_slots: index_array(&left_slots)?, right_slots: index_array(&right_slots)?, pattern })
    }
}

impl Matrix {
    /// Its product with another sparse matrix. Products of matrices on the same two patterns share their own.
    pub fn composed(&self, right: &Matrix) -> Result<Matrix> {
        let (ours, theirs) = (self.pattern.shape(), right.pattern.shape());
        if ours[1] != theirs[0] {
            return Err(invalid(format!("cannot multiply matrices of shapes {ours:?} and {theirs:?}")));
        }
        let (left_storage, right_storage) = (&self.pattern.storage, &right.pattern.storage);
        let meetings = left_storage.compositions.with(right_storage, || Meetings::new(left_storage, right_storage))?;
        let factors = |matrix: &Matrix, slots| matrix.values.take(slots, None, IndexMode::Raise);
        let terms = (factors(self, &meetings.left_slots)? * factors(right, &meetings.right_slots)?)?;
        meetings.pattern.assemble(&[&terms])
    }
}
