"""A real cluster: a scheduler and two worker processes, on loopback."""

import os
import tracemalloc
from functools import partial

import numpy
import psutil
import pytest
from comparing import assert_close, assert_same
from distributed import get_worker
from distributed.protocol import deserialize, serialize

import fusewise as np
from benchmarks.cluster import finish, heat, local_cluster
from fusewise.dask import from_array, stencil

START = numpy.random.default_rng(0).random((400, 300))
OURS = type(np.ones(1))


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


@pytest.fixture
def doomed():
    """A cluster that is about to lose a worker. A busy machine may never replace it, so no other test shares it."""
    with local_cluster(2) as client:
        yield client


def heated(steps):
    u = START.copy()
    for _ in range(steps):
        heat(u)
    return u


def on_workers(client, function):
    """Runs a function of no arguments as a task on each worker in turn."""
    return [client.submit(function, workers=[worker], pure=False).result() for worker in client.nthreads()]


def die_once(marker):
    """Kills this process outright, unless another has died here already."""
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return
    psutil.Process().kill()


def test_the_cluster_listens_on_loopback_alone(client):
    addresses = [client.scheduler.address, *client.nthreads()]
    assert all(address.startswith("tcp://127.0.0.1:") for address in addresses)
    # This process is left out, since other tests' libraries may have sockets of their own.
    processes = map(psutil.Process, client.run(os.getpid).values())
    sockets = [socket for process in processes for socket in process.net_connections() if socket.status == "LISTEN"]
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}


def test_a_worker_uses_only_its_own_cores(client):
    assert on_workers(client, lambda: np._core.current_settings()["threads"]) == [1, 1]


def test_a_worker_with_more_threads_gives_them_to_the_engine():
    with local_cluster(1, threads=2) as client:
        finish(client, from_array(START, 200) + 1)
        assert on_workers(client, lambda: np._core.current_settings()["threads"]) == [min(2, os.cpu_count())]


def test_each_task_is_fused_and_finished_where_it_runs(client):
    x = finish(client, from_array(START, (100, 300)))
    client.run(np.reset_stats)
    y = finish(client, numpy.sqrt(x * x + 1) / (x + 2))
    stats = client.run(np.stats).values()
    assert [sum(each[name] for each in stats) for name in ("kernels", "pending_nodes", "fallbacks")] == [4, 0, 0]
    result = y.compute(scheduler=client)
    assert type(result) is OURS
    assert_same(result, numpy.sqrt(START * START + 1) / (START + 2))
    assert_close((x.T @ x / 100).mean(0).compute(scheduler=client), (START.T @ START / 100).mean(0))


def test_an_array_crosses_the_wire_with_no_copy_and_arrives_lazy():
    sent = np.array(START)
    header, frames = serialize(sent)
    assert numpy.shares_memory(np._core.peek(sent), numpy.frombuffer(frames[-1]))
    wire = [memoryview(bytearray(frame)) for frame in frames]
    tracemalloc.start()
    received = deserialize(header, wire)
    copied = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert copied < START.nbytes / 4
    assert numpy.shares_memory(np._core.peek(received), numpy.frombuffer(wire[-1]))
    received += 1
    assert not np._core.is_ready(received)
    assert_same(received, START + 1)
    assert wire[-1] == frames[-1].cast("B")


def test_a_worker_computes_on_the_bytes_that_it_received(client):
    first, second = client.nthreads()
    # Keys of different lengths move the elements to every alignment within their messages.
    for length in range(1, 9):
        made = client.submit(np.arange, 1e6, workers=[first], key="k" * length)
        live_bytes, last = client.submit(lambda a: (np.stats()["live_bytes"], a[-1]), made, workers=[second]).result()
        # A copy would be among the engine's own buffers.
        assert live_bytes < 8e6 and last == 1e6 - 1


def test_workers_share_compiled_kernels(client):
    def compiles_and_native_kernels():
        with np.settings(tier="native"):
            x = np.arange(100_000, dtype="int32")
            np.evaluate(x)
            np.wait_for_compiles()
            np.reset_stats()
            np.evaluate((x * 77 ^ x >> 3) - (x & 1234) * x | 5)
            return np.stats()["compiles"], np.stats()["native_kernels"]

    assert on_workers(client, compiles_and_native_kernels) == [(1, 1), (0, 1)]


def test_a_stencil_exchanges_halos_between_processes(client):
    result = stencil(heat, from_array(START, (100, 150)), steps=25, steps_per_exchange=6)
    assert_same(result.compute(scheduler=client), heated(25))


def test_a_simulation_spreads_its_spins(client):
    sequence, phantom, shares = np.mri.Sequence.epi(matrix=16), np.mri.Phantom.head(120), []
    alone, spread = np.mri.run(sequence, phantom), np.mri.run(sequence, phantom, client=client, progress=shares.append)
    assert shares == [done / 8 for done in range(1, 9)]
    for name in ("signal", "mxy", "mz"):
        expected = getattr(alone, name)
        numpy.testing.assert_allclose(getattr(spread, name), expected, rtol=0, atol=1e-10 * abs(expected).max())
    assert np.mri.simulate(sequence, phantom[:3], dtype="float32", client=client, progress=True).dtype == "complex64"
    with pytest.raises(ValueError, match="sideways"):
        np.mri.simulate(sequence, phantom, schedule="sideways", client=client)
    with pytest.raises(TypeError, match="must be a dask"):
        np.mri.simulate(sequence, phantom, client="two workers")


def test_a_simulation_outlives_a_worker(doomed, tmp_path):
    def die_in_the_second_share(marker):
        simulate, calls = np._core.mri_simulate, []

        def simulate_or_die(*arguments):
            calls.append(1)
            if len(calls) == 2:
                die_once(marker)
            return simulate(*arguments)

        np._core.mri_simulate = simulate_or_die

    sequence, phantom = np.mri.Sequence.epi(matrix=16), np.mri.Phantom.head(120)
    expected = np.mri.simulate(sequence, phantom, client=doomed)
    doomed.run(die_in_the_second_share, tmp_path / "killed")
    assert_same(np.mri.simulate(sequence, phantom, client=doomed), expected)
    assert (tmp_path / "killed").exists()


def test_a_worker_that_is_killed_mid_run_does_not_change_the_answer(doomed, tmp_path):
    def heat_and_die_once(marker, u):
        heat(u)
        try:
            worker = get_worker()
        except ValueError:
            return
        # By then the worker holds results of earlier rounds, which go with it.
        worker.steps_taken = getattr(worker, "steps_taken", 0) + 1
        if worker.steps_taken == 23:
            die_once(marker)

    step = partial(heat_and_die_once, tmp_path / "killed")
    result = stencil(step, from_array(START, (100, 300)), steps=40, steps_per_exchange=5)
    assert_same(result.compute(scheduler=doomed), heated(40))
    assert (tmp_path / "killed").exists()
