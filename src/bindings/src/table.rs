use groves_trees::Column;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use std::sync::Arc;

use crate::calls::{run, value_error};

#[derive(FromPyObject)]
pub enum Array<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
    Codes(PyReadonlyArray1<'py, u16>),
}

pub fn columns<'a>(arrays: &'a [Array<'_>]) -> Vec<Column<'a>> {
    let view = |array: &'a Array<'_>| match array {
        Array::F64(values) => Column::F64(values.as_array()),
        Array::F32(values) => Column::F32(values.as_array()),
        Array::Codes(codes) => Column::Codes(codes.as_array()),
    };
    arrays.iter().map(view).collect()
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

    fn take(&self, py: Python<'_>, rows: PyReadonlyArray1<'_, u32>) -> PyResult<Self> {
        let rows = rows.as_slice()?;
        Ok(Self(Arc::new(
            py.detach(|| self.0.take(rows)).map_err(value_error)?,
        )))
    }
}
