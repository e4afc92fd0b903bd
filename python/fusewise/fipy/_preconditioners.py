"""FiPy's preconditioners, as operators for the engine's solvers."""

import contextlib
from typing import Any

import numpy
import scipy.sparse.linalg
from fipy.solvers.scipy import preconditioners
from fipy.solvers.scipy.preconditioners.scipyPreconditioner import ScipyPreconditioner

from fusewise import sparse
from fusewise.fipy._matrix import to_scipy


class JacobiPreconditioner(preconditioners.JacobiPreconditioner):
    """Division by the main diagonal, inside the solver's kernels. FiPy's own is run in the same way."""


class ILUPreconditioner(ScipyPreconditioner):
    """Incomplete LU with no fill. It is weaker than FiPy's, which is SuperLU's, but far cheaper, and it suits CG."""

    def _applyToMatrix(self, matrix: Any) -> tuple[Any, Any]:
        return sparse.ilu(matrix), matrix


def approximate_inverse(preconditioner: Any, matrix: sparse.Matrix) -> Any:
    if preconditioner is None:
        return None
    if type(preconditioner) is ILUPreconditioner:
        return sparse.ilu(matrix)
    if type(preconditioner) in (JacobiPreconditioner, preconditioners.JacobiPreconditioner):
        # With a zero on the diagonal, FiPy's gives NaNs, and the solve reports those.
        with contextlib.suppress(ValueError):
            return sparse.jacobi(matrix)
    inverse = scipy.sparse.linalg.aslinearoperator(preconditioner._applyToMatrix(to_scipy(matrix))[0])
    return lambda vector: inverse.matvec(numpy.asarray(vector))
