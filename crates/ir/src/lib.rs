//! The three descriptions that the rest of the engine passes around: a [`Graph`] of immutable values, the
//! [`Kernel`]s that compute them, and the [`Schedule`] that runs those. Under all three lies the algebra of
//! strided [`Layout`]s. A [`Recurrence`] is a kernel with a loop over time in it. This crate holds no data
//! and makes no choices.

mod band;
mod graph;
mod kernel;
mod layout;
mod overlap;
pub mod product;
mod recurrence;
mod region;
mod schedule;
mod units;
mod uses;

pub use band::{Band, Cut, Span, Tiling, Window};
pub use graph::{Graph, Kind, Node, NodeId, Role, Target, View};
pub use kernel::{Access, FoldShape, Kernel, Output, Piece, Sink, Source};
pub use layout::{Coordinate, Layout, Shape, Strides, short_vector};
pub use recurrence::{Column, Flow, Recurrence, Rule, Stretch};
pub use region::Region;
pub use schedule::{Launch, Placement, Residence, Schedule, Step};
pub use units::{Bytes, Seconds};
pub use uses::Use;
