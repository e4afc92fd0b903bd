//! An MRI simulator: a Pulseq sequence and a phantom go in, and a signal and an image come out.
//!
//! This crate uses the engine's public API alone, and knows nothing of graphs, kernels or devices.

mod bloch;
mod error;
mod input;
pub mod limits;
mod phantom;
mod pulseq;
mod sequence;

pub use bloch::{Explanation, Options, Precision, Schedule, Simulation, explain, simulate};
pub use error::{Error, Result};
pub use num_complex::Complex64;
pub use phantom::{Phantom, Property};
pub use pulseq::USUAL_FIELD_STRENGTH;
pub use sequence::{Adc, Axis, Block, Gradient, Pulse, Purpose, Rotation, Sequence, Step, Steps, Time};

/// The proton's gyromagnetic ratio, in Hz/T.
pub const GAMMA: f64 = 42.577_468_8e6;
