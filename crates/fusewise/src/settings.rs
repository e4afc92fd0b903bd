//! Settings, and the environment variables that give their first values.

use std::path::PathBuf;
use std::sync::OnceLock;

use fusewise_backends::{CompilerSettings, system_compiler};

use crate::{Devices, Error, Result, Split};

const MOST_THREADS: usize = 1024;

/// Operations that run at once hold the engine's lock, and so must stay short.
const MOST_EAGER_ELEMENTS: usize = 1 << 16;

/// Which CPU tier runs kernels. The results are the same on each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    /// The interpreter, until a kernel that is worth compiling has been compiled in the background.
    Auto,
    /// The interpreter alone.
    Interpreter,
    /// Native code for every kernel, waiting for the compiler if need be.
    Native,
}

/// How the engine runs. No setting changes a result, but for the rounding of a matrix product under `eager_elements`,
/// and that of sums, scans, products and transcendental functions on other devices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The most threads that one kernel uses.
    pub threads: usize,
    /// Which tier runs kernels.
    pub tier: Tier,
    /// An operation on at most this many elements, all of them computed, runs at once. At most 65,536.
    pub eager_elements: usize,
    /// About how many operations are recorded before they are run unasked.
    pub tape_nodes: usize,
    /// For tests: makes the planner's choices at random from this seed, and verifies every plan.
    pub planner_seed: Option<u64>,
    /// Where kernels may run.
    pub devices: Devices,
    /// Whether several of those places may share a kernel.
    pub split: Split,
    /// The most bytes that arrays may take on each device, if that is less than it has.
    pub device_memory: Option<usize>,
}

impl Default for Settings {
    fn default() -> Settings {
        let threads = std::thread::available_parallelism().map_or(1, |count| count.get().min(MOST_THREADS));
        let (planner_seed, devices, split, device_memory) = Default::default();
        Settings {
            threads,
            tier: Tier::Auto,
            eager_elements: 8192,
            tape_nodes: 1024,
            planner_seed,
            devices,
            split,
            device_memory,
        }
    }
}

impl Settings {
    pub(crate) fn from_environment() -> Result<Settings> {
        let mut settings = Settings::default();
        // Dask, joblib and batch systems set this to keep the libraries in their workers from oversubscribing.
        let share = variable("OMP_NUM_THREADS").and_then(|text| text.split(',').next()?.trim().parse().ok());
        settings.threads =
            share.filter(|&count| count > 0).map_or(settings.threads, |count| settings.threads.min(count));
        if let Some(text) = variable("FUSEWISE_DEVICE") {
            settings.devices = text.parse().map_err(|error| Error::value(format!("FUSEWISE_DEVICE is {error}")))?;
        }
        if let Some(text) = variable("FUSEWISE_SPLIT") {
            settings.split = text.parse().map_err(|error| Error::value(format!("FUSEWISE_SPLIT is {error}")))?;
        }
        if let Some(text) = variable("FUSEWISE_DEVICE_MEMORY") {
            let refused =
                || Error::value(format!("FUSEWISE_DEVICE_MEMORY is {text:?}: give a size such as 500MB or 4GB"));
            settings.device_memory = Some(size(&text).ok_or_else(refused)?);
        }
        if let Some(text) = variable("FUSEWISE_THREADS") {
            settings.threads =
                text.parse().ok().filter(|count| (1..=MOST_THREADS).contains(count)).ok_or_else(|| {
                    Error::value(format!("FUSEWISE_THREADS is {text:?}: give a whole number from 1 to {MOST_THREADS}"))
                })?;
        }
        Ok(settings)
    }

    /// What these come to: an operation runs at once only on the CPU.
    pub(crate) fn in_force(&self) -> Settings {
        Settings { eager_elements: if self.devices.allows_cpu() { self.eager_elements } else { 0 }, ..self.clone() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let limits = [
            ("threads", self.threads, 1..=MOST_THREADS),
            ("eager_elements", self.eager_elements, 0..=MOST_EAGER_ELEMENTS),
            ("tape_nodes", self.tape_nodes, 1..=1 << 24),
        ];
        match limits.into_iter().find(|(_, value, range)| !range.contains(value)) {
            Some((name, value, range)) => {
                Err(Error::value(format!("{name} is {value}: give a number from {} to {}", range.start(), range.end())))
            }
            None => Ok(()),
        }
    }
}

/// Where compiled code and calibrations are kept: `FUSEWISE_CACHE_DIR`, or else the user's cache directory.
pub fn cache_directory() -> Option<PathBuf> {
    let path = |name| std::env::var_os(name).filter(|text| !text.is_empty()).map(PathBuf::from);
    let usual = || if cfg!(windows) { path("LOCALAPPDATA") } else { Some(path("HOME")?.join(".cache")) };
    let caches = || path("XDG_CACHE_HOME").or_else(usual);
    let directory = path("FUSEWISE_CACHE_DIR").or_else(|| Some(caches()?.join("fusewise")));
    // The program may change its working directory later.
    std::path::absolute(directory?).ok()
}

static SPARE_COMPILER: OnceLock<String> = OnceLock::new();

/// Names a C compiler for a system that has none, unless `FUSEWISE_CC` is set. Call it once, before any evaluation.
pub fn set_spare_compiler(command: String) {
    _ = SPARE_COMPILER.set(command);
}

pub(crate) fn compiler_from_environment() -> CompilerSettings {
    let usual = || system_compiler().or(SPARE_COMPILER.get().map(String::as_str)).unwrap_or("cc").to_owned();
    CompilerSettings {
        command: Some(variable("FUSEWISE_CC").unwrap_or_else(usual)).filter(|command| command != "none"),
        cache_directory: cache_directory(),
    }
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty())
}

/// A positive number of bytes, kB, MB or GB.
fn size(text: &str) -> Option<usize> {
    let units = [("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("", 1.0)];
    let bytes =
        units.iter().find_map(|(unit, scale)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale))?;
    (bytes >= 1.0 && bytes.is_finite()).then_some(bytes as usize)
}
