//! One bag's way through the grid of tree sizes (layers) and tree counts.

use groves_runtime::{Cancelled, Control, Stream};

use crate::backfit::{Backfit, Fit};
use crate::error::{Error, require};
use crate::grower::{Grower, Shape, Style};
use crate::problem::Problem;
use crate::sample::Sample;
use crate::tree::Grove;

/// Where a cell's grove starts, and when the bootstrap is redrawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// From empty trees; one bootstrap per bag.
    Classical,
    /// From the previous layer; a new bootstrap per cell.
    Layered,
    /// From the better of the previous layer and the previous tree count; one bootstrap per bag.
    Dynamic,
    /// As `Dynamic`, with a new bootstrap per cell.
    Randomized,
}

#[derive(Clone, Debug)]
pub struct Bag {
    pub seed: u64,
    pub index: u64,
    pub mode: Mode,
    pub style: Style,
    pub max_sweeps: usize,
    /// Without it, every sample is all rows once.
    pub bootstrap: bool,
    /// Rows that no sample of this bag may draw.
    pub held_out: Vec<u32>,
    /// Increasing.
    pub tree_counts: Vec<usize>,
    /// α for each layer.
    pub leaf_fractions: Vec<f64>,
    /// To resume: how many layers came before, and the last one's grove for each tree count.
    pub first_layer: usize,
    pub start: Vec<Grove>,
}

impl Bag {
    /// The last layer's grove for each tree count. Progress advances once per layer.
    pub fn train(&self, problem: &Problem, control: &Control) -> Result<Vec<Grove>, Error> {
        self.validate(problem)?;
        let mut grower = Grower::new(problem, control);
        let mut previous: Vec<Option<Grove>> = self.start.iter().cloned().map(Some).collect();
        previous.resize(self.tree_counts.len(), None);
        for (index, &leaf_fraction) in (self.first_layer..).zip(&self.leaf_fractions) {
            self.train_layer(problem, &mut grower, index, leaf_fraction, &mut previous)?;
            control.advance();
        }
        Ok(previous.into_iter().flatten().collect())
    }

    /// Replaces each of `cells`, the previous layer, with this layer's grove.
    fn train_layer(
        &self,
        problem: &Problem,
        grower: &mut Grower,
        index: usize,
        leaf_fraction: f64,
        cells: &mut [Option<Grove>],
    ) -> Result<(), Cancelled> {
        let shape = Shape {
            leaf_fraction,
            style: self.style,
        };
        for (position, &n_trees) in self.tree_counts.iter().enumerate() {
            let mut stream = Stream::new(self.seed, &[self.index, index as u64, n_trees as u64]);
            let sample = &self.sample(problem, &mut stream);
            let backfit = Backfit {
                problem,
                sample,
                n_trees,
                shape,
                max_sweeps: self.max_sweeps,
            };
            let smaller_trees = cells[position]
                .take()
                .filter(|_| self.mode != Mode::Classical);
            let fewer_trees = match self.mode {
                Mode::Dynamic | Mode::Randomized if position > 0 => cells[position - 1].clone(),
                _ => None,
            };
            let mut run = |start| backfit.run(start, grower, &mut stream);
            let fit = match (smaller_trees, fewer_trees) {
                (None, None) => run(Grove::default())?,
                (Some(start), None) | (None, Some(start)) => run(start)?,
                (Some(first), Some(second)) => {
                    let (first, second) = (run(first)?, run(second)?);
                    let errors = |fit: &Fit| sample.errors(problem, &fit.residuals);
                    if errors(&second) < errors(&first) {
                        second
                    } else {
                        first
                    }
                }
            };
            cells[position] = Some(fit.grove);
        }
        Ok(())
    }

    fn sample(&self, problem: &Problem, cell_stream: &mut Stream) -> Sample {
        let mut bag_stream = Stream::new(self.seed, &[self.index]);
        let stream = match self.mode {
            Mode::Classical | Mode::Dynamic => &mut bag_stream,
            Mode::Layered | Mode::Randomized => cell_stream,
        };
        Sample::draw(problem, &self.held_out, self.bootstrap.then_some(stream))
    }

    fn validate(&self, problem: &Problem) -> Result<(), Error> {
        let n_rows = problem.target.len();
        let in_range = self.held_out.iter().all(|&row| (row as usize) < n_rows);
        require(
            in_range && self.held_out.len() < n_rows,
            "held-out rows must leave a row to train on",
        )?;
        let increasing = self.tree_counts.is_sorted_by(|a, b| a < b);
        require(
            increasing && self.tree_counts.first() > Some(&0),
            "tree counts must be positive and increasing",
        )?;
        let in_range = self
            .leaf_fractions
            .iter()
            .all(|fraction| (0.0..=1.0).contains(fraction));
        require(
            in_range && self.style.shrinkage >= 0.0,
            "a leaf fraction or the shrinkage is out of range",
        )?;
        let fits = self
            .start
            .iter()
            .zip(&self.tree_counts)
            .all(|(grove, &count)| grove.trees.len() <= count);
        require(fits, "a starting grove has too many trees")?;
        self.start
            .iter()
            .try_for_each(|grove| grove.validate(problem.table.binnings()))
    }
}
