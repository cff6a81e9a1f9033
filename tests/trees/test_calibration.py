"""The losses and their calibration, against scipy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from groves.trees import calibration
from groves.trees.calibration import Calibration, calibrate
from groves.trees.objective import Objective

OBJECTIVES = {
    "binary": Objective("logistic"),
    "softmax": Objective("logistic", (0.0,) * 3),
    "poisson": Objective("poisson"),
}


def log_likelihoods(name, y, scores):
    if name == "softmax":
        return log_softmax(scores, axis=0)[y, np.arange(len(y))]
    if name == "binary":
        return stats.bernoulli.logpmf(y, expit(scores[0]))
    return stats.poisson.logpmf(y, np.exp(scores[0]))


def simulate(name, n_rows, slope, shift, seed=0):
    """Outcomes whose first score is off by `shift`, and whose sums need `slope`."""
    generator = np.random.default_rng(seed)
    starts, sums = generator.normal(0.3, 0.7, (2, OBJECTIVES[name].n_outputs, n_rows))
    scores = starts + slope * sums
    scores[0] += shift
    if name == "poisson":
        return generator.poisson(np.exp(scores[0])), starts, sums
    if name == "binary":
        return (scores[0] > generator.logistic(size=n_rows)).astype(int), starts, sums
    return (scores + generator.gumbel(size=scores.shape)).argmax(axis=0), starts, sums


@pytest.mark.parametrize("name", OBJECTIVES)
def test_deviances_and_derivatives_are_the_likelihoods(name):
    objective, (y, scores, direction) = OBJECTIVES[name], simulate(name, 50, 1, 0)
    observed, means = objective.observed(y), objective.means(scores)
    below, here, above = (
        -log_likelihoods(name, y, scores + step * direction) for step in (-1e-4, 0, 1e-4)
    )
    perfect = -stats.poisson.logpmf(y, y) if name == "poisson" else 0
    # Rounding.
    assert_allclose(objective.deviances(observed, scores), 2 * (here - perfect), atol=1e-10)
    # Central differences lose up to 1e-14 / 1e-8 to rounding.
    slopes = ((means - observed) * direction).sum(axis=0)
    assert_allclose(slopes, (above - below) / 2e-4, atol=1e-5)
    curvatures = objective.curvature_along(means, direction)
    assert_allclose(curvatures, (above - 2 * here + below) / 1e-8, atol=1e-5)


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize("n_rows", [20, 1000])
@pytest.mark.parametrize(("slope", "shift"), [(1, 0), (0.4, 0.8), (1.8, -1)])
def test_calibration_finds_the_most_probable_slope_and_shifts(name, n_rows, slope, shift):
    objective, (y, starts, sums) = OBJECTIVES[name], simulate(name, n_rows, slope, shift)
    weights = 0.5 + np.arange(n_rows) % 3 / 2

    def cost(point):
        scores = starts + point[0] * sums + point[1:, None]
        prior = calibration._SLOPE_PRECISION * (point[0] - 1) ** 2
        prior += calibration._SHIFT_PRECISION * point[1:] @ point[1:]
        return prior / 2 - weights @ log_likelihoods(name, y, scores)

    best = minimize(cost, np.r_[1.0, np.zeros(len(sums))], method="L-BFGS-B").x
    found = calibrate(objective, objective.observed(y), starts, sums, weights)
    # Steps stop once they are under 0.01, and what remains is a few steps' worth.
    assert_allclose([found.slope, *found.shifts], best, atol=0.03)


def test_two_common_classes_beside_a_rare_one_get_their_shares():
    generator, objective = np.random.default_rng(0), OBJECTIVES["softmax"]
    starts, sums = np.array([[0], [0], [-5.0]]), generator.normal(0, 0.3, (3, 5000))
    y = (starts + sums + [[0.3], [0], [0]] + generator.gumbel(size=sums.shape)).argmax(axis=0)
    found = calibrate(objective, objective.observed(y), starts, sums, np.ones(5000))
    shares = objective.means(found.apply(starts, sums)).mean(axis=1)
    # Shifts that are 0.03 off move a share by a quarter of that.
    assert_allclose(shares, np.bincount(y) / 5000, atol=0.008)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_without_evidence_nothing_changes(name):
    objective, (y, starts, sums) = OBJECTIVES[name], simulate(name, 20, 3, 1)
    found = calibrate(objective, objective.observed(y), starts, sums, np.zeros(20))
    assert found == Calibration(1, (0,) * len(sums))


@given(st.sampled_from(list(OBJECTIVES)), st.floats(-2, 2), st.floats(-3, 3), st.integers(0, 1000))
def test_calibration_keeps_the_order_and_never_fits_worse(name, slope, shift, seed):
    objective, (y, starts, sums) = OBJECTIVES[name], simulate(name, 200, slope, shift, seed)
    found = calibrate(objective, objective.observed(y), starts, sums, np.ones(200))
    assert found.slope > 0
    before, after = (
        log_likelihoods(name, y, one.apply(starts, sums)).sum() for one in (Calibration(), found)
    )
    # Stopping 0.01 short of the optimum costs about 200 · 0.01².
    assert after > before - 0.02
