"""What a simulation gives, and the images that are made from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy
from numpy.typing import ArrayLike

from fusewise import _core
from fusewise.mri import _output
from fusewise.mri._phantom import Phantom
from fusewise.mri._sequence import Sequence, SequenceLike, as_sequence
from fusewise.mri._types import Complexes, FilePath, Reals

FieldOfView: TypeAlias = float | tuple[float, float] | None
Matrix: TypeAlias = int | tuple[int, int] | None

_PICKLE_VERSION = 1


def frame(sequence: Sequence, field_of_view: FieldOfView = None, matrix: Matrix = None) -> _core.MriTrajectory:
    for name, given in (("field_of_view", field_of_view), ("matrix", matrix)):
        if given is not None and numpy.shape(given) not in ((), (1,), (2,)):
            raise ValueError(f"{name} is {given}, but must be one figure or (x, y)")
    sides = [None if it is None else numpy.broadcast_to(it, 2).tolist() for it in (field_of_view, matrix)]
    return _core.MriTrajectory(sequence._native, *sides)


def _images(trajectory: _core.MriTrajectory, signal: ArrayLike) -> Complexes | None:
    pixels = trajectory.pixels(numpy.asarray(signal, numpy.complex128).ravel())
    geometry = trajectory.geometry()
    return None if pixels is None or geometry is None else pixels.reshape(-1, *reversed(geometry[2]))


def reconstruct(
    sequence: SequenceLike, signal: ArrayLike, *, field_of_view: FieldOfView = None, matrix: Matrix = None
) -> Complexes:
    """Complex images, by slice, y and x, from any trajectory.

    `field_of_view` and `matrix` are one figure or (x, y), and come from the sequence unless they are given.
    """
    images = _images(frame(as_sequence(sequence), field_of_view, matrix), signal)
    if images is None:
        raise ValueError("the sequence encodes no image: its samples do not spread along two axes of k-space")
    return images


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A finished simulation. `mxy` and `mz` are each spin's magnetisation at the end of the sequence."""

    sequence: Sequence
    phantom: Phantom
    signal: Complexes
    mxy: Complexes
    mz: Reals
    field_of_view: FieldOfView = None
    matrix: Matrix = None

    @cached_property
    def _frame(self) -> _core.MriTrajectory:
        return frame(self.sequence, self.field_of_view, self.matrix)

    @property
    def magnetisation(self) -> Reals:
        """Mx, My and Mz at the end, with a row for each spin."""
        return numpy.stack([self.mxy.real, self.mxy.imag, self.mz], axis=1)

    @cached_property
    def trajectory(self) -> Reals:
        """kx, ky and kz in 1/m, with a row for each sample."""
        return self._frame.k().reshape(-1, 3)

    @cached_property
    def times(self) -> Reals:
        """When each sample was taken, in seconds."""
        return self._frame.times()

    @cached_property
    def images(self) -> Complexes | None:
        """By slice, y and x, or None if the sequence encodes no image."""
        return _images(self._frame, self.signal)

    def framed(self, *, field_of_view: FieldOfView = None, matrix: Matrix = None) -> "Result":
        """The same result, whose images have this field of view and matrix."""
        return Result(self.sequence, self.phantom, self.signal, self.mxy, self.mz, field_of_view, matrix)

    def save(self, path: FilePath) -> None:
        """Writes NPZ (.npz), ISMRMRD (.h5, .mrd) or the drawings (.html). An earlier file is replaced in one step."""
        _output.save(self, path)

    def _page(self, title: str) -> str:
        pixels = None if self.images is None else self.images.ravel()
        return self._frame.page(title, self.phantom._native, self.signal.astype(numpy.complex128, copy=False), pixels)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = self.sequence, self.phantom, self.signal, self.mxy, self.mz, self.field_of_view, self.matrix
        return _unpickle, (_PICKLE_VERSION, *fields)

    def __repr__(self) -> str:
        return f"<Result: {len(self.signal)} samples from {len(self.phantom)} spins>"


def _unpickle(version: int, *fields: Any) -> Result:
    if version != _PICKLE_VERSION:
        raise ValueError(f"the result was stored in format {version}, but this fusewise reads {_PICKLE_VERSION}")
    return Result(*fields)
