import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from groves import AdditiveGrovesRegressor

MEANS = {"b": 0.0, "é": 5.0, "": 1.0, "a": 3.0, None: 9.0}
LABELS = list(MEANS) * 40
Y = [MEANS[label] for label in LABELS]
FRAME = pl.DataFrame({"c": LABELS})
OTHER_ORDER = ["unused", "é", "b", "a", ""]

TABLES = {
    "categorical": FRAME.cast(pl.Categorical),
    "enum": FRAME.cast(pl.Enum(OTHER_ORDER)),
    "pandas default": pd.DataFrame({"c": LABELS}),
    "pandas string": pd.DataFrame({"c": LABELS}, dtype="string"),
    "pandas object": pd.DataFrame({"c": LABELS}, dtype=object),
    "pandas category": pd.DataFrame({"c": pd.Categorical(LABELS, OTHER_ORDER)}),
    "NumPy object": np.array(LABELS)[:, None],
    "NumPy masked": np.ma.masked_equal(np.array(LABELS, str)[:, None], "None"),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_categories_match_by_label(small, table):
    reference = small().fit(FRAME, Y)
    assert_array_equal(reference.predict(table), reference.predict(FRAME))
    assert_array_equal(small().fit(table, Y).predict(FRAME), reference.predict(FRAME))


def test_each_level_and_null_gets_its_own_mean(small):
    # A hundredth of the smallest gap between the levels.
    assert_allclose(small().fit(FRAME, Y).predict(FRAME), Y, atol=0.01)


@pytest.mark.parametrize("n_levels", [1, 2, 3, 255, 256, 300])
@pytest.mark.parametrize("has_nulls", [False, True])
def test_an_unseen_category_is_missing(small, n_levels, has_nulls):
    codes = np.arange(1200) % (n_levels + has_nulls)
    frame = pl.DataFrame({"c": [None if code == n_levels else str(code) for code in codes]})
    model = small().fit(frame, np.cos(codes))
    unseen, missing, _ = model.predict(pl.DataFrame({"c": ["new", None, "0"]}))
    assert unseen == missing


def test_whole_number_labels_survive_pandas_making_them_floats(small):
    codes = np.arange(90) % 3
    model = small().fit(pd.DataFrame({"c": pd.Categorical(codes)}), codes)
    with_gap = pd.DataFrame({"c": [2, 0, None]}).astype("category")
    expected = model.predict(pl.DataFrame({"c": ["2", "0", None]}))
    assert_array_equal(model.predict(with_gap), expected)
    assert expected[0] > expected[1]


def held_out_error(X, signal, noise, **settings):
    """The distance from the truth of a fit, trained on one half and scored on the other."""
    half = len(signal) // 2
    y = signal + noise * np.random.default_rng(1).normal(size=len(signal))
    model = AdditiveGrovesRegressor(random_state=0, **settings).fit(X[:half], y[:half])
    return np.sqrt(np.mean((model.predict(X[half:]) - signal[half:]) ** 2))


@pytest.mark.parametrize(
    ("n_rows", "n_levels"), [(3000, 100), (3000, 500), (3000, 10**12), (400, 200), (400, 10**12)]
)
def test_a_column_of_meaningless_labels_does_no_harm(n_rows, n_levels):
    generator = np.random.default_rng(0)
    x = generator.uniform(size=(n_rows, 2))
    signal, frame = np.sin(5 * x[:, 0]) + x[:, 1], pl.DataFrame(x)
    labelled = frame.with_columns(c=generator.integers(n_levels, size=len(x)).astype(str))
    fixed = {"n_trees": 8, "leaf_fraction": 0.2, "shrinkage": 8, "n_bags": 64}
    with_labels, without = (held_out_error(X, signal, 0.5, **fixed) for X in (labelled, frame))
    # A change of seed moves the error by about a tenth; fitting the labels would double it.
    assert with_labels < 1.25 * without


def test_a_thousand_levels_with_real_effects_are_learned():
    generator = np.random.default_rng(0)
    codes = generator.integers(1000, size=20_000)
    signal = generator.normal(size=1000)[codes]
    # With 10 rows a level, the levels' own means miss by 0.17; ignoring the column misses by 1.
    assert held_out_error(pl.DataFrame({"c": codes.astype(str)}), signal, 0.5) < 0.3


def test_identifiers_are_not_kept_in_the_model(small, tmp_path):
    frame = pl.DataFrame({"id": [f"customer {row}" for row in range(300)]})
    small().fit(frame, np.arange(300)).save(tmp_path / "model")
    assert b"customer" not in (tmp_path / "model").read_bytes()
