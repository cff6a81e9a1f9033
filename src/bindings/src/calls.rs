//! Long calls: off the interpreter lock, yet answering Ctrl-C and reporting progress.

use groves_runtime::Control;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use std::fmt::Display;

pub fn value_error(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Runs `work` on a pool. An exception from a signal handler or from `progress` cancels it.
pub fn run<T: Send, E: Display + Send>(
    py: Python<'_>,
    n_threads: usize,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Control) -> Result<T, E> + Send,
) -> PyResult<T> {
    let mut interruption = None;
    let watch = |control: &Control| {
        if interruption.is_some() {
            return;
        }
        // Signals are only handled on the main thread, which is why the caller does the watching.
        let outcome = Python::attach(|py| {
            py.check_signals()?;
            progress.map_or(Ok(()), |report| {
                report.call1(py, (control.progress(),)).map(drop)
            })
        });
        if let Err(error) = outcome {
            interruption = Some(error);
            control.cancel();
        }
    };
    let result = py.detach(|| groves_runtime::run(n_threads, work, watch));
    match interruption {
        Some(error) => Err(error),
        None => result
            .map_err(|error| PyOSError::new_err(error.to_string()))?
            .map_err(value_error),
    }
}
