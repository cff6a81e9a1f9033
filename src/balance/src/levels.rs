//! The indicators of rare levels, held as each row's level.

/// As `groves.data.term_matrix.TermMatrix` holds them.
#[derive(Clone, Copy, Default)]
pub struct Levels<'a> {
    /// For each category, each row's level, or `len()` if it has none of these.
    pub codes: &'a [&'a [u32]],
    /// For each level, its category and its indicator's value where that is not zero.
    pub owners: &'a [usize],
    pub heights: &'a [f64],
}

impl Levels<'_> {
    pub(crate) fn len(&self) -> usize {
        self.heights.len()
    }

    pub(crate) fn is_valid(&self, n_rows: usize) -> bool {
        let fits = |codes: &&[u32]| {
            codes.len() == n_rows && codes.iter().all(|&code| code as usize <= self.len())
        };
        self.owners.len() == self.len()
            && self.owners.iter().all(|&owner| owner < self.codes.len())
            && self.codes.iter().all(fits)
    }

    /// Each indicator's product with `weights`.
    pub(crate) fn sums(&self, weights: &[f64]) -> impl Iterator<Item = f64> {
        let mut sums = vec![0.0; self.len() + 1];
        for codes in self.codes {
            (codes.iter().zip(weights)).for_each(|(&code, weight)| sums[code as usize] += weight);
        }
        (sums.into_iter().zip(self.heights)).map(|(sum, height)| sum * height)
    }

    /// Adds the indicators, each times its factor.
    pub(crate) fn add_combination(&self, factors: &[f64], sums: &mut [f64]) {
        let products = (factors.iter().zip(self.heights)).map(|(factor, height)| factor * height);
        let effects: Vec<f64> = products.chain([0.0]).collect();
        for codes in self.codes {
            (sums.iter_mut().zip(*codes)).for_each(|(sum, &code)| *sum += effects[code as usize]);
        }
    }

    /// An indicator, as a function of the row.
    pub(crate) fn column(&self, level: usize) -> impl Fn(usize) -> f64 {
        let (codes, height) = (self.codes[self.owners[level]], self.heights[level]);
        move |row| {
            if codes[row] as usize == level {
                height
            } else {
                0.0
            }
        }
    }
}
