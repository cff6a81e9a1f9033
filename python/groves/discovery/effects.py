"""How a fitted model's score changes with one feature, or with two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves import arguments
from groves.data.classes import read_known_classes
from groves.data.columns import Columns, listing, read_columns, require_columns
from groves.data.schema import require_trainable
from groves.data.vectors import Floats, mean_and_error, read_weights
from groves.discovery.axes import Axis, make_axis
from groves.discovery.dependence import Dependence, partial_dependence, unevenness
from groves.discovery.display import Readable, Summary
from groves.discovery.interactions import Interactions
from groves.discovery.scales import scale_name
from groves.trees.base import TreeEstimator
from groves.trees.fitted import FittedTrees

# For one feature and for two: the points on an axis, and the rows averaged over.
_N_POINTS, _N_ROWS = {1: 30, 2: 14}, {1: 1000, 2: 300}
# A cell lacks data below this many rows, or below this share of an even split if that is fewer.
_FEW_ROWS, _THIN_SHARE = 5, 0.1
# The unevenness from which a mean curve misleads: if tests found an interaction, and if none were
# given. A curve with less than the last share of the scores' variance is too small to mislead.
_UNEVEN_IF_TESTED, _UNEVEN_IF_UNTESTED, _NEGLIGIBLE = 0.1, 0.3, 0.01


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FeatureEffect(Readable):
    """A model's mean score, on the stated `scale`, at each value of one or two `features`.

    `table` has the first feature's `value`, any `second_value`, the `effect`, a band from `low` to
    `high`, the `density` of the data there, and whether it `has_data`. The band is two standard
    deviations between bags either way: it shows where the model is unsure, and is no confidence
    interval.

    For one feature, `unevenness` is the share of the rows' own curves that the mean misses,
    `partners` are the features that it was found to interact with, and `warning` says when the
    mean misleads.
    """

    __module__ = "groves"

    features: tuple[str, ...]
    scale: str
    table: pl.DataFrame
    unevenness: float | None = None
    partners: tuple[str, ...] = ()
    warning: str | None = None

    def plot(self) -> Any:
        """An Altair chart: a curve over the data's density, or a surface beside its sections."""
        from groves.report.effects import curve_chart, surface_chart

        return (curve_chart if len(self.features) == 1 else surface_chart)(self)

    @property
    def title(self) -> str:
        return f"Effect of {' and '.join(self.features)} on {self.scale}"

    def _summaries(self) -> list[Summary]:
        return [Summary(self.title, self.table, [self.warning] if self.warning else [], 40)]


def feature_effect(
    model: TreeEstimator,
    data: Any,
    feature: str,
    second: str | None = None,
    *,
    interactions: Interactions | None = None,
    label: object = None,
    n_points: int | None = None,
    sample_weight: Any = None,
    random_state: arguments.RandomState = 0,
    n_jobs: int | None = None,
) -> FeatureEffect:
    """The partial dependence of fitted groves or bagged trees, averaged over rows of `data`.

    Parameters
    ----------
    feature, second : str
        One or two of the model's features. An array's are named "x0", "x1" and so on.
    interactions : Interactions, optional
        With it, a curve names the features that make its average misleading.
    label
        The class whose score is shown. Of two, the second by default.
    n_points : int, optional
        Quantiles on each axis, or its commonest categories.
    sample_weight : str or array, optional
        A column of `data`, or a weight for each row.
    random_state
        Draws the rows that are averaged over, if there are many.
    """
    if not isinstance(model, TreeEstimator):
        raise TypeError(f"model must be groves or bagged trees; got a {type(model).__name__}.")
    if not isinstance(interactions, Interactions | None):
        raise TypeError("interactions must be a result of detect_interactions.")
    fit, names = model._trees, (feature,) if second is None else (feature, second)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"feature and second must each be the name of a column; got {names!r}.")
    require_columns(names, fit.schema.names, "feature")
    if feature == second:
        raise ValueError(f"feature and second are both {feature!r}.")
    count = _N_POINTS[len(names)] if n_points is None else n_points
    count = arguments.whole_number("n_points", count, 2, 200)
    output, sign, scale = _scale(fit, label)
    columns, weights = _read_rows(model, data, sample_weight)
    positions = [fit.schema.names.index(name) for name in names]
    axes = [make_axis(fit.schema.features[j], columns.values[j], weights, count) for j in positions]
    cells = np.indices([len(axis.points) for axis in axes]).reshape(len(axes), -1)
    settings = {j: axis.points[cell] for j, axis, cell in zip(positions, axes, cells, strict=True)}
    rows, shares = _sample(weights, _N_ROWS[len(names)], arguments.seed(random_state))
    encoded, n_threads = fit.schema.encode(columns.rows(rows)), arguments.thread_count(n_jobs)
    dependence = partial_dependence(fit, encoded, shares, settings, output, n_threads)
    if sign < 0:
        base = float(fit.objective.loss == "squared")
        dependence = Dependence(base - dependence.by_bag, base - dependence.by_row)
    table = _table(axes, cells, dependence.by_bag, weights)
    if second is not None:
        return FeatureEffect(features=names, scale=scale, table=table)
    share, size = unevenness(dependence.by_row, table["density"].to_numpy(), shares)
    partners, warning = _caveat(feature, share, size, interactions)
    return FeatureEffect(
        features=names,
        scale=scale,
        table=table,
        unevenness=share,
        partners=partners,
        warning=warning,
    )


def _scale(fit: FittedTrees, label: object) -> tuple[int, int, str]:
    """The output to show, its sign, and its name."""
    if fit.classes is None:
        if label is not None:
            raise ValueError(f"label is {label!r}, but the model has no classes.")
        return 0, 1, scale_name(fit.objective.loss, "prediction")
    is_binary = len(fit.classes) == 2
    position = 1 if is_binary else -1
    if label is not None:
        position = int(read_known_classes([label], 1, fit.classes, strict=False)[0])
    if position < 0:
        raise ValueError(f"label must be one of {listing(fit.classes.tolist())}; got {label!r}.")
    kind = (
        "probability" if fit.objective.loss == "squared" else "log-odds" if is_binary else "score"
    )
    name = f"{kind} of {fit.classes[position]}"
    return (0, 2 * position - 1, name) if is_binary else (position, 1, name)


def _read_rows(model: TreeEstimator, data: Any, sample_weight: Any) -> tuple[Columns, Floats]:
    schema = model._trees.schema
    if isinstance(sample_weight, str):
        # One read, because a lazy frame may order its rows anew each time.
        both = read_columns(data, list(dict.fromkeys([*schema.names, sample_weight])))
        columns, sample_weight = both.select(schema.names), both[sample_weight]
    else:
        columns = model._match(data)
    require_trainable(columns, "data")
    weights = read_weights(sample_weight, columns.n_rows)
    if weights is None:
        return columns, np.ones(columns.n_rows)
    kept = np.flatnonzero(weights)
    return columns.rows(kept), weights[kept] / weights.max()


def _sample(weights: Floats, size: int, seed: int) -> tuple[NDArray[np.intp], Floats]:
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    generator, is_even = np.random.default_rng(seed), weights.min() == weights.max()
    return generator.choice(len(weights), size, not is_even, weights / weights.sum()), np.ones(size)


def _table(
    axes: Sequence[Axis], cells: NDArray[np.intp], by_bag: Floats, weights: Floats
) -> pl.DataFrame:
    nearest, n_cells = np.array([axis.nearest for axis in axes]), cells.shape[1]
    is_shown = (nearest >= 0).all(axis=0)
    homes = np.ravel_multi_index(tuple(nearest[:, is_shown]), [len(axis.points) for axis in axes])
    counts = np.bincount(homes, minlength=n_cells)
    effect, errors = mean_and_error(by_bag.T)
    margin = 2 * errors * np.sqrt(len(by_bag))
    values = {
        name: axis.labels[cell]
        for name, axis, cell in zip(("value", "second_value"), axes, cells, strict=False)
    }
    figures = {
        "effect": effect,
        "low": effect - margin,
        "high": effect + margin,
        "density": np.bincount(homes, weights[is_shown], n_cells) / weights.sum(),
        "has_data": counts >= min(_FEW_ROWS, _THIN_SHARE * len(weights) / n_cells),
    }
    return pl.DataFrame({**values, **figures})


def _caveat(
    feature: str, share: float, size: float, interactions: Interactions | None
) -> tuple[tuple[str, ...], str | None]:
    missed = f"The average misses {share:.0%} of how {feature!r} acts in single rows"
    if interactions is None:
        misleads = share >= _UNEVEN_IF_UNTESTED and size >= _NEGLIGIBLE
        return (), f"{missed}. detect_interactions can tell why." if misleads else None
    sets = [members for members in interactions.significant if feature in members]
    partners = tuple(dict.fromkeys(name for members in sets for name in members if name != feature))
    if not partners or share < _UNEVEN_IF_TESTED:
        return partners, None
    return partners, f"{missed}, because it interacts with {listing(partners)}. Plot them together."
