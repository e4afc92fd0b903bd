//! `[SHAPES]`: lists of samples, as they are or compressed to the run lengths of their differences.

use std::cell::Cell;

use super::rows::{File, Library, Row, about, number};
use crate::error::ensure;
use crate::{Error, Result, limits};

struct Shape {
    count: usize,
    stored: Vec<f64>,
    is_compressed: bool,
}

impl Shape {
    /// Each difference, and how often it occurs. One that stands twice is followed by the count of further repeats.
    fn runs(&self) -> impl Iterator<Item = Result<(f64, usize)>> {
        let mut rest = self.stored.as_slice();
        std::iter::from_fn(move || {
            let (run, length) = match *rest {
                [] => return None,
                [a, b, more, ..] if a == b && more >= 0.0 && more.fract() == 0.0 => {
                    (Ok((a, (more as usize).saturating_add(2))), 3)
                }
                [a, b, more, ..] if a == b => (Err(Error::Invalid(format!("a run is to repeat {more:?} times"))), 3),
                [a, ..] => (Ok((a, 1)), 1),
            };
            rest = &rest[length..];
            Some(run)
        })
    }

    /// Counts the samples without making them.
    fn check(&self, hint: &str) -> Result<()> {
        let (count, most) = (self.count, limits::SHAPE_SAMPLES);
        if self.is_compressed {
            let lengths = self.runs().try_fold(0usize, |sum, run| run.map(|(_, length)| sum.saturating_add(length)));
            let expanded = lengths
                .map_err(|error| Error::Invalid(format!("{error}, or it lacks some of its {count} samples{hint}")))?;
            ensure!(expanded <= most, "it expands to {expanded} samples, past the limit of {most}");
            ensure!(expanded == count, "it has {expanded} samples, but num_samples is {count}{hint}");
        }
        Ok(())
    }

    fn samples(&self) -> Vec<f64> {
        if !self.is_compressed {
            return self.stored.clone();
        }
        let mut samples = Vec::with_capacity(self.count);
        for (difference, length) in self.runs().flatten() {
            // Multiplying keeps rounding from building up along a run.
            let base = samples.last().copied().unwrap_or(0.0);
            samples.extend((1..=length).map(|steps| base + difference * steps as f64));
        }
        samples
    }
}

pub(super) struct Shapes<'a> {
    file: &'a File<'a>,
    shapes: Library<Shape>,
    /// How many more samples may be made.
    allowance: Cell<usize>,
}

impl<'a> Shapes<'a> {
    pub fn read(file: &'a File<'a>, minor: usize, file_bytes: usize) -> Result<Shapes<'a>> {
        let mut shapes = Library::new("shape", "[SHAPES]");
        let mut rows = file.rows("SHAPES").peekable();
        while let Some(first) = rows.next() {
            let id = keyed(first, "shape_id id").map_err(|error| file.blame(first.line, error))?;
            let blame = |line: usize| move |error: Error| file.blame(line, about("shape", id)(error));
            let Some(second) = rows.next() else {
                return Err(file.error(first.line, format!("shape {id} has no samples; {}", file.truncation())));
            };
            let count = sample_count(second).map_err(blame(second.line))?;
            let mut stored = Vec::new();
            while let Some(row) = rows.next_if(|row| !row.starts_with("shape_id")) {
                for word in row.words() {
                    stored.push(number("a sample", word).map_err(blame(row.line))?);
                }
            }
            // Until 1.4 a shape was compressed even if that made it no shorter.
            let shape = Shape { count, is_compressed: minor < 4 || stored.len() != count, stored };
            let hint = if rows.peek().is_none() { format!("; {}", file.truncation()) } else { String::new() };
            shape.check(&hint).map_err(blame(first.line))?;
            shapes.define(id, first.line, shape).map_err(|error| file.blame(first.line, error))?;
        }
        Ok(Shapes { file, shapes, allowance: Cell::new(limits::WAVEFORM_SAMPLES + file_bytes) })
    }

    pub fn samples(&self, id: usize) -> Result<Vec<f64>> {
        let shape = self.shapes.get(id, self.file)?;
        let (left, most) = (self.allowance.get(), limits::WAVEFORM_SAMPLES);
        ensure!(shape.count <= left, "the file's waveforms expand past the limit of {most} samples");
        self.allowance.set(left - shape.count);
        Ok(shape.samples())
    }
}

/// The number after the keyword that `layout` starts with.
fn keyed(row: Row, layout: &'static str) -> Result<usize> {
    let (keyword, field) = layout.split_once(' ').unwrap_or_default();
    ensure!(row.starts_with(keyword), "{keyword} should stand here");
    row.fields(layout)?.whole(field)
}

fn sample_count(row: Row) -> Result<usize> {
    let count =
        keyed(row, if row.starts_with("num_uncompressed") { "num_uncompressed count" } else { "num_samples count" })?;
    ensure!(count > 0, "it has no samples");
    ensure!(
        count <= limits::SHAPE_SAMPLES,
        "it expands to {count} samples, past the limit of {}",
        limits::SHAPE_SAMPLES
    );
    Ok(count)
}
