"""The matrix class that FiPy's terms fill."""

from typing import Any, Self

import numpy
import scipy.sparse
from fipy.matrices.scipyMatrix import _ScipyMeshMatrix

from fusewise import sparse
from fusewise.fipy._arrays import Values, is_double, is_large, private_copy
from fusewise.fipy._assembly import Assembled, Place, Positions, assemble, diagonal, multiply, place_of


class MeshMatrix(_ScipyMeshMatrix):
    """Collects values by their places, and assembles them once, when the whole matrix is needed.

    Whoever asks for `matrix` gets SciPy's, and may change it. From then until its entries are zeroed, this is FiPy's
    own class in all but name, and that is how everything that is not written here works.
    """

    def __init__(
        self,
        mesh: Any,
        numberOfVariables: int = 1,
        numberOfEquations: int = 1,
        nonZerosPerRow: Any = 0,
        exactNonZeros: bool = False,
        matrix: Any = None,
        storeZeros: bool = True,
    ) -> None:
        self.mesh, self.numberOfVariables, self.numberOfEquations = mesh, numberOfVariables, numberOfEquations
        self._shape = (numberOfEquations * mesh.numberOfCells, numberOfVariables * mesh.numberOfCells)
        self.zeroEntries()
        if matrix is not None:
            self.matrix = matrix

    # In the base class this is a property that reads `matrix`.
    _shape: tuple[int, int] = (0, 0)

    def zeroEntries(self) -> None:
        self._parts: dict[Place, Values] = {}
        self._assembled: Assembled | None = None
        self._scipy: Any = None

    @property
    def matrix(self) -> Any:
        if self._scipy is None:
            self.matrix = to_scipy(self.sparse())
        return self._scipy

    @matrix.setter
    def matrix(self, matrix: Any) -> None:
        self.zeroEntries()
        self._scipy, self._shape = matrix, matrix.shape

    @matrix.deleter
    def matrix(self) -> None:
        self.zeroEntries()

    def sparse(self) -> sparse.Matrix:
        return self._assemble().matrix if self._scipy is None else sparse.Matrix(self._scipy)

    def _assemble(self) -> Assembled:
        if self._assembled is None:
            self._assembled = assemble(self.mesh, self._shape, self._parts, id(self))
        return self._assembled

    def add_to_block(self, positions: Positions, values: Values, down: int = 0, across: int = 0) -> None:
        """Adds values that nothing else will write to, so many blocks from its own. The matrix `accepts_parts`."""
        equation, variable = getattr(self, "equationIndex", 0) + down, getattr(self, "varIndex", 0) + across
        cells = self.mesh.numberOfCells
        self._add(Place(positions, equation * cells, variable * cells), values)

    def _add(self, place: Place, values: Values) -> None:
        self._parts[place] = self._parts[place] + values if place in self._parts else values
        self._assembled = None

    def addAt(self, vector: Any, id1: Any, id2: Any) -> None:
        values, rows, columns = map(numpy.asarray, (vector, id1, id2))
        is_usual = values.dtype.kind in "biuf" and rows.dtype.kind == columns.dtype.kind == "i"
        if self._scipy is not None or not is_usual or not values.shape == rows.shape == columns.shape == (values.size,):
            super().addAt(vector, id1, id2)
        elif values.size:
            place = place_of(self.mesh, rows, columns)
            place.check(self._shape)
            self._add(place, private_copy(values, float, is_large(values.size)))

    def _iadd(self, other: Any, sign: int = 1) -> Self:
        if is_in_parts(self) and is_in_parts(other) and self._shape == other._shape:
            for place, values in list(other._parts.items()):
                self._add(place, values if sign == 1 else sign * values)
        elif type(other) not in (int, float) or other != 0:
            super()._iadd(other, sign)
        return self

    def __mul__(self, other: Any) -> Any:
        if is_in_parts(self) and is_in_parts(other):
            product = MeshMatrix(self.mesh)
            product._parts = multiply(self.mesh, self._assemble(), other._assemble())
            product._shape = (self._shape[0], other._shape[1])
            return product
        is_line = type(other) is numpy.ndarray and other.dtype == float and (*other.shape, other.size) == self._shape
        return self.sparse() @ other if is_in_parts(self) and is_line else super().__mul__(other)

    def takeDiagonal(self) -> Any:
        return self.sparse().diagonal() if is_in_parts(self) else super().takeDiagonal()

    def putDiagonal(self, vector: Any) -> None:
        """Under-relaxation enlarges the diagonal, so adding the difference loses no digits."""
        size = self._shape[0]
        if is_in_parts(self) and is_large(size) and is_double(vector) and vector.shape * 2 == self._shape:
            old = self.takeDiagonal()
            if (abs(old) <= 2 * abs(vector)).all():
                self._add(Place(diagonal(self.mesh, size)), private_copy(vector - old, float, large=True))
                return
        super().putDiagonal(vector)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scipy": self.matrix, "_parts": {}, "_assembled": None}


def is_in_parts(matrix: Any) -> bool:
    return isinstance(matrix, MeshMatrix) and matrix._scipy is None


def accepts_parts(kind: type) -> bool:
    """Whether `add_to_block` does what this class's `addAt` would. FiPy's subclass for a block only adds offsets."""
    if kind.__qualname__ == "OffsetSparseMatrix.<locals>.OffsetSparseMatrixClass":
        kind = kind.__bases__[0]
    return kind is MeshMatrix


def to_scipy(matrix: sparse.Matrix) -> Any:
    """With no stored zeros, as FiPy's own sums leave it: a factorisation would fill in around them."""
    converted = scipy.sparse.csr_matrix(matrix.to_scipy())
    converted.eliminate_zeros()
    return converted
