"""The report of a fitted model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

from groves.data.columns import listing
from groves.data.vectors import Floats
from groves.discovery.effects import feature_effect
from groves.report.discovery import bar_chart
from groves.report.page import Figure, Page, Table
from groves.report.pages.curves import CURVE_ASSUMPTION, NOT_CAUSAL, curve_figure
from groves.report.validation import calibration_chart
from groves.text import quantity

_N_BARS, _N_CURVES, _N_NAMED, _N_AVERAGED = 25, 6, 3, 300
# An error this close to the baseline's, or to zero, deserves a word.
_NO_SKILL, _TOO_GOOD = 0.98, 0.02


@dataclass(frozen=True, kw_only=True)
class Fit:
    model: Any
    target: str
    features: pl.DataFrame
    # Numbers, or each row's position among the classes.
    values: Floats
    weights: Floats | None
    # On unseen rows, if measured; and of the same prediction for every row.
    errors: Mapping[str, float]
    baseline: Mapping[str, float]
    # What cross-validation predicted and observed.
    held_out: tuple[Floats, Floats] | None

    @property
    def has_classes(self) -> bool:
        return hasattr(self.model, "classes_")


def fit_page(fit: Fit, title: str, lines: Mapping[str, str]) -> Page:
    shares = fit.model.feature_importances_
    order = np.argsort(-shares, kind="stable")[:_N_BARS]
    ranked = pl.DataFrame({"feature": fit.model.feature_names_in_[order].tolist()})
    used = ranked["feature"].to_list()[: np.count_nonzero(shares)]
    chart = bar_chart(
        ranked.with_columns(share=100 * shares[order]),
        "share",
        "Share of the model's use, %",
        f"What predicts {fit.target}",
    )
    figures = [Figure(chart, "How much the trees use each feature.")]
    if fit.held_out is not None:
        caption = (
            "Unseen rows, in groups of similar predictions. Dots on the dashed line mean that the "
            "predictions are right on average."
        )
        name = None if fit.has_classes else fit.target
        figures.append(Figure(calibration_chart(*fit.held_out, fit.weights, name), caption))
    finding, cautions = _skill(fit)
    return Page(
        title=title,
        finding=finding + [f"It relies most on {listing(used[:_N_NAMED])}."] * bool(used),
        cautions=cautions,
        assumptions=[
            "New rows come from the same source as these. Beyond the range of the data, the "
            "model's predictions stay flat.",
            "Rows are independent of each other, or else the groups that were named for them are. "
            "If not, the error looks smaller than it is.",
            "Every feature is known at the time of a prediction.",
            NOT_CAUSAL,
            CURVE_ASSUMPTION,
        ],
        figures=figures + [_curve(fit, name) for name in used[:_N_CURVES]],
        diagnostics=[Table.of("The data and the model", lines)],
    )


def _skill(fit: Fit) -> tuple[list[str], list[str]]:
    """The finding, and any cautions."""
    key, baseline = next(iter(fit.baseline.items()))
    if key not in fit.errors:
        caution = "Its error on unseen rows was not measured. Add --cv 10 to do so."
        return [f"A model of {fit.target!r} was fitted to {len(fit.values):,} rows."], [caution]
    error, cautions = fit.errors[key], []
    ratio = error / baseline if baseline else 1.0
    guess = "the classes' overall shares" if fit.has_classes else "the average"
    answer = f"On rows that it had not seen, the model predicts {fit.target!r} " + (
        f"with {1 - ratio:.0%} less error than always guessing {guess}."
        if ratio < _NO_SKILL
        else f"no better than always guessing {guess}."
    )
    ours, theirs = (quantity(one, one) for one in (error, baseline))
    name = {"rmse": "typical error (RMSE)", "log_loss": "error (log loss)"}.get(key, "deviance")
    detail = f"Its {name} is {ours}, against {theirs} for that guess."
    if "accuracy" in fit.errors:
        detail += f" It names the right class for {fit.errors['accuracy']:.1%} of the rows."
    if fit.held_out is None:
        cautions.append(
            "This error comes from the search for the model's settings, so it is only a guide. "
            "Add --cv 10 to measure it in full."
        )
    if ratio < _TOO_GOOD:
        cautions.append("The error is almost zero. Check that no feature gives the target away.")
    return [answer, detail], cautions


def _curve(fit: Fit, feature: str) -> Figure:
    """Of several classes, the commonest is shown."""
    model, loss = fit.model, getattr(fit.model, "loss", "logistic")
    label, has_many = None, fit.has_classes and len(model.classes_) > 2
    if fit.has_classes:
        position = int(np.bincount(fit.values.astype(np.intp)).argmax()) if has_many else 1
        label = model.classes_[position]
        scale, loss = f"log-odds of {fit.target} = {label}", "logistic"
    else:
        scale = f"log of mean {fit.target}" if loss == "poisson" else fit.target
    effect = feature_effect(
        model, fit.features, feature, label=label, sample_weight=fit.weights, n_jobs=model.n_jobs
    )
    if has_many:
        odds = pl.Series(_log_odds(fit, effect.table["value"].alias(feature), position))
        table = effect.table.with_columns(effect=odds, low=odds, high=odds)
        effect = replace(effect, table=table, warning=None)
    warning = effect.warning and effect.warning.replace("detect_interactions", "groves discover")
    return curve_figure(replace(effect, scale=scale, warning=warning), loss)


def _log_odds(fit: Fit, values: pl.Series, position: int) -> Floats:
    """Of a class's mean chance. Its own score will not do: the others' may rise with it."""
    shares = None if fit.weights is None else fit.weights / fit.weights.sum()
    rows = np.random.default_rng(0).choice(len(fit.values), _N_AVERAGED, p=shares)
    grid = fit.features[np.tile(rows, len(values))].with_columns(
        values.gather(np.repeat(np.arange(len(values)), len(rows)))
    )
    chances = fit.model.predict_proba(grid)[:, position].reshape(len(values), -1).mean(axis=1)
    return np.asarray(logit(chances.clip(1e-12, 1 - 1e-12)))
