//! When to stop, and what to call the cause.
//!
//! A sign of trouble does not end a solve by itself, since these methods often get past one. It ends when the
//! recurrence cannot go on, or when there is such a sign and the residual has long stopped falling.

use fusewise::{Array, DType, Result};

use super::system::{Guess, System, dot, norm, read, rescaled};
use super::{Solution, Status};

/// The iterations without a better residual, beyond as many as the best one took, before the cause is looked for.
const PATIENCE: usize = 200;

/// A sound solve may stand still for as many iterations as there are unknowns. So only a singular operator ends one
/// before twice that many, or this many.
const LONGEST_PLATEAU: usize = 5000;

/// A status, with the words for its cause.
pub(super) type Ending = (Status, &'static str);

pub(super) const CONVERGED: Ending = (Status::Converged, "the residual meets the tolerance");
pub(super) const LIMIT: Ending = (Status::IterationLimit, "the limit on iterations was reached");
pub(super) const STAGNATED: Ending = (Status::Stagnated, "the residual stopped falling, above the tolerance");
pub(super) const NOT_FINITE: Ending =
    (Status::NotFinite, "the matrix or the preconditioner holds a NaN or an infinity, or a product overflowed");
const SINGULAR: Ending = (Status::Singular, "the matrix is singular, or nearly, and no solution was found");
const ASYMMETRIC: Ending = (Status::Indefinite, "the matrix is not symmetric, which CG does not suit: try GMRES");
const DIVERGED: Ending = (Status::Breakdown, "the residual diverged");
const ROUNDED: Ending = (Status::Converged, "the residual meets the tolerance, but for rounding errors");
const DRIFTED: Ending = (Status::Stagnated, "rounding errors keep the true residual above the tolerance");

/// Follows the residual of one solve.
pub(super) struct Watch<'a> {
    system: &'a System<'a>,
    pub iterations: usize,
    /// A sign of trouble that the method has seen.
    pub suspicion: Option<Ending>,
    /// Whether the method counts on a Hermitian operator.
    pub needs_symmetry: bool,
    first: f64,
    best: f64,
    next_look: usize,
}

impl<'a> Watch<'a> {
    pub fn new(system: &'a System<'a>, first: f64) -> Watch<'a> {
        Watch { system, iterations: 0, suspicion: None, needs_symmetry: false, first, best: first, next_look: PATIENCE }
    }

    /// Why a method should stop at this guess, if it should. `spent` is what counts against the limit.
    pub fn ending(&mut self, guess: &Guess, spent: usize) -> Result<Option<Ending>> {
        if guess.norm < 0.99 * self.best {
            (self.best, self.next_look) = (guess.norm, 2 * self.iterations + PATIENCE);
        }
        Ok(if !guess.norm.is_finite() {
            Some(NOT_FINITE)
        } else if guess.norm <= self.system.tolerance {
            Some(CONVERGED)
        } else if spent >= self.system.maxiter {
            Some(LIMIT)
        } else if guess.norm * self.system.epsilon > self.first {
            Some(DIVERGED)
        } else if self.iterations >= self.next_look {
            self.next_look = 2 * self.iterations;
            let is_overdue = self.iterations >= LONGEST_PLATEAU.min(2 * guess.x.size());
            self.cause(&guess.x, None)?.filter(|&cause| is_overdue || cause == SINGULAR)
        } else {
            None
        })
    }

    /// What is wrong with the operator, if that shows. A solution that has run away along a null vector is one sign of
    /// a singular one. Another is a vector that the method is `stuck` on, and that the operator all but annuls.
    fn cause(&self, x: &Array, stuck: Option<&Array>) -> Result<Option<Ending>> {
        let system = self.system;
        let gain = |vector: &Array| Ok::<_, fusewise::Error>(norm(&system.product(vector)?)? / norm(vector)?);
        let noise = Array::iota(x.size())?.astype(DType::Float64)?.square()?.cos()?.astype(system.dtype)?;
        let typical = gain(&noise)?;
        // A few huge rows, such as a penalty's, make any smooth solution look null beside a typical vector. Unless the
        // method is stuck, the measure is a vector that is large and small where the solution is.
        let measure = if stuck.is_some() { typical } else { gain(&(x * &noise)?)? };
        let is_singular = gain(x)? <= 16.0 * system.epsilon * measure
            || stuck.map(gain).transpose()?.is_some_and(|gain| gain <= system.epsilon.cbrt() * typical);
        if is_singular && typical.is_finite() {
            return Ok(Some(SINGULAR));
        } else if self.needs_symmetry {
            let [one_way, other] = read([dot(&noise, &system.product(x)?)?, dot(&system.product(&noise)?, x)?], &[])?;
            if (one_way - other).norm() > system.epsilon.sqrt() * typical * norm(&noise)? * norm(x)? {
                return Ok(Some(ASYMMETRIC));
            }
        }
        Ok(self.suspicion)
    }

    /// Checks a recurrence's ending against the true residual. `direction` is where it was about to go.
    pub fn verify(self, x: Array, ending: Ending, direction: &Array) -> Result<Solution> {
        let guess = self.system.guess(x)?;
        self.conclude(guess, ending, direction)
    }

    /// As [`Watch::verify`], where the guess holds the true residual.
    pub fn conclude(self, guess: Guess, mut ending: Ending, direction: &Array) -> Result<Solution> {
        let (system, reached_limit) = (self.system, ending == LIMIT);
        // A recurrence may go below what rounding lets the true residual reach. That is no failure.
        let floor = if system.dtype.component() == DType::Float32 { 3e-3 } else { 1e-8 };
        let attainable = (10.0 * system.tolerance).max(floor * self.first.max(system.b_norm));
        if !system.b_norm.is_finite() {
            ending = (Status::NotFinite, "b holds a NaN or an infinity");
        } else if !self.first.is_finite() {
            ending = (Status::NotFinite, "x0 or the matrix holds a NaN or an infinity, or their product overflowed");
        } else if guess.norm <= system.tolerance {
            ending = CONVERGED;
        } else if ending == CONVERGED && guess.norm <= attainable {
            ending = ROUNDED;
        } else if ending != NOT_FINITE {
            let stuck = (!reached_limit && ending != CONVERGED).then_some(direction);
            let otherwise = if ending == CONVERGED { DRIFTED } else { ending };
            ending = self.cause(&guess.x, stuck)?.unwrap_or(otherwise);
        }
        let (status, cause) = ending;
        let info = match status {
            Status::Converged => 0,
            _ if reached_limit => system.maxiter.max(1) as i64,
            Status::IterationLimit | Status::Stagnated => self.iterations.max(1) as i64,
            Status::NotFinite => -1,
            Status::Indefinite => -2,
            Status::Singular => -3,
            Status::Breakdown => -10,
        };
        let (x, residual) = (rescaled(&guess.x, system.unit)?, guess.norm * system.unit);
        Ok(Solution { x, status, info, iterations: self.iterations, residual, cause })
    }
}
