"""Outcome, treatment and covariates, read together and checked against each other."""

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.arguments import is_list
from groves.data.classes import read_groups
from groves.data.columns import Columns, read_columns
from groves.data.feature import kind_of
from groves.data.roles import one_or_more, read_names, read_roles, require_frame
from groves.data.series import Values, from_polars
from groves.data.treatment import Level, Treatment, read_treatment
from groves.data.vectors import Floats, finite_numbers, read_weights, require_headroom

type Codes = NDArray[np.intp]

_MANY_COLUMNS = 32
_MAX_INSTRUMENTS = 100


@dataclass(frozen=True)
class Roles:
    """What each column of a study stands for, as the user gave it."""

    outcome: str
    treatment: str
    covariates: Collection[str] | None
    treated: Level | None = None
    clusters: str | None = None
    sample_weight: str | None = None
    # A second way of clustering, across the first.
    crossed_clusters: str | None = None
    instruments: Sequence[str] = ()
    # Adjusted for like covariates, while this treatment's effect is found.
    other_treatments: Sequence[str] = ()
    folds: str | None = None
    # The columns of clusters that are covariates too, as labels.
    fixed_effects: Sequence[str] = ()

    def extended(self, clusters: object, instrument: object = None, **others: Any) -> Roles:
        """With the arguments that may name several columns."""
        ways = [] if clusters is None else one_or_more("clusters", clusters, 2)
        named = zip(("clusters", "crossed_clusters"), ways, strict=False)
        if instrument is not None:
            others["instruments"] = one_or_more("instrument", instrument, _MAX_INSTRUMENTS)
        if self.covariates is not None and is_list(self.covariates):
            listed = (
                sorted(self.covariates) if isinstance(self.covariates, Set) else self.covariates
            )
            others["fixed_effects"] = [name for name in ways if name in list(listed)]
            others["covariates"] = [name for name in listed if name not in ways]
        return replace(self, **others | dict(named))

    def columns(self) -> dict[str, str]:
        """The column of each role."""
        required = {"outcome": self.outcome, "treatment": self.treatment}
        required |= {f"treatment no. {n}": one for n, one in enumerate(self.other_treatments, 2)}
        required |= {
            "instrument" if number == 1 else f"instrument no. {number}": name
            for number, name in enumerate(self.instruments, 1)
        }
        optional = {"clusters": self.clusters, "crossed clusters": self.crossed_clusters}
        # Each cluster may be a fold.
        if self.folds is not None and self.folds not in optional.values():
            optional["folds"] = self.folds
        return read_roles(required, optional | {"sample_weight": self.sample_weight})


@dataclass(frozen=True, kw_only=True)
class Study:
    roles: Roles
    outcome: Floats
    treatment: Treatment
    instruments: tuple[Treatment, ...]
    covariates: Columns
    # Codes from 0, or None.
    clusters: Codes | None
    crossed_clusters: Codes | None
    folds: Codes | None
    sample_weights: Floats | None
    # The covariates side by side, if they are all doubles and this took no pass of its own.
    matrix: Floats | None

    @property
    def ways(self) -> tuple[Codes, ...]:
        """Each way in which rows are clustered."""
        return tuple(way for way in (self.clusters, self.crossed_clusters) if way is not None)

    def rows(self, rows: Codes) -> Study:
        arrays: dict[str, Any] = {
            name: values[rows]
            for name, values in vars(self).items()
            if isinstance(values, np.ndarray)
        }
        treatment, *instruments = (
            replace(one, values=one.values[rows]) for one in (self.treatment, *self.instruments)
        )
        return replace(
            self,
            treatment=treatment,
            instruments=tuple(instruments),
            covariates=self.covariates.rows(rows),
            **arrays,
        )


def read_study(data: Any, roles: Roles, needs_covariates: bool = True) -> Study:
    by_role, given = roles.columns(), roles.covariates
    names = None if given is None else read_names(given, "covariate", by_role)
    reserved = list(by_role.values())
    columns, matrix = _read_wide_frame(data, reserved, names) or (
        read_columns(data, None if names is None else [*reserved, *names]),
        None,
    )
    require_frame(columns)
    n_rows, outcomes = columns.n_rows, _read_outcome(columns[roles.outcome], roles.outcome)
    treatment = _read_own_treatment(columns, roles)
    added = [*roles.other_treatments, *roles.fixed_effects]
    covariates = columns.select([*(name for name in columns.names if name not in reserved), *added])
    if needs_covariates and not covariates.names:
        raise ValueError(
            "There are no covariates to adjust for. Give at least one column, or for a randomised "
            "treatment use difference_in_means."
        )
    for name in roles.fixed_effects:
        covariates.values[covariates.names.index(name)] = pl.Series(columns[name]).cast(pl.String)

    def codes(role: str, name: str | None) -> Codes | None:
        label = f"The {role} column {name!r}"
        return None if name is None else read_groups(columns[name], n_rows, label)

    weight = roles.sample_weight
    return Study(
        roles=roles,
        outcome=outcomes,
        treatment=treatment,
        instruments=tuple(
            read_treatment(columns[name], name, None, "instrument") for name in roles.instruments
        ),
        covariates=covariates,
        clusters=codes("clusters", roles.clusters),
        crossed_clusters=codes("clusters", roles.crossed_clusters),
        folds=codes("folds", roles.folds),
        sample_weights=None
        if weight is None
        else read_weights(columns[weight], n_rows, f"The weight {weight!r}"),
        matrix=None if added else matrix,
    )


def _read_own_treatment(columns: Columns, roles: Roles) -> Treatment:
    """Among several treatments, `treated` speaks of those that have it as one of two levels."""

    def has_level(name: str) -> bool:
        try:
            return read_treatment(columns[name], name, roles.treated).has_arms
        except ValueError:
            return False

    name, others = roles.treatment, () if roles.treated is None else roles.other_treatments
    is_for_others = any(map(has_level, others)) and not has_level(name)
    return read_treatment(columns[name], name, None if is_for_others else roles.treated)


def _read_outcome(values: Values, name: str) -> Floats:
    """Numbers, or two labels such as "yes" and "no" as 1 and 0."""
    label = f"The outcome {name!r}"
    if kind_of(values, label) == "categories":
        return read_treatment(values, name, None, "outcome").values
    outcomes = require_headroom(finite_numbers(values, label, len(values)), label)
    if outcomes.min() == outcomes.max():
        raise ValueError(f"{label} is {outcomes[0]:g} in every row.")
    return outcomes


def _read_wide_frame(
    data: Any, roles: list[str], covariates: list[str] | None
) -> tuple[Columns, Floats] | None:
    """Converts many columns of doubles in one call; one call each would outlast an analysis."""
    if not isinstance(data, pl.DataFrame):
        return None
    types = dict(zip(data.columns, data.dtypes, strict=True))
    names = [name for name in types if name not in roles] if covariates is None else covariates
    is_plain = set(map(type, map(types.get, names))) == {pl.Float64}
    if len(names) < _MANY_COLUMNS or not is_plain or not types.keys() >= set(roles):
        return None
    matrix = data[names].to_numpy(order="fortran")
    values = [*(from_polars(data.get_column(name)) for name in roles), *matrix.T]
    return Columns([*roles, *names], values, data.height, named=True), matrix
