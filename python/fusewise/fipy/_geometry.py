"""Keeps what is worked out from a mesh until the mesh changes.

A uniform grid computes its geometry from a few numbers, and has changed when they have. Any other mesh holds arrays,
which a script may write to at any time, so those are compared with copies at each use.
"""

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy
from fipy.meshes.cylindricalUniformGrid2D import CylindricalUniformGrid2D
from fipy.meshes.uniformGrid2D import UniformGrid2D
from fipy.meshes.uniformGrid3D import UniformGrid3D
from fipy.variables.variable import Variable

from fusewise.fipy._arrays import Values, is_large, is_plain, private_copy, unmasked

# Subclasses are not among these, since theirs may be a geometry that depends on anything.
GRIDS = (UniformGrid2D, UniformGrid3D, CylindricalUniformGrid2D)

_NUMBERS = (int, float, numpy.number)
_Result = TypeVar("_Result")


@dataclass
class Kept:
    """Nothing in here refers to the mesh, so it goes when the mesh does."""

    outline: list[Any] | None
    """The numbers that define a uniform grid."""
    results: dict[Hashable, Any] = field(default_factory=dict)


_kept: weakref.WeakKeyDictionary[Any, Kept] = weakref.WeakKeyDictionary()


def _outline(mesh: Any) -> list[Any] | None:
    state = vars(mesh)
    if type(mesh) not in GRIDS or type(state.get("origin")) is not numpy.ndarray:
        return None
    if not all(isinstance(state.get(name, 1), _NUMBERS) for name in ("dx", "dy", "dz")):
        return None
    return [
        state["origin"].tolist(),
        *((value, type(value)) for value in state.values() if isinstance(value, _NUMBERS)),
    ]


def kept(mesh: Any) -> Kept:
    outline, known = _outline(mesh), _kept.get(mesh)
    if known is None or known.outline != outline:
        known = _kept[mesh] = Kept(outline)
    return known


def has_many_faces(mesh: Any) -> bool:
    return is_large(mesh.numberOfFaces)


def read(mesh: Any, name: str) -> Any:
    value = getattr(mesh, name)
    return value.value if isinstance(value, Variable) else value


def _are_same(array: Any, other: Any) -> bool:
    masks = numpy.ma.getmask(array), numpy.ma.getmask(other)
    return numpy.array_equal(array, other) and numpy.array_equal(*masks)


def derived(mesh: Any, build: Callable[..., _Result], *names: str) -> _Result:
    """What `build` makes of whether the mesh is large, and of the index arrays that it has by these names."""
    store, large = kept(mesh), has_many_faces(mesh)
    result: _Result
    copies, result = store.results.get((build, large), (None, None))
    if copies is not None and store.outline is not None:
        return result
    values = [read(mesh, name) for name in names]
    sources = [array for value in values for array in (value if isinstance(value, tuple) else [value])]
    if copies is None or not all(map(_are_same, sources, copies)):
        result = build(large, *sources)
        store.results[build, large] = [array.copy() for array in sources if store.outline is None], result
    return result


def measure(mesh: Any, name: str) -> Values | None:
    """One of the mesh's arrays of sizes or directions, for reading, unless it has units or masked elements."""
    store, large = kept(mesh), has_many_faces(mesh)
    if (known := store.results.get((name, large))) is not None:
        return known
    values = unmasked(read(mesh, name))
    if not is_plain(values):
        return None
    if store.outline is None:
        return private_copy(values, None, large) if large else values
    known = store.results[name, large] = _narrowed(values) if large else values
    return known


def _narrowed(values: Any) -> Values:
    """The same numbers in the fewest bytes. They only ever meet doubles, so no result changes."""
    if values.dtype.kind != "b":
        first = values.flat[0]
        if (values == first).all():
            return numpy.broadcast_to(private_copy(first, float, large=True), values.shape)
        with numpy.errstate(all="ignore"):
            single = values.astype(numpy.float32)
        values = single if (single == values).all() else values
    return private_copy(values, None, large=True)
