//! One body, with whichever ways to run it are ready.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use fusewise_ops::{Body, Isa};

use crate::interpreter::Interpreter;
use crate::native::Code;
use crate::render::Source;
use crate::{Port, Stepping};

/// With this many rows, the interpreter's set-up for gathering them no longer counts.
const MANY_ROWS: usize = 256;

/// A body and the steppings of its ports, with its interpreter program and, once that is ready, its native code.
pub struct Routine {
    pub(crate) interpreter: Interpreter,
    code: OnceLock<Code>,
    cached_code_asked: AtomicBool,
    code_asked: AtomicBool,
    interpreted_nanoseconds: AtomicU64,
}

impl Routine {
    pub(crate) fn new(body: &Body, steppings: &[Stepping], isa: Isa) -> Routine {
        debug_assert_eq!(body.verify(), Ok(()));
        debug_assert_eq!(steppings.len(), body.inputs.len() + body.outputs.len());
        Routine {
            interpreter: Interpreter::new(body, steppings, isa),
            code: OnceLock::new(),
            cached_code_asked: AtomicBool::new(false),
            code_asked: AtomicBool::new(false),
            interpreted_nanoseconds: AtomicU64::new(0),
        }
    }

    pub(crate) fn source(&self) -> Source {
        Source::new(&self.interpreter.body, &self.interpreter.steppings, self.interpreter.isa)
    }

    /// Whether this is the first time that the disk cache is asked for code that it lacks.
    pub(crate) fn ask_for_cached_code(&self) -> bool {
        !self.is_native() && !self.cached_code_asked.swap(true, Ordering::Relaxed)
    }

    /// Whether this is the first time that the compiler is asked for its code.
    pub(crate) fn ask_for_code(&self) -> bool {
        !self.code_asked.swap(true, Ordering::Relaxed)
    }

    /// Whether it took the code, having had none.
    pub(crate) fn install(&self, code: Code) -> bool {
        self.code.set(code).is_ok()
    }

    /// Runs `rows` by `columns` elements: natively if `native` is set and the code is ready, and otherwise
    /// interpreted. The results have the same bits either way, the payloads of NaNs aside.
    ///
    /// # Safety
    /// `ports` holds the inputs and then the outputs. Each must step as its [`Stepping`] says, be aligned to its
    /// element size, and be valid for every element. An output may lie exactly on an input of the same element size:
    /// an element's inputs are all read before any of its outputs is written. Otherwise outputs overlap nothing.
    pub unsafe fn run(&self, ports: &[Port], rows: usize, columns: usize, native: bool) {
        if rows == 0 || columns == 0 {
            return;
        }
        let joined = rows > 1 && !self.interpreter.sums() && ports.iter().all(|port| port.has_joined_rows(columns));
        let (rows, columns) = if joined { (1, rows * columns) } else { (rows, columns) };
        match self.code.get() {
            // Native code takes a whole vector for each short row, where the interpreter packs the rows together.
            Some(code) if native && (rows < MANY_ROWS || !self.interpreter.beats_partial_vectors(columns)) => {
                let (inputs, outputs) = ports.split_at(self.interpreter.body.inputs.len());
                let in_place = outputs.iter().any(|output| inputs.iter().any(|input| input.address == output.address));
                // SAFETY: the caller's promise, for the same elements.
                unsafe { code.run(ports, rows, columns, in_place) }
            }
            // SAFETY: likewise.
            _ => unsafe { self.interpreter.run(ports, rows, columns) },
        }
    }

    /// As [`Routine::run`], with each row finished before the next begins. So an output whose row step is zero may lie on
    /// such an input, and carry a state from row to row.
    ///
    /// # Safety
    /// As for [`Routine::run`], row by row, and there is at least one element. The ports are moved past the rows.
    pub unsafe fn run_in_order(&self, ports: &mut [Port], rows: usize, columns: usize, native: bool) {
        if let Some(code) = self.code.get().filter(|_| native) {
            // SAFETY: the caller's promise.
            unsafe { code.run(ports, rows, columns, true) };
            return ports.iter_mut().for_each(|port| *port = port.at(rows, 0));
        }
        for _ in 0..rows {
            // SAFETY: this is one of the caller's rows.
            unsafe { self.interpreter.run(ports, 1, columns) };
            ports.iter_mut().for_each(|port| *port = port.at(1, 0));
        }
    }

    /// Whether its native code is ready.
    pub fn is_native(&self) -> bool {
        self.code.get().is_some()
    }

    /// Adds to the time that it has spent being interpreted, and returns the total.
    pub fn add_interpreted_seconds(&self, seconds: f64) -> f64 {
        let added = (seconds * 1e9) as u64;
        self.interpreted_nanoseconds.fetch_add(added, Ordering::Relaxed).saturating_add(added) as f64 * 1e-9
    }
}
