//! A lazy, fusing array engine with NumPy's semantics.
//!
//! An operation on an [`Array`] checks its arguments, records a node on a tape, and returns. When a value is
//! needed, the recorded work is planned into a few fused kernels, which run on SIMD threads. This crate owns the
//! arrays, the tape, the memory and the threads. It knows nothing of Python: an embedding language takes part
//! through a [`Host`].
//!
//! ```
//! use fusewise::{Array, Op, s};
//!
//! let a = Array::from_slice(&[4, 6, 8]);
//! let doubled = Array::apply(Op::Multiply, &[(&a).into(), 2.into()])?;
//! a.slice(s![1])?.assign(0)?;
//! assert_eq!(doubled.to_vec::<i32>()?, [8, 12, 16]);
//! assert_eq!(a.to_vec::<i32>()?, [4, 0, 8]);
//! # Ok::<(), fusewise::Error>(())
//! ```

mod array;
mod device;
mod engine;
mod error;
mod explain;
mod host;
mod memory;
mod operators;
mod routines;
mod run;
pub mod scan;
mod settings;
mod stats;
pub mod trace;

pub use array::{
    Array, Export, Index, Loan, Operand, Order, Selection, Sharing, Stencil, Subscript, broadcast_shapes, evaluate,
    normalize_axis, prefetch,
};
pub use device::{Devices, devices, passed_over, set_warning_handler};
pub use engine::{
    Calibration, ProductTrial, calibration, configure, hardware, pause, resume, save_calibration, settings,
    wait_for_compiles, wind_down,
};
pub use error::{Error, ErrorKind, Result};
pub use explain::{Explanation, explain, explain_across, explain_on};
pub use fusewise_devices::Description as DeviceDescription;
pub use fusewise_ir::{Layout, Shape, Strides};
pub use fusewise_model::{Hardware, HardwareError, Limit, Prediction};
pub use fusewise_ops::{Casting, Category, DType, Element, Number, Op, OperandType, Reduction, Scalar, result_type};
pub use fusewise_plan::halo::Halo;
pub use fusewise_plan::place::Split;
pub use fusewise_profile::Profile;
pub use host::{Host, check_interrupt, is_finishing_writes, set_host};
pub use memory::{Allocator, try_vec};
pub use num_complex::Complex;
pub use routines::*;
pub use scan::{associative_scan, scan};
pub use settings::{Settings, Tier, cache_directory, set_spare_compiler};
pub use stats::{Stats, count_fallback, reset_stats, stats};
pub use trace::{Profiler, profile};

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
