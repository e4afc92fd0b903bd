//! Indexing by arrays, lists and masks, and `ufunc.at`.

use std::borrow::Cow;

use fusewise::{Array, DType, Index, Op, Subscript};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyTuple};
use smallvec::SmallVec;

use crate::arguments::{Call, HIGHEST_RANK};
use crate::array::ArrayObject;
use crate::errstate::require_quiet;
use crate::gateway::{Attempt, Miss, require};
use crate::index::{assignable, parse_one};
use crate::input::{self, Input};
use crate::{Object, memory};

/// One entry of an index.
enum Key<'a> {
    Basic(Index),
    Array(Cow<'a, Array>),
}

impl<'a> Key<'a> {
    fn new(key: &'a Object<'_>) -> Attempt<Key<'a>> {
        let is_array = key.is_exact_instance_of::<ArrayObject>() || memory::as_exact_ndarray(key).is_some();
        if !is_array && !input::is_sequence(key) {
            return Ok(Key::Basic(parse_one(key)?));
        }
        let array = indices(key)?;
        // With no axes, an array indexes as an integer or as a new axis does.
        require(array.rank() > 0)?;
        Ok(Key::Array(array))
    }

    fn subscript(&self) -> Subscript<'_> {
        match self {
            Key::Basic(index) => Subscript::Basic(*index),
            Key::Array(array) => Subscript::Array(array),
        }
    }
}

/// An argument that holds integers or bools. Unlike other empty lists, one here holds integers.
pub fn indices<'a>(object: &'a Object<'_>) -> Attempt<Cow<'a, Array>> {
    if let Ok(list) = object.cast_exact::<PyList>()
        && list.len() <= crate::literal::LONGEST
        && let Some(integers) = list.iter().map(|item| plain_integer(&item)).collect::<Option<SmallVec<[_; 16]>>>()
    {
        return Ok(Cow::Owned(Array::from_slice(&integers)));
    }
    let array = Input::new(object)?.into_array()?;
    require(array.dtype().is_integer() || array.dtype() == DType::Bool)?;
    Ok(array)
}

fn plain_integer(object: &Object<'_>) -> Option<i64> {
    object.cast_exact::<PyInt>().ok()?.extract().ok()
}

/// Gives `action` the entries of an index that holds at least one array.
fn with_subscripts<T>(key: &Object<'_>, action: impl FnOnce(&[Subscript<'_>]) -> Attempt<T>) -> Attempt<T> {
    let keys = key.cast_exact::<PyTuple>().map_or(std::slice::from_ref(key), |tuple| tuple.as_slice());
    require(keys.len() < HIGHEST_RANK)?;
    let mut parsed: SmallVec<[Key<'_>; 2]> = SmallVec::new();
    for key in keys {
        parsed.push(Key::new(key)?);
    }
    require(parsed.iter().any(|key| matches!(key, Key::Array(_))))?;
    action(&parsed.iter().map(Key::subscript).collect::<SmallVec<[_; 4]>>())
}

pub fn get<'py>(object: &Bound<'py, ArrayObject>, key: &Object<'py>) -> Attempt<Object<'py>> {
    with_subscripts(key, |subscripts| {
        let selection = ArrayObject::view(object).pick(subscripts)?;
        require(selection.shape().len() <= HIGHEST_RANK)?;
        ArrayObject::owning(object.py(), selection.get()?)
    })
}

pub fn set(object: &Bound<'_, ArrayObject>, key: &Object<'_>, value: &Object<'_>) -> Attempt<()> {
    let array = ArrayObject::view(object);
    with_subscripts(key, |subscripts| {
        let value = assignable(&array, value)?;
        // Under a mask of the whole array, NumPy refuses even leading axes of length one.
        let is_whole = |mask: &Array| mask.dtype() == DType::Bool && mask.rank() == array.rank();
        require(value.rank() <= 1 || !matches!(subscripts, [Subscript::Array(mask)] if is_whole(mask)))?;
        Ok(array.assign_at(subscripts, value.operand())?)
    })
}

pub fn at<'py>(op: Op, call: &Call<'_, 'py>) -> Attempt<Object<'py>> {
    require_quiet(call.py())?;
    let [target, key, values] = call.bind(["", "", ""])?;
    let (target, values) = (target.memory()?, values.array()?);
    require(target.is_writable())?;
    let key = key.0.as_ref().ok_or(Miss::Declined)?;
    with_subscripts(key, |subscripts| Ok(target.apply_at(op, subscripts, &values)?))?;
    Ok(call.py().None().into_bound(call.py()))
}
