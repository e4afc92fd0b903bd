//! The shape of a pulse or a gradient, which events of different amplitudes and delays share.

use super::Time;
use crate::Result;
use crate::error::ensure;

/// Two or more corners in the order of time. Two at one time make a jump. It is zero outside them.
#[derive(Debug, PartialEq)]
pub(crate) struct Waveform<T> {
    pub corners: Vec<(Time, T)>,
    /// Whether a value holds until the next corner, where otherwise a straight line leads to it.
    pub is_held: bool,
    /// For how long it is on a slope.
    pub ramping: Time,
}

impl<T: Copy + PartialEq> Waveform<T> {
    /// Drops the corners that lie within a level stretch, so that no time step ends at them. The first and last
    /// lines are kept apart, since a gradient may move their outer ends.
    pub fn new(points: impl IntoIterator<Item = (Time, T)>, is_held: bool) -> Result<Waveform<T>> {
        let mut corners: Vec<(Time, T)> = Vec::new();
        let mut points = points.into_iter().peekable();
        while let Some((time, value)) = points.next() {
            let before = corners.last().map_or(Time::ZERO, |corner| corner.0);
            ensure!(time >= before, "its times must not fall, but {time} follows {before}");
            let is_last = points.peek().is_none();
            match corners.as_slice() {
                [.., last] if is_held && !is_last && last.1 == value => continue,
                [_, .., a, b] if !is_held && !is_last && a.1 == value && b.1 == value => drop(corners.pop()),
                _ => {}
            }
            corners.push((time, value));
        }
        ensure!(corners.len() >= 2, "it needs samples at two times at least");
        corners.shrink_to_fit();
        let slopes = corners.windows(2).filter(|pair| !is_held && pair[0].1 != pair[1].1);
        let ramping = slopes.fold(Time::ZERO, |sum, pair| sum + (pair[1].0 - pair[0].0));
        Ok(Waveform { corners, is_held, ramping })
    }

    pub fn start(&self) -> Time {
        self.corners[0].0
    }

    pub fn end(&self) -> Time {
        self.corners[self.corners.len() - 1].0
    }

    /// The first corner after `time`, or the number of corners. The search starts at `from`.
    pub fn next_corner(&self, from: usize, delay: Time, time: Time) -> usize {
        from + self.corners[from..].iter().take_while(|corner| delay + corner.0 <= time).count()
    }
}

/// How far the middle of `from..to` is along `start..end`.
pub(super) fn middle_share((start, end): (Time, Time), (from, to): (Time, Time)) -> f64 {
    ((from - start).0 as f64 + (to - start).0 as f64) / (2.0 * (end - start).0 as f64)
}
