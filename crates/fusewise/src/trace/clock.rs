//! The quickest steady clock. Its ticks are turned into time afterwards, by comparing it with the system's.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A tick lasts between about a fifth of a nanosecond and one.
pub(super) type Ticks = u64;

struct Origin {
    has_counter: bool,
    instant: Instant,
    ticks: Ticks,
}

static ORIGIN: LazyLock<Origin> = LazyLock::new(|| {
    let has_counter = counter::is_steady();
    let (ticks, instant) = if has_counter { both_clocks(counter::read) } else { (0, Instant::now()) };
    Origin { has_counter, instant, ticks }
});

/// The thread may lose its core between two readings, so the closest of a few pairs is taken.
fn both_clocks(read: impl Fn() -> Ticks) -> (Ticks, Instant) {
    let mut pairs = [(); 3].map(|()| (read(), Instant::now(), read()));
    pairs.sort_by_key(|pair| pair.2.wrapping_sub(pair.0));
    (pairs[0].0, pairs[0].1)
}

#[cfg(target_arch = "x86_64")]
mod counter {
    /// Linux keeps time by the counter only once it has found it steady, and the same on every core.
    pub fn is_steady() -> bool {
        let source = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        source.is_ok_and(|source| source.trim() == "tsc")
    }

    #[inline(always)]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
        unsafe { std::arch::x86_64::_rdtsc() }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod counter {
    pub fn is_steady() -> bool {
        false
    }

    pub fn read() -> u64 {
        0
    }
}

#[inline(always)]
pub(super) fn now() -> Ticks {
    if ORIGIN.has_counter { counter::read() } else { ORIGIN.instant.elapsed().as_nanos() as u64 }
}

/// The length of a tick, as measured from the first use of the clock until now.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    nanoseconds_per_tick: f64,
}

impl Scale {
    pub fn measure() -> Scale {
        let (ticks, instant) = both_clocks(now);
        let time = instant.saturating_duration_since(ORIGIN.instant);
        let measured = time.as_nanos() as f64 / ticks.saturating_sub(ORIGIN.ticks).max(1) as f64;
        Scale { nanoseconds_per_tick: if ORIGIN.has_counter { measured } else { 1.0 } }
    }

    pub fn nanoseconds(self, ticks: Ticks) -> u64 {
        (ticks as f64 * self.nanoseconds_per_tick + 0.5) as u64
    }

    pub fn ticks(self, time: Duration) -> Ticks {
        (time.as_nanos() as f64 / self.nanoseconds_per_tick) as Ticks
    }

    /// What the clock read at that instant.
    pub fn reading_at(self, instant: Instant) -> Ticks {
        ORIGIN.ticks + self.ticks(instant.saturating_duration_since(ORIGIN.instant))
    }
}
