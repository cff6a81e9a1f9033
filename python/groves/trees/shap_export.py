"""SHAP values: a model for `shap.TreeExplainer`, or the values themselves."""

from typing import Any

import numpy as np

from groves._core import Table
from groves.data.columns import Columns
from groves.data.vectors import Floats
from groves.resources import require_memory
from groves.trees.fitted import FittedTrees
from groves.trees.nodes import Nodes, score_line

# What turning sets of categories into thresholds may add to one copy of the trees. shap makes two
# more copies, and its time for each row grows in proportion.
_MAX_ADDED_BYTES = 2**29


def encode(fit: FittedTrees, columns: Columns) -> Floats:
    return np.stack(fit.schema.encode(columns), axis=1, dtype=np.float64)


def tree_model(fit: FittedTrees, columns: Columns, n_threads: int) -> dict[str, Any]:
    """shap's dictionary model.

    Its only test is a threshold. The bit masks that shap keeps for LightGBM are no way round that:
    they pass through single precision, and its interventional algorithm reads them as thresholds.
    """
    n_outputs = fit.objective.n_outputs
    max_added = _MAX_ADDED_BYTES // (32 + 8 * n_outputs)
    table = _bin(fit, columns, "X", n_threads)
    arrays = fit.ensemble.flatten(table, n_threads, max_added)
    if arrays is None:
        raise ValueError(
            "shap.TreeExplainer cannot test sets of categories, and writing this model's sets as "
            f"thresholds would add over {max_added:,} nodes. Use model.explain(X), which returns "
            "the same SHAP values as a shap.Explanation."
        )
    intercepts, slope = score_line(fit)
    trees = _trees(Nodes(**arrays), n_outputs, slope / len(fit.ensemble.bags()))
    return {"trees": trees, "base_offset": intercepts} | _units(fit)


def explanation(fit: FittedTrees, columns: Columns, background: Columns, n_threads: int) -> Any:
    try:
        import shap
    except ImportError as error:
        raise ImportError('Explanations need shap: pip install "groves[shap]".') from error

    require_memory(
        16 * columns.n_rows * len(fit.schema.names) * fit.objective.n_outputs,
        f"The SHAP values of {columns.n_rows:,} rows of X",
        "Explain fewer rows at a time.",
    )
    table = _bin(fit, columns, "X", n_threads)
    rows = table if background is columns else _bin(fit, background, "background", n_threads)
    values, expected = fit.ensemble.shapley(table, rows, n_threads)
    intercepts, slope = score_line(fit)
    shape = (columns.n_rows, len(intercepts), len(fit.schema.names))
    by_feature = slope * values.reshape(shape).transpose(0, 2, 1)
    starts = np.tile(intercepts + slope * expected, (columns.n_rows, 1))
    is_single = len(intercepts) == 1
    return shap.Explanation(
        by_feature[..., 0] if is_single else by_feature,
        base_values=starts[:, 0] if is_single else starts,
        data=encode(fit, columns),
        feature_names=list(fit.schema.names),
    )


def _bin(fit: FittedTrees, columns: Columns, label: str, n_threads: int) -> Table:
    if columns.n_rows == 0:
        raise ValueError(f"{label} has no rows; SHAP values need at least one.")
    return fit.schema.bin(columns, n_threads, like=fit.ensemble.empty_table())


def _trees(nodes: Nodes, n_outputs: int, scale: float) -> list[dict[str, Any]]:
    values = np.zeros((len(nodes.values), n_outputs))
    values[np.arange(len(values)), np.repeat(nodes.outputs, nodes.sizes)] = scale * nodes.values
    fields = {
        "children_left": nodes.left,
        "children_right": nodes.right,
        "children_default": np.where(nodes.missing_left, nodes.left, nodes.right),
        "features": np.where(nodes.left < 0, -1, nodes.features),
        "thresholds": nodes.thresholds,
        "values": values,
        "node_sample_weight": nodes.weights,
    }
    return [
        {name: array[root : root + size] for name, array in fields.items()}
        for root, size in zip(nodes.roots.tolist(), nodes.sizes.tolist(), strict=True)
    ]


def _units(fit: FittedTrees) -> dict[str, str]:
    """What shap needs to explain probabilities or losses. It knows no softmax or Poisson loss."""
    loss = fit.objective.loss
    if loss == "logistic" and fit.objective.n_outputs == 1:
        return {"tree_output": "log_odds", "objective": "binary_crossentropy"}
    if loss == "squared" and fit.classes is None:
        return {"tree_output": "raw_value", "objective": "squared_error"}
    is_share = loss == "squared" and fit.objective.n_outputs == 1
    return {"tree_output": "probability" if is_share else "raw_value"}
