"""Where FiPy's Variables meet the engine: reading a value, and setting one on a mesh."""

from typing import Any

import numpy
from fipy.terms.abstractUpwindConvectionTerm import _UpwindConvectionTermAlpha
from fipy.terms.exponentialConvectionTerm import _ExponentialConvectionTermAlpha
from fipy.terms.powerLawConvectionTerm import _PowerLawConvectionTermAlpha
from fipy.variables.addOverFacesVariable import _AddOverFacesVariable
from fipy.variables.arithmeticCellToFaceVariable import _ArithmeticCellToFaceVariable
from fipy.variables.constant import _Constant
from fipy.variables.faceGradVariable import _FaceGradVariable
from fipy.variables.gaussCellGradVariable import _GaussCellGradVariable
from fipy.variables.harmonicCellToFaceVariable import _HarmonicCellToFaceVariable
from fipy.variables.meshVariable import MeshVariable
from fipy.variables.variable import Variable

from fusewise.fipy import _schemes, _stencils
from fusewise.fipy._arrays import is_lazy
from fusewise.fipy._evaluation import Evaluation, Formula, is_due, stock_value
from fusewise.fipy._geometry import GRIDS
from fusewise.fipy._operators import is_operator, operate
from fusewise.fipy._patching import Replacement

# By exact class, since a subclass has its own idea of its value.
_FORMULAS: dict[type, Formula] = {
    _ArithmeticCellToFaceVariable: _stencils.arithmetic_mean,
    _HarmonicCellToFaceVariable: _stencils.harmonic_mean,
    _AddOverFacesVariable: _stencils.sum_over_faces,
    _GaussCellGradVariable: _stencils.cell_gradient,
    _FaceGradVariable: _stencils.face_gradient,
    _UpwindConvectionTermAlpha: _schemes.upwind,
    _PowerLawConvectionTermAlpha: _schemes.power_law,
    _ExponentialConvectionTermAlpha: _schemes.exponential,
}

_stock_local_value = MeshVariable._globalToLocalValue


def _formula_of(variable: Any) -> Formula | None:
    formula = _FORMULAS.get(type(variable))
    if formula is None:
        return operate if is_operator(variable) else None
    return formula if variable._isCached() else None


def evaluating(root: Any = None) -> Evaluation:
    return Evaluation(_formula_of, root)


def _value(variable: Any) -> Any:
    # A single number has nothing to fuse, and its inputs come here in their turn.
    if not is_due(variable) or getattr(variable, "opShape", None) == () or _formula_of(variable) is None:
        return stock_value(variable)
    with evaluating(variable) as evaluation:
        result = evaluation.value(variable)
        if not is_lazy(result):
            return result
        (array,) = evaluation.computed(result)
    # A script may write to the value that a Variable keeps.
    return array if variable._value is None else variable._value


def _local_value(variable: Any, value: Any) -> Any:
    """FiPy would build three classes in order to index the array. Its callers copy what they are given."""
    given = value._value if type(value) is _Constant and not value.constraints else value
    if type(given) is not numpy.ndarray or not given.size or given.shape[-1:] != (variable._globalNumberOfElements,):
        return _stock_local_value(variable, value)
    is_whole = type(variable.mesh) in GRIDS and variable.mesh.communicator.Nproc == 1
    return given if is_whole else given.take(variable._globalOverlappingIDs, axis=-1)


REPLACEMENTS: list[Replacement] = [
    (Variable, "value", property(_value, Variable.value.fset, doc=Variable.value.__doc__)),
    (MeshVariable, "_globalToLocalValue", _local_value),
]
