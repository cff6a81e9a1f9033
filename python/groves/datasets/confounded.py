import numpy as np
import polars as pl

from groves import arguments
from groves._core import MAX_ROWS


def confounded(
    n_rows: int = 2000, *, effect: float = 1.0, random_state: arguments.RandomState = None
) -> pl.DataFrame:
    """A binary `treatment` that adds `effect` to `outcome`, confounded by `x1` to `x3`.

    The confounding is not linear, and it makes the difference in means too large by about 1.15.
    `x4` and `x5` are noise.
    """
    n_rows = arguments.whole_number("n_rows", n_rows, 1, MAX_ROWS)
    effect = arguments.number("effect", effect, -1e12, 1e12)
    generator = np.random.default_rng(arguments.seed(random_state))
    x = {f"x{i}": generator.uniform(-1, 1, n_rows) for i in range(1, 6)}
    risk = np.sin(2 * x["x1"]) + 2 * x["x2"] ** 2 + x["x1"] * x["x3"] - 2 / 3
    treatment = (generator.logistic(size=n_rows) < risk).astype(np.int64)
    outcome = effect * treatment + 1.3 * risk + generator.normal(size=n_rows)
    return pl.DataFrame(x | {"treatment": treatment, "outcome": outcome})
