"""Formulas for the share of a face's convected value that comes from its first cell, given the Peclet number."""

from collections.abc import Callable
from typing import Any

import numpy

from fusewise.fipy._arrays import Values, is_double, is_large, unmasked
from fusewise.fipy._evaluation import Evaluation, Formula

_SMALLEST_EXPONENTIAL, _LARGEST_EXPONENTIAL = 1e-3, 101.0


def _scheme(share: Callable[[Values, Any], Values]) -> Formula:
    def formula(evaluation: Evaluation, variable: Any) -> Any:
        peclet = unmasked(evaluation.value(variable.P))
        if not is_double(peclet):
            return NotImplemented
        # Each range's formula is evaluated outside it too.
        with numpy.errstate(all="ignore"):
            return share(evaluation.lazy(peclet) if is_large(peclet.size) else peclet, variable)

    return formula


@_scheme
def upwind(peclet: Values, _variable: Any) -> Values:
    return (peclet > 0).astype(float)


@_scheme
def power_law(peclet: Values, variable: Any) -> Values:
    """Patankar's fifth-power fit to the exponential scheme."""
    base = numpy.maximum(1 - abs(peclet) / 10, 0)
    square = base * base
    share = (numpy.maximum(peclet, 0) - 1 + square * square * base) / peclet
    return numpy.where(abs(peclet) > variable.eps, numpy.where(peclet < -10, -1 / peclet, share), 0.5)


@_scheme
def exponential(peclet: Values, _variable: Any) -> Values:
    """Exact for steady flow along a line."""
    growth = numpy.exp(peclet)
    exact = ((peclet - 1) * growth + 1) / (peclet * (growth - 1))
    share = numpy.where(peclet > _LARGEST_EXPONENTIAL, (peclet - 1) / peclet, exact)
    return numpy.where(abs(peclet) > _SMALLEST_EXPONENTIAL, share, 0.5)
