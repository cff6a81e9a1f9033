//! The features that a node may split on: all of its tree's, or a random few as in a forest.

use groves_runtime::Stream;

use crate::binning::Binning;

#[derive(Default)]
pub(crate) struct Features {
    pub ordered: Vec<usize>,
    pub categorical: Vec<usize>,
    /// The tree's features, each with whether it is ordered.
    allowed: Vec<(u32, bool)>,
    /// The same, as draws have shuffled them.
    deck: Vec<(u32, bool)>,
    banned: Vec<bool>,
}

impl Features {
    /// Starts a tree, with all features that are not `banned`. Its nodes draw `count` at a time.
    pub fn allow(&mut self, binnings: &[Binning], banned: &[bool], count: usize) {
        if self.banned != banned {
            self.banned = banned.to_vec();
            let kinds = (0..).zip(binnings.iter().map(Binning::is_ordered));
            self.allowed = kinds
                .filter(|&(feature, _)| !banned[feature as usize])
                .collect();
        }
        self.deck.clone_from(&self.allowed);
        if count >= self.deck.len() {
            self.select(0, self.deck.len());
        }
    }

    pub fn n_allowed(&self) -> usize {
        self.deck.len()
    }

    /// Draws up to `count` features that are not among the `n_drawn` of this node's earlier draws.
    pub fn draw(&mut self, n_drawn: usize, count: usize, stream: &mut Stream) {
        let n_allowed = self.deck.len();
        if count < n_allowed {
            let end = n_allowed.min(n_drawn + count);
            for position in n_drawn..end {
                self.deck
                    .swap(position, position + stream.below(n_allowed - position));
            }
            self.select(n_drawn, end);
        }
    }

    fn select(&mut self, start: usize, end: usize) {
        self.ordered.clear();
        self.categorical.clear();
        for &(feature, is_ordered) in &self.deck[start..end] {
            if is_ordered {
                self.ordered.push(feature as usize);
            } else {
                self.categorical.push(feature as usize);
            }
        }
    }
}
