//! Runs a [`Kernel`](fusewise_ir::Kernel) on a GPU, or on any other OpenCL or CUDA device.
//!
//! `generate` turns a kernel into a few stages of source, with sizes from the model. A [`Device`] builds those, holds
//! pooled [`Buffer`]s, and orders the commands on its three queues by the bytes that they touch. Only `driver` knows
//! OpenCL from CUDA, and it loads their libraries when a device is first asked for. This crate knows nothing of arrays
//! or graphs, and does not choose where anything runs.

mod builds;
mod calibrate;
mod description;
mod device;
mod driver;
mod error;
mod event;
mod generate;
mod memory;
mod name;
mod program;
mod waves;

pub use calibrate::{calibrate, save_calibration};
pub use description::{Description, Settings, list};
pub use device::{Counts, Device};
pub use driver::cuda::{Compiled, compile_for_cuda};
pub use error::{DeviceError, Result};
pub use event::Event;
pub use generate::{StencilTiles, cuda_sources, cuda_sources_of_recurrence};
pub use memory::Buffer;
pub use name::{DeviceName, DriverKind};
pub use program::{Bindings, Program, Touch, Window, touches};
pub use waves::{Errand, Waves};
