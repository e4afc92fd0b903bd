"""Spreads a simulation's spins over the workers of a Dask cluster."""

import itertools
from typing import Any

import numpy

from fusewise import _core
from fusewise.mri._phantom import Phantom
from fusewise.mri._sequence import Sequence
from fusewise.mri._types import Reals

# Several shares for each worker even out their speeds, and a worker that dies takes little with it.
_SHARES_PER_WORKER = 4
# Each share works the sequence's steps out afresh, which fewer spins than this would not repay.
_FEWEST_SPINS = 1024


def _simulate_share(columns: dict[str, Reals], sequence: Sequence, precision: str, schedule: str | None) -> Any:
    from fusewise import _worker

    _worker.join()
    return _core.mri_simulate(sequence._native, Phantom(**columns)._native, precision, schedule, False)


def spread(
    client: Any, sequence: Sequence, phantom: Phantom, precision: str, schedule: str | None, progress: Any
) -> tuple[Any, Any, Any]:
    """The signal, and the final magnetisation across and along the field.

    The shares' signals are added in a fixed order, so it does not matter which worker ran each, or how many times.
    """
    if not all(hasattr(client, method) for method in ("map", "nthreads", "cancel")):
        raise TypeError(f"client must be a dask.distributed.Client, not {type(client).__name__}")
    workers = max(1, len(client.nthreads()))
    each = min(_SHARES_PER_WORKER, len(phantom) // (workers * _FEWEST_SPINS))
    count = max(1, workers * each, min(workers, len(phantom) // _FEWEST_SPINS))
    bounds = itertools.pairwise(len(phantom) * share // count for share in range(count + 1))
    shares = [{name: column[start:stop] for name, column in phantom.columns().items()} for start, stop in bounds]
    # The tasks hold their inputs, since scattered data would be lost with its worker.
    futures = client.map(_simulate_share, shares, sequence=sequence, precision=precision, schedule=schedule, pure=False)
    signal, across, along = numpy.zeros(sequence.samples, complex), [], []
    try:
        if progress and not callable(progress):
            from distributed import progress as draw_bar

            draw_bar(futures)
        for done, future in enumerate(futures, 1):
            part, mxy, mz = future.result()
            signal += part
            across.append(mxy)
            along.append(mz)
            if callable(progress):
                progress(done / count)
    finally:
        client.cancel(futures)
    return signal, numpy.concatenate(across), numpy.concatenate(along)
