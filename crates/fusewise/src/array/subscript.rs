//! Indexing by arrays of integers and of bools: from subscripts to checked positions in a base.

use std::cmp::Reverse;

use fusewise_ir::{Layout, Shape};
use fusewise_ops::{DType, Op};
use smallvec::SmallVec;

use super::index::check_indexed_rank;
use super::inspect::Integers;
use super::order::{Axes, common_order};
use super::selection::Positions;
use super::shape::checked_bytes;
use super::{Array, Index, Operand, Order, Selection, broadcast_shapes};
use crate::error::tuple;
use crate::{Error, ErrorKind, Result};

/// One entry of an index that may hold arrays.
#[derive(Clone, Copy, Debug)]
pub enum Subscript<'a> {
    /// An integer, a slice, a new axis or the ellipsis.
    Basic(Index),
    /// Integers that pick along one axis, or a mask over as many axes as it has.
    Array(&'a Array),
}

impl From<Index> for Subscript<'_> {
    fn from(index: Index) -> Self {
        Subscript::Basic(index)
    }
}

impl<'a> From<&'a Array> for Subscript<'a> {
    fn from(array: &'a Array) -> Self {
        Subscript::Array(array)
    }
}

/// An array subscript, with the axes that it picks along.
struct Pick {
    /// Integers. For a mask, the row-major numbers of its true elements.
    indices: Array,
    /// Whether they are known to be `int64`, in range and not negative.
    is_checked: bool,
    /// The first of its axes in the indexed array, for messages.
    axis: usize,
    along: Layout,
}

fn index_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Index, message)
}

impl Array {
    /// The elements that NumPy's advanced indexing selects. Every index is checked here, which computes the arrays
    /// among the subscripts; this array itself stays lazy.
    pub fn pick(&self, subscripts: &[Subscript<'_>]) -> Result<Selection> {
        self.pick_with(subscripts, false)
    }

    /// As [`Array::pick`], but arrays of integers are neither computed nor checked.
    ///
    /// # Safety
    /// They must be `int64`, in range and not negative, and nothing else may be able to write to them.
    pub(crate) unsafe fn pick_unchecked(&self, subscripts: &[Subscript<'_>]) -> Result<Selection> {
        self.pick_with(subscripts, true)
    }

    fn pick_with(&self, subscripts: &[Subscript<'_>], is_checked: bool) -> Result<Selection> {
        if let Some(selection) = self.pick_in_line(subscripts)? {
            return Ok(selection);
        }
        let (view, picked, place) = self.slice_around(subscripts)?;
        let mut picks: SmallVec<[Pick; 2]> = SmallVec::new();
        let mut is_picked: SmallVec<[bool; 8]> = smallvec::smallvec![false; view.rank()];
        for (array, axis, first) in picked {
            let axes: Axes = (first..first + width(array)).collect();
            axes.iter().for_each(|&axis| is_picked[axis] = true);
            picks.push(Pick::new(array, is_checked, axis, Layout { offset: 0, ..view.layout.permuted(&axes) })?);
        }
        let shapes: SmallVec<[_; 2]> = picks.iter().map(|pick| pick.indices.shape()).collect();
        let common = broadcast_shapes(&shapes).map_err(|_| {
            let shapes: Vec<_> = shapes.iter().map(|shape| tuple(shape)).collect();
            index_error(format!("indexing arrays could not be broadcast together with shapes {}", shapes.join(" ")))
        })?;

        // In memory the picked axes come first, and the others follow in their own order, as NumPy has it.
        let rest = view.layout.permuted(&(0..view.rank()).filter(|&axis| !is_picked[axis]).collect::<Axes>());
        let mut rest_order: Axes = (0..rest.rank()).collect();
        rest_order.sort_by_key(|&axis| Reverse(rest.strides[axis].unsigned_abs()));
        let around = |axis: &usize| if *axis < place { *axis } else { axis + common.len() };
        let walk: Axes = (place..place + common.len()).chain(rest_order.iter().map(around)).collect();
        let mut order = walk.clone();
        // Where single elements are picked, they follow the order that the indices have in memory.
        if common.len() > 1 && rest.size() == 1 {
            let layouts = picks.iter().map(|pick| pick.indices.stretched(&common)).collect::<Result<Vec<_>>>()?;
            for (slot, axis) in order.iter_mut().zip(common_order(common.len(), layouts.iter())) {
                *slot = place + axis;
            }
        }
        let rest = rest.permuted(&rest_order);
        let shape: Shape = common.iter().chain(&rest.shape).copied().collect();
        check_indexed_rank(shape.len())?;
        checked_bytes(&shape, self.dtype)?;
        let (positions, layout) = match tiny_positions(&picks, &common, &rest)? {
            Some(list) => (Positions::Listed(list), Layout::dense(&shape)),
            None => positions(&picks, &common, &rest).map(|all| (Positions::Computed(all.clone()), all.layout))?,
        };
        let inverse: Axes = (0..walk.len()).map(|axis| walk.iter().take_while(|&&o| o != axis).count()).collect();
        Ok(Selection { array: self.clone(), positions, layout: layout.permuted(&inverse), order, walk })
    }

    /// The commonest small case, which needs none of the rules: a line, and a line of computed indices or bools.
    pub(super) fn pick_in_line(&self, subscripts: &[Subscript<'_>]) -> Result<Option<Selection>> {
        let (&[length], &[stride], &[Subscript::Array(array)]) = (self.shape(), self.strides(), subscripts) else {
            return Ok(None);
        };
        let is_mask = array.dtype == DType::Bool && array.shape() == [length];
        let suits = is_mask || array.dtype.is_integer() && array.rank() == 1;
        let Some(mut list) = suits.then(|| array.tiny_integers()).flatten() else { return Ok(None) };
        if is_mask {
            keep_true_numbers(&mut list);
        }
        for index in &mut list {
            *index = self.layout.offset as i64 + checked(*index, 0, length)? * stride as i64;
        }
        let (layout, order) = (Layout::dense(&[list.len()]), Order::C.axes(1));
        Ok(Some(Selection {
            array: self.clone(),
            positions: Positions::Listed(list),
            layout,
            walk: order.clone(),
            order,
        }))
    }

    /// Applies the basic subscripts, keeping whole the axes that arrays pick along. Also gives each array with its
    /// first axis here and in the view, and where among the other axes the arrays' own will go.
    #[allow(clippy::type_complexity)]
    pub(super) fn slice_around<'a>(
        &self,
        subscripts: &[Subscript<'a>],
    ) -> Result<(Array, SmallVec<[(&'a Array, usize, usize); 2]>, usize)> {
        let consumed = |subscript: &Subscript<'_>| match subscript {
            Subscript::Array(array) => width(array),
            Subscript::Basic(index) => usize::from(matches!(index, Index::At(_) | Index::Slice { .. })),
        };
        let skipped = self.rank().saturating_sub(subscripts.iter().map(consumed).sum());
        let (mut basic, mut picked) = (SmallVec::<[Index; 4]>::new(), SmallVec::new());
        let (mut axis, mut view_axis, mut places) = (0, 0, SmallVec::<[(usize, usize); 4]>::new());
        for (number, subscript) in subscripts.iter().enumerate() {
            let (here, there) = match *subscript {
                Subscript::Basic(Index::Ellipsis) => (skipped, skipped),
                Subscript::Basic(Index::At(_)) => (1, 0),
                Subscript::Basic(_) => (consumed(subscript), 1),
                Subscript::Array(array) => (width(array), width(array)),
            };
            match *subscript {
                Subscript::Basic(index) => basic.push(index),
                Subscript::Array(array) => {
                    basic.extend(std::iter::repeat_n(Index::from(..), here));
                    picked.push((array, axis, view_axis));
                }
            }
            // Beside an array, an integer counts as one too.
            if matches!(subscript, Subscript::Array(_) | Subscript::Basic(Index::At(_))) {
                places.push((number, view_axis));
            }
            (axis, view_axis) = (axis + here, view_axis + there);
        }
        let adjacent = places.windows(2).all(|pair| pair[1].0 == pair[0].0 + 1);
        Ok((self.slice(&basic)?, picked, places.first().filter(|_| adjacent).map_or(0, |first| first.1)))
    }

    /// A view with more axes, of length one, after its own.
    pub(super) fn with_trailing_axes(&self, count: usize) -> Array {
        let mut layout = self.layout.clone();
        layout.shape.resize(self.rank() + count, 1);
        layout.strides.resize(self.rank() + count, 0);
        self.view(layout)
    }
}

/// The index, counted from the start of an axis of this length.
#[inline]
fn checked(index: i64, axis: usize, length: usize) -> Result<i64> {
    let from_start = if index < 0 { index + length as i64 } else { index };
    if !(0..length as i64).contains(&from_start) {
        return Err(index_error(format!("index {index} is out of bounds for axis {axis} with size {length}")));
    }
    Ok(from_start)
}

/// Replaces zeros and ones by the numbers of the ones.
fn keep_true_numbers(list: &mut Integers) {
    let (slots, mut found) = (list.as_mut_slice(), 0);
    for number in 0..slots.len() {
        let is_true = slots[number] != 0;
        slots[found] = number as i64;
        found += usize::from(is_true);
    }
    list.truncate(found);
}

/// The number of axes that an array subscript covers.
fn width(array: &Array) -> usize {
    if array.dtype == DType::Bool { array.rank() } else { 1 }
}

impl Pick {
    fn new(array: &Array, is_checked: bool, axis: usize, along: Layout) -> Result<Pick> {
        if array.dtype.is_integer() {
            return Ok(Pick { indices: array.clone(), is_checked, axis, along });
        } else if array.dtype != DType::Bool {
            return Err(index_error("arrays used as indices must be of integer (or boolean) type"));
        } else if array.rank() == 0 || array.size() == 0 && array.shape() != along.shape.as_slice() {
            return Err(Error::new(ErrorKind::Unsupported, "a mask must have axes, and they must be the array's"));
        } else if array.shape() != along.shape.as_slice() {
            let (ours, theirs) = (tuple(array.shape()), tuple(&along.shape));
            return Err(index_error(format!(
                "a mask of shape {ours} does not match the shape {theirs} at axis {axis}"
            )));
        }
        Ok(Pick { indices: array.flat_nonzero()?, is_checked: true, axis, along: along.coalesced() })
    }

    fn checked(&self, index: i64) -> Result<i64> {
        checked(index, self.axis, self.along.size())
    }

    /// How far each index moves from the start of its axes.
    fn distances(&self) -> Result<Array> {
        let with = |op, array: &Array, number: i64| Array::apply(op, &[array.into(), number.into()]);
        let mut indices = self.indices.clone();
        if !self.is_checked {
            let (copy, least, greatest) = indices.with_range()?;
            self.checked(greatest).and(self.checked(least))?;
            indices = if copy.dtype == DType::Int64 { copy } else { copy.astype(DType::Int64)? };
            if least < 0 {
                let (negative, wrapped) =
                    (with(Op::Less, &indices, 0)?, with(Op::Add, &indices, self.along.size() as i64)?);
                indices = Array::apply(Op::Where, &[&negative, &wrapped, &indices].map(Operand::Array))?;
            }
        }
        let mut total: Option<Array> = None;
        for (axis, (length, stride)) in self.along.axes().enumerate().rev() {
            let mut digit = indices.clone();
            if axis > 0 {
                (digit, indices) =
                    (with(Op::Remainder, &indices, length as i64)?, with(Op::FloorDivide, &indices, length as i64)?);
            }
            total = Some(sum(total, if stride == 1 { digit } else { with(Op::Multiply, &digit, stride as i64)? })?);
        }
        Ok(total.unwrap_or(indices))
    }
}

fn sum(total: Option<Array>, term: Array) -> Result<Array> {
    total.map_or(Ok(term.clone()), |total| Array::apply(Op::Add, &[(&total).into(), (&term).into()]))
}

/// The positions over the `common` shape of the picks, followed by the axes of the `rest`.
fn positions(picks: &[Pick], common: &[usize], rest: &Layout) -> Result<Array> {
    let shape: Shape = common.iter().chain(&rest.shape).copied().collect();
    if common.contains(&0) {
        return Array::empty(&shape, DType::Int64);
    }
    let mut total = None;
    for pick in picks {
        total = Some(sum(total, pick.distances()?)?);
    }
    if rest.size() == 0 {
        return Array::empty(&shape, DType::Int64);
    }
    match total.map(|total| total.with_trailing_axes(rest.rank())) {
        Some(total) if rest.offset == 0 && rest.size() == 1 => Ok(total),
        total => sum(total, Array::numbering(rest)),
    }
}

/// As [`positions`], by plain loops, if there are few and the indices are computed.
fn tiny_positions(picks: &[Pick], common: &[usize], rest: &Layout) -> Result<Option<Integers>> {
    const MOST: usize = 1024;
    let count: usize = common.iter().product();
    if count == 0 || count.saturating_mul(rest.size().max(1)) > MOST {
        return Ok(None);
    }
    let mut distances: Integers = smallvec::smallvec![0; count];
    for pick in picks {
        let Some(indices) = pick.indices.view(pick.indices.stretched(common)?).tiny_integers() else { return Ok(None) };
        for (distance, index) in distances.iter_mut().zip(indices) {
            let mut left = pick.checked(index)?;
            for (axis, (length, stride)) in pick.along.axes().enumerate().rev() {
                let digit = if axis > 0 { left % length as i64 } else { left };
                *distance += digit * stride as i64;
                left = if axis > 0 { left / length as i64 } else { 0 };
            }
        }
    }
    let within: Integers = rest.positions().map(|position| position as i64).collect();
    let mut positions = Integers::with_capacity(count * within.len());
    distances.iter().for_each(|distance| positions.extend(within.iter().map(|position| distance + position)));
    Ok(Some(positions))
}
