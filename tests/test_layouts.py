"""Kernels give NumPy's bits whichever way their operands lie in memory, on both tiers."""

import numpy
import pytest

import fusewise

EXPRESSIONS = [
    "square.T + square",
    "square.T[::-1, 3:] * square.T[:, 2:-1] + square[::-1].T[:, :-3].astype('complex128')",
    "cube.transpose(2, 1, 0) - cube",
    "cube.transpose(1, 2, 0).copy()",
    "square[::-1, ::-1] * square[:, :1]",
    "colours * colours[0, 0] + colours[..., :1]",
    "colours[..., 0] + colours[..., 2]",
    "colours[1:, 1:, ::-1] + colours[:-1, :-1]",
    "square[:, 1:-1:2] + square[:, :-2:2] + square[:, 2::2]",
    "np.cumsum(square, axis=0)",
    "np.cumsum(square[:-2] + 1, axis=1)",
    "wide.sum(axis=0)",
    "wide.real.max(axis=0)",
    "(square * square[0]).sum(axis=1)",
]


@pytest.mark.parametrize(
    ("tier", "dtype"),
    [("interpreter", "uint8"), ("interpreter", "float64"), ("interpreter", "complex64"), ("native", "float32")],
)
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_any_layout_gives_numpys_answer(expression, tier, dtype):
    rng = numpy.random.default_rng(2)
    shapes = {"square": (301, 301), "cube": (41, 23, 41), "colours": (97, 131, 3), "wide": (70, 2501)}
    # Small whole numbers have the same sum in any order.
    arrays = {name: rng.integers(0, 100, shape).astype(dtype) for name, shape in shapes.items()}
    if dtype == "complex64":
        arrays = {name: array + 1j * numpy.flip(array) for name, array in arrays.items()}
    with fusewise.settings(tier=tier, threads=3, eager_elements=0):
        ours = {name: fusewise.array(array) for name, array in arrays.items()}
        result = numpy.asarray(eval(expression, {"np": fusewise} | ours))
    numpy.testing.assert_array_equal(result, eval(expression, {"np": numpy} | arrays), strict=True)


def test_a_scatter_adds_runs_and_strays_in_numpys_order():
    rng = numpy.random.default_rng(3)
    runs = [start + numpy.arange(rng.integers(1, 30)) for start in rng.integers(0, 50, 3000)]
    bins = numpy.concatenate([*runs, numpy.tile([0, 2, 1, 3, 4, 5, 5, 7], 9)])
    weights = rng.normal(size=bins.size)
    totals = fusewise.bincount(fusewise.array(bins), fusewise.array(weights))
    numpy.testing.assert_array_equal(numpy.asarray(totals), numpy.bincount(bins, weights))


@pytest.mark.parametrize("exponent", ["1j * x", "-2j * x * 0.5 / x[::-1]", "-(x * 0j)", "(1 + 1j) * x", "x / 1j"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_exponential_of_an_imaginary_product_is_that_of_its_value(exponent, dtype):
    edges = [0.0, -0.0, numpy.inf, -numpy.inf, numpy.nan, 1e-44, 1e-320, 3e38, 1.0, -2.5]
    x = fusewise.array(numpy.random.default_rng(4).choice(edges, 100_000).astype(dtype))
    fused, stored = fusewise.exp(eval(exponent, {"x": x})), eval(exponent, {"x": x})
    fusewise.evaluate(stored)
    parts = [numpy.asarray(result).view(dtype) for result in (fused, fusewise.exp(stored))]
    numpy.testing.assert_array_equal(*parts)
    assert (numpy.signbit(parts[0]) == numpy.signbit(parts[1]))[parts[0] == 0].all()


@pytest.mark.parametrize("upwards", [False, True])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_wide_stencil_gives_numpys_bits_when_its_rows_run_in_pairs(upwards, threads):
    def filtered(np, image, mask):
        out = np.pad(np.where(mask, image, 0)[2:-2, 2:-2], 1)
        for i, j in sorted(numpy.ndindex(5, 5), reverse=upwards):
            out[1:-1, 1:-1] += (i - 0.3 * j) * image[i : i + 417, j : j + 317]
        return out

    rng = numpy.random.default_rng(5)
    image, mask = rng.random((421, 321), dtype="float32"), rng.random((421, 321)) < 0.5
    with fusewise.settings(tier="native", threads=threads):
        result = numpy.asarray(filtered(fusewise, fusewise.array(image), fusewise.array(mask)))
    numpy.testing.assert_array_equal(result, filtered(numpy, image, mask), strict=True)


def test_narrow_integers_and_masks_widen_correctly_in_compiled_code():
    def widened(np, mask, *integers):
        return [np.where(mask, part.astype(wide), 1) for part in integers for wide in ("float32", "float64", "int64")]

    bits = numpy.random.default_rng(6).integers(0, 2**64, 9001, dtype="uint64")
    arrays = [bits % 3 == 0, *(bits.astype(dtype) for dtype in ("int8", "uint8", "int16", "int64", "uint64"))]
    with fusewise.settings(tier="native", eager_elements=0):
        results = [numpy.asarray(result) for result in widened(fusewise, *map(fusewise.array, arrays))]
    for result, expected in zip(results, widened(numpy, *arrays), strict=True):
        numpy.testing.assert_array_equal(result, expected, strict=True)


def test_an_empty_ndarray_has_a_say_in_the_order_of_a_concatenation():
    nothing, column = numpy.zeros((3, 5))[:1, :0], numpy.ones((4, 1, 1))
    ours, theirs = (
        np.concatenate([np.broadcast_to(nothing, (4, 1, 0)), np.array(column), np.array(column)], axis=-1)
        for np in (fusewise, numpy)
    )
    assert ours.strides[::2] == theirs.strides[::2]


@pytest.mark.parametrize("shape", [(5, 7), (141, 144), (400, 500)])
@pytest.mark.parametrize("source", ["np.ones(shape, 'int8')", "np.zeros(shape)", "np.arange(size).reshape(shape)"])
@pytest.mark.parametrize("expression", ["-a", "a + 1", "np.isfinite(a)", "a * a[0]", "a.astype('float32')", "a.copy()"])
def test_an_array_that_is_not_stored_passes_on_its_order(shape, source, expression):
    def strides(np, corner):
        whole = eval(source, {"np": np, "shape": shape, "size": shape[0] * shape[1]})
        return eval(expression, {"np": np, "a": whole.T[corner]}).strides

    for corner in numpy.s_[:, :], numpy.s_[:-1, :1:-1], numpy.s_[:4, :3]:
        assert strides(fusewise, corner) == strides(numpy, corner)


@pytest.mark.parametrize("shape", [(3, 38, 1, 3, 1), (1, 4, 5), (4, 1, 5), (1, 1, 6), (1, 50, 1, 400)])
@pytest.mark.parametrize("expression", ["-a", "a + a", "a * 2", "a / 2", "a + a[0]", "np.ceil(a[:, ::-1])", "a > 0"])
def test_axes_of_length_one_have_numpys_strides(shape, expression):
    def strides(np):
        return eval(expression, {"np": np, "a": np.array(numpy.ones(shape, "int32")).T}).strides

    assert strides(fusewise) == strides(numpy)
