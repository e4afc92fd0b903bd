"""How a mesh's cells and faces join, as indices for gathers and scatters."""

from typing import Any

import numpy

import fusewise
from fusewise.fipy._arrays import Values, is_lazy, private_copy
from fusewise.fipy._assembly import Positions
from fusewise.fipy._geometry import derived


def _indices(array: Any, large: bool) -> Values:
    return private_copy(array, numpy.int32 if large else numpy.intp, large)


class Sides:
    """The two cells at each face. An exterior face has the same one twice."""

    def __init__(self, large: bool, first: Any, second: Any) -> None:
        self.cells = _indices(first, large), _indices(second, large)
        self.positions = [[Positions(rows, columns) for columns in self.cells] for rows in self.cells]
        """Where a face joins the cell on one side to the cell on another, in a matrix."""

    @classmethod
    def of(cls, mesh: Any) -> "Sides":
        return derived(mesh, cls, "_adjacentCellIDs")

    def take(self, cell_values: Values) -> tuple[Values, Values]:
        return cell_values.take(self.cells[0], axis=-1), cell_values.take(self.cells[1], axis=-1)

    def collect(self, side: int, face_values: Values, cells: int) -> Values:
        """For each cell, the sum over the faces that have it on this side."""
        if not is_lazy(face_values):
            return numpy.bincount(self.cells[side], face_values, cells)
        sums = fusewise.zeros(cells)
        numpy.add.at(sums, self.cells[side], face_values)
        return sums


class Interior:
    """The faces between two cells, and those cells, as ndarrays for FiPy's own code."""

    def __init__(self, _large: bool, is_interior: Any, first: Any, second: Any) -> None:
        self.faces = numpy.flatnonzero(is_interior)
        self.first, self.second = first[self.faces], second[self.faces]
        for indices in (self.faces, self.first, self.second):
            indices.flags.writeable = False

    @classmethod
    def of(cls, mesh: Any) -> "Interior":
        return derived(mesh, cls, "interiorFaces", "_adjacentCellIDs")


class Walls:
    """The faces of each cell, and whether each points out of it or in. A cell with fewer than others repeats one, with
    no weight."""

    def __init__(self, large: bool, faces: Any, orientations: Any) -> None:
        is_absent = numpy.ma.getmaskarray(faces) | numpy.ma.getmaskarray(orientations)
        faces, signs = numpy.ma.filled(faces, 0), numpy.ma.filled(orientations, 0)
        if is_absent.any():
            faces, signs = numpy.where(is_absent, faces.max(axis=0), faces), numpy.where(is_absent, 0, signs)
        self._faces = _indices(faces, large)
        self._signs = private_copy(signs, numpy.float32 if large else float, large)

    @classmethod
    def of(cls, mesh: Any) -> "Walls":
        return derived(mesh, cls, "cellFaceIDs", "_cellToFaceOrientations")

    def outflows(self, face_values: Values) -> Values:
        """The signed value at each face of each cell. Those are the last two axes."""
        return face_values.take(self._faces, axis=-1) * self._signs
