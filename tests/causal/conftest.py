import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from groves import double_ml
from groves.datasets import confounded


@pytest.fixture(scope="session")
def study():
    return confounded(600, random_state=0)


@pytest.fixture(scope="session")
def estimate():
    def call(data, **options):
        roles = {"outcome": "outcome", "treatment": "treatment"}
        return double_ml(data, **roles | {"n_repeats": 1, "random_state": 0} | options)

    return call


@pytest.fixture(scope="session")
def effect(study, estimate):
    return estimate(study)


@pytest.fixture(scope="session")
def linear_study():
    """A logistic assignment and a linear outcome. The effect is 1 + `slope`·x0."""

    def draw(n_rows=400, seed=0, slope=0.0, n_clusters=None):
        rng = np.random.default_rng(seed)
        x, noise, draws = rng.normal(size=(n_rows, 4)), rng.normal(size=n_rows), rng.random(n_rows)
        extra = {}
        if n_clusters:
            site = extra["site"] = np.arange(n_rows) % n_clusters
            x[:, :2], draws = rng.normal(size=(n_clusters, 2))[site], draws[site]
            noise += rng.normal(size=n_clusters)[site]
        is_treated = draws < expit(0.6 * x[:, 0] - 0.4 * x[:, 1] - 0.4)
        outcome = x @ [2, -1, 1, 0] + is_treated * (1 + slope * x[:, 0]) + noise
        columns = {f"x{j}": x[:, j] for j in range(4)} | extra
        return pl.DataFrame(columns | {"treatment": is_treated, "outcome": outcome})

    return draw


@pytest.fixture(scope="session")
def lalonde(data_file):
    def read(controls):
        parts = [pl.read_parquet(data_file(f"lalonde_{name}")) for name in ("nsw", controls)]
        frame = pl.concat([parts[0].filter(treat=1), parts[1]], how="vertical_relaxed")
        frame = frame.with_columns(u74=pl.col("re74") == 0, u75=pl.col("re75") == 0)
        return frame.rename({"re78": "outcome", "treat": "treatment"})

    return read
