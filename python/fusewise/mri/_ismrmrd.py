"""Writes a result as ISMRMRD: one single-channel acquisition for each readout, with its trajectory."""

import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import ismrmrd
import numpy
from ismrmrd import xsd

if TYPE_CHECKING:
    from fusewise.mri._result import Result

# The format counts samples, lines and slices in 16 bits.
_MOST = 65535

_HERTZ_PER_TESLA = 42.5774688e6

# Time stamps count the ticks that scanners do.
_TICK = 2.5e-3


class _Layout:
    """Where each readout lies. A sequence that encodes no image gets a nominal one of a single pixel."""

    def __init__(self, result: "Result") -> None:
        frame = result._frame
        self.axes, self.sides, self.matrix = frame.geometry() or ([0, 1], [1.0, 1.0], [1, 1])
        self.axes = [*self.axes, 3 - sum(self.axes)]
        self.thickness = (result.sequence.field_of_view or (0.0, 0.0, 0.0))[self.axes[2]]
        self.readouts, self.slices = frame.readouts(), frame.slices()
        self.k = result.trajectory[:, self.axes]
        self.is_volume = self.k.size > 0 and numpy.ptp(self.k[:, 2]) * self.thickness > 0.5
        self.lines = None if self.is_volume else frame.cartesian_lines()

    def counters(self) -> Iterator[tuple[int, int]]:
        """The line and the repetition of each readout. Unless they are Cartesian, lines are numbered in turn."""
        seen: Counter[object] = Counter()
        for index, (*_, slab) in enumerate(self.readouts):
            key = (slab, None if self.lines is None else self.lines[index])
            yield divmod(seen[key], _MOST + 1)[::-1] if self.lines is None else (self.lines[index], seen[key])
            seen[key] += 1


def write(result: "Result", path: Path) -> None:
    layout = _Layout(result)
    # HDF5 does not recover from a failed write, so it is given memory and not the file.
    with io.BytesIO() as memory:
        with h5py.File(memory, "w") as file:
            dataset = ismrmrd.file.Container(file.require_group("dataset"))
            dataset.header = _header(result, layout)
            dataset.acquisitions = list(_acquisitions(result, layout))
        path.write_bytes(memory.getvalue())


def _header(result: "Result", layout: _Layout) -> Any:
    def space(columns: int, width: float) -> Any:
        sides = xsd.fieldOfViewMm(x=1e3 * width, y=1e3 * layout.sides[1], z=1e3 * layout.thickness)
        return xsd.encodingSpaceType(
            matrixSize=xsd.matrixSizeType(x=columns, y=layout.matrix[1], z=1), fieldOfView_mm=sides
        )

    def limit(values: list[int], centre: int = 0) -> Any:
        return xsd.limitType(minimum=min(values, default=0), maximum=min(max(values, default=0), _MOST), center=centre)

    image = encoded = space(layout.matrix[0], layout.sides[0])
    if layout.lines:
        # The readout may be oversampled.
        start, stop, *_ = layout.readouts[0]
        encoded = space(min(stop - start, _MOST), float(1 / (layout.k[start + 1, 0] - layout.k[start, 0])))
    counters = list(layout.counters())
    limits = xsd.encodingLimitsType(
        kspace_encoding_step_1=limit([line for line, _ in counters], layout.matrix[1] // 2 if layout.lines else 0),
        repetition=limit([repetition for _, repetition in counters]),
        slice=limit(list(range(len(layout.slices)))),
    )
    kind = xsd.trajectoryType.CARTESIAN if layout.lines else xsd.trajectoryType.OTHER
    tesla = result.sequence._native.field_strength
    return xsd.ismrmrdHeader(
        acquisitionSystemInformation=xsd.acquisitionSystemInformationType(
            systemVendor="fusewise", systemFieldStrength_T=tesla, receiverChannels=1
        ),
        experimentalConditions=xsd.experimentalConditionsType(H1resonanceFrequency_Hz=round(_HERTZ_PER_TESLA * tesla)),
        encoding=[xsd.encodingType(encodedSpace=encoded, reconSpace=image, encodingLimits=limits, trajectory=kind)],
    )


def _acquisitions(result: "Result", layout: _Layout) -> Iterator[Any]:
    # The edges of the image's k-space are at -0.5 and 0.5. Through a volume, the unit is one cycle.
    scale = [*numpy.divide(layout.sides, layout.matrix), layout.thickness][: 2 + layout.is_volume]
    trajectory = layout.k[:, : len(scale)] * scale
    directions = [tuple(row) for row in numpy.eye(3)[layout.axes]]
    firsts = {slab: start for start, _, _, slab in reversed(layout.readouts)}
    lasts = {slab: stop for _, stop, _, slab in layout.readouts}
    number = 0
    for (start, stop, dwell, slab), (line, repetition) in zip(layout.readouts, layout.counters(), strict=True):
        for segment, first in enumerate(range(start, stop, _MOST)):
            part = slice(first, min(first + _MOST, stop))
            acquisition = ismrmrd.Acquisition.from_array(
                result.signal[None, part],
                trajectory[part],
                scan_counter=number,
                acquisition_time_stamp=round(result.times[first] / _TICK),
                sample_time_us=1e6 * dwell,
                center_sample=int(numpy.linalg.norm(layout.k[part], axis=1).argmin()),
                position=tuple(1e3 * metres for metres in layout.slices[slab]),
                **dict(zip(("read_dir", "phase_dir", "slice_dir"), directions, strict=True)),
            )
            acquisition.setChannelActive(0)
            counters = acquisition.idx
            counters.kspace_encode_step_1, counters.repetition = line, repetition
            counters.slice, counters.segment = slab, segment
            flags = {
                ismrmrd.ACQ_FIRST_IN_SLICE: part.start == firsts[slab],
                ismrmrd.ACQ_LAST_IN_SLICE: part.stop == lasts[slab],
                ismrmrd.ACQ_LAST_IN_MEASUREMENT: part.stop == len(result.signal),
            }
            for flag in filter(flags.get, flags):
                acquisition.set_flag(flag)
            number += 1
            yield acquisition
