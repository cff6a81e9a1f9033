import pytest
from numpy.testing import assert_array_equal

import groves


@pytest.mark.parametrize("training", ["auto", "classical", "layered", "dynamic", "randomized"])
def test_adding_bags_equals_one_fit_with_more(small, train, fresh, training, tmp_path):
    small(training=training, n_bags=2, warm_start=True).fit(*train).save(tmp_path / "model")
    model = groves.load(tmp_path / "model").set_params(n_bags=5).fit(*train)
    whole = small(training=training, n_bags=5).fit(*train)
    assert model.n_bags_ == 5
    assert_array_equal(model.predict(fresh[0]), whole.predict(fresh[0]))


def test_added_bags_keep_the_searchs_choice(train):
    model = groves.AdditiveGrovesRegressor(effort="fast", warm_start=True, random_state=0)
    trees, surface = model.fit(*train).describe_trees(), model.error_surface_
    model.set_params(n_bags=model.n_bags_ + 1).fit(*train)
    assert model.describe_trees()[: -model.n_trees_].equals(trees)
    assert model.error_surface_.equals(surface)


def test_the_same_count_warns_and_keeps_the_model(small, train):
    X, y = train
    model = small(warm_start=True).fit(X, y)
    expected = model.predict(X)
    with pytest.warns(UserWarning, match="without increasing n_bags") as caught:
        model.fit(X, -y)
    assert caught[0].filename == __file__
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_bags", 3),
        ("n_bags", "auto"),
        ("n_trees", 3),
        ("leaf_fraction", 0.2),
        ("shrinkage", 1),
        ("training", "layered"),
        ("forbid", [("x1", "x2")]),
    ],
)
def test_any_other_change_is_refused(small, train, name, value):
    model = small(warm_start=True).fit(*train)
    with pytest.raises(ValueError, match=f"warm_start .*{name}"):
        model.set_params(**{"n_bags": 8, name: value}).fit(*train)
