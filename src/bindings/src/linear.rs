use groves_linear::{Error, Fold, Grid, Loss, Matrix, Problem, Request, Sparse};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::calls::{run, value_error};

pyo3::create_exception!(groves._core, NotFiniteError, PyValueError);

type Floats<'py> = PyReadonlyArray1<'py, f64>;
type Indices<'py> = PyReadonlyArray1<'py, u32>;

#[derive(FromPyObject)]
pub enum MatrixArgument<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    /// Column starts, rows and values.
    Sparse(PyReadonlyArray1<'py, u64>, Indices<'py>, Floats<'py>),
}

impl MatrixArgument<'_> {
    /// Only a sparse matrix needs to be told its rows.
    fn borrow(&self, n_rows: usize) -> PyResult<Matrix<'_>> {
        Ok(match self {
            Self::F64(values) => Matrix::F64(values.as_array()),
            Self::F32(values) => Matrix::F32(values.as_array()),
            Self::Sparse(starts, rows, values) => Matrix::Sparse(
                Sparse::new(
                    n_rows,
                    starts.as_slice()?,
                    rows.as_slice()?,
                    values.as_slice()?,
                )
                .map_err(value_error)?,
            ),
        })
    }
}

#[pyfunction]
pub fn predict_linear<'py>(
    py: Python<'py>,
    matrix: MatrixArgument<'py>,
    coefficients: Floats<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (matrix, coefficients) = (matrix.borrow(0)?, coefficients.as_slice()?);
    if matrix.n_features() != coefficients.len() {
        return Err(PyValueError::new_err(
            "the number of columns differs from the model's",
        ));
    }
    Ok(py.detach(|| matrix.product(coefficients)).into_pyarray(py))
}

/// Read from the attributes of `groves.linear.engine.Task`.
#[derive(FromPyObject)]
pub struct Task<'py> {
    matrix: MatrixArgument<'py>,
    logistic: bool,
    target: Floats<'py>,
    target_scale: f64,
    weights: Floats<'py>,
    offset: Option<Floats<'py>>,
    factors: Floats<'py>,
    fit_intercept: bool,
    standardize: bool,
    l1_ratios: Vec<f64>,
    alphas: Option<Vec<f64>>,
    n_alphas: usize,
    eps: f64,
    folds: Vec<(Option<Indices<'py>>, Indices<'py>)>,
    relax: bool,
    tol: f64,
}

impl Task<'_> {
    fn problem(&self) -> PyResult<Problem<'_>> {
        let target = self.target.as_slice()?;
        let matrix = self.matrix.borrow(target.len())?;
        Ok(Problem {
            matrix,
            loss: if self.logistic {
                Loss::Logistic
            } else {
                Loss::Squared
            },
            target,
            target_scale: self.target_scale,
            weights: self.weights.as_slice()?,
            offset: self
                .offset
                .as_ref()
                .map(|offset| offset.as_slice())
                .transpose()?,
            factors: self.factors.as_slice()?,
            fit_intercept: self.fit_intercept,
            standardize: self.standardize,
        })
    }

    fn request(&self) -> PyResult<Request> {
        let fold = |(training, held_out): &(Option<Indices>, Indices)| -> PyResult<Fold> {
            Ok(Fold {
                training: training.as_ref().map(|rows| rows.to_vec()).transpose()?,
                held_out: held_out.to_vec()?,
            })
        };
        Ok(Request {
            l1_ratios: self.l1_ratios.clone(),
            grid: self.alphas.clone().map_or(
                Grid::Spanning {
                    count: self.n_alphas,
                    ratio: self.eps,
                },
                Grid::Given,
            ),
            folds: self.folds.iter().map(fold).collect::<PyResult<_>>()?,
            relaxes: self.relax,
            tolerance: self.tol,
        })
    }
}

type Paths<'py> = Vec<Vec<Bound<'py, PyDict>>>;

/// The features' means, and for each l1 ratio the path on all rows followed by each fold's.
#[pyfunction]
pub fn fit_linear<'py>(
    py: Python<'py>,
    task: Task<'py>,
    n_threads: usize,
) -> PyResult<(Bound<'py, PyArray1<f64>>, Paths<'py>)> {
    let (problem, request) = (task.problem()?, task.request()?);
    let fit = run(py, n_threads, None, |control| {
        Ok::<_, Error>(problem.fit(&request, control))
    })?;
    let fit = fit.map_err(|error| match error {
        Error::NotFinite => NotFiniteError::new_err(error.to_string()),
        _ => value_error(error),
    })?;
    let to_dict = |path: groves_linear::Path| {
        let fields = PyDict::new(py);
        fields.set_item("alphas", path.alphas.into_pyarray(py))?;
        fields.set_item("features", path.features.into_pyarray(py))?;
        fields.set_item("coefficients", path.coefficients.into_pyarray(py))?;
        fields.set_item("intercepts", path.intercepts.into_pyarray(py))?;
        fields.set_item("kkt_residuals", path.kkt_residuals.into_pyarray(py))?;
        fields.set_item("converged", path.converged.into_pyarray(py))?;
        fields.set_item("held_out_losses", path.held_out_losses.into_pyarray(py))?;
        Ok(fields)
    };
    let paths = fit
        .paths
        .into_iter()
        .map(|paths| paths.into_iter().map(to_dict).collect());
    Ok((fit.means.into_pyarray(py), paths.collect::<PyResult<_>>()?))
}
