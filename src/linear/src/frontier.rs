//! Which features outside the working set should join it.

use crate::active_set::EXACT;
use crate::model::Outside;

/// A feature joins ahead of need if its gradient is expected to reach this share of its threshold.
const EXPECTED: f64 = 0.92;
/// Features at this share of their threshold join along with a violator.
const NEARLY: f64 = 0.97;
/// Covers the error of the standard deviation that a gradient and its threshold are scaled by.
const MARGIN: f64 = 1.0001;
const MIN_QUOTA: usize = 32;

pub(crate) struct Frontier {
    /// Each feature's L1 weight at α = 1, or infinity once it has joined.
    pub thresholds: Vec<f64>,
    /// Each outside feature's gradient at the last two solutions.
    recent: Vec<(usize, [f64; 2])>,
}

impl Frontier {
    pub fn new(thresholds: Vec<f64>) -> Self {
        Self {
            thresholds,
            recent: Vec::new(),
        }
    }

    /// The features that could be the first to enter, given the screen's `error`.
    pub fn leaders(&self, error: f64) -> Vec<usize> {
        let entry = |&(feature, [_, gradient]): &(usize, [f64; 2]), error: f64| {
            (gradient.abs() + error) / self.thresholds[feature]
        };
        let first = self
            .recent
            .iter()
            .map(|recent| entry(recent, -error))
            .fold(f64::MIN_POSITIVE, f64::max);
        let leads = |recent: &&(usize, [f64; 2])| {
            recent.1[1].abs() > EXACT && entry(recent, error) * MARGIN * MARGIN >= first
        };
        self.recent
            .iter()
            .filter(leads)
            .map(|recent| recent.0)
            .collect()
    }

    /// The features likely to enter by `alpha`, which lies `reach` of the last steps ahead.
    pub fn expected(&self, alpha: f64, reach: f64, n_members: usize) -> Vec<usize> {
        let entries = self
            .recent
            .iter()
            .map(|&(feature, [older, newer])| (feature, (newer + reach * (newer - older)).abs()));
        let wanted =
            entries.filter(|&(feature, size)| size > EXPECTED * alpha * self.thresholds[feature]);
        most_urgent(
            wanted
                .map(|(feature, size)| (feature, size / self.thresholds[feature]))
                .collect(),
            n_members,
        )
    }

    /// How many leading `alphas` have no violator, and the features to add if a later one has.
    pub fn violators(
        &self,
        outside: &Outside,
        alphas: &[f64],
        n_members: usize,
    ) -> (usize, Vec<usize>) {
        let inverses: Vec<f64> = alphas.iter().map(|alpha| alpha.recip()).collect();
        let (mut n_clean, mut entries) = (alphas.len(), Vec::new());
        for (&feature, gradients) in outside.features.iter().zip(&outside.gradients) {
            let needs = || {
                gradients
                    .iter()
                    .zip(&inverses)
                    .map(|(gradient, inverse)| (gradient.abs() * MARGIN + outside.error) * inverse)
            };
            let (worst, threshold) = (needs().fold(0.0, f64::max), self.thresholds[feature]);
            if worst > NEARLY * threshold {
                n_clean = n_clean.min(needs().position(|need| need > threshold).unwrap_or(n_clean));
                entries.push((feature, worst / threshold));
            }
        }
        (n_clean, most_urgent(entries, n_members))
    }

    /// Takes in a screen of `n_screened` points. With `continues`, the last screen's final point
    /// came just before them.
    pub fn remember(&mut self, outside: &Outside, n_screened: usize, continues: bool) {
        let mut earlier = std::mem::take(&mut self.recent).into_iter();
        for (&feature, gradients) in outside.features.iter().zip(&outside.gradients) {
            let newer = gradients[n_screened - 1];
            let older = match n_screened {
                2.. => gradients[n_screened - 2],
                _ if continues => earlier
                    .find(|entry| entry.0 == feature)
                    .map_or(newer, |entry| entry.1[1]),
                _ => newer,
            };
            self.recent.push((feature, [older, newer]));
        }
    }
}

/// Among correlated features most are false alarms, so the working set at most doubles.
fn most_urgent(mut entries: Vec<(usize, f64)>, n_members: usize) -> Vec<usize> {
    let mut urgencies: Vec<f64> = entries.iter().map(|entry| entry.1).collect();
    let quota = n_members.max(MIN_QUOTA);
    if urgencies.len() > quota {
        let least = *urgencies
            .select_nth_unstable_by(quota, |a, b| b.total_cmp(a))
            .1;
        entries.retain(|entry| entry.1 >= least);
    }
    entries.into_iter().map(|entry| entry.0).collect()
}
