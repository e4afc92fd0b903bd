//! Compiled code, loaded into this process.
//!
//! It is loaded from a copy that nothing else can reach. A file in the cache could be replaced between its check and its
//! load, and one that was truncated, or deleted from another host, would take the running code with it.

use std::error::Error;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use libloading::Library;

use super::workspace::Workspace;
use crate::Port;
use crate::render::{ENTRY, Source};

type ScalarForm = extern "C" fn(u64, u64) -> u64;
type Entry =
    unsafe extern "C" fn(ports: *const Port, rows: usize, columns: usize, in_place: bool, scalars: *const ScalarForm);

/// Guards the system's loader, and counts its uses.
static LOADS: Mutex<u64> = Mutex::new(0);

/// While this lives, no code is being loaded or unloaded.
pub struct LoaderHold(MutexGuard<'static, u64>);

/// Take this across a `fork`. A child that inherits the system's loader in the middle of its work crashes in it.
pub fn hold_loader() -> LoaderHold {
    LoaderHold(LOADS.lock().unwrap_or_else(PoisonError::into_inner))
}

pub(crate) struct Code {
    entry: Entry,
    scalars: Vec<ScalarForm>,
    /// Keeps `entry` mapped.
    object: ManuallyDrop<Library>,
}

impl Code {
    /// `spare` is a place for a copy, where there can be none in memory or among the temporary files.
    ///
    /// # Safety
    /// The binary must be the whole of what a compiler made from `source`.
    pub unsafe fn load(
        binary: &[u8],
        source: &Source,
        spare: impl FnOnce() -> Option<PathBuf>,
    ) -> Result<Code, String> {
        let mut loader = hold_loader();
        *loader.0 += 1;
        // SAFETY: either file holds the binary, for which the caller vouches.
        let object = match in_memory(binary, *loader.0).and_then(|(_file, path)| unsafe { open(&path) }.ok()) {
            Some(object) => object,
            // SAFETY: as above.
            None => unsafe { open(&Workspace::with_file("kernel.so", binary, spare)?.file) }.map_err(describe)?,
        };
        // SAFETY: the renderer gives the entry this signature.
        let entry = *unsafe { object.get::<Entry>(ENTRY) }.map_err(describe)?;
        let scalars = source.scalars.iter().map(|&(function, dtype)| function.scalar(dtype)).collect();
        Ok(Code { entry, scalars, object: ManuallyDrop::new(object) })
    }

    /// # Safety
    /// As for [`Routine::run`](crate::Routine::run), and there is at least one element. Unless `in_place` is set, no
    /// output may lie on an input.
    pub unsafe fn run(&self, ports: &[Port], rows: usize, columns: usize, in_place: bool) {
        // SAFETY: the caller's promise, and the table is the one that the source asked for.
        unsafe { (self.entry)(ports.as_ptr(), rows, columns, in_place, self.scalars.as_ptr()) }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let _loader = hold_loader();
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.object) };
    }
}

fn describe(error: libloading::Error) -> String {
    format!("cannot load compiled code: {}", error.source().map_or_else(|| error.to_string(), ToString::to_string))
}

/// # Safety
/// The file must hold rendered code, which has no initialisers.
unsafe fn open(path: &Path) -> Result<Library, libloading::Error> {
    // Binding at once makes a missing symbol an error here, and not an abort in the middle of a run.
    #[cfg(unix)]
    // SAFETY: the caller's promise.
    return unsafe { libloading::os::unix::Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_LOCAL) }
        .map(Into::into);
    #[cfg(not(unix))]
    // SAFETY: the caller's promise.
    return unsafe { Library::new(path) };
}

/// A file with no name, and a path that leads to it while it is open. This also works where disks are mounted `noexec`.
#[cfg(target_os = "linux")]
fn in_memory(binary: &[u8], serial: u64) -> Option<(std::fs::File, PathBuf)> {
    use std::io::Write;
    use std::os::fd::FromRawFd;

    // SAFETY: the name is a C string. Older C libraries have no wrapper for this call.
    let descriptor = unsafe { libc::syscall(libc::SYS_memfd_create, c"fusewise-kernel".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = (descriptor >= 0).then(|| unsafe { std::fs::File::from_raw_fd(descriptor as i32) })?;
    file.write_all(binary).ok()?;
    // Given a path that it has seen, the loader returns the earlier code, and descriptors are reused. So the path spells
    // the serial number in steps that lead nowhere. It names the process, since to a debugger `self` is the debugger.
    let steps: String = format!("{serial:b}").chars().map(|bit| if bit == '1' { "./" } else { "/" }).collect();
    let process = std::fs::read_link("/proc/self").ok()?;
    Some((file, format!("/proc/{}/fd/{steps}{descriptor}", process.display()).into()))
}

#[cfg(not(target_os = "linux"))]
fn in_memory(_: &[u8], _: u64) -> Option<(std::fs::File, PathBuf)> {
    None
}
