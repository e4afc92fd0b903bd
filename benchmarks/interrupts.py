"""How long Ctrl-C takes to become `KeyboardInterrupt`, in each kind of long work. The target is 200 ms.

python -m benchmarks.interrupts [--device opencl:0]
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time

import numpy

import fusewise as np
from benchmarks.report import _table

TARGET_SECONDS = 0.2

# A thread could not press it while the GIL is held, which would hide the worst cases.
KEYBOARD = """
import os, signal, sys, time
for delay in sys.stdin:
    time.sleep(float(delay))
    print(time.monotonic(), flush=True)
    os.kill(os.getppid(), signal.SIGINT)
"""


class Keyboard(subprocess.Popen):
    """Another process, which presses Ctrl-C on request."""

    def __init__(self):
        super().__init__(
            [sys.executable, "-S", "-c", KEYBOARD], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # Its start-up must not lengthen a later delay.
        self.interrupt(lambda: None, 0)

    def interrupt(self, action, delay):
        """The seconds from Ctrl-C to the exception, or None if the action had ended by then."""
        has_ended = False
        try:
            print(delay, file=self.stdin, flush=True)
            action()
            has_ended = True
            while True:
                time.sleep(0.01)
        except KeyboardInterrupt:
            heard = time.monotonic()
        pressed = float(self.stdout.readline())
        return None if has_ended else heard - pressed


def stored(*shape):
    return np.array(numpy.linspace(0, 1, numpy.prod(shape)).reshape(shape))


def costly(x):
    for _ in range(6):
        x = np.sin(x) ** 1.5
    return x


def overwriting_kernel(size):
    return costly(stored(size * 500_000))


def overwriting_band(size):
    u = stored(size * 250, 2000)
    for _ in range(200):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


def reduction(size):
    return costly(stored(size * 500, 1) * stored(1000)).sum(axis=1)


def product(size):
    return stored(size * 400, 2000) @ stored(2000, 2000)


def integer_product(size):
    return stored(size * 50, 2000).astype(int) @ stored(2000, 2000).astype(int)


def convolution(size):
    return np.conv2d(stored(size, 100, 100, 64), stored(7, 7, 64, 64))


def scan(size):
    return np.cumsum(costly(stored(size * 500_000)))


def scatter(size):
    totals, bins = stored(1000), np.array(numpy.arange(size * 500_000) % 1000)
    # The first use of the bins checks their bounds, which computes whatever is pending.
    np.add.at(totals, bins, 1.0)
    np.add.at(totals, bins, costly(stored(size * 500_000)))
    return totals


# Each gives a pending array, which takes tens of milliseconds for each unit of size.
PENDING = [overwriting_kernel, overwriting_band, reduction, product, integer_product, convolution, scan, scatter]


def sparse_solve():
    """A solve that would take hours."""
    rows = numpy.arange(1_000_000)
    pattern = np.sparse.Pattern([rows, rows[1:], rows[:-1]], [rows, rows[:-1], rows[1:]], shape=(rows.size,) * 2)
    matrix = pattern.assemble([2.0, -1.0, -1.0])
    return lambda: np.sparse.cg(matrix, np.ones(rows.size), rtol=1e-14)


def behind_another_thread():
    """A sum that waits for an evaluation that would take hours, and that ends only with the process."""
    x, kernels = stored(4_000_000), np.stats()["kernels"]
    threading.Thread(target=np.evaluate, args=[np.sin(x[:, None] * x).sum()], daemon=True).start()
    while np.stats()["kernels"] == kernels:
        time.sleep(0.001)
    return lambda: float((x * 2).sum())


def waiting_for_a_compile():
    """Only if the compiler hangs."""

    def compute():
        with np.settings(tier="native"):
            np.evaluate(np.cos(stored(100_000)) + 1)

    return compute


def evaluation(make, size):
    pending = make(size)
    return lambda: np.evaluate(pending)


def slowest_answer(keyboard, prepare):
    answers = []
    for delay in 0.02, 0.1, 0.25:
        answers.append(keyboard.interrupt(prepare(), delay))
        if prepare in (behind_another_thread, waiting_for_a_compile):
            break
        # This waits for whatever was left running.
        np.evaluate(stored(100_000) + 1)
    return max((answer for answer in answers if answer is not None), default=None)


def with_a_compiler_that_hangs():
    with tempfile.NamedTemporaryFile("w") as script:
        print("sleep 600", file=script, flush=True)
        command = [sys.executable, "-m", __spec__.name, "--compile-only"]
        return float(subprocess.check_output(command, env=os.environ | {"FUSEWISE_CC": f"sh {script.name}"}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--size", type=int, default=16, help="how much work each case has")
    parser.add_argument("--compile-only", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    with Keyboard() as keyboard, np.settings(device=options.device):
        if options.compile_only:
            return print(slowest_answer(keyboard, waiting_for_a_compile))
        answers = {"waiting_for_a_compile": with_a_compiler_that_hangs()}
        for make in PENDING:
            answers[make.__name__] = slowest_answer(keyboard, lambda make=make: evaluation(make, options.size))
        # The other thread never stops, so it comes last.
        for prepare in sparse_solve, behind_another_thread:
            answers[prepare.__name__] = slowest_answer(keyboard, prepare)
    shown = {name: "ended first" if answer is None else f"{answer * 1e3:.0f} ms" for name, answer in answers.items()}
    print(_table(["work", "slowest answer"], [[name.replace("_", " "), text] for name, text in shown.items()]))
    return int(any(answer is not None and answer > TARGET_SECONDS for answer in answers.values()))


if __name__ == "__main__":
    sys.exit(main())
