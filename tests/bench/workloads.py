"""The models and inputs that the benchmark times."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.transformers import optimizer

from tools import minilm

CHAIN_KERNELS = 1000

Shape = tuple[int, int]


@dataclass(frozen=True)
class Workload:
    name: str
    model: Path
    symbols: tuple[str, str]  # The model's names for the two sizes of a Shape.
    make_inputs: Callable[[Shape], dict[str, np.ndarray]]  # In the model's order.
    fused_model: Path | None = None  # What ONNX Runtime's offline optimiser makes of it.
    kernels: int | None = None  # If set, times are shown per kernel.


def save(graph: onnx.GraphProto, scratch: Path) -> Path:
    path = scratch / f"{graph.name}.onnx"
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return path


def minilm_inputs(shape: Shape) -> dict[str, np.ndarray]:
    """Ordinary words and no padding, so that no engine can skip any work."""
    ids = np.random.default_rng(0).integers(2000, 30000, shape)
    return {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }


def make_minilm(scratch: Path) -> Workload:
    model, fused = minilm.download(), scratch / "fused.onnx"
    # Level 0 applies every fusion. Higher ones add only what a session does anyway, and need torch.
    optimised = optimizer.optimize_model(
        str(model), "bert", num_heads=12, hidden_size=384, opt_level=0
    )
    optimised.save_model_to_file(str(fused))
    return Workload("minilm", model, ("batch_size", "sequence_length"), minilm_inputs, fused)


def make_moe(scratch: Path) -> Workload:
    """One SwiGLU layer with its router: 8 of 64 experts, hidden size 1024, inner size 512."""
    experts, hidden, inner = 64, 1024, 512
    symbols = ("batch", "sequence")
    rng = np.random.default_rng(0)

    def weight(name: str, *shape: int) -> TensorProto:
        values = rng.standard_normal(shape, np.float32) / np.float32(shape[-1] ** 0.5)
        return numpy_helper.from_array(values, name)

    weights = [
        weight("router", experts, hidden),
        weight("fc1", experts, 2 * inner, hidden),
        weight("fc2", experts, hidden, inner),
    ]
    nodes = [
        helper.make_node("Flatten", ["x"], ["tokens"], axis=2),
        helper.make_node("Gemm", ["tokens", "router"], ["logits"], transB=1),
        helper.make_node(
            "MoE",
            ["x", "logits", "fc1", "", "fc2"],
            ["y"],
            domain="com.microsoft",
            k=8,
            activation_type="swiglu",
            swiglu_fusion=1,
            normalize_routing_weights=1,
        ),
    ]
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [*symbols, hidden]) for n in "xy")
    path = save(helper.make_graph(nodes, "moe", [x], [y], weights), scratch)

    def make_inputs(shape: Shape) -> dict[str, np.ndarray]:
        return {"x": np.random.default_rng(1).standard_normal((*shape, hidden), np.float32)}

    return Workload("moe", path, symbols, make_inputs)


def make_chain(scratch: Path) -> Workload:
    """Adds of one element each, which neither engine folds or fuses: all is overhead."""
    symbols = ("rows", "columns")
    names = [f"sum_{index}" for index in range(CHAIN_KERNELS + 1)]
    nodes = [helper.make_node("Add", [a, names[0]], [b]) for a, b in pairwise(names)]
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, symbols)
        for name in (names[0], names[-1])
    )
    path = save(helper.make_graph(nodes, "chain", [first], [last]), scratch)

    def make_inputs(shape: Shape) -> dict[str, np.ndarray]:
        return {names[0]: np.full(shape, 0.25, np.float32)}

    return Workload("chain", path, symbols, make_inputs, kernels=CHAIN_KERNELS)
