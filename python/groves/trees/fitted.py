"""A fitted ensemble with everything needed to predict, explain and extend it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from groves import model_file
from groves._core import Ensemble
from groves.conformance import require
from groves.data.classes import classes_from_json, classes_to_json
from groves.data.schema import Schema
from groves.data.vectors import Floats
from groves.trees.calibration import Calibration
from groves.trees.engine import Recipe
from groves.trees.objective import Objective
from groves.trees.surface import Surface, surface_from_format_1, surface_table


@dataclass(frozen=True, kw_only=True)
class FittedTrees:
    schema: Schema
    objective: Objective
    calibration: Calibration
    classes: NDArray[Any] | None
    recipe: Recipe
    forbidden: tuple[tuple[int, ...], ...]
    seed: int
    surface: Surface
    ensemble: Ensemble
    # None in a model that was saved without them.
    importances: Floats | None
    # Bagged trees only: predictions for the training rows by output, and their score.
    out_of_bag: Floats | None = None
    out_of_bag_score: float | None = None

    def sums(self, data: Any, model_name: str, n_threads: int) -> tuple[Floats, Floats]:
        """The mean of the bags' sums and the variance between them, by output and row."""
        batches = self.schema.row_batches(data, model_name)
        results = [self.ensemble.predict(batch, n_threads) for batch in batches]
        mean, variance = (
            results[0] if len(results) == 1 else map(np.concatenate, zip(*results, strict=True))
        )
        shape = (-1, self.objective.n_outputs)
        return mean.reshape(shape).T, variance.reshape(shape).T

    def raw_scores(self, sums: Floats) -> Floats:
        """Predictions under squared loss, and otherwise log-odds or logarithms of rates."""
        objective = self.objective
        if objective.loss == "squared":
            return objective.scaling.undo(sums)
        units = np.log(objective.scaling.scale) - objective.offset_center
        return self.calibration.apply(np.array(objective.baselines)[:, None] + units, sums)

    def tree_table(self) -> pl.DataFrame:
        n_trees = self.recipe.tree_counts[-1]
        rows = [
            (bag, *divmod(tree, n_trees), n_leaves, [self.schema.names[one] for one in features])
            for bag, grove in enumerate(self.ensemble.bags())
            for tree, (n_leaves, features) in enumerate(
                zip(grove.leaf_counts(), grove.feature_sets(), strict=True)
            )
        ]
        counts = dict.fromkeys(("bag", "output", "tree", "n_leaves"), pl.Int64())
        table = pl.DataFrame(rows, schema=counts | {"features": pl.List(pl.String)}, orient="row")
        if self.objective.n_outputs == 1:
            table.drop_in_place("output")
        return table

    def export(self) -> tuple[dict[str, Any], bytes]:
        arrays = {"trees": np.frombuffer(self.ensemble.to_bytes(), np.uint8)}
        optional = {"out_of_bag": self.out_of_bag, "importances": self.importances}
        present = {name: values for name, values in optional.items() if values is not None}
        layout, payload = model_file.pack_arrays(arrays | present)
        state = {
            "schema": self.schema.to_json(),
            "objective": self.objective.to_json(),
            "calibration": asdict(self.calibration),
            "classes": None if self.classes is None else classes_to_json(self.classes),
            "recipe": asdict(self.recipe),
            "forbidden": self.forbidden,
            "seed": self.seed,
            "surface": self.surface,
            "out_of_bag_score": self.out_of_bag_score,
            "arrays": layout,
        }
        return state, payload

    @classmethod
    def restore(cls, state: dict[str, Any], payload: bytes) -> FittedTrees:
        if "objective" not in state:
            state = _from_format_1(state, len(payload))
        arrays = model_file.unpack_arrays(state["arrays"], payload)
        objective = Objective.from_json(state["objective"])
        return cls(
            schema=Schema.from_json(state["schema"]),
            objective=objective,
            calibration=Calibration(
                state["calibration"]["slope"], tuple(state["calibration"]["shifts"])
            ),
            classes=state["classes"] and classes_from_json(state["classes"]),
            recipe=Recipe.from_json(state["recipe"]),
            forbidden=tuple(map(tuple, state["forbidden"])),
            seed=state["seed"],
            surface=state["surface"],
            ensemble=Ensemble.from_bytes(arrays["trees"].tobytes(), objective.n_outputs),
            importances=arrays.get("importances"),
            out_of_bag=arrays.get("out_of_bag"),
            out_of_bag_score=state["out_of_bag_score"],
        )

    def validate(self) -> None:
        """Of a fit that was read from a file. The core has checked the trees against their bins."""
        schema, recipe, n_outputs = self.schema, self.recipe, self.objective.n_outputs
        schema.validate()
        # The core refuses a row whose columns do not match its bins.
        self.ensemble.predict([one.encode(np.full(1, np.nan)) for one in schema.features], 1)
        n_classes = 2 if self.classes is None else len(self.classes)
        require(n_classes >= 2 and n_outputs == (1 if n_classes == 2 else n_classes), "classes")
        require(self.classes is not None or self.objective.loss != "logistic", "loss")
        require(len(self.calibration.shifts) in (1, n_outputs), "calibration")
        require(self.objective.scaling.scale > 0, "scale")
        require(
            recipe.leaf_fractions and recipe.tree_counts and recipe.tree_counts[-1] > 0, "recipe"
        )
        require(
            self.out_of_bag is None or self.out_of_bag.shape[:-1] == (n_outputs,), "predictions"
        )
        # Building the table is what checks its cells.
        surface_table(self.surface, self.objective)


def _from_format_1(state: dict[str, Any], payload_bytes: int) -> dict[str, Any]:
    """Format 1 knew only squared loss, and its payload was the trees alone."""
    return state | {
        "objective": Objective().to_json() | {"scaling": state["scaling"]},
        "calibration": asdict(Calibration()),
        "classes": None,
        "surface": surface_from_format_1(state["surface"], len(state["schema"]["features"])),
        "out_of_bag_score": None,
        "arrays": [["trees", "|u1", [payload_bytes]]],
    }
