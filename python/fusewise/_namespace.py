"""Fills a module of this package with the names of its NumPy counterpart, each on first use."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

import numpy

from fusewise import _core

_DESCRIPTIVE = frozenset({"__version__", "__array_api_version__", "__array_namespace_info__"})

# Modules that NumPy lacks. Each is imported when it is first named, so that `import fusewise` does not wait for it.
_OWN_MODULES = frozenset({"fusewise.dask", "fusewise.fipy", "fusewise.model", "fusewise.mri", "fusewise.sparse"})


def _counterpart(name: str) -> str:
    return "numpy" + name.removeprefix("fusewise")


def _is_public(name: str) -> bool:
    return not name.startswith("__") or name in _DESCRIPTIVE


def mirror(name: str) -> None:
    """Gives the module every name that it lacks. Functions take and return our arrays; the rest are NumPy's own."""
    module = sys.modules[name]
    original = importlib.import_module(_counterpart(name))

    def resolve(attribute: str) -> object:
        if not _is_public(attribute):
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
        if f"{name}.{attribute}" in _OWN_MODULES:
            return importlib.import_module(f"{name}.{attribute}")
        value = getattr(original, attribute)
        if isinstance(value, ModuleType):
            if value.__name__.startswith("numpy.") and "._" not in value.__name__:
                value = importlib.import_module("fusewise" + value.__name__.removeprefix("numpy"))
        elif isinstance(value, numpy.ufunc) or inspect.isroutine(value):
            value = _core.wrap(value)
        setattr(module, attribute, value)
        return value

    names = getattr(original, "__all__", None) or [entry for entry in dir(original) if not entry.startswith("_")]
    exported = sorted({*names, *vars(module).get("__all__", ())})
    listed = sorted({*exported, *filter(_is_public, dir(original))})
    vars(module).update(__getattr__=resolve, __dir__=lambda: listed, __all__=exported)
    if hasattr(original, "__path__"):
        vars(module).setdefault("__path__", [])


class _SubmoduleFinder:
    """Makes `import fusewise.x` work for each public `numpy.x` that has no file here.

    It is a finder and a loader without descending from `importlib.abc`, which takes longer to import than the engine.
    """

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith("fusewise.") or "._" in name:
            return None
        try:
            original = importlib.util.find_spec(_counterpart(name))
        except ModuleNotFoundError:
            return None
        return None if original is None else ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        mirror(module.__name__)


def install_submodule_finder() -> None:
    sys.meta_path.append(_SubmoduleFinder())
