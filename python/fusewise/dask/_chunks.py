"""Tells Dask about our arrays, and turns other chunks into them."""

from typing import Any

import dask.array
import numpy
from dask.array import dispatch

from fusewise import _core, _worker

_copy = _core.wrap(numpy.array)

dask.array.register_chunk_type(_core.Array)
dispatch.to_numpy_dispatch.register(_core.Array, lambda chunk, **_: numpy.asarray(chunk))
dispatch.percentile_lookup.register(_core.Array, dispatch.percentile_lookup.dispatch(numpy.ndarray))


def own(chunk: Any) -> Any:
    """A chunk as an array of ours that no other code can change, so that work on it can wait and be fused."""
    _worker.join()
    return chunk if type(chunk) is _core.Array else _copy(chunk, subok=True)


def from_array(source: Any, chunks: Any = None) -> Any:
    """A Dask array whose chunks are fusewise arrays, so that the work of each task is fused.

    `source` is a Dask array, or anything that `dask.array.from_array` takes, and `chunks` is as for that function. By
    default a Dask array keeps its chunks.
    """
    if not isinstance(source, dask.array.Array):
        source = dask.array.from_array(source, "auto" if chunks is None else chunks)
    elif chunks is not None:
        source = source.rechunk(chunks)
    return source.map_blocks(own, meta=own(source._meta))
