//! A Cholesky factor that follows a matrix as it gains and loses rows and columns.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{
    LltRegularization, cholesky_in_place, cholesky_in_place_scratch,
};
use faer::linalg::matmul::triangular::{
    self,
    BlockStructure::{Rectangular, TriangularLower},
};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::*;
use faer::{Accum, Mat, MatMut, Par};

use crate::kernels::{add_combination, add_scaled, dot, rotate};

/// This share is added to each diagonal entry. Along a direction that the matrix does not
/// constrain, a solve then takes a long but finite step; elsewhere a second solve removes it.
const DAMPING: f64 = 1e-11;
/// Multiply-adds from which blocked routines repay their overhead.
const BLOCKED_WORK: usize = 50_000;

/// Lower triangular, by column.
#[derive(Default)]
pub struct Cholesky {
    size: usize,
    stride: usize,
    values: Vec<f64>,
}

impl Cholesky {
    pub fn clear(&mut self) {
        self.size = 0;
    }

    /// From the diagonal down.
    fn column(&self, index: usize) -> &[f64] {
        &self.values[index * self.stride..][index..self.size]
    }

    fn reserve(&mut self, size: usize) {
        if size > self.stride {
            // An odd multiple of a cache line keeps a row's entries in different cache sets.
            let stride = (size + size / 2).next_multiple_of(16) + 8;
            let mut values = vec![0.0; stride * stride];
            for index in 0..self.size {
                values[index * stride..][index..self.size].copy_from_slice(self.column(index));
            }
            (self.values, self.stride) = (values, stride);
        }
    }

    /// Grows to `size`. `entry(row, column)` is asked for new rows, with `column <= row`.
    pub fn extend(&mut self, size: usize, entry: impl Fn(usize, usize) -> f64) {
        self.reserve(size);
        let n_new = size - self.size;
        if n_new >= 4 && n_new * size * size >= BLOCKED_WORK && self.extend_blocked(size, &entry) {
            return;
        }
        let mut entries = Vec::with_capacity(size);
        for row in self.size..size {
            entries.clear();
            entries.extend((0..row).map(|column| entry(row, column)));
            self.solve_lower(&mut entries);
            let diagonal = entry(row, row).max(f64::MIN_POSITIVE);
            let pivot = (diagonal - dot(&entries, &entries)).max(0.0) + DAMPING * diagonal;
            entries.push(pivot.sqrt());
            for (column, &value) in entries.iter().enumerate() {
                self.values[column * self.stride + row] = value;
            }
            self.size += 1;
        }
    }

    /// Fails, changing nothing, if rounding makes a pivot negative.
    fn extend_blocked(&mut self, size: usize, entry: &impl Fn(usize, usize) -> f64) -> bool {
        let (old, n_new) = (self.size, size - self.size);
        let whole = MatMut::from_column_major_slice_mut(&mut self.values, self.stride, self.stride);
        let (factor, _, mut rows, mut corner) =
            whole.submatrix_mut(0, 0, size, size).split_at_mut(old, old);
        let mut solved = Mat::from_fn(old, n_new, |column, row| entry(old + row, column));
        solve_lower_triangular_in_place(factor.rb(), solved.as_mut(), Par::Seq);
        rows.copy_from(solved.transpose());
        for row in 0..n_new {
            (0..=row).for_each(|column| corner[(row, column)] = entry(old + row, old + column));
            corner[(row, row)] *= 1.0 + DAMPING;
        }
        let (left, right) = (solved.transpose(), solved.as_ref());
        triangular::matmul(
            corner.rb_mut(),
            TriangularLower,
            Accum::Add,
            left,
            Rectangular,
            right,
            Rectangular,
            -1.0,
            Par::Seq,
        );
        let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(
            n_new,
            Par::Seq,
            Default::default(),
        ));
        let stack = MemStack::new(&mut scratch);
        let factored = cholesky_in_place(
            corner,
            LltRegularization::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
        .is_ok();
        if factored {
            self.size = size;
        }
        factored
    }

    /// Rotates the removed column into the later ones, moving each up and to the left.
    pub fn remove(&mut self, removed: usize) {
        let (size, stride) = (self.size, self.stride);
        let mut spare = self.column(removed)[1..].to_vec();
        for column in self.values.chunks_mut(stride).take(removed) {
            column.copy_within(removed + 1..size, removed);
        }
        for index in removed + 1..size {
            let (earlier, later) = self.values.split_at_mut(index * stride);
            let (kept, spare) = (&later[index..size], &mut spare[index - removed - 1..]);
            let radius = (kept[0] * kept[0] + spare[0] * spare[0]).sqrt();
            let output = &mut earlier[(index - 1) * stride..][index - 1..size - 1];
            rotate(kept[0] / radius, spare[0] / radius, kept, spare, output);
        }
        self.size -= 1;
    }

    fn solve_lower(&self, vector: &mut [f64]) {
        let n_grouped = self.size / 4 * 4;
        for first in (0..n_grouped).step_by(4) {
            let (head, tail) = vector[first..].split_at_mut(4);
            let terms: [_; 4] = std::array::from_fn(|offset| {
                let column = self.column(first + offset);
                head[offset] /= column[0];
                for below in offset + 1..4 {
                    head[below] -= head[offset] * column[below - offset];
                }
                (-head[offset], &column[4 - offset..])
            });
            add_combination(&terms, tail);
        }
        for index in n_grouped..self.size {
            let column = self.column(index);
            vector[index] /= column[0];
            add_scaled(-vector[index], &column[1..], &mut vector[index + 1..]);
        }
    }

    pub fn solve(&self, vector: &mut [f64]) {
        self.solve_lower(vector);
        for index in (0..self.size).rev() {
            let column = self.column(index);
            vector[index] = (vector[index] - dot(&column[1..], &vector[index + 1..])) / column[0];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use groves_runtime::Stream;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn it_solves_its_system_after_any_changes(seed: u64, changes in prop::collection::vec((0..60_usize, 0..10_usize), 1..5)) {
            let mut stream = Stream::new(seed, &[]);
            let (mut factor, mut vectors) = (Cholesky::default(), Vec::<Vec<f64>>::new());
            for (n_added, n_removed) in changes {
                vectors.extend((0..n_added).map(|_| (0..500).map(|_| f64::from(stream.unit()) - 0.4).collect()));
                factor.extend(vectors.len(), |row, column| dot(&vectors[row], &vectors[column]));
                for _ in 0..n_removed.min(vectors.len()) {
                    let index = stream.below(vectors.len());
                    vectors.remove(index);
                    factor.remove(index);
                }
                let product = |first: &[f64], second: &[f64]| -> f64 { first.iter().zip(second).map(|(a, b)| a * b).sum() };
                let mut sums: Vec<f64> = vectors.iter().map(|row| vectors.iter().map(|column| product(row, column)).sum()).collect();
                factor.solve(&mut sums);
                // The damping, times a condition number below 1,000.
                prop_assert!(sums.iter().all(|value| (value - 1.0).abs() < 1e-8));
            }
        }
    }
}
