"""Runs source text in a new interpreter, for behaviour that belongs to a whole process."""

import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# Only turns a hang into a failure: no test comes near it.
HANG_SECONDS = 300


def run_python(*arguments, cwd=ROOT, launcher=(), **variables):
    """The child shares the suite's kernel cache, and has no other FUSEWISE_* variable than those given."""
    # Starting a Dask cluster sets OMP_NUM_THREADS in this process too.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("FUSEWISE_", "OMP_"))}
    inherited["FUSEWISE_CACHE_DIR"] = os.environ["FUSEWISE_CACHE_DIR"]
    return subprocess.run(
        [*launcher, sys.executable, *arguments],
        cwd=cwd,
        env=inherited | {key: str(value) for key, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
        check=False,
    )


def run_script(source, **variables):
    """Runs `source` after the usual imports, requires it to succeed, and returns what it printed."""
    child = run_python("-c", f"import numpy\nimport fusewise as np\n{textwrap.dedent(source)}", **variables)
    assert child.returncode == 0, f"status {child.returncode}\n{child.stdout}{child.stderr}"
    return child.stdout


def impostor(folder, lines):
    """A value of FUSEWISE_CC that runs these lines of shell in the compiler's place."""
    (folder / "impostor").write_text(lines)
    return f"sh {folder / 'impostor'}"


def with_mounts(*commands):
    """A `launcher` that runs these commands first, among mounts that nothing else sees. They bind root too."""
    script = " && ".join(shlex.join(map(str, command)) for command in commands)
    shell = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    try:
        subprocess.run([*shell, script], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"this system allows no private mounts: {error}")
    return [*shell, f'{script} && exec "$@"', "sh"]
