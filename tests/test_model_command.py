"""`fusewise model` and `fusewise.model` give the same answers, and refuse bad input clearly."""

import csv
import io
import re
import shlex
import tomllib

import pytest
from processes import ROOT, run_python

import fusewise as np
from fusewise import model

PRODUCT = {"m": 4096, "n": 4096, "k": 4096}
FILTER = {"out_w": 1024, "out_h": 1024, "filter_w": 7, "filter_h": 7, "threads_x": 32}
SHAPES = [(m, n, k) for m in (64, 900, 4000) for n in (16, 500, 3000) for k in (128, 2048)]
MANUAL = (ROOT / "docs" / "model.md").read_text()


def command(*arguments):
    return run_python("-m", "fusewise", "model", *map(str, arguments))


def printed(*arguments):
    child = command(*arguments)
    assert child.returncode == 0, child.stderr
    return child.stdout


def flags(problem):
    return [part for name, value in problem.items() for part in ("--" + name.replace("_", "-"), value)]


@pytest.fixture
def measured(tmp_path):
    """An RTX 3090 that runs at 1,400 MHz."""
    slow = model.hardware("rtx_3090").replace(clock_mhz=1400)
    rows = [f"rtx_3090,{m},{n},{k},{model.predict(hardware=slow, m=m, n=n, k=k).seconds * 1e3}" for m, n, k in SHAPES]
    path = tmp_path / "measured.csv"
    path.write_text("\n".join(["gpu,m,n,k,time_ms", *rows]))
    return path


def test_a_prediction_says_how_long_and_why():
    prediction = model.predict(hardware="h100", **PRODUCT)
    assert prediction.flops == 2 * 4096**3
    assert prediction.flops / 67e12 < prediction.seconds < prediction.flops / 30e12
    assert prediction.bound == max(prediction.limits, key=prediction.limits.get)
    assert prediction.intensity == pytest.approx(prediction.flops / prediction.traffic["DRAM"])
    assert str(prediction) in printed("predict", "--hardware", "H100", *flags(PRODUCT))


def test_a_table_is_printed_back_with_fitted_times_for_known_and_new_cards(measured, tmp_path):
    cards, cases = tmp_path / "cards.csv", tmp_path / "cases.csv"
    cards.write_text("gpu;architecture;sm_count;clock_mhz;l2_kib;dram_nominal_gb_per_s\nnew;ada;40;2000;32768;500,5\n")
    cases.write_text("gpu,m,n,k,time_ms\nrtx_3090,4096,4096,4096,unread\nnew,4096,4096,4096,\n")
    rows = list(csv.DictReader(io.StringIO(printed("predict", cases, "--hardware", cards, "--fit", measured))))
    assert [row["time_ms"] for row in rows] == ["unread", ""]
    times = [float(row["predicted_ms"]) / 1e3 for row in rows]
    assert times == pytest.approx(
        [row.seconds for row in model.predict_table(cases, hardware=cards, fit=measured)], 1e-5
    )
    slow = model.hardware("rtx_3090").replace(clock_mhz=1400)
    assert times[0] == pytest.approx(model.predict(hardware=slow, **PRODUCT).seconds, 0.04)


def test_tuning_lists_the_tiles_that_a_prediction_picks():
    tilings = model.tune(hardware="t4", top=3, **FILTER)
    assert len(tilings) == 3
    assert tilings[0] == model.predict(hardware="t4", **FILTER)
    first = printed("tune", "--gpu", "t4", "--top", 3, *flags(FILTER)).splitlines()[-3].split()
    assert first[: len(tilings[0].tiles)] == [str(value) for value in tilings[0].tiles.values()]


def test_a_sensitivity_is_what_an_edited_card_gives():
    found = model.sensitivity(hardware="titan_v", **PRODUCT)
    lever = next(lever for lever in found.levers if lever.key == "sm_count")
    doubled = model.predict(hardware=model.hardware("titan_v").replace(sm_count=160), **PRODUCT)
    assert lever.speedup == pytest.approx(found.baseline.seconds / doubled.seconds, 1e-4)
    assert str(found) in printed("sensitivity", "--hardware", "titan_v", *flags(PRODUCT))


def test_validation_and_the_report_show_the_held_out_error(measured, tmp_path):
    (score,) = model.validate(measured)
    assert (score.hardware, score.rows) == ("rtx_3090", len(SHAPES))
    assert score.error < score.data_sheet_error < score.roofline_error
    assert re.search(rf"rtx_3090 +fp32 +{len(SHAPES)} +{100 * score.error:.1f} ", printed("validate", measured))
    printed("report", measured, "-o", tmp_path / "report.html")
    assert "Error against problem size" in (tmp_path / "report.html").read_text()


def test_a_printed_hardware_file_is_toml_and_can_be_edited(tmp_path):
    text = printed("hardware", "a100")
    assert tomllib.loads(text) == model.hardware("a100").figures
    (tmp_path / "half.toml").write_text(text.replace("sm_count = 108", "sm_count = 54"))
    whole, half = (model.predict(hardware=card, **PRODUCT).seconds for card in ("a100", tmp_path / "half.toml"))
    assert half / whole == pytest.approx(2, 0.1)
    assert np.explain(np.ones(10**6) + 1, hardware=model.hardware("a100")).predicted_seconds > 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["predict", "--hardware", "h1000", "--m", 1], 'unknown hardware "h1000"'),
        (["predict", "--hardware", "t4", "--m", -1, "--n", 1, "--k", 1], 'm is "-1"'),
        (["predict", "absent.csv"], "absent.csv: No such file"),
        (["predict", "absent.csv", "--m", 1], "give m as one of its columns"),
        (["tune", "--hardware", "t4", "--family", "library-product", *flags(PRODUCT)], "no tiles to tune"),
        (["validate", "README.md"], "README.md"),
        (["predict", "--depth", 1], "--depth"),
    ],
)
def test_bad_input_gets_a_message_and_no_output(arguments, complaint):
    child = command(*arguments)
    assert (child.returncode, child.stdout) == (2, "")
    assert complaint in child.stderr


def test_bad_input_raises_a_value_error():
    with pytest.raises(ValueError, match="sm_count is 0, which is impossible"):
        model.hardware("t4").replace(sm_count=0)
    with pytest.raises(ValueError, match="has no depth"):
        model.predict(hardware="t4", depth=1, **PRODUCT)


def test_a_star_import_does_not_bring_the_name_model():
    assert "model" not in np.__all__


@pytest.mark.parametrize("line", re.findall(r"^fusewise model ((?:predict|tune|sensitivity) --[^#\n]*)", MANUAL, re.M))
def test_the_manuals_commands_run(line):
    assert "bound" in printed(*shlex.split(line))


def test_this_machines_kernels_are_timed_scored_and_predicted(tmp_path):
    printed("measure", tmp_path)
    scores = model.validate(tmp_path)
    assert {(score.hardware, score.family) for score in scores} == {
        ("host", "cpu-product"),
        ("host", "cpu-convolution"),
    }
    assert all(score.first_pick >= 1 for score in scores)
    tiles = model.tune(m=500, n=400, k=300, top=1, fit=tmp_path)[0].tiles
    assert {"tile_m", "tile_n", "tile_k"} <= set(tiles)


def test_calibration_shows_its_progress_and_becomes_the_host(tmp_path):
    child = run_python("-m", "fusewise", "calibrate", FUSEWISE_CACHE_DIR=tmp_path)
    assert child.returncode == 0, child.stderr
    assert len(re.findall(r"\d+% ", child.stderr)) > 2
    host = run_python("-m", "fusewise", "model", "hardware", "host", FUSEWISE_CACHE_DIR=tmp_path)
    saved = tomllib.loads((tmp_path / "hardware.toml").read_text())
    assert tomllib.loads(host.stdout)["dram_gb_per_s"] == saved["dram_gb_per_s"]
