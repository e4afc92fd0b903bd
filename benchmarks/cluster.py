"""Races two Dask workers of one thread against one, on a large stencil and an MRI simulation.

python -m benchmarks.cluster [NAME ...] [--repeats N]
"""

import argparse
import contextlib
import statistics
import time

import dask.array
import numpy
from distributed import Client, LocalCluster, futures_of

import fusewise
from fusewise.dask import from_array, stencil

TARGET = 1.6
SIDE, STEPS = 6000, 400
HEAD_SIDE = 512


@contextlib.contextmanager
def local_cluster(workers, threads=1):
    """A client of worker processes that listen on loopback alone, with no dashboard."""
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=threads, host="127.0.0.1", **quiet) as cluster,
        Client(cluster) as client,
    ):
        yield client


def finish(client, array):
    """Computes a Dask array and leaves it on the workers."""
    array = client.persist(array)
    for chunk in futures_of(array):
        if chunk.exception():
            chunk.result()
    return array


def heat(u):
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def stencil_case(client, workers):
    """The grid starts and ends on the workers, in one chunk for each, so that one worker has no halos to pay for."""
    # Dask would put chunks that had an input in common on one worker, and leave them there.
    places = dask.array.arange(SIDE * SIDE, chunks=SIDE * SIDE // workers).reshape(SIDE, SIDE)
    start = finish(client, from_array(places) * 7 % 11 / 10)

    def run():
        end = finish(client, stencil(heat, start, steps=STEPS))
        return lambda: numpy.asarray(client.compute(end[::7, ::7]).result())

    return run


def mri_case(client, _workers):
    """The phantom starts in the client, and the signal ends there."""
    sequence, phantom = fusewise.mri.Sequence.spiral(), fusewise.mri.Phantom.head(HEAD_SIDE)

    def run():
        signal = fusewise.mri.simulate(sequence, phantom, client=client)
        return lambda: signal

    return run


CASES = {"stencil": stencil_case, "mri": mri_case}


def take_turn(case, workers):
    """The seconds of a warm run, and its answer. No other cluster is up, since an idle one takes time too."""
    with local_cluster(workers) as client:
        run = case(client, workers)
        run()
        client.run(fusewise.wait_for_compiles)
        start = time.perf_counter()
        answer = run()
        return time.perf_counter() - start, answer()


def race(case, repeats):
    """The seconds of each run on one worker and on two. They take turns, so that both meet the same noise."""
    seconds = []
    for _ in range(repeats):
        (alone, expected), (shared, answer) = take_turn(case, 1), take_turn(case, 2)
        if not numpy.abs(answer - expected).max() <= 1e-9 * numpy.abs(expected).max():
            raise SystemExit("one worker's answer differs from two workers'")
        seconds.append((alone, shared))
    return zip(*seconds, strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"there is no case {min(unknown)!r}")
    print(f"{'case':10}{'one worker, s':>15}{'two workers, s':>16}{'speed-up':>10}{'range':>14}{'target':>8}")
    for name in arguments.names or CASES:
        alone, shared = race(CASES[name], max(1, arguments.repeats))
        ratios = [first / second for first, second in zip(alone, shared, strict=True)]
        alone, shared = statistics.median(alone), statistics.median(shared)
        spread, verdict = f"{min(ratios):.2f}-{max(ratios):.2f}", "met" if alone / shared >= TARGET else "MISSED"
        print(f"{name:10}{alone:15.2f}{shared:16.2f}{alone / shared:10.2f}{spread:>14}{TARGET:8} {verdict}", flush=True)


if __name__ == "__main__":
    main()
