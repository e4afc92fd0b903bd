"""Times the workloads on one device beside CuPy, JAX and torch.compile, and checks every result against NumPy's.

Inputs and results stay on the device. A peer that finds no GPU runs on the CPU, and its column says so.
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import time

import numpy

from benchmarks import catalogue, workloads
from benchmarks.agreement import disagreements, peer_disagreements
from benchmarks.compare import ROOT
from benchmarks.measure import best_warm_time
from benchmarks.peers import PEERS

# Each of these gives where it runs, a call that waits for its results, and the way to bring one to the host.


def with_fusewise(name, inputs, device):
    os.environ["FUSEWISE_DEVICE"] = device
    import fusewise

    arrays = [fusewise.array(array) for array in inputs]

    def call():
        results = catalogue.program(name)(fusewise, *arrays)
        fusewise.evaluate(*results)
        return results

    return device, call, numpy.asarray


def with_cupy(name, inputs, _):
    import cupy

    arrays = [cupy.asarray(array) for array in inputs]

    def call():
        results = catalogue.program(name)(cupy, *arrays)
        cupy.cuda.Device().synchronize()
        return results

    return "gpu", call, cupy.asnumpy


def with_jax(name, inputs, _):
    import jax

    return jax.default_backend(), PEERS[name]["jax"]()(*inputs), numpy.asarray


def with_torch(name, inputs, _):
    import torch

    place = "cuda" if torch.cuda.is_available() else "cpu"
    tensors, program = [torch.from_numpy(array).to(place) for array in inputs], catalogue.program(name)
    compiled = torch.compile(torch.compiler.wrap_numpy(lambda *arrays: program(numpy, *arrays)))

    def call():
        with torch.device(place):
            results = compiled(*tensors)
        getattr(torch, place).synchronize()
        return results

    return place, call, lambda result: result.cpu().numpy()


# Each tool's module, and how it is run.
TOOLS = {
    "fusewise": ("fusewise", with_fusewise),
    "cupy": ("cupy", with_cupy),
    "jax": ("jax", with_jax),
    "torch.compile": ("torch", with_torch),
}


def measure(tool, name, scale, device):
    """Prints where the tool ran and its best warm time, or exits with what it got wrong."""
    inputs = catalogue.inputs(name, scale)
    expected = catalogue.program(name)(numpy, *inputs)
    place, call, to_host = TOOLS[tool][1](name, inputs, device)
    faults_of = disagreements if tool == "fusewise" else peer_disagreements
    if faults := list(faults_of(name, [to_host(result) for result in call()], expected)):
        sys.exit("\n".join(faults))

    def timed():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    print(json.dumps([place, best_warm_time(timed)]))


def cell(tool, name, arguments, failures):
    """Each tool has a process of its own, since some take all of a card's memory."""
    if tool in ("jax", "torch.compile") and tool not in PEERS.get(name, ()):
        return "-"
    options = [arguments.device, name, "--scale", str(arguments.scale), "--measure", tool]
    command = [sys.executable, "-W", "default::RuntimeWarning", "-m", "benchmarks.card", *options]
    child = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    # A device that fails hands its work to the CPU with a warning, whose time would then pass for the device's.
    reasons = re.findall("RuntimeWarning: .*", child.stderr) if tool == "fusewise" else []
    if child.returncode != 0:
        reasons = child.stderr.strip().splitlines() or [f"status {child.returncode}"]
    if reasons:
        failures.append((tool, name, reasons[-1]))
        return "failed"
    place, seconds = json.loads(child.stdout.splitlines()[-1])
    return f"{1e3 * seconds:.3f} ms, {place}"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.card", description=__doc__)
    parser.add_argument("device", help="such as cuda:0 or opencl:0")
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"any of: {', '.join(catalogue.NAMES)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the element counts (default: 1)")
    parser.add_argument("--measure", choices=TOOLS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in catalogue.NAMES]:
        parser.error(f"no program is named {unknown[0]}")
    if not 0 < arguments.scale < float("inf"):
        parser.error("--scale must be a positive number")
    if arguments.measure:
        measure(arguments.measure, arguments.names[0], arguments.scale, arguments.device)
        return

    tools, failures = [tool for tool, (module, _) in TOOLS.items() if importlib.util.find_spec(module)], []
    if missing := [tool for tool in TOOLS if tool not in tools]:
        print(f"Skipping {', '.join(missing)}: not installed.\n")
    print(f"{'':<20}" + "".join(f"{tool:>26}" for tool in tools))
    for name in arguments.names or workloads.NAMES:
        print(f"{name:<20}" + "".join(f"{cell(tool, name, arguments, failures):>26}" for tool in tools), flush=True)
    for tool, name, reason in failures:
        print(f"{tool} on {name}: {reason}")
    sys.exit(any(tool == "fusewise" for tool, *_ in failures))


if __name__ == "__main__":
    main()
