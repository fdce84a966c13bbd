"""An ONNX graph under construction, whose tensors have a batch axis of any size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper

from knowe_jax.export.steps import BATCH, grows

Operand = str | np.ndarray  # A tensor's name, or a constant.

_SHARED_BYTES = 4096  # Equal constants up to this size are stored once.


class Graph:
    """Attributes:
    source: the name of the input, whose first axis is the batch.
    prefix: starts every other name, so that two graphs can be joined.
    """

    def __init__(self, source: str, prefix: str) -> None:
        self.source, self.prefix = source, prefix
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        self._names: dict[object, str] = {}

    def op(self, kind: str, *inputs: Operand, output: str = "", **attributes: Any) -> str:
        """Add an operator, unless the graph has the very same, and return its result's name."""
        names = tuple(x if isinstance(x, str) else self._constant(x) for x in inputs)
        key = (kind, names, output, repr(attributes))
        if key not in self._names:
            self._names[key] = output or f"{self.prefix}{len(self.nodes)}"
            self.nodes.append(helper.make_node(kind, names, [self._names[key]], **attributes))
        return self._names[key]

    def weights(self, x: Operand, axis: int) -> Operand:
        """Mark a factor of a product, each of whose slices along `axis` makes one output."""
        return x

    def product(self, left: Operand, right: Operand, shape: Sequence[int]) -> str:
        """Multiply matrices, of which `left` has this shape."""
        return self.op("MatMul", self.weights(left, -2), self.weights(right, -1))

    def cast(self, x: Operand, dtype: np.dtype) -> str:
        return self.op("Cast", x, to=onnx_type(dtype))

    def transpose(self, x: Operand, order: Sequence[int]) -> Operand:
        if list(order) == sorted(order):
            return x
        if isinstance(x, np.ndarray):
            return x.transpose(order)
        return self.op("Transpose", x, perm=[int(axis) for axis in order])

    def reshape(self, x: Operand, old: Sequence[int], new: Sequence[int]) -> Operand:
        if tuple(old) == tuple(new):
            return x
        if isinstance(x, np.ndarray):
            return x.reshape(new)
        return self.op("Reshape", x, integers([-1 if grows(size) else size for size in new]))

    def expand(self, x: Operand, old: Sequence[int], new: Sequence[int]) -> Operand:
        """Repeat the axes of size 1. Both shapes have the same number of axes."""
        if tuple(old) == tuple(new):
            return x
        sizes = [1 if before == after else after for before, after in zip(old, new, strict=True)]
        if not any(map(grows, sizes)):
            return self.op("Expand", x, integers(sizes))
        batch = self.op("Shape", self.source, end=1)
        per_row = self.op("Mul", batch, integers([size // BATCH * grows(size) for size in sizes]))
        shape = self.op("Add", per_row, integers([size * (not grows(size)) for size in sizes]))
        return self.op("Expand", x, shape)

    def _constant(self, array: np.ndarray) -> str:
        # `constants` keeps a large array alive, so no other can get its id.
        content = array.tobytes() if array.nbytes <= _SHARED_BYTES else id(array)
        key = (array.dtype, array.shape, content)
        if key not in self._names:
            self._names[key] = f"{self.prefix}c{len(self.constants)}"
            self.constants[self._names[key]] = array
        return self._names[key]


def integers(values: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.array(values, np.int64)


def onnx_type(dtype: np.dtype) -> TensorProto.DataType:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
