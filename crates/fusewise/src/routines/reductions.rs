//! Sums, extremes and the statistics that are built from them.

use fusewise_ops::Survey;

use super::axes::{PerAxis, distinct_axes, laid_along, reshaped};
use super::{converted, select};
use crate::trace::{self, Cause};
use crate::{Array, Category, DType, Error, ErrorKind, Order, Reduction, Result, Scalar, normalize_axis};

/// Which axes a reduction folds, and what it gives.
///
/// ```
/// use fusewise::{Array, Over};
///
/// let table = Array::from_slice(&[1.0, 3.0, 6.0, 2.0]).reshape(&[2, 2])?;
/// assert_eq!(table.sum(Over::all())?.to_vec::<f64>()?, [12.0]);
///
/// let shares = (&table / table.sum(Over::axes(&[1]).keeping_dims())?)?;
/// assert_eq!(shares.to_vec::<f64>()?, [0.25, 0.75, 0.75, 0.25]);
/// # Ok::<(), fusewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Over<'a> {
    /// The axes to fold, or `None` for all of them.
    pub axes: Option<&'a [isize]>,
    /// Whether those axes stay, with length one, so that the result broadcasts against the input.
    pub keepdims: bool,
    /// The dtype to accumulate in and to return. `any`, `all` and `count_nonzero` have no use for it.
    pub dtype: Option<DType>,
}

impl<'a> Over<'a> {
    /// Over every axis.
    pub fn all() -> Over<'a> {
        Over::default()
    }

    /// Over these axes. Negative ones count from the end.
    pub fn axes(axes: &'a [isize]) -> Over<'a> {
        Over { axes: Some(axes), ..Over::default() }
    }

    /// The same, with `keepdims` set.
    pub fn keeping_dims(self) -> Over<'a> {
        Over { keepdims: true, ..self }
    }

    /// The same, in another dtype.
    pub fn in_dtype(self, dtype: DType) -> Over<'a> {
        Over { dtype: Some(dtype), ..self }
    }

    fn fold(self, array: &Array, reduction: Reduction, default: DType) -> Result<Array> {
        array.reduce(reduction, self.axes, self.dtype.unwrap_or(default), self.keepdims)
    }

    /// How many elements go into each result.
    fn count(self, array: &Array) -> Result<f64> {
        Ok(distinct_axes(self.axes, array.rank())?.iter().map(|&axis| array.shape()[axis] as f64).product())
    }
}

impl Array {
    /// The sum. Booleans and integers are summed in 64 bits.
    #[track_caller]
    pub fn sum(&self, over: Over) -> Result<Array> {
        let _call = trace::call("sum");
        over.fold(self, Reduction::Sum, widened(self.dtype()))
    }

    /// The product. Booleans and integers are multiplied in 64 bits.
    #[track_caller]
    pub fn prod(&self, over: Over) -> Result<Array> {
        let _call = trace::call("prod");
        over.fold(self, Reduction::Product, widened(self.dtype()))
    }

    /// The smallest element, or NaN if there is one. An empty axis is an error.
    #[track_caller]
    pub fn min(&self, over: Over) -> Result<Array> {
        let _call = trace::call("min");
        over.fold(self, Reduction::Min, self.dtype())
    }

    /// The largest element, or NaN if there is one. An empty axis is an error.
    #[track_caller]
    pub fn max(&self, over: Over) -> Result<Array> {
        let _call = trace::call("max");
        over.fold(self, Reduction::Max, self.dtype())
    }

    /// Whether any element is non-zero.
    #[track_caller]
    pub fn any(&self, over: Over) -> Result<Array> {
        let _call = trace::call("any");
        self.reduce(Reduction::Sum, over.axes, DType::Bool, over.keepdims)
    }

    /// Whether every element is non-zero.
    #[track_caller]
    pub fn all(&self, over: Over) -> Result<Array> {
        let _call = trace::call("all");
        self.reduce(Reduction::Product, over.axes, DType::Bool, over.keepdims)
    }

    /// How many elements are non-zero, as `int64`.
    #[track_caller]
    pub fn count_nonzero(&self, over: Over) -> Result<Array> {
        let _call = trace::call("count_nonzero");
        if let Some(count) = self.survey_all(Survey::Count, over)? {
            return Ok(count);
        }
        converted(self.clone(), DType::Bool)?.reduce(Reduction::Sum, over.axes, DType::Int64, over.keepdims)
    }

    /// The mean, which is `float64` for booleans and integers, and NaN over an empty axis.
    #[track_caller]
    pub fn mean(&self, over: Over) -> Result<Array> {
        let _call = trace::call("mean");
        divided(over.fold(self, Reduction::Sum, inexact(self.dtype()))?, over.count(self)?)
    }

    /// The variance: the sum of squared distances from the mean, divided by the count less `ddof`.
    #[track_caller]
    pub fn var(&self, over: Over, ddof: f64) -> Result<Array> {
        let _call = trace::call("var");
        let squares = (self - self.mean(over.keeping_dims())?)?.squared_magnitude()?;
        let freedom = over.count(self)? - ddof;
        divided(over.fold(&squares, Reduction::Sum, squares.dtype())?, if freedom < 0.0 { 0.0 } else { freedom })
    }

    /// The standard deviation, which is the square root of [`Array::var`].
    #[track_caller]
    pub fn std(&self, over: Over, ddof: f64) -> Result<Array> {
        let _call = trace::call("std");
        let variance = self.var(over, ddof)?;
        let dtype = variance.dtype();
        // NumPy truncates the root of a single integer, but not those of an array.
        if variance.rank() > 0 && inexact(dtype) != dtype {
            return Err(Error::new(ErrorKind::Cast, format!("cannot store standard deviations as {dtype}")));
        }
        converted(variance.sqrt()?, dtype)
    }

    /// Where the smallest element first occurs along `axis`, or in the flattened array. A NaN counts as smallest.
    #[track_caller]
    pub fn argmin(&self, axis: Option<isize>, keepdims: bool) -> Result<Array> {
        let _call = trace::call("argmin");
        locate(self, Reduction::Min, axis, keepdims)
    }

    /// Where the largest element first occurs along `axis`, or in the flattened array. A NaN counts as largest.
    #[track_caller]
    pub fn argmax(&self, axis: Option<isize>, keepdims: bool) -> Result<Array> {
        let _call = trace::call("argmax");
        locate(self, Reduction::Max, axis, keepdims)
    }

    /// What [`Array::argmin`] or [`Array::argmax`] gives for the flattened array, as `extreme` is `Min` or `Max`, if
    /// that is little work on computed elements. It never waits for an evaluation.
    pub fn position_if_ready(&self, extreme: Reduction) -> Option<Scalar> {
        self.survey_briefly(Survey::Position(extreme))
    }

    /// What [`Array::count_nonzero`] gives over every axis, on the terms of [`Array::position_if_ready`].
    pub fn count_nonzero_if_ready(&self) -> Option<Scalar> {
        self.survey_briefly(Survey::Count)
    }

    /// The sum of the squared magnitudes.
    pub(super) fn sum_of_squares(&self, over: Over) -> Result<Array> {
        match over.dtype.is_none().then(|| self.survey_all(Survey::SumOfSquares, over)).transpose()?.flatten() {
            Some(sum) => Ok(sum),
            None => self.squared_magnitude()?.sum(over),
        }
    }

    /// The answer for the whole array, if that is what `over` asks for and it can be had at once.
    fn survey_all(&self, survey: Survey, over: Over) -> Result<Option<Array>> {
        if over.axes.is_none() && !over.keepdims { self.survey(survey, self.layout(), &[]) } else { Ok(None) }
    }

    pub(super) fn squared_magnitude(&self) -> Result<Array> {
        if self.dtype().is_complex() { self.real().square()? + self.imag()?.square()? } else { self.square() }
    }

    /// Computes whether any element is non-zero.
    pub(super) fn has_any(&self) -> Result<bool> {
        Ok(self.any(Over::all())?.item()?.get() == Some(true))
    }
}

pub(crate) fn widened(dtype: DType) -> DType {
    match dtype.category() {
        Category::Bool | Category::Signed => DType::Int64,
        Category::Unsigned => DType::UInt64,
        Category::Float | Category::Complex => dtype,
    }
}

pub(super) fn inexact(dtype: DType) -> DType {
    if dtype.category() < Category::Float { DType::Float64 } else { dtype }
}

/// Divides in double precision and rounds to the dtype of `total`.
fn divided(total: Array, divisor: f64) -> Result<Array> {
    // Single precision gives the same bits when it holds the divisor exactly.
    if total.dtype() == DType::Float32 && f64::from(divisor as f32) == divisor {
        return total / divisor;
    }
    converted((&total / Scalar::new(divisor))?, total.dtype())
}

/// The lowest position that holds the extreme.
fn locate(array: &Array, extreme: Reduction, axis: Option<isize>, keepdims: bool) -> Result<Array> {
    // NumPy lets a 0-d array pass for a line of one element.
    let axis = axis.map(|axis| normalize_axis(axis, array.rank().max(1))).transpose()?.filter(|_| array.rank() > 0);
    let length = axis.map_or(array.size(), |axis| array.shape()[axis]);
    if length == 0 {
        return Err(Error::value(format!("attempt to get arg{} of an empty sequence", extreme.name())));
    }
    if let Some(positions) = locate_at_once(array, Survey::Position(extreme), axis, keepdims)? {
        return Ok(positions);
    }
    let positions = match axis {
        Some(axis) => laid_along(&Array::iota(length)?, axis, array.rank())?,
        None => reshaped(&Array::iota(length)?, array.shape())?,
    };
    let axis = axis.map(|axis| axis as isize);
    let axes = axis.as_ref().map(std::slice::from_ref);
    let mut found = array.equal(&array.reduce(extreme, axes, array.dtype(), true)?)?;
    if array.dtype().category() >= Category::Float {
        // Where there is a NaN the extreme is NaN too, and so nothing else has matched.
        found = (found | array.isnan()?)?;
    }
    let first = select(&found, &positions, length)?.reduce(Reduction::Min, axes, DType::Int64, keepdims)?;
    if first.is_contiguous(Order::C) { Ok(first) } else { first.copy_as(Order::C) }
}

/// Searches a computed array in one pass, if its lines lie side by side or are few enough to be copied so.
fn locate_at_once(array: &Array, survey: Survey, axis: Option<usize>, keepdims: bool) -> Result<Option<Array>> {
    let is_kept = |other: &usize| axis.is_some_and(|axis| axis != *other);
    let kept = || (0..array.rank()).filter(is_kept);
    let moved;
    let lines = match axis.filter(|&axis| axis + 1 < array.rank()) {
        Some(axis) => {
            moved = array.permute(&kept().chain([axis]).map(|other| other as isize).collect::<PerAxis<_>>())?;
            &moved
        }
        None => array,
    };
    let stretched: PerAxis<_>;
    let shape = if keepdims {
        stretched = (0..array.rank()).map(|other| if is_kept(&other) { array.shape()[other] } else { 1 }).collect();
        &stretched
    } else {
        &lines.shape()[..axis.map_or(0, |_| array.rank() - 1)]
    };
    let positions = lines.survey(survey, lines.layout(), shape)?;
    if positions.is_some() || !lines.is_brief_to_copy() {
        return Ok(positions);
    }
    let copy = lines.copy_as(Order::C)?;
    let _why = trace::because(Cause::NotFused);
    copy.evaluate()?;
    copy.survey(survey, copy.layout(), shape)
}
