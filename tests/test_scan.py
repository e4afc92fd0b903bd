"""`scan` gives what a Python loop over NumPy gives, on any threads, tier or device, and says why a step cannot run."""

import collections
import os
import signal
import threading
import time

import numpy
import pytest
from comparing import assert_same

import fusewise as np

PAIR = os.environ.get("FUSEWISE_TEST_DEVICES", "opencl:0.0,opencl:0.1")
FIRST = PAIR.split(",")[0]


def looped(step, state, xs):
    """The same recurrence in NumPy, for a step whose `xs` and outputs are tuples."""
    ys = []
    for x in zip(*xs, strict=True):
        state, y = step(state, x)
        ys.append(y)
    return state, tuple(numpy.array(column) for column in zip(*ys, strict=True))


def oscillators(shape, steps, dtype):
    """A step with a tuple for a state, inputs of both kinds, a captured array, and outputs of every kind."""
    random = numpy.random.default_rng(steps)
    stiffness, position = random.uniform(1, 2, shape[-1:]).astype(dtype), random.normal(size=shape).astype(dtype)
    xs = random.normal(size=steps).astype(dtype), random.normal(size=(steps, *shape)).astype(dtype)

    def step(state, x):
        (position, velocity, bounces), (force, noise) = state, x
        velocity = velocity + 0.01 * (force + noise - stiffness * position)
        hits = abs(position) > 1
        position = numpy.where(hits, -position / 2, position + 0.01 * velocity)
        outputs = velocity, position.min(), velocity.max(), hits.sum(), hits.any(), (position**2).sum(), force.sum()
        return (position, velocity, bounces + hits), outputs

    return step, (position, numpy.zeros_like(position), numpy.zeros(shape, numpy.int32)), xs


def assert_as_in_a_loop(step, state, xs, **options):
    (ours, our_ys), (theirs, their_ys) = np.scan(step, state, xs, **options), looped(step, state, xs)
    for actual, expected in zip([*ours, *our_ys], [*theirs, *their_ys], strict=True):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    for actual, expected in zip([*ours, *our_ys[:5]], [*theirs, *their_ys[:5]], strict=True):
        numpy.testing.assert_array_equal(actual, expected)
    for actual, expected in zip(our_ys[5:], their_ys[5:], strict=True):
        numpy.testing.assert_allclose(actual, expected, rtol=40 * numpy.finfo(expected.dtype).eps)


@pytest.mark.parametrize("dtype", [numpy.float32, numpy.float64])
def test_a_scan_is_a_loop(every_mode, dtype):
    for shape, steps in [((), 9), ((1,), 1), ((3,), 300), ((511,), 7), ((5, 257), 40), ((2049,), 3)]:
        assert_as_in_a_loop(*oscillators(shape, steps, dtype))


UNARY = [numpy.sin, numpy.tanh, numpy.abs, numpy.negative, numpy.floor, numpy.square, lambda a: numpy.clip(a, -1, 1)]
BINARY = [numpy.add, numpy.subtract, numpy.multiply, numpy.maximum, numpy.hypot, lambda a, b: np.where(a < b, a, 0.5)]


@pytest.mark.parametrize("seed", range(6))
def test_random_steps_give_the_bits_of_the_same_operations_on_arrays(seed):
    random = numpy.random.default_rng(seed)
    size, dtype = int(random.integers(1, 1500)), random.choice([numpy.float32, numpy.float64])
    first, second, captured = (np.array(random.normal(size=size).astype(dtype)) for _ in range(3))
    xs = np.array(random.normal(size=5).astype(dtype))

    def step(state, x):
        choices, values = numpy.random.default_rng(seed), [*state, x, captured]
        for _ in range(12):
            a, b = (values[k] for k in choices.integers(len(values), size=2))
            values.append(
                choices.choice(UNARY)(a) + state[0] if choices.random() < 0.4 else choices.choice(BINARY)(a, b)
            )
        return (numpy.tanh(values[-1] + state[1]), state[0]), (values[-2] + state[0]).sum()

    state, sums = (first, second), []
    for t in range(len(xs)):
        state, total = step(state, xs[t : t + 1])
        sums.append(float(total))
    for options in [{"tier": "interpreter", "threads": 3}, {"tier": "native", "threads": 1}]:
        with np.settings(**options):
            ours, our_sums = np.scan(step, (first, second), xs)
        assert [part.tolist() for part in ours] == [part.tolist() for part in state]
        assert our_sums.tolist() == sums


def test_neither_threads_nor_the_tier_change_a_bit():
    rates = numpy.random.default_rng(0).normal(size=20_011).astype(numpy.float32)

    def step(z, x):
        z = z * numpy.exp(1j * rates * x)
        return z, z.sum()

    results = set()
    for threads, tier in [(1, "interpreter"), (3, "interpreter"), (2, "native"), (7, "native")]:
        with np.settings(threads=threads, tier=tier):
            # The large arguments leave the vector code, in the middle of a block that is being overwritten.
            xs = numpy.float32([1, 2e5, 0.5] * 100)
            z, sums = np.scan(step, numpy.ones(len(rates), numpy.complex64), xs)
        results.add(z.tobytes() + sums.tobytes())
    assert len(results) == 1
    numpy.testing.assert_allclose(sums[0], numpy.exp(1j * rates).sum(), rtol=1e-5)


def test_nests_counters_and_numbers_keep_their_forms(eager_or_recorded):
    Point = collections.namedtuple("Point", "x y")

    def step(state, x):
        assert x is None
        point = Point(state["point"].y, state["point"].x + state["point"].y)
        count = state["count"]
        count += 1
        return {"point": point, "count": count, "flag": True}, {"mean": point.x.mean(), "count": (count, count.sum())}

    first = {"count": 0, "point": Point(numpy.array([0, 2]), numpy.array([1, 1])), "flag": False}
    state, ys = np.scan(step, first, length=4)
    assert list(state) == list(first) and type(state["point"]) is Point
    assert (state["count"].tolist(), state["flag"].tolist(), state["point"].x.tolist()) == (4, True, [3, 7])
    assert ys["mean"].tolist() == [1, 2, 3, 5] and [y.tolist() for y in ys["count"]] == [[1, 2, 3, 4]] * 2


def test_steps_may_follow_different_functions_and_run_backwards():
    steps = [lambda s, x: (s + x, None), lambda s, x: (s * x, s.sum()), lambda s, x: (s, s), lambda s, x: (s, None)]
    xs, which = numpy.arange(1, 6), [0, 1, 3, 0, 1]
    state, (nothing, sums, unused, _) = np.scan(steps, numpy.array([0, 1]), xs, which=which)
    assert (state.tolist(), nothing, sums.tolist(), unused.shape) == ([30, 40], None, [3, 14], (0, 2))
    state, ys = np.scan(steps, numpy.array([0, 1]), xs, which=which, reverse=True)
    assert (state.tolist(), ys[1].tolist()) == ([9, 19], [13, 1])
    total, running = np.scan(lambda s, x: (s + x, s + x), 0, xs, reverse=True)
    assert (total.tolist(), running.tolist()) == (15, [15, 14, 12, 9, 5])


def test_no_steps_and_no_elements():
    state, (rows, sums) = np.scan(lambda s, x: (s + x, (s, s.sum())), numpy.ones(3), numpy.empty(0))
    assert (state.tolist(), rows.shape, sums.shape) == ([1, 1, 1], (0, 3), (0,))
    state, (rows, sums) = np.scan(lambda s, x: (s + x, (s, s.sum())), numpy.ones((0, 2)), numpy.ones(3))
    assert (state.shape, rows.shape, sums.tolist()) == ((0, 2), (3, 0, 2), [0, 0, 0])


@pytest.mark.parametrize(("empty", "beside"), [((0,), ()), ((0, 2), (2,)), ((3, 0), (3, 1))])
def test_values_beside_an_empty_state_still_step(empty, beside):
    def step(state, x):
        nothing, count = state[0] + x[0] + x[1], state[1] + x[0]
        return (nothing, count), (nothing, count, count.max(), nothing.any(), nothing.all(), count.sum(), nothing.sum())

    xs = numpy.arange(1.0, 4), numpy.ones((3, *empty))
    assert_as_in_a_loop(step, (numpy.ones(empty), numpy.ones(beside)), xs)


def test_arrays_are_read_as_they_were_given_and_never_written(eager_or_recorded):
    first, ours, theirs = np.ones(4), np.arange(4.0), numpy.arange(4.0)

    def step(state, _):
        state = ours * state + theirs
        ours[:], theirs[:] = 1, 0
        return state + ours + theirs, None

    np.reset_stats()
    state, _ = np.scan(step, first, length=2)
    assert np.stats()["fallbacks"] == 0
    assert (state.tolist(), first.tolist()) == ([1, 5, 13, 25], [1] * 4)


def test_the_steps_cost_no_kernels_no_compiles_and_no_memory():
    def counts(steps, rate):
        first, xs = np.array(numpy.ones(40_000)), np.array(numpy.ones(steps))
        np.evaluate(first, xs)
        np.reset_stats()
        np.scan(lambda s, x: (rate * s + x, s.sum()), first, xs)
        return np.stats()

    with np.settings(tier="native"):
        few, many = counts(10, 0.5), counts(10_000, 0.25)
    assert (many["kernels"], many["native_kernels"], many["compiles"]) == (few["kernels"], 1, 0)
    assert many["peak_bytes"] - many["live_bytes"] < 4e6


def leak():
    kept = []
    np.scan(lambda s, x: (kept.append(s) or s, None), 0.0, length=1)
    return kept[0]


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (lambda s, x: (s if x > 0 else -s, None), TypeError, "cannot branch on a traced value"),
        (lambda s, x: (s * float(x), None), TypeError, "cannot branch on a traced value or read it"),
        (lambda s, x: (np.roll(s, 1), None), TypeError, "roll is not an element-wise"),
        (lambda s, x: (numpy.concatenate([s, s]), None), TypeError, "concatenate is not an element-wise"),
        (lambda s, x: (s[::-1], None), TypeError, "indexing is not an element-wise"),
        (lambda s, x: (np.eye(3) @ s, None), TypeError, "matmul is not an element-wise"),
        (lambda s, x: (s.cumsum(), None), AttributeError, "cumsum is not an element-wise"),
        (lambda s, x: (np.add(s, 1, out=np.zeros(3)), None), TypeError, "writing to an array"),
        (lambda s, x: (s / s.sum(), None), TypeError, "can only be returned as an output"),
        (lambda s, x: (s.sum(), None), TypeError, "can only be returned as an output"),
        (lambda s, x: (s, s.sum() * 2), TypeError, "can only be returned as an output"),
        (lambda s, x: (s, (1j * s).max()), ValueError, "max of complex numbers"),
        (lambda s, x: (s + numpy.ones((2, 3), "f4"), None), ValueError, r"shape \(2,3\).* state's \(3,\)"),
        (lambda s, x: (s + x, None), TypeError, "from float32 to float64"),
        (lambda s, x: (s.astype("f2"), None), TypeError, "cannot compute in float16"),
        (lambda s, x: (s + "one", None), TypeError, "takes numbers and plain arrays"),
        (lambda s, x: (s & s, None), TypeError, "bitwise_and"),
        (lambda s, x: ((s, s), None), TypeError, r"form \(array, array\), in place of array"),
        (lambda s, x: (s, [s, x]), TypeError, "Put several parts in a tuple"),
        (lambda s, x: ((*s,), None), TypeError, "Put several parts in a tuple"),
        (lambda s, x: s, TypeError, "must return a pair"),
        (lambda s, x: (s + leak(), None), ValueError, "outside the step that made it"),
        (lambda s, x: (leak() + 1, None), ValueError, "outside the step that made it"),
    ],
)
def test_a_step_that_cannot_run_says_why(step, error, message):
    with pytest.raises(error, match=message):
        np.scan(step, numpy.ones(3, numpy.float32), numpy.ones(2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"xs": (numpy.ones(2), numpy.ones(3))}, "give 2 and 3"),
        ({"xs": numpy.ones(2), "length": 4}, "give 2 and 4"),
        ({}, "give nothing"),
        ({"length": -1}, "give -1"),
        ({"xs": 1.0}, "needs a first axis"),
        ({"xs": numpy.ones((2, 5))}, r"a row of an input has shape \(5,\)"),
        ({"length": 1, "init": (numpy.ones(2), numpy.ones(3))}, "do not broadcast"),
        (
            {"length": 1, "init": (0.0, numpy.ones(3)), "step": lambda s, x: ((s[1], s[1]), None)},
            r"from \(\) to \(3,\)",
        ),
        ({"which": [0, 1], "step": [lambda s, x: (s, None)]}, "from 0 to 0"),
        ({"length": 1, "schedule": "fast"}, "use 'blocks', 'threads' or None"),
        ({"length": 1, "schedule": "threads"}, "needs a device, but the settings allow only the CPU"),
    ],
)
def test_arguments_that_do_not_fit_say_why(arguments, message):
    with np.settings(device="cpu"), pytest.raises(ValueError, match=message):
        np.scan(**{"step": lambda s, x: (s, s), "init": numpy.ones(3)} | arguments)


def test_outputs_that_cannot_be_stored_are_a_memory_error():
    with pytest.raises((MemoryError, ValueError)):
        np.scan(lambda s, x: (s, s), numpy.ones(1000), length=10**15)


def slowly(steps):
    return np.scan(lambda s, x: (numpy.sin(s) + 1, s.sum()), np.linspace(0, 1, 5000), length=steps)


def interrupt_after(seconds):
    threading.Timer(seconds, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()


def test_ctrl_c_stops_a_scan_and_a_handler_that_returns_changes_nothing():
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        interrupt_after(0.1)
        slowly(10**7)
    assert time.monotonic() - began < 10
    expected, heard = slowly(20_000), []
    previous = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    try:
        interrupt_after(0.01)
        actual = slowly(20_000)
        while not heard:
            time.sleep(0.01)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert [array.tobytes() for array in actual] == [array.tobytes() for array in expected]


def test_a_scan_is_explained_and_profiled():
    arguments = lambda s, x: (s * 0.5, s.sum()), np.ones(5000)
    np.reset_stats()
    with np.settings(device="cpu"):
        short, long = (np.explain_scan(*arguments, length=steps) for steps in (1000, 100_000))
    assert (short.schedule, short.devices, np.stats()["kernels"]) == ("blocks", ["cpu"], 0)
    assert 50 < long.predicted_seconds / short.predicted_seconds <= 100
    assert "1000 steps of 1 rule on 5000 elements" in str(short)
    with np.profile() as profile:
        np.scan(*arguments, length=5000)
    assert "scan" in profile.summary()


def affine(earlier, later):
    return later[0] * earlier[0], later[0] * earlier[1] + later[1]


@pytest.mark.parametrize("length", [0, 1, 2, 3, 8, 37, 20_001])
def test_an_associative_scan_gives_every_running_result(length):
    random = numpy.random.default_rng(length)
    factors, terms = random.choice([-1, 1], length), random.integers(-9, 9, length)
    _, expected = np.scan(lambda y, x: (x[0] * y + x[1],) * 2, 0, (factors, terms))
    assert np.associative_scan(affine, (factors, terms))[1].tolist() == expected.tolist()
    table = random.integers(99, size=(2, length))
    backwards = np.associative_scan(np.add, table, axis=-1, reverse=True)
    assert_same(backwards, numpy.cumsum(table[:, ::-1], axis=1)[:, ::-1])


def test_an_associative_scan_has_logarithmic_depth_and_takes_any_function():
    matrices, calls = numpy.random.default_rng(0).integers(-1, 2, (1024, 2, 2)), []
    products = np.associative_scan(lambda a, b: calls.append(len(a)) or a @ b, matrices)
    assert len(calls) < 2 * 10 and sum(calls) < 2 * 1024
    assert products[5].tolist() == numpy.linalg.multi_dot(matrices[:6]).tolist()
    with pytest.raises(ValueError, match=r"int64 of shape \(512,2,2\) gave int64 of shape \(512,2\)"):
        np.associative_scan(lambda a, b: a[:, 0], matrices)
    with pytest.raises(ValueError, match="one array has 2 items, and another 3"):
        np.associative_scan(affine, (numpy.ones(2), numpy.ones(3)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("team", [FIRST, PAIR, f"cpu,{FIRST}"])
def test_devices_share_the_elements_and_launch_once_however_many_steps_there_are(devices, team):
    counts = []
    for steps in (3, 200):
        step, state, xs = oscillators((3001,), steps, numpy.float32)
        with np.settings(device=team, split="always"):
            assert np.explain_scan(step, state, xs).devices == team.split(",")
            np.reset_stats()
            assert_as_in_a_loop(step, state, xs)
        counts.append([np.stats()[name] for name in ("device_kernels", "uploads", "downloads")])
    assert counts[0] == counts[1] and counts[0][0] >= team.count(":")


@pytest.mark.filterwarnings("error")
def test_elements_that_do_not_fit_a_device_go_through_it_in_waves(devices):
    with np.settings(device=FIRST, device_memory=400_000):
        np.reset_stats()
        assert_as_in_a_loop(*oscillators((3001,), 20, numpy.float32), schedule="threads")
    assert np.stats()["device_kernels"] > 4
