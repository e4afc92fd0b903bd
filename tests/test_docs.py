"""The manual says what the code does."""

import json
import os
import re
import sys
import warnings

import numpy
import pytest
from processes import ROOT, run_python
from samples import LARGE

import fusewise as np
from tools import list_functions

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def native_names(page):
    """The first two columns. The third also changes whenever NumPy gains a function."""
    return [line.split("|")[1:3] if line.startswith("|") else line for line in page.splitlines()]


def test_the_table_of_functions_is_current():
    assert native_names(list_functions.PAGE.read_text()) == native_names(list_functions.page()), "run `make docs`"


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda it: it.name)
def test_the_python_examples_run(page, tmp_path):
    """A page's examples are one script, run in an empty directory."""
    script = tmp_path / "page.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)))
    child = run_python(script, cwd=tmp_path, PYTHONPATH=os.pathsep.join([*sys.path, str(ROOT)]))
    assert child.returncode == 0, child.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[.*?\]\((docs/\w+\.md)\)", (ROOT / "README.md").read_text(), re.MULTILINE))
    assert listed == {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}


def test_contributing_lists_every_longer_test():
    targets = re.search(r"^# Longer tests.\n\.PHONY: (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]
    listed = re.findall(r"^\| `make ([\w-]+)", (ROOT / "CONTRIBUTING.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(targets.split())


def test_fused_work_gives_no_warning_but_raises_on_request():
    zeros = np.zeros(LARGE)
    with warnings.catch_warnings(action="error"):
        assert np.isinf(1 / zeros).all()
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        1 / zeros


def test_a_lazy_scalar_needs_float_before_json():
    total = np.ones(LARGE).sum()
    assert isinstance(total, float)
    with pytest.raises(TypeError):
        json.dumps(total)
    assert json.dumps(float(total)) == json.dumps(numpy.float64(LARGE))
