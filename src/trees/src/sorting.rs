//! Sorts the keys of a column's values.

const DIGIT_BITS: u32 = 11;
const N_DIGITS: usize = 3;
/// Fewer keys do not repay the tables of counts, and more would double a large buffer.
const RADIX_LENGTHS: std::ops::Range<usize> = 2048..1 << 19;

/// Comparisons take time in proportion to the logarithm of the distinct keys alone.
fn has_many_ties(keys: &[i64]) -> bool {
    let mut sample: [i64; 64] = std::array::from_fn(|index| keys[index * (keys.len() / 64)]);
    sample.sort_unstable();
    sample.array_windows().filter(|[a, b]| a == b).count() >= 4
}

/// A radix sort on the leading bits of the keys' range, which leaves few keys to be compared.
pub(crate) fn sort(keys: &mut Vec<i64>) {
    if !RADIX_LENGTHS.contains(&keys.len()) || has_many_ties(keys) {
        return keys.sort_unstable();
    }
    let widen = |(low, high): (i64, i64), &key: &i64| (low.min(key), high.max(key));
    let (low, high) = keys.iter().fold((i64::MAX, i64::MIN), widen);
    let range_bits = u64::BITS - high.abs_diff(low).leading_zeros();
    let shift = range_bits.saturating_sub(N_DIGITS as u32 * DIGIT_BITS);
    let head = |key: i64| key.wrapping_sub(low) as u64 >> shift;
    let digit = |key: i64, place: usize| {
        (head(key) >> (place as u32 * DIGIT_BITS)) as usize % (1 << DIGIT_BITS)
    };

    let mut counts = [[0_u32; 1 << DIGIT_BITS]; N_DIGITS];
    for &key in keys.iter() {
        for (place, counts) in counts.iter_mut().enumerate() {
            counts[digit(key, place)] += 1;
        }
    }
    let mut sorted = vec![0; keys.len()];
    for (place, starts) in counts.iter_mut().enumerate() {
        if starts[digit(keys[0], place)] as usize == keys.len() {
            continue;
        }
        let mut total = 0;
        for start in starts.iter_mut() {
            (*start, total) = (total, total + *start);
        }
        for &key in keys.iter() {
            let start = &mut starts[digit(key, place)];
            sorted[*start as usize] = key;
            *start += 1;
        }
        std::mem::swap(keys, &mut sorted);
    }
    let mut done = 0;
    while let Some(offset) = keys[done..].array_windows().position(|[a, b]| a > b) {
        let (before, after) = keys.split_at(done + offset);
        let is_tied = |key: &&i64| head(**key) == head(after[0]);
        let start = before.len() - before.iter().rev().take_while(is_tied).count();
        done = before.len() + after.iter().take_while(is_tied).count();
        keys[start..done].sort_unstable();
    }
}

#[cfg(test)]
mod tests {
    use groves_runtime::Stream;

    #[test]
    fn keys_are_sorted_whatever_their_range_and_ties() {
        let mut stream = Stream::new(0, &[]);
        for shift in [0, 1, 20, 31, 40, 50, 60] {
            // An outlier leaves the other keys the same leading bits.
            for outlier in [0, i64::MIN, i64::MAX] {
                let mut keys: Vec<_> = (0..5000)
                    .map(|_| stream.next_u64() as i64 >> shift)
                    .collect();
                keys[17] = outlier;
                let mut expected = keys.clone();
                expected.sort_unstable();
                super::sort(&mut keys);
                assert_eq!(keys, expected);
            }
        }
    }
}
