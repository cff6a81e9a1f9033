//! One bag's way through the grid of tree sizes (layers) and tree counts.

use fearless_simd::dispatch;
use groves_runtime::{Cancelled, Control, Stream};

use crate::backfit::{Backfit, Update};
use crate::error::{Error, require};
use crate::grower::{Grower, Shape, Style};
use crate::loss::Loss;
use crate::problem::Problem;
use crate::route::add_tree;
use crate::sample::Sample;
use crate::tree::{Grove, Tree};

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
    /// Γ, or infinity: the most that a grove may move a class's score. Two classes share one
    /// output, the difference of their scores, which may move twice as far.
    pub max_score: f64,
    pub update: Update,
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

#[derive(Clone, Copy)]
struct Cell<'a> {
    problem: &'a Problem,
    sample: &'a Sample,
    n_trees: usize,
    shape: Shape,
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
            let smaller_trees = cells[position]
                .take()
                .filter(|_| self.mode != Mode::Classical);
            let fewer_trees = match self.mode {
                Mode::Dynamic | Mode::Randomized if position > 0 => cells[position - 1].clone(),
                _ => None,
            };
            let mut starts: Vec<Grove> = smaller_trees.into_iter().chain(fewer_trees).collect();
            starts.resize_with(starts.len().max(1), Grove::default);
            let cell = Cell {
                problem,
                sample,
                n_trees,
                shape,
            };
            cells[position] = Some(self.train_cell(cell, &starts, grower, &mut stream)?);
        }
        Ok(())
    }

    /// Fits the outputs in turn, each from the one of `starts` that leads to the least error.
    fn train_cell(
        &self,
        Cell {
            problem,
            sample,
            n_trees,
            shape,
        }: Cell,
        starts: &[Grove],
        grower: &mut Grower,
        stream: &mut Stream,
    ) -> Result<Grove, Cancelled> {
        let (target, n_outputs) = (&problem.target, problem.target.n_outputs());
        let scores_of = |index: usize, trees: &[Tree]| {
            let mut scores = vec![target.baselines[index]; problem.table.n_rows()];
            for tree in trees {
                add_tree(problem.level, tree, problem.table.bins(), 1.0, &mut scores);
            }
            scores
        };
        let mut rival_scores: Vec<Vec<f32>> = (0..n_outputs)
            .filter(|_| target.is_softmax())
            .map(|index| scores_of(index, starts[0].output(index, n_outputs)))
            .collect();
        let mut trees = Vec::with_capacity(n_trees * n_outputs);
        for index in 0..n_outputs {
            let output = &dispatch!(problem.level, _ => target.output(index, &rival_scores));
            let backfit = Backfit {
                problem,
                output,
                sample,
                n_trees,
                shape,
                max_sweeps: self.max_sweeps,
                max_score: self.max_score * if n_outputs == 1 { 2.0 } else { 1.0 },
                update: self.update,
            };
            let errors = |trees: &[Tree]| sample.errors(problem, output, &backfit.scores(trees));
            let mut best = backfit.run(starts[0].output(index, n_outputs), grower, stream)?;
            for start in &starts[1..] {
                let fit = backfit.run(start.output(index, n_outputs), grower, stream)?;
                if errors(&fit) < errors(&best) {
                    best = fit;
                }
            }
            if let Some(scores) = rival_scores.get_mut(index) {
                *scores = scores_of(index, &best);
            }
            trees.append(&mut best);
        }
        Ok(Grove {
            trees: trees.into(),
        })
    }

    /// The rows that the first cell's sample leaves out. They are every cell's in classical mode.
    pub(crate) fn out_of_bag(&self, problem: &Problem) -> Result<Vec<u32>, Error> {
        self.validate(problem)?;
        let mut stream = Stream::new(self.seed, &[self.index, 0, self.tree_counts[0] as u64]);
        Ok(self.sample(problem, &mut stream).out_of_bag)
    }

    /// The rows out of bag, and what this bag's `grove` predicts for them, output by output.
    pub fn predict_out_of_bag(
        &self,
        problem: &Problem,
        grove: &Grove,
        control: &Control,
    ) -> Result<(Vec<u32>, Vec<f32>), Error> {
        let rows = self.out_of_bag(problem)?;
        let sums = grove.predict(
            &problem.table.take(&rows)?,
            problem.target.n_outputs(),
            control,
        )?;
        Ok((rows, sums))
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
        let n_rows = problem.table.n_rows();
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
            in_range && self.style.shrinkage >= 0.0 && self.max_score > 0.0,
            "a leaf fraction, the shrinkage or the cap is out of range",
        )?;
        let is_published = problem.target.loss == Loss::Logistic && self.max_score.is_finite();
        require(
            self.update == Update::Newton || problem.target.loss == Loss::Squared || is_published,
            "gradient updates need squared loss, or logistic loss and a cap",
        )?;
        let n_outputs = problem.target.n_outputs();
        let fits = self
            .start
            .iter()
            .zip(&self.tree_counts)
            .all(|(grove, &count)| grove.trees.len() <= count * n_outputs);
        require(fits, "a starting grove has too many trees")?;
        self.start
            .iter()
            .try_for_each(|grove| grove.validate(problem.table.binnings(), n_outputs))
    }
}
