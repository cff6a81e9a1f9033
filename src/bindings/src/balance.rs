use groves_balance::{Error, Levels, Matching, Matrix, Penalty, Pools, Problem, Simplex};
use groves_runtime::Control;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::calls::{run, value_error};
use crate::linear::NotFiniteError;

/// A problem with fewer cells ends long before Ctrl-C matters, and starting a thread would show.
const FEW_CELLS: usize = 50_000;

type Floats<'py> = PyReadonlyArray1<'py, f64>;

/// Read from the attributes of `groves.data.term_matrix.TermMatrix`.
#[derive(FromPyObject)]
struct TermMatrix<'py> {
    dense: PyReadonlyArray2<'py, f64>,
    codes: Vec<PyReadonlyArray1<'py, u32>>,
    owners: Vec<usize>,
    heights: Floats<'py>,
}

/// Read from the attributes of `groves.causal.weights.Programme`.
#[derive(FromPyObject)]
pub struct Programme<'py> {
    matrix: TermMatrix<'py>,
    target: Floats<'py>,
    base: Floats<'py>,
    cap: f64,
    strength: f64,
    tolerance: f64,
}

#[pyfunction]
pub fn balance_weights<'py>(
    py: Python<'py>,
    programme: Programme<'py>,
    goal: f64,
) -> PyResult<Bound<'py, PyDict>> {
    let terms = &programme.matrix;
    let codes = terms.codes.iter().map(PyReadonlyArray1::as_slice);
    let codes = codes.collect::<Result<Vec<_>, _>>()?;
    let problem = Problem {
        matrix: Matrix {
            values: terms.dense.as_slice()?,
            n_rows: terms.dense.shape()[0],
            is_row_major: !terms.dense.is_fortran_contiguous(),
            levels: Levels {
                codes: &codes,
                owners: &terms.owners,
                heights: terms.heights.as_slice()?,
            },
        },
        target: programme.target.as_slice()?,
        simplex: Simplex {
            base: programme.base.as_slice()?,
            cap: programme.cap,
        },
        penalty: Penalty {
            strength: programme.strength,
            tolerance: programme.tolerance,
        },
    };
    let solve = |control: &Control| problem.solve(goal, control);
    let solution = if problem.matrix.n_rows * problem.target.len() < FEW_CELLS {
        py.detach(|| solve(&Control::default()))
    } else {
        run(py, 1, None, |control| Ok::<_, Error>(solve(control)))?
    };
    let solution = solution.map_err(|error| match error {
        Error::NotFinite => NotFiniteError::new_err(error.to_string()),
        _ => value_error(error),
    })?;
    let fields = PyDict::new(py);
    fields.set_item("weights", solution.weights.into_pyarray(py))?;
    fields.set_item("multipliers", solution.multipliers.into_pyarray(py))?;
    fields.set_item("imbalances", solution.imbalances.into_pyarray(py))?;
    fields.set_item("gap", solution.gap)?;
    fields.set_item("n_steps", solution.n_steps)?;
    Ok(fields)
}

type Links<'py> = (
    Bound<'py, PyArray1<i64>>,
    Bound<'py, PyArray1<i64>>,
    Bound<'py, PyArray1<f64>>,
);

fn pools<'a>((scores, sizes): &'a (Floats, Floats)) -> PyResult<Pools<'a>> {
    Ok(Pools {
        scores: scores.as_slice()?,
        sizes: sizes.as_slice()?,
    })
}

/// Each link's seeking pool, offered pool, and rows taken per seeking row.
#[pyfunction]
pub fn match_pools<'py>(
    py: Python<'py>,
    seekers: (Floats<'py>, Floats<'py>),
    offers: (Floats<'py>, Floats<'py>),
    ratio: usize,
    caliper: f64,
    replaces: bool,
    resolution: f64,
) -> PyResult<Links<'py>> {
    let (seekers, offers) = (pools(&seekers)?, pools(&offers)?);
    let matching = Matching {
        ratio,
        caliper,
        replaces,
        resolution,
    };
    let links = run(py, 1, None, |control| {
        matching.link(seekers, offers, control)
    })?;
    Ok((
        PyArray1::from_iter(py, links.iter().map(|link| link.seeker as i64)),
        PyArray1::from_iter(py, links.iter().map(|link| link.offer as i64)),
        PyArray1::from_iter(py, links.iter().map(|link| link.amount)),
    ))
}
