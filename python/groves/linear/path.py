from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from groves import arguments
from groves.data.design import Encoding
from groves.data.vectors import Floats
from groves.linear.engine import Solutions
from groves.linear.problem import Problem, read_options
from groves.text import aligned


@dataclass(frozen=True, repr=False, eq=False)
class SolutionPath:
    """Fits for decreasing penalties. It unpacks as `alphas, coefs, kkt_residuals`."""

    __module__ = "groves"

    _solutions: Solutions
    _encoding: Encoding
    _n_terms: int

    @property
    def alphas(self) -> Floats:
        return self._solutions.alphas

    @cached_property
    def coefs(self) -> Floats:
        """A row per term and a column per α, in the units of the input."""
        return self._solutions.dense(self._n_terms)

    @property
    def intercepts(self) -> Floats:
        return self._solutions.intercepts

    @property
    def kkt_residuals(self) -> Floats:
        return self._solutions.kkt_residuals

    @property
    def terms(self) -> list[str]:
        return [name for _, name in self._encoding.terms]

    @property
    def table(self) -> pl.DataFrame:
        """`alpha`, `term` and `coefficient`, for each term that is not zero all along."""
        solutions, terms = self._solutions, self.terms
        names = pl.Series([terms[feature] for feature in solutions.features], dtype=pl.String)
        return pl.DataFrame(
            {
                "alpha": np.repeat(self.alphas, len(names)),
                "term": names.gather(np.tile(np.arange(len(names)), len(self.alphas))),
                "coefficient": solutions.coefficients.ravel(),
            }
        )

    def plot(self, max_terms: int = 20) -> Any:
        """An Altair chart of the first `max_terms` terms to enter."""
        from groves.report.linear import path_chart

        return path_chart(self.table, arguments.whole_number("max_terms", max_terms, 1, 1000))

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.alphas, self.coefs, self.kkt_residuals))

    def __repr__(self) -> str:
        sizes = np.count_nonzero(self._solutions.coefficients, axis=1)
        lines = {
            "alpha": f"{self.alphas[0]:.3g} to {self.alphas[-1]:.3g}",
            "Non-zero terms": f"{sizes[0]:,} to {sizes[-1]:,} of {self._n_terms:,}",
            "Worst KKT residual": f"{self.kkt_residuals.max():.1g}",
        }
        return aligned(f"Solution path over {len(self.alphas):,} penalties", lines)


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    alphas: int | Sequence[float] | Floats = 100,
    eps: float = 1e-3,
    loss: str = "squared",
    sample_weight: Any = None,
    offset: Any = None,
    penalty_factor: Any = None,
    fit_intercept: bool = True,
    standardize: bool = True,
    relax: bool = False,
    tol: float = 1e-6,
    n_jobs: int | None = None,
) -> SolutionPath:
    """The elastic net at each of `alphas`, for `loss` "squared" or "logistic".

    The other arguments are those of `ElasticNetCV` and its `fit`.
    """
    options = read_options(locals())
    is_logistic = arguments.choice("loss", loss, ("squared", "logistic")) == "logistic"
    problem = Problem.read(X, y, sample_weight, offset, is_logistic)
    means, ((solutions,),) = problem.solve(
        options, penalty_factor, [], arguments.thread_count(n_jobs)
    )
    return SolutionPath(solutions, problem.encoding, len(means))
