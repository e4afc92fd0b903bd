//! Memory crossing the border with no copy: our arrays as ndarrays, and ndarrays as our arrays.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr::null_mut;

use fusewise::trace::{self, Direction};
use fusewise::{Array, DType, Export, Layout, Sharing};
use numpy::npyffi::{self, NPY_ARRAY_OWNDATA, NPY_ARRAY_WRITEABLE, NpyTypes, PyArrayObject_fields};
use numpy::{PY_ARRAY_API, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::ffi;
use pyo3::prelude::*;
use smallvec::SmallVec;

use crate::gateway::{Attempt, Miss, require};
use crate::profiling;
use crate::{Object, dtypes};

pub type Ndarray<'py> = Bound<'py, PyUntypedArray>;

/// The base of an ndarray that lies on the engine's memory.
#[pyclass(frozen, module = "fusewise._core")]
pub struct Lease(Export);

impl Lease {
    pub fn is_settled(&self) -> bool {
        self.0.is_settled()
    }
}

/// An ndarray that aliases `array`, which is not lazy while that ndarray or a view of it lives.
pub fn export<'py>(py: Python<'py>, array: &Array) -> Attempt<Object<'py>> {
    let _span = trace::hand_over(Direction::ToNumpy, profiling::array_bytes(array));
    lease(py, array, array.export()?, array.is_writable())
}

/// A read-only ndarray of the present values, which must not be kept.
pub fn peek<'py>(py: Python<'py>, array: &Array) -> Attempt<Object<'py>> {
    lease(py, array, array.peek()?, false)
}

/// A read-only ndarray of zeros with the shape and dtype of `array`, which is not evaluated.
pub fn phantom<'py>(py: Python<'py>, array: &Array) -> PyResult<Object<'py>> {
    static ZERO: u128 = 0;
    let strides: SmallVec<[isize; 4]> = smallvec::smallvec![0; array.rank()];
    // SAFETY: every element is `ZERO`, which is as large as any dtype and is never written.
    unsafe { ndarray_at(py, array, (&raw const ZERO).cast_mut().cast(), &strides, 0) }
}

pub fn byte_strides(array: &Array) -> SmallVec<[isize; 4]> {
    let mut strides = SmallVec::<[isize; 4]>::from_slice(array.strides());
    strides.iter_mut().for_each(|stride| *stride = stride.wrapping_mul(array.dtype().size() as isize));
    strides
}

fn lease<'py>(py: Python<'py>, array: &Array, export: Export, writable: bool) -> Attempt<Object<'py>> {
    let lease = Bound::new(py, Lease(export))?;
    let flags = if writable { NPY_ARRAY_WRITEABLE } else { 0 };
    // SAFETY: the export covers the array's elements, and becomes the ndarray's base below.
    let ndarray = unsafe { ndarray_at(py, array, lease.get().0.address(), &byte_strides(array), flags)? };
    // SAFETY: the ndarray is new and has no base, and NumPy takes over the reference to the lease.
    if unsafe { PY_ARRAY_API.PyArray_SetBaseObject(py, ndarray.as_ptr().cast(), lease.into_ptr()) } < 0 {
        return Err(PyErr::fetch(py).into());
    }
    Ok(ndarray)
}

/// # Safety
/// With `strides`, in bytes, and the shape and dtype of `array`, `address` must stay valid while the result lives.
unsafe fn ndarray_at<'py>(
    py: Python<'py>,
    array: &Array,
    address: *mut u8,
    strides: &[isize],
    flags: c_int,
) -> PyResult<Object<'py>> {
    let descriptor = dtypes::descriptor(py, array.dtype()).clone().into_dtype_ptr();
    let (rank, shape) = (array.rank() as c_int, array.shape().as_ptr().cast_mut().cast());
    let strides = strides.as_ptr().cast_mut();
    // SAFETY: NumPy copies `rank` lengths and strides, takes over the descriptor, and returns a new reference.
    unsafe {
        let class = npyffi::get_type_object(py, NpyTypes::PyArray_Type);
        let (data, parent) = (address.cast(), null_mut());
        let new = PY_ARRAY_API.PyArray_NewFromDescr(py, class, descriptor, rank, shape, strides, data, flags, parent);
        Bound::from_owned_ptr_or_err(py, new)
    }
}

/// The object as an ndarray, unless it is of a subclass, whose behaviour the engine cannot reproduce.
pub fn as_exact_ndarray<'a, 'py>(object: &'a Object<'py>) -> Option<&'a Ndarray<'py>> {
    object.cast_exact().ok()
}

fn fields<'a>(ndarray: &'a Ndarray<'_>) -> &'a PyArrayObject_fields {
    // SAFETY: the pointer is that of a live ndarray, which cannot change while this thread holds the GIL.
    unsafe { &(*ndarray.as_array_ptr()).fields }
}

pub fn is_writable(ndarray: &Ndarray<'_>) -> bool {
    // The sign bit is NumPy's "warn on write", which it sets on broadcast results and will make read-only.
    fields(ndarray).flags & NPY_ARRAY_WRITEABLE != 0 && fields(ndarray).flags >= 0
}

fn supported_dtype(ndarray: &Ndarray<'_>) -> Attempt<DType> {
    require(ndarray.is_aligned())?;
    dtypes::from_descriptor(&ndarray.dtype()).ok_or(Miss::Declined)
}

/// Whether the caller's reference is the only way to reach this ndarray's memory.
pub fn is_private(ndarray: &Ndarray<'_>) -> bool {
    let fields = fields(ndarray);
    // SAFETY: the object is alive.
    if unsafe { ffi::Py_REFCNT(ndarray.as_ptr()) } != 1 || !fields.weakreflist.is_null() || !is_writable(ndarray) {
        return false;
    }
    // SAFETY: an ndarray's base is null or an object that it keeps alive.
    match unsafe { Borrowed::from_ptr_or_opt(ndarray.py(), fields.base) } {
        None => fields.flags & NPY_ARRAY_OWNDATA != 0,
        Some(base) => as_exact_ndarray(&base).is_some_and(is_private),
    }
}

/// Our array on memory that other code can still reach.
pub fn alias(ndarray: &Ndarray<'_>) -> Attempt<Array> {
    import(ndarray, Sharing::Aliased { writable: is_writable(ndarray) })
}

/// As [`alias`], for a read-only view of memory that is known to be writable.
pub fn alias_for_writing(ndarray: &Ndarray<'_>) -> Attempt<Array> {
    import(ndarray, Sharing::Aliased { writable: true })
}

/// Our array on memory that nobody will write again.
pub fn frozen(ndarray: &Ndarray<'_>) -> Attempt<Array> {
    import(ndarray, Sharing::Frozen)
}

/// Our array on the memory of an ndarray that [`is_private`], and that the caller then lets go of.
pub fn adopt(ndarray: &Ndarray<'_>) -> Attempt<Array> {
    let _span = trace::is_on().then(|| trace::hand_over(Direction::FromNumpy, profiling::bytes_of(ndarray)));
    import(ndarray, Sharing::Adopted)
}

fn import(ndarray: &Ndarray<'_>, sharing: Sharing) -> Attempt<Array> {
    if ndarray.shape().contains(&0) {
        // Its strides lead nowhere, but they have a say in the order of a concatenation.
        let dtype = supported_dtype(ndarray)?;
        let strides: SmallVec<[_; 4]> = ndarray.strides().iter().map(|stride| stride / dtype.size() as isize).collect();
        let empty = Array::empty(ndarray.shape(), dtype)?.with_layout(Layout::new(0, ndarray.shape(), &strides))?;
        return Ok(if is_writable(ndarray) { empty } else { empty.read_only() });
    }
    let Span { lowest, length, dtype, layout } = Span::of(ndarray)?;
    let owner = Box::new(ndarray.clone().unbind());
    // SAFETY: the elements from the lowest to the highest lie in the one allocation that `owner` keeps alive.
    Ok(unsafe { Array::from_raw(lowest, length, dtype, layout, owner, sharing) }?)
}

/// The memory from the lowest element of an ndarray to its highest.
pub struct Span {
    pub lowest: *mut u8,
    /// In elements.
    pub length: usize,
    pub dtype: DType,
    pub layout: Layout,
}

impl Span {
    /// Declines an ndarray that the engine cannot describe. It must not be empty.
    #[inline]
    pub fn of(ndarray: &Ndarray<'_>) -> Attempt<Span> {
        let dtype = supported_dtype(ndarray)?;
        // Sizes are powers of two, and a shift is far quicker than a division.
        let (size, shift) = (dtype.size() as isize, dtype.size().trailing_zeros());
        let (mut layout, mut span) = (Layout::new(0, ndarray.shape(), ndarray.strides()), 0isize);
        for (&length, stride) in ndarray.shape().iter().zip(&mut layout.strides) {
            require(*stride & (size - 1) == 0 || length == 1)?;
            *stride >>= shift;
            let reach = stride.checked_mul(length as isize - 1).ok_or(Miss::Declined)?;
            span = span.checked_add(reach.saturating_abs()).ok_or(Miss::Declined)?;
            layout.offset -= reach.min(0);
        }
        require(span < isize::MAX >> shift)?;
        let lowest = fields(ndarray).data.cast::<u8>().wrapping_offset(-layout.offset * size);
        Ok(Span { lowest, length: span as usize + 1, dtype, layout })
    }
}

/// The addresses from the first byte of any ndarray to its last.
pub fn addresses(ndarray: &Ndarray<'_>) -> Range<usize> {
    if ndarray.is_empty() {
        return 0..0;
    }
    let origin = fields(ndarray).data.addr();
    let mut bytes = origin..origin + ndarray.dtype().itemsize();
    for (&length, &stride) in ndarray.shape().iter().zip(ndarray.strides()) {
        let end = if stride < 0 { &mut bytes.start } else { &mut bytes.end };
        *end = end.saturating_add_signed(stride.saturating_mul(length as isize - 1));
    }
    bytes
}

/// The view of `array`'s base that lies where `ndarray` does, if there is one.
pub fn view_within(array: &Array, ndarray: &Ndarray<'_>) -> Option<Array> {
    if fields(ndarray).base.is_null() {
        return None;
    }
    let dtype = supported_dtype(ndarray).ok()?;
    let view = array.view_at(fields(ndarray).data.cast(), dtype, ndarray.shape(), ndarray.strides())?;
    if is_writable(ndarray) { view.writable().ok() } else { Some(view.read_only()) }
}

/// The one element of a 0-d ndarray.
pub fn read_element(ndarray: &Ndarray<'_>) -> Attempt<fusewise::Scalar> {
    require(ndarray.ndim() == 0)?;
    let dtype = supported_dtype(ndarray)?;
    // SAFETY: a 0-d ndarray holds exactly one element of its dtype.
    Ok(unsafe { fusewise::Scalar::read(dtype, fields(ndarray).data.cast()) })
}
