"""The two kinds of array that formulas run on: ours, which fuse, and small ndarrays, for which fusing gains nothing."""

from typing import Any

import numpy

import fusewise
from fusewise import _core

Values = Any
"""An ndarray, a NumPy scalar, or one of our arrays."""

# FiPy's evaluations are short, so a plan repays itself later than it does in a loop.
_EAGER_MULTIPLE = 4


def is_large(size: int) -> bool:
    limit: int = _core.current_settings()["eager_elements"]
    return size > _EAGER_MULTIPLE * limit


def is_lazy(values: object) -> bool:
    return isinstance(values, _core.Value)


def is_plain(values: Any) -> bool:
    """Whether these are bare real numbers, with no unit and no mask."""
    if type(values) is numpy.ndarray or isinstance(values, numpy.generic):
        return values.dtype.kind in "biuf"
    return is_lazy(values)


def is_double(values: Any) -> bool:
    return is_plain(values) and values.dtype == numpy.float64


def unmasked(values: Any) -> Any:
    """The data of a masked array in which nothing is masked, and anything else as it is."""
    return values.data if type(values) is numpy.ma.MaskedArray and not numpy.ma.is_masked(values) else values


def private_copy(values: Any, dtype: Any, large: bool) -> Values:
    return (fusewise if large else numpy).array(values, dtype)


def total(values: Values, axis: int) -> Values:
    """The sum along a short axis, from zero and in order, so that even the sign of a zero is FiPy's."""
    if not is_lazy(values):
        return values.sum(axis)
    before = (slice(None),) * (axis % values.ndim)
    return sum((values[(*before, number)] for number in range(values.shape[axis])), 0.0)
