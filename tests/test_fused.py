"""`@fused`: NumPy arrays in and out, on the caller's memory, with fused work between."""

import collections
import gc
import inspect
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from comparing import assert_same
from samples import LARGE, whole

import fusewise as np

Pair = collections.namedtuple("Pair", "first second")


@pytest.fixture(params=[12, 60_000])
def size(request, every_mode):
    return request.param


@np.fused
def affine(x, scale=2, *, shift=1):
    """Scales and shifts."""
    return x * scale + shift


def measured(function, *args):
    """The result, how many kernels ran, and how many bytes the engine took at most."""
    gc.collect()
    np.reset_stats()
    before = np.stats()["live_bytes"]
    result = function(*args)
    return result, np.stats()["kernels"], np.stats()["peak_bytes"] - before


def test_a_chain_is_one_kernel_that_stores_only_its_result():
    a, b = whole(1, LARGE), whole(2, LARGE)
    result, kernels, peak = measured(np.fused(lambda x, y: numpy.abs(x * y + x) - y * 3), a, b)
    assert type(result) is numpy.ndarray
    assert_same(result, numpy.abs(a * b + a) - b * 3)
    assert (kernels, peak) == (1, a.nbytes)


@pytest.mark.parametrize("body", ["out[...] = x * x + 1", "out += x * 2", "out[1:] = x[:-1] * 2", "out[0] = out[1]"])
def test_a_write_goes_straight_into_the_callers_memory(body):
    function = np.fused(lambda x, out: exec(body))
    x, out, expected = whole(1, LARGE), whole(2, LARGE), whole(2, LARGE)
    _, kernels, peak = measured(function, x, out)
    function.__wrapped__(x, expected)
    assert_same(out, expected)
    assert kernels <= 1
    assert peak == 0


def test_a_fallback_is_given_the_callers_memory():
    a = whole(1, LARGE)
    seen, _, peak = measured(np.fused(lambda x: numpy.asarray(x).ctypes.data), a)
    assert (seen, peak) == (a.ctypes.data, 0)


BODIES = [
    "r = x * y + 1",
    "r = (x * y).sum()",
    "x += y; r = x * 2",
    "r = x * 2; x[...] = 0",
    "r = x.copy(); x[0] = 50",
    "r = x.copy(); x[...] = y; r[0] = 50; numpy.asarray(r)[1] = 60",
    "r = x.copy(); x[...] = y; y[...] = r",
    "x[...] = y; y += 1; r = x + y",
    "y[...] = x; r = y.copy()",
    "x[1:] = x[:-1] + y[1:]; r = x.sum()",
    "x[...] = x[::-1]; r = y.copy()",
    "x[0] = x[1]; x[-1] = x[-2]; r = y + 0",
    "x *= 2; t = float(x.sum()); x[2:] += t; r = y - x",
    "r = x + 1; x.sort()",
    "x += 1; x.sort(); x[1:] -= 2; r = y * 1",
    "r = x.view('int64') + 1; x[...] = 3",
    "x.view('int64')[...] = 0; r = y + x",
    "x[x > 0] = 7; y[[0, 2]] = 9; r = x - y",
    "for _ in range(5): x[1:-1] = x[2:] - x[:-2]\nr = x.max()",
]
ARGUMENTS = {
    "apart": "a[:n], a[n : 2 * n]",
    "the same": "(a[:n],) * 2",
    "shifted": "a[:n], a[1 : n + 1]",
    "reversed": "a[:n][::-1], a[:n]",
    "interleaved": "a[: 2 * n : 2], a[1 : 2 * n : 2]",
    "sparse": "a[::8], a[3::8]",
    "in Fortran order": "a[:n].reshape(-1, 4).T, a[n : 2 * n].reshape(4, -1)",
    "of two dtypes": "a[:n], a[1 : n + 1].view('int64')",
}


@pytest.mark.parametrize("arguments", ARGUMENTS)
@pytest.mark.parametrize("n", [12, 6_000])
def test_arguments_and_results_end_as_they_do_in_numpy(arguments, n, eager_or_recorded):
    for body in BODIES:

        def function(x, y, body=body):
            names = {"x": x, "y": y, "numpy": numpy}
            exec(body, names)
            return names["r"]

        if arguments == "of two dtypes" and "y" in body.replace("numpy", "").replace("copy", ""):
            body = "r = y.copy(); x += 1; r ^= y; y[...] = 0"
        ours, theirs = whole(1, 8 * n), whole(1, 8 * n)
        actual = np.fused(function)(*eval(ARGUMENTS[arguments], {"a": ours, "n": n}), body)
        expected = function(*eval(ARGUMENTS[arguments], {"a": theirs, "n": n}), body)
        assert type(actual) is type(expected), body
        assert numpy.array_equal(ours, theirs), body
        ours[...] = 99
        assert numpy.array_equal(actual, expected), body


@pytest.mark.parametrize("seed", range(8))
def test_any_plan_leaves_the_right_values_in_the_arguments(seed):
    def step(u, v):
        total = u + v
        u[1:] = v[:-1] - u[:-1]
        v[...] = total[::-1] * 2
        return total - 1, u * v

    ours, theirs = whole(1, (2, LARGE)), whole(1, (2, LARGE))
    with np.settings(planner_seed=seed, threads=3, tier="interpreter"):
        assert_same(np.fused(step)(*ours), step(*theirs))
    assert_same(ours, theirs)


def test_writes_land_when_the_function_raises(size):
    @np.fused
    def fail(x):
        x[1:] += 1
        raise KeyError("on purpose")

    a = whole(1, size)
    with pytest.raises(KeyError, match="on purpose"):
        fail(a)
    assert_same(a[1:], whole(1, size)[1:] + 1)


def test_a_result_that_is_a_view_aliases_the_argument(size):
    @np.fused
    def views(x):
        x += 1
        return x, x[::2], x.reshape(2, -1).T

    a = whole(1, size)
    same, strided, transposed = views(a)
    assert same is a
    strided[1], transposed[1, 0] = 50, 60
    assert_same(a[:4], [whole(1, size)[0] + 1, 60, 50, whole(1, size)[3] + 1])


@pytest.mark.parametrize("written", [False, True])
def test_arrays_that_escape_behave_as_numpys_would(size, written):
    kept = {}

    @np.fused
    def keep(x):
        kept.update(view=x[1:], doubled=x * 2, copy=x.copy(), total=x.sum(), wide=x + np.zeros((3, 1)))
        if written:
            x += 1

    a, before = whole(1, size), whole(1, size)
    keep(a)
    a[...] = 7
    assert_same(kept["doubled"], before * 2)
    assert_same(kept["copy"], before)
    assert_same(kept["total"], before.sum())
    assert_same(kept["wide"][2], before)
    assert_same(kept["view"], a[1:])
    kept["view"][...] = 8
    assert_same(a[1:], numpy.full(size - 1, 8.0))


def test_an_argument_is_let_go(size):
    a = whole(1, size)
    owner, result = weakref.ref(a), affine(a)
    del a
    assert owner() is None
    assert_same(result, whole(1, size) * 2 + 1)


def test_containers_and_keywords_are_opened_both_ways(size):
    @np.fused
    def nested(pair, *, table):
        assert type(pair.first) is type(table["rows"][0]) is type(np.ones(1))
        assert pair.first is table["rows"][0]
        table["rows"][1] += 1
        return {"pair": Pair(pair.first + 1, [pair.second]), "table": table}

    a, b = whole(1, size), whole(2, size)
    table = {"rows": [a, b]}
    result = nested(Pair(a, "text"), table=table)
    assert type(result["pair"]) is Pair
    assert type(result["pair"].first) is numpy.ndarray
    assert result["pair"].second == ["text"]
    assert result["table"] is table
    assert table["rows"][1] is b
    assert_same(b, whole(2, size) + 1)


def test_changes_to_a_list_or_a_dict_reach_the_caller(size):
    @np.fused
    def record(history, state):
        history.append(state.pop("old") * 2)
        state["new"] = history[0].sum()

    history, state = [], {"old": whole(1, size)}
    record(history, state)
    assert [type(item) for item in history] == [numpy.ndarray]
    assert state == {"new": 2 * whole(1, size).sum()}
    assert type(state["new"]) is numpy.float64


def test_a_list_that_holds_itself_is_passed_on():
    loop = [whole(1, LARGE)]
    loop.append(loop)
    assert_same(np.fused(lambda items: items[0] + 1)(loop), loop[0] + 1)
    assert type(loop[0]) is numpy.ndarray
    assert loop[1] is loop


def test_a_read_only_argument_is_read_but_not_written(size):
    a = numpy.frombuffer(whole(1, size).tobytes())
    assert_same(affine(a), a * 2 + 1)
    assert_same(np.fused(lambda x: (x * 2, np.sort(x))[1])(a), numpy.sort(a))
    assert_same(affine(numpy.broadcast_to(a, (2, size)))[1], a * 2 + 1)
    with pytest.raises(ValueError, match="read-only"):
        np.fused(lambda x: x.fill(0))(a)


@pytest.mark.parametrize(
    "make",
    [
        lambda a: a.astype("float16"),
        lambda a: a.astype(">f8"),
        lambda a: a.astype(object),
        lambda a: numpy.ma.array(a, mask=a > 0),
        lambda a: a[:0],
        lambda a: a[0].reshape(()).copy(),
        lambda a: float(a[0]),
    ],
)
def test_an_unusual_argument_gives_numpys_result(make):
    argument = make(whole(1, 2_000))
    actual, expected = affine(argument), argument * 2 + 1
    assert type(actual) is type(expected)
    assert numpy.array_equal(actual, expected)


@pytest.mark.parametrize("other", [numpy.ma.asarray, np.asarray], ids=["a subclass", "ours"])
def test_an_argument_may_overlap_one_that_is_not_borrowed(size, other):
    @np.fused
    def interfere(x, y):
        doubled = x * 2
        y[...] = 1
        x += 1
        return doubled, y + 0

    a = whole(1, size)
    doubled, seen = interfere(a, other(a))
    assert_same(doubled, whole(1, size) * 2)
    assert_same(seen, numpy.full(size, 2.0))


def test_calls_within_calls_fuse_as_one():
    @np.fused
    def repeat(x, times):
        return x if times == 0 else repeat(affine(x, scale=1), times - 1)

    result, kernels, _ = measured(repeat, whole(1, LARGE), 5)
    assert_same(result, whole(1, LARGE) + 5)
    assert (type(result), kernels) == (numpy.ndarray, 1)


def test_a_lazy_caller_gets_lazy_results_that_outlive_the_loan(size):
    shift = whole(2, size)
    result = affine(np.array(whole(1, size)), shift=shift)
    shift[...] = 0
    assert type(result) is type(np.ones(1))
    assert_same(result, whole(1, size) * 2 + whole(2, size))


def test_methods_of_every_kind_can_be_fused():
    class Model:
        scale = 3

        @np.fused
        def plain(self, x):
            return x * self.scale

        @np.fused
        @classmethod
        def of_class(cls, x):
            return x * cls.scale

        @np.fused
        @staticmethod
        def static(x):
            return x * 3

    for method in (Model().plain, Model.of_class, Model().static):
        assert_same(method(whole(1, LARGE)), whole(1, LARGE) * 3)


def test_threads_may_write_interleaved_views_of_one_array():
    @np.fused
    def advance(column):
        column += 1

    table = numpy.zeros((20_000, 4))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: [advance(table[:, k]) for _ in range(10 + k)], range(4)))
    assert_same(table, numpy.tile([10.0, 11, 12, 13], (20_000, 1)))


def test_the_function_keeps_its_name_and_signature():
    assert (affine.__name__, affine.__doc__) == ("affine", "Scales and shifts.")
    assert list(inspect.signature(affine).parameters) == ["x", "scale", "shift"]
    assert pickle.loads(pickle.dumps(affine)) is affine


@pytest.mark.parametrize("unfit", [3, lambda x: (yield x)])
def test_what_cannot_be_fused_is_refused(unfit):
    with pytest.raises(TypeError, match="@fused"):
        np.fused(unfit)


@pytest.mark.parametrize("size", [10, 20_000])
def test_an_export_of_a_written_argument_still_aliases_it_afterwards(size):
    @np.fused
    def bump(x):
        x += 1
        view = numpy.asarray(x)
        x += 1
        return view

    given = numpy.zeros(size)
    bump(given)[0] = 7
    assert (given[0], given[1]) == (7, 2)


def test_the_base_of_an_argument_has_every_write():
    @np.fused
    def write(x):
        x += 1
        base = x[1:].base
        first = base[-1]
        x += 1
        return first, base[-1]

    assert write(numpy.zeros(LARGE)) == (1, 2)
