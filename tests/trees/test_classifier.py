"""Probabilities, against simulations in which they are known."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, rel_entr, softmax
from sklearn.linear_model import LogisticRegression

from groves import BaggedTreesClassifier, GradientGrovesClassifier

automatic = partial(GradientGrovesClassifier, effort="fast", random_state=0, n_jobs=1)
quick = partial(automatic, n_trees=4, leaf_fraction=0.05, shrinkage=1, n_bags=4)
published = partial(quick, training="layered", shrinkage=0, max_score=5)
bagged = partial(BaggedTreesClassifier, n_bags=16, random_state=0, n_jobs=1)
every_kind = pytest.mark.parametrize(
    "make", [quick, published, bagged], ids=["auto", "published", "bagged"]
)


def simulate(n_rows, intercepts, seed):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, 3))
    effects = np.c_[np.zeros(n_rows), X[:, 0] + np.sin(2 * X[:, 1]), abs(X[:, 1]) - X[:, 0]]
    scores = effects[:, : len(intercepts)] + intercepts
    return X, (scores + generator.gumbel(size=scores.shape)).argmax(axis=1), softmax(scores, 1)


@pytest.mark.parametrize("intercepts", [(0, 0), (0, 0, -1)])
def test_probabilities_are_close_to_the_truth_and_calibrated(intercepts):
    X, y, _ = simulate(2000, intercepts, 0)
    fresh, _, truth = simulate(4000, intercepts, 1)
    found = automatic().fit(X, y).predict_proba(fresh)
    linear = LogisticRegression().fit(X, y).predict_proba(fresh)
    assert rel_entr(truth, found).sum() < rel_entr(truth, linear).sum()
    for column in range(len(intercepts)):
        fifths = np.split(found[:, column].argsort(), 5)
        gaps = [(found - truth)[rows, column].mean() for rows in fifths]
        # Three standard errors of a share among 400 training rows.
        assert_allclose(gaps, 0, atol=0.075)


@pytest.mark.parametrize("intercepts", [(0, -5), (0, 0, -5)])
def test_a_rare_class_keeps_its_share_and_is_ranked(intercepts):
    X, y, _ = simulate(3000, intercepts, 0)
    fresh, _, truth = simulate(4000, intercepts, 1)
    found = automatic().fit(X, y).predict_proba(fresh)[:, -1]
    is_rare = y == len(intercepts) - 1
    # Two standard errors of the class's count.
    assert found.mean() == pytest.approx(is_rare.mean(), rel=2 / np.sqrt(is_rare.sum()))
    # Random ranks would put a fifth of the class in the top fifth, and perfect ones over half.
    assert truth[found > np.quantile(found, 0.8), -1].sum() > 0.4 * truth[:, -1].sum()


def test_labels_that_are_noise_get_their_shares():
    X, y = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(1000) % 4 == 0
    found = automatic().fit(X[:1000], y).predict_proba(X[1000:])[:, 1]
    # The standard error of a share among 75 rows: no region that small is believed.
    assert np.sqrt(np.mean((found - 0.25) ** 2)) < 0.05


@pytest.mark.parametrize(
    "make", [partial(quick, n_trees=8, effort="balanced"), bagged], ids=["auto", "bagged"]
)
@pytest.mark.parametrize(
    "counts", [[[9, 1], [5, 5], [3, 7]], [[7, 2, 1], [2, 6, 2], [3, 3, 4]]], ids=["two", "three"]
)
@pytest.mark.parametrize("weight", [1, 3])
def test_one_category_gives_its_weighted_class_shares(make, counts, weight):
    counts = np.array(counts)
    levels, y = np.divmod(np.repeat(np.arange(counts.size), 100 * counts.ravel()), counts.shape[1])
    X = pl.DataFrame({"level": np.array(list("abc"))[levels]})
    model = make().fit(X, y, np.where(y == 1, weight, 1))
    counts[:, 1] *= weight
    # Two standard errors of a share among 1,000 rows, which shrinkage may give up.
    assert_allclose(
        model.predict_proba(pl.DataFrame({"level": list("abc")})),
        counts / counts.sum(axis=1, keepdims=True),
        atol=0.032,
    )


@pytest.mark.parametrize("n_trees", [1, 16])
def test_a_wide_cap_leaves_a_rare_class_its_share(n_trees):
    y = np.arange(5000) % 100 == 0
    model = quick(n_trees=n_trees, max_score=10, effort="balanced").fit(np.zeros((5000, 1)), y)
    # Two standard errors of a count of 50.
    assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.01, rel=0.28)


@pytest.mark.parametrize("intercepts", [(0, 0), (0, 0, 0)])
def test_scores_probabilities_and_labels_agree(intercepts):
    X, y, _ = simulate(200, intercepts, 0)
    model = quick().fit(X, y)
    scores, found = model.decision_function(X), model.predict_proba(X)
    expected = softmax(scores, 1) if len(intercepts) > 2 else expit(np.c_[-scores, scores])
    # Rounding.
    assert_allclose(found, expected, rtol=1e-12)
    assert_allclose(np.exp(model.predict_log_proba(X)), found, rtol=1e-12)
    assert_array_equal(model.predict(X), found.argmax(axis=1))


def test_the_surface_holds_the_log_loss_of_eval_set():
    (X, y, _), (fresh, fresh_y, _) = simulate(300, (0, 0, 0), 0), simulate(300, (0, 0, 0), 1)
    model = published(n_trees=[2, 4]).fit(X, y, eval_set=(fresh, fresh_y))
    expected = -model.predict_log_proba(fresh)[np.arange(300), fresh_y].mean()
    # The published modes score the very bags of the model, in single precision.
    assert model.error_surface_.filter("chosen")["log_loss"].item() == pytest.approx(expected, 1e-5)


@every_kind
def test_class_weights_multiply_sample_weights(make):
    X, y, _ = simulate(200, (0, 0, 0), 0)
    weights = 2.0 ** (np.arange(200) % 3)
    by_class = make(class_weight={0: 4, 2: 0.5}).fit(X, y, weights)
    by_row = make().fit(X, y, weights * np.array([4, 1, 0.5])[y])
    assert_array_equal(by_class.predict_proba(X), by_row.predict_proba(X))


@every_kind
def test_balanced_weights_even_out_the_classes(make):
    y = np.arange(2000) % 5 == 0
    model = make(class_weight="balanced").fit(np.zeros((2000, 1)), y, 1 + 2 * y)
    # Three standard errors of the mean of four bootstraps.
    assert_allclose(model.predict_proba([[0]]), 0.5, atol=0.021)


@every_kind
def test_a_class_without_weight_keeps_its_column_but_is_ruled_out(make):
    X, y, _ = simulate(200, (0, 0, 0), 0)
    model = make().fit(X, y, y != 1)
    assert model.classes_.tolist() == [0, 1, 2]
    # A cap of 5 allows no less than e^-10 against the likeliest class.
    assert model.predict_proba(X)[:, 1].max() < 0.05


@every_kind
def test_one_class_is_refused(make):
    X, y, _ = simulate(20, (0, 0), 0)
    with pytest.raises(ValueError, match="only one class: 'a'"):
        make().fit(X, ["a"] * 20)
    with pytest.raises(ValueError, match="only one class among the rows that have weight"):
        make().fit(X, y, y)
    with pytest.raises(ValueError, match="class_weight, y has only one class"):
        make(class_weight={0: 0}).fit(X, y)


def test_eval_set_may_lack_classes_but_not_add_any():
    X, y, _ = simulate(100, (0, 0, 0), 0)
    assert len(quick().fit(X, y, eval_set=(X[y == 1], y[y == 1])).classes_) == 3
    with pytest.raises(ValueError, match="In eval_set: y has the class 3"):
        quick().fit(X, y, eval_set=(X, y + 1))


def test_class_weights_allow_an_eval_set_of_one_class():
    X, y, _ = simulate(100, (0, 0), 0)
    model = quick(class_weight={0: 2}).fit(X, y, eval_set=(X[y == 1], y[y == 1]))
    assert np.isfinite(model.predict_log_proba(X)).all()


@every_kind
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_row_is_predicted_alike_in_any_batch(make, n_classes):
    X, y, _ = simulate(100, (0,) * n_classes, 0)
    model = make().fit(X, y)
    assert_array_equal(model.predict_proba(X[7:8]), model.predict_proba(X)[7:8])
    assert model.predict_proba(X[:0]).shape == (0, n_classes)
    assert model.predict(X[:0]).shape == (0,)


@every_kind
def test_many_separable_classes_are_told_apart(make):
    y = np.arange(300) % 30
    model = make(leaf_fraction=0).fit(y[:, None], y)
    assert_array_equal(model.predict(np.arange(30)[:, None]), np.arange(30))
    assert model.describe_trees()["output"].unique().sort().to_list() == list(range(30))


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match=r"classes are supported, but y has 5,000"):
        quick().fit(np.zeros((5000, 1)), np.arange(5000))


@settings(max_examples=60)
@given(
    make=st.sampled_from([partial(automatic, n_trees=2, n_bags=2), published, bagged]),
    rows=st.lists(
        st.tuples(
            st.sampled_from([0, 1, 2, np.nan, np.inf]),
            st.integers(0, 3),
            st.sampled_from([0, 1e-300, 1e-8, 1, 1e8, 1e300]),
        ),
        max_size=10,
    ),
)
def test_any_tiny_table_gives_probabilities(make, rows):
    x, y, weights = np.array([(0, 0, 1), (1, 1, 1), *rows]).T
    found = make().fit(x[:, None], y, weights).predict_proba(x[:, None])
    assert found.shape == (len(y), len(set(y)))
    assert found.min() >= 0
    # Rounding.
    assert_allclose(found.sum(axis=1), 1, rtol=1e-12)
