"""Rare levels are held as codes. Dense columns, and plain least squares, are the references."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import groves
from groves.data import terms
from groves.data.term_matrix import TermMatrix

ROLES = {"outcome": "y", "treatment": "d"}
METHODS = {
    "means": groves.difference_in_means,
    "regression": groves.regression_adjustment,
    "selection": groves.double_selection,
    "balance": groves.residual_balance,
    "published": partial(groves.residual_balance, version="published", random_state=0),
    "inverse": groves.propensity_weighting,
    "stable": partial(groves.propensity_weighting, method="stable"),
}


def shops(n_rows, n_shops, seed=0, n_makers=3):
    """The shop sways both the treatment and the outcome. The effect is 1."""
    generator = np.random.default_rng(seed)
    shop, maker = (
        generator.integers(n_shops, size=n_rows),
        generator.integers(n_makers, size=n_rows),
    )
    shop[: n_rows // 10] = 0
    x, pull = generator.normal(size=n_rows), generator.normal(size=n_shops)[shop]
    d = generator.random(n_rows) < expit(x / 3 + pull / 3)
    y = d + x + pull + np.sin(maker) / 2 + generator.normal(size=n_rows)
    return pl.DataFrame({"x": x, "shop": shop, "maker": maker, "d": d, "y": y}).cast(
        {"shop": pl.String, "maker": pl.String}
    )


@pytest.fixture
def densely(monkeypatch):
    def call(method, *arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(terms, "_RARE", 0)
            return method(*arguments, **options)

    return call


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(("estimand", "n_makers"), [("att", 3), ("ate", 80)])
def test_codes_give_what_dense_columns_give(name, estimand, n_makers, densely):
    data = shops(9000, 210, n_makers=n_makers).with_columns(w=1 + pl.col("x").abs() / 4)
    options = ROLES | {"estimand": estimand, "sample_weight": "w"}
    coded, dense = METHODS[name](data, **options), densely(METHODS[name], data, **options)
    # The lassos' thresholds and the faint ridge differ a little.
    tolerance = 1e-4 if name in ("means", "regression") else 0.1
    assert coded.estimate == pytest.approx(dense.estimate, abs=tolerance * dense.std_error)
    assert coded.std_error == pytest.approx(dense.std_error, rel=tolerance / 5)
    both = coded.balance.join(dense.balance, on="term")
    assert both.height == dense.balance.height
    np.testing.assert_allclose(both["before"], both["before_right"], atol=1e-9)
    np.testing.assert_allclose(both["after"], both["after_right"], atol=tolerance / 5)


@pytest.mark.parametrize("label", [pl.col("shop").cast(int) // 3, pl.int_range(pl.len()) // 60])
def test_clusters_that_hold_or_cross_the_levels(label, densely):
    data, options = shops(9000, 210).with_columns(site=label), ROLES | {"clusters": "site"}
    dense = densely(groves.regression_adjustment, data, **options)
    coded = groves.regression_adjustment(data, **options)
    assert coded.std_error == pytest.approx(dense.std_error, rel=1e-3)


@pytest.mark.parametrize("name", ["regression", "selection", "balance", "inverse"])
def test_ten_thousand_levels_are_adjusted_for(name):
    effect = METHODS[name](shops(300_000, 10_000), **ROLES)
    assert effect.balance.height > 10_000
    assert abs(effect.estimate - 1) < 3.5 * effect.std_error < 0.03


@pytest.mark.parametrize("name", ["regression", "selection", "balance", "inverse"])
def test_levels_of_five_rows_confound_nothing(name):
    data = shops(100_000, 18_000)
    effect = METHODS[name](data, **ROLES)
    assert abs(effect.estimate - 1) < 3 * effect.std_error < 0.03
    alone = data.select(pl.col("d").all().over("shop"))["d"]
    assert effect.diagnostics["n_alone"] == alone.sum()
    assert not effect.weights[alone.to_numpy()].any()
    assert f"{alone.sum():,} rows whose level the other arm lacks" in str(effect)


def in_levels(level, seed, treated=None, slope=1):
    generator = np.random.default_rng(seed)
    x, pull = generator.normal(size=len(level)), generator.normal(size=level.max() + 1)[level]
    d = generator.random(len(level)) < expit(x / 3 + pull) if treated is None else treated
    y = d + slope * x + pull + generator.normal(size=len(level))
    return pl.DataFrame({"x": x, "level": level, "d": d, "y": y}).cast({"level": pl.String})


ZIPF = np.exp(np.random.default_rng(0).uniform(0, 8, 3000)).astype(int)
SMALL_LEVELS = {
    "threes": partial(in_levels, np.arange(3000) // 3),
    "few fives": partial(in_levels, np.arange(900) // 5),
    "beside a strong covariate": partial(in_levels, np.arange(3000) // 5, slope=10),
    "zipf": partial(in_levels, ZIPF),
    "pairs": partial(in_levels, np.arange(1000) // 2, treated=np.arange(1000) % 2 == 0),
}


@pytest.mark.parametrize("design", SMALL_LEVELS)
@pytest.mark.parametrize(
    "method",
    [
        partial(groves.residual_balance, estimand="ate"),
        partial(groves.propensity_weighting, method="overlap"),
    ],
)
def test_small_levels_give_honest_intervals(design, method):
    effects = [method(SMALL_LEVELS[design](seed), **ROLES) for seed in range(25)]
    errors = np.array([(one.estimate - 1) / one.std_error for one in effects])
    assert abs(errors.mean()) < 0.7
    assert 0.6 < errors.std() < 1.45


def test_leaving_many_rows_out_is_poor_overlap_and_spares_the_other_methods():
    data = in_levels(np.arange(3000) // 5, 0)
    found = groves.compare_estimators(
        data, **ROLES, methods=["difference_in_means", "residual_balance"]
    )
    assert found["difference_in_means"].n_rows == 3000
    figures = found["residual_balance"].diagnostics
    assert (figures["overlap"], figures["outside_on"]) == ("poor", "level")
    assert figures["share_outside"] == pytest.approx(figures["n_alone"] / data["d"].sum())


def test_a_category_that_names_the_assigned_clusters_is_refused():
    level = np.arange(3200) // 8
    data = in_levels(level, 0, level % 2 == 0).with_columns(site="level")
    with pytest.raises(ValueError, match="covariate 'level' lies in one cluster of 'site'"):
        groves.propensity_weighting(data, **ROLES, method="overlap", clusters="site")


def test_a_category_alone_gives_the_mean_of_its_levels_effects():
    data = shops(20_000, 250).slice(2000)
    effect = groves.regression_adjustment(data, **ROLES, covariates=["shop"])
    control = pl.col("y").filter(~pl.col("d")).mean().over("shop")
    expected = data.select((pl.col("y") - control).filter("d").mean()).item()
    assert effect.estimate == pytest.approx(expected)
    assert groves.residual_balance(data, **ROLES, covariates=["shop"]).diagnostics["gap"] <= 1e-6


def test_a_column_that_follows_the_level_changes_nothing():
    data = shops(20_000, 250)
    sized = data.with_columns(size=pl.col("shop").cast(float).sqrt())
    plain, more = (groves.regression_adjustment(one, **ROLES) for one in (data, sized))
    assert more.estimate == pytest.approx(plain.estimate)


def test_a_rare_level_that_holds_many_of_the_treated_has_no_overlap():
    data = shops(30_000, 300).with_columns(d=(pl.col("shop") == "7") | (pl.col("x") % 0.01 < 3e-5))
    effect = groves.residual_balance(data, **ROLES)
    assert effect.diagnostics["overlap"] == "none"
    assert effect.diagnostics["outside_on"].startswith("shop")


def test_every_estimator_takes_thousands_of_levels():
    data = shops(12_000, 2400)
    found = groves.compare_estimators(data, **ROLES, random_state=0)
    assert list(found.skipped) == ["stable_weighting"]
    assert "Give a tolerance" in found.skipped["stable_weighting"]
    effect = groves.propensity_weighting(data, **ROLES, method="stable", tolerance=0.1)
    assert effect.diagnostics["max_imbalance"] <= 0.1 + 1e-6


@given(st.integers(0, 2**32), st.integers(0, 3), st.lists(st.integers(1, 4), max_size=3))
def test_a_term_matrix_acts_as_its_dense_form(seed, n_dense, widths):
    generator, n_rows, n_levels = np.random.default_rng(seed), 12, sum(widths)
    owners = np.repeat(np.arange(len(widths)), widths).astype(np.intp)
    codes = tuple(
        generator.choice([*np.flatnonzero(owners == at), n_levels], n_rows).astype(np.uint32)
        for at in range(len(widths))
    )
    dense, heights = generator.normal(size=(n_dense, n_rows)).T, generator.random(n_levels)
    matrix = TermMatrix(dense, codes, owners, heights)
    flags = [heights[level] * (codes[owners[level]] == level) for level in range(n_levels)]
    plain = np.column_stack([dense, *flags])
    left, right = generator.dirichlet(np.ones(n_rows)), generator.normal(size=plain.shape[1])
    rows, chosen = generator.permutation(n_rows)[:5], np.flatnonzero(right > 0)
    for found, expected in [
        (left @ matrix, left @ plain),
        (matrix @ right, plain @ right),
        (matrix.to_matrix() @ right, plain @ right),
        (matrix.mean_squares(left), left @ plain**2),
        (matrix.scaled(right).rows(rows).to_dense(), (plain * right)[rows]),
        (matrix.columns(chosen).to_dense(), plain[:, chosen]),
        (np.sort(left @ matrix.with_one_category()), np.sort(left @ plain)),
    ]:
        np.testing.assert_allclose(found, expected, atol=1e-12)
