//! Time steps: how few they are, how exact, and how they compare with integrating the Bloch equation in the laboratory.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use fusewise_mri::{Adc, Axis, Block, Complex64, GAMMA, Gradient, Pulse, Result, Sequence, Step, Time};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{assert_near, seeded};

const fn us(count: u64) -> Time {
    Time::micros(count)
}

fn sequence(blocks: impl IntoIterator<Item = Block>) -> Result<Sequence> {
    let mut sequence = Sequence::new();
    blocks.into_iter().try_for_each(|block| sequence.push(block).map(drop))?;
    Ok(sequence)
}

fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// The samples and the final magnetisation of a spin at `z` that does not relax, by Rodrigues' formula.
fn stepped(sequence: &Sequence, z: f64, off_resonance: f64) -> (Vec<Complex64>, [f64; 3]) {
    let (mut samples, mut m) = (Vec::new(), [0.0, 0.0, 1.0]);
    for Step { duration, gradient, precession, b1, sample } in sequence.steps() {
        let turn = [b1.re * duration, b1.im * duration, gradient[2] * z + off_resonance * duration + precession];
        let angle = turn.iter().map(|part| part * part).sum::<f64>().sqrt().max(1e-300);
        let axis = turn.map(|part| part / angle);
        let (sideways, inwards) = (cross(m, axis), cross(cross(m, axis), axis));
        m = [0, 1, 2].map(|i| m[i] + angle.sin() * sideways[i] + (1.0 - angle.cos()) * inwards[i]);
        samples.extend(sample.map(|phase| Complex64::new(m[0], m[1]) * Complex64::cis(-phase)));
    }
    (samples, m)
}

/// Runge and Kutta's rule for dM/dt = M x w, in steps of 100 ns.
fn integrated(until: Time, field: impl Fn(f64) -> (Complex64, f64)) -> [f64; 3] {
    let (step, mut m) = (1e-7, [0.0, 0.0, 1.0]);
    let slope = |time: f64, m: [f64; 3], along: [f64; 3], by: f64| {
        let (w1, wz) = field(time);
        cross([0, 1, 2].map(|i| m[i] + by * along[i]), [w1.re, w1.im, wz])
    };
    for time in (0..(until.seconds() / step).round() as usize).map(|index| index as f64 * step) {
        let a = slope(time, m, m, 0.0);
        let b = slope(time + step / 2.0, m, a, step / 2.0);
        let c = slope(time + step / 2.0, m, b, step / 2.0);
        let d = slope(time + step, m, c, step);
        m = [0, 1, 2].map(|i| m[i] + step / 6.0 * (a[i] + 2.0 * b[i] + 2.0 * c[i] + d[i]));
    }
    m
}

/// The phase of a pulse in the laboratory.
fn carrier(time: f64, frequency: f64, centre: f64, phase: f64) -> Complex64 {
    Complex64::cis(phase + TAU * frequency * centre - TAU * frequency * (time - centre))
}

#[test]
fn a_long_block_pulse_with_an_offset_is_one_exact_step() -> Result<()> {
    let played = sequence([Block::new().pulse(Pulse::block(7.0, us(5000))?.with_frequency(1234.0).with_phase(0.4))])?;
    assert_eq!(played.steps().filter(|step| step.duration > 0.0).count(), 1);
    for hertz in [1234.0, 1100.0, -1234.0] {
        let expected = integrated(us(5000), |t| (7.0 / 5e-3 * carrier(t, 1234.0, 2.5e-3, 0.4), TAU * hertz));
        assert_near(stepped(&played, 0.0, TAU * hertz).1, expected, 1e-9);
    }
    Ok(())
}

#[test]
fn a_block_pulse_over_the_fastest_ramps_is_within_a_thousandth() -> Result<()> {
    let top = 0.04 * GAMMA;
    let block = Block::new().pulse(Pulse::block(PI, us(500))?.with_frequency(3000.0));
    let played = sequence([block.gradient(Axis::Z, Gradient::trapezoid(top, us(200), us(100), us(200))?)])?;
    for z in [0.0, 0.0005, 0.002, -0.01, 0.05, 0.15] {
        let gradient = |t: f64| top * (t.min(5e-4 - t) / 2e-4).min(1.0);
        let expected = integrated(us(500), |t| (PI / 5e-4 * carrier(t, 3000.0, 2.5e-4, 0.0), TAU * gradient(t) * z));
        assert_near(stepped(&played, z, 0.0).1, expected, 2e-4);
    }
    Ok(())
}

#[test]
fn a_time_shaped_pulse_and_a_sinc_follow_their_smooth_forms() -> Result<()> {
    let peak = Complex64::new(300.0, 400.0);
    let triangle = Pulse::timed(&[us(0), us(500), us(2000)], &[Complex64::ZERO, peak, Complex64::ZERO])?;
    let window =
        |t: f64| (0.5 + 0.5 * (TAU * t).cos()) * if t == 0.0 { 1.0 } else { (4.0 * PI * t).sin() / (4.0 * PI * t) };
    let mean = (0..10_000).map(|i| window((f64::from(i) + 0.5) / 1e4 - 0.5)).sum::<f64>() / 1e4;
    let cases: [(_, _, &dyn Fn(f64) -> Complex64); 2] = [
        (triangle, 5e-4, &|t| TAU * peak * (t / 5e-4).min((2e-3 - t) / 1.5e-3)),
        (Pulse::sinc(PI, us(2000), 4.0)?, 1e-3, &|t| (PI / 2e-3 / mean * window(t / 2e-3 - 0.5)).into()),
    ];
    for (pulse, centre, envelope) in cases {
        let level = Gradient::through(&[(us(0), 4e5), (us(2000), 4e5)])?;
        let played =
            sequence([Block::new().pulse(pulse.with_frequency(-8000.0).with_phase(1.0)).gradient(Axis::Z, level)])?;
        for z in [-0.02, -0.022, -0.0175, 0.0, 0.02] {
            let expected =
                integrated(us(2000), |t| (envelope(t) * carrier(t, -8000.0, centre, 1.0), TAU * 4e5 * z + 300.0));
            assert_near(stepped(&played, z, 300.0).1, expected, 2e-5);
        }
    }
    Ok(())
}

#[test]
fn samples_during_a_pulse_are_those_of_the_laboratory() -> Result<()> {
    let pulse = Pulse::block(2.0, us(1000))?.with_frequency(700.0);
    let played = sequence([Block::new().pulse(pulse).adc(Adc::new(6, us(200))?.with_phase(0.3))])?;
    for (index, sample) in (0..).zip(stepped(&played, 0.0, 4000.0).0) {
        let b1 = |t: f64| if t < 1e-3 { 2.0 / 1e-3 * carrier(t, 700.0, 5e-4, 0.0) } else { Complex64::ZERO };
        let [x, y, _] = integrated(us(100 + 200 * index), |t| (b1(t), 4000.0));
        assert!((sample - Complex64::new(x, y) * Complex64::cis(-0.3)).norm() < 1e-4, "sample {index}");
    }
    Ok(())
}

#[test]
fn a_receiver_at_a_spins_frequency_sees_it_stand_still() -> Result<()> {
    let adc = Adc::new(50, us(10))?.with_frequency(900.0);
    let played = sequence([Block::new().pulse(Pulse::block(FRAC_PI_2, us(10))?), Block::new().adc(adc)])?;
    let (samples, _) = stepped(&played, 0.0, TAU * 900.0);
    assert!(samples[0].norm() > 0.99 && samples.iter().all(|sample| (sample - samples[0]).norm() < 1e-12));
    Ok(())
}

#[test]
fn without_rf_a_step_runs_from_sample_to_sample_and_repeats_to_the_bit() -> Result<()> {
    let epi = Sequence::epi(0.23, 100)?;
    let free: Vec<Step> = epi.steps().filter(|step| step.b1 == Complex64::ZERO).collect();
    assert_eq!(free.len(), 2 + epi.sample_count());
    assert!(free[1..].chunks_exact(100).all(|line| line[1..].iter().all(|step| *step == line[1])));
    Ok(())
}

#[test]
fn a_day_of_waiting_blurs_no_later_time() -> Result<()> {
    let readout = Block::new().adc(Adc::new(3, Time::nanos(101))?);
    let played = sequence([Block::delay(Time::millis(86_400_000)), readout])?;
    assert_eq!(played.steps().skip(1).map(|step| step.duration).collect::<Vec<_>>(), [101e-9, 101e-9, 50.5e-9]);
    Ok(())
}

#[test]
fn samples_at_the_centres_of_equal_periods_hold_for_their_periods() -> Result<()> {
    let samples = [1.0, 3.0, 2.0].map(Complex64::from);
    assert_eq!(Pulse::timed(&[us(5), us(15), us(25)], &samples)?, Pulse::sampled(&samples, us(10))?);
    Ok(())
}

fn blocks() -> impl Strategy<Value = (Block, f64, f64, usize)> {
    let corners = vec((0u64..40, prop_oneof![Just(0.0), Just(2e5), -1e6..1e6]), 2..8);
    let pulse = prop::option::of((vec(prop_oneof![Just(0.0), Just(90.0), -500.0..500.0], 1..9), 1u64..30, 0u64..90));
    let adc = prop::option::of((1usize..9, 1u64..30_000, 0u64..90));
    (corners, pulse, adc, 0u64..300).prop_map(|(corners, pulse, adc, least)| {
        let points: Vec<_> = corners
            .iter()
            .scan(Time::ZERO, |now, &(gap, value)| Some((*now + us(gap), value)).inspect(|it| *now = it.0))
            .collect();
        let area = points.windows(2).map(|it| (it[1].0 - it[0].0).seconds() * (it[0].1 + it[1].1) / 2.0).sum();
        let (mut block, mut turns) =
            (Block::delay(us(least)).gradient(Axis::Y, Gradient::through(&points).unwrap()), 0.0);
        if let Some((samples, raster, delay)) = pulse {
            turns = samples.iter().sum::<f64>() * us(raster).seconds();
            let samples: Vec<Complex64> = samples.into_iter().map(Into::into).collect();
            block = block.pulse(Pulse::sampled(&samples, us(raster)).unwrap().delayed(us(delay)));
        }
        if let Some((count, dwell, delay)) = adc {
            block = block.adc(Adc::new(count, Time::nanos(dwell)).unwrap().delayed(us(delay)));
        }
        (block, area, turns, adc.map_or(0, |adc| adc.0))
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn steps_keep_the_time_the_areas_and_the_samples(parts in vec(blocks(), 1..6)) {
        let played = sequence(parts.iter().map(|part| part.0.clone())).unwrap();
        let total = |of: fn(Step) -> f64| played.steps().map(of).sum::<f64>();
        let found = [1e3 * total(|it| it.duration), total(|it| it.gradient[1] / TAU), total(|it| it.b1.re * it.duration / TAU)];
        let expected = [1e3 * played.duration().seconds(), parts.iter().map(|it| it.1).sum(), parts.iter().map(|it| it.2).sum()];
        assert_near(found, expected, 1e-9);

        let ends = played.steps().scan(0.0, |now, step| Some((*now + step.duration, step.sample)).inspect(|it| *now = it.0));
        let sampled: Vec<f64> = ends.filter_map(|(time, sample)| sample.map(|_| time)).collect();
        prop_assert_eq!(sampled.len(), parts.iter().map(|it| it.3).sum::<usize>());
        prop_assert!(sampled.iter().zip(played.trajectory().unwrap().times).all(|(a, b)| (a - b).abs() < 1e-15));
    }

    #[test]
    fn a_stored_sequence_comes_back_to_the_bit(parts in vec(blocks(), 0..6)) {
        let played = sequence(parts.iter().chain(&parts).map(|part| part.0.clone())).unwrap();
        prop_assert_eq!(Sequence::from_bytes(&played.to_bytes()).unwrap(), played);
    }
}
