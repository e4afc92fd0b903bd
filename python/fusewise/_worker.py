"""Makes this process a good Dask worker. It is imported only where Dask is."""

import os
import sys

from dask.sizeof import sizeof

from fusewise import _core

_has_joined = False


def join() -> None:
    """In a worker process, gives the engine as many threads as the worker has. Elsewhere it does nothing.

    The engine runs one evaluation at a time, so that many cores are busy however many tasks are under way.
    """
    global _has_joined
    distributed = sys.modules.get("distributed")
    if _has_joined or not hasattr(distributed, "get_worker"):
        return
    try:
        worker = distributed.get_worker()  # type: ignore[union-attr]
    except ValueError:
        return
    _has_joined = True
    if not worker.address.startswith("inproc") and not os.environ.get("FUSEWISE_THREADS", "").strip():
        settings = _core.current_settings()
        settings["threads"] = min(worker.state.nthreads, os.cpu_count() or 1)
        _core.configure(**settings)


def _weigh(value: _core.Value) -> int:
    """A worker weighs each result as its task ends. Computing it then keeps the work in that task."""
    join()
    _core.evaluate(value)
    if 0 in value.strides:
        return int(value[tuple(slice(None) if stride else slice(1) for stride in value.strides)].nbytes)
    return value.nbytes


sizeof.register(_core.Value, _weigh)
