//! Runs long work on another thread, so that its caller can answer the host at once.
//!
//! Some work cannot stop half way: a kernel that overwrites its input, or a driver's build. A caller that is interrupted
//! leaves it to reach its next stopping point alone, and from then on it is like any other thread's evaluation.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::process;
use crate::run::Watch;
use crate::{Error, Result, host, memory, trace};

/// How often the caller asks the host, and how long it then gives the work to stop.
const INTERVAL: Duration = Duration::from_millis(20);

/// As much as a main thread has, since a driver's compiler may run here.
const STACK_BYTES: usize = 8 << 20;
const MOST_IDLE: usize = 4;

/// It is given the means to offer its thread for more work.
type Errand = Box<dyn FnOnce(&dyn Fn()) + Send>;

/// The threads that wait for such work. They are kept for the scratch memory that they have touched.
#[derive(Default)]
pub(super) struct Deputies(Mutex<Vec<Deputy>>);

/// Its thread ends once this has been dropped.
#[derive(Clone)]
struct Deputy(Sender<(Deputy, Errand)>);

impl Deputies {
    fn idle(&self) -> MutexGuard<'_, Vec<Deputy>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hire(&'static self) -> Option<Deputy> {
        if let Some(deputy) = self.idle().pop() {
            return Some(deputy);
        }
        let (deputy, errands) = mpsc::channel::<(Deputy, Errand)>();
        let serve = move || {
            for (itself, errand) in errands {
                errand(&|| {
                    let mut idle = self.idle();
                    let has_room = idle.len() < MOST_IDLE;
                    idle.extend(has_room.then(|| itself.clone()));
                });
            }
        };
        let thread = std::thread::Builder::new().name("fusewise-aside".into()).stack_size(STACK_BYTES);
        memory::has_room_for_a_thread().then(|| thread.spawn(serve).ok())??;
        Some(Deputy(deputy))
    }
}

/// Whether [`run`] would gain anything. A profile's spans belong to one thread, and so does a paused runtime.
pub(super) fn is_useful() -> bool {
    host::is_listening() && !trace::is_on() && !process::is_paused()
}

/// Gives what `work` does, or fails soon after the host asks to stop. The host must be detached.
pub(super) fn run<T: Send + 'static>(work: impl FnOnce(&Watch) -> T + Send + 'static) -> Result<T> {
    let Some(deputy) = is_useful().then(|| process::deputies().hire()).flatten() else {
        return Ok(work(&Watch::new()));
    };
    let (watch, (report, reports)) = (Arc::new(Watch::remote()), mpsc::channel());
    let theirs = Arc::clone(&watch);
    let errand: Errand = Box::new(move |rest| {
        let result = work(&theirs);
        rest();
        _ = report.send(result);
    });
    _ = deputy.0.send((deputy.clone(), errand));
    loop {
        match reports.recv_timeout(INTERVAL) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Disconnected) => return Err(Error::internal("an evaluation's thread ended")),
            Err(RecvTimeoutError::Timeout) => watch.check()?,
        }
        if host::interrupted() {
            watch.stop();
        }
    }
}
