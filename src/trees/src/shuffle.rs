//! Looks up the leaf values of a small tree by shuffling bytes, 32 rows at a time.

use fearless_simd::Level;

/// With more leaves, a load for each row is faster.
const MAX_LEAVES: usize = 64;

/// For every sixteen leaves, each of the four bytes of their values.
pub(crate) struct Planes {
    level: Level,
    groups: [[[u8; 16]; 4]; MAX_LEAVES / 16],
    n_groups: usize,
}

impl Planes {
    /// Of the first `n_leaves` of `values`.
    #[inline(always)]
    pub fn new(level: Level, values: &[f32; 256], n_leaves: usize) -> Self {
        let n_groups = if n_leaves <= MAX_LEAVES {
            n_leaves.div_ceil(16)
        } else {
            0
        };
        let mut groups = [[[0; 16]; 4]; _];
        for (planes, values) in groups[..n_groups]
            .iter_mut()
            .zip(values.as_chunks::<16>().0)
        {
            for (leaf, value) in values.iter().enumerate() {
                for (plane, byte) in planes.iter_mut().zip(value.to_le_bytes()) {
                    plane[leaf] = byte;
                }
            }
        }
        Self {
            level,
            groups,
            n_groups,
        }
    }

    /// Adds the values at `slots` to as many of the first `sums` as it can, and returns how many.
    #[inline(always)]
    pub fn add(&self, slots: &[u8], sums: &mut [f32]) -> usize {
        #[cfg(target_arch = "x86_64")]
        if let (Some(avx2), 1..) = (self.level.as_avx2(), self.n_groups) {
            let vectors = sums.as_chunks_mut().0;
            avx2::add(
                avx2,
                &self.groups[..self.n_groups],
                slots.as_chunks().0,
                vectors,
            );
            return vectors.as_flattened().len();
        }
        let _ = (self.level, self.groups, self.n_groups, slots, sums);
        0
    }
}

// The portable interleaving crosses the halves of a vector, which triples its cost.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use bytemuck::cast;
    use std::arch::x86_64::*;

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn add(
            _avx2: Avx2,
            groups: &[[[u8; 16]; 4]],
            slots: &[[u8; 32]],
            sums: &mut [[f32; 32]],
        ) {
            // Unpacking stays within halves, so rows are dealt to the halves in fours.
            let dealt = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
            let find = |plane: [u8; 16], slots| {
                _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(plane)), slots)
            };
            for (&slots, sums) in slots.iter().zip(sums) {
                let slots = _mm256_permutevar8x32_epi32(cast(slots), dealt);
                let mut bytes = [slots; 4];
                for (bytes, &plane) in bytes.iter_mut().zip(&groups[0]) {
                    *bytes = find(plane, slots);
                }
                for (group, planes) in groups.iter().enumerate().skip(1) {
                    let is_later = _mm256_cmpgt_epi8(slots, _mm256_set1_epi8(16 * group as i8 - 1));
                    for (bytes, &plane) in bytes.iter_mut().zip(planes) {
                        *bytes = _mm256_blendv_epi8(*bytes, find(plane, slots), is_later);
                    }
                }
                let [a, b, c, d] = bytes;
                let low = [_mm256_unpacklo_epi8(a, b), _mm256_unpacklo_epi8(c, d)];
                let high = [_mm256_unpackhi_epi8(a, b), _mm256_unpackhi_epi8(c, d)];
                let values = [
                    _mm256_unpacklo_epi16(low[0], low[1]),
                    _mm256_unpackhi_epi16(low[0], low[1]),
                    _mm256_unpacklo_epi16(high[0], high[1]),
                    _mm256_unpackhi_epi16(high[0], high[1]),
                ];
                for (sums, values) in sums.as_chunks_mut::<8>().0.iter_mut().zip(values) {
                    *sums = cast(_mm256_add_ps(cast(*sums), _mm256_castsi256_ps(values)));
                }
            }
        }
    );
}
