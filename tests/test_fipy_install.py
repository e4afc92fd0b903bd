"""`install()`, `uninstall()`, the guard on FiPy's version, and `fusewise run`."""

import sys
import warnings

import fipy
import numpy
import pytest
from fipy_twins import assert_as_stock, field, installed
from processes import run_python

import fusewise
from benchmarks import fipy_problems


def members():
    """Every attribute of every module and class of FiPy's."""
    modules = [module for name, module in sys.modules.items() if name.partition(".")[0] == "fipy"]
    classes = [value for module in modules for value in vars(module).values() if isinstance(value, type)]
    return {(owner, name): id(value) for owner in modules + classes for name, value in vars(owner).items()}


def test_uninstall_restores_everything_however_often_either_is_called():
    with installed():
        pass
    before = members()
    fusewise.fipy.install()
    fusewise.fipy.install()
    assert fusewise.fipy.is_installed()
    assert members() != before
    fusewise.fipy.uninstall()
    fusewise.fipy.uninstall()
    assert not fusewise.fipy.is_installed()
    assert members() == before


def test_an_equation_goes_on_through_install_and_uninstall():
    def run(switches):
        step, fields = fipy_problems.dendrite(12)
        for switch in switches:
            switch()
            step()
        return [entry.value for entry in fields]

    on, off = fusewise.fipy.install, fusewise.fipy.uninstall
    expected = run([off] * 4)
    for switches in ([on, off, on, off], [off, on, on, off]):
        numpy.testing.assert_allclose(run(switches), expected, atol=1e-7)


def test_an_untested_version_gets_the_solvers_only_and_one_warning(monkeypatch):
    def program():
        u = field(fipy.Grid1D(nx=20))
        for solver in (fipy.LinearCGSolver(), fipy.LinearGMRESSolver()):
            (fipy.TransientTerm() == fipy.DiffusionTerm()).solve(u, solver, dt=1.0)
            yield from (u, solver.convergence.iterations, type(solver.matrix).__name__)

    monkeypatch.setattr(fipy, "__version__", "9.1")
    before = members()
    with warnings.catch_warnings(record=True, action="always") as caught, installed():
        fusewise.fipy.install()
        assert {name for _, name in dict(members().items() - before.items())} == {"solveFnc"}
    assert [str(warning.message) for warning in caught] == [
        "fusewise is tested with FiPy 4.0.3, not 9.1: only its Krylov solvers are replaced"
    ]
    fusewise.reset_stats()
    with pytest.warns(UserWarning, match="not 9.1"):
        assert_as_stock(program, 1e-9)
    assert fusewise.stats()["eager_operations"] > 0


SCRIPT = """
import sys
import numpy as np
from fusewise.fipy import LinearCGSolver
from fipy import *

mesh = Grid2D(nx=200, ny=100, dx=0.1, dy=0.1)
x, y = mesh.cellCenters
u = CellVariable(mesh=mesh, value=np.linspace(0, 1, 20_000))
u.setValue(np.float64(2), where=np.asarray(x) > 19)
u.constrain(np.ones(1), np.array(mesh.facesLeft))
source = np.arange(20_000) / 1e4 * np.sin(u) + np.exp(-y) * np.ones(20_000)
equation = TransientTerm() + ConvectionTerm(np.array([1.0, 0.5])) == DiffusionTerm(np.cos(u.faceValue) + 2) + source
for dt in np.linspace(1e-3, 2e-3, 2):
    equation.solve(u, dt=dt, solver=LinearGMRESSolver(tolerance=1e-12))
    u[:] = np.clip(u.value, 0, 1.5)
print(f"{np.mean(u.value):.9f} {float(np.sqrt(np.sum(u.value**2))):.7f}")
print(sys.modules["fusewise"].fipy.is_installed())
"""


def test_fusewise_run_installs_when_a_script_imports_fipy(tmp_path, capsys):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    exec(SCRIPT, {})
    stock, ours = capsys.readouterr().out, run_python("-m", "fusewise", "run", script)
    assert stock.endswith("False\n")
    assert ours.stdout == stock.replace("False", "True"), ours.stderr


def test_fusewise_arrays_mean_to_fipy_what_ndarrays_do():
    def program():
        np = fusewise if fusewise.fipy.is_installed() else numpy
        u, shared = field(fipy.Grid2D(nx=3, ny=3)), np.ones(3)
        yield u(np.array([[1.0, 2.0], [1.2, 2.3]]), order=1)
        yield from (fipy.numerix.dot(np.ones((2, 9)), u.grad), fipy.tools.dot(np.eye(2), a2=np.ones((2, 2))))
        yield fipy.numerix.take(np.arange(4), [1, 2])
        corners, sides = np.array([[0.0, 1, 0], [0, 0, 1]]), np.array([[0, 1, 2], [1, 2, 0]])
        yield fipy.meshes.mesh2D.Mesh2D(corners, sides, np.array([[0], [1], [2]])).cellVolumes
        variable = fipy.Variable(shared)
        shared[:] = 3
        yield variable

    assert_as_stock(program)


def test_fipy_is_imported_only_by_install():
    source = "import sys, fusewise; assert 'fipy' not in sys.modules; fusewise.fipy.install(); import fipy"
    child = run_python("-c", f"{source}; print(fipy.LinearLUSolver()._matrixClass.__module__)")
    assert child.stdout == "fusewise.fipy._matrix\n", child.stderr
