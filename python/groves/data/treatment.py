"""A treatment column as numbers: a dose as it is, or two arms as 0 and 1."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from groves.data.cells import MISSING_MARKS
from groves.data.columns import listing
from groves.data.feature import Feature, kind_of
from groves.data.series import Values
from groves.data.vectors import Floats, finite_numbers, require_complete, require_headroom

type Level = bool | int | float | str

MIN_ARM = 5

_TREATED_WORDS = {"1", "true", "t", "yes", "y", "treated", "treatment", "exposed"}
_CONTROL_WORDS = {"0", "false", "no", "n", "control", "untreated", "unexposed", "placebo"}


@dataclass(frozen=True)
class Treatment:
    name: str
    # An instrument, and an outcome of two labels, are read in the same way.
    role: str
    values: Floats
    # None for a dose.
    treated: Level | None = None
    control: Level | None = None

    @property
    def has_arms(self) -> bool:
        return self.treated is not None

    def __str__(self) -> str:
        return f"{self.role} {self.name!r}"


def require_enough(treatment: Treatment, minimum: int) -> None:
    n_rows = len(treatment.values)
    if treatment.has_arms:
        n_treated = int(treatment.values.sum())
        if min(n_treated, n_rows - n_treated) < minimum:
            raise ValueError(
                f"The {treatment} has {n_treated:,} treated ({treatment.treated!r}) and "
                f"{n_rows - n_treated:,} control ({treatment.control!r}) rows; "
                f"each arm needs at least {minimum}."
            )
        return
    n_varied = n_rows - int(np.unique_counts(treatment.values).counts.max())
    if n_rows < 2 * minimum or n_varied < minimum:
        raise ValueError(
            f"The {treatment} differs from its commonest value in {n_varied:,} of {n_rows:,} "
            f"rows; at least {minimum} of {2 * minimum} are needed."
        )


def read_treatment(
    values: Values, name: str, treated: Level | None, role: str = "treatment"
) -> Treatment:
    label = f"The {role} {name!r}"
    levels: list[Level]
    codes: np.ndarray
    if kind_of(values, label) == "categories":
        levels, codes = _text_levels(pl.Series(values), label, treated)
    else:
        numbers = finite_numbers(values, label, len(values))
        first_rows = np.array([numbers.argmin(), numbers.argmax()])
        low, high = numbers[first_rows]
        codes = numbers == high
        if low == high or not (codes | (numbers == low)).all():
            if low < high and treated is None:
                return Treatment(name, role, require_headroom(numbers, label))
            first_rows = np.unique(numbers, return_index=True)[1]
        levels = [_plain(values[int(row)]) for row in first_rows[:1000]]
    if len(levels) == 1:
        raise ValueError(f"{label} is {levels[0]!r} in every row, so there is nothing to compare.")
    position = _treated_position(levels, treated) if len(levels) == 2 else None
    if position is None and role != "treatment":
        raise ValueError(
            f"{label} must hold numbers, booleans, or two labels of known meaning such as yes and "
            f"no; got {listing(levels)}. Compare the column with the level that counts as 1."
        )
    if len(levels) > 2:
        raise ValueError(
            f"{label} has more than two levels: {listing(levels)}. Keep the rows of two of them."
        )
    if position is None:
        raise ValueError(
            f"{label} has the levels {listing(levels)}. "
            "Say which is the treated one with `treated`."
        )
    is_treated = (codes == position).astype(np.float64)
    return Treatment(name, role, is_treated, levels[position], levels[1 - position])


def _plain(value: object) -> Level:
    if isinstance(value, np.float32):
        # As it was typed: 0.3, and not 0.30000001192092896.
        return float(str(value))
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int) else float(value)  # type: ignore[arg-type]


def _key(level: Level) -> str:
    """Equal for "Yes" and "yes ", for True and "true", and for 2, 2.0 and "2"."""
    return str(level).strip().casefold().removesuffix(".0")


def _text_levels(
    values: pl.Series, label: str, treated: Level | None
) -> tuple[list[Level], np.ndarray]:
    spellings = sorted(values.cast(pl.String).drop_nulls().unique())
    keys = sorted(set(map(_key, spellings)) - {""})
    # Whoever names one of two levels may mean a real "NA", such as North America.
    if treated is None or len(keys) != 2:
        keys = [key for key in keys if key not in MISSING_MARKS]
    positions = {key: position for position, key in enumerate(keys)}
    first_spellings = {_key(spelling): spelling for spelling in reversed(spellings)}
    if len(keys) > 2:
        return [first_spellings[key] for key in keys], np.empty(0)
    by_code = np.array([-1, *(positions.get(_key(spelling), -1) for spelling in spellings)])
    codes = by_code[Feature("", "categories", tuple(spellings)).encode(values)]
    require_complete(int((codes < 0).sum()), len(values), label)
    return [first_spellings[key] for key in keys], codes


def _treated_position(levels: list[Level], treated: Level | None) -> int | None:
    keys = list(map(_key, levels))
    if treated is not None:
        matches = [
            key == _key(treated) or level == treated
            for key, level in zip(keys, levels, strict=True)
        ]
        if not any(matches):
            raise ValueError(f"treated must be one of {listing(levels)}; got {treated!r}.")
        return matches.index(True)
    if not isinstance(levels[0], str):
        return 1
    numbers = pl.Series(keys).cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return int(numbers[1] > numbers[0])
    for position in (0, 1):
        if keys[position] in _TREATED_WORDS or keys[1 - position] in _CONTROL_WORDS:
            return position
    return None
