"""The simulator's physics, against JEMRIS, an ODE solver and the formulas, on every schedule and back end."""

import math

import numpy
import pypulseq as pp
import pytest
from numpy.testing import assert_allclose
from processes import ROOT, run_script
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline
from scipy.linalg import expm
from soak import build_emulator

import fusewise as np
from benchmarks import mri_peers
from fusewise import mri

PUBLIC = ROOT.parent / "shared/mri"

ON_THE_CPU = pytest.mark.parametrize(
    "options",
    [{"schedule": "blocks"}, {"schedule": "blocks", "dtype": "float32"}, {"schedule": "tree"}],
    ids=["float64", "float32", "tree"],
)


def error_of(found, expected):
    return numpy.linalg.norm(found - expected) / numpy.linalg.norm(expected)


def tolerance(options, double):
    return max(double, 3e-5) if options.get("dtype") == "float32" else double


@pytest.fixture
def hard(tmp_path):
    """Makes a sequence from pulses of 1 us as (flip, phase), waits as microseconds, and readouts as [count, dwell]."""

    def write(*blocks):
        pulses = {pulse: n for n, pulse in enumerate({block for block in blocks if isinstance(block, tuple)}, 1)}
        readouts = {tuple(readout): n for n, readout in enumerate([it for it in blocks if isinstance(it, list)], 1)}

        def row(block):
            if isinstance(block, list):
                return f"{math.prod(block)} 0 0 0 0 {readouts[tuple(block)]} 0"
            return f"1 {pulses[block]} 0 0 0 0 0" if isinstance(block, tuple) else f"{block} 0 0 0 0 0 0"

        rasters = ["AdcRasterTime", "BlockDurationRaster", "GradientRasterTime", "RadiofrequencyRasterTime"]
        lines = ["[VERSION]", "major 1", "minor 4", "revision 1", "[DEFINITIONS]", *(f"{it} 1e-6" for it in rasters)]
        lines += ["[BLOCKS]", *(f"{n} {row(block)}" for n, block in enumerate(blocks, 1))]
        lines += [
            "[RF]",
            *(f"{n} {flip / math.tau * 1e6!r} 1 2 0 0 0 {phase!r}" for (flip, phase), n in pulses.items()),
        ]
        lines += ["[ADC]", *(f"{n} {count} {dwell * 1000} 0 0 0" for (count, dwell), n in readouts.items())]
        lines += ["[SHAPES]", "shape_id 1", "num_samples 1", "1", "", "shape_id 2", "num_samples 1", "0", ""]
        (tmp_path / "hard.seq").write_text("\n".join(lines) + "\n")
        return mri.Sequence.read(tmp_path / "hard.seq")

    return write


def tissue(count, **properties):
    random = numpy.random.default_rng(count)
    x, y, z, off_resonance = random.uniform(-1, 1, (4, count)) * [[0.1], [0.1], [0.004], [300]]
    density, t1, t2 = random.uniform(0.3, 1, (3, count)) * [[1], [1.5], [0.15]]
    return mri.Phantom(x=x, y=y, z=z, density=density, t1=t1, t2=t2, off_resonance=off_resonance).replace(**properties)


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="../shared/mri is absent")
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_signal_is_within_a_hundredth_of_jemris(dtype):
    phantom = mri.Phantom.read(PUBLIC / "sphere_phantom.csv")
    signal = mri.simulate(PUBLIC / "sequences/komamri_v1.2.1_epi_100x100_TE100_FOV230.seq", phantom, dtype=dtype)
    reference = numpy.loadtxt(PUBLIC / "sphere_epi_signal_jemris.csv", delimiter=",", skiprows=1)
    assert error_of(signal / len(phantom), reference[:, -2] + 1j * reference[:, -1]) < 0.01


@ON_THE_CPU
def test_free_decay_and_recovery_follow_their_formulas(hard, options):
    spins = tissue(5)
    result = mri.run(hard((math.pi / 2, 0.0), [500, 100], 20_000), spins, **options)
    since = result.times[:, None] - 0.5e-6
    decay = 1j * spins.density * numpy.exp(-since / spins.t2 - 1j * spins.off_resonance * since)
    assert error_of(result.signal, decay.sum(axis=1)) < 1e-4
    assert_allclose(result.mz, spins.density * -numpy.expm1(-0.07 / spins.t1), rtol=1e-4)


@ON_THE_CPU
def test_a_spin_echo_refocuses_and_decays_by_t2(hard, options):
    spins = tissue(40)
    sequence = hard((math.pi / 2, 0.0), 19_999, (math.pi, math.pi / 2), 19_999, [1, 1])
    echo = 1j * (spins.density * numpy.exp(-0.04 / spins.t2)).sum()
    assert_allclose(mri.simulate(sequence, spins, **options), [echo], rtol=1e-4)


@ON_THE_CPU
def test_steady_states_follow_their_formulas(hard, options):
    flip, e1, e2 = 0.6, math.exp(-0.005 / 0.2), math.exp(-0.005 / 0.05)
    balanced = hard(*[(flip, 0.0), [1, 4999], (flip, math.pi), [1, 4999]] * 300)
    signal = mri.simulate(balanced, mri.Phantom(t1=0.2, t2=0.05), **options)
    expected = math.sqrt(e2) * (1 - e1) * math.sin(flip) / (1 - (e1 - e2) * math.cos(flip) - e1 * e2)
    assert_allclose(signal[-2:], [1j * expected, -1j * expected], rtol=1e-4)
    # With T2 much shorter than the repetition, nothing is left to spoil.
    spoiled, e1 = hard(*[(flip, 0.0), [1, 2], 49_997] * 100), math.exp(-0.05 / 0.2)
    signal = mri.simulate(spoiled, mri.Phantom(t1=0.2, t2=0.004), **options)
    assert_allclose(abs(signal[-1]), (1 - e1) * math.sin(flip) / (1 - e1 * math.cos(flip)), rtol=1e-3)


def sinc_pulse(**offsets):
    return pp.make_sinc_pulse(2.0, duration=1e-3, slice_thickness=0.008, return_gz=True, apodization=0.4, **offsets)[:2]


def block_pulse(**offsets):
    slope = pp.make_trapezoid("z", amplitude=2e5, rise_time=3e-4, flat_time=2e-3)
    return pp.make_block_pulse(2.5, duration=2e-3, delay=1e-4, **offsets), slope


@pytest.mark.parametrize("make", [sinc_pulse, block_pulse])
def test_off_resonant_slice_selective_pulses_are_within_a_thousandth_of_an_ode_solver(make):
    rf, gz = make(freq_offset=700, phase_offset=0.8)
    sequence, spins = pp.Sequence(), tissue(9, z=numpy.linspace(-0.006, 0.009, 9), t2=numpy.linspace(0.005, 0.1, 9))
    sequence.add_block(rf, gz, pp.make_adc(20, dwell=4e-5, delay=2e-4, phase_offset=0.3))
    corners, envelope = (
        numpy.cumsum([0, gz.rise_time, gz.flat_time, gz.fall_time]) + gz.delay,
        CubicSpline(rf.t, rf.signal),
    )

    def slope(t, m, is_on):
        (mxy, mz), since = m.reshape(2, -1), t - rf.delay
        phase = rf.phase_offset + math.tau * rf.freq_offset * (2 * rf.center - since)
        w1 = is_on * math.tau * envelope(since) * numpy.exp(1j * phase)
        wz = math.tau * numpy.interp(t, corners, [0, gz.amplitude, gz.amplitude, 0]) * spins.z + spins.off_resonance
        turning = 1j * (w1 * mz - wz * mxy), -(numpy.conj(w1) * mxy).imag
        return numpy.concatenate([turning[0] - mxy / spins.t2, turning[1] + (spins.density - mz) / spins.t1])

    m, signal, times = numpy.concatenate([0j * spins.x, spins.density]), [], 2e-4 + 4e-5 * (numpy.arange(20) + 0.5)
    edges = [0, rf.delay, rf.delay + rf.shape_dur, corners[-1]]
    for start, end, is_on in zip(edges, edges[1:], [0, 1, 0], strict=False):
        solved = solve_ivp(slope, (start, end), m, "DOP853", args=[is_on], rtol=1e-8, atol=1e-10, dense_output=True)
        m = solved.y[:, -1]
        signal += [solved.sol(t)[:9].sum() * numpy.exp(-0.3j) for t in times if start < t <= end]
    for options in [{"schedule": "blocks"}, {"schedule": "blocks", "dtype": "float32"}, {"schedule": "tree"}]:
        result = mri.run(sequence, spins, **options)
        assert error_of(result.signal, numpy.array(signal)) < 1e-3
        assert error_of(result.mxy, m[:9]) < 1e-3 and error_of(result.mz, m[9:]) < 1e-3


@ON_THE_CPU
@pytest.mark.parametrize(("b1", "offset"), [(1250, 0), (2500, 0), (150, math.sqrt(2500**2 - 150**2)), (100, 300)])
def test_a_long_pulse_saturates_as_the_matrix_exponential_says(options, b1, offset):
    """Some of these fields turn a spin wholly or half round in the longest step that relaxation alone allows."""
    sequence, w1, wz = pp.Sequence(), math.tau * b1, math.tau * offset
    sequence.add_block(pp.make_block_pulse(w1 * 1.0, duration=1.0))
    rates = [[-1.0, wz, 0, 0], [-wz, -1.0, w1, 0], [0, -w1, -0.25, 0.25], [0, 0, 0, 0]]
    result = mri.run(sequence, mri.Phantom(t1=4.0, t2=1.0, off_resonance=wz), **options)
    assert_allclose(result.magnetisation[0], expm(rates)[:3] @ [0, 0, 1, 1], atol=3e-4)


def random_sequence(seed):
    """Pulses, ramps, flat tops and readouts that overlap in any way, so that every rule meets every other."""
    random, sequence = numpy.random.default_rng(seed), pp.Sequence()
    for _ in range(12):
        events = [pp.make_delay(1e-5 * random.integers(1, 300))]
        for axis in random.permutation(["x", "y", "z"])[: random.integers(4)]:
            times = {"rise_time": 2e-4, "flat_time": 1e-4 * random.integers(9)}
            events.append(pp.make_trapezoid(str(axis), amplitude=random.uniform(-8e5, 8e5), **times))
        if random.random() < 0.5:
            offsets = {"freq_offset": random.choice([0, 900]), "phase_offset": random.uniform(0, 6)}
            events.append(pp.make_gauss_pulse(random.uniform(0, 3), duration=random.choice([4e-5, 1e-4]), **offsets))
        if random.random() < 0.8:
            events.append(
                pp.make_adc(int(random.choice([4, 40, 400])), dwell=random.choice([2e-6, 1e-5]), phase_offset=1)
            )
        sequence.add_block(*events)
    return mri.Sequence.from_pypulseq(sequence)


def assert_plain_equations_agree(sequence, spins, **options):
    result, limit = mri.run(sequence, spins, **options), tolerance(options, 1e-11)
    expected = mri_peers.numpy_afresh(sequence.steps(), spins.columns(), numpy.float64)()
    for found, plain in zip((result.signal, result.mxy, result.mz), expected, strict=True):
        assert error_of(found, plain) < limit


@ON_THE_CPU
@pytest.mark.parametrize("seed", range(4))
def test_reusing_work_changes_nothing_but_rounding(options, seed):
    assert_plain_equations_agree(random_sequence(seed), tissue([1, 7, 300, 600][seed]), **options)


def test_threads_and_tiers_change_no_bit():
    sequence, results = random_sequence(1), set()
    for threads, tier in [(1, "interpreter"), (3, "native")]:
        with np.settings(threads=threads, tier=tier):
            results.add(mri.simulate(sequence, tissue(3000), dtype="float32").tobytes())
    assert len(results) == 1


def test_float32_does_not_drift_over_a_million_samples(hard):
    sequence, spin = hard((math.pi / 2, 0.0), [1_100_000, 10]), mri.Phantom(off_resonance=1234.567)
    result = mri.run(sequence, spin, dtype="float32", schedule="blocks")
    exact = 1j * numpy.exp(-1234.567j * (result.times - 1e-6 + 2e-6 / math.pi))
    assert abs(result.signal - exact).max() < 3e-5
    assert abs(mri.simulate(sequence, spin, schedule="blocks") - exact).max() < 1e-6


def test_float32_does_not_drift_over_many_pulses(hard):
    spins, shaped = tissue(20, t1=math.inf, t2=math.inf), pp.Sequence()
    shaped.add_block(pp.make_sinc_pulse(300.0, duration=0.2, time_bw_product=20))
    for sequence in [hard(*[(0.7, 0.0), 999] * 20_000), shaped]:
        single, double = (mri.run(sequence, spins, dtype=dtype, schedule="blocks") for dtype in ("float32", "float64"))
        assert_allclose(numpy.hypot(abs(double.mxy), double.mz), spins.density, rtol=1e-11)
        assert_allclose(numpy.hypot(abs(single.mxy), single.mz), spins.density, rtol=3e-5)
        assert error_of(single.magnetisation, double.magnetisation) < 3e-5


def test_the_schedule_is_chosen_by_predicted_time_and_may_be_forced():
    sequence = mri.Sequence.epi(matrix=256)
    with np.settings(device="cpu"):
        for spins, quickest in [(tissue(1), "tree"), (tissue(500), "blocks")]:
            plan = mri.explain(sequence, spins)
            times = {name: mri.explain(sequence, spins, schedule=name).predicted_seconds for name in ("blocks", "tree")}
            assert (plan.schedule, plan.devices, plan.predicted_seconds) == (quickest, ["cpu"], min(times.values()))
            assert all(f'"{name}"' in str(plan) for name in ("blocks", "threads", "tree"))
        with pytest.raises(ValueError, match="needs a device"):
            mri.simulate(sequence, tissue(1), schedule="threads")


@ON_THE_CPU
def test_no_spins_no_samples_and_extreme_times(hard, options):
    assert mri.simulate(hard((1.0, 0.0), [3, 10]), tissue(0), **options).tolist() == [0, 0, 0]
    result = mri.run(hard((math.pi / 2, 0.0), 5), mri.Phantom(t1=[math.inf, 1e-300], t2=[math.inf, 1e-300]), **options)
    assert len(result.signal) == 0
    assert_allclose([result.mxy, result.mz], [[1j, 0], [0, 1]], atol=1e-6)


def test_a_million_spins_by_ten_thousand_samples_stay_under_300_megabytes():
    script = """
        sequence = np.mri.Sequence.epi(matrix=100)
        x, y = numpy.random.default_rng(0).uniform(-0.1, 0.1, (2, 1_000_000))
        phantom = np.mri.Phantom(x=x, y=y, t1=1.0, t2=0.1)
        result = np.mri.run(sequence, phantom)
        status = dict(line.split(":", 1) for line in open("/proc/self/status"))
        last = np.mri.run(sequence, phantom[-3:], schedule="blocks")
        assert numpy.allclose(result.mxy[-3:], last.mxy, rtol=1e-9) and len(result.signal) == 10_000
        print(int(status["VmHWM"].split()[0]) * 1024)
    """
    assert int(run_script(script)) < 300e6


@pytest.mark.filterwarnings("error")
def test_devices_agree_alone_and_sharing_the_spins(devices):
    sequence, spins = random_sequence(1), tissue(700)
    for team in [devices[:1], devices, ["cpu", devices[0]]]:
        with np.settings(device=",".join(team), split="always"):
            np.reset_stats()
            assert mri.explain(sequence, spins, dtype="float32").devices == team
            assert_plain_equations_agree(sequence, spins, dtype="float32")
            assert np.stats()["device_kernels"] == sum(name != "cpu" for name in team)


@pytest.mark.filterwarnings("error")
def test_launches_do_not_grow_with_the_steps(devices, hard):
    counts = []
    for repeats in (2, 200):
        np.reset_stats()
        with np.settings(device=devices[0]):
            mri.simulate(hard(*[(1.0, 0.0), [50 * repeats, 10]] * 3), tissue(2000), schedule="threads")
        counts.append([np.stats()[name] for name in ("device_kernels", "uploads", "downloads")])
    assert counts == [[1, 2, 2]] * 2


def test_cuda_agrees_on_an_emulated_card(tmp_path):
    build_emulator(tmp_path)
    if not (tmp_path / "libcuda.so").exists():
        pytest.skip("there is no C++ compiler")
    script = """
        sequence, spins = np.mri.Sequence.spiral(matrix=8, shots=1), np.mri.Phantom.head(12)
        expected = np.mri.run(sequence, spins, schedule="blocks")
        with np.settings(device="cuda:0,cuda:1", split="always"):
            found = np.mri.run(sequence, spins, schedule="threads")
        assert numpy.allclose(found.signal, expected.signal, rtol=0, atol=1e-12 * len(spins))
        assert (found.magnetisation == expected.magnetisation).all()
        print(np.stats()["device_kernels"])
    """
    assert run_script(script, LD_LIBRARY_PATH=tmp_path) == "2\n"
