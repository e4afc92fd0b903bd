//! Basic indexing: integers, slices, new axes and the ellipsis.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use fusewise_ir::{Layout, Shape, Strides};

use super::shape::normalize_index;
use super::{Array, MOST_AXES};
use crate::{Error, ErrorKind, Result};

/// One entry of an index, with Python's meaning. The [`s!`](crate::s) macro writes a list of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// One position, which removes the axis. A negative one counts from the end.
    At(isize),
    /// `start:stop:step`.
    Slice {
        /// The first position, or the end that the step starts from.
        start: Option<isize>,
        /// The position to stop before, or the other end.
        stop: Option<isize>,
        /// The distance between positions, which is not zero.
        step: isize,
    },
    /// Adds an axis of length one.
    NewAxis,
    /// All of as many axes as the other entries leave.
    Ellipsis,
}

impl Index {
    /// The same slice with another step. Any other entry is unchanged.
    pub fn step_by(self, step: isize) -> Index {
        if let Index::Slice { start, stop, .. } = self { Index::Slice { start, stop, step } } else { self }
    }
}

/// Writes an index. `s![1..-1, ..;-2, 0, Index::NewAxis]` is Python's `[1:-1, ::-2, 0, None]`.
#[macro_export]
macro_rules! s {
    ($($entry:expr $(; $step:expr)?),* $(,)?) => {
        &[$({
            #[allow(clippy::reversed_empty_ranges)]
            let entry = $crate::Index::from($entry);
            entry$(.step_by($step))?
        }),*]
    };
}

impl From<RangeFull> for Index {
    fn from(_: RangeFull) -> Index {
        Index::Slice { start: None, stop: None, step: 1 }
    }
}

macro_rules! positions {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Index {
            fn from(position: $integer) -> Index {
                Index::At(saturated(position))
            }
        }

        impl From<Range<$integer>> for Index {
            fn from(range: Range<$integer>) -> Index {
                Index::Slice { start: Some(saturated(range.start)), stop: Some(saturated(range.end)), step: 1 }
            }
        }

        impl From<RangeFrom<$integer>> for Index {
            fn from(range: RangeFrom<$integer>) -> Index {
                Index::Slice { start: Some(saturated(range.start)), stop: None, step: 1 }
            }
        }

        impl From<RangeTo<$integer>> for Index {
            fn from(range: RangeTo<$integer>) -> Index {
                Index::Slice { start: None, stop: Some(saturated(range.end)), step: 1 }
            }
        }
    )*};
}

positions!(i32, isize, usize);

fn saturated(position: impl TryInto<isize>) -> isize {
    position.try_into().unwrap_or(isize::MAX)
}

impl Array {
    /// The view that an index selects.
    pub fn slice(&self, index: &[Index]) -> Result<Array> {
        self.slice_plainly(index).map_or_else(|| self.slice_generally(index), Ok)
    }

    /// As [`Array::slice`], if the index is sound and holds no ellipsis and only steps of 1, -1 or 2, and the view has
    /// at most four axes. Such a view takes a third of the time to make.
    #[inline(always)]
    pub fn slice_plainly(&self, index: &[Index]) -> Option<Array> {
        let (mut shape, mut strides, mut rank, mut offset) = ([0; 4], [0; 4], 0, self.layout.offset);
        let (mut axes, mut entries) = (self.layout.axes(), index.iter());
        loop {
            let (length, stride) = match entries.next() {
                Some(&Index::At(position)) => {
                    let (length, stride) = axes.next()?;
                    offset += normalize_index(position, length)? as isize * stride;
                    continue;
                }
                Some(&Index::Slice { start, stop, step: step @ (-1 | 1 | 2) }) => {
                    let (length, stride) = axes.next()?;
                    let (first, count) = resolve_slice(start, stop, step, length).ok()?;
                    offset += first * stride;
                    (count, if count > 1 || count == 1 && stride.abs() < 1 << 39 { stride * step } else { stride })
                }
                Some(Index::NewAxis) => (1, 0),
                Some(_) => return None,
                None => match axes.next() {
                    Some(axis) => axis,
                    None => break,
                },
            };
            (*shape.get_mut(rank)?, strides[rank], rank) = (length, stride, rank + 1);
        }
        Some(self.view(Layout {
            offset,
            shape: Shape::from_buf_and_len(shape, rank),
            strides: Strides::from_buf_and_len(strides, rank),
        }))
    }

    fn slice_generally(&self, index: &[Index]) -> Result<Array> {
        let indexed = index.iter().filter(|entry| matches!(entry, Index::At(_) | Index::Slice { .. })).count();
        if index.iter().filter(|&&entry| entry == Index::Ellipsis).count() > 1 {
            return Err(Error::new(ErrorKind::Index, "an index can only have a single ellipsis ('...')"));
        }
        let skipped = self.rank().checked_sub(indexed).ok_or_else(|| self.wrong_index_count(indexed))?;
        let mut layout = Layout::new(self.layout.offset, &[], &[]);
        let mut keep = |length: usize, stride: isize| {
            layout.shape.push(length);
            layout.strides.push(stride);
        };
        let (mut axis, mut shift) = (0, 0);
        for &entry in index {
            match entry {
                Index::At(position) => shift += self.shift_to(position, axis)?,
                Index::Slice { start, stop, step } => {
                    let (first, count) = resolve_slice(start, stop, step, self.shape()[axis])?;
                    shift += first * self.strides()[axis];
                    // A step too long for the axis is never taken, and must not overflow later sums.
                    let stride =
                        self.strides()[axis].checked_mul(step).filter(|s| count > 1 || s.unsigned_abs() < 1 << 40);
                    keep(count, stride.filter(|_| count > 0).unwrap_or(self.strides()[axis]));
                }
                Index::NewAxis => keep(1, 0),
                Index::Ellipsis => self.layout.axes().skip(axis).take(skipped).for_each(|(n, stride)| keep(n, stride)),
            }
            axis += match entry {
                Index::NewAxis => 0,
                Index::Ellipsis => skipped,
                _ => 1,
            };
        }
        self.layout.axes().skip(axis).for_each(|(length, stride)| keep(length, stride));
        check_indexed_rank(layout.rank())?;
        layout.offset += shift;
        Ok(self.view(layout))
    }

    /// The position in the base of the element at this index.
    pub(super) fn position(&self, index: &[isize]) -> Result<isize> {
        if index.len() != self.rank() {
            return Err(self.wrong_index_count(index.len()));
        }
        index.iter().enumerate().try_fold(self.layout.offset, |sum, (axis, &at)| Ok(sum + self.shift_to(at, axis)?))
    }

    fn shift_to(&self, index: isize, axis: usize) -> Result<isize> {
        let length = self.shape()[axis];
        let outside = || format!("index {index} is out of bounds for axis {axis} with size {length}");
        let position = normalize_index(index, length).ok_or_else(|| Error::new(ErrorKind::Index, outside()))?;
        Ok(position as isize * self.strides()[axis])
    }

    fn wrong_index_count(&self, count: usize) -> Error {
        let (rank, excess) = (self.rank(), if count > self.rank() { "many" } else { "few" });
        let message = format!("too {excess} indices for array: array is {rank}-dimensional, but {count} were indexed");
        Error::new(ErrorKind::Index, message)
    }
}

/// The first position of a slice, or zero if it is empty, and the number of positions.
#[inline(always)]
fn resolve_slice(start: Option<isize>, stop: Option<isize>, step: isize, length: usize) -> Result<(isize, usize)> {
    if step == 0 {
        return Err(Error::value("slice step cannot be zero"));
    }
    let length = length as isize;
    let (low, high) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let clamp = |position: isize| if position < 0 { (position + length).max(low) } else { position.min(high) };
    let (from, to) = if step > 0 { (low, high) } else { (high, low) };
    let (first, stop) = (start.map_or(from, clamp), stop.map_or(to, clamp));
    let distance = ((stop - first) * step.signum()).max(0).unsigned_abs();
    let count = if step == 1 { distance } else { distance.div_ceil(step.unsigned_abs()) };
    Ok((if count > 0 { first } else { 0 }, count))
}

#[inline]
pub(super) fn check_indexed_rank(rank: usize) -> Result<()> {
    if rank > MOST_AXES {
        return Err(Error::new(ErrorKind::Index, format!("an index may give at most {MOST_AXES} dimensions")));
    }
    Ok(())
}
