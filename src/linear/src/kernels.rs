//! Vector arithmetic, with instructions chosen at run time.

use fearless_simd::{Level, dispatch, f64x4, f64x8, prelude::*};

const GROUP: usize = 4;

#[inline(always)]
fn dot_group<S: Simd, const N: usize>(simd: S, columns: [&[f64]; N], vector: &[f64]) -> [f64; N] {
    let (chunks, rest) = vector.as_chunks::<8>();
    let heads = columns.map(|column| &column.as_chunks::<8>().0[..chunks.len()]);
    let mut sums = [[f64x4::splat(simd, 0.0); 2]; N];
    for (index, chunk) in chunks.iter().enumerate() {
        for half in 0..2 {
            let values = f64x4::from_slice(simd, &chunk[4 * half..][..4]);
            for (sums, head) in sums.iter_mut().zip(heads) {
                sums[half] = f64x4::from_slice(simd, &head[index][4 * half..][..4])
                    .mul_add(values, sums[half]);
            }
        }
    }
    let mut totals = [0.0; N];
    for ((total, sums), column) in totals.iter_mut().zip(sums).zip(columns) {
        let tail = column[8 * chunks.len()..].iter().zip(rest);
        *total = tail.fold((sums[0] + sums[1]).reduce_sum(), |sum, (a, b)| sum + a * b);
    }
    totals
}

#[inline(always)]
fn add_group<S: Simd, const N: usize>(simd: S, terms: &[(f64, &[f64]); N], output: &mut [f64]) {
    let (chunks, rest) = output.as_chunks_mut::<4>();
    let n_chunks = chunks.len();
    let heads = terms.map(|(factor, column)| (factor, &column.as_chunks::<4>().0[..n_chunks]));
    for (index, chunk) in chunks.iter_mut().enumerate() {
        let mut sums = f64x4::load_array_ref(simd, chunk);
        for (factor, head) in heads {
            sums = f64x4::load_array_ref(simd, &head[index]).mul_add(factor, sums);
        }
        sums.store_array(chunk);
    }
    for (factor, column) in terms {
        for (sum, value) in rest.iter_mut().zip(&column[4 * n_chunks..]) {
            *sum += factor * value;
        }
    }
}

pub fn dot(column: &[f64], vector: &[f64]) -> f64 {
    dispatch!(Level::new(), simd => dot_group(simd, [column], vector))[0]
}

/// Each column's product with `vector`, which is read once for several of them.
pub fn dots(columns: &[&[f64]], vector: &[f64]) -> Vec<f64> {
    let (groups, rest) = columns.as_chunks::<GROUP>();
    let mut products = Vec::with_capacity(columns.len());
    dispatch!(Level::new(), simd => for &group in groups {
        products.extend(dot_group(simd, group, vector));
    });
    products.extend(rest.iter().map(|column| dot(column, vector)));
    products
}

pub fn add_scaled(factor: f64, column: &[f64], output: &mut [f64]) {
    dispatch!(Level::new(), simd => add_group(simd, &[(factor, column)], output));
}

/// Adds Σ factor·column to `output`, which is written once for several terms.
pub fn add_combination(terms: &[(f64, &[f64])], output: &mut [f64]) {
    let (groups, rest) = terms.as_chunks::<GROUP>();
    for group in groups {
        dispatch!(Level::new(), simd => add_group(simd, group, output));
    }
    for &(factor, column) in rest {
        add_scaled(factor, column, output);
    }
}

pub fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for chunk in chunks {
        lanes
            .iter_mut()
            .zip(chunk)
            .for_each(|(lane, value)| *lane += value);
    }
    lanes.iter().chain(rest).sum()
}

/// Σ weight·(value − centre)² and Σ weight·(value − centre).
pub(crate) fn deviation_sums(values: &[f64], weights: &[f64], centre: f64) -> (f64, f64) {
    let ((values, last_values), (weights, last_weights)) =
        (values.as_chunks::<8>(), weights.as_chunks::<8>());
    let sums = dispatch!(Level::new(), simd => {
        let (mut squares, mut shifts) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
        for (values, weights) in values.iter().zip(weights) {
            let deviations = f64x8::load_array_ref(simd, values) - centre;
            let weighted = deviations * f64x8::load_array_ref(simd, weights);
            (squares, shifts) = (weighted.mul_add(deviations, squares), shifts + weighted);
        }
        (squares.reduce_sum(), shifts.reduce_sum())
    });
    (last_values.iter().zip(last_weights)).fold(sums, |(squares, shift), (value, weight)| {
        let weighted = weight * (value - centre);
        (squares + weighted * (value - centre), shift + weighted)
    })
}

/// Writes cos·kept + sin·spare to `output`, and replaces `spare` with cos·spare − sin·kept.
pub(crate) fn rotate(cos: f64, sin: f64, kept: &[f64], spare: &mut [f64], output: &mut [f64]) {
    dispatch!(Level::new(), _simd => {
        for ((output, spare), &kept) in output.iter_mut().zip(spare).zip(kept) {
            (*output, *spare) = (cos * kept + sin * *spare, cos * *spare - sin * kept);
        }
    });
}
