//! Krylov solvers, with SciPy's recurrences and stopping rules.
//!
//! Each iteration is recorded whole, with the scalars that it needs on the way left pending, and is then run as a few
//! kernels. Only then are its scalars read. The solution is updated after they have been checked, in the first kernel
//! of the next iteration, so a breakdown never reaches it.

mod basis;
mod bicgstab;
mod cg;
mod gmres;
mod hessenberg;
mod solution;
mod system;
mod verdict;

use fusewise::{Array, Result};

pub use bicgstab::bicgstab;
pub use cg::cg;
pub use gmres::{Cycles, gmres};
pub use solution::{Solution, Status};

use crate::Operator;

/// What a solver tells its observer.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The solution so far, after an iteration or after a cycle of GMRES. It is pending, and must not be written.
    Iterate(&'a Array),
    /// After a step of GMRES, the norm of the preconditioned residual over that of the right-hand side.
    Estimate(f64),
}

/// Hears of a solver's progress. An error from it ends the solve with that error.
pub type Observer<'a> = &'a dyn Fn(Progress<'_>) -> Result<()>;

/// What every solver can be told. It stops once `|b - A x| <= max(rtol |b|, atol)`, in the 2-norm.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The first guess, or else zeros.
    pub x0: Option<&'a Array>,
    /// The tolerance, relative to the right-hand side.
    pub rtol: f64,
    /// The absolute tolerance.
    pub atol: f64,
    /// The most iterations, or else ten for each unknown.
    pub maxiter: Option<usize>,
    /// An approximate inverse of the operator.
    pub preconditioner: Option<&'a dyn Operator>,
    /// Who hears of each iteration.
    pub observer: Option<Observer<'a>>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options { x0: None, rtol: 1e-5, atol: 0.0, maxiter: None, preconditioner: None, observer: None }
    }
}
