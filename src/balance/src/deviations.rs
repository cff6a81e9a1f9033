//! Z, the columns less their targets, read in place from a matrix of either layout.

use std::borrow::Cow;

use faer::MatRef;
use groves_linear::kernels::{add_combination, dot, dots, sum};

use crate::levels::Levels;
use crate::problem::largest;

/// Rows from which a column's spread is judged.
const SAMPLE_ROWS: usize = 16;
/// A target this many times the spread would cost the products too many bits.
const FAR: f64 = 64.0;
/// Below this share of rows with weight, picking them out of a column beats reading it all.
const FEW_ROWS: usize = 8;

#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub values: &'a [f64],
    pub n_rows: usize,
    pub is_row_major: bool,
    /// The last columns. A matrix that has any is column-major.
    pub levels: Levels<'a>,
}

pub(crate) struct Deviations<'a> {
    values: Cow<'a, [f64]>,
    levels: Levels<'a>,
    n_dense: usize,
    /// What remains to be subtracted from each column.
    shifts: Vec<f64>,
    pub n_rows: usize,
    is_row_major: bool,
    /// The largest sampled distance of a value from its column's first.
    pub spread: f64,
}

impl<'a> Deviations<'a> {
    pub fn new(matrix: Matrix<'a>, target: &[f64]) -> Self {
        let mut this = Self {
            values: Cow::Borrowed(matrix.values),
            levels: matrix.levels,
            n_dense: target.len() - matrix.levels.len(),
            shifts: target.to_vec(),
            n_rows: matrix.n_rows,
            is_row_major: matrix.is_row_major,
            spread: largest(matrix.levels.heights),
        };
        let mut is_far = false;
        for (column, target) in target[..this.n_dense].iter().enumerate() {
            let rows = (0..this.n_rows).step_by(this.n_rows.div_ceil(SAMPLE_ROWS));
            let first = this.stored(0, column);
            let distances = rows.map(|row| (this.stored(row, column) - first).abs());
            let spread = distances.fold(0.0, f64::max);
            this.spread = this.spread.max(spread);
            is_far |= first.abs().min(target.abs()) > FAR * spread.max(1.0 / FAR);
        }
        if is_far {
            this.subtract_shifts();
        }
        this
    }

    fn subtract_shifts(&mut self) {
        let length = self.line_length();
        for (index, line) in self.values.to_mut().chunks_mut(length).enumerate() {
            if self.is_row_major {
                (line.iter_mut().zip(&self.shifts)).for_each(|(value, shift)| *value -= shift);
            } else {
                (line.iter_mut()).for_each(|value| *value -= self.shifts[index]);
            }
        }
        self.shifts[..self.n_dense].fill(0.0);
    }

    fn line_length(&self) -> usize {
        if self.is_row_major {
            self.n_dense
        } else {
            self.n_rows
        }
    }

    /// A row or a column, whichever is contiguous.
    fn line(&self, index: usize) -> &[f64] {
        &self.values[index * self.line_length()..][..self.line_length()]
    }

    fn stored(&self, row: usize, column: usize) -> f64 {
        if self.is_row_major {
            self.line(row)[column]
        } else {
            self.line(column)[row]
        }
    }

    /// One product for each line.
    fn along_lines(&self, vector: &[f64]) -> Vec<f64> {
        let lines: Vec<_> = self.values.chunks(self.line_length()).collect();
        dots(&lines, vector)
    }

    /// The sum of the lines, each times its factor.
    fn across_lines(&self, factors: &[f64]) -> Vec<f64> {
        let terms: Vec<_> = (factors.iter().enumerate())
            .filter(|(_, factor)| **factor != 0.0)
            .map(|(index, &factor)| (factor, self.line(index)))
            .collect();
        let mut sums = vec![0.0; self.line_length()];
        add_combination(&terms, &mut sums);
        sums
    }

    pub fn n_columns(&self) -> usize {
        self.shifts.len()
    }

    /// Zᵀγ
    pub fn imbalances(&self, weights: &[f64]) -> Vec<f64> {
        let total = sum(weights);
        let n_weighted = weights.iter().filter(|weight| **weight != 0.0).count();
        let mut means = if self.is_row_major {
            self.across_lines(weights)
        } else if n_weighted * FEW_ROWS < self.n_rows {
            let rows: Vec<_> = (0..self.n_rows).filter(|&i| weights[i] != 0.0).collect();
            let mean = |line: &[f64]| rows.iter().map(|&row| line[row] * weights[row]).sum();
            self.values.chunks(self.n_rows).map(mean).collect()
        } else {
            self.along_lines(weights)
        };
        means.extend(self.levels.sums(weights));
        (means.iter_mut().zip(&self.shifts)).for_each(|(mean, shift)| *mean -= shift * total);
        means
    }

    /// −Zλ
    pub fn scores(&self, multipliers: &[f64]) -> Vec<f64> {
        let (for_dense, for_levels) = multipliers.split_at(self.n_dense);
        let mut scores = if self.is_row_major {
            self.along_lines(for_dense)
        } else {
            self.across_lines(for_dense)
        };
        self.levels.add_combination(for_levels, &mut scores);
        let offset = dot(&self.shifts, multipliers);
        scores.iter_mut().for_each(|score| *score = offset - *score);
        scores
    }

    /// Z less `origins` on some rows and columns, with each row times its entry of `factors`.
    pub fn block<'b>(
        &self,
        (rows, factors): (&[usize], &[f64]),
        (columns, origins): (&[usize], &[f64]),
        buffer: &'b mut Vec<f64>,
    ) -> MatRef<'b, f64> {
        let shift = |(&column, origin): (&usize, &f64)| self.shifts[column] + origin;
        let centres: Vec<f64> = columns.iter().zip(origins).map(shift).collect();
        buffer.clear();
        if self.is_row_major {
            for (&row, factor) in rows.iter().zip(factors) {
                let (line, cells) = (self.line(row), columns.iter().zip(&centres));
                buffer.extend(cells.map(|(&column, centre)| (line[column] - centre) * factor));
            }
            return MatRef::from_row_major_slice(buffer, rows.len(), columns.len());
        }
        for (&column, centre) in columns.iter().zip(&centres) {
            let cells = rows.iter().zip(factors);
            if let Some(level) = column.checked_sub(self.n_dense) {
                let value = self.levels.column(level);
                buffer.extend(cells.map(|(&row, factor)| (value(row) - centre) * factor));
            } else {
                let line = self.line(column);
                buffer.extend(cells.map(|(&row, factor)| (line[row] - centre) * factor));
            }
        }
        MatRef::from_column_major_slice(buffer, rows.len(), columns.len())
    }
}
