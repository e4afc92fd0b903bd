"""The pool uses only the cores that the process may, and none of them while it is idle."""

import os
from pathlib import Path

import pytest
from processes import run_script, with_mounts

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux's view of threads")

WORKERS = """
    import os, pathlib, re, time

    def work():
        np.evaluate(np.sin(np.arange(4e6)))

    def workers():
        tasks = pathlib.Path("/proc/self/task").iterdir()
        return [task for task in tasks if re.fullmatch(r"fusewise-\\d+\\n", (task / "comm").read_text())]
"""


def test_a_process_that_is_held_to_one_core_starts_no_worker():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        run_script(WORKERS + "    work(); assert workers() == []")
    finally:
        os.sched_setaffinity(0, allowed)


def test_workers_stay_on_the_cores_that_the_process_may_use():
    source = """
    allowed = {max(os.sched_getaffinity(0))}
    os.sched_setaffinity(0, allowed)
    work()
    assert [os.sched_getaffinity(int(task.name)) for task in workers()] == [allowed, allowed]
    """
    run_script(WORKERS + source, FUSEWISE_THREADS=3)


def test_idle_workers_sleep_and_are_never_scheduled():
    source = """
    def states():
        fields = r"^(State|voluntary_ctxt_switches|nonvoluntary_ctxt_switches):\\s+(\\w+)"
        return [dict(re.findall(fields, (task / "status").read_text(), re.MULTILINE)) for task in workers()]

    work()
    while any(state["State"] != "S" for state in states()):
        time.sleep(0.01)
    time.sleep(0.05)
    asleep = states()
    time.sleep(0.2)
    assert len(asleep) == 2 and states() == asleep
    """
    run_script(WORKERS + source, FUSEWISE_THREADS=3)


@pytest.mark.parametrize(("quota", "cores"), [(50_000, 1), (100_000, 1), (200_000, 2)])
def test_the_pool_keeps_to_a_containers_quota(quota, cores, tmp_path):
    """The child sees made-up control groups, in both versions of their files."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        files = {"cgroup.controllers": "cpu", "cpu.max": f"{quota} 100000"}
        if "cpu" in controllers.split(","):
            files, group = {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": 100_000}, f"/cpu{group}"
        elif controllers:
            continue
        (tmp_path / group[1:]).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (tmp_path / group[1:] / name).write_text(f"{text}\n")
    launcher = with_mounts(["mount", "--bind", tmp_path, "/sys/fs/cgroup"])
    expected = min(cores, len(os.sched_getaffinity(0))) - 1
    run_script(WORKERS + f"    work(); assert len(workers()) == {expected}", launcher=launcher)
