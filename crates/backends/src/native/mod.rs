//! The tier that compiles: a queue of routines, and the one background thread that serves it.

mod binaries;
mod code;
mod compiler;
mod disk;
mod group;
mod lifeline;
mod observer;
mod privacy;
mod toolchain;
mod workspace;

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub(crate) use self::code::Code;
pub use self::code::{LoaderHold, hold_loader};
pub use self::compiler::system_compiler;
pub use self::disk::{CodeKind, DiskCache, Usage};
pub use self::lifeline::{LifelineHold, hold_lifelines};
use self::observer::observed;
pub use self::observer::{CompilerWork, observe_compiler};
use self::toolchain::Toolchain;
use crate::{CompileCounts, CompilerSettings, Complaint, Routine};
pub use binaries::BinaryCache;

/// After this many failures in a row the fault is taken to be the compiler's, and it is not run again.
const MOST_FAILURES_IN_A_ROW: u32 = 3;
/// The disk cache is tidied before the first build, and again after this many.
const BUILDS_PER_TIDY: u64 = 64;
/// How often a thread that waits for the compiler is asked whether to go on.
const PATIENCE: Duration = Duration::from_millis(10);

pub(crate) struct Background {
    shared: Arc<Shared>,
}

struct Shared {
    toolchain: Toolchain,
    state: Mutex<State>,
    changed: Condvar,
    /// Whether the first failure has yet to be reported.
    has_complaint: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The routine in front stays there while it is being compiled.
    queue: VecDeque<Weak<Routine>>,
    thread: Option<JoinHandle<()>>,
    counts: CompileCounts,
    failures_in_a_row: u32,
    closed: bool,
}

impl State {
    fn fail(&mut self, reason: String) {
        self.counts.failures += 1;
        self.counts.last_failure = Some(reason);
        self.failures_in_a_row += 1;
    }

    fn has_given_up(&self) -> bool {
        self.failures_in_a_row >= MOST_FAILURES_IN_A_ROW
    }
}

impl Background {
    /// `None` if the settings name no compiler.
    pub fn new(settings: CompilerSettings) -> Option<Background> {
        let toolchain = Toolchain::new(settings.command?, settings.cache_directory.as_deref().and_then(DiskCache::new));
        let (state, changed, has_complaint) = Default::default();
        Some(Background { shared: Arc::new(Shared { toolchain, state, changed, has_complaint }) })
    }

    pub fn load_cached(&self, routine: &Routine) {
        if self.shared.toolchain.has_cache()
            && let Some(code) = observed(CompilerWork::Loading, || self.shared.toolchain.load(&routine.source()))
        {
            self.shared.state().counts.disk_hits += u64::from(routine.install(code));
        }
    }

    pub fn enqueue(&self, routine: &Arc<Routine>) {
        let mut state = self.shared.state();
        // Asking under the lock means that whoever finds the routine asked for also finds it queued.
        if state.has_given_up() || !routine.ask_for_code() {
            return;
        }
        if state.thread.is_none() {
            let shared = Arc::clone(&self.shared);
            match thread::Builder::new().name("fusewise-cc".into()).spawn(move || shared.serve()) {
                Ok(thread) => state.thread = Some(thread),
                Err(error) => return state.fail(format!("cannot start a thread to compile on: {error}")),
            }
        }
        state.queue.push_back(Arc::downgrade(routine));
        self.shared.changed.notify_all();
    }

    pub fn wait_while(&self, goes_on: &dyn Fn() -> bool) {
        let is_still_busy = || {
            let waited =
                self.shared.changed.wait_timeout_while(self.shared.state(), PATIENCE, |it| !it.queue.is_empty());
            waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
        };
        observed(CompilerWork::Waiting, || while is_still_busy() && goes_on() {});
    }

    #[inline]
    pub fn take_complaint(&self) -> Option<Complaint> {
        let is_due = self.shared.has_complaint.load(Relaxed) && self.shared.has_complaint.swap(false, Relaxed);
        let reason = is_due.then(|| self.counts().last_failure)??;
        Some(Complaint { reason, is_missing: !self.shared.toolchain.has_compiler() })
    }

    pub fn counts(&self) -> CompileCounts {
        self.shared.state().counts.clone()
    }
}

impl Drop for Background {
    /// Stops any compile that is under way, and waits only for its files to be removed.
    fn drop(&mut self) {
        let mut state = self.shared.state();
        state.closed = true;
        let thread = state.thread.take();
        drop(state);
        self.shared.changed.notify_all();
        _ = thread.map(JoinHandle::join);
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, condition: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.state(), condition).unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self) {
        loop {
            let state = self.wait_while(|state| state.queue.is_empty() && !state.closed);
            if state.closed {
                return;
            }
            let next = state.queue.front().filter(|_| !state.has_given_up()).and_then(Weak::upgrade);
            drop(state);
            if let Some(routine) = next.filter(|routine| !routine.is_native()) {
                // A panic must not end the thread, or `wait` would never return.
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.provide(&routine)));
                if let Err(reason) = outcome.unwrap_or_else(|_| Err("the renderer failed".into())) {
                    let mut state = self.state();
                    state.fail(reason);
                    self.has_complaint.fetch_or(state.counts.failures == 1, Relaxed);
                }
            }
            self.state().queue.pop_front();
            self.changed.notify_all();
        }
    }

    fn provide(&self, routine: &Routine) -> Result<(), String> {
        let source = routine.source();
        if let Some(code) = self.toolchain.load(&source) {
            self.state().counts.disk_hits += u64::from(routine.install(code));
            return Ok(());
        }
        let tidy = self.state().counts.compiles.is_multiple_of(BUILDS_PER_TIDY);
        let build = || self.toolchain.build(&source, tidy, &|| self.state().closed);
        routine.install(observed(CompilerWork::Compiling, build)?);
        let mut state = self.state();
        state.counts.compiles += 1;
        state.failures_in_a_row = 0;
        Ok(())
    }
}
