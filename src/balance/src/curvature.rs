//! The dual's Hessian on a working set: the columns' scatter over the rows with free weights.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{
    self,
    BlockStructure::{Rectangular, TriangularLower},
};
use faer::reborrow::*;
use faer::{Accum, ColMut, ColRef, Mat, Par};
use groves_runtime::{Cancelled, Control};

use crate::deviations::Deviations;

const BLOCK_ROWS: usize = 256;

/// Follows the working set and the free rows, paying only for what changes.
pub(crate) struct Curvature<'a> {
    deviations: &'a Deviations<'a>,
    base: &'a [f64],
    control: &'a Control,
    pub columns: Vec<usize>,
    /// Near the columns' means, so that centring the products cancels little.
    origins: Vec<f64>,
    free: Vec<usize>,
    /// The lower triangle of Σ s·z·zᵀ, and Σ s·z.
    products: Mat<f64>,
    sums: Vec<f64>,
    buffer: Vec<f64>,
}

impl<'a> Curvature<'a> {
    pub fn new(deviations: &'a Deviations<'a>, base: &'a [f64], control: &'a Control) -> Self {
        Self {
            deviations,
            base,
            control,
            columns: Vec::new(),
            origins: Vec::new(),
            free: Vec::new(),
            products: Mat::new(),
            sums: Vec::new(),
            buffer: Vec::new(),
        }
    }

    /// Keeps the columns at the positions `kept`, which rise as the `free` rows do, and appends `joining`.
    pub fn update(
        &mut self,
        kept: &[usize],
        joining: &[usize],
        free: Vec<usize>,
        imbalances: &[f64],
    ) -> Result<(), Cancelled> {
        let (entering, leaving) = (difference(&free, &self.free), difference(&self.free, &free));
        let old_columns = kept.iter().map(|&position| self.columns[position]);
        self.columns = old_columns.chain(joining.iter().copied()).collect();
        // Among few rows, starting afresh is as cheap and sheds the rounding of earlier updates.
        let starts_afresh = entering.len() + leaving.len() >= free.len() || free.len() < 32;
        let kept = if starts_afresh { &[] } else { kept };
        let size = self.columns.len();
        let origin = |index| match kept.get(index) {
            Some(&position) => self.origins[position],
            None => imbalances[self.columns[index]],
        };
        self.origins = (0..size).map(origin).collect();
        self.sums = kept.iter().map(|&position| self.sums[position]).collect();
        self.sums.resize(size, 0.0);
        self.compact(kept, size);
        self.add(&entering, 0..kept.len(), 1.0)?;
        self.add(&leaving, 0..kept.len(), -1.0)?;
        self.add(&free, kept.len()..size, 1.0)?;
        self.free = free;
        Ok(())
    }

    fn compact(&mut self, kept: &[usize], size: usize) {
        if kept.len() < self.products.nrows() {
            for (new, &old) in kept.iter().enumerate() {
                for (row, &position) in kept.iter().enumerate().skip(new) {
                    self.products[(row, new)] = self.products[(position, old)];
                }
            }
            self.products.truncate(kept.len(), kept.len());
        }
        self.products.resize_with(size, size, |_, _| 0.0);
    }

    /// Adds the share of `rows` to a band of the triangle.
    fn add(
        &mut self,
        rows: &[usize],
        band: std::ops::Range<usize>,
        sign: f64,
    ) -> Result<(), Cancelled> {
        if band.is_empty() {
            return Ok(());
        }
        let columns = (&self.columns[..band.end], &self.origins[..band.end]);
        for rows in rows.chunks(BLOCK_ROWS) {
            self.control.check()?;
            let roots: Vec<f64> = rows.iter().map(|&row| self.base[row].sqrt()).collect();
            let block = (self.deviations).block((rows, &roots), columns, &mut self.buffer);
            let (earlier, own) = block.split_at_col(band.start);
            let output = (self.products).submatrix_mut(band.start, 0, band.len(), band.end);
            let (mut side, corner) = output.split_at_col_mut(band.start);
            let left = own.transpose();
            matmul(side.rb_mut(), Accum::Add, left, earlier, sign, Par::Seq);
            triangular::matmul(
                corner,
                TriangularLower,
                Accum::Add,
                left,
                Rectangular,
                own,
                Rectangular,
                sign,
                Par::Seq,
            );
            let sums = ColMut::from_slice_mut(&mut self.sums[band.clone()]);
            let roots = ColRef::from_slice(&roots);
            matmul(sums, Accum::Add, left, roots, sign, Par::Seq);
        }
        Ok(())
    }

    /// Writes the whole centred matrix by column, times `multiple`.
    pub fn write_hessian(&self, multiple: f64, hessian: &mut Vec<f64>) {
        const TILE: usize = 16;
        let size = self.columns.len();
        let total: f64 = self.free.iter().map(|&row| self.base[row]).sum();
        hessian.resize(size * size, 0.0);
        for (index, output) in hessian.chunks_mut(size.max(1)).enumerate() {
            let mean = self.sums[index] / total.max(f64::MIN_POSITIVE);
            let products = &self.products.col_as_slice(index)[index..];
            let cells = output[index..].iter_mut().zip(products);
            for ((cell, product), sum) in cells.zip(&self.sums[index..]) {
                *cell = multiple * (product - mean * sum);
            }
            // The margin outweighs rounding, which could make the matrix indefinite.
            output[index] = output[index].max(0.0) + 1e-13 * products[0].abs();
        }
        for first in (0..size).step_by(TILE) {
            for row in first + 1..size {
                for column in first..row.min(first + TILE) {
                    hessian[row * size + column] = hessian[column * size + row];
                }
            }
        }
    }
}

/// The rows of one rising list that another lacks.
fn difference(rows: &[usize], others: &[usize]) -> Vec<usize> {
    let mut others = others.iter().peekable();
    let is_new = |row: &&usize| {
        while others.next_if(|other| other < row).is_some() {}
        others.peek() != Some(row)
    };
    rows.iter().filter(is_new).copied().collect()
}
