"""Puts our functions in the places of FiPy's, and takes them out again."""

import importlib
import threading
import warnings
from typing import Any

from fusewise import sparse

Replacement = tuple[Any, str, Any]
"""A class or a module of FiPy's, the name of an attribute, and what takes its place."""

TESTED_VERSIONS = ("4.0.3",)

# Each lists its own `REPLACEMENTS`, and takes note of the originals as it is imported.
_MODULES = ("_intake", "_grids", "_variables", "_terms", "_constraints", "_solvers", "_factors")

_ABSENT = object()
_lock = threading.RLock()
_originals: list[Replacement] | None = None


def is_tested() -> bool:
    return getattr(importlib.import_module("fipy"), "__version__", None) in TESTED_VERSIONS


def is_installed() -> bool:
    """Whether `install()` is in force."""
    return _originals is not None


def install() -> None:
    """Makes FiPy use the engine, for objects that exist already and for later ones. A second call does nothing.

    A version of FiPy that has not been tested gets the Krylov solvers only, with a warning.
    """
    global _originals
    with _lock:
        if _originals is not None:
            return
        if is_tested():
            modules = [importlib.import_module(f"{__package__}.{name}") for name in _MODULES]
            replacements = [replacement for module in modules for replacement in module.REPLACEMENTS]
        else:
            replacements = _solvers_only()
            version = getattr(importlib.import_module("fipy"), "__version__", "of unknown version")
            outcome = "only its Krylov solvers are replaced" if replacements else "nothing is replaced"
            message = f"fusewise is tested with FiPy {', '.join(TESTED_VERSIONS)}, not {version}: {outcome}"
            warnings.warn(message, UserWarning, stacklevel=2)
        _originals = [(owner, name, vars(owner).get(name, _ABSENT)) for owner, name, _ in replacements]
        for owner, name, ours in replacements:
            setattr(owner, name, ours)


def uninstall() -> None:
    """Restores FiPy. Meshes, variables and equations that were used meanwhile stay valid."""
    global _originals
    with _lock:
        for owner, name, original in _originals or ():
            if original is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
        _originals = None


def _solvers_only() -> list[Replacement]:
    """The narrowest seam: the SciPy function that each solver class calls."""
    try:
        suite = importlib.import_module("fipy.solvers.scipy")
    except ImportError:
        return []
    methods = {"LinearCGSolver": sparse.cg, "LinearBicgstabSolver": sparse.bicgstab, "LinearGMRESSolver": sparse.gmres}
    found = [(getattr(suite, name, None), method) for name, method in methods.items()]
    return [(solver, "solveFnc", staticmethod(method)) for solver, method in found if hasattr(solver, "solveFnc")]
