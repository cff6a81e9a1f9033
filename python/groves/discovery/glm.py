"""A sparse linear, logistic or Poisson model with interactions, perhaps one for each level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves.data.columns import Columns
from groves.data.examples import Examples
from groves.data.feature import Feature
from groves.data.vectors import Floats
from groves.discovery.axes import make_axis
from groves.discovery.crossfit import FeatureSet
from groves.discovery.formula import Formula, require_room
from groves.discovery.pools import Pools
from groves.discovery.subject import Subject
from groves.linear.estimators import ElasticNet, ElasticNetCV, LogisticNetCV
from groves.trees.training import Run

MAX_LEVELS = 12
_LASSO: dict[str, Any] = {"l1_ratio": 1.0, "alphas": 40, "eps": 1e-4}
_POISSON_ROUNDS, _POISSON_STEPS, _POISSON_TOLERANCE = 2, 25, 1e-4


@dataclass(frozen=True)
class Levels:
    """The values of a feature that have a model of their own."""

    feature: Feature
    points: NDArray[Any]
    labels: tuple[str, ...]

    @classmethod
    def of(cls, subject: Subject, position: int) -> Levels:
        feature = subject.schema.features[position]
        axis = make_axis(feature, subject.columns.values[position], subject.weights, MAX_LEVELS)
        texts = ("missing" if one is None else str(one).removesuffix(".0") for one in axis.labels)
        return cls(feature, axis.points, tuple(texts))

    def memberships(self, columns: Columns) -> NDArray[np.bool_]:
        """By row and level. A number that was never seen counts as the nearest that was."""
        values = self.feature.encode(columns[self.feature.name])[:, None]
        known = self.points[~np.isnan(self.points)]
        if self.feature.kind != "categories" and len(known):
            nearest = known[np.searchsorted(known[:-1] / 2 + known[1:] / 2, values)]
            values = np.where(np.isnan(values), np.nan, nearest)
        return np.asarray((values == self.points) | (np.isnan(values) & np.isnan(self.points)))


@dataclass(frozen=True)
class Glm:
    features: list[str]
    pools: Pools
    formula: Formula
    levels: Levels | None
    # A row for each level, and a last for any other. The intercept comes first.
    coefficients: Floats

    @classmethod
    def fit(
        cls,
        subject: Subject,
        pooled: tuple[Pools, Columns],
        sets: Sequence[FeatureSet],
        by: int | None,
        run: Run,
    ) -> Glm:
        """A level's coefficients are common ones plus its own departures, which the lasso keeps
        only where the rows support them."""
        others = [feature for feature in range(len(subject.names)) if feature != by]
        parts = {tuple(others.index(one) for one in members if one != by) for members in sets}
        pools, columns = pooled[0], pooled[1].select([subject.names[one] for one in others])
        formula = Formula.fit(
            columns, subject.weights, sorted(one for one in parts if len(one) > 1)
        )
        matrix = formula.matrix(columns)
        means = np.average(matrix, axis=0, weights=subject.weights)
        terms = np.column_stack([np.ones(len(matrix)), matrix - means])
        levels = None if by is None else Levels.of(subject, by)
        flags = [] if levels is None else list(levels.memberships(subject.columns).T)
        require_room(len(terms), terms.shape[1] * (len(flags) + 1))
        design = np.hstack([terms[:, 1:], *(terms * flag[:, None] for flag in flags)])
        solution = _solve(design, subject.examples, subject.task.loss, run)
        common, *departures = solution.reshape(len(flags) + 1, -1)
        coefficients = np.array([*(common + own for own in departures), common])
        coefficients[:, 0] -= (coefficients[:, 1:] * means).sum(axis=1)
        return cls(columns.names, pools, formula, levels, coefficients)

    def scores(self, columns: Columns) -> Floats:
        rows = np.full(columns.n_rows, -1)
        if self.levels is not None:
            members, levels = np.nonzero(self.levels.memberships(columns))
            rows[members] = levels
        own = self.coefficients[rows]
        matrix = self.formula.matrix(self.pools.apply(columns.select(self.features)))
        return np.asarray(own[:, 0] + (own[:, 1:] * matrix).sum(axis=1))


def _solve(design: Floats, examples: Examples, loss: str, run: Run) -> Floats:
    """The intercept, and then the coefficients."""
    kind = LogisticNetCV if loss == "logistic" else ElasticNetCV
    model = kind(**_LASSO, random_state=run.seed, n_jobs=run.n_threads)
    if loss == "poisson":
        return _solve_poisson(design, examples, model)
    target, weights = examples.target, examples.weights
    model.fit(design, target, weights, offset=examples.offsets, groups=examples.groups)
    return np.append(model.intercept_, model.coef_)


def _solve_poisson(design: Floats, examples: Examples, validated: Any) -> Floats:
    """Reweighted least squares. Each round validates a penalty, and then converges under it."""
    counts = examples.target
    weights = np.ones(len(counts)) if examples.weights is None else examples.weights
    offsets = 0.0 if examples.offsets is None else examples.offsets
    scores = np.log((counts + np.average(counts, weights=weights)) / 2) - offsets
    for _ in range(_POISSON_ROUNDS):
        for step in range(_POISSON_STEPS):
            means = np.exp(scores + offsets)
            # As in the trees, this curvature bounds a row's step and keeps the optimum.
            curvatures = (means + counts) / 2
            working = (design, scores + (counts - means) / curvatures, weights * curvatures)
            if step == 0:
                alpha = validated.fit(*working, groups=examples.groups).alpha_
            model = ElasticNet(alpha, l1_ratio=1.0, n_jobs=validated.n_jobs).fit(*working)
            previous, scores = scores, model.predict(design)
            if np.average((scores - previous) ** 2, weights=working[2]) < _POISSON_TOLERANCE**2:
                break
    return np.append(model.intercept_, model.coef_)
