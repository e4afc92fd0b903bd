"""Past each limit that docs/limits.md states comes a refusal or a cut. The large sizes are in `long_scale.py`."""

import os
import re

import numpy
import pytest
from comparing import assert_same
from processes import run_python
from samples import whole

import fusewise as np

LENGTH = 20_000


@pytest.mark.parametrize(
    "expression",
    [
        "a * a.T + 1",
        "(a * 2).sum(axis=(0, 63))",
        "np.cumsum(a, axis=63)",
        "a.argmax(axis=0)",
        "np.concatenate([a, a + 1], axis=30)",
        "np.roll(a, 1, 63)",
        "a[[1, 0]]",
        "a[a > 0]",
        "np.where(a > 0, a, 0)[1, ...]",
    ],
)
def test_an_array_may_have_64_axes(expression, eager_or_recorded):
    values = whole(1, (2,) * 6 + (1,) * 52 + (2,) * 6)
    assert_same(eval(expression, {"np": np, "a": np.array(values)}), eval(expression, {"np": numpy, "a": values}))


@pytest.mark.parametrize(
    "expression",
    [
        "a[None]",
        "a.reshape((1,) * 65)",
        "np.expand_dims(a, 0)",
        "np.stack([a, a])",
        "np.broadcast_to(a, (1,) * 65)",
        "np.tile(a, (1,) * 65)",
        "np.multiply.outer(a, a)",
        "np.tensordot(a, a, 0)",
        "a[np.zeros((1, 1), int)]",
    ],
)
def test_a_65th_axis_is_refused_as_numpy_refuses_it(expression, eager_or_recorded):
    with pytest.raises((ValueError, IndexError)) as theirs:
        eval(expression, {"np": numpy, "a": numpy.ones((1,) * 64)})
    with pytest.raises(theirs.type):
        eval(expression, {"np": np, "a": np.ones((1,) * 64)})


def test_the_tape_is_cut_by_itself():
    u, before, longest = np.zeros(LENGTH), np.stats()["pending_nodes"], 0
    for _ in range(10_000):
        u = u + 1
        longest = max(longest, np.stats()["pending_nodes"])
    assert 1000 < longest <= 1536 + before
    assert_same(u, numpy.full(LENGTH, 10_000.0))


def chain(np, arrays):
    u = arrays[0]
    for _ in range(450):
        u = u * 0.5 + arrays[1]
    return [u]


def many_inputs(np, arrays):
    return [sum(arrays)]


def many_results(np, arrays):
    shared = arrays[0] * arrays[1]
    return [(shared + k).max() for k in range(40)]


def many_pieces(np, arrays):
    return [np.concatenate([array * 2 for array in arrays[:200]]) + 1]


@pytest.mark.parametrize("program", [chain, many_inputs, many_results, many_pieces])
def test_a_kernel_that_would_be_too_large_is_cut(program):
    values = list(whole(1, (600, LENGTH), "float32"))
    with np.settings(tier="interpreter", eager_elements=0):
        results = program(np, [np.array(row) for row in values])
        plan = np.explain(results)
        np.evaluate(results)
    assert plan.kernels > 1
    assert max(map(int, re.findall(r"operations (\d+)", str(plan)))) <= 320
    for ours, theirs in zip(results, program(numpy, values), strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("is_endless", [False, True], ids=["large", "endless"])
@pytest.mark.parametrize(
    ("name", "megabytes", "read"),
    [
        ("hardware.toml", 1, "fusewise.explain(hardware=path)"),
        ("table.csv", 256, "sys.exit(fusewise._core.run_command(['model', 'validate', path]))"),
        ("profile.json", 256, "fusewise.Profile.load(path)"),
    ],
)
def test_a_file_that_is_too_large_is_refused(name, megabytes, read, is_endless, tmp_path):
    path = tmp_path / name
    if is_endless:
        path.symlink_to("/dev/zero")
    else:
        path.touch()
        os.truncate(path, megabytes * 1_000_000 + 1)
    child = run_python("-c", f"import sys, fusewise._core; path = sys.argv[1]; {read}", path)
    assert child.returncode in (1, 2)
    assert f"{name}: this is larger than the limit of {megabytes} MB" in child.stderr
