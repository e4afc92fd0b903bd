//! The progress bar of a measurement or a simulation.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const STEPS: f64 = 1000.0;
const SHARE_PER_LINE: f64 = 0.15;

/// Takes the share that is done and the step under way, and says to go on. On a terminal it draws a bar, which goes
/// when the function is dropped; elsewhere it writes a line now and then.
pub fn bar() -> impl FnMut(f64, &str) -> bool {
    let style = ProgressStyle::with_template("{bar:32} {percent:>3}% {wide_msg}").expect("the template is valid");
    let bar = ProgressBar::new(STEPS as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut next_line = 0.0;
    move |done, step| {
        bar.set_position((done * STEPS) as u64);
        bar.set_message(step.to_owned());
        if bar.is_hidden() && done >= next_line {
            next_line = done + SHARE_PER_LINE;
            let _ = writeln!(io::stderr(), "{:>3.0}% {step}", 100.0 * done);
        }
        true
    }
}
