from functools import partial

import pytest

from groves import AdditiveGrovesRegressor


@pytest.fixture(scope="session")
def small():
    """Makes a quick regressor that leaves nothing to the search."""
    settings = {"n_trees": 2, "leaf_fraction": 0.05, "shrinkage": 0, "n_bags": 4}
    return partial(AdditiveGrovesRegressor, **settings, random_state=0)
