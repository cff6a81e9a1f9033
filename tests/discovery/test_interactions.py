import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import groves


def frame(x, y):
    return pl.DataFrame({f"x{index}": values for index, values in enumerate(x, 1)} | {"y": y})


def detect(data, **options):
    return groves.detect_interactions(data, "y", random_state=0, **options)


def test_every_target_shows_its_one_interaction(mixed, roles):
    result = groves.detect_interactions(mixed, **roles)
    assert result.significant == [("kind", "a")]
    assert result.table.columns == ["features", "strength", "std_error", "p_value", "significant"]
    assert result.table.height == 6
    scales = {"y": "y", "label": "log-odds of label = yes", "count": "log of mean count"}
    assert f"Interactions in {scales[roles['target']]}:" in repr(result)


def test_strength_is_the_difference_in_standardised_rmse():
    a, b, noise = np.random.default_rng(0).choice([-1.0, 1.0], (3, 4000))
    result = detect(frame([a, b], 1000 * (a * b + noise)))
    # Without the product the error is the target's whole spread, and with it 1/√2 of that.
    assert result.table["strength"][0] == pytest.approx(1 - np.sqrt(0.5), abs=0.02)


@pytest.mark.parametrize("has_triple", [False, True])
def test_three_pairs_do_not_make_a_triple(has_triple):
    generator = np.random.default_rng(0)
    x = generator.uniform(-1, 1, (3, 400))
    y = x[0] * x[1] + x[1] * x[2] + x[0] * x[2] + has_triple * 2 * x.prod(axis=0)
    result = detect(frame(x, y + 0.1 * generator.normal(size=400)))
    pairs = {("x1", "x2"), ("x1", "x3"), ("x2", "x3")}
    assert result.table.height == 4
    assert has_triple or result.table["strength"][3] < result.table["strength"][2] / 50
    assert set(result.significant) == pairs | ({("x1", "x2", "x3")} if has_triple else set())


@pytest.mark.parametrize("design", ["correlated", "missing quadrant", "uneven noise"])
def test_additive_data_shows_nothing(design):
    generator = np.random.default_rng(0)
    x, noise = generator.uniform(-10, 10, (3, 1000)), 0
    if design == "correlated":
        x = x[2] + x / 4
    elif design == "missing quadrant":
        x = x[:, (x[0] < 0) | (x[1] < 0)]
    else:
        noise = 10 * x[0] * x[1] * generator.normal(size=1000)
    assert detect(frame(x, x[0] ** 3 + x[1] ** 3 + noise)).significant == []


@pytest.mark.parametrize("kind", [str, int])
def test_many_levels_with_additive_effects_show_nothing(kind):
    generator = np.random.default_rng(0)
    x, levels = generator.normal(size=(3, 4000)), generator.integers(200, size=4000)
    y = x[0] + 2 * generator.normal(size=200)[levels] + 0.3 * x[2]
    table = detect(frame([*x[:2], levels.astype(kind)], y)).table
    assert table["p_value"].min() > 0.5


def test_repeated_rows_count_as_a_group():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(3, 300))
    data = frame(x, x[0] + generator.normal(size=300)).with_row_index("record")
    data = pl.concat([data, data, data.head(100)])
    assert_frame_equal(detect(data.drop("record")).table, detect(data, groups="record").table)


def test_a_weak_product_is_found_among_many_features():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(20, 1000))
    result = detect(frame(x, x[2] + 0.4 * x[0] * x[1] + generator.normal(size=1000)), max_sets=3)
    assert result.significant == [("x1", "x2")]


def test_additivity_is_meant_on_the_scale_of_the_loss():
    generator = np.random.default_rng(0)
    x = generator.uniform(0, 2, (2, 1000))
    data = frame(x, generator.poisson(np.exp(x[0] + x[1])))
    assert detect(data).significant == [("x1", "x2")]
    assert detect(data, loss="poisson").significant == []


def test_weights_choose_the_rows_that_count():
    generator = np.random.default_rng(0)
    x, flag = generator.uniform(-1, 1, (2, 1000)), np.arange(1000) % 2
    data = frame(x, flag * 3 * x[0] * x[1] + 0.3 * generator.normal(size=1000))
    assert detect(data.with_columns(w=flag + 1e-4), sample_weight="w").significant
    assert not detect(data.with_columns(w=1 - flag + 1e-4), sample_weight="w").significant


def test_only_named_sets_are_tested(plain):
    result = detect(plain, sets=[("a", "kind"), ["kind", "a"], {"a", "b", "junk"}])
    assert result.table["features"].to_list() == [["kind", "a"], ["a", "b", "junk"]]
    assert result.significant == [("kind", "a")]


def test_screened_sets_still_count_in_the_adjustment(plain):
    screened, whole = detect(plain, max_sets=1), detect(plain)
    assert (screened.table.height, screened.n_screened_out) == (1, 5)
    assert screened.table.row(0) == whole.table.row(0)


def test_a_copy_does_not_hide_an_interaction(plain):
    result = detect(plain.with_columns(minus_a=-pl.col("a").exp(), constant=1))
    assert (result.significant, result.copies) == ([("kind", "a")], {"minus_a": "a"})


def test_a_near_copy_leaves_the_trees_unless_they_need_it(plain):
    blur = 0.07 * np.random.default_rng(1).normal(size=plain.height)
    data = plain.with_columns(twin=pl.col("a") + blur)
    result = detect(data)
    ((_, stand_in),) = result.copies.items()
    assert result.significant == [("kind", stand_in)]
    needed = detect(data.with_columns(y=np.abs(blur)), features=["a", "twin"])
    assert (needed.copies, needed.significant) == ({}, [("a", "twin")])


def test_the_published_rule(plain):
    sets = [("a", "kind"), ("b", "junk")]
    result = detect(plain.head(400), test="published", sets=sets, n_trees=3, leaf_fraction=0.2)
    assert result.significant == [("kind", "a")]
    assert result.table["p_value"].null_count() == 2
    z = result.table["strength"] / result.table["std_error"]
    assert z[0] > 3 > z[1]


def test_threads_containers_and_column_order_change_no_bit(plain):
    expected = detect(plain, n_jobs=1).table
    assert_frame_equal(detect(plain.lazy(), n_jobs=9).table, expected, check_exact=True)
    turned = detect(plain.select(reversed(plain.columns))).table
    turned = turned.with_columns(pl.col("features").list.reverse())
    assert_frame_equal(turned, expected, check_exact=True)


@pytest.mark.parametrize("seed", [0, 1])
def test_rare_levels_and_a_number_that_differs_by_level_do_not_interact(seed):
    rng = np.random.default_rng(seed)
    level, usual = rng.zipf(1.3, 1500) % 400, rng.normal(size=400)
    x = usual[level] + 0.3 * rng.normal(size=1500)
    y = 3 * (x - usual[level]) + 0.3 * rng.normal(size=1500)
    assert detect(frame([level.astype(str), x], y)).significant == []


def test_near_copies_whose_difference_interacts_do_not_interact_with_each_other():
    rng = np.random.default_rng(0)
    start, length, (c, noise) = (
        rng.uniform(0, 100, 1500),
        rng.exponential(2, 1500),
        rng.normal(size=(2, 1500)),
    )
    assert ("x1", "x2") not in detect(
        frame([start, start + length, c], length * c + 0.3 * noise)
    ).significant


def test_correlated_partners_of_one_feature_do_not_interact_with_each_other():
    a, other, c, noise = np.random.default_rng(0).normal(size=(4, 1500))
    b = 0.8 * a + 0.6 * other
    assert set(detect(frame([a, b, c], (a - b) * c + 0.3 * noise)).significant) == {
        ("x1", "x3"),
        ("x2", "x3"),
    }


def test_a_near_copy_does_not_hide_a_named_set():
    a, b, jitter, noise = np.random.default_rng(0).normal(size=(4, 1000))
    data = frame([a + jitter / 100, a, b], a * b + a + b + noise / 2)
    assert detect(data, sets=[("x2", "x3")]).significant == [("x2", "x3")]


def test_a_ratio_of_near_copies_interacts_only_with_the_third_feature():
    rng = np.random.default_rng(0)
    start, length = rng.uniform(20, 100, 1000), rng.exponential(2, 1000)
    end, (c, noise) = start + length, rng.normal(size=(2, 1000))
    result = detect(frame([start, end, c], np.log(end / start) * c + noise / 100))
    assert set(result.significant) == {("x1", "x3"), ("x2", "x3")}


def test_features_that_are_all_near_copies_leave_one():
    shared, *own = np.random.default_rng(0).normal(size=(5, 300))
    result = detect(frame(shared + np.array(own[:3]) / 10, shared + own[3]))
    assert (result.table.height, len(result.copies)) == (0, 2)


@pytest.mark.parametrize(("seed", "cap", "power"), [(2, np.inf, 1.25), (7, 15, 2)])
def test_a_correlate_does_not_stand_in_for_a_long_tail(seed, cap, power):
    u, v, c, noise = np.random.default_rng(seed).normal(size=(4, 20_000))
    a, b = np.exp(u), np.exp(0.93 * u + np.sqrt(1 - 0.93**2) * v)
    y = np.minimum(a, cap) ** power * c + noise / 2
    assert detect(frame([a, b, c], y)).significant == [("x1", "x3")]


def test_the_strongest_pair_is_tested_whatever_its_name():
    a, b, c, d, noise = np.random.default_rng(0).normal(size=(5, 1000))
    data = frame([a, b, c, d], a * b + a * c + b * c + 5 * c * d + noise)
    assert detect(data, max_sets=1).significant == [("x3", "x4")]


def test_units_change_no_strength(plain):
    converted = plain.with_columns(a=(pl.col("a") + 3) * 1e40, y=pl.col("y") * 1e-30)
    before, after = (detect(data).table.row(0) for data in (plain, converted))
    assert after[0] == before[0]
    # The engine is single precision, and rounding can move a tree's split.
    assert after[1] == pytest.approx(before[1], rel=0.01)
