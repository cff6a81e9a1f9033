//! Leaf values as Gradient Groves were published: one Newton step from zero, or the cap if pure.

use crate::flat::leaf_slots;
use crate::problem::Problem;
use crate::sample::Sample;
use crate::target::Output;
use crate::tree::Tree;

#[derive(Clone, Copy, Default)]
struct Leaf {
    pull: f64,
    curvature: f64,
    has_negative: bool,
    has_positive: bool,
}

impl Leaf {
    fn value(self, cap: f32) -> f32 {
        match (self.has_negative, self.has_positive) {
            (true, false) => -cap,
            (false, true) => cap,
            _ => ((self.pull / self.curvature.max(f64::MIN_POSITIVE)) as f32).clamp(-cap, cap),
        }
    }
}

/// Replaces the values of `tree`, given the `scores` of the grove's other trees.
pub(crate) fn set_newton_leaves(
    tree: &mut Tree,
    problem: &Problem,
    sample: &Sample,
    output: &Output,
    scores: &[f32],
    cap: f32,
) {
    let slots = leaf_slots(tree, &problem.table);
    let mut leaves = vec![Leaf::default(); tree.values().len()];
    for row in sample.drawn.rows.iter().map(|&row| row as usize) {
        let (leaf, value) = (&mut leaves[slots[row] as usize], output.values[row]);
        let (mean, curvature) = output.loss.mean_and_curvature(scores[row]);
        let weight = f64::from(sample.drawn.weights[row]);
        leaf.pull += weight * f64::from(value - mean);
        leaf.curvature += weight * f64::from(curvature);
        leaf.has_negative |= value == 0.0;
        leaf.has_positive |= value > 0.0;
    }
    for (value, leaf) in tree.values_mut().iter_mut().zip(leaves) {
        *value = leaf.value(cap);
    }
}
