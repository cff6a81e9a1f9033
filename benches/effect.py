"""The effect of 401(k) eligibility against DoubleML, and the coverage of a known effect."""

from argparse import Namespace

import doubleml
import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from benches.common import data_file, header, row, timed
from groves import double_ml
from groves.datasets import confounded

COVARIATES = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]
_N_STUDIES = 200


def run(options: Namespace) -> None:
    if path := data_file("pension_401k"):
        _pension(pl.read_parquet(path), options.threads)
        print()
    header("Rows", "Mean estimate", "Its SD", "Mean standard error", "95% interval covers")
    for n_rows in (500, 2000):
        effects = [
            double_ml(
                confounded(n_rows, random_state=seed),
                outcome="outcome",
                treatment="treatment",
                random_state=seed,
                n_jobs=options.threads,
                progress=False,
            )
            for seed in range(_N_STUDIES)
        ]
        estimates, errors = np.array([(one.estimate, one.std_error) for one in effects]).T
        covered = np.mean([low <= 1 <= high for low, high in (one.conf_int() for one in effects)])
        row(n_rows, f"{estimates.mean():.3f}", estimates.std(), errors.mean(), f"{covered:.1%}")


def _pension(frame: pl.DataFrame, n_jobs: int) -> None:
    x, y, d = (frame[columns].to_numpy() for columns in (COVARIATES, "net_tfa", "e401"))

    def ours(effort: str) -> tuple[float, ...]:
        effect = double_ml(
            frame,
            outcome="net_tfa",
            treatment="e401",
            covariates=COVARIATES,
            effort=effort,
            random_state=0,
            n_jobs=n_jobs,
            progress=False,
        )
        return (
            effect.estimate,
            effect.std_error,
            effect.diagnostics["outcome_r2"],
            effect.diagnostics["treatment_r2"],
        )

    def theirs(*learners: object) -> tuple[float, ...]:
        # DoubleML draws its folds from the global generator.
        np.random.seed(0)  # noqa: NPY002
        fit = doubleml.DoubleMLPLR(doubleml.DoubleMLData.from_arrays(x, y, d), *learners).fit()
        errors = [
            fit.predictions[key].ravel() - values for key, values in (("ml_l", y), ("ml_m", d))
        ]
        return (
            fit.coef[0],
            fit.se[0],
            1 - np.mean(errors[0] ** 2) / y.var(),
            1 - np.mean(errors[1] ** 2) / d.var(),
        )

    common = {"n_jobs": n_jobs, "random_state": 0}
    forest = {
        "n_estimators": 200,
        "max_depth": 7,
        "max_features": 3,
        "min_samples_leaf": 5,
    } | common
    boosted = {"verbose": -1} | common
    cases = {
        "groves": (ours, "balanced"),
        'groves, `effort="fast"`': (ours, "fast"),
        "DoubleML, random forests": (
            theirs,
            RandomForestRegressor(**forest),
            RandomForestClassifier(**forest),
        ),
        "DoubleML, LightGBM": (theirs, LGBMRegressor(**boosted), LGBMClassifier(**boosted)),
    }
    header("Method", "Estimate", "Standard error", "Outcome R²", "Treatment R²", "Seconds")
    for name, call in cases.items():
        seconds, figures = timed(*call, repeats=2)
        row(name, *figures, seconds)
