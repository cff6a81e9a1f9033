import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import groves


def test_every_target_recovers_its_coefficients(mixed, roles):
    box = groves.white_box(mixed, interactions=[("a", "kind")], **roles)
    found, unit = dict(box.table.iter_rows()), 2 if roles["target"] == "label" else 1
    slopes = found["a × kind=<up>"] - found["a × kind=down"]
    # Sampling error and the lasso's shrinkage are a few percent each.
    assert_allclose([slopes, found["b"], found["junk"]], [4 * unit, unit, 0], atol=0.25 * unit**2)
    errors = dict(box.scores.iter_rows())
    # The white box is the true model here.
    assert 0.8 * errors["groves"] < errors["white box"] < errors["groves"]
    assert errors["groves"] < 0.8 * errors["without interactions"]
    observed = mixed["label"] == "yes" if unit == 2 else mixed[roles["target"]]
    predicted = box.predict(mixed, mixed["log_hours"] if "offset" in roles else None)
    assert predicted.mean() == pytest.approx(observed.mean(), abs=0.02)


def test_the_table_and_the_centres_are_the_whole_model():
    generator = np.random.default_rng(0)
    a, b = generator.normal([[2000], [5]], 1, (2, 300))
    data = pl.DataFrame({"a": a, "b": b, "y": (a - 2000) * b + 0.5 * generator.normal(size=300)})
    box = groves.white_box(data, "y", random_state=0)
    assert box.interactions == (("a", "b"),)
    terms = np.column_stack([a**0, a, b, (a - box.centers["a"]) * (b - box.centers["b"])])
    assert_allclose(box.predict(data), terms @ box.table["coefficient"].to_numpy(), atol=1e-8)
    assert "groves" in box.plot().to_json(validate=False)


def test_a_variable_that_most_interactions_share_gets_a_model_per_level():
    generator = np.random.default_rng(0)
    (a, b, noise), region = generator.normal(size=(3, 600)), generator.choice(["n", "s"], 600)
    y = np.where(region == "n", 1 + 2 * a, -b) + 0.5 * noise
    data = pl.DataFrame({"region": region, "a": a, "b": b, "y": y})
    sets = [("a", "region"), ("b", "region")]
    box = groves.white_box(data, "y", interactions=sets, random_state=0)
    assert box.by == "region"
    assert box.table["level"].to_list() == [*"nnnsss"]
    # A coefficient's standard error is 0.03.
    assert_allclose(box.table["coefficient"], [1, 2, 0, 0, 0, -1], atol=0.1)
    assert np.isfinite(box.predict(data.with_columns(region=pl.lit("unseen")))).all()
    with pytest.raises(ValueError, match="by names 'a', which has 600 values"):
        groves.white_box(data, "y", by="a")


def test_an_unseen_number_takes_the_nearest_levels_model():
    rng = np.random.default_rng(0)
    s, (a, noise) = rng.integers(3, size=600).astype(float), rng.normal(size=(2, 600))
    data = pl.DataFrame({"s": s, "a": a, "y": s * (a + 5) + noise})
    box = groves.white_box(data, "y", interactions=[], by="s", random_state=0)
    assert box.predict(pl.DataFrame({"s": [2.0, 2.001, 3.0], "a": 0.0})) == pytest.approx(
        [10] * 3, abs=0.3
    )


@pytest.mark.parametrize("spread", [0, 1])
def test_thousands_of_levels_are_pooled_without_overfitting(spread):
    rng = np.random.default_rng(0)
    shop, (a, noise) = rng.integers(1500, size=12_000), rng.normal(size=(2, 12_000))
    shop[::10] = 0
    truth = a + spread * rng.normal(size=1500)[shop] + a * (shop == 0)
    data = pl.DataFrame({"shop": shop.astype(str), "a": a, "y": truth + noise})
    box = groves.white_box(data[:6000], "y", interactions=[("a", "shop")], random_state=0)
    assert box.table.height < 35
    assert dict(box.table.iter_rows())["a × shop=0"] == pytest.approx(1, abs=0.2)
    # The best guess of a level seen k times misses 1 / (1 + k) of its variance.
    least = spread * np.mean(1 / (1 + np.bincount(shop[:6000], minlength=1500)[shop[6000:]]))
    assert np.mean((box.predict(data[6000:]) - truth[6000:]) ** 2) < 1.15 * least + 0.02
    pools, terms = dict(box.pools["level", "pool"].iter_rows()), dict(box.table.iter_rows())
    new = pl.DataFrame({"shop": ["0", "7", "unseen"], "a": box.centers["a"]})
    own = [terms[f"shop={pools[level]}"] for level in ("0", "7", "(other)")]
    assert_allclose(box.predict(new) - own, terms["(intercept)"] + terms["a"] * box.centers["a"])


@pytest.mark.parametrize("far", [None, "far"])
def test_one_far_effect_leaves_the_other_levels_their_pools(far):
    rng = np.random.default_rng(0)
    codes, (x, noise) = rng.integers(300, size=9000), rng.normal(size=(2, 9000))
    is_far = rng.random(9000) < (0.005 if far else 0.05)
    y = x + np.where(is_far, 60, rng.normal(size=300)[codes]) + 0.3 * noise
    shop = [far if flag else f"s{code}" for flag, code in zip(is_far, codes, strict=True)]
    data = pl.DataFrame({"x": x, "shop": shop, "y": y})
    box = groves.white_box(data, "y", interactions=[], by=None, random_state=0)
    assert box.pools["pool"].n_unique() >= 10
    alone = box.predict(pl.DataFrame({"x": [0.0], "shop": [np.nan]}))
    assert alone[0] == box.predict(pl.DataFrame({"x": 0.0, "shop": [None, "s1"]}))[0]
