//! Multiple counting (Caruana et al. 2006): a feature scores the rows of every node that it splits.
//!
//! A feature with many values offers many splits, so chance alone wins it nodes. The corrected
//! count weights each node by the share of its split's gain that chance does not explain, and by
//! the size of its effect: otherwise every clear split at a root would count alike.

use groves_runtime::Control;
use std::ops::Add;

use crate::binning::Binning;
use crate::error::Error;
use crate::flat::{children, leaf_slots};
use crate::problem::Problem;
use crate::route::add_tree;
use crate::tree::{Grove, Tree};

/// What a chance split keeps, so that features stay in order where no split is convincing.
const LEAST_CREDIT: f64 = 1e-3;

/// By feature, in units of the whole table, summed over a grove's trees.
#[derive(Clone, Debug, PartialEq)]
pub struct Counts {
    pub plain: Vec<f64>,
    pub corrected: Vec<f64>,
}

/// One row of the least-squares problem that a tree solves: its target is `pull / curvature`.
#[derive(Clone, Copy)]
struct Row {
    weight: f64,
    pull: f64,
    curvature: f64,
}

#[derive(Clone, Copy, Default)]
struct Moments {
    weight: f64,
    pull: f64,
    curvature: f64,
    /// Sums of pull², pull·curvature and curvature².
    products: [f64; 3],
}

impl From<Row> for Moments {
    fn from(row: Row) -> Self {
        let (pull, curvature) = (row.pull, row.curvature);
        Self {
            weight: row.weight,
            pull,
            curvature,
            products: [pull * pull, pull * curvature, curvature * curvature],
        }
    }
}

impl Add for Moments {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            pull: self.pull + other.pull,
            curvature: self.curvature + other.curvature,
            products: std::array::from_fn(|index| self.products[index] + other.products[index]),
        }
    }
}

impl Moments {
    fn mean(self) -> f64 {
        self.pull / self.curvature
    }

    fn squares_around(self, mean: f64) -> f64 {
        self.products[0] - 2.0 * mean * self.products[1] + mean * mean * self.products[2]
    }
}

impl Problem {
    /// Counts the splits of a grove over all of this problem's rows.
    pub fn count_splits(&self, grove: &Grove, control: &Control) -> Result<Counts, Error> {
        let (n_outputs, n_rows) = (self.target.n_outputs(), self.table.n_rows());
        grove.validate(self.table.binnings(), n_outputs)?;
        let mut scores = Vec::new();
        if self.target.is_softmax() {
            let sums = grove.predict(&self.table, n_outputs, control)?;
            scores.extend(sums.chunks(n_rows).map(<[f32]>::to_vec));
        }
        for (scores, baseline) in scores.iter_mut().zip(&self.target.baselines) {
            scores.iter_mut().for_each(|score| *score += baseline);
        }
        let zeros = vec![0.0; self.table.n_features()];
        let mut counts = Counts {
            plain: zeros.clone(),
            corrected: zeros,
        };
        let by_group = self.groups.as_ref().map(|groups| {
            let mut rows: Vec<(u32, usize)> = groups.iter().copied().zip(0..).collect();
            rows.sort_unstable();
            rows
        });
        for index in 0..n_outputs {
            let trees = grove.output(index, n_outputs);
            let Some((first, others)) = trees.split_first() else {
                break;
            };
            // Routing a full tree costs more than all the rest, and a forest's groves have one.
            let slots = leaf_slots(first, &self.table);
            let residuals = self.residuals(index, (first, &slots), others, &scores);
            let by_group = by_group.as_deref();
            self.count_tree(first, slots, &residuals, by_group, &mut counts);
            for tree in others {
                control.check()?;
                let slots = leaf_slots(tree, &self.table);
                self.count_tree(tree, slots, &residuals, by_group, &mut counts);
            }
        }
        Ok(counts)
    }

    /// What one output's trees leave of each row, and its curvature. `rivals` has every output's
    /// scores.
    fn residuals(
        &self,
        index: usize,
        (first, slots): (&Tree, &[f32]),
        others: &[Tree],
        rivals: &[Vec<f32>],
    ) -> Vec<[f32; 2]> {
        let output = self.target.output(index, rivals);
        let mut scores = output.scores_without_trees();
        for (score, &slot) in scores.iter_mut().zip(slots) {
            *score += first.values()[slot as usize];
        }
        for tree in others {
            add_tree(self.level, tree, self.table.bins(), 1.0, &mut scores);
        }
        (scores.iter().zip(output.values.iter()))
            .map(|(&score, &value)| {
                let (mean, curvature) = output.loss.mean_and_curvature(score);
                [value - mean, curvature]
            })
            .collect()
    }

    fn count_tree(
        &self,
        tree: &Tree,
        slots: Vec<f32>,
        residuals: &[[f32; 2]],
        by_group: Option<&[(u32, usize)]>,
        counts: &mut Counts,
    ) {
        let n_splits = tree.splits().len();
        let leaf_and_row = |row: usize| {
            let weight = f64::from(self.weights.as_ref().map_or(1.0, |all| all[row]));
            let [left, curvature] = residuals[row].map(|value| weight * f64::from(value));
            let slot = slots[row] as u32 as usize;
            // The tree's own values go back into the residuals, which gives what it was fitted to.
            let pull = left + curvature * f64::from(tree.values()[slot]);
            (
                n_splits + slot,
                Row {
                    weight,
                    pull,
                    curvature,
                },
            )
        };
        let mut nodes = vec![Moments::default(); 2 * n_splits + 1];
        for (leaf, row) in (0..slots.len()).map(leaf_and_row) {
            nodes[leaf] = nodes[leaf] + row.into();
        }
        let links: Vec<[usize; 2]> = (tree.splits().iter())
            .map(|split| children(tree, split).map(|child| child as usize))
            .collect();
        for (index, &[left, right]) in links.iter().enumerate().rev() {
            nodes[index] = nodes[left] + nodes[right];
        }
        let between_groups = by_group.map(|rows| {
            let rows = rows.iter().map(|&(group, row)| (group, leaf_and_row(row)));
            variances_between_groups(&nodes, &links, rows)
        });
        for (index, (split, &[left, right])) in tree.splits().iter().zip(&links).enumerate() {
            let (feature, share) = (
                split.feature as usize,
                nodes[index].weight / nodes[0].weight,
            );
            let least_variance = between_groups.as_ref().map_or(0.0, |all| all[index]);
            let gain = squared_z(nodes[left], nodes[right], least_variance);
            let chance = chance_gain(&self.table.binnings()[feature], counts.plain.len());
            counts.plain[feature] += share;
            // `max` also replaces the NaN of a node without rows or without variance.
            let credit = (1.0 - chance / gain).max(LEAST_CREDIT);
            counts.corrected[feature] += share * credit * size(nodes[left], nodes[right], nodes[0]);
        }
    }
}

/// The standard deviation of a split's effect within its node.
fn size(left: Moments, right: Moments, root: Moments) -> f64 {
    let both = left + right;
    let gain =
        (left.mean() - right.mean()).powi(2) * left.curvature * right.curvature / both.curvature;
    let variance = gain / both.weight * root.weight / root.curvature;
    if variance > 0.0 { variance.sqrt() } else { 0.0 }
}

/// The score test of equal means. With the larger of the pooled and the robust variance, a split
/// that only sets an outlier apart is not significant.
fn squared_z(left: Moments, right: Moments, least_variance: f64) -> f64 {
    let both = left + right;
    let (mean, share) = (both.mean(), left.curvature / both.curvature);
    let (on_left, on_right) = (left.squares_around(mean), right.squares_around(mean));
    let pooled = share * (1.0 - share) * (on_left + on_right);
    let robust = (1.0 - share).powi(2) * on_left + share.powi(2) * on_right;
    (left.pull - mean * left.curvature).powi(2) / pooled.max(robust).max(least_variance)
}

/// For each split, the cluster-robust variance of that test. `rows` come group after group.
fn variances_between_groups(
    nodes: &[Moments],
    links: &[[usize; 2]],
    rows: impl Iterator<Item = (u32, (usize, Row))>,
) -> Vec<f64> {
    // Each node's parent, and what its rows' residuals are multiplied by in the parent's test.
    let mut parents = vec![(0, 0.0); nodes.len()];
    for (index, &[left, right]) in links.iter().enumerate() {
        let share = nodes[left].curvature / nodes[index].curvature;
        (parents[left], parents[right]) = ((index, 1.0 - share), (index, -share));
    }
    let means: Vec<f64> = nodes.iter().map(|node| node.mean()).collect();
    let (mut variances, mut open) = (vec![0.0; links.len()], vec![(0, 0.0_f64); links.len()]);
    for (group, (mut node, row)) in rows {
        while node > 0 {
            let (parent, contrast) = parents[node];
            if open[parent].0 != group {
                variances[parent] += open[parent].1.powi(2);
                open[parent] = (group, 0.0);
            }
            open[parent].1 += contrast * (row.pull - means[parent] * row.curvature);
            node = parent;
        }
    }
    (variances.iter().zip(open))
        .map(|(closed, (_, sum))| closed + sum * sum)
        .collect()
}

/// A squared z that the best chance split on this feature seldom passes: twice the logarithm of
/// the number of splits on offer, as if every feature had as many.
fn chance_gain(binning: &Binning, n_features: usize) -> f64 {
    let n_gaps = binning.n_bins().saturating_sub(2).max(1) as f64;
    let log_splits = if binning.is_ordered() {
        n_gaps.ln()
    } else {
        n_gaps * std::f64::consts::LN_2
    };
    2.0 * (log_splits + (n_features as f64 + 1.0).ln())
}
