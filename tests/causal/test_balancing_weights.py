import clarabel
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from groves import balancing_weights
from groves.causal import weights as module

KINDS = ["normal", "duplicate", "binary", "constant", "no overlap", "collinear", "skewed"]


def problem(kind, n, p, is_unscaled, seed):
    rng = np.random.default_rng(seed)
    x, target = rng.normal(size=(n, p)), 0.3 * rng.normal(size=p)
    if kind == "duplicate":
        copies = rng.integers(max(p // 2, 1), size=p)
        x, target = x[rng.integers(n, size=n)][:, copies], target[copies]
    elif kind == "binary":
        x, target = 1.0 * (x > 0.5), rng.random(p)
    elif kind == "constant":
        x[:, ::3], target[::3], target[0] = 5, 5, 5.3
    elif kind == "no overlap":
        target += 5
    elif kind == "collinear":
        x = 0.01 * x + rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))
        target = x[:3].mean(axis=0)
    elif kind == "skewed":
        x = np.exp(2 * x)
        target = 1.1 * x[:4].mean(axis=0)
    scales = 10 ** rng.uniform(-2, 4, p) if is_unscaled else 1
    return np.asarray(x * scales, order="CF"[seed % 2]), target * scales


def objective(weights, x, target, zeta=0.5):
    return (1 - zeta) * weights @ weights + zeta * np.abs(weights @ (x - target)).max() ** 2


def clarabel_weights(x, target, zeta, cap):
    (n, p), identity = x.shape, np.eye(len(x), len(x) + 1)
    bounds = [np.c_[sign * (x - target).T, -np.ones(p)] for sign in (1, -1)]
    rows = np.vstack([np.r_[np.ones(n), 0], *bounds, -identity, identity])
    limits = np.r_[1, np.zeros(2 * p + n), np.full(n, cap or 1)]
    cost = sparse.diags(np.r_[np.full(n, 1 - zeta), zeta], format="csc")
    options = clarabel.DefaultSettings()
    options.verbose, options.tol_gap_abs, options.tol_gap_rel = False, 1e-12, 1e-10
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(limits) - 1)]
    found = clarabel.DefaultSolver(
        cost, np.zeros(n + 1), sparse.csc_matrix(rows), limits, cones, options
    ).solve()
    weights = np.clip(found.x[:n], 0, cap)
    return weights / weights.sum() if str(found.status) == "Solved" else None


@settings(max_examples=200)
@given(
    st.sampled_from(KINDS),
    st.integers(1, 80),
    st.integers(1, 100),
    st.booleans(),
    st.sampled_from([0.01, 0.5, 0.99]),
    st.booleans(),
    st.integers(0, 2**32),
)
def test_it_agrees_with_clarabel(kind, n, p, is_unscaled, zeta, is_capped, seed):
    x, target = problem(kind, n, p, is_unscaled, seed)
    cap = n ** (-2 / 3) if is_capped else None
    found = balancing_weights(x, target, zeta, max_weight=cap)
    assert found.gap <= 1e-6
    assert found.weights.sum() == pytest.approx(1, abs=1e-10)
    assert 0 <= found.weights.min() <= found.weights.max() <= (cap or 1 + 1e-10)
    reference = clarabel_weights(x, target, zeta, cap)
    # Clarabel gives up on some unscaled problems, and ends high on others.
    assert is_unscaled or kind == "skewed" or reference is not None
    if reference is not None:
        ratio = objective(found.weights, x, target, zeta) / objective(reference, x, target, zeta)
        assert (0 if is_unscaled else 1 - 1e-5) < ratio < 1 + 1.1e-6


def test_a_tall_problem_meets_the_optimality_conditions():
    x, target = problem("normal", 40_000, 12, False, 0)
    found = balancing_weights(x, target)
    scores, used = -x @ found.multipliers, found.weights > 0
    shift = (scores - found.weights)[used].mean()
    assert np.maximum(scores - shift, 0) == pytest.approx(found.weights, abs=1e-12)
    assert found.imbalances == pytest.approx(found.weights @ x - target, abs=1e-12)
    # The imbalance is a small part of the objective, so the gap fixes it only loosely.
    assert found.max_imbalance == pytest.approx(np.abs(found.multipliers).sum(), rel=0.1)


def test_whole_sample_weights_equal_repeated_rows():
    x, target = problem("normal", 30, 8, False, 1)
    # With a mean of 1 on the rows that have any, ζ means the same in both.
    counts = np.resize([0, 1, 2, 3], 30)
    odds = 1 / counts[counts > 0].mean()
    repeated = balancing_weights(x.repeat(counts, axis=0), target, odds / (1 + odds)).weights
    merged = np.bincount(np.arange(30).repeat(counts), repeated, 30)
    assert balancing_weights(x, target, sample_weight=counts).weights == pytest.approx(
        merged, abs=1e-4
    )


def test_offsets_and_containers_change_nothing():
    x, target = problem("normal", 50, 6, False, 2)
    expected = balancing_weights(x, target).weights
    strided = np.repeat(x, 2, axis=1)[:, ::2]
    for data in (pl.DataFrame(x), pl.DataFrame(x).lazy(), pd.DataFrame(x), x.tolist(), strided):
        assert balancing_weights(data, list(target)).weights == pytest.approx(expected, abs=1e-9)
    # A double near 1e9 is exact to 1e-7.
    assert balancing_weights(x + 1e9, target + 1e9).weights == pytest.approx(expected, abs=1e-5)


def test_the_tightest_cap_gives_even_weights():
    x, target = problem("no overlap", 49, 5, True, 3)
    assert balancing_weights(x, target, max_weight=1 / 49).weights == pytest.approx(1 / 49)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"zeta": 1}, "zeta must lie strictly"),
        ({"target": [0, 0, 0]}, "target has 3 values, but X has 2 columns"),
        ({"target": [0, np.nan]}, "target is missing"),
        ({"max_weight": 0.1}, "at least 1/3"),
        ({"sample_weight": [1, -1, 1]}, "sample_weight is negative"),
        ({"X": np.array([[0, 1], [1, np.nan], [2, 3]])}, "'x1' is missing"),
        ({"X": np.array([[0, 1], [np.inf, 2], [2, 3]])}, "'x0' is infinite"),
        ({"X": np.array([[0, 1], [1, 1e200], [2, 3]])}, "'x1' .* too large to square"),
        ({"X": pl.DataFrame({"a": [1, 2], "b": ["u", "v"]})}, "'b' must hold numbers"),
        ({"X": np.zeros((0, 2))}, "no rows"),
        ({"X": sparse.eye(2)}, "dense"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        balancing_weights(**{"X": np.eye(3, 2), "target": [0.5, 0.5]} | change)


def test_weights_that_did_not_converge_are_an_error(monkeypatch):
    monkeypatch.setattr(module, "GAP", -1.0)
    with pytest.raises(ValueError, match=r"Column .* did not converge"):
        balancing_weights(*problem("normal", 10, 3, False, 0))
