use groves_runtime::map_in_order;
use groves_trees::{Bag, Jitter, Loss, Mode, Style, Target, Update};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::num::NonZeroUsize;

use crate::calls::run;
use crate::model::{Grove, Vector};
use crate::table::Table;

/// Read from the attributes of `groves.trees.engine.Bag`.
#[derive(FromPyObject)]
pub struct BagArgument<'py> {
    seed: u64,
    index: u64,
    mode: String,
    shrinkage: f64,
    jitter: String,
    max_features: Option<NonZeroUsize>,
    max_sweeps: usize,
    max_score: Option<f64>,
    newton: bool,
    bootstrap: bool,
    held_out: PyReadonlyArray1<'py, u32>,
    tree_counts: Vec<usize>,
    leaf_fractions: Vec<f64>,
    first_layer: usize,
    start: Vec<Grove>,
}

impl BagArgument<'_> {
    fn into_bag(self) -> PyResult<Bag> {
        let mode = match self.mode.as_str() {
            "classical" => Mode::Classical,
            "layered" => Mode::Layered,
            "dynamic" => Mode::Dynamic,
            "randomized" => Mode::Randomized,
            other => {
                return Err(PyValueError::new_err(format!(
                    "unknown training mode {other:?}"
                )));
            }
        };
        let jitter = match self.jitter.as_str() {
            "none" => Jitter::None,
            "fine" => Jitter::Fine,
            "coarse" => Jitter::Coarse,
            other => return Err(PyValueError::new_err(format!("unknown jitter {other:?}"))),
        };
        Ok(Bag {
            seed: self.seed,
            index: self.index,
            mode,
            style: Style {
                shrinkage: self.shrinkage,
                jitter,
                max_features: self.max_features,
            },
            max_sweeps: self.max_sweeps,
            max_score: self.max_score.unwrap_or(f64::INFINITY),
            update: if self.newton {
                Update::Newton
            } else {
                Update::Gradient
            },
            bootstrap: self.bootstrap,
            held_out: self.held_out.to_vec()?,
            tree_counts: self.tree_counts,
            leaf_fractions: self.leaf_fractions,
            first_layer: self.first_layer,
            start: self.start.into_iter().map(|grove| grove.0).collect(),
        })
    }
}

/// Read from the attributes of `groves.trees.engine.Target`.
#[derive(FromPyObject)]
struct TargetArgument<'py> {
    loss: String,
    values: PyReadonlyArray1<'py, f32>,
    baselines: Vec<f32>,
    offsets: Option<PyReadonlyArray1<'py, f32>>,
}

impl TargetArgument<'_> {
    fn into_target(self) -> PyResult<Target> {
        let loss = match self.loss.as_str() {
            "squared" => Loss::Squared,
            "logistic" => Loss::Logistic,
            "poisson" => Loss::Poisson,
            other => return Err(PyValueError::new_err(format!("unknown loss {other:?}"))),
        };
        Ok(Target {
            loss,
            values: self.values.to_vec()?,
            baselines: self.baselines,
            offsets: self.offsets.map(|offsets| offsets.to_vec()).transpose()?,
        })
    }
}

#[pyclass(frozen, module = "groves._core")]
pub struct Problem(groves_trees::Problem);

#[pymethods]
impl Problem {
    #[new]
    fn new(
        py: Python<'_>,
        table: &Table,
        target: TargetArgument<'_>,
        weights: Option<PyReadonlyArray1<'_, f32>>,
        groups: Option<PyReadonlyArray1<'_, u32>>,
        forbidden: Vec<Vec<usize>>,
        n_threads: usize,
    ) -> PyResult<Self> {
        let (table, target) = (table.0.clone(), target.into_target()?);
        let groups = groups.map(|groups| groups.to_vec()).transpose()?;
        let weights = weights.map(|weights| weights.to_vec()).transpose()?;
        run(py, n_threads, None, |_| {
            groves_trees::Problem::new(table, target, weights, groups, forbidden)
        })
        .map(Self)
    }

    /// For each bag and its grove, the rows out of bag and their predictions, output by output.
    fn predict_out_of_bag<'py>(
        &self,
        py: Python<'py>,
        tasks: Vec<(BagArgument<'_>, Grove)>,
        n_threads: usize,
    ) -> PyResult<Vec<(Vector<'py, u32>, Vector<'py, f32>)>> {
        let tasks: Vec<(Bag, Grove)> = (tasks.into_iter())
            .map(|(bag, grove)| Ok((bag.into_bag()?, grove)))
            .collect::<PyResult<_>>()?;
        let results = run(py, n_threads, None, |control| {
            map_in_order(&tasks, |(bag, grove)| {
                bag.predict_out_of_bag(&self.0, &grove.0, control)
            })
        })?;
        Ok((results.into_iter())
            .map(|(rows, sums)| (rows.into_pyarray(py), sums.into_pyarray(py)))
            .collect())
    }

    /// For each grove, every feature's plain and corrected multiple count.
    fn count_splits<'py>(
        &self,
        py: Python<'py>,
        groves: Vec<Grove>,
        n_threads: usize,
    ) -> PyResult<Vec<[Vector<'py, f64>; 2]>> {
        let counts = run(py, n_threads, None, |control| {
            map_in_order(&groves, |grove| self.0.count_splits(&grove.0, control))
        })?;
        Ok((counts.into_iter())
            .map(|counts| [counts.plain, counts.corrected].map(|values| values.into_pyarray(py)))
            .collect())
    }
}

/// Groves by task and tree count. `progress` gets the number of layers done.
#[pyfunction]
#[pyo3(signature = (tasks, n_threads, progress=None))]
pub fn train_groves(
    py: Python<'_>,
    tasks: Vec<(Py<Problem>, BagArgument<'_>)>,
    n_threads: usize,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<Vec<Grove>>> {
    let tasks: Vec<(Py<Problem>, Bag)> = (tasks.into_iter())
        .map(|(problem, bag)| Ok((problem, bag.into_bag()?)))
        .collect::<PyResult<_>>()?;
    let n_threads = n_threads.min(tasks.len());
    run(py, n_threads, progress.as_ref(), |control| {
        map_in_order(&tasks, |(problem, bag)| {
            let groves = bag.train(&problem.get().0, control)?;
            Ok::<_, groves_trees::Error>(groves.into_iter().map(Grove).collect())
        })
    })
}
