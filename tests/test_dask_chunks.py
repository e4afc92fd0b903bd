"""Fusewise arrays as the chunks of Dask arrays."""

import dask
import dask.array as da
import numpy
import pytest
from comparing import assert_close, assert_same
from dask.base import tokenize
from dask.sizeof import sizeof
from processes import run_python

import fusewise as np
from fusewise.dask import from_array

VALUES = numpy.random.default_rng(0).random((300, 240))
CHUNKS = (150, 120)
OURS = type(np.ones(1))


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def on_both(expression):
    """Our result, Dask's on NumPy's chunks, and how many fallbacks ours took."""
    expected = eval(expression, {"da": da, "x": da.from_array(VALUES, CHUNKS), "whole": VALUES}).compute()
    lazy = eval(expression, {"da": da, "x": from_array(VALUES, CHUNKS), "whole": np.array(VALUES)})
    np.reset_stats()
    return lazy.compute(), expected, np.stats()["fallbacks"]


@pytest.mark.parametrize(
    "expression",
    """
    da.where(x > 0.5, x * 2 + da.sin(x), 0); x.astype('f4'); x + whole; whole - x; da.ones_like(x) + x; x > 0.5
    x.sum(); x.sum(0); x.mean(1); x.std(); x.var(0); x.max(0); (x > 0.5).any(0); da.nanmean(x, 0); x - x.mean(0)
    x.cumsum(0); x.T @ x / 100; da.einsum('ij,kj->ik', x, x) / 100; da.linalg.norm(x)
    x[10:280:2, ::-1]; x[[1, 250, 7]]; x[x > 0.5]; x.rechunk((100, 240)); x.reshape(-1); da.roll(x, 3, 0); da.diff(x)
    da.concatenate([x, x]); da.stack([x, x]); da.pad(x, 2, 'edge'); x.map_overlap(lambda b: b * 2, 2, 'reflect')
    da.from_array(whole, 100) * 2
    """.strip()
    .replace("\n", ";")
    .split(";"),
    ids=str.strip,
)
def test_ordinary_work_stays_ours_with_no_fallback(expression):
    result, expected, fallbacks = on_both(expression.strip())
    (assert_close if expected.dtype.kind == "f" else assert_same)(result, expected)
    assert fallbacks == 0
    assert type(result) is OURS or expected.ndim == 0


@pytest.mark.parametrize(
    "expression", ["x.argmax(0)", "da.percentile(x[0], [50])", "da.histogram(x, 5, (0, 1))[0]", "da.topk(x, 2)"]
)
def test_what_is_left_to_numpy_is_right(expression):
    result, expected, _ = on_both(expression)
    assert_same(result, expected)


def test_a_task_is_one_kernel():
    x = from_array(VALUES, CHUNKS).persist()
    y = da.sqrt(x * x + 1) / (x + 2) - 3
    assert type(y._meta) is OURS
    np.reset_stats()
    np.evaluate(y.blocks[1, 0].compute())
    assert np.stats()["kernels"] == 1


def test_threads_give_the_same_answer_and_leave_the_source_alone():
    source = np.array(VALUES)
    x = from_array(source, 50)
    source[:] = 0
    result = (x * 2).compute(scheduler="threads")
    result += 1
    assert_same(result, VALUES * 2 + 1)
    assert_same(x.compute(scheduler="threads"), VALUES)


def test_a_token_follows_the_values_in_any_process():
    a = np.arange(12_000.0).reshape(100, 120)
    token = tokenize(a, ensure_deterministic=True)
    assert tokenize(a * 1) == token
    others = [a + 1, a.T, a.reshape(120, 100), a.view("int64"), a[::2], a > 0, a > 1]
    assert len({token, *map(tokenize, others)}) == 1 + len(others)
    source = "import dask.base, fusewise; print(dask.base.tokenize(fusewise.arange(12_000.0).reshape(100, 120)))"
    assert run_python("-c", source).stdout.strip() == token
    a[5, 5] = 0
    assert tokenize(a) != token


def test_weighing_a_chunk_computes_it():
    chunk = np.array(VALUES) * 2
    assert sizeof(chunk) == VALUES.nbytes
    assert np._core.is_ready(chunk)
    assert sizeof(chunk[:10]) == VALUES[:10].nbytes
    assert sizeof(np.broadcast_to(chunk[0], (1000, 240))) == VALUES[0].nbytes


def test_chunks_that_fusewise_lacks_stay_numpys():
    masked = numpy.ma.masked_less(VALUES, 0.5)
    assert numpy.ma.allequal(from_array(masked, CHUNKS).sum(0).compute() > 90, masked.sum(0) > 90)
    assert from_array(numpy.array(["a", "b"]), 1).compute().tolist() == ["a", "b"]


def test_without_dask_the_import_says_what_to_install():
    child = run_python("-c", "import sys; sys.modules['dask'] = None; import fusewise.dask")
    assert "pip install 'fusewise[dask]'" in child.stderr
