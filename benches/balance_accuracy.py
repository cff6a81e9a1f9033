"""Error and coverage of both versions of residual balancing."""

import dataclasses
from argparse import Namespace

import numpy as np

from benches import designs
from benches.common import header, row
from benches.designs import ROLES
from groves import CausalEffect, residual_balance
from groves.datasets import Simulation

# The authors' RMSE from 400 replications, in the order of the designs.
_REPORTED = dict(
    zip(
        [*designs.TWO_CLUSTERS, *designs.MISSPECIFIED],
        (
            *(3.832, 0.423, 1.854, 0.320, 0.495, 0.213, 0.185, 0.165),
            *(0.249, 0.276, 0.270, 0.295, 0.310, 0.168, 0.175, 0.176, 0.179, 0.194),
        ),
        strict=True,
    )
)


_BOTH = {
    **designs.TWO_CLUSTERS,
    **designs.MISSPECIFIED,
    **{name: design for name, design in designs.COVERAGE.items() if "400 × 800" in name},
}
# The default alone is quick enough for more replications, which a coverage of 92% needs.
_SPARSE = {
    f"default: {name}": design
    for name, design in (designs.TWO_CLUSTERS | designs.COVERAGE).items()
    if ", sparse," in name and "1,600 ×" not in name
}


def run(options: Namespace) -> None:
    versions = ("Published: RMSE", "covers", "Default: RMSE", "covers")
    header("Design", "Authors' RMSE", *versions, "No overlap")
    for name, design in (_BOTH | _SPARSE).items():
        if options.cases and not any(name.startswith(case) for case in options.cases):
            continue
        scores, withheld = {"published": [], "refit": []}, []
        for seed in range(options.replications * (1 if name in _BOTH else 3)):
            sample, common = (
                design(random_state=seed),
                {"random_state": seed, "n_jobs": options.threads},
            )
            for version in scores if name in _BOTH else ["refit"]:
                effect = residual_balance(sample.data, version=version, **ROLES, **common)
                scores[version].append(score(effect, sample))
            withheld.append(effect.diagnostics["overlap"] == "none")
        published, default = (summarise(found) if found else ("", "") for found in scores.values())
        reported = f"{_REPORTED[name]:.3f}" if name in _REPORTED else ""
        row(name, reported, *published, *default, f"{np.mean(withheld):.0%}")


def score(effect: CausalEffect, sample: Simulation) -> tuple[float, bool]:
    """The error, and whether the interval covers the effect of its scope.

    An interval withheld for lack of overlap would always cover, so the model's own is scored.
    """
    shown = dataclasses.replace(effect, std_error=effect.diagnostics["model_std_error"])
    low, high = shown.conf_int()
    truth = sample.sample_effect if effect.scope == "sample" else sample.population_effect
    return effect.estimate - sample.sample_effect, low <= truth <= high


def summarise(scores: list[tuple[float, bool]]) -> tuple[str, str]:
    """The RMSE with its Monte Carlo standard error, and the coverage."""
    errors, covered = np.array(scores).T
    rmse = np.sqrt(np.mean(errors**2))
    noise = np.std(errors**2) / (2 * rmse * np.sqrt(len(errors)))
    return f"{rmse:.3f} ± {noise:.3f}", f"{covered.mean():.1%}"
