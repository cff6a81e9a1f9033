"""Seeded tables of every column type, shape and scale. Most are usable, so that calls go deep."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl

SCALES = (5e-324, 1e-300, 1e-160, 1e-30, 1e-8, 1e8, 1e30, 1e160, 1e300)
LARGEST = np.finfo(float).max
NAMES = ("", " ", "*", "^c.*$", "größe", "a=b", "weight", "feature", "<b>", "{0}", "x" * 200)


class Dice:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def chance(self, share):
        return self.rng.random() < share

    def some(self, share=0.25, /, **options):
        """Each argument is left at its default, or else takes one of its listed values."""
        return {name: self.pick(*values) for name, values in options.items() if self.chance(share)}


@dataclass
class Table:
    """`roles` has the columns that are no features."""

    dice: Dice
    features: pl.DataFrame
    roles: pl.DataFrame

    def given(self, **columns):
        """The features with some of the roles, and the arguments that name those."""
        frame = pl.DataFrame([*self.features, *(self.roles[name] for name in columns.values())])
        return contain(self.dice, frame), columns

    def optional(self, **columns):
        return {role: name for role, name in columns.items() if self.dice.chance(0.25)}


def draw_table(seed):
    dice = Dice(seed)
    n_rows = (
        dice.pick(0, 1, 2, 3, 5, 9) if dice.chance(0.1) else dice.pick(12, 25, 45, 70, 120, 200)
    )
    n_columns = dice.pick(0, 12, 40) if dice.chance(0.04) else dice.pick(1, 2, 2, 3, 3, 4, 5)
    latent = dice.rng.normal(size=(n_columns, n_rows))
    if n_columns > 1 and dice.chance(0.1):
        latent[1] = latent[0] + dice.pick(0, 1e-15, 1e-8) * latent[1]
    kinds = [_floats] if dice.chance(0.25) else [_floats, _floats, _integers, _labels, _others]
    names = [f"c{index}" for index in range(n_columns)]
    if names and dice.chance(0.1):
        names[0] = dice.pick(*NAMES)
    columns = [_with_gaps(dice, dice.pick(*kinds)(dice, values), 0.25) for values in latent]
    features = pl.DataFrame(dict(zip(names, columns, strict=True)))
    return Table(dice, features, _roles(dice, latent[:2].sum(axis=0) + latent[:2].prod(axis=0)))


def contain(dice, frame, arrays=False):
    """The frame in one of the containers that users bring."""
    kind = dice.pick("polars", "polars", "lazy", "pandas", "array" if arrays else "polars")
    if kind == "pandas":
        return pd.DataFrame({column.name: _to_pandas(column) for column in frame})
    if kind == "array" and frame.width:
        arrays = [np.asarray(_to_pandas(column)) for column in frame]
        is_numeric = all(array.dtype.kind in "biuf" for array in arrays)
        return np.array(arrays, None if is_numeric else object).T
    return frame.lazy() if kind == "lazy" else frame


def _to_pandas(column):
    if column.dtype.is_float() or column.dtype.is_temporal() or column.dtype == pl.Int64:
        return pd.Series(column.to_numpy())
    return pd.Series(column.to_list(), dtype="category" if column.dtype == pl.Enum else None)


def _roles(dice, signal):
    rng, n_rows = dice.rng, len(signal)

    def noisy():
        return dice.pick(0, 0.3, 1) * signal + dice.pick(0, 1, 1, 1, 1, 3) * rng.normal(size=n_rows)

    def two_levels(is_high):
        levels = dice.pick((0, 1), (False, True), ("no", "yes"), (0.0, 1.0), (-3, 2**62))
        return pl.Series(levels).gather(is_high.astype(int))

    dose = noisy()
    is_treated = dose > dice.pick(0, 0, 0, 1)
    outcome = noisy() + dice.pick(0, 1) * is_treated
    unit = dice.pick(1, 1, 1, *SCALES[1:])
    weights = dice.pick(
        *(np.ones(n_rows), rng.random(n_rows), rng.poisson(1, n_rows), rng.lognormal(0, 3, n_rows)),
        10 ** rng.uniform(-dice.pick(8, 20, 300), 0, n_rows),
        np.where(np.arange(n_rows) == 0, dice.pick(0, -1, 1e-300, 1e6), 1),
    )
    columns = {
        "amount": _floats(dice, outcome, 0.01),
        "count": pl.Series(rng.poisson(np.exp(outcome.clip(-5, 5))) * float(unit)),
        "flag": two_levels(outcome > dice.pick(0, 0, 2)),
        "class": dice.pick(_labels, _labels, _integers, _others)(dice, outcome.round().clip(-1, 2)),
        "dose": _floats(dice, dose, 0.01),
        "arm": two_levels(is_treated),
        "nudge": two_levels(dose + noisy() > 0),
        "push": _floats(dice, dose + noisy(), 0.01),
        "mass": pl.Series(weights * float(unit)),
        "shift": _floats(dice, rng.normal(size=n_rows), 0.01),
        "site": pl.Series(rng.integers(0, dice.pick(1, 2, 8, 20, 20, 60, 60, 1000), n_rows)),
        "period": pl.Series(np.arange(n_rows) % dice.pick(2, 6)).cast(pl.String),
    }
    return pl.DataFrame({name: _with_gaps(dice, one, 0.01) for name, one in columns.items()})


def _floats(dice, values, infinite=0.05):
    values, rows = values.copy(), dice.rng.random(len(values))
    with np.errstate(all="ignore"):
        if dice.chance(0.25):
            values = dice.pick(
                *(values * 0, values * 0 + 0.1, values.round(), np.exp(10 * values), values**3),
                *(values * (rows < 0.1), 1 + 1e-16 * values, 1e9 + values, np.sign(values)),
                np.where(rows < 0.05, dice.pick(1e12, 1e200, LARGEST, -LARGEST), values),
                np.sign(values) * LARGEST,
            )
        if dice.chance(0.2):
            values = (values * dice.pick(*SCALES)).clip(-LARGEST, LARGEST)
        if dice.chance(infinite):
            values[rows < dice.pick(0.1, 1)] = dice.pick(np.inf, -np.inf, np.nan, np.nan)
        if dice.chance(0.1):
            return pl.Series(values.clip(-3e38, 3e38).astype(np.float32))
    return pl.Series(values)


def _integers(dice, values):
    dtype, origin, step = dice.pick(
        *((pl.Int64, 0, 1), (pl.Int8, 0, 1), (pl.UInt8, 128, 1), (pl.Int32, 0, 10**7)),
        *((pl.Int64, 2**62, 1), (pl.Int64, 0, 2**58), (pl.UInt64, 2**64 - 50, 1)),
        *((pl.Int128, 2**100, 1), (pl.Int128, 0, 2**122)),
    )
    steps = (3 * values).clip(-20, 20).astype(int).tolist()
    return pl.Series([origin + step * one for one in steps], dtype=dtype)


def _labels(dice, values):
    codes = np.floor(values * dice.pick(0, 0.1, 1, 1, 1, 5, 1e6)).astype(int).tolist()
    odd = {0: "", 1: "NA", 2: "é\0", -1: "0"} if dice.chance(0.2) else {}
    labels = [odd.get(code, f"level {code}") for code in codes]
    dtypes = (pl.String, pl.Categorical, pl.Enum([*sorted(set(labels)), "unused"]))
    return pl.Series(labels, dtype=dice.pick(*dtypes))


def _others(dice, values):
    whole = pl.Series((values * dice.pick(1, 1000)).astype(np.int64))
    if dice.chance(0.04):
        cell = dice.pick([1], {"a": 1}, b"a")
        return pl.Series([cell] * len(values))
    return dice.pick(
        lambda: whole > 0,
        lambda: whole.cast(pl.Date),
        lambda: (whole + 1_700_000_000 * 10**9).cast(pl.Datetime("ns")),
        lambda: (whole * 10**9).cast(pl.Datetime("ms", "UTC")),
        lambda: whole.cast(pl.Duration("us")),
        lambda: (whole.abs() * 10**9).cast(pl.Time),
        lambda: pl.Series([Decimal(one) / 100 for one in whole], dtype=pl.Decimal(38, 2)),
        lambda: pl.Series([None] * len(values)),
    )()


def _with_gaps(dice, column, share):
    if not dice.chance(share):
        return column
    gaps = dice.rng.random(len(column)) < dice.pick(0.05, 0.3, 0.3, 0.9, 1)
    return column.gather([None if gap else row for row, gap in enumerate(gaps)] or np.arange(0))
