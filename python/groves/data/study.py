"""Outcome, treatment and covariates, read together and checked against each other."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from groves.data.columns import Columns, listing, read_columns, repeats
from groves.data.schema import require_trainable
from groves.data.treatment import Level, Treatment, read_treatment
from groves.data.vectors import Floats, finite_numbers


@dataclass(frozen=True)
class Study:
    outcome_name: str
    treatment_name: str
    outcome: Floats
    treatment: Treatment
    covariates: Columns


def read_study(
    data: Any,
    outcome: str,
    treatment: str,
    covariates: Collection[str] | None,
    treated: Level | None = None,
) -> Study:
    roles = {"outcome": outcome, "treatment": treatment}
    for role, name in roles.items():
        if not isinstance(name, str):
            raise TypeError(f"{role} must be the name of a column; got a {type(name).__name__}.")
    if outcome == treatment:
        raise ValueError(f"Column {outcome!r} cannot be both the outcome and the treatment.")
    names = None if covariates is None else _covariate_names(covariates, roles)
    columns = read_columns(data, None if names is None else [outcome, treatment, *names])
    if not columns.named:
        raise TypeError("data must be a polars or pandas frame, whose columns have names.")
    require_trainable(columns, "data")
    outcomes = finite_numbers(columns[outcome], f"The outcome {outcome!r}", columns.n_rows)
    if outcomes.min() == outcomes.max():
        raise ValueError(f"The outcome {outcome!r} is {outcomes[0]:g} in every row.")
    arms = read_treatment(columns[treatment], treatment, treated)
    others = [name for name in columns.names if name not in roles.values()]
    if not others:
        raise ValueError("There are no covariates to adjust for; give at least one column.")
    return Study(outcome, treatment, outcomes, arms, columns.select(others))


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
