"""Turns the parts that FiPy's terms contribute into one sparse matrix, on a pattern that earlier steps worked out."""

import functools
import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy

import fusewise
from fusewise import sparse
from fusewise.fipy._arrays import Values

# What a mesh remembers is bounded in number, and in size relative to the largest of it.
_MOST_ENTRIES, _MOST_WEIGHT_PER_HEAVIEST = 256, 16
_MOST_KEPT_MATRICES, _MOST_KEPT_TRIPLETS = 4, 2**24
_SAMPLES = 64


@dataclass(frozen=True, eq=False)
class Positions:
    """Rows and columns that never change, so that being the same object means being the same positions."""

    rows: Values
    columns: Values

    @functools.cached_property
    def ranges(self) -> list[tuple[int, int]]:
        """The least and the greatest row, and then column."""
        return [(int(line.min()), int(line.max())) for line in (self.rows, self.columns)]


class Place(NamedTuple):
    """Positions, moved to one block of a coupled system."""

    positions: Positions
    first_row: int = 0
    first_column: int = 0

    def check(self, shape: tuple[int, int]) -> None:
        for axis, (least, greatest), first, size in zip(
            ("row", "column"), self.positions.ranges, self[1:], shape, strict=True
        ):
            if first + least < 0 or first + greatest >= size:
                index = first + (least if first + least < 0 else greatest)
                raise ValueError(f"{axis} index {index} is out of range for a matrix of shape {shape}")


class _Recent:
    """The latest things worked out for one mesh. Each depends on its key alone, so none can go stale."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Any, weight: int) -> Any:
        with self._lock:
            self._entries[key] = value, weight
            while len(self._entries) > _MOST_ENTRIES or self._is_too_heavy():
                self._entries.popitem(last=False)
        return value

    def _is_too_heavy(self) -> bool:
        weights = [weight for _, weight in self._entries.values()]
        return sum(weights) > max(2**22, _MOST_WEIGHT_PER_HEAVIEST * max(weights))


_recent: weakref.WeakKeyDictionary[Any, _Recent] = weakref.WeakKeyDictionary()


def _recent_for(mesh: Any) -> _Recent:
    return _recent.get(mesh) or _recent.setdefault(mesh, _Recent())


def diagonal(mesh: Any, length: int) -> Positions:
    recent = _recent_for(mesh)
    positions: Positions | None = recent.get(length)
    if positions is None:
        line = numpy.arange(length)
        positions = recent.put(length, Positions(line, line), length)
    return positions


def place_of(mesh: Any, rows: Any, columns: Any) -> Place:
    """For lines of integers that are not empty. The same numbers give the same place."""
    count, first_row, first_column = len(rows), int(rows[0]), int(columns[0])
    if count == mesh.numberOfCells and rows[-1] - first_row == columns[-1] - first_column == count - 1:
        line = diagonal(mesh, count)
        if all(numpy.array_equal(ids - ids[0] if ids[0] else ids, line.rows) for ids in (rows, columns)):
            return Place(line, first_row, first_column)
    recent, step = _recent_for(mesh), count // _SAMPLES + 1
    key = count, rows[::step].tobytes(), columns[::step].tobytes()
    known = recent.get(key)
    if known is None or not (numpy.array_equal(known.rows, rows) and numpy.array_equal(known.columns, columns)):
        known = recent.put(key, Positions(rows.copy(), columns.copy()), count)
    return Place(known)


class _Assembler:
    """A pattern, with its latest matrices. Comparing values costs far less than assembling them again, and a matrix
    that is used again has kept what a solver learnt of it."""

    def __init__(self, shape: tuple[int, int], places: tuple[Place, ...]) -> None:
        rows = [positions.rows + first if first else positions.rows for positions, first, _ in places]
        columns = [positions.columns + first if first else positions.columns for positions, _, first in places]
        self._pattern, self.triplets = sparse.Pattern(rows, columns, shape), sum(map(len, rows))
        self._room = min(max(_MOST_KEPT_TRIPLETS // (self.triplets + 1), 1), _MOST_KEPT_MATRICES)
        self._latest: list[_Entry] = []

    def assemble(self, values: list[Values], owner: int) -> "Assembled":
        # Threads may share a mesh, so the list is replaced and never changed.
        likeliest = sorted(self._latest, key=lambda known: known.owner != owner)
        entry = next((known for known in likeliest if _are_equal(values, known.values)), None)
        others = [known for known in self._latest if known is not entry and (known.is_reused or known.owner != owner)]
        self._latest = others[: self._room - 1]
        assembled = entry.assembled if entry else Assembled(self._pattern.assemble(values), self._pattern)
        self._latest = [_Entry(entry.values if entry else values, assembled, owner, bool(entry)), *self._latest]
        return assembled


class _Entry(NamedTuple):
    values: list[Values]
    assembled: "Assembled"
    owner: int
    """Stands for the term that last asked for it, whose next matrix takes its place unless it `is_reused`."""
    is_reused: bool


def _are_equal(values: list[Values], others: list[Values]) -> bool:
    return all(part is other or bool((part == other).all()) for part, other in zip(values, others, strict=True))


@dataclass(eq=False)
class Assembled:
    matrix: sparse.Matrix
    pattern: sparse.Pattern
    """The one that the mesh remembers, whose identity stands for the matrix's positions."""
    products: "weakref.WeakKeyDictionary[Assembled, Values]" = field(default_factory=weakref.WeakKeyDictionary)
    """The values of its product with each matrix that has stood on its right."""


def assemble(mesh: Any, shape: tuple[int, int], parts: Mapping[Place, Values], owner: int) -> Assembled:
    parts = parts or {Place(diagonal(mesh, 0)): numpy.zeros(0)}
    recent, key = _recent_for(mesh), (shape, tuple(parts))
    assembler: _Assembler | None = recent.get(key)
    if assembler is None:
        assembler = _Assembler(*key)
        recent.put(key, assembler, assembler.triplets)
    return assembler.assemble(list(parts.values()), owner)


def multiply(mesh: Any, left: Assembled, right: Assembled) -> dict[Place, Values]:
    """Their product, as the parts of another matrix."""
    recent, key = _recent_for(mesh), (left.pattern, right.pattern)
    positions = recent.get(key)
    if positions is None or right not in left.products:
        product = left.matrix @ right.matrix
        left.products[right] = product.data
        fusewise.evaluate(left.products[right])
        positions = positions or recent.put(key, Positions(*product.pattern.coords), product.nnz)
    return {Place(positions): left.products[right]}
