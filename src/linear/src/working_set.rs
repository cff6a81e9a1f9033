//! The features that a fold works with, standardised by its weights without copying them.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use fearless_simd::{Level, dispatch};
use groves_runtime::{Cancelled, Control};
use rayon::prelude::*;

use crate::active_set::Gram;
use crate::design::{Column, Design};
use crate::kernels::{add_combination, dots, sum};
use crate::moments::{add_products, part_rows};
use crate::penalty::Spread;

const BLOCK_ROWS: usize = 256;
/// New columns from which a matrix product beats one pass each.
const BLOCKED_COLUMNS: usize = 4;

/// The standardised feature is (column − `mean`)·`unit`.
#[derive(Clone, Copy)]
pub(crate) struct Feature<'a> {
    pub column: &'a Column,
    pub mean: f64,
    pub unit: f64,
}

#[derive(Default)]
pub(crate) struct WorkingSet<'a> {
    pub members: Vec<(usize, Spread)>,
    pub features: Vec<Feature<'a>>,
    pub n_entries: usize,
}

/// The rows' second derivatives, at the point where the loss was last approximated.
pub(crate) struct Curvature {
    pub weights: Vec<f64>,
    /// The inverse of their sum, or 0 without an intercept.
    pub intercept_gain: f64,
    /// Each column's mean under them. Centring on it takes the intercept out of the problem.
    pub means: Vec<f64>,
}

impl Curvature {
    pub fn new(weights: Vec<f64>, centred: bool) -> Self {
        let intercept_gain = if centred { sum(&weights).recip() } else { 0.0 };
        Self {
            weights,
            intercept_gain,
            means: Vec::new(),
        }
    }

    pub fn catch_up(&mut self, set: &WorkingSet) {
        let products = set.raw_products(self.means.len(), &self.weights);
        self.means
            .extend(products.iter().map(|product| product * self.intercept_gain));
    }
}

impl<'a> WorkingSet<'a> {
    /// `weights` sum to 1.
    pub fn push(&mut self, design: &'a Design<'a>, feature: usize, weights: &[f64]) {
        let column = design.column(feature);
        let (mean, variance) = column.spread(weights, 1.0, design.centred);
        let deviation = if variance > 1e-24 * mean * mean {
            variance.sqrt()
        } else {
            0.0
        };
        let spread = Spread::new(column.frame, mean, deviation, design.matrix.rounding());
        let unit = if spread.deviation > 0.0 {
            deviation.recip()
        } else {
            0.0
        };
        self.members.push((feature, spread));
        self.features.push(Feature { column, mean, unit });
        self.n_entries += column.values.len();
    }

    pub fn len(&self) -> usize {
        self.features.len()
    }

    /// The products of `vector` with the columns from `first` on, as they are stored.
    pub fn raw_products(&self, first: usize, vector: &[f64]) -> Vec<f64> {
        self.raw_products_from(first, 0, vector)
    }

    /// For a `vector` of some rows from `first_row`. Sparse columns need all rows.
    pub fn raw_products_from(&self, first: usize, first_row: usize, vector: &[f64]) -> Vec<f64> {
        let columns = || self.features[first..].iter().map(|feature| feature.column);
        let full: Vec<&[f64]> = columns()
            .filter(|column| column.rows.is_none())
            .map(|column| &column.values[first_row..])
            .collect();
        let mut full = dots(&full, vector).into_iter();
        columns()
            .map(|column| {
                if column.rows.is_none() {
                    full.next().unwrap_or_default()
                } else {
                    column.dot(vector)
                }
            })
            .collect()
    }

    /// The products of `vector` with the standardised features.
    pub fn products(&self, vector: &[f64]) -> Vec<f64> {
        let mut products = self.raw_products(0, vector);
        self.standardise(&mut products, sum(vector));
        products
    }

    /// Turns the raw products of a vector that sums to `total` into standardised ones.
    pub fn standardise(&self, products: &mut [f64], total: f64) {
        for (product, feature) in products.iter_mut().zip(&self.features) {
            *product = (*product - feature.mean * total) * feature.unit;
        }
    }

    /// Adds `intercept` and the standardised features times `coefficients` to `output`.
    pub fn add_scores(&self, intercept: f64, coefficients: &[f64], output: &mut [f64]) {
        self.add_scores_from(0, intercept, coefficients, output);
    }

    /// For an `output` of some rows from `first_row`. Sparse columns need all rows.
    pub fn add_scores_from(
        &self,
        first_row: usize,
        mut intercept: f64,
        coefficients: &[f64],
        output: &mut [f64],
    ) {
        let mut full = Vec::new();
        for (feature, &coefficient) in self
            .features
            .iter()
            .zip(coefficients)
            .filter(|(_, value)| **value != 0.0)
        {
            let slope = coefficient * feature.unit;
            intercept -= slope * feature.mean;
            match feature.column.rows {
                None => full.push((slope, &feature.column.values[first_row..])),
                Some(_) => feature.column.add_to(slope, output),
            }
        }
        add_combination(&full, output);
        output.iter_mut().for_each(|score| *score += intercept);
    }

    /// Grows `gram` to the products, under `curvature`, of all standardised features.
    pub fn extend_gram(
        &self,
        gram: &mut Gram,
        curvature: &Curvature,
        control: &Control,
    ) -> Result<(), Cancelled> {
        let old = gram.len();
        let is_dense = self.n_entries * 8 >= self.len() * curvature.weights.len();
        let (cross, corner) = if is_dense && (old == 0 || self.len() - old >= BLOCKED_COLUMNS) {
            self.blocked_products(old, curvature, control)?
        } else {
            self.single_products(old, curvature, control)?
        };
        for (row, column) in gram.iter_mut().enumerate() {
            column.extend((0..corner.ncols()).map(|new| cross[(row, new)]));
        }
        for new in 0..corner.ncols() {
            let own = (0..corner.ncols()).map(|other| corner[(new.max(other), new.min(other))]);
            gram.push(cross.col_as_slice(new).iter().copied().chain(own).collect());
        }
        Ok(())
    }

    /// Old features by new ones, and the lower triangle among the new.
    fn blocked_products(
        &self,
        old: usize,
        curvature: &Curvature,
        control: &Control,
    ) -> Result<(Mat<f64>, Mat<f64>), Cancelled> {
        let n_new = self.len() - old;
        let n_rows = curvature.weights.len();
        let size = part_rows(n_rows, self.len());
        let part = |(part, weights): (usize, &[f64])| {
            let (mut cross, mut corner) = (Mat::zeros(old, n_new), Mat::zeros(n_new, n_new));
            let mut buffer = vec![0.0; BLOCK_ROWS.min(n_rows) * self.len()];
            let mut roots = [0.0; BLOCK_ROWS];
            for (index, weights) in weights.chunks(BLOCK_ROWS).enumerate() {
                control.check()?;
                let (roots, first) = (
                    &mut roots[..weights.len()],
                    part * size + index * BLOCK_ROWS,
                );
                let buffer = &mut buffer[..roots.len() * self.len()];
                dispatch!(Level::new(), _simd => {
                    for (root, weight) in roots.iter_mut().zip(weights) {
                        *root = weight.sqrt();
                    }
                    let outputs = buffer.chunks_mut(roots.len()).zip(&self.features);
                    for ((output, feature), &mean) in outputs.zip(&curvature.means) {
                        feature.write_block(first, mean, roots, output);
                    }
                });
                let (old, new) = MatRef::from_column_major_slice(buffer, roots.len(), self.len())
                    .split_at_col(old);
                matmul(&mut cross, Accum::Add, old.transpose(), new, 1.0, Par::Seq);
                add_products(&mut corner, new);
            }
            Ok((cross, corner))
        };
        let parts = curvature.weights.par_chunks(size).enumerate().map(part);
        let sums = (parts.collect::<Result<Vec<_>, Cancelled>>()?.into_iter())
            .reduce(|sums, part| (sums.0 + part.0, sums.1 + part.1));
        Ok(sums.expect("there are rows"))
    }

    fn single_products(
        &self,
        old: usize,
        curvature: &Curvature,
        control: &Control,
    ) -> Result<(Mat<f64>, Mat<f64>), Cancelled> {
        let n_new = self.len() - old;
        let mut products = Mat::zeros(self.len(), n_new);
        for (new, feature) in self.features[old..].iter().enumerate() {
            control.check()?;
            let shift = curvature.means[old + new] * feature.unit;
            let mut weighted: Vec<f64> = curvature
                .weights
                .iter()
                .map(|weight| -shift * weight)
                .collect();
            feature
                .column
                .add_weighted(feature.unit, &curvature.weights, &mut weighted);
            products
                .col_as_slice_mut(new)
                .copy_from_slice(&self.products(&weighted));
        }
        let (cross, corner) = products.split_at_row(old);
        Ok((cross.to_owned(), corner.to_owned()))
    }
}

impl Feature<'_> {
    /// Writes (column − `mean`)·unit·root for the rows from `first`.
    #[inline(always)]
    pub fn write_block(&self, first: usize, mean: f64, roots: &[f64], output: &mut [f64]) {
        let Some(rows) = &self.column.rows else {
            for ((output, value), root) in output
                .iter_mut()
                .zip(&self.column.values[first..])
                .zip(roots)
            {
                *output = (value - mean) * self.unit * root;
            }
            return;
        };
        output
            .iter_mut()
            .zip(roots)
            .for_each(|(output, root)| *output = -mean * self.unit * root);
        let start = rows.partition_point(|&row| (row as usize) < first);
        let entries = rows[start..]
            .iter()
            .map(|&row| row as usize - first)
            .zip(&self.column.values[start..]);
        for (row, value) in entries.take_while(|(row, _)| *row < roots.len()) {
            output[row] += value * self.unit * roots[row];
        }
    }
}
