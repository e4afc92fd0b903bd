//! The events that play together.

use std::sync::Arc;

use super::pulse::RF_RASTER;
use super::{Adc, Axis, Gradient, Pulse, Rotation, Time};
use crate::Result;
use crate::error::ensure;

/// How far rounding may carry an event past the end of its block.
const OVERRUN: Time = Time::nanos(100);

/// At most one pulse, one gradient on each axis and one readout. It lasts until all of them have ended.
///
/// An event may be given as an `Arc`, so that many blocks share it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub(super) duration: Time,
    pub(super) pulse: Option<Arc<Pulse>>,
    pub(super) gradients: [Option<Arc<Gradient>>; 3],
    pub(super) adc: Option<Arc<Adc>>,
    pub(super) rotation: Option<Arc<Rotation>>,
}

impl Block {
    /// A block with no events.
    pub fn new() -> Block {
        Block::default()
    }

    /// A block that lasts at least this long.
    pub fn delay(duration: Time) -> Block {
        Block { duration, ..Block::new() }
    }

    /// Sets its pulse.
    pub fn pulse(self, pulse: impl Into<Arc<Pulse>>) -> Block {
        let pulse = pulse.into();
        Block { duration: self.duration.max(pulse.end()), pulse: Some(pulse), ..self }
    }

    /// Sets its gradient on one axis.
    pub fn gradient(mut self, axis: Axis, gradient: impl Into<Arc<Gradient>>) -> Block {
        let gradient = gradient.into();
        self.duration = self.duration.max(gradient.end());
        self.gradients[axis as usize] = Some(gradient);
        self
    }

    /// Sets its readout.
    pub fn adc(self, adc: impl Into<Arc<Adc>>) -> Block {
        let adc = adc.into();
        Block { duration: self.duration.max(adc.end()), adc: Some(adc), ..self }
    }

    /// Rotates its gradients.
    pub fn rotated(self, rotation: impl Into<Arc<Rotation>>) -> Block {
        Block { rotation: Some(rotation.into()), ..self }
    }

    /// Gives it this duration, within which its events must end. A pulse's last sample may be cut short at its centre,
    /// which is where PyPulseq takes a pulse on a coarse raster to end once it has stored it.
    pub fn lasting(mut self, duration: Time) -> Result<Block> {
        if self.pulse.as_ref().is_some_and(|pulse| (pulse.earliest_end()..pulse.end()).contains(&duration)) {
            let ends = self.gradients.iter().flatten().map(|gradient| gradient.end());
            self.duration = ends.chain(self.adc.as_ref().map(|adc| adc.end())).fold(duration, Time::max);
        }
        ensure!(self.duration <= duration + OVERRUN, "it lasts {duration}, but its events take {}", self.duration);
        Ok(Block { duration: self.duration.max(duration), ..self })
    }

    /// How long it lasts.
    pub fn duration(&self) -> Time {
        self.duration
    }

    pub(super) fn sample_count(&self) -> usize {
        self.adc.as_ref().map_or(0, |adc| adc.count)
    }

    /// Roughly the work of stepping through it.
    pub(super) fn time_points(&self) -> u64 {
        let gradients = || self.gradients.iter().flatten().map(|gradient| &gradient.waveform);
        let under_rf = self.pulse.as_ref().map_or(0, |pulse| {
            let ramping = gradients().fold(pulse.waveform.ramping, |sum, waveform| sum + waveform.ramping);
            pulse.waveform.corners.len() as u64 + ramping.min(pulse.waveform.end()).0 / RF_RASTER.0
        });
        (self.sample_count() + gradients().map(|waveform| waveform.corners.len()).sum::<usize>()) as u64 + under_rf
    }

    pub(super) fn check(&self) -> Result<()> {
        self.pulse.iter().try_for_each(|pulse| pulse.check())?;
        self.gradients.iter().flatten().try_for_each(|gradient| gradient.check())?;
        self.adc.iter().try_for_each(|adc| adc.check())
    }
}
