//! Private directories in which to compile.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use tempfile::TempDir;

use super::compiler::TIME_LIMIT;
use super::privacy;

/// Begins the name of every directory and file that is still being written.
pub(super) const PREFIX: &str = "fusewise-build-";

/// Anything that has been unfinished for this long belongs to a process that has ended.
const ABANDONED_AFTER: Duration = TIME_LIMIT.saturating_mul(5);

/// A directory that no other user can enter or replace. It is removed when this is dropped.
pub(super) struct Workspace {
    directory: TempDir,
    /// The file that it began with.
    pub file: PathBuf,
}

impl Workspace {
    /// Puts one file in a new directory: among the temporary files, or in `spare` if those are full or unsafe.
    pub fn with_file(
        name: &str,
        contents: &[u8],
        spare: impl FnOnce() -> Option<PathBuf>,
    ) -> Result<Workspace, String> {
        let usual = env::temp_dir();
        Workspace::under(&usual, name, contents).or_else(|error| {
            let mut others = spare().into_iter().chain(cfg!(unix).then(|| "/tmp".into()));
            let found = others.find_map(|parent| Workspace::under(&parent, name, contents).ok());
            found.ok_or_else(|| format!("cannot compile in {}: {error}", usual.display()))
        })
    }

    fn under(parent: &Path, name: &str, contents: &[u8]) -> io::Result<Workspace> {
        let parent = if cfg!(unix) { parent.canonicalize() } else { std::path::absolute(parent) }?;
        if !privacy::is_sheltered(&parent) {
            return Err(io::Error::other("other users could replace what is there"));
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let directory = builder.prefix(PREFIX).tempdir_in(parent)?;
        let file = directory.path().join(name);
        fs::write(&file, contents)?;
        Ok(Workspace { directory, file })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

pub(super) fn remove_abandoned(parent: &Path) {
    for (path, found) in listing(parent, |name| name.starts_with(PREFIX)) {
        let age = found.modified().ok().and_then(|time| time.elapsed().ok());
        if privacy::is_ours(&found) && age > Some(ABANDONED_AFTER) {
            _ = if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        }
    }
}

/// Whatever can be listed under such a name. Other processes add and remove files meanwhile, so errors are expected.
pub(super) fn listing(directory: &Path, is_wanted: fn(&str) -> bool) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let wanted = entries.filter(move |entry| entry.file_name().to_str().is_some_and(is_wanted));
    wanted.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
}
