//! A model: the mean of its bags' groves.

use fearless_simd::Level;
use groves_runtime::{Cancelled, Control};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::binning::{Binning, Column};
use crate::error::{Error, require};
use crate::route::{FEW_ROWS, add_to_row, add_tree};
use crate::table::{Bins, ROW_BLOCK, Table};
use crate::tree::{Grove, Tree};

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

    pub fn n_trees(&self) -> usize {
        self.bags.iter().map(|grove| grove.trees.len()).sum()
    }

    /// Predicts raw columns on this thread.
    pub fn predict_batch(
        &self,
        columns: &[Column],
        control: &Control,
    ) -> Result<Prediction, Error> {
        let bins = Bins::encode(&self.binnings, columns, self.count_rows(columns)?)?;
        Ok(self.predict_bins(&bins, control)?)
    }

    /// Predicts raw columns on the current pool. A row's result does not depend on its batch.
    pub fn predict(&self, columns: &[Column], control: &Control) -> Result<Prediction, Error> {
        let n_rows = self.count_rows(columns)?;
        let share = n_rows.div_ceil(rayon::current_num_threads());
        let batch_rows = share
            .next_multiple_of(ROW_BLOCK)
            .clamp(ROW_BLOCK, MAX_BATCH_ROWS);
        let batches: Vec<Prediction> = (0..n_rows)
            .into_par_iter()
            .step_by(batch_rows)
            .map(|start| {
                let rows = start..n_rows.min(start + batch_rows);
                let batch: Vec<Column> = columns
                    .iter()
                    .map(|column| column.rows(rows.clone()))
                    .collect();
                self.predict_batch(&batch, control)
            })
            .collect::<Result<_, _>>()?;
        Ok(Prediction {
            mean: batches
                .iter()
                .flat_map(|batch| &batch.mean)
                .copied()
                .collect(),
            variance: batches
                .iter()
                .flat_map(|batch| &batch.variance)
                .copied()
                .collect(),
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

    fn predict_bins(&self, bins: &Bins, control: &Control) -> Result<Prediction, Cancelled> {
        let outputs: Vec<Prediction> = (0..self.n_outputs)
            .map(|output| self.predict_output(output, bins, control))
            .collect::<Result<_, _>>()?;
        let interleave = |values: fn(&Prediction) -> &[f64]| {
            (0..bins.n_rows())
                .flat_map(|row| outputs.iter().map(move |output| values(output)[row]))
                .collect()
        };
        Ok(Prediction {
            mean: interleave(|output| &output.mean),
            variance: interleave(|output| &output.variance),
        })
    }

    /// Welford's running mean and variance over bags.
    fn predict_output(
        &self,
        output: usize,
        bins: &Bins,
        control: &Control,
    ) -> Result<Prediction, Cancelled> {
        let mut mean = vec![0.0; bins.n_rows()];
        let mut variance = vec![0.0; bins.n_rows()];
        let mut sums = vec![0.0; bins.n_rows()];
        for (index, bag) in self.bags.iter().enumerate() {
            sums.fill(0.0);
            add_trees(bag.output(output, self.n_outputs), bins, &mut sums, control)?;
            let per_bag = 1.0 / (index + 1) as f64;
            for ((mean, squares), &sum) in mean.iter_mut().zip(&mut variance).zip(&sums) {
                let value = f64::from(sum);
                let step = value - *mean;
                *mean += step * per_bag;
                *squares += step * (value - *mean);
            }
        }
        let freedom = (self.bags.len() - 1).max(1) as f64;
        variance.iter_mut().for_each(|squares| *squares /= freedom);
        Ok(Prediction { mean, variance })
    }
}

fn add_trees(
    trees: &[Tree],
    bins: &Bins,
    sums: &mut [f32],
    control: &Control,
) -> Result<(), Cancelled> {
    if sums.len() < FEW_ROWS {
        for (row, sum) in sums.iter_mut().enumerate() {
            add_to_row(trees, bins, row, sum);
        }
        return control.check();
    }
    let level = Level::new();
    for tree in trees {
        control.check()?;
        add_tree(level, tree, bins, 1.0, sums);
    }
    Ok(())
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
        for (output, sums) in sums.chunks_mut(table.n_rows().max(1)).enumerate() {
            add_trees(self.output(output, n_outputs), table.bins(), sums, control)?;
        }
        Ok(sums)
    }
}
