//! Runs a kernel's scalar [`Body`](fusewise_ops::Body) over rows of elements. A [`Routine`] starts on a block
//! interpreter, and moves to native code once its [`Library`] has compiled it in the background or found it
//! on disk. Both give the same bits. This crate knows nothing of shapes, graphs or how work is shared
//! between threads.

mod interpreter;
mod library;
mod native;
mod port;
mod render;
mod routine;

pub use library::{CompileCounts, CompilerSettings, Complaint, Library};
pub use native::{
    BinaryCache, CodeKind, CompilerWork, DiskCache, LifelineHold, LoaderHold, Usage, hold_lifelines, hold_loader,
    observe_compiler, system_compiler,
};
pub use port::{Port, Stepping};
pub use render::{DeviceFunctions, Language, device_type, render_c};
pub use routine::Routine;
