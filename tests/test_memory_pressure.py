"""Running out of memory gives MemoryError and loses nothing. The limit is on address space, as `ulimit -v` sets it."""

import sys

import pytest
from comparing import assert_same
from processes import run_script

import fusewise as np

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")

LIMITED = """
        import contextlib, os, resource, warnings

        MB, UNLIMITED = 1 << 20, resource.getrlimit(resource.RLIMIT_AS)
        # The compiler inherits the limit.
        warnings.filterwarnings("ignore", "kernels run on the slower interpreter")

        @contextlib.contextmanager
        def room_for(bytes):
            with open("/proc/self/statm") as sizes:
                used = int(sizes.read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + bytes, UNLIMITED[1]))
            try:
                yield
            finally:
                resource.setrlimit(resource.RLIMIT_AS, UNLIMITED)

        def drop_idle_memory():
            with room_for(0), contextlib.suppress(MemoryError):
                np.evaluate(np.ones(100 * MB, bool))
"""

# `a` and `pending` are float64 and `i` is int64, all 1000 by 500. `theirs` is an ndarray like them.
STATEMENTS = [
    "r = pending * a + 1",
    "a[1:] = a[:-1] + pending[1:]; r = a",
    "for _ in range(5): a = np.roll(a, 1, 0) + pending\nr = a",
    "r = (pending[:, None] + a[:4]).sum(axis=1)",
    "r = np.cumsum(pending, axis=0)",
    "r = pending @ a.T",
    "r = i[:, :20] @ i[:, :20].T",
    "r = pending.ravel()[i]",
    "r = pending[a > 0]",
    "np.add.at(a.ravel(), i, pending); r = a",
    "r = np.bincount(i.ravel() * 1000)",
    "r = np.concatenate([pending, a, theirs])",
    "r = np.sort(pending)",
    "r = numpy.asarray(a); r += 1",
    "r = np.array(numbers)",
    "r = a.ravel()[numbers]",
    "r = np.array(theirs) + theirs",
    "r = pickle.loads(pickle.dumps(pending))",
    "r = fused(lambda x: np.cumsum(x) * 2)(theirs)",
]


@linux_only
@pytest.mark.parametrize("threads", [1, 3])
def test_a_statement_fails_cleanly_however_little_room_is_left(threads):
    script = f"""
        import pickle

        values, numbers = numpy.arange(500_000.0).reshape(1000, 500) % 7, list(range(400_000))

        def start(np):
            names = dict(np=np, numpy=numpy, pickle=pickle, numbers=numbers, fused=getattr(np, "fused", lambda f: f))
            names |= dict(theirs=values.copy(), a=np.array(values), i=np.array(values.astype(int) * 70))
            exec("a += 1; pending = a * 2; a -= 2; kept = a.copy()", names)
            return names

        for statement in {STATEMENTS}:
            expected, code, refusals = start(numpy), compile(statement, "statement", "exec"), 0
            exec(code, expected)
            for room in range(0, 200 * MB, 3 * MB):
                names, was_recorded = start(np), False
                drop_idle_memory()
                try:
                    with room_for(room):
                        exec(code, names)
                        was_recorded = True
                        np.evaluate(names["r"])
                except MemoryError:
                    refusals += 1
                for name in ["pending", "kept", "i", "theirs", *["a", "r"] * was_recorded]:
                    assert numpy.array_equal(names[name], expected[name]), (statement, room, name)
                if refusals * 3 * MB <= room:
                    break
            assert 0 < refusals < 60, (statement, refusals)
    """
    # With a fixed threshold, the C library keeps no large block that a later request could use.
    run_script(LIMITED + script, FUSEWISE_THREADS=threads, MALLOC_MMAP_THRESHOLD_=65536, MALLOC_ARENA_MAX=1)


@linux_only
@pytest.mark.parametrize("expression", ["np.ones(4)", "small + 1", "large + k", "np.zeros(100_000)", "large[k % 9 :]"])
def test_memory_may_run_out_in_small_pieces(expression):
    script = f"""
        small, large = np.array(numpy.ones(500)), np.array(numpy.ones(20_000))
        pending, kept = large * 2, [None] * 5_000_000
        with room_for(40 * MB):
            try:
                for k in range(len(kept)):
                    kept[k] = {expression}
            except MemoryError:
                del kept
            else:
                raise AssertionError("memory never ran out")
        assert pending.sum() == 40_000 and (small + 1).sum() == 1000
    """
    run_script(LIMITED + script, MALLOC_ARENA_MAX=1)


@linux_only
def test_what_is_freed_after_a_refusal_is_there_for_numpy():
    script = """
        arrays = []
        with room_for(100 * MB):
            with contextlib.suppress(MemoryError):
                while True:
                    arrays.append(np.full(MB, 1.0) * len(arrays))
                    np.evaluate(arrays[-1])
            arrays.clear()
            assert numpy.ones(10 * MB).sum() == 10 * MB
    """
    run_script(LIMITED + script, FUSEWISE_CC="none", FUSEWISE_THREADS=1)


@linux_only
def test_a_fused_function_makes_its_writes_though_its_result_does_not_fit():
    script = """
        @np.fused
        def update(u):
            u += 1
            return u[:, None] * u

        u = numpy.ones(100_000)
        with room_for(100 * MB), contextlib.suppress(MemoryError):
            update(u)
            raise AssertionError("it fitted")
        assert (u == 2).all()
    """
    run_script(LIMITED + script)


@pytest.mark.parametrize(
    "expression",
    [
        "np.zeros(2**50)",
        "np.arange(2**50)",
        "np.linspace(0, 1, 2**50)",
        "np.eye(2**25)",
        "np.indices((2**25, 2**25))",
        "np.mgrid[: 2**25, : 2**25]",
        "np.tile(a, 2**30)",
        "np.repeat(a, 2**30)",
        "np.pad(a, 2**50)",
        "np.outer(wide, wide)",
        "wide[:, None] + wide",
        "wide[:, None] @ wide[None]",
        "np.cumsum(huge)",
        "huge.copy()",
        "huge.astype('float32')",
        "huge.reshape(-1)",
        "np.concatenate([huge, huge])",
        "np.sort(huge)",
        "np.nonzero(huge)",
        "np.bincount(np.array([2**50]))",
        "a[np.broadcast_to(np.array(0), (2**25, 2**25))]",
        "np.diag(wide)",
        "np.random.default_rng(0).random(2**50)",
    ],
)
def test_an_absurd_size_is_refused(expression):
    a = np.arange(2.0**20) + 1
    wide = np.broadcast_to(a[:1], 2**25)
    names = {"np": np, "a": a, "wide": wide, "huge": np.broadcast_to(a, (2**30, 2**20))}
    with pytest.raises(MemoryError):
        np.asarray(eval(expression, names)).tobytes()
    assert_same(a[-2:], [2.0**20 - 1, 2.0**20])
