"""Each example, run small, shows what its page says, and its figure can be drawn."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return import_module


@pytest.fixture
def assert_draws(example, monkeypatch, tmp_path):
    files = example("files")
    monkeypatch.setattr(files, "FIGURES", tmp_path)

    def check(chart):
        files.save(chart, "figure")
        # Axes without any marks take a few kilobytes.
        assert (tmp_path / "figure.png").stat().st_size > 15_000

    return check


@pytest.fixture
def summaries(example):
    def by_method(table):
        return example("sampling").summarise(table).rows_by_key("method", named=True, unique=True)

    return by_method


def test_only_a_penalty_prevents_the_peak_where_features_equal_rows(example, assert_draws):
    script = example("ridge_error")
    table = script.study(n_samples=5)
    rmse = {row[:-1]: row[-1] for row in table.rows()}
    for decay in (0.5, 1.0):
        assert rmse[decay, 100, "training", 1e-5] < 0.05
        assert rmse[decay, 100, "new", 1e-5] > 2 * rmse[decay, 100, "new", 1.0]
        assert rmse[decay, 100, "new", 1e-5] > 2 * rmse[decay, 250, "new", 1e-5]
        penalised = table.filter(decay=decay, rows="new", alpha=1.0)["rmse"]
        assert penalised.max() < 1.5 * penalised.min()
    assert_draws(script.draw(table))


def test_cross_validation_chooses_a_penalty_near_the_best(example, assert_draws):
    script = example("cross_validation")
    table = script.study(n_samples=20)
    means = table.group_by("alpha").mean()
    assert np.corrcoef(means["cross_validated"], means["new_rows"])[0, 1] > 0.95
    regrets = script.regrets(table)["regret"]
    assert len(regrets) == 20
    assert 0 < regrets.median() < 0.05
    assert_draws(script.draw(table))


def test_no_point_is_near_in_many_dimensions(example, assert_draws):
    script = example("curse_of_dimensionality")
    table = script.study(n_samples=100)
    medians = table.group_by("n_features").median().sort("n_features")
    # Four standard errors of the widest distribution's median.
    assert_allclose(medians["simulated"], medians["exact"], atol=0.04)
    assert medians["simulated"][0] < 0.02
    assert medians["simulated"][-1] > 0.97
    assert_draws(script.draw(table))


def test_the_lasso_drops_most_terms_and_shrinks_the_largest_less(example, assert_draws):
    script = example("ridge_and_lasso")
    for seed in range(3):
        table, lasso = script.study(seed)
        assert (table["ridge"] != 0).all()
        assert (table["lasso"] != 0).mean() < 0.4
        largest = table.sort(pl.col("true").abs()).row(-1, named=True)
        assert 0 < largest["ridge"] / largest["true"] < largest["lasso"] / largest["true"]
    assert_draws(script.draw(table, lasso))


def test_double_ml_removes_the_naive_bias(example, assert_draws, summaries):
    table = example("naive_and_double_ml").study(n_samples=10)
    found = summaries(table)
    for learner in ("forest", "lasso"):
        naive, double = found[f"Naive, {learner}"], found[f"Double ML, {learner}"]
        # The methods share their samples, so the difference is far less noisy than either.
        assert naive["bias"] > double["bias"] + 0.015
        assert naive["coverage"] < double["coverage"]
    # Three standard errors.
    assert abs(found["Double ML, default"]["bias"]) < 0.03
    assert_draws(example("sampling").draw(table, "Title"))


def test_residual_balancing_removes_the_bias_with_more_covariates_than_rows(example, summaries):
    found = summaries(example("residual_balancing").study(n_samples=20))
    raw, published, default = (
        abs(found[name]["bias"])
        for name in (
            "Difference in means",
            "Residual balancing, published",
            "Residual balancing, default",
        )
    )
    # Three standard errors.
    assert default < 0.2
    assert default < published < raw / 2


def test_large_trees_gain_from_a_grove_only_if_grown_in_layers(example, assert_draws):
    script = example("training_modes")
    table = script.study(leaf_fractions=(0.2, 0.01), tree_counts=(1, 4), n_bags=8)
    error = {row[:-1]: row[-1] for row in table.rows()}
    assert error["classical", 0.01, 4] > 0.8 * error["classical", 0.01, 1]
    for mode in ("layered", "dynamic", "randomized"):
        assert error[mode, 0.01, 4] < 0.65 * error[mode, 0.01, 1]
        assert error[mode, 0.01, 4] < error[mode, 0.2, 4]
    assert_draws(script.draw(table))


def test_hookers_strong_pairs_are_found_and_no_false_one(example, assert_draws):
    script = example("hooker_interactions")
    table = script.study(n_rows=1000, features=["x1", "x2", "x3", "x4"])
    verdicts = dict(table.select("features", "verdict").rows())
    assert verdicts["x1 × x2"] == "true, and found"
    assert {verdicts[f"x{i} × x4"] for i in (1, 2, 3)} == {"rightly not found"}
    assert_draws(script.draw(table))


def test_great_tits_are_fewer_high_up_and_late(example, assert_draws, data_file):
    script = example("bird_counts")
    found = script.study(data_file("swiss_tits"), features=["elev", "date"])
    assert found.discovery.features == ["elev", "date"]
    for name, least_fall in {"elev": 3, "date": 0.5}.items():
        curve = found.discovery.effects[name].table["effect"]
        assert curve[0] - curve[-1] > least_fall
    assert found.discovery.interactions.significant == []
    assert_draws(script.draw(found))


def test_adjustment_halves_the_gap_in_assets(example, assert_draws, data_file):
    script = example("pension_401k")
    found = script.study(data_file("pension_401k"))
    assert found.comparison["difference_in_means"].estimate == pytest.approx(19_559.34)
    # Published estimates with several learners lie between 8,100 and 8,900.
    assert 7_000 < found.effect.estimate < 9_500
    assert found.effect.diagnostics["overlap"] == "good"
    assert found.effect.diagnostics["max_imbalance"] < 0.1
    assert found.by_income.table["estimate"].arg_max() == 4
    assert found.sensitivity.conf_bounds[0] > 0
    assert_draws(script.draw(found))


def test_the_data_is_the_file_named_or_else_in_groves_data(example, monkeypatch, tmp_path, capsys):
    data_path = example("files").data_path
    monkeypatch.setenv("GROVES_DATA", str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["example.py"])
    with pytest.raises(SystemExit):
        data_path("birds.csv")
    assert "birds.csv is not a file" in capsys.readouterr().err
    (tmp_path / "birds.csv").touch()
    assert data_path("birds.csv") == tmp_path / "birds.csv"
    monkeypatch.setattr(sys, "argv", ["example.py", __file__])
    assert data_path("birds.csv") == Path(__file__)
