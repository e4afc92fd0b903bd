"""On devices a program gives NumPy's answers, moves no byte that it need not, and survives their failures.

FUSEWISE_TEST_DEVICES names two devices, by default two cores of PoCL's. With FUSEWISE_REQUIRE_DEVICES set, the tests
fail where they would skip. Each new kernel takes the driver about half a second to build, so all but a few workloads
and random programs run only with FUSEWISE_TEST_ROUNDS above 1.
"""

import os
import re
import threading
import warnings

import numpy
import pytest
from comparing import assert_same
from processes import run_python, run_script
from programs.cases import make_case
from programs.lockstep import as_python, run
from samples import noise, whole

import fusewise as np
from benchmarks import catalogue
from benchmarks.agreement import disagreements
from examples.frame_stream import box_weights, camera, filtered, stream

PAIR = os.environ.get("FUSEWISE_TEST_DEVICES", "opencl:0.0,opencl:0.1")
FIRST = PAIR.split(",")[0]
ROUNDS = int(os.environ.get("FUSEWISE_TEST_ROUNDS", "1"))
ONE = {"device": FIRST}
TWO = {"device": PAIR, "split": "always"}
WITH_CPU = {"device": f"cpu,{FIRST}", "split": "always", "eager_elements": 0}
TEAMS = pytest.mark.parametrize("team", [ONE, TWO, WITH_CPU], ids=["one", "two", "with the cpu"])

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("devices")]


@pytest.fixture
def one():
    with np.settings(**ONE):
        yield


def transfers():
    return np.stats()["uploads"], np.stats()["downloads"]


def smooth(u, steps):
    for _ in range(steps):
        u[1:-1] = 0.25 * (u[:-2] + u[2:]) + 0.5 * u[1:-1]
    return u


@pytest.mark.parametrize(("device", "downloads"), [(FIRST, 1000), ("auto", 0), (f"cpu,{FIRST}", 0)])
@pytest.mark.parametrize("bounds", [tuple, np.array, numpy.array, lambda list: [np.array(n) for n in list]])
def test_the_bounds_of_a_range_are_never_uploaded(device, downloads, bounds):
    with np.settings(device=device):
        start, stop, step = bounds([0, 10, 2])
        for _ in range(1000):
            assert np.arange(start, stop, step).tolist() == [0, 2, 4, 6, 8]
    assert transfers() == (0, downloads)


def solve(name, team, scale=0.02):
    inputs = catalogue.inputs(name, scale)
    with np.settings(**team):
        np.reset_stats()
        results = [numpy.asarray(result) for result in catalogue.program(name)(np, *map(np.array, inputs))]
    assert list(disagreements(name, results, catalogue.program(name)(numpy, *inputs))) == []
    assert np.stats()["device_kernels"] > 0
    return results


def test_a_stencil_goes_up_once_and_comes_down_once():
    solve("heat3d", ONE)
    assert transfers() == (1, 1)


def test_two_devices_exchange_only_halos_and_match_one_bit_for_bit():
    (alone,), (together,) = solve("heat3d", ONE), solve("heat3d", TWO)
    assert_same(together, alone)
    # In each of 100 steps, one plane goes each way.
    halos = 100 * 2 * alone[0].nbytes
    for moved in (np.stats()["uploaded_bytes"], np.stats()["downloaded_bytes"]):
        assert halos / 2 < moved - alone.nbytes <= halos


def test_conjugate_gradients_download_one_scalar_for_each_test(monkeypatch):
    sums, real_sum = [], numpy.sum
    with monkeypatch.context() as patch:
        patch.setattr(numpy, "sum", lambda x: sums.append(None) or real_sum(x))
        catalogue.program("heat3d_implicit")(numpy, *catalogue.inputs("heat3d_implicit", 0.02))
    (x,) = solve("heat3d_implicit", ONE)
    tests = len(sums) // 2 + 1
    # Besides each test's bool, the program reads the first residual and the solution.
    assert transfers() == (1, tests + 2)
    assert np.stats()["downloaded_bytes"] == tests + 8 + x.nbytes


QUICK_WORKLOADS = ["face_fluxes", "conv_layer"]


@pytest.mark.parametrize("team", [ONE, TWO], ids=["one", "two"])
@pytest.mark.parametrize("name", catalogue.NAMES if ROUNDS > 1 else QUICK_WORKLOADS)
def test_a_workload_gives_numpys_answer(name, team):
    solve(name, team)


@pytest.mark.parametrize("seed", range(2 * ROUNDS - 1))
@pytest.mark.parametrize("family", ["bands", "medium", "medium-picking"][: 3 if ROUNDS > 1 else 1])
def test_a_random_program_agrees_with_numpy(family, seed):
    program, settings = make_case(family, seed, for_devices=True)
    teams = [TWO, ONE, WITH_CPU, TWO | {"device": f"cpu,{PAIR}"}, {"device": f"cpu,{PAIR}"}]
    settings |= teams[(seed + len(family)) % len(teams)]
    try:
        run(program, settings)
    except Exception as error:
        error.add_note(as_python(program, settings))
        raise


def test_each_version_is_copied_once(one):
    expected = whole(1, 5000)
    x = np.array(expected)
    for factor in (2.0, 3.0):
        y = x * factor
        assert (y[7], y[8], y.tolist()) == (expected[7] * factor, expected[8] * factor, (expected * factor).tolist())
    assert_same(y * 2.0, expected * 6)
    assert transfers() == (1, 3)


def test_an_element_is_read_without_the_whole_array(one):
    y = np.array(whole(1, 1_000_000)) * 2.0
    assert y[-1] == whole(1, 1_000_000)[-1] * 2
    assert np.stats()["downloaded_bytes"] < y.nbytes / 20
    assert_same(y, whole(1, 1_000_000) * 2)
    assert np.stats()["downloaded_bytes"] == y.nbytes


def test_scalars_travel_as_arguments_or_stay_where_they_were_reduced(one):
    x, scale = np.array(whole(1, 5000)), np.array([3.0])
    total = (x * scale).sum()
    np.evaluate(total)
    assert_same(x * total, whole(1, 5000) * 3 * whole(1, 5000).sum())
    assert transfers() == (1, 1)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.__setitem__(3, 100.0),
        lambda x: x.__setitem__(slice(2, 5), 100.0),
        lambda x: x.__setitem__([3, 4], 100.0),
        lambda x: x.__imul__(3.0),
        lambda x: numpy.asarray(x).fill(100.0),
        lambda x: numpy.add.at(x, [3, 3], 1.0),
    ],
)
@pytest.mark.parametrize("size", [50, 50_000])
def test_a_write_on_the_host_puts_the_devices_copy_out_of_date(write, size):
    expected = whole(1, size)
    x = np.array(expected)
    for _ in range(2):
        with np.settings(**ONE):
            assert_same(x * 2.0, expected * 2)
        write(x)
        write(expected)
        np.evaluate(x)


def test_memory_that_numpy_can_reach_is_read_afresh(one):
    theirs, ours = whole(1, 5000), np.array(whole(1, 5000))
    for array, memory in [(np.asarray(theirs), theirs), (ours, numpy.asarray(ours))]:
        for value in (1.0, 2.0):
            memory[:] = value
            assert float((array * 2.0).sum()) == 10_000 * value


@TEAMS
def test_a_fused_function_writes_into_its_arguments(team):
    ours, theirs = noise(1, (400, 50)), noise(1, (400, 50))
    with np.settings(**team):
        np.fused(smooth)(ours, 3)
    assert_same(ours, smooth(theirs, 3))
    assert np.stats()["device_kernels"] > 0


@TEAMS
@pytest.mark.parametrize(
    "expression",
    ["x.sum(), x.max()", "x.sum(axis=0), x.min(axis=1)", "x.cumsum(axis=1),", "np.maximum(x @ x.T, 0),", "x.T + 1,"],
)
def test_each_kind_of_kernel_is_split(team, expression):
    with np.settings(**team):
        results = eval(expression, {"np": np, "x": np.array(whole(1, (130, 90)))})
        np.evaluate(results)
    for ours, theirs in zip(results, eval(expression, {"np": numpy, "x": whole(1, (130, 90))}), strict=True):
        assert_same(ours, theirs, zero_signs=False)
    assert np.stats()["kernels"] >= np.stats()["device_kernels"] >= (2 if team is TWO else 1)


@pytest.mark.parametrize("team", [ONE, TWO], ids=["one", "two"])
def test_arrays_too_large_for_a_device_are_streamed(team):
    with np.settings(**team, device_memory=100_000):
        u = smooth(np.array(noise(1, (1000, 50))), 3)
        assert "streamed" in str(np.explain(u))
        assert_same(u, smooth(noise(1, (1000, 50)), 3))
        assert float(np.array(whole(1, (1000, 50))).sum()) == whole(1, (1000, 50)).sum()
    assert np.stats()["device_kernels"] > 10


def test_a_full_device_sends_idle_arrays_back_to_the_host():
    with np.settings(**ONE, device_memory=200_000):
        x, results = np.array(whole(1, 5000)), []
        for factor in range(10):
            results.append(x * float(factor))
            np.evaluate(results[-1])
        assert 0 < np.stats()["downloads"] < 10
        for factor, result in enumerate(results):
            assert_same(result, whole(1, 5000) * factor)
    assert transfers() == (1, 10)


def test_a_stream_of_frames_is_filtered_in_order():
    frames, weights = list(camera(40, 5)), box_weights()[:3, :3]
    with np.settings(device="cpu"):
        expected = [numpy.asarray(filtered(np.array(frame), weights)) for frame in frames]
    with np.settings(**ONE):
        for (ours, _), theirs in zip(stream(frames, weights), expected, strict=True):
            assert_same(ours, theirs)
    assert transfers() == (5, 5)


def test_threads_share_arrays_that_are_on_devices(one):
    x, totals = np.array(whole(1, 5000)) * 2.0, {}

    def work(number):
        totals[number] = [float((x * float(number)).sum()) + x[number] for _ in range(20)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert totals == {n: [2 * (whole(1, 5000).sum() * n + whole(1, 5000)[n])] * 20 for n in range(4)}


def test_the_profiler_shows_devices_and_links(tmp_path):
    with np.settings(**TWO), np.profile() as profile:
        numpy.asarray(np.array(whole(1, 5000)) * 2.0)
    profile.save(tmp_path / "trace.json")
    for name in PAIR.split(","):
        for track in (name, f"link to {name}", f"link from {name}"):
            assert f'"{track}"' in (tmp_path / "trace.json").read_text()


def test_explain_says_where_and_why():
    x = np.array(whole(1, 100))
    for device, place, reason in [(f"cpu,{FIRST}", "cpu", "too small"), (FIRST, FIRST, "allow nothing else")]:
        with np.settings(device=device, eager_elements=0):
            plan = np.explain(x * 2.0)
        assert plan.devices == [place]
        assert reason in str(plan)
    assert transfers() == (0, 0)


def test_an_absent_device_is_an_error_that_lists_those_present():
    x = np.array(whole(1, 50_000)) * 2.0
    present = FIRST.partition(".")[0]
    with pytest.raises(ValueError, match=f"no device opencl:99.*cpu, .*{present}"), np.settings(device="opencl:99"):
        pass
    assert_same(x, whole(1, 50_000) * 2)
    child = run_python("-c", "import fusewise as np; print(np.arange(5).sum())", FUSEWISE_DEVICE="cuda:99")
    assert "ValueError: there is no device cuda:99" in child.stderr
    assert present in run_python("-m", "fusewise", "devices").stdout


def test_work_that_cannot_fit_goes_to_the_cpu_with_one_warning():
    with np.settings(**ONE, device_memory=10_000), warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(3):
            assert_same(np.array(whole(1, 5000)).cumsum(), whole(1, 5000).cumsum())
    assert ["memory" in str(warning.message) for warning in caught] == [True]


@pytest.mark.parametrize(
    "use",
    [numpy.isnan, lambda g: numpy.isfinite(g).sum(axis=0), lambda g: numpy.isinf(g) + g.imag * 1j],
    ids=["stored", "folded", "complex"],
)
def test_a_gather_whose_values_are_never_read_stays_on_the_device(one, use):
    table, index = numpy.arange(50_000), numpy.arange(50_000).reshape(500, 100)[::-1].copy()
    pending = use(np.array(table)[np.array(index)])
    np.reset_stats()
    assert_same(pending, use(table[index]))
    assert np.stats()["device_kernels"] == np.stats()["kernels"] > 0


@pytest.fixture
def broken(tmp_path):
    """Variables under which every build fails."""
    if not FIRST.startswith("opencl"):
        pytest.skip("only PoCL can be told to fail")
    return {"POCL_EXTRA_BUILD_FLAGS": "-Dvoid=#", "FUSEWISE_CACHE_DIR": tmp_path}


def test_a_failed_build_gives_the_same_answer_and_one_warning(broken):
    source = """
        import warnings
        with warnings.catch_warnings(record=True, action="always") as caught:
            u = np.arange(50_000.0)
            for _ in range(3):
                u[1:] += 1
                print(float(u.sum()))
        print([str(warning.message)[:18] for warning in caught], np.stats()["device_kernels"])
    """
    *sums, last = run_script(source, FUSEWISE_DEVICE=f"cpu,{PAIR}", FUSEWISE_SPLIT="always", **broken).splitlines()
    assert [float(total) for total in sums] == [49_999 * (25_000 + step) for step in (1, 2, 3)]
    assert last == "['the CPU takes over'] 0"


def test_a_failed_build_fails_the_soak(broken):
    child = run_python("tests/soak.py", "--replay", "opencl-one", "bands", "0", FUSEWISE_TEST_DEVICES=PAIR, **broken)
    assert child.returncode == 1 and "1 programs, 1 failures" in child.stdout and "takes over" in child.stderr


def test_the_cpus_time_does_not_pass_for_that_of_a_device_that_failed(broken):
    source = f"""
        import argparse
        from benchmarks.card import cell

        failures, options = [], argparse.Namespace(device="{FIRST}", scale=0.02)
        print(cell("fusewise", "face_fluxes", options, failures), failures)
    """
    assert re.match("failed .*the CPU takes over", run_script(source, **broken))


def test_auto_looks_for_a_driver_only_for_large_work_and_warns_once_if_there_is_none():
    if not FIRST.startswith("opencl") or "cuda" in run_python("-m", "fusewise", "devices").stdout:
        pytest.skip("a GPU may be here")
    source = """
        import warnings
        with warnings.catch_warnings(record=True, action="always") as caught:
            x = np.arange(10_000) % 2.0
            print(float(np.ones(100_000).sum()), len(caught))
            turns_since = 0
            for _ in range(1000):
                assert (x * x[:, None]).sum() == 25e6
                turns_since += len(caught) > 0
                if turns_since == 10:
                    break
            print(["NVIDIA" in str(warning.message) for warning in caught])
    """
    assert run_script(source, CUDA_VISIBLE_DEVICES=0, FUSEWISE_THREADS=1) == "100000.0 0\n[True]\n"


def test_the_child_of_a_fork_has_every_array():
    source = """
        import os, warnings
        warnings.simplefilter("ignore")
        x = np.array(numpy.ones(5000)) * 2.0
        np.evaluate(x)
        child = os.fork()
        if child == 0:
            os._exit(int(x[0] + (x * 2.0).sum() // 1000))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), x[0])
    """
    assert run_script(source, FUSEWISE_DEVICE=FIRST) == "22 2.0\n"


def test_a_damaged_calibration_is_passed_over_with_a_warning(tmp_path):
    listed = run_python("-m", "fusewise", "devices").stdout
    whole_device = FIRST.partition(".")[0]
    model = re.search(rf"^{whole_device} +(.*?)  ", listed, re.MULTILINE)[1]
    path = tmp_path / "devices" / f"{FIRST.partition(':')[0]}-{re.sub('[^a-z0-9]', '', model.lower())}.toml"
    path.parent.mkdir()
    path.write_text("version = 1\nkind = ")
    variables = {"FUSEWISE_CACHE_DIR": tmp_path, "FUSEWISE_DEVICE": whole_device}
    child = run_python("-c", "import fusewise as np; np.explain(np.ones(9) + 1)", **variables)
    assert f"RuntimeWarning: ignoring the calibration in {path}" in child.stderr
    assert f"ignoring the calibration in {path}" in run_python("-m", "fusewise", "devices", **variables).stdout


PRESSING = """
    import os, signal, threading

    os.setpgid(0, 0)
    done, x = threading.Event(), numpy.linspace(0, 1, 50_000)

    def compute(function):
        np.reset_stats()
        assert numpy.allclose(function(np.array(x) * 3).to_numpy(), function(x * 3)) and np.stats()["device_kernels"]
"""


def test_ctrl_c_in_the_middle_of_a_build_leaves_the_work_on_the_device(tmp_path):
    source = f"""{PRESSING}
    def press():
        while not done.wait(0.001):
            if any(".preproc-" in name for name in os.listdir(os.environ["POCL_CACHE_DIR"])):
                return os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=press, daemon=True).start()
    compute(numpy.sin)
    done.set()
    """
    run_script(source, FUSEWISE_DEVICE=FIRST, FUSEWISE_CACHE_DIR=tmp_path, POCL_CACHE_DIR=tmp_path)


def test_a_terminals_ctrl_c_does_not_reach_the_programs_that_a_driver_starts(tmp_path):
    source = f"""{PRESSING}
    def press():
        while not done.wait(0.002):
            os.killpg(0, signal.SIGINT)

    # A first build installs LLVM's own handler, which this one then replaces.
    compute(numpy.sin)
    signal.signal(signal.SIGINT, lambda *_: None)
    (presser := threading.Thread(target=press, daemon=True)).start()
    compute(numpy.cos)
    done.set()
    presser.join()
    """
    run_script(source, FUSEWISE_DEVICE=FIRST, FUSEWISE_CACHE_DIR=tmp_path, POCL_CACHE_DIR=tmp_path)


def test_ctrl_c_ends_a_wait_for_a_device_and_the_array_is_still_right():
    source = """
        from benchmarks.interrupts import *

        keyboard, x = Keyboard(), stored(2000)
        for rows in 2000, 8000, 32_000, 128_000:
            pending = np.sin(stored(rows, 1) * x).sum(axis=1)
            if keyboard.interrupt(lambda: np.evaluate(pending), 0.02):
                break
        else:
            raise AssertionError("each wait ran to its end")
        assert abs(pending[-1] - numpy.sin(numpy.asarray(x)).sum()) < 1e-9
        # The driver is still building this one when the process exits.
        keyboard.interrupt(lambda: np.evaluate(np.cos(x) + 1), 0.02)
    """
    run_script(source, FUSEWISE_DEVICE=FIRST)
