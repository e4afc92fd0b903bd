"""Problems for FiPy, which know nothing of fusewise. Each gives a function that takes one step, and its fields."""

import fipy
import numpy

TOLERANCE = 1e-8


def diffusion(side):
    """Heat crossing a cube, between a hot wall and a cold one."""
    mesh = fipy.Grid3D(nx=side, ny=side, nz=side, dx=1.0, dy=1.0, dz=1.0)
    heat = fipy.CellVariable(mesh=mesh, value=0.0)
    heat.constrain(1.0, mesh.facesLeft)
    heat.constrain(0.0, mesh.facesRight)
    equation = fipy.TransientTerm() == fipy.DiffusionTerm(coeff=1.0)
    solver = fipy.LinearCGSolver(tolerance=TOLERANCE, precon=None)
    return lambda: equation.solve(var=heat, dt=1.0, solver=solver), [heat]


def dendrite(side):
    """Kobayashi's crystal with six arms, growing into an undercooled melt."""
    spacing, dt, arms = 0.025, 5e-4, 6
    mesh = fipy.Grid2D(nx=side, ny=side, dx=spacing, dy=spacing)
    solid = fipy.CellVariable(mesh=mesh, hasOld=True)
    warmth = fipy.CellVariable(mesh=mesh, value=-0.5, hasOld=True)
    offsets = mesh.cellCenters.value - side * spacing / 2
    solid.setValue(1.0, where=numpy.hypot(*offsets) < 5 * spacing)

    heading = numpy.arctan2(solid.faceGrad[1], solid.faceGrad[0]) + numpy.pi / 8
    tangent = numpy.tan(arms * heading / 2)
    squared = tangent**2
    width = 1 + 0.02 * (1 - squared) / (1 + squared)
    twist = -0.02 * arms * 2 * tangent / (1 + squared)
    straight, turned = fipy.Variable(value=((1, 0), (0, 1))), fipy.Variable(value=((0, -1), (1, 0)))
    stiffness = 0.015**2 * width * (width * straight + twist * turned)
    drive = (solid - 0.5 - 0.9 / numpy.pi * numpy.arctan(20 * warmth)) * (1 - solid)
    freezing = fipy.TransientTerm(3e-4) == fipy.DiffusionTerm(stiffness) + fipy.ImplicitSourceTerm(drive)
    cooling = fipy.TransientTerm() == fipy.DiffusionTerm(2.25) + (solid - solid.old) / dt
    solver = fipy.LinearCGSolver(tolerance=TOLERANCE, precon=None)

    def step():
        solid.updateOld()
        warmth.updateOld()
        freezing.solve(solid, dt=dt, solver=solver)
        cooling.solve(warmth, dt=dt, solver=solver)

    return step, [solid, warmth]


def _mixture(side):
    mesh = fipy.Grid2D(nx=side, ny=side, dx=0.25, dy=0.25)
    return fipy.CellVariable(mesh=mesh, value=numpy.random.default_rng(0).normal(0.5, 0.1, side * side))


def cahn_hilliard(side):
    """A mixture that separates, as one equation of fourth order."""
    share = _mixture(side)
    curvature = 1 - 6 * share.faceValue * (1 - share.faceValue)
    equation = fipy.TransientTerm() == fipy.DiffusionTerm(curvature) - fipy.DiffusionTerm((1.0, 1.0))
    solver = fipy.LinearGMRESSolver(tolerance=TOLERANCE, precon=None)
    return lambda: equation.solve(share, dt=numpy.exp(-5), solver=solver), [share]


def cahn_hilliard_coupled(side):
    """The same, as two coupled equations of second order."""
    share = _mixture(side)
    potential = fipy.CellVariable(mesh=share.mesh)
    slope, curvature = share * (1 - share) * (1 - 2 * share), 1 - 6 * share * (1 - share)
    linearised = fipy.ImplicitSourceTerm(curvature, var=share) + (slope - curvature * share)
    transport = fipy.TransientTerm(var=share) == fipy.DiffusionTerm(1.0, var=potential)
    balance = fipy.ImplicitSourceTerm(1.0, var=potential) == linearised - fipy.DiffusionTerm(1.0, var=share)
    equations = transport & balance
    solver = fipy.LinearGMRESSolver(tolerance=TOLERANCE, precon=None)
    return lambda: equations.solve(dt=numpy.exp(-5), solver=solver), [share, potential]


def wetting(*sides):
    """A van der Waals fluid that parts into liquid and vapour: the flow that underlies Wheeler, Warren and Boettinger's
    model of reactive wetting. A step is one relaxed sweep of mass, momentum and chemical potential, all coupled."""
    molar_mass, attraction, thermal, excluded, capillarity = 0.118, -0.455971, 8.314 * 650, 1.3e-5, 650e-16
    grid = fipy.Grid1D if len(sides) == 1 else fipy.Grid2D
    spacings, counts = dict.fromkeys(["dx", "dy"][: len(sides)], 1e-8), dict(zip(["nx", "ny"], sides, strict=False))
    mesh = grid(**spacings, **counts)
    cells, axes = mesh.numberOfCells, numpy.identity(mesh.dim)
    density = fipy.CellVariable(mesh, value=3718.6 * numpy.random.default_rng(0).uniform(0.99, 1.01, cells), hasOld=1)
    speeds = [fipy.CellVariable(mesh, hasOld=True) for _ in axes]
    flow, potential = fipy.CellVariable(mesh, rank=1), fipy.CellVariable(mesh)
    inertia = fipy.CellVariable(mesh, value=1e20)
    potential.faceGrad.constrain([[0]] * mesh.dim, where=mesh.exteriorFaces)
    on_faces, central = density.faceValue, fipy.CentralDifferenceConvectionTerm

    # Rhie and Chow's correction, which keeps neighbouring cells from decoupling.
    coupling = mesh._faceAreas * mesh._cellDistances / inertia.faceValue
    carried = fipy.VanLeerConvectionTerm(flow.faceValue + coupling * (density * potential.grad).faceValue, var=density)
    equations = fipy.TransientTerm(var=density) + carried - fipy.DiffusionTerm(coupling * on_faces**2, var=potential)
    for number, speed in enumerate(speeds):
        speed.constrain(0.0, mesh.exteriorFaces)
        change = fipy.TransientTerm(density, var=speed) + central(on_faces * flow.faceValue, var=speed)
        pushed = fipy.ImplicitSourceTerm(density.grad[number], var=potential)
        pushed -= central(on_faces * axes[:, [number]].tolist(), var=potential)
        equations &= change == fipy.DiffusionTerm(1e-3, var=speed) + pushed
    room, cohesion = molar_mass - excluded * density, 2 * attraction / molar_mass**2
    bulk = cohesion * density + thermal / molar_mass * (numpy.log(density / room) + molar_mass / room)
    slope = cohesion + thermal * molar_mass / (density * room**2)
    linearised = fipy.ImplicitSourceTerm(slope, var=density) + (bulk - slope * density)
    equations &= fipy.ImplicitSourceTerm(1, var=potential) == linearised - fipy.DiffusionTerm(capillarity, var=density)
    equations.cacheMatrix()
    # The right-hand side is so large that no iteration would be needed to come within a share of that.
    solver = fipy.LinearGMRESSolver(tolerance=1e-5, criterion="initial", precon=None)

    def step():
        for field in (density, *speeds):
            field.updateOld()
        flow.value = [speed.value for speed in speeds]
        equations.sweep(dt=1e-14, solver=solver)
        inertia.value = equations.matrix.takeDiagonal()[cells : 2 * cells]
        for field in (density, *speeds):
            field.value = (field.value + field.old.value) / 2

    return step, [density, *speeds, potential]
