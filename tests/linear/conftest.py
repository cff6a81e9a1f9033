import numpy as np
import pytest

from groves import ElasticNet, ElasticNetCV, LogisticNet, LogisticNetCV


@pytest.fixture(scope="session")
def simulate():
    """Correlated columns of unlike means and scales, and a target that needs the first three."""

    def draw(n_rows=80, n_columns=6, logistic=False, seed=0):
        rng = np.random.default_rng(seed)
        plain = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_rows, 1))
        signal = plain[:, :3] @ [1.0, -1.0, 0.5] + 0.3
        y = signal + (rng.logistic if logistic else rng.normal)(size=n_rows)
        X = (plain + rng.normal(size=n_columns)) * rng.uniform(0.3, 3, n_columns)
        return X, (y > 0).astype(int) if logistic else 3 * y

    return draw


@pytest.fixture(params=[False, True], ids=["squared", "logistic"])
def logistic(request):
    return request.param


@pytest.fixture
def single(logistic):
    return LogisticNet if logistic else ElasticNet


@pytest.fixture
def validated(logistic):
    return LogisticNetCV if logistic else ElasticNetCV


@pytest.fixture(params=["one penalty", "cv"])
def model(request, single, validated):
    """Each of the four estimators."""
    return validated(alphas=12, random_state=0) if request.param == "cv" else single(0.02)


@pytest.fixture(params=[(80, 6), (200, 70), (40, 90)], ids=["few", "tall", "wide"])
def data(request, simulate, logistic):
    """One shape for each of the solver's strategies."""
    return simulate(*request.param, logistic)


@pytest.fixture(scope="session")
def scores():
    def of(model, X, **more):
        return getattr(model, "decision_function", model.predict)(X, **more)

    return of
