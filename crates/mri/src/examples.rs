//! Sequences of our own, so that the simulator runs with no files. They keep within 40 mT/m and 150 T/m/s.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::sync::Arc;

use num_complex::Complex64;

use crate::error::ensure;
use crate::sequence::GRADIENT_RASTER;
use crate::{Adc, Axis, Block, GAMMA, Gradient, Pulse, Purpose, Result, Rotation, Sequence, Time, limits};

/// In Hz/m.
const STRONGEST: f64 = 0.04 * GAMMA;
/// In Hz/m/s.
const FASTEST: f64 = 150.0 * GAMMA;

const PULSE: Time = Time::millis(2);
const TIME_BANDWIDTH: f64 = 4.0;
const THICKNESS: f64 = 0.005;

/// Long enough for all of the head's tissues nearly to recover.
const RECOVERY: Time = Time::millis(8000);

impl Sequence {
    /// A single-shot, blipped echo-planar image of a 5 mm slice, with `matrix` lines of as many samples.
    pub fn epi(field_of_view: f64, matrix: usize) -> Result<Sequence> {
        let mut sequence = imaging("EPI", field_of_view, matrix)?;
        let spacing = 1.0 / field_of_view;
        let dwell = Time::micros((1e6 * spacing / STRONGEST).ceil().max(4.0) as u64);
        let (amplitude, window) = (spacing / dwell.seconds(), dwell.halves(2 * matrix));
        let (ramp, flat) = (on_raster(amplitude / FASTEST)?, on_raster(window.seconds())?);
        let readout = Gradient::trapezoid(amplitude, ramp, flat, ramp)?;
        let adc = Arc::new(Adc::new(matrix, dwell)?.delayed(ramp + (flat - window).halves(1)));

        excite(&mut sequence, FRAC_PI_2, THICKNESS)?;
        let first_line = trapezoid(-spacing * (matrix / 2) as f64)?;
        sequence
            .push(Block::new().gradient(Axis::X, trapezoid(-readout.area() / 2.0)?).gradient(Axis::Y, first_line))?;
        let lines =
            [1.0, -1.0].map(|sign| Block::new().gradient(Axis::X, readout.clone().scaled(sign)).adc(adc.clone()));
        let blip = Block::new().gradient(Axis::Y, trapezoid(spacing)?);
        sequence.push(lines[0].clone())?;
        for line in 1..matrix {
            sequence.push(blip.clone())?.push(lines[line % 2].clone())?;
        }
        Ok(sequence)
    }

    /// An image of a 5 mm slice from `shots` interleaved Archimedean spirals, 8 s apart. If there are several, an
    /// excitation that is not read comes first, so that all start from the same state.
    pub fn spiral(field_of_view: f64, matrix: usize, shots: usize) -> Result<Sequence> {
        let mut sequence = imaging("spiral", field_of_view, matrix)?;
        ensure!((1..=matrix).contains(&shots), "there are {shots} shots, but must be from 1 to the matrix, {matrix}");
        // Along the path, too, samples are no further apart than the field of view allows.
        let dwell = Time::micros(5);
        let speed = STRONGEST.min(1.0 / (field_of_view * dwell.seconds()));
        let path = spiral_gradient(shots as f64 / (TAU * field_of_view), matrix as f64 / (2.0 * field_of_view), speed);
        let (count, last) = (path.len() - 1, path[path.len() - 1]);
        let corners = || (0..).map(|index| GRADIENT_RASTER.halves(2 * index)).zip(path.iter().copied());
        let end = (GRADIENT_RASTER.halves(2 * count) + on_raster(last.norm() / FASTEST)?, Complex64::ZERO);
        let part = |part: fn(Complex64) -> f64| {
            Gradient::of_points(corners().chain([end]).map(|(time, value)| (time, part(value))))
        };
        let shot = Block::new().gradient(Axis::X, part(|value| value.re)?).gradient(Axis::Y, part(|value| value.im)?);
        let shot = shot.adc(Adc::new(2 * count, dwell)?);

        if shots > 1 {
            excite(&mut sequence, FRAC_PI_2, THICKNESS)?;
            sequence.push(Block::delay(shot.duration()))?;
        }
        for number in 0..shots {
            if shots > 1 {
                sequence.push(Block::delay(RECOVERY))?;
            }
            excite(&mut sequence, FRAC_PI_2, THICKNESS)?;
            sequence.push(shot.clone().rotated(Rotation::about_z(TAU * number as f64 / shots as f64)?))?;
        }
        Ok(sequence)
    }

    /// A 2 ms sinc pulse of `flip` radians that selects a slice across z, its rephasing gradient, and one sample.
    pub fn slice_selection(flip: f64, thickness: f64) -> Result<Sequence> {
        let thinnest = TIME_BANDWIDTH / PULSE.seconds() / STRONGEST;
        ensure!(
            (thinnest..=1.0).contains(&thickness),
            "the slice is {thickness:?} m thick, but must be from {thinnest:.4} to 1"
        );
        let mut sequence = Sequence::new();
        sequence.name = "slice selection".into();
        excite(&mut sequence, flip, thickness)?;
        sequence.push(Block::new().adc(Adc::new(1, GRADIENT_RASTER)?))?;
        Ok(sequence)
    }
}

fn imaging(name: &str, field_of_view: f64, matrix: usize) -> Result<Sequence> {
    ensure!(
        (0.01..=2.0).contains(&field_of_view),
        "the field of view is {field_of_view:?} m, but must be from 0.01 to 2"
    );
    ensure!((2..=limits::MATRIX).contains(&matrix), "the matrix is {matrix}, but must be from 2 to {}", limits::MATRIX);
    let mut sequence = Sequence::new();
    (sequence.name, sequence.field_of_view) = (name.into(), Some([field_of_view, field_of_view, THICKNESS]));
    Ok(sequence)
}

fn excite(sequence: &mut Sequence, flip: f64, thickness: f64) -> Result<()> {
    let amplitude = TIME_BANDWIDTH / PULSE.seconds() / thickness;
    let ramp = on_raster(amplitude / FASTEST)?;
    let selection = Gradient::trapezoid(amplitude, ramp, PULSE, ramp)?;
    let rephasing = trapezoid(-selection.area() / 2.0)?;
    let pulse = Pulse::sinc(flip, PULSE, TIME_BANDWIDTH)?.delayed(ramp).used_for(Purpose::Excitation);
    sequence.push(Block::new().pulse(pulse).gradient(Axis::Z, selection))?;
    sequence.push(Block::new().gradient(Axis::Z, rephasing)).map(drop)
}

/// Rounds up to whole raster periods.
fn on_raster(seconds: f64) -> Result<Time> {
    GRADIENT_RASTER.times((seconds / GRADIENT_RASTER.seconds() - 1e-9).ceil().max(0.0))
}

/// The shortest one of this area, which is not zero.
fn trapezoid(area: f64) -> Result<Gradient> {
    let ramp = on_raster((area.abs() / FASTEST).sqrt().min(STRONGEST / FASTEST))?;
    let flat = on_raster(area.abs() / STRONGEST - ramp.seconds())?;
    Gradient::trapezoid(area / (ramp + flat).seconds(), ramp, flat, ramp)
}

/// The gradient, as x + iy at each raster edge, that follows `k = pitch * angle * exp(i angle)` out to `radius`.
fn spiral_gradient(pitch: f64, radius: f64, top_speed: f64) -> Vec<Complex64> {
    const SUBSTEPS: usize = 20;
    let step = GRADIENT_RASTER.seconds() / SUBSTEPS as f64;
    // The slew rate is shared between speeding up and turning, which are at right angles.
    let (speeding, turning) = (0.4 * FASTEST, 0.9 * FASTEST);
    let (mut angle, mut speed, mut path) = (0.0f64, 0.0f64, vec![Complex64::ZERO]);
    while pitch * angle < radius {
        for _ in 0..SUBSTEPS {
            let stretch = angle.hypot(1.0);
            let curvature = (angle * angle + 2.0) / (pitch * stretch.powi(3));
            speed = (speed + speeding * step).min((turning / curvature).sqrt()).min(top_speed);
            angle += speed * step / (pitch * stretch);
        }
        path.push(Complex64::from_polar(speed, angle + angle.atan()));
    }
    path
}
