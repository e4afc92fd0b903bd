"""Sequences: from Pulseq files, from PyPulseq, or our own."""

import math
import os
from typing import Any, Protocol, Self, TypeAlias

import numpy
from numpy.typing import NDArray

from fusewise import _core
from fusewise.mri._types import FilePath, Reals
from fusewise.mri._warnings import warn


class PyPulseqSequence(Protocol):
    block_events: Any

    def get_block(self, block_index: int, /) -> Any: ...


class Sequence:
    """An MRI sequence. It never changes, and can be pickled."""

    __slots__ = ("_native",)

    def __init__(self, native: _core.MriSequence, /) -> None:
        if not isinstance(native, _core.MriSequence):
            raise TypeError("make a Sequence with Sequence.read, from_pypulseq, epi, spiral or slice_selection")
        self._native = native
        warn(native.warnings)

    @classmethod
    def read(cls, path: FilePath, *, field_strength: float | None = None) -> Self:
        """Reads a Pulseq file of version 1.2 to 1.5. `field_strength`, in tesla, turns its offsets in ppm into Hz."""
        return cls(_core.MriSequence.read(path, field_strength))

    @classmethod
    def from_pypulseq(cls, sequence: PyPulseqSequence) -> Self:
        """Takes the blocks that a PyPulseq sequence has now."""
        return cls(_core.MriSequence.from_pypulseq(sequence))

    @classmethod
    def epi(cls, *, field_of_view: float = 0.24, matrix: int = 64) -> Self:
        """A single-shot echo-planar image of a 5 mm slice at z = 0."""
        return cls(_core.MriSequence.epi(field_of_view, matrix))

    @classmethod
    def spiral(cls, *, field_of_view: float = 0.24, matrix: int = 96, shots: int = 8) -> Self:
        """An image of a 5 mm slice at z = 0 from interleaved spirals, 8 s apart."""
        return cls(_core.MriSequence.spiral(field_of_view, matrix, shots))

    @classmethod
    def slice_selection(cls, *, flip: float = math.pi / 2, thickness: float = 0.005) -> Self:
        """A 2 ms sinc pulse of `flip` radians that selects a slice across z, its rephasing, and one sample."""
        return cls(_core.MriSequence.slice_selection(flip, thickness))

    @property
    def name(self) -> str:
        return self._native.name

    @property
    def duration(self) -> float:
        """In seconds."""
        return self._native.duration

    @property
    def blocks(self) -> int:
        return self._native.blocks

    @property
    def samples(self) -> int:
        """How many ADC samples it takes, which is the length of its signal."""
        return self._native.samples

    @property
    def field_of_view(self) -> tuple[float, float, float] | None:
        """In metres, if it states one."""
        return self._native.field_of_view

    def trajectory(self) -> Reals:
        """kx, ky and kz in 1/m, with a row for each sample."""
        return _core.MriTrajectory(self._native, None, None).k().reshape(-1, 3)

    def times(self) -> Reals:
        """When each sample is taken, in seconds."""
        return _core.MriTrajectory(self._native, None, None).times()

    def steps(self) -> dict[str, NDArray[Any]]:
        """The time steps that are simulated, as columns.

        Over a step of `duration`, a spin at r precesses by `gradient @ r + off_resonance * duration + precession`
        radians under `b1`, in rad/s. If it is `sampled`, the signal is then multiplied by `exp(-1j * receiver_phase)`.
        """
        table = self._native.steps().reshape(-1, 8)
        return {
            "duration": table[:, 0].copy(),
            "gradient": table[:, 1:4].copy(),
            "precession": table[:, 4].copy(),
            "b1": table[:, 5] + 1j * table[:, 6],
            "sampled": ~numpy.isnan(table[:, 7]),
            "receiver_phase": numpy.nan_to_num(table[:, 7]),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._native.to_bytes(),)

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        return f"<Sequence{name}: {self.blocks} blocks, {self.samples} samples, {self.duration:g} s>"


SequenceLike: TypeAlias = Sequence | FilePath | PyPulseqSequence


def _unpickle(stored: bytes) -> Sequence:
    """The bytes carry their format's version."""
    return Sequence(_core.MriSequence.from_bytes(stored))


def as_sequence(source: SequenceLike) -> Sequence:
    if isinstance(source, Sequence):
        return source
    if isinstance(source, str | os.PathLike):
        return Sequence.read(source)
    if hasattr(source, "block_events") and hasattr(source, "get_block"):
        return Sequence.from_pypulseq(source)
    raise TypeError(f"the sequence must be a path, a Sequence or PyPulseq's, not {type(source).__name__}")
