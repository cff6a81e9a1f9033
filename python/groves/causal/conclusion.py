"""From an estimator's arithmetic to its result: inference, diagnostics and the user's units."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from groves.causal import diagnostics, overlap
from groves.causal.arms import Arms
from groves.causal.effect import CausalEffect
from groves.causal.inference import infer
from groves.data.vectors import Floats


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """In standard units of the outcome. Arrays have one entry per row."""

    value: float
    influences: Floats
    # They sum to 1 in each arm.
    weights: Floats
    # Each row's share of the group whose effect this is.
    target: Floats
    # Whether that group was itself chosen for its overlap.
    is_trimmed: bool = False
    # As in `infer`.
    loadings: Floats | None
    bias: float = 0.0
    scope: str = "population"
    # Log-odds of treatment from a model that did not see the row, as more evidence on overlap.
    held_out_scores: Floats | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Floats] = field(default_factory=dict)


def conclude(arms: Arms, method: str, estimand: str, estimate: Estimate) -> CausalEffect:
    study, weights, unit = arms.study, estimate.weights, arms.scaling.scale
    inference = infer(
        estimate.value, estimate.influences, study.clusters, estimate.loadings, estimate.bias
    )
    differences = np.where(arms.is_treated, weights, -weights) @ arms.terms.matrix
    balance = diagnostics.balance_table(arms.terms.names, arms.moments, differences)
    scores = [overlap.linear_score(arms)]
    scores += [] if estimate.held_out_scores is None else [estimate.held_out_scores]
    assess = overlap.assess_trimmed if estimate.is_trimmed else overlap.assess
    support = assess(arms, np.array(scores).T, estimate.target)
    figures = {
        **diagnostics.arm_sizes(arms.is_treated),
        **diagnostics.weight_figures(weights, arms.is_treated, balance),
        "overlap": support.verdict,
        "share_outside": support.share_outside,
        "outside_on": support.term,
        "model_std_error": inference.std_error * unit,
    }
    if study.clusters is not None:
        figures["n_clusters"] = len(np.unique(study.clusters))
    columns = {"treated": arms.is_treated, "weight": weights, "base_weight": arms.even_weights}
    columns |= {"overlap_score": scores[0], **estimate.columns}
    return CausalEffect(
        estimate=inference.estimate * unit,
        std_error=math.inf if support.verdict == "none" else inference.std_error * unit,
        degrees_of_freedom=inference.degrees_of_freedom,
        method=method,
        estimand=estimand,
        scope=estimate.scope,
        outcome=study.outcome_name,
        treatment=study.treatment_name,
        treated=study.treatment.treated,
        control=study.treatment.control,
        covariates=tuple(study.covariates.names),
        n_rows=len(weights),
        diagnostics=figures | estimate.figures,
        predictions=_for_every_row(arms, columns),
        balance=balance,
    )


def _for_every_row(arms: Arms, columns: dict[str, Any]) -> pl.DataFrame:
    """Rows of no sample weight get a weight of 0, and nulls."""
    if arms.kept.all():
        return pl.DataFrame(columns)
    positions, idle = np.maximum(np.cumsum(arms.kept) - 1, 0), np.flatnonzero(~arms.kept)
    return pl.DataFrame(
        [
            pl.Series(name, values[positions]).scatter(
                idle, 0.0 if name.endswith("weight") else None
            )
            for name, values in columns.items()
        ]
    )
