//! The subcommands of `fusewise` that need no Python: `devices`, `model`, `calibrate` and `cache`. This crate parses
//! arguments and prints answers. The answers themselves come from the crates under it.

mod cache;
mod calibrate;
mod devices;
mod flags;
mod model;
pub mod progress;
mod scoring;
pub mod survey;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};

use clap::{Parser, Subcommand};

pub use scoring::{measure, validate};

/// What a subcommand prints, or why it cannot.
type Answer<T = String> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The exit status for bad arguments and bad input alike.
const REFUSED: u8 = 2;

#[derive(Parser)]
#[command(name = "fusewise", no_binary_name = true, bin_name = "fusewise")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices here, and say which ones are used
    Devices,
    /// Predict how long a kernel takes on a GPU or on this machine, and why
    #[command(subcommand)]
    Model(model::Command),
    /// Measure this machine, so that plans and predictions suit it
    Calibrate(calibrate::Arguments),
    /// Show or clear the compiled kernels that are kept on disk
    Cache(cache::Arguments),
}

/// Runs the command with these arguments, which start at the subcommand, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let answer = match Arguments::try_parse_from(arguments).map(|arguments| arguments.command) {
        Ok(Command::Devices) => devices::run(),
        Ok(Command::Model(command)) => command.run(),
        Ok(Command::Calibrate(arguments)) => arguments.run(),
        Ok(Command::Cache(arguments)) => arguments.run(),
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { REFUSED } else { 0 };
        }
    };
    let print = |text: String| match writeln!(io::stdout().lock(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write the answer: {error}").into()),
        _ => Ok(()),
    };
    answer.and_then(print).map_or_else(
        |error| {
            let _ = writeln!(io::stderr(), "fusewise: {error}");
            REFUSED
        },
        |()| 0,
    )
}
