"""From an estimator's arithmetic to its result: inference, diagnostics and the user's units."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from groves.causal import diagnostics, overlap
from groves.causal.arms import Arms
from groves.causal.cohort import Cohort
from groves.causal.effect import CausalEffect
from groves.causal.inference import Inference, infer
from groves.causal.small_levels import ways_of
from groves.data.vectors import MAX_SIZE, Floats


@dataclass(frozen=True, kw_only=True)
class Weighting:
    """How an estimator compares the arms. Arrays have one entry per row."""

    # They sum to 1 in each arm.
    weights: Floats
    # Each row's share of the group whose effect this is.
    target: Floats
    # Whether that group was itself chosen for its overlap.
    is_trimmed: bool = False
    # Log-odds of treatment from a model that did not see the row, as more evidence on overlap.
    held_out_scores: Floats | None = None


@dataclass(frozen=True, kw_only=True)
class Estimate(Weighting):
    """In standard units of the outcome."""

    value: float
    influences: Floats
    # As in `infer`.
    loadings: Floats | None
    bias: float = 0.0
    scope: str = "population"
    figures: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Findings:
    """What a result holds besides its estimate."""

    figures: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)
    balance: pl.DataFrame | None = None

    def __or__(self, other: Findings) -> Findings:
        balance = self.balance if other.balance is None else other.balance
        return Findings(self.figures | other.figures, self.columns | other.columns, balance)


def conclude(arms: Arms, method: str, estimand: str, estimate: Estimate) -> CausalEffect:
    inference = infer(
        estimate.value, estimate.influences, ways_of(arms), estimate.loadings, estimate.bias
    )
    findings = diagnose(arms, estimate) | Findings(estimate.figures, estimate.columns)
    names = {"method": method, "estimand": estimand, "scope": estimate.scope}
    return result(arms, inference, arms.scaling.scale, findings, **names)


def diagnose(arms: Arms, weighting: Weighting) -> Findings:
    """Balance and overlap."""
    weights = weighting.weights
    differences = np.where(arms.is_treated, weights, -weights) @ arms.terms.columns
    balance = diagnostics.balance_table(arms.terms.names, arms.moments, differences)
    scores = [overlap.linear_score(arms)]
    scores += [] if weighting.held_out_scores is None else [weighting.held_out_scores]
    assess = overlap.assess_trimmed if weighting.is_trimmed else overlap.assess
    support = assess(arms, np.array(scores).T, weighting.target)
    figures = {
        **diagnostics.arm_sizes(arms.is_treated),
        **diagnostics.weight_figures(weights, arms.is_treated, balance),
        "overlap": support.verdict,
        "share_outside": support.share_outside,
        "outside_on": support.term,
    }
    figures |= {"n_alone": arms.left_out.n_rows} if arms.left_out else {}
    columns = {"treated": arms.is_treated, "weight": weights, "base_weight": arms.even_weights}
    return Findings(figures, columns | {"overlap_score": scores[0]}, balance)


def result(
    cohort: Cohort, inference: Inference, unit: float, findings: Findings, **fields: Any
) -> CausalEffect:
    """`unit` takes the effect from standard units to the user's."""
    study, std_error = cohort.study, inference.std_error * unit
    if not 1 / MAX_SIZE < unit * max(abs(inference.estimate), inference.std_error, 1) < MAX_SIZE:
        raise ValueError(
            f"The effect on {study.roles.outcome!r} of the {study.treatment} is beyond the range "
            "of doubles. Change the units of one of them."
        )
    figures = findings.figures | {"model_std_error": std_error}
    for name, way in zip(("n_clusters", "n_crossed_clusters"), study.ways, strict=False):
        figures[name] = len(np.unique(way))
    return CausalEffect(
        estimate=inference.estimate * unit,
        std_error=math.inf if figures.get("overlap") == "none" else std_error,
        degrees_of_freedom=inference.degrees_of_freedom,
        outcome=study.roles.outcome,
        has_binary_outcome=bool(((study.outcome == 0) | (study.outcome == 1)).all()),
        treatment=study.treatment.name,
        treated=study.treatment.treated,
        control=study.treatment.control,
        instruments=tuple(study.roles.instruments),
        covariates=tuple(study.covariates.names),
        n_rows=len(cohort.weights),
        diagnostics=figures,
        predictions=cohort.for_every_row(findings.columns),
        balance=findings.balance,
        **fields,
    )
