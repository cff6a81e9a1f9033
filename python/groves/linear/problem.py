"""The data and parameters of a linear fit, checked and handed to the solver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import arguments
from groves._core import NotFiniteError, fit_linear
from groves.data.classes import read_classes
from groves.data.columns import Columns, read_columns, require_columns
from groves.data.design import Encoding, Matrix, read_design, require_finite
from groves.data.examples import read_offsets
from groves.data.series import is_pandas
from groves.data.vectors import (
    Floats,
    Scaling,
    read_target,
    read_weights,
    require_headroom,
)
from groves.linear.engine import Fold, Options, Solutions, Task, report_failures

MAX_ALPHAS = 10_000


def read_options(parameters: Mapping[str, Any], has_ratios: bool = False) -> Options:
    """`parameters` holds `alpha`, or `alphas` and `eps`. `has_ratios` allows several ratios."""

    def numbers(name: str, high: float, may_be_list: bool) -> list[float]:
        value = parameters[name]
        if may_be_list and arguments.is_list(value) and len(value):
            return list(arguments.numbers(name, value, 0, high).tolist())
        return [arguments.number(name, value, 0, high)]

    grid: dict[str, Any]
    if "alpha" in parameters:
        grid = {"alphas": tuple(numbers("alpha", 1e300, False))}
    elif isinstance(parameters["alphas"], Integral):
        grid = {
            "alphas": None,
            "n_alphas": arguments.whole_number("alphas", parameters["alphas"], 1, MAX_ALPHAS),
        }
        grid["eps"] = arguments.number("eps", parameters["eps"], 1e-12, 1)
    else:
        grid = {"alphas": tuple(sorted(numbers("alphas", 1e300, True), reverse=True))}
    flags: dict[str, Any] = {
        name: arguments.flag(name, parameters[name])
        for name in ("fit_intercept", "standardize", "relax")
    }
    return Options(
        l1_ratios=tuple(numbers("l1_ratio", 1, has_ratios)),
        tol=arguments.number("tol", parameters["tol"], 1e-14, 1e-2),
        **flags,
        **grid,
    )


def read_offset(offset: Any, n_rows: int) -> Floats | None:
    return None if offset is None else read_offsets(offset, n_rows)


@dataclass
class Problem:
    """`solve` may replace a matrix that turns out to have missing values by its encoding."""

    matrix: Matrix
    encoding: Encoding
    target: Floats
    # These sum to 1.
    weights: Floats
    offset: Floats | None
    # None for squared loss.
    classes: NDArray[Any] | None

    @classmethod
    def read(cls, X: Any, y: Any, sample_weight: Any, offset: Any, logistic: bool) -> Problem:
        design, n_rows = read_design(X)
        weights = read_weights(sample_weight, n_rows)
        if weights is None:
            weights = np.full(n_rows, 1 / n_rows)
        else:
            weights = weights / weights.max()
            weights /= weights.sum()
        classes, target = read_classes(y, weights) if logistic else (None, read_target(y, n_rows))
        require_headroom(target, "y")
        if isinstance(design, Columns):
            encoding, design = Encoding.fit_encode(design, weights)
        else:
            encoding = Encoding(design.shape[1])
        return cls(design, encoding, target, weights, read_offset(offset, n_rows), classes)

    def scaling(self, options: Options) -> Scaling | None:
        if self.classes is not None:
            return None
        values, weights = self.net_target(), self.weights
        if not (kept := weights > 0).all():
            values, weights = values[kept], weights[kept]
        if options.fit_intercept:
            return Scaling.fit(values, weights)
        return Scaling(
            0.0, Scaling.fit(np.concatenate([values, -values]), np.tile(weights, 2)).scale
        )

    def net_target(self) -> Floats:
        return self.target if self.offset is None else self.target - self.offset

    def _standardised(self, scaling: Scaling) -> Floats:
        """A row without weight had no say in the `scaling`, and could overflow it."""
        values, kept = self.net_target(), self.weights > 0
        return scaling.apply(values if kept.all() else np.where(kept, values, scaling.center))

    def solve(
        self, options: Options, penalty_factor: Any, folds: Sequence[Fold], n_threads: int
    ) -> tuple[Floats, list[list[Solutions]]]:
        """Each term's centre, and for each l1 ratio the path on all rows and then each fold's."""
        scaling, matrix = self.scaling(options), self.matrix
        is_dense = isinstance(matrix, np.ndarray)
        task = Task(
            **vars(options),
            matrix=matrix
            if is_dense
            else (
                matrix.indptr.astype(np.uint64),
                matrix.indices.astype(np.uint32),
                np.ascontiguousarray(matrix.data),
            ),
            logistic=scaling is None,
            target=self.target if scaling is None else self._standardised(scaling),
            target_scale=1.0 if scaling is None else scaling.scale,
            weights=self.weights,
            offset=np.ascontiguousarray(self.offset)
            if scaling is None and self.offset is not None
            else None,
            factors=self.factors(penalty_factor),
            folds=list(folds),
        )
        try:
            means, fields = fit_linear(task, n_threads)
        except NotFiniteError:
            self._encode_missing_values()
            return self.solve(options, penalty_factor, folds, n_threads)
        paths = [[Solutions.from_core(path, scaling) for path in paths] for paths in fields]
        if not all(np.isfinite(group[0].alphas).all() for group in paths):
            raise ValueError(
                f"The penalties are too large for a double. Rescale y or {self._largest_term()!r}, "
                "the largest column."
            )
        report_failures([path for group in paths for path in group])
        return means, paths

    def term_means(self, centres: Floats, options: Options) -> Floats:
        """The `centres` that `solve` gives are the means only if it fitted an intercept."""
        if options.fit_intercept:
            return centres
        if isinstance(self.matrix, np.ndarray):
            # Unlike a matrix product, this converts single precision without a copy.
            return np.asarray(np.einsum("i,ij->j", self.weights, self.matrix))
        return np.asarray(self.weights @ self.matrix)

    def _encode_missing_values(self) -> None:
        """The solver notices them in passing, which saves clean matrices a pass of their own."""
        if not isinstance(self.matrix, np.ndarray):
            require_finite(self.matrix)
        elif not np.isfinite(self.matrix).all():
            self.encoding, self.matrix = Encoding.fit_encode(
                read_columns(self.matrix), self.weights
            )
            return
        name = self._largest_term()
        raise ValueError(f"Column {name!r} spans too many orders of magnitude to square.")

    def _largest_term(self) -> str:
        position: int = abs(self.matrix).argmax() % self.matrix.shape[1]
        return self.encoding.terms[position][1]

    def factors(self, penalty_factor: Any) -> Floats:
        """One per term. A feature's factor applies to all its indicator columns."""
        encoding = self.encoding
        if penalty_factor is None:
            return np.ones(self.matrix.shape[1])
        if is_pandas(penalty_factor, "Series") and penalty_factor.index.inferred_type == "string":
            penalty_factor = penalty_factor.to_dict()
        if isinstance(penalty_factor, Mapping):
            require_columns(list(penalty_factor), encoding.schema.names, "penalty_factor")
            penalty_factor = [penalty_factor.get(name, 1) for name in encoding.schema.names]
        if not arguments.is_list(penalty_factor) or len(penalty_factor) != encoding.n_features:
            raise ValueError(
                f"penalty_factor must hold one number for each of the {encoding.n_features:,} "
                "columns, or map column names to numbers."
            )
        factors = arguments.numbers("penalty_factor", penalty_factor, 0, 1e100)
        return (
            factors
            if encoding.table_schema is None
            else factors[[term[0] for term in encoding.terms]]
        )
