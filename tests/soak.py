"""Runs fresh random programs against NumPy on every back end, for a given time.

    python tests/soak.py --minutes 60           # prints its first seed; --first-seed repeats a run
    python tests/soak.py --replay opencl-two bands 123456

The back ends take turns, each in a child process, so that the run goes on after a crash or a hang.
"""

import argparse
import faulthandler
import itertools
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random
from typing import NamedTuple

from programs.cases import FAMILIES, make_case
from programs.lockstep import as_python, run, shrink
from stand_ins import no_stand_in

import fusewise

EMULATOR = Path(__file__).parent.parent / "crates/devices/tests/emulator"
PAIR = os.environ.get("FUSEWISE_TEST_DEVICES", "opencl:0.0,opencl:0.1")
LONGEST_TURN_SECONDS = 60
HANG_SECONDS = 900

INTERPRETED = [name for name, family in FAMILIES.items() if family.tier == "interpreter"]
NATIVE = [name for name, family in FAMILIES.items() if family.tier == "native"]
MODEST = ["tiny", "medium", "tiny-picking", "medium-picking", "bands"]


class BackEnd(NamedTuple):
    families: list[str]
    # A program takes one of these, on top of its own settings.
    settings: tuple[dict, ...] = ({},)


def shared_between(pair):
    return (
        {"device": pair, "split": "always"},
        {"device": f"cpu,{pair}", "split": "always"},
        {"device": f"cpu,{pair}"},
    )


BACK_ENDS = {
    "interpreter": BackEnd(INTERPRETED),
    "native": BackEnd(NATIVE),
    "changing-tier": BackEnd(INTERPRETED, ({"tier": "auto"},)),
    "opencl-one": BackEnd(MODEST, ({"device": PAIR.split(",")[0]},)),
    "opencl-two": BackEnd(MODEST, shared_between(PAIR)),
    "emulated-cuda": BackEnd(MODEST, ({"device": "cuda:0"}, *shared_between("cuda:0,cuda:1"))),
}


def agrees(name, family, seed):
    """Runs one program, and prints it if it fails."""
    chosen = Random(seed).choice(BACK_ENDS[name].settings)
    program, settings = make_case(family, seed, for_devices="device" in chosen)
    settings |= chosen
    try:
        with no_stand_in():
            run(program, settings)
    except Exception:
        traceback.print_exc()
        # On a device, each attempt at shrinking builds new kernels.
        print(as_python(program if "device" in settings else shrink(program, settings), settings), file=sys.stderr)
        return False
    return True


def take_turn(name, cases, seconds):
    """The child's side. It names each program before running it, and gives a verdict after."""
    faulthandler.enable()
    try:
        with fusewise.settings(**BACK_ENDS[name].settings[0]):
            pass
    except ValueError as absent:
        print("absent", str(absent).replace("\n", " "), flush=True)
        return
    deadline = time.monotonic() + seconds
    for family, seed in cases:
        print("running", family, seed, flush=True)
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        print("agreed" if agrees(name, family, seed) else "differed", flush=True)
        if time.monotonic() > deadline:
            return


def build_emulator(folder):
    """Makes the stand-in for NVIDIA's libraries, if there is a C++ compiler."""
    if shutil.which("c++"):
        header, driver = f'-DHEADER="{EMULATOR / "kernel.h"}"', folder / "libcuda.so"
        subprocess.run(
            ["c++", "-std=c++17", "-shared", "-fPIC", header, EMULATOR / "driver.cpp", "-o", driver], check=True
        )
        (folder / "libnvrtc.so").symlink_to(driver)


class Soak:
    def __init__(self, folder):
        self.folder, self.programs, self.failures, self.absent = folder, Counter(), [], {}

    def turn(self, name, *arguments):
        """Has a child run programs on one back end."""
        variables = {"FUSEWISE_CACHE_DIR": self.folder, "POCL_CACHE_DIR": self.folder / "pocl"}
        if name == "emulated-cuda":
            if not (self.folder / "libcuda.so").exists():
                build_emulator(self.folder)
            variables["LD_LIBRARY_PATH"] = self.folder
        command, case = [sys.executable, __file__, "--child", name, *map(str, arguments)], None
        with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as child:
            for line in child.stdout:
                word, _, rest = line.strip().partition(" ")
                if word == "running":
                    case = rest
                    self.programs[name] += 1
                elif word == "differed":
                    self.fail(f"differs from NumPy or failed to build: --replay {name} {case}")
                elif word == "absent":
                    self.absent[name] = rest
        if child.returncode != 0:
            self.fail(f"ended its process with status {child.returncode}: --replay {name} {case}")
        shutil.rmtree(self.folder / "pocl", ignore_errors=True)

    def fail(self, message):
        self.failures.append(message)
        print(message, flush=True)

    def go_on_for(self, seconds, names, first_seed):
        print(f"first seed: {first_seed}", flush=True)
        deadline, each = time.monotonic() + seconds, min(LONGEST_TURN_SECONDS, seconds / len(names))
        for name in itertools.cycle(names):
            left = deadline - time.monotonic()
            if len(self.absent) == len(names) or (left <= 0 and (name in self.programs or name in self.absent)):
                return
            if name not in self.absent:
                self.turn(name, first_seed + list(BACK_ENDS).index(name) * 10**8 + self.programs[name], min(each, left))
                print(f"{time.strftime('%H:%M:%S')} {name}: {self.programs[name]} programs so far", flush=True)

    def report(self):
        """Prints the totals, and says whether all is well."""
        for name, count in self.programs.items():
            print(f"{name:>15} {count:>9,} programs")
        for name, why in self.absent.items():
            print(f"{name:>15} skipped: {why}")
        print(f"{self.programs.total():,} programs, {len(self.failures)} failures", *self.failures, sep="\n")
        is_missed = self.absent and "FUSEWISE_REQUIRE_DEVICES" in os.environ
        return bool(self.programs) and not self.failures and not is_missed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--first-seed", type=int, default=10**6 + secrets.randbelow(10**12))
    parser.add_argument("--back-ends", nargs="+", choices=BACK_ENDS, default=list(BACK_ENDS))
    parser.add_argument("--replay", nargs=3, metavar=("BACK_END", "FAMILY", "SEED"))
    parser.add_argument("--child", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()

    if options.child:
        name, first, seconds, *only = options.child
        families = only or BACK_ENDS[name].families
        cases = ((families[seed % len(families)], seed) for seed in itertools.count(int(first)))
        return take_turn(name, cases, float(seconds))
    with tempfile.TemporaryDirectory(prefix="fusewise-soak-", ignore_cleanup_errors=True) as folder:
        soak = Soak(Path(folder))
        if options.replay:
            name, family, seed = options.replay
            soak.turn(name, seed, 0, family)
        else:
            soak.go_on_for(options.minutes * 60, options.back_ends, options.first_seed)
        return 0 if soak.report() else 1


if __name__ == "__main__":
    sys.exit(main())
