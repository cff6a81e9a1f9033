"""Saving, loading and pickling, the same for every estimator."""

from pathlib import Path
from typing import Any

import numpy as np
from polars.exceptions import PolarsError
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

import groves
from groves import model_file
from groves.atomic import FilePath, replace_file
from groves.conformance import require, require_declared_types
from groves.data.columns import listing
from groves.data.parameters import from_json, to_json
from groves.data.schema import Schema
from groves.data.vectors import read_target, read_weights
from groves.model_file import ModelFileError

_MALFORMED = (
    LookupError,
    TypeError,
    ValueError,
    ArithmeticError,
    AttributeError,
    RecursionError,
    PolarsError,
)


class Estimator(BaseEstimator):
    """An estimator whose fit is one object, `_fit`, set only once fitting has succeeded.

    Subclasses set `__module__ = "groves"`, so that pickles outlive any move of their module.
    """

    _fit: Any

    def _export_fit(self) -> tuple[dict[str, Any], bytes]:
        """The fit as JSON values and a binary payload."""
        raise NotImplementedError

    def _import_fit(self, state: dict[str, Any], payload: bytes) -> None:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in self.__dict__

    def _fitted(self) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fit

    @property
    def _schema(self) -> Schema:
        schema: Schema = self._fitted().schema
        return schema

    @property
    def n_features_in_(self) -> int:
        return len(self._schema.features)

    @property
    def feature_names_in_(self) -> np.ndarray[Any, Any]:
        if not self._schema.named:
            raise AttributeError("The model was fitted on an array, which has no column names.")
        return np.array(self._schema.names, dtype=object)

    @property
    def categories_(self) -> dict[str, tuple[str, ...]]:
        """The known labels of each column that was read as categories."""
        features = self._schema.features
        return {one.name: one.levels for one in features if one.kind == "categories"}

    def __dir__(self) -> list[str]:
        """Lists a fitted attribute only when it has a value."""
        return [
            name
            for name in super().__dir__()
            if name.startswith("_") or not name.endswith("_") or hasattr(self, name)
        ]

    def save(self, path: FilePath) -> None:
        """Writes the fitted model to `path`, atomically. `groves.load` reads it."""
        parameters = {name: to_json(value) for name, value in self.get_params(deep=False).items()}
        data = self._to_bytes(parameters)
        with replace_file(path) as file:
            file.write(data)

    def _to_bytes(self, parameters: dict[str, Any]) -> bytes:
        state, payload = self._export_fit()
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__module__ == "groves")
        return model_file.pack({"kind": kind, "parameters": parameters, "fit": state}, payload)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        if "_fit" in state:
            state["_fit"] = self._to_bytes({})
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Parameters added since the pickle was made keep their defaults.
        public = next(cls for cls in type(self).__mro__ if cls.__module__ == "groves")
        self.__dict__.update(public().__dict__ | state)
        if "_fit" in state:
            header, payload = model_file.unpack(state["_fit"], "The pickled model")
            self._import_fit(header["fit"], payload)


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """R² of the predictions."""
        from sklearn.metrics import r2_score

        predicted = self.predict(X) if offset is None else self.predict(X, offset=offset)
        target, weights = (
            read_target(y, len(predicted)),
            read_weights(sample_weight, len(predicted)),
        )
        # In the target's own units, squares could overflow or vanish.
        size = max(np.abs(target).max(), np.abs(predicted).max()) or 1.0
        weights = None if weights is None else weights / weights.max()
        with np.errstate(over="ignore"):
            return float(r2_score(target / size, predicted / size, sample_weight=weights))


def load(path: FilePath) -> Any:
    """Reads a model written by `save`. Nothing in the file is run as code."""
    with Path(path).expanduser().open("rb") as file:
        data = file.read(len(model_file.MAGIC))
        if data == model_file.MAGIC:
            data += file.read()
    try:
        header, payload = model_file.unpack(data, str(path))
        kind = getattr(groves, header["kind"], None)
        if not (isinstance(kind, type) and issubclass(kind, Estimator)):
            raise ModelFileError(
                f"{path} holds a {header['kind']!r}, which this release lacks. Upgrade groves."
            )
        if unknown := sorted(set(header["parameters"]) - set(kind().get_params(deep=False))):
            raise ModelFileError(
                f"{path} sets {listing(unknown)}, which this release lacks. Upgrade groves."
            )
        model = kind(**{name: from_json(value) for name, value in header["parameters"].items()})
        model._import_fit(header["fit"], payload)
        # A checksum shows only that the file is as it was written, not that `save` wrote it.
        require_declared_types(model._fit)
        require(is_classifier(model) == (model._fit.classes is not None), "classes")
        model._fit.validate()
    except ModelFileError:
        raise
    except _MALFORMED as error:
        raise ModelFileError(f"{path} is damaged: {error!r}.") from error
    return model
