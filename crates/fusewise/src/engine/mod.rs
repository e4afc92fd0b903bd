//! The process-wide engine: one tape under one short lock, and the evaluation of what is on it.
//!
//! Two locks exist. The state lock guards the tape. It is never held while waiting, while running a planned kernel
//! or while dropping another library's memory. The runtime lock lets one evaluation run at a time, and is only
//! waited for with the host detached.

mod abroad;
mod aside;
mod base;
mod borrowed;
mod bound;
mod calibration;
mod crop;
mod demand;
mod direct;
mod eager;
mod execute;
mod flush;
mod form;
mod hot;
mod immediate;
mod lease;
mod plane;
mod plans;
mod process;
mod products;
mod queue;
mod selection;
mod sketch;
mod snapshot;
mod survey;
mod tape;
mod turn;
mod twins;

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use fusewise_model::Machine;

pub(crate) use abroad::{fetch, fetch_element, place, rehearse, start_fetch, wait_for_devices};
pub(crate) use base::{Base, Lender};
pub(crate) use borrowed::evict;
pub use calibration::{Calibration, calibration, hardware, save_calibration};
pub(crate) use demand::{force, plan, preview, relieve};
pub(crate) use eager::Ready;
pub(crate) use flush::contained;
pub(crate) use form::Operation;
pub(crate) use immediate::{copy_now, run_now};
pub(crate) use plane::{Plane, Strip};
pub(crate) use process::{Runtime, library};
pub use process::{pause, resume, wind_down};
pub use products::ProductTrial;
pub(crate) use products::plain_tiling;
pub(crate) use sketch::Sketching;
pub(crate) use survey::Rows;
pub(crate) use tape::{Contents, Litter, Tape, Version};
pub(crate) use turn::{take_turn, take_turn_aside};

use crate::run::Watch;
use crate::{Error, Result, Settings, host};

pub(crate) struct State {
    pub tape: Tape,
    /// The settings in force. No operation runs at once if the CPU is not among the devices.
    pub settings: Settings,
    requested: Settings,
    pub machine: Arc<Machine>,
    calibration: Calibration,
    pub eager: eager::Routines,
    pub products: products::SmallProducts,
    queue: queue::Queue,
    /// How many functions are being recorded on stand-ins, by all threads.
    sketches: usize,
    /// Why the environment's settings were refused, until they are replaced.
    refused: Option<Error>,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(|| {
    process::watch_for_forks();
    let (settings, refused) = match Settings::from_environment() {
        Ok(settings) => (settings, None),
        Err(error) => (Settings::default(), Some(error)),
    };
    let (machine, calibration) = calibration::load(settings.threads);
    let machine = Arc::new(machine);
    Mutex::new(State {
        tape: Tape::default(),
        settings: settings.in_force(),
        requested: settings,
        machine,
        calibration,
        eager: <_>::default(),
        products: <_>::default(),
        queue: <_>::default(),
        sketches: 0,
        refused,
    })
});

/// The state lock. Buffers that the tape let go of are dropped after it is released.
pub(crate) struct Locked(ManuallyDrop<MutexGuard<'static, State>>);

#[inline]
pub(crate) fn lock() -> Locked {
    let mut state = lock_past_queue();
    state.run_queue();
    state
}

/// Takes the lock, and leaves small operations waiting. No buffer may be read or written until they have been run.
#[inline]
pub(crate) fn lock_past_queue() -> Locked {
    let mut state = Locked(ManuallyDrop::new(STATE.lock().unwrap_or_else(PoisonError::into_inner)));
    if state.sketches > 0 {
        state.suit_this_thread();
    }
    state
}

impl Deref for Locked {
    type Target = State;
    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl Drop for Locked {
    #[inline]
    fn drop(&mut self) {
        let discarded = self.0.tape.has_discarded().then(|| {
            // A waiting operation may use them.
            self.0.run_queue();
            self.0.tape.take_discarded()
        });
        // SAFETY: the guard is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) };
        drop(discarded);
    }
}

/// The current settings. Fails if a `FUSEWISE_*` environment variable holds a value that means nothing, and then
/// so does every evaluation until [`configure`] is called.
pub fn settings() -> Result<Settings> {
    let state = lock();
    state.refused.clone().map_or_else(|| Ok(state.requested.clone()), Err)
}

/// Replaces the settings, for the whole process. Fails if they name a device that is absent.
pub fn configure(settings: Settings) -> Result<()> {
    settings.check()?;
    if !settings.devices.named.is_empty() && settings.devices != lock().settings.devices {
        process::with_runtime(|runtime| runtime.fleet.prepare(&settings))?;
    }
    let mut state = lock();
    if settings.threads != state.machine.cores {
        state.machine = Arc::new(Machine { cores: settings.threads, ..Machine::clone(&state.machine) });
    }
    state.eager.interprets = settings.tier == crate::Tier::Interpreter;
    (state.requested, state.refused) = (settings, None);
    state.enforce_settings();
    Ok(())
}

/// Waits until the background compiler has nothing left to do, or the host gives up.
pub fn wait_for_compiles() {
    _ = host::interruptible(|| {
        let watch = Watch::new();
        library().wait_while(&|| watch.goes_on(0));
        watch.check()
    });
    process::warn_of_the_compiler();
}
