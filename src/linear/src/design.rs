//! Columns in double precision, converted on first use and shared by all folds.

use ndarray::{ArrayView2, s};
use std::sync::OnceLock;

use crate::kernels::{add_scaled, deviation_sums, dot};
use crate::matrix::{Frame, Matrix, Real, Sparse, frame_of, is_row_major, sample_rows, with_view};

/// Columns of a row-major matrix that share a cache line.
const NEIGHBOURS: usize = 8;

/// A column's values in its frame. A sparse one has origin 0.
pub(crate) struct Column {
    pub frame: Frame,
    /// None if every row has a value.
    pub rows: Option<Vec<u32>>,
    pub values: Vec<f64>,
}

impl Column {
    #[inline]
    pub fn dot(&self, vector: &[f64]) -> f64 {
        match &self.rows {
            None => dot(&self.values, vector),
            Some(rows) => rows
                .iter()
                .zip(&self.values)
                .map(|(&row, value)| value * vector[row as usize])
                .sum(),
        }
    }

    #[inline]
    pub fn add_to(&self, factor: f64, output: &mut [f64]) {
        match &self.rows {
            None => add_scaled(factor, &self.values, output),
            Some(rows) => rows
                .iter()
                .zip(&self.values)
                .for_each(|(&row, value)| output[row as usize] += factor * value),
        }
    }

    /// Adds factor·weight·value to each row of `output`.
    #[inline]
    pub fn add_weighted(&self, factor: f64, weights: &[f64], output: &mut [f64]) {
        match &self.rows {
            None => {
                for ((sum, weight), value) in output.iter_mut().zip(weights).zip(&self.values) {
                    *sum += factor * weight * value;
                }
            }
            Some(rows) => {
                for (&row, value) in rows.iter().zip(&self.values) {
                    output[row as usize] += factor * weights[row as usize] * value;
                }
            }
        }
    }

    /// The weighted mean, or 0 if not `centred`, and the weighted sum of squares about it.
    pub fn spread(&self, weights: &[f64], total_weight: f64, centred: bool) -> (f64, f64) {
        let mean = if centred {
            self.dot(weights) / total_weight
        } else {
            0.0
        };
        let (squares, shift) = match &self.rows {
            None => {
                let (squares, shift) = deviation_sums(&self.values, weights, mean);
                (squares, if centred { shift } else { 0.0 })
            }
            Some(rows) => {
                let (mut squares, mut zeros) = (0.0, total_weight);
                for (&row, value) in rows.iter().zip(&self.values) {
                    squares += weights[row as usize] * (value - mean) * (value - mean);
                    zeros -= weights[row as usize];
                }
                // What is left of the weight when no row is zero is rounding.
                (
                    squares
                        + if zeros > 1e-12 * total_weight {
                            zeros * mean * mean
                        } else {
                            0.0
                        },
                    0.0,
                )
            }
        };
        // The second term corrects for rounding in the mean.
        (mean, (squares - shift * shift / total_weight).max(0.0))
    }
}

pub(crate) struct Design<'a> {
    pub matrix: Matrix<'a>,
    pub centred: bool,
    pub sample: Vec<usize>,
    columns: Vec<OnceLock<Box<Column>>>,
}

impl<'a> Design<'a> {
    pub fn new(matrix: Matrix<'a>, weights: &[f64], centred: bool) -> Self {
        let columns = (0..matrix.n_features()).map(|_| OnceLock::new()).collect();
        Self {
            matrix,
            centred,
            sample: sample_rows(weights),
            columns,
        }
    }

    pub fn column(&self, feature: usize) -> &Column {
        self.columns[feature].get_or_init(|| {
            Box::new(with_view!(self.matrix,
                view => self.read_dense(view, feature..feature + 1).remove(0),
                sparse => self.read_sparse(sparse, feature)))
        })
    }

    /// Converts every column, reading each cache line of a row-major matrix once.
    pub fn read_all(&self) {
        use rayon::prelude::*;
        let n_features = self.columns.len();
        let step = with_view!(self.matrix, view => if is_row_major(&view) { NEIGHBOURS } else { 1 }, _ => 1);
        (0..n_features).into_par_iter().step_by(step).for_each(|first| {
            let features = first..n_features.min(first + step);
            let columns = with_view!(self.matrix, view => self.read_dense(view, features), _ => Vec::new());
            for (slot, column) in self.columns[first..].iter().zip(columns) {
                slot.get_or_init(|| Box::new(column));
            }
        });
    }

    fn read_dense<T: Real>(
        &self,
        view: ArrayView2<T>,
        features: std::ops::Range<usize>,
    ) -> Vec<Column> {
        let view = view.slice(s![.., features]);
        let mut columns: Vec<Column> = (view.columns().into_iter())
            .map(|column| Column {
                frame: frame_of(column, &self.sample, self.centred),
                rows: None,
                values: Vec::with_capacity(view.nrows()),
            })
            .collect();
        let tile_rows = if is_row_major(&view) {
            128
        } else {
            view.nrows()
        };
        for tile in view.axis_chunks_iter(ndarray::Axis(0), tile_rows) {
            for (column, values) in columns.iter_mut().zip(tile.columns()) {
                let frame = column.frame;
                match values.as_slice() {
                    Some(values) => column
                        .values
                        .extend(values.iter().map(|&value| frame.apply(value))),
                    None => column
                        .values
                        .extend((0..values.len()).map(|row| frame.apply(values[row]))),
                }
            }
        }
        columns
    }

    fn read_sparse(&self, sparse: Sparse<'a>, feature: usize) -> Column {
        let (rows, values) = sparse.column(feature);
        let n_rows = self.matrix.n_rows();
        if 2 * rows.len() <= n_rows {
            let frame = Frame::new(
                0.0,
                values.iter().fold(0.0, |size, value| value.abs().max(size)),
            );
            return Column {
                frame,
                rows: Some(rows.to_vec()),
                values: values.iter().map(|&value| frame.apply(value)).collect(),
            };
        }
        // A mostly filled column may lie far from zero, and takes little more room in full.
        let mut full = ndarray::Array2::zeros((n_rows, 1));
        rows.iter()
            .zip(values)
            .for_each(|(&row, &value)| full[(row as usize, 0)] = value);
        self.read_dense(full.view(), 0..1).remove(0)
    }
}
