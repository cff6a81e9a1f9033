"""A fitted model as an ONNX graph: columns in, one TreeEnsemble in doubles, predictions out."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from groves.data.feature import Feature
from groves.data.schema import Schema
from groves.trees.fitted import FittedTrees
from groves.trees.nodes import Nodes, score_line
from groves.trees.onnx_graph import ML, Graph

if TYPE_CHECKING:
    from onnx import ModelProto

_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6
_INT64 = np.iinfo(np.int64)
# A protocol buffer holds under 2 GiB, and a node takes up to this many bytes of it.
_MAX_BYTES, _NODE_BYTES = 2**31, 22
_UNITS = {
    "numbers": "Numbers",
    "nothing": "Ignored numbers",
    "dates": "Nanoseconds since 1970-01-01",
    "dates with a time zone": "Nanoseconds since 1970-01-01 UTC",
    "durations": "Nanoseconds",
    "times": "Nanoseconds since midnight",
}


def onnx_model(fit: FittedTrees, has_offset: bool, n_threads: int) -> ModelProto:
    if has_offset and fit.classes is not None:
        raise ValueError("offset=True is for regressors; a classifier takes no offset.")
    graph = Graph(reserved=fit.schema.names)
    scores = _scores(graph, fit, _matrix(graph, fit.schema), n_threads)
    if fit.classes is None:
        _add_prediction(graph, scores, fit.objective.loss == "poisson", has_offset)
    else:
        link = _from_log_odds if fit.objective.loss == "logistic" else _from_shares
        _add_classes(graph, link(graph, scores, fit.objective.n_outputs), fit.classes)
    return graph.model


def _matrix(graph: Graph, schema: Schema) -> str:
    """Declares the inputs, and encodes them as `Feature.encode` does."""
    if schema.has_plain_numbers and not schema.named:
        doc = "Numbers; NaN for missing."
        return graph.input(graph.new_name("X"), np.float64, doc, [len(schema.features)])
    columns = [graph.apply("Unsqueeze", _column(graph, one), [1]) for one in schema.features]
    return graph.apply("Concat", *columns, axis=1)


def _column(graph: Graph, feature: Feature) -> str:
    name, origin = feature.name or graph.new_name("_"), feature.origin
    if feature.kind == "categories":
        labels = graph.input(name, object, "Labels; any unknown one for missing.")
        # The operator needs a key even if the column has no level.
        codes = {label: code for code, label in enumerate(feature.levels, 1)} or {"": 0}
        table = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
        coded = graph.apply("LabelEncoder", labels, domain=ML, default_int64=0, **table)
        return graph.doubles(coded)
    unit = _UNITS[feature.kind]
    if not origin:
        return graph.input(name, np.float64, f"{unit}; NaN for missing.")
    if _INT64.min < origin <= _INT64.max:
        return _subtract(graph, graph.input(name, np.int64, f"{unit}; -2**63 for missing."), origin)
    # ONNX has no wider integers. The name keeps the plain column from being fed by mistake.
    doc = f"{unit}, less {origin}; NaN for missing."
    return graph.input(graph.new_name(f"{name} - {origin}"), np.float64, doc)


def _subtract(graph: Graph, integers: str, origin: int) -> str:
    """In two halves, each exact in doubles, so that nothing wraps round and only the sum rounds."""
    low = graph.apply("Mod", integers, 2**32)
    halves = [(graph.apply("Sub", integers, low), origin - origin % 2**32), (low, origin % 2**32)]
    parts = [graph.apply("Sub", graph.doubles(half), float(start)) for half, start in halves]
    is_missing = graph.apply("Equal", integers, _INT64.min)
    return graph.apply("Where", is_missing, np.nan, graph.apply("Add", *parts))


def _scores(graph: Graph, fit: FittedTrees, matrix: str, n_threads: int) -> str:
    nodes = Nodes(**fit.ensemble.flatten(fit.ensemble.empty_table(), n_threads))
    if _NODE_BYTES * len(nodes.left) + 8 * len(nodes.members) >= _MAX_BYTES:
        raise ValueError(
            f"The model's {len(nodes.left):,} nodes exceed the 2 GiB that an ONNX file holds. "
            "Fit it with a smaller n_bags or a larger leaf_fraction."
        )
    intercepts, slope = score_line(fit)
    attributes = _tree_attributes(nodes) | {"n_targets": len(intercepts)}
    sums = graph.apply("TreeEnsemble", matrix, domain=ML, **attributes)
    scaled = graph.apply("Mul", sums, slope / len(fit.ensemble.bags()))
    return graph.apply("Add", scaled, intercepts)


def _tree_attributes(nodes: Nodes) -> dict[str, Any]:
    """TreeEnsemble numbers branches and leaves apart, each across all trees."""
    is_leaf = nodes.left < 0
    # A lone leaf becomes a branch to two copies of it. onnxruntime misreads the specified form,
    # a branch to one leaf on both sides, unless the branch and the leaf have the same number.
    is_lone = np.repeat(nodes.sizes == 1, nodes.sizes)
    is_branch = ~is_leaf | is_lone
    copies = is_leaf.astype(np.intp) + is_lone
    leaf_ids, branch_ids = np.cumsum(copies) - copies, np.cumsum(is_branch) - 1
    roots = np.repeat(nodes.roots, nodes.sizes)[is_branch]
    is_set = nodes.n_members > 0
    attributes = {
        "tree_roots": branch_ids[nodes.roots].tolist(),
        "nodes_featureids": nodes.features[is_branch].tolist(),
        "nodes_modes": np.where(is_set, _BRANCH_MEMBER, _BRANCH_LEQ)[is_branch].astype(np.uint8),
        "nodes_splits": np.where(is_set, 0.0, nodes.thresholds)[is_branch],
        # Codes are never NaN.
        "nodes_missing_value_tracks_true": _ints((nodes.missing_left & ~is_set)[is_branch]),
        "leaf_targetids": np.repeat(np.repeat(nodes.outputs, nodes.sizes), copies).tolist(),
        "leaf_weights": np.repeat(nodes.values, copies),
    }
    for copy, (side, children) in enumerate([("true", nodes.left), ("false", nodes.right)]):
        child = roots + np.maximum(children[is_branch], 0)
        ids = np.where(is_leaf[child], leaf_ids[child] + copy * is_lone[child], branch_ids[child])
        attributes[f"nodes_{side}nodeids"] = ids.tolist()
        attributes[f"nodes_{side}leafs"] = _ints(is_leaf[child])
    if is_set.any():
        ends = np.cumsum(nodes.n_members[is_set])
        attributes["membership_values"] = np.insert(nodes.members.astype(np.float64), ends, np.nan)
    return attributes


def _ints(flags: NDArray[np.bool_]) -> Any:
    return flags.astype(np.uint8).tolist()


def _add_prediction(graph: Graph, scores: str, is_logarithm: bool, has_offset: bool) -> None:
    scores = graph.apply("Squeeze", scores, [1])
    if has_offset:
        offset = graph.input(graph.new_name("offset"), np.float64, "Added to the raw score.")
        scores = graph.apply("Add", scores, offset)
    graph.output("prediction", graph.apply("Exp", scores) if is_logarithm else scores, np.float64)


def _from_log_odds(graph: Graph, scores: str, n_outputs: int) -> str:
    by_class = graph.apply("Mul", scores, [-0.5, 0.5]) if n_outputs == 1 else scores
    return graph.apply("Softmax", by_class, axis=1)


def _from_shares(graph: Graph, scores: str, n_outputs: int) -> str:
    """As `BaggedTreesClassifier.predict_proba` does."""
    shares = graph.apply("Clip", scores, 0.0, 1.0)
    if n_outputs == 1:
        return graph.apply("Concat", graph.apply("Sub", 1.0, shares), shares, axis=1)
    is_unclaimed = graph.apply("Equal", graph.apply("ReduceSum", shares, [1]), 0.0)
    shares = graph.apply("Add", shares, graph.doubles(is_unclaimed))
    return graph.apply("Div", shares, graph.apply("ReduceSum", shares, [1]))


def _add_classes(graph: Graph, probabilities: str, classes: NDArray[Any]) -> None:
    labels = classes if classes.dtype.kind in "biuf" else classes.astype(str).astype(object)
    positions = graph.apply("ArgMax", probabilities, axis=1, keepdims=0)
    graph.output("label", graph.apply("Gather", labels, positions), labels.dtype)
    graph.output("probabilities", probabilities, np.float64, [len(labels)])
