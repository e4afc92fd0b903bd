"""Under `install()` every Variable has stock FiPy's value, whatever changes between one read and the next."""

import gc
import pickle
import weakref

import fipy
import numpy
import pytest
from fipy_twins import MESHES, assert_as_stock, field, installed

import fusewise

pytestmark = pytest.mark.usefixtures("eager_or_recorded")
on_every_mesh = pytest.mark.parametrize("make_mesh", MESHES.values(), ids=MESHES)


@on_every_mesh
def test_values_between_cells_and_faces(make_mesh):
    def program():
        mesh = make_mesh()
        for cells in (field(mesh, low=-1), field(mesh, shape=(2,)), 1 + field(mesh) ** 2):
            derived = [cells.faceValue, cells.harmonicFaceValue, cells.grad, cells.faceGrad, cells.faceGrad.divergence]
            yield from derived
            cells.constrain(3.0, mesh.facesLeft)
            cells.faceGrad.constrain(0.5, mesh.facesRight)
            yield from derived

    assert_as_stock(program)


@pytest.mark.parametrize("name", ["square", "cube", "triangles"])
def test_a_flat_field_has_zeros_of_the_same_sign_and_so_the_same_angles(name):
    def program():
        slope = fipy.CellVariable(mesh=MESHES[name](), value=0.0).faceGrad
        yield numpy.signbit(numpy.array(slope))
        yield numpy.arctan2(slope[1], slope[0])
        with numpy.errstate(all="ignore"):
            yield (slope / slope.mag).value

    assert_as_stock(program)


def test_operators_of_every_kind():
    def program():
        mesh = MESHES["square"]()
        a, v, t = field(mesh), field(mesh, shape=(2,)), field(mesh, shape=(2, 2))
        scale, counts = fipy.Variable(2), fipy.CellVariable(mesh=mesh, value=numpy.arange(20))
        trees = [
            *(a + 1, 2 - a, a * scale, 1 / a, a**2, 2**a, a % 0.3, -a, abs(a - 1), ~(a > 1), (a > 1) & (a <= 1.2)),
            *((a < 1) | (a == a), a != 1, numpy.exp(a), numpy.arctan2(a, v[0]), numpy.sign(a - 1), numpy.maximum(a, 1)),
            *(v.dot(v), v.dot(t), t.dot(v), t.dot(t), a.dot(v), v.mag, v.dot((1.0, 2.0)), a * [[1], [2]], v[::-1]),
            *(t.sum(0), t.sum(1), v.sum(1), (v > 1).sum(0), a.sum(), a.max(), a.std(), a.cellVolumeAverage, a[3]),
            *(a[a > 1], a[numpy.array([1, 2])], counts * 2, counts / 2, counts.faceValue, counts.grad, (a > 1).any()),
            fipy.CellVariable(mesh=mesh, value=numpy.ones(20, "f")) * a.value.astype("f"),
        ]
        for _ in range(2):
            yield from trees
            yield from [(tree * 3 + tree) for tree in trees]
            a.value, scale.value = a.value[::-1], 5

    assert_as_stock(program)


def test_units_and_angles():
    def program():
        mesh = MESHES["square"]()
        length, angle = field(mesh, unit="mm"), fipy.ModularVariable(mesh=mesh, value=field(mesh).value * 5)
        yield from (length * length + "1 m**2", length.faceValue, length.grad, (length / "2 s").faceValue * 2)
        yield str((length * length).unit)
        yield from (angle.faceValue, angle.grad, angle.faceGrad, angle.faceGradNoMod, angle - angle * 2, angle + 1)

    assert_as_stock(program)


def test_random_changes_among_random_reads():
    """Writes that FiPy is not told of are among them. It shows those in some Variables and not in others."""

    def program():
        for _ in range(12):
            mesh, choose = MESHES["square"](), numpy.random.randint
            leaves, level = [field(mesh) for _ in range(3)], fipy.Variable(1.0)
            pool, held = list(leaves), []
            makers = [
                lambda a, b: a + b * level,  # noqa: B023
                lambda a, b: numpy.sin(a * b),
                lambda a, _: a.grad[1],
                lambda a, b: (a.faceGrad * b.faceValue).divergence / 50,
            ]
            for _ in range(40):
                leaf, action = leaves[choose(3)], choose(9)
                if action < 2:
                    pool.append(makers[choose(4)](pool[choose(len(pool))], pool[choose(len(pool))]))
                elif action == 2:
                    leaf.setValue(numpy.random.rand(), where=mesh.x > numpy.random.rand())
                elif action == 3:
                    leaf.value[choose(20)] = 2.0
                elif action == 4:
                    level.value = numpy.random.rand()
                elif action == 5:
                    held.append((leaf, fipy.Constraint(level, [mesh.facesTop, mesh.x < 0.5][choose(2)])))
                    leaf.constrain(held[-1][1])
                elif action == 6 and held:
                    owner, constraint = held.pop()
                    owner.release(constraint)
                yield pool[choose(len(pool))]

    assert_as_stock(program, 1e-9)


def test_a_scripts_own_variable_sees_ndarrays_and_may_fail():
    class Doubled(fipy.CellVariable):
        is_broken = False

        def __init__(self, source):
            super().__init__(mesh=source.mesh)
            self.source = self._requires(source)

        def _calcValue(self):
            if self.is_broken:
                raise KeyError
            assert type(self.source.value) is numpy.ndarray
            return 2 * self.source.value

    def program():
        a = field(MESHES["square"]())
        shared = numpy.exp(a) + 1
        own = Doubled(shared)
        tree = (own + shared * shared).grad
        yield tree
        a.value, own.is_broken = 0.25 * a.value, True
        with pytest.raises(KeyError):
            tree.value  # noqa: B018
        own.is_broken = False
        yield tree
        a.value = a.value[::-1]
        yield from (tree, pickle.loads(pickle.dumps(shared)))

    assert_as_stock(program)


def test_a_scripts_own_variable_may_write_to_an_operand_that_was_already_read():
    class Meddling(fipy.CellVariable):
        def __init__(self, source):
            super().__init__(mesh=source.mesh)
            self.source = self._requires(source)

        def _calcValue(self):
            self.source.value[:] += 1
            return self.source.value.copy()

    def program():
        a = field(fipy.Grid1D(nx=40_000))
        tree = (a * 3 + Meddling(a)) + (a * 2 + 1)
        for _ in range(2):
            a.value = numpy.random.rand(40_000)
            yield tree

    assert_as_stock(program)


def test_an_empty_mask_stays_boolean_under_a_logical_operator():
    def program():
        u = field(MESHES["square"]())
        is_free = ~(u.faceValue.constraintMask * (u.faceValue > 1))
        yield (is_free * u.faceGrad).divergence

    assert_as_stock(program)


def grow(mesh):
    if "_scaledCellVolumes" in vars(mesh):
        mesh.cellVolumes[0] *= 3
        mesh._areaProjections[...] *= 2
    else:
        mesh.dx = mesh.dx * 2
        mesh.origin[0] += 1


@on_every_mesh
def test_a_change_to_the_mesh_is_seen(make_mesh):
    def program():
        mesh = make_mesh()
        cells = field(mesh)
        for _ in range(2):
            for _ in range(3):
                (fipy.TransientTerm() == fipy.DiffusionTerm()).solve(cells, dt=0.01)
                yield from (cells, cells.faceGrad, mesh.cellVolumes, mesh.cellCenters, mesh.faceCenters)
            grow(mesh)

    assert_as_stock(program)


def test_faces_that_are_joined_later_are_seen():
    def program():
        mesh = fipy.Grid2D(dx=[1.0, 2.0, 1.0], dy=[1.0, 1.0])
        cells = field(mesh)
        for is_joined in (False, True):
            if is_joined:
                mesh._connectFaces(numpy.nonzero(mesh.facesLeft)[0], numpy.nonzero(mesh.facesRight)[0])
            (fipy.TransientTerm() == fipy.DiffusionTerm()).solve(cells, dt=0.5)
            yield from (cells, cells.grad)

    assert_as_stock(program)


def test_geometry_is_computed_twice_at_most_and_a_write_to_it_spoils_nothing(monkeypatch):
    with installed():
        mesh = MESHES["cube"]()
        cells, volumes, calls = field(mesh), mesh.cellVolumes, []
        monkeypatch.setattr(fipy.tools.numerix, "ones", lambda *given: calls.append(given) or numpy.ones(*given))
        for _ in range(6):
            fipy.TransientTerm().solve(cells, dt=1.0)
            mesh.cellVolumes[:] = 0
            mesh.exteriorFaces[:] = False
        assert len(calls) == 1
        assert (mesh.cellVolumes == volumes).all()
        assert mesh.exteriorFaces.value.sum() == 52


def test_a_mesh_that_is_dropped_is_freed():
    with installed():
        cells = field(MESHES["square"]())
        for _ in range(3):
            (fipy.TransientTerm() == fipy.DiffusionTerm((1.0, -1.0)) + cells.grad.mag).solve(cells, dt=1e-3)
        mesh = weakref.ref(cells.mesh)
        del cells
        gc.collect()
        assert mesh() is None


def test_a_tree_on_a_large_mesh_is_one_kernel_and_no_copy():
    with installed():
        a = field(fipy.Grid1D(nx=50_000))
        tree = numpy.tanh(a * a + 1) / (2 - a) ** 2
        fusewise.reset_stats()
        value = tree.value
    assert (fusewise.stats()["kernels"], fusewise.stats()["fallbacks"]) == (1, 0)
    numpy.testing.assert_allclose(value, tree.value, rtol=1e-14)
