"""A fitted linear model with everything needed to predict and to explain its choice."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import model_file
from groves._core import predict_linear
from groves.conformance import require
from groves.data.classes import classes_from_json, classes_to_json
from groves.data.design import Encoding, require_finite
from groves.data.schema import Schema
from groves.data.vectors import Floats
from groves.linear.engine import Solutions, finite_scores
from groves.linear.problem import read_offset


@dataclass(frozen=True)
class FittedLinear:
    encoding: Encoding
    means: Floats
    classes: NDArray[Any] | None
    has_offset: bool
    l1_ratio: float
    path: Solutions
    # The position on the path of the α in use.
    chosen: int
    # What cross-validation found, if it ran.
    validation: dict[str, NDArray[Any]]

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    @cached_property
    def coefficients(self) -> Floats:
        coefficients = np.zeros(len(self.means))
        coefficients[self.path.features] = self.path.coefficients[self.chosen]
        return coefficients

    def scores(self, data: Any, offset: Any, model_name: str) -> Floats:
        if self.has_offset and offset is None:
            raise ValueError("The model was fitted with an offset, so pass one; 0 leaves it out.")
        intercept = self.path.intercepts[self.chosen]
        scores = finite_scores(lambda: self._products(data, model_name) + intercept)
        if np.isscalar(offset):
            offset = np.full(len(scores), offset)
        offsets = read_offset(offset, len(scores))
        return np.asarray(scores if offsets is None else scores + offsets)

    def _products(self, data: Any, model_name: str) -> Floats:
        matrix = self.encoding.match_matrix(data, model_name)
        if isinstance(matrix, np.ndarray):
            products = predict_linear(matrix, self.coefficients)
            # A value that is not finite spoils its row even with a coefficient of zero.
            if np.isfinite(products).all():
                return products
        elif matrix is not None:
            require_finite(matrix)
            return np.asarray(matrix @ self.coefficients)
        columns = self.schema.match(data, model_name)
        return self.encoding.product(columns, self.coefficients, self.means)

    def export(self) -> tuple[dict[str, Any], bytes]:
        arrays = {"means": self.means} | vars(self.path)
        layout, payload = model_file.pack_arrays(arrays | self.validation)
        state = {
            "encoding": self.encoding.to_json(),
            "classes": None if self.classes is None else [*classes_to_json(self.classes).values()],
            "has_offset": self.has_offset,
            "l1_ratio": self.l1_ratio,
            "chosen": self.chosen,
            "arrays": layout,
        }
        return state, payload

    @classmethod
    def restore(cls, state: dict[str, Any], payload: bytes) -> FittedLinear:
        arrays = model_file.unpack_arrays(state["arrays"], payload)
        means = arrays.pop("means")
        path = Solutions(**{field.name: arrays.pop(field.name) for field in fields(Solutions)})
        stored = state["classes"]
        classes = stored and classes_from_json({"dtype": stored[0], "values": stored[1]})
        encoding = Encoding.from_json(state["encoding"])
        return cls(
            encoding,
            means,
            classes,
            state["has_offset"],
            state["l1_ratio"],
            path,
            state["chosen"],
            arrays,
        )

    def validate(self) -> None:
        """Of a fit that was read from a file."""
        path, found, (n_terms,), (n_alphas,) = (
            self.path,
            self.validation,
            self.means.shape,
            self.path.alphas.shape,
        )
        self.encoding.validate(n_terms)
        require(self.classes is None or len(self.classes) == 2, "classes")
        require(path.features.dtype == np.uint32 and (path.features < n_terms).all(), "terms")
        require(path.coefficients.shape == (n_alphas, *path.features.shape), "coefficients")
        require(path.intercepts.shape == path.kkt_residuals.shape == (n_alphas,), "intercepts")
        require(0 <= self.chosen < n_alphas, "choice of alpha")
        if found:
            grid = (*found["l1_ratios"].shape, n_alphas)
            shapes = {found[name].shape for name in ("grids", "losses", "std_errors")}
            require(shapes == {grid}, "cross-validation")
            # This fails for a position outside the grid.
            np.ravel_multi_index(tuple(found["choice"]), (*grid, n_alphas))
