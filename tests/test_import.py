"""What `import fusewise` does beyond NumPy's import, which is as little as it can. `make bench-import` times it."""

import json
import sys

import pytest
from processes import run_python

SOURCE = """
import json, sys, numpy, psutil

def look():
    process = psutil.Process()
    libraries = {it.path for it in process.memory_maps() if ".so" in it.path} if sys.platform == "linux" else set()
    return process.num_threads(), len(process.children()), set(sys.modules), libraries

before = look()
import fusewise
after = look()
print(json.dumps([new - old if type(new) is int else sorted(new - old) for old, new in zip(before, after)]))
"""


@pytest.mark.parametrize("device", ["auto", "opencl:0"])
def test_the_import_starts_nothing_and_loads_little(device, tmp_path):
    child = run_python("-c", SOURCE, FUSEWISE_DEVICE=device, FUSEWISE_CACHE_DIR=tmp_path / "cache")
    threads, children, modules, libraries = json.loads(child.stdout)
    assert (threads, children, list(tmp_path.iterdir())) == (0, 0, [])
    assert [path for path in libraries if "/fusewise/_core" not in path and "lib-dynload" not in path] == []
    assert {name.partition(".")[0] for name in modules} <= {"fusewise", "numpy", *sys.stdlib_module_names}
    assert [name for name in modules if name.startswith("fusewise.") and "._" not in name] == []
    assert len(modules) <= 30, modules


def test_our_own_modules_are_imported_when_they_are_named():
    child = run_python("-c", "import fusewise; print(fusewise.sparse.cg.__name__, fusewise.model.__name__)")
    assert child.stdout.split() == ["cg", "fusewise.model"]


@pytest.mark.parametrize("omp, ours, expected", [("1", "", 1), ("1,4", "", 1), ("1", "3", 3), ("many", "2", 2)])
def test_a_share_of_the_cores_for_openmp_is_ours_too(omp, ours, expected):
    source = "import fusewise; print(fusewise._core.current_settings()['threads'])"
    assert int(run_python("-c", source, OMP_NUM_THREADS=omp, FUSEWISE_THREADS=ours).stdout) == expected
