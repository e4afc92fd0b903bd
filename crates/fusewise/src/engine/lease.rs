//! The lock that lets one evaluation run at a time. A thread that waits for it hears the host, and is not starved.

use std::ops::{Deref, DerefMut};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::Result;

/// After this long a waiting thread asks whether to go on, and no newcomer may pass it.
const PATIENCE: Duration = Duration::from_millis(20);

/// A value that one thread at a time may borrow.
pub(super) struct Lessor<T> {
    desk: Mutex<Desk<T>>,
    returned: Condvar,
}

struct Desk<T> {
    value: Option<Box<T>>,
    waiting: usize,
    /// Of those that wait, the ones that have run out of patience.
    overdue: usize,
}

/// Gives the value back when it is dropped.
pub(super) struct Lease<'a, T> {
    value: Option<Box<T>>,
    lessor: &'a Lessor<T>,
}

impl<T> Lessor<T> {
    pub fn new(value: T) -> Lessor<T> {
        let desk = Desk { value: Some(Box::new(value)), waiting: 0, overdue: 0 };
        Lessor { desk: Mutex::new(desk), returned: Condvar::new() }
    }

    fn desk(&self) -> MutexGuard<'_, Desk<T>> {
        self.desk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the value, until `goes_on` fails.
    pub fn lease(&self, goes_on: impl Fn() -> Result<()>) -> Result<Lease<'_, T>> {
        let (mut desk, mut is_overdue) = (self.desk(), false);
        desk.waiting += 1;
        let mut outcome = Ok(());
        while outcome.is_ok() && (desk.value.is_none() || desk.overdue > 0 && !is_overdue) {
            let is_barred = |desk: &mut Desk<T>| desk.value.is_none() || desk.overdue > 0 && !is_overdue;
            let waited;
            (desk, waited) =
                self.returned.wait_timeout_while(desk, PATIENCE, is_barred).unwrap_or_else(PoisonError::into_inner);
            if waited.timed_out() {
                desk.overdue += usize::from(!std::mem::replace(&mut is_overdue, true));
                drop(desk);
                outcome = goes_on();
                desk = self.desk();
            }
        }
        desk.waiting -= 1;
        desk.overdue -= usize::from(is_overdue);
        outcome.map(|()| Lease { value: desk.value.take(), lessor: self })
    }
}

impl<T> Deref for Lease<'_, T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.value.as_ref().expect("a lease has its value until it is dropped")
    }
}

impl<T> DerefMut for Lease<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("a lease has its value until it is dropped")
    }
}

impl<T> Drop for Lease<'_, T> {
    fn drop(&mut self) {
        let mut desk = self.lessor.desk();
        desk.value = self.value.take();
        // Waking is a system call even if nobody waits.
        match (desk.waiting, desk.overdue) {
            (0, _) => {}
            (_, 0) => self.lessor.returned.notify_one(),
            _ => self.lessor.returned.notify_all(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;
    use crate::Error;

    #[test]
    fn a_wait_that_is_given_up_leaves_the_value_for_others() {
        let lessor = Lessor::new(7);
        let held = lessor.lease(|| Ok(()));
        assert_eq!(lessor.lease(|| Err(Error::value("stop"))).err(), Some(Error::value("stop")));
        drop(held);
        assert_eq!(*lessor.lease(|| Err(Error::value("it had to wait"))).unwrap(), 7);
    }

    #[test]
    fn a_newcomer_does_not_pass_a_thread_that_has_waited_long() {
        let (lessor, (overdue, is_overdue)) = (Lessor::new(Vec::new()), mpsc::channel());
        let held = lessor.lease(|| Ok(()));
        std::thread::scope(|scope| {
            scope.spawn(|| lessor.lease(|| Ok(_ = overdue.send(()))).unwrap().push("waiter"));
            is_overdue.recv().unwrap();
            drop(held);
            // If this thread has had to wait as long, either order is fair.
            if let Ok(order) = lessor.lease(|| Err(Error::value("overdue too"))) {
                assert_eq!(*order, ["waiter"]);
            }
        });
    }
}
