//! Gives each step of a sequence the cheapest rule that is right for it.
//!
//! The magnetisation itself is advanced only by RF, and once for all the free precession between two pulses. Samples
//! come from a copy of its transverse part, the probe, which is set afresh from it every so often. So the rounding of a
//! readout never reaches the state, and does not build up.

use std::iter::Peekable;

use fusewise::DType;

use super::physics::LARGEST_SERIES_ANGLE;
use super::spins::{Extent, Row};
use crate::{Complex64, Result, Sequence, Step};

/// Relaxing after a turn, and not during it, errs by about half of the step over T2. So a step under RF is cut into
/// pieces that take no more than this part of the shortest relaxation time, or than the usual raster.
const RELAXATION_IN_A_STEP: f64 = 4e-4;
const SHORTEST_PIECE: f64 = 1e-6;

/// How many samples the probe is carried through before it is set afresh. Each adds up to one rounding to its error.
const SINGLE_SAMPLES: usize = 256;
const DOUBLE_SAMPLES: usize = 4096;

/// The probe is carried through a step of up to this many radians in the working precision.
const LARGEST_SWEPT_ANGLE: f64 = 8.0;

/// The most steps whose table is in memory at once.
pub const LONGEST_COURSE: usize = 1 << 19;

/// The steps of a sequence, with long ones under RF cut into pieces.
pub fn pieces(sequence: &Sequence, extent: Extent) -> impl Iterator<Item = Step> {
    let longest = SHORTEST_PIECE.max(RELAXATION_IN_A_STEP * extent.shortest_time);
    sequence.steps().flat_map(move |step| {
        // A step of just the longest duration must not be cut because of rounding.
        let is_whole = step.b1 == Complex64::ZERO || step.duration <= longest * 1.001;
        let count = if is_whole { 1 } else { (step.duration / longest).ceil() as usize };
        let share = (count as f64).recip();
        let (duration, precession) = (step.duration * share, step.precession * share);
        let piece = Step { duration, precession, gradient: step.gradient.map(|area| area * share), ..step };
        (1..=count).map(move |number| Step { sample: step.sample.filter(|_| number == count), ..piece })
    })
}

/// How many of those there are.
pub fn count_pieces(sequence: &Sequence, extent: Extent) -> Result<usize> {
    let (mut pieces, mut count) = (pieces(sequence, extent), 0);
    while let more @ 1.. = pieces.by_ref().take(LONGEST_COURSE).count() {
        fusewise::check_interrupt()?;
        count += more;
    }
    Ok(count)
}

/// A way to take a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Advances the magnetisation through any field, in double precision.
    Evolve,
    /// Advances it through a small angle, with the kept relaxation.
    Excite,
    /// Keeps the relaxation over a step of this duration.
    KeepRelaxation,
    /// Keeps what this step multiplies the probe by.
    KeepRotor,
    /// Samples the magnetisation itself, during RF.
    Read,
    /// Sets the probe to the magnetisation after all the free precession so far, and samples it.
    Observe,
    /// Turns the probe by the kept rotor, and samples it.
    Repeat,
    /// Turns the probe through a new field, with the kept relaxation, and samples it.
    Sweep,
}

impl Rule {
    pub const ALL: [Rule; 8] = {
        use Rule::*;
        [Evolve, Excite, KeepRelaxation, KeepRotor, Read, Observe, Repeat, Sweep]
    };

    pub fn samples(self) -> bool {
        matches!(self, Rule::Read | Rule::Observe | Rule::Repeat | Rule::Sweep)
    }
}

/// Some steps, each with its rule.
#[derive(Default)]
pub struct Course {
    pub stretches: Vec<(Rule, usize)>,
    /// The fields of each rule's steps, if it reads any.
    pub rows: [Vec<Row>; Rule::ALL.len()],
    /// The receiver's phase at each sample.
    pub phases: Vec<f64>,
    /// The largest angle of any step that follows [`Rule::Excite`].
    pub largest_angle: f64,
    /// The pieces of the sequence that it covers.
    pub pieces: usize,
}

impl Course {
    fn push(&mut self, rule: Rule, row: Option<Row>) {
        self.rows[rule as usize].extend(row);
        match self.stretches.last_mut() {
            Some((last, steps)) if *last == rule => *steps += 1,
            _ => self.stretches.push((rule, 1)),
        }
    }

    pub fn steps(&self, rule: Rule) -> usize {
        self.stretches.iter().filter(|stretch| stretch.0 == rule).map(|stretch| stretch.1).sum()
    }
}

/// A sum of fields, with what rounding has lost of it.
#[derive(Default)]
struct Backlog {
    sum: Row,
    lost: Row,
}

impl Backlog {
    fn add(&mut self, row: &Row) {
        for ((sum, lost), term) in self.sum.0.iter_mut().zip(&mut self.lost.0).zip(row.0) {
            let (old, term) = (*sum, term + *lost);
            *sum += term;
            *lost = term - (*sum - old);
        }
    }
}

/// Yields a sequence's courses in turn. Each goes on from the state that the last one left.
pub struct Planner<Pieces: Iterator> {
    pieces: Peekable<Pieces>,
    extent: Extent,
    most_carried: usize,
    /// The free precession that the magnetisation has yet to go through.
    backlog: Option<Backlog>,
    /// How many steps the probe has been carried through, if it is up to date.
    carried: Option<usize>,
    is_in_pulse: bool,
    /// The step that the kept rotor is for, and the duration that the kept relaxation is for.
    rotor: Option<Row>,
    relaxation: Option<f64>,
}

impl<Pieces: Iterator<Item = Step>> Planner<Pieces> {
    pub fn new(pieces: Pieces, extent: Extent, dtype: DType) -> Self {
        let most_carried = if dtype == DType::Float32 { SINGLE_SAMPLES } else { DOUBLE_SAMPLES };
        let (backlog, carried, is_in_pulse, rotor, relaxation) = Default::default();
        Planner { pieces: pieces.peekable(), extent, most_carried, backlog, carried, is_in_pulse, rotor, relaxation }
    }

    fn catch_up(&mut self, course: &mut Course) {
        self.backlog.take().into_iter().for_each(|backlog| course.push(Rule::Evolve, Some(backlog.sum)));
    }

    fn keep_relaxation(&mut self, row: Row, course: &mut Course) {
        if self.relaxation.replace(row.duration()) != Some(row.duration()) {
            course.push(Rule::KeepRelaxation, Some(row));
        }
    }

    fn excite(&mut self, row: Row, is_sampled: bool, course: &mut Course) {
        self.catch_up(course);
        self.carried = None;
        let angle = self.extent.largest_angle(&row);
        // A pulse's first step may be all of it, and a train of those would repeat one rounding error.
        if std::mem::replace(&mut self.is_in_pulse, true) && angle <= LARGEST_SERIES_ANGLE {
            self.keep_relaxation(row, course);
            course.push(Rule::Excite, Some(row));
            course.largest_angle = course.largest_angle.max(angle);
        } else {
            course.push(Rule::Evolve, Some(row));
        }
        if is_sampled {
            course.push(Rule::Read, None);
        }
    }

    fn precess(&mut self, row: Row, is_sampled: bool, course: &mut Course) {
        let backlog = self.backlog.get_or_insert_default();
        backlog.add(&row);
        let (whole, carried) = (backlog.sum, self.carried.take().filter(|&carried| carried < self.most_carried));
        self.is_in_pulse = false;
        if !is_sampled {
            return;
        }
        let next = self.pieces.peek().filter(|next| next.sample.is_some()).map(Row::of);
        let has_relaxation = [self.relaxation, next.map(|next| next.duration())].contains(&Some(row.duration()));
        self.carried = carried.map(|carried| carried + 1);
        if carried.is_some() && [self.rotor, next].contains(&Some(row)) {
            if self.rotor.replace(row) != Some(row) {
                course.push(Rule::KeepRotor, Some(row));
            }
            course.push(Rule::Repeat, None);
        } else if carried.is_some() && has_relaxation && self.extent.largest_angle(&row) <= LARGEST_SWEPT_ANGLE {
            self.keep_relaxation(row, course);
            course.push(Rule::Sweep, Some(row));
        } else {
            course.push(Rule::Observe, Some(whole));
            self.carried = Some(0);
        }
    }
}

impl<Pieces: Iterator<Item = Step>> Iterator for Planner<Pieces> {
    type Item = Course;

    fn next(&mut self) -> Option<Course> {
        let mut course = Course::default();
        while let Some(step) = self.pieces.next_if(|_| course.pieces < LONGEST_COURSE) {
            let take = if step.b1 == Complex64::ZERO { Planner::precess } else { Planner::excite };
            take(self, Row::of(&step), step.sample.is_some(), &mut course);
            course.phases.extend(step.sample);
            course.pieces += 1;
        }
        if self.pieces.peek().is_none() {
            self.catch_up(&mut course);
        }
        (course.pieces > 0).then_some(course)
    }
}
