"""Turn a row-wise torch function into an ONNX graph with int8 products.

The function is called once on symbols that record what is done to them. Activations are scaled row by row,
so a row's result is the same in any batch.
"""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor

_CONTRIB = "com.microsoft"


class _Graph:
    def __init__(self, int8_limit: int, one_scale: bool) -> None:
        self.int8_limit = int8_limit
        self.one_scale = one_scale
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.indices: set[str] = set()
        """The inputs that hold row numbers."""

    def add(self, operator: str, *inputs: Any, outputs: int, **attributes: Any) -> list[_Symbol]:
        names = [f"value{len(self.nodes)}.{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, [self._name(x) for x in inputs], names, **attributes))
        return [_Symbol(self, name) for name in names]

    def _name(self, value: Any) -> str:
        if isinstance(value, _Symbol):
            return value.name
        name = f"constant{len(self.constants)}"
        array = np.asarray(value, np.float32 if type(value) in (int, float) else None)
        self.constants.append(numpy_helper.from_array(array, name))
        return name


class _Symbol:
    """Stands for a [rows, width] tensor."""

    def __init__(self, graph: _Graph, name: str) -> None:
        self.graph = graph
        self.name = name

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _RULES[function](*args, **(kwargs or {})) if function in _RULES else NotImplemented

    def apply(self, operator: str, *others: Any, **attributes: Any) -> _Symbol:
        return self.graph.add(operator, self, *others, outputs=1, **attributes)[0]

    def __add__(self, other: Any) -> _Symbol:
        return self.apply("Add", other)

    def __mul__(self, other: Any) -> _Symbol:
        return self.apply("Mul", other)

    def __matmul__(self, other: Tensor) -> _Symbol:
        return self.apply("MatMul", other.contiguous())

    __radd__ = __add__
    __rmul__ = __mul__

    @cached_property
    def quantised(self) -> tuple[_Symbol, _Symbol]:
        """Bytes centred on 128, and the [rows, 1] value of one step."""
        columns = np.array([1])
        lowest = self.apply("ReduceMin", columns)
        step = self.apply("ReduceMax", columns).apply("Max", lowest.apply("Neg"), 1e-12) * (1 / 127)
        steps = step.apply("Squeeze", columns)
        (centres,) = self.graph.add("Expand", np.uint8(128), steps.apply("Shape"), outputs=1)
        return self.apply("QuantizeLinear", steps, centres, axis=0), step


class _Taps(_Symbol):
    """The rows of `source` that each window holds, side by side. They are gathered only where used."""

    def __init__(self, windows: _Symbol, source: _Symbol) -> None:
        self.graph, self.source, self._windows = source.graph, source, windows
        self.graph.indices.add(windows.name)

    def flatten(self, start: int) -> _Symbol:
        return self

    def gather(self, rows: _Symbol) -> _Symbol:
        return rows.apply("Gather", self._windows).apply("Flatten")

    def __matmul__(self, other: Tensor) -> _Symbol:
        return self.gather(self.source) @ other


def _linear(x: _Symbol, weight: Tensor, bias: Tensor | None = None) -> _Symbol:
    step = weight.abs().amax(1).clamp(min=1e-12) / x.graph.int8_limit
    integers = (weight / step[:, None]).round().to(torch.int8).T.contiguous()
    if not x.graph.one_scale:
        rows, row_step = (x.gather(x.source) if isinstance(x, _Taps) else x).quantised
        y = rows.apply("MatMulIntegerToFloat", integers, 1.0, step, np.uint8(128), domain=_CONTRIB) * row_step
        return y if bias is None else y + bias
    rest = [] if bias is None else [np.zeros(len(weight), np.int8), bias]
    if not isinstance(x, _Taps):
        return x.apply("DynamicQuantizeMatMul", integers, step, *rest, domain=_CONTRIB)
    # Windows overlap, so there is less to quantise before they are gathered.
    rows, scale, zero = x.graph.add("DynamicQuantizeLinear", x.source, outputs=3)
    return x.gather(rows).apply("MatMulIntegerToFloat", integers, scale, step, zero, *rest, domain=_CONTRIB)


def _layer_norm(x: _Symbol, shape: Any, weight: Tensor, bias: Tensor, eps: float) -> _Symbol:
    return x.apply("LayerNormalization", weight, bias, epsilon=eps)


_RULES: dict[Any, Callable[..., _Symbol]] = {
    F.linear: _linear,
    F.embedding: lambda windows, x, **defaults: _Taps(windows, x),
    F.layer_norm: _layer_norm,
    F.gelu: lambda x: x.apply("Gelu"),
    F.relu: lambda x, inplace=False: x.apply("Relu"),
    F.silu: lambda x, inplace=False: x.apply("QuickGelu", alpha=1.0, domain=_CONTRIB),
    torch.cat: lambda parts, dim: parts[0].apply("Concat", *parts[1:], axis=dim),
    torch.mean: lambda x, dim, keepdim: x.apply("ReduceMean", np.array([dim]), keepdims=int(keepdim)),
    torch.sigmoid: lambda x: x.apply("Sigmoid"),
    torch.log_softmax: lambda x, dim: x.apply("LogSoftmax", axis=dim),
}


def lower(block: Callable[..., Any], int8_limit: int, one_scale: bool = False) -> bytes:
    """The serialised graph. Its inputs are named after the block's parameters."""
    graph = _Graph(int8_limit, one_scale)
    inputs = [_Symbol(graph, name) for name in inspect.signature(block).parameters]
    result = block(*inputs)
    outputs = result if isinstance(result, tuple) else (result,)

    def kind(symbol: _Symbol) -> int:
        return TensorProto.INT64 if symbol.name in graph.indices else TensorProto.FLOAT

    ports = [
        [helper.make_tensor_value_info(x.name, kind(x), [None, None]) for x in symbols]
        for symbols in (inputs, outputs)
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "block", ports[0], ports[1], graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB, 1)],
        ir_version=10,
    )
    serialised: bytes = model.SerializeToString()
    return serialised
