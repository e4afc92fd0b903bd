//! Scratch memory that starts on a cache line, and serves one product after another.

use std::mem::MaybeUninit;

#[derive(Default)]
pub(crate) struct Room(Vec<MaybeUninit<Line>>);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[allow(dead_code, reason = "reached through pointers")] [u8; 64]);

impl Room {
    /// What it held is kept unless it has to grow.
    #[inline]
    pub fn with_space_for<T>(&mut self, elements: usize) -> *mut T {
        let lines = (elements * size_of::<T>()).div_ceil(size_of::<Line>());
        if lines > self.0.len() {
            self.0 = vec![MaybeUninit::uninit(); lines];
        }
        self.start()
    }

    pub fn start<T>(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }
}
