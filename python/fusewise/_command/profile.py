"""Runs a script as `fusewise run` does, and then says where its time went. Given a saved profile instead of a script,
it shows that again, or converts it."""

import argparse
import atexit
import contextlib
import os
import signal
import sys
from pathlib import Path
from typing import get_args

from fusewise import _core
from fusewise._command import imports, run
from fusewise._profile import Profile, Sort


def describe(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s [-h] [--numpy] [-o FILE] [--sort COLUMN] script.py [argument ...]\n"
        "       %(prog)s [-o FILE] [--sort COLUMN] saved.json\n"
        "       %(prog)s --compare before.json after.json"
    )
    parser.add_argument(
        "--numpy", action="store_true", help="run the script on NumPy itself, and say what an array engine could gain"
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="also save it: .json is a trace for Perfetto and --compare, .html a report, .txt the summary (repeatable)",
    )
    parser.add_argument(
        "--sort", choices=get_args(Sort), default="total", metavar="COLUMN", help="order events by one of: %(choices)s"
    )
    parser.add_argument("--compare", nargs=2, metavar=("before.json", "after.json"), help="compare two saved profiles")
    run.describe_script(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.compare and (arguments.command or arguments.output or arguments.numpy):
        arguments.parser.error("--compare takes two saved profiles, and nothing else")
    try:
        if arguments.compare:
            before, after = map(Profile.load, arguments.compare)
            _write(before.compare(after))
            return 0
        # The script may change the working directory, and may run for an hour before a bad name would be noticed.
        outputs = [_checked(path) for path in arguments.output]
        command = run.script_command(arguments)
        if command[0].lower().endswith(".json"):
            if command[1:] or arguments.numpy:
                arguments.parser.error("a saved profile takes only -o and --sort, which go before it")
            return 0 if _report(Profile.load(command[0]), arguments.sort, outputs) else 2
    except (OSError, ValueError) as error:
        _complain(error)
        return 2

    source = run.read_script(arguments)
    if arguments.numpy:
        from fusewise._command import unported

        unported.time_calls()
    else:
        imports.redirect()
    profile = Profile(command[0], _on_numpy=arguments.numpy)
    _report_at_exit(profile, arguments.sort, outputs)
    profile.__enter__()
    run.execute(source, command)
    return 0


def _checked(path: Path) -> Path:
    _core.check_profile_name(path)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise OSError(f"cannot write {path}: it must be a file in a folder that exists and can be written")
    return path.absolute()


def _report_at_exit(profile: Profile, sort: Sort, outputs: list[Path]) -> None:
    """By then the script's threads and its own exit handlers have run, and its status is settled."""
    process = os.getpid()

    def finish() -> None:
        atexit.unregister(finish)
        if os.getpid() == process:
            profile.__exit__(None, None, None)
            _report(profile, sort, outputs)

    def terminate(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        finish()
        signal.raise_signal(number)

    atexit.register(finish)
    # On Windows, which has no forks, this signal ends a process outright.
    if hasattr(os, "register_at_fork") and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        default = signal.signal(signal.SIGTERM, terminate)
        # A pool ends its workers with this signal, and they must not have to reach Python code first.
        os.register_at_fork(
            after_in_child=lambda: (
                signal.getsignal(signal.SIGTERM) is terminate and signal.signal(signal.SIGTERM, default)
            )
        )


def _report(profile: Profile, sort: Sort, outputs: list[Path]) -> bool:
    saved_all = True
    for path in outputs:
        try:
            profile.save(path)
        except OSError as error:
            _complain(error)
            saved_all = False
    _write(profile.summary(sort))
    return saved_all


def _write(text: str) -> None:
    """Writes to the standard output itself, which the script may have replaced, or a pipe's reader closed."""
    for stream in (sys.stdout, sys.__stdout__):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()  # type: ignore[union-attr]
    encoding = getattr(sys.__stdout__, "encoding", None)
    with contextlib.suppress(OSError), open(1, "w", encoding=encoding, errors="replace", closefd=False) as output:
        output.write(text)


def _complain(error: Exception) -> None:
    print(f"fusewise profile: {error}", file=sys.__stderr__)
