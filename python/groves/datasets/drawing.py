"""What the designs of any width share."""

import numpy as np

from groves import arguments
from groves.data.vectors import Floats

MAX_CELLS = 10**9


def normal_columns(
    n_rows: int, n_columns: int, random_state: arguments.RandomState, name: str = "n_covariates"
) -> tuple[np.random.Generator, Floats]:
    """A standard normal matrix, and the generator that drew it. Errors call the width `name`."""
    n_rows = arguments.whole_number("n_rows", n_rows, 1, MAX_CELLS)
    n_columns = arguments.whole_number(name, n_columns, 1, MAX_CELLS // n_rows)
    generator = np.random.default_rng(arguments.seed(random_state))
    return generator, generator.normal(size=(n_columns, n_rows)).T


def correlate_neighbours(x: Floats) -> None:
    """Gives each standard normal column a correlation of 0.5 with the one before, in place."""
    for column in range(1, x.shape[1]):
        x[:, column] = 0.5 * x[:, column - 1] + 0.75**0.5 * x[:, column]


def named(x: Floats) -> dict[str, Floats]:
    return {f"x{position}": column for position, column in enumerate(x.T, 1)}
