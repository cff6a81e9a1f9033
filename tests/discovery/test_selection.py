import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import groves


@pytest.fixture(scope="module")
def redundant(plain):
    blur = np.random.default_rng(1).normal(size=plain.height)
    return plain.with_columns(copy=pl.col("b") * 2, blurred=pl.col("a") + 0.3 * blur, constant=0)


def test_every_target_loses_its_useless_feature(mixed, roles):
    assert sorted(groves.select_features(mixed, **roles).features) == ["a", "b", "kind"]


def test_redundant_features_go_whatever_the_column_order(redundant):
    result = groves.select_features(redundant, "y", random_state=0)
    assert sorted(result.features) in (["a", "b", "kind"], ["a", "copy", "kind"])
    turned = groves.select_features(redundant[:, ::-1], "y", random_state=0, n_jobs=3)
    assert_frame_equal(turned.table, result.table, check_exact=True)
    assert_frame_equal(turned.trace, result.trace, check_exact=True)
    removed = [name for names in result.trace.filter("removed")["features"] for name in names]
    assert sorted(removed + result.features) == sorted(redundant.drop("y").columns)
    assert result.trace["n_left"][[0, -1]].to_list() == [7, 3]


def test_kept_features_stay_and_displace_their_copies(redundant):
    result = groves.select_features(redundant, "y", keep=["junk", "copy"], random_state=0)
    assert sorted(result.features) == ["a", "copy", "junk", "kind"]


def test_pure_noise_leaves_nothing_to_discover():
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(300, 6)), list("abcdey"))
    found = groves.discover(data, "y", random_state=0)
    assert (found.features, found.table.height, found.model, found.effects) == ([], 0, None, {})


def test_a_pure_product_is_found_in_a_wide_table():
    generator = np.random.default_rng(0)
    x = generator.uniform(-1, 1, (1000, 200))
    y = x[:, 5] + 2 * x[:, 50] * x[:, 150] + 0.5 * generator.normal(size=1000)
    data = pl.DataFrame(x, [f"x{index}" for index in range(200)]).with_columns(y=y)
    found = groves.discover(data, "y", max_features=10, random_state=0)
    assert sorted(found.features) == ["x150", "x5", "x50"]
    assert found.interactions.significant == [("x50", "x150")]
    # The p-value allows for every pair that selection could have offered, at 2/3 of the level.
    _, strength, error, p_value, _ = found.table.row(0)
    assert p_value == pytest.approx(
        stats.t.sf(strength / error, 999) * 19_900 * 1.5, rel=1e-6, abs=0
    )


def test_discover_shows_every_step(plain, capsys):
    found = groves.discover(plain, "y", random_state=0, progress=True)
    bars = capsys.readouterr().err
    assert all(task in bars for task in ("Eliminating", "Testing sets of 2", "Finding effects"))
    assert found.interactions.significant == [("kind", "a")]
    assert set(found.effects) == {"a", "b", "kind", ("kind", "a")}
    assert "'kind'" in found.effects["a"].warning
    assert found.effects["b"].warning is None
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    assert "&lt;up&gt;" in found.effects["kind"]._repr_html_()
    assert "Effect of kind and a on y" in found.plot().to_json()
    assert "junk" in found.selection.plot().to_json(validate=False)
    with pytest.raises(AttributeError):
        found.model = None


@pytest.mark.parametrize("seed", [0, 1])
def test_a_short_table_keeps_little_noise(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(100, 40))
    data = pl.DataFrame(x).with_columns(y=x[:, 0] + x[:, 1] + rng.normal(size=100))
    kept = set(groves.select_features(data, "y", random_state=0).features)
    assert kept >= {"column_0", "column_1"}
    assert len(kept) <= 4


def test_a_feature_with_a_heavy_tail_is_kept():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        a, (b, junk, noise) = rng.lognormal(0, 2, 1000), rng.normal(size=(3, 1000))
        data = pl.DataFrame({"a": a, "b": b, "junk": junk, "y": a + 3 * b + noise})
        assert "a" in groves.select_features(data, "y", random_state=0).features


def test_a_feature_of_the_groups_is_kept():
    rng = np.random.default_rng(0)
    site, (height, junk, luck) = np.arange(2000) // 20, rng.normal(size=(3, 100))
    y = (2 * height + luck)[site] + rng.normal(size=2000) / 2
    data = pl.DataFrame({"site": site, "height": height[site], "junk": junk[site], "y": y})
    assert groves.select_features(data, "y", groups="site", random_state=0).features == ["height"]
