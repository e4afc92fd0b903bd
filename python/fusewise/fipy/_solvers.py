"""FiPy's Krylov solvers on the engine. Their arguments, criteria and reports are those of its SciPy suite."""

import logging
import math
from typing import Any

import numpy
import scipy.sparse.linalg
from fipy.solvers import scipy as suite
from fipy.solvers.scipy.scipyKrylovSolver import ScipyKrylovSolver
from fipy.solvers.scipy.scipySolver import ScipySolver
from fipy.terms import SolutionVariableNumberError
from fipy.tools.timer import Timer

import fusewise
from fusewise import sparse
from fusewise.fipy._convergence import report
from fusewise.fipy._factors import solving_for
from fusewise.fipy._matrix import MeshMatrix, is_in_parts
from fusewise.fipy._patching import Replacement, is_tested
from fusewise.fipy._preconditioners import approximate_inverse

_PAIRS = {
    scipy.sparse.linalg.cg: sparse.cg,
    scipy.sparse.linalg.bicgstab: sparse.bicgstab,
    scipy.sparse.linalg.gmres: sparse.gmres,
}
_METHODS: dict[Any, Any] = _PAIRS | {ours: ours for ours in _PAIRS.values()}


def _overrides(solver: Any, *names: str) -> bool:
    """Whether a script's own subclass has any of these, or with no names any private method. Those expect SciPy."""
    theirs = [kind for kind in type(solver).__mro__[:-1] if not kind.__module__.startswith(("fipy.", "fusewise."))]
    members = (name for kind in theirs for name in vars(kind))
    return any(name in names if names else name[0] == "_" and name[1:2] != "_" for name in members)


class _OnEngine:
    """What `install()` also gives to FiPy's own classes, which is why nothing here uses `super()`."""

    @property
    def _matrixClass(self) -> type:
        return MeshMatrix

    def _solve(self: Any) -> None:
        """Hands `_solve_` our matrix, with no copy for SciPy on the way."""
        var = self.var
        is_usual = is_in_parts(self.matrix) and var.mesh.communicator.Nproc == 1 and self.solveFnc in _METHODS
        if not is_usual or _overrides(self) or self._log.isEnabledFor(logging.DEBUG):
            ScipyKrylovSolver._solve(self)
            return
        guess = var.numericValue.ravel()
        if self.matrix._shape != (len(guess), len(guess)):
            raise SolutionVariableNumberError
        x = self._solve_(self.matrix.sparse(), guess, numpy.asarray(self.RHSvector))
        factor = var.unit.factor
        var.value = (x if factor == 1 else x / factor).reshape(var.shape)

    def _solve_(self: Any, L: Any, x: Any, b: Any) -> Any:
        if self.solveFnc not in _METHODS or _overrides(self, "_doSolve"):
            return ScipyKrylovSolver._solve_(self, L, x, b)
        scale, _ = self._adaptTolerance(L, x, b)
        # A criterion that is relative to something else divides by the norm of `b`, which may be zero or NaN.
        rtol = self.scale_tolerance(self.tolerance, scale)
        limits = {
            "rtol": 0.0 if math.isnan(rtol) else rtol,
            "atol": self.absolute_tolerance,
            "maxiter": self.iterations,
        }
        matrix, self.actualIterations = sparse.Matrix(L), 0

        self._log.debug("BEGIN precondition")
        with Timer() as timer, solving_for(self):
            inverse = approximate_inverse(self.preconditioner, matrix)
        self._log.debug("END precondition - %s ns", timer.elapsed)
        self._log.debug("BEGIN solve")
        with Timer() as timer:
            method = _METHODS[self.solveFnc]
            solution = method(matrix, fusewise.array(b), x, M=inverse, callback=self._countIterations, **limits)
        self._log.debug("END solve - %s ns", timer.elapsed)

        report(self, solution, scale)
        self.convergence.warn()
        # The last finite iterate would look like an answer.
        return numpy.full(len(b), numpy.nan) if solution.status == "not-finite" else numpy.asarray(solution.x)

    def _matrixNorm(self: Any, L: Any, x: Any, b: Any) -> Any:
        if isinstance(L, sparse.Matrix):
            return (abs(L) @ numpy.ones(len(x))).max()
        return ScipySolver._matrixNorm(self, L, x, b)

    def _residualVectorAndNorm(self: Any, L: Any, x: Any, b: Any) -> tuple[Any, Any]:
        if isinstance(L, sparse.Matrix):
            residual = L @ x - b
            return residual, self._rhsNorm(L, x, residual)
        return tuple(ScipySolver._residualVectorAndNorm(self, L, x, b))


class _FunctionOnly:
    """For a version of FiPy whose other seams are not known."""


_Base: Any = _OnEngine if is_tested() else _FunctionOnly


class LinearCGSolver(_Base, suite.LinearCGSolver):
    """Conjugate gradients, for a symmetric matrix that is definite."""

    solveFnc = staticmethod(sparse.cg)


class LinearBicgstabSolver(_Base, suite.LinearBicgstabSolver):
    """The stabilised biconjugate gradient method, for any matrix."""

    solveFnc = staticmethod(sparse.bicgstab)


class LinearGMRESSolver(_Base, suite.LinearGMRESSolver):
    """GMRES, restarted every 20 steps, for any matrix."""

    solveFnc = staticmethod(sparse.gmres)


LinearPCGSolver = LinearCGSolver

REPLACEMENTS: list[Replacement] = [
    (ScipySolver, "_matrixClass", vars(_OnEngine)["_matrixClass"]),
    *(
        (solver, name, vars(_OnEngine)[name])
        for solver in (suite.LinearCGSolver, suite.LinearBicgstabSolver, suite.LinearGMRESSolver)
        for name in ("_solve", "_solve_", "_matrixNorm", "_residualVectorAndNorm")
    ),
]
