//! New arrays.

use std::sync::Arc;

use fusewise_ir::{Bytes, Kind, Layout, Node, Shape};
use fusewise_ops::{DType, Element, Scalar};

use super::order::dense_in_order;
use super::shape::checked_bytes;
use super::{Array, quick};
use crate::engine::{self, Base, Contents};
use crate::error::tuple;
use crate::memory::{Buffer, check_reserve};
use crate::{Error, ErrorKind, Result};

impl Array {
    /// An array whose elements are unspecified. Unless it is tiny, nothing is stored until something must be.
    pub fn empty(shape: &[usize], dtype: DType) -> Result<Array> {
        quick::create(shape, dtype, None).map_or_else(|| Array::leaf(Kind::Empty, Contents::Nothing, dtype, shape), Ok)
    }

    /// An array that repeats one value. Unless it is tiny, nothing is stored until something must be.
    pub fn full(shape: &[usize], value: Scalar) -> Result<Array> {
        let lazily = || Array::leaf(Kind::Constant, Contents::Scalar(value), value.dtype(), shape);
        quick::create(shape, value.dtype(), Some(value)).map_or_else(lazily, Ok)
    }

    /// The `int64` numbers from zero up to `length`. Nothing is stored until something must be.
    pub fn iota(length: usize) -> Result<Array> {
        Array::leaf(Kind::Iota, Contents::Nothing, DType::Int64, &[length])
    }

    /// An [`empty`](Array::empty) array with this one's shape, and its order of axes in memory.
    pub fn empty_like(&self, dtype: DType) -> Result<Array> {
        Array::empty_in_order(self.shape(), dtype, &self.kept_order())
    }

    /// A one-dimensional copy of these values. With no memory for it the process ends, as it does for a `Vec`.
    pub fn from_slice<T: Element>(values: &[T]) -> Array {
        Array::from_bytes(Buffer::allocate_or_abort(size_of_val(values)), bytes_of(values), T::DTYPE, &[values.len()])
    }

    /// As [`Array::from_slice`], but running out of memory is an error.
    pub fn try_from_slice<T: Element>(values: &[T]) -> Result<Array> {
        Ok(Array::from_bytes(Buffer::allocate(size_of_val(values))?, bytes_of(values), T::DTYPE, &[values.len()]))
    }

    /// An array with no axes.
    pub fn from_scalar(value: Scalar) -> Array {
        Array::from_bytes(Buffer::allocate_or_abort(value.bytes().len()), value.bytes(), value.dtype(), &[])
    }

    /// The array of a layout's own positions, which are not negative. It is never stored.
    pub(super) fn numbering(layout: &Layout) -> Array {
        let mut state = engine::lock();
        let node = Node::leaf(Kind::Iota, DType::Int64, &[layout.bounds().1 as usize + 1]);
        let node = state.tape.insert(node, Contents::Nothing);
        Array::over(Base::new(&mut state.tape, node), layout.clone())
    }

    fn from_bytes(buffer: Buffer, bytes: &[u8], dtype: DType, shape: &[usize]) -> Array {
        assert_eq!(buffer.bytes(), bytes.len());
        // SAFETY: the buffer is new, and as long as the bytes.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), buffer.address(), bytes.len()) };
        Array::over(Base::stored(dtype, shape, buffer), Layout::dense(shape))
    }

    /// The array whose elements fill a buffer, in row-major order.
    pub(crate) fn from_buffer(buffer: Buffer, dtype: DType, shape: &[usize]) -> Array {
        let layout = if shape.contains(&0) { Layout::uniform(shape) } else { Layout::dense(shape) };
        Array::over(Base::stored(dtype, shape, buffer), layout)
    }

    pub(crate) fn empty_in_order(shape: &[usize], dtype: DType, axes: &[usize]) -> Result<Array> {
        let stored: Shape = axes.iter().map(|&axis| shape[axis]).collect();
        let mut array = Array::empty(&stored, dtype)?;
        array.layout = if array.size() == 0 { Layout::uniform(shape) } else { dense_in_order(shape, axes) };
        Ok(array)
    }

    fn leaf(kind: Kind, contents: Contents, dtype: DType, shape: &[usize]) -> Result<Array> {
        let bytes = Bytes(checked_bytes(shape, dtype)? as f64);
        if bytes == Bytes(0.0) {
            // As in NumPy, its strides are zero, so that it has no say in the order of any result.
            return Ok(Array::over(Base::stored(dtype, shape, Buffer::allocate(0)?), Layout::uniform(shape)));
        }
        check_reserve()?;
        let mut state = engine::lock();
        // NumPy would be refused this much, and a program that asks for it has almost certainly made a mistake.
        if bytes > state.machine.memory.capacity && !state.tape.is_sketching() {
            return Err(too_large(shape, dtype));
        }
        let node = state.tape.insert_leaf(kind, dtype, shape, contents);
        Ok(Array::over(Base::new(&mut state.tape, node), Layout::dense(shape)))
    }
}

fn bytes_of<T: Element>(values: &[T]) -> &[u8] {
    // SAFETY: an element has no padding, so all of the slice's bytes are initialised.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

impl Base {
    pub(super) fn stored(dtype: DType, shape: &[usize], buffer: Buffer) -> Base {
        let mut state = engine::lock();
        let node = state.tape.insert_buffer(dtype, shape, Arc::new(buffer));
        Base::new(&mut state.tape, node)
    }
}

pub(super) fn too_large(shape: &[usize], dtype: DType) -> Error {
    let bytes = Bytes(shape.iter().fold(dtype.size() as f64, |bytes, &length| bytes * length as f64));
    Error::new(ErrorKind::Memory, format!("unable to allocate {bytes} for {dtype} of shape {}", tuple(shape)))
}
