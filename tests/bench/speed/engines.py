"""Starts each engine on a model, with its best settings for float32."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from gearshift import Session

Feed = dict[str, np.ndarray]
Run = Callable[[Feed], np.ndarray]  # Gives the first output.

GEARSHIFT, ONNX_RUNTIME, OPENVINO = "Gearshift", "ONNX Runtime", "OpenVINO"


@dataclass(frozen=True)
class SetUp:
    engine: str
    settings: str
    start: Callable[[int], Run]  # Takes the number of threads.

    def __str__(self) -> str:
        return f"{self.engine} ({self.settings})"


@cache
def openvino() -> Any:
    # Importing its model converter would report this run to the makers.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def peer_versions() -> str:
    return f"{ONNX_RUNTIME} {ort.__version__}, {OPENVINO} {openvino().__version__.split('-')[0]}"


def _open_sizes(model: Path, feed: Feed) -> dict[str, int]:
    return {
        size.dim_param: feed[port.name].shape[axis]
        for port in onnx.load(model, load_external_data=False).graph.input
        for axis, size in enumerate(port.type.tensor_type.shape.dim)
        if size.dim_param
    }


def _describe(variant: str, fixed: Feed | None) -> str:
    return ", ".join(filter(None, [variant, "fixed sizes" if fixed else "open sizes"]))


def onnxruntime_session(
    model: Path, threads: int, sizes: dict[str, int] | None = None
) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    for symbol, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(symbol, size)
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _taking(names: Sequence[str], run: Run) -> Run:
    """Exports of one model differ in their inputs, so a feed may hold more than one needs."""
    return lambda feed: run(feed if len(feed) == len(names) else {n: feed[n] for n in names})


def on_onnxruntime(model: Path, variant: str = "", fixed: Feed | None = None) -> SetUp:
    sizes = fixed and _open_sizes(model, fixed)

    def start(threads: int) -> Run:
        session = onnxruntime_session(model, threads, sizes or None)
        names = [port.name for port in session.get_inputs()]
        return _taking(names, lambda feed: session.run(None, feed)[0])

    return SetUp(ONNX_RUNTIME, _describe(variant, fixed), start)


def on_openvino(model: Path, variant: str = "", fixed: Feed | None = None) -> SetUp:
    def start(threads: int) -> Run:
        core = openvino().Core()
        graph = core.read_model(model)
        names = [port.any_name for port in graph.inputs]
        if fixed:
            graph.reshape({name: fixed[name].shape for name in names})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "f32",
            "KV_CACHE_PRECISION": "f32",
        }
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        return _taking(
            names, lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)[0]
        )

    return SetUp(OPENVINO, _describe(variant, fixed), start)


def on_gearshift(model: Path, gear: Feed | None = None) -> SetUp:
    """On a gear for that request's shapes, with no fallback; otherwise with no gears."""
    gears = [_open_sizes(model, gear)] if gear else []

    def start(threads: int) -> Run:
        session = Session(model, gears=gears, fallback=not gear, threads=threads)
        return lambda feed: session.run(None, feed)[0]

    return SetUp(GEARSHIFT, "gear" if gear else "fallback", start)


def on_peers(model: Path, fixed: Feed | None, variant: str = "") -> list[SetUp]:
    """Both peers with open sizes and, if a request is given, with its sizes fixed."""
    choices = [None, fixed] if fixed else [None]
    return [on(model, variant, each) for on in (on_onnxruntime, on_openvino) for each in choices]
