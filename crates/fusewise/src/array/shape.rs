//! Checks on shapes and axes.

use fusewise_ir::Shape;
use fusewise_ops::DType;
use smallvec::smallvec;

use crate::error::tuple;
use crate::{Error, ErrorKind, Result};

/// NumPy's limit on rank.
pub(crate) const MOST_AXES: usize = 64;

/// An axis counted from the front, where a negative one counts from the back.
pub fn normalize_axis(axis: isize, rank: usize) -> Result<usize> {
    normalize_index(axis, rank).ok_or_else(|| {
        Error::new(
            ErrorKind::Axis { axis, rank },
            format!("axis {axis} is out of bounds for array of dimension {rank}"),
        )
    })
}

#[inline]
pub(super) fn normalize_index(index: isize, length: usize) -> Option<usize> {
    let position = if index < 0 { length.checked_add_signed(index)? } else { index as usize };
    (position < length).then_some(position)
}

/// The shape that these broadcast to.
pub fn broadcast_shapes(shapes: &[&[usize]]) -> Result<Shape> {
    let mut result: Shape = smallvec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (slot, &length) in result.iter_mut().rev().zip(shape.iter().rev()) {
            if *slot == 1 {
                *slot = length;
            } else if length != 1 && length != *slot {
                let shapes: Vec<_> = shapes.iter().map(|shape| tuple(shape)).collect();
                let message = format!("operands could not be broadcast together with shapes {}", shapes.join(" "));
                return Err(Error::value(message));
            }
        }
    }
    Ok(result)
}

/// The bytes of an array of this shape, if every offset within it can be counted.
pub(crate) fn checked_bytes(shape: &[usize], dtype: DType) -> Result<usize> {
    if shape.len() > MOST_AXES {
        return Err(Error::value(format!("an array may have at most {MOST_AXES} dimensions, not {}", shape.len())));
    }
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, &length| bytes.checked_mul(length.max(1)));
    match bytes.filter(|&bytes| isize::try_from(bytes).is_ok()) {
        Some(bytes) => Ok(if shape.contains(&0) { 0 } else { bytes }),
        None => Err(Error::value(format!("array is too big: {dtype} of shape {} cannot be addressed", tuple(shape)))),
    }
}
