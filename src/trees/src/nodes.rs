//! The nodes of a tree under construction, and their conversion to a [`Tree`].

use std::ops::Range;

use crate::histogram::Sums;
use crate::tree::{Split, Test, Tree};

pub(crate) struct Node {
    /// The node's range in the grower's list of rows.
    pub rows: Range<usize>,
    pub sums: Sums,
    pub depth: u32,
    pub branch: Option<Branch>,
}

pub(crate) struct Branch {
    pub feature: usize,
    pub test: Test,
    /// Scales the difference between the children; below 1 where part of it is chance.
    pub reliability: f32,
    /// The right child follows the left one.
    pub left_child: usize,
}

/// What a node passes down to its children.
#[derive(Clone, Copy, Default)]
struct Inheritance {
    slot: usize,
    value: f64,
    /// The part of the node's mean that splits above it put down to chance.
    chance: f64,
}

/// Empties `nodes` into a tree whose targets were counted in `unit`s.
///
/// A node of weight w moves from its parent's value towards its own mean by w / (w + `prior_weight`).
pub(crate) fn build_tree(nodes: &mut Vec<Node>, unit: f64, prior_weight: f64) -> Tree {
    let mean = |sums: Sums| unit * f64::from(sums.target()) / f64::from(sums.weight());
    let mut largest_first: Vec<u64> = (nodes.iter().enumerate())
        .filter(|(_, node)| node.branch.is_some())
        .map(|(index, node)| u64::from(!(node.rows.len() as u32)) << 32 | index as u64)
        .collect();
    largest_first.sort_unstable();

    let mut splits = Vec::with_capacity(largest_first.len());
    let mut values = vec![mean(nodes[0].sums) as f32; largest_first.len() + 1];
    let mut inherited = vec![Inheritance::default(); nodes.len()];
    inherited[0].value = mean(nodes[0].sums);
    for key in largest_first {
        let index = key as u32 as usize;
        let Some(branch) = nodes[index].branch.take() else {
            continue;
        };
        let (parent, parent_mean) = (inherited[index], mean(nodes[index].sums));
        for (child, slot) in (branch.left_child..).zip([parent.slot, splits.len() + 1]) {
            let (mean, weight) = (
                mean(nodes[child].sums),
                f64::from(nodes[child].sums.weight()),
            );
            let chance = parent.chance + f64::from(1.0 - branch.reliability) * (mean - parent_mean);
            let value =
                parent.value + weight / (weight + prior_weight) * (mean - chance - parent.value);
            inherited[child] = Inheritance {
                slot,
                value,
                chance,
            };
            values[slot] = value as f32;
        }
        splits.push(Split {
            slot: parent.slot as u32,
            feature: branch.feature as u32,
            test: branch.test,
            next: [0; 2],
        });
    }
    nodes.clear();
    Tree::new(splits, values)
}
