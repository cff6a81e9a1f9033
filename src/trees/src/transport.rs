//! Tables and groves as bytes, for another process that runs the same version.

use crate::binning::Binning;
use crate::error::{Error, require};
use crate::table::Table;
use crate::tree::Grove;

const DAMAGED_TABLE: &str = "the table cannot be decoded";

impl Grove {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_vec(self).expect("every sequence has a known length")
    }

    /// Whatever uses the grove checks it against its table.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        match postcard::take_from_bytes(bytes) {
            Ok((grove, [])) => Ok(grove),
            _ => Err(Error::Invalid("the trees cannot be decoded")),
        }
    }
}

impl Table {
    /// The features from `first` on: the row count and their binnings, then each one's bins.
    pub fn to_bytes(&self, first: usize) -> Vec<u8> {
        let (n_rows, binnings) = (self.n_rows(), &self.binnings()[first..]);
        let mut bytes =
            postcard::to_vec(&(n_rows, binnings)).expect("every sequence has a known length");
        bytes.reserve_exact(n_rows * row_bytes(binnings));
        for feature in first..self.n_features() {
            match self.bins().wide(feature) {
                Some(codes) => bytes.extend(codes.iter().flat_map(|code| code.to_le_bytes())),
                None => bytes.extend(&self.bins().narrow(feature)[..n_rows]),
            }
        }
        bytes
    }

    /// The features in `bytes`, after those of `base`.
    pub fn from_bytes(bytes: &[u8], base: Option<&Self>) -> Result<Self, Error> {
        let ((n_rows, binnings), mut rest): ((u32, Vec<Binning>), _) =
            postcard::take_from_bytes(bytes).map_err(|_| Error::Invalid(DAMAGED_TABLE))?;
        let n_rows = n_rows as usize;
        binnings.iter().try_for_each(Binning::validate)?;
        require(
            n_rows.checked_mul(row_bytes(&binnings)) == Some(rest.len())
                && base.is_none_or(|base| base.n_rows() == n_rows),
            DAMAGED_TABLE,
        )?;
        let mut table = base.cloned().unwrap_or_else(|| Self::new(n_rows));
        for ((narrow, wide), binning) in table.add_features(&binnings).zip(&binnings) {
            let column;
            (column, rest) = rest.split_at(n_rows * bin_bytes(binning));
            let highest = if binning.is_wide() {
                for (code, pair) in wide.iter_mut().zip(column.as_chunks().0) {
                    *code = u16::from_le_bytes(*pair);
                }
                wide.iter().copied().max()
            } else {
                narrow[..n_rows].copy_from_slice(column);
                column.iter().copied().max().map(u16::from)
            };
            require(
                highest.is_none_or(|bin| usize::from(bin) < binning.n_bins()),
                "a bin is out of range",
            )?;
        }
        Ok(table)
    }
}

fn bin_bytes(binning: &Binning) -> usize {
    1 + usize::from(binning.is_wide())
}

fn row_bytes(binnings: &[Binning]) -> usize {
    binnings.iter().map(bin_bytes).sum()
}
