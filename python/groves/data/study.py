"""Outcome, treatment and covariates, read together and checked against each other."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.classes import read_groups
from groves.data.columns import Columns, read_columns
from groves.data.roles import read_names, read_roles, require_frame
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
    roles = read_roles(
        {"outcome": outcome, "treatment": treatment},
        {"clusters": clusters, "sample_weight": sample_weight},
    )
    names = None if covariates is None else read_names(covariates, "covariate", roles)
    columns, matrix = _read_wide_frame(data, list(roles.values()), names) or (
        read_columns(data, None if names is None else [*roles.values(), *names]),
        None,
    )
    require_frame(columns)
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
