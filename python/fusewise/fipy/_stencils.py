"""Formulas for the Variables that carry values between cells and faces. Each keeps FiPy's order of operations."""

from typing import Any

import numpy

from fusewise.fipy._arrays import Values, is_double, is_lazy, total, unmasked
from fusewise.fipy._evaluation import Evaluation
from fusewise.fipy._geometry import has_many_faces, kept, measure
from fusewise.fipy._operators import vanishes
from fusewise.fipy._topology import Sides, Walls

_NEGLIGIBLE = 1e-20


def _gathered(evaluation: Evaluation, mesh: Any, values: list[Any], *names: str) -> list[Values] | None:
    """Doubles on the mesh and then its measures, all of one kind of array, or nothing if any is something else."""
    if mesh.numberOfCells == 0 or not all(map(is_double, values)):
        return None
    measures = [measure(mesh, name) for name in names]
    if any(entry is None for entry in measures):
        return None
    return [*(map(evaluation.lazy, values) if has_many_faces(mesh) else values), *measures]


def _by_axis(directions: Values, values: Values) -> Values:
    """Directions, with room after their first axis for the components of the values."""
    return directions[(slice(None), *[None] * (values.ndim - 1))]


def _interpolated(evaluation: Evaluation, variable: Any) -> tuple[Values, Values, Values] | None:
    found = _gathered(evaluation, variable.mesh, [evaluation.value(variable.var)], "_faceToCellDistanceRatio")
    if found is None:
        return None
    near, far = Sides.of(variable.mesh).take(found[0])
    return near, far, (far - near) * found[1] + near


def arithmetic_mean(evaluation: Evaluation, variable: Any) -> Any:
    found = _interpolated(evaluation, variable)
    return NotImplemented if found is None else found[2]


def harmonic_mean(evaluation: Evaluation, variable: Any) -> Any:
    """Zero where the two cells differ in sign, or are negligible."""
    found = _interpolated(evaluation, variable)
    if found is None:
        return NotImplemented
    near, far, mean = found
    product = near * far
    return product * (abs(mean) > _NEGLIGIBLE) / numpy.where(mean == 0, _NEGLIGIBLE, mean) * (product >= 0)


def sum_over_faces(evaluation: Evaluation, variable: Any) -> Any:
    """For each unit of a cell's volume."""
    mesh, evaluation.is_summing = variable.mesh, True
    if vanishes(evaluation, variable.faceVariable) and measure(mesh, "cellVolumes") is not None:
        return numpy.zeros(variable.shape)
    found = _gathered(evaluation, mesh, [unmasked(evaluation.value(variable.faceVariable))], "cellVolumes")
    if found is None:
        return NotImplemented
    flows = Walls.of(mesh).outflows(found[0])
    # FiPy has BLAS add them, and on a small mesh it costs nothing to round as that does.
    return (
        total(flows, -2) if is_lazy(flows) else numpy.tensordot(numpy.ones(flows.shape[-2]), flows, (0, -2))
    ) / found[1]


def cell_gradient(evaluation: Evaluation, variable: Any) -> Any:
    """By Gauss's theorem."""
    mesh = variable.mesh
    on_faces = evaluation.value(variable.var.arithmeticFaceValue)
    found = _gathered(evaluation, mesh, [on_faces], "_areaProjections", "cellVolumes")
    if found is None:
        return NotImplemented
    on_faces, areas, volumes = found
    return total(Walls.of(mesh).outflows(_by_axis(areas, on_faces) * on_faces), -2) / volumes


def face_gradient(evaluation: Evaluation, variable: Any) -> Any:
    """A difference across the face, and the mean of the two cells' gradients along it."""
    mesh, cells = variable.mesh, variable.var
    values = [evaluation.value(cells), evaluation.value(cells.faceValue), evaluation.value(cells.grad)]
    names = "exteriorFaces", "_cellDistances", "_orientedFaceNormals", "_faceTangents1", "_faceTangents2"
    found = _gathered(evaluation, mesh, values, *names)
    if found is None:
        return NotImplemented
    in_cells, on_faces, gradients, is_exterior, distances, normals, *tangents = found
    sides = Sides.of(mesh)
    (near, far), slopes = sides.take(in_cells), sides.take(gradients)
    result = _by_axis(normals, in_cells) * ((numpy.where(is_exterior, on_faces, far) - near) / distances)
    for tangent in (_by_axis(tangent, in_cells) for tangent in tangents):
        result = result + tangent * ((total(tangent * slopes[0], 0) + total(tangent * slopes[1], 0)) / 2)
    # A masked array in the geometry makes FiPy's result one, and a later division by zero then masks.
    if kept(mesh).outline is None and any(numpy.ma.isMaskedArray(getattr(mesh, name)) for name in names[1:]):
        return numpy.ma.MaskedArray(*evaluation.computed(result))
    return result
