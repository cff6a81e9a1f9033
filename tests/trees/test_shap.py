import itertools
import math
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import groves
from groves.trees.nodes import Nodes, score_line

from .export_cases import CLOSE, KINDS, fit, format_1_case, mixed, mixed_case, random_cases

# Two algorithms in double precision, on values of up to a few hundred.
SAME = {"rtol": 0, "atol": 1e-9}


def raw_score(model, X):
    if isinstance(model, groves.GradientGrovesClassifier):
        return model.decision_function(X)
    if isinstance(model, groves.BaggedTreesClassifier):
        # The shares before `predict_proba` clips and normalises them.
        shares = model._sums(X)[0]
        return shares[0] if len(shares) == 1 else shares.T
    is_poisson = getattr(model, "loss", None) == "poisson"
    return np.log(model.predict(X)) if is_poisson else model.predict(X)


def check_both_routes(model, background, rows):
    exported = shap.TreeExplainer(model.to_shap(background))(model.encode(rows))
    direct = model.explain(rows, background)
    assert_allclose(direct.values, exported.values, **SAME)
    for result in (exported, direct):
        assert_allclose(result.values.sum(1) + result.base_values, raw_score(model, rows), **CLOSE)
    return direct


def shapley(worth, n_features):
    values = np.zeros(n_features)
    for known in itertools.product([False, True], repeat=n_features):
        for feature in np.flatnonzero(~np.array(known)):
            gain = worth(np.array(known) | (np.arange(n_features) == feature)) - worth(known)
            values[feature] += gain / (n_features * math.comb(n_features - 1, sum(known)))
    return values


def path_dependent_worth(model, background, row):
    """The score when unknown features follow the background, counted here from its rows."""
    ensemble = model._trees.ensemble
    nodes = Nodes(**ensemble.flatten(ensemble.empty_table(), 1))
    sets = np.split(nodes.members, np.cumsum(nodes.n_members))

    def goes_left(node, x):
        by_threshold = np.where(np.isnan(x), nodes.missing_left[node], x <= nodes.thresholds[node])
        return np.isin(x, sets[node]) if len(sets[node]) else by_threshold

    def mean(root, node, rows, known):
        if nodes.left[node] < 0:
            return nodes.values[node]
        feature = nodes.features[node]
        is_left = goes_left(node, rows[:, feature])
        left = mean(root, root + nodes.left[node], rows[is_left], known)
        right = mean(root, root + nodes.right[node], rows[~is_left], known)
        share = goes_left(node, row[feature]) if known[feature] else is_left.mean()
        return share * left + (1 - share) * right

    scale = score_line(model._trees)[1] / model.n_bags_
    return lambda known: scale * sum(mean(root, root, background, known) for root in nodes.roots)


@pytest.fixture(scope="module")
def tiny():
    X, signal = mixed(300, seed=2, n_wide=12)
    X = X["number", "narrow", "wide", "flag"]
    return fit("squared", X, signal, n_trees=2, leaf_fraction=0.1), X


@pytest.mark.parametrize("kind", KINDS)
def test_values_add_up_for_every_estimator_and_column(kind, tmp_path):
    model, X, rows = mixed_case(kind)
    direct = check_both_routes(model, X, rows[::3])
    assert direct.feature_names == X.columns
    assert not direct.values[:, X.columns.index("empty")].any()
    assert_allclose(direct.base_values[0], raw_score(model, X).mean(axis=0), **CLOSE)
    model.save(tmp_path / "model")
    assert_array_equal(groves.load(tmp_path / "model").explain(rows[::3], X).values, direct.values)


@given(random_cases())
def test_values_add_up_for_random_models(case):
    model, rows = case
    check_both_routes(model, rows, rows)


def test_format_1():
    model, X = format_1_case()
    check_both_routes(model, X, X[:30])


def test_values_are_shapley_values(tiny):
    model, X = tiny
    matrix = model.encode(X)
    expected = [shapley(path_dependent_worth(model, matrix, row), 4) for row in matrix[:4]]
    assert_allclose(check_both_routes(model, X, X[:4]).values, expected, **SAME)


def test_interventional_values_are_shapley_values(tiny):
    model, X = tiny
    # shap rounds thresholds to single precision here, which moves those beside these values.
    plain = X.filter(~pl.col("number").is_in([np.nextafter(1, 2), np.inf]).fill_null(False))
    background, row = plain[:30], plain[[40] * 30]

    def worth(known):
        columns = (
            (row if flag else background)[name] for name, flag in zip(X.columns, known, strict=True)
        )
        return model.predict(pl.DataFrame(columns)).mean()

    explainer = shap.TreeExplainer(model.to_shap(X), model.encode(background))
    assert_allclose(explainer.shap_values(model.encode(row)[0]), shapley(worth, 4), **CLOSE)


def test_interaction_values_respect_forbid(train, small):
    X, y = train
    model = small(forbid=[X.columns[:2]]).fit(X, y)
    explainer = shap.TreeExplainer(model.to_shap(X))
    pairs = explainer.shap_interaction_values(X[:3].to_numpy())
    assert_allclose(pairs[:, 0, 1], 0, **SAME)
    assert_allclose(pairs.sum(axis=2), model.explain(X[:3], X).values, **SAME)


def test_probabilities_can_be_explained(train):
    X, y = train[0].to_numpy(), train[1]
    model = fit("binary", X, y)
    result = shap.TreeExplainer(model.to_shap(X), X[:20], model_output="probability")(X[20:30])
    expected = model.predict_proba(X[20:30])[:, 1]
    assert_allclose(result.values.sum(axis=1) + result.base_values, expected, **CLOSE)


@pytest.mark.parametrize("container", [np.float64, np.float32, pd.DataFrame])
def test_plain_numbers_need_no_encoding(container):
    X, signal = mixed(400, seed=3)
    data = container(X["number", "single", "flag"].to_numpy())
    model = fit("bagged", data, signal)
    result = shap.TreeExplainer(model.to_shap(data))(data)
    assert_allclose(result.values.sum(axis=1) + result.base_values, model.predict(data), **CLOSE)


def test_a_background_of_one_row_leaves_most_nodes_empty():
    model, X, rows = mixed_case("bagged")
    direct = check_both_routes(model, X[:1], rows[:10])
    # Each empty leaf weighs a millionth of a row.
    assert_allclose(direct.base_values, model.predict(X[:1])[0], atol=1e-3)


def test_large_trees_are_cut_into_pieces():
    random = np.random.default_rng(0)
    X = random.random((5000, 3))
    model = fit("bagged", X, random.random(5000), leaf_fraction=0.0, n_bags=1)
    assert len(model.to_shap(X)["trees"]) > 2
    check_both_routes(model, X, X[:10])


def test_thousands_of_levels():
    X, signal = mixed(10_000, seed=4, n_wide=2500)
    model = fit("bagged", X["wide", "single"], signal, max_features=1.0)
    assert len(model.categories_["wide"]) > 2000
    assert check_both_routes(model, X, X[:5]).values[:, 0].all()


def test_too_many_sets_are_refused_and_still_explained():
    random = np.random.default_rng(0)
    codes = random.integers(60, size=(4000, 6))
    X = pl.DataFrame(codes.astype(str))
    model = fit("bagged multiclass", X, np.sin(2.0 * codes).sum(axis=1), leaf_fraction=0.0)
    with pytest.raises(ValueError, match=r"Use model\.explain"):
        model.to_shap(X)
    result = model.explain(X[:20], X)
    assert_allclose(result.values.sum(1) + result.base_values, raw_score(model, X[:20]), **CLOSE)


def test_single_leaves_explain_nothing(train):
    X = train[0]
    direct = check_both_routes(fit("squared", X, np.ones(len(X))), X, X[:3])
    assert not direct.values.any()
    assert_allclose(direct.base_values, 130)


def test_threads_do_not_change_the_values():
    X, signal = mixed(200, seed=5)
    one, two = (fit("multiclass", X, signal, n_jobs=n).explain(X).values for n in (1, 2))
    assert_array_equal(one, two)


def test_encode_matches_by_name_and_label(tiny):
    model, X = tiny
    rows = pl.DataFrame({"flag": [True, None], "wide": "?", "narrow": ["2", None], "number": 1.5})
    assert_array_equal(model.encode(rows), [[1.5, 3, 0, 1], [1.5, 0, 0, np.nan]])
    assert model.encode(X[:0]).shape == (0, 4)


def test_bad_input(tiny, monkeypatch):
    model, X = tiny
    with pytest.raises(NotFittedError):
        groves.BaggedTreesRegressor().to_shap(X)
    with pytest.raises(ValueError, match="X has no rows"):
        model.to_shap(X[:0])
    with pytest.raises(ValueError, match="background has no rows"):
        model.explain(X, X[:0])
    with pytest.raises(ValueError, match=r"background does not match.*no column 'flag'"):
        model.explain(X, X.drop("flag"))
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match=r"groves\[shap\]"):
        model.explain(X)


def test_a_chain_of_a_thousand_splits_is_explained():
    X, y = np.eye(1600, dtype=np.float32), np.random.default_rng(0).normal(size=1600)
    model = groves.BaggedTreesRegressor(n_bags=1, oob_score=False, random_state=0).fit(X, y)
    explanation = model.explain(X[:3], background=X)
    totals = explanation.values.sum(axis=1) + explanation.base_values
    assert_allclose(totals, model.predict(X[:3]), atol=1e-4)
