//! A sequence as lines to draw.

use std::ops::Range;

use super::coils::Coils;
use super::{Block, Sequence, Time};

/// One line of a sequence's diagram.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Channel {
    /// The size of B1, in Hz.
    Rf,
    /// On the axis of this number, in Hz/m.
    Gradient(usize),
    /// One while the receiver is on.
    Adc,
}

impl Sequence {
    /// Each block, with the time at which it starts.
    fn timed_blocks(&self) -> impl Iterator<Item = (Time, &Block)> {
        self.blocks.iter().scan(Time::ZERO, |now, block| Some((std::mem::replace(now, *now + block.duration), block)))
    }

    /// From the last pulse before the first readout, to the last readout before the next pulse.
    pub(crate) fn first_shot(&self) -> Option<Range<Time>> {
        let (mut start, mut end) = (Time::ZERO, None);
        for (time, block) in self.timed_blocks() {
            match (&block.pulse, end) {
                (Some(_), Some(_)) => break,
                (Some(_), None) => start = time,
                (None, _) => {}
            }
            end = block.adc.as_ref().map(|_| time + block.duration).or(end);
        }
        Some(start..end?)
    }

    /// Gives each corner of each channel in the blocks that start within `window`, in the order of its time.
    pub(crate) fn draw(&self, window: Range<Time>, mut corner: impl FnMut(Channel, Time, f64)) {
        for (start, block) in self.timed_blocks().filter(|(start, _)| window.contains(start)) {
            if let Some(pulse) = &block.pulse {
                let mut level = 0.0;
                for (index, &(time, value)) in pulse.waveform.corners.iter().enumerate() {
                    if index == 0 || pulse.waveform.is_held {
                        corner(Channel::Rf, start + pulse.delay + time, level);
                    }
                    level = (pulse.amplitude * value).norm();
                    corner(Channel::Rf, start + pulse.delay + time, level);
                }
                corner(Channel::Rf, start + pulse.end(), 0.0);
            }
            if let Some(adc) = &block.adc {
                for (time, level) in [(adc.delay, 0.0), (adc.delay, 1.0), (adc.end(), 1.0), (adc.end(), 0.0)] {
                    corner(Channel::Adc, start + time, level);
                }
            }
            let mut coils = Coils::new(block);
            while coils.now() < block.duration {
                let end = coils.next_corner().min(block.duration);
                for time in [coils.now(), end] {
                    (0..)
                        .zip(coils.at(time))
                        .for_each(|(axis, value)| corner(Channel::Gradient(axis), start + time, value));
                }
                coils.advance(end);
            }
        }
    }
}
