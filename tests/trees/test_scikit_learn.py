import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

from groves import (
    AdditiveGrovesRegressor,
    BaggedTreesClassifier,
    BaggedTreesRegressor,
    GradientGrovesClassifier,
)

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "A bootstrap draws a weighted row whole, but its repeats one by one."
    )
}
SMALL = {"n_trees": 4, "n_bags": 4, "shrinkage": 1, "effort": "fast", "n_jobs": 1}
ESTIMATORS = [
    AdditiveGrovesRegressor(effort="fast"),
    AdditiveGrovesRegressor(loss="poisson", **SMALL),
    GradientGrovesClassifier(**SMALL),
    BaggedTreesRegressor(n_bags=8, n_jobs=1),
    BaggedTreesClassifier(n_bags=8, n_jobs=1),
]


def expected_failures(estimator):
    if not isinstance(estimator, BaggedTreesClassifier):
        return EXPECTED_FAILURES
    reason = "Full trees give the lightest row a leaf; the check sets min_weight_fraction_leaf."
    return EXPECTED_FAILURES | {"check_class_weight_classifiers": reason}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_clone_is_unfitted_and_fits_alike(small, train):
    model = small(n_trees=[2, 4], forbid=[("x1", "x2")]).fit(*train)
    twin = clone(model)
    assert twin.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        twin.predict(train[0])
    assert_array_equal(twin.fit(*train).predict(train[0]), model.predict(train[0]))


def test_a_pipeline_passes_names_and_weights_on(small, train):
    X, y = train
    weights = np.arange(len(y))
    scaler = StandardScaler().set_output(transform="polars")
    pipeline = make_pipeline(scaler, small(forbid=[("x1", "x2")]))
    pipeline.fit(X, y, additivegrovesregressor__sample_weight=weights)
    scaled = scaler.transform(X)
    direct = small(forbid=[("x1", "x2")]).fit(scaled, y, weights)
    assert_array_equal(pipeline.predict(X), direct.predict(scaled))


@pytest.mark.parametrize("library", [pl.DataFrame, pd.DataFrame])
def test_cross_validation_takes_frames_with_text(small, library):
    labels = np.array(list("abc") * 40)
    scores = cross_val_score(small(), library({"c": labels.tolist()}), 1.0 * (labels == "b"), cv=3)
    # The label settles the target; only shrinkage keeps R² below 1.
    assert scores.min() > 0.95


def test_grid_search_prefers_a_grove_to_a_stump(small, train):
    grid = {"n_trees": [1, 8]}
    search = GridSearchCV(small(leaf_fraction=0.5), grid, cv=3).fit(*train)
    assert search.best_estimator_.n_trees_ == 8


@pytest.mark.parametrize("is_fitted", [False, True])
def test_text_and_html_forms(train, is_fitted):
    model = AdditiveGrovesRegressor(effort="fast", n_trees=2)
    if is_fitted:
        model.fit(*train)
    assert repr(model) == "AdditiveGrovesRegressor(effort='fast', n_trees=2)"
    html = estimator_html_repr(model)
    assert "AdditiveGrovesRegressor" in html
    assert ("<span>Not fitted</span>" in html) != is_fitted


def test_dir_lists_fitted_attributes_only_when_they_exist(small, train):
    X, y = train
    fitted = {"n_bags_", "error_surface_", "feature_names_in_"}
    assert not fitted & set(dir(small()))
    assert fitted <= set(dir(small().fit(X, y)))
    assert fitted - set(dir(small().fit(X.to_numpy(), y))) == {"feature_names_in_"}
