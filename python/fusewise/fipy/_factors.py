"""Saves SuperLU from factorising again a matrix that has not changed since its equation's last solve."""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy
from fipy.solvers.scipy import linearLUSolver
from fipy.solvers.scipy.preconditioners import iluPreconditioner

from fusewise.fipy._patching import Replacement

_stock_solve = linearLUSolver.LinearLUSolver._solve_


@dataclass
class _Last:
    call: tuple[Any, ...]
    lines: list[Any]
    factors: Any = None
    """Held only once the matrix has come twice, since they can be many times its size."""


# By the matrix object that an equation keeps from step to step.
_last: weakref.WeakKeyDictionary[Any, _Last] = weakref.WeakKeyDictionary()
_owner: ContextVar[Any] = ContextVar("owner", default=None)


@contextlib.contextmanager
def solving_for(solver: Any) -> Iterator[None]:
    token = _owner.set(getattr(solver, "matrix", None))
    try:
        yield
    finally:
        _owner.reset(token)


def _remembering(factorise: Callable[..., Any]) -> Callable[..., Any]:
    def factors_of(matrix: Any, **options: Any) -> Any:
        if (owner := _owner.get()) is None:
            return factorise(matrix, **options)
        call, lines = (factorise, matrix.shape, options), [matrix.data, matrix.indices, matrix.indptr]
        last = _last.get(owner)
        if last is None or last.call != call or not all(map(numpy.array_equal, lines, last.lines)):
            last = _last[owner] = _Last(call, [line.copy() for line in lines])
            return factorise(matrix, **options)
        if last.factors is None:
            last.factors = factorise(matrix, **options)
        return last.factors

    return factors_of


def _solve_directly(solver: Any, L: Any, x: Any, b: Any) -> Any:
    with solving_for(solver):
        return _stock_solve(solver, L, x, b)


REPLACEMENTS: list[Replacement] = [
    (linearLUSolver.LinearLUSolver, "_solve_", _solve_directly),
    (linearLUSolver, "splu", _remembering(linearLUSolver.splu)),
    (iluPreconditioner, "spilu", _remembering(iluPreconditioner.spilu)),
]
