//! The parts of the engine that own threads, and so must be made afresh in the child of a `fork`.

use std::cell::RefCell;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel, Ordering::Acquire, Ordering::Release};

use fusewise_backends::{Library, LifelineHold, LoaderHold, hold_lifelines, hold_loader};
use fusewise_ops::Isa;

use super::aside::{self, Deputies};
use super::lease::{Lease, Lessor};
use super::plans::Plans;
use super::{Locked, lock};
use crate::device::{self, Fleet};
use crate::memory::{Pool, lock_pool};
use crate::run::{Threads, Watch};
use crate::{Error, Result, host, settings, stats, trace};

/// What one evaluation at a time may use.
#[derive(Default)]
pub(crate) struct Runtime {
    pub threads: Threads,
    pub(super) plans: Plans,
    pub fleet: Fleet,
}

struct Process {
    library: Library,
    runtime: Lessor<Runtime>,
    deputies: Deputies,
}

/// Null, or a leaked box.
static PROCESS: AtomicPtr<Process> = AtomicPtr::new(std::ptr::null_mut());

type ShortLocks = (MutexGuard<'static, Pool>, MutexGuard<'static, trace::Shared>, LoaderHold, Locked, LifelineHold);

thread_local! {
    /// The runtime, while this thread has paused the others. It is borrowed for as long as this thread evaluates.
    static PAUSED: RefCell<Option<Lease<'static, Runtime>>> = const { RefCell::new(None) };
    static HELD_OVER_FORK: RefCell<Option<ShortLocks>> = const { RefCell::new(None) };
}

fn process() -> &'static Process {
    loop {
        // SAFETY: the pointer is null or comes from a box that is never freed.
        if let Some(process) = unsafe { PROCESS.load(Acquire).as_ref() } {
            return process;
        }
        let library = Library::new(settings::compiler_from_environment(), Isa::best());
        let (runtime, deputies) = (Lessor::new(Runtime::default()), Deputies::default());
        let fresh = Box::leak(Box::new(Process { library, runtime, deputies }));
        // A thread that loses this race has leaked an idle library, which owns no thread yet.
        let _ = PROCESS.compare_exchange(std::ptr::null_mut(), fresh, AcqRel, Acquire);
    }
}

pub(crate) fn library() -> &'static Library {
    &process().library
}

/// Says once that compiling has failed. Having no compiler is ordinary, unless the user named one. No lock may be held.
#[inline]
pub(super) fn warn_of_the_compiler() {
    if let Some(complaint) = library().take_complaint()
        && (!complaint.is_missing || std::env::var_os("FUSEWISE_CC").is_some_and(|named| !named.is_empty()))
    {
        device::warn(&format!("kernels run on the slower interpreter, with the same results: {}", complaint.reason));
    }
}

pub(super) fn deputies() -> &'static Deputies {
    &process().deputies
}

fn lease_runtime(watch: &Watch) -> Result<Lease<'static, Runtime>> {
    let mark = trace::mark();
    let runtime = process().runtime.lease(|| {
        watch.poll();
        watch.check()
    });
    trace::waited_since(mark);
    // Whoever stopped the watch may have gone on, in the belief that its work would never start.
    watch.check().and(runtime)
}

/// Waits for the runtime with the host detached, and works with it. Work that is interrupted starts again unless the
/// host gives up, so it must be safe to repeat.
pub(super) fn with_runtime<T: Send>(mut work: impl FnMut(&mut Runtime) -> Result<T> + Send) -> Result<T> {
    host::interruptible(|| with_runtime_once(&Watch::new(), &mut work))
}

/// One attempt at [`with_runtime`], by a thread that is not attached to the host.
pub(super) fn with_runtime_once<T>(watch: &Watch, work: impl FnOnce(&mut Runtime) -> Result<T>) -> Result<T> {
    PAUSED.with(|paused| match paused.try_borrow_mut().as_deref_mut() {
        Ok(Some(runtime)) => work(runtime),
        Ok(None) => work(&mut *lease_runtime(watch)?),
        Err(_) => Err(Error::value("an array cannot be evaluated from inside an evaluation")),
    })
}

/// Waits for any evaluation to end, and keeps other threads from starting one until this thread calls [`resume`].
///
/// Do this around a `fork`. Otherwise the child cannot read the arrays that another thread was computing, or
/// those that are on a device.
pub fn pause() {
    host::detached(|| {
        PAUSED.with(|paused| {
            if let Ok(mut paused) = paused.try_borrow_mut() {
                *paused = paused.take().or_else(|| lease_runtime(&Watch::remote()).ok());
                paused.iter_mut().for_each(|runtime| runtime.fleet.bring_everything_home());
            }
        })
    });
}

/// Ends this thread's [`pause`].
pub fn resume() {
    PAUSED.with(|paused| paused.try_borrow_mut().map(|mut paused| *paused = None).unwrap_or_default());
}

pub(super) fn is_paused() -> bool {
    PAUSED.with(|paused| !paused.try_borrow().is_ok_and(|paused| paused.is_none()))
}

/// Waits for a driver that is still building or running a kernel, unless the host gives up. Call it before the process
/// exits: a driver that is unloaded in the middle of its work may crash.
pub fn wind_down() {
    if device::in_use() {
        _ = with_runtime(|_| Ok(())).and_then(|()| host::interruptible(|| aside::run(|_| device::drain())));
    }
}

/// The short locks are held across a fork, so that the child never inherits one from a thread that it lacks.
pub(super) fn watch_for_forks() {
    extern "C" fn before() {
        let state = lock();
        let locks = (lock_pool(), trace::lock(), hold_loader(), state, hold_lifelines());
        let _ = HELD_OVER_FORK.try_with(|held| held.replace(Some(locks)));
    }
    extern "C" fn in_parent() {
        let _ = HELD_OVER_FORK.try_with(RefCell::take);
    }
    extern "C" fn in_child() {
        PROCESS.store(std::ptr::null_mut(), Release);
        // Giving the parent's runtime back would take a lock that one of its waiting threads may have held.
        let _ = PAUSED.try_with(|paused| paused.try_borrow_mut().map(|mut paused| std::mem::forget(paused.take())));
        stats::forget_compiles();
        device::note_fork();
        let _ = HELD_OVER_FORK.try_with(|held| held.take().map(|(.., mut lifelines)| lifelines.disown()));
    }
    #[cfg(not(unix))]
    let _ = [before, in_parent, in_child];
    #[cfg(unix)]
    // SAFETY: the handlers are plain functions that live as long as the process.
    unsafe {
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child))
    };
}
