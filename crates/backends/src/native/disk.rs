//! Compiled code that outlives the process.
//!
//! An entry is a binary followed by a checksum. Entries appear by renaming and are never written again, so any number
//! of processes can share a directory without locks. What is loaded is the copy in memory that was checked.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::{privacy, workspace};

/// The entries have a directory to themselves, so that we control its permissions and evict nobody else's files.
const ENTRIES: &str = "kernels";

/// What an entry runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    /// A shared object for the host.
    Cpu,
    /// A binary for an OpenCL or CUDA driver.
    Device,
}

impl CodeKind {
    fn extension(self) -> &'static str {
        match self {
            CodeKind::Cpu => "so",
            CodeKind::Device => "bin",
        }
    }

    /// Nothing whose name is not an entry's is ever counted or removed.
    fn of(name: &str) -> Option<CodeKind> {
        let (stem, extension) = name.split_once('.')?;
        let is_key = stem.len() == 2 * size_of::<Hash>() && stem.bytes().all(|digit| digit.is_ascii_hexdigit());
        [CodeKind::Cpu, CodeKind::Device].into_iter().find(|kind| is_key && kind.extension() == extension)
    }
}

type Hash = [u8; 32];

/// Names an entry: a hash of everything that decides its code.
pub(super) struct Key(CodeKind, Hash);

impl Key {
    pub fn new(kind: CodeKind, compiler_identity: &str, source: &str) -> Key {
        let hash = Sha256::new().chain_update(compiler_identity).chain_update([0]).chain_update(source);
        Key(kind, hash.finalize().into())
    }

    /// It covers the key too, so that a whole file under the wrong name is refused.
    fn checksum(&self, binary: &[u8]) -> Hash {
        Sha256::new().chain_update(self.1).chain_update(binary).finalize().into()
    }
}

/// How much code there is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of kernels.
    pub entries: usize,
    /// The size of their files.
    pub bytes: u64,
}

/// The compiled kernels of the CPU and of devices, on disk.
pub struct DiskCache {
    directory: PathBuf,
}

impl DiskCache {
    /// Past this size, the entries that were used longest ago are evicted.
    pub const MOST_BYTES: u64 = 128_000_000;

    /// The cache under `root`. No file is touched yet.
    pub fn new(root: &Path) -> Option<DiskCache> {
        Some(DiskCache { directory: std::path::absolute(root).ok()?.join(ENTRIES) })
    }

    /// Where its entries lie.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Why the directory is neither read nor written, if it is there and is not private.
    pub fn refusal(&self) -> Option<&'static str> {
        let found = self.directory.symlink_metadata().ok()?;
        privacy::exposure(&found).or((!found.is_dir()).then_some("it is not a directory"))
    }

    /// Fails if an entry could not be added now.
    pub fn check_writable(&self) -> io::Result<()> {
        self.staged(&[&[0]]).map(drop)
    }

    /// Counts the entries of one kind.
    pub fn usage(&self, kind: CodeKind) -> Usage {
        let entries =
            self.entries().filter(|(path, _)| path.extension().is_some_and(|found| found == kind.extension()));
        entries
            .fold(Usage::default(), |sum, (_, file)| Usage { entries: sum.entries + 1, bytes: sum.bytes + file.len() })
    }

    /// Removes every entry, and says how much that was. Processes that are using the cache lose nothing.
    pub fn clear(&self) -> io::Result<Usage> {
        self.refusal().map_or(Ok(()), |why| Err(io::Error::other(why)))?;
        workspace::remove_abandoned(&self.directory);
        let mut removed = Usage::default();
        for (path, file) in self.entries() {
            match fs::remove_file(path) {
                Ok(()) => removed = Usage { entries: removed.entries + 1, bytes: removed.bytes + file.len() },
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(removed)
    }

    fn entries(&self) -> impl Iterator<Item = (PathBuf, Metadata)> {
        workspace::listing(&self.directory, |name| CodeKind::of(name).is_some()).filter(|(_, file)| !file.is_dir())
    }

    fn path(&self, Key(kind, hash): &Key) -> PathBuf {
        let stem: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
        self.directory.join(stem).with_extension(kind.extension())
    }

    /// The binary of an entry that is present, private and intact.
    pub(super) fn find(&self, key: &Key) -> Option<Vec<u8>> {
        let file = privacy::open(&self.path(key)).filter(|_| self.refusal().is_none())?;
        let mut contents = privacy::read_at_most(&file, DiskCache::MOST_BYTES).ok()?;
        let (binary, checksum) = contents.split_last_chunk()?;
        if key.checksum(binary) != *checksum {
            return None;
        }
        contents.truncate(binary.len());
        // Eviction goes by this time, so entries that are in use stay.
        _ = file.set_modified(SystemTime::now());
        Some(contents)
    }

    /// Its directory, which is made if need be.
    pub(super) fn open(&self) -> io::Result<&Path> {
        privacy::create_directory(&self.directory)?;
        self.refusal().map_or(Ok(&self.directory), |why| Err(io::Error::other(why)))
    }

    fn staged(&self, parts: &[&[u8]]) -> io::Result<tempfile::NamedTempFile> {
        // Only its owner can read or write a temporary file, whatever the umask.
        let mut staged = tempfile::Builder::new().prefix(workspace::PREFIX).tempfile_in(self.open()?)?;
        parts.iter().try_for_each(|part| staged.as_file_mut().write_all(part))?;
        Ok(staged)
    }

    pub(super) fn insert(&self, key: &Key, binary: &[u8]) -> io::Result<()> {
        self.staged(&[binary, &key.checksum(binary)])?.persist(self.path(key))?;
        Ok(())
    }

    /// Evicts entries until the rest are within the bound, and clears away what earlier processes left unfinished.
    pub(super) fn trim(&self) {
        if self.refusal().is_some() {
            return;
        }
        workspace::remove_abandoned(&self.directory);
        let mut entries: Vec<_> = self.entries().collect();
        entries.sort_by_key(|(_, file)| std::cmp::Reverse(file.modified().ok()));
        let mut bytes = 0;
        for (path, file) in entries {
            bytes = file.len().saturating_add(bytes);
            if bytes > DiskCache::MOST_BYTES {
                _ = fs::remove_file(path);
            }
        }
    }
}
