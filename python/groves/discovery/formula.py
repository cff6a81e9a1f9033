"""The terms of a white-box model: each feature's own, and products for each interaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from groves.data.columns import Columns
from groves.data.design import Encoding
from groves.data.vectors import Floats, require_headroom
from groves.discovery.crossfit import FeatureSet
from groves.resources import require_memory

# Of a feature's levels, only the commonest enter products: about this many products for a set.
_MAX_PRODUCTS = 200
# The terms as read, centred, side by side, and as the lasso holds them.
_CELL_BYTES = 32


@dataclass(frozen=True)
class Formula:
    encoding: Encoding
    # For each encoded column, its mean if it is a number that is centred in products, or else 0.
    centers: Floats
    # Each product's encoded columns.
    products: tuple[tuple[int, ...], ...]

    @classmethod
    def fit(cls, columns: Columns, weights: Floats, sets: Sequence[FeatureSet]) -> Formula:
        encoding = Encoding.fit(columns, weights)
        require_room(columns.n_rows, len(encoding.terms))
        matrix = _dense(encoding, columns)
        for (_, name), column in zip(encoding.terms, matrix.T, strict=True):
            require_headroom(column, f"Column {name!r}")
        means = np.average(matrix, axis=0, weights=weights)
        is_flag = np.isin(matrix, (0, 1)).all(axis=0)
        sources = np.array([feature for feature, _ in encoding.terms])
        # Numbers come first, and then indicators from the commonest.
        priority = np.argsort(np.where(is_flag, -means, -2), kind="stable")
        priority = priority[np.ptp(matrix, axis=0)[priority] > 0]

        def products_of(members: FeatureSet) -> list[tuple[int, ...]]:
            factors = [priority[sources[priority] == feature].tolist() for feature in members]
            while np.prod([float(len(factor)) for factor in factors]) > _MAX_PRODUCTS:
                max(factors, key=len).pop()
            return list(product(*map(sorted, factors)))

        products = tuple(term for members in sets for term in products_of(members))
        require_room(columns.n_rows, len(means) + len(products))
        return cls(encoding, np.where(is_flag, 0, means), products)

    @property
    def names(self) -> list[str]:
        own = [name for _, name in self.encoding.terms]
        return own + [" × ".join(own[column] for column in term) for term in self.products]

    @property
    def centred(self) -> dict[str, float]:
        columns = sorted({column for term in self.products for column in term})
        return {self.names[j]: float(self.centers[j]) for j in columns if self.centers[j]}

    def matrix(self, columns: Columns) -> Floats:
        own = _dense(self.encoding, columns)
        with np.errstate(over="ignore", invalid="ignore"):
            centred = own - self.centers
            products = [centred[:, list(term)].prod(axis=1) for term in self.products]
        for position, values in enumerate(products, own.shape[1]):
            if not np.isfinite(values).all():
                name = self.names[position]
                raise ValueError(f"The product {name!r} overflows. Change its columns' units.")
        return np.column_stack([own, *products])


def _dense(encoding: Encoding, columns: Columns) -> NDArray[np.float64]:
    matrix = encoding.encode(columns)
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def require_room(n_rows: int, n_terms: int) -> None:
    require_memory(
        _CELL_BYTES * n_rows * n_terms,
        f"A model of {n_terms:,} terms for {n_rows:,} rows",
        "Use a sample, or fewer features or interactions.",
    )
