use groves_trees::{Column, SharedTable};
use numpy::ndarray::{ArrayView1, ArrayView2, Axis};
use numpy::{Element, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple, PyType, PyWeakrefReference};
use std::sync::Arc;

use crate::calls::{run, value_error};

/// One column, or a matrix of several.
pub enum Array<'py> {
    F64(PyReadonlyArrayDyn<'py, f64>),
    F32(PyReadonlyArrayDyn<'py, f32>),
    Codes(PyReadonlyArrayDyn<'py, u16>),
}

// Written out because the derived version builds an exception for each variant that it passes.
impl<'py> FromPyObject<'_, 'py> for Array<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if !(1..=2).contains(&object.cast::<PyUntypedArray>()?.ndim()) {
            return Err(PyValueError::new_err("expected a column or a matrix"));
        }
        (object.extract().map(Self::F64))
            .or_else(|_| object.extract().map(Self::F32))
            .or_else(|_| object.extract().map(Self::Codes))
    }
}

pub fn columns<'a>(arrays: &'a [Array<'_>]) -> Vec<Column<'a>> {
    let mut columns = Vec::with_capacity(arrays.len());
    for array in arrays {
        match array {
            Array::F64(values) => columns.extend(lanes(values).map(Column::F64)),
            Array::F32(values) => columns.extend(lanes(values).map(Column::F32)),
            Array::Codes(codes) => columns.extend(lanes(codes).map(Column::Codes)),
        }
    }
    columns
}

fn lanes<'a, T: Element>(
    array: &'a PyReadonlyArrayDyn<'_, T>,
) -> impl Iterator<Item = ArrayView1<'a, T>> {
    let mut view = array.as_array();
    if view.ndim() == 1 {
        view.insert_axis_inplace(Axis(1));
    }
    let matrix: ArrayView2<T> = view.into_dimensionality().expect("checked on extraction");
    (0..matrix.ncols()).map(move |index| matrix.index_axis_move(Axis(1), index))
}

/// How a table came from another. It pickles as that step, so the two can share their bytes.
struct Origin {
    /// Weak, so that a table keeps no other in memory.
    parent: Py<PyWeakrefReference>,
    step: Step,
}

enum Step {
    Select(Vec<usize>),
    Extend,
}

#[pyclass(frozen, weakref, module = "groves._core")]
pub struct Table(pub SharedTable, Option<Origin>);

impl From<groves_trees::Table> for Table {
    fn from(table: groves_trees::Table) -> Self {
        Self(Arc::new(table).into(), None)
    }
}

impl Table {
    fn derived(table: groves_trees::Table, parent: &Bound<'_, Self>, step: Step) -> PyResult<Self> {
        let parent = PyWeakrefReference::new(parent)?.unbind();
        Ok(Self(Arc::new(table).into(), Some(Origin { parent, step })))
    }
}

#[pymethods]
impl Table {
    /// `batches` yields lists of columns. With `like`, they are binned as that table's were.
    #[new]
    #[pyo3(signature = (n_rows, batches, n_threads, like=None))]
    fn new(
        py: Python<'_>,
        n_rows: usize,
        batches: &Bound<'_, PyAny>,
        n_threads: usize,
        like: Option<&Self>,
    ) -> PyResult<Self> {
        let reference = like.map(|table| table.0.binnings());
        let mut table = groves_trees::Table::new(n_rows);
        for batch in batches.try_iter()? {
            let arrays: Vec<Array> = batch?.extract()?;
            let columns = columns(&arrays);
            run(py, n_threads, None, |control| {
                table.push(&columns, reference, control)
            })?;
        }
        Ok(table.into())
    }

    /// The features in `data`, after those of `base`.
    #[classmethod]
    fn from_bytes(class: &Bound<'_, PyType>, data: &[u8], base: Option<&Self>) -> PyResult<Self> {
        let base = base.map(|table| &*table.0);
        (class.py())
            .detach(|| groves_trees::Table::from_bytes(data, base))
            .map(Self::from)
            .map_err(value_error)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let mut base = None;
        if let Some(Origin { parent, step }) = &self.1 {
            base = parent.bind(py).upgrade_as::<Self>()?;
            if let (Some(parent), Step::Select(features)) = (&base, step) {
                return (parent.getattr("select")?, (features,)).into_pyobject(py);
            }
        }
        let first = base.as_ref().map_or(0, |base| base.get().0.n_features());
        let data = PyBytes::new(py, &py.detach(|| self.0.to_bytes(first)));
        (py.get_type::<Self>().getattr("from_bytes")?, (data, base)).into_pyobject(py)
    }

    #[getter]
    fn n_rows(&self) -> usize {
        self.0.n_rows()
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.n_features()
    }

    /// This table with more features. With `like`, they are binned as that table's last ones were.
    #[pyo3(signature = (array, like=None))]
    fn extended(this: &Bound<'_, Self>, array: Array<'_>, like: Option<&Self>) -> PyResult<Self> {
        let (arrays, reference) = ([array], like.map(|table| table.0.binnings()));
        let (columns, parent) = (columns(&arrays), this.get());
        let table = run(this.py(), 1, None, |control| {
            let mut table = groves_trees::Table::clone(&parent.0);
            table.push(&columns, reference, control).map(|()| table)
        })?;
        Self::derived(table, this, Step::Extend)
    }

    fn take(&self, py: Python<'_>, rows: PyReadonlyArray1<'_, u32>) -> PyResult<Self> {
        let rows = rows.as_slice()?;
        Ok(py.detach(|| self.0.take(rows)).map_err(value_error)?.into())
    }

    fn select(this: &Bound<'_, Self>, features: Vec<usize>) -> PyResult<Self> {
        let parent = this.get();
        let table = this.py().detach(|| parent.0.select(&features));
        Self::derived(table.map_err(value_error)?, this, Step::Select(features))
    }

    /// A copy in which each row has its donor's values of `features`.
    fn shuffle(&self, features: Vec<usize>, donors: PyReadonlyArray1<'_, u32>) -> PyResult<Self> {
        let table = self.0.shuffle(&features, donors.as_slice()?);
        Ok(table.map_err(value_error)?.into())
    }
}
