"""Makes a script's fusewise arrays into ndarrays wherever FiPy would take them for something else.

Its `dot` would multiply them as matrices, its `take` would refuse them, and a Variable would not share their memory.
"""

import functools
from collections.abc import Callable
from typing import Any

import fipy.tools
import numpy
from fipy.meshes.mesh import Mesh
from fipy.tools import numerix
from fipy.variables.variable import Variable

from fusewise.fipy._arrays import is_lazy
from fusewise.fipy._patching import Replacement

_stock_make_value = Variable._makeValue


def _for_fipy(value: Any) -> Any:
    return numpy.asarray(value) if is_lazy(value) else value


def _given_ndarrays(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*map(_for_fipy, arguments), **{name: _for_fipy(value) for name, value in keywords.items()})

    return call


def _make_value(variable: Any, value: Any, unit: Any = None, array: Any = None) -> Any:
    if type(value) is numpy.ndarray and unit is None and array is None:
        return value
    return _stock_make_value(variable, _for_fipy(value), unit, array)


REPLACEMENTS: list[Replacement] = [
    (Variable, "_makeValue", _make_value),
    (Mesh, "__init__", _given_ndarrays(Mesh.__init__)),
    *(
        (module, name, _given_ndarrays(getattr(numerix, name)))
        for module in (numerix, fipy.tools)
        for name in ("dot", "take")
    ),
]
