//! Adds rows to histograms: the loop in which training spends its time.
//!
//! A node's rows are scattered over the table. A batch of them is first gathered, by a short loop
//! whose cache misses overlap, and then added eight features at a time from consecutive memory.
//! `add_columns` instead reads a few features where they lie.

use rayon::prelude::*;
use std::array;

use crate::histogram::{FeatureHistogram, Layout, Sums};
use crate::table::{Bins, Table};

/// Features filled in one pass. Their histograms take half of a 32 KiB first-level cache.
const WORD_FEATURES: usize = 8;
/// A panel's row fills a cache line, and its histograms stay in the second-level cache.
const PANEL_WORDS: usize = 8;
const PANEL_FEATURES: usize = PANEL_WORDS * WORD_FEATURES;
const BATCH_ROWS: usize = 2048;
/// Columns read in one pass over a node's rows.
pub(crate) const COLUMN_GROUP: usize = 4;
const PREFETCH_ROWS: usize = 24;
/// The extra line keeps a row's words out of each other's cache sets.
const BATCH_STRIDE: usize = BATCH_ROWS + 8;

/// The histogram positions of one row in eight features.
type Word = [u8; WORD_FEATURES];

/// The table by row, in panels of up to 64 features.
pub(crate) struct RowMajor {
    panels: Vec<Vec<Word>>,
}

/// One thread's gathered rows.
pub(crate) struct Batch {
    words: Box<[[Word; BATCH_STRIDE]]>,
    sums: Box<[Sums]>,
}

impl Batch {
    pub fn new() -> Self {
        Self {
            words: vec![[Word::default(); BATCH_STRIDE]; PANEL_WORDS].into(),
            sums: vec![Sums::default(); BATCH_ROWS].into(),
        }
    }

    fn gather<const WORDS: usize>(&mut self, panel: &[Word], rows: &[u32], row_sums: &[Sums]) {
        let (panel, words) = (panel.as_chunks::<WORDS>().0, &mut self.words[..WORDS]);
        for ((index, sums), &row) in (0..BATCH_ROWS).zip(&mut self.sums).zip(rows) {
            if let Some(&later) = rows.get(index + PREFETCH_ROWS) {
                prefetch(&panel[later as usize][0]);
                prefetch(&panel[later as usize][WORDS - 1]);
                prefetch(&row_sums[later as usize]);
            }
            *sums = row_sums[row as usize];
            for (words, &word) in words.iter_mut().zip(&panel[row as usize]) {
                words[index] = word;
            }
        }
    }
}

#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, which reads nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

/// Picks the instance of a function for a constant from 1 to 8, whose loops are then unrolled.
macro_rules! unrolled {
    ($($function:ident)::+, $count:expr) => {
        match $count {
            1 => $($function)::+::<1>,
            2 => $($function)::+::<2>,
            3 => $($function)::+::<3>,
            4 => $($function)::+::<4>,
            5 => $($function)::+::<5>,
            6 => $($function)::+::<6>,
            7 => $($function)::+::<7>,
            _ => $($function)::+::<8>,
        }
    };
}

impl RowMajor {
    pub fn new(table: &Table, layouts: &[Layout]) -> Self {
        let panels = layouts
            .chunks(PANEL_FEATURES)
            .zip((0..).step_by(PANEL_FEATURES));
        Self {
            panels: panels
                .map(|(layouts, first)| transpose(table, layouts, first))
                .collect(),
        }
    }

    // Kept out of the vectorised callers: scalar additions beat gathers and scatters here.
    #[inline(never)]
    pub fn accumulate(
        &self,
        histogram: &mut [FeatureHistogram],
        rows: &[u32],
        row_sums: &[Sums],
        batch: &mut Batch,
    ) {
        for (features, panel) in histogram.chunks_mut(PANEL_FEATURES).zip(&self.panels) {
            if features.len() <= WORD_FEATURES {
                unrolled!(add_rows, features.len())(features, panel, rows, row_sums);
                continue;
            }
            let gather = unrolled!(Batch::gather, features.len().div_ceil(WORD_FEATURES));
            for rows in rows.chunks(BATCH_ROWS) {
                gather(batch, panel, rows, row_sums);
                for (features, words) in features.chunks_mut(WORD_FEATURES).zip(&batch.words) {
                    unrolled!(add_words, features.len())(
                        features,
                        &words[..rows.len()],
                        &batch.sums,
                    );
                }
            }
        }
    }
}

fn add_words<const WIDTH: usize>(features: &mut [FeatureHistogram], words: &[Word], sums: &[Sums]) {
    let features = &mut features[..WIDTH];
    for (&word, &sums) in words.iter().zip(sums) {
        add_word(features, word, sums);
    }
}

/// A panel of one word is read once, so gathering it first would gain nothing.
fn add_rows<const WIDTH: usize>(
    features: &mut [FeatureHistogram],
    words: &[Word],
    rows: &[u32],
    row_sums: &[Sums],
) {
    let (features, row_sums) = (&mut features[..WIDTH], &row_sums[..words.len()]);
    let later = rows.get(PREFETCH_ROWS..).unwrap_or_default();
    for (&row, &later) in rows.iter().zip(later) {
        prefetch(&words[later as usize]);
        prefetch(&row_sums[later as usize]);
        add_word(features, words[row as usize], row_sums[row as usize]);
    }
    for &row in &rows[later.len()..] {
        add_word(features, words[row as usize], row_sums[row as usize]);
    }
}

#[inline(always)]
fn add_word(features: &mut [FeatureHistogram], word: Word, sums: Sums) {
    // Shifts leave the load ports to the histograms.
    let mut positions = u64::from_le_bytes(word);
    for feature in features {
        feature.add(positions as u8, sums);
        positions >>= 8;
    }
}

/// Reads `rows` straight from the columns of up to [`COLUMN_GROUP`] `features`. `add` gets a
/// feature's index among them, the row's position by that feature's `positions`, and its sums.
#[inline(always)]
pub(crate) fn add_columns<'a>(
    bins: &Bins,
    features: &[usize],
    positions: impl Fn(usize) -> &'a [u8; 256],
    rows: &[u32],
    row_sums: &[Sums],
    add: impl FnMut(usize, u8, Sums),
) {
    let column = |index: usize| (bins.narrow(features[index]), positions(features[index]));
    match features.len() {
        1 => add_group::<1>(array::from_fn(column), rows, row_sums, add),
        2 => add_group::<2>(array::from_fn(column), rows, row_sums, add),
        3 => add_group::<3>(array::from_fn(column), rows, row_sums, add),
        _ => add_group::<COLUMN_GROUP>(array::from_fn(column), rows, row_sums, add),
    }
}

#[inline(never)]
fn add_group<const N: usize>(
    columns: [(&[u8], &[u8; 256]); N],
    rows: &[u32],
    row_sums: &[Sums],
    mut add: impl FnMut(usize, u8, Sums),
) {
    let bins: [&[u8]; N] = array::from_fn(|index| &columns[index].0[..row_sums.len()]);
    for row in rows.iter().map(|&row| row as usize) {
        let sums = row_sums[row];
        for (index, bins) in bins.iter().enumerate() {
            add(index, columns[index].1[usize::from(bins[row])], sums);
        }
    }
}

fn transpose(table: &Table, layouts: &[Layout], first_feature: usize) -> Vec<Word> {
    const TILE_ROWS: usize = 512;
    let n_words = layouts.len().div_ceil(WORD_FEATURES);
    let mut panel = vec![Word::default(); table.n_rows() * n_words];
    let tiles = panel.par_chunks_mut(TILE_ROWS * n_words).enumerate();
    tiles.for_each(|(tile, words)| {
        for (feature, layout) in layouts.iter().enumerate() {
            let positions = layout.positions();
            let bins = &table.bins().narrow(first_feature + feature)[tile * TILE_ROWS..];
            let rows = words
                .as_flattened_mut()
                .chunks_exact_mut(n_words * WORD_FEATURES);
            for (row, &bin) in rows.zip(bins) {
                row[feature] = positions[usize::from(bin)];
            }
        }
    });
    panel
}
