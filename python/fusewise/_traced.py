"""The values that a scan's step is given. They record NumPy's element-wise operations, and refuse all else."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from fusewise import _core

# The ufuncs of those functions of the `operator` module that have other names.
_OPERATORS = {
    **{"sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide", "mod": "remainder"},
    **{"pow": "power", "and_": "bitwise_and", "or_": "bitwise_or", "xor": "bitwise_xor", "add": "add"},
    **{"lshift": "left_shift", "rshift": "right_shift", "eq": "equal", "ne": "not_equal"},
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
}
_METHODS = frozenset({"sum", "min", "max", "mean", "any", "all", "astype", "clip", "copy"})
_ATTRIBUTES = frozenset({"real", "imag", "shape", "ndim", "size"})
_FILLED = frozenset({"zeros_like", "ones_like", "full_like"})


def _refusal(what: str) -> str:
    return (
        f"scan: {what} is not an element-wise operation that a step can record. A step may use ufuncs, where, clip and "
        "astype, and may return the sum, min, max, mean, any or all of a whole value as an output"
    )


def _refuse(what: str) -> NoReturn:
    raise TypeError(_refusal(what))


def _unknown(*_: object, **__: object) -> NoReturn:
    raise TypeError(
        "scan: a step is traced once for all steps and elements, so it cannot branch on a traced value or read it. "
        "Use where() to choose for each element, or `which` to choose for each step"
    )


def not_a_list(*_: object) -> NoReturn:
    raise TypeError("scan: a list is one array, which a step cannot take apart or build. Put several parts in a tuple")


class Reduced(NDArrayOperatorsMixin):
    """A reduction over all the elements. It is known only once the step has ended, so it can only be an output."""

    def __init__(self, symbol: _core.Symbol, reduction: str, divisor: int | None = None) -> None:
        self.symbol, self.reduction, self.divisor = symbol, reduction, divisor

    def misused(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "scan: a reduction over the elements can only be returned as an output, since each element goes through "
            "the steps on its own. Work on that output after the scan"
        )

    __array_ufunc__ = __array_function__ = __array__ = __bool__ = __float__ = misused


class Traced(NDArrayOperatorsMixin):
    """Stands for an array at every step of a scan."""

    def __init__(self, symbol: _core.Symbol) -> None:
        self.symbol = symbol

    @staticmethod
    def intercept(function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any] | None) -> Any:
        """Calls one of NumPy's functions, or of `operator`'s, on some traced arguments."""
        name, options = getattr(function, "__name__", repr(function)), options or {}
        first = arguments[0] if arguments else None
        if getattr(function, "__module__", None) == "_operator":
            if name not in _OPERATORS:
                _refuse("indexing or writing to an array" if name.startswith(("i", "get", "set")) else name)
            return _apply(_OPERATORS[name], arguments)
        if isinstance(function, numpy.ufunc) and getattr(numpy, name, None) is function:
            return _apply(name, arguments[: function.nin], *arguments[function.nin :], **options)
        if name == "where" and len(arguments) == 3:
            return _apply(name, arguments)
        if name == "clip":
            return Traced.clip(*arguments, **{key.removeprefix("a_"): value for key, value in options.items()})
        if isinstance(first, Traced):
            if name in _METHODS or name in ("amin", "amax"):
                return getattr(first, name if name in _METHODS else name[1:])(*arguments[1:], **options)
            if name in _ATTRIBUTES and len(arguments) == 1:
                return getattr(first, name)
            if name in _FILLED:
                return function(
                    numpy.broadcast_to(numpy.zeros((), first.dtype), first.shape), *arguments[1:], **options
                )
        return _refuse(name)

    def __array_ufunc__(self, ufunc: numpy.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            _refuse(f"{ufunc.__name__}.{method}")
        return Traced.intercept(ufunc, inputs, options)

    def __array_function__(
        self, function: Callable[..., Any], _: object, arguments: Sequence[Any], options: Mapping[str, Any]
    ) -> Any:
        return Traced.intercept(function, arguments, options)

    __bool__ = __int__ = __float__ = __complex__ = __index__ = __array__ = item = tolist = _unknown
    __iter__ = not_a_list

    def __getitem__(self, _: object) -> NoReturn:
        _refuse("indexing")

    def __setitem__(self, _: object, __: object) -> NoReturn:
        _refuse("assigning to some elements")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(_refusal(name))

    def __repr__(self) -> str:
        return f"Traced({self.dtype}, shape={self.shape})"

    @property
    def dtype(self) -> numpy.dtype[Any]:
        return self.symbol.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.symbol.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def real(self) -> Any:
        return _apply("real", [self])

    @property
    def imag(self) -> Any:
        return _apply("imag", [self])

    def conj(self) -> Any:
        return _apply("conjugate", [self])

    conjugate = conj

    def astype(self, dtype: DTypeLike) -> "Traced":
        return Traced(self.symbol.trace.convert(self.symbol, numpy.dtype(dtype)))

    def copy(self) -> "Traced":
        return Traced(self.symbol)

    def clip(self, min: object = None, max: object = None) -> Any:
        if min is None:
            return self.copy() if max is None else _apply("minimum", [self, max])
        return _apply("maximum", [self, min]) if max is None else _apply("clip", [self, min, max])

    def _reduced(self, reduction: str, axis: object, dtype: DTypeLike | None = None) -> Reduced:
        if axis is not None and not (self.ndim == 1 and axis in (0, -1)):
            _refuse("a reduction along some of the axes")
        return Reduced((self if dtype is None else self.astype(dtype)).symbol, reduction)

    def sum(self, axis: object = None) -> Reduced:
        return self._reduced("sum", axis)

    def min(self, axis: object = None) -> Reduced:
        return self._reduced("min", axis)

    def max(self, axis: object = None) -> Reduced:
        return self._reduced("max", axis)

    def any(self, axis: object = None) -> Reduced:
        return self._truth("max", axis, of_none=False)

    def all(self, axis: object = None) -> Reduced:
        return self._truth("min", axis, of_none=True)

    def _truth(self, reduction: str, axis: object, of_none: bool) -> Reduced:
        reduced = self._reduced(reduction, axis, bool)
        return reduced if self.size else Reduced(self.symbol.trace.convert(of_none, numpy.dtype(bool)), reduction)

    def mean(self, axis: object = None) -> Reduced:
        total = self._reduced("sum", axis, None if self.dtype.kind in "fc" else numpy.float64)
        return Reduced(total.symbol, "sum", self.size)


def _apply(name: str, operands: Sequence[Any], out: Any = None, **options: object) -> Any:
    """`out` rebinds a traced value, which is what `+=` needs."""
    out = out[0] if isinstance(out, tuple) else out
    if options or not isinstance(out, Traced | None):
        _refuse(f"{name} with `{min(options)}`" if options else "writing to an array")
    if name == "divmod":
        return _apply("floor_divide", operands), _apply("remainder", operands)
    for operand in operands:
        if isinstance(operand, Reduced):
            operand.misused()
    trace = next(operand for operand in (*operands, out) if isinstance(operand, Traced)).symbol.trace
    symbol = trace.apply(name, [operand.symbol if isinstance(operand, Traced) else operand for operand in operands])
    if symbol is None:
        _refuse(name)
    if out is None:
        return Traced(symbol)
    if symbol.shape != out.shape or not numpy.can_cast(symbol.dtype, out.dtype, "same_kind"):
        raise TypeError(f"scan: {name} gives {Traced(symbol)}, which cannot be written into {out}")
    out.symbol = trace.convert(symbol, out.dtype)
    return out


_core.set_traced_class(Traced)
