//! Path-dependent Shapley values, with sets of categories tested as they are.
//!
//! On the path to a leaf, feature `j` has `o_j`, 1 if the row passes all its tests and else 0, and
//! `z_j`, the product of the shares of weight that pass them. With `f_j(t) = z_j (1 - t) + o_j t`,
//! a leaf of value `v` gives feature `i` the integral over [0, 1] of `v (o_i - z_i) Π_{j≠i} f_j`.
//! That is a polynomial, so a Gauss–Legendre rule of enough points is exact.

use groves_runtime::{Cancelled, Control};
use rayon::prelude::*;

use crate::ensemble::Ensemble;
use crate::error::Error;
use crate::flat::{children, node_weights};
use crate::table::{Bins, Table};
use crate::tree::Tree;

/// Rows that go through one tree while it is cached.
const BATCH_ROWS: usize = 8;

/// Both are for the mean of the bags' sums.
pub struct Shapley {
    /// By row, output and feature.
    pub values: Vec<f64>,
    /// By output: what the values of each row start from.
    pub expected: Vec<f64>,
}

impl Ensemble {
    /// Explains `table` on the current pool, with nodes weighted by the rows of `background`.
    pub fn shapley(
        &self,
        table: &Table,
        background: &Table,
        control: &Control,
    ) -> Result<Shapley, Error> {
        self.require_own_bins(table)?;
        self.require_own_bins(background)?;
        let trees: Vec<_> = self.trees().collect();
        let weighted: Vec<(Vec<f64>, usize)> = (trees.par_iter())
            .map(|(_, tree)| {
                control.check()?;
                Ok((node_weights(tree, background), depth(tree)))
            })
            .collect::<Result<_, Cancelled>>()?;
        let (n_features, n_bags) = (self.binnings().len(), self.bags().len() as f64);
        // A path has at most this many features, and n points integrate up to degree 2n - 1.
        let n_points = |depth: usize| depth.min(n_features).div_ceil(2);
        let most = weighted.iter().map(|tree| n_points(tree.1)).max();
        let rules: Vec<_> = (0..=most.unwrap_or(0)).map(gauss_legendre).collect();

        let width = self.n_outputs() * n_features;
        let mut values = vec![0.0; table.n_rows() * width];
        let batches = values.par_chunks_mut(BATCH_ROWS * width).enumerate();
        batches.try_for_each(|(batch, values)| {
            for (&(output, tree), (weights, depth)) in trees.iter().zip(&weighted) {
                control.check()?;
                let rule = &rules[n_points(*depth)];
                for (row, values) in (batch * BATCH_ROWS..).zip(values.chunks_mut(width)) {
                    let mut walk = Walk {
                        tree,
                        weights,
                        rule,
                        bins: table.bins(),
                        row,
                        path: &mut vec![(1.0, 1.0); n_features],
                        values: &mut values[output * n_features..],
                    };
                    walk.visit(0, &mut vec![1.0 / n_bags; 2 * (depth + 1) * rule.len()]);
                }
            }
            Ok::<_, Cancelled>(())
        })?;

        let mut expected = vec![0.0; self.n_outputs()];
        for (&(output, tree), (weights, _)) in trees.iter().zip(&weighted) {
            let leaves = tree.values().iter().zip(&weights[tree.splits().len()..]);
            let total: f64 = leaves.map(|(&value, w)| f64::from(value) * w).sum();
            expected[output] += total / weights[0] / n_bags;
        }
        Ok(Shapley { values, expected })
    }
}

/// One row's visit to every node of one tree.
struct Walk<'a> {
    tree: &'a Tree,
    weights: &'a [f64],
    rule: &'a [(f64, f64)],
    bins: &'a Bins,
    row: usize,
    /// Each feature's `(z, o)` so far.
    path: &'a mut [(f64, f64)],
    values: &'a mut [f64],
}

impl Walk<'_> {
    /// `stack` starts with `Π f_j` at each point, and ends up starting with the leaves' `Σ v Π f_j`.
    fn visit(&mut self, node: usize, stack: &mut [f64]) {
        let n_points = self.rule.len();
        let (sums, rest) = stack.split_at_mut(n_points);
        let Some(split) = self.tree.splits().get(node) else {
            let value = f64::from(self.tree.values()[node - self.tree.splits().len()]);
            return sums.iter_mut().for_each(|sum| *sum *= value);
        };
        let feature = split.feature as usize;
        let taken = usize::from(split.test.goes_right(self.bins, feature, self.row));
        let (z_above, o_above) = self.path[feature];
        let (others, below) = rest.split_at_mut(n_points);
        for ((other, sum), &(t, _)) in others.iter_mut().zip(&mut *sums).zip(self.rule) {
            (*other, *sum) = (*sum / (z_above * (1.0 - t) + o_above * t), 0.0);
        }
        for (side, child) in children(self.tree, split).into_iter().enumerate() {
            let z = z_above * (self.weights[child as usize] / self.weights[node]);
            let o = if side == taken { o_above } else { 0.0 };
            for ((product, other), &(t, _)) in below.iter_mut().zip(&*others).zip(self.rule) {
                *product = other * (z * (1.0 - t) + o * t);
            }
            self.path[feature] = (z, o);
            self.visit(child as usize, below);
            // The leaves below are credited for this test in place of the feature's last one.
            for ((sum, part), &(t, mass)) in sums.iter_mut().zip(&*below).zip(self.rule) {
                *sum += part;
                let change = (o - z) / (z * (1.0 - t) + o * t)
                    - (o_above - z_above) / (z_above * (1.0 - t) + o_above * t);
                self.values[feature] += mass * part * change;
            }
        }
        self.path[feature] = (z_above, o_above);
    }
}

fn depth(tree: &Tree) -> usize {
    let mut by_slot = vec![0];
    for split in tree.splits() {
        by_slot[split.slot as usize] += 1;
        by_slot.push(by_slot[split.slot as usize]);
    }
    by_slot.into_iter().max().unwrap_or(0)
}

/// Points in (0, 1) and their masses, by Newton's method on the Legendre polynomial of degree `n`.
fn gauss_legendre(n: usize) -> Vec<(f64, f64)> {
    let degree = n as f64;
    let value_and_slope = |x: f64| {
        let (lower, value) = (1..n).fold((1.0, x), |(lower, value), k| {
            let k = k as f64;
            (value, ((2.0 * k + 1.0) * x * value - k * lower) / (k + 1.0))
        });
        (value, degree * (x * value - lower) / (x * x - 1.0))
    };
    (0..n)
        .map(|index| {
            let mut x = (std::f64::consts::PI * (index as f64 + 0.75) / (degree + 0.5)).cos();
            // The guess has two digits, and each step doubles them.
            for _ in 0..6 {
                let (value, slope) = value_and_slope(x);
                x -= value / slope;
            }
            let slope = value_and_slope(x).1;
            ((1.0 + x) / 2.0, 1.0 / ((1.0 - x * x) * slope * slope))
        })
        .collect()
}
