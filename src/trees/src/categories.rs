//! The best two-way partition of a categorical feature's levels, discounted for chance.
//!
//! Levels sorted by their mean target contain the best partition, but with many levels that
//! partition fits noise well. So the variance between levels is compared with what noise alone
//! would give, as in a one-way analysis of variance, and only the share beyond it is credited.

use crate::histogram::{FeatureHistogram, Layout, Sums};
use crate::thresholds::Scorer;
use crate::tree::Test;

/// Standard deviations above its mean that chance is granted.
const CHANCE_MARGIN: f64 = 2.0;
/// Chance gain, in noise variances, that an ordered feature also gets undiscounted.
const CHANCE_ALLOWANCE: f64 = 6.0;
const FEW_ROWS_PER_LEVEL: usize = 8;

#[derive(Clone, Copy, Default)]
struct Level {
    code: u16,
    sums: Sums,
    /// Σw²/Σw: this level's share of the between-level sum of squares per unit of noise variance.
    noise_factor: f64,
    key: f32,
}

/// Second moments of a node's rows.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    sum_of_squares: f64,
    /// Σw²/Σw. Bootstrap repeats make it about 2 for unit weights.
    noise_factor: f64,
    /// How much noisier sums are for heavy rows deviating more than light ones, as under a likelihood.
    inflation: f64,
}

impl Spread {
    pub fn new(rows: &[u32], row_sums: &[Sums], total: Sums) -> Self {
        let mean = f64::from(total.target()) / f64::from(total.weight());
        let (mut sum_of_squares, mut squared_weights, mut squared_deviations) = (0.0, 0.0, 0.0);
        for &row in rows {
            let sums = row_sums[row as usize];
            let weight = f64::from(sums.weight());
            let square = deviation(sums, mean).powi(2);
            squared_deviations += square;
            sum_of_squares += square / weight;
            squared_weights += weight * weight;
        }
        let noise_factor = squared_weights / f64::from(total.weight());
        Self {
            sum_of_squares,
            noise_factor,
            inflation: squared_deviations / (sum_of_squares * noise_factor).max(f64::MIN_POSITIVE),
        }
    }
}

fn deviation(sums: Sums, mean: f64) -> f64 {
    f64::from(sums.target()) - mean * f64::from(sums.weight())
}

/// A node's winning partition, whose levels are kept by the [`LevelSearch`].
pub(crate) struct Partition {
    pub score: f32,
    /// The share of the levels' differences that is not chance.
    pub reliability: f32,
    pub left: Sums,
    n_left: usize,
}

#[derive(Default)]
pub(crate) struct LevelSearch {
    levels: Vec<Level>,
    winning_levels: Vec<Level>,
    /// Sums and squared weights by code; all zero between calls.
    by_code: Vec<(Sums, f64)>,
}

impl LevelSearch {
    /// Returns false if the levels have so few rows each that [`Self::read_rows`] must be used:
    /// a histogram lacks the squared weights, which tell a repeated row from several.
    pub fn read_histogram(
        &mut self,
        histogram: &FeatureHistogram,
        layout: Layout,
        spread: Spread,
        n_rows: usize,
    ) -> bool {
        self.levels.clear();
        let seen = histogram
            .bins_from(layout, 0, 0)
            .enumerate()
            .filter(|(_, sums)| sums.weight() > 0);
        self.levels.extend(seen.map(|(code, sums)| Level {
            code: code as u16,
            sums,
            noise_factor: spread.noise_factor.min(sums.weight().into()),
            key: 0.0,
        }));
        n_rows >= FEW_ROWS_PER_LEVEL * self.levels.len()
    }

    /// The cost follows the rows, not the levels.
    pub fn read_rows(
        &mut self,
        code_of: impl Fn(usize) -> u16,
        n_bins: usize,
        rows: &[u32],
        row_sums: &[Sums],
    ) {
        self.by_code
            .resize(self.by_code.len().max(n_bins), Default::default());
        self.levels.clear();
        for &row in rows {
            let (code, sums) = (code_of(row as usize), row_sums[row as usize]);
            let (total, squared_weights) = &mut self.by_code[usize::from(code)];
            if total.weight() == 0 {
                self.levels.push(Level {
                    code,
                    ..Level::default()
                });
            }
            *total += sums;
            *squared_weights += f64::from(sums.weight()).powi(2);
        }
        for level in &mut self.levels {
            let (sums, squared_weights) =
                std::mem::take(&mut self.by_code[usize::from(level.code)]);
            level.sums = sums;
            level.noise_factor = squared_weights / f64::from(sums.weight());
        }
    }

    /// The best partition of the levels last read, if it scores above `to_beat`.
    pub fn best_partition(
        &mut self,
        scorer: Scorer,
        spread: Spread,
        to_beat: f32,
    ) -> Option<Partition> {
        if self.levels.len() < 2 {
            return None;
        }
        let weight = f64::from(scorer.total.weight());
        let mean = f64::from(scorer.total.target()) / weight;
        let (mut between, mut noise_factors) = (0.0, 0.0);
        for level in &self.levels {
            between += deviation(level.sums, mean).powi(2) / f64::from(level.sums.weight());
            noise_factors += level.noise_factor;
        }
        let signal = between - chance(between, noise_factors, self.levels.len(), weight, spread);
        // No partition gains more than the whole variance between levels.
        if signal * weight <= f64::from(to_beat) {
            return None;
        }

        // The prior weight that gives each level its empirical Bayes mean.
        let prior = weight / self.levels.len() as f64 * (between - signal) / signal;
        for level in &mut self.levels {
            level.key =
                (deviation(level.sums, mean) / (f64::from(level.sums.weight()) + prior)) as f32;
        }
        self.levels.sort_unstable_by(|a, b| a.key.total_cmp(&b.key));

        let reliability = (signal / between) as f32;
        let mut best = Partition {
            score: to_beat,
            reliability,
            left: Sums::default(),
            n_left: 0,
        };
        let mut left = Sums::default();
        for (index, level) in self.levels.iter().enumerate() {
            left += level.sums;
            let score = scorer.score(left) * reliability;
            if score > best.score {
                best = Partition {
                    score,
                    reliability,
                    left,
                    n_left: index + 1,
                };
            }
        }
        (best.n_left > 0).then(|| {
            std::mem::swap(&mut self.levels, &mut self.winning_levels);
            best
        })
    }

    /// The test for the last partition returned. Levels the node never saw go to the heavier side.
    pub fn resolve(&self, partition: &Partition, total: Sums, n_bins: usize) -> Test {
        let (left, right) = self.winning_levels.split_at(partition.n_left);
        let right_is_heavier = partition.left.weight() < (total - partition.left).weight();
        let lighter = if right_is_heavier { left } else { right };
        Test::levels(
            n_bins,
            right_is_heavier,
            lighter.iter().map(|level| level.code),
        )
    }
}

/// The part of the sum of squares `between` levels that noise could explain.
fn chance(between: f64, noise_factors: f64, n_levels: usize, weight: f64, spread: Spread) -> f64 {
    // With under a few repeated rows left within levels, their variance says nothing of the noise.
    let pooled = spread.sum_of_squares / weight;
    let prior = 4.0 * spread.noise_factor;
    let within = (spread.sum_of_squares - between).max(0.0);
    let noise_variance = (within + prior * pooled) / ((weight - noise_factors).max(0.0) + prior);
    let freedom = (n_levels - 1) as f64;
    let excess = freedom + CHANCE_MARGIN * (2.0 * freedom).sqrt() - CHANCE_ALLOWANCE;
    spread.inflation * noise_variance * noise_factors / n_levels as f64 * excess.max(0.0)
}
