"""What the constraints on a field add to a diffusion term.

FiPy builds trees that evaluate every face's value and gradient, only to multiply them by masks that are mostly or
wholly false. Here a tree is built only once its mask has a constraint, and the commonest one holds no vectors.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy
from fipy.terms.abstractDiffusionTerm import _AbstractDiffusionTerm
from fipy.variables.addOverFacesVariable import _AddOverFacesVariable
from fipy.variables.cellVariable import CellVariable
from fipy.variables.faceVariable import FaceVariable

from fusewise.fipy._arrays import is_plain, unmasked
from fusewise.fipy._geometry import measure
from fusewise.fipy._patching import Replacement

_stock_values = _AbstractDiffusionTerm._constrainValue
_stock_gradients = _AbstractDiffusionTerm._constrainGradient


class _Deferred(CellVariable):
    """Zero until a mask first has a constraint, and from then on the Variable that `build` makes."""

    def __init__(self, mask: Any, build: Callable[[], Any]) -> None:
        super().__init__(mesh=mask.mesh)
        self._mask, self._build, self._built = self._requires(mask), build, None

    def _calcValue(self) -> Any:
        if self._built is None:
            if not self._mask.value.any() and not self._mask.var.constraints:
                return numpy.zeros(self.mesh.numberOfCells)
            self._built = self._requires(self._build())
        return self._built.value


def _is_plain_scalar(term: Any, var: Any) -> bool:
    if var.rank != 0 or var.mesh.numberOfCells == 0 or not is_plain(var.value):
        return False
    return bool(term.nthCoeff.unit.isDimensionless()) and measure(var.mesh, "cellVolumes") is not None


def _fixed_values(term: Any, var: Any, mask: Any) -> tuple[Any, Any]:
    """What goes on the diagonal, and on the right-hand side."""
    mesh, coefficient = var.mesh, term.nthCoeff
    is_isotropic = coefficient.rank == 0 if isinstance(coefficient, FaceVariable) else coefficient.shape == ()
    names = "_orientedFaceNormals", "_orientedAreaProjections", "_cellDistances"
    normals, areas, distances = measures = [unmasked(getattr(mesh, name)) for name in names if is_isotropic] or [
        None
    ] * 3
    if not all(map(is_plain, measures)):
        return tuple(_stock_values(term, var))
    conductance = mask * coefficient * FaceVariable(mesh, value=numpy.einsum("if,if->f", normals, areas) / distances)
    fluxes = conductance, conductance * var.arithmeticFaceValue
    return tuple(-_AddOverFacesVariable(flux) * mesh.cellVolumes for flux in fluxes)


def _values(term: Any, var: Any) -> tuple[Any, ...]:
    if not _is_plain_scalar(term, var):
        return tuple(_stock_values(term, var))
    mask = var.arithmeticFaceValue.constraintMask
    if mask.var.constraints:
        return _fixed_values(term, var, mask)
    build = functools.cache(functools.partial(_fixed_values, term, var, mask))
    return _Deferred(mask, lambda: build()[0]), _Deferred(mask, lambda: build()[1])


def _gradients(term: Any, var: Any) -> tuple[Any, ...]:
    if not _is_plain_scalar(term, var) or var.faceGrad.constraints:
        return tuple(_stock_gradients(term, var))
    return 0, _Deferred(var.faceGrad.constraintMask, lambda: _stock_gradients(term, var)[1])


REPLACEMENTS: list[Replacement] = [
    (_AbstractDiffusionTerm, "_constrainValue", _values),
    (_AbstractDiffusionTerm, "_constrainGradient", _gradients),
]
