import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import groves

QUICK = {"n_trees": 4, "leaf_fraction": 0.05, "shrinkage": 1, "n_bags": 4, "random_state": 0}
FEATURES = ["kind", "a", "b", "junk"]


@pytest.fixture(scope="module")
def model(plain):
    return groves.AdditiveGrovesRegressor(**QUICK).fit(plain[FEATURES], plain["y"])


def with_values(data, **values):
    return data.with_columns(
        **{name: pl.lit(one, data[name].dtype) for name, one in values.items()}
    )


def test_a_surface_is_the_weighted_mean_prediction(mixed, model):
    data = mixed.head(200)
    table = groves.feature_effect(
        model, data, "b", "kind", n_points=4, sample_weight="weight"
    ).table
    assert table["value"].null_count() == 3
    for b, kind, effect, *_ in table.iter_rows():
        predicted = model.predict(with_values(data, b=b, kind=kind))
        # Leaves are single precision.
        assert effect == pytest.approx(np.average(predicted, weights=data["weight"]), abs=1e-5)
    shares = table.filter(pl.col("value").is_null())["density"].sum()
    assert shares == pytest.approx(np.average(data["b"].is_null(), weights=data["weight"]))


def test_the_band_of_one_row_is_twice_the_spread_of_its_bags(plain, model):
    row = groves.feature_effect(model, plain.head(1), "a").table.row(0, named=True)
    (mean,), (spread,) = model.predict(plain.head(1), return_std=True)
    assert_allclose([row["low"], row["high"]], [mean - 2 * spread, mean + 2 * spread], atol=1e-5)


@pytest.mark.parametrize(
    ("estimator", "target", "label", "score"),
    [
        (
            groves.GradientGrovesClassifier(**QUICK),
            "label",
            "no",
            lambda m, x: -m.decision_function(x),
        ),
        (
            groves.GradientGrovesClassifier(**QUICK),
            "kind",
            "down",
            lambda m, x: m.decision_function(x)[:, 1],
        ),
        (
            groves.BaggedTreesClassifier(n_bags=4, random_state=0),
            "label",
            "no",
            lambda m, x: m.predict_proba(x)[:, 0],
        ),
        (
            groves.AdditiveGrovesRegressor(loss="poisson", **QUICK),
            "count",
            None,
            lambda m, x: np.log(m.predict(x)),
        ),
    ],
)
def test_curves_are_on_the_scale_where_trees_add_up(mixed, estimator, target, label, score):
    data = mixed.head(300)
    fitted = estimator.fit(data["a", "y"], data[target])
    table = groves.feature_effect(fitted, data, "y", label=label, n_points=3).table
    expected = [score(fitted, with_values(data, y=value)).mean() for value in table["value"]]
    assert_allclose(table["effect"], expected, atol=1e-5)


def test_regions_without_data_are_marked(plain, model):
    gapped = plain.filter(pl.col("a").abs() > 0.5)
    curve = groves.feature_effect(model, gapped, "a").table
    assert curve.filter(pl.col("value").abs() < 0.4)["has_data"].to_list().count(False) > 5
    assert curve.filter(pl.col("value").abs() > 0.5)["has_data"].all()
    cornered = plain.filter((pl.col("a") < 0) | (pl.col("junk") < 0))
    surface = groves.feature_effect(model, cornered, "a", "junk").table
    corner = surface.filter(pl.col("value") > 0.15, pl.col("second_value") > 0.15)
    assert corner.height > 5
    assert not corner["has_data"].any()
    assert surface["density"].sum() == pytest.approx(1)


def test_a_flat_average_of_opposite_slopes_is_called_misleading(plain, model):
    effect = groves.feature_effect(model, plain, "a")
    assert effect.unevenness > 0.9
    assert effect.warning in repr(effect).replace("\n", " ")
    assert groves.feature_effect(model, plain, "b").warning is None


@pytest.mark.parametrize(
    "values",
    [
        [datetime.datetime(2020, 1, day, tzinfo=datetime.UTC) for day in range(1, 9)],
        [datetime.timedelta(hours=hour) for hour in range(8)],
        [datetime.time(hour) for hour in range(8)],
        [False, True],
    ],
)
def test_values_keep_their_type(values):
    data = pl.DataFrame({"x": [*values, None] * 10})
    fitted = groves.BaggedTreesRegressor(n_bags=2, random_state=0).fit(data, np.arange(len(data)))
    effect = groves.feature_effect(fitted, data, "x")
    assert effect.table["value"].to_list() == [*values, None]
    assert "missing" in effect.plot().to_json(validate=False)


def test_bad_arguments_are_named(plain, model):
    with pytest.raises(ValueError, match="feature names an unknown column"):
        groves.feature_effect(model, plain, "y")
    with pytest.raises(ValueError, match="both 'a'"):
        groves.feature_effect(model, plain, "a", "a")
    with pytest.raises(ValueError, match="no rows"):
        groves.feature_effect(model, plain.head(0), "a")
    with pytest.raises(TypeError, match="got a ElasticNet"):
        groves.feature_effect(groves.ElasticNet(), plain, "a")
