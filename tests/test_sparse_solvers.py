"""The Krylov solvers against SciPy's, and how they end when they cannot succeed."""

import os

import numpy
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla

import fusewise as np
from benchmarks.sparse import convection, laplacian, unstructured, varying
from fusewise import sparse

METHODS = ["cg", "bicgstab", "gmres"]
every_method = pytest.mark.parametrize("method", METHODS)


def solve(method, *args, **options):
    return getattr(sparse, method)(*args, **options)


def right_side(matrix, seed=0):
    return numpy.random.default_rng(seed).normal(size=matrix.shape[0]).astype(matrix.dtype)


def residual(matrix, x, b):
    return numpy.linalg.norm(b - matrix @ numpy.asarray(x)) / numpy.linalg.norm(b)


def suited(method, *sides):
    return varying(*sides) if method == "cg" else convection(*sides)


def insulated(side):
    """A Laplacian with no fixed wall, which maps a constant to zero."""
    matrix = laplacian(side, side)
    return sp.csr_array(matrix - sp.diags_array(matrix.sum(axis=1)))


def history(solver, method, *args, **options):
    """What the callback is given, and the result."""
    seen = []
    if method == "gmres":
        options.setdefault("callback_type", "pr_norm")
    return seen, solver(*args, callback=lambda value: seen.append(numpy.array(value)), **options)


@every_method
@pytest.mark.parametrize("preconditioner", [None, sparse.jacobi, sparse.ilu])
def test_the_iterates_are_scipys(method, preconditioner, eager_or_recorded):
    matrix = suited(method, 9, 8, 7)
    b, x0 = right_side(matrix), right_side(matrix, 1)
    options = {"rtol": 1e-9, "M": preconditioner and preconditioner(matrix)}
    ours, solution = history(getattr(sparse, method), method, matrix, b, x0, **options)
    theirs, (x, info) = history(getattr(sla, method), method, matrix, b, x0, **options)
    assert (solution.status, solution.info, info) == ("converged", 0, 0)
    assert abs(len(ours) - len(theirs)) <= 1
    numpy.testing.assert_allclose(ours[:8], theirs[:8], rtol=1e-6, atol=1e-9)
    numpy.testing.assert_allclose(solution.x, x, atol=1e-7)
    assert solution.residual == pytest.approx(numpy.linalg.norm(b - matrix @ solution.x), rel=1e-3)
    numpy.testing.assert_array_equal(x0, right_side(matrix, 1))


@every_method
@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128"])
@pytest.mark.parametrize("preconditioner", [None, sparse.ilu])
def test_other_dtypes(method, dtype, preconditioner):
    real = suited(method, 9, 8)
    twist = sp.diags_array([-0.02j, 0.02j], offsets=[-1, 1], shape=real.shape)
    matrix = (real if dtype == "float32" else real + twist).astype(dtype)
    b = right_side(matrix) * (1 if dtype == "float32" else 1 + 2j)
    x, info = solve(method, matrix, b, rtol=1e-4, M=preconditioner and preconditioner(matrix))
    assert (info, x.dtype) == (0, dtype)
    assert residual(matrix, x, b) < 2e-4


def test_a_real_matrix_takes_a_complex_right_side():
    matrix = varying(9, 8)
    b = right_side(matrix) + 1j * right_side(matrix, 1)
    assert residual(matrix, sparse.cg(matrix, b, rtol=1e-10, M=sparse.ilu(matrix)).x, b) < 1e-10


@pytest.mark.parametrize(
    "matrix",
    [
        laplacian(40, 36, 32),
        varying(40, 36, 32),
        convection(40, 36, 32),
        sp.triu(laplacian(300, 400), format="csr"),
        laplacian(40, 36, 32) + sp.coo_array(([1e-3], ([46078], [46079])), shape=(46080, 46080)),
        sp.diags_array([0.0, 1.0, 5.0, 1.0], offsets=[-7, -2, 0, 2], shape=(10**5, 10**5)),
    ],
    ids=["masks", "symmetric", "partly symmetric", "triangular", "one odd entry", "constants"],
)
def test_diagonals_that_repeat_or_mirror_give_the_same_product(matrix):
    x0 = right_side(matrix)
    assert sparse.gmres(matrix, sparse.Matrix(matrix) @ x0, x0, rtol=0, maxiter=0).residual == 0


@every_method
def test_results_do_not_depend_on_threads_or_tiers(method):
    matrix, results = unstructured(28, 28, 28), []
    for settings in ({"threads": 1, "tier": "interpreter"}, {"threads": 3}):
        with np.settings(**settings):
            results.append(solve(method, matrix, right_side(matrix), maxiter=2 if method == "gmres" else 20).x)
    numpy.testing.assert_array_equal(*results)


@pytest.mark.parametrize(("method", "most_kernels"), [("cg", 4), ("bicgstab", 10)])
@pytest.mark.parametrize("preconditioner", [None, sparse.jacobi])
def test_an_iteration_is_a_few_kernels_and_takes_no_more_memory(method, most_kernels, preconditioner):
    matrix = sparse.Matrix(varying(48, 48, 48))
    b, counts = np.array(right_side(matrix)), []
    for maxiter in (4, 4, 24):
        np.reset_stats()
        solve(method, matrix, b, rtol=0, maxiter=maxiter, M=preconditioner and preconditioner(matrix))
        counts.append(np.stats())
    more = {name: counts[2][name] - counts[1][name] for name in counts[1]}
    assert (more["flushes"], counts[2]["plans"], more["fallbacks"]) == (20, 0, 0)
    assert more["kernels"] <= 20 * most_kernels
    assert more["peak_bytes"] < b.nbytes / 2


@every_method
@pytest.mark.parametrize("form", ["dense", "linear operator", "function", "scribbler"])
def test_operators_need_not_be_sparse(method, form):
    matrix = suited(method, 7, 6)
    b, kept = right_side(matrix), numpy.empty(42)

    def scribbler(x):
        kept[:] = matrix @ x
        x[:] = numpy.nan
        return kept

    forms = {"dense": matrix.toarray(), "linear operator": sla.aslinearoperator(matrix), "function": matrix.dot}
    inverse = sp.diags_array(1 / matrix.diagonal())
    x, info = solve(method, forms.get(form, scribbler), b[:, None], "Mb", rtol=1e-10, M=inverse)
    assert (info, x.shape) == (0, b.shape)
    assert residual(matrix, x, b) < 1e-9


def test_a_matrix_free_stencil_fuses_into_the_solver():
    def helmholtz(x):
        return 2.5 * x - np.roll(x, 1) - np.roll(x, -1)

    b = np.sin(np.arange(200_000.0))
    np.evaluate(b)
    np.reset_stats()
    solution = sparse.cg(helmholtz, b, rtol=1e-10)
    assert np.stats()["kernels"] <= 4 * solution.iterations + 6
    assert type(solution.x) is type(b)
    assert float(abs(helmholtz(solution.x) - b).max()) < 1e-7


@every_method
def test_an_exception_in_a_callback_or_an_operator_reaches_the_caller(method):
    def fail(_):
        raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine"):
        solve(method, fail, numpy.ones(9))
    with pytest.raises(ZeroDivisionError, match="mine"):
        solve(method, varying(3, 3), numpy.ones(9), callback=fail)


@pytest.mark.parametrize(("kind", "calls"), [("x", 3), ("pr_norm", 15), ("legacy", 3)])
def test_gmres_counts_and_calls_back_as_scipys_does(kind, calls):
    matrix = convection(20, 20)
    arguments, options = (matrix, right_side(matrix)), {"restart": 5, "maxiter": 3, "callback_type": kind}
    ours, solution = history(sparse.gmres, "gmres", *arguments, **options)
    theirs, (x, info) = history(sla.gmres, "gmres", *arguments, **options)
    assert (len(ours), solution.info, solution.status) == (calls, info, "maxiter")
    numpy.testing.assert_allclose(ours, theirs, atol=1e-12)
    numpy.testing.assert_allclose(solution.x, x, atol=1e-12)


def test_gmres_keeps_its_basis_orthogonal_on_a_hard_system():
    matrix = sp.diags_array([numpy.logspace(0, 9, 120), numpy.ones(119)], offsets=[0, 1])
    solution = sparse.gmres(matrix, numpy.ones(120), rtol=1e-6, restart=120, maxiter=1)
    assert solution.status == "converged"


def test_ilu_is_exact_where_nothing_fills_in():
    matrix = sp.diags_array([-1.0, 3.0, -2.0], offsets=[-1, 0, 1], shape=(50, 50))
    x = right_side(matrix)
    numpy.testing.assert_allclose(sparse.ilu(matrix) @ (matrix @ x), x)


def test_ilu_matches_the_matrix_wherever_that_has_an_entry():
    matrix = convection(6, 5)
    product = numpy.linalg.inv(sparse.ilu(matrix) @ numpy.eye(30))
    numpy.testing.assert_allclose(product[matrix.nonzero()], matrix[matrix.nonzero()])
    assert not numpy.allclose(product, matrix.toarray())


@pytest.mark.parametrize(
    ("make", "rows", "message"),
    [
        (sparse.jacobi, [[1, 1], [1, 0]], "zero in row 1"),
        (sparse.ilu, [[0, 1], [1, 1]], "row 0 is zero"),
        (sparse.ilu, [[1, 1], [1, 1]], "row 1 is zero"),
        (sparse.ilu, [[1, 1], [numpy.nan, 1]], "row 1 is not finite"),
        (sparse.ilu, [[1, 1]], "square"),
    ],
)
def test_a_preconditioner_names_its_bad_pivot(make, rows, message):
    with pytest.raises(ValueError, match=message):
        make(sp.csr_array(rows))


@every_method
def test_trivial_systems(method):
    matrix = varying(4, 4)
    zero = solve(method, matrix, numpy.zeros(16), numpy.ones(16))
    assert (zero.info, zero.iterations, zero.x.any()) == (0, 0, False)
    assert solve(method, matrix, matrix @ numpy.ones(16), numpy.ones(16)).iterations == 0
    assert solve(method, sp.eye_array(5), [1, 2, 3, 4, 5], rtol=0).x == pytest.approx([1, 2, 3, 4, 5])
    assert solve(method, sp.csr_array((0, 0)), numpy.zeros(0)).info == 0
    assert solve(method, matrix, numpy.ones(16), maxiter=0).info > 0


@every_method
@pytest.mark.parametrize("factor", [-1.0, 1e-200, 1e200])
def test_the_scale_of_a_system_does_not_matter(method, factor):
    matrix = numpy.sign(factor) * suited(method, 7, 6)
    x, info = solve(method, matrix, factor * right_side(matrix), rtol=1e-10)
    assert info == 0
    assert residual(matrix, x / factor, right_side(matrix)) < 1e-9


@every_method
@pytest.mark.parametrize("where", ["b", "x0", "matrix", "preconditioner"])
@pytest.mark.parametrize("poison", [numpy.nan, numpy.inf])
def test_a_nan_is_named(method, where, poison):
    matrix, b, x0, inverse = varying(5, 5), numpy.ones(25), numpy.ones(25), sp.eye_array(25, format="csr")
    {"b": b, "x0": x0, "matrix": matrix.data, "preconditioner": inverse.data}[where][3] = poison
    solution = solve(method, matrix, b, x0 if where == "x0" else None, M=inverse)
    assert (solution.status, solution.info, solution.iterations) == ("not-finite", -1, 0)
    assert f"{where} " in solution.message


@every_method
@pytest.mark.parametrize(
    "matrix",
    [insulated(6), insulated(40), sp.csr_array((4, 4)), sp.diags_array([1.0, 0.0, 2.0])],
    ids=["small", "large", "zero", "empty row"],
)
def test_a_singular_system_with_no_solution_is_named_soon(method, matrix):
    solution = solve(method, matrix, right_side(matrix) + 1, maxiter=10**9)
    assert (solution.status, solution.info) == ("singular", -3)
    assert solution.iterations < 3000
    assert numpy.isfinite(solution.x).all()


@every_method
def test_a_singular_system_with_a_solution_is_solved(method):
    matrix = insulated(12)
    b = matrix @ right_side(matrix)
    x, info = solve(method, matrix, b, rtol=1e-9)
    assert (info, residual(matrix, x, b) < 1e-8) == (0, True)


@pytest.mark.parametrize("kind", ["penalty", "drift", "wave"])
def test_a_long_plateau_does_not_end_a_solve_that_would_converge(kind):
    main = numpy.full(600, 2.0 - (2e-4 if kind == "wave" else 0))
    main[:5] += 1e15 if kind == "penalty" else 0
    matrix = sp.diags_array([-1.0, main, -1.0 + (2e-5 if kind == "drift" else 0)], offsets=[-1, 0, 1], shape=(600, 600))
    inverse, b = sparse.jacobi(matrix), numpy.ones(600)
    assert sla.cg(matrix, b, M=inverse)[1] == 0
    solution = sparse.cg(matrix, b, M=inverse)
    assert (solution.status, solution.iterations > 250) == ("converged", True)
    assert residual(matrix, solution.x, b) < 1e-4


def test_cg_names_what_is_indefinite():
    assert sparse.cg(sp.diags_array([1.0, -1.0]), [1, 1]).status == "indefinite"
    matrix = laplacian(30, 30) - 3.9 * sp.eye_array(900)
    assert sparse.cg(matrix, right_side(matrix), maxiter=20).status == "indefinite"
    solution = sparse.cg(sp.eye_array(2), [1, 1], M=sp.diags_array([1.0, -1.0]))
    assert (solution.status, "preconditioner" in solution.message) == ("indefinite", True)


def test_cg_gives_up_soon_on_a_matrix_that_is_far_from_symmetric():
    matrix = convection(20, 20) + sp.diags_array([3.0], offsets=[1], shape=(400, 400))
    solution = sparse.cg(matrix, numpy.ones(400), maxiter=10**5)
    assert (solution.status, "not symmetric" in solution.message) == ("indefinite", True)
    assert solution.iterations < 1000


def test_breakdown_and_stagnation_are_named():
    rotation, shift = sp.csr_array([[0.0, 1.0], [-1.0, 0.0]]), numpy.roll(numpy.eye(30), 1, axis=0)
    solution = sparse.bicgstab(rotation, [1.0, 0.0])
    assert (solution.status, solution.info, solution.x.tolist()) == ("breakdown", -10, [0, 0])
    solution = sparse.gmres(shift, shift[0], restart=5, maxiter=10**9)
    assert (solution.status, solution.info > 0) == ("stagnated", True)


def test_a_recurrence_that_drifts_from_the_true_residual_is_not_called_converged():
    matrix = varying(1500).astype("float32")
    b = numpy.ones(1500, "float32")
    x, info = sla.cg(matrix, b)
    assert (info, residual(matrix, x, b) > 1e-3) == (0, True)
    assert sparse.cg(matrix, b).info != 0


@every_method
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"A": sp.eye_array(3, 4)}, ValueError, "square"),
        ({"A": "matrix"}, TypeError, "expected a matrix"),
        ({"A": lambda x: x[:2]}, ValueError, "operator's product has shape"),
        ({"A": lambda x: x * 1j}, TypeError, "complex"),
        ({"b": numpy.ones(4)}, ValueError, "b has shape"),
        ({"b": numpy.ones((3, 2))}, ValueError, "b has shape"),
        ({"b": numpy.array(["a"] * 3)}, TypeError, "expected integers"),
        ({"x0": numpy.ones(2)}, ValueError, "x0 has shape"),
        ({"x0": "b"}, ValueError, "'Mb'"),
        ({"M": sp.eye_array(4)}, ValueError, "preconditioner has shape"),
        ({"rtol": numpy.nan}, ValueError, "rtol"),
        ({"atol": -1}, ValueError, "atol"),
        ({"maxiter": -1}, ValueError, "maxiter"),
    ],
)
def test_bad_arguments_are_refused(method, arguments, error, message):
    with pytest.raises(error, match=message):
        solve(method, **{"A": sp.eye_array(3), "b": numpy.ones(3), **arguments})


@pytest.fixture
def devices():
    """The settings for one OpenCL device."""
    chosen = {"device": os.environ.get("FUSEWISE_TEST_DEVICES", "opencl:0").split(",")[0]}
    try:
        with np.settings(**chosen):
            return chosen
    except ValueError as absent:
        if "FUSEWISE_REQUIRE_DEVICES" in os.environ:
            raise
        pytest.skip(str(absent))


@pytest.mark.filterwarnings("error")
def test_an_iteration_on_a_device_transfers_only_its_scalars_and_those_at_once(devices):
    theirs, counts = varying(12_000), []
    b = right_side(theirs)
    with np.settings(**devices):
        ours = sparse.Matrix(theirs)
        inverse = sparse.jacobi(ours)
        for maxiter in (4, 4, 14):
            np.reset_stats()
            x, _ = sparse.cg(ours, b, rtol=0, maxiter=maxiter, M=inverse)
            counts.append(np.stats())
    more = {name: counts[2][name] - counts[1][name] for name in counts[1]}
    assert (more["uploads"], more["downloads"]) == (0, 10)
    assert more["device_kernels"] == more["kernels"] > 0
    numpy.testing.assert_allclose(x, sla.cg(theirs, b, rtol=0, maxiter=14, M=inverse)[0], rtol=1e-9)
