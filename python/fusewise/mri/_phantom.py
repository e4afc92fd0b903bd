"""Phantoms: from arrays, from CSV and NPZ files, or our own head."""

import math
import os
import zipfile
from typing import Any, Self, TypeAlias

import numpy
from numpy.typing import ArrayLike

from fusewise import _core
from fusewise.mri._sequence import SequenceLike, as_sequence
from fusewise.mri._types import FilePath, Reals
from fusewise.mri._warnings import warn

PROPERTIES = ("x", "y", "z", "density", "t1", "t2", "off_resonance")

_PICKLE_VERSION = 1


class Phantom:
    """Spins, in metres, seconds and rad/s. The arguments are broadcast together and flattened.

    By default a spin is at the origin, has a density of 1, never relaxes and is on resonance. A phantom never changes;
    it can be pickled, and indexed as its columns can.
    """

    __slots__ = ("_columns", "_native")

    def __init__(
        self,
        *,
        x: ArrayLike = 0.0,
        y: ArrayLike = 0.0,
        z: ArrayLike = 0.0,
        density: ArrayLike = 1.0,
        t1: ArrayLike = math.inf,
        t2: ArrayLike = math.inf,
        off_resonance: ArrayLike = 0.0,
    ) -> None:
        given = dict(zip(PROPERTIES, (x, y, z, density, t1, t2, off_resonance), strict=True))
        self._hold(_core.MriPhantom(list(_flattened(given).values())))

    def _hold(self, native: _core.MriPhantom) -> Self:
        self._native, self._columns = native, dict(zip(PROPERTIES, native.columns(), strict=True))
        warn(native.warnings)
        return self

    @classmethod
    def read(cls, path: FilePath) -> Self:
        """Reads a CSV file with a header, or an NPZ file, whose names are those of the constructor's arguments."""
        is_archive = os.fspath(path).lower().endswith(".npz")
        return cls.__new__(cls)._hold(_read_archive(path) if is_archive else _core.MriPhantom.read(path))

    @classmethod
    def head(cls, resolution: int = 128) -> Self:
        """A slice through a head at z = 0, 0.2 m long, that fills 60% of a grid of `resolution` points a side."""
        return cls.__new__(cls)._hold(_core.MriPhantom.head(resolution))

    @classmethod
    def head_for(cls, sequence: SequenceLike) -> Self:
        """The head within a sequence's field of view, with a copy in each slice and several across a spoiler."""
        return cls.__new__(cls)._hold(_core.MriPhantom.head_for(as_sequence(sequence)._native))

    @property
    def x(self) -> Reals:
        return self._columns["x"]

    @property
    def y(self) -> Reals:
        return self._columns["y"]

    @property
    def z(self) -> Reals:
        return self._columns["z"]

    @property
    def density(self) -> Reals:
        return self._columns["density"]

    @property
    def t1(self) -> Reals:
        return self._columns["t1"]

    @property
    def t2(self) -> Reals:
        return self._columns["t2"]

    @property
    def off_resonance(self) -> Reals:
        return self._columns["off_resonance"]

    def columns(self) -> dict[str, Reals]:
        """Read-only arrays, by the names of the constructor's arguments."""
        return dict(self._columns)

    def replace(self, **properties: ArrayLike) -> "Phantom":
        """A copy with other values of some properties."""
        return Phantom(**{**self._columns, **properties})

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, spins: Any) -> "Phantom":
        return Phantom(**{name: column[spins] for name, column in self._columns.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_PICKLE_VERSION, self._columns)

    def __repr__(self) -> str:
        return f"<Phantom: {len(self)} spins>"


PhantomLike: TypeAlias = Phantom | FilePath


def _unpickle(version: int, columns: dict[str, Reals]) -> Phantom:
    if version != _PICKLE_VERSION:
        raise ValueError(f"the phantom was stored in format {version}, but this fusewise reads {_PICKLE_VERSION}")
    return Phantom(**columns)


def as_phantom(source: PhantomLike) -> Phantom:
    if isinstance(source, Phantom):
        return source
    if isinstance(source, str | os.PathLike):
        return Phantom.read(source)
    raise TypeError(f"the phantom must be a Phantom or a path, not {type(source).__name__}")


def _flattened(given: dict[str, ArrayLike], most_spins: float = math.inf) -> dict[str, Reals]:
    """Contiguous columns of one length, or of one value."""
    arrays = {name: numpy.asarray(values) for name, values in given.items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    shapes = {name: array.shape for name, array in arrays.items() if array.size != 1}
    listed = ", ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
    try:
        shape = numpy.broadcast_shapes(*shapes.values())
    except ValueError:
        raise ValueError(f"the properties do not broadcast together: {listed}") from None
    # A column beside a flat array of its length is nearly always a slip, and would square the number of spins.
    if any(len(it) == 1 and (*it, 1) in shapes.values() for it in shapes.values()):
        raise ValueError(f"flatten the columns, or give every grid the same number of axes: {listed}")
    if math.prod(shape) > most_spins:
        raise ValueError(f"the properties broadcast past the limit of {most_spins} spins: {listed}")
    whole = {name: numpy.broadcast_to(array, shape) if name in shapes else array for name, array in arrays.items()}
    return {name: numpy.require(array, numpy.float64, ["C", "A"]).ravel() for name, array in whole.items()}


def _read_archive(path: FilePath) -> _core.MriPhantom:
    origin = os.fspath(path)
    with open(path, "rb") as file:
        try:
            arrays, skipped = _unpacked(zipfile.ZipFile(file))
            columns = _flattened(arrays, most_spins=_core.MRI_FILE_BYTES // 8)
        except zipfile.BadZipFile as error:
            raise ValueError(f"{origin}: it is no NPZ file, or is truncated or damaged ({error})") from None
        # A damaged member fails in whichever way its decompressor or NumPy's parser of headers does.
        except Exception as error:
            raise ValueError(f"{origin}: {error}") from None
    return _core.MriPhantom.from_named(origin, [*columns.items(), *((name, numpy.empty(0)) for name in skipped)])


def _unpacked(archive: zipfile.ZipFile) -> tuple[dict[str, ArrayLike], list[str]]:
    """The arrays whose names are known, and the other names. Nothing is unpickled."""
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    known = {name: member for name, member in members.items() if _core.MriPhantom.knows(name)}
    if (size := sum(member.file_size for member in known.values())) > _core.MRI_FILE_BYTES:
        raise ValueError(f"its arrays expand to {size} bytes, past the limit of {_core.MRI_FILE_BYTES}")
    arrays: dict[str, Any] = {}
    for name, member in known.items():
        with archive.open(member) as stream:
            try:
                arrays[name] = numpy.lib.format.read_array(stream, allow_pickle=False)
            except (MemoryError, ValueError) as error:
                raise ValueError(f"{name} cannot be read: {error}") from None
    return arrays, [name for name in members if name not in known]
