"""Fills the matrices of terms from lazy coefficients, at positions that the mesh keeps.

A field with units, another matrix class, and all of a vector equation but its diffusion take FiPy's own path.
"""

from collections.abc import Sequence
from typing import Any

import numpy
from fipy.matrices.scipyMatrix import _ScipyMeshMatrix
from fipy.terms.abstractDiffusionTerm import _AbstractDiffusionTerm
from fipy.terms.binaryTerm import _BinaryTerm
from fipy.terms.cellTerm import CellTerm
from fipy.terms.explicitSourceTerm import _ExplicitSourceTerm
from fipy.terms.faceTerm import FaceTerm
from fipy.terms.implicitSourceTerm import ImplicitSourceTerm
from fipy.terms.term import Term
from fipy.terms.transientTerm import TransientTerm
from fipy.terms.unaryTerm import _UnaryTerm
from fipy.tools import vector

from fusewise.fipy._arrays import Values, is_double, is_plain, unmasked
from fusewise.fipy._assembly import diagonal
from fusewise.fipy._evaluation import Evaluation
from fusewise.fipy._geometry import has_many_faces, measure
from fusewise.fipy._matrix import MeshMatrix, accepts_parts, is_in_parts
from fusewise.fipy._patching import Replacement
from fusewise.fipy._topology import Interior, Sides
from fusewise.fipy._variables import evaluating

_stock_term_matrix = Term._getMatrix
_stock_sum_matrix = _BinaryTerm._getMatrix
_stock_diffusion = _AbstractDiffusionTerm._getCoefficientMatrix
_stock_convection = FaceTerm._buildMatrix
_stock_cell_term = CellTerm._buildMatrixNoInline_
_stock_block_indices = _UnaryTerm._reshapeIDs
_stock_put_add = vector.putAdd

# By the side of a face that gives the row, and the side that gives the column.
_CORNERS = {(0, 0): "cell 1 diag", (0, 1): "cell 1 offdiag", (1, 0): "cell 2 offdiag", (1, 1): "cell 2 diag"}

# The vectors that each kind of term does not multiply by zero.
_WEIGHTED = {
    TransientTerm._getWeight: ("old value", "new value"),
    ImplicitSourceTerm._getWeight: ("b vector", "diagonal"),
    _ExplicitSourceTerm._getWeight: ("b vector",),
}


def _is_left_over(matrix: Any, kind: type) -> bool:
    """Whether a term's matrix is from a solve by SciPy, and this solve asks for ours."""
    return issubclass(kind, MeshMatrix) and isinstance(matrix, _ScipyMeshMatrix) and not isinstance(matrix, MeshMatrix)


def _term_matrix(term: Any, SparseMatrix: type, mesh: Any, nonZerosPerRow: Any = 0) -> Any:
    if _is_left_over(getattr(term, "_sparsematrix", None), SparseMatrix):
        del term._sparsematrix
    return _stock_term_matrix(term, SparseMatrix, mesh, nonZerosPerRow)


def _sum_matrix(term: Any, SparseMatrix: type, mesh: Any, var: Any, nonZerosPerRow: Any = 0) -> Any:
    if _is_left_over(getattr(term, "_sparsematrix", {}).get(var), SparseMatrix):
        del term._sparsematrix[var]
    return _stock_sum_matrix(term, SparseMatrix, mesh, var, nonZerosPerRow)


def _empty_matrix(term: Any, kind: type, var: Any, blocks: tuple[int, ...] = ()) -> MeshMatrix | None:
    """The term's matrix, if this module can fill it. A field of vectors has a block for each pair of components."""
    matrix = term._getMatrix(SparseMatrix=kind, mesh=var.mesh) if accepts_parts(kind) else None
    return matrix if _suits(matrix, var, blocks) else None


def _suits(matrix: Any, var: Any, blocks: tuple[int, ...] = ()) -> bool:
    is_ours = is_in_parts(matrix) and accepts_parts(type(matrix)) and matrix.mesh is var.mesh
    if is_ours and blocks and (matrix.numberOfEquations, matrix.numberOfVariables) != blocks:
        return False
    return bool(is_ours and var.rank == len(blocks) // 2 and var.mesh.numberOfCells > 0)


def _lines(evaluation: Evaluation, variables: Sequence[Any], mesh: Any, *shape: int) -> list[Values] | None:
    """The values of these Variables, if each is plain numbers of this shape."""
    lines = [unmasked(evaluation.value(variable)) for variable in variables]
    if not all(is_plain(line) and line.shape == shape for line in lines):
        return None
    lines = [evaluation.lazy(line) for line in lines] if has_many_faces(mesh) else lines
    return [line if is_double(line) else line.astype(float) for line in lines]


def _on_interior_faces(variables: Sequence[Any], mesh: Any, blocks: tuple[int, ...] = ()) -> list[Values] | None:
    """With zeros on the other faces, which saves gathering these."""
    with evaluating() as evaluation:
        lines = _lines(evaluation, variables, mesh, *blocks, mesh.numberOfFaces)
        if lines is None:
            return None
        is_interior: Values = measure(mesh, "interiorFaces")
        lines = [numpy.where(is_interior, line, 0.0) for line in lines]
        evaluation.store(*lines)
    return lines


def _add_corners(matrix: MeshMatrix, lines: Sequence[Values], block: tuple[int, ...] = (0, 0)) -> None:
    """Adds a line of face values for each of `_CORNERS`."""
    mesh, sides = matrix.mesh, Sides.of(matrix.mesh)
    parts = dict(zip(_CORNERS, lines, strict=True))
    # Summing each term's diagonal apart makes the matrix round exactly as FiPy's does.
    first, second = (sides.collect(side, parts.pop((side, side)), mesh.numberOfCells) for side in (0, 1))
    matrix.add_to_block(diagonal(mesh, mesh.numberOfCells), first + second, *block)
    for (row, column), line in parts.items():
        matrix.add_to_block(sides.positions[row][column], line, *block)


def _diffusion(term: Any, SparseMatrix: type, var: Any, coeff: Any) -> Any:
    blocks = var.shape[:-1] * 2 if var.rank == 1 and has_many_faces(var.mesh) else ()
    matrix = _empty_matrix(term, SparseMatrix, var, blocks)
    if matrix is None or (lines := _on_interior_faces([coeff], var.mesh, blocks)) is None:
        return _stock_diffusion(term, SparseMatrix, var, coeff)
    for block in numpy.ndindex(blocks):
        outward, inward = lines[0][block], -lines[0][block]
        _add_corners(matrix, [outward, inward, inward, outward], block or (0, 0))
    return matrix


def _convection(
    term: Any,
    var: Any,
    SparseMatrix: type,
    boundaryConditions: Sequence[Any] = (),
    dt: Any = None,
    transientGeomCoeff: Any = None,
    diffusionGeomCoeff: Any = None,
) -> Any:
    mesh, matrix = var.mesh, _empty_matrix(term, SparseMatrix, var)
    if matrix is None:
        return _stock_convection(
            term, var, SparseMatrix, boundaryConditions, dt, transientGeomCoeff, diffusionGeomCoeff
        )
    weights, b = term._getWeight(var, transientGeomCoeff, diffusionGeomCoeff), numpy.zeros(mesh.numberOfCells)

    def by_fipy(build: Any, target: Any, kind: str) -> None:
        inner = Interior.of(mesh)
        build(
            SparseMatrix, target, inner.first, inner.second, b, weights[kind], var, boundaryConditions, inner.faces, dt
        )

    if "implicit" in weights:
        weighted = term._getCoeffMatrix_(var, weights["implicit"])
        is_usual = not boundaryConditions and type(term)._implicitBuildMatrix_ is FaceTerm._implicitBuildMatrix_
        lines = _on_interior_faces([weighted[name] for name in _CORNERS.values()], mesh) if is_usual else None
        if lines is None:
            by_fipy(term._implicitBuildMatrix_, matrix, "implicit")
        else:
            _add_corners(matrix, lines)
    if "explicit" in weights:
        by_fipy(term._explicitBuildMatrix_, var.old, "explicit")
    return var, matrix, b


def _cell_parts(evaluation: Evaluation, term: Any, old: Any, dt: float, vectors: dict[str, Any]) -> list[Values] | None:
    """What a term adds to the right-hand side, and then to the diagonal if it adds anything there."""
    is_usual = vectors is term.coeffVectors and type(term)._calcCoeffVectors_ is CellTerm._calcCoeffVectors_
    names = _WEIGHTED.get(type(term)._getWeight) if is_usual else None
    if names is None or not is_plain(old._value):
        return None
    is_transient = "old value" in names
    variables = [old] * is_transient + [vectors[name] for name in names]
    lines = _lines(evaluation, variables, old.mesh, old.mesh.numberOfCells)
    if lines and is_transient:
        return [lines[0] * lines[1] / dt, lines[2] / dt]
    # A Variable may keep the very array.
    return lines and [lines[0], *(line.copy() for line in lines[1:])]


def _cell_term(term: Any, L: Any, oldArray: Any, b: Any, dt: float, coeffVectors: dict[str, Any]) -> None:
    if _suits(L, oldArray):
        with evaluating() as evaluation:
            if lines := _cell_parts(evaluation, term, oldArray, dt, coeffVectors):
                evaluation.store(*lines)
                b += numpy.asarray(lines[0])
                for line in lines[1:]:
                    L.add_to_block(diagonal(L.mesh, len(b)), line)
                return
    _stock_cell_term(term, L, oldArray, b, dt, coeffVectors)


def _block_indices(term: Any, var: Any, ids: Any) -> Any:
    """A scalar field has one block, and its callers only read these."""
    is_line = type(ids) is numpy.ndarray and ids.ndim == 1
    return ids[None, None] if is_line and term._vectorSize(var) == 1 else _stock_block_indices(term, var, ids)


def _put_add(target: Any, ids: Any, additionVector: Any) -> None:
    """FiPy's is a loop in Python."""
    values = numpy.asarray(additionVector)
    are_lines = type(target) is type(ids) is numpy.ndarray and target.ndim == ids.ndim == 1 and ids.dtype.kind == "i"
    if are_lines and values.shape == ids.shape and target.dtype == values.dtype == float:
        numpy.add.at(target, ids, values)
    else:
        _stock_put_add(target, ids, values)


REPLACEMENTS: list[Replacement] = [
    (Term, "_getMatrix", _term_matrix),
    (_BinaryTerm, "_getMatrix", _sum_matrix),
    (_AbstractDiffusionTerm, "_getCoefficientMatrix", _diffusion),
    (FaceTerm, "_buildMatrix", _convection),
    (CellTerm, "_buildMatrixNoInline_", _cell_term),
    (_UnaryTerm, "_reshapeIDs", _block_indices),
    (vector, "putAdd", _put_add),
]
