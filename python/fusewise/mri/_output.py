"""Writes a result to a file, so that a reader finds the earlier file or the new one, and never a part."""

import contextlib
import os
import secrets
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy

from fusewise.mri._types import FilePath

if TYPE_CHECKING:
    from fusewise.mri._result import Result

NPZ_VERSION = 1


def _write_npz(result: "Result", path: Path) -> None:
    names = ("signal", "trajectory", "times", "magnetisation")
    arrays: dict[str, Any] = {"version": NPZ_VERSION} | {name: getattr(result, name) for name in names}
    arrays["readout_starts"] = numpy.array([readout[0] for readout in result._frame.readouts()], numpy.int64)
    if geometry := result._frame.geometry():
        arrays |= {"images": result.images, "image_axes": geometry[0], "field_of_view": geometry[1]}
        arrays["slice_centres"] = result._frame.slices()
    with path.open("wb") as file:
        numpy.savez(file, **arrays)


def _write_page(result: "Result", path: Path) -> None:
    path.write_text(result._page(result.sequence.name or "MRI simulation"), encoding="utf-8")


def writer_for(path: FilePath) -> Callable[["Result", Path], None]:
    """Raises at once whatever would keep a result from being saved here."""
    suffix, target = Path(path).suffix.lower(), Path(os.path.realpath(path))
    if suffix not in (".npz", ".h5", ".hdf5", ".mrd", ".ismrmrd", ".html"):
        raise ValueError(f"cannot write {path}: its name must end in .npz, in .h5 or .mrd for ISMRMRD, or in .html")
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK | os.X_OK)):
        raise OSError(f"cannot write {path}: its folder does not exist, or cannot be written")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise OSError(f"cannot write {path}: it is not a file that can be written")
    if suffix in (".npz", ".html"):
        return _write_npz if suffix == ".npz" else _write_page
    try:
        # Importing ismrmrd would replace the program's filters.
        with warnings.catch_warnings():
            from fusewise.mri import _ismrmrd
    except ImportError as error:
        raise ImportError(f"cannot write {path}: {error}; install 'fusewise[ismrmrd]', or write .npz") from None
    return _ismrmrd.write


def save(result: "Result", path: FilePath) -> None:
    write, target = writer_for(path), Path(os.path.realpath(path))
    draft = target.with_name(f".fusewise-{secrets.token_hex(8)}.part")
    try:
        write(result, draft)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)
