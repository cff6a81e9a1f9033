//! Splits a list of rows in two, keeping their order and without a branch per row.

use fearless_simd::{mask32x16, prelude::*, u8x16, u32x16};

use crate::table::Bins;
use crate::tree::Test;

/// Moves the rows that `test` sends left to the front, and returns how many they are.
#[inline(always)]
pub(crate) fn partition<S: Simd>(
    simd: S,
    rows: &mut [u32],
    scratch: &mut [u32],
    bins: &Bins,
    feature: usize,
    test: &Test,
) -> usize {
    match *test {
        Test::Threshold { shift, limit } => {
            let column = bins.narrow(feature);
            partition_by(simd, rows, scratch, |row| column[row], shift, limit)
        }
        Test::Levels(ref set) => {
            let side = |code: usize| set[code / 8] >> (code % 8) & 1;
            let narrow = bins.narrow(feature);
            match bins.wide(feature) {
                Some(wide) => partition_by(simd, rows, scratch, |row| side(wide[row].into()), 0, 0),
                None => partition_by(simd, rows, scratch, |row| side(narrow[row].into()), 0, 0),
            }
        }
    }
}

/// As [`partition`], where a row goes right if `key - shift > limit`, wrapping.
#[inline(always)]
pub(crate) fn partition_by<S: Simd>(
    simd: S,
    rows: &mut [u32],
    scratch: &mut [u32],
    key: impl Fn(usize) -> u8,
    shift: u8,
    limit: u8,
) -> usize {
    let n_vectorised = rows.len() / 16 * 16;
    let mut n_right = 0;
    for index in (0..n_vectorised).step_by(16) {
        let chunk = &rows[index..index + 16];
        let mut keys = [0; 16];
        for (slot, &row) in keys.iter_mut().zip(chunk) {
            *slot = key(row as usize);
        }
        let keys = u8x16::load_array(simd, keys);
        let bits = (keys - shift).simd_gt(limit).to_bitmask();
        let (chunk, right) = (
            u32x16::from_slice(simd, chunk),
            mask32x16::from_bitmask(simd, bits),
        );
        chunk
            .compress(!right)
            .store_slice(&mut rows[index - n_right..][..16]);
        chunk
            .compress(right)
            .store_slice(&mut scratch[n_right..][..16]);
        n_right += bits.count_ones() as usize;
    }
    for index in n_vectorised..rows.len() {
        let row = rows[index];
        rows[index - n_right] = row;
        scratch[n_right] = row;
        n_right += usize::from(key(row as usize).wrapping_sub(shift) > limit);
    }
    let n_left = rows.len() - n_right;
    rows[n_left..].copy_from_slice(&scratch[..n_right]);
    n_left
}
