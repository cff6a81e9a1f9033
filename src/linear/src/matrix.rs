//! The features as the caller holds them.

use ndarray::{ArrayView1, ArrayView2};

use crate::error::Error;

/// Rows whose median gives a dense column's origin.
const SAMPLE_ROWS: usize = 15;

#[derive(Clone, Copy)]
pub enum Matrix<'a> {
    F64(ArrayView2<'a, f64>),
    F32(ArrayView2<'a, f32>),
    Sparse(Sparse<'a>),
}

/// Compressed columns, in which no row repeats.
#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    n_rows: usize,
    starts: &'a [u64],
    rows: &'a [u32],
    values: &'a [f64],
}

impl<'a> Sparse<'a> {
    pub fn new(
        n_rows: usize,
        starts: &'a [u64],
        rows: &'a [u32],
        values: &'a [f64],
    ) -> Result<Self, Error> {
        let valid = starts.is_sorted()
            && starts.last() == Some(&(values.len() as u64))
            && rows.len() == values.len()
            && rows.iter().max().is_none_or(|&row| (row as usize) < n_rows);
        (valid.then_some(Self {
            n_rows,
            starts,
            rows,
            values,
        }))
        .ok_or(Error::Invalid("the sparse matrix is malformed"))
    }

    pub(crate) fn column(&self, feature: usize) -> (&'a [u32], &'a [f64]) {
        let entries = self.starts[feature] as usize..self.starts[feature + 1] as usize;
        (&self.rows[entries.clone()], &self.values[entries])
    }
}

/// Runs `$body` with `$view` bound to a dense matrix of either precision.
macro_rules! with_view {
    ($matrix:expr, $view:ident => $body:expr, $sparse:pat => $otherwise:expr) => {
        match $matrix {
            Matrix::F64($view) => $body,
            Matrix::F32($view) => $body,
            Matrix::Sparse($sparse) => $otherwise,
        }
    };
}
pub(crate) use with_view;

pub(crate) trait Real: Copy + Into<f64> + Sync {}
impl<T: Copy + Into<f64> + Sync> Real for T {}

/// Brings a column near zero and near unit size, so that its squares neither cancel nor overflow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame {
    pub origin: f64,
    pub gain: f64,
}

impl Frame {
    /// The gain is a power of two, which loses no bits.
    pub fn new(origin: f64, size: f64) -> Self {
        const EXPONENT: u64 = 0x7ff << 52;
        let size = if size > 0.0 {
            size.clamp(1e-300, 1e300)
        } else {
            1.0
        };
        Self {
            origin,
            gain: f64::from_bits(size.to_bits() & EXPONENT).recip(),
        }
    }

    /// A median is within a standard deviation of the mean, whatever the outliers.
    pub fn of_sample(sample: &mut [f64], centred: bool) -> Self {
        let median = *sample
            .select_nth_unstable_by(sample.len() / 2, f64::total_cmp)
            .1;
        let origin = if centred { median } else { 0.0 };
        let size = sample
            .iter()
            .map(|value| (value - origin).abs())
            .fold(0.0, f64::max);
        Self::new(origin, if size > 0.0 { size } else { origin.abs() })
    }

    #[inline(always)]
    pub fn apply(self, value: impl Real) -> f64 {
        (value.into() - self.origin) * self.gain
    }
}

/// Rows at evenly spaced quantiles of the weights, which sum to 1.
pub(crate) fn sample_rows(weights: &[f64]) -> Vec<usize> {
    let (mut rows, mut total) = (Vec::new(), 0.0);
    for (row, weight) in weights.iter().enumerate() {
        total += weight * SAMPLE_ROWS as f64;
        while rows.len() as f64 + 0.5 < total {
            rows.push(row);
        }
    }
    rows
}

pub(crate) fn frame_of<T: Real>(column: ArrayView1<T>, rows: &[usize], centred: bool) -> Frame {
    let mut sample = [0.0; SAMPLE_ROWS];
    sample
        .iter_mut()
        .zip(rows)
        .for_each(|(value, &row)| *value = column[row].into());
    Frame::of_sample(&mut sample, centred)
}

pub(crate) fn is_row_major<T>(view: &ArrayView2<T>) -> bool {
    view.strides()[1].abs() < view.strides()[0].abs()
}

impl Matrix<'_> {
    pub fn n_rows(&self) -> usize {
        with_view!(self, view => view.nrows(), sparse => sparse.n_rows)
    }

    pub fn n_features(&self) -> usize {
        with_view!(self, view => view.ncols(), sparse => sparse.starts.len() - 1)
    }

    /// Array views do not shorten their lifetimes by themselves.
    pub(crate) fn reborrow(&self) -> Matrix<'_> {
        match self {
            Self::F64(view) => Matrix::F64(view.view()),
            Self::F32(view) => Matrix::F32(view.view()),
            Self::Sparse(sparse) => Matrix::Sparse(*sparse),
        }
    }

    /// The relative spread that rounding alone gives a constant column.
    pub(crate) fn rounding(&self) -> f64 {
        match self {
            Self::F32(_) => f32::EPSILON.into(),
            _ => 16.0 * f64::EPSILON,
        }
    }

    pub(crate) fn is_sparse(&self) -> bool {
        matches!(self, Self::Sparse(_))
    }
}
