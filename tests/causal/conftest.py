import pytest

from groves import double_ml
from groves.datasets import confounded


@pytest.fixture(scope="session")
def study():
    return confounded(600, random_state=0)


@pytest.fixture(scope="session")
def estimate():
    def call(data, **options):
        roles = {"outcome": "outcome", "treatment": "treatment"}
        return double_ml(data, **roles | {"effort": "fast", "random_state": 0} | options)

    return call


@pytest.fixture(scope="session")
def effect(study, estimate):
    return estimate(study)
