//! Memory that other code can reach. While it can, the base is read at once and written in place.

use std::any::Any;
use std::sync::Arc;

use fusewise_ir::{Kind, Layout, Node, Strides, View};
use fusewise_ops::DType;

use super::Array;
use super::order::common_order;
use super::shape::checked_bytes;
use super::views::checked_layout;
use crate::engine::{self, Base, Contents};
use crate::memory::Buffer;
use crate::trace::{self, Cause, Direction};
use crate::{Error, ErrorKind, Result};

/// Who else can reach memory that an array wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Nobody: the engine may treat it as its own.
    Adopted,
    /// Only readers: nobody writes it, not even the engine. The array is lazy, and a write moves it to other memory.
    Frozen,
    /// Its owner, at any time. Every operation reads or writes it before returning.
    Aliased {
        /// Whether the engine may write it.
        writable: bool,
    },
}

/// Keeps an array's memory alive and in place for other code.
pub struct Export {
    buffer: Arc<Buffer>,
    first_byte: isize,
    /// The base that stays shared for as long as this lives.
    shared: Option<Arc<Base>>,
    is_settled: bool,
}

impl Export {
    /// Whether its elements will keep their values for as long as it lives.
    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    /// The address of the element whose index is all zeros.
    pub fn address(&self) -> *mut u8 {
        self.origin().wrapping_offset(self.first_byte)
    }

    pub(super) fn origin(&self) -> *mut u8 {
        self.buffer.address()
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        if let Some(base) = &self.shared {
            base.dismiss_outsider();
        }
    }
}

impl Array {
    /// Wraps memory that `owner` keeps alive. The owner is dropped, outside every lock of the engine, when the
    /// memory is no longer needed.
    ///
    /// # Safety
    /// `address` must point to `length` elements of `dtype` that stay valid while `owner` lives, and that are
    /// writable and reachable by others only as `sharing` says.
    pub unsafe fn from_raw(
        address: *mut u8,
        length: usize,
        dtype: DType,
        layout: Layout,
        owner: Box<dyn Any + Send + Sync>,
        sharing: Sharing,
    ) -> Result<Array> {
        let bytes = checked_bytes(&[length], dtype)?;
        let layout = checked_layout(layout, dtype, length)?;
        if !address.addr().is_multiple_of(dtype.component().size()) {
            return Err(Error::new(ErrorKind::Unsupported, format!("the memory is not aligned for {dtype}")));
        }
        let permuted;
        let in_order = if layout.is_dense() {
            &layout
        } else {
            permuted = layout.permuted(&common_order(layout.rank(), [&layout].into_iter()));
            &permuted
        };
        let is_whole = in_order.is_dense() && in_order.size() == length;
        let shape = if is_whole { &in_order.shape } else { std::slice::from_ref(&length) };
        let mut base = Base::stored(dtype, shape, Buffer::external(address, bytes, owner, sharing != Sharing::Adopted));
        if let Sharing::Aliased { writable } = sharing {
            base.alias(writable);
        }
        Ok(Array::over(base, layout))
    }

    /// Computes this array and opens its memory to other code, which may read and write it until the export is
    /// dropped. Pending work that reads the array keeps the values it had.
    pub fn export(&self) -> Result<Export> {
        // An export may outlive a loan, so it must lie on the owner's memory and not on a later version.
        if self.base.lender.is_some() {
            let state = engine::lock();
            let is_home = state.tape.is_borrowed_by(self.base.node(&state.tape), &self.base);
            drop(state);
            if !is_home && !self.is_shared() {
                self.end_loan()?;
            }
        }
        let _why = trace::because(Cause::Exported);
        let (mut has_finished_readers, mut copying) = (false, None);
        loop {
            let mut state = engine::lock();
            let id = self.base.node(&state.tape);
            let Some(buffer) = state.tape.buffer(id)? else {
                state.force_nodes(&[id])?;
                engine::fetch(&[&self.base])?;
                continue;
            };
            let is_alone = state.tape.is_exclusive(id) || state.tape.is_borrowed_by(id, &self.base);
            if self.is_shared() || self.base.length == 0 || is_alone {
                let export = self.lend(Arc::clone(buffer), Some(Arc::clone(&self.base)));
                self.base.admit_outsider(&state.tape);
                state.tape.remember_range(id, None);
                return Ok(export);
            }
            if !std::mem::replace(&mut has_finished_readers, true)
                && let Some(readers) = state.tape.readers_to_finish(id)
            {
                state.force_nodes(&readers)?;
                continue;
            }
            // The readers keep the old buffer, and the base moves to a copy.
            copying.get_or_insert_with(|| trace::copy(Direction::ToNumpy, Cause::PendingReaders, self.base.bytes()));
            let mut copy = Node::leaf(Kind::Copy, self.base.dtype, &state.tape.node(id).shape);
            copy.operands.push(View { node: state.tape.retain(id), layout: Layout::dense(&copy.shape) });
            let copy = state.tape.insert(copy, Contents::Nothing);
            self.base.point_at(&mut state.tape, copy);
        }
    }

    /// Computes this array and shows its memory, for reading only. The array stays lazy, and later writes to it may
    /// not show there.
    pub fn peek(&self) -> Result<Export> {
        Ok(self.lend(self.buffer()?, None))
    }

    fn lend(&self, buffer: Arc<Buffer>, shared: Option<Arc<Base>>) -> Export {
        let first_byte = if self.size() == 0 { 0 } else { self.layout.offset * self.dtype.size() as isize };
        let is_settled = shared.is_none() && !self.is_shared() && !buffer.is_aliased() && buffer.borrower().is_none();
        Export { buffer, first_byte, shared, is_settled }
    }

    /// The view of this array's base that lies on this memory, if all of it lies inside. The strides are in bytes.
    pub fn view_at(&self, address: *const u8, dtype: DType, shape: &[usize], byte_strides: &[isize]) -> Option<Array> {
        let origin = {
            let state = engine::lock();
            state.tape.buffer(self.base.node(&state.tape)).ok()??.address()
        };
        let elements = |bytes: isize| (bytes % dtype.size() as isize == 0).then(|| bytes / dtype.size() as isize);
        let distance = address.addr().checked_sub(origin.addr()).filter(|&bytes| bytes <= self.base.bytes())?;
        let strides = byte_strides.iter().map(|&stride| elements(stride)).collect::<Option<Strides>>()?;
        Array { dtype, ..self.clone() }.with_layout(Layout::new(elements(distance as isize)?, shape, &strides)).ok()
    }
}
