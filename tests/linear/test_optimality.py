"""The optimality conditions, recomputed in NumPy on random problems."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit

from groves import enet_path

LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "float32": lambda X: X.astype(np.float32),
    "csc": sparse.csc_array,
    "csr": sparse.csr_matrix,
}
SHAPES = [(12, 1), (12, 5), (60, 8), (300, 30), (200, 70), (90, 80), (15, 40), (30, 200)]


@dataclass(frozen=True)
class Case:
    seed: int
    shape: tuple[int, int]
    layout: str
    loss: str
    l1_ratio: float
    fit_intercept: bool
    standardize: bool
    has_weights: bool
    has_offset: bool
    has_factors: bool
    # Scales of the columns and of y lie within this many powers of ten of 1.
    decades: int
    correlation: float
    density: float
    n_alphas: int

    def build(self):
        rng, (n, p) = np.random.default_rng(self.seed), self.shape
        X = np.sqrt(1 - self.correlation) * rng.normal(size=(n, p))
        X += np.sqrt(self.correlation) * rng.normal(size=(n, 1)) + rng.normal(size=p)
        X[8:] *= rng.random((n - 8, p)) < self.density
        # Twin rows of opposite classes keep two unpenalised columns from separating them.
        X[:4] = X[4:8]
        y = X[:, :5] @ rng.normal(size=min(p, 5)) + rng.choice([0.1, 1]) * rng.normal(size=n)
        unit = 10 ** rng.uniform(-self.decades, self.decades)
        if self.loss == "logistic":
            y, unit = 1.0 * (y > np.median(y)), 1.0
            y[:4] = 1 - y[4:8]
        X *= 10 ** rng.uniform(-self.decades, self.decades, p)
        weights, factors = rng.exponential(size=n) + 0.01, rng.uniform(0.2, 3, p)
        weights[8:] *= rng.random(n - 8) < 0.8
        factors[rng.integers(p, size=2)] = 0
        arguments = {
            "sample_weight": weights if self.has_weights else np.ones(n),
            "offset": unit * rng.normal(size=n) if self.has_offset else None,
            "penalty_factor": factors if self.has_factors else np.ones(p),
        }
        for name in ("loss", "l1_ratio", "fit_intercept", "standardize"):
            arguments[name] = getattr(self, name)
        return X.astype(np.float32).astype(np.float64), unit * y, arguments


cases = st.builds(
    Case,
    seed=st.integers(0, 10**6),
    shape=st.sampled_from(SHAPES),
    layout=st.sampled_from(list(LAYOUTS)),
    loss=st.sampled_from(["squared", "logistic"]),
    l1_ratio=st.sampled_from([1.0, 0.0, 0.05, 0.5, 0.95]),
    decades=st.sampled_from([0, 1, 3]),
    correlation=st.sampled_from([0, 0.5, 0.99]),
    density=st.sampled_from([1, 0.2]),
    n_alphas=st.sampled_from([1, 4, 30]),
)


def assess(path, X, y, arguments):
    """At each α, the objective and the worst violation on standardised columns and target."""
    weights = arguments["sample_weight"] / arguments["sample_weight"].sum()
    offset = np.zeros(len(y)) if arguments["offset"] is None else arguments["offset"]
    has_intercept, l1_ratio = arguments["fit_intercept"], arguments["l1_ratio"]

    def spread(values):
        return np.sqrt(weights @ (values - has_intercept * (weights @ values)) ** 2)

    scores = X @ path.coefs + path.intercepts + offset[:, None]
    if arguments["loss"] == "logistic":
        residuals, unit = y[:, None] - expit(scores), 1.0
        losses = np.logaddexp(0, (1 - 2 * y[:, None]) * scores)
    else:
        residuals, unit = y[:, None] - scores, spread(y - offset)
        losses = residuals**2 / 2
    deviations = spread(X)[:, None]
    scales = deviations if arguments["standardize"] else 1.0
    strengths, coefs = arguments["penalty_factor"][:, None] * path.alphas, path.coefs * scales
    penalties = strengths * (l1_ratio * np.abs(coefs) + (1 - l1_ratio) * coefs**2 / 2)
    centred = X - has_intercept * (weights @ X)
    pull = (centred.T * weights) @ residuals / scales - strengths * (1 - l1_ratio) * coefs
    bound = strengths * l1_ratio
    excess = np.where(coefs == 0, np.abs(pull) - bound, np.abs(pull - bound * np.sign(coefs)))
    worst = np.maximum(
        (excess * scales / deviations).max(axis=0), has_intercept * np.abs(weights @ residuals)
    )
    return weights @ losses + penalties.sum(axis=0), worst / unit


def check(case):
    X, y, arguments = case.build()
    matrix = LAYOUTS[case.layout](X)
    grid = case.n_alphas
    if grid == 1:
        grid = enet_path(matrix, y, alphas=4, **arguments).alphas[[1 + case.seed % 3]]
    default = enet_path(matrix, y, alphas=grid, **arguments)
    exact = enet_path(matrix, y, alphas=default.alphas, tol=1e-14, **arguments)
    objectives, violations = assess(default, X, y, arguments)
    optima, least_violations = assess(exact, X, y, arguments)
    # The solver aims at 1e-8 for this tol; the rest is room for rounding in the recomputation.
    assert least_violations.max() < 1e-7
    assert (default.kkt_residuals >= violations - 1e-7).all()
    # The promise of the default tol.
    assert (objectives / optima).max() <= 1 + 1e-6
    assert case.fit_intercept or not default.intercepts.any()


@settings(max_examples=300)
@given(cases)
def test_fits_meet_the_kkt_conditions_and_defaults_reach_the_optimum(case):
    check(case)


# Kinds of problem that are too rare for the random draws to be sure of meeting.
HARD = {
    "wide ridge with free columns":
        (27992, (30, 200), "csr", "squared", 0.0, True, False, False, False, True, 1, 0, 0.2, 1),
    "logistic path with factors":
        (57331, (90, 80), "F", "logistic", 1.0, True, True, False, True, True, 0, 0, 0.2, 30),
    "logistic path on raw columns":
        (236941, (300, 30), "csc", "logistic", 1, True, False, False, False, False, 0, 0.5, 1, 30),
    "correlated sparse lasso":
        (532948, (15, 40), "csr", "squared", 1.0, True, True, True, False, False, 1, 0.99, 1, 4),
    "correlated sparse ridge":
        (885191, (60, 8), "csr", "squared", 0.0, True, True, False, True, True, 3, 0.99, 1, 30),
    "wide ridge on columns of very different sizes":
        (0, (15, 40), "C", "logistic", 0.0, False, False, False, False, False, 3, 0, 1, 1),
}  # fmt: skip


@pytest.mark.parametrize("fields", HARD.values(), ids=HARD)
def test_hard_cases(fields):
    check(Case(*fields))
