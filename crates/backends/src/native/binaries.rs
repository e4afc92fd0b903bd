//! Devices' binaries, kept beside the CPU's compiled code, under the same checks and the same bound.

use std::path::Path;

use super::disk::{CodeKind, DiskCache, Key};

/// Binaries on disk, each found by its compiler and its source. An entry that is damaged counts as absent.
pub struct BinaryCache {
    disk: DiskCache,
    compiler: String,
}

impl BinaryCache {
    /// The cache under `root`. `compiler` must name everything, other than the source, that decides a binary.
    pub fn new(root: &Path, compiler: &str) -> Option<BinaryCache> {
        Some(BinaryCache { disk: DiskCache::new(root)?, compiler: compiler.to_owned() })
    }

    /// The binary of a source, if it is present and intact.
    pub fn find(&self, source: &str) -> Option<Vec<u8>> {
        self.disk.find(&self.key(source))
    }

    /// Keeps a binary, if the cache can be written.
    pub fn insert(&self, source: &str, binary: &[u8]) {
        if self.disk.insert(&self.key(source), binary).is_ok() {
            self.disk.trim();
        }
    }

    fn key(&self, source: &str) -> Key {
        Key::new(CodeKind::Device, &self.compiler, source)
    }
}
