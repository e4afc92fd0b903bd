"""The formula for Variables that FiPy makes from operators, ufuncs, indexing, sums and dot products."""

from typing import Any

import numpy
from fipy.variables.variable import Variable

from fusewise.fipy._arrays import Values, is_double, is_large, is_lazy, is_plain, total
from fusewise.fipy._evaluation import Evaluation

_CLASSES = frozenset({"_UnaryOperatorVariable.<locals>.unOp", "_BinaryOperatorVariable.<locals>.binOp"})
_METHODS = "add sub rsub mul mod pow rpow truediv rtruediv neg abs invert lt le eq ne gt ge and or"
_ELEMENTWISE = frozenset({"ufunc", *(f"Variable.__{method}__" for method in _METHODS.split())})
_INDEXING, _SUM, _DOT = "Variable.__getitem__", "Variable.sum", "MeshVariable.__dot"
_PRODUCT, _QUOTIENT, _UNION = "Variable.__mul__", "Variable.__truediv__", "Variable.__or__"
_ARITHMETIC = frozenset(
    {_INDEXING, _SUM, _DOT, *(f"Variable.__{method}__" for method in ("add", "sub", "rsub", "mul", "truediv", "neg"))}
)
_BASIC_INDICES = (int, slice, type(None), type(Ellipsis))


def is_operator(variable: Any) -> bool:
    """FiPy makes a class for each one. Those on angles wrap their values, and are left to it."""
    kind = type(variable)
    return (
        kind.__qualname__ in _CLASSES
        and kind._setValueInternal is Variable._setValueInternal
        and kind.value is Variable.value
        and (not variable.constraints or variable._isCached())
    )


def _origin(function: Any) -> str | None:
    """The method of FiPy's that made this function."""
    if isinstance(function, numpy.ufunc):
        return "ufunc" if not function.signature and getattr(numpy, function.__name__, None) is function else None
    is_fipys = getattr(function, "__module__", None) in ("fipy.variables.variable", "fipy.variables.meshVariable")
    return str(function.__qualname__).removesuffix(".<locals>.<lambda>") if is_fipys else None


def _argument(function: Any) -> Any:
    """The index or the axis, which is all that such a function closes over."""
    return function.__closure__[0].cell_contents


def operate(evaluation: Evaluation, variable: Any) -> Any:
    function, origin = variable.op, _origin(variable.op)
    if origin == _PRODUCT and evaluation.is_summing and vanishes(evaluation, variable):
        return numpy.broadcast_to(0.0, variable.shape)
    evaluation.is_summing &= origin in _ARITHMETIC
    operands: list[Any] = []
    for operand in reversed(variable.var):
        operands.insert(0, evaluation.value(operand) if isinstance(operand, Variable) else operand)

    any_lazy = any(map(is_lazy, operands))
    result = NotImplemented
    if origin == _INDEXING and _is_basic(_argument(function)):
        result = function(*operands)
    elif origin in _ELEMENTWISE or origin in (_SUM, _DOT):
        if _pays_to_fuse(evaluation, variable, operands, any_lazy):
            result = _fused(function, origin, [evaluation.lazy(operand) for operand in operands])
        elif not any_lazy:
            result = function(*operands)
    if result is NotImplemented:
        result = function(*evaluation.computed(*operands))
    return result[()] if variable.return_scalar else result


def _is_basic(index: Any) -> bool:
    return all(type(part) in _BASIC_INDICES for part in (index if type(index) is tuple else [index]))


def _pays_to_fuse(evaluation: Evaluation, variable: Any, operands: list[Any], any_lazy: bool) -> bool:
    """One operation on ndarrays, whose result is wanted at once, has nothing to fuse with."""
    if not any_lazy:
        if variable is evaluation.root or not is_large(max(getattr(operand, "size", 0) for operand in operands)):
            return False
    return all(map(is_plain, operands))


def _fused(function: Any, origin: str | None, operands: list[Values]) -> Any:
    if origin in _ELEMENTWISE:
        return function(*operands)
    if origin == _SUM:
        terms, axis = operands[0], _argument(function)
    else:
        left, right = operands
        terms, axis = left[_argument(function)] * right, left.ndim - 2
        if min(left.ndim, right.ndim) <= 1:
            return terms
    is_short = type(axis) is int and -terms.ndim <= axis < terms.ndim - 1 and axis != -1 and terms.shape[axis] > 0
    return total(terms, axis) if is_short and is_double(terms) else NotImplemented


def vanishes(evaluation: Evaluation, variable: Any) -> bool:
    """Whether a factor of it is the mask of a Variable that has no constraints. It then counts as computed, so that a
    change to the mask reaches whatever depends on it."""
    if variable not in evaluation.vanishing:
        evaluation.vanishing[variable] = not variable.constraints and _has_empty_mask(evaluation, variable)
        if evaluation.vanishing[variable] and variable.stale:
            variable._value = None
            variable._markFresh()
    return evaluation.vanishing[variable]


def _has_empty_mask(evaluation: Evaluation, variable: Any) -> bool:
    if type(variable).__name__ == "_ConstraintMaskVariable":
        return not variable.var.constraints and not evaluation.value(variable).any()
    origin = _origin(variable.op) if is_operator(variable) else None
    if origin in (_SUM, _UNION):
        return all(vanishes(evaluation, operand) for operand in variable.var)
    # FiPy clears `canInline` where there are units.
    if origin not in (_PRODUCT, _QUOTIENT) or not variable.canInline:
        return False
    if not any(vanishes(evaluation, factor) for factor in variable.var[: 2 if origin == _PRODUCT else 1]):
        return False
    for factor in variable.var:
        # Were another reader to compute it later, this Variable would turn stale under one that is fresh.
        if factor.stale and len(factor.subscribedVariables) > 1:
            evaluation.value(factor)
    return True
