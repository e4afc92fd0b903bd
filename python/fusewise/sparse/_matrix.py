"""Sparse matrices, and the patterns that they are assembled on."""

import importlib
from typing import Any, Literal, Self

import numpy

from fusewise import _core
from fusewise.sparse._vectors import as_array, as_shape, is_ours, multiply


def _parts(value: Any) -> list[Any]:
    """A list or a tuple that holds arrays comes in parts. Anything else is one part."""
    if isinstance(value, list | tuple) and any(isinstance(item, list | tuple) or numpy.ndim(item) for item in value):
        return [as_array(part) for part in value]
    return [as_array(value)]


def _counted_from_start(index: Any, length: int) -> numpy.ndarray[Any, Any]:
    given = numpy.asarray(index)
    if given.dtype.kind not in "iu" and given.size:
        raise IndexError(f"a sparse matrix is indexed by integers, not by {given.dtype}")
    if (outside := given[(given < -length) | (given >= length)]).size:
        raise IndexError(f"index {outside[0]} is out of range for size {length}")
    return numpy.asarray(given.astype(numpy.int64) % max(length, 1))


class Pattern:
    """The positions of a list of triplets, checked, sorted and laid out once, so that each assembly is one scatter.

    `rows` and `columns` are arrays of integers, or lists of such arrays that count as if they were joined.
    Positions may repeat, and come in any order.
    """

    __slots__ = ("_in_parts", "_native")

    def __init__(self, rows: Any, columns: Any, shape: tuple[int, int]) -> None:
        parts = _parts(rows)
        self._native = _core.SparsePattern(as_shape(shape), parts, _parts(columns))
        self._in_parts = len(parts) > 1 or (isinstance(rows, list | tuple) and len(rows) == 1)

    @classmethod
    def _of(cls, native: _core.SparsePattern) -> Self:
        pattern = object.__new__(cls)
        pattern._native, pattern._in_parts = native, False
        return pattern

    @property
    def shape(self) -> tuple[int, int]:
        return self._native.shape

    @property
    def nnz(self) -> int:
        """The number of distinct positions."""
        return self._native.entries

    @property
    def format(self) -> Literal["diagonals", "rows"]:
        """The storage that the model chose."""
        return self._native.format

    @property
    def coords(self) -> tuple[numpy.ndarray[Any, Any], numpy.ndarray[Any, Any]]:
        """The row and the column of each entry, sorted by row and then by column."""
        rows, columns = self._native.positions()
        return numpy.asarray(rows), numpy.asarray(columns)

    def assemble(self, values: Any) -> "Matrix":
        """The matrix with these values, where those at one position are added in order.

        They come in the same parts as the positions did, and a single number may stand for a whole part.
        """
        is_list = self._in_parts and isinstance(values, list | tuple)
        return Matrix._of(self._native.assemble([as_array(part) for part in values] if is_list else _parts(values)))

    def __repr__(self) -> str:
        return f"<fusewise.sparse.Pattern of shape {self.shape}, with {self.nnz} entries, stored by {self.format}>"


def is_sparse(value: object) -> bool:
    """Whether it is a sparse matrix, of ours or of SciPy's."""
    return isinstance(value, Matrix) or hasattr(value, "tocoo")


def _check_lengths(matrix: Any) -> None:
    """Those that SciPy's conversion would read or write past."""
    if matrix.format == "dia" and matrix.offsets.shape != matrix.data.shape[:1]:
        raise ValueError(f"there are {matrix.offsets.size} offsets, but {len(matrix.data)} diagonals")
    if matrix.format == "lil":
        columns, values = ([len(row) for row in lists] for lists in (matrix.rows, matrix.data))
        if columns != values or len(columns) != matrix.shape[0]:
            raise ValueError("a LIL matrix needs, for each row, a list of columns and one of as many values")


def as_native(matrix: Any) -> _core.SparseMatrix:
    if isinstance(matrix, Matrix):
        return matrix._native
    if not is_sparse(matrix):
        dense = numpy.asarray(as_array(matrix))
        if dense.ndim != 2:
            raise TypeError(f"expected a sparse matrix or an array with two axes, not {type(matrix).__name__}")
        rows, columns = dense.nonzero()
        return Pattern(rows, columns, as_shape(dense.shape)).assemble(dense[rows, columns])._native
    shape = as_shape(matrix.shape)
    # SciPy's own conversions trust the indices, so these formats are read as they are.
    if matrix.format in ("csr", "csc"):
        lines = [as_array(line) for line in (matrix.indptr, matrix.indices, matrix.data)]
        return _core.SparseMatrix(shape, matrix.format == "csr", lines)
    _check_lengths(matrix)
    triplets = matrix if matrix.format == "coo" else matrix.tocoo()
    return Pattern(triplets.row, triplets.col, shape).assemble(triplets.data)._native


class Matrix:
    """An immutable sparse matrix: a copy of any of SciPy's, or of a dense one. Integers become `float64`.

    `A @ x` is lazy if `x` is a fusewise array, and fuses with the work around it.
    """

    __slots__ = ("_native",)
    # An array on the left leaves the operation to this class.
    __array_ufunc__ = None
    # Or Python would try to iterate by `__getitem__`.
    __iter__ = None

    def __init__(self, matrix: Any) -> None:
        self._native = as_native(matrix)

    @classmethod
    def _of(cls, native: _core.SparseMatrix) -> Self:
        matrix = object.__new__(cls)
        matrix._native = native
        return matrix

    @property
    def pattern(self) -> Pattern:
        """What it was assembled on. For a copy of a CSR, CSC or COO matrix, `assemble` takes a new `data` array."""
        return Pattern._of(self._native.pattern)

    @property
    def shape(self) -> tuple[int, int]:
        return self._native.pattern.shape

    @property
    def dtype(self) -> numpy.dtype[Any]:
        return numpy.dtype(self._native.dtype)

    @property
    def nnz(self) -> int:
        """The number of entries, with any whose value is zero."""
        return self._native.pattern.entries

    @property
    def format(self) -> Literal["diagonals", "rows"]:
        """The storage that the model chose."""
        return self._native.pattern.format

    @property
    def T(self) -> "Matrix":
        """The transpose, which is a copy."""
        return Matrix._of(self._native.transpose())

    @property
    def data(self) -> Any:
        """A copy of each entry's value, in the order of `pattern.coords`, as a fusewise array."""
        return self._native.entry_values()

    def __getitem__(self, index: tuple[Any, Any]) -> Any:
        if not isinstance(index, tuple) or len(index) != 2 or any(isinstance(part, slice) for part in index):
            raise IndexError("give a row and a column, as integers or arrays of them: slice the `to_scipy()` copy")
        rows, columns = numpy.broadcast_arrays(*map(_counted_from_start, index, self.shape))
        return numpy.asarray(self._native.elements(rows.ravel(), columns.ravel())).reshape(rows.shape)[()]

    def diagonal(self) -> numpy.ndarray[Any, Any]:
        """The main diagonal."""
        return numpy.asarray(self._native.diagonal())

    def to_scipy(self) -> Any:
        """A copy, as a `scipy.sparse.csr_array`."""
        lines = tuple(numpy.asarray(line) for line in self._native.to_rows())
        return importlib.import_module("scipy.sparse").csr_array(lines, shape=self.shape)

    def toarray(self) -> numpy.ndarray[Any, Any]:
        """A dense copy."""
        values, columns, starts = (numpy.asarray(line) for line in self._native.to_rows())
        dense = numpy.zeros(self.shape, self.dtype)
        dense[numpy.repeat(numpy.arange(self.shape[0]), numpy.diff(starts)), columns] = values
        return dense

    def matvec(self, vector: Any) -> Any:
        """`self @ vector`, under the name that SciPy's solvers look for."""
        return self @ vector

    def __matmul__(self, other: Any) -> Any:
        if is_sparse(other):
            return Matrix._of(self._native.composed(as_native(other)))
        return multiply(self._native.product, other)

    def __abs__(self) -> "Matrix":
        return Matrix._of(self._native.abs())

    def __mul__(self, factor: Any) -> "Matrix":
        is_number = numpy.isscalar(factor) or is_ours(factor) or isinstance(factor, numpy.ndarray)
        if not is_number or numpy.ndim(factor) != 0:
            raise TypeError("`*` scales a sparse matrix by one number: use `@` for a product")
        return Matrix._of(self._native.scaled(factor))

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> "Matrix":
        return self.__mul__(1 / divisor)

    def __neg__(self) -> "Matrix":
        return self * -1

    def __add__(self, other: Any) -> "Matrix":
        return Matrix._of(self._native.sum(as_native(other))) if is_sparse(other) else NotImplemented

    def __sub__(self, other: Any) -> "Matrix":
        return self + -Matrix(other) if is_sparse(other) else NotImplemented

    __radd__ = __add__

    def __rsub__(self, other: Any) -> "Matrix":
        return (-self).__add__(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_rows, (self.shape, [numpy.asarray(line) for line in reversed(self._native.to_rows())])

    def __repr__(self) -> str:
        contents = f"{self.nnz} entries of {self.dtype}"
        return f"<fusewise.sparse.Matrix of shape {self.shape}, with {contents}, stored by {self.format}>"


def _from_rows(shape: tuple[int, int], lines: list[Any]) -> Matrix:
    return Matrix._of(_core.SparseMatrix(shape, True, lines))
