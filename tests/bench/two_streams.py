"""Times a model with two equal, independent branches on two streams and on one.

Every stream has one thread. The set-ups take short turns, after their outputs have been compared.
"""

import argparse
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.bench.against_onnxruntime import describe_machine, positive
from tests.bench.binding import Inputs, Runtime
from tests.bench.timing import Timing, interleave

WIDTH = 256
LAYERS = 12
ROW = "{:>5} {:<9} {:>15} {:>15} {:>6}"


def write_towers(path: Path) -> Path:
    """Two towers of MatMul, Tanh and LayerNormalization read x, and their results are added."""
    rng = np.random.default_rng(0)
    nodes, tops = [], []
    weights = {"scale": np.ones(WIDTH)}
    for tower in ("left", "right"):
        x = "x"
        for name in (f"{tower}_{layer}" for layer in range(LAYERS)):
            weights[f"{name}.weight"] = rng.standard_normal((WIDTH, WIDTH)) / WIDTH**0.5
            nodes += [
                helper.make_node("MatMul", [x, f"{name}.weight"], [f"{name}.product"]),
                helper.make_node("Tanh", [f"{name}.product"], [f"{name}.tanh"]),
                helper.make_node("LayerNormalization", [f"{name}.tanh", "scale"], [name]),
            ]
            x = name
        tops.append(x)
    x_port, y_port = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", WIDTH])
        for name in "xy"
    )
    graph = helper.make_graph(
        [*nodes, helper.make_node("Add", tops, ["y"])],
        "towers",
        [x_port],
        [y_port],
        [numpy_helper.from_array(each.astype(np.float32), name) for name, each in weights.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), path)
    return path


def measure(runtime: Runtime, model: Path, rows: int, path: str, rounds: int) -> list[Timing]:
    """Returns the timings of one stream and of two."""
    inputs = Inputs([np.random.default_rng(1).standard_normal((rows, WIDTH), np.float32)])
    gear = f"rows={rows if path == 'gear' else rows + 1}"
    options = {"gears": gear, "ge.compileHybridMode": "1", "threads": "1"}
    with ExitStack() as stack:
        graphs = {
            streams: stack.enter_context(runtime.load(model, options | {"streams": streams}))
            for streams in "12"
        }
        np.testing.assert_array_equal(graphs["2"].run(inputs), graphs["1"].run(inputs))
        if {graph.path for graph in graphs.values()} != {path}:
            raise RuntimeError(f"a run missed the path {path}")
        engines = {name: partial(graph.run, inputs) for name, graph in graphs.items()}
        return list(interleave(engines, rounds).values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.bench.two_streams", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", type=positive, default=[1, 16, 128], help="(default: 1 16 128)")
    add("--rounds", type=positive, default=9, help="turns for each set-up (default: 9)")
    add("--build", type=Path, default=Path("build"), help="the build folder (default: build)")
    arguments = parser.parse_args()

    runtime = Runtime(arguments.build.resolve() / "lib/libgearshift.so")
    print(describe_machine(runtime))
    print("Medians and interquartile ranges.\n")
    print(ROW.format("rows", "path", "one stream", "two streams", "gain"))
    with tempfile.TemporaryDirectory() as scratch:
        model = write_towers(Path(scratch) / "towers.onnx")
        for rows in arguments.rows:
            for path in ("gear", "dynamic"):
                one, two = measure(runtime, model, rows, path, arguments.rounds)
                cells = (f"{each.median * 1e3:.3f} ms {each.spread:4.0%}" for each in (one, two))
                print(ROW.format(rows, path, *cells, f"{one.median / two.median:.2f}"), flush=True)


if __name__ == "__main__":
    main()
