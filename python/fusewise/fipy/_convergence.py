"""How a solve ended, in FiPy's classes. An ending that SciPy has too keeps SciPy's class, name and code."""

from typing import Any

import numpy
from fipy.solvers import convergence
from fipy.solvers.scipy.scipyConvergence import SciPy_Convergence, SciPy_IterationDivergence

from fusewise.sparse import Solution


class StagnatedDivergence(convergence.StagnatedDivergence):
    """The residual stopped falling, above the tolerance."""

    suite, status_code, status_name = "fusewise", 2, "FUSEWISE_STAGNATED"


class NotFiniteDivergence(convergence.OutOfRangeDivergence):
    """The system holds a NaN or an infinity, or a product overflowed."""

    suite, status_code, status_name = "fusewise", -1, "FUSEWISE_NAN_OR_INF"


class IndefiniteDivergence(convergence.BreakdownDivergence):
    """Conjugate gradients failed on a matrix or a preconditioner that is not symmetric and definite."""

    suite, status_code, status_name = "fusewise", -2, "FUSEWISE_INDEFINITE"


class SingularDivergence(convergence.IllConditionedDivergence):
    """The matrix is singular, or nearly, and no solution was found."""

    suite, status_code, status_name = "fusewise", -3, "FUSEWISE_SINGULAR"


class BreakdownDivergence(convergence.BreakdownDivergence):
    """The method's recurrence divided by zero, or diverged."""

    suite, status_code, status_name = "fusewise", -10, "FUSEWISE_BREAKDOWN"


_CLASSES: dict[str, Any] = {
    "converged": SciPy_Convergence,
    "maxiter": SciPy_IterationDivergence,
    "stagnated": StagnatedDivergence,
    "not-finite": NotFiniteDivergence,
    "indefinite": IndefiniteDivergence,
    "singular": SingularDivergence,
    "breakdown": BreakdownDivergence,
}


def report(solver: Any, solution: Solution, tolerance_scale: float) -> None:
    kind = _CLASSES[solution.status]
    solver._setConvergence(
        suite=kind.suite,
        code=kind.status_code,
        actual_code=solution.info,
        iterations=solver.actualIterations,
        residual=numpy.float64(solution.residual),
        tolerance_scale=tolerance_scale,
        **({} if solution.status == "converged" else {"cause": solution.message}),
    )
