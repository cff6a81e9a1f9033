//! Ridge with more features than rows, through a system with one equation per row.
//!
//! For features Z, row weights S² and ridge weights D, Woodbury's identity gives
//! (ZᵀS²Z + D)⁻¹ = D⁻¹ − D⁻¹ZᵀS M⁻¹ S Z D⁻¹ with M = I + S Z D⁻¹ZᵀS, and Z D⁻¹Zᵀ only scales
//! with α. Unpenalised features U are solved for first, from their Schur complement UᵀS M⁻¹ S U.

use faer::{Mat, MatRef};
use groves_runtime::{Cancelled, Control};

use crate::cholesky::Cholesky;
use crate::kernels::{add_scaled, dot, sum};
use crate::moments::add_products;
use crate::working_set::{Curvature, WorkingSet};

const BLOCK_FEATURES: usize = 256;

pub(crate) struct Dual {
    /// Z D⁻¹Zᵀ for `ridge`.
    kernel: Mat<f64>,
    ridge: Vec<f64>,
    factor: Cholesky,
    /// The multiple of `ridge` that the factor holds.
    factored: f64,
}

fn inverse(ridge: f64) -> f64 {
    if ridge > 0.0 { ridge.recip() } else { 0.0 }
}

impl Dual {
    pub fn new(
        set: &WorkingSet,
        n_rows: usize,
        ridge: Vec<f64>,
        control: &Control,
    ) -> Result<Self, Cancelled> {
        let mut kernel = Mat::zeros(n_rows, n_rows);
        let mut buffer = vec![0.0; n_rows * BLOCK_FEATURES];
        for (features, ridge) in set
            .features
            .chunks(BLOCK_FEATURES)
            .zip(ridge.chunks(BLOCK_FEATURES))
        {
            control.check()?;
            for ((output, feature), &ridge) in buffer.chunks_mut(n_rows).zip(features).zip(ridge) {
                feature.write_block(
                    0,
                    feature.mean,
                    &vec![inverse(ridge).sqrt(); n_rows],
                    output,
                );
            }
            add_products(
                &mut kernel,
                MatRef::from_row_major_slice(
                    &buffer[..n_rows * features.len()],
                    features.len(),
                    n_rows,
                ),
            );
        }
        for column in 0..n_rows {
            (0..column).for_each(|row| kernel[(row, column)] = kernel[(column, row)]);
        }
        Ok(Self {
            kernel,
            ridge,
            factor: Cholesky::default(),
            factored: f64::NAN,
        })
    }

    pub fn forget_curvature(&mut self) {
        self.factored = f64::NAN;
    }

    /// The multiple of its own ridge weights that `ridge` is, if it is one.
    pub fn multiple(&self, ridge: &[f64]) -> Option<f64> {
        let multiple = sum(ridge) / sum(&self.ridge);
        let matches = |(new, old): (&f64, &f64)| (new - multiple * old).abs() <= 1e-9 * new;
        (ridge.len() == self.ridge.len() && ridge.iter().zip(&self.ridge).all(matches))
            .then_some(multiple)
    }

    fn factor(&mut self, curvature: &Curvature, roots: &[f64], multiple: f64) {
        let (weights, gain) = (&curvature.weights, curvature.intercept_gain);
        let means: Vec<f64> = (0..roots.len())
            .map(|row| dot(self.kernel.col_as_slice(row), weights) * gain)
            .collect();
        let grand_mean = dot(&means, weights) * gain;
        self.factor.clear();
        self.factor.extend(roots.len(), |row, column| {
            let centred = self.kernel[(row, column)] - means[row] - means[column] + grand_mean;
            centred * roots[row] * roots[column] / multiple + f64::from(u8::from(row == column))
        });
        self.factored = multiple;
    }

    /// The Newton step for `slopes`, with the intercept profiled out.
    pub fn step(
        &mut self,
        set: &WorkingSet,
        curvature: &Curvature,
        multiple: f64,
        slopes: &[f64],
    ) -> Vec<f64> {
        let (weights, gain) = (&curvature.weights, curvature.intercept_gain);
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        if self.factored != multiple {
            self.factor(curvature, &roots, multiple);
        }
        let mut step: Vec<f64> = slopes
            .iter()
            .zip(&self.ridge)
            .map(|(slope, ridge)| slope * inverse(ridge * multiple))
            .collect();
        let mut scores = vec![0.0; roots.len()];
        set.add_scores(0.0, &step, &mut scores);
        let mean = dot(&scores, weights) * gain;
        scores
            .iter_mut()
            .zip(&roots)
            .for_each(|(score, root)| *score = (*score - mean) * root);
        self.factor.solve(&mut scores);

        let free: Vec<usize> = (0..set.len())
            .filter(|&index| self.ridge[index] == 0.0 && set.features[index].unit > 0.0)
            .collect();
        let mut columns = vec![vec![0.0; roots.len()]; free.len()];
        for (&index, column) in free.iter().zip(&mut columns) {
            set.features[index].write_block(0, curvature.means[index], &roots, column);
        }
        let mut solved = columns.clone();
        solved
            .iter_mut()
            .for_each(|column| self.factor.solve(column));
        let mut complement = Cholesky::default();
        complement.extend(free.len(), |row, column| {
            dot(&columns[row], &solved[column])
        });
        let mut free_steps: Vec<f64> = free
            .iter()
            .zip(&columns)
            .map(|(&index, column)| slopes[index] - dot(column, &scores))
            .collect();
        complement.solve(&mut free_steps);
        for ((&index, column), &free_step) in free.iter().zip(&solved).zip(&free_steps) {
            step[index] = free_step;
            add_scaled(free_step, column, &mut scores);
        }

        let share = dot(&scores, &roots) * gain;
        scores
            .iter_mut()
            .zip(&roots)
            .for_each(|(score, root)| *score = (*score - share * root) * root);
        for ((step, product), ridge) in step.iter_mut().zip(set.products(&scores)).zip(&self.ridge)
        {
            *step -= product * inverse(ridge * multiple);
        }
        step
    }
}
