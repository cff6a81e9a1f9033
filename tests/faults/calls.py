"""Each public call on a generated table, with drawn arguments. Each yields what it returned."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import groves

from .contract import use_model
from .tables import contain

SEEDED = {"random_state": 0, "n_jobs": 1}
ESTIMANDS = ("att", "ate", "atc")


def _per_row(table, **columns):
    return {role: table.roles[name] for role, name in table.optional(**columns).items()}


def _fit(table, model, target, **columns):
    dice, extras = table.dice, _per_row(table, sample_weight="mass", **columns)
    X = contain(dice, table.features, arrays=True)
    model.fit(X, table.roles[target], **extras)
    offset = {"offset": extras["offset"]} if "offset" in extras else {}
    found = use_model(model, X, **offset)
    yield found
    if dice.chance(0.3):
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder) / "model")
            assert (groves.load(path).predict(X, **offset) == found["predict"]).all()
    if hasattr(model, "explain") and dice.chance(0.3):
        explanation = model.explain(X)
        yield explanation.values, explanation.base_values
    if dice.chance(0.1) and not offset and table.roles.height > 1:
        yield model.score(X, table.roles[target])


def _groves_options(dice):
    if dice.chance(0.05):
        return {"effort": "fast"} | SEEDED
    sizes = {"n_trees": dice.pick(1, 3), "leaf_fraction": dice.pick(0, 0.1, 1), "n_bags": 3}
    modes = ("classical", "layered", "dynamic", "randomized")
    return sizes | {"shrinkage": dice.pick(0, 4)} | SEEDED | dice.some(training=modes)


def groves_regressor(table):
    loss, target = table.dice.pick(("squared", "amount"), ("poisson", "count"))
    model = groves.AdditiveGrovesRegressor(loss=loss, **_groves_options(table.dice))
    yield from _fit(table, model, target, groups="site", offset="shift")


def groves_classifier(table):
    options = _groves_options(table.dice) | table.dice.some(class_weight=["balanced"])
    model = groves.GradientGrovesClassifier(**options)
    yield from _fit(table, model, table.dice.pick("flag", "class"), groups="site")


def bagged(kind, targets, table):
    options = table.dice.some(leaf_fraction=(0.1, 1), max_features=("sqrt", 1)) | SEEDED
    model = getattr(groves, kind)(n_bags=table.dice.pick(1, 4), **options)
    yield from _fit(table, model, table.dice.pick(*targets), groups="site")


def _linear_options(dice):
    flags = {"fit_intercept": [False], "standardize": [False], "relax": [True]}
    return dice.some(0.5, l1_ratio=(0, 1)) | dice.some(0.15, **flags) | {"n_jobs": 1}


def linear(kind, target, table):
    options = _linear_options(table.dice) | table.dice.some(alpha=(0, 1e-4, 0.1, 1e6))
    yield from _fit(table, getattr(groves, kind)(**options), target, offset="shift")


def linear_cv(kind, target, table):
    options = table.dice.some(cv=(2, 3, "loo"), rule=["1se"], keep_predictions=[True])
    model = getattr(groves, kind)(alphas=6, **_linear_options(table.dice) | options | SEEDED)
    yield from _fit(table, model, target, offset="shift", groups="site")


def enet_path(table):
    loss, target = table.dice.pick(("squared", "amount"), ("logistic", "flag"))
    options = _linear_options(table.dice) | _per_row(table, sample_weight="mass", offset="shift")
    X = contain(table.dice, table.features, arrays=True)
    yield groves.enet_path(X, table.roles[target], alphas=8, loss=loss, **options)


def balancing_weights(table):
    dice, columns = table.dice, table.features.get_columns()
    if dice.chance(0.9):
        columns = [one.alias("").fill_null(0) for one in columns if one.dtype.is_numeric()]
    X = pl.DataFrame({f"c{index}": column for index, column in enumerate(columns)})
    # A row of the table is within reach, and zero need not be.
    is_reachable = X.height and all(one.dtype.is_numeric() for one in X) and dice.chance(0.7)
    target = np.array(X.row(0), float) if is_reachable else np.zeros(X.width)
    options = dice.some(zeta=(1e-9, 0.99), max_weight=(0.1, 0.5))
    options |= _per_row(table, sample_weight="mass")
    yield groves.balancing_weights(contain(dice, X, arrays=True), target, **options)


def _discover(name, table, **options):
    target = table.dice.pick("amount", "amount", "flag", "count")
    extras = table.optional(sample_weight="mass", groups="site")
    if target == "count":
        options, extras = options | {"loss": "poisson"}, extras | table.optional(offset="shift")
    data, roles = table.given(target=target, **extras)
    return getattr(groves, name)(data, **roles, **options, **SEEDED), data


def discovery(name, options, table):
    yield _discover(name, table, **table.dice.some(**options))[0]


def white_box(table):
    pairs = [table.features.columns[:2]] if table.features.width > 1 else []
    box, data = _discover("white_box", table, **table.dice.some(0.5, interactions=(pairs, [])))
    yield box
    yield box.predict(data)


def feature_effect(table):
    dice, X = table.dice, table.features
    small = {"n_trees": 2, "leaf_fraction": 0.1, "n_bags": 2, "shrinkage": 0} | SEEDED
    model, target = dice.pick(
        (groves.AdditiveGrovesRegressor(**small), "amount"),
        (groves.GradientGrovesClassifier(**small), "flag"),
        (groves.BaggedTreesRegressor(n_bags=2, **SEEDED), "amount"),
    )
    model.fit(X, table.roles[target])
    data, roles = table.given(**table.optional(sample_weight="mass"))
    yield groves.feature_effect(model, data, *X.columns[: dice.pick(1, 2)], **roles, n_jobs=1)


def _study(name, table, treatment="arm", **options):
    extras = table.optional(sample_weight="mass", clusters="site")
    if name == "propensity_matching":
        extras.pop("sample_weight", None)
    if name == "double_ml" and table.dice.chance(0.2):
        extras["instrument"] = table.dice.pick("nudge", "push")
    outcome = table.dice.pick("amount", "amount", "flag", "count")
    data, roles = table.given(outcome=outcome, treatment=treatment, **extras)
    return getattr(groves, name)(data, **roles, **options)


def two_arms(name, fixed, options, table):
    effect = _study(name, table, **fixed, **table.dice.some(estimand=ESTIMANDS, **options))
    yield effect
    if isinstance(effect, groves.CausalEffect):
        yield effect.conf_int(), effect.to_dict()


def _learner(dice):
    return dice.pick("auto", "auto", "forest", "groves", *["lasso"] * 6)


def double_ml(table):
    dice = table.dice
    options = {"learner": _learner(dice), "n_repeats": dice.pick(1, 1, 1, 2), "effort": "fast"}
    options |= SEEDED | dice.some(0.7, n_folds=(2, 3))
    if dice.chance(0.1):
        data, _ = table.given(y="amount", d="arm", e="push", a="site", b="period")
        options |= dice.some(0.5, clusters=[["site", "period"]])
        yield groves.double_ml(data, outcome="amount", treatment=["arm", "push"], **options)
        return
    treatment = dice.pick("arm", "dose")
    if treatment == "arm":
        options |= dice.some(estimand=(*ESTIMANDS, "ato"))
    effect = _study("double_ml", table, treatment, **options)
    yield effect, effect.to_dict()
    if dice.chance(0.3):
        yield effect.group_effects(dice.pick(table.roles["period"], table.features.to_series()))
    elif dice.chance(0.3) and not effect.instruments:
        yield effect.sensitivity()


def biased_iterated_ml(table):
    learner = table.dice.pick("forest", groves.ElasticNet(0.1, n_jobs=1))
    treatment = table.dice.pick("arm", "dose")
    yield _study("biased_iterated_ml", table, treatment, learner=learner, **SEEDED)


def effect_modifiers(table):
    options = {"learner": _learner(table.dice), "effort": "fast", "n_folds": 3} | SEEDED
    found = _study("effect_modifiers", table, table.dice.pick("arm", "dose"), **options)
    yield found
    yield found.curve(found.table["feature"][0])


EXPANDS = {"expand": [True]}
PROPENSITIES = {"propensity": ["logistic"] * 9 + ["groves"]} | EXPANDS
RANKINGS = {"method": ("permutation", "counts"), "n_bags": [4]}

# Each call's share of the tables, smaller for the slow ones.
CALLS = {
    "AdditiveGrovesRegressor": (60, groves_regressor),
    "GradientGrovesClassifier": (50, groves_classifier),
    "BaggedTreesRegressor": (60, partial(bagged, "BaggedTreesRegressor", ["amount"])),
    "BaggedTreesClassifier": (60, partial(bagged, "BaggedTreesClassifier", ["flag", "class"])),
    "ElasticNet": (60, partial(linear, "ElasticNet", "amount")),
    "LogisticNet": (60, partial(linear, "LogisticNet", "flag")),
    "ElasticNetCV": (60, partial(linear_cv, "ElasticNetCV", "amount")),
    "LogisticNetCV": (40, partial(linear_cv, "LogisticNetCV", "flag")),
    "enet_path": (50, enet_path),
    "balancing_weights": (50, balancing_weights),
    "rank_features": (20, partial(discovery, "rank_features", RANKINGS)),
    "select_features": (15, partial(discovery, "select_features", {})),
    "detect_interactions": (12, partial(discovery, "detect_interactions", {"max_order": [2]})),
    "discover": (6, partial(discovery, "discover", {})),
    "white_box": (17, white_box),
    "feature_effect": (30, feature_effect),
    "double_ml": (70, double_ml),
    "effect_modifiers": (10, effect_modifiers),
    "biased_iterated_ml": (15, biased_iterated_ml),
    "compare_estimators": (5, partial(two_arms, "compare_estimators", SEEDED, {})),
    "difference_in_means": (30, partial(two_arms, "difference_in_means", {}, {})),
    "regression_adjustment": (40, partial(two_arms, "regression_adjustment", {}, EXPANDS)),
    "double_selection": (40, partial(two_arms, "double_selection", {}, EXPANDS)),
    "residual_balance": (
        50,
        partial(
            two_arms,
            "residual_balance",
            SEEDED,
            {"version": ["refit", "published"], "scope": ["sample"], "zeta": [0.01, 0.99]},
        ),
    ),
    "propensity_weighting": (
        50,
        partial(
            two_arms,
            "propensity_weighting",
            SEEDED,
            {"method": ["overlap", "stable"]} | PROPENSITIES,
        ),
    ),
    "propensity_matching": (
        40,
        partial(
            two_arms,
            "propensity_matching",
            SEEDED,
            {"ratio": [3], "caliper": [0.2], "replace": [False]} | PROPENSITIES,
        ),
    ),
}
