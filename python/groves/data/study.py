"""Outcome, treatment and covariates, read together and checked against each other."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.classes import read_groups
from groves.data.columns import Columns, listing, read_columns, repeats
from groves.data.schema import require_trainable
from groves.data.series import from_polars
from groves.data.treatment import Level, Treatment, read_treatment
from groves.data.vectors import Floats, finite_numbers, read_weights

_MANY_COLUMNS = 32


@dataclass(frozen=True)
class Study:
    outcome_name: str
    treatment_name: str
    outcome: Floats
    treatment: Treatment
    covariates: Columns
    # Codes from 0, or None for independent rows.
    clusters: NDArray[np.intp] | None = None
    sample_weights: Floats | None = None
    # The covariates side by side, if they are all doubles and this took no pass of its own.
    matrix: Floats | None = None


def read_study(
    data: Any,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None,
    treated: Level | None = None,
    clusters: str | None = None,
    sample_weight: str | None = None,
    needs_covariates: bool = True,
) -> Study:
    roles = {"outcome": outcome, "treatment": treatment}
    optional = {"clusters": clusters, "sample_weight": sample_weight}
    roles |= {role: name for role, name in optional.items() if name is not None}
    for role, name in roles.items():
        if not isinstance(name, str):
            raise TypeError(f"{role} must be the name of a column; got a {type(name).__name__}.")
    for name in repeats(roles.values()):
        first, second, *_ = (role for role in roles if roles[role] == name)
        raise ValueError(f"Column {name!r} cannot be both the {first} and the {second}.")
    names = None if covariates is None else _covariate_names(covariates, roles)
    columns, matrix = _read_wide_frame(data, list(roles.values()), names) or (
        read_columns(data, None if names is None else [*roles.values(), *names]),
        None,
    )
    if not columns.named:
        raise TypeError("data must be a polars or pandas frame, whose columns have names.")
    require_trainable(columns, "data")
    outcomes = finite_numbers(columns[outcome], f"The outcome {outcome!r}", columns.n_rows)
    if outcomes.min() == outcomes.max():
        raise ValueError(f"The outcome {outcome!r} is {outcomes[0]:g} in every row.")
    arms = read_treatment(columns[treatment], treatment, treated)
    reserved = set(roles.values())
    others = [name for name in columns.names if name not in reserved]
    if needs_covariates and not others:
        raise ValueError("There are no covariates to adjust for; give at least one column.")
    codes, weights, n_rows = None, None, columns.n_rows
    if clusters is not None:
        codes = read_groups(columns[clusters], n_rows, f"The clusters column {clusters!r}")
    if sample_weight is not None:
        weights = read_weights(columns[sample_weight], n_rows, f"The weight {sample_weight!r}")
    return Study(outcome, treatment, outcomes, arms, columns.select(others), codes, weights, matrix)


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


def _covariate_names(covariates: Collection[str], roles: dict[str, str]) -> list[str]:
    listed = [covariates] if isinstance(covariates, str) else covariates
    if not isinstance(listed, Collection) or not all(isinstance(name, str) for name in listed):
        raise TypeError("covariates must be a list of column names.")
    # A set's order differs between runs, and the order of columns affects the random draws.
    names = sorted(listed) if isinstance(listed, set | frozenset) else list(map(str, listed))
    for role, name in roles.items():
        if name in names:
            raise ValueError(f"Column {name!r} is the {role}, so it cannot be a covariate too.")
    if repeated := repeats(names):
        raise ValueError(f"covariates names {listing(repeated)} more than once.")
    return names
