//! Nearest-neighbour matching on one score. Rows with equal scores form a pool, and share alike.

use groves_runtime::Control;

use crate::error::Error;

/// Rising scores, and the number of rows that have each.
#[derive(Clone, Copy)]
pub struct Pools<'a> {
    pub scores: &'a [f64],
    pub sizes: &'a [f64],
}

pub struct Matching {
    /// Matches per row.
    pub ratio: usize,
    /// The greatest distance of a match.
    pub caliper: f64,
    pub replaces: bool,
    /// Distances closer than this are tied.
    pub resolution: f64,
}

/// Each row of the seeking pool takes `amount` rows of the offered one.
#[derive(Debug, PartialEq)]
pub struct Link {
    pub seeker: usize,
    pub offer: usize,
    pub amount: f64,
}

/// Less of a row than this is rounding.
const DUST: f64 = 1e-9;

/// Finds the next pool that is not used up, by a union-find over positions from 1.
struct Skips(Vec<usize>);

impl Skips {
    fn find(&mut self, mut position: usize) -> usize {
        while self.0[position] != position {
            self.0[position] = self.0[self.0[position]];
            position = self.0[position];
        }
        position
    }
}

struct Supply<'a> {
    scores: &'a [f64],
    left: Vec<f64>,
    down: Skips,
    up: Skips,
}

impl Matching {
    /// Without replacement the highest scores choose first, as they have the fewest neighbours,
    /// and every row gets one match before any gets another.
    pub fn link(
        &self,
        seekers: Pools,
        offers: Pools,
        control: &Control,
    ) -> Result<Vec<Link>, Error> {
        let is_valid =
            |pools: Pools| pools.scores.len() == pools.sizes.len() && pools.scores.is_sorted();
        if !is_valid(seekers) || !is_valid(offers) {
            return Err(Error::Invalid("the pools to match are malformed"));
        }
        let positions = || Skips((0..offers.scores.len() + 2).collect());
        let mut supply = Supply {
            scores: offers.scores,
            left: offers.sizes.to_vec(),
            down: positions(),
            up: positions(),
        };
        let mut links = Vec::new();
        for _ in 0..if self.replaces { 1 } else { self.ratio } {
            for seeker in (0..seekers.scores.len()).rev() {
                control.check()?;
                self.serve(seeker, seekers, &mut supply, &mut links);
            }
        }
        Ok(links)
    }

    fn serve(&self, seeker: usize, seekers: Pools, supply: &mut Supply, links: &mut Vec<Link>) {
        let (score, n_pools) = (seekers.scores[seeker], supply.scores.len());
        let (mut need, n_sharing) = match self.replaces {
            true => (self.ratio as f64, 1.0),
            false => (seekers.sizes[seeker], seekers.sizes[seeker]),
        };
        let mut below = supply.scores.partition_point(|&other| other < score);
        let mut above = below + 1;
        while need > DUST {
            (below, above) = (supply.down.find(below), supply.up.find(above));
            let distance = |position: usize| match (1..=n_pools).contains(&position) {
                true => (supply.scores[position - 1] - score).abs(),
                false => f64::INFINITY,
            };
            let nearest = distance(below).min(distance(above));
            if nearest.is_infinite() || nearest > self.caliper + self.resolution {
                return;
            }
            let tied = [below, above].map(|position| {
                (distance(position) <= nearest + self.resolution).then(|| position - 1)
            });
            let available: f64 = tied.iter().flatten().map(|&pool| supply.left[pool]).sum();
            let share = (need / available).min(1.0);
            for &offer in tied.iter().flatten() {
                let taken = share * supply.left[offer];
                let amount = taken / n_sharing;
                links.push(Link {
                    seeker,
                    offer,
                    amount,
                });
                if !self.replaces {
                    supply.take(offer, taken);
                }
            }
            need -= share * available;
            below -= usize::from(tied[0].is_some());
            above += usize::from(tied[1].is_some());
        }
    }
}

impl Supply<'_> {
    fn take(&mut self, pool: usize, amount: f64) {
        self.left[pool] -= amount;
        if self.left[pool] < DUST {
            (self.down.0[pool + 1], self.up.0[pool + 1]) = (pool, pool + 2);
        }
    }
}
