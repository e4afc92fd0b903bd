//! An MRI simulator: a Pulseq sequence and a phantom go in, and a signal and an image come out.
//!
//! A [`Sequence`] is read from a file or built block by block, and is played as a series of [`Steps`]. This crate uses
//! the engine's public API alone, and knows nothing of graphs, kernels or devices.
//!
//! ```
//! use fusewise_mri::{Adc, Axis, Block, Gradient, Pulse, Sequence, Time};
//!
//! let (ramp, dwell) = (Time::micros(100), Time::micros(10));
//! let readout = Gradient::trapezoid(1e5, ramp, Time::micros(640), ramp)?;
//! let mut sequence = Sequence::new();
//! sequence.push(Block::new().pulse(Pulse::block(90f64.to_radians(), Time::micros(200))?))?;
//! sequence.push(Block::new().gradient(Axis::X, readout).adc(Adc::new(64, dwell)?.delayed(ramp)))?;
//! assert!((sequence.trajectory()?.k[0][0] - 5.5).abs() < 1e-9);
//! # Ok::<(), fusewise_mri::Error>(())
//! ```

mod bloch;
mod error;
mod examples;
mod image;
mod input;
pub mod limits;
mod phantom;
mod pulseq;
mod report;
mod sequence;

pub use bloch::{Explanation, Options, Precision, Schedule, Simulation, explain, simulate};
pub use error::{Error, Result};
pub use image::{Encoding, Framing, Images, reconstruct};
pub use num_complex::Complex64;
pub use phantom::{Phantom, Property};
pub use pulseq::USUAL_FIELD_STRENGTH;
pub use report::Report;
pub use sequence::{
    Adc, Axis, Block, Gradient, Pulse, Purpose, Readout, Rotation, Sequence, Step, Steps, Time, Trajectory,
};

/// The proton's gyromagnetic ratio, in Hz/T.
pub const GAMMA: f64 = 42.577_468_8e6;
