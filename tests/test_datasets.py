import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kstest
from sklearn.linear_model import LinearRegression

from groves.datasets import ball, confounded, fading, hooker


def test_hooker_follows_its_formula():
    data = hooker(100, random_state=0)
    assert data.columns == [*(f"x{i}" for i in range(1, 11)), "y"]
    expected = [
        math.pi ** (x1 * x2) * math.sqrt(2 * x3)
        - math.asin(x4)
        + math.log(x3 + x5)
        - (x9 / x10) * math.sqrt(x7 / x8)
        - x2 * x7
        for x1, x2, x3, x4, x5, _, x7, x8, x9, x10, _ in data.rows()
    ]
    # Rounding in double precision.
    assert_allclose(data["y"], expected, atol=1e-12)


def test_hookers_noise_is_a_multiple_of_the_functions_spread():
    clean, noisy = (hooker(20_000, noise=noise, random_state=0)["y"] for noise in (0, 0.5))
    # Four standard errors of a standard deviation.
    assert (noisy - clean).std() == pytest.approx(0.5 * clean.std(), rel=0.02)


@pytest.mark.parametrize("effect", [1.0, -3.0])
def test_confounded_has_the_stated_effect_and_bias(effect):
    data = confounded(200_000, effect=effect, random_state=0)
    x1, x2, x3, x4, x5, treatment, outcome = data.to_numpy().T
    assert set(treatment) == {0, 1}

    def coefficients(*covariates):
        return LinearRegression().fit(np.c_[treatment, *covariates], outcome).coef_

    # Each standard error is at most 0.007.
    assert coefficients()[0] == pytest.approx(effect + 1.15, abs=0.03)
    adjusted = coefficients(x4, x5, np.sin(2 * x1), x2**2, x1 * x3)
    assert_allclose(adjusted[:3], [effect, 0, 0], atol=0.03)
    # The confounding is not linear, so a linear adjustment leaves much of the bias.
    assert coefficients(x1, x2, x3)[0] > effect + 0.3


@pytest.mark.parametrize("decay", [0, 0.5, 2])
def test_fading_coefficients_have_the_stated_spread(decay):
    coefficients = fading(1, 2000, decay=decay, random_state=0).coefficients
    assert kstest(coefficients * np.arange(1, 2001) ** decay, "norm").pvalue > 0.001


def test_fading_is_linear_with_the_stated_noise():
    truth = fading(5000, 4, noise=3, random_state=0)
    assert truth.data.columns == ["x1", "x2", "x3", "x4", "y"]
    noise = truth.data["y"].to_numpy() - truth.data.drop("y").to_numpy() @ truth.coefficients
    assert kstest(noise / 3, "norm").pvalue > 0.001


@pytest.mark.parametrize("n_features", [1, 3, 250])
def test_the_ball_is_filled_evenly(n_features):
    points = ball(2000, n_features, random_state=0).to_numpy()
    # The share of the volume within a radius r is r to the power of the dimension.
    assert kstest(np.linalg.norm(points, axis=1) ** n_features, "uniform").pvalue > 0.001
    # Five standard errors of a coordinate's mean.
    assert np.abs(points.mean(axis=0)).max() < 5 / math.sqrt(2000 * (n_features + 2))


@pytest.mark.parametrize(
    "make", [hooker, confounded, ball, lambda *size, **seed: fading(*size, **seed).data]
)
def test_the_seed_settles_the_rows(make):
    assert make(5, random_state=1).equals(make(5, random_state=1))
    assert not make(5, random_state=1).equals(make(5, random_state=2))


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [
        (hooker, "n_rows", 0),
        (hooker, "noise", -1),
        (confounded, "n_rows", 2.5),
        (confounded, "effect", np.nan),
        (fading, "decay", -1),
        (fading, "n_features", 0),
        (ball, "n_rows", 0),
    ],
)
def test_a_bad_argument_is_named(make, name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value})
