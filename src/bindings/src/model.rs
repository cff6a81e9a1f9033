use groves_runtime::{Control, map_in_order};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple, PyType};

use crate::calls::{run, value_error};
use crate::export::node_arrays;
use crate::table::{Array, Table, columns};

/// Nanoseconds of work below which starting threads costs more than it saves.
const INLINE_COST: usize = 1_000_000;

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, from_py_object, module = "groves._core")]
#[derive(Clone)]
pub struct Grove(pub groves_trees::Grove);

#[pymethods]
impl Grove {
    #[classmethod]
    fn from_bytes(_class: &Bound<'_, PyType>, data: &[u8]) -> PyResult<Self> {
        (groves_trees::Grove::from_bytes(data).map(Self)).map_err(value_error)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let data = PyBytes::new(py, &self.0.to_bytes());
        (py.get_type::<Self>().getattr("from_bytes")?, (data,)).into_pyobject(py)
    }

    fn leaf_counts(&self) -> Vec<usize> {
        self.0.leaf_counts()
    }

    fn n_bytes(&self) -> usize {
        self.0.n_bytes()
    }

    fn feature_sets(&self) -> Vec<Vec<u32>> {
        self.0.feature_sets()
    }
}

#[pyfunction]
pub fn predict_groves<'py>(
    py: Python<'py>,
    tasks: Vec<(Grove, Py<Table>)>,
    n_outputs: usize,
    n_threads: usize,
) -> PyResult<Vec<Vector<'py, f32>>> {
    let predict = |(grove, table): &(Grove, Py<Table>), control: &Control| {
        grove.0.predict(&table.get().0, n_outputs, control)
    };
    let costs = (tasks.iter()).map(|(grove, table)| grove.0.row_cost() * table.get().0.n_rows());
    let predictions: Vec<_> = if costs.sum::<usize>() < INLINE_COST {
        let results = tasks.iter().map(|task| predict(task, &Control::default()));
        results.collect::<Result<_, _>>().map_err(value_error)?
    } else {
        run(py, n_threads, None, |control| {
            map_in_order(&tasks, |task| predict(task, control))
        })?
    };
    Ok(predictions
        .into_iter()
        .map(|values| values.into_pyarray(py))
        .collect())
}

#[pyclass(frozen, module = "groves._core")]
pub struct Ensemble(groves_trees::Ensemble);

#[pymethods]
impl Ensemble {
    #[new]
    fn new(table: &Table, bags: Vec<Grove>, n_outputs: usize) -> PyResult<Self> {
        let bags = bags.into_iter().map(|grove| grove.0).collect();
        groves_trees::Ensemble::new(table.0.binnings().to_vec(), bags, n_outputs)
            .map(Self)
            .map_err(value_error)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, data: &[u8], n_outputs: usize) -> PyResult<Self> {
        py.detach(|| groves_trees::Ensemble::from_bytes(data, n_outputs))
            .map(Self)
            .map_err(value_error)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &py.detach(|| self.0.to_bytes()))
    }

    fn bags(&self) -> Vec<Grove> {
        self.0.bags().iter().cloned().map(Grove).collect()
    }

    /// A table of no rows that carries the model's binnings.
    fn empty_table(&self) -> Table {
        groves_trees::Table::empty(self.0.binnings()).into()
    }

    /// With `max_added`, sets become thresholds, or the result is None if that adds more nodes.
    #[pyo3(signature = (table, n_threads, max_added=None))]
    fn flatten<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        n_threads: usize,
        max_added: Option<usize>,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        let trees = run(py, n_threads, None, |control| {
            let trees = self.0.flatten(&table.0, control)?;
            Ok::<_, groves_trees::Error>(match max_added {
                Some(room) => groves_trees::unroll(&trees, self.0.binnings(), room, control)?,
                None => Some(trees),
            })
        })?;
        trees.map(|trees| node_arrays(py, &trees)).transpose()
    }

    fn shapley<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        background: &Table,
        n_threads: usize,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
        let shapley = run(py, n_threads, None, |control| {
            self.0.shapley(&table.0, &background.0, control)
        })?;
        Ok((
            shapley.values.into_pyarray(py),
            shapley.expected.into_pyarray(py),
        ))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        arrays: Vec<Array<'py>>,
        n_threads: usize,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
        let columns = columns(&arrays);
        let n_rows = columns.first().map_or(0, |column| column.n_rows());
        let prediction = if n_rows == 1 || n_rows * self.0.row_cost() < INLINE_COST {
            py.detach(|| self.0.predict_here(&columns, &Control::default()))
                .map_err(value_error)?
        } else {
            run(py, n_threads, None, |control| {
                self.0.predict(&columns, control)
            })?
        };
        Ok((
            prediction.mean.into_pyarray(py),
            prediction.variance.into_pyarray(py),
        ))
    }
}
