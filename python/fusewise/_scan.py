"""`scan`, whose loop runs inside the kernel, and `associative_scan`, whose depth is logarithmic."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy
from numpy.typing import ArrayLike

import fusewise
from fusewise import _core
from fusewise._traced import Reduced, Traced, not_a_list

_Step = Callable[[Any, Any], tuple[Any, Any]]
_Schedule = Literal["blocks", "threads"] | None


def _leaves(nest: Any) -> list[Any]:
    """What is in some tuples and dicts. A list is an array."""
    if isinstance(nest, tuple | dict):
        items = [nest[key] for key in sorted(nest)] if isinstance(nest, dict) else nest
        return [leaf for item in items for leaf in _leaves(item)]
    return [] if nest is None else [nest]


def _nested(like: Any, leaves: Iterable[Any]) -> Any:
    """The same tuples and dicts, round other leaves."""
    rest: Iterator[Any] = iter(leaves)
    if isinstance(like, dict):
        filled = {key: _nested(like[key], rest) for key in sorted(like)}
        return {key: filled[key] for key in like}
    if isinstance(like, tuple):
        return getattr(type(like), "_make", tuple)([_nested(item, rest) for item in like])
    return None if like is None else next(rest)


def _alike(nest: Any, like: Any, complaint: str) -> list[Any]:
    """The leaves of a nest that must be built as another is."""
    ours, theirs = (_nested(each, [...] * len(_leaves(each))) for each in (like, nest))
    if ours != theirs:
        raise TypeError(f"{complaint} {theirs}, in place of {ours}".replace("Ellipsis", "array"))
    return _leaves(nest)


def _symbol(trace: _core.StepTrace, value: Any, like: Traced | None = None) -> _core.Symbol:
    """A Python number takes the dtype of the state that it replaces, if it can."""
    if isinstance(value, Reduced):
        value.misused()
    if isinstance(value, Traced):
        return value.symbol
    if isinstance(value, list) and any(isinstance(item, Traced | Reduced) for item in value):
        not_a_list()
    if like is not None and type(value) in (bool, int, float, complex):
        return trace.convert(value, numpy.result_type(like.dtype, value))
    array = fusewise.asarray(value)
    return trace.convert(array, array.dtype)


def _add_rule(scan: _core.Scan, step: _Step, init: Any, xs: Any, rows: list[Any]) -> Any:
    """Traces a step, and gives its outputs."""
    trace, state, inputs = scan.trace(rows)
    result: object = step(_nested(init, map(Traced, state)), _nested(xs, map(Traced, inputs)))
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError("scan: a step must return a pair: the next state, and its outputs or None")
    parts = _alike(result[0], init, "scan: the step gives a state of the form")
    outputs = [
        (y.symbol, y.reduction) if isinstance(y, Reduced) else (_symbol(trace, y), None) for y in _leaves(result[1])
    ]
    scan.adopt(trace, [_symbol(trace, part, Traced(old)) for part, old in zip(parts, state, strict=True)], outputs)
    return result[1]


def _count_steps(arrays: list[Any], length: int | None) -> int:
    if any(array.ndim == 0 for array in arrays):
        raise ValueError("scan: each of xs needs a first axis, with a row for each step")
    lengths = {len(array) for array in arrays} | (set() if length is None else {operator.index(length)})
    if len(lengths) != 1 or min(lengths) < 0:
        found = " and ".join(map(str, sorted(lengths))) or "nothing"
        raise ValueError(f"scan: xs, which and length must give one number of steps, from zero up, but give {found}")
    return lengths.pop()


def _prepare(
    step: _Step | Sequence[_Step], init: Any, xs: Any, length: int | None, reverse: bool, which: ArrayLike | None
) -> tuple[_core.Scan, list[Any]]:
    """The scan, and what each of its functions gave as outputs."""
    if callable(step) != (which is None):
        raise TypeError("scan: give one function, or else a list of them and `which`")
    scan = _core.Scan([fusewise.asarray(part) for part in _leaves(init)])
    inputs, order = [fusewise.asarray(x) for x in _leaves(xs)], slice(None, None, -1 if reverse else 1)
    if callable(step):
        scan.follow([0], [_count_steps(inputs, length)])
        return scan, [_add_rule(scan, step, init, xs, [x[order] for x in inputs])]
    rules = numpy.array(which)
    _count_steps([*inputs, rules], length)
    if rules.ndim != 1 or (
        rules.size and (rules.dtype.kind not in "biu" or rules.min() < 0 or rules.max() >= len(step))
    ):
        raise ValueError(f"scan: `which` must hold an integer from 0 to {len(step) - 1} for each step")
    course = rules.astype(numpy.intp)[order]
    starts = numpy.flatnonzero(numpy.diff(course, prepend=-1))
    scan.follow(course[starts].tolist(), numpy.diff(starts, append=len(course)).tolist())
    rows = ([x[numpy.flatnonzero(rules == rule)[order]] for x in inputs] for rule in range(len(step)))
    return scan, [_add_rule(scan, function, init, xs, own) for function, own in zip(step, rows, strict=True)]


def scan(
    step: _Step | Sequence[_Step],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    *,
    reverse: bool = False,
    which: ArrayLike | None = None,
    schedule: _Schedule = None,
) -> tuple[Any, Any]:
    """Runs `state, y = step(state, x)` for each row `x` of `xs`, in one kernel. Gives the last state and the `y`s.

    `step` is called once, on traced values, and must be element-wise. It may use any array that broadcasts to the
    state. A `y` may be `None`, a value, or a value's `sum`, `min`, `max`, `mean`, `any` or `all`. The state, `xs` and
    `y` may be tuples and dicts of arrays. With no `xs`, give a `length`. `reverse` goes from the last row to the first.

    With a list of functions, step `t` follows `step[which[t]]`, and the outputs are a list, with those of each function
    at its own steps. `schedule` forces "blocks" on the CPU or "threads" on a device.
    """
    prepared, traced = _prepare(step, init, xs, length, reverse, which)
    state, outputs = prepared.run(schedule)

    def finished(y: Any, rows: Any) -> Any:
        rows = rows[::-1].copy() if reverse else rows
        return rows / y.divisor if isinstance(y, Reduced) and y.divisor is not None else rows

    ys = [_nested(y, map(finished, _leaves(y), rows)) for y, rows in zip(traced, outputs, strict=True)]
    return _nested(init, state), ys[0] if which is None else ys


def explain_scan(
    step: _Step | Sequence[_Step],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    *,
    reverse: bool = False,
    which: ArrayLike | None = None,
    schedule: _Schedule = None,
) -> _core.ScanExplanation:
    """Says where and how `scan` would run with these arguments, and how long that would take. Nothing is run."""
    return _prepare(step, init, xs, length, reverse, which)[0].explain(schedule)


def associative_scan(combine: Callable[[Any, Any], Any], items: Any, *, reverse: bool = False, axis: int = 0) -> Any:
    """The running results of `combine(earlier, later)` along an axis, in logarithmic depth.

    `items` is an array, or tuples and dicts of them. `combine` must be associative. It is given many pairs at once, as
    ordinary arrays that keep the axis, and so may use any function. `reverse` runs from the last item to the first.
    """

    def on_leaves(earlier: list[Any], later: list[Any]) -> list[Any]:
        return _alike(combine(_nested(items, earlier), _nested(items, later)), items, "associative_scan: combine gives")

    def in_order(arrays: Iterable[Any]) -> list[Any]:
        return [fusewise.flip(array, axis) if reverse else array for array in arrays]

    arrays = in_order(fusewise.asarray(leaf) for leaf in _leaves(items))
    return _nested(items, in_order(_core.associative_scan(on_leaves, arrays, axis)))
