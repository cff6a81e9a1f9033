"""Labels of every type, through fitting, saving and warm starts."""

import pickle
from datetime import date, datetime, time, timedelta
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import groves

CODES = np.arange(40) % 2
X = CODES[:, None]
DAYS = [date(2020, 1, 1), date(2021, 1, 1)]
MOMENTS = [datetime(2020, 1, 1), datetime(2020, 1, 1, 3)]

gradient = partial(
    groves.GradientGrovesClassifier,
    n_trees=2,
    leaf_fraction=0.5,
    shrinkage=1,
    n_bags=2,
    effort="fast",
    random_state=0,
    n_jobs=1,
)
bagged = partial(groves.BaggedTreesClassifier, n_bags=2, random_state=0, n_jobs=1)


def rows(labels):
    return [labels[code] for code in CODES]


LABELS = {
    "booleans": rows([False, True]),
    "integers": rows([-1, 1]),
    "whole floats": rows([2.0, 10.0]),
    "beyond doubles": rows([2**62, 2**62 + 1]),
    "unsigned": np.array(rows([2**64 - 2, 2**64 - 1]), np.uint64),
    "beyond 64 bits": rows([2**70, 2**70 + 1]),
    "text": rows(["", "é"]),
    "dates": rows(DAYS),
    "datetimes": rows(MOMENTS),
    "durations": rows([timedelta(1), timedelta(2)]),
    "times": rows([time(1), time(2)]),
    "nanoseconds": np.array(rows([2**60, 2**60 + 1]), "M8[ns]"),
    "polars dates": pl.Series(rows(DAYS)),
    "polars enum": pl.Series(rows(["a", "b"]), dtype=pl.Enum(["b", "unused", "a"])),
    "pandas zoned": pd.Series(rows(MOMENTS)).dt.tz_localize("UTC"),
    "pandas categories": pd.Series(rows([2, 10]), dtype="category"),
    "pandas category frame": pd.DataFrame({"y": pd.Categorical(rows([2, 10]))}),
    "pandas integers": pd.Series(rows([2**62, 2**62 + 1]), dtype="Int64"),
    "pandas booleans": pd.Series(rows([False, True]), dtype="boolean"),
}
every_type = pytest.mark.parametrize("y", LABELS.values(), ids=LABELS)


@every_type
@pytest.mark.parametrize("make", [gradient, bagged], ids=["gradient", "bagged"])
def test_the_type_of_labels_changes_nothing_and_survives_saving(make, y, tmp_path):
    model, expected = make().fit(X, y), make().fit(X, CODES).predict_proba(X)
    model.save(tmp_path / "model")
    for copy in (model, groves.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X), expected)
        assert_array_equal(copy.predict(X), model.classes_[CODES], strict=True)


@every_type
def test_a_loaded_model_knows_its_labels_again(y, tmp_path):
    gradient(warm_start=True).fit(X, y, eval_set=(X, y)).save(tmp_path / "model")
    model = groves.load(tmp_path / "model").set_params(n_bags=3).fit(X, y)
    whole = gradient(n_bags=3).fit(X, CODES, eval_set=(X, CODES))
    assert_array_equal(model.predict_proba(X), whole.predict_proba(X))


@every_type
def test_a_model_scores_the_labels_it_was_fitted_on(y):
    assert bagged().fit(X, y).score(X, y) == 1


@every_type
def test_classes_can_key_class_weights_which_survive_saving(y, tmp_path):
    first = bagged().fit(X, y).classes_[0]
    bagged(class_weight={first: 3}).fit(0 * X, y).save(tmp_path / "model")
    refitted = groves.load(tmp_path / "model").fit(0 * X, y)
    expected = bagged().fit(0 * X, CODES, np.where(CODES, 1, 3))
    assert_array_equal(refitted.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize(
    "y", [rows([False, True]), rows([2**70, 2**70 + 1]), pl.Series(rows(DAYS))], ids=type
)
def test_predictions_are_the_labels_themselves(y):
    assert list(map(repr, bagged().fit(X, y).predict(X).tolist())) == list(map(repr, y))


def test_the_bins_of_pandas_cut_are_classes():
    predicted = bagged().fit(X, pd.cut(pd.Series(CODES), [-1, 0, 1])).predict(X)
    assert list(map(str, predicted)) == rows(["(-1, 0]", "(0, 1]"])


def test_a_warm_start_refuses_a_new_class():
    model = gradient(warm_start=True).fit(X, rows("ab"))
    with pytest.raises(ValueError, match="has the class 'c', but the model's are 'a', 'b'"):
        model.set_params(n_bags=3).fit(X, rows("ac"))


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        ([0.5, 1.5], ValueError, "continuous"),
        (["a", None], ValueError, "missing .* in 20 of 40 rows"),
        ([1, np.nan], ValueError, "missing .* in 20 of 40 rows"),
        ([1, "a"], TypeError, "mixes numbers and text"),
    ],
)
def test_unusable_labels_are_refused(labels, error, message):
    with pytest.raises(error, match=message):
        gradient().fit(X, rows(labels))
