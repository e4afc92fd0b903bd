"""Gathers, scatters and scans: their argument forms, their errors, their bits and their kernels."""

import numpy
import pytest
from comparing import assert_expression_agrees, assert_same, namespaces, public_type
from samples import DTYPES, LARGE, noise, places, whole

import fusewise


def calls(function, *forms):
    return [f"{function}({arguments})" for arguments in forms]


def arrays():
    data = {"a": whole(1, (3, 4, 5)), "m": whole(2, (4, 5), "float32"), "v": whole(3, 5, "int8")}
    return data | {"z": whole(4, (4, 5), "complex128"), "i": numpy.array([2, 0, -1, 2]), "j": places(5, (2, 4), 0, 4)}


KEYS = [
    *["i", "[2, 0]", "[[0], [1]]", "[]", "(0, 1),", "i.astype('i1')", "abs(i).astype('u8')", "numpy.array([1, 1])"],
    *[":, j", "..., j.T", "i, i", "i, :, i", "1, i", "1, :, i", "i, 1, j", "i, ..., i, i", "None, i, None", "i[::-1]"],
    *["i, ::-2, 1:", "i[:, None], j[0]", ":, i, None, i", "i, :0", "i[:0], :, i[:0]", "np.arange(3), np.arange(1, 4)"],
    *["a > 0", "a > 99", "a[..., 0] > 0", "a[0] > 0, ...", ":, m > 0", "..., v > 0", "1, :, v > 0", "m[:3, :4] > 0, 2"],
    *["[True, False, True]", "[True, False, True], :, [1, 2]", "numpy.array([False, True, True]), None", "i, v[1] % 2"],
    *["[3]", "[-4]", ":, [0, 4]", "i, i[:3]", "i, i, i, i", "m > 0", "[True]", "i, 4", "..., i, ...", "[2**62]"],
]
UNUSUAL_KEYS = [
    "True",
    "np.array(1)",
    "np.array(True)",
    "i, False",
    "[0.0]",
    "i * 1.0",
    "[2**70]",
    "[[0], [1, 2]]",
    "'x'",
]

READS = [
    *(f"a[{key}]" for key in KEYS),
    *["a.T[i]", "a.T[j, 1]", "a.T[:, j]", "a[::-1, 1:, ::2][a[:, 1:, ::2] > 0]", "z.imag[i]", "z[:, i]", "(v > 0)[j]"],
    *["a.view('u1')[i, i, i]", "np.broadcast_to(v, (4, 5))[i]", "np.zeros(4)[j]", "np.arange(9)[j.T]", "a[:0][i[:0]]"],
    *calls(
        "np.take", "a, i", "a, j, 1", "a.T, j.T", "a.T, i, -1", "v, 3", "m, 1, 1", "v, [True]", "v, []", "[1, 2], [0]"
    ),
    *calls("np.take", "v, i * 9, mode='wrap'", "m, i * 9, 0, None, 'clip'", "v, [5]", "a, i, 3", "a.sum(), [0, 0]"),
    *["v.take(i, out=v[1:].copy())", "a.take(indices=j, axis=-1)", "numpy.take(v, i)", "np.take(numpy.ones(3), i)"],
    *calls(
        "np.take_along_axis", "m, j.T, 1", "m.T, j, 0", "m, j[:1]", "a, i, None", "m, i, 0", "m, j.T + 3, 1", "m, m, 0"
    ),
    *calls("np.compress", "v > 0, m, 1", "[0, 1], a, 0", "v, a", "[1] * 6, v", "m, m", "[0] * 9, v"),
    "m.compress([True, True], axis=0)",
    *(
        f"np.{name}({x})"
        for name in ["nonzero", "where", "argwhere", "flatnonzero"]
        for x in ["v", "a.T > 0", "z", "a[:0]"]
    ),
    *["m.nonzero()", "np.argwhere(3)", "np.argwhere(a * 0)", "a[np.where(a > 0)]"],
    *calls(
        "np.bincount",
        "j[0]",
        "j[0], m[:, 1]",
        "j[0], minlength=9",
        "v > 0, v",
        "[]",
        "i[:0], v[:0], 2",
        "[1, 1], [2, 3]",
    ),
    *calls("np.bincount", "i", "j", "j[0], v", "j[0], z[:, 0]", "np.arange(3)", "abs(v)[::-2], None, 0"),
    *calls("np.repeat", "m, abs(i), 0", "m.T, [2], 1", "v, abs(v)", "v, v", "v, [1, 2]", "m, [0] * 5, 1", "v, v > 0"),
    *(
        f"np.{name}({form})"
        for name in ["cumsum", "cumprod"]
        for form in ["v", "a.T, 1", "m, -1", "v, 0, 'i1'", "3", "a, 3"]
    ),
    *[
        "a.T.cumsum()",
        "z.cumsum(0)",
        "(v > 0).cumsum()",
        "m.cumsum(0, out=m * 0)",
        "a[:0].cumsum(1)",
        "v.cumprod(dtype='f4')",
    ],
    *(
        f"np.{name}.accumulate({x})"
        for name in ["add", "minimum", "maximum", "logical_and"]
        for x in ["m", "v, -1", "a.T, 2"]
    ),
    *["np.multiply.accumulate(v, dtype='i2')", "np.logical_or.accumulate(v)", "numpy.add.accumulate(m, axis=1)"],
    *calls("np.cumulative_sum", "v", "v, include_initial=True", "a.T, axis=1, include_initial=True", "3", "m, axis=2"),
    "np.cumulative_prod(m[:0], axis=0, dtype='f8', include_initial=True)",
]
UNUSUAL_READS = [
    *(f"a[{key}]" for key in UNUSUAL_KEYS),
    *[
        "np.take(v, i * 1.0)",
        "np.take(v[:0], i)",
        "np.take(v, i, mode='x')",
        "np.take(v, i, out=np.zeros(4, 'i1')[:3])",
    ],
    *["np.bincount(m[0])", "np.bincount(j[0], minlength=-1)", "np.subtract.accumulate(m)", "np.cumulative_sum(m)"],
    *["np.nonzero(3)", "np.add.accumulate(m, None)", "np.repeat(v, [1.5] * 5)", "np.cumsum(v, out=np.zeros(5))"],
]

WRITES = [
    *(f"a[{key}] = 2.5" for key in KEYS),
    *(f"a[{key}] = np.arange(a[{key}].size).reshape(a[{key}].shape)" for key in KEYS),
    *[
        "a[i] = m",
        "a[i] = v",
        "a[i] = np.ones((1, 1, 1, 5))",
        "a[i] = a[::-1][:1]",
        "a[i] += 1",
        "v[i] = v[:4]",
        "v[abs(v) % 5] = v",
    ],
    *["a[a[..., 0] > 0] = v", "a[:, m > 0] = a[:, 0, :1]", "a[a > 0] = [7]", "a[a > 0] *= -1", "a[a > 0] = a.max()"],
    *["v[v > 0] = 2.9", "v[i] = m[:, 0]", "v[v > 0] = m[0, :1]", "m.T[v > 0] = i", "v[i] = 300", "v[v > 0] = 300"],
    *["a[i] = i", "a[a > 0] = i", "z.imag[i] = 1", "z.real[m > 0] = 1", "z[:, i] = 1j", "a.view('i8')[i, 1] = 0"],
    *["np.broadcast_to(v, (2, 5))[[0]] = 1", "b = v > 0; b[b] = False; v *= b", "m[[0, 1]] = m[[1, 0]]"],
    *calls(
        "np.put",
        "a, i, v",
        "a.T, j, [1, 2, 3]",
        "v, 7, 1, 'wrap'",
        "v, [-9, 9], i, mode='clip'",
        "v, [], 1",
        "v, i, []",
    ),
    *["m.put(i, 2)", "m[::2].put(indices=j, values=v)", "np.put(v, [5], 1)"],
    *calls("np.putmask", "a, a > 0, 0", "m, m > 0, m * 2", "m.T, m > 0, v", "v, [1, 0, 1, 0, 1], [8, 9]", "v, i, 1"),
    *(
        f"np.{name}.at({form})"
        for name in ["add", "subtract", "multiply", "minimum", "maximum"]
        for form in ["v, i, 3", "m, i, 0.5", "m, (i, i), 2", "a, i, m", "m.T, j, 3", "v, v > 0, v[0]", "v, [5], 1"]
    ),
    *["np.add.at(z, i, 1j)", "np.add.at(v, i, i * 100)", "np.add.at(v, i, v[:4])", "numpy.add.at(m, [1, 1], v)"],
    *["np.add.at(m, (slice(None), i), 1)", "np.add.at(z.real, i, 1)", "np.add.at(v, i, v)"],
]
UNUSUAL_WRITES = [
    *(f"a[{key}] = 1" for key in UNUSUAL_KEYS),
    *["a[a > 0] = [[1]]", "np.putmask(v, v > 0, m[0])", "np.add.at(m, i, 0.1)", "np.add.at(v, i, 0.5)"],
    *["np.maximum.at(v, i, 300)", "np.negative.at(v, i)", "np.add.at(v, 1, 1)", "np.multiply.at(z, i, 2j)"],
]


def assert_statement_agrees(statement):
    theirs, ours = namespaces(**arrays())
    try:
        exec(statement, theirs)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        with pytest.raises(public_type(error)):
            exec(statement, ours)
    else:
        exec(statement, ours)
    for name in arrays():
        assert_same(ours[name], theirs[name], zero_signs=False)


@pytest.mark.parametrize("expression", READS + UNUSUAL_READS)
def test_a_read_agrees_with_numpy(expression, eager_or_recorded):
    fusewise.reset_stats()
    assert_expression_agrees(expression, **arrays())
    assert expression in UNUSUAL_READS or fusewise.stats()["fallbacks"] == 0


@pytest.mark.parametrize("statement", WRITES + UNUSUAL_WRITES)
def test_a_write_agrees_with_numpy(statement, eager_or_recorded):
    fusewise.reset_stats()
    assert_statement_agrees(statement)
    assert statement in UNUSUAL_WRITES or fusewise.stats()["fallbacks"] == 0


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_gathered_at_any_length(dtype, every_mode):
    table = noise(1, 100, dtype)
    for count in [1, 2, 15, 16, 17, 63, 1001]:
        assert_expression_agrees("a[i]", a=table, i=places(count, count, 0, 100))
    # Runs are loaded whole, and a run with two positions swapped must not pass for one.
    runs = numpy.arange(3000) % 100
    runs[41::97], runs[42::97] = runs[42::97].copy(), runs[41::97].copy()
    assert_expression_agrees("a[i]", a=table, i=runs)


@pytest.mark.parametrize("size", [5, LARGE])
@pytest.mark.parametrize("bad", ["n", "-n - 1", "2**63 - 1", "-(2**63)"])
@pytest.mark.parametrize(
    "statement",
    [
        "a[i]",
        "a[i] = 0",
        "a[i] += 1",
        "a.take(i)",
        "a.take(i, out=a)",
        "a.put(i, 0)",
        "np.add.at(a, i, 1)",
        "a[None][0, i]",
    ],
)
def test_an_index_out_of_range_is_refused_at_the_call_and_writes_nothing(statement, bad, size, eager_or_recorded):
    indices = numpy.arange(size)
    indices[-2] = eval(bad, {"n": size})
    names = {"np": fusewise, "a": fusewise.arange(size) * 2.0, "i": fusewise.array(indices) + 0}
    with pytest.raises(IndexError, match="out of bounds"):
        exec(statement, names)
    assert_same(names["a"], numpy.arange(size) * 2.0)


@pytest.mark.parametrize("size", [5, 300, LARGE])
@pytest.mark.parametrize(
    "change",
    [
        *["i[1] = n", "i[1:3] = n", "i += 1", "i[:] = n", "i[[1]] = n", "i[i == 1] = n", "i.fill(n)", "i[1] += n"],
        *[
            "np.add(i, 1, out=i)",
            "np.add.at(i, [1], n)",
            "numpy.asarray(i)[1] = n",
            "i.view('u1')[7] = 1",
            "i.flat[1] = n",
        ],
        *["memoryview(i)[1] = n", "np.cumsum(i, out=i)", "i[::-1][0] = n", "i.put(1, n)"],
    ],
)
@pytest.mark.parametrize("is_pending", [False, True])
def test_indices_are_checked_again_once_they_change(change, size, is_pending, eager_or_recorded):
    values = noise(1, size)
    a, i = fusewise.array(values), fusewise.array(numpy.arange(size))
    taken = a[i]
    if not is_pending:
        fusewise.evaluate(taken)
    exec(change, {"np": fusewise, "numpy": numpy, "i": i, "n": size})
    with pytest.raises(IndexError):
        a[i]
    assert_same(taken, values)


@pytest.mark.parametrize("size", [5, 300, LARGE])
@pytest.mark.parametrize(
    "change",
    [
        *["b[0, 1] = False", "b[1] = True", "b[:] = True", "b ^= True", "b[[0], [1]] = False", "b[b] = False"],
        *[
            "np.logical_not(b, out=b)",
            "numpy.asarray(b)[0] = False",
            "b.view('u1')[1, 0] = 2",
            "b = b.T.reshape(b.shape)",
        ],
        *[
            "np.flatnonzero(b)[0] = 3",
            "n = np.flatnonzero(b); n += 1; np.sum(n).item()",
            "numpy.asarray(np.flatnonzero(b)).fill(0)",
        ],
    ],
)
def test_a_mask_is_read_again_once_it_changes(change, size, eager_or_recorded):
    theirs, ours = namespaces(a=noise(1, (2, size)), b=numpy.arange(2 * size).reshape(2, size) < 4)
    for names in theirs, ours:
        exec(f"first = a[b].sum().item(); {change}; second = a[b]", names)
    assert_same(ours["second"], theirs["second"])


def test_indices_that_were_never_set_are_checked_as_they_will_be_read(eager_or_recorded):
    table = fusewise.arange(4.0)
    for _ in range(8):
        fusewise.evaluate(fusewise.arange(LARGE) * 2**40)
        indices = fusewise.empty(LARGE, int)
        indices[0] = 1
        assert float(table.take(indices, mode="clip").max()) <= 3
        try:
            assert float(table[indices].max()) <= 3
        except IndexError:
            assert numpy.abs(numpy.asarray(indices)).max() > 3


@pytest.mark.parametrize("size", [6, 2 * LARGE])
@pytest.mark.parametrize("laid_out", [lambda a: a[::-1], lambda a: a.reshape(2, -1).T], ids=["reversed", "transposed"])
def test_the_last_write_in_row_major_order_wins_however_the_indices_lie(size, laid_out, every_mode):
    parts = places(1, size, 0, 2), places(2, size, 0, 2), numpy.arange(size)
    expected, actual = numpy.zeros((2, 2), int), fusewise.zeros((2, 2), int)
    for row, column, value in zip(*(laid_out(part).flat for part in parts), strict=True):
        expected[row, column] = value
    rows, columns, values = (laid_out(fusewise.array(part)) for part in parts)
    actual[rows, columns] = values
    assert_same(actual, expected)


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("tier", ["interpreter", "native"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_work_that_is_done_in_order_has_numpys_bits(dtype, tier, threads):
    size = 4 * LARGE
    expressions = ["np.bincount(i, w * 3)", "(np.add.at(t, i, w * 3), np.subtract.at(t, i[::-1], w), t)[2]"]
    expressions += ["(t.__setitem__(i, w * 3), t)[1]", "np.cumsum(w * 3)", "np.cumprod(1 + w / 999)"]
    expressions += [f"np.cumsum(w.reshape({shape}) * 3, {axis})" for shape in [(4, -1), (-1, 4)] for axis in [0, 1]]
    data = {"w": noise(1, size, dtype), "i": places(2, size, 0, 1000), "t": noise(3, 1000, dtype)}
    for seed in [None, threads]:
        with fusewise.settings(threads=threads, tier=tier, planner_seed=seed):
            for expression in expressions:
                assert_expression_agrees(expression, **data)


@pytest.mark.parametrize(
    ("statements", "kernels"),
    [
        ("r = np.sqrt(abs(x[i] - x[j])) * y", 1),
        ("r = (np.take(x, i) * y).sum()", 1),
        ("r = m[i[:100]] * 2 + 1", 1),
        ("r = x.take((y * 99).astype(int), mode='clip') + 1", 1),
        ("r = m[np.arange(150)[:, None], np.arange(1000)[::-1]] * 2", 1),
        ("r = x * 2; r[r > 1] = 0; r += y", 1),
        ("r = m * 2; r[m[:, 0] > 0] = m[0]", 1),
        ("r = np.cumsum(x * y + 1)", 1),
        ("r = x; r[i] = y * 2 + 1", 1),
        ("r = x; np.add.at(r, i, y[j] * 2)", 1),
        ("r = np.bincount(i, x[j] * y)", 1),
        ("r = np.linalg.norm(x - y)", 2),
        ("r = np.nansum(x / y)", 1),
        ("r = np.gradient(x * y) + 1", 1),
        ("r = np.isclose(x, y + 1).all()", 1),
    ],
)
def test_it_fuses_with_its_neighbours(statements, kernels):
    data = {"x": noise(1, LARGE), "y": noise(2, LARGE), "m": noise(3, (LARGE // 1000, 1000))}
    theirs, ours = namespaces(**data, i=places(4, LARGE, 0, 150), j=places(5, LARGE, 0, LARGE))
    exec(statements, theirs)
    # The first use of some indices finds their range.
    exec("x[i], x[j]", ours)
    fusewise.reset_stats()
    exec(statements, ours)
    fusewise.evaluate(ours["r"])
    counts = fusewise.stats()
    assert (counts["kernels"], counts["fallbacks"]) == (kernels, 0)
    numpy.testing.assert_allclose(numpy.asarray(ours["r"]), theirs["r"])
