"""Ctrl-C is answered with work still undone, and every array is right afterwards.

How soon it is answered is measured by `make bench-interrupts`, whose cases these are.
"""

import pytest
from processes import impostor, run_script

from benchmarks.interrupts import PENDING

INTERRUPT = """
        import os, signal, threading

        interrupt = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
"""


def test_ctrl_c_ends_an_evaluation_that_would_take_hours():
    script = """
        x = np.arange(4_000_000.0)
        waves = np.sin(x[:, None] * x)
        try:
            interrupt.start()
            float(waves.sum())
        except KeyboardInterrupt:
            print("interrupted")
        assert abs(waves[2, 3] - numpy.sin(6.0)) < 1e-15
        assert x.max() == 3_999_999
    """
    assert run_script(INTERRUPT + script) == "interrupted\n"


def test_ctrl_c_leaves_no_update_half_done():
    script = """
        u, steps = np.array(numpy.zeros(4_000_000)), 0
        try:
            interrupt.start()
            while True:
                u += 1
                steps += 1
                np.evaluate(u)
        except KeyboardInterrupt:
            pass
        assert set(numpy.unique(numpy.asarray(u))) in ({steps}, {steps + 1})
    """
    run_script(INTERRUPT + script)


def test_a_signal_handler_may_read_arrays_and_let_the_evaluation_go_on():
    script = """
        u, seen = np.array(numpy.zeros(1_000_000)), []
        signal.signal(signal.SIGINT, lambda *_: seen.append(u[0]))
        interrupt.start()
        steps = 0
        while not seen:
            u = np.roll(u, 1) + np.exp(u * 0)
            steps += 1
        assert seen[0] in (steps - 1, steps)
        assert set(numpy.unique(numpy.asarray(u))) == {steps}
    """
    run_script(INTERRUPT + script)


def test_a_product_that_a_handler_interrupts_is_still_right():
    script = """
        m, seen = np.array(numpy.ones((1500, 1500))), []
        signal.signal(signal.SIGINT, lambda *_: seen.append(True))
        interrupt.start()
        while not seen:
            assert (m @ m == 1500).all()
    """
    run_script(INTERRUPT + script)


def test_the_tape_stays_bounded_after_ctrl_c():
    script = """
        u = np.array(numpy.zeros(500_000))
        try:
            interrupt.start()
            while True:
                u = np.sin(np.roll(u, 1))
        except KeyboardInterrupt:
            pass
        for _ in range(5000):
            u = u * 0.5 + 1
        assert np.stats()["pending_nodes"] < 4000
    """
    run_script(INTERRUPT + script)


KEYBOARD = """
        from benchmarks.interrupts import *

        keyboard = Keyboard()

        def interrupt_half_way(make, evaluate=np.evaluate):
            # On a busy machine it may take several tries, each with more work.
            for size in 1, 2, 4, 8, 16, 32, 64:
                pending = make(size)
                np.reset_stats()
                answer = keyboard.interrupt(lambda: evaluate(pending), 0.02)
                if answer and np.stats()["kernels"] and np.stats()["pending_nodes"]:
                    return pending, size
                del pending
            raise AssertionError("each evaluation ran to its end")
"""


@pytest.mark.parametrize("name", [make.__name__ for make in PENDING])
def test_ctrl_c_is_answered_before_the_work_ends_and_the_result_is_still_right(name):
    script = f"""
        pending, size = interrupt_half_way({name})
        assert numpy.array_equal(numpy.asarray(pending), numpy.asarray({name}(size)))
    """
    run_script(KEYBOARD + script, FUSEWISE_CC="none", FUSEWISE_THREADS=1)


def test_an_array_may_be_written_or_forked_while_abandoned_work_on_it_goes_on():
    script = """
        import warnings

        warnings.simplefilter("ignore", DeprecationWarning)
        pending, size = interrupt_half_way(overwriting_kernel)
        doubled = pending * 2
        pending[:10] = 7
        child = os.fork()
        expected = numpy.asarray(overwriting_kernel(size))
        assert (pending[:10] == 7).all() and (pending[10:] == expected[10:]).all() and (doubled == expected * 2).all()
        if child == 0:
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
    """
    run_script(KEYBOARD + script, FUSEWISE_CC="none", FUSEWISE_THREADS=2)


def test_the_interpreter_may_exit_while_abandoned_work_goes_on():
    run_script(KEYBOARD + "        interrupt_half_way(overwriting_kernel)", FUSEWISE_CC="none", FUSEWISE_THREADS=2)


@pytest.mark.parametrize("name", ["sparse_solve", "behind_another_thread"])
def test_ctrl_c_ends_a_wait_that_would_take_hours(name):
    run_script(KEYBOARD + f"        assert keyboard.interrupt({name}(), 0.1)")


def test_ctrl_c_ends_a_wait_for_a_compiler_that_hangs(tmp_path):
    script = """
        import warnings

        # There would be one if the compiler had reached its time limit.
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert keyboard.interrupt(waiting_for_a_compile(), 0.3)
            while not keyboard.interrupt(lambda: (np.evaluate(costly(stored(10**6))), np.wait_for_compiles()), 0.3):
                pass
            assert (np.arange(100_000) * 2).sum() == 100_000 * 99_999
        assert caught == []
    """
    run_script(KEYBOARD + script, FUSEWISE_CC=impostor(tmp_path, "sleep 600"))


def test_a_fused_function_makes_its_writes_in_spite_of_ctrl_c():
    script = """
        @np.fused
        def update(u):
            global has_returned
            for _ in range(2):
                u[:] = costly(u)
            u += 1
            has_returned = True

        for size in 1, 2, 4, 8, 16, 32, 64:
            ours, expected, has_returned = *numpy.full((2, size * 500_000), 0.5), False
            if keyboard.interrupt(lambda: update(ours), 0.02) and has_returned:
                break
        else:
            raise AssertionError("its last evaluation was never interrupted")
        update(expected)
        assert numpy.array_equal(ours, expected)
    """
    run_script(KEYBOARD + script, FUSEWISE_CC="none", FUSEWISE_THREADS=1)


def test_a_second_ctrl_c_ends_a_fused_function_whose_writes_would_take_hours():
    script = """
        presses = 0

        def keep_pressing():
            global presses
            while np.stats()["kernels"] == 0:
                time.sleep(0.001)
            while True:
                presses += 1
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.2)

        @np.fused
        def update(u):
            u += np.sin(u[:, None] * u).sum(axis=1)

        threading.Thread(target=keep_pressing, daemon=True).start()
        try:
            update(numpy.ones(4_000_000))
        except KeyboardInterrupt:
            os._exit(presses < 2)
        raise AssertionError("it ran to its end")
    """
    run_script(KEYBOARD + script)
