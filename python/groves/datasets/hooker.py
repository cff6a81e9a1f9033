import numpy as np
import polars as pl

from groves import arguments
from groves._core import MAX_ROWS


def hooker(
    n_rows: int = 1000, *, noise: float = 0.0, random_state: arguments.RandomState = None
) -> pl.DataFrame:
    """Hooker's (2004) function, in columns `x1` to `x10` and `y`.

    y = π^(x1·x2)·√(2·x3) − asin(x4) + log(x3 + x5) − (x9/x10)·√(x7/x8) − x2·x7

    The interacting sets are {1, 2, 3}, {2, 7}, {3, 5} and {7, 8, 9, 10}; x4 is additive and x6 is
    unused. `noise` is the standard deviation of Gaussian noise, as a multiple of the function's.
    """
    n_rows = arguments.whole_number("n_rows", n_rows, 1, MAX_ROWS)
    noise = arguments.number("noise", noise, 0, 1e6)
    generator = np.random.default_rng(arguments.seed(random_state))
    x = {i: generator.uniform(0.6 if i in (4, 5, 8, 10) else 0, 1, n_rows) for i in range(1, 11)}
    y = (
        np.pi ** (x[1] * x[2]) * np.sqrt(2 * x[3])
        - np.arcsin(x[4])
        + np.log(x[3] + x[5])
        - x[9] / x[10] * np.sqrt(x[7] / x[8])
        - x[2] * x[7]
    )
    y += noise * y.std() * generator.normal(size=n_rows)
    return pl.DataFrame({f"x{i}": values for i, values in x.items()} | {"y": y})
