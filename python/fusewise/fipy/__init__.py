"""Runs FiPy's steps on the engine: `install()` for a script as it stands, or one of the solver classes here.

FiPy itself is imported only when one of these is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

from fusewise.fipy._patching import install, is_installed, uninstall

if TYPE_CHECKING:
    from fusewise.fipy._preconditioners import ILUPreconditioner, JacobiPreconditioner
    from fusewise.fipy._solvers import LinearBicgstabSolver, LinearCGSolver, LinearGMRESSolver, LinearPCGSolver

__all__ = [
    "ILUPreconditioner",
    "JacobiPreconditioner",
    "LinearBicgstabSolver",
    "LinearCGSolver",
    "LinearGMRESSolver",
    "LinearPCGSolver",
    "install",
    "is_installed",
    "uninstall",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "_solvers" if name.endswith("Solver") else "_preconditioners"
    return getattr(importlib.import_module(f"{__name__}.{home}"), name)
