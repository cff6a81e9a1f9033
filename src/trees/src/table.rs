//! A binned table, stored by column.

use groves_runtime::Control;
use rayon::prelude::*;
use std::ops::Range;

use crate::binning::{Binning, Column};
use crate::error::{Error, require};

/// Rows that routing handles at once. Columns are padded to a multiple of it.
pub(crate) const ROW_BLOCK: usize = 256;
const CACHE_LINE: usize = 64;
/// Doubles that stay in the second-level cache.
const CACHED_CELLS: usize = 1 << 15;

#[derive(Clone, Debug, Default)]
pub struct Table {
    n_rows: usize,
    binnings: Vec<Binning>,
    bins: Bins,
}

/// The bins alone, which is all that routing needs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bins {
    n_rows: usize,
    stride: usize,
    /// One column per feature; that of a wide feature is all zeros.
    narrow: Vec<u8>,
    /// One column per feature; empty unless the feature is wide.
    wide: Vec<Vec<u16>>,
}

impl Bins {
    fn new(n_rows: usize) -> Self {
        // The extra line keeps columns from sharing cache sets when n_rows is a power of two.
        let stride = n_rows.next_multiple_of(ROW_BLOCK) + CACHE_LINE;
        Self {
            n_rows,
            stride,
            ..Self::default()
        }
    }

    /// Bins those `rows` of `columns` on this thread.
    pub fn encode(
        binnings: &[Binning],
        columns: &[Column],
        rows: Range<usize>,
    ) -> Result<Self, Error> {
        let (first, n_rows) = (rows.start, rows.len());
        let mut bins = Self::new(n_rows);
        let mut outputs: Vec<_> = bins.add_columns(binnings).collect();
        // A few rows at a time, so that the lines of a row-major matrix are read only once.
        let step = (CACHED_CELLS / columns.len()).max(ROW_BLOCK);
        for start in (0..n_rows).step_by(step) {
            let rows = first + start..first + n_rows.min(start + step);
            for (((narrow, wide), binning), column) in outputs.iter_mut().zip(binnings).zip(columns)
            {
                let wide = wide.get_mut(start..).unwrap_or_default();
                binning.apply(&column.rows(rows.clone()), &mut narrow[start..], wide)?;
            }
        }
        drop(outputs);
        Ok(bins)
    }

    fn add_columns(
        &mut self,
        binnings: &[Binning],
    ) -> impl Iterator<Item = (&mut [u8], &mut Vec<u16>)> + use<'_> {
        let first = self.wide.len();
        self.narrow
            .resize((first + binnings.len()) * self.stride, 0);
        let wide_rows = |binning: &Binning| if binning.is_wide() { self.n_rows } else { 0 };
        self.wide
            .extend(binnings.iter().map(|binning| vec![0; wide_rows(binning)]));
        self.narrow
            .chunks_mut(self.stride)
            .zip(&mut self.wide)
            .skip(first)
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// A feature's one-byte bins, padded past the last row.
    #[inline]
    pub fn narrow(&self, feature: usize) -> &[u8] {
        &self.narrow[feature * self.stride..][..self.stride]
    }

    #[inline]
    pub fn wide(&self, feature: usize) -> Option<&[u16]> {
        Some(&self.wide[feature][..]).filter(|codes| !codes.is_empty())
    }

    #[inline]
    pub fn narrow_at(&self, feature: usize, row: usize) -> u8 {
        self.narrow[feature * self.stride + row]
    }

    #[inline]
    pub fn at(&self, feature: usize, row: usize) -> usize {
        self.wide(feature).map_or_else(
            || self.narrow_at(feature, row).into(),
            |codes| codes[row].into(),
        )
    }
}

impl Table {
    pub fn new(n_rows: usize) -> Self {
        Self {
            n_rows,
            binnings: Vec::new(),
            bins: Bins::new(n_rows),
        }
    }

    /// A table of no rows, to bin others like.
    pub fn empty(binnings: &[Binning]) -> Self {
        let mut table = Self::new(0);
        table.add_features(binnings).for_each(drop);
        table
    }

    /// The new features' one-byte and two-byte columns, for the caller to fill.
    pub(crate) fn add_features(
        &mut self,
        binnings: &[Binning],
    ) -> impl Iterator<Item = (&mut [u8], &mut Vec<u16>)> + use<'_> {
        self.binnings.extend_from_slice(binnings);
        self.bins.add_columns(binnings)
    }

    /// Adds features. Callers push a few at a time, so that no float copy of the table exists.
    ///
    /// With `reference`, features reuse the binnings at their positions in it.
    pub fn push(
        &mut self,
        columns: &[Column],
        reference: Option<&[Binning]>,
        control: &Control,
    ) -> Result<(), Error> {
        require(
            columns.iter().all(|column| column.n_rows() == self.n_rows),
            "columns differ in length",
        )?;
        let binnings: Vec<Binning> = match reference {
            Some(reference) => (reference
                .get(self.n_features()..self.n_features() + columns.len()))
            .ok_or(Error::Invalid(
                "the table has more columns than its reference",
            ))?
            .to_vec(),
            None => (columns.par_iter())
                .map(|column| control.check().map(|()| Binning::fit(column)))
                .collect::<Result<_, _>>()?,
        };
        let outputs: Vec<_> = self.add_features(&binnings).collect();
        (outputs, &binnings, columns).into_par_iter().try_for_each(
            |((narrow, wide), binning, column)| {
                control.check()?;
                binning.apply(column, narrow, wide)
            },
        )
    }

    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    pub fn n_features(&self) -> usize {
        self.binnings.len()
    }

    pub fn binnings(&self) -> &[Binning] {
        &self.binnings
    }

    pub(crate) fn bins(&self) -> &Bins {
        &self.bins
    }

    /// The table of the given rows, with the same binnings.
    pub fn take(&self, rows: &[u32]) -> Result<Self, Error> {
        require(
            rows.iter().all(|&row| (row as usize) < self.n_rows),
            "a row is out of range",
        )?;
        let mut bins = Bins::new(rows.len());
        for (feature, (narrow, wide)) in bins.add_columns(&self.binnings).enumerate() {
            match self.bins.wide(feature) {
                Some(codes) => gather(codes, rows, wide),
                None => gather(self.bins.narrow(feature), rows, narrow),
            }
        }
        Ok(Self {
            n_rows: rows.len(),
            binnings: self.binnings.clone(),
            bins,
        })
    }

    /// The table of the given features.
    pub fn select(&self, features: &[usize]) -> Result<Self, Error> {
        self.require_features(features)?;
        let mut table = Self::new(self.n_rows);
        for &feature in features {
            table.binnings.push(self.binnings[feature].clone());
            table.bins.narrow.extend(self.bins.narrow(feature));
            table.bins.wide.push(self.bins.wide[feature].clone());
        }
        Ok(table)
    }

    /// A copy in which each row has its donor's values of `features`.
    pub fn shuffle(&self, features: &[usize], donors: &[u32]) -> Result<Self, Error> {
        self.require_features(features)?;
        require(
            donors.len() == self.n_rows && donors.iter().all(|&row| (row as usize) < self.n_rows),
            "each row needs a donor",
        )?;
        let mut table = self.clone();
        for &feature in features {
            let narrow = &mut table.bins.narrow[feature * self.bins.stride..];
            match self.bins.wide(feature) {
                Some(codes) => gather(codes, donors, &mut table.bins.wide[feature]),
                None => gather(self.bins.narrow(feature), donors, narrow),
            }
        }
        Ok(table)
    }

    fn require_features(&self, features: &[usize]) -> Result<(), Error> {
        require(
            features.iter().all(|&feature| feature < self.n_features()),
            "a feature is out of range",
        )
    }
}

fn gather<T: Copy>(source: &[T], rows: &[u32], output: &mut [T]) {
    for (value, &row) in output.iter_mut().zip(rows) {
        *value = source[row as usize];
    }
}
