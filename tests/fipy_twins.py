"""Runs one piece of FiPy code twice, on stock FiPy and under `install()`, and compares all that it yields."""

import contextlib

import fipy
import numpy

import fusewise

MESHES = {
    "line": lambda: fipy.Grid1D(nx=9, dx=0.3),
    "uneven line": lambda: fipy.Grid1D(dx=[0.1, 0.4, 0.2, 0.3, 0.5]),
    "ring": lambda: fipy.PeriodicGrid1D(nx=7, dx=0.5),
    "sphere": lambda: fipy.SphericalGrid1D(nr=6, dr=0.2, origin=(0.5,)),
    "square": lambda: fipy.Grid2D(nx=5, ny=4, dx=0.3, dy=0.7),
    "uneven square": lambda: fipy.Grid2D(dx=[0.1, 0.4, 0.2], dy=[0.3, 0.5, 0.2, 0.1]),
    "tube": lambda: fipy.PeriodicGrid2DTopBottom(nx=4, ny=3, dx=0.5, dy=0.25),
    "cylinder": lambda: fipy.CylindricalGrid2D(nr=4, nz=3, dr=0.3, dz=0.2, origin=((0.5,), (0.0,))),
    "triangles": lambda: fipy.Tri2D(nx=3, ny=2, dx=0.4, dy=0.6),
    "skewed": lambda: fipy.SkewedGrid2D(nx=4, ny=4, rand=0.2),
    "mixed": lambda: fipy.Grid2D(nx=2, ny=2) + (fipy.Tri2D(nx=2, ny=2) + ((2,), (0,))),  # noqa: RUF005
    "cube": lambda: fipy.Grid3D(nx=3, ny=4, nz=2, dx=0.3, dy=0.2, dz=0.9),
    "uneven cube": lambda: fipy.Grid3D(dx=[0.1, 0.3], dy=[0.2, 0.5, 0.1], dz=[0.4, 0.3]),
}


@contextlib.contextmanager
def installed():
    fusewise.fipy.install()
    try:
        yield
    finally:
        fusewise.fipy.uninstall()


def field(mesh, kind=fipy.CellVariable, shape=(), low=0.5, **options):
    count = mesh.numberOfCells if kind is fipy.CellVariable else mesh.numberOfFaces
    return kind(mesh=mesh, value=numpy.random.uniform(low, 1.5, (*shape, count)), **options)


def _observe(program):
    numpy.random.seed(0)
    values = (entry.value if isinstance(entry, fipy.Variable) else entry for entry in program())
    return [(type(value), numpy.ma.array(getattr(value, "numericValue", value), copy=True)) for value in values]


def assert_as_stock(program, tolerance=1e-11):
    """`tolerance` is a share of the largest value in each array."""
    expected = _observe(program)
    with installed():
        found = _observe(program)
    assert expected
    for number, ((their_kind, theirs), (kind, ours)) in enumerate(zip(expected, found, strict=True)):
        assert (kind, ours.dtype, ours.shape) == (their_kind, theirs.dtype, theirs.shape), f"result {number}"
        assert (numpy.ma.getmaskarray(ours) == numpy.ma.getmaskarray(theirs)).all(), f"result {number}"
        if theirs.dtype.kind == "f":
            largest = numpy.abs(numpy.ma.masked_invalid(theirs).filled(0)).max(initial=0)
            close = {"rtol": 0, "atol": tolerance * largest, "err_msg": f"result {number}"}
            numpy.testing.assert_allclose(ours.filled(0), theirs.filled(0), **close)
        else:
            assert ours.tolist() == theirs.tolist(), f"result {number}"
