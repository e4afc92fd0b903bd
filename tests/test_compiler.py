"""A compiler that is missing, fails, hangs or leaves children costs speed, and nothing else."""

import os
import sys
import time

import pytest
from processes import HANG_SECONDS, impostor, run_python, run_script
from soak import NATIVE

COMPUTE = """
    import warnings

    with warnings.catch_warnings(record=True, action="always") as caught, np.settings(tier="native"):
        for function in np.square, np.negative, np.sign, np.invert, np.abs:
            assert function(np.arange(300_000) * 2 + 1).sum() == function(numpy.arange(300_000) * 2 + 1).sum()
    print("native" if np.stats()["native_kernels"] else "interpreted", len(caught), *[it.message for it in caught])
"""


@pytest.mark.parametrize("variables", [{"FUSEWISE_CC": "none"}, {"PATH": "/nowhere"}], ids=["refused", "absent"])
def test_having_no_compiler_is_ordinary(variables, tmp_path):
    # This hides the package of the `cc` extra, and has no program in it.
    (tmp_path / "ziglang.py").touch()
    search = os.pathsep.join([str(tmp_path), *sys.path])
    assert run_script(COMPUTE, FUSEWISE_CACHE_DIR=tmp_path, PYTHONPATH=search, **variables) == "interpreted 0\n"


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (None, "no-such-compiler"),
        ("echo out of cheese >&2; exit 3", "out of cheese"),
        ("exit 0", "produced no code"),
        ("kill -SEGV $$", "SIGSEGV"),
        ("exec yes complaint >&2", "was stopped"),
        ('while [ "$1" != -o ]; do shift; done; echo rubbish > "$2"', "cannot load"),
    ],
)
def test_a_compiler_that_fails_gives_one_warning_with_the_cause(lines, cause, tmp_path):
    compiler = impostor(tmp_path, lines) if lines else "no-such-compiler"
    printed = run_script(COMPUTE, FUSEWISE_CC=compiler, FUSEWISE_CACHE_DIR=tmp_path)
    assert printed.startswith("interpreted 1 kernels run on the slower interpreter")
    assert cause in printed


def test_ctrl_c_is_not_lost_in_that_warning(tmp_path):
    source = """
        import signal, warnings

        warnings.showwarning = lambda *_: signal.raise_signal(signal.SIGINT)
        try:
            with np.settings(tier="native"):
                for _ in range(3):
                    float((total := (np.arange(300_000) * 2).sum()))
        except KeyboardInterrupt:
            print("interrupted", total)
    """
    printed = run_script(source, FUSEWISE_CC="no-such-compiler", FUSEWISE_CACHE_DIR=tmp_path)
    assert printed == f"interrupted {300_000 * 299_999}\n"


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pipe):
    """Whether every process that held it open has."""
    try:
        return os.read(pipe, 100) == b""
    except BlockingIOError:
        return False


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    descriptor = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    yield descriptor
    os.close(descriptor)


def test_a_compilers_children_end_with_it(pipe, tmp_path):
    compiler = impostor(tmp_path, f'exec 3> {tmp_path}/pipe; sleep 6000 & exec cc "$@"')
    source = """
        with np.settings(tier="native"):
            assert (np.arange(300_000) * 2).max() == 599_998 and np.stats()["compiles"]
    """
    run_script(source, FUSEWISE_CC=compiler, FUSEWISE_CACHE_DIR=tmp_path)
    wait_until(lambda: has_ended(pipe))


ENDINGS = {
    "returns": ("pass", 0),
    "exits": ("os._exit(3)", 3),
    "is killed": ("os.kill(os.getpid(), 9)", -9),
    "leaves a child": ("os.fork() or linger(); os._exit(3)", 3),
}


@pytest.mark.parametrize(("ending", "status"), ENDINGS.values(), ids=ENDINGS)
def test_a_compiler_that_hangs_delays_nothing_and_ends_with_the_process(ending, status, pipe, tmp_path):
    scratch, started = tmp_path / "scratch", tmp_path / "started"
    scratch.mkdir()
    compiler = impostor(tmp_path, f"exec 3> {tmp_path}/pipe; trap '' TERM; sleep 6000 & touch {started}; wait")
    source = f"""if True:
        import os, time, warnings, fusewise as np

        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)

        def linger():
            os.closerange(1, 3)
            while os.path.exists("{started}"):
                time.sleep(0.01)
            os._exit(0)

        x = np.linspace(0, 1, 1_000_000)
        while not os.path.exists("{started}"):
            assert np.exp(np.sin(x) * 0).sum() == 1_000_000
        assert np.exp(np.sin(x) * 0).sum() == 1_000_000 and os.listdir("{scratch}")
        pending = x * 2
        {ending}
    """
    child = run_python("-c", source, FUSEWISE_CC=compiler, FUSEWISE_CACHE_DIR=tmp_path, TMPDIR=scratch)
    try:
        assert (child.returncode, child.stderr) == (status, "")
        wait_until(lambda: has_ended(pipe) and not os.listdir(scratch))
    finally:
        started.unlink(missing_ok=True)


def test_a_program_that_ignores_its_children_still_compiles(tmp_path):
    source = "    import signal\n    signal.signal(signal.SIGCHLD, signal.SIG_IGN)" + COMPUTE
    assert run_script(source, FUSEWISE_CACHE_DIR=tmp_path) == "native 0\n"


def test_a_compiler_that_fails_fails_the_soak():
    child = run_python("tests/soak.py", "--replay", "native", NATIVE[0], "0", FUSEWISE_CC="false")
    assert child.returncode == 1 and "slower interpreter" in child.stderr
