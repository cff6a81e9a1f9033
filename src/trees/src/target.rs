//! What groves are fitted to.
//!
//! A model has one output, or one for each of more than two classes. Outputs are fitted in turn.
//! Given the others, a class's softmax loss is the logistic loss of its score less their
//! log-sum-exp, so they enter as an offset.

use std::borrow::Cow;

use crate::error::{Error, require};
use crate::loss::{Loss, exp};

#[derive(Clone, Debug)]
pub struct Target {
    pub loss: Loss,
    /// With several outputs, each row's class. Squared loss works best on standardised values.
    pub values: Vec<f32>,
    /// Each output's score before any tree.
    pub baselines: Vec<f32>,
    /// A known part of each row's score.
    pub offsets: Option<Vec<f32>>,
}

/// One output's own problem.
pub(crate) struct Output<'a> {
    pub loss: Loss,
    pub values: Cow<'a, [f32]>,
    baseline: f32,
    offsets: Option<Cow<'a, [f32]>>,
}

impl Output<'_> {
    pub fn scores_without_trees(&self) -> Vec<f32> {
        match &self.offsets {
            None => vec![self.baseline; self.values.len()],
            Some(offsets) => offsets
                .iter()
                .map(|offset| offset + self.baseline)
                .collect(),
        }
    }
}

impl Target {
    pub fn numbers(values: Vec<f32>) -> Self {
        Self {
            loss: Loss::Squared,
            values,
            baselines: vec![0.0],
            offsets: None,
        }
    }

    pub(crate) fn validate(&self, n_rows: usize) -> Result<(), Error> {
        let finite = |values: &Vec<f32>| values.iter().all(|value| value.is_finite());
        let fills_rows = |values: &Vec<f32>| values.len() == n_rows && finite(values);
        require(
            fills_rows(&self.values) && self.offsets.as_ref().is_none_or(fills_rows),
            "each row needs a finite target and offset",
        )?;
        require(
            !self.baselines.is_empty() && finite(&self.baselines),
            "each output needs a finite baseline",
        )
    }

    pub(crate) fn n_outputs(&self) -> usize {
        self.baselines.len()
    }

    /// Whether an output's loss depends on the scores of the others.
    pub(crate) fn is_softmax(&self) -> bool {
        self.n_outputs() > 1 && self.loss == Loss::Logistic
    }

    /// `scores` has every output's, and is read only under softmax.
    #[inline(always)]
    pub(crate) fn output(&self, index: usize, scores: &[Vec<f32>]) -> Output<'_> {
        let is_class = |&class: &f32| f32::from(class == index as f32);
        Output {
            loss: self.loss,
            values: match self.n_outputs() {
                1 => Cow::from(&self.values),
                _ => self.values.iter().map(is_class).collect(),
            },
            baseline: self.baselines[index],
            offsets: if self.is_softmax() {
                Some(offsets_from_rivals(scores, index).into())
            } else {
                self.offsets.as_ref().map(Cow::from)
            },
        }
    }
}

/// Minus the log-sum-exp of all `scores` but those at `index`.
#[inline(always)]
fn offsets_from_rivals(scores: &[Vec<f32>], index: usize) -> Vec<f32> {
    let rivals = || scores[..index].iter().chain(&scores[index + 1..]);
    let mut largest = vec![f32::MIN; scores[index].len()];
    for rival in rivals() {
        for (largest, &score) in largest.iter_mut().zip(rival) {
            *largest = largest.max(score);
        }
    }
    let mut sums = vec![0.0; largest.len()];
    for rival in rivals() {
        for ((sum, score), largest) in sums.iter_mut().zip(rival).zip(&largest) {
            *sum += exp(score - largest);
        }
    }
    for (sum, largest) in sums.iter_mut().zip(largest) {
        *sum = -(largest + sum.ln());
    }
    sums
}
