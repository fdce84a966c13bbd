"""An ONNX graph under construction, whose tensors have a batch axis of any size."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper

from knowe_jax.export.steps import BATCH, grows

Operand = str | np.ndarray  # A tensor's name, or a constant.

_SHARED_BYTES = 4096  # Equal constants up to this size are stored once.
_FLOAT = np.dtype(np.float32)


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

    def floats(self, x: Operand) -> Operand:
        return x.astype(_FLOAT) if isinstance(x, np.ndarray) else self.cast(x, _FLOAT)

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

    def expand(
        self, x: Operand, old: Sequence[int], new: Sequence[int], dtype: np.dtype
    ) -> Operand:
        """Repeat the axes of size 1. Both shapes have the same number of axes.

        It adds zeros, since OpenCV 4 fails on some uses of `Expand`, and on `Shape` of a batch.
        """
        if tuple(old) == tuple(new):
            return x
        x = x if dtype == _FLOAT else self.floats(x)  # The others are flags and small indices.
        # The batch comes last, so that a runtime can work out the rest as it loads the file.
        for axis in sorted(range(len(new)), key=lambda axis: grows(new[axis])):
            if old[axis] != new[axis]:
                line = [size if other == axis else 1 for other, size in enumerate(new)]
                x = self.op("Add", x, self._zeros(line))
        return x if dtype == _FLOAT else self.cast(x, dtype)

    def _zeros(self, shape: Sequence[int]) -> Operand:
        """All axes but one have size 1. If that grows, the input's first column gives its size."""
        if not grows(size := math.prod(shape)):
            return np.zeros(shape, _FLOAT)
        rows, first = self.op("Flatten", self.source), map(integers, ([0], [1], [1]))
        column = self.floats(self.op("Slice", rows, *first))
        never, per_row = self.op("Less", column, column), np.zeros((1, size // BATCH), _FLOAT)
        zeros = self.op("Add", self.floats(never), per_row)
        return self.reshape(zeros, (BATCH, size // BATCH), shape)

    def _constant(self, array: np.ndarray) -> str:
        if array.dtype == bool:  # OpenCV 4 cannot read those.
            return self.cast(array.astype(np.float32), array.dtype)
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
