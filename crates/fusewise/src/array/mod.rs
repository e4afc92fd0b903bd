//! Arrays: views of a base, and everything that reads or writes one.

mod apply;
mod contract;
mod create;
mod element;
mod imaginary;
mod index;
mod inspect;
mod loan;
mod lookup;
mod masked;
mod operand;
mod order;
mod quick;
mod read;
mod record;
mod reduce;
mod scan;
mod selection;
mod shape;
mod share;
mod stencil;
mod subscript;
mod survey;
mod unroll;
mod views;
mod windows;
mod write;

use std::sync::Arc;

use fusewise_ir::{Kind, Layout};
use fusewise_ops::DType;

pub(crate) use apply::simplify_power;
pub(crate) use contract::{Contraction, quick_product};
pub use index::Index;
pub use loan::Loan;
pub use operand::Operand;
pub use order::Order;
pub(crate) use order::common_order;
pub(crate) use quick::progression;
pub use read::{evaluate, prefetch};
pub use selection::Selection;
pub(crate) use shape::{MOST_AXES, checked_bytes};
pub use shape::{broadcast_shapes, normalize_axis};
pub use share::{Export, Sharing};
pub use stencil::Stencil;
pub use subscript::Subscript;

use crate::engine::{self, Base};

/// An N-dimensional array, whose elements may not have been computed yet.
///
/// As in NumPy, an array is a view: slices and clones of it share its elements, and a write through one is seen
/// through all. That is why writes take `&self`. [`Array::copy`] makes an independent array.
#[derive(Clone, Debug)]
pub struct Array {
    base: Arc<Base>,
    /// It differs from the base's where the base's bytes are being read as another type.
    dtype: DType,
    layout: Layout,
    writable: bool,
}

impl Array {
    #[inline(always)]
    fn over(base: Base, layout: Layout) -> Array {
        Array { dtype: base.dtype, writable: base.writable, base: Arc::new(base), layout }
    }

    /// Another view of the same base. The layout must lie within it.
    #[inline(always)]
    fn view(&self, layout: Layout) -> Array {
        Array { base: Arc::clone(&self.base), dtype: self.dtype, layout, writable: self.writable }
    }

    pub(crate) fn base(&self) -> &Base {
        &self.base
    }

    fn is_reinterpreted(&self) -> bool {
        self.dtype != self.base.dtype
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.layout.strides
    }

    /// Where its elements lie in its base.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.layout.rank()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// Whether it may be written through.
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// Whether its elements lie side by side in this order.
    pub fn is_contiguous(&self, order: Order) -> bool {
        self.size() == 0
            || match order {
                Order::C => self.layout.is_dense(),
                Order::Fortran => self.layout.permuted(&order.axes(self.rank())).is_dense(),
            }
    }

    /// Whether its elements are in memory, so that reading them runs nothing.
    pub fn is_ready(&self) -> bool {
        let state = engine::lock();
        state.tape.node(self.base.node(&state.tape)).kind == Kind::Stored
    }

    /// Whether other code can reach its memory, so that operations on it cannot wait.
    pub fn is_shared(&self) -> bool {
        self.base.is_shared()
    }

    /// Whether the two are views of one base.
    pub fn same_base(&self, other: &Array) -> bool {
        Arc::ptr_eq(&self.base, &other.base)
    }

    /// Whether the two have the same elements at the same indices.
    pub fn same_view(&self, other: &Array) -> bool {
        self.same_base(other) && self.dtype == other.dtype && self.layout.coincides(&other.layout)
    }
}
