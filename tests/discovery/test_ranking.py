import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import groves
from groves._core import Ensemble, Table
from groves.trees.engine import Bag, Rows


def one_tree(x, y, weights=None):
    table = Table(len(y), [list(x.T.astype(float))], 1)
    problem = Rows(table, y.astype(float), weights).problem((), 1)
    sizes = {"leaf_fractions": (0.0,), "tree_counts": (1,)}
    ((grove,),) = problem.train(
        [Bag(mode="classical", bootstrap=False, seed=0, index=0, **sizes)], 1
    )
    return table, grove, problem.count_splits([grove], 1)[0]


def test_the_published_example():
    """A(100) has the children C(20) and B(80), and B has the child A(60)."""
    cells = [[0, 0, 0, 99], [0, 0, 1, 100], [1, 0, 0, 9], [2, 0, 0, 9], [1, 1, 0, 0], [2, 1, 0, 1]]
    rows = np.repeat(cells, [10, 10, 10, 10, 30, 30], axis=0)
    *_, (plain, _) = one_tree(rows[:, :3], rows[:, 3])
    assert_allclose(plain, [1.6, 0.8, 0.2])


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(2, 60))
def test_counts_are_the_weight_that_reaches_each_node(seed, n_rows):
    generator = np.random.default_rng(seed)
    x, weights = generator.integers(6, size=(n_rows, 3)), generator.uniform(0.1, 1, n_rows)
    table, grove, (plain, corrected) = one_tree(x, generator.normal(size=n_rows), weights)
    nodes, expected = Ensemble(table, [grove], 1).flatten(table, 1), np.zeros(3)
    for row, weight in zip(x, weights / weights.sum(), strict=True):
        node = 0
        while nodes["left"][node] >= 0:
            expected[feature := nodes["features"][node]] += weight
            node = nodes["left" if row[feature] <= nodes["thresholds"][node] else "right"][node]
    # The engine's weights are single precision.
    assert_allclose(plain, expected, rtol=1e-6)
    assert ((corrected >= 0) & (corrected <= plain)).all()


@pytest.fixture(scope="module", params=["normal", "heavy"])
def flag_and_noise(request):
    generator, n_rows = np.random.default_rng(0), 2000
    flag = generator.random(n_rows) < 0.5
    noise = generator.standard_t(100 if request.param == "normal" else 2.5, n_rows)
    levels = generator.integers(200, size=n_rows).astype(str)
    columns = {"number": generator.random(n_rows), "levels": levels, "flag": flag}
    return pl.DataFrame(columns | {"y": 0.5 * flag + noise})


def test_the_correction_puts_a_useful_flag_above_many_valued_noise(flag_and_noise):
    assert groves.rank_features(flag_and_noise, "y", random_state=0).features[0] == "flag"
    published = groves.rank_features(flag_and_noise, "y", method="counts", random_state=0)
    assert published.features[0] == "number"


@pytest.mark.parametrize("kind", [groves.BaggedTreesRegressor, groves.AdditiveGrovesRegressor])
def test_estimators_report_corrected_importances(flag_and_noise, kind):
    model = kind(n_bags=8, random_state=0).fit(flag_and_noise.drop("y"), flag_and_noise["y"])
    assert model.feature_importances_.argmax() == 2
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_importances_of_several_classes_survive_saving_and_pickling(mixed, tmp_path):
    model = groves.GradientGrovesClassifier(effort="fast", random_state=0)
    model.fit(mixed.select("junk", "a"), (mixed["a"] + mixed["weight"] / 2).round())
    assert model.feature_importances_[1] > 0.9
    model.save(tmp_path / "model")
    for copy in (groves.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.feature_importances_, model.feature_importances_)


def test_a_model_saved_without_importances_says_so():
    model = groves.load(Path(__file__).parents[1] / "models" / "bagged-regressor-2.groves")
    with pytest.raises(AttributeError, match="fit it again"):
        _ = model.feature_importances_


def test_noise_shared_by_a_group_earns_no_credit():
    generator = np.random.default_rng(0)
    site, useful = generator.integers(40, size=4000), generator.random(4000)
    y = useful + generator.normal(size=40)[site]
    data = pl.DataFrame({"site": site, "useful": useful, "y": y})
    data = data.with_columns(of_site=generator.random(40)[site])
    assert groves.rank_features(data, "y", groups="site", random_state=0).features[0] == "useful"
    assert groves.rank_features(data.drop("site"), "y", random_state=0).features[0] == "of_site"


@pytest.mark.parametrize("method", ["corrected", "permutation"])
def test_every_target_ranks_the_useless_feature_last(mixed, roles, method):
    assert groves.rank_features(mixed, method=method, **roles).features[-1] == "junk"


def test_permutation_measures_the_rise_in_error():
    a, b = np.random.default_rng(0).normal(size=(2, 3000))
    data = pl.DataFrame({"a": a, "b": b, "y": a})
    scores = groves.rank_features(data, "y", method="permutation", random_state=0).table["score"]
    # The difference of two draws has √2 times their spread; 1,000 rows give it to about 3%.
    assert_allclose(scores, [np.sqrt(2), 0], atol=0.12)


def test_a_category_with_two_bytes_of_levels_is_selected_and_shuffled():
    generator = np.random.default_rng(0)
    levels, junk = generator.integers(300, size=(2, 3000))
    data = pl.DataFrame({"junk": junk, "levels": levels.astype(str), "y": levels % 3})
    ranking = groves.rank_features(data, "y", method="permutation", random_state=0)
    assert_allclose(ranking.table["score"], [np.sqrt(2), 0], atol=0.2)
    assert groves.select_features(data, "y", random_state=0).features == ["levels"]


def test_correlations_match_their_definitions():
    generator = np.random.default_rng(0)
    a, noise = generator.normal(size=(2, 500))
    b, c = np.round(-3 * a + noise), np.digitize(a + noise / 3, [-0.5, 0.5])
    d = np.where(generator.random(500) < 0.1, 3, c)
    data = pl.DataFrame({"a": a, "b": b, "c": c.astype(str), "d": d.astype(str), "y": noise})
    report = groves.rank_features(data, "y", random_state=0).correlations
    found = {"".join(sorted(pair)): value for *pair, value in report.iter_rows()}
    ranks = stats.rankdata(a)
    ratio = np.std((np.bincount(c, ranks) / np.bincount(c))[c]) / ranks.std()
    cramer = stats.contingency.association(stats.contingency.crosstab(c, d).count)
    expected = [stats.spearmanr(a, b).statistic, ratio, cramer]
    assert_allclose([found["ab"], found["ac"], found["cd"]], expected)


def test_a_large_effect_outranks_a_small_one_that_is_as_clear():
    x, flag, noise = np.random.default_rng(0).normal(size=(3, 2000))
    data = pl.DataFrame({"flag": flag > 0, "x": x, "y": 5 * (x > 2) + 0.3 * (flag > 0) + noise / 2})
    assert groves.rank_features(data, "y", random_state=0).features[0] == "x"
