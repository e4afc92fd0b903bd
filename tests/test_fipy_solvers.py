"""FiPy's solvers on the engine: what they are told is kept, and how they end is reported as FiPy does."""

import os
import warnings

import fipy
import numpy
import pytest
import scipy.sparse.linalg
from fipy.solvers import convergence
from fipy_twins import MESHES, assert_as_stock, field, installed

import fusewise

METHODS = ["LinearCGSolver", "LinearBicgstabSolver", "LinearGMRESSolver"]


def heat(side=12):
    numpy.random.seed(0)
    u = field(fipy.Grid2D(nx=side, ny=side))
    u.constrain(2.0, u.mesh.facesLeft)
    return fipy.TransientTerm() == fipy.DiffusionTerm(field(u.mesh)), u


def solved(solver, dt=3.0):
    equation, u = heat()
    equation.solve(u, solver, dt=dt)
    report = solver.convergence
    yield from (u, report.iterations, report.status_name, int(report.status_code), report.criterion, str(type(report)))
    yield from (float(report.residual), float(getattr(report, "tolerance_scale", 1)))


@pytest.mark.parametrize("method", [*METHODS, "LinearCGSSolver"])
@pytest.mark.parametrize("criterion", ["default", "legacy", "unscaled", "RHS", "matrix", "initial"])
def test_each_criterion_stops_at_the_same_iteration(method, criterion):
    assert_as_stock(lambda: solved(getattr(fipy, method)(criterion=criterion, tolerance=1e-4)), 1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("preconditioner", ["JacobiPreconditioner", "ILUPreconditioner"])
def test_each_preconditioner_is_kept(method, preconditioner):
    assert_as_stock(lambda: solved(getattr(fipy, method)(precon=getattr(fipy, preconditioner)(), tolerance=1e-3)), 1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_limits_are_kept(method):
    def program():
        yield from solved(getattr(fipy, method)(absolute_tolerance=0.1, tolerance=0.0))
        with pytest.warns(convergence.DivergenceWarning, match="SCIPY_MAXIT") as caught:
            yield from solved(getattr(fipy, method)(iterations=3))
        yield caught[0].filename
        with pytest.raises(NotImplementedError):
            yield from solved(getattr(fipy, method)(criterion="natural"))

    assert_as_stock(program, 1e-9)


@pytest.mark.parametrize("criterion", ["RHS", "initial", "unscaled"])
def test_a_right_hand_side_of_zeros(criterion):
    def program():
        u, solver = fipy.CellVariable(mesh=MESHES["line"]()), fipy.LinearCGSolver(criterion=criterion)
        with numpy.errstate(all="ignore"):
            (fipy.TransientTerm() == fipy.DiffusionTerm()).solve(u, solver, dt=1.0)
        yield from (u, solver.convergence.status_name)

    assert_as_stock(program)


def test_a_field_with_units_and_a_scripts_own_solver():
    class Halving(fipy.LinearGMRESSolver):
        def _solve_(self, L, x, b):
            return super()._solve_(L.tocsc() * 2, x, b)

    class Borrowed(fipy.LinearGMRESSolver):
        solveFnc = staticmethod(lambda *given, callback_type, **options: scipy.sparse.linalg.qmr(*given[:2]))

    def program():
        yield from (*solved(Halving(tolerance=1e-3)), *solved(Borrowed()))
        u = field(MESHES["line"](), unit="m")
        u.constrain(fipy.PhysicalField("1 m"), u.mesh.facesLeft)
        for solver in (None, fipy.LinearCGSolver()):
            try:
                fipy.DiffusionTerm().solve(u, solver)
            except TypeError as refusal:
                yield str(refusal)
            yield u

    assert_as_stock(program, 1e-6)


@pytest.mark.parametrize(
    ("method", "rates", "diffusivity", "name", "kind"),
    [
        *[(method, 0.0, 1.0, "SINGULAR", "IllConditioned") for method in METHODS],
        *[(method, 1.0, numpy.nan, "NAN_OR_INF", "OutOfRange") for method in METHODS],
        ("LinearCGSolver", numpy.inf, 1.0, "NAN_OR_INF", "OutOfRange"),
        ("LinearCGSolver", [1.0, -1.0] * 4, 0.0, "INDEFINITE", "Breakdown"),
        ("LinearBicgstabSolver", [1.0, -1.0] * 4, 0.0, "BREAKDOWN", "Breakdown"),
    ],
)
def test_a_failure_is_warned_of_by_its_cause(method, rates, diffusivity, name, kind):
    u, solver = fipy.CellVariable(mesh=fipy.Grid1D(nx=8)), getattr(fipy, method)()
    equation = fipy.TransientTerm(fipy.CellVariable(mesh=u.mesh, value=rates)) == fipy.DiffusionTerm(diffusivity) + 1.0
    with installed(), numpy.errstate(all="ignore"), pytest.warns(convergence.DivergenceWarning, match=name):
        equation.solve(u, solver, dt=1.0)
    assert isinstance(solver.convergence, getattr(convergence, f"{kind}Divergence"))
    assert solver.convergence.status_name == f"FUSEWISE_{name}"
    assert numpy.isnan(u.value).all() == (name == "NAN_OR_INF")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("preconditioner", [None, "JacobiPreconditioner", "ILUPreconditioner"])
def test_our_classes_need_no_install_and_take_turns_with_scipys(method, preconditioner):
    (equation, u), (reference, expected) = heat(), heat()
    ours = getattr(fusewise.fipy, method)(1e-12, precon=preconditioner and getattr(fusewise.fipy, preconditioner)())
    for solver in (ours, fipy.LinearLUSolver(1e-12), ours):
        fusewise.reset_stats()
        equation.solve(u, solver, dt=1.0)
        assert solver is not ours or fusewise.stats()["eager_operations"] > ours.convergence.iterations > 0
        reference.solve(expected, dt=1.0)
    reference.solve(expected, ours, dt=1.0)
    with installed():
        equation.solve(u, ours, dt=1.0)
    numpy.testing.assert_allclose(u.value, expected.value, rtol=1e-9)


def test_the_default_solver_factorises_a_matrix_twice_at_most_until_it_changes(monkeypatch):
    def program():
        equation, u = heat()
        for dt in (1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 1.0):
            equation.solve(u, dt=dt)
            yield u

    calls, superlu = [], scipy.sparse.linalg._dsolve.linsolve._superlu
    factorise = superlu.gstrf
    monkeypatch.setattr(superlu, "gstrf", lambda *given, **options: calls.append(1) or factorise(*given, **options))
    assert_as_stock(program)
    assert len(calls) == 9 + 5


@pytest.fixture
def devices():
    chosen = {"device": os.environ.get("FUSEWISE_TEST_DEVICES", "opencl:0").split(",")[0]}
    try:
        with fusewise.settings(**chosen):
            return chosen
    except ValueError as absent:
        if "FUSEWISE_REQUIRE_DEVICES" in os.environ:
            raise
        pytest.skip(str(absent))


def test_diffusion_on_a_device_reads_only_its_convergence_test_in_an_iteration(devices):
    def run(iterations):
        _, u = heat(130)
        equation = fipy.TransientTerm() == fipy.DiffusionTerm()
        with warnings.catch_warnings(action="error"), pytest.warns(convergence.DivergenceWarning):
            fusewise.reset_stats()
            equation.solve(u, fipy.LinearCGSolver(iterations=iterations, tolerance=1e-14), dt=3.0)
        return u.value, fusewise.stats()

    expected, _ = run(25)
    with installed(), fusewise.settings(**devices):
        (_, few), (found, many) = run(5), run(25)
    numpy.testing.assert_allclose(found, expected, rtol=1e-10)
    assert many["device_kernels"] - few["device_kernels"] >= 2 * 20
    assert (many["uploads"] - few["uploads"], many["downloads"] - few["downloads"]) == (0, 20)
    assert many["downloaded_bytes"] - few["downloaded_bytes"] <= 20 * 3 * 8
