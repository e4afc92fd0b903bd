//! The description of this machine that plans are made for: the saved calibration, or else what is detected.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fusewise_model::{Hardware, Machine, text};
use fusewise_ops::Isa;

use super::lock;
use super::process::with_runtime;
use crate::{Error, Result, settings};

/// Where the description of this machine came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Calibration {
    /// There is none, and detected defaults serve.
    Absent,
    /// It was read from this file.
    InUse(PathBuf),
    /// A file is there but was passed over, as this warning says, and detected defaults serve.
    Ignored(String),
}

fn detect(threads: usize) -> Machine {
    Machine::host(threads, Isa::best().vector_bytes())
}

fn path() -> Option<PathBuf> {
    Some(settings::cache_directory()?.join("hardware.toml"))
}

/// This machine, for kernels of at most this many threads.
pub(super) fn load(threads: usize) -> (Machine, Calibration) {
    let detected = detect(threads);
    let Some(path) = path().filter(|path| path.is_file()) else { return (detected, Calibration::Absent) };
    match read(&path, &detected) {
        Ok(machine) => (machine, Calibration::InUse(path)),
        Err(cause) => {
            let advice = "Detected defaults serve instead: run `fusewise calibrate`, or delete the file";
            (detected, Calibration::Ignored(format!("ignoring the calibration in {cause}. {advice}")))
        }
    }
}

/// A failure names the file first.
fn read(path: &Path, detected: &Machine) -> Result<Machine, String> {
    let origin = path.display().to_string();
    let written = text::read_up_to(path, Hardware::MOST_MEGABYTES).map_err(|error| format!("{origin}: {error}"))?;
    let saved = Hardware::parse(&written, &origin).map_err(|error| error.to_string())?;
    let machine = adopt(&saved, detected).map_err(|cause| format!("{origin}: {cause}"))?;
    // Other hardware files may leave figures to a typical CPU's, but a calibration that does has been cut short.
    let keys: Vec<_> =
        written.lines().filter_map(|line| Some(text::squeezed(line.split_once(['=', ':'])?.0))).collect();
    match Machine::PARAMETERS.iter().find(|parameter| !keys.contains(&text::squeezed(parameter.key))) {
        Some(missing) => Err(format!("{origin}: {} is missing", missing.key)),
        None => Ok(machine),
    }
}

/// The calibrated machine, if it is this one.
fn adopt(saved: &Hardware, detected: &Machine) -> Result<Machine, String> {
    let calibrated = saved.cpu().ok_or_else(|| format!("it describes a GPU, {}", saved.name))?;
    if (&saved.name, calibrated.vector_bytes) != (&detected.name, detected.vector_bytes) {
        let describe = |name: &str, machine: &Machine| format!("{name:?} with {}-byte vectors", machine.vector_bytes);
        let (theirs, ours) = (describe(&saved.name, calibrated), describe(&detected.name, detected));
        return Err(format!("it was made on {theirs}, and this is {ours}"));
    }
    let mut machine = Machine { name: detected.name.clone(), cores: detected.cores, ..calibrated.clone() };
    // These decide which arrays are refused as too large, and how products are cut, so no file may change them.
    machine.memory.capacity = detected.memory.capacity;
    (machine.l1.capacity, machine.l2.capacity) = (detected.l1.capacity, detected.l2.capacity);
    machine.vector_registers = detected.vector_registers;
    // A calibration that had fewer threads says nothing of what the others add.
    if detected.busy_cores(detected.cores) > calibrated.cores as f64 {
        machine.physical_cores = detected.physical_cores;
        machine.l3.capacity = detected.l3.capacity;
        machine.fork_and_join = detected.fork_and_join;
        (machine.l3.shared_by, machine.l3.total_bandwidth) = (detected.l3.shared_by, detected.l3.total_bandwidth);
        machine.memory.total_bandwidth.0 = machine.memory.total_bandwidth.0.max(detected.memory.total_bandwidth.0);
    }
    Ok(machine)
}

/// This machine, as the planner sees it.
pub fn hardware() -> Hardware {
    Hardware::host(Machine::clone(&lock().machine))
}

/// Whether [`hardware`] was measured.
pub fn calibration() -> Calibration {
    lock().calibration.clone()
}

/// Makes this process and later ones plan for a measured description of this machine. Gives the file that holds it.
pub fn save_calibration(hardware: &Hardware) -> Result<PathBuf> {
    let threads = lock().machine.cores;
    let machine = adopt(hardware, &detect(threads))
        .map_err(|cause| Error::value(format!("cannot use this calibration: {cause}")))?;
    let path = path().ok_or_else(|| Error::value("there is nowhere to keep a calibration: set FUSEWISE_CACHE_DIR"))?;
    replace(&path, &hardware.to_toml())
        .map_err(|error| Error::value(format!("cannot write {}: {error}", path.display())))?;
    with_runtime(|runtime| {
        let mut state = lock();
        state.machine = Arc::new(Machine { cores: state.machine.cores, ..machine.clone() });
        (state.calibration, runtime.plans) = (Calibration::InUse(path.clone()), <_>::default());
        Ok(())
    })?;
    Ok(path)
}

/// Another process sees the old file or the new one, and never a part.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    std::fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(text.as_bytes())?;
    file.persist(path).map(drop).map_err(|refused| refused.error)
}
