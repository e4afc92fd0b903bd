"""Fusewise arrays as the chunks of Dask arrays, and stencils over those."""

try:
    import dask.array  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("fusewise.dask needs Dask: pip install 'fusewise[dask]'", name=error.name) from error

from fusewise.dask._chunks import from_array
from fusewise.dask._stencil import depth, stencil

__all__ = ["depth", "from_array", "stencil"]
