"""Work that is saved across kernels: bands, repeated subexpressions, crops, and statements on small arrays."""

import numpy
import pytest
from comparing import assert_close, assert_same
from samples import noise, whole

import fusewise as np
from benchmarks import applications, workloads


def computed(*values):
    arrays = [np.array(value) for value in values]
    np.evaluate(*arrays)
    np.reset_stats()
    return arrays


def test_a_scan_that_is_mostly_unread_is_never_stored():
    inputs = workloads.precession_matrix_inputs()
    arrays = computed(*inputs)
    before = np.stats()["live_bytes"]
    (signal,) = workloads.precession_matrix(np, *arrays)
    assert "keeping" in str(np.explain(signal))
    np.evaluate(signal)
    assert np.stats()["bands"] == 1
    assert np.stats()["peak_bytes"] - before < 480e6 / 15


def test_a_few_long_rows_get_no_window_as_tall_as_another_arrays_tile():
    """This seed's band joins a kernel of 66,667 rows to one of 3."""
    before = np.stats()["live_bytes"]
    np.reset_stats()
    with np.settings(tier="auto", threads=5, eager_elements=0, planner_seed=2731642462, tape_nodes=32):
        rows = np.array(whole(892, (66667, 3), "complex64").T)
        line = rows[:, -15886]
        column = np.expand_dims(line, -1)
        product = numpy.multiply(column.transpose(0, 1)[2::-1, 0::-1], rows)
        real = product.real
        real.T[6::2, 0::-5] -= -3
        repeated = [(real.transpose(1, 0)[11004:-55660, 2:], 29837), (rows[2::-1, 27481:-39185], 54398)]
        joined = np.concatenate([*(np.broadcast_to(it, (3, width)) for it, width in repeated), product.real], axis=-1)
        np.evaluate(line, column, product, joined)
    assert np.stats()["bands"] > 0 and np.stats()["peak_bytes"] - before < 200e6
    assert_same(joined[:, -66667:].real.copy(), real.to_numpy())


def test_time_steps_on_a_grid_beyond_the_caches_share_a_band():
    u = np.zeros((6000, 6000))
    for _ in range(12):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) + 1
        u[0], u[-1] = u[1], u[-2]
    assert "band of" in str(np.explain(u))


@pytest.mark.parametrize("name", ["wave", "shallow_water", "lattice_boltzmann", "corners", "ocean"])
def test_random_bands_change_no_bit(name):
    program, inputs = getattr(applications, name), getattr(applications, f"{name}_inputs")(0.004)
    steps = {} if name == "corners" else {"steps": 3}
    with np.settings(eager_elements=0, tier="interpreter"):
        expected = [numpy.asarray(result) for result in program(np, *computed(*inputs), **steps)]
    bands = 0
    for seed in range(8):
        with np.settings(eager_elements=0, tier="interpreter", planner_seed=seed, threads=1 + seed % 3):
            for result, wanted in zip(program(np, *computed(*inputs), **steps), expected, strict=True):
                assert_same(result, wanted)
            bands += np.stats()["bands"]
    assert bands > 0


@pytest.mark.parametrize("shape", [(9000,), (4099, 4), (700, 5)])
def test_a_sum_along_the_cut_keeps_its_order(shape):
    def program(x):
        y = np.exp(x)
        return y.sum(axis=0), (np.sin(y) * x).sum(axis=0), np.cumsum(y[..., None] + x[..., None], axis=-1).sum(axis=0)

    values, bands = noise(1, shape), 0
    expected = [numpy.asarray(np.asarray(total)) for total in program(*computed(values))]
    for seed in range(40):
        with np.settings(eager_elements=0, tier="interpreter", planner_seed=seed):
            totals = program(*computed(values))
            np.evaluate(*totals)
            bands += np.stats()["bands"]
            for total, wanted in zip(totals, expected, strict=True):
                assert numpy.asarray(total).tobytes() == wanted.tobytes()
    assert bands > 0


def test_a_repeated_subexpression_is_recorded_once():
    values = noise(1, (100_000,))
    (x,) = computed(values)
    before = np.stats()["pending_nodes"]
    total = np.exp(-x * 0.5) + np.exp(-x * 0.5) * np.exp(-x * 0.25)
    assert np.stats()["pending_nodes"] - before == 7
    assert_close(total, numpy.exp(-values * 0.5) + numpy.exp(-values * 0.5) * numpy.exp(-values * 0.25))


def test_a_loop_invariant_reduction_runs_once():
    values = noise(1, (100_000,))
    (x,) = computed(values)
    u, expected = x, values
    for _ in range(10):
        u, expected = u * 0.5 + x / abs(x).max(), expected * 0.5 + values / abs(values).max()
    assert str(np.explain(u)).count(" max") == 1
    assert_same(u, expected)


def test_twins_are_written_apart_and_scalars_are_told_apart():
    values = noise(1, (100_000,))
    (x,) = computed(values)
    first, second, plus, minus = x * 2, x * 2, x * 0.0, x * -0.0
    second[5] = 7
    x[6] = 9
    assert_same(x * 2, numpy.where(numpy.arange(values.size) == 6, 18, values * 2))
    assert_same(first, values * 2)
    assert second[5] == 7
    assert_same(plus, values * 0.0)
    assert_same(minus, values * -0.0)


@pytest.mark.parametrize(
    "program",
    [
        lambda np, a, b: np.cumsum(a * b, axis=1)[7] + 1,
        lambda np, a, b: (np.cumsum(a * b, axis=0) * 2)[:3, ::50] + 1,
        lambda np, a, b: np.sqrt(abs(a * b.T))[:, :, None].repeat(1, 2).sum(axis=2)[10:12] * 2,
        lambda np, a, b: (a @ b.T)[5:7] + 1,
    ],
)
def test_a_slice_of_a_scan_or_a_product_computes_only_its_part(program):
    values = noise(1, (1500, 1)), noise(2, (1, 1500))
    values = [numpy.broadcast_to(value, (1500, 1500)).copy() for value in values]
    arrays = computed(*values)
    before = np.stats()["live_bytes"]
    assert_close(program(np, *arrays), program(numpy, *values))
    assert np.stats()["peak_bytes"] - before < values[0].nbytes / 10


def test_one_column_of_a_sum_has_the_bits_of_the_whole():
    (x,) = computed(noise(1, (5000, 300)))
    whole = numpy.asarray((x * x).sum(axis=0))
    for column in (0, 150, 299):
        assert_same((x * x).sum(axis=0)[column : column + 1] + 0.0, whole[column : column + 1])


@pytest.mark.parametrize("index", [numpy.s_[1:-1, 1:-1], numpy.s_[::-2, 3:], numpy.s_[5], numpy.s_[:, 7], numpy.s_[:]])
def test_a_small_copy_and_its_source_are_written_apart(index):
    def program(p):
        old = p.copy()
        p[index] = old[index] * 2 + p[index]
        newer = old.copy()
        old[index] += 1
        return p, old, newer

    values = noise(1, (64, 64))
    for result, expected in zip(program(*computed(values)), program(values.copy()), strict=True):
        assert_same(result, expected)


def test_a_small_statement_may_read_what_it_writes():
    def program(u):
        for _ in range(3):
            u[1:-1] = 0.5 * (u[2:] + u[:-2]) - u[1:-1] * 0.1
            kept = u * 2
            u[:, 1:] += (kept[:, :-1] - u[:, :-1]) * 0.25
        return u, kept

    values = noise(1, (60, 60))
    for result, expected in zip(program(*computed(values)), program(values.copy()), strict=True):
        assert_same(result, expected)
