//! Runs of the simulator.

use std::cell::RefCell;
use std::ops::ControlFlow;

use fusewise_mri::{Complex64, Options};
use numpy::PyArray1;
use pyo3::prelude::*;

use super::phantom::PhantomObject;
use super::sequence::SequenceObject;
use crate::gateway::Attempt;
use crate::{Object, profiling};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

fn options<'a>(precision: &str, schedule: Option<&str>) -> Attempt<Options<'a>> {
    Ok(Options { precision: precision.parse()?, schedule: schedule.map(str::parse).transpose()?, progress: None })
}

/// The signal, and the final transverse and longitudinal magnetisation. `progress` is a function, or else says whether
/// to draw a bar.
#[pyfunction(name = "mri_simulate")]
pub fn simulate<'py>(
    sequence: &SequenceObject,
    phantom: &PhantomObject,
    precision: &str,
    schedule: Option<&str>,
    progress: &Object<'py>,
) -> Attempt<(Vector<'py, Complex64>, Vector<'py, Complex64>, Vector<'py, f64>)> {
    let py = progress.py();
    let _call = profiling::call(py, "mri.simulate");
    let bar = RefCell::new((!progress.is_callable() && progress.is_truthy()?).then(fusewise_cli::progress::bar));
    let failure = RefCell::new(None);
    let report = |done: f64| {
        bar.borrow_mut().iter_mut().for_each(|bar| _ = bar(done, "simulating"));
        let told = if progress.is_callable() { progress.call1((done,)).map(drop) } else { Ok(()) };
        *failure.borrow_mut() = told.and_then(|()| py.check_signals()).err();
        if failure.borrow().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = Options { progress: Some(&report), ..options(precision, schedule)? };
    let outcome = fusewise_mri::simulate(&sequence.0, &phantom.0, &options);
    failure.take().map_or(Ok(()), Err)?;
    let fusewise_mri::Simulation { signal, transverse, longitudinal } = outcome?;
    Ok((PyArray1::from_vec(py, signal), PyArray1::from_vec(py, transverse), PyArray1::from_vec(py, longitudinal)))
}

/// The text, the schedule, the predicted seconds and the devices.
#[pyfunction(name = "mri_explain")]
pub fn explain(
    sequence: &SequenceObject,
    phantom: &PhantomObject,
    precision: &str,
    schedule: Option<&str>,
) -> Attempt<(String, String, f64, Vec<String>)> {
    let plan = fusewise_mri::explain(&sequence.0, &phantom.0, &options(precision, schedule)?)?;
    Ok((plan.to_string(), plan.schedule.to_string(), plan.predicted_seconds, plan.devices))
}
