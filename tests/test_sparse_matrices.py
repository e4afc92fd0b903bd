"""Sparse matrices against SciPy's: conversion, assembly, products, and the refusal of malformed input."""

import pickle

import numpy
import pytest
import scipy.sparse as sp

import fusewise as np
from benchmarks.sparse import laplacian, unstructured
from fusewise import sparse


def noise(shape, density, seed=0):
    return sp.random_array(shape, density=density, rng=numpy.random.default_rng(seed), format="csr")


def arrow(n):
    """Short rows at random, and one that is full."""
    return sp.csr_array(sp.vstack([numpy.ones((1, n)), noise((n - 1, n), 3 / n)]))


def periodic(n):
    return sp.diags_array([1.5, -1.0, 2.0, -3.0, 2.5], offsets=[1 - n, -1, 0, 1, n - 1], shape=(n, n)).tocsr()


MATRICES = {
    "grid": laplacian(9, 8, 7),
    "periodic": periodic(3000),
    "tall band": sp.diags_array([1.0, 2.0], offsets=[-300, -2], shape=(900, 400)).tocsr(),
    "wide band": sp.diags_array([1.0, 2.0], offsets=[3, 450], shape=(400, 900)).tocsr(),
    "coupled": sp.kron([[1, 2], [-1, 0]], laplacian(9, 8, 7), format="csr"),
    "shuffled": unstructured(12, 12, 12),
    "wide rows": noise((150, 400), 0.2),
    "arrow": arrow(2000),
    "scattered": noise((500, 300), 0.0002),
    "one": sp.csr_array([[2.0]]),
    "no entries": sp.csr_array((4, 3)),
    "no rows": sp.csr_array((0, 3)),
    "no columns": sp.csr_array((3, 0)),
}


def assert_equal_matrices(ours, theirs):
    assert ours.shape == theirs.shape
    assert (ours.to_scipy() != theirs).nnz == 0


@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_acts_as_scipys_does(name, eager_or_recorded):
    theirs = MATRICES[name]
    ours, x = sparse.Matrix(theirs), numpy.random.default_rng(1).normal(size=theirs.shape[1])
    assert (ours.nnz, ours.dtype) == (theirs.nnz, theirs.dtype)
    assert_equal_matrices(ours, theirs)
    assert_equal_matrices(ours.T, theirs.T)
    assert_equal_matrices(pickle.loads(pickle.dumps(ours)), theirs)
    numpy.testing.assert_array_equal(ours.diagonal(), theirs.diagonal())
    numpy.testing.assert_allclose(ours @ x, theirs @ x, rtol=0, atol=1e-12)
    assert type(ours @ x) is numpy.ndarray
    assert type(ours @ np.array(x)) is type(np.array(x))


@pytest.mark.parametrize("form", ["csc", "coo", "dia", "bsr", "lil", "dok", "dense"])
def test_every_format_converts(form):
    theirs = noise((12, 9), 0.3)
    ours = sparse.Matrix(theirs.toarray() if form == "dense" else sp.csr_matrix(theirs).asformat(form))
    numpy.testing.assert_array_equal(ours.toarray(), theirs.toarray())


@pytest.mark.parametrize("values", ["int32", "bool", "float32", "complex64", "complex128"])
@pytest.mark.parametrize("vector", ["int64", "float32", "complex128"])
def test_dtypes_promote(values, vector):
    theirs, x = laplacian(5, 4).astype(values), numpy.arange(20).astype(vector)
    ours = sparse.Matrix(theirs)
    assert ours.dtype == (values if theirs.dtype.kind in "fc" else "float64")
    numpy.testing.assert_array_equal(ours @ x, theirs.astype(ours.dtype) @ x, strict=True)


def test_unsorted_and_repeated_entries_are_merged():
    theirs = sp.csr_array(([1.0, 2.0, 4.0, 8.0], [2, 0, 2, 1], [0, 3, 4]), shape=(2, 3))
    ours = sparse.Matrix(theirs)
    assert (ours.nnz, ours.toarray().tolist()) == (3, [[2, 0, 5], [0, 8, 0]])


def test_a_matrix_is_a_copy():
    theirs, x = laplacian(120, 120), numpy.ones(14400)
    ours, expected = sparse.Matrix(theirs), theirs @ x
    theirs.data[:], theirs.indices[:] = 7, 10**6
    ours.diagonal()[:] = 0
    numpy.testing.assert_array_equal(ours @ x, expected)


def test_the_model_picks_diagonals_for_grids_and_rows_otherwise():
    formats = [sparse.Matrix(MATRICES[name]).format for name in ("grid", "periodic", "shuffled", "arrow")]
    assert formats == ["diagonals", "diagonals", "rows", "rows"]


def test_one_full_row_does_not_pad_the_others():
    np.reset_stats()
    before = np.stats()["peak_bytes"]
    sparse.Matrix(MATRICES["arrow"]) @ numpy.ones(2000)
    assert np.stats()["peak_bytes"] - before < 2000 * 2000


@pytest.mark.parametrize("build", [laplacian, unstructured])
def test_a_product_fuses_with_its_neighbours(build):
    theirs = build(48, 48, 48)
    ours, x = sparse.Matrix(theirs), np.array(numpy.random.default_rng(0).random(48**3))
    np.evaluate(x, ours @ x)
    np.reset_stats()
    energy = float(((ours @ x - 2 * x) * x).sum())
    assert np.stats()["kernels"] <= (1 if build is laplacian else 4)
    assert energy == pytest.approx((theirs @ numpy.asarray(x) - 2 * numpy.asarray(x)) @ numpy.asarray(x))


@pytest.mark.parametrize("count", [40, 60_000])
def test_assembly_adds_repeats_in_order(count, eager_or_recorded):
    rng = numpy.random.default_rng(count)
    rows, columns = rng.integers(0, 70, count), rng.integers(0, 50, count).astype("uint8")
    pattern = sparse.Pattern([rows, rows[:9], rows], [columns, columns[:9], columns[::-1]], (70, 50))
    for _ in range(2):
        values, expected = rng.normal(size=count), numpy.zeros((70, 50))
        numpy.add.at(expected, (rows, columns), values)
        numpy.add.at(expected, (rows[:9], columns[:9]), 0.1)
        numpy.add.at(expected, (rows, columns[::-1]), values * 3)
        ours = pattern.assemble([values, 0.1, np.array(values) * 3])
        values[:] = 0
        numpy.testing.assert_array_equal(ours.toarray(), expected)


def test_reassembly_is_one_scatter():
    theirs = laplacian(40, 40, 40)
    pattern, values = sparse.Matrix(theirs).pattern, np.array(theirs.data)
    pattern.assemble(values).diagonal()
    np.reset_stats()
    diagonal = pattern.assemble(2 * values).diagonal()
    # The others are the zeros that it starts from, and the copy of the diagonal.
    assert np.stats()["kernels"] <= 3
    assert (diagonal == 12).all()


def test_arithmetic():
    a, b = noise((30, 20), 0.2, 1), noise((30, 20), 0.2, 2)
    ours = sparse.Matrix(a)
    assert_equal_matrices(ours + ours * 2, a + a * 2)
    assert_equal_matrices(numpy.float64(3) * ours - sparse.Matrix(b), 3 * a - b)
    assert_equal_matrices(-ours / 2 + b, -a / 2 + b)
    assert_equal_matrices(b + (b - ours), b + (b - a))
    numpy.testing.assert_allclose(ours @ b.T.toarray(), a @ b.T.toarray())
    with pytest.raises(ValueError, match="shapes"):
        ours + ours.T
    with pytest.raises(TypeError, match="use `@`"):
        ours * numpy.ones(20)
    with pytest.raises(ValueError, match="20 columns"):
        ours @ numpy.ones(30)


@pytest.mark.parametrize(
    ("rows", "columns", "shape", "error", "message"),
    [
        ([0, 3], [0, 1], (3, 3), ValueError, "row index 3, at position 1"),
        ([0, 1], [-1, 1], (3, 3), ValueError, "column index -1"),
        ([0, 2**32], [0, 1], (3, 3), ValueError, "row index 4294967296"),
        (numpy.array([2**63], "uint64"), [0], (3, 3), ValueError, "out of range"),
        ([0], [0], (0, 0), ValueError, "out of range"),
        ([0, 1], [0], (3, 3), ValueError, "2 row indices but 1"),
        ([[0], [1]], [[0]], (3, 3), ValueError, "2 parts"),
        (numpy.zeros((1, 1), int), numpy.zeros((1, 1), int), (3, 3), ValueError, "one axis"),
        ([0.0], [0], (3, 3), TypeError, "must be integers"),
        (["a"], [0], (3, 3), TypeError, "expected integers"),
        (numpy.ma.array([0], mask=True), [0], (3, 3), ValueError, "masked"),
        ([0], [0], (3, -3), ValueError, "negative"),
        ([0], [0], (3,), ValueError, "two axes"),
        ([0], [0], (2**70, 3), ValueError, "too many"),
    ],
)
def test_malformed_triplets_are_refused(rows, columns, shape, error, message):
    with pytest.raises(error, match=message):
        sparse.Pattern(rows, columns, shape)


@pytest.mark.parametrize("values", [[1.0], [1.0, 2.0, 3.0], numpy.ones((2, 1)), [[1.0, 2.0], [3.0, 4.0]]])
def test_values_must_match_the_pattern(values):
    with pytest.raises(ValueError, match=r"2 positions|parts"):
        sparse.Pattern([0, 1], [0, 1], (2, 2)).assemble(values)


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(
    ("name", "damaged", "message"),
    [
        ("indices", [0, 1, 3], "index 3"),
        ("indices", [0, -1, 2], "index -1"),
        ("indices", [0, 1], "do not go with"),
        ("data", [1.0], "do not go with"),
        ("indptr", [0, 2, 1, 3], "never decrease"),
        ("indptr", [1, 1, 2, 3], "start at 0"),
        ("indptr", [0, 1, 2, 9], "index 9"),
        ("indptr", [0, 1, 3], "needs 4"),
    ],
)
def test_a_damaged_scipy_matrix_is_refused(form, name, damaged, message):
    matrix = sp.eye_array(3, format=form)
    setattr(matrix, name, numpy.array(damaged))
    with pytest.raises(ValueError, match=message):
        sparse.cg(matrix, numpy.ones(3))


@pytest.mark.parametrize(("rows", "inner", "columns"), [(7, 5, 9), (1, 0, 3), (3000, 2500, 3000)])
def test_a_product_of_sparse_matrices_is_scipys_and_follows_new_values(rows, inner, columns, eager_or_recorded):
    draw = {"density": min(0.4, 4 / max(inner, 1)), "format": "csr", "rng": 0}
    left, right = sp.random_array((rows, inner), **draw), sp.random_array((inner, columns), **draw) * 1j
    ours, theirs = sparse.Matrix(left), sparse.Matrix(right)
    for factor in (1, -3):
        product = ours.pattern.assemble(left.data * factor) @ theirs
        assert product.shape == (rows, columns)
        assert abs(product.to_scipy() - factor * left @ right).sum() <= 1e-14 * product.nnz
    with pytest.raises(ValueError, match="cannot multiply matrices of shapes"):
        ours @ sp.eye_array(inner + 1)


def test_elements_entries_and_magnitudes():
    given = unstructured(3, 4, 5)
    matrix, dense = sparse.Matrix(given), given.toarray()
    rows, columns = numpy.arange(-60, 60)[:, None], numpy.arange(60, dtype=numpy.uint8)
    assert (matrix[rows, columns] == dense[rows, columns]).all()
    assert type(matrix[-1, 59]) is numpy.float64 and matrix[-1, 59] == dense[-1, 59]
    assert (numpy.asarray(matrix.data) == dense[matrix.pattern.coords]).all() and matrix.data.size == given.nnz
    assert (abs(matrix).toarray() == abs(dense)).all()
    for index in [(60, 0), (0, -61), (0.5, 0), 3, (slice(None), 0)]:
        with pytest.raises(IndexError):
            matrix[index]


def test_lengths_that_scipys_conversion_would_trust_are_refused():
    lists, diagonals = sp.eye_array(6, format="lil"), sp.eye_array(6, format="dia")
    lists.data[2], diagonals.offsets = [1.0] * 50_000, numpy.arange(5000)
    with pytest.raises(ValueError, match="as many values"):
        sparse.Matrix(lists)
    with pytest.raises(ValueError, match="5000 offsets"):
        sparse.Matrix(diagonals)
