//! Basic indexing and assignment. Indexing by arrays and lists is declined here.

use std::borrow::Cow;

use fusewise::{Array, Casting, Index, Scalar};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PySlice, PyTuple};
use smallvec::SmallVec;

use crate::arguments::{HIGHEST_RANK, Integers, integer};
use crate::array::ArrayObject;
use crate::gateway::{Attempt, Miss, require};
use crate::input::{self, Input};
use crate::scalar::{LazyScalar, array_or_scalar};
use crate::{Object, dtypes, errstate};

type Indices = SmallVec<[Index; 4]>;

#[inline]
pub fn parse_one(key: &Object<'_>) -> Attempt<Index> {
    if key.is_exact_instance_of::<PySlice>() {
        let (mut start, mut stop, mut step) = (0, 0, 0);
        // SAFETY: `key` is a slice, and the three pointers are to locals.
        if unsafe { ffi::PySlice_Unpack(key.as_ptr(), &raw mut start, &raw mut stop, &raw mut step) } < 0 {
            return Err(PyErr::fetch(key.py()).into());
        }
        Ok(Index::Slice { start: Some(start), stop: Some(stop), step })
    } else if key.is_none() {
        Ok(Index::NewAxis)
    } else if key.is(PyEllipsis::get(key.py())) {
        Ok(Index::Ellipsis)
    } else {
        integer(key).map(Index::At)
    }
}

#[inline]
fn parse(key: &Object<'_>, indices: &mut Indices) -> Attempt<()> {
    let keys = key.cast_exact::<PyTuple>().map_or(std::slice::from_ref(key), |tuple| tuple.as_slice());
    for key in keys {
        indices.push(parse_one(key)?);
    }
    Ok(())
}

/// The position of the one element that `indices` name, unless they name a view.
#[inline]
fn element(array: &Array, indices: &[Index]) -> Option<Integers> {
    let position = |index: &Index| if let Index::At(position) = index { Some(*position) } else { None };
    if indices.len() == array.rank() { indices.iter().map(position).collect() } else { None }
}

pub fn get<'py>(object: &Bound<'py, ArrayObject>, key: &Object<'py>) -> Attempt<Object<'py>> {
    let mut indices = Indices::new();
    parse(key, &mut indices)?;
    select(object, &indices)
}

#[inline]
pub fn select<'py>(object: &Bound<'py, ArrayObject>, indices: &[Index]) -> Attempt<Object<'py>> {
    let array = ArrayObject::view(object);
    if let Some(position) = element(&array, indices) {
        if array.is_sketched() {
            return array_or_scalar(object.py(), array.slice(indices)?.copy()?);
        }
        return Ok(dtypes::numpy_scalar(object.py(), array.get(&position)?)?);
    }
    let view = array.slice(indices)?;
    require(view.rank() <= HIGHEST_RANK)?;
    ArrayObject::viewing(object, view)
}

pub fn set(object: &Bound<'_, ArrayObject>, key: &Object<'_>, value: &Object<'_>) -> Attempt<()> {
    let array = ArrayObject::view(object);
    let mut indices = Indices::new();
    parse(key, &mut indices)?;
    let target = array.slice(&indices)?;
    let value = assignable(&target, value)?;
    require(value.rank() == 0 || target.rank() > 0)?;
    Ok(target.assign(value.operand())?)
}

/// The right side of an assignment to `target`. A conversion at which NumPy would warn or raise is declined.
#[inline]
pub fn assignable<'a>(target: &Array, value: &'a Object<'_>) -> Attempt<Input<'a>> {
    let dtype = target.dtype();
    if input::is_sequence(value) {
        let converted = input::from_sequence(value, Some(dtype))?;
        require(converted.rank() <= target.rank())?;
        return Ok(Input::Array(Cow::Owned(converted)));
    }
    let mut input = Input::new(value)?;
    if input.dtype() != dtype {
        // NumPy checks that a scalar fits an integer dtype, which takes its value.
        if let Ok(lazy) = value.cast_exact::<LazyScalar>()
            && dtype.is_integer()
            && !input.dtype().can_cast(dtype, Casting::Safe)
        {
            input = Input::Scalar(LazyScalar::value(lazy)?);
        }
        errstate::require_quiet(value.py())?;
        require(dtype.is_complex() || !input.dtype().is_complex())?;
        if let Input::Scalar(scalar) = input {
            Scalar::from_number(scalar.number(), dtype).or(Err(Miss::Declined))?;
        }
    }
    Ok(input)
}
