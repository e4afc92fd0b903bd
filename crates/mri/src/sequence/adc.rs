//! Readouts.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::Time;
use crate::error::ensure;
use crate::limits::bounded;
use crate::{Result, limits};

/// A run of samples, each at the centre of its dwell period.
#[derive(Clone, Debug, PartialEq)]
pub struct Adc {
    pub(super) count: usize,
    pub(super) dwell: Time,
    pub(super) delay: Time,
    pub(super) frequency: f64,
    pub(super) phase: f64,
    pub(super) modulation: Option<Arc<Vec<f64>>>,
}

impl Adc {
    /// This many samples, this far apart.
    pub fn new(count: usize, dwell: Time) -> Result<Adc> {
        ensure!(
            (1..=limits::ADC_SAMPLES).contains(&count),
            "an ADC has {count} samples, but must have 1 to {}",
            limits::ADC_SAMPLES
        );
        ensure!(dwell > Time::ZERO, "an ADC's dwell time must be positive");
        Ok(Adc { count, dwell, delay: Time::ZERO, frequency: 0.0, phase: 0.0, modulation: None })
    }

    /// Sets the time from the start of its block to the start of the first dwell period.
    pub fn delayed(self, delay: Time) -> Adc {
        Adc { delay, ..self }
    }

    /// Sets the frequency offset in Hz: spins whose field is that much higher give a steady signal.
    pub fn with_frequency(self, frequency: f64) -> Adc {
        Adc { frequency, ..self }
    }

    /// Sets the phase offset in radians. As in Pulseq, the phase half-way is this plus `pi frequency duration`.
    pub fn with_phase(self, phase: f64) -> Adc {
        Adc { phase, ..self }
    }

    /// Adds a phase to each sample's, in radians.
    pub fn modulated(self, phases: Vec<f64>) -> Result<Adc> {
        self.modulated_by(Adc::phases(phases)?)
    }

    /// Checks a modulation once, for all the readouts that share it.
    pub(crate) fn phases(phases: Vec<f64>) -> Result<Arc<Vec<f64>>> {
        phases.iter().try_for_each(|&phase| bounded("an ADC's phase", phase).map(drop))?;
        Ok(phases.into())
    }

    pub(crate) fn modulated_by(self, phases: Arc<Vec<f64>>) -> Result<Adc> {
        ensure!(phases.len() == self.count, "an ADC has {} phases for {} samples", phases.len(), self.count);
        Ok(Adc { modulation: Some(phases), ..self })
    }

    /// When it ends, from the start of its block.
    pub fn end(&self) -> Time {
        self.delay + self.dwell.halves(2 * self.count)
    }

    /// A sample's time in the block. After the last one, that is never.
    pub(super) fn time(&self, sample: usize) -> Time {
        if sample < self.count { self.delay + self.dwell.halves(2 * sample + 1) } else { Time::NEVER }
    }

    /// Like a pulse's, the phase falls with time, through Pulseq's value half-way.
    pub(super) fn receiver_phase(&self, sample: usize) -> f64 {
        let turns = self.frequency * (self.end() - self.time(sample)).seconds();
        self.phase + TAU * turns.fract() + self.modulation.as_ref().map_or(0.0, |phases| phases[sample])
    }

    pub(crate) fn check(&self) -> Result<()> {
        bounded("an ADC's frequency", self.frequency)?;
        bounded("an ADC's phase", self.phase).map(drop)
    }
}
