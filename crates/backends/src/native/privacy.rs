//! Which files and directories are out of other users' reach. Code that they could change would run with our rights.
//!
//! Windows has no owners or modes to check here, and keeps a user's own folders private by default.

use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io::{self, Read};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

#[cfg(unix)]
const OTHERS_WRITE: u32 = 0o022;

pub(super) fn is_ours(file: &Metadata) -> bool {
    #[cfg(unix)]
    // SAFETY: `geteuid` has no preconditions.
    return file.uid() == unsafe { libc::geteuid() };
    #[cfg(not(unix))]
    return !file.is_symlink();
}

/// How someone else could change a file or a directory, if they could.
pub(super) fn exposure(file: &Metadata) -> Option<&'static str> {
    if file.is_symlink() {
        return Some("it is a symbolic link");
    } else if !is_ours(file) {
        return Some("it belongs to another user");
    }
    #[cfg(unix)]
    if file.mode() & OTHERS_WRITE != 0 {
        return Some("other users may write to it");
    }
    None
}

/// Whether nobody but the system's owner could rename what we make in this directory, or any directory above it.
/// The path must be canonical.
#[cfg(unix)]
pub(super) fn is_sheltered(directory: &Path) -> bool {
    const STICKY: u32 = 0o1000;
    // In a container without privileges, the system's owner is not root.
    let system = Path::new("/").metadata().map_or(0, |root| root.uid());
    directory.ancestors().all(|step| {
        step.metadata().is_ok_and(|found| {
            let is_trusted = is_ours(&found) || [0, system].contains(&found.uid());
            is_trusted && (found.mode() & OTHERS_WRITE == 0 || found.mode() & STICKY != 0)
        })
    })
}

#[cfg(not(unix))]
pub(super) fn is_sheltered(_: &Path) -> bool {
    true
}

pub(super) fn create_directory(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// Opens a plain file that only we can change. The checks are made on the open file, so no swap gets past them.
pub(super) fn open(path: &Path) -> Option<File> {
    let mut options = OpenOptions::new();
    // Opening a pipe would otherwise wait for a writer.
    #[cfg(unix)]
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file = options.read(true).open(path).ok()?;
    file.metadata().is_ok_and(|found| found.is_file() && exposure(&found).is_none()).then_some(file)
}

/// The whole of a file, unless it has more than `most` bytes.
pub(super) fn read_at_most(file: &File, most: u64) -> io::Result<Vec<u8>> {
    let (length, mut contents) = (file.metadata()?.len(), Vec::new());
    if length > most {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    file.take(length).read_to_end(&mut contents)?;
    Ok(contents)
}
