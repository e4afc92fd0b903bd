"""Saves a uniform grid from computing its geometry anew whenever FiPy or a script asks for it.

An array is kept once it has been asked for in two different solves, so what only the set-up needs takes no memory.
Every caller gets a copy of its own, as it would from FiPy.
"""

from collections.abc import Callable
from typing import Any

import numpy
from fipy.terms.term import Term
from fipy.variables.faceVariable import FaceVariable

from fusewise.fipy._geometry import GRIDS, kept
from fusewise.fipy._patching import Replacement

_solves = 0
_stock_matrix_class = Term._getMatrixClass


def _matrix_class(term: Any, solver: Any, var: Any) -> Any:
    """FiPy asks this once for each system that it builds."""
    global _solves
    _solves += 1
    return _stock_matrix_class(term, solver, var)


def _copier(value: Any) -> Callable[[Any], Any] | None:
    """What gives copies of the value when it is shown the mesh, which it must not hold."""
    if isinstance(value, numpy.ndarray):
        array = value.copy("K")
        return lambda _mesh: array.copy("K")
    if type(value) is tuple and all(isinstance(part, numpy.ndarray) for part in value):
        arrays = [part.copy() for part in value]
        return lambda _mesh: tuple(part.copy() for part in arrays)
    if type(value) is FaceVariable:
        on_faces = value.value.copy()
        return lambda mesh: FaceVariable(mesh=mesh, value=on_faces)
    return None


def _remembering(compute: Callable[[Any], Any]) -> property:
    def get(mesh: Any) -> Any:
        store = kept(mesh)
        if store.outline is None:
            return compute(mesh)
        first_solve, copy = store.results.setdefault(compute, (_solves, None))
        if copy is not None:
            return copy(mesh)
        value = compute(mesh)
        if first_solve != _solves:
            store.results[compute] = first_solve, _copier(value)
        return value

    return property(get, doc=compute.__doc__)


def _computed(grid: Any) -> dict[str, Any]:
    """The getters of its read-only properties. One, which counts neighbours, is inherited."""
    members = {**vars(grid), "_neighborsPerCell": grid._neighborsPerCell}
    return {name: member.fget for name, member in members.items() if isinstance(member, property) and not member.fset}


REPLACEMENTS: list[Replacement] = [
    (Term, "_getMatrixClass", _matrix_class),
    *((grid, name, _remembering(compute)) for grid in GRIDS for name, compute in _computed(grid).items()),
]
