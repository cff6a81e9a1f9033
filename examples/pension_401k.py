"""Does eligibility for a 401(k) plan raise a household's net financial assets?

The data is from the 1991 Survey of Income and Program Participation, as prepared by Chernozhukov
and Hansen (2004).
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import altair as alt

import groves
from files import data_path, save

# Participation and the other measures of wealth follow from eligibility, so they stay out.
COVARIATES = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]
ROLES: dict[str, Any] = {"outcome": "net_tfa", "treatment": "e401", "covariates": COVARIATES}
METHODS = ["difference_in_means", "matching", "stable_weighting", "residual_balance", "double_ml"]


@dataclass
class Findings:
    comparison: groves.Comparison
    effect: groves.CausalEffect
    by_income: groves.JointEffects
    sensitivity: groves.Sensitivity


def study(path: Path) -> Findings:
    data = groves.read(path)
    comparison = groves.compare_estimators(
        data, **ROLES, estimand="ate", methods=METHODS, random_state=0
    )
    effect = comparison["double_ml"]
    return Findings(comparison, effect, effect.group_effects(data["inc"]), effect.sensitivity())


def draw(found: Findings) -> Any:
    charts = [found.comparison.plot(), found.by_income.plot(), found.effect.plot()]
    return alt.vconcat(*charts, spacing=30).resolve_scale(color="independent", shape="independent")


if __name__ == "__main__":
    result = study(data_path("pension_401k.parquet"))
    print(*vars(result).values(), sep="\n\n")
    save(draw(result), "pension_401k")
    save(result.effect.plot_overlap(), "pension_401k_overlap")
