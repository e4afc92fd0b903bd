"""Arrays of more than 2^31 elements, and loops of a million steps. `make test-scale` runs these, in 5 GB of memory.

Each large case puts its telling elements past 2^31, or past 2^32 where nothing need be stored.
"""

import gc
import sys

import numpy
import pytest
from processes import run_script

import fusewise as np

EDGE = 2**31
N = EDGE + 1000


@pytest.fixture(params=["interpreter", "native"])
def a(request):
    """Zeros, but for 3 at position 5, 9 just past the edge and 7 at the end."""
    gc.collect()
    with np.settings(tier=request.param):
        a = np.zeros(N, "uint8")
        np.evaluate(a)
        a[5], a[EDGE + 1], a[-1] = 3, 9, 7
        yield a


def marks(array):
    """The positions and values that are not zero, as NumPy finds them in our memory."""
    array = numpy.asarray(array).reshape(-1)
    positions = numpy.flatnonzero(array.view(bool) if array.itemsize == 1 else array)
    return dict(zip(positions.tolist(), array[positions].tolist(), strict=True))


def test_element_wise_work(a):
    assert marks(a * 2 + a) == {5: 9, EDGE + 1: 27, N - 1: 21}
    a += a
    assert marks(a) == {5: 6, EDGE + 1: 18, N - 1: 14}


def test_a_stencil_in_place(a):
    for _ in range(2):
        a[1:] = a[1:] + a[:-1]
    assert marks(a) == {5: 3, 6: 6, 7: 3, EDGE + 1: 9, EDGE + 2: 18, EDGE + 3: 9, N - 1: 7}


def test_reductions(a):
    assert (a.sum(), a.max(), (a + 1).sum(), a[6:].any()) == (19, 9, N + 19, True)
    assert (np.count_nonzero(a), np.count_nonzero(a == 0)) == (3, N - 3)
    assert a.mean() == 19 / N
    assert a.reshape(-1, 8).sum(axis=0).tolist() == [0, 9, 0, 0, 0, 3, 0, 7]
    assert marks(a.reshape(-1, 8).max(axis=1)) == {0: 3, EDGE // 8: 9, N // 8 - 1: 7}


def test_searches(a):
    assert (a.argmax(), (9 - a).argmin(), a[::-1].argmax(), (a == 7).argmax()) == (EDGE + 1, EDGE + 1, 998, N - 1)
    assert np.nonzero(a)[0].tolist() == [5, EDGE + 1, N - 1]
    assert [axis.tolist() for axis in np.nonzero(a.reshape(2, -1))] == [[0, 1, 1], [5, EDGE + 1 - N // 2, N // 2 - 1]]
    assert a[a > 3].tolist() == [9, 7]


def test_indexing(a):
    assert (a[EDGE + 1], a[[EDGE + 1, -1, 5]].tolist(), a[1::EDGE].tolist()) == (9, [9, 7, 3], [0, 9])
    far = np.array(numpy.arange(N - 100_000, N))
    assert (a[far].sum(), a.take(far - N).sum()) == (16, 16)
    np.add.at(a, np.repeat(far[-2:], 50_001), 1)
    a[a == 9] = 4
    assert marks(a) == {5: 3, EDGE + 1: 4, N - 2: 50_001 % 256, N - 1: 50_008 % 256}


def test_a_scan(a):
    totals = np.cumsum(a, dtype="uint8")
    np.evaluate(totals)
    assert totals[[4, 5, EDGE, EDGE + 1, N - 2, N - 1]].tolist() == [0, 3, 3, 12, 12, 19]


@pytest.mark.parametrize(
    ("copy", "expected"),
    [
        (lambda a: np.array(numpy.asarray(a)), {5: 3, EDGE + 1: 9, N - 1: 7}),
        (lambda a: a[::-1].copy(), {0: 7, 998: 9, N - 6: 3}),
        (lambda a: np.roll(a, 2), {1: 7, 7: 3, EDGE + 3: 9}),
        (lambda a: np.concatenate([a[-1:], a]), {0: 7, 6: 3, EDGE + 2: 9, N: 7}),
        (lambda a: a.reshape(8, -1).T.copy(), {40: 3, (EDGE + 1 - 7 * N // 8) * 8 + 7: 9, N - 1: 7}),
    ],
    ids=["from numpy", "reversed", "rolled", "joined", "transposed"],
)
def test_copies(a, copy, expected):
    assert marks(copy(a)) == expected


def test_a_product_of_that_many_terms(a):
    assert a @ a == (9 + 81 + 49) % 256


@pytest.mark.parametrize("tier", ["interpreter", "native"])
def test_a_domain_beyond_32_bits_that_is_never_stored(tier):
    side = 2**16 + 2
    with np.settings(tier=tier):
        positions = np.arange(side)[:, None] * side + np.arange(side)
        assert (positions & 1).sum() == side * side // 2
        assert positions.max() == side * side - 1


LOOPS = {
    "tiny": (10, "u = u * 1.0 + 1"),
    "queued": (2000, "u[1:] = u[1:] * 1.0 + 1"),
    "recorded": (10_000, "u = u + 1"),
    "in place": (10_000, "u[1:] += 1"),
    "read at each step": (10_000, "u = u + 1; assert u[-1] == step + 1"),
    "plans that never repeat": (10, "u += 1; step % 100 or np.evaluate(np.arange(60_000 + step // 100) * 2)"),
}


def growth_in_megabytes(length, statement):
    """How far the peak of resident memory rises from step 100,000 to step 1,000,000."""
    if sys.platform != "linux":
        pytest.skip("needs Linux's count of resident memory")
    source = f"""
        import pathlib, re

        def peak_megabytes():
            # Unlike `getrusage`, this does not start from the parent's peak.
            return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) / 1e3

        u, kept = np.zeros({length}, "float32"), []
        for step in range(1_000_000):
            {statement}
            if step == 100_000:
                early = peak_megabytes()
        assert u[-1] == 1_000_000
        print(early, peak_megabytes())
    """
    early, late = map(float, run_script(source).split())
    print(f"a peak of {early:.1f} MB after 100,000 steps, and {late:.1f} MB after a million")
    return late - early


@pytest.mark.parametrize("name", LOOPS)
def test_a_million_steps_hold_flat_memory(name):
    assert growth_in_megabytes(*LOOPS[name]) < 4


def test_a_leak_of_one_pointer_at_each_of_a_million_steps_would_show():
    assert growth_in_megabytes(10, "u += 1; kept.append(None)") > 4
