//! The hooks through which an embedding language takes part in waits.

use std::cell::Cell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result, trace};

/// How long a thread works between two questions to the host.
pub(crate) const INTERVAL: Duration = Duration::from_millis(50);

/// What the engine calls around and during work that may take long.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    /// Runs its argument once, with the language's own lock released.
    pub detach: fn(&mut (dyn FnMut() + Send)),
    /// Whether to stop. It is called on the waiting thread, often inside `detach`, a few dozen times a second, and must
    /// not use arrays.
    pub interrupted: fn() -> bool,
    /// Whether to fail with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted), or else go on. It is called once
    /// the engine has stopped and holds no lock, so it may use arrays.
    pub gives_up: fn() -> bool,
}

static HOST: OnceLock<Host> = OnceLock::new();

/// Which of the host's requests to stop a thread heeds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Heeding {
    All,
    /// Only one that is made after the host last gave up.
    Fresh,
    Nothing,
}

thread_local! {
    static HEEDING: Cell<Heeding> = const { Cell::new(Heeding::All) };
    static LAST_CHECKED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Installs the hooks. Only the first call in a process has any effect.
pub fn set_host(host: Host) {
    HOST.get_or_init(|| host);
}

pub(crate) fn detached<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let Some(host) = HOST.get() else { return work() };
    let (mut work, mut result) = (Some(work), None);
    let mut finished = None;
    (host.detach)(&mut || {
        result = work.take().map(|work| work());
        finished = trace::mark();
    });
    trace::waited_since(finished);
    result.expect("a host runs what it is given")
}

/// Fails with [`ErrorKind::Interrupted`] if the host wants to stop, as on Ctrl-C. It is for long loops that evaluate
/// nothing, and most calls only read the clock.
pub fn check_interrupt() -> Result<()> {
    if !is_listening() || LAST_CHECKED.get().is_some_and(|last| last.elapsed() < INTERVAL) {
        return Ok(());
    }
    LAST_CHECKED.set(Some(Instant::now()));
    if interrupted() && gives_up() { Err(Error::interrupted()) } else { Ok(()) }
}

/// Whether this thread is finishing writes to the host's own memory, although the host has given up. While it is,
/// the hooks should report only a new request to stop.
pub fn is_finishing_writes() -> bool {
    HEEDING.get() == Heeding::Fresh
}

pub(crate) fn heeding<T>(requests: Heeding, work: impl FnOnce() -> T) -> T {
    struct Restore(Heeding);
    impl Drop for Restore {
        fn drop(&mut self) {
            HEEDING.set(self.0);
        }
    }
    let _outer = Restore(HEEDING.replace(requests));
    work()
}

/// Works with the host detached. Work that is interrupted starts again unless the host gives up, so it must be safe to
/// repeat.
pub(crate) fn interruptible<T: Send>(mut work: impl FnMut() -> Result<T> + Send) -> Result<T> {
    // A loop of short evaluations would otherwise never ask.
    check_interrupt()?;
    loop {
        let outcome = detached(&mut work);
        if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted) || gives_up() {
            return outcome;
        }
    }
}

/// Whether a request to stop could come, and would be heeded.
pub(crate) fn is_listening() -> bool {
    HOST.get().is_some() && HEEDING.get() != Heeding::Nothing
}

pub(crate) fn interrupted() -> bool {
    is_listening() && HOST.get().is_some_and(|host| (host.interrupted)())
}

fn gives_up() -> bool {
    HOST.get().is_none_or(|host| (host.gives_up)())
}
