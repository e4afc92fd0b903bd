"""What the constraints on a field add to a diffusion term.

FiPy builds trees that evaluate every face's value and gradient, only to multiply them by masks that are mostly or
wholly false. Here a tree is built only once its mask has a constraint, and on a large mesh the commonest one
holds no vectors.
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
from fusewise.fipy._geometry import has_many_faces, measure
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


def _reach(mesh: Any) -> Any:
    """Each face's area over the distance across it, if those are plain numbers."""
    measures = [
        unmasked(entry) for entry in (mesh._orientedFaceNormals, mesh._orientedAreaProjections, mesh._cellDistances)
    ]
    if not all(map(is_plain, measures)):
        return None
    return FaceVariable(mesh, value=numpy.einsum("if,if->f", *measures[:2]) / measures[2])


def _fixed_values(term: Any, var: Any) -> tuple[Any, Any]:
    """What goes on the diagonal, and on the right-hand side."""
    mesh, coefficient = var.mesh, term.nthCoeff
    is_isotropic = coefficient.rank == 0 if isinstance(coefficient, FaceVariable) else coefficient.shape == ()
    reach = _reach(mesh) if is_isotropic and has_many_faces(mesh) else None
    if reach is None:
        return tuple(_stock_values(term, var))
    conductance = var.arithmeticFaceValue.constraintMask * coefficient * reach
    fluxes = conductance, conductance * var.arithmeticFaceValue
    return tuple(-_AddOverFacesVariable(flux) * mesh.cellVolumes for flux in fluxes)


def _values(term: Any, var: Any) -> tuple[Any, ...]:
    if not _is_plain_scalar(term, var):
        return tuple(_stock_values(term, var))
    # Each request for the mask subscribes it to the constraints again, which changes when it turns stale.
    if var.arithmeticFaceValue.constraints:
        return _fixed_values(term, var)
    mask, build = var.arithmeticFaceValue.constraintMask, functools.cache(functools.partial(_fixed_values, term, var))
    return _Deferred(mask, lambda: build()[0]), _Deferred(mask, lambda: build()[1])


def _gradients(term: Any, var: Any) -> tuple[Any, ...]:
    if not _is_plain_scalar(term, var) or var.faceGrad.constraints:
        return tuple(_stock_gradients(term, var))
    if var.faceGrad.stale:
        # It is made with room for a value, which may now never be computed.
        var.faceGrad._value = None
    return 0, _Deferred(var.faceGrad.constraintMask, lambda: _stock_gradients(term, var)[1])


REPLACEMENTS: list[Replacement] = [
    (_AbstractDiffusionTerm, "_constrainValue", _values),
    (_AbstractDiffusionTerm, "_constrainGradient", _gradients),
]
