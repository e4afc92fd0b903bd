"""Races `fusewise.mri` against NumPy and Numba, on the same time steps and in the same precision.

python -m benchmarks.mri [NAME ...] [--dtype float32]

Our time is all of `mri.run`, from the sequence's blocks to the results. The peers are given their table of steps.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy

import fusewise
from benchmarks import mri_peers
from benchmarks.measure import LONG_CALL_SECONDS, best_warm_time
from benchmarks.report import _table
from fusewise import mri

PUBLIC = Path(__file__).parent.parent.parent / "shared/mri"

PEERS = {"NumPy": mri_peers.numpy_afresh, "NumPy, reusing": mri_peers.numpy_reusing, "Numba": mri_peers.numba_afresh}

# The speed-up that is asked for over each peer.
TARGETS = {
    "jemris": {"NumPy": 50, "NumPy, reusing": 3, "Numba": 3},
    "slice": {"NumPy": 30, "NumPy, reusing": 3, "Numba": 3},
    "spiral": {},
}

# A peer relaxes once after a whole block pulse, and drifts in float32.
AGREEMENT = 5e-3


def jemris():
    sequence = mri.Sequence.read(PUBLIC / "sequences/komamri_v1.2.1_epi_100x100_TE100_FOV230.seq")
    return sequence, mri.Phantom.read(PUBLIC / "sphere_phantom.csv")


def slice_selection():
    """A line of 20,000 spins through the slice and far to each side, which the pulse's 2,000 steps all act on."""
    off_resonance = numpy.random.default_rng(0).normal(0, 100, 20_000)
    phantom = mri.Phantom(z=numpy.linspace(-0.05, 0.05, 20_000), t1=1.0, t2=0.1, off_resonance=off_resonance)
    return mri.Sequence.slice_selection(), phantom


def spiral():
    head = mri.Phantom.head(110)
    return mri.Sequence.spiral(), head[numpy.linspace(0, len(head) - 1, 6500).astype(int)]


CASES = {"jemris": jemris, "slice": slice_selection, "spiral": spiral}


def timed(work):
    """The least seconds of some calls, and the result. A first call that takes long is not repeated."""
    results = []

    def call():
        start = time.perf_counter()
        results[:] = [work()]
        return time.perf_counter() - start

    first = call()
    return first if first > LONG_CALL_SECONDS else min(first, best_warm_time(call)), results[0]


def difference(found, expected):
    return numpy.linalg.norm(found - expected) / numpy.linalg.norm(expected)


def race(name, dtype):
    """A row of the table, and the targets that were missed."""
    sequence, phantom = CASES[name]()
    steps, run = sequence.steps(), partial(mri.run, sequence, phantom, dtype=dtype)
    run()
    fusewise.wait_for_compiles()
    ours, result = timed(run)
    row, missed = [name, dtype, str(len(phantom)), str(len(steps["duration"])), f"{ours * 1e3:.1f}"], []
    for peer, bind in PEERS.items():
        # One step of one spin is enough to have Numba compile.
        bind({key: column[:1] for key, column in steps.items()}, phantom[:1].columns(), numpy.dtype(dtype).type)()
        theirs, (signal, mxy, mz) = timed(bind(steps, phantom.columns(), numpy.dtype(dtype).type))
        ends = [numpy.concatenate(parts) for parts in ((mxy, mz), (result.mxy, result.mz))]
        if not max(difference(signal, result.signal), difference(*ends)) < AGREEMENT:
            raise SystemExit(f"{name} in {dtype}: {peer} gives another answer")
        row.append(f"{theirs * 1e3:.0f} ({theirs / ours:.1f}x)")
        if theirs / ours < (target := TARGETS[name].get(peer, 0)):
            missed.append(f"MISSED: {name} in {dtype} is {theirs / ours:.1f}x {peer}, and not {target}x")
    return row, missed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--dtype", choices=["float64", "float32"], help="only this one")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"there is no case {min(unknown)!r}")
    names = list(arguments.names or CASES)
    if "jemris" in names and not PUBLIC.is_dir():
        print("jemris is skipped: its sequence and phantom are not in ../shared/mri")
        names.remove("jemris")
    races = [
        race(name, dtype)
        for name in names
        for dtype in ([arguments.dtype] if arguments.dtype else ["float64", "float32"])
    ]
    heading = ["case", "precision", "spins", "steps", "ours, ms", *(f"{peer}, ms" for peer in PEERS)]
    print(_table(heading, [row for row, _ in races]), *(line for _, missed in races for line in missed), sep="\n")


if __name__ == "__main__":
    main()
