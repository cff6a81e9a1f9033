//! One pass over a fold's rows: scores, loss and gradient, a block at a time while it is in cache.

use groves_runtime::{Cancelled, Control};
use rayon::prelude::*;
use std::borrow::Cow;

use crate::design::Design;
use crate::kernels::{add_scaled, sum};
use crate::loss::Loss;
use crate::screen::Screen;
use crate::working_set::WorkingSet;

/// A block fits the second-level cache, unless its columns would be too short to stream well.
const BLOCK_CELLS: usize = 1 << 15;
const BLOCK_ROWS: (usize, usize) = (512, 1024);
/// Less work than this many cells of the matrix does not repay a second thread.
const PARALLEL_CELLS: usize = 1 << 18;
/// A row's loss costs about as much as this many of its cells.
const LOSS_CELLS: usize = 8;

/// What all folds share, with the weights of one.
pub(crate) struct Rows<'a> {
    pub design: &'a Design<'a>,
    pub screen: &'a Screen<'a>,
    pub loss: Loss,
    pub target: &'a [f64],
    pub offset: Option<&'a [f64]>,
    /// These sum to 1, and are 0 outside the training rows; likewise `held_out`.
    pub weights: Cow<'a, [f64]>,
    pub held_out: Option<Vec<f64>>,
}

/// What a pass finds besides the losses.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub gradient: bool,
    pub residuals: bool,
    pub curvatures: bool,
}

/// The weighted loss and its derivatives. Those that were not wanted are empty.
#[derive(Default)]
pub(crate) struct Expansion {
    pub value: f64,
    pub held_out_loss: f64,
    /// Minus the derivatives in the intercept, in each coefficient, and in each row's score.
    pub total: f64,
    pub gradient: Vec<f64>,
    pub residuals: Vec<f64>,
    /// The second derivative in each row's score.
    pub curvatures: Vec<f64>,
}

impl Rows<'_> {
    pub fn expand(
        &self,
        set: &WorkingSet,
        intercept: f64,
        coefficients: &[f64],
        wanted: Wanted,
        control: &Control,
    ) -> Result<Expansion, Cancelled> {
        let n_rows = self.target.len();
        // Finding a block in each sparse column would cost more than the cache saves.
        let size = if self.design.matrix.is_sparse() {
            n_rows
        } else {
            (BLOCK_CELLS / set.len().max(1))
                .clamp(BLOCK_ROWS.0, BLOCK_ROWS.1)
                .next_multiple_of(8)
                .min(n_rows)
        };
        let kept = |is_wanted| vec![0.0; if is_wanted { n_rows } else { 0 }];
        let (mut residuals, mut curvatures) = (kept(wanted.residuals), kept(wanted.curvatures));
        let mut outputs = (residuals.chunks_mut(size), curvatures.chunks_mut(size));
        let blocks: Vec<_> = (0..n_rows)
            .step_by(size)
            .map(|first| (first, outputs.0.next(), outputs.1.next()))
            .collect();
        let spare = |is_wanted| vec![0.0; if is_wanted { 0 } else { size }];
        let parts = blocks
            .into_par_iter()
            .with_min_len(PARALLEL_CELLS.div_ceil(size * (set.len() + LOSS_CELLS)))
            .map_init(
                || (spare(wanted.residuals), spare(wanted.curvatures)),
                |spares, (first, residuals, curvatures)| {
                    control.check()?;
                    let rows = first..n_rows.min(first + size);
                    let scores = residuals.unwrap_or_else(|| &mut spares.0[..rows.len()]);
                    let curvatures = curvatures.unwrap_or_else(|| &mut spares.1[..rows.len()]);
                    match self.offset {
                        Some(offset) => scores.copy_from_slice(&offset[rows.clone()]),
                        None => scores.fill(0.0),
                    }
                    set.add_scores_from(first, intercept, coefficients, scores);
                    let inputs = [
                        self.target,
                        &self.weights,
                        self.held_out.as_deref().unwrap_or(&self.weights),
                    ];
                    let inputs = inputs.map(|values| &values[rows.clone()]);
                    let [value, held_out] = self.loss.expand(inputs, scores, curvatures);
                    let products = wanted
                        .gradient
                        .then(|| set.raw_products_from(0, first, scores));
                    Ok(([value, held_out, sum(scores)], products.unwrap_or_default()))
                },
            )
            .collect::<Result<Vec<_>, Cancelled>>()?;
        // Blocks are added in order, so the bits do not depend on the threads.
        let ([value, held_out_loss, total], mut gradient) = (parts.into_iter())
            .reduce(|(sums, mut products), part| {
                add_scaled(1.0, &part.1, &mut products);
                (
                    std::array::from_fn(|index| sums[index] + part.0[index]),
                    products,
                )
            })
            .unwrap_or_default();
        set.standardise(&mut gradient, total);
        Ok(Expansion {
            value,
            held_out_loss: self.held_out.as_ref().map_or(0.0, |_| held_out_loss),
            total,
            gradient,
            residuals,
            curvatures,
        })
    }
}
