//! How one feature's values become bins. Bin 0 always means "missing".

use ndarray::{ArrayView1, Axis, Slice};
use serde::{Deserialize, Serialize};
use std::hint::select_unpredictable;
use std::ops::Range;

use crate::error::{Error, require};
use crate::sorting::sort;

/// Bins for present values that fit in a byte beside the missing bin.
pub(crate) const MAX_VALUE_BINS: usize = 255;
pub const MAX_LEVELS: usize = u16::MAX as usize;
const SEARCH_GROUP: usize = 8;

/// A borrowed column. Numbers mark missing values with NaN, category codes with 0.
#[derive(Clone, Debug)]
pub enum Column<'a> {
    F64(ArrayView1<'a, f64>),
    F32(ArrayView1<'a, f32>),
    Codes(ArrayView1<'a, u16>),
}

impl Column<'_> {
    pub fn n_rows(&self) -> usize {
        match self {
            Self::F64(values) => values.len(),
            Self::F32(values) => values.len(),
            Self::Codes(codes) => codes.len(),
        }
    }

    pub(crate) fn rows(&self, rows: Range<usize>) -> Column<'_> {
        let rows = Slice::from(rows);
        match self {
            Self::F64(values) => Column::F64(values.slice_axis(Axis(0), rows)),
            Self::F32(values) => Column::F32(values.slice_axis(Axis(0), rows)),
            Self::Codes(codes) => Column::Codes(codes.slice_axis(Axis(0), rows)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binning {
    /// Increasing cut points: a value's bin is one more than the number of cuts below it.
    Cuts(Vec<f64>),
    /// Categories with codes `1..=n`, each its own bin.
    Levels(u16),
}

impl Binning {
    pub fn fit(column: &Column) -> Self {
        match column {
            Column::F64(values) => Self::Cuts(choose_cuts(values.iter().copied())),
            Column::F32(values) => Self::Cuts(choose_cuts(values.iter().map(|&v| v.into()))),
            Column::Codes(codes) => Self::Levels(codes.iter().copied().max().unwrap_or(0)),
        }
    }

    /// The number of bins, the missing one included.
    pub(crate) fn n_bins(&self) -> usize {
        match self {
            Self::Cuts(cuts) => cuts.len() + 2,
            Self::Levels(n_levels) => usize::from(*n_levels) + 1,
        }
    }

    /// Whether the bins need two bytes each.
    pub(crate) fn is_wide(&self) -> bool {
        self.n_bins() > MAX_VALUE_BINS + 1
    }

    /// Whether thresholds reach every useful partition. Two categories have only one.
    pub(crate) fn is_ordered(&self) -> bool {
        !matches!(self, Self::Levels(3..))
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let Self::Cuts(cuts) = self else {
            return Ok(());
        };
        let valid = cuts.len() < MAX_VALUE_BINS && cuts.is_sorted_by(|a, b| a < b);
        require(
            valid,
            "a feature's cut points are not a short increasing list",
        )
    }

    /// Writes the column's bins to `wide` if they need two bytes, and to `bins` otherwise.
    pub(crate) fn apply(
        &self,
        column: &Column,
        bins: &mut [u8],
        wide: &mut [u16],
    ) -> Result<(), Error> {
        match (self, column) {
            (Self::Cuts(cuts), Column::F64(values)) => search_cuts(cuts, values, bins),
            (Self::Cuts(cuts), Column::F32(values)) => search_cuts(cuts, values, bins),
            (Self::Levels(n_levels), Column::Codes(codes)) => {
                let known = codes
                    .iter()
                    .map(|&code| if code > *n_levels { 0 } else { code });
                if self.is_wide() {
                    wide.iter_mut()
                        .zip(known)
                        .for_each(|(bin, code)| *bin = code);
                } else {
                    bins.iter_mut()
                        .zip(known)
                        .for_each(|(bin, code)| *bin = code as u8);
                }
            }
            _ => {
                return Err(Error::Invalid(
                    "a column changed between numbers and categories",
                ));
            }
        }
        Ok(())
    }
}

fn search_cuts<T: Copy + Into<f64>>(cuts: &[f64], values: &ArrayView1<T>, bins: &mut [u8]) {
    if values.len() < SEARCH_GROUP {
        for (bin, value) in bins
            .iter_mut()
            .zip(values.iter().map(|&value| value.into()))
        {
            *bin = cuts.partition_point(|&cut| cut < value) as u8 + u8::from(!value.is_nan());
        }
        return;
    }
    let mut padded = [i64::MAX; 256];
    for (padded, &cut) in padded.iter_mut().zip(cuts) {
        *padded = key(cut);
    }
    let range = (cuts.len() + 1).next_power_of_two();
    let (mut keys, mut rows) = ([0; 256], [0_u8; 256]);
    for (values, bins) in values
        .axis_chunks_iter(Axis(0), 256)
        .zip(bins.chunks_mut(256))
    {
        // Only the values that are present are searched for.
        let mut n_present = 0;
        for row in 0..values.len() {
            let value = values[row].into();
            (keys[n_present % 256], rows[n_present % 256]) = (key(value), row as u8);
            n_present += usize::from(!value.is_nan());
        }
        let mut ranks = [0; 256];
        let groups = ranks.as_chunks_mut().0.iter_mut().zip(keys.as_chunks().0);
        for (ranks, keys) in groups.take(n_present.div_ceil(SEARCH_GROUP)) {
            *ranks = search_group(&padded, range, keys);
        }
        bins[..values.len()].fill(0);
        for (&row, rank) in rows[..n_present].iter().zip(ranks) {
            bins[usize::from(row)] = rank as u8 + 1;
        }
    }
}

/// Binary searches in step, so that each one's wait for a cut overlaps the others'.
#[inline(always)]
fn search_group(
    cuts: &[i64; 256],
    range: usize,
    keys: &[i64; SEARCH_GROUP],
) -> [usize; SEARCH_GROUP] {
    // Invariant: a key has from `rank` to `rank + 2 * half - 1` cuts below it.
    let mut ranks = [0; SEARCH_GROUP];
    for half in [128, 64, 32, 16, 8, 4, 2, 1] {
        if half < range {
            for (rank, &key) in ranks.iter_mut().zip(keys) {
                *rank = select_unpredictable(cuts[*rank + half - 1] < key, *rank + half, *rank);
            }
        }
    }
    ranks
}

/// Flips a float's bits so that integer order is numeric order. It is its own inverse.
fn sortable(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

#[inline(always)]
fn key(value: f64) -> i64 {
    // Adding zero turns -0.0 into 0.0.
    sortable((value + 0.0).to_bits() as i64)
}

fn choose_cuts(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut keys = Vec::with_capacity(values.size_hint().0);
    keys.extend(values.filter(|v| !v.is_nan()).map(key));
    sort(&mut keys);
    let value = |key: i64| f64::from_bits(sortable(key) as u64);
    let runs = || keys.chunk_by(|a, b| a == b);

    // A value that fills a bin alone counts as one bin, however many rows it has.
    let heavy = keys.len().div_ceil(MAX_VALUE_BINS);
    let (mut values_left, mut heavy_left, mut light_rows_left) = (0, 0, 0);
    for run in runs() {
        values_left += 1;
        if run.len() >= heavy {
            heavy_left += 1
        } else {
            light_rows_left += run.len()
        }
    }

    let mut cuts = Vec::new();
    let mut rows_in_bin = 0;
    let mut rest = runs().peekable();
    while let (Some(run), Some(next)) = (rest.next(), rest.peek()) {
        values_left -= 1;
        rows_in_bin += run.len();
        if run.len() >= heavy {
            heavy_left -= 1
        } else {
            light_rows_left -= run.len()
        }
        let bins_left = MAX_VALUE_BINS - 1 - cuts.len();
        if bins_left == 0 {
            break;
        }
        let spare_bins = bins_left.saturating_sub(heavy_left);
        let full = run.len() >= heavy || rows_in_bin * spare_bins >= light_rows_left;
        // Ending a bin early, to leave a heavy value alone, must not starve the later light rows.
        let ends_early =
            next.len() >= heavy && 2 * heavy * spare_bins > light_rows_left + 2 * heavy;
        if full || ends_early || values_left <= bins_left {
            cuts.push(between(value(run[0]), value(next[0])));
            rows_in_bin = 0;
        }
    }
    cuts
}

/// A cut with `low <= cut < high`, halfway where floats allow.
fn between(low: f64, high: f64) -> f64 {
    let middle = low.max(f64::MIN).midpoint(high.min(f64::MAX));
    if low == f64::NEG_INFINITY || middle >= high {
        low
    } else if high == f64::INFINITY {
        f64::MAX
    } else {
        middle
    }
}
