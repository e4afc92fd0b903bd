//! Pipes that end when this process does, even if a child that it forked lives on.

use std::io::{self, PipeReader, PipeWriter};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

static OPEN: Mutex<Vec<Arc<PipeWriter>>> = Mutex::new(Vec::new());

/// While this lives, no pipe to a compiler is being opened or closed.
pub struct LifelineHold(MutexGuard<'static, Vec<Arc<PipeWriter>>>);

/// Take this across a `fork`, and have the child [`disown`](LifelineHold::disown) what it holds.
pub fn hold_lifelines() -> LifelineHold {
    LifelineHold(OPEN.lock().unwrap_or_else(PoisonError::into_inner))
}

impl LifelineHold {
    /// Closes a child's copies, which would keep its parent's compilers running after the parent.
    pub fn disown(&mut self) {
        self.0.clear();
    }
}

/// The end of a pipe that is never written to. Dropping it ends the pipe.
pub(super) struct Lifeline(Weak<PipeWriter>);

impl Lifeline {
    #[cfg_attr(not(unix), expect(dead_code))]
    pub fn new() -> io::Result<(Lifeline, PipeReader)> {
        let mut open = hold_lifelines();
        let (reader, writer) = io::pipe()?;
        let writer = Arc::new(writer);
        let lifeline = Lifeline(Arc::downgrade(&writer));
        open.0.push(writer);
        Ok((lifeline, reader))
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        hold_lifelines().0.retain(|writer| Arc::as_ptr(writer) != self.0.as_ptr());
    }
}
