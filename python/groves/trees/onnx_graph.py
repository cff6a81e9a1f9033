"""Builds an ONNX graph one operator at a time."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from groves._core import __version__

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError('ONNX export needs onnx: pip install "groves[onnx]".') from error

ML = "ai.onnx.ml"
# The oldest versions that have TreeEnsemble, so that the most runtimes load the file.
_OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10


class Graph:
    """Values are known by their names. Those `reserved` are never given out as new ones."""

    def __init__(self, reserved: Iterable[str]) -> None:
        # To ONNX, an empty name means an absent value.
        self._taken = {"", *reserved}
        self.model = helper.make_model(
            helper.make_graph([], "groves", [], []),
            opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="groves",
            producer_version=__version__,
        )

    def new_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def input(self, name: str, dtype: DTypeLike, doc: str, width: Sequence[int] = ()) -> str:
        self.model.graph.input.append(_describe(name, dtype, doc, width))
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, width: Sequence[int] = ()) -> None:
        name = self.new_name(name)
        self.model.graph.node.append(helper.make_node("Identity", [value], [name]))
        self.model.graph.output.append(_describe(name, dtype, "", width))

    def apply(self, operator: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """Inputs other than names become constants, and arrays among attributes tensors."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        nodes = self.model.graph.node
        result = self.new_name(f"{operator}_{len(nodes)}")
        node = nodes.add(op_type=operator, input=names, output=[result], domain=domain)
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                tensor = numpy_helper.from_array(value)
                node.attribute.add(name=key, type=onnx.AttributeProto.TENSOR, t=tensor)
            elif isinstance(value, list) and isinstance(value[0], int):
                # The general helper checks the type of every item, which takes seconds.
                node.attribute.add(name=key, type=onnx.AttributeProto.INTS, ints=value)
            else:
                node.attribute.append(helper.make_attribute(key, value))
        return result

    def doubles(self, value: str) -> str:
        return self.apply("Cast", value, to=onnx.TensorProto.DOUBLE)

    def _constant(self, value: ArrayLike) -> str:
        constants = self.model.graph.initializer
        name = self.new_name(f"constant_{len(constants)}")
        constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _describe(name: str, dtype: DTypeLike, doc: str, width: Sequence[int]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *width], doc)
