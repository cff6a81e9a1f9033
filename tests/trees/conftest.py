from functools import partial

import pytest

from groves import AdditiveGrovesRegressor, datasets


@pytest.fixture(scope="session")
def small():
    """Makes a quick regressor that leaves nothing to the search."""
    settings = {"n_trees": 4, "leaf_fraction": 0.05, "shrinkage": 4, "n_bags": 4}
    return partial(AdditiveGrovesRegressor, **settings, random_state=0)


@pytest.fixture(scope="session")
def train():
    data = datasets.hooker(400, noise=0.2, random_state=0)
    return data.drop("y"), data["y"].to_numpy()


@pytest.fixture(scope="session")
def fresh():
    data = datasets.hooker(1000, noise=0.2, random_state=1)
    return data.drop("y"), data["y"].to_numpy()
