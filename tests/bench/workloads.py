"""The models and inputs that the benchmark times."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper
from onnxruntime.transformers import optimizer

from tests.bench.binding import Array
from tools import minilm

CHAIN_KERNELS = 1000

Shape = tuple[int, int]


@dataclass(frozen=True)
class Workload:
    name: str
    model: Path
    symbols: tuple[str, str]  # The model's names for the two sizes of a Shape.
    make_inputs: Callable[[Shape], dict[str, Array]]  # In the model's order.
    fused_model: Path | None = None  # What ONNX Runtime's offline optimiser makes of it.
    kernels: int | None = None  # If set, times are shown per kernel.


def make_minilm(scratch: Path) -> Workload:
    def make_inputs(shape: Shape) -> dict[str, Array]:
        """Ordinary words and no padding, so that no engine can skip any work."""
        ids = np.random.default_rng(0).integers(2000, 30000, shape)
        return {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }

    model, fused = minilm.download(), scratch / "fused.onnx"
    # Level 0 applies every fusion. Higher ones add only what a session does anyway, and need torch.
    optimised = optimizer.optimize_model(
        str(model), "bert", num_heads=12, hidden_size=384, opt_level=0
    )
    optimised.save_model_to_file(str(fused))
    return Workload("minilm", model, ("batch_size", "sequence_length"), make_inputs, fused)


def make_chain(scratch: Path) -> Workload:
    """Adds of one element each, which neither engine folds or fuses: all is overhead."""
    symbols = ("rows", "columns")
    names = [f"sum_{index}" for index in range(CHAIN_KERNELS + 1)]
    nodes = [helper.make_node("Add", [a, names[0]], [b]) for a, b in pairwise(names)]
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, symbols)
        for name in (names[0], names[-1])
    )
    graph = helper.make_graph(nodes, "chain", [first], [last])
    path = scratch / "chain.onnx"
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path
    )

    def make_inputs(shape: Shape) -> dict[str, Array]:
        return {names[0]: np.full(shape, 0.25, np.float32)}

    return Workload("chain", path, symbols, make_inputs, kernels=CHAIN_KERNELS)
