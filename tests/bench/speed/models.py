"""The benchmark's models. Each is downloaded or made on first use, and kept in downloads/."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.transformers import optimizer

from tools import make_workloads, minilm

FOLDER = minilm.FOLDER.parent / "bench"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXPERTS, CHOSEN, HIDDEN, INNER = 64, 8, 1024, 512
BLOCK = 32


def kept(write: Callable[..., None]) -> Callable[..., Path]:
    """Turns a function that writes a model to a path into one that gives the model's path."""

    @wraps(write)
    def find(*arguments: str) -> Path:
        folder = FOLDER / "-".join([write.__name__, *arguments])
        if not folder.is_dir():
            print(f"Making {folder}", file=sys.stderr)
            unfinished = folder.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            write(unfinished / "model.onnx", *arguments)
            unfinished.rename(folder)
        return folder / "model.onnx"

    return find


def _run_module(*words: str | Path) -> None:
    """In another process, since torch would leave its threads in this one."""
    subprocess.run([sys.executable, "-m", *words], check=True, stdout=sys.stderr)


@kept
def optimised(path: Path, name: str) -> None:
    """What ONNX Runtime's offline optimiser makes of a model."""
    source = minilm.download() if name == "minilm" else torch_export("vit-legacy-eager")
    kind, heads, hidden = {"minilm": ("bert", 12, 384), "vit": ("vit", 12, 768)}[name]
    # Level 0 applies every fusion. Higher ones add only what a session does anyway.
    fused = optimizer.optimize_model(str(source), kind, heads, hidden, opt_level=0)
    fused.save_model_to_file(str(path))


@kept
def torch_export(path: Path, name: str) -> None:
    _run_module("tools.export_families", path.parent, "--full", "--only", name)
    for file in (path.parent / name).iterdir():
        file.rename(path.parent / file.name)
    (path.parent / name).rmdir()


@kept
def genai_export(path: Path, precision: str) -> None:
    """SmolLM2 with ONNX Runtime's fused decoder operators."""
    # OpenVINO cannot load a quantised embedding table.
    extras = ["hf_token=false"] + ["shared_embeddings=false"] * (precision == "int4")
    options = ["-m", SMOLLM2, "-p", precision, "-e", "cpu", "-c", str(FOLDER / "checkpoints")]
    _run_module(
        "onnxruntime_genai.models.builder", *options, "-o", path.parent, "--extra_options", *extras
    )


@kept
def all_bits(path: Path, exporter: str) -> None:
    """SmolLM2 was trained in bfloat16. This gives each weight 16 more bits, at random."""
    source = genai_export("fp32") if exporter == "genai" else torch_export(exporter)
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and len(tensor.dims) == 2:
            bits = numpy_helper.to_array(tensor).view(np.uint32)
            if not (bits & 0xFFFF).any():
                # A function of the weight alone, so that every export gets the same.
                noise = (bits >> 16) * np.uint32(2654435761) >> 16
                tensor.raw_data = (bits | noise * (bits << 1 != 0)).tobytes()
    onnx.save(model, path, save_as_external_data=True, location="model.onnx.data")


@kept
def workload(path: Path, name: str) -> None:
    onnx.save(make_workloads.build(name, seed=0).model, path)


def router() -> np.ndarray:
    return _weights(0, EXPERTS, HIDDEN)


def _weights(seed: int, *shape: int) -> np.ndarray:
    values = np.random.default_rng(seed).standard_normal(shape, np.float32)
    return values / np.float32(shape[-1] ** 0.5)


def _in_nibbles(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    blocks = weights.reshape(*weights.shape[:2], -1, BLOCK)
    scales = np.abs(blocks).max(-1) / 7
    codes = (np.rint(blocks / scales[..., None]) + 8).astype(np.uint8).reshape(weights.shape)
    return codes[..., ::2] | codes[..., 1::2] << 4, scales


@kept
def expert_layer(path: Path, op: str) -> None:
    """One SwiGLU layer with its router, as MoE or as QMoE."""
    fc1, fc2 = _weights(1, EXPERTS, 2 * INNER, HIDDEN), _weights(2, EXPERTS, HIDDEN, INNER)
    weights = {"router": router(), "fc1": fc1, "fc2": fc2}
    inputs, form = ["fc1", "", "fc2"], {"swiglu_fusion": 1, "normalize_routing_weights": 1}
    if op == "QMoE":
        for name in ("fc1", "fc2"):
            weights[name], weights[f"{name}_scales"] = _in_nibbles(weights[name])
        inputs = ["fc1", "fc1_scales", "", "fc2", "fc2_scales"]
        form |= {"expert_weight_bits": 4, "block_size": BLOCK}
    layer = helper.make_node(
        op, ["x", "logits", *inputs], ["y"], domain="com.microsoft", activation_type="swiglu"
    )
    layer.attribute.extend(helper.make_attribute(*item) for item in (form | {"k": CHOSEN}).items())
    nodes = [
        helper.make_node("Flatten", ["x"], ["tokens"], axis=2),
        helper.make_node("Gemm", ["tokens", "router"], ["logits"], transB=1),
        layer,
    ]
    shape: list[str | int] = ["batch", "sequence", HIDDEN]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy")
    constants = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    graph = helper.make_graph(nodes, op, [x], [y], constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
