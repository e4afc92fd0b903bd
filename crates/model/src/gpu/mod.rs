//! Kernels on a GPU. The mechanisms of one multiprocessor (SM) come first, and have no fitted constants; the families
//! are built from them.

mod access;
mod cache;
mod engine;
mod grid;
mod latency;
pub mod library;
mod occupancy;
mod registers;
mod tiled_filter;
mod tiled_product;

pub use access::{PipeUse, SECTOR, WORD, WarpAccess};
pub use cache::{TileGrid, miss_share};
pub use engine::{predict_kernel, predict_recurrence};
pub use latency::{overlapped, round_time};
pub use occupancy::{Block, Occupancy, Resource, Waves};
pub use registers::Registers;
pub use tiled_filter::{FilterTiling, TiledFilter, TiledFilterConstants};
pub use tiled_product::{OperandTiling, ProductTiling, TiledProduct, TiledProductConstants};
