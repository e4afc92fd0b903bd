"""`fusewise mri`, and the files that it writes."""

import os
import signal
import sys

import ismrmrd
import numpy
import pypulseq as pp
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from processes import ROOT, run_python, run_script

from fusewise import _command, mri

SAMPLE = ROOT / "crates/mri/tests/mri/sample.seq"


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs it in this process and in an empty folder, and gives its status and what it printed as errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fusewise", "mri", *map(str, arguments)])
        return _command.main(), capfd.readouterr().err

    return run


def test_it_runs_with_no_files(tmp_path):
    child = run_python("-m", "fusewise", "mri", "epi", "-o", tmp_path / "out.npz")
    assert child.returncode == 0, child.stderr
    assert "% simulating" in child.stderr
    assert sorted(os.listdir(tmp_path)) == ["out.html", "out.npz"]
    saved, sequence = numpy.load(tmp_path / "out.npz"), mri.Sequence.epi()
    assert_array_equal(saved["signal"], mri.simulate(sequence, mri.Phantom.head_for(sequence)))
    assert_array_equal(saved["trajectory"], sequence.trajectory())
    assert (saved["version"], saved["images"].shape) == (1, (1, 64, 64))
    page = (tmp_path / "out.html").read_text()
    assert (page.count("data:image/png"), page.count("<svg")) == (3, 4)


def test_a_files_words_stay_text_on_the_page(command, tmp_path):
    (tmp_path / "odd.seq").write_text(SAMPLE.read_text().replace("Name sample", "Name <b>bold</b>"))
    (tmp_path / "spins.csv").write_text("z,<i>\n0.005,1\n")
    status, errors = command("odd.seq", "--phantom", "spins.csv", "-q", "-o", "out.npz")
    assert (status, errors.split(" is skipped")[0]) == (0, "fusewise mri: warning: spins.csv:1: '<i>'")
    page = (tmp_path / "out.html").read_text()
    assert "&lt;b&gt;bold" in page
    assert "<i>" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cut.seq -o out.npz", "cut.seq:19: block 1 uses RF event 1, but [RF] defines none; is the file truncated?"),
        ("epi --phantom bad.csv -o out.npz", "bad.csv:2: t2 is -1.0, but a relaxation time cannot be negative"),
        ("absent.seq -o out.npz", "absent.seq: No such file or directory"),
        ("epi --matrix 0 -o out.npz", "the matrix is 0"),
        ("epi -o out.txt", "cannot write out.txt: its name must end in .npz"),
        ("epi -o absent/out.npz", "cannot write absent/out.npz: its folder does not exist"),
        ("epi --phantom out.npz -o out.npz", "cannot write out.npz: it is also an input"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(command, tmp_path, arguments, message):
    (tmp_path / "cut.seq").write_text(SAMPLE.read_text().split("[RF]")[0])
    (tmp_path / "bad.csv").write_text("x,t2\n0,-1\n")
    (tmp_path / "out.npz").write_text("earlier")
    status, errors = command(*arguments.split())
    assert (status, errors.count("\n")) == (2, 1)
    assert errors.startswith(f"fusewise mri: {message}")
    assert (tmp_path / "out.npz").read_text() == "earlier"


def test_ismrmrd_is_looked_for_before_the_simulation(tmp_path):
    source = "import sys; sys.modules['ismrmrd'] = None; from fusewise._command import main; sys.exit(main())"
    child = run_python("-c", source, "mri", "-o", tmp_path / "out.h5")
    assert (child.returncode, child.stderr.count("\n")) == (2, 1)
    assert "install 'fusewise[ismrmrd]'" in child.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=lambda it: it.name)
def test_a_run_that_is_stopped_as_it_writes_leaves_the_earlier_file(tmp_path, stop):
    (tmp_path / "out.npz").write_text("earlier")
    source = f"""if True:
        import signal, sys, numpy
        from fusewise._command import main
        def savez(file, **arrays):
            file.write(bytes(100_000))
            signal.raise_signal({stop.value})
        numpy.savez = savez
        sys.exit(main())"""
    child = run_python("-c", source, "mri", SAMPLE, "-o", tmp_path / "out.npz")
    assert child.returncode == (130 if stop == signal.SIGINT else -stop)
    assert (tmp_path / "out.npz").read_text() == "earlier"
    assert stop == signal.SIGKILL or os.listdir(tmp_path) == ["out.npz"]


def test_writing_ismrmrd_leaves_the_filters_of_warnings_alone(tmp_path):
    script = f"""
        import warnings
        result, filters = np.mri.run(np.mri.Sequence.epi(matrix=2), np.mri.Phantom()), list(warnings.filters)
        result.save({str(tmp_path / "out.h5")!r})
        print(warnings.filters == filters)
    """
    assert run_script(script) == "True\n"


def read_ismrmrd(path):
    with ismrmrd.Dataset(str(path), create_if_needed=False) as dataset:
        header = ismrmrd.xsd.CreateFromDocument(dataset.read_xml_header())
        return header.encoding[0], [dataset.read_acquisition(it) for it in range(dataset.number_of_acquisitions())]


def test_ismrmrd_holds_the_signal_and_the_trajectory(command, tmp_path):
    (tmp_path / "spins.csv").write_text("x,y\n0.01,0.02\n")
    assert command("spiral", "--phantom", "spins.csv", "-qo", "out.h5") == (0, "")
    encoding, acquisitions = read_ismrmrd(tmp_path / "out.h5")
    result = mri.run(mri.Sequence.spiral(), tmp_path / "spins.csv")
    assert (encoding.trajectory.value, encoding.reconSpace.matrixSize.x) == ("other", 96)
    assert [(it.idx.kspace_encode_step_1, it.sample_time_us) for it in acquisitions] == [(shot, 5) for shot in range(8)]
    assert_allclose(numpy.concatenate([it.data[0] for it in acquisitions]), result.signal, atol=1e-6)
    assert_allclose(
        numpy.concatenate([it.traj for it in acquisitions]), result.trajectory[:, :2] * 0.24 / 96, atol=1e-6
    )
    assert acquisitions[-1].is_flag_set(ismrmrd.ACQ_LAST_IN_MEASUREMENT)


def test_cartesian_ismrmrd_gives_the_image_by_its_line_numbers(tmp_path):
    sequence, readout = pp.Sequence(), pp.make_trapezoid("x", flat_area=8 / 0.16, flat_time=8e-4)
    for line in (0, 1, -1, 2, -2, 3, -3, -4):
        sequence.add_block(pp.make_block_pulse(numpy.pi / 2, duration=1e-4))
        encode = pp.make_trapezoid("y", area=line / 0.16, duration=1e-3)
        sequence.add_block(pp.make_trapezoid("x", area=-readout.area / 2, duration=1e-3), encode)
        sequence.add_block(readout, pp.make_adc(8, duration=8e-4, delay=readout.rise_time))
        sequence.add_block(pp.make_delay(1.0))
    mri.run(sequence, mri.Phantom(x=0.04, y=-0.02, t1=0.05, t2=0.05)).save(tmp_path / "out.mrd")
    encoding, acquisitions = read_ismrmrd(tmp_path / "out.mrd")
    assert (encoding.trajectory.value, encoding.encodedSpace.fieldOfView_mm.x) == ("cartesian", pytest.approx(160))
    lines = {it.idx.kspace_encode_step_1: it.data[0] for it in acquisitions}
    image = abs(numpy.fft.fftshift(numpy.fft.ifft2([lines[line] for line in range(8)])))
    assert (divmod(image.argmax(), 8), image.max()) == ((4 - 1, 4 + 2), pytest.approx(1, abs=0.05))


@pytest.mark.parametrize(("samples", "lengths"), [(0, []), (70_000, [65_535, 4_465])])
def test_ismrmrd_takes_readouts_of_any_length(tmp_path, samples, lengths):
    sequence = pp.Sequence()
    sequence.add_block(pp.make_adc(samples, dwell=1e-6) if samples else pp.make_delay(1e-3))
    mri.run(sequence, mri.Phantom()).save(tmp_path / "out.h5")
    assert [it.number_of_samples for it in read_ismrmrd(tmp_path / "out.h5")[1]] == lengths
