//! Random streams that depend only on a seed and a path of indices, never on scheduling.

const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// A SplitMix64 generator (Steele, Lea and Flood 2014).
#[derive(Clone, Debug)]
pub struct Stream {
    state: u64,
}

fn mix(mut value: u64) -> u64 {
    value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

impl Stream {
    /// The stream at `path` under `seed`. Hashing each index keeps neighbouring seeds apart.
    pub fn new(seed: u64, path: &[u64]) -> Self {
        let hash = |state: u64, index: &u64| mix(mix(state.wrapping_add(GOLDEN_GAMMA)) ^ index);
        let state = path.iter().fold(mix(seed), hash);
        Self { state }
    }

    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        self.state = self.state.wrapping_add(GOLDEN_GAMMA);
        mix(self.state)
    }

    /// Uniform on [0, 1).
    #[inline]
    pub fn unit(&mut self) -> f32 {
        (self.next_u64() >> 40) as f32 / (1 << 24) as f32
    }

    /// Uniform on `0..bound`, with a bias below `bound / 2^64`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.next_u64()) * bound as u128) >> 64) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn neighbouring_seeds_and_paths_share_no_stream() {
        let mut first_draws = HashSet::new();
        for seed in 0..30 {
            for bag in 0..30 {
                for layer in 0..30 {
                    assert!(first_draws.insert(Stream::new(seed, &[bag, layer]).next_u64()));
                }
            }
        }
    }

    #[test]
    fn bounded_draws_are_uniform() {
        let mut stream = Stream::new(1, &[]);
        let mut counts = [0_i32; 10];
        for _ in 0..100_000 {
            counts[stream.below(10)] += 1;
        }
        // Each count has a standard deviation of 95.
        assert!(counts.iter().all(|count| (count - 10_000).abs() < 400));
    }
}
