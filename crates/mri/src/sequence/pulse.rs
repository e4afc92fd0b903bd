//! RF pulses.

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

use num_complex::Complex64;

use super::Time;
use super::waveform::Waveform;
use crate::error::ensure;
use crate::limits::bounded;
use crate::{Result, limits};

/// The usual period of RF samples.
pub(crate) const RF_RASTER: Time = Time::micros(1);

/// What a pulse is for. It decides the k-space trajectory, and has no effect on the signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It starts the trajectory afresh.
    Excitation,
    /// It mirrors the trajectory.
    Refocusing,
    /// Inversion, saturation or another preparation, which leaves the trajectory alone.
    Other,
    /// It is judged by its flip angle.
    Undefined,
}

impl Purpose {
    pub(super) const ALL: [Purpose; 4] = [Purpose::Excitation, Purpose::Refocusing, Purpose::Other, Purpose::Undefined];

    /// From one of Pulseq's uses, or its initial.
    pub fn named(name: &str) -> Option<Purpose> {
        let uses = ["excitation", "refocusing", "inversion", "saturation", "preparation", "other", "undefined"];
        match uses.into_iter().find(|it| name.eq_ignore_ascii_case(it) || name.eq_ignore_ascii_case(&it[..1]))? {
            "excitation" => Some(Purpose::Excitation),
            "refocusing" => Some(Purpose::Refocusing),
            "undefined" => Some(Purpose::Undefined),
            _ => Some(Purpose::Other),
        }
    }
}

/// An RF pulse, whose complex amplitude is in Hz.
#[derive(Clone, Debug, PartialEq)]
pub struct Pulse {
    pub(super) waveform: Arc<Waveform<Complex64>>,
    /// The size of the waveform's integral.
    area: f64,
    pub(super) amplitude: f64,
    pub(super) frequency: f64,
    pub(super) phase: f64,
    pub(super) delay: Time,
    /// From the end of the delay.
    pub(super) centre: Time,
    pub(super) purpose: Purpose,
}

impl Pulse {
    /// A pulse of constant amplitude that turns a spin on resonance by `flip` radians.
    pub fn block(flip: f64, duration: Time) -> Result<Pulse> {
        Ok(Pulse::sampled(&[Complex64::ONE], duration)?.with_flip(flip))
    }

    /// A sinc pulse under a Hann window. Its bandwidth is `time_bandwidth / duration`.
    pub fn sinc(flip: f64, duration: Time, time_bandwidth: f64) -> Result<Pulse> {
        let count = (duration.0 / RF_RASTER.0) as usize;
        ensure!(count <= limits::SHAPE_SAMPLES, "a pulse of {duration} has over {} samples", limits::SHAPE_SAMPLES);
        let sample = |index: usize| {
            let time = (index as f64 + 0.5) / count as f64 - 0.5;
            let angle = PI * time_bandwidth * time;
            Complex64::from((0.5 + 0.5 * (TAU * time).cos()) * if angle == 0.0 { 1.0 } else { angle.sin() / angle })
        };
        Ok(Pulse::sampled(&(0..count).map(sample).collect::<Vec<_>>(), RF_RASTER)?.with_flip(flip))
    }

    /// Samples that each hold for one raster period.
    pub fn sampled(samples: &[Complex64], raster: Time) -> Result<Pulse> {
        let values = samples.iter().copied().chain([Complex64::ZERO]);
        Pulse::of(Waveform::new(values.enumerate().map(|(index, value)| (raster.halves(2 * index), value)), true)?)
    }

    /// Straight lines through these samples. Pulseq also uses times to state a coarser raster, so samples that lie at
    /// the centres of equal periods each hold for their period.
    pub fn timed(times: &[Time], samples: &[Complex64]) -> Result<Pulse> {
        ensure!(times.len() == samples.len(), "it has {} times for {} samples", times.len(), samples.len());
        let raster = Time(times.last().map_or(0, |last| (last.0 as f64 / (times.len() as f64 - 0.5)).round() as u64));
        let is_central =
            |(index, time): (usize, &Time)| time.0.abs_diff(raster.halves(2 * index + 1).0) <= raster.0 / 1000;
        if times.iter().enumerate().all(is_central) {
            return Pulse::sampled(samples, raster);
        }
        Pulse::of(Waveform::new(times.iter().copied().zip(samples.iter().copied()), false)?)
    }

    pub(super) fn of(waveform: Waveform<Complex64>) -> Result<Pulse> {
        let Waveform { corners, is_held, .. } = &waveform;
        ensure!(waveform.end() > waveform.start(), "a pulse must last for some time");
        corners.iter().try_for_each(|corner| bounded("a pulse's amplitude", corner.1.norm()).map(drop))?;
        let mean = |pair: &[(Time, Complex64)]| if *is_held { pair[0].1 } else { (pair[0].1 + pair[1].1) / 2.0 };
        let area =
            corners.windows(2).map(|pair| mean(pair) * (pair[1].0 - pair[0].0).seconds()).sum::<Complex64>().norm();

        // The centre is the middle of the stretch over which the amplitude is at its peak.
        let played = &corners[..corners.len() - usize::from(*is_held)];
        let peak = played.iter().map(|corner| corner.1.norm()).fold(0.0, f64::max);
        let is_peak = |corner: &(Time, Complex64)| corner.1.norm() >= peak * (1.0 - 1e-5);
        let (first, last) =
            (played.iter().position(is_peak).unwrap_or(0), played.iter().rposition(is_peak).unwrap_or(0));
        let centre = (corners[first].0 + corners[last + usize::from(*is_held)].0).halves(1);

        let (waveform, purpose) = (Arc::new(waveform), Purpose::Undefined);
        Ok(Pulse { waveform, area, amplitude: 1.0, frequency: 0.0, phase: 0.0, delay: Time::ZERO, centre, purpose })
    }

    fn with_flip(self, flip: f64) -> Pulse {
        let factor = flip / self.flip();
        self.scaled(factor)
    }

    /// Multiplies it.
    pub fn scaled(self, factor: f64) -> Pulse {
        Pulse { amplitude: self.amplitude * factor, ..self }
    }

    /// Sets the frequency offset in Hz: the pulse is on resonance for spins whose field is that much higher.
    pub fn with_frequency(self, frequency: f64) -> Pulse {
        Pulse { frequency, ..self }
    }

    /// Sets the phase offset in radians. As in Pulseq, the phase at the centre is this plus `2 pi frequency centre`.
    pub fn with_phase(self, phase: f64) -> Pulse {
        Pulse { phase, ..self }
    }

    /// Sets the time from the start of its block.
    pub fn delayed(self, delay: Time) -> Pulse {
        Pulse { delay, ..self }
    }

    /// Sets the time after its delay at which it counts as acting. That is at its peak otherwise.
    pub fn centred_at(self, centre: Time) -> Pulse {
        Pulse { centre: centre.min(self.waveform.end()), ..self }
    }

    /// Says what it is for.
    pub fn used_for(self, purpose: Purpose) -> Pulse {
        Pulse { purpose, ..self }
    }

    /// The flip angle on resonance, in radians, if its phase is constant.
    pub fn flip(&self) -> f64 {
        TAU * self.area * self.amplitude.abs()
    }

    /// When it ends, from the start of its block.
    pub fn end(&self) -> Time {
        self.delay + self.waveform.end()
    }

    /// The centre of its last sample, if it is a shape whose samples are held.
    pub(super) fn earliest_end(&self) -> Time {
        match self.waveform.corners[..] {
            [.., a, b, c] if self.waveform.is_held => self.end() - (b.0 - a.0).min(c.0 - b.0).halves(1),
            _ => self.end(),
        }
    }

    pub(super) fn start(&self) -> Time {
        self.delay + self.waveform.start()
    }

    /// The angle that the frequency offset gains over this time, less whole turns.
    pub(super) fn turn_over(&self, time: Time) -> f64 {
        TAU * (self.frequency * time.seconds()).fract()
    }

    /// What multiplies the waveform to give B1 in rad/s, in a frame that starts to turn with the pulse as it starts.
    /// Spins of a higher frequency turn clockwise, so the phase falls with time, through Pulseq's value at the centre.
    pub(super) fn scale_in_frame(&self) -> Complex64 {
        let phase = self.phase + 2.0 * self.turn_over(self.centre) - self.turn_over(self.waveform.start());
        Complex64::from_polar(TAU * self.amplitude, phase)
    }

    pub(crate) fn check(&self) -> Result<()> {
        bounded("a pulse's amplitude", self.amplitude)?;
        bounded("a pulse's frequency", self.frequency)?;
        bounded("a pulse's phase", self.phase).map(drop)
    }
}
