"""The types that this package's modules share."""

import os
from typing import Any, TypeAlias

import numpy
from numpy.typing import NDArray

FilePath: TypeAlias = str | os.PathLike[str]
Reals: TypeAlias = NDArray[numpy.floating[Any]]
Complexes: TypeAlias = NDArray[numpy.complexfloating[Any, Any]]
