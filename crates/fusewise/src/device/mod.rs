//! Arrays and kernels on devices. The planner says where each kernel runs; this module keeps each value's copies,
//! moves the bytes that a kernel lacks, and falls back on the host when a device fails.
//!
//! Until a device has been opened, an evaluation only tests a few flags here.

mod backlog;
mod choice;
mod fleet;
mod placing;
mod recurrence;
mod spread;
mod timeline;
mod trip;
mod warnings;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(crate) use backlog::{drain, is_busy};
pub use choice::Devices;
pub(crate) use fleet::Fleet;
pub use fleet::{devices, passed_over};
pub(crate) use placing::{Placing, Source};
pub(crate) use recurrence::{Berthing, Voyage};
pub(crate) use spread::Spread;
pub(crate) use timeline::report_times;
pub(crate) use trip::Trip;
pub use warnings::set_warning_handler;
pub(crate) use warnings::warn;

use crate::{Error, ErrorKind};

static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static HAS_DRIVER: AtomicBool = AtomicBool::new(false);
static IS_ORPHANED: AtomicBool = AtomicBool::new(false);

/// Whether any array could be on a device.
#[inline]
pub(crate) fn in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

/// No driver survives a fork. The child of a process that had loaded one must never call it, even to free memory.
pub(crate) fn note_fork() {
    IS_ORPHANED.store(HAS_DRIVER.load(Relaxed), Relaxed);
}

fn is_orphaned() -> bool {
    IS_ORPHANED.load(Relaxed)
}

/// Why a task could not be given its operands, or started.
enum Setback {
    /// The host may do better.
    Device(fusewise_devices::DeviceError),
    Fatal(Error),
}

impl From<fusewise_devices::DeviceError> for Setback {
    fn from(error: fusewise_devices::DeviceError) -> Setback {
        Setback::Device(error)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Setback {
        Setback::Fatal(error)
    }
}

impl From<Setback> for Error {
    fn from(setback: Setback) -> Error {
        match setback {
            Setback::Device(error) => error.into(),
            Setback::Fatal(error) => error,
        }
    }
}

impl From<fusewise_devices::DeviceError> for Error {
    fn from(error: fusewise_devices::DeviceError) -> Error {
        use fusewise_devices::DeviceError::{Absent, BadName, OutOfMemory};
        let kind = match error {
            BadName(_) | Absent { .. } => ErrorKind::Value,
            OutOfMemory { .. } => ErrorKind::Memory,
            _ => ErrorKind::Device,
        };
        Error::new(kind, error.to_string())
    }
}
