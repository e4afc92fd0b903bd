//! Lends the threads and the devices to work that is no evaluation of the tape.

use super::process::{self, Runtime, with_runtime, with_runtime_once};
use super::{aside, contained};
use crate::{Result, device, host};

/// Waits for the runtime, and works with it. After an interruption the work may be called again.
pub(crate) fn take_turn<T: Send>(mut work: impl FnMut(&mut Runtime) -> Result<T> + Send) -> Result<T> {
    let mut warnings = Vec::new();
    let outcome = with_runtime(|runtime| {
        let outcome = contained(|| work(runtime));
        warnings.append(&mut runtime.fleet.warnings);
        outcome
    });
    warnings.iter().for_each(|warning| device::warn(warning));
    process::warn_of_the_compiler();
    outcome
}

/// The same for work that cannot stop half way, such as a driver's build. An interruption leaves it to finish alone.
pub(crate) fn take_turn_aside<T: Send + 'static>(
    work: impl FnOnce(&mut Runtime) -> Result<T> + Clone + Send + 'static,
) -> Result<T> {
    host::interruptible(move || {
        let work = work.clone();
        aside::run(|watch| with_runtime_once(watch, |runtime| contained(|| work(runtime))))?
    })
}
