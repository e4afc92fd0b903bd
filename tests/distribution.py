"""The ways to install fusewise, each in a fresh environment outside the checkout. `make test-dist` runs these.

The wheel is the one that `make dist` left. The other routes build the last commit, unoptimised and in one shared
directory, since only their packaging is in question.
"""

import email
import os
import re
import shutil
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest
from processes import ROOT

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "packaging"
CHEAP_BUILD = {
    "CARGO_TARGET_DIR": str(TARGET),
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
    "CARGO_PROFILE_RELEASE_LTO": "off",
}

JOB = """
import sys, numpy, fusewise as np
assert np.__file__.startswith(sys.prefix)
x = numpy.linspace(0, 1, 50_000)
with np.settings(tier="interpreter"):
    ours = np.array(x)
with np.settings(tier="native"):
    assert numpy.array_equal(numpy.asarray(np.sqrt(ours) * 3 + 1), numpy.sqrt(x) * 3 + 1)
print(np.stats()["compiles"], np.stats()["native_kernels"])
"""


def run(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built(pattern):
    (path,) = (ROOT / "dist").glob(pattern)
    return path


class Environment:
    """A new virtual environment. Programs in it have nothing on their PATH but its own, and an empty home."""

    def __init__(self, directory):
        self.home, self.bin = directory, directory / "venv" / "bin"
        run(sys.executable, "-m", "venv", "venv", cwd=directory)

    def install(self, requirement, **variables):
        inherited = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYO3_PYTHON")}
        run(
            self.bin / "pip",
            "install",
            "--quiet",
            "--no-compile",
            requirement,
            cwd=self.home,
            env=inherited | variables,
        )

    def run(self, program, *arguments):
        bare = {"PATH": str(self.bin), "HOME": str(self.home)}
        assert not any(shutil.which(tool, path=bare["PATH"]) for tool in ("cc", "gcc", "clang", "cargo", "rustc"))
        return run(self.bin / program, *arguments, cwd=self.home, env=bare)


@pytest.fixture
def fresh(tmp_path):
    return Environment(tmp_path)


def test_the_wheel_is_portable_and_needs_only_numpy():
    wheel = built("*.whl")
    assert sys.platform != "linux" or "manylinux_2_17" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        (metadata,) = (email.message_from_bytes(archive.read(name)) for name in names if name.endswith("/METADATA"))
    assert [it for it in metadata.get_all("Requires-Dist") if "extra ==" not in it] == ["numpy>=2"]
    assert {"cc", "cuda", "dask", "mpi"} <= set(metadata.get_all("Provides-Extra"))
    sources = run("git", "ls-files", cwd=ROOT / "python").split()
    assert {"fusewise/py.typed", *sources} <= set(names)
    assert sum(name.endswith(("/LICENSE-MIT", "/LICENSE-APACHE")) for name in names) == 2
    assert sum(name.endswith((".so", ".pyd")) for name in names) == 1


def test_the_wheel_runs_the_demo_with_no_rust_and_no_c_compiler(fresh):
    fresh.install(built("*.whl"), PATH=str(fresh.bin))
    installed = {line.partition("==")[0] for line in fresh.run("pip", "list", "--format=freeze").splitlines()}
    assert installed - {"pip", "setuptools"} == {"fusewise", "numpy"}
    printed = fresh.run("python", shutil.copy(ROOT / "examples" / "demo.py", fresh.home))
    assert "Largest difference between the results: 0\n" in printed
    assert fresh.run("python", "-W", "ignore", "-c", JOB).split() == ["0", "0"]
    assert "run" in fresh.run("fusewise", "--help")


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="it needs Debian's qemu-user")
def test_the_wheel_runs_on_a_cpu_without_avx(fresh):
    fresh.install(built("*.whl"))
    emulated = ["qemu-x86_64", "-cpu", "Nehalem", fresh.bin / "python", "-c", JOB]
    assert run(*emulated, cwd=fresh.home, env={"PATH": os.environ["PATH"], "HOME": fresh.home}).split() == ["1", "1"]


def test_the_cc_extra_compiles_kernels(fresh):
    fresh.install(f"{built('*.whl')}[cc]", PATH=str(fresh.bin))
    assert fresh.run("python", "-c", JOB).split() == ["1", "1"]
    assert fresh.run("python", "-c", JOB).split() == ["0", "1"]
    assert not (fresh.home / ".cache" / "zig").exists()


def test_the_source_distribution_builds(fresh):
    fresh.install(built("*.tar.gz"), **CHEAP_BUILD)
    assert fresh.run("python", "-W", "ignore", "-c", JOB).split() == ["0", "0"]


def test_pip_installs_from_a_git_url(fresh):
    fresh.install(f"git+{ROOT.as_uri()}", **CHEAP_BUILD)
    assert fresh.run("python", "-W", "ignore", "-c", JOB).split() == ["0", "0"]


def test_cargo_takes_a_git_dependency(tmp_path):
    manifest = f"""
        [package]
        name = "user"
        edition = "2024"

        [dependencies]
        fusewise = {{ git = "{ROOT.as_uri()}" }}
    """
    (tmp_path / "Cargo.toml").write_text(textwrap.dedent(manifest))
    (tmp_path / "src").mkdir()
    example = re.search(r"```rust\n(.*?)```", (ROOT / "docs" / "install.md").read_text(), re.DOTALL)[1]
    (tmp_path / "src" / "main.rs").write_text(example)
    assert run("cargo", "run", "--release", "--quiet", cwd=tmp_path, env=os.environ | CHEAP_BUILD) == "[8, 12, 16]\n"
