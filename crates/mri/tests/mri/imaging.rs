//! Trajectories, and images of signals that are worked out from them.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use fusewise_mri::{
    Adc, Axis, Block, Complex64, Encoding, Framing, GAMMA, Gradient, Images, Pulse, Purpose, Result, Sequence, Time,
    reconstruct,
};

use crate::assert_near;

fn image(sequence: &Sequence, spectrum: impl Fn([f64; 3]) -> Complex64) -> Result<Images> {
    let trajectory = sequence.trajectory()?;
    let encoding = Encoding::of(sequence, &trajectory, Framing::default())?.unwrap();
    reconstruct(&trajectory, &trajectory.k.iter().map(|&k| spectrum(k)).collect::<Vec<_>>(), &encoding)
}

#[test]
fn a_cartesian_image_of_one_spin_is_one_pixel_with_or_without_a_stated_field_of_view() -> Result<()> {
    let mut epi = Sequence::epi(0.32, 16)?;
    for _ in 0..2 {
        let images = image(&epi, |k| 3.0 * Complex64::cis(-TAU * (0.04 * k[0] - 0.1 * k[1])))?;
        assert_eq!(images.encoding.matrix, [16, 16]);
        for (index, pixel) in images.pixels.iter().enumerate() {
            assert_near([pixel.re, pixel.im], [if index == (8 - 5) * 16 + 8 + 2 { 3.0 } else { 0.0 }, 0.0], 1e-3);
        }
        epi.field_of_view = None;
    }
    Ok(())
}

#[test]
fn a_spiral_image_of_a_blob_has_its_place_and_height() -> Result<()> {
    let (width, pixel) = (0.012, 0.24 / 48.0);
    let spectrum = |k: [f64; 3]| {
        Complex64::from_polar((-2.0 * (PI * width).powi(2) * (k[0] * k[0] + k[1] * k[1])).exp(), -TAU * 0.03 * k[1])
    };
    let images = image(&Sequence::spiral(0.24, 48, 4)?, spectrum)?;
    assert_eq!(images.encoding.matrix, [48, 48]);
    for (index, value) in images.pixels.iter().enumerate() {
        let (x, y) = ((index % 48) as f64 * pixel - 0.12, (index / 48) as f64 * pixel - 0.12 - 0.03);
        let found = value.norm() * TAU * (width / pixel).powi(2);
        assert!(
            x.hypot(y) > 0.1 || (found - (-(x * x + y * y) / (2.0 * width * width)).exp()).abs() < 0.04,
            "{found} at {x}, {y}"
        );
    }
    Ok(())
}

#[test]
fn our_spirals_keep_within_a_scanners_limits() -> Result<()> {
    for (field_of_view, matrix, shots) in [(0.24, 96, 8), (0.05, 64, 1), (0.5, 32, 32)] {
        let trajectory = Sequence::spiral(field_of_view, matrix, shots)?.trajectory()?;
        let k: Vec<_> =
            trajectory.k[trajectory.readouts[0].samples.clone()].iter().map(|k| Complex64::new(k[0], k[1])).collect();
        let gradient: Vec<_> = k.windows(2).map(|pair| (pair[1] - pair[0]) / 5e-6 / GAMMA).collect();
        assert!(gradient.iter().all(|it| it.norm() < 0.0401));
        assert!(gradient.windows(2).all(|pair| (pair[1] - pair[0]).norm() / 5e-6 < 150.0));
    }
    Ok(())
}

#[test]
fn a_pulse_acts_on_the_trajectory_as_its_purpose_or_its_flip_angle_says() -> Result<()> {
    let after = |flips: [f64; 2], purpose: Purpose| {
        let moment =
            Block::new().gradient(Axis::X, Gradient::trapezoid(1e5, Time::ZERO, Time::micros(50), Time::ZERO)?);
        let (mut sequence, pulse) = (Sequence::new(), |flip| Pulse::block(flip, Time::micros(100)));
        sequence.push(moment.clone())?.push(Block::new().pulse(pulse(flips[0])?))?.push(moment)?;
        sequence
            .push(Block::new().pulse(pulse(flips[1])?.used_for(purpose)))?
            .push(Block::new().adc(Adc::new(1, Time::micros(1))?))?;
        sequence.trajectory().map(|trajectory| trajectory.k[0][0])
    };
    let (usual, undefined) = ([FRAC_PI_2, PI], Purpose::Undefined);
    assert_near(
        [after(usual, undefined)?, after([1.0, 1.0], undefined)?, after([2.0, 2.0], undefined)?],
        [-5.0, 0.0, 0.0],
        1e-12,
    );
    assert_near(
        [after(usual, Purpose::Other)?, after(usual, Purpose::Excitation)?, after([1.0, 1.0], Purpose::Refocusing)?],
        [5.0, 0.0, -5.0],
        1e-12,
    );
    Ok(())
}
