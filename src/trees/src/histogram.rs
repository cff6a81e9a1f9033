//! Per-bin sums of a node's rows.
//!
//! A bin's weight and weighted target are integers packed into one word. One addition updates
//! both, sums do not depend on their order, and a parent minus one child is exactly the other.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{i32x16, prelude::*};
use std::array;
use std::ops::{Add, AddAssign, Sub};
use std::sync::LazyLock;

use crate::accumulate::{Batch, RowMajor};
use crate::binning::Binning;
use crate::table::Table;

/// Thresholds that the split scan scores at once.
pub(crate) const LANES: usize = 16;

/// Weighted target in the high half, weight in the low half. Neither sum leaves an `i32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Sums(i64);

impl Sums {
    #[inline]
    pub fn new(target: i32, weight: i32) -> Self {
        Self((i64::from(target) << 32) + i64::from(weight))
    }

    #[inline]
    pub fn target(self) -> i32 {
        (self.0 >> 32) as i32
    }

    #[inline]
    pub fn weight(self) -> i32 {
        self.0 as i32
    }
}

impl Add for Sums {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Sums {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl AddAssign for Sums {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

/// One entry of every lane.
pub(crate) type Step = [Sums; LANES];

/// A step as it lies in memory: weights and targets interleaved in two vectors.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, step: &Step) -> [i32x16<S>; 2] {
    let [low, high]: &[[i32; LANES]; 2] = bytemuck::cast_ref(step);
    [
        i32x16::load_array_ref(simd, low),
        i32x16::load_array_ref(simd, high),
    ]
}

#[inline(always)]
fn store<S: Simd>(vectors: [i32x16<S>; 2], step: &mut Step) {
    let [low, high]: &mut [[i32; LANES]; 2] = bytemuck::cast_mut(step);
    vectors[0].store_array(low);
    vectors[1].store_array(high);
}

/// Where a feature's bins sit in its histogram.
///
/// Each lane owns `steps` consecutive bins, and a step holds one bin of every lane. So running
/// sums over bins are vertical vector additions, and a feature with few bins takes few steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub steps: usize,
}

impl Layout {
    fn new(binning: &Binning) -> Self {
        let n_bins = if binning.is_wide() {
            1
        } else {
            binning.n_bins()
        };
        Self {
            steps: n_bins.div_ceil(LANES),
        }
    }

    /// Each bin's position.
    #[inline]
    pub fn positions(self) -> &'static [u8; 256] {
        static BY_STEPS: LazyLock<[[u8; 256]; LANES]> = LazyLock::new(|| {
            let position = |steps: usize, bin: usize| (bin % steps * LANES + bin / steps) as u8;
            array::from_fn(|index| array::from_fn(|bin| position(index + 1, bin)))
        });
        &BY_STEPS[self.steps - 1]
    }
}

/// One feature's running sums: each bin plus the earlier bins of its lane.
///
/// The padding keeps equal bins of different features in different cache sets.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct FeatureHistogram {
    bins: [Sums; 256],
    padding: [Sums; 8],
}

impl FeatureHistogram {
    pub const EMPTY: Self = Self {
        bins: [Sums(0); 256],
        padding: [Sums(0); 8],
    };

    #[inline]
    pub fn add(&mut self, position: u8, sums: Sums) {
        self.bins[usize::from(position)] += sums;
    }

    #[inline]
    pub fn steps(&self, layout: Layout) -> &[Step] {
        &self.bins.as_chunks().0[..layout.steps]
    }

    #[inline]
    fn steps_mut(&mut self, layout: Layout) -> &mut [Step] {
        &mut self.bins.as_chunks_mut().0[..layout.steps]
    }

    #[inline(always)]
    pub fn clear(&mut self, layout: Layout) {
        self.steps_mut(layout).fill([Sums(0); LANES]);
    }

    #[inline(always)]
    pub fn make_running<S: Simd>(&mut self, simd: S, layout: Layout) {
        let mut running = [i32x16::splat(simd, 0); 2];
        for step in self.steps_mut(layout) {
            let [low, high] = load(simd, step);
            running = [running[0] + low, running[1] + high];
            store(running, step);
        }
    }

    /// The sums of each bin alone, in order from the one at `lane` and `step`.
    #[inline]
    pub fn bins_from(
        &self,
        layout: Layout,
        lane: usize,
        step: usize,
    ) -> impl Iterator<Item = Sums> {
        let steps = self.steps(layout);
        let (mut lane, mut step) = (lane, step);
        std::iter::from_fn(move || {
            let earlier = if step > 0 {
                steps[step - 1][lane]
            } else {
                Sums(0)
            };
            let sums = *steps[step].get(lane)? - earlier;
            (lane, step) = if step + 1 < steps.len() {
                (lane, step + 1)
            } else {
                (lane + 1, 0)
            };
            Some(sums)
        })
    }

    #[inline]
    pub fn missing(&self) -> Sums {
        self.bins[0]
    }
}

pub(crate) type Histogram = Box<[FeatureHistogram]>;

/// Makes the histograms of one table's nodes.
pub(crate) struct Histograms {
    pub layouts: Vec<Layout>,
    /// Of all layouts together.
    pub n_steps: usize,
    row_major: RowMajor,
}

impl Histograms {
    pub fn new(table: &Table) -> Self {
        let layouts: Vec<Layout> = table.binnings().iter().map(Layout::new).collect();
        Self {
            row_major: RowMajor::new(table, &layouts),
            n_steps: layouts.iter().map(|layout| layout.steps).sum(),
            layouts,
        }
    }

    pub fn new_histogram(&self) -> Histogram {
        vec![FeatureHistogram::EMPTY; self.layouts.len()].into()
    }

    /// Replaces `histogram` with that of `rows`.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &self,
        simd: S,
        histogram: &mut [FeatureHistogram],
        rows: &[u32],
        row_sums: &[Sums],
        batch: &mut Batch,
    ) {
        for (feature, &layout) in histogram.iter_mut().zip(&self.layouts) {
            feature.clear(layout);
        }
        self.row_major.accumulate(histogram, rows, row_sums, batch);
        for (feature, &layout) in histogram.iter_mut().zip(&self.layouts) {
            feature.make_running(simd, layout);
        }
    }

    /// Turns `parent` into the histogram of `child`'s sibling.
    #[inline(always)]
    pub fn subtract<S: Simd>(
        &self,
        simd: S,
        parent: &mut [FeatureHistogram],
        child: &[FeatureHistogram],
    ) {
        for ((parent, child), &layout) in parent.iter_mut().zip(child).zip(&self.layouts) {
            for (parent, child) in parent.steps_mut(layout).iter_mut().zip(child.steps(layout)) {
                let (whole, part) = (load(simd, parent), load(simd, child));
                store([whole[0] - part[0], whole[1] - part[1]], parent);
            }
        }
    }
}
