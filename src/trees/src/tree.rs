//! A grown tree.
//!
//! Every row starts in slot 0. Split `k` looks at the rows of one earlier slot, and moves those
//! that fail to stay left to slot `k + 1`. The final slot is the row's leaf.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

use crate::binning::Binning;
use crate::error::{Error, require};
use crate::table::Bins;

/// Marks a link as a slot to stop in, not a split to go on to.
pub(crate) const LEAF: u32 = 1 << 31;
/// Bytes in the level set of a one-byte feature.
pub(crate) const NARROW_SET_BYTES: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Test {
    /// Right if `bin - shift > limit`, wrapping. A shift of 1 turns the missing bin into 255.
    Threshold { shift: u8, limit: u8 },
    /// Right if the bin's bit is set.
    Levels(Box<[u8]>),
}

impl Test {
    pub fn threshold(last_left: u8, missing_right: bool) -> Self {
        let shift = u8::from(missing_right);
        Self::Threshold {
            shift,
            limit: last_left - shift,
        }
    }

    /// Sends every level to one side, except `exceptions`.
    pub fn levels(
        n_bins: usize,
        default_right: bool,
        exceptions: impl Iterator<Item = u16>,
    ) -> Self {
        let mut set = vec![if default_right { u8::MAX } else { 0 }; set_bytes(n_bins)];
        for code in exceptions {
            set[usize::from(code / 8)] ^= 1 << (code % 8);
        }
        Self::Levels(set.into())
    }

    #[inline(always)]
    pub fn goes_right(&self, bins: &Bins, feature: usize, row: usize) -> bool {
        match self {
            Self::Threshold { .. } => self.sends_right(bins.narrow_at(feature, row).into()),
            Self::Levels(_) => self.sends_right(bins.at(feature, row)),
        }
    }

    #[inline(always)]
    pub fn sends_right(&self, bin: usize) -> bool {
        match self {
            Self::Threshold { shift, limit } => (bin as u8).wrapping_sub(*shift) > *limit,
            Self::Levels(set) => set[bin / 8] >> (bin % 8) & 1 == 1,
        }
    }

    /// Whether the test reads one byte per row, as the vector sweep needs.
    pub fn is_narrow(&self) -> bool {
        !matches!(self, Self::Levels(set) if set.len() > NARROW_SET_BYTES)
    }
}

fn set_bytes(n_bins: usize) -> usize {
    n_bins.div_ceil(8).max(NARROW_SET_BYTES)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Split {
    pub slot: u32,
    pub feature: u32,
    pub test: Test,
    /// Where rows go on the left and on the right: a later split, or `LEAF | slot`.
    #[serde(skip)]
    pub next: [u32; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredTree")]
pub(crate) struct Tree {
    /// Larger nodes come first, so a prefix of the splits does most of the routing.
    splits: Vec<Split>,
    values: Vec<f32>,
    /// How many splits the vector sweep applies.
    #[serde(skip)]
    n_swept: usize,
    /// For each slot after the sweep, the link to follow. Empty if the sweep is the whole tree.
    #[serde(skip)]
    entries: Vec<u32>,
}

#[derive(Deserialize)]
struct StoredTree {
    splits: Vec<Split>,
    values: Vec<f32>,
}

impl TryFrom<StoredTree> for Tree {
    type Error = Error;

    fn try_from(StoredTree { splits, values }: StoredTree) -> Result<Self, Error> {
        let linked = (splits.iter().enumerate()).all(|(index, split)| split.slot as usize <= index);
        require(
            linked && values.len() == splits.len() + 1,
            "a tree's splits do not form a tree",
        )?;
        require(
            values.iter().all(|value| value.is_finite()),
            "a leaf value is not finite",
        )?;
        Ok(Self::new(splits, values))
    }
}

impl Default for Tree {
    fn default() -> Self {
        Self::new(Vec::new(), vec![0.0])
    }
}

impl Tree {
    pub fn new(mut splits: Vec<Split>, values: Vec<f32>) -> Self {
        let n_swept = (splits.iter().take(u8::MAX.into()))
            .take_while(|split| split.test.is_narrow())
            .count();
        let mut entries = Vec::new();
        let mut upcoming: Vec<u32> = (0..values.len() as u32).map(|slot| LEAF | slot).collect();
        for (index, split) in splits.iter_mut().enumerate().rev() {
            split.next = [upcoming[split.slot as usize], upcoming[index + 1]];
            upcoming[split.slot as usize] = index as u32;
            if index == n_swept {
                entries = upcoming[..=n_swept].to_vec();
            }
        }
        Self {
            splits,
            values,
            n_swept,
            entries,
        }
    }

    pub fn splits(&self) -> &[Split] {
        &self.splits
    }

    pub fn values(&self) -> &[f32] {
        &self.values
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    pub fn swept(&self) -> &[Split] {
        &self.splits[..self.n_swept]
    }

    pub fn entries(&self) -> &[u32] {
        &self.entries
    }

    /// Whether the tree splits on each feature.
    pub fn used_features(&self, n_features: usize) -> Vec<bool> {
        let mut used = vec![false; n_features];
        self.splits
            .iter()
            .for_each(|split| used[split.feature as usize] = true);
        used
    }

    /// Checks that routing rows binned by `binnings` stays in bounds.
    fn validate(&self, binnings: &[Binning]) -> Result<(), Error> {
        let fits = |split: &Split| {
            binnings
                .get(split.feature as usize)
                .is_some_and(|binning| match &split.test {
                    Test::Threshold { .. } => !binning.is_wide(),
                    Test::Levels(set) => set.len() == set_bytes(binning.n_bins()),
                })
        };
        require(
            self.splits.iter().all(fits),
            "a split does not match its feature",
        )
    }
}

/// Trees whose predictions add up: equally many for each output, in order. Clones share them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grove {
    pub(crate) trees: Arc<[Tree]>,
}

impl Grove {
    /// The number of leaves of each tree.
    pub fn leaf_counts(&self) -> Vec<usize> {
        self.trees.iter().map(|tree| tree.values.len()).collect()
    }

    /// The size in a saved model.
    pub fn n_bytes(&self) -> usize {
        postcard::serialized_size(self).expect("every sequence has a known length")
    }

    /// The features that each tree splits on, in increasing order.
    pub fn feature_sets(&self) -> Vec<Vec<u32>> {
        let features = |tree: &Tree| {
            let mut features: Vec<u32> = tree.splits.iter().map(|split| split.feature).collect();
            features.sort_unstable();
            features.dedup();
            features
        };
        self.trees.iter().map(features).collect()
    }

    /// The trees of one output.
    pub(crate) fn output(&self, index: usize, n_outputs: usize) -> &[Tree] {
        let n_trees = self.trees.len() / n_outputs;
        &self.trees[index * n_trees..][..n_trees]
    }

    pub(crate) fn validate(&self, binnings: &[Binning], n_outputs: usize) -> Result<(), Error> {
        require(
            n_outputs > 0 && self.trees.len().is_multiple_of(n_outputs),
            "a grove's trees do not match its outputs",
        )?;
        self.trees
            .iter()
            .try_for_each(|tree| tree.validate(binnings))
    }
}
