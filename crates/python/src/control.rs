//! The names that fusewise has beside NumPy's: evaluation, counters and settings.

use fusewise::Tier;
use fusewise::trace::Cause;
use pyo3::exceptions::{PyRuntimeWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};

use crate::fallback::Found;
use crate::gateway::{Attempt, keeping_interrupts};
use crate::profiling;

const TIERS: [(&str, Tier); 3] = [("auto", Tier::Auto), ("interpreter", Tier::Interpreter), ("native", Tier::Native)];

/// Computes these arrays now, together, and waits. Lists and tuples are opened, and other values are passed over.
#[pyfunction]
#[pyo3(signature = (*arrays))]
pub fn evaluate(arrays: &Bound<'_, PyTuple>) -> Attempt<()> {
    let _call = profiling::call(arrays.py(), "evaluate").because(Cause::Asked);
    Ok(Found::in_objects(arrays.as_slice()).with_arrays(fusewise::evaluate)?)
}

/// Starts to compute these arrays and to bring them to the host, and returns while a device is still at work.
#[pyfunction]
#[pyo3(signature = (*arrays))]
pub fn prefetch(arrays: &Bound<'_, PyTuple>) -> Attempt<()> {
    let _call = profiling::call(arrays.py(), "prefetch").because(Cause::Asked);
    Ok(Found::in_objects(arrays.as_slice()).with_arrays(fusewise::prefetch)?)
}

/// The work has been done elsewhere by now, so a filter that makes warnings into errors can only have this one shown.
pub fn warn(message: &str) {
    Python::try_attach(|py| {
        let category = py.get_type::<PyRuntimeWarning>();
        let show = || py.import("warnings")?.call_method1("warn", (message, category));
        keeping_interrupts(py, show, |error| error.write_unraisable(py, None));
    });
}

/// The extra `fusewise[cc]` installs Zig, whose program lies inside its package.
pub fn offer_packaged_compiler(py: Python<'_>) {
    let find = || -> PyResult<std::path::PathBuf> {
        py.import("importlib.util")?.call_method1("find_spec", ("ziglang",))?.getattr("origin")?.extract()
    };
    if let Some(program) =
        keeping_interrupts(py, find, drop).and_then(|module| module.with_file_name("zig").to_str().map(String::from))
    {
        fusewise::set_spare_compiler(program);
    }
}

/// Says so if a saved calibration was passed over.
pub fn warn_of_ignored_calibration(py: Python<'_>) -> PyResult<()> {
    if let fusewise::Calibration::Ignored(warning) = fusewise::calibration() {
        py.import("warnings")?.call_method1("warn", (warning, py.get_type::<PyRuntimeWarning>()))?;
    }
    Ok(())
}

/// The engine's counters, since the start or the last `reset_stats()`.
#[pyfunction]
pub fn stats(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    fusewise::stats().entries().into_py_dict(py)
}

/// Restarts the counters of `stats()`.
#[pyfunction]
pub fn reset_stats() {
    fusewise::reset_stats();
}

/// Waits until no kernel is being compiled in the background.
#[pyfunction]
pub fn wait_for_compiles(py: Python<'_>) {
    let _call = profiling::call(py, "wait_for_compiles");
    fusewise::wait_for_compiles();
}

/// The settings in force, as keywords for `configure`.
#[pyfunction]
pub fn current_settings(py: Python<'_>) -> Attempt<Bound<'_, PyDict>> {
    let (settings, keywords) = (fusewise::settings()?, PyDict::new(py));
    keywords.set_item("threads", settings.threads)?;
    keywords.set_item("tier", TIERS.iter().find(|(_, tier)| *tier == settings.tier).map(|(name, _)| name))?;
    keywords.set_item("eager_elements", settings.eager_elements)?;
    keywords.set_item("tape_nodes", settings.tape_nodes)?;
    keywords.set_item("planner_seed", settings.planner_seed)?;
    keywords.set_item("device", settings.devices.to_string())?;
    keywords.set_item("split", settings.split.name())?;
    keywords.set_item("device_memory", settings.device_memory)?;
    Ok(keywords)
}

/// Replaces the settings, for the whole process.
#[pyfunction]
#[pyo3(signature = (*, threads, tier, eager_elements, tape_nodes, planner_seed, device, split, device_memory))]
#[allow(clippy::too_many_arguments, reason = "they are keywords")]
pub fn configure(
    threads: i64,
    tier: &str,
    eager_elements: i64,
    tape_nodes: i64,
    planner_seed: Option<u64>,
    device: &str,
    split: &str,
    device_memory: Option<i64>,
) -> Attempt<()> {
    let count = |name: &str, value: i64| {
        usize::try_from(value).map_err(|_| PyValueError::new_err(format!("{name} is {value}, but cannot be negative")))
    };
    let Some((_, tier)) = TIERS.iter().find(|(name, _)| *name == tier) else {
        return Err(PyValueError::new_err(format!("tier is '{tier}'; use 'auto', 'interpreter' or 'native'")).into());
    };
    let mut settings = fusewise::settings()?;
    settings.threads = count("threads", threads)?;
    settings.tier = *tier;
    settings.eager_elements = count("eager_elements", eager_elements)?;
    settings.tape_nodes = count("tape_nodes", tape_nodes)?;
    settings.planner_seed = planner_seed;
    settings.devices = device.parse().map_err(|error| PyValueError::new_err(format!("device is {error}")))?;
    settings.split = split.parse().map_err(|error| PyValueError::new_err(format!("split is {error}")))?;
    settings.device_memory = device_memory.map(|bytes| count("device_memory", bytes)).transpose()?;
    Ok(fusewise::configure(settings)?)
}

/// A child of `os.fork` has only the thread that forked, so no evaluation may be under way at that moment.
pub fn hold_still_over_forks(module: &Bound<'_, PyModule>) -> PyResult<()> {
    #[pyfunction]
    fn pause() {
        fusewise::pause();
    }

    #[pyfunction]
    fn resume() {
        fusewise::resume();
    }

    let (py, pause, resume) = (module.py(), wrap_pyfunction!(pause, module)?, wrap_pyfunction!(resume, module)?);
    let hooks = [("before", &pause), ("after_in_parent", &resume), ("after_in_child", &resume)].into_py_dict(py)?;
    // Windows has no forks.
    py.import("os")?
        .getattr_opt("register_at_fork")?
        .map_or(Ok(()), |register| register.call((), Some(&hooks)).map(drop))
}

pub fn wind_down_at_exit(module: &Bound<'_, PyModule>) -> PyResult<()> {
    #[pyfunction]
    fn wind_down() {
        fusewise::wind_down();
    }

    module.py().import("atexit")?.call_method1("register", (wrap_pyfunction!(wind_down, module)?,)).map(drop)
}
