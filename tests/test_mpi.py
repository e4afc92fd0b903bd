"""Arrays as mpi4py's buffers, between two real processes."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from processes import HANG_SECONDS, ROOT

# MPICH's launcher and its transports keep to this machine.
LOOPBACK = {"HYDRA_IFACE": "lo", "UCX_NET_DEVICES": "lo", "FI_TCP_IFACE": "lo"} if sys.platform == "linux" else {}


def run_pair(*arguments):
    mpiexec = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    # With `-m mpi4py`, an exception in one process stops the other, which would otherwise wait for it.
    command = [mpiexec, "-n", "2", sys.executable, "-m", "mpi4py", *arguments]
    pair = subprocess.run(
        command,
        cwd=ROOT,
        env=os.environ | LOOPBACK,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
    )
    assert pair.returncode == 0, pair.stdout + pair.stderr
    return pair.stdout


def test_the_halo_exchange_gives_one_processs_answer():
    first, second = run_pair("examples/halo_exchange.py", "301", "45").splitlines()
    assert first.startswith("2 processes, 45 steps")
    assert second.endswith("answer: 0")


def test_arrays_are_send_and_receive_buffers():
    source = """
        import numpy
        import pytest
        from mpi4py import MPI
        from mpi4py.util import pkl5

        import fusewise as np

        world, size = MPI.COMM_WORLD, 100_000
        other, count = 1 - world.rank, numpy.arange(size)

        def is_lazy(a):
            a += 0
            return not np._core.is_ready(a)

        for dtype in ("bool", "uint8", "int64", "float32", "complex128"):
            sent, received = (np.arange(size) * world.rank).astype(dtype), np.zeros(size, dtype)
            earlier = received != 0
            world.Sendrecv(sent, other, recvbuf=received, source=other)
            assert numpy.array_equal(received, (count * other).astype(dtype)), dtype
            assert not earlier.any(), "pending work saw a later message"

        sent, received = np.arange(size) + world.rank, np.zeros(size + 2, int)
        twin = received.copy()
        requests = [world.Irecv(received[1:-1], other), world.Isend(sent, other)]
        received[0] = -1
        MPI.Request.Waitall(requests)
        assert numpy.array_equal(received, [-1, *count + other, 0]) and not twin.any()
        assert is_lazy(received) and is_lazy(sent)

        requests = [world.Recv_init(received[1:-1], other), world.Send_init(sent, other)]
        for turn in range(1, 3):
            sent += 10
            MPI.Prequest.Startall(requests)
            MPI.Request.Waitall(requests)
            assert numpy.array_equal(received[1:-1], count + other + 10 * turn)

        total = np.arange(size) * 0.5
        world.Allreduce(MPI.IN_PLACE, total)
        assert numpy.array_equal(total, count)
        assert world.allreduce(total.sum()) == 2 * count.sum()

        with pytest.raises((BufferError, ValueError), match="contiguous"):
            world.Recv(total[::2], other)

        copy = pkl5.Intracomm(world).sendrecv(total, other, source=other)
        assert type(copy) is type(total) and is_lazy(copy) and numpy.array_equal(copy, count)

        # What two processes print can interleave.
        if finished := world.gather(world.rank):
            print(finished)
    """
    assert run_pair("-c", textwrap.dedent(source)) == "[0, 1]\n"
