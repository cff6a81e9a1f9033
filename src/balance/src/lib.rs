//! Weights that make one group of rows resemble another.
//!
//! With Z the columns less their targets, the quadratic programme is
//!
//! ```text
//! minimise  Σ γᵢ² / (2sᵢ)  +  (c/2)·(‖Zᵀγ‖∞ − δ)₊²    over  Σγ = 1,  0 ≤ γ ≤ cap.
//! ```
//!
//! Its dual has one multiplier λ per column, few of them non-zero, and a lasso-like penalty. For
//! any λ the best weights are a projection of −Zλ (`simplex`), so every iterate is feasible and has
//! a duality gap. `newton` takes steps on the dual: `curvature` keeps the Hessian of a
//! working set of columns, and `step` minimises the penalised quadratic model. Where large
//! units or poor overlap make it nearly a linear programme, `interior` takes over.

mod curvature;
mod deviations;
mod error;
mod interior;
mod levels;
mod matching;
mod newton;
mod penalty;
mod problem;
mod simplex;
mod step;
#[cfg(test)]
mod tests;

pub use deviations::Matrix;
pub use error::Error;
pub use levels::Levels;
pub use matching::{Link, Matching, Pools};
pub use penalty::Penalty;
pub use problem::{Problem, Solution};
pub use simplex::Simplex;
