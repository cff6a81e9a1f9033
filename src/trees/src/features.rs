//! The features that a node may split on: all of its tree's, or a random few as in a forest.

use groves_runtime::Stream;

use crate::binning::Binning;

#[derive(Default)]
pub(crate) struct Features {
    pub ordered: Vec<usize>,
    pub categorical: Vec<usize>,
    /// The tree's features, each with whether it is ordered.
    allowed: Vec<(usize, bool)>,
}

impl Features {
    /// Starts a tree, with all features that are not `banned`.
    pub fn allow(&mut self, binnings: &[Binning], banned: &[bool]) {
        self.allowed.clear();
        let kinds = binnings.iter().map(Binning::is_ordered).enumerate();
        self.allowed
            .extend(kinds.filter(|&(feature, _)| !banned[feature]));
        self.select(0, self.allowed.len());
    }

    pub fn n_allowed(&self) -> usize {
        self.allowed.len()
    }

    /// Draws up to `count` features that are not among the `n_drawn` of this node's earlier draws.
    pub fn draw(&mut self, n_drawn: usize, count: usize, stream: &mut Stream) {
        let n_allowed = self.allowed.len();
        if count < n_allowed {
            let end = n_allowed.min(n_drawn + count);
            for position in n_drawn..end {
                self.allowed
                    .swap(position, position + stream.below(n_allowed - position));
            }
            self.select(n_drawn, end);
        }
    }

    fn select(&mut self, start: usize, end: usize) {
        self.ordered.clear();
        self.categorical.clear();
        for &(feature, is_ordered) in &self.allowed[start..end] {
            if is_ordered {
                self.ordered.push(feature);
            } else {
                self.categorical.push(feature);
            }
        }
    }
}
