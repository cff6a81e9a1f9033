//! Tests of the engine against plain, slow references, and the helpers that they share.

mod binning;
mod categories;
mod ensemble;
mod growing;
mod likelihoods;
mod losses;
mod routing;
mod sampling;
mod training;
mod wide;

use fearless_simd::Level;
use groves_runtime::{Control, Stream};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed};
use std::sync::Arc;

use crate::grower::{Grower, Request, Shape};
use crate::route::leaf_of;
use crate::sample::Sample;
use crate::table::Bins;
use crate::tree::{Test, Tree};
use crate::{Bag, Binning, Column, Grove, Jitter, Mode, Problem, Style, Table, Target, Update};

fn cases(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2007),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Every instruction set that this processor runs.
fn simd_levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let lower = [
        best.as_sse2().map(Level::Sse2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_avx512().and(best.as_avx2()).map(Level::Avx2),
    ];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let lower = [None];
    lower.into_iter().flatten().chain([best]).collect()
}

fn any_jitter() -> impl Strategy<Value = Jitter> {
    proptest::sample::select(vec![Jitter::None, Jitter::Fine, Jitter::Coarse])
}

fn published() -> Style {
    Style::default()
}

/// An owned column.
#[derive(Clone, Debug)]
enum Feature {
    Numbers(Vec<f64>),
    Codes(Vec<u16>),
}

fn columns(features: &[Feature]) -> Vec<Column<'_>> {
    (features.iter())
        .map(|feature| match feature {
            Feature::Numbers(values) => Column::F64(values.into()),
            Feature::Codes(codes) => Column::Codes(codes.into()),
        })
        .collect()
}

fn table(features: &[Feature], reference: Option<&[Binning]>) -> Table {
    let columns = columns(features);
    let mut table = Table::new(columns[0].n_rows());
    table
        .push(&columns, reference, &Control::default())
        .unwrap();
    table
}

fn problem(features: &[Feature], target: Vec<f32>, weights: Option<Vec<f32>>) -> Problem {
    Problem::new(
        Arc::new(table(features, None)),
        Target::numbers(target),
        weights,
        None,
        Vec::new(),
    )
    .unwrap()
}

/// Seeded test data of a fixed number of rows.
struct Random {
    stream: Stream,
    n_rows: usize,
}

impl Random {
    fn new(seed: u64, n_rows: usize) -> Self {
        Self {
            stream: Stream::new(seed, &[]),
            n_rows,
        }
    }

    fn each<T>(&mut self, mut draw: impl FnMut(&mut Stream) -> T) -> Vec<T> {
        (0..self.n_rows).map(|_| draw(&mut self.stream)).collect()
    }

    /// Uniform on [-1, 1), so of variance 1/3.
    fn noise(&mut self) -> Vec<f32> {
        self.each(|stream| 2.0 * stream.unit() - 1.0)
    }

    /// Uniform on [0.25, 4).
    fn weights(&mut self) -> Vec<f32> {
        self.each(|stream| 0.25 + 3.75 * stream.unit())
    }

    /// Whole numbers below `bound`, of which a share is missing.
    fn numbers(&mut self, bound: usize, missing: f32) -> Vec<f64> {
        self.each(|stream| {
            if stream.unit() < missing {
                f64::NAN
            } else {
                stream.below(bound) as f64
            }
        })
    }

    /// Codes up to `n_levels`, the missing one included.
    fn codes(&mut self, n_levels: u16) -> Vec<u16> {
        self.each(|stream| stream.below(usize::from(n_levels) + 1) as u16)
    }

    /// Five features, one of each kind, and a target in which all of them interact.
    fn mixed(&mut self) -> (Vec<Feature>, Vec<f32>) {
        let (fine, coarse) = (self.numbers(1000, 0.0), self.numbers(20, 0.2));
        let codes = [2, 12, 300].map(|n_levels| self.codes(n_levels));
        let mut target = self.noise();
        for (row, target) in target.iter_mut().enumerate() {
            let [binary, narrow, wide] = codes.each_ref().map(|codes| f32::from(codes[row] % 2));
            let sum =
                fine[row] as f32 / 500.0 + f32::from(coarse[row] < 8.0) + binary + narrow + wide;
            *target = 0.1 * (*target + sum * sum) - 1.0;
        }
        let numbers = [fine, coarse].map(Feature::Numbers);
        (
            numbers
                .into_iter()
                .chain(codes.map(Feature::Codes))
                .collect(),
            target,
        )
    }
}

fn grow_on(problem: &Problem, sample: &Sample, leaf_fraction: f64, style: Style) -> Tree {
    let request = Request {
        sample,
        curved: None,
        targets: &problem.target.values,
        shape: Shape {
            leaf_fraction,
            style,
        },
        banned: &vec![false; problem.table.n_features()],
    };
    Grower::new(problem, &Control::default())
        .grow(&request, &mut Stream::new(0, &[]))
        .unwrap()
}

/// The published tree on every row once.
fn grow(problem: &Problem, leaf_fraction: f64) -> Tree {
    grow_on(
        problem,
        &Sample::draw(problem, &[], None),
        leaf_fraction,
        published(),
    )
}

fn bag(seed: u64, mode: Mode) -> Bag {
    Bag {
        seed,
        index: 0,
        mode,
        style: published(),
        max_sweeps: 4,
        max_score: f64::INFINITY,
        update: Update::Gradient,
        bootstrap: true,
        held_out: Vec::new(),
        tree_counts: vec![1, 2, 4],
        leaf_fractions: vec![0.5, 0.2, 0.05],
        first_layer: 0,
        start: Vec::new(),
    }
}

fn train(bag: &Bag, problem: &Problem) -> Vec<Grove> {
    bag.train(problem, &Control::default()).unwrap()
}

fn value_at(tree: &Tree, bins: &Bins, row: usize) -> f32 {
    tree.values()[leaf_of(tree, bins, row)]
}

/// The documented meaning of a test, without the engine's code for it.
fn goes_right(test: &Test, bin: usize) -> bool {
    match test {
        Test::Threshold { shift, limit } => {
            (bin + 256 - usize::from(*shift)) % 256 > usize::from(*limit)
        }
        Test::Levels(set) => set[bin / 8] & (1 << (bin % 8)) != 0,
    }
}

struct Node {
    rows: Vec<usize>,
    depth: u32,
    parent: Option<usize>,
    /// The slot of a leaf.
    leaf: Option<usize>,
}

/// The nodes that `rows` pass through, from the order of the splits alone and not their links.
///
/// The children of split `k` are nodes `2k + 1` and `2k + 2`.
fn replay(tree: &Tree, bins: &Bins, rows: impl IntoIterator<Item = usize>) -> Vec<Node> {
    let mut nodes = vec![Node {
        rows: rows.into_iter().collect(),
        depth: 0,
        parent: None,
        leaf: Some(0),
    }];
    for (index, split) in tree.splits().iter().enumerate() {
        let slot = split.slot as usize;
        let parent = nodes
            .iter()
            .position(|node| node.leaf == Some(slot))
            .unwrap();
        nodes[parent].leaf = None;
        let (right, left) = (nodes[parent].rows.iter())
            .partition(|&&row| goes_right(&split.test, bins.at(split.feature as usize, row)));
        let depth = nodes[parent].depth + 1;
        for (rows, slot) in [(left, slot), (right, index + 1)] {
            nodes.push(Node {
                rows,
                depth,
                parent: Some(parent),
                leaf: Some(slot),
            });
        }
    }
    nodes
}
