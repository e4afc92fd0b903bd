//! Times as whole picoseconds, so that they add and compare exactly however long a sequence is.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use crate::error::ensure;
use crate::{Result, limits};

const PER_SECOND: f64 = 1e12;

/// A duration, or a time from the start of an event, a block or a sequence. It is never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub(super) u64);

impl Time {
    /// No time at all.
    pub const ZERO: Time = Time(0);

    /// Later than any event.
    pub(crate) const NEVER: Time = Time(u64::MAX);

    /// This many nanoseconds.
    pub const fn nanos(count: u64) -> Time {
        Time(count.saturating_mul(1000))
    }

    /// This many microseconds.
    pub const fn micros(count: u64) -> Time {
        Time(count.saturating_mul(1_000_000))
    }

    /// This many milliseconds.
    pub const fn millis(count: u64) -> Time {
        Time(count.saturating_mul(1_000_000_000))
    }

    /// The nearest time to this many seconds.
    pub fn from_seconds(seconds: f64) -> Result<Time> {
        Time::millis(1000).times(seconds)
    }

    /// The nearest time to `factor` times this one.
    pub fn times(self, factor: f64) -> Result<Time> {
        let ticks = (self.0 as f64 * factor).round();
        let (seconds, most) = (ticks / PER_SECOND, limits::SECONDS);
        ensure!((0.0..=most).contains(&seconds), "a time of {seconds:?} s is not between 0 and {most:e} s");
        Ok(Time(ticks as u64))
    }

    /// In seconds.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / PER_SECOND
    }

    /// This many halves of it.
    pub(crate) fn halves(self, count: usize) -> Time {
        Time((u128::from(self.0) * count as u128 / 2).try_into().unwrap_or(u64::MAX))
    }
}

/// Saturates, at a time that no sequence accepts.
impl Add for Time {
    type Output = Time;

    fn add(self, other: Time) -> Time {
        Time(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Time) {
        *self = *self + other;
    }
}

/// Saturates at zero.
impl Sub for Time {
    type Output = Time;

    fn sub(self, other: Time) -> Time {
        Time(self.0.saturating_sub(other.0))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ticks, unit) =
            [(1e12, "s"), (1e9, "ms")].into_iter().find(|it| self.0 as f64 >= it.0).unwrap_or((1e6, "us"));
        write!(f, "{} {unit}", self.0 as f64 / ticks)
    }
}
