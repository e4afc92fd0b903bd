//! `fusewise._core`: NumPy's Python interface over the engine. Each call is first tried natively, and one that is
//! declined goes to NumPy on the same memory, so NumPy has the last word on every form that is not understood here.
//! This crate converts arguments and results. It knows nothing of graphs, plans or kernels.

mod arguments;
mod array;
mod borrowing;
mod control;
mod convolution;
mod dtypes;
mod element;
mod errstate;
mod explanation;
mod fallback;
mod flags;
mod function;
mod fused;
mod gateway;
mod index;
mod input;
mod inspection;
mod interface;
mod literal;
mod memory;
mod model;
mod mri;
mod native;
mod once;
mod operators;
mod pickling;
mod profiling;
mod protocols;
mod reading;
mod rows;
mod scalar;
mod scan;
mod sparse;
mod stencil;
mod subscripts;
mod ufunc;
mod value;
mod vectorcall;

use pyo3::prelude::*;

type Object<'py> = Bound<'py, PyAny>;

#[global_allocator]
static ALLOCATOR: fusewise::Allocator = fusewise::Allocator;

// Adopting an ndarray relies on its reference count, which means little without the GIL.
#[pymodule(gil_used = true)]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    fusewise::Allocator::set_reserve_aside();
    control::offer_packaged_compiler(py);
    fusewise::settings().map_err(gateway::Miss::from)?;
    control::warn_of_ignored_calibration(py)?;
    gateway::install_host();
    dtypes::load(py)?;
    errstate::load(py)?;
    function::register_native_functions(py)?;
    function::install_methods(py)?;
    element::install(py);
    control::hold_still_over_forks(module)?;
    control::wind_down_at_exit(module)?;

    mri::add_to(module)?;
    profiling::add_to(module)?;
    scan::add_to(module)?;
    sparse::add_to(module)?;
    module.add_class::<value::Value>()?;
    module.add_class::<array::ArrayObject>()?;
    module.add_class::<scalar::LazyScalar>()?;
    module.add_class::<function::Function>()?;
    module.add_class::<explanation::Explanation>()?;
    module.add_class::<reading::Reading>()?;
    module.add_class::<stencil::StencilObject>()?;
    module.add_class::<stencil::HaloObject>()?;
    module.add_class::<model::StudyObject>()?;
    module.add_function(wrap_pyfunction!(model::run_command, module)?)?;
    module.add_function(wrap_pyfunction!(function::wrap, module)?)?;
    module.add_function(wrap_pyfunction!(fallback::set_ndarray_stand_in, module)?)?;
    module.add_function(wrap_pyfunction!(fused::call_fused, module)?)?;
    module.add_function(wrap_pyfunction!(function::has_native_form, module)?)?;
    module.add_function(wrap_pyfunction!(pickling::unpickle, module)?)?;
    module.add_function(wrap_pyfunction!(inspection::peek, module)?)?;
    module.add_function(wrap_pyfunction!(inspection::is_ready, module)?)?;
    module.add_function(wrap_pyfunction!(inspection::expose_short_cuts, module)?)?;
    module.add_function(wrap_pyfunction!(convolution::conv2d, module)?)?;
    module.add_function(wrap_pyfunction!(control::evaluate, module)?)?;
    module.add_function(wrap_pyfunction!(control::prefetch, module)?)?;
    module.add_function(wrap_pyfunction!(explanation::explain, module)?)?;
    module.add_function(wrap_pyfunction!(control::stats, module)?)?;
    module.add_function(wrap_pyfunction!(control::reset_stats, module)?)?;
    module.add_function(wrap_pyfunction!(control::wait_for_compiles, module)?)?;
    module.add_function(wrap_pyfunction!(control::current_settings, module)?)?;
    module.add_function(wrap_pyfunction!(control::configure, module)?)
}
