"""Gives fusewise to the user's own code when it imports numpy. `sys.modules` still holds NumPy, for all other code.

FiPy, which that would not speed up, gets `fusewise.fipy.install()` once it has been imported.
"""

import builtins
import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import fusewise
from fusewise._files import is_users_file


def is_users(module_globals: Mapping[str, object]) -> bool:
    """Whether these globals are the script's, or those of a module from a file that is not installed."""
    path = module_globals.get("__file__")
    is_script = module_globals.get("__name__") in ("__main__", "__mp_main__")
    return isinstance(path, str) and (is_script or is_users_file(path))


def _substitute(name: str, original: ModuleType, fromlist: Sequence[str] | None) -> ModuleType:
    """What stands for `original`, which is the result of importing `name` from NumPy."""
    ours = importlib.import_module("fusewise" + name.removeprefix("numpy"))
    if not fromlist:
        return fusewise
    if "*" not in fromlist:
        return ours
    # Our own names, such as `stats`, must not replace the script's.
    starred = ModuleType(name)
    names = getattr(original, "__all__", None) or [entry for entry in vars(original) if not entry.startswith("_")]
    vars(starred).update({entry: getattr(ours, entry) for entry in names}, __all__=names)
    return starred


def _has_imported_fipy(importer: Mapping[str, object] | None) -> bool:
    """Not while FiPy's modules or ours are importing one another. A script's own `fipy.py` is not FiPy."""
    is_inner = str((importer or {}).get("__name__")).partition(".")[0] in ("fipy", "fusewise")
    fipy = sys.modules.get("fipy")
    if is_inner or not hasattr(fipy, "TransientTerm") or not hasattr(fipy, "__version__"):
        return False
    # FiPy ends by importing itself with no globals, perhaps on behalf of one of our modules.
    ours = [module for name, module in sys.modules.copy().items() if name.startswith("fusewise.fipy.")]
    return not any(getattr(module.__spec__, "_initializing", False) for module in ours)


def redirect(repeat_in_child: Callable[[], object] | None = None) -> None:
    """Takes over the import statement. A process that `multiprocessing` starts calls `repeat_in_child` first."""
    import_as_usual = builtins.__import__
    waiting, awaiting_fipy = [repeat_in_child or redirect], [lambda: fusewise.fipy.install()]

    def import_module(
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        try:
            module = import_as_usual(name, globals, locals, fromlist, level)
        except BaseException as error:
            # A bare `raise` does not put this frame back.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        package = None if level else name.partition(".")[0]
        # C code passes a list, and the globals of whichever Python code called it.
        if package == "numpy" and type(fromlist) is not list and "._" not in name and globals and is_users(globals):
            return _substitute(name, module, fromlist)
        if package == "multiprocessing" and waiting and hasattr(sys.modules[package], "set_forkserver_preload"):
            _prepare_children(waiting.pop())
        if package == "fipy" and awaiting_fipy and _has_imported_fipy(globals):
            awaiting_fipy.pop()()
        return module

    # `warnings` passes over frames with such a file name when it looks for the line that imported a module.
    import_module.__code__ = import_module.__code__.replace(co_filename="<fusewise importlib._bootstrap>")
    builtins.__import__ = import_module


class _CalledWhenUnpickled:
    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function

    def __reduce__(self) -> tuple[Callable[[], object], tuple[()]]:
        return self._function, ()


def _prepare_children(set_up: Callable[[], object]) -> None:
    """A child that is not forked from this process unpickles its preparation data, then imports the script anew."""
    import multiprocessing.spawn

    usual_data = multiprocessing.spawn.get_preparation_data

    def preparation_data(name: str) -> dict[str, Any]:
        return usual_data(name) | {"fusewise": _CalledWhenUnpickled(set_up)}

    multiprocessing.spawn.get_preparation_data = preparation_data
    # The fork server would import the script before it has seen any such data.
    multiprocessing.set_forkserver_preload([])
