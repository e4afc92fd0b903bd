//! Gets native code for a routine, from the disk cache or from the compiler.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::code::Code;
use super::compiler::Compiler;
use super::disk::{CodeKind, DiskCache, Key};
use super::workspace::{self, Workspace};
use crate::render::Source;

pub(super) struct Toolchain {
    command: String,
    compiler: OnceLock<Result<(Compiler, String), String>>,
    cache: Option<DiskCache>,
}

impl Toolchain {
    pub fn new(command: String, cache: Option<DiskCache>) -> Toolchain {
        Toolchain { command, compiler: OnceLock::new(), cache }
    }

    /// The compiler, and all that decides its code other than the source.
    fn compiler(&self) -> Result<&(Compiler, String), String> {
        let identified = |compiler: Compiler| {
            let identity = format!("{} {:x?}", compiler.identity, processor_features());
            (compiler, identity)
        };
        self.compiler.get_or_init(|| Compiler::find(&self.command).map(identified)).as_ref().map_err(String::clone)
    }

    pub fn has_compiler(&self) -> bool {
        self.compiler().is_ok()
    }

    pub fn has_cache(&self) -> bool {
        self.cache.is_some() && self.has_compiler()
    }

    fn spare_directory(&self) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.open().ok()?.into())
    }

    pub fn load(&self, source: &Source) -> Option<Code> {
        let (_, identity) = self.compiler().ok()?;
        let binary = self.cache.as_ref()?.find(&Key::new(CodeKind::Cpu, identity, &source.text))?;
        // SAFETY: the checksum shows that this is what the compiler made from this source.
        unsafe { Code::load(&binary, source, || self.spare_directory()) }.ok()
    }

    /// With `tidy` it also clears away what earlier processes left, which means listing directories.
    pub fn build(&self, source: &Source, tidy: bool, cancelled: &dyn Fn() -> bool) -> Result<Code, String> {
        let (compiler, identity) = self.compiler()?;
        let workspace = Workspace::with_file("kernel.c", source.text.as_bytes(), || self.spare_directory())?;
        if tidy {
            workspace.path().parent().into_iter().for_each(workspace::remove_abandoned);
            self.cache.iter().for_each(DiskCache::trim);
        }
        let binary = compiler.build(source, &workspace, cancelled)?;
        // SAFETY: the compiler has just made this from this source, in a directory that only we can write.
        let code = unsafe { Code::load(&binary, source, || self.spare_directory()) }?;
        if let Some(cache) = &self.cache {
            // The code is loaded, so a full disk costs only a later process's time.
            _ = cache.insert(&Key::new(CodeKind::Cpu, identity, &source.text), &binary);
        }
        Ok(code)
    }
}

/// A source names the features that it needs, but a command or a wrapper may add `-march=native`. The nodes of a cluster
/// share a home directory, and one must not run another's instructions.
fn processor_features() -> Vec<u64> {
    #[cfg(target_arch = "x86_64")]
    return {
        let [basic, extended, later, vendor] = [(1, 0), (7, 0), (7, 1), (0x8000_0001, 0)]
            .map(|(leaf, part)| raw_cpuid::native_cpuid::cpuid_count(leaf, part));
        [basic.ecx, basic.edx, extended.ebx, extended.ecx, extended.edx, later.eax, vendor.ecx].map(u64::from).into()
    };
    #[cfg(all(not(target_arch = "x86_64"), target_os = "linux"))]
    // SAFETY: `getauxval` has no preconditions.
    return [libc::AT_HWCAP, libc::AT_HWCAP2].map(|kind| unsafe { libc::getauxval(kind) } as u64).into();
    #[cfg(not(any(target_arch = "x86_64", target_os = "linux")))]
    return Vec::new();
}
