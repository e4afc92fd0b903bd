//! One block of elements, wherever it came from.

use std::any::Any;

use super::pool::{self, Block};
use super::reserve;
use crate::{Error, Result, stats, trace};

/// Smaller buffers come from the system's allocator, which reuses them without page faults.
const SMALLEST_POOLED: usize = 64 << 10;

enum Backing {
    Heap,
    Pooled(Block),
    /// Another library's memory, which nobody else can reach.
    Adopted(#[allow(dead_code, reason = "held for its destructor")] Box<dyn Any + Send + Sync>),
    /// Another library's memory, which it still uses.
    Aliased(#[allow(dead_code, reason = "held for its destructor")] Box<dyn Any + Send + Sync>),
    /// Another library's memory, on loan to the base at this address.
    Borrowed(#[allow(dead_code, reason = "held for its destructor")] Box<dyn Any + Send + Sync>, usize),
}

pub(crate) struct Buffer {
    address: *mut u8,
    bytes: usize,
    backing: Backing,
}

// SAFETY: a buffer is plain bytes. The tape decides who may write them, and no reference to them is handed out.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// A buffer whose contents are unspecified.
    pub fn allocate(bytes: usize) -> Result<Buffer> {
        reserve::check_reserve()?;
        Buffer::take(bytes)
    }

    /// As [`Buffer::allocate`], for a caller that cannot fail. It draws on the reserve, and then ends the process.
    pub fn allocate_or_abort(bytes: usize) -> Buffer {
        let from_reserve = |_| {
            reserve::spend();
            Buffer::take(bytes)
        };
        Buffer::take(bytes).or_else(from_reserve).unwrap_or_else(|_| std::alloc::handle_alloc_error(heap_layout(bytes)))
    }

    #[inline]
    fn take(bytes: usize) -> Result<Buffer> {
        let refused = || Error::out_of_memory(bytes as f64);
        let _span = (bytes >= SMALLEST_POOLED).then(|| trace::allocation("allocate", bytes));
        let (address, backing) = if bytes < SMALLEST_POOLED {
            // SAFETY: the layout's size is not zero.
            (unsafe { std::alloc::alloc(heap_layout(bytes)) }, Backing::Heap)
        } else {
            let block = pool::take(bytes).ok_or_else(refused)?;
            (block.start(), Backing::Pooled(block))
        };
        if address.is_null() {
            return Err(refused());
        }
        stats::gain_bytes(bytes);
        Ok(Buffer { address, bytes, backing })
    }

    /// Memory that stays valid for as long as `owner` lives.
    pub fn external(address: *mut u8, bytes: usize, owner: Box<dyn Any + Send + Sync>, aliased: bool) -> Buffer {
        if !aliased {
            stats::gain_bytes(bytes);
        }
        Buffer { address, bytes, backing: if aliased { Backing::Aliased(owner) } else { Backing::Adopted(owner) } }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// As [`Buffer::external`], for memory on loan to the base at the address `borrower`.
    pub fn borrowed(address: *mut u8, bytes: usize, owner: Box<dyn Any + Send + Sync>, borrower: usize) -> Buffer {
        Buffer { address, bytes, backing: Backing::Borrowed(owner, borrower) }
    }

    pub fn borrower(&self) -> Option<usize> {
        if let Backing::Borrowed(_, borrower) = self.backing { Some(borrower) } else { None }
    }

    pub fn address(&self) -> *mut u8 {
        self.address
    }

    /// Whether it lies on the ordinary heap.
    pub fn is_small(&self) -> bool {
        matches!(self.backing, Backing::Heap)
    }

    /// Whether it came from [`Buffer::allocate`] filled with zeros.
    pub fn began_as_zeros(&self) -> bool {
        matches!(self.backing, Backing::Pooled(block) if block.is_fresh)
    }

    /// Whether another library made this memory.
    pub fn is_external(&self) -> bool {
        matches!(self.backing, Backing::Adopted(_) | Backing::Aliased(_) | Backing::Borrowed(..))
    }

    /// Whether another library still uses this memory.
    pub fn is_aliased(&self) -> bool {
        matches!(self.backing, Backing::Aliased(_))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.is_aliased() && self.borrower().is_none() {
            stats::lose_bytes(self.bytes);
        }
        match self.backing {
            // SAFETY: `allocate` got this address with this layout.
            Backing::Heap => unsafe { std::alloc::dealloc(self.address, heap_layout(self.bytes)) },
            Backing::Pooled(block) => {
                let _span = trace::allocation("release", 0);
                pool::give_back(block);
            }
            Backing::Adopted(_) | Backing::Aliased(_) | Backing::Borrowed(..) => {}
        }
    }
}

/// Cache-line alignment takes a slower path through the allocator, which only larger buffers repay.
fn heap_layout(bytes: usize) -> std::alloc::Layout {
    let alignment = if bytes > 8 << 10 { 64 } else { 16 };
    std::alloc::Layout::from_size_align(bytes.max(1), alignment).expect("the size is that of something in memory")
}
