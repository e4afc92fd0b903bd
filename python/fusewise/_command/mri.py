"""Simulates a Pulseq sequence on a phantom. It saves the signal, and beside it a page that draws the sequence, k-space
and the reconstructed image."""

import argparse
import os
import sys
import warnings
from pathlib import Path

BUILT_IN = ("epi", "spiral")


def describe(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sequence",
        nargs="?",
        default="epi",
        metavar="SEQ",
        help="a Pulseq file, or our own 'epi' (default) or 'spiral'",
    )
    add("--phantom", type=Path, metavar="FILE", help="a CSV or NPZ file of spins (default: a head that suits SEQ)")
    add("-o", "--output", type=Path, metavar="OUT", help="a .npz file, or .h5 or .mrd for ISMRMRD")
    add("--drawings", type=Path, metavar="PAGE", help="where the page goes (default: OUT, ending in .html)")
    add("--dtype", choices=("float64", "float32"), default="float64", help="the precision (default: %(default)s)")
    add("--schedule", choices=("blocks", "threads", "tree"), help="default: the one with the least predicted time")
    add("--explain", action="store_true", help="print the schedules and their predicted times, and simulate nothing")
    add("--field-strength", type=float, metavar="TESLA", help="for offsets in ppm (default: the file's B0, or 1.5)")
    add("--field-of-view", type=float, metavar="METRES", help="of the image (default: the sequence's)")
    add("--matrix", type=int, metavar="PIXELS", help="along each side of the image (default: the sequence's)")
    add("-q", "--quiet", action="store_true", help="print nothing but warnings and errors")


def main(arguments: argparse.Namespace) -> int:
    if not (arguments.output or arguments.explain):
        arguments.parser.error("say where the result goes, as in: -o result.npz")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain(f"warning: {message}")
            _simulate(arguments)
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        return 2
    except (ImportError, MemoryError, OverflowError, RuntimeError, ValueError) as error:
        _complain(error)
        return 2
    except KeyboardInterrupt:
        _complain("interrupted")
        return 130
    return 0


def _simulate(arguments: argparse.Namespace) -> None:
    from fusewise import mri
    from fusewise.mri._result import frame

    outputs = [] if arguments.explain else _checked_outputs(arguments)
    if arguments.sequence.lower() in BUILT_IN and not os.path.isfile(arguments.sequence):
        sequence = getattr(mri.Sequence, arguments.sequence.lower())()
    else:
        sequence = mri.Sequence.read(arguments.sequence, field_strength=arguments.field_strength)
    phantom = mri.Phantom.read(arguments.phantom) if arguments.phantom else mri.Phantom.head_for(sequence)
    options = {"dtype": arguments.dtype, "schedule": arguments.schedule}
    if arguments.explain:
        print(mri.explain(sequence, phantom, **options))
        return
    # A bad framing is refused now, and not after the simulation.
    frame(sequence, arguments.field_of_view, arguments.matrix)
    result = mri.run(sequence, phantom, progress=not arguments.quiet, **options)
    result = result.framed(field_of_view=arguments.field_of_view, matrix=arguments.matrix)
    for path in outputs:
        result.save(path)
    if not arguments.quiet:
        print(f"{sequence.samples:,} samples from {len(phantom):,} spins: wrote {' and '.join(map(str, outputs))}")


def _checked_outputs(arguments: argparse.Namespace) -> list[Path]:
    from fusewise.mri._output import writer_for

    writer_for(arguments.output)
    page = arguments.drawings or arguments.output.with_suffix(".html")
    if page.suffix.lower() != ".html":
        raise ValueError(f"cannot write {page}: the name of the drawings must end in .html")
    writer_for(page)
    outputs = list(dict.fromkeys([arguments.output, page]))
    for source in filter(None, (arguments.sequence, arguments.phantom)):
        if any(path.exists() and os.path.exists(source) and path.samefile(source) for path in outputs):
            raise ValueError(f"cannot write {source}: it is also an input")
    return outputs


def _complain(message: object) -> None:
    print(f"fusewise mri: {message}", file=sys.stderr)
