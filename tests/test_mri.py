"""`fusewise.mri` from Python: phantoms, sequences beside PyPulseq's reading of them, and images."""

import copy
import io
import pickle
import warnings
import zipfile

import numpy
import pypulseq as pp
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from processes import ROOT, run_script
from scipy import ndimage

import fusewise
from fusewise import mri

SAMPLE = ROOT / "crates/mri/tests/mri/sample.seq"
PUBLIC = sorted((ROOT.parent / "shared/mri/sequences").glob("*.seq"))

needs_public_files = pytest.mark.skipif(not PUBLIC, reason="../shared/mri/sequences is absent")


def public(part):
    return next(path for path in PUBLIC if part in path.name)


def quietly(function, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments)


def error_of(found, expected):
    return numpy.linalg.norm(found - expected) / numpy.linalg.norm(expected)


def test_the_module_is_imported_only_when_it_is_used():
    assert run_script("import sys; print('fusewise.mri' in sys.modules, len(np.mri.Phantom()))") == "False 1\n"


def test_a_phantom_broadcasts_flattens_and_slices():
    x, y = numpy.ogrid[:2, :3]
    phantom = mri.Phantom(x=x, y=fusewise.array(y), t2=0.1)
    assert_array_equal([phantom.x, phantom.y], [[0, 0, 0, 1, 1, 1], [0, 1, 2, 0, 1, 2]])
    assert_array_equal(
        list(phantom[4:].replace(z=[7, 8]).columns().values()),
        [[1, 1], [1, 2], [7, 8], [1, 1], [numpy.inf] * 2, [0.1] * 2, [0, 0]],
    )
    assert (len(phantom[phantom.y > 0]), len(phantom[:0]), len(phantom[-1])) == (4, 0, 1)
    with pytest.raises(ValueError, match="read-only"):
        phantom.t2[0] = -1


@pytest.mark.parametrize(
    ("properties", "error", "message"),
    [
        ({"t2": [0.1, -0.1]}, ValueError, "spin 1: t2 is -0.1"),
        ({"x": [0, 1], "t1": [1, 2, 3]}, ValueError, r"x has shape \(2,\), t1 has shape \(3,\)"),
        ({"x": numpy.zeros(3), "y": numpy.zeros((3, 1))}, ValueError, "flatten the columns"),
        ({"density": 1j}, TypeError, "density must hold real numbers"),
        ({"z": numpy.nan}, ValueError, "z is NaN"),
    ],
)
def test_a_bad_phantom_is_refused(properties, error, message):
    with pytest.raises(error, match=message):
        mri.Phantom(**properties)


def test_a_phantom_is_the_same_from_csv_and_npz(tmp_path):
    head = mri.Phantom.head(12)
    columns = head.columns()
    numpy.savetxt(tmp_path / "head.txt", numpy.column_stack(list(columns.values())), header=" ".join(columns))
    numpy.savez_compressed(tmp_path / "head.npz", **{name.upper(): it.astype(">f8") for name, it in columns.items()})
    for name in ("head.txt", "head.npz"):
        assert_array_equal(list(mri.Phantom.read(tmp_path / name).columns().values()), list(columns.values()))
    numpy.savez(tmp_path / "other.npz", x_mm=[[1, 2]], t1=2, notes=numpy.array([{}]))
    with pytest.warns(UserWarning, match="other.npz: 'notes' is skipped") as caught:
        assert_array_equal(mri.Phantom.read(tmp_path / "other.npz").x, [0.001, 0.002])
    assert caught[0].filename == __file__


def test_a_bad_archive_is_refused_by_name(tmp_path):
    path, column = tmp_path / "bad.npz", numpy.zeros((20_000, 1))
    for arrays, message in [
        ({"t2": [1, -1]}, "spin 1: t2 is -1.0"),
        ({"x": numpy.array([{}])}, "x cannot be read"),
        ({"arr_0": [1]}, "nothing in it is named one of x, y"),
        ({"x": column, "y": column.T}, "the properties broadcast past the limit"),
    ]:
        numpy.savez(path, **arrays)
        with pytest.raises(ValueError, match=f"bad.npz: {message}"):
            mri.Phantom.read(path)
    header = io.BytesIO()
    numpy.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**14,)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(ValueError, match=r"bad\.npz: x cannot be read"):
        mri.Phantom.read(path)
    with pytest.raises(FileNotFoundError):
        mri.Phantom.read(tmp_path / "absent.csv")


def test_a_damaged_archive_is_refused_or_unchanged(tmp_path):
    path, rng = tmp_path / "bad.npz", numpy.random.default_rng(1)
    numpy.savez_compressed(path, x=[1.0, 2.0])
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + rng.bytes(1) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert_array_equal(quietly(mri.Phantom.read, path).x, [1, 2])
            except ValueError as error:
                assert str(error).startswith(f"{path}: ")


def test_sequences_phantoms_and_results_survive_pickling():
    result = mri.run(SAMPLE, mri.Phantom(x=[0, 0.01], z=0.005, t2=0.05))
    copied = pickle.loads(pickle.dumps(result))
    assert abs(result.signal).min() > 0.01
    assert_array_equal(mri.simulate(copied.sequence, copy.deepcopy(copied.phantom)), result.signal)
    assert_array_equal(copied.magnetisation, result.magnetisation)
    for original in (result, result.phantom):
        restore, (_, *fields) = original.__reduce__()
        with pytest.raises(ValueError, match="stored in format 2"):
            restore(2, *fields)


def pypulseq_echo():
    """Each kind of event, with a slice 6 mm from the centre."""
    system = pp.Opts(max_grad=30, grad_unit="mT/m", max_slew=120, slew_unit="T/m/s", B0=3)
    sequence = pp.Sequence(system)
    fat = pp.make_gauss_pulse(1.9, duration=2e-3, dwell=1e-5, freq_ppm=-3.45, use="saturation")
    rf, select, rephase = pp.make_sinc_pulse(
        1.5, duration=1e-3, slice_thickness=5e-3, return_gz=True, system=system, use="excitation"
    )
    rf.freq_offset = select.amplitude * 6e-3
    wave = 1e5 * numpy.sin(numpy.pi * (numpy.arange(40) + 0.5) / 40)
    ramps = pp.make_extended_trapezoid("y", times=numpy.array([0, 1e-4, 3e-4]), amplitudes=numpy.array([0, 2e5, 0]))
    readout = pp.make_trapezoid("x", flat_area=100, flat_time=6.4e-4, system=system)
    sequence.add_block(fat)
    sequence.add_block(rf, select)
    sequence.add_block(rephase, pp.make_arbitrary_grad("x", wave, first=0, last=0), ramps)
    sequence.add_block(pp.make_block_pulse(numpy.pi, duration=2e-4, phase_offset=1.0, use="refocusing"))
    sequence.add_block(pp.make_delay(1e-3))
    sequence.add_block(
        readout, pp.make_adc(32, duration=6.4e-4, delay=readout.rise_time, freq_offset=50, phase_offset=0.5)
    )
    sequence.set_definition("B0", 3.0)
    return sequence


def test_a_pypulseq_sequence_is_its_file(tmp_path):
    sequence = pypulseq_echo()
    sequence.write(tmp_path / "echo.seq")
    phantom = mri.Phantom(x=0.01, y=-0.02, z=numpy.linspace(0, 0.012, 25), t1=0.5, t2=0.05, off_resonance=-300)
    result = mri.run(sequence, phantom)
    assert error_of(mri.simulate(tmp_path / "echo.seq", phantom), result.signal) < 1e-3
    assert_allclose(result.trajectory, sequence.calculate_kspace()[0].T, atol=1e-3)
    assert_allclose(result.times, sequence.adc_times()[0], atol=1e-12)


def test_a_frequency_offset_moves_the_slice_up_the_gradient():
    sequence, z = pp.Sequence(), numpy.linspace(-0.01, 0.01, 41)
    for block in (2, 3):
        sequence.add_block(pypulseq_echo().get_block(block))
    profile = abs(mri.run(sequence, mri.Phantom(z=z)).mxy)
    assert z @ profile / profile.sum() == pytest.approx(0.006, abs=3e-4)


def test_a_block_may_end_at_the_last_sample_of_a_coarse_pulse(tmp_path):
    whole, short = pp.Sequence(), pp.Sequence()
    whole.add_block(pp.make_gauss_pulse(1.0, duration=2e-3, dwell=2e-5, freq_offset=2000))
    short.add_block(whole.get_block(1).rf)
    short.add_block(pp.make_delay(1e-5))
    short.write(tmp_path / "short.seq")
    spins, read = mri.Phantom(off_resonance=[12_000, 13_000]), mri.Sequence.read(tmp_path / "short.seq")
    for sequence in (mri.Sequence.from_pypulseq(short), read, pickle.loads(pickle.dumps(read))):
        assert sequence.duration == 2e-3
        assert_allclose(mri.run(sequence, spins).mxy, mri.run(whole, spins).mxy, atol=1e-3)
    short.block_durations[1] -= 1e-5
    with pytest.raises(ValueError, match=r"it lasts 1\.98 ms, but its events take 2 ms"):
        mri.Sequence.from_pypulseq(short)


def test_a_pypulseq_label_is_skipped_with_a_warning():
    sequence = pp.Sequence()
    sequence.add_block(pp.make_label("LIN", "SET", 1), pp.make_adc(4, dwell=1e-5))
    with pytest.warns(UserWarning, match="label extensions are not simulated"):
        assert len(mri.simulate(sequence, mri.Phantom())) == 4


def test_progress_is_reported_and_may_stop_the_run():
    sequence, phantom, shares = mri.Sequence.epi(matrix=8), mri.Phantom.head(8), []
    assert mri.simulate(sequence, phantom, dtype="float32", progress=shares.append).dtype == numpy.complex64
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        mri.simulate(sequence, phantom, progress=lambda _: 1 / 0)


def likeness(result, echo_time):
    """The least correlation of a slice's image with the phantom, as it has decayed by then."""
    _, sides, matrix = result._frame.geometry()
    edges = [
        (numpy.arange(count + 1) - count // 2 - 0.5) * side / count for side, count in zip(sides, matrix, strict=True)
    ]
    phantom = result.phantom
    weights = phantom.density * numpy.exp(-echo_time / phantom.t2)
    expected = numpy.histogram2d(phantom.y, phantom.x, edges[::-1], weights=weights)[0]
    # Spins fall unevenly into pixels.
    blurred = [ndimage.gaussian_filter(abs(image), 1).ravel() for image in (expected, *result.images)]
    return numpy.corrcoef(blurred)[0, 1:].min()


def echo_time(result):
    """From the start of the last strong pulse before the centre of k-space."""
    steps = result.sequence.steps()
    ends, centre = (
        steps["duration"].cumsum(),
        result.times[numpy.linalg.norm(result.trajectory[:, :2], axis=1).argmin()],
    )
    return centre - ends[(steps["b1"] != 0) & (ends < centre)][-1]


def assert_looks_like_the_head(sequence, least):
    result = mri.run(sequence, mri.Phantom.head_for(sequence), dtype="float32")
    found = likeness(result, echo_time(result))
    assert found > least
    # The head is nearly symmetric, and a mirrored image must still do worse.
    for axis in "xy":
        mirrored = result.phantom.replace(**{axis: -result.phantom.columns()[axis]})
        assert likeness(mri.Result(sequence, mirrored, result.signal, result.mxy, result.mz), echo_time(result)) < found


@pytest.mark.parametrize("sequence", [mri.Sequence.epi(), mri.Sequence.spiral(matrix=64)], ids=lambda it: it.name)
def test_our_sequences_image_the_head(sequence):
    assert_looks_like_the_head(sequence, 0.98)


@needs_public_files
@pytest.mark.parametrize("name", ["100x100", "1.4.1_epi", "spiral"])
def test_public_sequences_image_the_head(name):
    assert_looks_like_the_head(mri.Sequence.read(public(name)), 0.9)


@needs_public_files
def test_a_public_sequence_of_three_slices_images_each_of_them():
    """Its 90 degree pulses are 5.6 ms apart, so the tissue must recover at once."""
    sequence, head = mri.Sequence.read(public("mprage150")), mri.Phantom.head(25)
    across, slices = ({name: it[None] for name, it in head.columns().items()}, [[-0.005], [0], [0.005]])
    phantom = mri.Phantom(**across | {"z": slices, "t1": 1e-3, "t2": 1e-3})
    result = mri.run(sequence, phantom)
    assert len(result.images) == 3
    assert likeness(result, 0) > 0.97


def test_the_head_is_spread_across_a_spoiler():
    sequence, readout = pp.Sequence(), pp.make_trapezoid("x", flat_area=24 / 0.24, flat_time=1.2e-3)
    for line in range(-40, 12):
        phase = numpy.radians(117 * line * (line + 1) / 2 % 360)
        encode = pp.make_trapezoid("y", area=max(line, -12) / 0.24, duration=1e-3)
        adc = pp.make_adc(24, duration=1.2e-3, delay=readout.rise_time, phase_offset=phase)
        sequence.add_block(pp.make_block_pulse(0.17, duration=1e-4, phase_offset=phase))
        sequence.add_block(pp.make_trapezoid("x", area=-readout.area / 2, duration=1e-3), encode)
        sequence.add_block(readout, *[adc] * (line >= -12))
        sequence.add_block(pp.scale_grad(encode, -1), pp.make_trapezoid("z", area=1000), pp.make_delay(8e-3))
    spread = mri.Phantom.head_for(sequence)
    found, flat = (likeness(mri.run(sequence, it), 0.002) for it in (spread, spread.replace(z=0)))
    assert found > 0.97
    assert flat < found - 0.05


def test_a_head_that_would_take_too_long_has_fewer_points_across_a_spoiler_and_says_so():
    sequence, pulse = pp.Sequence(), pp.make_sinc_pulse(0.2, duration=0.1)
    across, spoiler = pp.make_trapezoid("x", area=1000, duration=2e-3), pp.make_trapezoid("z", area=1000)
    for _ in range(2):
        sequence.add_block(pulse)
        sequence.add_block(across, pp.make_trapezoid("y", area=1000, duration=2e-3), pp.make_adc(8, duration=2e-3))
        sequence.add_block(pp.scale_grad(across, -1), pp.make_trapezoid("y", area=-1000, duration=2e-3), spoiler)
    sequence.set_definition("FOV", [0.15, 0.15, 0.005])
    with pytest.warns(UserWarning, match="the head has 3 of the 40 points"):
        assert_allclose(numpy.unique(mri.Phantom.head_for(sequence).z.round(9)), [-1 / 3000, 0, 1 / 3000], atol=1e-9)


def test_a_sequence_with_no_image_says_so():
    result = mri.run(mri.Sequence.slice_selection(), mri.Phantom())
    assert result.images is None
    assert_allclose(result.signal, [1j], atol=1e-9)
    with pytest.raises(ValueError, match="encodes no image"):
        mri.reconstruct(result.sequence, result.signal)
    with pytest.raises(ValueError, match="has 3 samples, but the sequence takes 16"):
        mri.reconstruct(mri.Sequence.epi(matrix=4), [1, 2, 3])


def test_an_image_can_be_framed_otherwise():
    result = mri.run(mri.Sequence.epi(matrix=16), mri.Phantom(x=0.03, y=-0.06))
    image = abs(result.framed(field_of_view=(0.12, 0.24), matrix=(24, 8)).images[0])
    assert (image.shape, divmod(image.argmax(), 24)) == ((8, 24), (4 - 2, 12 + 6))
    with pytest.raises(ValueError, match=r"field_of_view is \(0.24, 0.24, 0.005\), but must be one figure or"):
        mri.reconstruct(result.sequence, result.signal, field_of_view=result.sequence.field_of_view)


@needs_public_files
@pytest.mark.parametrize("path", PUBLIC, ids=lambda it: it.stem)
def test_every_public_file_simulates(path):
    sequence = quietly(mri.Sequence.read, path)
    result = mri.run(sequence, mri.Phantom(x=0.01, z=numpy.linspace(-0.008, 0.008, 17)))
    assert result.signal.shape == (sequence.samples,)
    assert_allclose(numpy.linalg.norm(result.magnetisation, axis=1), 1, atol=1e-9)
    if sequence.samples and sequence.steps()["b1"].any():
        assert abs(result.signal).max() > 0.1


@needs_public_files
@pytest.mark.parametrize("name", ["1.2.0_fid", "1.3.1_epi", "spiral", "epi_rs", "mprage142", "write_gre", "write_tse"])
def test_pypulseq_reads_public_files_as_we_do(name):
    theirs = pp.Sequence()
    quietly(theirs.read, str(public(name)))
    ours, converted = quietly(mri.Sequence.read, public(name)), quietly(mri.Sequence.from_pypulseq, theirs)
    assert_allclose(ours.trajectory(), quietly(theirs.calculate_kspace)[0].T, atol=0.02)
    phantom = mri.Phantom(x=0.01, y=0.02, z=numpy.linspace(-0.008, 0.008, 17), t1=1, t2=0.1)
    assert error_of(mri.simulate(converted, phantom), mri.simulate(ours, phantom)) < 1e-3


@needs_public_files
def test_four_versions_of_one_public_sequence_agree():
    oldest, *later, newest = (mri.Sequence.read(public(f"mprage{version}")) for version in (120, 131, 142, 150))
    for sequence in later:
        assert sequence.duration == newest.duration
        assert_allclose(sequence.trajectory(), newest.trajectory(), atol=0.2)
    # The 1.2 file has each pulse's dead time both as a delay and as samples, which plays it 100 us late.
    assert_allclose(oldest.trajectory(), newest.trajectory() - [0, 0, 26.6], atol=0.2)
