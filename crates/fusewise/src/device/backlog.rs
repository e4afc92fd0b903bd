//! Knows whether a wait for a device could be long.

use std::sync::{Mutex, PoisonError};

use fusewise_devices::Event;
use fusewise_plan::place::Place;

use super::is_orphaned;

/// For each device, the last kernel that was queued with much work still ahead of its end.
static SLOW: Mutex<Vec<(Place, Event)>> = Mutex::new(Vec::new());

pub(super) fn note_slow(place: Place, event: &Event) {
    let mut slow = SLOW.lock().unwrap_or_else(PoisonError::into_inner);
    slow.retain(|known| known.0 != place);
    slow.push((place, event.clone()));
}

/// Whether any device has yet to finish such a kernel.
pub(crate) fn is_busy() -> bool {
    if is_orphaned() {
        return false;
    }
    let mut slow = SLOW.lock().unwrap_or_else(PoisonError::into_inner);
    slow.retain(|(_, event)| !event.is_done());
    !slow.is_empty()
}

/// Waits for those kernels.
pub(crate) fn drain() {
    if is_busy() {
        let slow = SLOW.lock().unwrap_or_else(PoisonError::into_inner).clone();
        slow.iter().for_each(|(_, event)| _ = event.wait());
    }
}
