"""Products of vectors, matrices and tensors. Whole numbers make every sum exact, in whatever order it is taken."""

import random

import numpy
import pytest
from comparing import assert_expression_agrees, assert_same, assert_same_description, namespaces
from processes import run_script
from samples import COMPLEXES, DTYPES, FLOATS, noise, whole

import fusewise


def assert_equal(actual, expected):
    assert_same(actual, expected, zero_signs=False)


def assert_native(expression, **arrays):
    """The expression gives NumPy's result, in NumPy's memory order, with no fallback."""
    theirs, ours = namespaces(**arrays)
    expected = eval(expression, theirs)
    fusewise.reset_stats()
    actual = eval(expression, ours)
    assert fusewise.stats()["fallbacks"] == 0, expression
    try:
        assert isinstance(actual, fusewise.ndarray) == isinstance(expected, numpy.ndarray)
        assert_same_description(actual, expected)
        assert_equal(actual, expected)
    except AssertionError as error:
        shown = {name: (array.shape, array.dtype.name) for name, array in arrays.items()}
        raise AssertionError(f"{expression} of {shown}") from error


def operand(chance, name, shape, dtype):
    """An array, and the text of a view of it that has this shape and random strides, and may be pending."""
    axes = list(range(len(shape)))
    if chance.random() < 0.5:
        chance.shuffle(axes)
    steps = [chance.choice([1, 1, 1, 1, 2, -1]) for _ in shape]
    stored = [shape[axis] * abs(steps[axis]) for axis in axes]
    array = whole(chance.randrange(1000), stored, dtype)
    source = f"np.maximum({name}, {name})" if shape and chance.random() < 0.3 else name
    slices = "".join(f"::{step}, " for step in steps)
    return array, f"{source}.transpose({numpy.argsort(axes).tolist()})[{slices}...]"


def assert_native_on_views(chance, template, shapes, dtypes=DTYPES):
    dtype = chance.choice(dtypes + FLOATS * 2)
    arrays, views = {}, []
    for name, shape in zip("abcdef", shapes, strict=False):
        arrays[name], view = operand(chance, name, shape, dtype if chance.random() < 0.8 else chance.choice(dtypes))
        views.append(view)
    assert_native(template.format(*views), **arrays)


def lengths(chance, count, choices=(1, 2, 2, 3, 3, 4, 5, 9, 17)):
    return [0 if chance.random() < 0.02 else chance.choice(choices) for _ in range(count)]


def broadcastable(chance, shape):
    return [1 if chance.random() < 0.2 else length for length in shape[chance.randint(0, len(shape)) :]]


@pytest.mark.parametrize("seed", range(3))
def test_random_matrix_products(eager_or_recorded, seed):
    chance = random.Random(seed)
    for _ in range(150):
        (m, k, n), batch = lengths(chance, 3, (1, 2, 3, 4, 5, 6, 7, 8, 17, 33, 70)), lengths(chance, 2, (1, 2, 3, 5))
        left = [k] if chance.random() < 0.2 else [*broadcastable(chance, batch), m, k]
        right = [k] if chance.random() < 0.2 else [*broadcastable(chance, batch), k, n]
        template = chance.choice(["{} @ {}", "np.matmul({}, {})", "np.dot({}, {})", "{}.dot({})"])
        assert_native_on_views(chance, template, [left, right])


@pytest.mark.parametrize("seed", range(3))
def test_random_tensor_products(eager_or_recorded, seed):
    chance = random.Random(seed)
    for _ in range(40):
        summed, batch, k = lengths(chance, chance.randint(0, 2)), lengths(chance, 2), lengths(chance, 1)
        left, right = (lengths(chance, chance.randint(0, 2)) for _ in range(2))
        assert_native_on_views(chance, "np.inner({}, {})", [left + k, right + k])
        assert_native_on_views(chance, "np.vdot({}, {})", [left + k, chance.choice([left + k, k + left])])
        assert_native_on_views(chance, "np.vecdot({}, {})", [batch + k, broadcastable(chance, batch) + k])
        assert_native_on_views(chance, "np.vecdot({}, {}, axis=0)", [k + batch, k + broadcastable(chance, batch)])
        assert_native_on_views(chance, f"np.tensordot({{}}, {{}}, {len(summed)})", [left + summed, summed + right])
        axes = list(range(len(summed))), [-1 - axis for axis in range(len(summed))]
        assert_native_on_views(chance, f"np.tensordot({{}}, {{}}, {axes})", [summed + left, right + summed[::-1]])


@pytest.mark.parametrize("seed", range(4))
def test_random_einsums(eager_or_recorded, seed):
    chance = random.Random(seed)
    for _ in range(150):
        length = dict(zip("ijkZ", lengths(chance, 4), strict=True))
        batch, terms, shapes = lengths(chance, chance.choice([0, 0, 1, 2]), (1, 2, 3)), [], []
        for _ in range(chance.choice([1, 2, 2, 2, 3, 4])):
            labels = chance.choices("ijkZ", k=chance.randint(0, 3))
            own = {label: 1 if chance.random() < 0.1 else length[label] for label in labels}
            shape = [own[label] for label in labels]
            if batch:
                place = chance.randint(0, len(labels))
                labels[place:place], shape[place:place] = ["..."], broadcastable(chance, batch)
            terms.append(labels)
            shapes.append(shape)
        subscripts = ",".join(map("".join, terms))
        if chance.random() < 0.7:
            used = sorted({label for labels in terms for label in labels})
            kept = [label for label in used if label == "..." or chance.random() < 0.5]
            subscripts += "->" + "".join(chance.sample(kept, len(kept)))
        dtypes = [dtype for dtype in DTYPES if dtype not in ("float32", "complex64")]
        # Single precision could not hold the sums of longer products exactly.
        dtypes = DTYPES if len(terms) < 3 else dtypes
        assert_native_on_views(chance, f"np.einsum('{subscripts}'{', {}' * len(terms)})", shapes, dtypes)


# Each is large enough to be shared among threads, and is cut or packed in a way of its own.
LARGE_PRODUCTS = [
    ("ij,jk->ik", (210, 190), (190, 230)),
    ("ji,kj->ki", (190, 210), (230, 190)),
    ("ij,jk->ik", (70_001, 3), (3, 5)),
    ("ji,jk->ik", (70_001, 6), (70_001, 5)),
    ("ij,j->i", (801, 903), (903,)),
    ("i,ij->j", (903,), (903, 801)),
    ("i,ij->j", (200_001,), (200_001, 3)),
    ("i,i->", (250_001,), (250_001,)),
    ("bij,bjk->bik", (20_001, 3, 3), (20_001, 3, 3)),
    ("bij,bjk->bik", (41, 33, 35), (41, 35, 37)),
    ("ij,bjk->bik", (5, 6), (9_001, 6, 7)),
    ("bijk,bkj->bi", (9_001, 3, 4, 5), (9_001, 5, 4)),
    ("aibj,jcid->acbd", (15, 14, 13, 12), (12, 11, 14, 10)),
    ("kijl,mjik->lm", (7, 50, 40, 30), (20, 40, 50, 7)),
]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "int64", *FLOATS, *COMPLEXES])
def test_large_products_are_exact(dtype):
    for subscripts, left, right in LARGE_PRODUCTS:
        a, b = (noise if "int" in dtype else whole)(0, left, dtype), whole(1, right, dtype)
        if dtype == "bool":
            a &= noise(2, left) > 2.5
        with fusewise.settings(threads=3):
            actual = fusewise.einsum(subscripts, fusewise.array(a), fusewise.array(b))
        assert_equal(actual, numpy.einsum(subscripts, a, b))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES)
def test_large_products_are_accurate_and_the_same_on_any_number_of_threads(dtype):
    for subscripts, left, right in LARGE_PRODUCTS:
        a, b, results = noise(0, left, dtype), noise(1, right, dtype), []
        for threads in (1, 2, 5):
            with fusewise.settings(threads=threads):
                results.append(numpy.array(fusewise.einsum(subscripts, fusewise.array(a), fusewise.array(b))))
        assert_same(results[1], results[0])
        assert_same(results[2], results[0])
        exact = numpy.einsum(subscripts, a.astype(complex), b.astype(complex), optimize=True)
        scale = numpy.einsum(subscripts, abs(a), abs(b), optimize=True)
        assert numpy.all(abs(results[0] - exact) <= 8 * numpy.finfo(dtype).eps * scale), subscripts


@pytest.mark.parametrize("dtype", COMPLEXES)
@pytest.mark.parametrize("length", [3, 11, 77, 200_001])
def test_dot_products_conjugate_at_any_length(length, dtype):
    a, b = whole(0, (3, length), dtype), whole(1, (3, length), dtype)
    for expression in ["np.vdot(a[0], b[0])", "np.vdot(a, b)", "np.vecdot(a, b[0])", "np.vecdot(a[0], b + 1)"]:
        assert_native(expression, a=a, b=b)


ARRAYS = {
    "a": whole(0, (4, 4)),
    "b": whole(1, (4, 5), "float32"),
    "c": whole(2, (3, 4, 4), "int16"),
    "v": whole(3, 4),
    "z": whole(4, (4, 4), "complex128"),
}


@pytest.mark.parametrize(
    "expression",
    [
        "a @ [1, 2, 3, 4]",
        "numpy.eye(4) @ a",
        "numpy.dot(a, b)",
        "numpy.einsum('ij,j', a, v)",
        "np.dot(b, 2.0)",
        "np.dot(2, c)",
        "np.inner(v.sum(), a)",
        "np.ones((5, 4)) @ np.arange(4)",
        "np.broadcast_to(v, (20, 4)) @ np.broadcast_to(v[:, None], (4, 30))",
        "np.broadcast_to(v[:, None], (4, 30)) @ np.broadcast_to(b[0], (30, 5))",
        "z.real @ z.imag",
        "np.vdot(z, z.T)",
        "np.linalg.matmul(c, a)",
        "np.linalg.vecdot(z, v, axis=0)",
        "np.linalg.tensordot(c, a, axes=1)",
        "np.tensordot(c, a)",
        "np.tensordot(c, b, axes=(1, 0))",
        "np.einsum(a, [0, 1], b, [1, 30])",
        "np.einsum(c, [..., 1, 1], [...])",
        "np.einsum(' i j , j k -> k i ', a, b)",
        "np.einsum('i,->i', v, 2)",
        "np.einsum('ij,jk', a, b, order='F')",
        "np.einsum('bij->', c, dtype='int64')",
        "np.einsum('ij,jk', a, b, dtype='float32', casting='same_kind')",
        "np.einsum('hi,ij,jk,k', a, a, a, v, optimize='optimal')",
        "np.einsum('hi,ij,j', a, a, v, optimize=['einsum_path', (0, 1), (0, 1)])",
        "np.einsum('bij,bij,j->b', c * 100, c * 100, v)",
        "np.matmul(a, a, out=a)",
        "np.matmul(a, a.T, out=(a[::-1],))",
        "np.matmul(a, b, b)",
        "np.dot(a, a, out=a)",
        "np.vecdot(a, a, out=a[0])",
        "np.einsum('ij,jk', a, a, out=a.T)",
        "np.einsum('bij->ij', c, out=a)",
        "a.__imatmul__(a)",
        "a[1:3].__imatmul__(a).base",
        "v.__imatmul__(a)",
        "c.__imatmul__(c[0])",
    ],
)
def test_a_form_is_native(eager_or_recorded, expression):
    assert_native(expression, **ARRAYS)


@pytest.mark.parametrize(
    "expression",
    [
        "b @ a",
        "a @ 2",
        "v.sum() @ v.sum()",
        "c @ c[:2]",
        "a @ None",
        "np.matmul(a, 2)",
        "np.matmul(a, a, out=c)",
        "np.matmul(a, a, out=b)",
        "np.matmul(a, a, out=np.zeros((2, 4, 4)))",
        "np.matmul(a, a, out=np.broadcast_to(v, (4, 4)))",
        "np.matmul(c, c, dtype='float64')",
        "np.matmul(c, c, axes=[(2, 1), (1, 2), (1, 2)])",
        "a.__imatmul__(b)",
        "a.__imatmul__(v)",
        "v.__imatmul__(v)",
        "a.__imatmul__(z)",
        "a.__imatmul__(a[None])",
        "a.astype('float16') @ a",
        "np.dot(b, a)",
        "np.dot(a, a, out=z)",
        "np.dot(a, a, out=a.T)",
        "np.dot(v, v, out=np.zeros(()))",
        "np.inner(a, b)",
        "np.vdot(a, b)",
        "np.vecdot(a, b)",
        "np.vecdot(a, v[:1])",
        "np.vecdot(a, 1)",
        "np.vecdot(a, v, axis=1)",
        "np.vecdot(a, a, keepdims=True)",
        "np.linalg.matmul(a, a, a)",
        "np.tensordot(a, b)",
        "np.tensordot(a, a, 3)",
        "np.tensordot(c, v, 2)",
        "np.tensordot(a, a, -1)",
        "np.tensordot(a, a, ([0], [0, 1]))",
        "np.tensordot(a, a, ([0, 0], [0, 1]))",
        "np.tensordot(a, a, ([2], [0]))",
        "np.einsum()",
        "np.einsum('')",
        "np.einsum('i', a)",
        "np.einsum('ijk', a)",
        "np.einsum('ij,jk', a)",
        "np.einsum('ij', a, a)",
        "np.einsum('ii', b)",
        "np.einsum('ii', a[:1])",
        "np.einsum('ij,ij', a, b)",
        "np.einsum('i1', a)",
        "np.einsum('i..', a)",
        "np.einsum('...i...', a)",
        "np.einsum('ij-i', a)",
        "np.einsum('ij->i->i', a)",
        "np.einsum('ij->k', a)",
        "np.einsum('ij->ii', a)",
        "np.einsum('...j->j', a)",
        "np.einsum('...j->j', a, optimize=True)",
        "np.einsum('ij', a, optimize='fastest')",
        "np.einsum('ij->ji', c[0], dtype='float64')",
        "np.einsum('ij,jk', a, a, dtype='int32')",
        "np.einsum('ij,jk', a, a, out=c[0])",
        "np.einsum('ij,jk', a, b, casting='no')",
        "np.einsum('i', [1, 2])",
        "np.einsum(a, [0, 52])",
    ],
)
def test_an_unusual_or_wrong_form_is_treated_as_numpy_treats_it(expression):
    assert_expression_agrees(expression, compare=assert_equal, **ARRAYS)


@pytest.mark.parametrize("size", [3, 40])
def test_infinities_and_nans_spread_as_in_numpy(size):
    a, b = whole(0, (size, size)), whole(1, (size, size))
    a[0, 1], a[2, 0], b[1, 1] = numpy.inf, numpy.nan, 0
    with numpy.errstate(invalid="ignore"):
        assert_native("a @ b", a=a, b=b)
        assert_native("a @ b[1]", a=a, b=b)


def test_einsum_gives_a_view_where_nothing_is_summed(eager_or_recorded):
    a = fusewise.zeros((3, 3))
    summed, element = fusewise.einsum("ij->j", a[:1]), fusewise.einsum("", a[0, 0, ...])
    fusewise.einsum("ii->i", a)[:] = 1
    assert_same(a, numpy.eye(3))
    assert_same(summed, numpy.zeros(3))
    assert element == 0


@pytest.mark.parametrize("size", [5, 600])
def test_shared_memory_is_read_and_written_before_the_call_returns(eager_or_recorded, size):
    a, x, out = whole(0, (size, size)), whole(1, size), numpy.zeros(size)
    pending = fusewise.array(a) + 1
    expected = [a @ a, a @ x, (a + 1) @ x, numpy.vdot(a, a), numpy.vdot(a + 1, a)]
    actual = [fusewise.dot(a, a), fusewise.dot(a, x), pending @ x, fusewise.vdot(a, a), fusewise.vdot(pending, a)]
    assert fusewise.matmul(pending, x, out=out) is out
    a[:], x[:] = 0, 0
    assert_equal(out, expected[2])
    for ours, theirs in zip(actual, expected, strict=True):
        assert_equal(ours, theirs)


def test_a_product_with_no_reuse_never_stores_its_pending_operand():
    n = 2000
    x = fusewise.array(whole(0, n))
    fusewise.reset_stats()
    before = fusewise.stats()["live_bytes"]
    results = [abs(x - x[:, None]) @ x, fusewise.einsum("ij,ij->j", x + x[:, None], x * x[:, None])]
    assert fusewise.stats()["kernels"] == 0
    fusewise.evaluate(*results)
    assert fusewise.stats()["peak_bytes"] - before < n * n
    x = whole(0, n)
    assert_equal(results[0], abs(x - x[:, None]) @ x)
    assert_equal(results[1], ((x + x[:, None]) * (x * x[:, None])).sum(axis=0))


def test_a_matrix_product_is_one_kernel():
    a = fusewise.array(whole(0, (300, 300)))
    fusewise.reset_stats()
    fusewise.evaluate(a @ a.T)
    assert fusewise.stats()["kernels"] == 1


@pytest.mark.parametrize(("channels", "dtype"), [(1, "float32"), (3, "uint8"), (20, "float32")])
def test_a_convolution_never_stores_all_its_windows(channels, dtype):
    x, w = whole(0, (2, 90, 70, channels), dtype), whole(1, (7, 7, channels, 4), "float32")
    layer = "np.einsum('nhwcij,ijco->nhwo', np.lib.stride_tricks.sliding_window_view(x, (7, 7), axis=(1, 2)), w)"
    theirs, ours = namespaces(x=x, w=w)
    fusewise.reset_stats()
    before = fusewise.stats()["live_bytes"]
    actual = eval(layer, ours)
    fusewise.evaluate(actual)
    assert fusewise.stats()["peak_bytes"] - before < actual.nbytes + 2 * 4 * x.size
    assert_equal(actual, eval(layer, theirs))


def test_ctrl_c_ends_a_product_that_would_take_hours():
    script = """
        import os, signal, threading

        windows = np.lib.stride_tricks.sliding_window_view(np.array(numpy.ones(10**7 + 2999, "int64")), 10**7)
        try:
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            np.evaluate(windows @ windows.T)
        except KeyboardInterrupt:
            print("interrupted")
        assert (windows[:2] @ windows[:2].T).tolist() == [[10**7] * 2] * 2
    """
    assert run_script(script) == "interrupted\n"
