"""Walks a tree of FiPy's Variables, recording the work of those that have a formula, so that it runs fused.

The tree, and the rules for when a Variable is stale and whether its value is kept, are FiPy's. Inputs are read in
FiPy's order, since a read can make other Variables stale. All that changes is when the arithmetic runs.
"""

from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

import numpy
from fipy.variables.variable import Variable

import fusewise
from fusewise import _core
from fusewise.fipy._arrays import Values, is_lazy

Formula = Callable[["Evaluation", Any], Any]
"""Gives a Variable's value before constraints, or `NotImplemented` to leave that to FiPy."""

_stock_value = Variable._getValue


def stock_value(variable: Any) -> Any:
    """FiPy's own reading. It reads each constraint's mask three times in a row, so those are kept meanwhile."""
    if not variable.constraints or is_due(variable):
        return _stock_value(variable)
    masks = [entry.where for entry in variable.constraints if hasattr(entry.where, "op")]
    fleeting = [mask for mask in masks if not mask._isCached() and not mask._cached]
    for mask in fleeting:
        mask._cached, mask._value = True, None
    try:
        return _stock_value(variable)
    finally:
        for mask in fleeting:
            mask._cached, mask._value = False, None


def is_due(variable: Any) -> bool:
    return bool(variable.stale or variable._value is None or not variable._isCached())


class Evaluation:
    """Within a `with` block, values may be lazy. By its end every Variable that keeps a value has an ndarray."""

    def __init__(self, formula_of: Callable[[Any], Formula | None], root: Any = None) -> None:
        self._formula_of = formula_of
        self.root = root
        """The Variable whose value goes straight back to FiPy, if there is one."""
        self.is_summing = False
        """Whether values reach a sum over faces by arithmetic alone, to which their dtype is all one."""
        self.vanishing: dict[Any, bool] = {}
        self._unstored: dict[int, tuple[Any, Values]] = {}
        self._borrowed: dict[int, tuple[Any, Values]] = {}
        self._reading: _core.Reading | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if kind is None:
                self.store()
        finally:
            for variable, _ in self._unstored.values():
                variable._markStale()
            self._unstored.clear()
            self._give_back()

    def value(self, variable: Any) -> Any:
        """What `variable.value` is, perhaps lazily."""
        if not variable.stale and (unstored := self._unstored.get(id(variable))):
            return unstored[1]
        due = is_due(variable)
        formula = self._formula_of(variable) if due else None
        if formula is None:
            if (self._unstored or self._borrowed) and (
                variable.constraints or (due and type(variable)._calcValue is not Variable._calcValue)
            ):
                self._make_way()
            return variable.value

        self._unstored.pop(id(variable), None)
        was_summing, self.is_summing = self.is_summing, self.is_summing and not variable._isCached()
        result = formula(self, variable)
        self.is_summing = was_summing
        if result is NotImplemented:
            self._make_way()
            return stock_value(variable)
        is_kept = variable._isCached()
        if is_kept and not is_lazy(result):
            variable._setValueInternal(value=result)
        else:
            variable._value = None
            if is_kept:
                self._unstored[id(variable)] = variable, result
        variable._markFresh()
        if variable.constraints:
            self._make_way()
            return stock_value(variable)
        return result

    def lazy(self, values: Values) -> Values:
        """As one of our arrays. An ndarray is read in place, until code that is not ours may write to it."""
        if type(values) is not numpy.ndarray or values.ndim == 0:
            return values
        if id(values) not in self._borrowed:
            self._reading, view = self._reading or _core.Reading(), values.view()
            view.flags.writeable = False
            ours = self._reading.borrow(view)
            self._borrowed[id(values)] = values, fusewise.array(values) if ours is None else ours
        return self._borrowed[id(values)][1]

    def _give_back(self) -> None:
        self._borrowed.clear()
        if self._reading is not None:
            self._reading.end()

    def _make_way(self) -> None:
        """For code that is not ours, which may read any Variable or write to it."""
        self.store()
        self._give_back()

    def store(self, *others: Any) -> None:
        """Computes the values that Variables keep, together with any others."""
        lazy = [values for values in (*others, *(values for _, values in self._unstored.values())) if is_lazy(values)]
        if lazy:
            fusewise.evaluate(*lazy)
        for variable, values in self._unstored.values():
            variable._value = numpy.asarray(values)
        self._unstored.clear()

    def computed(self, *values: Any) -> list[Any]:
        """As FiPy would have them."""
        self.store(*values)
        return [numpy.asarray(entry) if is_lazy(entry) else entry for entry in values]
