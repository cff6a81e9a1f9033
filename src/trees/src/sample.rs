//! A bootstrap sample of a bag's rows.

use fearless_simd::dispatch;
use groves_runtime::Stream;

use crate::partition::partition_by;
use crate::problem::Problem;
use crate::target::Output;
use crate::weighted::{FULL_SCALE, Weighted};

/// Rows outside the sample are either out of bag, or held out: never seen by this bag at all.
pub(crate) struct Sample {
    /// The distinct rows drawn. Each weighs its own weight times its repeats.
    pub drawn: Weighted,
    pub out_of_bag: Vec<u32>,
    /// How often each row of the table was drawn.
    pub repeats: Vec<u8>,
    pub n_draws: usize,
}

impl Sample {
    /// Draws as many rows, or whole groups, as are not `held_out`. Without a `stream` it takes
    /// each once.
    pub fn draw(problem: &Problem, held_out: &[u32], stream: Option<&mut Stream>) -> Self {
        let n_rows = problem.table.n_rows();
        let mut repeats = vec![1_u8; n_rows];
        held_out.iter().for_each(|&row| repeats[row as usize] = 0);
        let mut eligible = Vec::with_capacity(n_rows);
        eligible.extend((0..n_rows as u32).filter(|&row| repeats[row as usize] > 0));
        match (stream, &problem.groups) {
            (None, _) => {}
            (Some(stream), None) => redraw(&eligible, &mut repeats, stream),
            (Some(stream), Some(groups)) => redraw_groups(&eligible, groups, &mut repeats, stream),
        }
        let n_draws = repeats.iter().map(|&repeats| usize::from(repeats)).sum();
        let (mut scratch, mut rows) = (vec![0; eligible.len()], eligible);
        // Shifting by one wraps the rows that were never drawn round to 255.
        let n_drawn = dispatch!(problem.level, simd => partition_by(simd, &mut rows, &mut scratch, |row| repeats[row], 1, 254));
        drop(scratch);
        let out_of_bag = rows.split_off(n_drawn);
        let (weights, draw_weight) = match &problem.weights {
            None => (repeats.iter().map(|&repeats| repeats.into()).collect(), 1.0),
            Some(weights) => (
                whole_weights(weights, &repeats),
                FULL_SCALE / n_draws as f64,
            ),
        };
        Self {
            drawn: Weighted {
                rows,
                weights,
                draw_weight,
            },
            out_of_bag,
            repeats,
            n_draws,
        }
    }

    /// The root of the weighted mean deviance over the sample: the RMSE, for squared loss.
    pub fn in_bag_error(&self, output: &Output, scores: &[f32]) -> f64 {
        let weight = |row: usize| self.drawn.weights[row] as f32;
        error(&self.drawn.rows, weight, output, scores)
    }

    /// How fits are compared: out of bag, and in bag on a tie.
    pub fn errors(&self, problem: &Problem, output: &Output, scores: &[f32]) -> (f64, f64) {
        let weight = |row: usize| problem.weights.as_ref().map_or(1.0, |weights| weights[row]);
        (
            error(&self.out_of_bag, weight, output, scores),
            self.in_bag_error(output, scores),
        )
    }
}

/// Zero if there are no `rows`.
fn error(rows: &[u32], weight: impl Fn(usize) -> f32, output: &Output, scores: &[f32]) -> f64 {
    let (mut deviance, mut total) = (0.0, f64::MIN_POSITIVE);
    for row in rows.iter().map(|&row| row as usize) {
        let weight = f64::from(weight(row));
        deviance += weight * f64::from(output.loss.deviance(output.values[row], scores[row]));
        total += weight;
    }
    (deviance / total).sqrt()
}

fn redraw(units: &[u32], repeats: &mut [u8], stream: &mut Stream) {
    repeats.fill(0);
    for _ in units {
        let repeats = &mut repeats[units[stream.below(units.len())] as usize];
        *repeats = repeats.saturating_add(1);
    }
}

fn redraw_groups(rows: &[u32], groups: &[u32], repeats: &mut [u8], stream: &mut Stream) {
    let mut by_group = vec![0; groups.len()];
    let is_new = |&group: &u32| std::mem::replace(&mut by_group[group as usize], 1) == 0;
    let units: Vec<u32> = (rows.iter().map(|&row| groups[row as usize]))
        .filter(is_new)
        .collect();
    redraw(&units, &mut by_group, stream);
    for &row in rows {
        repeats[row as usize] = by_group[groups[row as usize] as usize];
    }
}

fn whole_weights(weights: &[f32], repeats: &[u8]) -> Vec<i32> {
    let masses = || {
        weights
            .iter()
            .zip(repeats)
            .map(|(&weight, &repeats)| f64::from(weight) * f64::from(repeats))
    };
    let scale = FULL_SCALE / masses().sum::<f64>();
    masses().map(|mass| (mass * scale).ceil() as i32).collect()
}
