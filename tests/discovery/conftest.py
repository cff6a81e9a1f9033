import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def mixed():
    """`a` interacts with `kind`, `b` is additive and has nulls, and `junk` is useless."""
    generator, n_rows = np.random.default_rng(0), 1200
    a, b, junk = generator.uniform(-1, 1, (3, n_rows))
    kind = generator.choice(["<up>", "down", "flat"], n_rows)
    b[generator.random(n_rows) < 0.1] = np.nan
    score = 2 * a * ((kind == "<up>") * 1.0 - (kind == "down")) + np.nan_to_num(b, nan=1.0)
    hours = generator.uniform(1, 3, n_rows)
    columns = {
        "kind": kind,
        "a": a,
        "b": b,
        "junk": junk,
        "y": score + 0.5 * generator.normal(size=n_rows),
        "label": np.where(generator.logistic(size=n_rows) < 2 * score, "yes", "no"),
        "count": generator.poisson(hours * np.exp(score)),
        "log_hours": np.log(hours),
        "weight": generator.uniform(0.5, 2, n_rows),
        "site": generator.integers(150, size=n_rows),
    }
    return pl.DataFrame(columns, nan_to_null=True)


@pytest.fixture(scope="session")
def plain(mixed):
    return mixed.select("kind", "a", "b", "junk", "y")


@pytest.fixture(
    params=[
        {"target": "y", "sample_weight": "weight", "groups": "site"},
        {"target": "label"},
        {"target": "count", "loss": "poisson", "offset": "log_hours"},
    ],
    ids=lambda roles: roles["target"],
)
def roles(request):
    """The arguments for each kind of target in `mixed`."""
    return request.param | {"features": ["kind", "a", "b", "junk"], "random_state": 0}
