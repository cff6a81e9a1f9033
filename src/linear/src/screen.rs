//! Approximate gradients of all features, to find those that the working set lacks.
//!
//! The pass is bound by memory, so it reads single precision and serves several penalties at once.
//! Whatever comes near its threshold joins the working set, where it is treated exactly.

use fearless_simd::{Level, dispatch, f32x8, f32x16, prelude::*};
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use crate::design::Design;
use crate::error::Error;
use crate::kernels::{deviation_sums, dot, dots};
use crate::matrix::{Frame, Matrix, Real, Sparse, frame_of, is_row_major};
use crate::penalty::Spread;

/// Vectors multiplied in one pass: with a panel's sixteen features, they fill twelve registers.
pub(crate) const BATCH: usize = 6;
const PANEL: usize = 16;
/// Rows summed in single precision.
const RUN: usize = 256;
/// Below this share of the mean square, single precision cannot be trusted with a variance.
const CANCELLED: f64 = 1e-2;

pub(crate) type Products = [f64; BATCH];

enum Store<'a> {
    /// By panel and then by row.
    Panels(Vec<Vec<[f32; PANEL]>>),
    Sparse(Sparse<'a>),
    /// With few features most will be needed anyway, and a second copy would be waste.
    Columns,
}

pub(crate) struct Screen<'a> {
    design: &'a Design<'a>,
    frames: Vec<Frame>,
    store: Store<'a>,
}

impl<'a> Screen<'a> {
    pub fn new(design: &'a Design<'a>, needs_all: bool) -> Self {
        let n_features = design.matrix.n_features();
        let (frames, store) = match design.matrix {
            Matrix::Sparse(sparse) => {
                let size = |feature| {
                    sparse
                        .column(feature)
                        .1
                        .iter()
                        .fold(0.0, |size, value| value.abs().max(size))
                };
                (
                    (0..n_features)
                        .map(|feature| Frame::new(0.0, size(feature)))
                        .collect(),
                    Store::Sparse(sparse),
                )
            }
            _ if needs_all => {
                design.read_all();
                (
                    (0..n_features)
                        .map(|feature| design.column(feature).frame)
                        .collect(),
                    Store::Columns,
                )
            }
            Matrix::F64(view) => panels(view, design),
            Matrix::F32(view) => panels(view, design),
        };
        Self {
            design,
            frames,
            store,
        }
    }

    /// Each feature's spread, and the factor that standardises its products.
    /// The factor is infinite where this pass is too coarse to judge the feature.
    pub fn spreads(&self, weights: &[f64]) -> Result<Vec<(Spread, f64)>, Error> {
        let moments: Vec<(f64, f64)> = match &self.store {
            Store::Panels(panels) => {
                let weights: Vec<f32> = weights.iter().map(|&weight| weight as f32).collect();
                panels.iter().flat_map(|panel| dispatch!(Level::new(), simd => panel_moments(simd, panel, &weights))).collect()
            }
            Store::Sparse(sparse) => (self.frames.iter().enumerate())
                .map(|(feature, frame)| {
                    let (rows, values) = sparse.column(feature);
                    rows.iter()
                        .zip(values)
                        .fold((0.0, 0.0), |(sum, squares), (&row, value)| {
                            let weighted = weights[row as usize] * value * frame.gain;
                            (sum + weighted, squares + weighted * value * frame.gain)
                        })
                })
                .collect(),
            Store::Columns => (0..self.frames.len())
                .map(|feature| deviation_sums(&self.design.column(feature).values, weights, 0.0))
                .map(|(square, mean)| (mean, square))
                .collect(),
        };
        let spread = |((mean, square), frame): ((f64, f64), &Frame)| {
            if !(mean + square).is_finite() {
                return Err(Error::NotFinite);
            }
            let mean = if self.design.centred { mean } else { 0.0 };
            let variance = (square - mean * mean).max(0.0);
            let spread = Spread::new(*frame, mean, variance.sqrt(), self.design.matrix.rounding());
            let is_doubtful = variance < CANCELLED * square || (square > 0.0 && square < 1e-25);
            let unit = if spread.deviation > 0.0 {
                variance.sqrt().recip()
            } else {
                0.0
            };
            Ok((spread, if is_doubtful { f64::INFINITY } else { unit }))
        };
        moments.into_iter().zip(&self.frames).map(spread).collect()
    }

    /// The product of each of `features`, in increasing order, with each of at most `BATCH` vectors.
    pub fn products(&self, vectors: &[Vec<f64>], features: &[usize]) -> Vec<Products> {
        let by_row = |scale: f64| {
            let mut rows = vec![[0.0; 8]; vectors[0].len()];
            for (lane, vector) in vectors.iter().enumerate() {
                rows.iter_mut()
                    .zip(vector)
                    .for_each(|(row, value)| row[lane] = (value * scale) as f32);
            }
            rows
        };
        let size = dot(&vectors[0], &vectors[0]).sqrt().max(1e-30);
        let mut output = Vec::with_capacity(features.len());
        match &self.store {
            Store::Panels(panels) => {
                let rows = by_row(size.recip());
                for features in features.chunk_by(|a, b| a / PANEL == b / PANEL) {
                    let sums = dispatch!(Level::new(), simd => panel_products(simd, &panels[features[0] / PANEL], &rows));
                    output.extend(features.iter().map(|feature| {
                        std::array::from_fn(|lane| sums[lane][feature % PANEL] * size)
                    }));
                }
            }
            Store::Sparse(sparse) => {
                let rows = by_row(size.recip());
                dispatch!(Level::new(), simd => for &feature in features {
                    let sums = sparse_products(simd, sparse.column(feature), self.frames[feature].gain, &rows);
                    output.push(sums.map(|sum| sum * size));
                });
            }
            Store::Columns => {
                let vectors: Vec<&[f64]> = vectors.iter().map(Vec::as_slice).collect();
                output.extend(features.iter().map(|&feature| {
                    let sums = dots(&vectors, &self.design.column(feature).values);
                    std::array::from_fn(|lane| sums.get(lane).copied().unwrap_or(0.0))
                }));
            }
        }
        output
    }
}

fn panels<'a, T: Real>(view: ArrayView2<T>, design: &Design) -> (Vec<Frame>, Store<'a>) {
    let parts: Vec<_> = view.axis_chunks_iter(Axis(1), PANEL).collect();
    let (frames, panels): (Vec<Vec<Frame>>, _) =
        parts.par_iter().map(|&part| panel(part, design)).unzip();
    (frames.concat(), Store::Panels(panels))
}

fn panel<T: Real>(part: ArrayView2<T>, design: &Design) -> (Vec<Frame>, Vec<[f32; PANEL]>) {
    let mut frames: Vec<Frame> = part
        .columns()
        .into_iter()
        .map(|column| frame_of(column, &design.sample, design.centred))
        .collect();
    let mut panel = vec![[0.0; PANEL]; part.nrows()];
    let by_row = is_row_major(&part) && part.strides()[1] == 1;
    if by_row {
        for (output, row) in panel.iter_mut().zip(part.rows()) {
            let cells = output
                .iter_mut()
                .zip(row.as_slice().unwrap_or_default())
                .zip(&frames);
            cells.for_each(|((output, &value), frame)| *output = frame.apply(value) as f32);
        }
    }
    let write = |lane: usize, frame: Frame, panel: &mut [[f32; PANEL]]| {
        let column = part.column(lane);
        panel
            .iter_mut()
            .enumerate()
            .for_each(|(row, output)| output[lane] = frame.apply(column[row]) as f32);
    };
    if !by_row {
        frames
            .iter()
            .enumerate()
            .for_each(|(lane, &frame)| write(lane, frame, &mut panel));
    }
    // The sample can miss a column's size by more than single precision spans.
    let sizes = panel.iter().fold([0.0_f32; PANEL], |sizes, row| {
        std::array::from_fn(|lane| {
            if row[lane].abs() > sizes[lane] {
                row[lane].abs()
            } else {
                sizes[lane]
            }
        })
    });
    for (lane, frame) in frames
        .iter_mut()
        .enumerate()
        .filter(|(lane, _)| !(1e-6..1e6).contains(&sizes[*lane]))
    {
        let size = part.column(lane).fold(0.0, |size, &value| {
            (value.into() - frame.origin).abs().max(size)
        });
        *frame = Frame::new(frame.origin, size);
        write(lane, *frame, &mut panel);
    }
    (frames, panel)
}

#[inline(always)]
fn flush<S: Simd>(sums: f32x16<S>, totals: &mut [f64; PANEL]) {
    totals
        .iter_mut()
        .zip(sums.as_slice())
        .for_each(|(total, &sum)| *total += f64::from(sum));
}

#[inline(always)]
fn panel_moments<S: Simd>(simd: S, panel: &[[f32; PANEL]], weights: &[f32]) -> [(f64, f64); PANEL] {
    let mut totals = [[0.0; PANEL]; 2];
    for (rows, weights) in panel.chunks(RUN).zip(weights.chunks(RUN)) {
        let (mut sums, mut squares) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
        for (row, &weight) in rows.iter().zip(weights) {
            let values = f32x16::load_array_ref(simd, row);
            (sums, squares) = (
                sums + values * weight,
                (values * weight).mul_add(values, squares),
            );
        }
        flush(sums, &mut totals[0]);
        flush(squares, &mut totals[1]);
    }
    std::array::from_fn(|lane| (totals[0][lane], totals[1][lane]))
}

#[inline(always)]
fn panel_products<S: Simd>(
    simd: S,
    panel: &[[f32; PANEL]],
    vectors: &[[f32; 8]],
) -> [[f64; PANEL]; BATCH] {
    let mut totals = [[0.0; PANEL]; BATCH];
    for (rows, vectors) in panel.chunks(RUN).zip(vectors.chunks(RUN)) {
        let mut sums = [f32x16::splat(simd, 0.0); BATCH];
        for (row, factors) in rows.iter().zip(vectors) {
            let values = f32x16::load_array_ref(simd, row);
            for (sums, &factor) in sums.iter_mut().zip(factors) {
                *sums = values.mul_add(factor, *sums);
            }
        }
        for (sums, totals) in sums.into_iter().zip(&mut totals) {
            flush(sums, totals);
        }
    }
    totals
}

#[inline(always)]
fn sparse_products<S: Simd>(
    simd: S,
    (rows, values): (&[u32], &[f64]),
    gain: f64,
    vectors: &[[f32; 8]],
) -> Products {
    let mut totals = [0.0; BATCH];
    for (rows, values) in rows.chunks(RUN).zip(values.chunks(RUN)) {
        let mut sums = f32x8::splat(simd, 0.0);
        for (&row, value) in rows.iter().zip(values) {
            sums = f32x8::load_array_ref(simd, &vectors[row as usize])
                .mul_add((value * gain) as f32, sums);
        }
        totals
            .iter_mut()
            .zip(sums.as_slice())
            .for_each(|(total, &sum)| *total += f64::from(sum));
    }
    totals
}
