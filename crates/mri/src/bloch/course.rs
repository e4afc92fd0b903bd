//! Gives each step of a sequence the cheapest rule that is right for it.
//!
//! The magnetisation itself is advanced only by RF, and once for all the free precession between two pulses. Samples
//! come from a copy of its transverse part, the probe, which is set afresh from it every so often. So the rounding of a
//! readout never reaches the state, and does not build up.

use std::iter::Peekable;

use fusewise::DType;

use super::physics::LARGEST_SERIES_ANGLE;
use super::spins::{Extent, Row};
use crate::{Complex64, Step};

/// How many samples the probe is carried through before it is set afresh. Each adds up to one rounding to its error.
const SINGLE_SAMPLES: usize = 256;
const DOUBLE_SAMPLES: usize = 4096;

/// The probe is carried through a step of up to this many radians in the working precision.
const LARGEST_SWEPT_ANGLE: f64 = 8.0;

/// The most steps whose table is in memory at once.
const LONGEST_COURSE: usize = 1 << 19;

/// A way to take a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Advances the magnetisation through any field, in double precision.
    Evolve,
    /// Advances it through a small angle, with the kept phase and relaxation.
    Excite,
    /// Keeps the angle that this step turns each spin about z.
    KeepPhase,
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
    pub const ALL: [Rule; 9] = {
        use Rule::*;
        [Evolve, Excite, KeepPhase, KeepRelaxation, KeepRotor, Read, Observe, Repeat, Sweep]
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
pub struct Planner<Steps: Iterator> {
    pieces: Peekable<Steps>,
    extent: Extent,
    most_carried: usize,
    /// The free precession that the magnetisation has yet to go through.
    backlog: Option<Backlog>,
    /// How many steps the probe has been carried through, if it is up to date.
    carried: Option<usize>,
    is_in_pulse: bool,
    /// The steps that the kept rotor and phase are for, and the duration that the kept relaxation is for.
    rotor: Option<Row>,
    phase: Option<Row>,
    relaxation: Option<f64>,
}

impl<Steps: Iterator<Item = Step>> Planner<Steps> {
    pub fn new(pieces: Steps, extent: Extent, dtype: DType) -> Self {
        let most_carried = if dtype == DType::Float32 { SINGLE_SAMPLES } else { DOUBLE_SAMPLES };
        let (backlog, carried, is_in_pulse, rotor, phase, relaxation) = Default::default();
        Planner {
            pieces: pieces.peekable(),
            extent,
            most_carried,
            backlog,
            carried,
            is_in_pulse,
            rotor,
            phase,
            relaxation,
        }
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
            if self.phase.replace(row.without_rf()) != Some(row.without_rf()) {
                course.push(Rule::KeepPhase, Some(row));
            }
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

impl<Steps: Iterator<Item = Step>> Iterator for Planner<Steps> {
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
