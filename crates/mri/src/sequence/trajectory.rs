//! Where in k-space, and when, each sample is taken.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::coils::Coils;
use super::{Pulse, Purpose, Sequence, Time};
use crate::Result;
use crate::error::with_room;

/// A pulse of no stated purpose excites up to this flip angle in degrees, and refocuses beyond it.
const LARGEST_EXCITATION: f64 = 100.0;

/// Slices whose centres round to the same micrometre are one.
const PLACES_PER_METRE: f64 = 1e6;

/// Within this time of one excitation, the next still meets transverse magnetisation in the brain.
const SHORT_REPETITION: Time = Time::millis(300);

/// The samples of one ADC event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Readout {
    /// Their places in the signal.
    pub samples: Range<usize>,
    /// The time between them.
    pub dwell: Time,
    /// Which of [`Trajectory::slices`] was excited last.
    pub slice: usize,
}

/// The path of the main echo through k-space. A spin at `r` adds `exp(-2 pi i k . r)` to a sample.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trajectory {
    /// For each sample, in 1/m.
    pub k: Vec<[f64; 3]>,
    /// For each sample, in seconds from the start.
    pub times: Vec<f64>,
    /// In the order of time.
    pub readouts: Vec<Readout>,
    /// The centre of each slice that is read, in metres, in the order of z, y and x.
    pub slices: Vec<[f64; 3]>,
    /// If a slice is excited in quick succession, the gradients' integral over the last such repetition, in 1/m.
    pub spoiling: Option<[f64; 3]>,
}

/// The position in k-space, and the slice that it belongs to.
#[derive(Default)]
struct Echo {
    k: [f64; 3],
    slice: [i64; 3],
    block_start: Time,
    /// The gradients' integral from the start of the sequence.
    moment: [f64; 3],
    /// The time and the moment at each slice's last excitation.
    excited: FxHashMap<[i64; 3], (Time, [f64; 3])>,
    spoiling: Option<[f64; 3]>,
}

impl Echo {
    fn advance(&mut self, coils: &mut Coils, time: Time) {
        for (axis, area) in coils.advance(time).into_iter().enumerate() {
            self.k[axis] += area;
            self.moment[axis] += area;
        }
    }

    fn meet(&mut self, coils: &mut Coils, pulse: &Pulse, purpose: Purpose) {
        self.advance(coils, pulse.delay + pulse.centre);
        match purpose {
            Purpose::Excitation => {
                let gradient = coils.at(coils.now());
                let strength: f64 = gradient.iter().map(|part| part * part).sum();
                // With no gradient this is not a number, which becomes zero.
                let slice = gradient.map(|part| (PLACES_PER_METRE * pulse.frequency * part / strength).round() as i64);
                (self.k, self.slice) = ([0.0; 3], slice);
                let now = self.block_start + coils.now();
                if let Some((time, moment)) = self.excited.insert(slice, (now, self.moment))
                    && now - time < SHORT_REPETITION
                {
                    self.spoiling = Some([0, 1, 2].map(|axis| self.moment[axis] - moment[axis]));
                }
            }
            Purpose::Refocusing => self.k = self.k.map(|k| -k),
            Purpose::Other | Purpose::Undefined => {}
        }
    }
}

fn likely_purpose(pulse: &Pulse) -> Purpose {
    match pulse.purpose {
        Purpose::Undefined if pulse.flip().to_degrees() <= LARGEST_EXCITATION => Purpose::Excitation,
        Purpose::Undefined => Purpose::Refocusing,
        stated => stated,
    }
}

impl Sequence {
    /// Integrates the gradients from the centre of each excitation, and mirrors them at that of each refocusing.
    pub fn trajectory(&self) -> Result<Trajectory> {
        let pulses = || self.blocks.iter().filter_map(|block| block.pulse.as_deref());
        // If nothing else excites, then the large pulses must.
        let lacks_excitation = pulses().all(|pulse| likely_purpose(pulse) != Purpose::Excitation);
        let purpose = |pulse: &Pulse| match pulse.purpose {
            Purpose::Undefined if lacks_excitation => Purpose::Excitation,
            _ => likely_purpose(pulse),
        };

        let (mut k, mut times) = (with_room(self.sample_count)?, with_room(self.sample_count)?);
        let (mut echo, mut readouts) = (Echo::default(), Vec::new());
        for block in &self.blocks {
            let (mut coils, mut pulse) = (Coils::new(block), block.pulse.as_deref());
            if let Some(adc) = &block.adc {
                for time in (0..adc.count).map(|sample| adc.time(sample)) {
                    if let Some(pulse) = pulse.take_if(|pulse| pulse.delay + pulse.centre <= time) {
                        echo.meet(&mut coils, pulse, purpose(pulse));
                    }
                    echo.advance(&mut coils, time);
                    k.push(echo.k);
                    times.push((echo.block_start + time).seconds());
                }
                readouts.push((k.len() - adc.count..k.len(), adc.dwell, echo.slice));
            }
            pulse.into_iter().for_each(|pulse| echo.meet(&mut coils, pulse, purpose(pulse)));
            echo.advance(&mut coils, block.duration);
            echo.block_start += block.duration;
        }

        let mut slices: Vec<[i64; 3]> = readouts.iter().map(|readout| readout.2).collect();
        slices.sort_unstable_by_key(|&[x, y, z]| [z, y, x]);
        slices.dedup();
        let numbers: FxHashMap<_, _> = slices.iter().zip(0..).collect();
        let readouts = readouts
            .into_iter()
            .map(|(samples, dwell, slice)| Readout { samples, dwell, slice: numbers[&slice] })
            .collect();
        let slices = slices.iter().map(|centre| centre.map(|places| places as f64 / PLACES_PER_METRE)).collect();
        Ok(Trajectory { k, times, readouts, slices, spoiling: echo.spoiling })
    }
}
