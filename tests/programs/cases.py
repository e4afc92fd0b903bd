"""Turns a family and a seed into a program, and the engine settings to run it under."""

import contextlib
from random import Random
from typing import NamedTuple

import numpy

from programs.lockstep import InvalidProgramError
from programs.picking import PICKING_WEIGHTS, PickingWriter
from programs.statements import WEIGHTS
from programs.sweeping import SWEEPING_WEIGHTS, SweepingWriter


class Family(NamedTuple):
    elements: list[int]
    statements: int
    tier: str
    seeds: int
    weights: dict = WEIGHTS
    writer: type = PickingWriter
    queues: bool = False


# Zero elements stands for tiny arrays. A native kernel takes a tenth of a second to compile, hence the few seeds.
FAMILIES = {
    "tiny": Family([0], 40, "interpreter", 800),
    "medium": Family([300, 1_000, 5_000, 20_000], 30, "interpreter", 300),
    "large": Family([110_000, 200_000], 20, "interpreter", 80),
    "native": Family([0, 300, 5_000, 110_000], 12, "native", 24),
    "tiny-picking": Family([0], 40, "interpreter", 400, WEIGHTS | PICKING_WEIGHTS),
    "medium-picking": Family([300, 1_000, 5_000, 20_000], 30, "interpreter", 200, WEIGHTS | PICKING_WEIGHTS),
    "large-picking": Family([110_000, 200_000], 20, "interpreter", 40, WEIGHTS | PICKING_WEIGHTS),
    "native-picking": Family([0, 300, 5_000, 110_000], 12, "native", 16, WEIGHTS | PICKING_WEIGHTS),
    "queued": Family([0], 40, "interpreter", 300, WEIGHTS | PICKING_WEIGHTS, queues=True),
    "queued-grids": Family([200], 14, "interpreter", 100, SWEEPING_WEIGHTS, SweepingWriter, queues=True),
    "bands": Family([40, 400, 3_000, 20_000], 14, "interpreter", 400, SWEEPING_WEIGHTS, SweepingWriter),
    "large-bands": Family([150_000], 8, "interpreter", 20, SWEEPING_WEIGHTS, SweepingWriter),
    "native-bands": Family([3_000, 20_000], 5, "native", 6, SWEEPING_WEIGHTS, SweepingWriter),
}


def write_program(random, family, for_devices):
    writer = family.writer(random, random.choice(family.elements))
    writer.reorders_sums = for_devices
    # Leaving whole kinds out gives programs with, say, no export to cut their lazy stretches short.
    weights = [weight * random.choice([0, 1, 1, 3]) for weight in family.weights.values()]
    kinds = [family.writer.data, *random.choices(list(family.weights), weights, k=4 * family.statements)]
    length = random.randint(family.statements // 3, family.statements)
    with numpy.errstate(all="ignore"):
        for kind in kinds:
            # A proposal can also fail while it is being put together, as when no variable is writable.
            with contextlib.suppress(InvalidProgramError, IndexError):
                kind(writer)
            if len(writer.program) >= length:
                break
    names = writer.oracle.variables()
    random.shuffle(names)
    if writer.chance(0.4):
        writer.emit(f"evaluate({', '.join(names)})")
    for name in names:
        writer.emit(f"check({name})")
    return writer.program


def choose_settings(random, family):
    settings = {"tier": family.tier, "threads": random.choice([1, 2, 2, 3, 5])}
    if random.random() < 0.75 or family.writer is SweepingWriter:
        settings["eager_elements"] = 0
    if family.queues:
        # Operations of at least an eighth of this size wait for the rest of their statement.
        settings["eager_elements"] = random.choice([1, 2, 4]) * max(16, *family.elements)
    if random.random() < 0.6 or family.writer is SweepingWriter:
        settings["planner_seed"] = random.randrange(2**32)
    if random.random() < 0.25:
        settings["tape_nodes"] = random.choice([4, 9, 32])
    return settings


def make_case(name, seed, *, for_devices=False):
    random = Random(f"{name} {seed}")
    return write_program(random, FAMILIES[name], for_devices), choose_settings(random, FAMILIES[name])
