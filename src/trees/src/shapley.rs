//! Path-dependent Shapley values, with sets of categories tested as they are.
//!
//! On the path to a leaf, feature `j` has `o_j`, 1 if the row passes all its tests and else 0, and
//! `z_j`, the product of the shares of weight that pass them. With `f_j(t) = z_j (1 - t) + o_j t`,
//! a leaf of value `v` gives feature `i` the integral over [0, 1] of `v (o_i - z_i) Π_{j≠i} f_j`.
//! That is a polynomial, so a Gauss–Legendre rule of enough points is exact.

use fearless_simd::{Level, dispatch};
use groves_runtime::{Cancelled, Control};
use rayon::prelude::*;

use crate::ensemble::Ensemble;
use crate::error::Error;
use crate::flat::{children, node_weights};
use crate::table::{Bins, Table};
use crate::tree::{Split, Tree};

/// Rows that go through a tree together, in the lanes of vectors.
const BATCH_ROWS: usize = 32;
/// A walk takes memory for each row and the square of the depth, so deeper trees take single rows.
const MAX_BATCH_DEPTH: usize = 128;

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
        let values = if weighted.iter().all(|tree| tree.1 <= MAX_BATCH_DEPTH) {
            self.shapley_values::<BATCH_ROWS>(table, &weighted, control)?
        } else {
            self.shapley_values::<1>(table, &weighted, control)?
        };
        let n_bags = self.bags().len() as f64;
        let mut expected = vec![0.0; self.n_outputs()];
        for (&(output, tree), (weights, _)) in trees.iter().zip(&weighted) {
            let leaves = tree.values().iter().zip(&weights[tree.splits().len()..]);
            let total: f64 = leaves.map(|(&value, w)| f64::from(value) * w).sum();
            expected[output] += total / weights[0] / n_bags;
        }
        Ok(Shapley { values, expected })
    }

    /// `weighted` has each tree's node weights and its depth.
    fn shapley_values<const ROWS: usize>(
        &self,
        table: &Table,
        weighted: &[(Vec<f64>, usize)],
        control: &Control,
    ) -> Result<Vec<f64>, Cancelled> {
        let trees: Vec<_> = self.trees().collect();
        let (n_features, n_bags) = (self.binnings().len(), self.bags().len() as f64);
        // A path has at most this many features, and n points integrate up to degree 2n - 1.
        let n_points = |depth: usize| depth.min(n_features).div_ceil(2);
        let most = weighted.iter().map(|tree| n_points(tree.1)).max();
        let rules: Vec<_> = (0..=most.unwrap_or(0)).map(gauss_legendre).collect();

        let width = self.n_outputs() * n_features;
        let mut values = vec![0.0; table.n_rows() * width];
        let batches = values.par_chunks_mut(ROWS * width).enumerate();
        batches.try_for_each(|(batch, values)| {
            let mut by_column = vec![[0.0; ROWS]; width];
            let (mut path, mut stack) = (vec![(1.0, [1.0; ROWS]); n_features], Vec::new());
            for (&(output, tree), (weights, depth)) in trees.iter().zip(weighted) {
                control.check()?;
                let rule = &rules[n_points(*depth)];
                let size = (2 * (depth + 1) * rule.len()).max(stack.len());
                stack.resize(size, [0.0; ROWS]);
                stack[..rule.len()].fill([1.0 / n_bags; ROWS]);
                let mut walk = Walk {
                    level: Level::new(),
                    tree,
                    weights,
                    rule,
                    bins: table.bins(),
                    first_row: batch * ROWS,
                    path: &mut path,
                    values: &mut by_column[output * n_features..],
                };
                walk.visit(0, &mut stack);
            }
            for (row, values) in values.chunks_mut(width).enumerate() {
                for (value, column) in values.iter_mut().zip(&by_column) {
                    *value = column[row];
                }
            }
            Ok::<_, Cancelled>(())
        })?;
        Ok(values)
    }
}

/// One batch's visit to every node of one tree.
struct Walk<'a, const ROWS: usize> {
    level: Level,
    tree: &'a Tree,
    weights: &'a [f64],
    rule: &'a [(f64, f64)],
    bins: &'a Bins,
    first_row: usize,
    /// Each feature's `(z, o)` so far.
    path: &'a mut [(f64, [f64; ROWS])],
    values: &'a mut [[f64; ROWS]],
}

impl<const ROWS: usize> Walk<'_, ROWS> {
    /// `stack` starts with `Π f_j` at each point, and ends up starting with the leaves' `Σ v Π f_j`.
    fn visit(&mut self, node: usize, stack: &mut [[f64; ROWS]]) {
        dispatch!(self.level, _ => self.visit_with_vectors(node, stack));
    }

    #[inline(always)]
    fn visit_with_vectors(&mut self, node: usize, stack: &mut [[f64; ROWS]]) {
        let (tree, n_points) = (self.tree, self.rule.len());
        let Some(split) = tree.splits().get(node) else {
            return;
        };
        let (sums, rest) = stack.split_at_mut(n_points);
        let (above, below) = rest.split_at_mut(n_points);
        above.copy_from_slice(sums);
        sums.fill([0.0; ROWS]);
        let (feature, right) = (split.feature as usize, self.goes_right(split));
        let (z_above, o_above) = self.path[feature];
        let mut credit = [0.0; ROWS];
        for (side, child) in children(tree, split).into_iter().enumerate() {
            let child = child as usize;
            let share = self.weights[child] / self.weights[node];
            let z = z_above * share;
            // 1 for the rows that pass this test and the feature's earlier ones, or only those.
            let (mut o, mut fails) = ([0.0; ROWS], [0.0; ROWS]);
            for row in 0..ROWS {
                o[row] = o_above[row] * (right[row] + side as f64 - 1.0).abs();
                fails[row] = o_above[row] - o[row];
            }
            let value = child
                .checked_sub(tree.splits().len())
                .map(|slot| tree.values()[slot]);
            let scale = value.map_or(1.0, f64::from);
            for ((product, above), &(t, _)) in below.iter_mut().zip(&*above).zip(self.rule) {
                let (f_fails, over_above) = (z * (1.0 - t), scale / (z_above * (1.0 - t) + t));
                let ratios = [
                    (f_fails + t) * over_above,
                    f_fails * over_above,
                    share * scale,
                ];
                for row in 0..ROWS {
                    let failed_before = (1.0 - o_above[row]) * ratios[2];
                    product[row] =
                        above[row] * (o[row] * ratios[0] + fails[row] * ratios[1] + failed_before);
                }
            }
            if value.is_none() {
                self.path[feature] = (z, o);
                self.visit(child, below);
            }
            // The leaves below are credited for this test in place of the feature's last one.
            for ((sum, part), &(t, mass)) in sums.iter_mut().zip(&*below).zip(self.rule) {
                let last = (1.0 - z_above) / (z_above * (1.0 - t) + t);
                let changes = [(1.0 - z) / (z * (1.0 - t) + t), -1.0 / (1.0 - t)]
                    .map(|now| mass * (now - last));
                for row in 0..ROWS {
                    sum[row] += part[row];
                    credit[row] += part[row] * (o[row] * changes[0] + fails[row] * changes[1]);
                }
            }
        }
        for (value, credit) in self.values[feature].iter_mut().zip(credit) {
            *value += credit;
        }
        self.path[feature] = (z_above, o_above);
    }

    /// 1 or 0 for each row of the batch.
    #[inline(always)]
    fn goes_right(&self, split: &Split) -> [f64; ROWS] {
        let (feature, mut right) = (split.feature as usize, [0.0; ROWS]);
        if let Some(codes) = self.bins.wide(feature) {
            for (right, &code) in right.iter_mut().zip(&codes[self.first_row..]) {
                *right = u8::from(split.test.sends_right(code.into())).into();
            }
        } else {
            let bins = &self.bins.narrow(feature)[self.first_row..][..ROWS];
            for (right, &bin) in right.iter_mut().zip(bins) {
                *right = u8::from(split.test.sends_right(bin.into())).into();
            }
        }
        right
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
