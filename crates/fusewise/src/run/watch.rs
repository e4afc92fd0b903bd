//! Hears the host's request to stop.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use crate::{Error, Result, host};

/// Asks the host now and then whether to stop, and remembers a yes for every thread.
pub(crate) struct Watch {
    /// Nothing if another thread does the asking.
    last_asked: Option<Mutex<Instant>>,
    stopped: AtomicBool,
}

impl Watch {
    pub fn new() -> Watch {
        Watch { last_asked: Some(Mutex::new(Instant::now())), stopped: AtomicBool::new(false) }
    }

    /// One that never asks, and waits to be told.
    pub fn remote() -> Watch {
        Watch { last_asked: None, stopped: AtomicBool::new(false) }
    }

    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
    }

    /// Only the thread that waits for the evaluation may call this.
    pub fn poll(&self) {
        if let Some(Ok(mut last_asked)) = self.last_asked.as_ref().map(Mutex::try_lock)
            && last_asked.elapsed() >= host::INTERVAL
            && !self.is_stopped()
        {
            self.stopped.store(host::interrupted(), Relaxed);
            *last_asked = Instant::now();
        }
    }

    /// Whether a thread should start another tile. Number zero is the one that waits for the evaluation.
    pub fn goes_on(&self, participant: usize) -> bool {
        if participant == 0 {
            self.poll();
        }
        !self.is_stopped()
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// An error, once the host has asked to stop.
    pub fn check(&self) -> Result<()> {
        if self.is_stopped() { Err(Error::interrupted()) } else { Ok(()) }
    }
}
