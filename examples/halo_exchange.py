"""Heat diffusion on a plate whose rows are shared among MPI processes.

mpiexec -n 2 python examples/halo_exchange.py [SIDE [STEPS]]

Each process keeps its own rows between two halos. A halo of depth 8 lasts for 8 steps, which run as one fused band, and
MPI then reads and writes the arrays' own memory.
"""

import os
import sys

from mpi4py import MPI

import fusewise as np

DEPTH = 8


def step(u):
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])


def plate(first, stop, side):
    """These rows of the plate as it starts."""
    return (np.arange(first, stop)[:, None] * 7 + np.arange(side) * 3) % 11 / 10


def exchange(world, u):
    above = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
    below = world.rank + 1 if world.rank + 1 < world.size else MPI.PROC_NULL
    world.Sendrecv(u[DEPTH : 2 * DEPTH], dest=above, recvbuf=u[-DEPTH:], source=below)
    world.Sendrecv(u[-2 * DEPTH : -DEPTH], dest=below, recvbuf=u[:DEPTH], source=above)


def diffuse(world, side, steps):
    """This process's rows after the steps. The plate's own top and bottom have no halo, so they stay its boundaries."""
    first, stop = (side * rank // world.size for rank in (world.rank, world.rank + 1))
    top, bottom = max(first - DEPTH, 0), min(stop + DEPTH, side)
    u = plate(top, bottom, side)
    for done in range(0, steps, DEPTH):
        for _ in range(min(DEPTH, steps - done)):
            step(u)
        exchange(world, u)
    return u[first - top : stop - top]


def main(side=1000, steps=100):
    world = MPI.COMM_WORLD
    if side < 2 * DEPTH * world.size:
        raise SystemExit(f"{world.size} processes need a side of at least {2 * DEPTH * world.size}")
    # The processes on one machine share its cores.
    neighbours = world.Split_type(MPI.COMM_TYPE_SHARED).size
    with np.settings(threads=max(1, (os.cpu_count() or 1) // neighbours)):
        rows = diffuse(world, side, steps)

    counts, whole = world.gather(rows.size), np.empty((side, side)) if world.rank == 0 else None
    world.Gatherv(rows, (whole, counts) if world.rank == 0 else None)
    if world.rank == 0:
        alone = plate(0, side, side)
        for _ in range(steps):
            step(alone)
        print(f"{world.size} processes, {steps} steps: mean {whole.mean():.6f}")
        print(f"Largest difference from one process's answer: {np.abs(whole - alone).max():g}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
