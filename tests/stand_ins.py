"""When a kernel fails to build, the CPU or the interpreter gives the right answer, which would hide the fault."""

import contextlib
import sys
import warnings


@contextlib.contextmanager
def no_stand_in():
    """Fails if either stood in. The engine cannot raise its own warnings, so a filter alone would only print them."""
    caught, usual = [], sys.unraisablehook

    def hook(report):
        if isinstance(report.exc_value, RuntimeWarning):
            caught.append(str(report.exc_value))
        else:
            usual(report)

    sys.unraisablehook = hook
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "the CPU takes over|kernels run on the slower interpreter")
            yield
    finally:
        sys.unraisablehook = usual
    assert not caught, caught
