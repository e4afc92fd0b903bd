"""Steps a stencil over chunked arrays. The engine says which rows each chunk needs, and this builds the tasks."""

import itertools
import math
import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import dask.array
import numpy
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.utils import cached_cumsum

from fusewise import _core
from fusewise.dask._chunks import from_array
from fusewise.dask._tasks import Step, advance, assemble, cut, freeze

# By default, halos add about this much to the work, and a task takes no more than this many steps.
_EXTRA_WORK = 1 / 16
_MOST_STEPS_PER_EXCHANGE = 256

_Key: TypeAlias = tuple[Any, ...]
# Runs of rows, each from its start up to its stop.
_Rows: TypeAlias = tuple[tuple[int, int], ...]


def _count(name: str, value: Any, least: int) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= count < 2**63:
        raise ValueError(f"{name} is {count}, but must be at least {least}, and below 2**63")
    return count


def _record(step: Step, arrays: Sequence[Any], shapes: Sequence[Sequence[int]] | None = None) -> _core.Stencil:
    shapes = shapes or [array.shape for array in arrays]
    # Where errors are raised, NumPy does the arithmetic, and would need values.
    with numpy.errstate(all="ignore"):
        return _core.Stencil(step, [(shape, array.dtype) for shape, array in zip(shapes, arrays, strict=True)])


def _as_arrays(arguments: Sequence[Any]) -> list[Any]:
    return [it if hasattr(it, "shape") else numpy.asarray(it) for it in arguments]


def depth(step: Callable[..., Any], *arrays: Any, steps: int = 1) -> tuple[int | None, ...]:
    """For each axis, the elements that a chunk needs on either side to take this many steps alone.

    An axis along which the step is not local has `None`. Only the arrays' shapes and dtypes are looked at.
    """
    steps, fields = _count("steps", steps, 0), _as_arrays(arrays)
    recorded = _record(Step(freeze(step, arrays)), fields)

    def along(axis: int) -> int | None:
        try:
            return recorded.halo(axis).depth(steps)
        except ValueError:
            return None

    return tuple(map(along, range(max((field.ndim for field in fields), default=0))))


def stencil(step: Callable[..., Any], *arrays: Any, steps: int = 1, steps_per_exchange: int | None = None) -> Any:
    """Applies `step` to chunked arrays `steps` times, with the result that it would give on the whole arrays.

    `step` is ordinary array code, with its own boundary conditions. It takes one argument for each array, and returns
    the next value of the first, or a tuple for the first few, or `None` if it writes its arguments in place. The result
    is a Dask array, or a tuple of them, to match. The step is pickled at this call, and only copies of it are run.

    Neighbouring chunks exchange halos once every `steps_per_exchange` steps. A step that is not local along an axis
    with several chunks raises `ValueError`, saying why.
    """
    steps, frozen = _count("steps", steps, 0), freeze(step, arrays)
    function, grid = Step(frozen), _Grid(_as_arrays(arrays))
    whole = _record(function, grid.fields)
    changes = whole.changes()
    for field, dtype in zip(grid.fields, changes, strict=True):
        if steps > 1 and dtype is not None and dtype != field.dtype:
            raise TypeError(f"the step turns {field.dtype} into {dtype}, so it cannot be repeated; use astype first")
    halos = {axis: whole.halo(axis) for axis, chunks in enumerate(grid.chunks) if len(chunks) > 1}
    if steps_per_exchange is None:
        rounds = -(-steps // _affordable_steps(grid, halos))
        steps_per_exchange = -(-steps // rounds) if steps else 1
    stride = min(_count("steps_per_exchange", steps_per_exchange, 1), steps)
    _check_repeats(function, grid, steps, whole)
    results = grid.fields
    if steps > 0 and any(dtype is not None for dtype in changes):
        windows = grid.windows(halos, stride)
        _check_windows(frozen, grid, windows, whole)
        token = tokenize(frozen, whole.fingerprint(), grid.fields, steps, stride)
        results = _Graph(frozen, grid, windows, changes, token).build(steps, stride)
    return function.as_returned(results)


class _Grid:
    """The fields, cut alike. Their last axes correspond, and one of length 1 is broadcast."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        chunked = [array for array in arrays if isinstance(array, dask.array.Array)]
        if not chunked:
            raise TypeError("stencil needs a Dask array: make one with fusewise.dask.from_array(array, chunks)")
        if any(math.isnan(array.size) for array in chunked):
            raise ValueError("stencil needs the size of each chunk: call compute_chunk_sizes() first")
        self.chunks: list[tuple[int, ...]] = []
        for axis in range(-max(array.ndim for array in arrays), 0):
            length = max(array.shape[axis] for array in arrays if array.ndim >= -axis)
            spanning = (array for array in chunked if array.ndim >= -axis and array.shape[axis] == length)
            self.chunks.append(next((tuple(filter(None, array.chunks[axis])) for array in spanning), ()) or (length,))
        self.starts = [[0, *itertools.accumulate(chunks)] for chunks in self.chunks]
        self.fields = [from_array(array, self._chunks_of(array)) for array in arrays]

    def _chunks_of(self, array: Any) -> tuple[tuple[int, ...], ...]:
        axes = zip(self.chunks[len(self.chunks) - array.ndim :], array.shape, strict=True)
        return tuple(chunks if sum(chunks) == length else (length,) for chunks, length in axes)

    def windows(self, halos: dict[int, _core.Halo], steps: int) -> list[list[_Rows]]:
        """For each axis, the rows that each of its chunks is stepped with."""
        return [
            [
                tuple(halos[axis].window(*part, steps)) if axis in halos else (part,)
                for part in itertools.pairwise(starts)
            ]
            for axis, starts in enumerate(self.starts)
        ]

    def restrict(self, field: Any, window: Sequence[_Rows]) -> tuple[_Rows, ...]:
        """A window of the grid as one of this field."""
        axes = zip(window[len(window) - field.ndim :], field.chunks, strict=True)
        return tuple(rows if len(chunks) > 1 else ((0, chunks[0]),) for rows, chunks in axes)


def _length(rows: _Rows) -> int:
    return sum(stop - start for start, stop in rows)


def _affordable_steps(grid: _Grid, halos: dict[int, _core.Halo]) -> int:
    def share(axis: int) -> float:
        neighbours = min(2, len(grid.chunks[axis]) - 1)
        return neighbours * (halos[axis].depth(2) - halos[axis].depth(1)) / max(grid.chunks[axis])

    growth = sum(map(share, halos))
    return max(1, int(_EXTRA_WORK / max(growth, _EXTRA_WORK / _MOST_STEPS_PER_EXCHANGE)))


def _check_repeats(step: Step, grid: _Grid, steps: int, first: _core.Stencil) -> None:
    """Each task starts the step afresh, so every call must do the same. A counter may show only in the last one."""
    expected = first.fingerprint()
    for _ in range(max(1, steps - 1)):
        if _record(step, grid.fields).fingerprint() != expected:
            raise ValueError("the step differs from one call to the next, as one that counts or draws numbers does")


def _check_windows(frozen: bytes, grid: _Grid, windows: list[list[_Rows]], whole: _core.Stencil) -> None:
    """The step must do to every size of window just what it does to the whole."""
    expected = whole.fingerprint()
    for window in itertools.product(*({_length(rows): rows for rows in axis}.values() for axis in windows)):
        shapes = [tuple(map(_length, grid.restrict(field, window))) for field in grid.fields]
        try:
            if _record(Step(frozen), grid.fields, shapes).fingerprint() == expected:
                continue
            cause = None
        except (ValueError, IndexError) as error:
            cause = error
        raise ValueError(
            f"the step depends on the size of its arrays: it does something else to a part of shape {shapes[0]}; "
            "work out spacings outside it, and pass in any array that has the grid's shape"
        ) from cause


class _Graph:
    """One task for each chunk in each round. Halos are cut where their chunks lie, so that only they travel."""

    def __init__(self, step: bytes, grid: _Grid, windows: list[list[_Rows]], changes: list[Any], token: str) -> None:
        self._step, self._grid, self._windows, self._changes = step, grid, windows, changes
        self._changing = [number for number, dtype in enumerate(changes) if dtype is not None]
        self._tasks: dict[_Key, Any] = {}
        self._token = token

    def build(self, steps: int, stride: int) -> list[Any]:
        grid, turn = self._grid, 0
        blocks = list(itertools.product(*(range(len(chunks)) for chunks in grid.chunks)))
        for turn, done in enumerate(range(0, steps, stride)):
            for block in blocks:
                self._add_round(turn, block, min(stride, steps - done))
        rounds = HighLevelGraph.from_collections(f"stencil-{self._token}", self._tasks, grid.fields)
        results = list(grid.fields)
        for slot, number in enumerate(self._changing):
            field, name = grid.fields[number], f"stepped-{number}-{self._token}"
            picks = {
                (name, *block[len(block) - field.ndim :]): (operator.getitem, self._key("stencil", turn, *block), slot)
                for block in blocks
            }
            needs = {**rounds.dependencies, name: {f"stencil-{self._token}"}}
            graph = HighLevelGraph({**rounds.layers, name: picks}, needs)
            meta = field._meta.astype(self._changes[number])
            results[number] = dask.array.Array(graph, name, field.chunks, meta=meta)
        return results

    def _key(self, name: str, *numbers: int) -> _Key:
        return (f"{name}-{self._token}", *numbers)

    def _add_round(self, turn: int, block: tuple[int, ...], steps: int) -> None:
        grid, keep, arguments = self._grid, [], []
        window = [windows[index] for windows, index in zip(self._windows, block, strict=True)]
        for rows, starts, index in zip(window, grid.starts, block, strict=True):
            first = sum(min(stop, starts[index]) - start for start, stop in rows if start < starts[index])
            keep.append(slice(first, first + starts[index + 1] - starts[index]) if len(starts) > 2 else slice(None))
        for number in range(len(grid.fields)):
            if number in self._changing:
                arguments.append(self._assembly(number, turn, block, window))
            else:
                arguments.append(self._key("window", number, *block))
                if turn == 0:
                    self._tasks[arguments[-1]] = self._assembly(number, turn, block, window)
        work = partial(advance, self._step, steps, self._changing, tuple(keep))
        self._tasks[self._key("stencil", turn, *block)] = (work, *arguments)

    def _assembly(self, number: int, turn: int, block: tuple[int, ...], window: list[_Rows]) -> tuple[Any, ...]:
        """The task that puts a field's window together, as it is at the start of a round."""
        field, places = self._grid.fields[number], []
        pieces: list[tuple[Any, ...]] = []
        rows, skipped = self._grid.restrict(field, window), len(block) - field.ndim
        starts = [cached_cumsum(chunks, initial_zero=True) for chunks in field.chunks]
        slot = self._changing.index(number) if turn > 0 else None
        for parts in itertools.product(*map(_pieces, rows, starts)):
            index, taken, place = zip(*parts, strict=True) if parts else ((), (), ())
            source = self._key("stencil", turn - 1, *block[:skipped], *index) if turn > 0 else (field.name, *index)
            piece: tuple[Any, ...] = (partial(cut, slot, taken), source)
            if index != block[skipped:]:
                key = self._key("halo", turn, number, len(pieces), *block)
                self._tasks[key], piece = piece, key
            places.append(place)
            pieces.append(piece)
        return (partial(assemble, tuple(map(_length, rows)), places), *pieces)


def _pieces(rows: _Rows, starts: Sequence[int]) -> Iterator[tuple[int, slice, slice]]:
    """Along one axis: each chunk that has some of these rows, which of its own they are, and their place among them."""
    place = 0
    for start, stop in rows:
        while start < stop:
            index = bisect_right(starts, start) - 1
            count, first = min(stop, starts[index + 1]) - start, start - starts[index]
            yield index, slice(first, first + count), slice(place, place + count)
            start, place = start + count, place + count
