//! The memory that holds arrays' elements.

mod buffer;
mod pool;
mod reserve;
mod sanitizer;
mod spare;

pub(crate) use buffer::Buffer;
pub(crate) use pool::{Pool, lock_pool};
pub use reserve::{Allocator, try_vec};
pub(crate) use reserve::{check_reserve, has_room_for_a_thread};
pub(crate) use spare::Spares;
