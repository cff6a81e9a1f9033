//! Trees that never use every feature of a forbidden set.

use groves_runtime::{Cancelled, Stream};

use crate::grower::{Grower, Request, Shape};
use crate::problem::Problem;
use crate::route::add_tree;
use crate::sample::Sample;
use crate::tree::Tree;

/// Grows a tree that respects all forbidden sets.
///
/// For a set of K features it grows K candidates, each without one member, and keeps the one with
/// the least out-of-bag error. Later sets are treated in the same way, on top of the bans so far,
/// and only if the current tree breaks them: trying every combination would be exponential.
pub(crate) fn grow_allowed(
    problem: &Problem,
    grower: &mut Grower,
    sample: &Sample,
    targets: &[f32],
    shape: Shape,
    stream: &mut Stream,
) -> Result<Tree, Cancelled> {
    let mut banned = vec![false; problem.table.n_features()];
    let mut grow = |banned: &[bool]| {
        grower.grow(
            &Request {
                sample,
                targets,
                shape,
                banned,
            },
            stream,
        )
    };
    let Some(mut set) = problem.forbidden.first() else {
        return grow(&banned);
    };
    let mut residuals = Vec::new();
    loop {
        let mut best = ((f64::INFINITY, f64::INFINITY), set[0], Tree::default());
        for &feature in set {
            banned[feature] = true;
            let tree = grow(&banned)?;
            banned[feature] = false;
            targets.clone_into(&mut residuals);
            add_tree(
                problem.level,
                &tree,
                problem.table.bins(),
                -1.0,
                &mut residuals,
            );
            let errors = sample.errors(problem, &residuals);
            if errors < best.0 {
                best = (errors, feature, tree);
            }
        }
        let (_, feature, tree) = best;
        banned[feature] = true;
        let used = tree.used_features(banned.len());
        match problem
            .forbidden
            .iter()
            .find(|set| set.iter().all(|&feature| used[feature]))
        {
            Some(broken) => set = broken,
            None => return Ok(tree),
        }
    }
}
