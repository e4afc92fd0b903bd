//! Calls into NumPy. Our arrays go in as ndarrays on the same memory, and ndarrays come back as our arrays.

use fusewise::{Array, trace};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple, PyType};
use pyo3::{PyTypeInfo, ffi};
use smallvec::SmallVec;

use crate::arguments::Call;
use crate::array::ArrayObject;
use crate::function::Function;
use crate::gateway::{Attempt, or_numpy};
use crate::memory::{self, as_exact_ndarray};
use crate::once::{Once, intern};
use crate::profiling;
use crate::value::Value;
use crate::vectorcall::invoke;
use crate::{Object, dtypes};

/// NumPy's limit on dimensions. A list that is nested more deeply probably contains itself.
const DEEPEST_ARGUMENT: usize = 64;
/// As deep as NumPy's results go: `histogramdd` returns a list in a tuple.
const DEEPEST_RESULT: usize = 2;
/// An array that is repeated among this many first arguments is still one object to NumPy, as in `dot(a, a)`.
const IDENTITIES_KEPT: usize = 8;

static NDARRAY_STAND_IN: Once<Py<PyType>> = Once::new();

/// Names the class that stands for `numpy.ndarray`, so that NumPy is given its own in its place.
#[pyfunction]
pub fn set_ndarray_stand_in(stand_in: Bound<'_, PyType>) {
    NDARRAY_STAND_IN.get_or_init(stand_in.py(), || stand_in.unbind());
}

/// Has NumPy make the call, and counts it if arrays were involved.
pub fn call<'py>(call: &Call<'_, 'py>) -> Attempt<Object<'py>> {
    cross(call, true)
}

/// Has NumPy make a call that only brings outside data in, which is not a fallback.
pub fn convert<'py>(call: &Call<'_, 'py>) -> Attempt<Object<'py>> {
    cross(call, false)
}

/// Has NumPy apply the function of this name in the `operator` module, with all its rules for foreign types.
pub fn operator<'py>(name: &str, operands: &[&Object<'py>]) -> Attempt<Object<'py>> {
    static MODULE: Once<Py<PyModule>> = Once::new();
    let py = operands[0].py();
    let module = MODULE.get_or_try_init(py, || py.import("operator").map(Bound::unbind))?;
    let args: SmallVec<[Object<'py>; 3]> = operands.iter().copied().cloned().collect();
    call(&Call { callee: &module.bind(py).getattr(name)?, args: &args, kwargs: None })
}

fn cross<'py>(call: &Call<'_, 'py>, counted: bool) -> Attempt<Object<'py>> {
    if let Some(traced) = crate::scan::intercept(call) {
        return Ok(traced?);
    }
    let mut crossing = Crossing::default();
    crossing.found.search_call(call);
    let has_ours = !crossing.found.ours.is_empty();
    if counted && has_ours {
        fusewise::count_fallback();
    }
    let mut span = profiling::fallback(call, counted);
    if crossing.found.ours.len() > 1 {
        crossing.found.with_arrays(fusewise::evaluate)?;
    }
    let result = if has_ours || crossing.found.stand_ins {
        crossing.invoke(call)?
    } else {
        invoke(call.callee, call.args, call.kwargs)?
    };
    let result = crossing.bring_back(result, 0)?;
    if trace::is_on() {
        let given = crossing.found.ours.iter().map(|value| value.as_any()).chain(&crossing.found.foreign);
        span.add_bytes(given.map(profiling::bytes_of).fold(0, usize::saturating_add).max(profiling::bytes_of(&result)));
    }
    if counted && !has_ours && crossing.brought_array {
        fusewise::count_fallback();
    }
    Ok(result)
}

/// What NumPy is given in place of one of our functions, or of our `ndarray`.
#[inline]
fn stood_for<'py>(argument: &Object<'py>) -> Option<Object<'py>> {
    let py = argument.py();
    if let Ok(function) = argument.cast_exact::<Function>() {
        return Some(function.get().original(py).clone());
    }
    NDARRAY_STAND_IN.get(py)?.is(argument).then(|| numpy::PyUntypedArray::type_object(py).into_any())
}

/// The arrays among some arguments, at any depth of lists and tuples.
#[derive(Default)]
pub struct Found<'py> {
    pub ours: SmallVec<[Bound<'py, Value>; 4]>,
    foreign: SmallVec<[Object<'py>; 4]>,
    stand_ins: bool,
    nested: bool,
    bottomless: bool,
}

impl<'py> Found<'py> {
    pub fn in_objects(objects: &[Object<'py>]) -> Found<'py> {
        let mut found = Found::default();
        objects.iter().for_each(|object| found.search(object, 0));
        found
    }

    pub fn in_call(call: &Call<'_, 'py>) -> Found<'py> {
        let mut found = Found::default();
        found.search_call(call);
        found
    }

    #[inline]
    fn search_call(&mut self, call: &Call<'_, 'py>) {
        call.args.iter().for_each(|arg| self.search(arg, 0));
        if let Some(kwargs) = call.kwargs {
            kwargs.iter().for_each(|(_, value)| self.search(&value, 0));
        }
    }

    /// Gives all of our arrays to `action` at once.
    pub fn with_arrays<T>(&self, action: impl FnOnce(&[&Array]) -> T) -> T {
        let arrays: SmallVec<[_; 4]> = self.ours.iter().map(|value| value.get().array()).collect();
        action(&arrays.iter().map(|array| &**array).collect::<SmallVec<[_; 4]>>())
    }

    fn search(&mut self, object: &Object<'py>, depth: usize) {
        self.bottomless |= depth > DEEPEST_ARGUMENT;
        if self.bottomless || object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
            return;
        }
        if let Some(value) = Value::of(object) {
            self.ours.push(value.clone());
            self.nested |= depth > 0;
        } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            tuple.as_slice().iter().for_each(|item| self.search(item, depth + 1));
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            list.iter().for_each(|item| self.search(&item, depth + 1));
        } else if depth <= 1 && as_exact_ndarray(object).is_some() {
            self.foreign.push(object.clone());
        } else if depth == 0 {
            self.stand_ins |= stood_for(object).is_some();
        }
    }
}

/// What one call has lent to NumPy.
#[derive(Default)]
struct Crossing<'py> {
    found: Found<'py>,
    /// Each of our arrays, with the ndarray that stands for it.
    lent: SmallVec<[(Bound<'py, ArrayObject>, Object<'py>); 4]>,
    brought_array: bool,
}

impl<'py> Crossing<'py> {
    #[inline]
    fn invoke(&mut self, call: &Call<'_, 'py>) -> Attempt<Object<'py>> {
        let mut args = SmallVec::<[_; 4]>::new();
        for arg in call.args {
            args.push(self.lend_argument(arg)?.unwrap_or_else(|| arg.clone()));
        }
        let mut changed = None;
        if let Some(kwargs) = call.kwargs {
            for (name, value) in kwargs {
                if let Some(lent) = self.lend_argument(&value)? {
                    let copy = changed.map_or_else(|| kwargs.copy(), Ok)?;
                    copy.set_item(name, lent)?;
                    changed = Some(copy);
                }
            }
        }
        Ok(invoke(call.callee, &args, changed.as_ref().or(call.kwargs))?)
    }

    #[inline]
    fn lend_argument(&mut self, argument: &Object<'py>) -> Attempt<Option<Object<'py>>> {
        if let Some(original) = self.found.stand_ins.then(|| stood_for(argument)).flatten() {
            return Ok(Some(original));
        }
        let depth_left = if self.found.nested && !self.found.bottomless { DEEPEST_ARGUMENT } else { 0 };
        self.lend(argument, depth_left)
    }

    /// What NumPy is given in place of `object`, if that differs.
    fn lend(&mut self, object: &Object<'py>, depth_left: usize) -> Attempt<Option<Object<'py>>> {
        let py = object.py();
        if let Ok(array) = object.cast_exact::<ArrayObject>() {
            if let Some((_, ndarray)) = self.lent.iter().take(IDENTITIES_KEPT).find(|(seen, _)| seen.is(array)) {
                return Ok(Some(ndarray.clone()));
            }
            let ndarray = memory::export(py, &ArrayObject::view(array))?;
            self.lent.push((array.clone(), ndarray.clone()));
            return Ok(Some(ndarray));
        }
        if let Some(scalar) = Value::of(object) {
            return Ok(Some(dtypes::numpy_scalar(py, scalar.get().array().item()?)?));
        }
        let Some(mut items) = (depth_left > 0).then(|| sequence_items(object)).flatten() else { return Ok(None) };
        let mut changed = false;
        for item in &mut items {
            if let Some(lent) = self.lend(item, depth_left - 1)? {
                (*item, changed) = (lent, true);
            }
        }
        Ok(changed.then(|| rebuild(&object.get_type(), items)).transpose()?)
    }

    fn bring_back(&mut self, result: Object<'py>, depth: usize) -> Attempt<Object<'py>> {
        if let Some(ndarray) = as_exact_ndarray(&result) {
            self.brought_array = true;
            return or_numpy(self.bring_back_ndarray(ndarray), || Ok(result.clone()));
        }
        let Some(items) = (depth < DEEPEST_RESULT).then(|| result_items(&result)).flatten() else { return Ok(result) };
        let class = result.get_type();
        // An item can be adopted only once its container has let go of it.
        drop(result);
        let items = items.into_iter().map(|item| self.bring_back(item, depth + 1)).collect::<Attempt<_>>()?;
        Ok(rebuild(&class, items)?)
    }

    fn bring_back_ndarray(&self, ndarray: &memory::Ndarray<'py>) -> Attempt<Object<'py>> {
        let py = ndarray.py();
        if memory::is_private(ndarray) {
            return ArrayObject::owning(py, memory::adopt(ndarray)?);
        }
        if let Some((ours, _)) = self.lent.iter().find(|(_, lent)| lent.is(ndarray)) {
            return Ok(ours.clone().into_any());
        }
        if self.found.foreign.iter().any(|argument| argument.is(ndarray)) {
            return Ok(ndarray.clone().into_any());
        }
        for (ours, _) in &self.lent {
            if let Some(view) = memory::view_within(&ArrayObject::view(ours), ndarray) {
                return ArrayObject::viewing(ours, view);
            }
        }
        ArrayObject::viewing(ndarray, memory::alias(ndarray)?)
    }
}

/// The items of a list or a tuple, but not of their subclasses.
pub fn sequence_items<'py>(object: &Object<'py>) -> Option<SmallVec<[Object<'py>; 4]>> {
    match object.cast_exact::<PyTuple>() {
        Ok(tuple) => Some(tuple.iter().collect()),
        Err(_) => Some(object.cast_exact::<PyList>().ok()?.iter().collect()),
    }
}

/// The items of a new list, tuple or named tuple that may hold ndarrays.
fn result_items<'py>(result: &Object<'py>) -> Option<SmallVec<[Object<'py>; 4]>> {
    // SAFETY: the object is alive.
    if unsafe { ffi::Py_REFCNT(result.as_ptr()) } != 1 {
        return None;
    }
    let items = sequence_items(result).or_else(|| {
        let tuple = result.cast::<PyTuple>().ok()?;
        is_named_tuple(tuple).then(|| tuple.iter().collect())
    })?;
    let may_hold_ndarray = |item: &Object<'_>| {
        as_exact_ndarray(item).is_some() || item.is_instance_of::<PyList>() || item.is_instance_of::<PyTuple>()
    };
    items.iter().any(may_hold_ndarray).then_some(items)
}

pub fn is_named_tuple(tuple: &Bound<'_, PyTuple>) -> bool {
    tuple.hasattr(intern!(tuple.py(), "_make")).unwrap_or(false)
}

/// A list, a tuple or a named tuple of this class.
pub fn rebuild<'py>(class: &Bound<'py, PyType>, items: SmallVec<[Object<'py>; 4]>) -> PyResult<Object<'py>> {
    let py = class.py();
    if class.is(PyList::type_object(py)) {
        return Ok(PyList::new(py, items)?.into_any());
    }
    let tuple = PyTuple::new(py, items)?.into_any();
    if class.is(PyTuple::type_object(py)) { Ok(tuple) } else { class.call_method1(intern!(py, "_make"), (tuple,)) }
}
