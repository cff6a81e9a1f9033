//! A whole request: paths on all rows and on each fold, for each mix of penalties.

use groves_runtime::{Control, map_in_order};
use ndarray::ArrayView2;

use crate::design::Design;
use crate::error::Error;
use crate::kernels::sum;
use crate::loss::Loss;
use crate::matrix::{Frame, Matrix, Real, frame_of, sample_rows, with_view};
use crate::model::Model;
use crate::moments::{Moments, Source, part_rows};
use crate::newton::Newton;
use crate::path::{Driver, RidgeScale};
use crate::penalty::Penalty;
use crate::quadratic::MAX_FACTORED;
use crate::rows::Rows;
use crate::screen::Screen;
use crate::solutions::Path;
use crate::tall::Tall;

/// Up to this many features, all their moments cost less than screening would.
const FEW_FEATURES: usize = 64;

pub struct Problem<'a> {
    pub matrix: Matrix<'a>,
    pub loss: Loss,
    /// For squared loss, best standardised: tolerances are absolute.
    pub target: &'a [f64],
    pub target_scale: f64,
    /// They sum to 1.
    pub weights: &'a [f64],
    /// For logistic loss. For squared loss, subtract it from the target.
    pub offset: Option<&'a [f64]>,
    pub factors: &'a [f64],
    pub fit_intercept: bool,
    pub standardize: bool,
}

pub enum Grid {
    /// Decreasing.
    Given(Vec<f64>),
    /// Geometric, from the largest useful α down to `ratio` times it.
    Spanning { count: usize, ratio: f64 },
}

pub struct Fold {
    /// None for all rows that are not held out.
    pub training: Option<Vec<u32>>,
    pub held_out: Vec<u32>,
}

pub struct Request {
    pub l1_ratios: Vec<f64>,
    pub grid: Grid,
    pub folds: Vec<Fold>,
    pub relaxes: bool,
    pub tolerance: f64,
}

pub struct Fit {
    /// Each feature's weighted mean, or 0 without an intercept.
    pub means: Vec<f64>,
    /// For each l1 ratio, the path on all rows and then that of each fold.
    pub paths: Vec<Vec<Path>>,
}

type Job<'j> = &'j mut dyn FnMut(&mut dyn Model) -> Result<(), Error>;

impl Problem<'_> {
    pub fn fit(&self, request: &Request, control: &Control) -> Result<Fit, Error> {
        self.validate(request)?;
        if self.suits_moments(request) {
            return with_view!(self.matrix, view => self.fit_from_moments(view, request, control), _ => unreachable!());
        }
        let (n_rows, n_features) = (self.matrix.n_rows(), self.matrix.n_features());
        let design = Design::new(self.matrix.reborrow(), self.weights, self.fit_intercept);
        let screen = Screen::new(
            &design,
            n_features <= n_rows || request.l1_ratios.contains(&0.0),
        );
        let rows = |weights, held_out| Rows {
            design: &design,
            screen: &screen,
            loss: self.loss,
            target: self.target,
            offset: self.offset,
            weights,
            held_out,
        };
        let spreads = screen.spreads(self.weights)?;
        let means = spreads.iter().map(|(spread, _)| spread.mean).collect();
        let paths = self.run_paths(request, |fold, job| {
            let Some(fold) = fold.map(|index| &request.folds[index]) else {
                return job(&mut Newton::new(
                    rows(self.weights.into(), None),
                    spreads.clone(),
                    control,
                )?);
            };
            let weights = self.weights_of(&self.training_rows(fold));
            let held_out = self.weights_of(&fold.held_out);
            let spreads = screen.spreads(&weights)?;
            job(&mut Newton::new(
                rows(weights.into(), Some(held_out)),
                spreads,
                control,
            )?)
        })?;
        Ok(Fit { means, paths })
    }

    fn suits_moments(&self, request: &Request) -> bool {
        let (n_rows, n_features) = (self.matrix.n_rows(), self.matrix.n_features());
        let is_single = matches!(&request.grid, Grid::Given(alphas) if alphas.len() == 1)
            && request.folds.is_empty();
        let needs_most =
            !is_single || request.l1_ratios.contains(&0.0) || n_features <= 8 * FEW_FEATURES;
        let is_tall = n_features <= FEW_FEATURES
            || (needs_most && 2 * n_features <= n_rows && n_features <= MAX_FACTORED);
        self.loss == Loss::Squared && !self.matrix.is_sparse() && is_tall
    }

    fn fit_from_moments<T: Real>(
        &self,
        view: ArrayView2<T>,
        request: &Request,
        control: &Control,
    ) -> Result<Fit, Error> {
        let (n_rows, n_features) = view.dim();
        let sample = sample_rows(self.weights);
        let frames: Vec<Frame> = view
            .columns()
            .into_iter()
            .map(|column| frame_of(column, &sample, self.fit_intercept))
            .collect();
        let source = Source {
            view: view.view(),
            frames: &frames,
            target: self.target,
            weights: self.weights,
        };
        // Folds that share out the rows need one pass in all, if their moments fit in memory.
        let shares_parts =
            is_partition(&request.folds, n_rows) && request.folds.len() * n_features <= n_rows;
        let all_rows: Vec<u32> = (0..n_rows as u32).collect();
        let parts: Vec<&[u32]> = if shares_parts {
            request
                .folds
                .iter()
                .map(|fold| &fold.held_out[..])
                .collect()
        } else {
            all_rows.chunks(part_rows(n_rows, n_features)).collect()
        };
        let parts = source.moments(&parts, control)?;
        let total = Moments::sum(parts.iter());
        if !total.is_finite() {
            return Err(Error::NotFinite);
        }
        let paths = self.run_paths(request, |fold, job| {
            let mut solve = |moments, held_out| {
                job(&mut Tall::new(
                    moments,
                    held_out,
                    &frames,
                    self.fit_intercept,
                    self.matrix.rounding(),
                    control,
                ))
            };
            let Some(index) = fold else {
                return solve(&total, None);
            };
            if shares_parts {
                let others = Moments::sum(parts[..index].iter().chain(&parts[index + 1..]));
                return solve(&others, Some(&parts[index]));
            }
            let fold = &request.folds[index];
            let own = source.moments(&[&self.training_rows(fold), &fold.held_out], control)?;
            solve(&own[0], Some(&own[1]))
        })?;
        let mean = |(feature, frame): (usize, &Frame)| {
            if self.fit_intercept {
                frame.origin + total.mean(feature, n_features + 1) / frame.gain
            } else {
                0.0
            }
        };
        Ok(Fit {
            means: frames.iter().enumerate().map(mean).collect(),
            paths,
        })
    }

    /// `with_model` runs a job on the model of a fold, or of all rows.
    fn run_paths(
        &self,
        request: &Request,
        with_model: impl Fn(Option<usize>, Job) -> Result<(), Error> + Sync,
    ) -> Result<Vec<Vec<Path>>, Error> {
        let drive = |fold, l1_ratio, work: &mut dyn FnMut(Driver) -> Result<(), Error>| {
            let penalty = Penalty {
                l1_ratio,
                factors: self.factors,
                standardize: self.standardize,
                target_scale: self.target_scale,
            };
            with_model(fold, &mut |model| {
                work(Driver::new(model, penalty, request.tolerance)?)
            })
        };
        // Folds need the grid of all rows before they start.
        let grids = map_in_order(&request.l1_ratios, |&l1_ratio| {
            let mut alphas = None;
            if !request.folds.is_empty() {
                drive(None, l1_ratio, &mut |driver| {
                    alphas = Some(request.grid.alphas(&driver, l1_ratio));
                    Ok(())
                })?;
            }
            Ok::<_, Error>(alphas)
        })?;
        let folds = || std::iter::once(None).chain((0..request.folds.len()).map(Some));
        let tasks: Vec<_> = (0..grids.len())
            .flat_map(|ratio| folds().map(move |fold| (ratio, fold)))
            .collect();
        let mut paths = map_in_order(&tasks, |&(ratio, fold)| {
            let (l1_ratio, mut path) = (request.l1_ratios[ratio], Path::default());
            drive(fold, l1_ratio, &mut |driver| {
                let alphas = grids[ratio]
                    .clone()
                    .unwrap_or_else(|| request.grid.alphas(&driver, l1_ratio));
                path = driver.run(&alphas, request.relaxes)?;
                Ok(())
            })?;
            // A fold may be separable by chance, and its held-out loss then speaks for itself.
            if path.separable && fold.is_none() {
                Err(Error::Separable)
            } else {
                Ok(path)
            }
        })?
        .into_iter();
        Ok(grids
            .iter()
            .map(|_| paths.by_ref().take(request.folds.len() + 1).collect())
            .collect())
    }

    fn training_rows(&self, fold: &Fold) -> Vec<u32> {
        fold.training.clone().unwrap_or_else(|| {
            let mut is_kept = vec![true; self.weights.len()];
            fold.held_out
                .iter()
                .for_each(|&row| is_kept[row as usize] = false);
            (0..is_kept.len() as u32)
                .filter(|&row| is_kept[row as usize])
                .collect()
        })
    }

    /// The weights of `rows` alone, counting repeats and scaled to sum to 1.
    fn weights_of(&self, rows: &[u32]) -> Vec<f64> {
        let mut weights = vec![0.0; self.weights.len()];
        rows.iter()
            .for_each(|&row| weights[row as usize] += self.weights[row as usize]);
        let total = sum(&weights);
        weights.iter_mut().for_each(|weight| *weight /= total);
        weights
    }

    fn validate(&self, request: &Request) -> Result<(), Error> {
        let (n_rows, n_features) = (self.matrix.n_rows(), self.matrix.n_features());
        let lengths = [
            self.target.len(),
            self.weights.len(),
            self.offset.map_or(n_rows, <[f64]>::len),
        ];
        let rows = request
            .folds
            .iter()
            .flat_map(|fold| fold.training.iter().flatten().chain(&fold.held_out));
        let valid = (1..=u32::MAX as usize).contains(&n_rows)
            && lengths == [n_rows; 3]
            && self.factors.len() == n_features
            && (sum(self.weights) - 1.0).abs() < 1e-6
            && rows.max().is_none_or(|&row| (row as usize) < n_rows);
        valid
            .then_some(())
            .ok_or(Error::Invalid("the parts of a linear problem do not match"))
    }
}

fn is_partition(folds: &[Fold], n_rows: usize) -> bool {
    if folds.len() < 2 || folds.iter().any(|fold| fold.training.is_some()) {
        return false;
    }
    let mut counts = vec![0_u8; n_rows];
    for &row in folds.iter().flat_map(|fold| &fold.held_out) {
        counts[row as usize] = counts[row as usize].saturating_add(1);
    }
    counts.iter().all(|&count| count == 1)
}

impl Grid {
    fn alphas(&self, driver: &Driver, l1_ratio: f64) -> Vec<f64> {
        let (count, ratio) = match *self {
            Self::Given(ref alphas) => return alphas.clone(),
            Self::Spanning { count, ratio } => (count, ratio),
        };
        // Ridge never reaches zero, but shrinks every direction tenfold at ten times the trace.
        let RidgeScale { trace, mean, least } = driver.ridge_scale;
        let (first, last) = match driver.largest_alpha {
            _ if l1_ratio == 0.0 && trace > 0.0 => (10.0 * trace, least * ratio / 10.0),
            0.0 => (1.0, ratio),
            // The L1 term follows the target's units and the ridge term does not, so a path for a
            // target in large units has to go on until the ridge is weak too.
            largest if trace > 0.0 => (largest, largest.min(10.0 * mean) * ratio),
            largest => (largest, largest * ratio),
        };
        (0..count)
            .map(|index| first * (last / first).powf(index as f64 / (count - 1).max(1) as f64))
            .collect()
    }
}
