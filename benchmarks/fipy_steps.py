"""Races whole steps of FiPy under `fusewise.fipy.install()` against stock FiPy, with the same solver and tolerance.

python -m benchmarks.fipy_steps [NAME ...] [--warm-up N] [--steps N]

Each side has a process of its own and takes the same steps, with an empty kernel cache. An early step is the median of
the warm-up, during which kernels are compiled, and a steady step is the median of those after it. Memory is the peak of
the whole process. One more step is sampled for the profile, in which the scatter that ends an assembly counts as
solving, since it is lazy.
"""

import argparse
import collections
import json
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy

from benchmarks.report import _megabytes, _milliseconds, _table, _times


@dataclass
class Case:
    problem: str
    sides: tuple[int, ...]
    target: float
    memory_target: float | None = None
    agreement: float = 1e-5
    """How far the two sides' fields may differ, as a share of their largest values."""


CASES = {
    "diffusion": Case("diffusion", (100,), 8, memory_target=0.5),
    "dendrite": Case("dendrite", (500,), 4),
    "cahn_hilliard": Case("cahn_hilliard", (200,), 4),
    "cahn_hilliard_coupled": Case("cahn_hilliard_coupled", (200,), 4),
    # Its first solve ends at the floor of rounding, short of its tolerance, on both sides.
    "wetting_1d": Case("wetting", (100,), 2, agreement=1e-3),
    "wetting_2d": Case("wetting", (100, 100), 2, agreement=1e-3),
    "diffusion_small": Case("diffusion", (10,), 1),
}
CG_TARGET = 3

# A sample goes to the innermost frame whose file has one of these in its path.
PHASES = {
    "geometry": ["fipy/meshes/", "fipy/_geometry", "fipy/_grids"],
    "Variables": ["fipy/variables/", "fipy/_evaluation", "fipy/_variables"],
    "assembly": ["fipy/matrices/", "fipy/terms/", "fipy/_matrix", "fipy/_terms"],
    "solving": ["fipy/solvers/", "fipy/_solvers"],
}


def phase_of(frame):
    while frame is not None:
        for phase, paths in PHASES.items():
            if any(path in frame.f_code.co_filename for path in paths):
                return phase
        frame = frame.f_back
    return "other"


def sampled(step):
    """The share of each phase. Python hears the timer only between calls, so samples are weighed by their time."""
    seconds, last = collections.Counter(), time.perf_counter()

    def sample(_signal, frame):
        nonlocal last
        now = time.perf_counter()
        spent, last = now - last, now
        seconds[phase_of(frame)] += spent

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, 2e-4, 2e-4)
    step()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return {phase: seconds[phase] / seconds.total() for phase in PHASES}


def measure(name, side, warm_up, steps, path):
    from benchmarks import fipy_problems

    if side == "fusewise":
        import fusewise

        fusewise.fipy.install()
    warnings.simplefilter("ignore")
    step, fields = getattr(fipy_problems, CASES[name].problem)(*CASES[name].sides)
    seconds = []
    for number in range(warm_up + steps):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
        if side == "fusewise" and number < warm_up:
            fusewise.wait_for_compiles()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    numpy.save(path, [field.value for field in fields])
    early, steady = statistics.median(seconds[:warm_up]), statistics.median(seconds[warm_up:])
    return {"first": seconds[0], "early": early, "steady": steady, "peak": peak, "shares": sampled(step)}


def race(name, warm_up, steps):
    figures, fields = [], []
    with tempfile.TemporaryDirectory() as folder:
        for side in ("stock", "fusewise"):
            path = str(Path(folder, f"{side}.npy"))
            call = f"measure{(name, side, warm_up, steps, path)!r}"
            source = f"from benchmarks.fipy_steps import *; print(json.dumps({call}))"
            variables = os.environ | {"FUSEWISE_CACHE_DIR": folder}
            child = subprocess.run([sys.executable, "-c", source], env=variables, stdout=subprocess.PIPE, check=True)
            figures.append(json.loads(child.stdout))
            fields.append(numpy.load(path))
    gap = (abs(fields[0] - fields[1]).max(axis=1) / abs(fields[0]).max(axis=1)).max()
    if not gap <= CASES[name].agreement:
        raise SystemExit(f"{name}: the fields differ by {gap:.1e} of their largest values")
    return figures


def verdict(figure, target, is_met):
    return f"{figure} ({target}{'' if is_met else ', MISSED'})"


def step_row(name, stock, ours):
    case, ratio, share = CASES[name], stock["steady"] / ours["steady"], ours["peak"] / stock["peak"]
    memory = f"{share:.2f}"
    return [
        f"`{name}`",
        *(_times(stock[key] / ours[key]) for key in ("first", "early")),
        *(_milliseconds(side["steady"]) for side in (stock, ours)),
        verdict(_times(ratio), f"{case.target:g}x", ratio >= case.target),
        *(_megabytes(side["peak"]) for side in (stock, ours)),
        verdict(memory, case.memory_target, share <= case.memory_target) if case.memory_target else memory,
    ]


def profile_row(name, stock, ours):
    def cell(phase):
        return " -> ".join(f"{side['shares'][phase] * side['steady'] * 1e3:,.1f}" for side in (stock, ours))

    return [f"`{name}`", *map(cell, PHASES)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join([*CASES, "cg"]))
    parser.add_argument("--warm-up", type=int, default=10)
    parser.add_argument("--steps", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*CASES, "cg"}:
        parser.error(f"there is no case {min(unknown)!r}")
    if arguments.warm_up < 1 or arguments.steps < 1:
        parser.error("give at least one step, and one to warm up")
    names = arguments.names or [*CASES, "cg"]
    results = {name: race(name, arguments.warm_up, arguments.steps) for name in names if name in CASES}

    times = ["first", "early", "steady: stock, ms", "ours, ms", "speed-up (target)"]
    memory = ["memory: stock, MB", "ours, MB", "share (target)"]
    print(_table(["case", *times, *memory], [step_row(name, *sides) for name, sides in results.items()]), end="\n\n")
    print(_table(["ms, stock -> ours", *PHASES], [profile_row(name, *sides) for name, sides in results.items()]))
    if "cg" in names:
        from benchmarks import sparse

        theirs, ours, _, _ = sparse.race(sparse.CASES["cg"], repeats=2)
        ratio = verdict(_times(theirs / ours), f"{CG_TARGET}x", theirs / ours >= CG_TARGET)
        print(f"\nCG alone on the 100^3 seven-point matrix: {theirs:.2f} s in SciPy, {ours:.2f} s here, {ratio}")


if __name__ == "__main__":
    main()
