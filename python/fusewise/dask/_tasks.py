"""What a stencil's tasks run on the workers. None of them changes its arguments, so any can be run again."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy

from fusewise import _core, _worker
from fusewise.dask._chunks import own

_empty = _core.wrap(numpy.empty)


def freeze(function: Callable[..., Any], arguments: Sequence[Any]) -> bytes:
    """A user's function with the variables and arrays that it uses, as they are now. They may change before it runs."""
    if not callable(function):
        raise TypeError(f"the step must be a function, and come before the arrays, not a {type(function).__name__}")
    # As arrays, Python's numbers would widen the fields that they meet.
    numbers = {place: it for place, it in enumerate(arguments) if type(it) in (bool, int, float, complex)}
    try:
        return bytes(cloudpickle.dumps((function, numbers)))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(f"the step and all that it uses must pickle, in order to reach the workers: {error}") from error


class Step:
    """A copy of a frozen function, as one that gives the next value of every field."""

    def __init__(self, frozen: bytes) -> None:
        self._function, self._numbers = pickle.loads(frozen)
        self._returned: int | slice = 0

    def __call__(self, *fields: Any) -> list[Any]:
        arguments = [self._numbers.get(place, field) for place, field in enumerate(fields)]
        results = self._function(*arguments)
        if results is None:
            results, self._returned = arguments, 0 if len(fields) == 1 else slice(None)
        elif isinstance(results, tuple | list):
            self._returned = slice(len(results))
        else:
            results = [results]
        results = [*results, *arguments[len(results) :]]
        for place, number in self._numbers.items():
            if results[place] is not number:
                raise ValueError(f"the step changes the number {number}; call stencil once for each value of it")
            results[place] = fields[place]
        # A copy moves no element, and keeps two fields from becoming views of each other.
        return [it.copy() if type(it) is _core.Array else it for it in results]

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


def advance(
    frozen: bytes, steps: int, changing: Sequence[int], keep: tuple[slice, ...], *windows: Any
) -> tuple[Any, ...]:
    """Steps the windows, and gives the part that is still right of each one that changes."""
    _worker.join()
    _core.evaluate(windows)
    step, fields = Step(frozen), [window.copy() for window in windows]
    for _ in range(steps):
        fields = step(*fields)
    fields = [own(fields[number]) for number in changing]
    results = tuple(cut(None, keep[len(keep) - field.ndim :], field) for field in fields)
    _core.evaluate(results)
    return results
