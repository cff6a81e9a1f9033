//! Weighted products of all pairs among the features, the target and a column of ones.
//! For squared loss they stand in for the rows, and those of a union of rows add up.

use faer::linalg::matmul::triangular::{
    self,
    BlockStructure::{Rectangular, TriangularLower},
};
use faer::{Accum, Mat, MatRef, Par};
use fearless_simd::{Level, dispatch};
use groves_runtime::{Cancelled, Control};
use ndarray::ArrayView2;
use rayon::prelude::*;

use crate::kernels::dots;
use crate::matrix::{Frame, Real, is_row_major};

const BLOCK_ROWS: usize = 256;
const MAX_PARTS: usize = 8;
/// Up to this many columns, packing them for a matrix product costs more than it saves.
const FEW_COLUMNS: usize = 16;

/// The rows in each of the parts whose products are summed in parallel. The parts' sums together
/// take a small share of the columns' memory.
pub(crate) fn part_rows(n_rows: usize, n_columns: usize) -> usize {
    n_rows.div_ceil(MAX_PARTS).max(8 * n_columns).max(4096)
}

/// The lower triangle, in the features' frames.
#[derive(Clone)]
pub(crate) struct Moments(Mat<f64>);

/// Adds the lower triangle of blockᵀ·block to `products`.
pub(crate) fn add_products(products: &mut Mat<f64>, block: MatRef<f64>) {
    if let Some(block) = block
        .try_as_col_major()
        .filter(|_| block.ncols() <= FEW_COLUMNS)
    {
        let columns: Vec<&[f64]> = (0..block.ncols())
            .map(|index| block.col(index).as_slice())
            .collect();
        for (index, column) in columns.iter().enumerate() {
            let sums = &mut products.col_as_slice_mut(index)[index..];
            sums.iter_mut()
                .zip(dots(&columns[index..], column))
                .for_each(|(sum, product)| *sum += product);
        }
        return;
    }
    triangular::matmul(
        products,
        TriangularLower,
        Accum::Add,
        block.transpose(),
        Rectangular,
        block,
        Rectangular,
        1.0,
        Par::Seq,
    );
}

/// What moments are taken of.
pub(crate) struct Source<'a, T> {
    pub view: ArrayView2<'a, T>,
    pub frames: &'a [Frame],
    pub target: &'a [f64],
    pub weights: &'a [f64],
}

impl<T: Real> Source<'_, T> {
    /// The moments of each part. A thread's parts advance in step, so that folds whose rows
    /// interleave find each other's cache lines.
    pub fn moments(&self, parts: &[&[u32]], control: &Control) -> Result<Vec<Moments>, Cancelled> {
        let width = self.frames.len() + 2;
        let mut moments = vec![Moments(Mat::zeros(width, width)); parts.len()];
        let longest = parts.iter().map(|rows| rows.len()).max().unwrap_or(0);
        let share = parts.len().div_ceil(rayon::current_num_threads());
        let shares = moments.par_chunks_mut(share).zip(parts.par_chunks(share));
        shares.try_for_each(|(moments, parts)| {
            let mut buffer = vec![0.0; BLOCK_ROWS.min(longest) * width];
            for first in (0..longest).step_by(BLOCK_ROWS) {
                let unfinished = moments
                    .iter_mut()
                    .zip(parts)
                    .filter(|(_, rows)| rows.len() > first);
                for (moments, rows) in unfinished {
                    control.check()?;
                    let rows = &rows[first..rows.len().min(first + BLOCK_ROWS)];
                    let buffer = &mut buffer[..rows.len() * width];
                    let block = dispatch!(Level::new(), _simd => self.block(rows, buffer));
                    add_products(&mut moments.0, block);
                }
            }
            Ok(())
        })?;
        Ok(moments)
    }

    /// The rows' features, target and one, each times the root of its weight.
    #[inline(always)]
    fn block<'b>(&self, rows: &[u32], buffer: &'b mut [f64]) -> MatRef<'b, f64> {
        let (n_features, width) = (self.frames.len(), self.frames.len() + 2);
        let mut roots = [0.0; BLOCK_ROWS];
        let roots = &mut roots[..rows.len()];
        for (root, &row) in roots.iter_mut().zip(rows) {
            *root = self.weights[row as usize];
        }
        roots.iter_mut().for_each(|root| *root = root.sqrt());
        let roots = &*roots;
        if is_row_major(&self.view) {
            for ((output, &row), &root) in buffer.chunks_mut(width).zip(rows).zip(roots) {
                let (cells, values) = (
                    output.iter_mut().zip(self.frames),
                    self.view.row(row as usize),
                );
                let write = |((output, frame), &value): ((&mut f64, &Frame), &T)| {
                    *output = root * frame.apply(value)
                };
                match values.as_slice() {
                    Some(values) => cells.zip(values).for_each(write),
                    None => cells.zip(values).for_each(write),
                }
                output[n_features..].copy_from_slice(&[root * self.target[row as usize], root]);
            }
            return MatRef::from_row_major_slice(buffer, rows.len(), width);
        }
        let is_run = (rows.iter().zip(&rows[1..]))
            .fold(true, |is_run, (row, next)| is_run & (*next == row + 1));
        let (features, last) = buffer.split_at_mut(n_features * rows.len());
        for ((output, frame), column) in features
            .chunks_mut(rows.len())
            .zip(self.frames)
            .zip(self.view.columns())
        {
            let cells = output.iter_mut().zip(roots);
            match column.as_slice().filter(|_| is_run) {
                Some(values) => cells
                    .zip(&values[rows[0] as usize..])
                    .for_each(|((output, root), &value)| *output = root * frame.apply(value)),
                None => cells.zip(rows).for_each(|((output, root), &row)| {
                    *output = root * frame.apply(column[row as usize])
                }),
            }
        }
        for ((output, root), &row) in last.iter_mut().zip(roots).zip(rows) {
            *output = root * self.target[row as usize];
        }
        last[rows.len()..].copy_from_slice(roots);
        MatRef::from_column_major_slice(buffer, rows.len(), width)
    }
}

impl Moments {
    /// Sums are never undone by subtraction, where one outlier would erase the other rows.
    pub fn sum<'a>(mut parts: impl Iterator<Item = &'a Self>) -> Self {
        let first = parts.next().expect("some rows are kept").clone();
        parts.fold(first, |total, part| Self(total.0 + &part.0))
    }

    pub fn n_features(&self) -> usize {
        self.0.nrows() - 2
    }

    pub fn is_finite(&self) -> bool {
        (0..self.0.nrows()).all(|index| self.0[(index, index)].is_finite())
    }

    /// The weighted mean of a product. The target follows the features, and the ones follow it.
    #[inline]
    pub fn mean(&self, first: usize, second: usize) -> f64 {
        let ones = self.0.nrows() - 1;
        self.0[(first.max(second), first.min(second))] / self.0[(ones, ones)]
    }

    /// The weighted mean square of Σ factor·column, for columns in increasing order.
    pub fn mean_square(&self, terms: &[(usize, f64)]) -> f64 {
        let mut total = 0.0;
        for (position, &(index, factor)) in terms.iter().enumerate() {
            let column = self.0.col_as_slice(index);
            let later: f64 = terms[position + 1..]
                .iter()
                .map(|&(row, factor)| factor * column[row])
                .sum();
            total += factor * (factor * column[index] + 2.0 * later);
        }
        let ones = self.0.nrows() - 1;
        (total / self.0[(ones, ones)]).max(0.0)
    }
}
