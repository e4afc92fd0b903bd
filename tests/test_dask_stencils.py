"""A stencil over chunks gives what it gives on the whole array, or is refused with the reason."""

import gc
import itertools
import threading

import dask
import dask.array
import numpy
import pandas as pd  # noqa: F401 (Dask's users have it loaded, and then scalars are not lazy)
import pytest
from comparing import assert_same

import fusewise as np
from fusewise.dask import depth, from_array, stencil

# The steps call NumPy's functions, which hand our arrays back to us, so that one text serves both sides.


def heat(u):
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def life(u):
    alive = u > 0.5
    shifts = set(itertools.product((-1, 0, 1), repeat=2)) - {(0, 0)}
    count = sum(numpy.roll(alive, shift, (0, 1)).astype("uint8") for shift in sorted(shifts))
    return ((count == 3) | alive & (count == 2)).astype(u.dtype)


def channel(u):
    """Periodic along both axes, with walls written over one of them."""
    u = 0.5 * numpy.roll(u, 1, 0) + 0.3 * numpy.roll(u, -2, 1) + 0.2 * u
    u[0], u[-1] = 1, u[-2]
    return u


def padded(mode):
    def blur(u):
        wide = numpy.pad(u, 2, mode)
        return (wide[4:, 2:-2] + wide[:-4, 2:-2] + wide[2:-2, 4:] + wide[2:-2, 1:-3]) / 4

    blur.__name__ = f"padded_{mode}"
    return blur


def dilation(u):
    return numpy.lib.stride_tricks.sliding_window_view(numpy.pad(u, 1, "edge"), (3, 3)).max(axis=(2, 3)) * 0.9


def sponge(u):
    """A wide layer at one end, and a boundary that copies a row from well inside."""
    u[1:] = 0.5 * (u[1:] + u[:-1])
    u[-9:] *= 0.9
    u[0] = u[7]
    u[:, 0] = u[:, -2]


def slopes(u):
    down, across = numpy.gradient(u)
    return u + 0.1 * down * across


STEPS = [heat, life, channel, dilation, sponge, slopes, *map(padded, ("constant", "edge", "reflect", "wrap"))]


def noise(*shape, seed=0):
    return numpy.random.default_rng(seed).random(shape)


def serially(step, u, steps):
    u = u.copy()
    for _ in range(steps):
        result = step(u)
        u = u if result is None else result
    return u


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def ragged(rng, length):
    cuts = numpy.sort(rng.choice(numpy.arange(1, length), rng.integers(0, 4), replace=False))
    return tuple(numpy.diff([0, *cuts, length]).tolist())


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.__name__)
def test_chunks_give_the_whole_arrays_answer(step):
    rng = numpy.random.default_rng(len(step.__name__))
    for _ in range(4):
        start, steps = noise(*rng.integers(40, 170, 2)), int(rng.integers(1, 12))
        chunked = from_array(start, tuple(ragged(rng, length) for length in start.shape))
        result = stencil(step, chunked, steps=steps, steps_per_exchange=rng.integers(1, 7))
        assert result.chunks == chunked.chunks
        result = result.compute()
        assert type(result) is type(np.ones(1))
        assert_same(result, serially(step, start, steps))


def random_step(rng):
    """Shifts, pads and writes near the ends, of a line."""
    choices = [
        lambda a, b: f"u = u + numpy.roll(u, {a - b}) / 3",
        lambda a, b: f"u[{a + 1}:] = 0.5 * (u[{a + 1}:] + u[: -{a + 1}])",
        lambda a, b: f"u[: -{a + 1}] -= 0.25 * u[{a + 1}:]",
        lambda a, b: f"u[{a * rng.choice([-3, 3])}] = u[{b * rng.choice([-4, 4])}]",
        lambda a, b: f"u[: {a + 1}] = u[-{a + b + 2} : -{b + 1}][::-1]",
        lambda a, b: f"u = numpy.pad(u, ({a}, {b}), '{rng.choice(['edge', 'wrap', 'reflect'])}')[{a + b}:] - u / 2",
    ]
    lines = [choices[rng.integers(len(choices))](*rng.integers(0, 4, 2)) for _ in range(rng.integers(1, 5))]
    names = {"numpy": numpy}
    exec(source := "def step(u):\n    " + "\n    ".join([*lines, "return u"]), names)
    return names["step"], source


def test_random_steps_are_right_at_the_edges():
    for seed in range(150):
        rng = numpy.random.default_rng(seed)
        (step, source), start, steps = random_step(rng), noise(rng.integers(100, 400)), int(rng.integers(1, 9))
        near_ends = sorted({*rng.integers(1, 30, 2), *(len(start) - rng.integers(1, 30, 2))})
        chunks = tuple(numpy.diff([0, *near_ends, len(start)]).tolist())
        result = stencil(step, from_array(start, (chunks,)), steps=steps, steps_per_exchange=rng.integers(1, 9))
        assert numpy.array_equal(result.compute(), serially(step, start, steps)), (seed, source)


def test_the_depth_is_the_least_that_will_do():
    u = numpy.empty((200, 300))
    assert [depth(heat, u, steps=steps) for steps in (0, 1, 10)] == [(0, 0), (1, 1), (10, 10)]
    assert depth(channel, u, steps=5) == (5, 10)
    assert depth(padded("reflect"), u, steps=3) == (6, 6)
    assert depth(sponge, u, steps=4) == (12, 1)
    assert depth(numpy.sin, u, steps=9) == (0, 0)
    assert depth(lambda u: u - u.mean(axis=1, keepdims=True), u) == (0, None)


def test_an_array_larger_than_any_memory_is_analysed():
    gc.collect()
    before = np.stats()
    huge = dask.array.zeros((10**6, 10**6), chunks=500_000)
    assert stencil(padded("edge"), huge, steps=100).shape == huge.shape
    after = np.stats()
    assert (after["kernels"], after["pending_nodes"]) == (before["kernels"], before["pending_nodes"])


def test_several_fields_and_coefficients():
    def wave(now, before, speed, damping):
        after = 2 * now - before
        after[:, 1:-1, 1:-1] += speed[1:-1, 1:-1] * (now[:, 2:, 1:-1] + now[::-1, 1:-1, :-2] - 2 * now[:, 1:-1, 1:-1])
        return after * damping / (1 + now.sum(axis=0) ** 2), now

    expected = noise(3, 90, 80), noise(3, 90, 80, seed=1)
    speed, damping = noise(90, 80, seed=2), noise(90, 1, seed=3)
    fields = from_array(expected[0], (3, 45, 30)), dask.array.from_array(expected[1], 20)
    results = dask.compute(*stencil(wave, *fields, speed, np.array(damping), steps=7, steps_per_exchange=3))
    for _ in range(7):
        expected = wave(*expected, speed, damping)
    for ours, theirs in zip(results, expected, strict=True):
        assert_same(ours, theirs)


def test_fields_that_are_written_in_place_all_come_back():
    def leapfrog(e, h, loss):
        h[:-1] += 0.5 * (e[1:] - e[:-1])
        e[1:] += loss[1:] * (h[1:] - h[:-1])

    expected = [noise(300, seed=seed) for seed in range(3)]
    results = stencil(leapfrog, *(from_array(field, 70) for field in expected), steps=10, steps_per_exchange=4)
    for _ in range(10):
        leapfrog(*expected)
    for ours, theirs in zip(dask.compute(*results), expected, strict=True):
        assert_same(ours, theirs)


def test_one_step_may_change_the_dtype():
    image = (noise(70, 60) * 255).astype("uint8")
    edges = stencil(lambda u: numpy.roll(u, 1, 0) > u, from_array(image, 25))
    assert edges.dtype == bool
    assert_same(edges.compute(), numpy.roll(image, 1, 0) > image)
    with pytest.raises(TypeError, match="turns uint8 into float64"):
        stencil(lambda u: u / 2, from_array(image, 25), steps=2)


def test_a_step_is_taken_as_it_is_at_the_call():
    expected, weights = noise(100, 4), numpy.ones(4)
    u = from_array(expected, (30, 4))
    for rate in 0.1, 0.2, 0.3:
        u = stencil(lambda u: u * weights + rate * numpy.roll(u, 1, 0), u)  # noqa: B023
        expected = expected * weights + rate * numpy.roll(expected, 1, 0)
        weights += 1
    assert_same(u.compute(), expected)


def test_a_number_widens_no_field():
    def drift(u, rate):
        return u + rate * numpy.roll(u, 1)

    start = noise(200).astype("float32")
    assert depth(drift, start, 0.1) == (1,)
    assert_same(stencil(drift, from_array(start, 70), 0.1, steps=2).compute(), drift(drift(start, 0.1), 0.1))


def test_a_step_that_counts_is_refused_if_that_shows_within_the_steps():
    calls = []

    def pulsed(u):
        calls.append(1)
        return u + (len(calls) == 10)

    chunked = from_array(noise(200), 70)
    assert_same(stencil(pulsed, chunked, steps=9).compute(), noise(200))
    with pytest.raises(ValueError, match="differs from one call to the next"):
        stencil(pulsed, chunked, steps=10)


def test_a_refused_step_leaves_the_arrays_that_it_writes_alone():
    scratch = np.ones((100, 400))

    def step(u):
        scratch[1:] = u[1:]
        return scratch * 2

    with pytest.raises(ValueError):
        stencil(step, from_array(noise(100, 400), (30, 400)))
    assert scratch.sum() == 40_000


def test_a_step_is_analysed_where_errors_are_raised():
    with numpy.errstate(all="raise"):
        assert depth(heat, noise(50, 50)) == (1, 1)


@pytest.mark.parametrize("shape, chunks", [((5, 4), 2), ((17, 16), 3), ((60, 50), ((0, 30, 0, 30), (50,)))])
def test_tiny_and_empty_chunks(shape, chunks):
    start = noise(*shape)
    assert_same(stencil(channel, from_array(start, chunks), steps=3).compute(), serially(channel, start, 3))


def test_work_along_an_axis_with_one_chunk_need_not_be_local():
    def step(u):
        u = numpy.cumsum(numpy.roll(u, 1, 0), axis=1)[:, ::-1] * np.linspace(0, 1, u.shape[1])
        u[:, ::2] = u.max(axis=1, keepdims=True)
        return u / u.shape[1]

    start = noise(100, 40)
    expected = serially(step, np.array(start), 3)
    assert_same(stencil(step, from_array(start, (30, 40)), steps=3).compute(), expected)


def test_steps_between_exchanges_run_as_one_fused_band():
    chunked = from_array(noise(1000, 500), (500, 500)).persist()
    np.reset_stats()
    stencil(heat, chunked, steps=20, steps_per_exchange=10).compute()
    assert np.stats()["fallbacks"] == 0
    # Two chunks and two rounds: a kernel for each step, and one to put the window together.
    assert 2 * 20 <= np.stats()["kernels"] <= 2 * 20 + 2 * 2 * 3


@pytest.mark.parametrize(("chunks", "exchanges"), [(2, 2), (3, 4)])
def test_by_default_halos_add_a_sixteenth_to_the_work(chunks, exchanges):
    """A chunk of 2,000 rows can afford 125 more, which one between two others must share between its sides."""
    result = stencil(heat, dask.array.zeros((2000 * chunks, 4000), chunks=(2000, 4000)), steps=240)
    assert len({key[1] for key in result.dask if key[0].startswith("stencil")}) == exchanges


def written(index, value=0):
    def step(u):
        u[index(u) if callable(index) else index] = value(u) if callable(value) else value

    return step


CAPTURED = noise(200, 120)


@pytest.mark.parametrize(
    "step, cause",
    [
        (lambda u: u - u.mean(), "not local along axis 0: it reads distant"),
        (lambda u: u - u.mean(axis=0), "not local along axis 0: it reads distant"),
        (lambda u: u - u[0], "reads distant"),
        (lambda u: np.roll(u, 70, 0), "reads distant"),
        (lambda u: u @ u[:120], "reads distant"),
        (written(0, lambda u: u.sum(axis=0)), "reads distant"),
        (lambda u: u.cumsum(axis=0), "running result"),
        (lambda u: u[::-1], "reverses"),
        (lambda u: np.roll(u, 1), "reshapes"),
        (written(slice(None, None, 2)), "takes steps"),
        (written(100), "far from the edges"),
        (written(slice(130, 140)), "far from the edges"),
        (written([0, -1]), "arrays of integers"),
        (lambda u: u + np.arange(len(u))[:, None], "makes coordinates"),
        (lambda u: u * CAPTURED, "not an argument"),
        (lambda u: u + np.random.random(u.shape), "not an argument"),
        (lambda u: u + numpy.random.random(), "differs from one call to the next"),
        (lambda u: u / len(u), "depends on the size"),
        (lambda u: u + np.ones(len(u)).sum(), "depends on the size"),
        (written(lambda u: len(u) // 10), "depends on the size"),
        (lambda u: u if u.max() > 0 else -u, "may not need the values"),
        (lambda u: np.sort(u, axis=1), "may not need the values"),
        (lambda u: u * u[u > 0].size, "may not need the values"),
        (lambda u: u[1:-1], r"turned shape \(200,120\) into \(198,120\)"),
        (lambda u: (u, u), "gave 2 arrays, but took 1"),
    ],
)
def test_a_step_that_is_not_local_is_refused(step, cause):
    chunked, settings = from_array(noise(200, 120), (50, 120)), np._core.current_settings()
    with pytest.raises(ValueError, match=cause):
        stencil(step, chunked)
    assert np._core.current_settings() == settings
    assert np._core.is_ready(np.array([1.0, 2.0]) + 1)


def record(step):
    """Unlike `depth`, it runs the function itself, and no copy."""
    np._core.Stencil(lambda u: (step(u), [u])[1], [((100, 100), "float64")])


def test_other_threads_go_on_as_usual_while_a_step_is_analysed():
    seen = []

    def compute():
        small = np.array([1.0, 2.0]) + 1
        seen.extend([np._core.is_ready(small), type(small[0])])

    def step(u):
        (other := threading.Thread(target=compute)).start()
        other.join()
        compute()

    record(step)
    assert seen[:3] == [True, numpy.float64, False]


def test_a_stand_in_that_escapes_harms_nothing():
    kept = []
    record(lambda u: kept.append((u * 2).sum(axis=0)))
    kept.append(kept.pop() + 1)
    assert (np.arange(1e6) * 2).max() == 1_999_998
    total = np.zeros(20_000)
    for _ in range(3000):
        total = total + 1
    assert np.stats()["pending_nodes"] < 2000
    assert_same(total, numpy.full(20_000, 3000.0))
    with pytest.raises(ValueError, match="may not need the values"):
        numpy.array(kept[0])


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda u: stencil(u, heat), TypeError, "must be a function"),
        (lambda u: stencil(heat, u.compute()), TypeError, "needs a Dask array"),
        (lambda u: stencil(heat, u, steps=-1), ValueError, "steps is -1"),
        (lambda u: stencil(heat, u, steps=1.5), TypeError, "whole number"),
        (lambda u: stencil(heat, u, steps_per_exchange=0), ValueError, "steps_per_exchange is 0"),
        (lambda u: stencil(heat, u[u[:, 0] > 0]), ValueError, "compute_chunk_sizes"),
        (lambda u: stencil(heat, u[:0]), ValueError, "empty array"),
        (lambda u: stencil(heat, u.astype("float16")), TypeError, "float16"),
        (lambda u: stencil(lambda u: "text", u), TypeError, "str"),
        (lambda u: stencil(lambda u, t: (u + t, t + 1), u, 0.5), ValueError, "changes the number 0.5"),
        (lambda u: stencil(lambda u, lock=threading.Lock(): u, u), TypeError, "must pickle"),  # noqa: B008
        (lambda u: stencil(lambda u, v: u + 1, u, u[1:]), ValueError, "does not span axis 0"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(from_array(noise(60, 60), 30))
