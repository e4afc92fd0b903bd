"""The FUSEWISE_* variables, and `fusewise.settings`."""

import pytest
from processes import run_python, run_script

import fusewise as np

COMPUTE = """
    with np.settings(tier="native"):
        assert (np.arange(300_000) * 2 + 1).sum() == 300_000**2
    np.wait_for_compiles()
    print("native" if np.stats()["native_kernels"] else "interpreted")
"""


@pytest.mark.parametrize(
    ("variable", "value"),
    [("FUSEWISE_THREADS", "1"), ("FUSEWISE_THREADS", "9"), ("FUSEWISE_CC", "cc"), ("FUSEWISE_DEVICE", "cpu")],
)
def test_a_valid_variable_is_accepted(variable, value):
    assert run_script(COMPUTE, **{variable: value}) == "native\n"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("FUSEWISE_THREADS", "0"),
        ("FUSEWISE_THREADS", "-2"),
        ("FUSEWISE_THREADS", "many"),
        ("FUSEWISE_DEVICE", "abacus"),
        ("FUSEWISE_SPLIT", "sometimes"),
    ],
)
def test_a_bad_variable_is_named_in_an_ordinary_exception(variable, value):
    child = run_python("-c", "import fusewise as np; float(np.ones(300_000).sum())", **{variable: value})
    assert child.returncode == 1
    assert "panick" not in child.stderr
    message = child.stderr.strip().splitlines()[-1]
    assert variable in message
    assert value in message


def is_recorded():
    return np.explain(np.array([1.0, 2.0]) + 1).kernels > 0


def test_settings_hold_inside_the_block_and_are_restored_after_an_exception():
    assert not is_recorded()
    with np.settings(eager_elements=0):
        assert is_recorded()
    with pytest.raises(KeyError), np.settings(eager_elements=0):
        raise KeyError
    assert not is_recorded()


@pytest.mark.parametrize("settings", [{"threads": 0}, {"threads": -1}, {"tier": "fast"}, {"colour": "blue"}], ids=str)
def test_a_bad_setting_is_refused_and_changes_nothing(settings):
    with pytest.raises((ValueError, TypeError, OverflowError)), np.settings(eager_elements=0, **settings):
        pass
    assert not is_recorded()


def test_with_no_compiler_on_the_path_zig_compiles_the_kernels(tmp_path):
    source = """
        x = numpy.linspace(-9, 9, 50_000)
        with np.settings(tier="native"):
            ours = np.array(x)
            assert numpy.array_equal(np.floor(ours * 3) % 5 + ours.max(), numpy.floor(x * 3) % 5 + x.max())
        print(np.stats()["compiles"] > 0, np.stats()["native_kernels"] == np.stats()["kernels"])
    """
    assert run_script(source, PATH=tmp_path, FUSEWISE_CACHE_DIR=tmp_path).split() == ["True", "True"]
