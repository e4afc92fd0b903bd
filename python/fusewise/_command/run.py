"""Runs a script as python does, except that it and your own modules get fusewise when they import numpy. Installed
libraries keep NumPy, and FiPy runs under fusewise.fipy.install()."""

import argparse
import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

from fusewise._command import imports


def describe(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--check] script.py [argument ...]"
    parser.add_argument(
        "--check", action="store_true", help="repeat each operation in NumPy, and name the first line that differs"
    )
    describe_script(parser)


def describe_script(parser: argparse.ArgumentParser) -> None:
    # One list, since argparse would drop a `--` that follows a positional argument of its own.
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="script.py", help="the script and its arguments")


def script_command(arguments: argparse.Namespace) -> list[str]:
    command: list[str] = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        arguments.parser.error("name the script to run")
    return command


def read_script(arguments: argparse.Namespace) -> bytes:
    path = script_command(arguments)[0]
    try:
        with open(path, "rb") as script:
            return script.read()
    except OSError as error:
        print(f"{arguments.parser.prog}: cannot open {path!r}: {error.strerror}", file=sys.stderr)
        raise SystemExit(2) from None


def main(arguments: argparse.Namespace) -> int:
    command, source = script_command(arguments), read_script(arguments)
    if not arguments.check:
        imports.redirect()
        execute(source, command)
        return 0

    from fusewise._command.check import Check

    check = Check()
    try:
        execute(source, command)
    except SystemExit:
        check.exit_if_different()
        raise
    check.exit_if_different()
    return 0


def execute(source: bytes, command: list[str]) -> None:
    path = os.path.join(os.getcwd(), command[0])
    module = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins, __annotations__={})
    sys.modules["__main__"] = module
    sys.argv = command
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        if not isinstance(error, SystemExit) and error.__traceback__ is not None:
            _report_from(error.__traceback__.tb_next)
        raise


def _report_from(script_frames: TracebackType | None) -> None:
    """Leaves an uncaught exception to the interpreter, which knows the exit status for it, but hides our frames."""
    scripts_hook = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, _frames: TracebackType | None) -> None:
        sys.excepthook = scripts_hook
        scripts_hook(kind, error.with_traceback(script_frames), script_frames)

    sys.excepthook = hook
