//! A model: the mean of its bags' groves.

use fearless_simd::{Level, dispatch};
use groves_runtime::{Cancelled, Control};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::binning::{Binning, Column};
use crate::error::{Error, require};
use crate::route::{FEW_ROWS, add_tree, predict_row};
use crate::table::{Bins, ROW_BLOCK, Table};
use crate::tree::Grove;

/// Rows binned and routed together: enough to repay reading the trees, few enough to stay cached.
const MAX_BATCH_ROWS: usize = 8 * ROW_BLOCK;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    binnings: Vec<Binning>,
    bags: Vec<Grove>,
    /// Stored beside the bytes, with the classes.
    #[serde(skip)]
    n_outputs: usize,
}

/// Row by row, a value for each output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prediction {
    pub mean: Vec<f64>,
    /// The sample variance between bags, or 0 with one bag.
    pub variance: Vec<f64>,
}

impl Ensemble {
    pub fn new(binnings: Vec<Binning>, bags: Vec<Grove>, n_outputs: usize) -> Result<Self, Error> {
        require(
            !bags.is_empty() && !binnings.is_empty(),
            "a model needs a bag and a feature",
        )?;
        binnings.iter().try_for_each(Binning::validate)?;
        bags.iter()
            .try_for_each(|grove| grove.validate(&binnings, n_outputs))?;
        Ok(Self {
            binnings,
            bags,
            n_outputs,
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_vec(self).expect("every sequence has a known length")
    }

    pub fn from_bytes(bytes: &[u8], n_outputs: usize) -> Result<Self, Error> {
        match postcard::take_from_bytes::<Self>(bytes) {
            Ok((Self { binnings, bags, .. }, [])) => Self::new(binnings, bags, n_outputs),
            _ => Err(Error::Invalid("the trees cannot be decoded")),
        }
    }

    pub fn binnings(&self) -> &[Binning] {
        &self.binnings
    }

    pub fn bags(&self) -> &[Grove] {
        &self.bags
    }

    pub fn n_outputs(&self) -> usize {
        self.n_outputs
    }

    /// Roughly the nanoseconds that it takes to predict a row among many.
    pub fn row_cost(&self) -> usize {
        4 * self.binnings.len() + self.bags.iter().map(Grove::row_cost).sum::<usize>()
    }

    /// Predicts raw columns on this thread.
    pub fn predict_here(&self, columns: &[Column], control: &Control) -> Result<Prediction, Error> {
        let mut all = self.zeros(columns)?;
        let size = MAX_BATCH_ROWS * self.n_outputs;
        let batches = all.mean.chunks_mut(size).zip(all.variance.chunks_mut(size));
        for (index, outputs) in batches.enumerate() {
            self.predict_batch(columns, index * MAX_BATCH_ROWS, outputs, control)?;
        }
        Ok(all)
    }

    /// Predicts raw columns on the current pool. A row's result does not depend on its batch.
    pub fn predict(&self, columns: &[Column], control: &Control) -> Result<Prediction, Error> {
        let mut all = self.zeros(columns)?;
        let share = columns[0].n_rows().div_ceil(rayon::current_num_threads());
        let batch_rows = share
            .next_multiple_of(ROW_BLOCK)
            .clamp(ROW_BLOCK, MAX_BATCH_ROWS);
        let size = batch_rows * self.n_outputs;
        let batches = (all.mean.par_chunks_mut(size)).zip(all.variance.par_chunks_mut(size));
        batches.enumerate().try_for_each(|(index, outputs)| {
            self.predict_batch(columns, index * batch_rows, outputs, control)
        })?;
        Ok(all)
    }

    fn zeros(&self, columns: &[Column]) -> Result<Prediction, Error> {
        let size = self.count_rows(columns)? * self.n_outputs;
        Ok(Prediction {
            mean: vec![0.0; size],
            variance: vec![0.0; size],
        })
    }

    fn count_rows(&self, columns: &[Column]) -> Result<usize, Error> {
        require(
            columns.len() == self.binnings.len(),
            "the number of columns differs from the model's",
        )?;
        let n_rows = columns[0].n_rows();
        require(
            columns.iter().all(|column| column.n_rows() == n_rows),
            "columns differ in length",
        )?;
        Ok(n_rows)
    }

    /// Fills `mean` and `variance` for the rows from `start`, by Welford's method over bags.
    fn predict_batch(
        &self,
        columns: &[Column],
        start: usize,
        (mean, variance): (&mut [f64], &mut [f64]),
        control: &Control,
    ) -> Result<(), Error> {
        let (size, n_outputs) = (mean.len(), self.n_outputs);
        let n_rows = size / n_outputs;
        let bins = Bins::encode(&self.binnings, columns, start..start + n_rows)?;
        let (mut means, mut squares, mut sums) =
            (vec![0.0; size], vec![0.0; size], vec![0.0; size]);
        for (index, bag) in self.bags.iter().enumerate() {
            sums.fill(0.0);
            bag.add_to(&bins, n_outputs, &mut sums, control)?;
            let per_bag = 1.0 / (index + 1) as f64;
            let moments = means.iter_mut().zip(&mut squares).zip(&sums);
            dispatch!(Level::new(), _ => for ((mean, squares), &sum) in moments {
                let value = f64::from(sum);
                let step = value - *mean;
                *mean += step * per_bag;
                *squares += step * (value - *mean);
            });
        }
        let freedom = (self.bags.len() - 1).max(1) as f64;
        for output in 0..n_outputs {
            for row in 0..n_rows {
                mean[row * n_outputs + output] = means[output * n_rows + row];
                variance[row * n_outputs + output] = squares[output * n_rows + row] / freedom;
            }
        }
        Ok(())
    }
}

impl Grove {
    /// Predicts a table binned like the one that the grove was trained on, output by output.
    pub fn predict(
        &self,
        table: &Table,
        n_outputs: usize,
        control: &Control,
    ) -> Result<Vec<f32>, Error> {
        self.validate(table.binnings(), n_outputs)?;
        let mut sums = vec![0.0; n_outputs * table.n_rows()];
        self.add_to(table.bins(), n_outputs, &mut sums, control)?;
        Ok(sums)
    }

    /// As [`Ensemble::row_cost`]. Sweeping 32 splits takes a nanosecond, and walking on takes more.
    pub fn row_cost(&self) -> usize {
        let sizes = self.trees.iter().map(|tree| tree.splits().len());
        sizes.map(|n_splits| 1 + n_splits.min(4096) / 32).sum()
    }

    /// `sums` holds the rows of one output after those of another.
    fn add_to(
        &self,
        bins: &Bins,
        n_outputs: usize,
        sums: &mut [f32],
        control: &Control,
    ) -> Result<(), Cancelled> {
        let (n_rows, per_output) = (bins.n_rows(), self.trees.len() / n_outputs);
        if n_rows < FEW_ROWS {
            for row in 0..n_rows {
                predict_row(&self.trees, bins, row, |tree, value| {
                    sums[tree / per_output * n_rows + row] += value;
                });
            }
            return control.check();
        }
        let level = Level::new();
        for (output, sums) in sums.chunks_mut(n_rows).enumerate() {
            for tree in self.output(output, n_outputs) {
                control.check()?;
                add_tree(level, tree, bins, 1.0, sums);
            }
        }
        Ok(())
    }
}
