//! Trees that never use every feature of a forbidden set.

use groves_runtime::Cancelled;

use crate::problem::Problem;
use crate::tree::Tree;

/// A tree that respects all forbidden sets. `grow` is told whether each feature is banned.
///
/// For a set of K features it grows K candidates, each without one member, and keeps the one with
/// the least `errors`. Later sets are treated in the same way, on top of the bans so far, and only
/// if the current tree breaks them: trying every combination would be exponential.
pub(crate) fn grow_allowed(
    problem: &Problem,
    mut grow: impl FnMut(&[bool]) -> Result<Tree, Cancelled>,
    errors: impl Fn(&Tree) -> (f64, f64),
) -> Result<Tree, Cancelled> {
    let mut banned = vec![false; problem.table.n_features()];
    let Some(mut set) = problem.forbidden.first() else {
        return grow(&banned);
    };
    loop {
        let mut best = ((f64::INFINITY, f64::INFINITY), set[0], Tree::default());
        for &feature in set {
            banned[feature] = true;
            let tree = grow(&banned)?;
            banned[feature] = false;
            let errors = errors(&tree);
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
