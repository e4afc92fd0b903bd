//! What lies under `fusewise.sparse`. Every vector that leaves is one of our arrays.

use std::cell::Cell;

use fusewise::{Array, DType, Error, ErrorKind};
use fusewise_solvers::{Compressed, Cycles, IncompleteLu, Jacobi, Matrix, Operator, Options, Pattern, Progress};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::array::ArrayObject;
use crate::gateway::{Attempt, Miss};
use crate::input::Input;
use crate::{Object, profiling};

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PatternObject>()?;
    module.add_class::<MatrixObject>()?;
    module.add_class::<InverseObject>()?;
    module.add_function(wrap_pyfunction!(solve, module)?)
}

fn array(object: &Object<'_>) -> Attempt<Array> {
    match Input::new(object).and_then(Input::into_array) {
        Err(Miss::Declined) => {
            let found = object.getattr("dtype").unwrap_or_else(|_| object.get_type().into_any());
            Err(PyTypeError::new_err(format!("expected integers, float32, float64 or complex numbers, not {found}"))
                .into())
        }
        converted => Ok(converted?.into_owned()),
    }
}

fn arrays(objects: &[Object<'_>]) -> Attempt<Vec<Array>> {
    objects.iter().map(array).collect()
}

#[pyclass(frozen, name = "SparsePattern", module = "fusewise._core")]
struct PatternObject(Pattern);

#[pymethods]
impl PatternObject {
    #[new]
    fn new(py: Python<'_>, shape: [usize; 2], rows: Vec<Object<'_>>, columns: Vec<Object<'_>>) -> Attempt<Self> {
        let _call = profiling::call(py, "sparse.Pattern");
        if rows.len() != columns.len() {
            let message = format!("the rows come in {} parts, but the columns in {}", rows.len(), columns.len());
            return Err(PyValueError::new_err(message).into());
        }
        let (rows, columns) = (arrays(&rows)?, arrays(&columns)?);
        Ok(PatternObject(Pattern::new(shape, &rows.iter().zip(&columns).collect::<Vec<_>>())?))
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape().into()
    }

    #[getter]
    fn entries(&self) -> usize {
        self.0.entries()
    }

    #[getter]
    fn format(&self) -> String {
        self.0.format().to_string()
    }

    fn positions<'py>(&self, py: Python<'py>) -> Attempt<Vec<Object<'py>>> {
        self.0.positions()?.into_iter().map(|line| ArrayObject::owning(py, line)).collect()
    }

    fn assemble(&self, py: Python<'_>, values: Vec<Object<'_>>) -> Attempt<MatrixObject> {
        let _call = profiling::call(py, "sparse.assemble");
        Ok(MatrixObject(self.0.assemble(&arrays(&values)?.iter().collect::<Vec<_>>())?))
    }
}

#[pyclass(frozen, name = "SparseMatrix", module = "fusewise._core")]
struct MatrixObject(Matrix);

#[pymethods]
impl MatrixObject {
    /// `lines` are SciPy's `indptr`, `indices` and `data`.
    #[new]
    fn new(py: Python<'_>, shape: [usize; 2], by_rows: bool, lines: [Object<'_>; 3]) -> Attempt<Self> {
        let _call = profiling::call(py, "sparse.Matrix");
        let lines = Compressed { starts: array(&lines[0])?, indices: array(&lines[1])?, values: array(&lines[2])? };
        Ok(MatrixObject(if by_rows { Matrix::from_rows(shape, &lines) } else { Matrix::from_columns(shape, &lines) }?))
    }

    #[getter]
    fn pattern(&self) -> PatternObject {
        PatternObject(self.0.pattern().clone())
    }

    #[getter]
    fn dtype(&self) -> String {
        self.0.dtype().to_string()
    }

    fn product<'py>(&self, vector: &Object<'py>) -> Attempt<Object<'py>> {
        let _call = profiling::call(vector.py(), "sparse.matmul");
        ArrayObject::owning(vector.py(), self.0.product(&array(vector)?)?)
    }

    fn diagonal<'py>(&self, py: Python<'py>) -> Attempt<Object<'py>> {
        ArrayObject::owning(py, self.0.diagonal()?)
    }

    fn entry_values<'py>(&self, py: Python<'py>) -> Attempt<Object<'py>> {
        ArrayObject::owning(py, self.0.entry_values()?)
    }

    fn elements<'py>(&self, rows: &Object<'py>, columns: &Object<'py>) -> Attempt<Object<'py>> {
        ArrayObject::owning(rows.py(), self.0.elements(&array(rows)?, &array(columns)?)?)
    }

    fn composed(&self, py: Python<'_>, right: &MatrixObject) -> Attempt<MatrixObject> {
        let _call = profiling::call(py, "sparse.matmul");
        Ok(MatrixObject(self.0.composed(&right.0)?))
    }

    fn abs(&self) -> Attempt<MatrixObject> {
        Ok(MatrixObject(self.0.abs()?))
    }

    fn scaled(&self, factor: &Object<'_>) -> Attempt<MatrixObject> {
        Ok(MatrixObject(self.0.scaled(Input::new(factor)?.operand())?))
    }

    fn sum(&self, other: &MatrixObject) -> Attempt<MatrixObject> {
        Ok(MatrixObject(self.0.sum(&other.0)?))
    }

    fn transpose(&self) -> Attempt<MatrixObject> {
        Ok(MatrixObject(self.0.transpose()?))
    }

    /// SciPy's `data`, `indices` and `indptr`.
    fn to_rows<'py>(&self, py: Python<'py>) -> Attempt<Vec<Object<'py>>> {
        let Compressed { starts, indices, values } = self.0.to_rows()?;
        [values, indices, starts].into_iter().map(|line| ArrayObject::owning(py, line)).collect()
    }

    fn jacobi(&self, py: Python<'_>) -> Attempt<InverseObject> {
        let _call = profiling::call(py, "sparse.jacobi");
        Ok(InverseObject(Box::new(Jacobi::new(&self.0)?)))
    }

    fn incomplete_lu(&self, py: Python<'_>) -> Attempt<InverseObject> {
        let _call = profiling::call(py, "sparse.ilu");
        Ok(InverseObject(Box::new(IncompleteLu::new(&self.0)?)))
    }
}

#[pyclass(frozen, name = "SparseInverse", module = "fusewise._core")]
struct InverseObject(Box<dyn Operator + Send + Sync>);

#[pymethods]
impl InverseObject {
    fn product<'py>(&self, vector: &Object<'py>) -> Attempt<Object<'py>> {
        ArrayObject::owning(vector.py(), self.0.apply(&array(vector)?)?)
    }
}

/// Carries an exception from Python code out through a solver, which knows only the engine's errors.
#[derive(Default)]
struct Raised(Cell<Option<Miss>>);

impl Raised {
    fn catch<T>(&self, call: impl FnOnce() -> Attempt<T>) -> fusewise::Result<T> {
        call().map_err(|miss| {
            self.0.set(Some(miss));
            Error::new(ErrorKind::Interrupted, "Python code raised an exception")
        })
    }
}

/// An operator that is a Python function. It gets and gives copies, so it may write to either, then or later.
struct Function<'a, 'py> {
    function: Object<'py>,
    shape: [usize; 2],
    dtype: DType,
    raised: &'a Raised,
}

impl Operator for Function<'_, '_> {
    fn shape(&self) -> [usize; 2] {
        self.shape
    }

    fn dtype(&self) -> DType {
        self.dtype
    }

    fn apply(&self, vector: &Array) -> fusewise::Result<Array> {
        let argument = || ArrayObject::owning(self.function.py(), vector.copy()?);
        self.raised.catch(|| array(&self.function.call1((argument()?,))?))?.copy()
    }
}

/// The forms in which `fusewise.sparse` hands over an operator.
#[derive(FromPyObject)]
enum Given<'py> {
    Matrix(Bound<'py, MatrixObject>),
    Inverse(Bound<'py, InverseObject>),
    /// A function, its shape, and any array of its dtype.
    Function(Object<'py>, [usize; 2], Object<'py>),
    Dense(Object<'py>),
}

impl Given<'_> {
    fn with<T>(&self, raised: &Raised, work: &dyn Fn(&dyn Operator) -> Attempt<T>) -> Attempt<T> {
        match self {
            Given::Matrix(matrix) => work(&matrix.get().0),
            Given::Inverse(inverse) => work(&*inverse.get().0),
            Given::Function(function, shape, sample) => {
                work(&Function { function: function.clone(), shape: *shape, dtype: array(sample)?.dtype(), raised })
            }
            Given::Dense(matrix) => work(&array(matrix)?.copy()?),
        }
    }
}

/// A solve, as `fusewise.sparse` describes it.
#[derive(FromPyObject)]
struct Request<'py> {
    method: String,
    operator: Given<'py>,
    preconditioner: Option<Given<'py>>,
    b: Object<'py>,
    x0: Option<Object<'py>>,
    rtol: f64,
    atol: f64,
    maxiter: Option<usize>,
    restart: usize,
    counts_steps: bool,
    on_iterate: Option<Object<'py>>,
    on_estimate: Option<Object<'py>>,
}

/// Gives the solution, SciPy's code, the status, the iterations, the residual and a message.
#[pyfunction]
#[pyo3(name = "sparse_solve")]
fn solve<'py>(py: Python<'py>, request: Request<'py>) -> Attempt<(Object<'py>, i64, String, usize, f64, String)> {
    let _call = profiling::call(py, "sparse.solve");
    let Request { rtol, atol, maxiter, restart, counts_steps, .. } = request;
    let (raised, b, x0) = (Raised::default(), array(&request.b)?, request.x0.as_ref().map(array).transpose()?);
    let observer = |progress: Progress<'_>| {
        raised.catch(|| {
            match (progress, &request.on_iterate, &request.on_estimate) {
                (Progress::Iterate(x), Some(callback), _) => {
                    drop(callback.call1((ArrayObject::owning(py, x.copy()?)?,))?)
                }
                (Progress::Estimate(norm), _, Some(callback)) => drop(callback.call1((norm,))?),
                _ => {}
            }
            // A small system never waits for the engine, which is where Ctrl-C is otherwise heard.
            Ok(py.check_signals()?)
        })
    };
    let run = |operator: &dyn Operator, preconditioner: Option<&dyn Operator>| {
        let options = Options { x0: x0.as_ref(), rtol, atol, maxiter, preconditioner, observer: Some(&observer) };
        let outcome = match request.method.as_str() {
            "cg" => fusewise_solvers::cg(operator, &b, options),
            "bicgstab" => fusewise_solvers::bicgstab(operator, &b, options),
            _ => fusewise_solvers::gmres(operator, &b, options, Cycles { restart, counts_steps }),
        };
        outcome.map_err(|error| raised.0.take().unwrap_or(Miss::Engine(error)))
    };
    let solution = request.operator.with(&raised, &|operator| match &request.preconditioner {
        Some(given) => given.with(&raised, &|inverse| run(operator, Some(inverse))),
        None => run(operator, None),
    })?;
    let (status, message) = (solution.status.to_string(), solution.to_string());
    Ok((ArrayObject::owning(py, solution.x)?, solution.info, status, solution.iterations, solution.residual, message))
}
