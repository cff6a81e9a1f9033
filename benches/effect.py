"""Double machine learning against DoubleML: two real studies, and a million rows."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial

import doubleml
import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LassoCV, LogisticRegressionCV
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benches.common import data_file, header, row, timed
from groves import double_ml
from groves.datasets import observational

COVARIATES = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]
_MODELS = {"interactive": doubleml.DoubleMLIRM, "partially_linear": doubleml.DoubleMLPLR}
_Fit = Callable[[pl.DataFrame, str], tuple[float, float]]


def run(options: Namespace) -> None:
    cases = options.cases or ("values", "pension", "million")
    if path := data_file("pension_401k"):
        frame = pl.read_parquet(path)
        if "values" in cases:
            _values(frame, options.threads)
        if "pension" in cases:
            _pension(
                frame.select(*COVARIATES, outcome="net_tfa", treatment="e401"), options.threads
            )
    if "million" in cases:
        _million(options.threads)


def _values(pension: pl.DataFrame, n_jobs: int) -> None:
    savings = partial(
        double_ml, pension, outcome="net_tfa", treatment="e401", covariates=COVARIATES
    )
    linear = {"model": "partially_linear"}
    calls = {
        "401(k), average": savings,
        "401(k), on the treated": partial(savings, estimand="att"),
        "401(k), partially linear": partial(savings, **linear),
        "401(k), local": partial(savings, treatment="p401", instrument="e401"),
    }
    if path := data_file("pennsylvania_bonus"):
        frame = pl.read_parquet(path).filter(pl.col("tg").is_in([0, 4])).drop("inuidur2")
        frame = frame.with_columns(pl.col("inuidur1").log())
        bonus = partial(double_ml, frame, outcome="inuidur1", treatment="tg")
        calls["Bonus, average"] = bonus
        calls["Bonus, on the treated"] = partial(bonus, estimand="att")
        calls["Bonus, partially linear"] = partial(bonus, **linear)
    header("Effect", "Estimate", "Standard error", "Least of 20 seeds", "Greatest")
    for name, call in calls.items():
        effects = [call(random_state=seed, n_jobs=n_jobs, progress=False) for seed in range(20)]
        estimates = [effect.estimate for effect in effects]
        row(name, estimates[0], effects[0].std_error, min(estimates), max(estimates))
    print()


def _ours(frame: pl.DataFrame, model: str, **options: object) -> tuple[float, float]:
    roles = {"outcome": "outcome", "treatment": "treatment"}
    effect = double_ml(frame, **roles, model=model, random_state=0, progress=False, **options)
    return effect.estimate, effect.std_error


def _theirs(
    frame: pl.DataFrame, model: str, learners: tuple[object, object]
) -> tuple[float, float]:
    x, y, d = frame.drop("outcome", "treatment"), frame["outcome"], frame["treatment"]
    data = doubleml.DoubleMLData.from_arrays(x.to_numpy(), y.to_numpy(), d.to_numpy())
    # DoubleML draws its folds from the global generator.
    np.random.seed(0)  # noqa: NPY002
    with warnings.catch_warnings(action="ignore"):
        fit = _MODELS[model](data, *learners).fit()
    return fit.coef[0], fit.se[0]


def _boosted(n_jobs: int) -> _Fit:
    common = {"n_jobs": n_jobs, "random_state": 0, "verbose": -1}
    return partial(_theirs, learners=(LGBMRegressor(**common), LGBMClassifier(**common)))


def _pension(frame: pl.DataFrame, n_jobs: int) -> None:
    forest = {"n_estimators": 500, "max_depth": 7, "max_features": 3, "min_samples_leaf": 5}
    forest |= {"n_jobs": n_jobs, "random_state": 0}
    forests = (RandomForestRegressor(**forest), RandomForestClassifier(**forest))
    logistic = {"solver": "liblinear", "l1_ratios": (1,), "scoring": "neg_log_loss"}
    # Weaker penalties give the same estimate in nearly four times as long.
    logistic["Cs"] = np.logspace(-4, 0, 10)
    lassos = (LassoCV(n_jobs=n_jobs), LogisticRegressionCV(n_jobs=n_jobs, **logistic))
    terms = PolynomialFeatures(include_bias=False).fit_transform(frame[COVARIATES].to_numpy())
    wide = pl.DataFrame(StandardScaler().fit_transform(terms)).hstack(frame["outcome", "treatment"])
    ours = partial(_ours, n_jobs=n_jobs)
    cases: dict[str, tuple[_Fit, pl.DataFrame]] = {
        "groves, default": (ours, frame),
        'groves, `learner="groves"`': (partial(ours, learner="groves"), frame),
        "DoubleML, 500-tree forests": (partial(_theirs, learners=forests), frame),
        "DoubleML, LightGBM": (_boosted(n_jobs), frame),
        'groves, `learner="lasso"`': (partial(ours, learner="lasso"), wide),
        "DoubleML, scikit-learn's lassos": (partial(_theirs, learners=lassos), wide),
    }
    header("Method", "Average effect", "Seconds", "Partially linear", "Seconds")
    for name, (fit, data) in cases.items():
        cells = []
        for model in _MODELS:
            seconds, (estimate, error) = timed(
                fit, data, model, repeats=2 if "DoubleML" in name else 5
            )
            cells += [f"{estimate:,.0f} ({error:,.0f})", seconds]
        row(name, *cells)
    print()


def _million(n_jobs: int) -> None:
    frame = observational("uneven_noise", 1_000_000, 50, random_state=0)
    header("Method", "Estimate of 0.5", "Standard error", "Seconds")
    for name, fit in {
        "groves": partial(_ours, n_jobs=n_jobs),
        "DoubleML, LightGBM": _boosted(n_jobs),
    }.items():
        seconds, (estimate, error) = timed(fit, frame, "interactive")
        row(name, f"{estimate:.4f}", error, seconds)
