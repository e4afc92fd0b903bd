//! Gradients, and the rotation of a block's three.

use std::sync::Arc;

use super::Time;
use super::waveform::Waveform;
use crate::Result;
use crate::error::ensure;
use crate::limits::bounded;

/// A direction in the scanner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// Usually the readout.
    X,
    /// Usually the phase encoding.
    Y,
    /// Usually the slice.
    Z,
}

impl Axis {
    /// All three, in order.
    pub const ALL: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

    /// Its letter.
    pub fn name(self) -> &'static str {
        ["x", "y", "z"][self as usize]
    }
}

/// A gradient on one axis, in Hz/m, with straight lines between its corners.
#[derive(Clone, Debug, PartialEq)]
pub struct Gradient {
    pub(super) waveform: Arc<Waveform<f64>>,
    pub(super) amplitude: f64,
    /// The first and last corners' values, which belong to the event and not to the shape that it shares.
    pub(super) ends: [f64; 2],
    pub(super) delay: Time,
}

impl Gradient {
    /// A trapezoid.
    pub fn trapezoid(amplitude: f64, rise: Time, flat: Time, fall: Time) -> Result<Gradient> {
        Gradient::through(&[(Time::ZERO, 0.0), (rise, amplitude), (rise + flat, amplitude), (rise + flat + fall, 0.0)])
    }

    /// Straight lines through these points.
    pub fn through(points: &[(Time, f64)]) -> Result<Gradient> {
        Gradient::of_points(points.iter().copied())
    }

    /// Samples at the centres of raster periods. It starts and ends at zero, unless [`Gradient::between`] says otherwise.
    pub fn sampled(samples: &[f64], raster: Time) -> Result<Gradient> {
        Gradient::inside(samples, |index| raster.halves(2 * index + 1), raster.halves(2 * samples.len()))
    }

    /// Like [`Gradient::sampled`], with samples at the edges between periods too.
    pub fn oversampled(samples: &[f64], raster: Time) -> Result<Gradient> {
        ensure!(samples.len() % 2 == 1, "oversampling needs an odd number of samples, not {}", samples.len());
        Gradient::inside(samples, |index| raster.halves(index + 1), raster.halves(samples.len() + 1))
    }

    fn inside(samples: &[f64], time: impl Fn(usize) -> Time, end: Time) -> Result<Gradient> {
        let inner = samples.iter().enumerate().map(|(index, &value)| (time(index), value));
        Gradient::of_points([(Time::ZERO, 0.0)].into_iter().chain(inner).chain([(end, 0.0)]))
    }

    pub(crate) fn of_points(points: impl Iterator<Item = (Time, f64)>) -> Result<Gradient> {
        Gradient::of(Waveform::new(points, false)?)
    }

    pub(super) fn of(waveform: Waveform<f64>) -> Result<Gradient> {
        waveform.corners.iter().try_for_each(|corner| bounded("a gradient's amplitude", corner.1).map(drop))?;
        let ends = [waveform.corners[0].1, waveform.corners[waveform.corners.len() - 1].1];
        Ok(Gradient { waveform: Arc::new(waveform), amplitude: 1.0, ends, delay: Time::ZERO })
    }

    /// Sets its values at its very start and end.
    pub fn between(self, first: f64, last: f64) -> Gradient {
        Gradient { ends: [first, last], ..self }
    }

    /// Multiplies it.
    pub fn scaled(self, factor: f64) -> Gradient {
        Gradient { amplitude: self.amplitude * factor, ends: self.ends.map(|end| end * factor), ..self }
    }

    /// Sets the time from the start of its block.
    pub fn delayed(self, delay: Time) -> Gradient {
        Gradient { delay, ..self }
    }

    /// When it ends, from the start of its block.
    pub fn end(&self) -> Time {
        self.delay + self.waveform.end()
    }

    /// Its integral, in 1/m.
    pub fn area(&self) -> f64 {
        let lines = (1..self.corner_count()).map(|index| (self.corner(index - 1), self.corner(index)));
        lines.map(|(from, to)| (to.0 - from.0).seconds() * (from.1 + to.1) / 2.0).sum()
    }

    pub(crate) fn corner_count(&self) -> usize {
        self.waveform.corners.len()
    }

    /// A corner's time in the block, and its value.
    pub(crate) fn corner(&self, index: usize) -> (Time, f64) {
        let (time, shape) = self.waveform.corners[index];
        let value = match index {
            0 => self.ends[0],
            _ if index == self.corner_count() - 1 => self.ends[1],
            _ => self.amplitude * shape,
        };
        (self.delay + time, value)
    }

    /// Its value at the time of its last corner.
    pub(crate) fn last_value(&self) -> f64 {
        self.ends[1]
    }

    pub(crate) fn check(&self) -> Result<()> {
        [self.amplitude, self.ends[0], self.ends[1]]
            .into_iter()
            .try_for_each(|value| bounded("a gradient's amplitude", value).map(drop))
    }
}

/// A rotation of a block's gradient vector.
#[derive(Clone, Debug, PartialEq)]
pub struct Rotation(pub(super) [[f64; 3]; 3]);

impl Rotation {
    /// From a unit quaternion, with its scalar part first.
    pub fn from_quaternion(quaternion: [f64; 4]) -> Result<Rotation> {
        let length = quaternion.iter().map(|part| part * part).sum::<f64>().sqrt();
        ensure!((length - 1.0).abs() < 0.01, "a rotation's quaternion has length {length:.3e}, but must have length 1");
        let [w, x, y, z] = quaternion.map(|part| part / length);
        Ok(Rotation([
            [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y)],
            [2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x)],
            [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y)],
        ]))
    }

    /// By this many radians, from x towards y.
    pub fn about_z(angle: f64) -> Result<Rotation> {
        Rotation::from_quaternion([(angle / 2.0).cos(), 0.0, 0.0, (angle / 2.0).sin()])
    }

    pub(crate) fn apply(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        self.0.map(|row| row[0] * x + row[1] * y + row[2] * z)
    }
}
