//! The first touch of fresh memory. It is the larger part of an allocation's cost, but falls inside whatever writes first.

use std::cell::Cell;
use std::time::Duration;

use super::clock::{Scale, Ticks};
use super::totals::Label;
use super::{Activity, lock};

/// A reading takes about a microsecond, so none is taken sooner than this after the last.
#[cfg(unix)]
const LONG: Ticks = 500_000;

/// No fault takes longer, even one that clears a huge page. The rest of the system's time went on something else.
const LONGEST_FAULT: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
struct Usage {
    #[cfg_attr(not(unix), expect(dead_code, reason = "no reading is ever taken"))]
    taken: Ticks,
    faults: u64,
    system_time: Duration,
}

thread_local! {
    static LAST: Cell<Usage> = const { Cell::new(Usage { taken: 0, faults: 0, system_time: Duration::ZERO }) };
}

/// Other systems do not say, so there a fault's time stays with the work that took it.
#[cfg(not(unix))]
fn recent_usage() -> Usage {
    LAST.get()
}

/// This thread's usage, unless it was read only just now.
#[cfg(unix)]
fn recent_usage() -> Usage {
    #[cfg(target_os = "linux")]
    const WHO: libc::c_int = libc::RUSAGE_THREAD;
    #[cfg(not(target_os = "linux"))]
    const WHO: libc::c_int = libc::RUSAGE_SELF;

    let now = super::clock::now();
    if now.wrapping_sub(LAST.get().taken) >= LONG {
        // SAFETY: the structure is plain numbers, and the call only fills it in.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(WHO, &raw mut usage);
            usage
        };
        let system_time = Duration::new(usage.ru_stime.tv_sec as u64, usage.ru_stime.tv_usec as u32 * 1000);
        LAST.set(Usage { taken: now, faults: usage.ru_minflt as u64, system_time });
    }
    LAST.get()
}

/// Counts the time that the system spends on this thread's page faults. Many systems sample it, every few
/// milliseconds, so only its sum over a run is accurate.
pub struct FaultMeter(Usage);

impl FaultMeter {
    /// Starts counting.
    pub fn start() -> FaultMeter {
        FaultMeter(recent_usage())
    }

    /// Moves that time from the innermost span to allocation, but leaves the span at least `least`.
    pub fn charge(&self, least: Duration) {
        let usage = recent_usage();
        let most = LONGEST_FAULT * u32::try_from(usage.faults.saturating_sub(self.0.faults)).unwrap_or(u32::MAX);
        let time = usage.system_time.saturating_sub(self.0.system_time).min(most);
        if !time.is_zero() {
            let scale = Scale::measure();
            lock().charge(Label::new(Activity::Allocation, "page faults"), scale.ticks(time), scale.ticks(least));
        }
    }
}
