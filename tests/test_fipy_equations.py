"""Under `install()` an equation has stock FiPy's matrix, right-hand side and solution."""

import copy

import fipy
import numpy
import pytest
from fipy import DiffusionTerm, ImplicitSourceTerm, TransientTerm
from fipy_twins import MESHES, assert_as_stock, field, installed

from benchmarks import fipy_problems

pytestmark = pytest.mark.usefixtures("eager_or_recorded")

SCHEMES = ["CentralDifference", "Exponential", "Hybrid", "PowerLaw", "Upwind", "ExplicitUpwind", "VanLeer"]


def steps(equation, var, count=2, **options):
    """Sweeps, and yields all that can be seen of each."""
    equation.cacheMatrix()
    equation.cacheRHSvector()
    for _ in range(count):
        solver = fipy.LinearGMRESSolver(tolerance=1e-13)
        yield equation.sweep(var, **{"dt": 0.01, "solver": solver} | options)
        yield from (equation.matrix.takeDiagonal(), equation.matrix.numpyArray, numpy.array(equation.RHSvector))
        yield from equation._vars if var is None else [var]


@pytest.mark.parametrize("make_mesh", MESHES.values(), ids=MESHES)
def test_every_kind_of_term_on_every_mesh(make_mesh):
    def program():
        mesh = make_mesh()
        u = field(mesh, hasOld=True)
        u.constrain(2.0, mesh.facesLeft)
        u.faceGrad.constrain([[0.5]] * mesh.dim, mesh.facesRight)
        carried = fipy.ConvectionTerm(field(mesh, fipy.FaceVariable, (mesh.dim,), low=-1))
        sources = ImplicitSourceTerm(field(mesh, low=-1)) + u.grad.mag
        yield from steps(TransientTerm(field(mesh)) + carried == DiffusionTerm(1 + u**2) + sources, u)

    assert_as_stock(program, 1e-9)


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("is_constrained", [False, True])
def test_convection_schemes_at_every_peclet_number(scheme, is_constrained):
    def program():
        mesh = fipy.Grid1D(nx=16)
        u = field(mesh, hasOld=True)
        if is_constrained:
            u.constrain(1.0, mesh.facesLeft)
        sizes = numpy.array([1e-4, 1e-3, 0.1, 5, 10, 50, 101, 900])
        speed = fipy.FaceVariable(mesh=mesh, value=[[*sizes, 0, *-sizes]])
        term = getattr(fipy, f"{scheme}ConvectionTerm")(speed)
        yield from steps(TransientTerm() + term == DiffusionTerm(), u, dt=1e-4)

    assert_as_stock(program, 1e-9)


@pytest.mark.parametrize("name", ["square", "skewed"])
@pytest.mark.parametrize(
    "term",
    [
        lambda mesh: DiffusionTerm([((1.0, 0.3), (0.2, 2.0))]),
        lambda mesh: DiffusionTerm([field(mesh, fipy.FaceVariable, (2, 2))]),
        lambda mesh: DiffusionTerm((field(mesh).faceValue, -0.01)),
        lambda mesh: DiffusionTerm((1e-3, 1.0, 1.0)),
        lambda mesh: fipy.ExplicitDiffusionTerm(2),
        lambda mesh: fipy.DiffusionTermCorrection(field(mesh).harmonicFaceValue),
        lambda mesh: fipy.AdvectionTerm(0.5),
    ],
    ids=["tensor", "varying tensor", "fourth order", "sixth order", "explicit", "corrected", "advection"],
)
def test_other_terms(name, term):
    def program():
        for is_constrained in (False, True):
            u = field(MESHES[name]())
            if is_constrained:
                u.constrain(1.0, u.mesh.exteriorFaces)
            yield from steps(TransientTerm(-1.0) + term(u.mesh), u, dt=1e-3)

    assert_as_stock(program, 1e-9)


def test_convection_along_a_line_rounds_exactly_as_in_stock_fipy():
    def program():
        u = field(fipy.Grid1D(nx=50))
        for scheme in (fipy.PowerLawConvectionTerm, fipy.UpwindConvectionTerm):
            equation = TransientTerm() == DiffusionTerm(u) + scheme(u.faceGrad)
            for _ in range(3):
                equation.solve(u, dt=1.0)
                yield u

    assert_as_stock(program, 0)


def test_a_source_that_is_set_between_steps_spoils_no_kept_matrix():
    def program():
        u = field(MESHES["square"]())
        rate = field(u.mesh)
        equation = DiffusionTerm() == ImplicitSourceTerm(rate) + u * rate
        for value in (1.0, 1.0, 2.0, 3.0, 1.0, 1.0):
            rate.value = value
            yield from steps(equation, u, 1)

    assert_as_stock(program, 1e-9)


def test_boundary_conditions_as_objects():
    def program():
        mesh = MESHES["square"]()
        walls = [fipy.FixedValue(mesh.facesLeft, 1.0), fipy.FixedFlux(mesh.facesRight, 2.0)]
        bent = [*walls, fipy.NthOrderBoundaryCondition(mesh.facesTop, 0.5, 2)]
        flowing = TransientTerm() + fipy.ConvectionTerm((1.0, 2.0)) == DiffusionTerm()
        yield from steps(flowing, field(mesh), boundaryConditions=walls)
        yield from steps(TransientTerm() == DiffusionTerm((1.0, -0.01)), field(mesh), boundaryConditions=bent)

    assert_as_stock(program, 1e-9)


def test_coupled_and_vector_equations():
    def program():
        mesh = MESHES["square"]()
        u, v, both = field(mesh), field(mesh), field(mesh, shape=(2,))
        u.constrain(1.0, mesh.facesTop)
        both.constrain([[1.0], [0.0]], mesh.facesLeft)

        def pair():
            first = TransientTerm(var=u) == DiffusionTerm(1.0, var=v) + DiffusionTerm(v, var=u)
            return first, TransientTerm(var=v) + fipy.ConvectionTerm((1.0, 0.0), var=u) == ImplicitSourceTerm(-u, var=v)

        first, second = pair()
        yield from steps(first & second, None)
        yield from steps(pair()[0], u)
        mixing = DiffusionTerm([((1.0, 0.2), (-0.3, 2.0))]) + ImplicitSourceTerm(((-1.0, 0.5), (0.0, -2.0)))
        yield from steps(TransientTerm() == mixing, both, underRelaxation=0.8)
        varying = DiffusionTerm([field(mesh, fipy.FaceVariable, (2, 2))])
        yield from steps(TransientTerm() == varying, field(mesh, shape=(2,)))

    assert_as_stock(program, 1e-9)


CHANGES = {
    "nothing": lambda u, scale, wall: None,
    "a coefficient is set": lambda u, scale, wall: scale.setValue(3.0),
    "a coefficient is written": lambda u, scale, wall: scale.value.fill(3.0),
    "the field is written": lambda u, scale, wall: u.value.put(7, 3.0),
    "a constraint's value": lambda u, scale, wall: wall.value.setValue(5.0),
    "a constraint's mask": lambda u, scale, wall: wall.where.setValue(u.mesh.facesBottom.value),
    "a value is constrained": lambda u, scale, wall: u.constrain(4.0, u.mesh.facesTop),
    "a face value is constrained": lambda u, scale, wall: u.faceValue.constrain(4.0, u.mesh.facesTop),
    "a gradient is constrained": lambda u, scale, wall: u.faceGrad.constrain([[1.0], [2.0]], u.mesh.facesTop),
    "cells are constrained": lambda u, scale, wall: u.constrain(4.0, u.mesh.x > 1),
    "a release": lambda u, scale, wall: wall in getattr(u, "faceConstraints", ()) and u.release(wall),
    "the spacing": lambda u, scale, wall: setattr(u.mesh, "dy", 0.1),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("start", ["free", "stored mask", "computed mask"])
def test_a_change_between_steps(change, start):
    def program():
        mesh = MESHES["square"]()
        u, scale = field(mesh), field(mesh, fipy.FaceVariable)
        wall = fipy.Constraint(fipy.Variable(1.0), fipy.FaceVariable(mesh=mesh, value=mesh.facesLeft.value))
        if start != "free":
            u.constrain(wall)
        if start == "computed mask":
            u.constrain(0.0, mesh.facesRight)
        still = TransientTerm() == DiffusionTerm(scale)
        yield from steps(still, u, 1)
        change(u, scale, wall)
        yield from steps(still, u, 2)
        flowing = TransientTerm() + fipy.ConvectionTerm(scale * [[1.0], [2.0]]) == DiffusionTerm(2 * scale)
        yield from steps(flowing, u, 1)
        change(u, scale, wall)
        yield from (*steps(flowing, u, 2), *steps(still, u, 1))

    assert_as_stock(program, 1e-9)


def test_residuals_errors_and_relaxation():
    def program():
        u = field(MESHES["triangles"](), hasOld=True)
        equation, tight = TransientTerm() == DiffusionTerm(u), fipy.LinearCGSolver(tolerance=1e-13)
        yield from steps(equation, u, underRelaxation=0.7)
        yield equation.sweep(u, tight, dt=0.1, cacheResidual=True, cacheError=True)
        yield from (equation.residualVector, equation.errorVector, equation.justErrorVector(u, tight))
        yield from equation.residualVectorAndNorm(u, dt=0.2)
        yield equation.sweep(u, dt=0.3, residualFn=lambda var, matrix, b: abs(matrix * var.value - b).max())
        newton = TransientTerm(var=u) + fipy.ResidualTerm(TransientTerm(var=u) == DiffusionTerm(var=u))
        yield from steps(newton, u)

    assert_as_stock(program, 1e-9)


def test_a_cached_matrix_does_all_that_fipys_does():
    def program():
        u = field(MESHES["line"]())
        part = fipy.ConvectionTerm((1.0,))
        equation = TransientTerm() + part == DiffusionTerm()
        equation.cacheMatrix()
        part.cacheMatrix()
        uses = [
            lambda m: m * u.value,
            lambda m: u.value * m,
            lambda m: (m * m - m * 2 + m.T - part.matrix).numpyArray,
            lambda m: m.matrix.nnz,
            lambda m: m.CSR[1],
            lambda m: numpy.asarray(m.take([0, 1], [1, 1])),
            lambda m: m.put(numpy.array([7.0]), numpy.array([0]), numpy.array([5])) or m.numpyArray,
            lambda m: m.putDiagonal(numpy.arange(9) * 1e-30) or m.takeDiagonal(),
            lambda m: m.putDiagonal(m.takeDiagonal() * 3) or m.numpyArray,
            lambda m: m.putDiagonal(1.0) or m.takeDiagonal(),
            lambda m: m.addAt([1.0, 2.0], [8, 8], [0, 0]) or m.addAtDiagonal(2.0) or m * u.value,
            lambda m: m.matrix.data.fill(2.0) or m * u.value,
            lambda m: m.__isub__(part.matrix).numpyArray,
            lambda m: copy.deepcopy(m).numpyArray,
        ]
        for use in uses:
            equation.solve(u, fipy.LinearGMRESSolver(tolerance=1e-13), dt=0.1)
            yield use(equation.matrix)
        for rows in ([9], [-1]):
            equation.solve(u, fipy.LinearGMRESSolver(), dt=0.1)
            with pytest.raises(ValueError):
                equation.matrix.addAt([1.0], rows, [0])

    assert_as_stock(program, 1e-9)


# The wetting problem's rows differ so in scale that GMRES meets the floor of rounding before its tolerance.
@pytest.mark.filterwarnings("ignore::fipy.solvers.convergence.DivergenceWarning")
@pytest.mark.parametrize(
    ("problem", "sides"),
    [
        ("diffusion", [5]),
        ("dendrite", [16]),
        ("cahn_hilliard", [8]),
        ("cahn_hilliard_coupled", [8]),
        ("wetting", [6, 5]),
    ],
)
def test_the_benchmarks_problems(problem, sides):
    def program():
        step, fields = getattr(fipy_problems, problem)(*sides)
        for _ in range(2):
            step()
        yield from fields

    assert_as_stock(program, 1e-4 if problem == "wetting" else 1e-6)


def test_a_steady_step_computes_no_gradient_and_assembles_only_a_matrix_that_changed():
    with installed():
        u, rate = field(MESHES["cube"]()), fipy.Variable(1.0)
        u.constrain(1.0, u.mesh.facesLeft)
        equation, solver, matrices = TransientTerm() == DiffusionTerm(rate), fipy.LinearCGSolver(), []
        for rate.value in (1.0, 1.0, 1.0 + 1e-15, 1.0):
            equation.solve(u, solver, dt=1.0)
            matrices.append(solver.matrix.sparse())
    assert [matrix is matrices[0] for matrix in matrices] == [True, True, False, True]
    assert u.faceGrad.stale
