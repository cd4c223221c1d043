"""Writes the model that configs/quickstart.yaml runs: a small transformer with seeded weights.

Its first block is dense, and the others are mixtures of experts whose routers have favourites.
Each request comes with the output that ONNX Runtime computes for it.
Run it as: .venv/bin/python -m tools.make_tiny_moe
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

FOLDER = Path(__file__).resolve().parents[1] / "configs" / "tiny-moe"
SEED = 1
HEADS, HIDDEN, DENSE_INNER = 2, 32, 48
MOE_LAYERS, EXPERTS, TOP, EXPERT_INNER = 4, 16, 2, 8
VOCABULARY, POSITIONS = 64, 32
REQUEST_SHAPES = [(1, 8), (4, 16), (2, 11), (4, 16)]
# Where two experts score more alike than this, rounding could decide between them.
MIN_ROUTER_MARGIN = 1e-3


class Transformer:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.graph = onnx.GraphProto(name="tiny_moe")
        self.router_logits: list[str] = []

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op_type}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def constant(self, value: ArrayLike, dtype: type[np.generic] = np.float32) -> str:
        name = f"constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def ints(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def weight(self, *shape: int, mean: float = 0.0, spread: float = 0.1) -> str:
        return self.constant(self.rng.normal(mean, spread, shape))

    def linear(self, x: str, rows: int, columns: int) -> str:
        product = self.op("MatMul", x, self.weight(rows, columns, spread=rows**-0.5))
        return self.op("Add", product, self.weight(columns))

    def add_and_normalise(self, x: str, y: str) -> str:
        scale, bias = self.weight(HIDDEN, mean=1.0), self.weight(HIDDEN)
        return self.op("LayerNormalization", self.op("Add", x, y), scale, bias)

    def gelu(self, x: str) -> str:
        erf = self.op("Erf", self.op("Div", x, self.constant(math.sqrt(2))))
        doubled = self.op("Mul", x, self.op("Add", erf, self.constant(1)))
        return self.op("Mul", doubled, self.constant(0.5))

    def attention(self, x: str, mask: str) -> str:
        def heads(*order: int) -> str:
            split = self.ints(0, 0, HEADS, HIDDEN // HEADS)
            projected = self.op("Reshape", self.linear(x, HIDDEN, HIDDEN), split)
            return self.op("Transpose", projected, perm=order)

        scores = self.op("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1))
        scores = self.op("Div", scores, self.constant(math.sqrt(HIDDEN // HEADS)))
        shares = self.op("Softmax", self.op("Add", scores, mask))
        mixed = self.op("MatMul", shares, heads(0, 2, 1, 3))
        mixed = self.op("Transpose", mixed, perm=(0, 2, 1, 3))
        return self.linear(self.op("Reshape", mixed, self.ints(0, 0, HIDDEN)), HIDDEN, HIDDEN)

    def dense(self, x: str) -> str:
        return self.linear(self.gelu(self.linear(x, HIDDEN, DENSE_INNER)), DENSE_INNER, HIDDEN)

    def experts(self, x: str) -> str:
        scores = self.op("MatMul", x, self.weight(HIDDEN, EXPERTS, spread=HIDDEN**-0.5))
        favour = self.constant(-1.5 * np.log(self.rng.permutation(EXPERTS) + 1))
        logits = self.op("Reshape", self.op("Add", scores, favour), self.ints(-1, EXPERTS))
        self.router_logits.append(logits)
        up = self.weight(EXPERTS, 2 * EXPERT_INNER, HIDDEN, spread=HIDDEN**-0.5)
        down = self.weight(EXPERTS, HIDDEN, EXPERT_INNER, spread=EXPERT_INNER**-0.5)
        form = {"activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
        return self.op("MoE", x, logits, up, "", down, domain="com.microsoft", k=TOP, **form)

    def embed(self, ids: str) -> str:
        length = self.op("Gather", self.op("Shape", ids), self.ints(1))
        table = self.weight(POSITIONS, HIDDEN, spread=1.0)
        positions = self.op("Slice", table, self.ints(0), length)
        tokens = self.op("Gather", self.weight(VOCABULARY, HIDDEN, spread=1.0), ids)
        return self.add_and_normalise(tokens, positions)

    def hide_padding(self, attention_mask: str) -> str:
        spread = self.op("Unsqueeze", attention_mask, self.ints(1, 2))
        padding = self.op("Sub", self.constant(1), self.op("Cast", spread, to=TensorProto.FLOAT))
        return self.op("Mul", padding, self.constant(-10000))


def make_model(net: Transformer) -> onnx.ModelProto:
    x = net.embed("input_ids")
    mask = net.hide_padding("attention_mask")
    for feed_forward in [net.dense] + [net.experts] * MOE_LAYERS:
        x = net.add_and_normalise(net.attention(x, mask), x)
        x = net.add_and_normalise(feed_forward(x), x)

    graph, port = net.graph, helper.make_tensor_value_info
    graph.node[-1].output[0] = "hidden_state"
    graph.output.append(port("hidden_state", TensorProto.FLOAT, ["batch", "sequence", HIDDEN]))
    for name in ("input_ids", "attention_mask"):
        graph.input.append(port(name, TensorProto.INT64, ["batch", "sequence"]))
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=8, opset_imports=opsets)


def make_request(rng: np.random.Generator, batch: int, sequence: int) -> dict[str, NDArray[Any]]:
    """Each row has two more padding tokens than the one above it."""
    mask = (np.arange(sequence) < sequence - 2 * np.arange(batch)[:, None]).astype(np.int64)
    return {"input_ids": rng.integers(1, VOCABULARY, mask.shape) * mask, "attention_mask": mask}


def router_margin(logits: NDArray[np.float32]) -> float:
    ranked = np.sort(logits)
    return float(np.min(ranked[:, -TOP] - ranked[:, -TOP - 1]))


def main() -> None:
    rng = np.random.default_rng(SEED)
    net = Transformer(rng)
    model = make_model(net)
    onnx.checker.check_model(model)
    FOLDER.mkdir(exist_ok=True)
    onnx.save(model, FOLDER / "model.onnx")

    model.graph.output.extend(map(helper.make_empty_tensor_value_info, net.router_logits))
    session = ort.InferenceSession(model.SerializeToString())
    for number, shape in enumerate(REQUEST_SHAPES):
        while True:
            request = make_request(rng, *shape)
            output, *logits = session.run(None, request)
            if min(map(router_margin, logits)) >= MIN_ROUTER_MARGIN:
                break
        folder = FOLDER / f"test_data_set_{number}"
        folder.mkdir(exist_ok=True)
        for name, tensor in {**request, "output_0": output}.items():
            np.save(folder / f"{name}.npy", tensor)


if __name__ == "__main__":
    main()
