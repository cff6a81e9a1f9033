"""A fitted linear model with everything needed to predict and to explain its choice."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groves import model_file
from groves._core import predict_linear
from groves.data.design import Encoding, require_finite
from groves.data.schema import Schema
from groves.data.vectors import Floats
from groves.linear.engine import Solutions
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
        matrix, is_unchecked = self.encoding.match(data, self.means, model_name)
        if is_unchecked and not isinstance(matrix, np.ndarray):
            require_finite(matrix)
        scores = self._product(matrix)
        # A value that is not finite spoils its row's score even with a coefficient of zero.
        if is_unchecked and not np.isfinite(scores).all():
            scores = self._product(
                self.encoding.encode(self.schema.match(data, model_name), self.means)
            )
        if offset is not None:
            scores += read_offset(
                np.full(len(scores), offset) if np.isscalar(offset) else offset, len(scores)
            )
        return scores

    def _product(self, matrix: Any) -> Floats:
        if isinstance(matrix, np.ndarray):
            products = predict_linear(matrix, self.coefficients)
        else:
            products = matrix @ self.coefficients
        return np.asarray(products + self.path.intercepts[self.chosen])

    def export(self) -> tuple[dict[str, Any], bytes]:
        arrays = {"means": self.means} | vars(self.path)
        layout, payload = model_file.pack_arrays(arrays | self.validation)
        state = {
            "encoding": self.encoding.to_json(),
            "classes": None
            if self.classes is None
            else [self.classes.dtype.str, self.classes.tolist()],
            "has_offset": self.has_offset,
            "l1_ratio": self.l1_ratio,
            "chosen": self.chosen,
            "arrays": layout,
        }
        return state, payload

    @classmethod
    def restore(cls, state: dict[str, Any], payload: bytes) -> "FittedLinear":
        arrays = model_file.unpack_arrays(state["arrays"], payload)
        means = arrays.pop("means")
        path = Solutions(**{field.name: arrays.pop(field.name) for field in fields(Solutions)})
        classes = state["classes"] and np.array(state["classes"][1], state["classes"][0])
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
