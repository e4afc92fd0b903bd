"""Runs the simulator, or says how it would run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy
from numpy.typing import DTypeLike

from fusewise import _core
from fusewise.mri._phantom import PhantomLike, as_phantom
from fusewise.mri._result import Result
from fusewise.mri._sequence import SequenceLike, as_sequence
from fusewise.mri._spread import spread
from fusewise.mri._types import Complexes

Schedule: TypeAlias = Literal["blocks", "threads", "tree"]
Progress: TypeAlias = bool | Callable[[float], object]


def simulate(
    sequence: SequenceLike,
    phantom: PhantomLike,
    *,
    dtype: DTypeLike = "float64",
    schedule: Schedule | None = None,
    progress: Progress = False,
    client: Any = None,
) -> Complexes:
    """The complex signal, with one value for each ADC sample, summed over the spins. `run` gives more.

    The sequence is a Pulseq file's path, a `Sequence` or PyPulseq's, and the phantom a `Phantom` or a file's path.
    `dtype` is float64 or float32. The `schedule` is the one with the least predicted time, unless it is given.
    `progress` is True for a bar, or a function that is given the share done. With a Dask `client`, the spins are
    shared among its workers.
    """
    return run(sequence, phantom, dtype=dtype, schedule=schedule, progress=progress, client=client).signal


def run(
    sequence: SequenceLike,
    phantom: PhantomLike,
    *,
    dtype: DTypeLike = "float64",
    schedule: Schedule | None = None,
    progress: Progress = False,
    client: Any = None,
) -> Result:
    """Like `simulate`, but returns the final magnetisation, the trajectory and the images too."""
    played, spins, real = as_sequence(sequence), as_phantom(phantom), numpy.dtype(dtype)
    if client is None:
        signal, mxy, mz = _core.mri_simulate(played._native, spins._native, real.name, schedule, progress)
    else:
        signal, mxy, mz = spread(client, played, spins, real.name, schedule, progress)
    pair = numpy.result_type(real, numpy.complex64)
    return Result(
        played, spins, signal.astype(pair, copy=False), mxy.astype(pair, copy=False), mz.astype(real, copy=False)
    )


@dataclass(frozen=True, repr=False)
class Explanation:
    """How a simulation would run. It prints as the schedules and their predicted times."""

    text: str
    schedule: str
    predicted_seconds: float
    devices: list[str]

    def __repr__(self) -> str:
        return self.text


def explain(
    sequence: SequenceLike, phantom: PhantomLike, *, dtype: DTypeLike = "float64", schedule: Schedule | None = None
) -> Explanation:
    """The plan for `simulate` with these arguments, without running it."""
    played, spins = as_sequence(sequence), as_phantom(phantom)
    return Explanation(*_core.mri_explain(played._native, spins._native, numpy.dtype(dtype).name, schedule))
