//! Restarted GMRES, preconditioned on the left.

use fusewise::{Array, Result, evaluate};

use super::basis::{Basis, Split, squares};
use super::hessenberg::Hessenberg;
use super::system::{Guess, System, norm};
use super::verdict::{Ending, NOT_FINITE, STAGNATED, Watch};
use super::{Options, Progress, Solution, Status};
use crate::{Operator, invalid};

/// After this many cycles in a row that better neither residual, the next would only repeat them.
const MOST_IDLE_CYCLES: usize = 10;

const SINGULAR_INVERSE: Ending = (Status::Singular, "the preconditioner is singular: it maps the residual to zero");

/// How GMRES restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cycles {
    /// The steps of one cycle, each of which keeps a vector.
    pub restart: usize,
    /// Whether [`Options::maxiter`] counts steps. Otherwise it counts cycles.
    pub counts_steps: bool,
}

impl Default for Cycles {
    fn default() -> Cycles {
        Cycles { restart: 20, counts_steps: false }
    }
}

/// Solves `A x = b` by restarted GMRES, for any square operator.
pub fn gmres(operator: &dyn Operator, b: &Array, options: Options<'_>, cycles: Cycles) -> Result<Solution> {
    if cycles.restart == 0 {
        return Err(invalid("restart is 0: give the number of steps in a cycle"));
    }
    let (system, mut guess) = System::new(operator, b, options)?;
    let mut watch = Watch::new(&system, guess.norm);
    if let Some(ending) = watch.ending(&guess, 0)? {
        return watch.conclude(guess, ending, &system.b);
    }
    // A cycle sees only the preconditioned residual, so its goal is adjusted by how the true one turns out.
    let size = if system.is_preconditioned() { norm(&system.preconditioned(&system.b)?)? } else { system.b_norm };
    let (mut goal, mut caution) = (size * (system.tolerance / system.b_norm).min(1.0), 1.0);
    let (mut finished, mut idle, mut best) = (0, 0, [guess.norm, f64::INFINITY]);
    let ending = loop {
        let allowed = if cycles.counts_steps { system.maxiter - watch.iterations } else { usize::MAX };
        let cycle = match cycle(&system, &guess, cycles.restart.min(b.size()).min(allowed), goal, &mut watch)? {
            Ok(cycle) => cycle,
            Err(ending) => break ending,
        };
        drop(guess);
        guess = system.guess(cycle.x)?;
        finished += 1;
        system.tell(Progress::Iterate(&guess.x))?;
        if let Some(ending) = watch.ending(&guess, if cycles.counts_steps { watch.iterations } else { finished })? {
            break ending;
        }
        let norms = [guess.norm, cycle.first];
        let has_gained = norms.iter().zip(best).any(|(&norm, best)| norm < best * (1.0 - 16.0 * system.epsilon));
        (idle, best) = (if has_gained { 0 } else { idle + 1 }, [0, 1].map(|which| norms[which].min(best[which])));
        if idle == MOST_IDLE_CYCLES {
            break STAGNATED;
        }
        caution = if cycle.last <= goal { system.epsilon.max(0.25 * caution) } else { (1.5 * caution).min(1.0) };
        goal = cycle.last * caution.min(system.tolerance / guess.norm);
    };
    let direction = system.preconditioned(&guess.r)?;
    watch.conclude(guess, ending, &direction)
}

/// A better solution, with the norms of the preconditioned residual before and after.
struct Cycle {
    x: Array,
    first: f64,
    last: f64,
}

fn cycle(
    system: &System<'_>,
    guess: &Guess,
    steps: usize,
    goal: f64,
    watch: &mut Watch<'_>,
) -> Result<Result<Cycle, Ending>> {
    let start = system.preconditioned(&guess.r)?;
    let first = if system.is_preconditioned() { norm(&start)? } else { guess.norm };
    if first == 0.0 || !first.is_finite() {
        return Ok(Err(if first == 0.0 { SINGULAR_INVERSE } else { NOT_FINITE }));
    }
    let (mut basis, mut problem) = (Basis::new((start * first.recip())?)?, Hessenberg::new(first));
    let (mut last, mut largest) = (first, 0f64);
    loop {
        let image = system.preconditioned(&system.product(basis.newest())?)?;
        // On its own, the product is one kernel for every step, and the passes over the basis serve every operator.
        evaluate(&[&image, basis.newest()])?;
        let Split { column, rest, length } = basis.split(image, system.epsilon)?;
        let size = squares(&column).sqrt().hypot(length);
        if !size.is_finite() {
            return Ok(Err(NOT_FINITE));
        }
        largest = largest.max(size);
        let left = problem.push(column, length, system.epsilon * largest);
        last = left.unwrap_or(last);
        watch.iterations += 1;
        system.tell(Progress::Estimate(last / system.b_norm))?;
        if left.is_none() || length <= system.epsilon * size || last <= goal || basis.vectors.len() == steps {
            break;
        }
        basis.vectors.push((rest * length.recip())?);
    }
    // The terms are summed apart from the solution, which may be far larger.
    let mut terms =
        problem.solve().into_iter().zip(&basis.vectors).map(|(weight, vector)| vector * system.scalar(weight));
    let x = match terms.next() {
        Some(term) => (&guess.x + terms.try_fold(term?, |sum, term| sum + term?)?)?,
        None => guess.x.clone(),
    };
    Ok(Ok(Cycle { x, first, last }))
}
