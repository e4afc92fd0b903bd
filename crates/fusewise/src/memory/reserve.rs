//! Address space that is set aside for the engine's own small allocations.
//!
//! Rust ends the process when a `Vec` or a `Box` is refused its memory. Under a limit on address space, the request that
//! meets the limit is as likely to be one of those as an array's. So the first refusal is met from the reserve, and new
//! work fails with an ordinary error until there is room to set it aside again.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use super::lock_pool;
use crate::{Error, ErrorKind, Result};

/// So large that the C library maps and unmaps it by itself. It is never touched, so it takes no memory.
const RESERVE: Layout = Layout::new::<[u8; 33 << 20]>();

static HELD: AtomicPtr<u8> = AtomicPtr::new(std::ptr::null_mut());
static IS_SPENT: AtomicBool = AtomicBool::new(false);

/// The system's allocator with a reserve, for a program that must outlive running out of address space. Make it the
/// `#[global_allocator]`, and call [`Allocator::set_reserve_aside`] once.
pub struct Allocator;

impl Allocator {
    /// Says whether there was room.
    pub fn set_reserve_aside() -> bool {
        // SAFETY: the size is not zero.
        let reserve = unsafe { System.alloc(RESERVE) };
        IS_SPENT.store(reserve.is_null(), Relaxed);
        free(HELD.swap(reserve, AcqRel));
        !reserve.is_null()
    }
}

fn free(reserve: *mut u8) {
    if !reserve.is_null() {
        // SAFETY: it came from `System` with this layout, and the caller has its only copy.
        unsafe { System.dealloc(reserve, RESERVE) };
    }
}

/// Gives the reserve back to the system, if it is still held.
#[cold]
pub(super) fn spend() {
    let reserve = HELD.swap(std::ptr::null_mut(), AcqRel);
    free(reserve);
    IS_SPENT.fetch_or(!reserve.is_null(), Relaxed);
}

#[inline(always)]
fn or_from_reserve(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let address = allocate();
    if address.is_null() {
        spend();
        return allocate();
    }
    address
}

// SAFETY: every block is `System`'s, and a call that has failed has changed nothing, so it may be repeated.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_from_reserve(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_from_reserve(|| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_from_reserve(|| unsafe { System.realloc(address, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

/// Fails while the reserve is spent and there is no room for another.
#[inline(always)]
pub(crate) fn check_reserve() -> Result<()> {
    #[cold]
    fn restore() -> Result<()> {
        lock_pool().note_refusal();
        let refused = || Error::new(ErrorKind::Memory, "the process has reached its limit on memory");
        Allocator::set_reserve_aside().then_some(()).ok_or_else(refused)
    }
    if IS_SPENT.load(Relaxed) { restore() } else { Ok(()) }
}

/// The C library ends the process if a new thread has a stack and then no room for its variables.
pub(crate) fn has_room_for_a_thread() -> bool {
    // SAFETY: the size is not zero.
    let room = std::hint::black_box(unsafe { System.alloc(RESERVE) });
    free(room);
    !room.is_null()
}

/// An empty vector with room for this many items. Use it where the number follows the size of a user's data.
pub fn try_vec<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity).map_err(|_| Error::out_of_memory(capacity as f64 * size_of::<T>() as f64))?;
    check_reserve().map(|()| items)
}
