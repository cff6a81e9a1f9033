//! Linear scores of a dense matrix.

use ndarray::ArrayView2;

use crate::matrix::{Matrix, Real, is_row_major, with_view};

/// Rows that advance together, so that their additions overlap.
const ROW_GROUP: usize = 8;
const COLUMN_ROWS: usize = 4096;

impl Matrix<'_> {
    /// Each row is summed from left to right in double precision, so its result does not depend on
    /// the rows beside it or on the matrix's layout. A sparse matrix gives nothing.
    pub fn product(&self, coefficients: &[f64]) -> Vec<f64> {
        with_view!(*self, view => product(view, coefficients), _ => Vec::new())
    }
}

fn product<T: Real>(view: ArrayView2<T>, coefficients: &[f64]) -> Vec<f64> {
    let mut scores = vec![0.0; view.nrows()];
    let group = if is_row_major(&view) {
        ROW_GROUP
    } else {
        COLUMN_ROWS
    };
    for (scores, part) in scores
        .chunks_mut(group)
        .zip(view.axis_chunks_iter(ndarray::Axis(0), group))
    {
        if let (Ok(scores), Some(values)) = (
            <&mut [f64; ROW_GROUP]>::try_from(&mut *scores),
            part.as_slice(),
        ) {
            let rows: [&[T]; ROW_GROUP] = std::array::from_fn(|row| {
                &values[row * coefficients.len()..][..coefficients.len()]
            });
            let mut sums = [0.0; ROW_GROUP];
            for (index, coefficient) in coefficients.iter().enumerate() {
                sums.iter_mut()
                    .zip(rows)
                    .for_each(|(sum, row)| *sum += coefficient * row[index].into());
            }
            *scores = sums;
            continue;
        }
        for (column, coefficient) in part.columns().into_iter().zip(coefficients) {
            ndarray::aview_mut1(scores).zip_mut_with(&column, |score, &value| {
                *score += coefficient * value.into()
            });
        }
    }
    scores
}
