//! NumPy's functions and array methods, composed from the core's views, maps, assignments and reductions.
//!
//! Nothing here knows how a value is computed, so every routine fuses with its neighbours. Each gives NumPy's values,
//! dtype, memory order and kind of error. A routine is lazy unless a shape or an error depends on values, and then
//! its documentation says what it computes.

mod accumulation;
mod axes;
mod convolution;
mod creation;
mod differences;
mod einsum;
mod elementwise;
mod joining;
mod matrices;
mod measures;
mod missing;
mod ordering;
mod padding;
mod picking;
mod products;
mod ranges;
mod reductions;
mod repetition;
mod subscripts;
mod views;

pub use accumulation::bincount;
pub use convolution::{ChannelOrder, Convolution, Padding, conv2d};
pub use creation::{eye, full, full_like, indices, ones, zeros};
pub use differences::{Spacing, diff_between, gradient};
pub use einsum::einsum;
pub use elementwise::{diff, outer, select};
pub use joining::{append, column_stack, concatenate, roll, stack};
pub use matrices::cross;
pub use measures::{Tolerance, allclose, array_equal, isclose};
pub use padding::{PadMode, pad};
pub use picking::{IndexMode, repeat_each};
pub use products::{dot, inner, matmul, tensordot, vdot, vecdot};
pub use ranges::{arange, linspace};
pub use reductions::Over;
pub(crate) use reductions::widened;
pub use repetition::{meshgrid, repeat, tile};
pub use views::sliding_window_view;

use crate::{Array, DType, Error, Result};

fn too_large() -> Error {
    Error::value("the array would be larger than the maximum possible size")
}

/// `astype`, without the copy when the dtype is already right.
fn converted(array: Array, dtype: DType) -> Result<Array> {
    if array.dtype() == dtype { Ok(array) } else { array.astype(dtype) }
}
