"""Guards: conditions on NumPy's values under which a statement has exactly one right answer.

The sign of a zero is not compared, since NumPy's own `maximum` and `sum` do not fix it. So nothing may
turn that sign into a value, as dividing by the zero would.
"""

import numpy

FLOAT32_WHOLE_LIMIT = 2**24


def is_small_whole(values, limit):
    values = numpy.asarray(values).astype(complex)
    return bool(numpy.all((numpy.abs(values) <= limit) & (values == numpy.rint(values))))


def is_tame(values):
    """Finite, and small enough that rounding errors stay near the dtype's epsilon."""
    return bool(numpy.all(numpy.abs(numpy.asarray(values).astype(complex)) <= 16))


def is_exact(ufunc, *operands):
    kind = numpy.result_type(*operands).kind
    if kind == "c":
        if ufunc in ("divide", "absolute", "sqrt", "sign"):
            return False
        # NumPy's complex product uses fused multiply-add on some processors.
        if ufunc in ("multiply", "square"):
            return all(is_small_whole(operand, 1000) for operand in operands)
        return all(numpy.isfinite(operand).all() for operand in operands)
    if kind == "f" and ufunc in ("divide", "floor_divide"):
        return bool(numpy.all(operands[1] != 0))
    return True


def casts_exactly(values, dtype):
    """C leaves a float outside an integer's range undefined, and NumPy checks the range of some scalars."""
    values, dtype = numpy.asarray(values), numpy.dtype(dtype)
    if values.dtype.kind == "c":
        return dtype.kind in "cb"
    if dtype.kind in "iu" and (values.dtype.kind == "f" or values.ndim == 0):
        limits, values = numpy.iinfo(dtype), values.astype(float)
        return bool(numpy.all((values >= limits.min) & (values < limits.max)))
    return True


def assigns_exactly(target, source):
    """Into one dimension, NumPy copies an overlapping source first only if it runs the other way."""
    if numpy.ndim(target) == 1 and numpy.ndim(source) > 0 and numpy.may_share_memory(target, source):
        in_step = (target.dtype, target.strides[0]) == (source.dtype, source.strides[-1])
        if not (in_step or target.strides[0] * source.strides[-1] < 0):
            return False
    return casts_exactly(source, target.dtype)


def reduces_exactly(reduction, values, axis):
    """Whether every order of combining the elements gives the same result."""
    if values.dtype.kind not in "fc" or reduction in ("any", "all", "count_nonzero"):
        return True
    if reduction not in ("sum", "prod"):
        return values.dtype.kind == "f" or bool(numpy.isfinite(values).all())
    sizes = numpy.abs(values).astype(float)
    bound = sizes.sum(axis) if reduction == "sum" else numpy.maximum(sizes, 1).prod(axis)
    return is_small_whole(values, FLOAT32_WHOLE_LIMIT) and bool(numpy.all(bound < FLOAT32_WHOLE_LIMIT))


def sums_exactly(*parts):
    """Whether all their elements, or any of them, add up to the same in any order."""
    terms = numpy.concatenate([numpy.ravel(part) for part in parts])
    return reduces_exactly("sum", terms, None)


def scatters_exactly(target, key, source):
    """NumPy may read an overlapping source late, and follows the indices' own order in memory when some repeat."""
    key = key if isinstance(key, tuple) else (key,)
    arrays = [entry for entry in key if isinstance(entry, numpy.ndarray)]
    if any(entry.dtype == bool for entry in arrays) and is_entangled(target, source, *arrays):
        return False
    integers = [entry for entry in arrays if entry.dtype != bool]
    may_go_backwards = len(arrays) > 1 and any(min(entry.strides, default=0) < 0 for entry in integers)
    if numpy.size(source) > 1 and (may_go_backwards or any(entry.ndim > 1 for entry in integers)):
        chosen = numpy.arange(target.size).reshape(target.shape)[key]
        if numpy.unique(chosen).size < chosen.size:
            return False
    return casts_exactly(source, target.dtype)


def is_entangled(target, *others):
    return any(numpy.may_share_memory(target, other) for other in others)


GUARDS = [is_tame, is_exact, casts_exactly, assigns_exactly, reduces_exactly, scatters_exactly, is_entangled]
GUARDS += [sums_exactly]
GUARDS = {guard.__name__: guard for guard in GUARDS}
