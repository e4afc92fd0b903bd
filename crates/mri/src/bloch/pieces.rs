//! The steps of a sequence, with long ones under RF cut into pieces.

use super::spins::{Extent, Row};
use crate::{Complex64, Result, Sequence, Step, Steps};

/// Relaxing after a turn, and not during it, errs by about half of the step over T2. So a step under RF is cut into
/// pieces that take no more than this part of the shortest relaxation time, or than the usual raster.
const RELAXATION_IN_A_STEP: f64 = 4e-4;
const SHORTEST_PIECE: f64 = 1e-6;

/// Over a piece of a whole turn, a spin would relax as if it stood still. So a piece's flip is at most this, ...
const LARGEST_FLIP: f64 = 0.25;
/// ... and so is its whole turn, ...
const LARGEST_TURN: f64 = 2.0;
/// ... unless the flip is so slight that such a turn is all but about z, which does not change how a spin relaxes, ...
const SLIGHT_FLIP: f64 = 0.02;
/// ... or the piece is this short.
const SHORTEST_TURN: f64 = 4e-6;

/// This many are worked out once, however often they are gone through. Most sequences have no more.
const MOST_KEPT: usize = 1 << 17;

pub struct Pieces<'a> {
    /// The first ones, which stand for the rest when a schedule is chosen.
    pub first: Vec<Step>,
    rest: Cutter<'a>,
}

impl<'a> Pieces<'a> {
    pub fn new(sequence: &'a Sequence, extent: Extent) -> Pieces<'a> {
        let mut rest = Cutter { steps: sequence.steps(), extent, unfinished: None };
        Pieces { first: rest.by_ref().take(MOST_KEPT).collect(), rest }
    }

    pub fn iter(&self) -> impl Iterator<Item = Step> {
        self.first.iter().copied().chain(self.rest.clone())
    }

    pub fn count(&self) -> Result<usize> {
        let (mut rest, mut count) = (self.rest.clone(), self.first.len());
        while let more @ 1.. = rest.by_ref().take(MOST_KEPT).count() {
            fusewise::check_interrupt()?;
            count += more;
        }
        Ok(count)
    }
}

#[derive(Clone)]
struct Cutter<'a> {
    steps: Steps<'a>,
    extent: Extent,
    /// A step's last piece, and how many of its pieces are left.
    unfinished: Option<(Step, usize)>,
}

impl Cutter<'_> {
    fn cut(&self, step: Step) -> (Step, usize) {
        if step.b1 == Complex64::ZERO || self.extent.shortest_time.is_infinite() {
            return (step, 1);
        }
        let mut parts = step.duration / SHORTEST_PIECE.max(RELAXATION_IN_A_STEP * self.extent.shortest_time);
        if step.duration > SHORTEST_TURN {
            let (flip, turn) = (step.b1.norm() * step.duration, self.extent.largest_angle(&Row::of(&step)));
            let for_turns = (turn / LARGEST_TURN).min(flip / SLIGHT_FLIP).max(flip / LARGEST_FLIP);
            parts = parts.max(for_turns.min(step.duration / SHORTEST_TURN));
        }
        // A step of just the longest duration must not be cut because of rounding.
        if parts <= 1.001 {
            return (step, 1);
        }
        let count = parts.ceil();
        let (duration, precession) = (step.duration / count, step.precession / count);
        (Step { duration, precession, gradient: step.gradient.map(|area| area / count), ..step }, count as usize)
    }
}

impl Iterator for Cutter<'_> {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        let (last, left) = self.unfinished.take().or_else(|| self.steps.next().map(|step| self.cut(step)))?;
        self.unfinished = (left > 1).then_some((last, left - 1));
        Some(Step { sample: last.sample.filter(|_| left == 1), ..last })
    }
}
