"""A model of one node, and made-up tensors for it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Weight:
    value: np.ndarray


Operand = np.ndarray | Weight | None


def real(*shape: int, dtype: npt.DTypeLike = np.float32) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32).astype(dtype)


def between(low: float, high: float, *shape: int, dtype: npt.DTypeLike = np.float32) -> np.ndarray:
    return np.asarray(RANDOM.uniform(low, high, shape)).astype(dtype)


def codes(*shape: int, dtype: npt.DTypeLike = np.uint8) -> np.ndarray:
    """Of seven bits, with which ONNX Runtime's sums cannot saturate."""
    return between(*((0, 128) if dtype == np.uint8 else (-64, 64)), *shape, dtype=dtype)


def weight(*shape: int) -> Weight:
    return Weight(real(*shape) / np.float32(np.sqrt(np.prod(shape[1:]))))


def fixed(value: object, dtype: npt.DTypeLike = np.int64) -> Weight:
    return Weight(np.asarray(value, dtype))


def scale(value: float = 0.05) -> Weight:
    return fixed(value, np.float32)


@dataclass
class Case:
    op: str  # "ms." stands for the domain com.microsoft.
    operands: list[Operand]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    opset: int = 21

    def __str__(self) -> str:
        arrays = [each.value if isinstance(each, Weight) else each for each in self.operands]
        shown = [f"{a.dtype}{list(a.shape)}" for a in arrays if a is not None and a.size > 8][:2]
        settings = [f"{name}={value}" for name, value in self.attributes.items()]
        return " ".join([self.op, *shown, *settings]).replace(", ", ",")[:110]

    @property
    def feed(self) -> dict[str, np.ndarray]:
        return {f"x{i}": x for i, x in enumerate(self.operands) if isinstance(x, np.ndarray)}

    def model(self) -> bytes:
        op = self.op.removeprefix("ms.")
        names = ["" if each is None else f"x{i}" for i, each in enumerate(self.operands)]
        results = [f"y{i}" for i in range(self.outputs)]
        domain = "" if op == self.op else "com.microsoft"
        # A trailing underscore keeps an attribute apart from the arguments of `case`.
        attributes = {name.rstrip("_"): value for name, value in self.attributes.items()}
        graph = helper.make_graph(
            [helper.make_node(op, names, results, domain=domain, **attributes)],
            op,
            [
                helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for n, x in self.feed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [
                numpy_helper.from_array(each.value, name)
                for name, each in zip(names, self.operands, strict=True)
                if isinstance(each, Weight)
            ],
        )
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
        return bytes(model.SerializeToString())


def case(op: str, *operands: Operand, outputs: int = 1, opset: int = 21, **attributes: Any) -> Case:
    return Case(op, list(operands), attributes, outputs, opset)
