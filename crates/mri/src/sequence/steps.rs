//! A sequence as time steps, over each of which the field counts as constant.
//!
//! Without RF that is exact for a step of any length, so one step runs from a pulse or a sample to the next, across
//! blocks. A pulse is played in the frame that turns with its frequency offset, which is exact too. So only a slope
//! under RF needs short steps.

use std::f64::consts::TAU;
use std::slice;

use num_complex::Complex64;

use super::coils::Coils;
use super::pulse::RF_RASTER;
use super::waveform::middle_share;
use super::{Block, Pulse, Time};

/// A gradient's slope under RF is cut so finely that, this many metres from the centre, ...
const REACH: f64 = 0.15;
/// ... a spin's mean phase over a step is wrong by at most this many radians, ...
const PHASE_ERROR: f64 = 2e-4;
/// ... but no more finely than this, which suffices for over 1,000 T/m/s.
const SHORTEST: Time = Time::nanos(200);

/// One time step. A spin at `r` precesses by `gradient . r + off_resonance * duration + precession`.
///
/// Steps of one length in a constant field are equal to the last bit, except in `sample`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Step {
    /// In seconds. It is zero in a step that only leaves a pulse's frame.
    pub duration: f64,
    /// The exact integral of the gradients, in rad/m.
    pub gradient: [f64; 3],
    /// An angle that is common to all spins, in radians: it follows a pulse's frame, and afterwards leaves it.
    pub precession: f64,
    /// In rad/s. It is exactly zero where there is no RF.
    pub b1: Complex64,
    /// If a sample is taken at the end, the receiver's phase: the signal is multiplied by `exp(-i phase)`.
    pub sample: Option<f64>,
}

/// A step whose time is still exact, and whose gradient integral is in 1/m.
#[derive(Clone, Copy, Default, PartialEq)]
struct Stretch {
    length: Time,
    area: [f64; 3],
    precession: f64,
    b1: Complex64,
    sample: Option<f64>,
}

impl Stretch {
    fn extend(&mut self, later: &Stretch) {
        self.length += later.length;
        self.area = [0, 1, 2].map(|axis| self.area[axis] + later.area[axis]);
        self.precession += later.precession;
        self.sample = later.sample;
    }

    fn step(self) -> Step {
        let Stretch { length, area, precession, b1, sample } = self;
        Step { duration: length.seconds(), gradient: area.map(|area| TAU * area), precession, b1, sample }
    }
}

/// A pulse that has not ended, and the first of its corners that is still to come.
#[derive(Clone)]
struct Transmitter<'a> {
    pulse: &'a Pulse,
    scale: Complex64,
    next: usize,
}

impl Transmitter<'_> {
    fn time(&self, corner: usize) -> Time {
        self.pulse.delay + self.pulse.waveform.corners[corner].0
    }

    /// B1 at the ends of the line that it is on, once it has started.
    fn line(&self) -> Option<[Complex64; 2]> {
        let (waveform, previous) = (&self.pulse.waveform, self.next.checked_sub(1)?);
        let ends = [previous, if waveform.is_held { previous } else { self.next }];
        Some(ends.map(|corner| self.scale * waveform.corners[corner].1))
    }
}

/// The stretches of one block.
#[derive(Clone)]
struct Playing<'a> {
    block: &'a Block,
    coils: Coils<'a>,
    transmitter: Option<Transmitter<'a>>,
    next_sample: usize,
}

impl<'a> Playing<'a> {
    fn new(block: &'a Block) -> Playing<'a> {
        let transmitter =
            block.pulse.as_deref().map(|pulse| Transmitter { pulse, scale: pulse.scale_in_frame(), next: 0 });
        Playing { block, coils: Coils::new(block), transmitter, next_sample: 0 }
    }

    fn next(&mut self) -> Option<Stretch> {
        let now = self.coils.now();
        if let Some(Transmitter { pulse, next, .. }) = &mut self.transmitter {
            *next = pulse.waveform.next_corner(*next, pulse.delay, now);
            if *next == pulse.waveform.corners.len() || now == self.block.duration {
                let precession = pulse.turn_over(now - pulse.start());
                self.transmitter = None;
                return Some(Stretch { precession, ..Stretch::default() });
            }
        }
        if now == self.block.duration {
            return None;
        }
        let sample_time = self.block.adc.as_ref().map_or(Time::NEVER, |adc| adc.time(self.next_sample));
        let (mut end, mut stretch) = (self.block.duration.min(sample_time), Stretch::default());
        // The frame's phase at the end, if the pulse has started.
        let mut frame = 0.0;
        if let Some(transmitter) = &self.transmitter {
            let corner = transmitter.time(transmitter.next);
            end = end.min(corner);
            if let Some([from, to]) = transmitter.line() {
                if from != Complex64::ZERO || to != Complex64::ZERO {
                    end = self.end_under_rf(end, from != to);
                    let line = (transmitter.time(transmitter.next - 1), corner);
                    stretch.b1 = from + (to - from) * middle_share(line, (now, end));
                }
                let pulse = transmitter.pulse;
                stretch.precession = -TAU * pulse.frequency * (end - now).seconds();
                frame = pulse.turn_over(end - pulse.start());
            }
        }
        (stretch.length, stretch.area) = (end - now, self.coils.advance(end));
        if let Some(adc) = self.block.adc.as_ref().filter(|_| end == sample_time) {
            stretch.sample = Some(adc.receiver_phase(self.next_sample) + frame);
            self.next_sample += 1;
        }
        Some(stretch)
    }

    /// Where a step under RF ends: at `latest` or the next corner, or after an equal share of a slope that leads there.
    fn end_under_rf(&self, latest: Time, is_b1_sloping: bool) -> Time {
        let (now, slew) = (self.coils.now(), self.coils.slew());
        // Over a step dt, a spin's phase is on average `rate * dt^2 / 12` from that in the mean field.
        let for_gradients =
            Time::from_seconds((12.0 * PHASE_ERROR / (TAU * slew * REACH)).sqrt()).unwrap_or(Time::NEVER);
        let longest = for_gradients.max(SHORTEST).min(if is_b1_sloping { RF_RASTER } else { Time::NEVER });
        let left = (latest.min(self.coils.next_corner()) - now).0;
        now + Time(left / left.div_ceil(longest.0).max(1))
    }
}

/// The time steps of a [`Sequence`](super::Sequence). They are made as they are asked for, in constant memory.
#[derive(Clone)]
pub struct Steps<'a> {
    blocks: slice::Iter<'a, Block>,
    playing: Option<Playing<'a>>,
    /// A stretch under RF, which ended the free one that was returned last.
    waiting: Option<Stretch>,
}

impl<'a> Steps<'a> {
    pub(super) fn new(blocks: &'a [Block]) -> Steps<'a> {
        Steps { blocks: blocks.iter(), playing: None, waiting: None }
    }

    fn next_stretch(&mut self) -> Option<Stretch> {
        loop {
            match self.playing.as_mut().and_then(Playing::next) {
                None => self.playing = Some(Playing::new(self.blocks.next()?)),
                stretch => return stretch,
            }
        }
    }
}

impl Iterator for Steps<'_> {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        let mut free = Stretch::default();
        while self.waiting.is_none() && free.sample.is_none() {
            match self.next_stretch() {
                Some(stretch) if stretch.b1 == Complex64::ZERO => free.extend(&stretch),
                Some(stretch) => self.waiting = Some(stretch),
                None => break,
            }
        }
        if free == Stretch::default() { self.waiting.take() } else { Some(free) }.map(Stretch::step)
    }
}
