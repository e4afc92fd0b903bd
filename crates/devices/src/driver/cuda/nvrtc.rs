//! NVIDIA's run-time compiler, which needs no card.

use std::ffi::{CStr, CString};
use std::sync::LazyLock;

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

/// These make every operation round as the CPU's does. The last puts registers and spills in the log.
pub const OPTIONS: [&str; 6] =
    ["--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false", "-w", "--ptxas-options=-v"];

/// Every release of NVRTC since 10 can write PTX for this, which a later card's driver can compile.
const PORTABLE: &str = "compute_75";

/// The version, if NVRTC is installed. `cudarc` panics if it is called otherwise.
pub static VERSION: LazyLock<Option<(i32, i32)>> = LazyLock::new(|| {
    // SAFETY: this loads NVIDIA's own library.
    if !unsafe { sys::is_culib_present() } {
        #[cfg(target_os = "linux")]
        std::mem::forget(from_wheel());
    }
    let (mut major, mut minor) = (0, 0);
    // SAFETY: this loads NVIDIA's own library, which then writes two integers.
    let is_present = unsafe { sys::is_culib_present() && sys::nvrtcVersion(&mut major, &mut minor).result().is_ok() };
    Some((major, minor)).filter(|&version| is_present && version >= (11, 1))
});

/// Loads NVRTC from NVIDIA's Python package, if that lies beside ours. The loader then knows it by name.
#[cfg(target_os = "linux")]
fn from_wheel() -> Option<libloading::Library> {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    // SAFETY: all zeros is a valid `Dl_info`, in which `dladdr` leaves the name of the file that holds this code.
    let own = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(PORTABLE.as_ptr().cast(), &mut found);
        (!found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))?
    };
    let package =
        Path::new(OsStr::from_bytes(own.to_bytes())).parent().filter(|folder| folder.ends_with("fusewise"))?;
    // SAFETY: it was installed as this package was.
    unsafe { libloading::Library::new(package.with_file_name("nvidia/cuda_nvrtc/lib/libnvrtc.so.12")) }.ok()
}

/// What NVRTC makes of a source.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// Machine code, or PTX if the card is newer than the compiler.
    pub binary: Vec<u8>,
    /// The compiler's remarks, with the registers that the kernel takes and the bytes that it spills.
    pub log: String,
}

/// Compiles a source for cards of a compute capability, such as `(9, 0)`. The error is the compiler's log.
pub fn compile_for_cuda(source: &str, (major, minor): (u32, u32)) -> Result<Compiled, String> {
    VERSION.ok_or("CUDA's compiler, NVRTC, was not found: `pip install nvidia-cuda-nvrtc-cu12` provides it")?;
    let source = CString::new(source).map_err(|error| error.to_string())?;
    match compile(&source, &format!("sm_{major}{minor}")) {
        Err((NvrtcError(sys::nvrtcResult::NVRTC_ERROR_INVALID_OPTION), _)) if major >= 8 => compile(&source, PORTABLE),
        outcome => outcome,
    }
    .map_err(|(error, log)| format!("{:?} {log}", error.0))
}

fn compile(source: &CStr, architecture: &str) -> Result<Compiled, (NvrtcError, String)> {
    let program = result::create_program(source, None).map_err(|error| (error, String::new()))?;
    let target = format!("--gpu-architecture={architecture}");
    let bytes = |text: Vec<std::ffi::c_char>| text.into_iter().map(|byte| byte.to_ne_bytes()[0]).collect::<Vec<_>>();
    // SAFETY: the program lives until the end of the block, and the binary has the room that NVRTC asks for.
    let (binary, log) = unsafe {
        let binary = result::compile_program(program, &[&OPTIONS[..], &[&target]].concat()).and_then(|()| {
            if architecture == PORTABLE {
                return result::get_ptx(program).map(bytes);
            }
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &mut size).result()?;
            let mut binary = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, binary.as_mut_ptr().cast()).result().map(|()| binary)
        });
        let log = result::get_program_log(program).map(bytes).unwrap_or_default();
        _ = result::destroy_program(program);
        (binary, String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned())
    };
    match binary {
        Ok(binary) => Ok(Compiled { binary, log }),
        Err(error) => Err((error, log)),
    }
}
