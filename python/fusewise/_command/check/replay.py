"""Runs one operation in the engine and in NumPy, on the same inputs."""

import dataclasses
import os
import threading
import warnings
import weakref
from collections.abc import Callable
from types import EllipsisType, NoneType
from typing import Any, NamedTuple

import numpy

from fusewise import _core
from fusewise._command.check import agreement
from fusewise._command.check.calls import Call, arrays_in, is_plain

# These act on a file, or on an array's description.
_UNREPEATABLE = {"tofile", "dump", "resize", "setflags"}
_BASIC_INDICES = (slice, NoneType, EllipsisType, numpy.integer)
# Each operation of a chain computes the whole chain before it again.
_LONGEST_CHAIN = 12


class _Twin(NamedTuple):
    """The computed and checked equal of an array that the program holds uncomputed."""

    pending: "weakref.ref[_core.Array]"
    computed: _core.Array
    chain: int


def _values(array: Any) -> Any:
    if isinstance(array, list | tuple):
        return [_values(item) for item in array]
    if not isinstance(array, _core.Value):
        return array
    return _core.peek(array) if isinstance(array, _core.Array) else _core.peek(array)[()]


def _copied(array: Any) -> Any:
    return array.copy(order="K") if isinstance(array, numpy.ndarray) else array


def _owner(array: Any) -> object:
    return array if array.base is None else array.base


def _fallbacks() -> int:
    return _core.stats()["fallbacks"]


def _in_numpy(call: Call) -> Any:
    """NumPy's result, or its exception."""
    try:
        return call.function(*call.args, **call.kwargs)
    except MemoryError:
        raise
    except Exception as error:
        return error


def _written_in_numpy(call: Call) -> Any:
    """What NumPy leaves in copies of the call's targets, or its exception."""
    copies = {id(target): _copied(target) for target in call.targets()}
    outcome = _in_numpy(call.mapped(lambda array: copies.get(id(array), array)))
    return outcome if isinstance(outcome, Exception) else list(copies.values())


def _region(call: Call) -> tuple[Any, ...] | None:
    """For an assignment with a basic index, the index that views what it writes."""
    if call.name != "setitem":
        return None
    key = call.args[1] if type(call.args[1]) is tuple else (call.args[1],)
    if not all(type(part) is int or isinstance(part, _BASIC_INDICES) for part in key):
        return None
    return key if any(part is ... for part in key) else (*key, ...)


class Checker:
    """Compares operations until one differs, and then passes its description to `report`.

    Reading a result would end its fusion with what follows. So an operation with a lazy result is recorded twice: one
    result is computed and compared, and the program goes on with the other, uncomputed. The next operation is then
    fused with it in the engine, while NumPy is given the twin's values.
    """

    def __init__(self, report: Callable[[str], None]) -> None:
        self.count = 0
        self._report = report
        self._twins: dict[int, _Twin] = {}
        self._is_done = False
        self._reset_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset_lock)
        warnings.filterwarnings("ignore", module=__name__)

    def _reset_lock(self) -> None:
        # No other thread may write an operation's inputs between its two runs.
        self._lock = threading.RLock()
        self._is_busy = False

    def run(self, in_engine: Callable[[], Any], call: Call) -> Any:
        is_random = isinstance(getattr(call.function, "__self__", None), numpy.random.RandomState)
        if (
            self._is_done
            or is_random
            or call.name in _UNREPEATABLE
            or not is_plain([call.args, [*call.kwargs.values()]])
        ):
            self._twins.clear()
            return in_engine()
        with self._lock:
            if self._is_busy:
                return in_engine()
            self._is_busy = True
            try:
                return (self._run_writing if call.targets() else self._run_reading)(in_engine, call)
            finally:
                self._is_busy = False

    def _twin(self, array: Any) -> _Twin | None:
        twin = self._twins.get(id(array))
        # Other code can write an array only once it is computed, but can give it another shape or dtype before.
        if twin is None or _core.is_ready(array):
            return None
        return twin if (array.shape, array.dtype) == (twin.computed.shape, twin.computed.dtype) else None

    def _input(self, array: Any) -> Any:
        return _values(twin.computed if (twin := self._twin(array)) else array)

    def _judge(self, call: Call, ours: Any, repeat: Callable[[Call], Any]) -> None:
        with numpy.errstate(all="ignore"):
            self._conclude(call, agreement.difference(call, ours, repeat(call), repeat))

    def _conclude(self, call: Call, difference: str | None) -> None:
        self.count += 1
        if difference is not None:
            self._is_done = True
            self._report(f"{call}: {difference}")

    def _run_reading(self, in_engine: Callable[[], Any], call: Call) -> Any:
        before, arguments = _fallbacks(), call.arrays()
        try:
            result = in_engine()
        except Exception as error:
            if _fallbacks() == before and any(isinstance(array, _core.Value) for array in arguments):
                self._judge(call.mapped(self._input), error, _in_numpy)
            raise
        is_ours = any(isinstance(array, _core.Value) for array in [*arguments, *arrays_in(result)])
        # Either of the last two may have written an argument in a way that `targets` does not know.
        if _fallbacks() != before or not is_ours or result is None or any(result is array for array in arguments):
            self._twins.clear()
            return result
        if result is NotImplemented:
            return result

        is_lazy = type(result) is _core.Array and result.base is None and not _core.is_ready(result)
        chain = 1 + max((twin.chain for twin in map(self._twin, arguments) if twin), default=0)
        # The result is computed before the inputs are read, so that it is fused with those that are pending.
        ours = _values(result)
        lent = call.mapped(self._input)
        with numpy.errstate(all="ignore"):
            theirs = _in_numpy(lent)
            difference = agreement.difference(lent, ours, theirs, _in_numpy)
        self._conclude(lent, difference or _aliasing_difference(result, arguments, theirs, lent.arrays()))
        if not is_lazy or chain > _LONGEST_CHAIN or not agreement.is_reproducible(call):
            return result
        pending = in_engine()
        key = id(pending)
        self._twins[key] = _Twin(weakref.ref(pending, lambda _: self._twins.pop(key, None)), result, chain)
        return pending

    def _run_writing(self, in_engine: Callable[[], Any], call: Call) -> Any:
        targets, region = list({id(target): target for target in call.targets()}.values()), _region(call)
        lent = self._snapshot(call, region) if all(_is_writable(target) for target in targets) else None
        self._twins.clear()
        before = _fallbacks()
        try:
            result = in_engine()
        except Exception as error:
            if lent and _fallbacks() == before:
                self._judge(lent, error, _written_in_numpy)
            raise
        if lent and _fallbacks() == before and result is not NotImplemented:
            written = [_values(target)[region or ...] for target in targets]
            self._judge(lent, written, _written_in_numpy)
        return result

    def _snapshot(self, call: Call, region: tuple[Any, ...] | None) -> Call | None:
        """The call on copies of its inputs. An assignment is narrowed to its region, unless its index is bad."""
        copies: dict[int, Any] = {}

        def copy(array: Any) -> Any:
            if id(array) not in copies:
                copies[id(array)] = _copied(self._input(array))
            return copies[id(array)]

        if region is None:
            return call.mapped(copy)
        try:
            part = self._input(call.args[0])[region]
        except (IndexError, TypeError, ValueError):
            return None
        return dataclasses.replace(call, args=(part, (), call.args[2])).mapped(copy)


def _is_writable(target: Any) -> bool:
    return isinstance(target, _core.Array | numpy.ndarray) and bool(target.flags.writeable)


def _aliasing_difference(result: Any, arguments: list[Any], theirs: Any, their_arguments: list[Any]) -> str | None:
    if type(result) is not _core.Array or type(theirs) is not numpy.ndarray or theirs.size == 0:
        return None
    # A lazy scalar is given to NumPy as a scalar, and so is missing from its arrays.
    arguments = [argument for argument in arguments if type(argument) is not _core.LazyScalar]
    pairs = [pair for pair in zip(arguments, their_arguments, strict=True) if type(pair[0]) is _core.Array]
    is_view = any(_owner(result) is _owner(argument) for argument, _ in pairs)
    if is_view == any(numpy.may_share_memory(theirs, lent) for _, lent in pairs):
        return None
    return "the result is a view, but NumPy's is a copy" if is_view else "the result is a copy, but NumPy's is a view"
