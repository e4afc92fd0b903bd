//! `scan` and `associative_scan`. `fusewise._scan` takes nests of arrays apart, and gives the step its traced values.

use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

use fusewise::scan::{self, Options, Schedule, Step, Term, Traced};
use fusewise::{Array, Op};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

use crate::arguments::Call;
use crate::array::ArrayObject;
use crate::gateway::{Attempt, Miss};
use crate::input::Input;
use crate::once::Once;
use crate::{Object, dtypes, profiling};

static TRACED: Once<Py<PyType>> = Once::new();

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Scan>()?;
    module.add_class::<StepTrace>()?;
    module.add_class::<Symbol>()?;
    module.add_class::<ScanExplanation>()?;
    module.add_function(wrap_pyfunction!(set_traced_class, module)?)?;
    module.add_function(wrap_pyfunction!(associative_scan, module)?)
}

/// Names the class of a step's values. Its `intercept` is given every call with one of them that NumPy would get.
#[pyfunction]
fn set_traced_class(class: Bound<'_, PyType>) {
    TRACED.get_or_init(class.py(), || class.unbind());
}

/// Makes a call that has a traced argument. NumPy would first be lent our arrays, which computes and shares them.
#[inline]
pub fn intercept<'py>(call: &Call<'_, 'py>) -> Option<PyResult<Object<'py>>> {
    let class = TRACED.get(call.py())?;
    call.args.iter().any(|argument| argument.get_type_ptr() == class.as_ptr().cast()).then(|| {
        class.bind(call.py()).call_method1("intercept", (call.callee, PyTuple::new(call.py(), call.args)?, call.kwargs))
    })
}

fn input<'a>(object: &'a Object<'_>) -> Attempt<Input<'a>> {
    Input::new(object).map_err(|miss| match miss.is_for_numpy() {
        true => Miss::Python(PyTypeError::new_err(format!(
            "a scan takes numbers and plain arrays of bools, integers, float32, float64, complex64 or complex128, not {}",
            object.get_type().to_string() + &object.getattr("dtype").map(|it| format!(" of {it}")).unwrap_or_default()
        ))),
        false => miss,
    })
}

fn with_arrays<T>(objects: &[Object<'_>], action: impl FnOnce(&[&Array]) -> Attempt<T>) -> Attempt<T> {
    let arrays: Vec<Cow<'_, Array>> =
        objects.iter().map(|object| input(object)?.into_array()).collect::<Attempt<_>>()?;
    action(&arrays.iter().map(|array| &**array).collect::<Vec<_>>())
}

fn objects(py: Python<'_>, arrays: Vec<Array>) -> Attempt<Vec<Object<'_>>> {
    arrays.into_iter().map(|array| ArrayObject::owning(py, array)).collect()
}

fn schedule(name: Option<&str>) -> PyResult<Option<Schedule>> {
    let Some(name) = name else { return Ok(None) };
    let found = [Schedule::Blocks, Schedule::Threads].into_iter().find(|schedule| schedule.to_string() == name);
    let unknown = || PyValueError::new_err(format!("schedule is '{name}'; use 'blocks', 'threads' or None"));
    found.map(Some).ok_or_else(unknown)
}

/// A scan that is being put together.
#[pyclass(module = "fusewise._core")]
struct Scan(scan::Scan);

#[pymethods]
impl Scan {
    #[new]
    fn new(state: Vec<Object<'_>>) -> Attempt<Scan> {
        with_arrays(&state, |state| Ok(Scan(scan::Scan::new(state)?)))
    }

    /// Starts a rule. Gives its trace, with the state and a row of each input.
    fn trace<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<Object<'py>>,
    ) -> Attempt<(Bound<'py, StepTrace>, Vec<Symbol>, Vec<Symbol>)> {
        let object = Bound::new(py, StepTrace(Mutex::new(with_arrays(&inputs, |inputs| Ok(self.0.trace(inputs)?))?)))?;
        let [state, inputs] = StepTrace::with(&object, |trace| {
            Ok([trace.state(), trace.inputs()]
                .map(|values| values.into_iter().map(|value| Symbol::new(&object, value)).collect()))
        })?;
        Ok((object, state, inputs))
    }

    /// Ends a rule. Each output comes with "sum", "min", "max" or None.
    fn adopt(
        &mut self,
        object: &Bound<'_, StepTrace>,
        state: Vec<Bound<'_, Symbol>>,
        outputs: Vec<(Bound<'_, Symbol>, Option<String>)>,
    ) -> Attempt<usize> {
        StepTrace::with(object, |trace| {
            let output = |(symbol, reduction): &(Bound<'_, Symbol>, Option<String>)| {
                let value = symbol.get().value(object, trace)?;
                Ok(match reduction.as_deref() {
                    None => value.stacked(),
                    Some("sum") => value.summed(),
                    Some("min") => value.least(),
                    Some(_) => value.greatest(),
                })
            };
            let state = state.iter().map(|symbol| symbol.get().value(object, trace)).collect::<Attempt<_>>()?;
            Ok(self.0.adopt(&Step { state, outputs: outputs.iter().map(output).collect::<Attempt<_>>()? }, trace)?)
        })
    }

    /// Adds stretches of steps, each as its rule and its length.
    fn follow(&mut self, rules: Vec<usize>, lengths: Vec<usize>) {
        rules.into_iter().zip(lengths).for_each(|(rule, steps)| self.0.then(rule, steps));
    }

    /// The last state, and each rule's outputs.
    fn run<'py>(&self, py: Python<'py>, name: Option<&str>) -> Attempt<(Vec<Object<'py>>, Vec<Vec<Object<'py>>>)> {
        let _call = profiling::call(py, "scan");
        let scanned = self.0.run(&Options { schedule: schedule(name)?, progress: None })?;
        let outputs = scanned.outputs.into_iter().map(|outputs| objects(py, outputs)).collect::<Attempt<_>>()?;
        Ok((objects(py, scanned.state)?, outputs))
    }

    fn explain(&self, name: Option<&str>) -> Attempt<ScanExplanation> {
        Ok(ScanExplanation(self.0.explain(schedule(name)?)?))
    }
}

/// A step that is being recorded. The mutex is never locked: Python's own borrow keeps other threads out.
#[pyclass(module = "fusewise._core")]
struct StepTrace(Mutex<scan::Trace>);

impl StepTrace {
    fn with<T>(object: &Bound<'_, StepTrace>, action: impl FnOnce(&scan::Trace) -> Attempt<T>) -> Attempt<T> {
        action(object.try_borrow_mut().map_err(PyErr::from)?.0.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    /// Records one value, made from some symbols, arrays and numbers.
    fn record(
        object: &Bound<'_, StepTrace>,
        operands: &[Object<'_>],
        make: impl for<'t> FnOnce(&'t scan::Trace, &[Term<'t, '_>]) -> Traced<'t>,
    ) -> Attempt<Symbol> {
        let captured =
            operands.iter().map(|operand| (!operand.is_instance_of::<Symbol>()).then(|| input(operand)).transpose());
        let captured = captured.collect::<Attempt<Vec<_>>>()?;
        StepTrace::with(object, |trace| {
            let terms = operands.iter().zip(&captured).map(|(operand, captured)| match captured {
                Some(input) => Ok(Term::Captured(input.operand())),
                None => operand.cast::<Symbol>()?.get().value(object, trace).map(Term::Traced),
            });
            let value = make(trace, &terms.collect::<Attempt<Vec<_>>>()?);
            trace.check()?;
            Ok(Symbol::new(object, value))
        })
    }
}

#[pymethods]
impl StepTrace {
    /// The operation of this name, or None if the engine has none.
    fn apply(slf: &Bound<'_, Self>, name: &str, operands: Vec<Object<'_>>) -> Attempt<Option<Symbol>> {
        Op::from_name(name)
            .map(|op| StepTrace::record(slf, &operands, |trace, terms| trace.apply(op, terms)))
            .transpose()
    }

    /// A symbol, an array or a number, in a dtype.
    fn convert(slf: &Bound<'_, Self>, operand: Object<'_>, dtype: &Object<'_>) -> Attempt<Symbol> {
        let unknown = || PyTypeError::new_err(format!("a scan cannot compute in {dtype}"));
        let dtype = dtypes::from_specifier(dtype).ok_or_else(unknown)?;
        StepTrace::record(slf, &[operand], |trace, terms| trace.convert(terms[0], dtype))
    }
}

/// One value of a trace.
#[pyclass(frozen, module = "fusewise._core")]
struct Symbol {
    #[pyo3(get)]
    trace: Py<StepTrace>,
    number: usize,
    dtype: fusewise::DType,
    shape: fusewise::Shape,
}

impl Symbol {
    fn new(trace: &Bound<'_, StepTrace>, value: Traced<'_>) -> Symbol {
        Symbol { trace: trace.clone().unbind(), number: value.number(), dtype: value.dtype(), shape: value.shape() }
    }

    fn value<'t>(&self, object: &Bound<'_, StepTrace>, trace: &'t scan::Trace) -> Attempt<Traced<'t>> {
        let stray = || PyValueError::new_err("scan: a traced value was used outside the step that made it").into();
        trace.value(self.number).filter(|_| self.trace.is(object)).ok_or_else(stray)
    }
}

#[pymethods]
impl Symbol {
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Object<'py> {
        dtypes::descriptor(py, self.dtype).clone().into_any()
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.shape.as_slice())
    }
}

/// How a scan would run, to be printed.
#[pyclass(frozen, module = "fusewise._core")]
struct ScanExplanation(scan::Explanation);

#[pymethods]
impl ScanExplanation {
    /// "blocks" or "threads".
    #[getter]
    fn schedule(&self) -> String {
        self.0.schedule().to_string()
    }

    /// The places that would run it, such as "cpu" or "cuda:0".
    #[getter]
    fn devices(&self) -> Vec<String> {
        self.0.devices()
    }

    /// How long the model expects it to take, with its transfers, once its kernels are compiled.
    #[getter]
    fn predicted_seconds(&self) -> f64 {
        self.0.predicted_seconds()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// `combine` takes two lists of arrays, and gives one.
#[pyfunction]
fn associative_scan<'py>(combine: &Object<'py>, items: Vec<Object<'py>>, axis: isize) -> Attempt<Vec<Object<'py>>> {
    let py = combine.py();
    let mut call = |earlier: &[Array], later: &[Array]| {
        let combined: Vec<Object<'_>> =
            combine.call1((objects(py, earlier.to_vec())?, objects(py, later.to_vec())?))?.extract()?;
        // The function may reuse its memory for its next result.
        with_arrays(&combined, |arrays| arrays.iter().map(|array| Ok(array.copy()?)).collect())
    };
    objects(py, with_arrays(&items, |items| fusewise::associative_scan(items, axis, &mut call))?)
}
