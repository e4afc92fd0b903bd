//! Runs kernels on the CPU: cuts a domain into tiles, shares them among threads, and folds reductions.

pub(crate) mod band;
mod blocks;
mod cascade;
mod fold;
mod geometry;
mod kernel;
mod pass;
mod piece;
mod product;
mod scatter;
mod stream;
mod sweep;
mod threads;
mod transpose;
mod watch;

pub(crate) use blocks::Blocks;
pub(crate) use fold::fold_tile;
pub(crate) use kernel::{Addresses, Context, PreparedKernel};
pub(crate) use product::Job;
pub(crate) use stream::Stream;
pub(crate) use sweep::{LONG_ROW, SHORT_ROW, Sweep};
pub(crate) use threads::Threads;
pub(crate) use watch::Watch;
