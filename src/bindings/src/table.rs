use groves_trees::Column;
use numpy::ndarray::{ArrayView1, ArrayView2, Axis};
use numpy::{Element, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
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

#[pyclass(frozen, module = "groves._core")]
pub struct Table(pub Arc<groves_trees::Table>);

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
        Ok(Self(Arc::new(table)))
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
    fn extended(&self, py: Python<'_>, array: Array<'_>, like: Option<&Self>) -> PyResult<Self> {
        let (arrays, reference) = ([array], like.map(|table| table.0.binnings()));
        let columns = columns(&arrays);
        run(py, 1, None, |control| {
            let mut table = groves_trees::Table::clone(&self.0);
            table.push(&columns, reference, control).map(|()| table)
        })
        .map(|table| Self(Arc::new(table)))
    }

    fn take(&self, py: Python<'_>, rows: PyReadonlyArray1<'_, u32>) -> PyResult<Self> {
        let rows = rows.as_slice()?;
        Ok(Self(Arc::new(
            py.detach(|| self.0.take(rows)).map_err(value_error)?,
        )))
    }

    fn select(&self, py: Python<'_>, features: Vec<usize>) -> PyResult<Self> {
        let table = py.detach(|| self.0.select(&features));
        Ok(Self(Arc::new(table.map_err(value_error)?)))
    }

    /// A copy in which each row has its donor's values of `features`.
    fn shuffle(&self, features: Vec<usize>, donors: PyReadonlyArray1<'_, u32>) -> PyResult<Self> {
        let table = self.0.shuffle(&features, donors.as_slice()?);
        Ok(Self(Arc::new(table.map_err(value_error)?)))
    }
}
