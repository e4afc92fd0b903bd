"""What a stencil's tasks run on the workers. None of them changes its arguments, so any can be run again."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy

from fusewise import _core, _worker
from fusewise.dask._chunks import own

_empty = _core.wrap(numpy.empty)


class Step:
    """A user's function, as one that gives the next value of every field."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"the step must be a function, and come before the arrays, not a {type(function).__name__}")
        self.function = function
        self._returned: int | slice = 0

    def __call__(self, *fields: Any) -> list[Any]:
        results = self.function(*fields)
        if results is None:
            results, self._returned = fields, 0 if len(fields) == 1 else slice(None)
        elif isinstance(results, tuple | list):
            self._returned = slice(len(results))
        else:
            results = [results]
        # A copy moves no element, and keeps two fields from becoming views of each other.
        return [it.copy() if type(it) is _core.Array else it for it in (*results, *fields[len(results) :])]

    def as_returned(self, fields: Sequence[Any]) -> Any:
        """Those of the fields that the function returned when it was last called, in the same form."""
        return tuple(fields)[self._returned]


def cut(slot: int | None, taken: tuple[slice, ...], source: Any) -> Any:
    """Part of a chunk, which is `source` or that item of it. A small part is a copy, so that the chunk can be freed."""
    chunk = source if slot is None else source[slot]
    part = chunk[(*taken, ...)]
    return part if 2 * part.size > chunk.size else part.copy()


def assemble(shape: tuple[int, ...], places: Sequence[tuple[slice, ...]], *pieces: Any) -> Any:
    window = _empty(shape, pieces[0].dtype)
    for place, piece in zip(places, pieces, strict=True):
        window[place] = piece
    return window


def advance(step: Step, steps: int, changing: Sequence[int], keep: tuple[slice, ...], *windows: Any) -> tuple[Any, ...]:
    """Steps the windows, and gives the part that is still right of each one that changes."""
    _worker.join()
    _core.evaluate(windows)
    fields = [window.copy() for window in windows]
    for _ in range(steps):
        fields = step(*fields)
    fields = [own(fields[number]) for number in changing]
    results = tuple(cut(None, keep[len(keep) - field.ndim :], field) for field in fields)
    _core.evaluate(results)
    return results
