"""The `fusewise` command. A subcommand is a module with `describe(parser)` and `main(arguments) -> status`."""

import argparse
import signal
import sys

from fusewise import _core
from fusewise._command import mri, profile, run

SUBCOMMANDS = {
    "run": (run, "run an unedited NumPy script on fusewise"),
    "profile": (profile, "say where a script's time went, and what to do about it"),
    "mri": (mri, "simulate an MRI sequence on a phantom, and draw the image"),
}

# These parse their own arguments, in Rust.
NATIVE = {
    "devices": "list the devices here, and say which ones are used",
    "model": "predict how long a kernel takes on a GPU or on this machine, and why",
    "calibrate": "measure this machine, so that plans and predictions suit it",
    "cache": "show or clear the compiled kernels that are kept on disk",
}


def main() -> int:
    if sys.argv[1:] and sys.argv[1] in NATIVE:
        # Python's own handler would only hear Ctrl-C once the command had finished.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        return _core.run_command(sys.argv[1:])
    parser = argparse.ArgumentParser(
        prog="fusewise",
        description="A lazy, fusing array engine that runs NumPy programs unchanged.",
        allow_abbrev=False,
    )
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module, summary) in SUBCOMMANDS.items():
        subparser = choices.add_parser(name, help=summary, description=module.__doc__, allow_abbrev=False)
        subparser.set_defaults(main=module.main, parser=subparser)
        module.describe(subparser)
    for name, summary in NATIVE.items():
        choices.add_parser(name, help=summary)
    arguments = parser.parse_args()
    status: int = arguments.main(arguments)
    return status
