//! The array class. Its operators are those of [`Value`], and its named methods are installed from a table.

use std::borrow::Cow;
use std::ffi::c_int;
use std::sync::OnceLock;

use fusewise::{Array, DType, Export, Op};
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::basic::CompareOp;
use pyo3::exceptions::{PyAttributeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use pyo3::{PyTypeInfo, ffi};

use crate::flags::Flags;
use crate::gateway::{Attempt, Miss, or_numpy};
use crate::once::intern;
use crate::operators::{Yielding, compare, in_place};
use crate::profiling;
use crate::rows::Rows;
use crate::value::Value;
use crate::{Object, arguments, dtypes, fallback, index, interface, memory, pickling, subscripts};

/// A lazy array that behaves as `numpy.ndarray` does.
#[pyclass(frozen, extends = Value, weakref, sequence, name = "Array", module = "fusewise._core")]
pub struct ArrayObject {
    /// The array or the ndarray that owns the memory, if this is a view.
    base: Option<Py<PyAny>>,
    /// Once a bare address has been handed out, the memory must stay there for as long as its owner lives.
    pin: OnceLock<Box<Export>>,
}

impl ArrayObject {
    #[inline(always)]
    fn create(py: Python<'_>, array: Array, base: Option<Py<PyAny>>) -> Attempt<Object<'_>> {
        let object = ArrayObject { base, pin: OnceLock::new() };
        Ok(Bound::new(py, PyClassInitializer::from(Value::new(array)).add_subclass(object))?.into_any())
    }

    /// The object for a new array.
    #[inline(always)]
    pub fn owning(py: Python<'_>, array: Array) -> Attempt<Object<'_>> {
        ArrayObject::create(py, array, None)
    }

    /// The object for a view of the memory of `source`.
    #[inline]
    pub fn viewing<'py>(source: &Object<'py>, view: Array) -> Attempt<Object<'py>> {
        ArrayObject::create(source.py(), view, Some(ArrayObject::owner(source).clone().unbind()))
    }

    fn owner<'a, 'py>(object: &'a Object<'py>) -> &'a Object<'py> {
        let base = object.cast_exact::<ArrayObject>().ok().and_then(|array| array.get().base.as_ref());
        base.map_or(object, |base| base.bind(object.py()))
    }

    #[inline]
    pub fn view<'a>(slf: &'a Bound<'_, Self>) -> Cow<'a, Array> {
        slf.as_super().get().array()
    }

    pub fn replace(slf: &Bound<'_, Self>, view: Array) {
        slf.as_super().get().replace(view);
    }

    pub fn owns_data(&self) -> bool {
        self.base.is_none()
    }

    /// Whether it may be given other memory.
    pub fn can_move(&self) -> bool {
        self.owns_data() && self.pin.get().is_none()
    }

    pub fn set_writable(slf: &Bound<'_, Self>, writable: bool) -> Attempt<()> {
        let array = ArrayObject::view(slf);
        let owner = ArrayObject::owner(slf).cast_exact::<ArrayObject>().ok();
        if writable && owner.is_some_and(|owner| !owner.is(slf) && !ArrayObject::view(owner).is_writable()) {
            return Err(PyValueError::new_err("cannot set WRITEABLE flag to True of this array").into());
        }
        ArrayObject::replace(slf, if writable { array.writable()? } else { array.read_only() });
        Ok(())
    }

    pub fn export<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        let _call = profiling::call(slf.py(), "to an ndarray");
        memory::export(slf.py(), &ArrayObject::view(slf))
    }

    /// Keeps the memory exported for as long as its owner lives.
    pub fn pin(slf: &Bound<'_, Self>) -> Attempt<()> {
        let _call = profiling::call(slf.py(), "to an ndarray");
        let export = Box::new(ArrayObject::view(slf).export()?);
        ArrayObject::owner(slf).cast_exact::<ArrayObject>().unwrap_or(slf).get().pin.get_or_init(|| export);
        Ok(())
    }

    fn export_for_life<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        ArrayObject::pin(slf)?;
        ArrayObject::export(slf)
    }

    /// Sets `shape`, `strides` or `dtype` as NumPy would, by doing so on an ndarray and reading the view back.
    fn redescribe(slf: &Bound<'_, Self>, attribute: &str, value: &Object<'_>) -> Attempt<Array> {
        fusewise::count_fallback();
        let ndarray = ArrayObject::export(slf)?;
        ndarray.setattr(attribute, value)?;
        memory::view_within(&ArrayObject::view(slf), ndarray.cast()?).ok_or_else(|| {
            PyTypeError::new_err(format!("a fusewise array cannot take this {attribute} in place; use a.view()")).into()
        })
    }

    pub fn length(slf: &Bound<'_, Self>, complaint: &'static str) -> PyResult<usize> {
        ArrayObject::view(slf).shape().first().copied().ok_or_else(|| PyTypeError::new_err(complaint))
    }
}

#[pymethods]
impl ArrayObject {
    #[classattr]
    fn __array_priority__() -> f64 {
        0.0
    }

    #[classattr]
    const __hash__: Option<Py<PyAny>> = None;

    #[classmethod]
    fn __class_getitem__<'py>(class: &Bound<'py, PyType>, parameters: &Object<'py>) -> PyResult<Object<'py>> {
        class.py().import("types")?.call_method1("GenericAlias", (class, parameters))
    }

    #[getter]
    fn shape<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        slf.as_super().get().shape(slf.py())
    }

    #[setter]
    fn set_shape(slf: &Bound<'_, Self>, shape: &Object<'_>) -> PyResult<()> {
        let native = || {
            ArrayObject::view(slf).reshape_view(&arguments::integers(shape)?)?.ok_or_else(|| {
                let message = "Incompatible shape for in-place modification. Use `.reshape()` to make a copy with the \
                               desired shape.";
                PyAttributeError::new_err(message).into()
            })
        };
        ArrayObject::replace(slf, or_numpy(native(), || ArrayObject::redescribe(slf, "shape", shape))?);
        Ok(())
    }

    #[getter]
    fn dtype<'py>(slf: &Bound<'py, Self>) -> Bound<'py, PyArrayDescr> {
        slf.as_super().get().dtype(slf.py())
    }

    #[setter]
    fn set_dtype(slf: &Bound<'_, Self>, dtype: &Object<'_>) -> PyResult<()> {
        let native = || Ok(ArrayObject::view(slf).reinterpret(dtypes::from_specifier(dtype).ok_or(Miss::Declined)?)?);
        ArrayObject::replace(slf, or_numpy(native(), || ArrayObject::redescribe(slf, "dtype", dtype))?);
        Ok(())
    }

    #[getter]
    fn strides<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        slf.as_super().get().strides(slf.py())
    }

    #[setter]
    fn set_strides(slf: &Bound<'_, Self>, strides: &Object<'_>) -> PyResult<()> {
        ArrayObject::replace(slf, ArrayObject::redescribe(slf, "strides", strides)?);
        Ok(())
    }

    #[getter]
    fn base(slf: &Bound<'_, Self>) -> Attempt<Option<Py<PyAny>>> {
        // Inside a fused function it is the caller's ndarray, which pending writes have yet to reach.
        ArrayObject::view(slf).end_loan()?;
        Ok(slf.get().base.as_ref().map(|base| base.clone_ref(slf.py())))
    }

    #[getter]
    fn flags(slf: &Bound<'_, Self>) -> Flags {
        Flags(slf.clone().unbind())
    }

    #[getter(T)]
    fn transposed<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        ArrayObject::viewing(slf, ArrayObject::view(slf).transpose())
    }

    #[getter(mT)]
    fn matrix_transposed<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        let array = ArrayObject::view(slf);
        if array.rank() < 2 {
            return Err(PyValueError::new_err("matrix transpose with ndim < 2 is undefined").into());
        }
        ArrayObject::viewing(slf, array.swap_axes(-1, -2)?)
    }

    #[getter]
    pub fn real<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        let array = ArrayObject::view(slf);
        if array.dtype().is_complex() { ArrayObject::viewing(slf, array.real()) } else { Ok(slf.clone().into_any()) }
    }

    #[setter]
    fn set_real<'py>(slf: &Bound<'py, Self>, value: &Object<'py>) -> PyResult<()> {
        ArrayObject::real(slf)?.set_item(slf.py().Ellipsis(), value)
    }

    #[getter]
    pub fn imag<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        let array = ArrayObject::view(slf);
        match array.dtype().is_complex() {
            true => ArrayObject::viewing(slf, array.imag()?),
            false => ArrayObject::owning(slf.py(), array.imag()?),
        }
    }

    #[setter]
    fn set_imag<'py>(slf: &Bound<'py, Self>, value: &Object<'py>) -> PyResult<()> {
        if !ArrayObject::view(slf).dtype().is_complex() {
            return Err(PyTypeError::new_err("array does not have imaginary part to set"));
        }
        ArrayObject::imag(slf)?.set_item(slf.py().Ellipsis(), value)
    }

    #[getter]
    fn flat<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        fusewise::count_fallback();
        Ok(ArrayObject::export(slf)?.getattr(intern!(slf.py(), "flat"))?)
    }

    #[setter]
    fn set_flat(slf: &Bound<'_, Self>, value: &Object<'_>) -> PyResult<()> {
        fusewise::count_fallback();
        ArrayObject::export(slf)?.setattr(intern!(slf.py(), "flat"), value)
    }

    #[getter]
    fn data<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        Ok(ArrayObject::export(slf)?.getattr("data")?)
    }

    #[getter]
    fn ctypes<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        Ok(ArrayObject::export_for_life(slf)?.getattr("ctypes")?)
    }

    #[getter]
    fn __array_interface__<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        interface::describe(slf)
    }

    #[getter]
    fn __array_struct__<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        Ok(ArrayObject::export_for_life(slf)?.getattr("__array_struct__")?)
    }

    /// `isinstance` consults this when the real type does not match. pandas takes a mask that is not an ndarray for
    /// labels, or for the positions 0 and 1. Other arrays must not pass: it would hand them to compiled code as they are.
    #[getter]
    fn __class__<'py>(slf: &Bound<'py, Self>) -> Bound<'py, PyType> {
        let is_mask = ArrayObject::view(slf).dtype() == DType::Bool;
        if is_mask { PyUntypedArray::type_object(slf.py()) } else { slf.get_type() }
    }

    /// The `numpy.ndarray` on the same memory. Matplotlib takes a 2-D array that lacks this method for a list of rows.
    fn to_numpy<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        ArrayObject::export(slf)
    }

    /// Numba asks for this at its first call, before it has loaded its extensions, and remembers the answer.
    #[getter]
    fn _numba_type_<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        let numba = slf.py().import("sys")?.getattr("modules")?.get_item("numba");
        let numba =
            numba.map_err(|_| PyAttributeError::new_err("an array has no Numba type until Numba is imported"))?;
        Ok(numba.call_method1("typeof", (ArrayObject::export(slf)?,))?)
    }

    /// DLPack's code for the CPU, and its number.
    fn __dlpack_device__(&self) -> (i32, i32) {
        (1, 0)
    }

    fn __sizeof__(slf: &Bound<'_, Self>) -> usize {
        let array = ArrayObject::view(slf);
        let owned = if slf.get().owns_data() { array.size() * array.dtype().size() } else { 0 };
        size_of::<ffi::PyObject>() + size_of::<Value>() + size_of::<ArrayObject>() + owned
    }

    /// The buffer belongs to an ndarray, so releasing it ends the export.
    unsafe fn __getbuffer__(slf: Bound<'_, Self>, buffer: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let ndarray = ArrayObject::export(&slf)?;
        // SAFETY: `buffer` comes from Python, to be filled in.
        match unsafe { ffi::PyObject_GetBuffer(ndarray.as_ptr(), buffer, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(slf.py())),
        }
    }

    /// Libraries call this to give a result their argument's subclass. An ndarray needs no change to mix with ours.
    #[pyo3(signature = (result, _context = None, return_scalar = false, /))]
    fn __array_wrap__<'py>(
        &self,
        result: &Object<'py>,
        _context: Option<&Object<'py>>,
        return_scalar: bool,
    ) -> PyResult<Object<'py>> {
        let is_scalar = return_scalar && result.getattr(intern!(result.py(), "ndim"))?.eq(0)?;
        if is_scalar { result.get_item(()) } else { Ok(result.clone()) }
    }

    fn __copy__<'py>(slf: &Bound<'py, Self>) -> Attempt<Object<'py>> {
        let _call = profiling::call(slf.py(), "copy");
        ArrayObject::owning(slf.py(), ArrayObject::view(slf).copy()?)
    }

    fn __deepcopy__<'py>(slf: &Bound<'py, Self>, _memo: &Object<'py>) -> Attempt<Object<'py>> {
        ArrayObject::__copy__(slf)
    }

    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> Attempt<Bound<'py, PyTuple>> {
        ArrayObject::__reduce_ex__(slf, 0)
    }

    fn __reduce_ex__<'py>(slf: &Bound<'py, Self>, protocol: i32) -> Attempt<Bound<'py, PyTuple>> {
        pickling::pickle(slf.py(), &ArrayObject::view(slf), protocol)
    }

    fn __len__(slf: &Bound<'_, Self>) -> PyResult<usize> {
        ArrayObject::length(slf, "len() of unsized object")
    }

    fn __iter__(slf: &Bound<'_, Self>) -> PyResult<Rows> {
        Rows::of(slf)
    }

    fn __contains__<'py>(slf: &Bound<'py, Self>, element: &Object<'py>) -> Attempt<bool> {
        let equal = compare(slf, element, CompareOp::Eq)?;
        let any = equal.getattr_opt(intern!(slf.py(), "any"))?;
        Ok(any.map_or(Ok(equal), |any| any.call0())?.is_truthy()?)
    }

    fn __getitem__<'py>(slf: &Bound<'py, Self>, key: &Object<'py>) -> Attempt<Object<'py>> {
        let advanced = || or_numpy(subscripts::get(slf, key), || fallback::operator("getitem", &[slf, key]));
        or_numpy(index::get(slf, key), advanced)
    }

    fn __setitem__<'py>(slf: &Bound<'py, Self>, key: &Object<'py>, value: &Object<'py>) -> Attempt<()> {
        let numpy = || fallback::operator("setitem", &[slf, key, value]).map(drop);
        or_numpy(index::set(slf, key, value), || or_numpy(subscripts::set(slf, key, value), numpy))
    }

    fn __delitem__(&self, _key: &Object<'_>) -> PyResult<()> {
        Err(PyValueError::new_err("cannot delete array elements"))
    }

    fn __richcmp__<'py>(slf: &Bound<'py, Self>, other: &Object<'py>, comparison: CompareOp) -> Attempt<Object<'py>> {
        compare(slf, other, comparison)
    }

    fn __iadd__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::Add, "iadd", slf, other)?)
    }

    fn __isub__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::Subtract, "isub", slf, other)?)
    }

    fn __imul__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::Multiply, "imul", slf, other)?)
    }

    fn __itruediv__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::Divide, "itruediv", slf, other)?)
    }

    fn __ifloordiv__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::FloorDivide, "ifloordiv", slf, other)?)
    }

    fn __imod__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::Remainder, "imod", slf, other)?)
    }

    fn __iand__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::BitwiseAnd, "iand", slf, other)?)
    }

    fn __ior__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::BitwiseOr, "ior", slf, other)?)
    }

    fn __ixor__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::BitwiseXor, "ixor", slf, other)?)
    }

    fn __ilshift__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::LeftShift, "ilshift", slf, other)?)
    }

    fn __irshift__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(in_place(Op::RightShift, "irshift", slf, other)?)
    }

    fn __ipow__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>, _modulus: &Object<'py>) -> PyResult<()> {
        Ok(in_place(Op::Power, "ipow", slf, other)?)
    }

    fn __imatmul__<'py>(slf: &Bound<'py, Self>, other: Yielding<'py>) -> PyResult<()> {
        Ok(crate::native::products::in_place(slf, &other.0)?)
    }
}
