"""A lazy, fusing array engine that runs NumPy programs unchanged: `import fusewise as np`.

Every public NumPy name is here. Beside them are `conv2d`, `scan`, `associative_scan`, `fused`, `evaluate`, `prefetch`,
`explain`, `explain_scan`, `profile`, `stats`, `reset_stats`, `wait_for_compiles` and `settings`.
"""

import sys as _sys
from typing import TYPE_CHECKING

from fusewise import _namespace
from fusewise._convolution import conv2d
from fusewise._core import evaluate, explain, prefetch, reset_stats, stats, wait_for_compiles
from fusewise._fused import fused
from fusewise._profile import Profile, profile
from fusewise._scan import associative_scan, explain_scan, scan
from fusewise._settings import settings

if TYPE_CHECKING:
    from numpy import *

    from fusewise import fipy as fipy
    from fusewise import model as model
    from fusewise import mri as mri
    from fusewise import sparse as sparse
else:
    from fusewise._grids import c_, mgrid, ogrid, r_
    from fusewise._ndarray import ndarray

__all__ = [
    "Profile",
    "associative_scan",
    "conv2d",
    "evaluate",
    "explain",
    "explain_scan",
    "fused",
    "prefetch",
    "profile",
    "reset_stats",
    "scan",
    "settings",
    "stats",
    "wait_for_compiles",
]

_namespace.mirror(__name__)
_namespace.install_submodule_finder()

if "distributed.worker" in _sys.modules:
    from fusewise import _worker
