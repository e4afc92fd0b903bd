//! Large blocks, mapped on huge pages and kept for reuse, so that a warm run takes no page faults.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::sanitizer::forbid;

const HUGE_PAGE: usize = 2 << 20;

/// A multiple of every page size in use.
const PAGE: usize = 64 << 10;

/// Blocks start at different places in their first page, or the streams of one kernel would all compete for the
/// same cache sets. The step is an odd number of cache lines.
const STAGGER_STEP: usize = 9 * 64;
const STAGGER_SPAN: usize = 4096;

const MOST_IDLE_BLOCKS: usize = 256;
const LONGEST_IDLE: Duration = Duration::from_secs(20);

/// Idle blocks may take the mapped total this far past the most that was ever in use.
const HEADROOM: usize = 16 << 20;

/// Under a limit on address space, idle blocks are lost to other libraries. They may take this fraction of it.
const IDLE_SHARE_OF_LIMIT: usize = 8;

/// A mapping that this module made.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    address: usize,
    length: usize,
    stagger: usize,
    /// Whether it has never been used, and so holds zeros that take no memory until they are touched.
    pub is_fresh: bool,
}

impl Block {
    /// Where the caller's bytes begin.
    pub fn start(&self) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.address + self.stagger)
    }
}

pub(crate) struct Pool {
    /// Oldest first.
    idle: VecDeque<(Block, Instant)>,
    idle_bytes: usize,
    used_bytes: usize,
    most_used_bytes: usize,
    mappings: usize,
    most_idle_bytes: usize,
    /// For a while after the system has refused memory, no block is kept idle.
    last_refusal: Option<Instant>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    idle: VecDeque::new(),
    idle_bytes: 0,
    used_bytes: 0,
    most_used_bytes: 0,
    mappings: 0,
    most_idle_bytes: usize::MAX,
    last_refusal: None,
});

pub(crate) fn lock_pool() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A block with room for `bytes`, unless the system refuses.
pub(crate) fn take(bytes: usize) -> Option<Block> {
    let needed = bytes.checked_add(STAGGER_SPAN)?.checked_next_multiple_of(PAGE)?;
    let mut pool = lock_pool();
    // The newest block that fits is the likeliest to be in cache.
    let fits = |(block, _): &(Block, Instant)| block.length >= needed && block.length - needed <= needed / 4;
    let block = match pool.idle.iter().rposition(fits).and_then(|position| pool.idle.remove(position)) {
        Some((block, _)) => {
            pool.idle_bytes -= block.length;
            block
        }
        None => pool.map(needed)?,
    };
    pool.used_bytes += block.length;
    pool.most_used_bytes = pool.most_used_bytes.max(pool.used_bytes);
    forbid(block.address, block.length, true);
    forbid(block.start().addr(), bytes, false);
    Some(block)
}

pub(crate) fn give_back(block: Block) {
    forbid(block.address, block.length, true);
    let (mut pool, now) = (lock_pool(), Instant::now());
    pool.used_bytes -= block.length;
    pool.idle_bytes += block.length;
    pool.idle.push_back((Block { is_fresh: false, ..block }, now));
    let is_short = pool.last_refusal.is_some_and(|refusal| now.duration_since(refusal) < LONGEST_IDLE);
    let most_bytes = if is_short { 0 } else { pool.most_idle_bytes };
    pool.trim(|pool, since| {
        pool.idle.len() > MOST_IDLE_BLOCKS || pool.idle_bytes > most_bytes || now.duration_since(since) > LONGEST_IDLE
    });
}

impl Pool {
    /// Lets go of every idle block, and of those that the program frees in response.
    pub fn note_refusal(&mut self) {
        self.last_refusal = Some(Instant::now());
        self.trim(|_, _| true);
    }

    fn map(&mut self, needed: usize) -> Option<Block> {
        // Filling the last huge page spares hundreds of small faults, and wastes an eighth at most.
        let rounded = needed.checked_next_multiple_of(HUGE_PAGE)?;
        let length = if rounded - needed <= needed / 8 { rounded } else { needed };
        let used = self.used_bytes.saturating_add(length);
        let room = (self.most_used_bytes.saturating_sub(used)).saturating_add(HEADROOM);
        self.trim(|pool, _| pool.idle_bytes > room);
        let address = map_aligned(length).or_else(|| {
            self.note_refusal();
            map_aligned(length)
        })?;
        self.most_idle_bytes = address_space_limit() / IDLE_SHARE_OF_LIMIT;
        self.mappings += 1;
        Some(Block { address, length, stagger: self.mappings * STAGGER_STEP % STAGGER_SPAN, is_fresh: true })
    }

    /// Unmaps the oldest idle block for as long as `too_many`, told when that block fell idle, says so.
    fn trim(&mut self, too_many: impl Fn(&Pool, Instant) -> bool) {
        while let Some(&(block, _)) = self.idle.front().filter(|(_, since)| too_many(self, *since)) {
            self.idle.pop_front();
            self.idle_bytes -= block.length;
            forbid(block.address, block.length, false);
            // SAFETY: the block is one of our mappings, and no buffer uses an idle one.
            unsafe { unmap(block.address, block.length) };
        }
    }
}

/// What `ulimit -v` or `ulimit -d` allows, as batch schedulers set them.
fn address_space_limit() -> usize {
    #[cfg(unix)]
    return [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().fold(usize::MAX, |least, resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: it writes only to `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        least.min(limit.rlim_cur.try_into().unwrap_or(usize::MAX))
    });
    #[cfg(not(unix))]
    return usize::MAX;
}

/// Maps `length` bytes. If they span a huge page, they start at the boundary of one.
#[cfg(unix)]
fn map_aligned(length: usize) -> Option<usize> {
    let slack = if length >= HUGE_PAGE { HUGE_PAGE } else { 0 };
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping touches no existing memory.
    let mapped = unsafe { libc::mmap(std::ptr::null_mut(), length.checked_add(slack)?, protection, flags, -1, 0) };
    if mapped == libc::MAP_FAILED {
        return None;
    }
    let first = mapped.expose_provenance();
    let address = first.next_multiple_of(slack.max(1));
    // SAFETY: both ends belong to the mapping just made, and lie outside the part that is kept.
    unsafe {
        unmap(first, address - first);
        unmap(address + length, first + slack - address);
    }
    #[cfg(target_os = "linux")]
    if slack > 0 {
        // SAFETY: advice on our own mapping changes none of its contents.
        unsafe { libc::madvise(std::ptr::with_exposed_provenance_mut(address), length, libc::MADV_HUGEPAGE) };
    }
    Some(address)
}

/// # Safety
/// The range must be mapped by this module and unused.
#[cfg(unix)]
unsafe fn unmap(address: usize, length: usize) {
    if length > 0 {
        // SAFETY: the caller vouches for the range.
        unsafe { libc::munmap(std::ptr::with_exposed_provenance_mut(address), length) };
    }
}

/// Elsewhere the system's allocator maps large blocks itself, and leaves their zeros untouched.
#[cfg(not(unix))]
fn map_aligned(length: usize) -> Option<usize> {
    let layout = std::alloc::Layout::from_size_align(length, 64).ok()?;
    // SAFETY: no block is empty.
    Some(unsafe { std::alloc::alloc_zeroed(layout) }.expose_provenance()).filter(|&address| address != 0)
}

/// # Safety
/// The range must be one block of this module's, and unused.
#[cfg(not(unix))]
unsafe fn unmap(address: usize, length: usize) {
    // SAFETY: `map_aligned` got this address with this layout.
    unsafe {
        let layout = std::alloc::Layout::from_size_align_unchecked(length, 64);
        std::alloc::dealloc(std::ptr::with_exposed_provenance_mut(address), layout);
    }
}
