"""Gives the suite a kernel cache of its own, and names the ways in which the engine can run."""

import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from stand_ins import no_stand_in

sys.path.append(str(Path(__file__).parent.parent))
pytest.register_assert_rewrite("comparing")

MODES = {
    "default": {},
    "recorded": {"eager_elements": 0, "tier": "interpreter", "threads": 1},
    "threaded": {"eager_elements": 0, "tier": "interpreter", "threads": 3, "planner_seed": 1},
    "native": {"eager_elements": 0, "tier": "native"},
}


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory(prefix="fusewise-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(cache.cleanup)
    os.environ["FUSEWISE_CACHE_DIR"] = cache.name
    # A shell's background job starts with Ctrl-C ignored, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def pandas_only_where_imported(request, monkeypatch):
    """With pandas loaded no scalar is lazy, and one module's import must not decide that for all the others."""
    if not hasattr(request.module, "pd"):
        monkeypatch.delitem(sys.modules, "pandas", raising=False)


@pytest.fixture(autouse=True)
def every_kernel_builds():
    with no_stand_in():
        yield


def enter(name):
    # Imported late, so that the engine finds the cache directory set.
    import fusewise

    with fusewise.settings(**MODES[name]):
        yield name


@pytest.fixture(params=MODES)
def every_mode(request):
    yield from enter(request.param)


@pytest.fixture(params=["default", "recorded"])
def eager_or_recorded(request):
    """For tests with so many different kernels that compiling them all would take minutes."""
    yield from enter(request.param)


@pytest.fixture
def devices():
    """The names of two devices. The test skips without them, unless FUSEWISE_REQUIRE_DEVICES is set."""
    import fusewise

    pair = os.environ.get("FUSEWISE_TEST_DEVICES", "opencl:0.0,opencl:0.1")
    try:
        with fusewise.settings(device=pair):
            fusewise.reset_stats()
    except ValueError as absent:
        if "FUSEWISE_REQUIRE_DEVICES" in os.environ:
            raise
        pytest.skip(str(absent))
    return pair.split(",")


def pytest_collection_modifyitems(items):
    """Tests that load a driver come last, so that the others see the engine as it is on a machine with no device."""
    items.sort(key=lambda item: "devices" in item.fixturenames)
