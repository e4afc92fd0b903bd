"""Threads, forks and exits. Whatever could hang runs in a child process."""

import pytest
from processes import run_script


def test_many_threads_may_force_the_same_values():
    run_script("""
        import threading
        from concurrent.futures import ThreadPoolExecutor

        n, together = 200_000, threading.Barrier(6)

        def read(shared, k):
            together.wait()
            return int(shared[k::6].sum()), int(shared.sum())

        with ThreadPoolExecutor(6) as pool:
            for scale in range(1, 30):
                shared = np.arange(n) * scale + 1
                shared[1:] += shared[:-1]
                parts, totals = zip(*pool.map(read, [shared] * 6, range(6)))
                assert set(totals) == {sum(parts)} == {scale * (n - 1) ** 2 + 2 * n - 1}
    """)


def test_threads_may_write_separate_rows_of_one_array():
    run_script("""
        from concurrent.futures import ThreadPoolExecutor

        a = np.zeros((6, 50_000), int)

        def count_up(row):
            for step in range(1, 101):
                a[row] += row
                if step % (row + 3) == 0:
                    assert a[row, -1] == row * step
                if step % 37 == row:
                    assert numpy.asarray(a[row])[0] == row * step

        with ThreadPoolExecutor(6) as pool:
            list(pool.map(count_up, range(6)))
        assert (numpy.asarray(a) == 100 * numpy.arange(6)[:, None]).all()
    """)


def test_threads_may_write_separate_elements_of_one_array_in_any_way():
    run_script("""
        import itertools, sys
        from concurrent.futures import ThreadPoolExecutor

        statements = [
            "a[mask] = step",
            "a[foreign] = step",
            "a[mask] += 1",
            "np.copyto(a, step, where=mask)",
            "np.putmask(a, mask, step)",
            "np.add(a, 1, out=a, where=mask)",
            "a[k::4] += 1",
            "np.add.at(a, indices, 1)",
            "numpy.asarray(a)[k::4] += 1",
        ]

        def count_up(k):
            foreign = numpy.arange(a.size) % 4 == k
            mask, indices = np.array(foreign), np.arange(k, a.size, 4)
            for step in range(1, 101):
                exec(statement, globals(), locals())
                assert step % 7 != k or a[k] == step, (statement, a.size)

        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(4) as pool:
            # A short tape is run unasked at every point of a statement, which lets other threads in there.
            for statement, size, nodes, is_shared in itertools.product(statements, [100, 20_000], [3, 16], [0, 1]):
                a = np.asarray(numpy.zeros(size, int)) if is_shared else np.zeros(size, int)
                with np.settings(tape_nodes=nodes, tier="interpreter"):
                    list(pool.map(count_up, range(4)))
                assert (a == 100).all(), (statement, size)
    """)


def test_a_finalizer_of_foreign_memory_may_use_the_engine():
    run_script("""
        import weakref

        seen, foreign = [], numpy.ones(200_000)
        weakref.finalize(foreign, lambda: seen.append(int(np.arange(200_000).max())))
        doubled = np.asarray(foreign) * 2
        del foreign
        assert doubled.sum() == 400_000
        del doubled
        assert seen == [199_999]
    """)


def test_a_forked_child_computes_with_threads_and_compiles():
    run_script("""
        import os

        a = np.arange(1_000_000) * 2
        np.evaluate(a)
        pending = a + 1
        child = os.fork()
        with np.settings(tier="native"):
            assert pending.sum() == 10**12
            assert (a ^ 5).max() == 1_999_999
        if child == 0:
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_a_fork_may_come_while_another_thread_computes():
    run_script("""
        import os, signal, threading

        stop = threading.Event()

        def churn():
            while not stop.is_set():
                float(np.sin(np.arange(500_000)).sum())

        threading.Thread(target=churn, daemon=True).start()
        for _ in range(20):
            child = os.fork()
            if child == 0:
                signal.alarm(120)
                os._exit(int(np.arange(500_000).max() != 499_999))
            assert os.waitpid(child, 0)[1] == 0
        stop.set()
    """)


def test_the_interpreter_may_exit_with_work_pending_and_compiles_running(tmp_path):
    script = """
        x = np.linspace(0, 1, 2_000_000)
        for _ in range(10):
            np.evaluate(np.exp(np.sin(x)))
        pending = x * 2
    """
    run_script(script, FUSEWISE_CACHE_DIR=tmp_path)


def test_a_fork_waits_for_what_another_thread_is_computing():
    run_script("""
        import os, threading, time, warnings

        warnings.simplefilter("ignore", DeprecationWarning)
        a = np.array(numpy.zeros(2_000_000))
        for _ in range(200):
            a = np.roll(a, 1) + np.cos(a * 0)
        threading.Thread(target=np.evaluate, args=[a]).start()
        time.sleep(0.02)
        child = os.fork()
        if child == 0:
            os._exit(int(a[0] != 200))
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_a_recipe_that_another_thread_is_computing_keeps_its_values():
    run_script("""
        import threading
        import time

        def scan():
            return np.cumsum(np.array(numpy.ones(1 << 22))), lambda r: r[:20_000] * 2, 2 * numpy.arange(1, 20_001)

        def distances():
            a, b = np.array(numpy.ones((1500, 3))), np.array(numpy.zeros((1500, 3)))
            return (a[:, None] - b) ** 2, lambda r: r.sum(-1), 3

        with np.settings(tier="interpreter"):
            for make in [scan, distances] * 5:
                pending, read, expected = make()
                other = threading.Thread(target=np.evaluate, args=(pending,))
                other.start()
                time.sleep(0.001)
                result = read(pending)
                other.join()
                assert (numpy.asarray(result) == expected).all(), make
    """)


def test_many_threads_run_random_programs_of_their_own():
    run_script(
        """
        import sys
        from concurrent.futures import ThreadPoolExecutor

        sys.path.append("tests")
        from programs.cases import make_case
        from programs.lockstep import Lockstep

        def run(program):
            lockstep = Lockstep()
            with numpy.errstate(all="ignore"):
                for statement in program:
                    lockstep.run(statement)

        families = {"tiny-picking": 24, "medium": 24, "medium-picking": 24, "bands": 12, "large": 6}
        programs = [make_case(family, seed)[0] for family, count in families.items() for seed in range(count)]
        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(run, programs))
    """,
        FUSEWISE_CC="none",
    )


def test_threads_may_fork_at_once_with_work_pending_and_compiles_running(tmp_path):
    script = """
        import os, signal, warnings
        from concurrent.futures import ThreadPoolExecutor

        warnings.simplefilter("ignore", DeprecationWarning)
        n = 300_000
        shared = np.array(numpy.arange(n)) * 2

        def fork(k):
            pending = np.roll(shared, k) + k
            np.evaluate(np.exp(np.sin(shared * 0.5)) if k % 2 else np.cos(shared) ** 1.5)
            child = os.fork()
            is_right = pending.sum() == n * (n - 1 + k)
            if child == 0:
                signal.alarm(200)
                with np.settings(tier="native"):
                    os._exit(int(not is_right or (shared + 1).max() != 2 * n - 1))
            return bool(is_right), os.waitpid(child, 0)[1]

        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(fork, range(12))) == {(True, 0)}
    """
    run_script(script, FUSEWISE_CACHE_DIR=tmp_path)


@pytest.mark.parametrize("work", ["np.sin(x[:, None] * x).sum()", "(x + 1).sum()", "np.asarray(numpy.ones(9000)) * 2"])
def test_the_interpreter_may_exit_while_other_threads_evaluate(work):
    run_script(f"""
        import threading, time

        x = np.arange(1e6)

        def churn():
            while True:
                np.evaluate({work})

        for _ in range(3):
            threading.Thread(target=churn, daemon=True).start()
        time.sleep(0.1)
    """)
