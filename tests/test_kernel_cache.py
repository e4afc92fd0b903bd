"""The kernel cache may be raced, damaged, read-only or full, and `fusewise cache` shows and clears it.

The checks on each entry are tested in `crates/backends`.
"""

import os
import platform
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from processes import run_python, run_script, with_mounts

COMPUTE = """
    with np.settings(tier="interpreter"):
        x = np.array(numpy.arange(300_000))
    np.reset_stats()

    def compute():
        with np.settings(tier="native"):
            assert numpy.asarray(x * 2 + 1)[-1] == 599_999 and numpy.asarray(x * x + x)[-1] == 299_999 * 300_000
        assert np.stats()["native_kernels"] == np.stats()["kernels"]

    compute()
    print(np.stats()["compiles"])
"""


def compiles(cache, more="", **options):
    return int(run_script(COMPUTE + more, FUSEWISE_CACHE_DIR=cache, **options))


def entries(cache):
    return sorted((cache / "kernels").iterdir())


def command(cache, *arguments, status=0, **options):
    child = run_python("-m", "fusewise", "cache", *arguments, FUSEWISE_CACHE_DIR=cache, **options)
    assert child.returncode == status, child.stderr
    return " ".join((child.stdout + child.stderr).split())


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache") / "not yet" / "there"
    assert compiles(cache) == len(entries(cache)) == 2
    return cache


@pytest.fixture
def filled(original, tmp_path):
    return shutil.copytree(original, tmp_path / "cache")


def test_eight_processes_may_fill_and_clear_it_at_once(tmp_path):
    meet = f"""
    import os, time

    open("{tmp_path}/ready-" + str(os.getpid()), "w").close()
    while sum(name.startswith("ready") for name in os.listdir("{tmp_path}")) < 8:
        time.sleep(0.001)
    """
    clear = "    from fusewise._core import run_command\n    assert run_command(['cache', 'clear']) == 0"
    with ThreadPoolExecutor(8) as pool:
        scripts = [meet + COMPUTE + (clear if number < 2 else "") for number in range(8)]
        list(pool.map(lambda script: run_script(script, FUSEWISE_CACHE_DIR=tmp_path), scripts))
    left = len(entries(tmp_path))
    assert compiles(tmp_path) == 2 - left
    assert len(entries(tmp_path)) == 2


def test_a_truncated_entry_is_compiled_again(filled):
    for path, kept in zip(entries(filled), [0, 0.7], strict=True):
        os.truncate(path, int(kept * path.stat().st_size))
    assert [compiles(filled), compiles(filled)] == [2, 0]


def test_running_code_survives_the_truncation_of_its_entry(filled):
    truncate = f"""
    for path in {[str(path) for path in entries(filled)]}:
        open(path, "w").close()
    compute()
    """
    assert compiles(filled, truncate) == 0


def test_a_cache_that_cannot_be_made_costs_only_compiles(tmp_path):
    (tmp_path / "file").touch()
    assert compiles(tmp_path / "file" / "cache") == 2


def test_a_read_only_cache_is_read(filled):
    entries(filled)[0].unlink()
    launcher = with_mounts(["mount", "--bind", filled, filled], ["mount", "-o", "remount,bind,ro,noexec", filled])
    assert compiles(filled, launcher=launcher) == 1
    assert "New kernels cannot be kept: Read-only" in command(filled, launcher=launcher)
    assert "cannot clear" in command(filled, "clear", status=2, launcher=launcher)
    assert len(entries(filled)) == 1


def test_a_full_disk_under_the_cache_and_the_temporary_files_costs_only_compiles(tmp_path):
    fill = ["dd", "if=/dev/zero", f"of={tmp_path}/ballast", "bs=64k", "count=1"]
    launcher = with_mounts(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", tmp_path], fill)
    leaves_nothing = f"    import glob\n    assert glob.glob('{tmp_path}/**/fusewise*', recursive=True) == []"
    assert compiles(tmp_path, leaves_nothing, launcher=launcher, TMPDIR=tmp_path) == 2


def test_entries_are_private_whatever_the_umask(tmp_path):
    run_script("    import os\n    os.umask(0)" + COMPUTE, FUSEWISE_CACHE_DIR=tmp_path / "cache")
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o700, 0o600}


def test_nothing_is_compiled_where_others_could_swap_the_source(tmp_path):
    exposed, compiler = tmp_path / "exposed", tmp_path / "compiler"
    (exposed / "scratch").mkdir(parents=True)
    exposed.chmod(0o777)
    compiler.write_text(f'case "$*" in *{exposed}*) exit 1;; esac; exec cc "$@"')
    assert compiles(exposed / "cache", FUSEWISE_CC=f"sh {compiler}", TMPDIR=exposed / "scratch") == 2


def test_another_cpus_entries_are_not_run(tmp_path):
    if platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu-x86_64, to stand in for another processor")
    # Both have AVX2, so the sources are the same, but a compiler's `-march=native` could use what only one has.
    for processor in "Haswell", "Haswell,-aes":
        assert compiles(tmp_path, launcher=["qemu-x86_64", "-cpu", processor], FUSEWISE_THREADS=1) == 2
    assert len(entries(tmp_path)) == 4


def test_the_command_counts_and_clears_kernels_and_nothing_else(filled):
    others = [filled / "hardware.toml", filled / "kernels" / "libmine.so"]
    for path in [filled / "kernels" / f"{'0' * 64}.bin", others[1]]:
        path.write_bytes(bytes(2000))
    shown = command(filled)
    assert shown == command(filled, "show")
    assert all(part in shown for part in [str(filled / "kernels"), "the CPU 2 ", "devices 1 2", "Past 128 MB"]), shown
    others[0].touch()
    assert "3 kernels" in command(filled, "clear")
    assert sorted(path for path in filled.rglob("*") if path.is_file()) == others


def test_the_command_says_why_a_cache_is_not_used_and_leaves_it_alone(filled, tmp_path):
    (tmp_path / "kernels").symlink_to(filled / "kernels")
    assert "is not used, since it is a symbolic link" in command(tmp_path)
    assert "symbolic link" in command(tmp_path, "clear", status=2)
    assert len(entries(filled)) == 2
