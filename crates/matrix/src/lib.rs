//! Sums of products of two strided operands, of which the matrix product is the plainest.
//!
//! A [`Tiled`] product runs matrices and convolution layers of real or complex floats on register-tiled SIMD kernels.
//! A [`Looped`] one runs integers, dot products and tiny matrices on plain loops. Each is a set of tasks, and no
//! result depends on who runs which. This crate knows nothing of arrays, chooses no tile and starts no thread.

mod looped;
mod room;
mod tiled;

use fusewise_ops::{DType, Isa, Reduction};

pub use looped::{Block, Looped};
pub use tiled::{Repeated, Tiled, registers};

/// The first elements of a product's operands and its result, and the room for its partial sums.
#[derive(Clone, Copy)]
pub struct Memory {
    /// The left operand, the right one and the result, which is dense.
    pub origins: [*mut u8; 3],
    /// [`Tasks::spare_bytes`] of memory.
    pub spare: *mut u8,
}

// SAFETY: these are only addresses; whoever runs a task vouches for what is done with them.
unsafe impl Sync for Memory {}

/// A product, cut into tasks that may run in any order and at the same time.
pub trait Tasks: Sync {
    /// The number of tasks.
    fn count(&self) -> usize;

    /// How its sums are split.
    fn parts(&self) -> Parts;

    /// Runs tasks for as long as `proceed` allows, which is asked every few milliseconds. The next task is drawn only
    /// once the last has finished, and `finished` has been told of it.
    ///
    /// # Safety
    /// The product's axes must lead from the origins through valid memory. Only its tasks may reach the result and
    /// the spare memory, and each may run once. The processor must run the product's `Isa`.
    unsafe fn run(
        &self,
        tasks: &mut dyn Iterator<Item = usize>,
        memory: Memory,
        proceed: &dyn Fn() -> bool,
        finished: &dyn Fn(usize),
    );

    /// The memory that it needs for partial sums.
    fn spare_bytes(&self) -> usize {
        let Parts { count, size, dtype } = self.parts();
        (count - 1) * size * dtype.size()
    }

    /// Adds the partial sums to the result, once every task has run.
    ///
    /// # Safety
    /// The memory must be that which the tasks were given.
    unsafe fn finish(&self, memory: Memory) {
        let parts = self.parts();
        for part in 1..parts.count {
            let add = Reduction::Sum.fold(parts.dtype, Isa::best()).combine;
            // SAFETY: each part is laid out as the result is, which is dense.
            unsafe { add(parts.address(0, memory), parts.address(part, memory), parts.size) };
        }
    }
}

/// The parts of a sum that is split among tasks. The first goes to the result, and the others to spare memory.
#[derive(Clone, Copy)]
pub struct Parts {
    /// How many there are.
    pub count: usize,
    size: usize,
    dtype: DType,
}

impl Parts {
    fn address(&self, part: usize, memory: Memory) -> *mut u8 {
        match part.checked_sub(1) {
            Some(earlier) => memory.spare.wrapping_add(earlier * self.size * self.dtype.size()),
            None => memory.origins[fusewise_ir::product::OUT],
        }
    }
}
