import numpy as np
import pytest
from numpy.testing import assert_array_equal

BAD = {
    "n_trees": [0, 2.5, True, "many", None, [], [2, 0]],
    "leaf_fraction": [-0.1, 1.5, np.nan, "small"],
    "n_bags": [0, [2, 4], 1e3],
    "shrinkage": [-1, np.inf],
    "training": ["boosted", None],
    "effort": ["high", ["fast"]],
    "forbid": ["x1", ("x1", "x2"), [()], [("x1", "z")], [(0, 10)], [("x1", 0)]],
    "warm_start": ["yes"],
    "random_state": [-1, 0.5, "seed"],
    "n_jobs": [0, 1.5],
    "progress": ["yes", 1],
}


@pytest.mark.parametrize(
    ("name", "value"), [(name, value) for name, values in BAD.items() for value in values], ids=str
)
def test_a_bad_argument_is_named(small, train, name, value):
    with pytest.raises(ValueError, match=name):
        small(**{name: value}).fit(*train)


def test_numpy_scalars_are_numbers(small, train):
    model = small(n_trees=np.int8(4), shrinkage=np.float32(4), random_state=np.uint64(0))
    assert_array_equal(model.fit(*train).predict(train[0]), small().fit(*train).predict(train[0]))


def test_a_failed_fit_keeps_the_earlier_one(small, train):
    X, y = train
    model = small().fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="eval_set"):
        model.fit(X.drop("x1"), -y, eval_set=(X, y[:5]))
    assert_array_equal(model.predict(X), expected)
