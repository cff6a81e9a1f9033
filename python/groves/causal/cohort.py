"""A study prepared for estimation: its rows with weight, and its covariates as a matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves.data.feature import Feature, kind_of
from groves.data.study import Codes, Study
from groves.data.terms import Terms, read_terms, tame
from groves.data.treatment import MIN_ARM, require_enough
from groves.data.vectors import Floats, Scaling, effective_size

_SKEWED = 1.0
_MAX_LEVELS = 64


@dataclass(frozen=True, eq=False)
class Cohort:
    """`study` has only the rows with weight, which `kept` marks among the user's."""

    study: Study
    kept: NDArray[np.bool_]
    terms: Terms
    # The outcome in standard units, in which no square overflows.
    outcomes: Floats
    scaling: Scaling
    # The sample weights, summing to 1.
    weights: Floats

    @staticmethod
    def prepare(study: Study, expands: bool = False, taming: str | None = None) -> Cohort:
        """`taming` is "levels", for dense terms, or "all" to make infinite numbers finite too."""
        given = study.sample_weights
        weights = np.ones(len(study.outcome)) if given is None else given / given.max()
        # A weight this small changes no sum, and its square would vanish.
        kept = weights > 1e-100
        if not kept.all():
            study, weights = study.rows(np.flatnonzero(kept)), weights[kept]
        for treatment in (study.treatment, *study.instruments):
            require_enough(treatment, MIN_ARM)
        weights /= weights.sum()
        if effective_size(weights) < 2:
            raise ValueError(
                f"The weight {study.roles.sample_weight!r} is so uneven that it counts as fewer "
                "than two rows. Trim its largest values."
            )
        columns, matrix = study.covariates, study.matrix
        if taming is not None and (matrix is None or not np.isfinite(matrix).all()):
            columns = tame(columns, _MAX_LEVELS, taming == "all")
        terms = read_terms(columns, matrix, weights, expands, taming is not None)
        scaling = Scaling.fit(study.outcome, weights)
        return Cohort(study, kept, terms, scaling.apply(study.outcome), scaling, weights)

    @cached_property
    def categories(self) -> dict[int, Codes]:
        """The codes of each categorical covariate, by its position. Missing is 0."""
        columns = self.study.covariates
        return {
            position: feature.encode(values).astype(np.intp)
            for position, (name, values) in enumerate(
                zip(columns.names, columns.values, strict=True)
            )
            if kind_of(values, name) == "categories"
            and (feature := Feature.fit(name, values)).kind != "nothing"
        }

    @cached_property
    def with_logarithms(self) -> Floats:
        """The dense terms, then the logarithm of each that is skewed: a line through its bulk would
        give its tail wild predictions."""
        matrix, weights = self.terms.matrix, self.weights
        skews = np.array([weights @ (column * column * column) for column in matrix.T])
        skewed = matrix[:, (np.abs(skews) > _SKEWED) & ~self.terms.is_binary[: len(skews)]]
        if not skewed.size:
            return matrix
        options: dict[str, Any] = {"axis": 0, "weights": weights, "method": "inverted_cdf"}
        low, middle, high = np.quantile(skewed, (0.25, 0.5, 0.75), **options)
        logs = np.arcsinh((skewed - middle) / np.maximum(high - low, 1e-3))
        return np.vstack([matrix.T, logs.T]).T

    def for_every_row(self, columns: dict[str, Any]) -> pl.DataFrame:
        """Rows of no sample weight get a weight of 0, and nulls."""
        if self.kept.all():
            return pl.DataFrame(columns)
        positions, idle = np.maximum(np.cumsum(self.kept) - 1, 0), np.flatnonzero(~self.kept)
        return pl.DataFrame(
            [
                pl.Series(name, values[positions]).scatter(
                    idle, 0.0 if name in ("weight", "base_weight") else None
                )
                for name, values in columns.items()
            ]
        )
