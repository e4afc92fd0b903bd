//! The bare calls of a driver. Everything above them is common to OpenCL and CUDA.

pub mod cuda;
mod estimate;
mod opencl;
mod shelter;

use std::any::Any;
use std::ops::Range;
use std::time::Instant;

use fusewise_backends::Language;

use crate::{Description, DeviceName, DriverKind, Result};

/// The name of the one kernel in each source.
pub const ENTRY: &std::ffi::CStr = c"fusewise_kernel";

/// A driver's own memory or kernel, which is released when it is dropped.
pub type Object = dyn Any + Send + Sync;

/// A device's queues. Each runs its commands in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Upload,
    Compute,
    Download,
}

/// One command. Places in a device's memory are an object and a number of bytes into it.
pub enum Command<'a> {
    Upload {
        to: (&'a Object, usize),
        from: *const u8,
        bytes: usize,
    },
    Download {
        from: (&'a Object, usize),
        to: *mut u8,
        bytes: usize,
    },
    Copy {
        to: (&'a Object, usize),
        from: (&'a Object, usize),
        bytes: usize,
    },
    /// The kernel takes the buffers, and then the `values` as one structure, if there are any.
    Launch {
        kernel: &'a Object,
        groups: usize,
        threads: usize,
        buffers: &'a [&'a Object],
        values: &'a [u8],
    },
}

impl Command<'_> {
    pub fn queue(&self) -> Queue {
        match self {
            Command::Upload { .. } => Queue::Upload,
            Command::Download { .. } => Queue::Download,
            Command::Copy { .. } | Command::Launch { .. } => Queue::Compute,
        }
    }
}

/// The progress of one command.
pub trait Signal: Any + Send + Sync {
    fn wait(&self) -> Result<()>;
    /// Whether it has ended, well or badly.
    fn is_done(&self) -> bool;
    /// When it ran, once it has.
    fn span(&self) -> Result<Range<Instant>>;
}

/// What the source for a device may use.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub language: Language,
    pub has_wide_atomics: bool,
    /// The most bytes in a kernel's arguments.
    pub argument_bytes: usize,
    pub threads_per_group: usize,
    pub local_bytes: usize,
}

/// One open device.
pub trait Driver: Send + Sync {
    fn abilities(&self) -> Abilities;

    /// Everything, other than the source, that decides a binary.
    fn compiler(&self) -> String;

    fn allocate(&self, bytes: usize) -> Result<Box<Object>>;

    /// The kernel of a source, and its binary if that is wanted and the driver gives one.
    fn build(&self, source: &str, wants_binary: bool) -> Result<(Box<Object>, Option<Vec<u8>>)>;

    /// # Safety
    /// The binary must come from [`Driver::build`] on a driver with the same compiler.
    unsafe fn load(&self, binary: &[u8]) -> Result<Box<Object>>;

    /// Starts a command on its queue, to run once those of `after` have.
    ///
    /// # Safety
    /// The command must stay within its memory, and the host's must live until it ends.
    unsafe fn submit(&self, command: Command<'_>, after: &[&dyn Signal]) -> Result<Box<dyn Signal>>;
}

pub fn list() -> Vec<Description> {
    [cuda::list(), opencl::list()].concat()
}

/// Gives nothing if there is no such device.
pub fn open(name: DeviceName) -> Result<Option<(Description, Box<dyn Driver>)>> {
    match name.driver {
        DriverKind::Cuda => cuda::open(name),
        DriverKind::OpenCl => opencl::open(name),
    }
}

/// An object or a signal as the type that its driver made it.
fn own<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("a device gives its driver only what that driver made")
}
