"""Times a model with two equal, independent branches on two streams and on one.

Every stream has one thread. The set-ups take short turns, after their outputs have been compared.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from gearshift import Session
from tests.bench.arguments import positive
from tests.bench.machine import describe_machine
from tests.bench.timing import Samples, interleave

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


def measure(model: Path, rows: int, path: str, rounds: int) -> list[Samples]:
    """Returns the timings of one stream and of two."""
    feed = {"x": np.random.default_rng(1).standard_normal((rows, WIDTH), np.float32)}
    gear = {"rows": rows if path == "gear" else rows + 1}
    sessions = {n: Session(model, gears=[gear], threads=1, streams=n) for n in (1, 2)}
    engines = {str(n): partial(session.run, None, feed) for n, session in sessions.items()}
    np.testing.assert_array_equal(engines["2"](), engines["1"]())
    if any(each.statistics().dynamic_runs != (path == "dynamic") for each in sessions.values()):
        raise RuntimeError(f"a run missed the path {path}")
    return list(interleave(engines, rounds).values())


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev python -m tests.bench.two_streams", description=__doc__
    )
    add = parser.add_argument
    add("--rows", nargs="+", type=positive, default=[1, 16, 128], help="(default: 1 16 128)")
    add("--rounds", type=positive, default=9, help="turns for each set-up (default: 9)")
    arguments = parser.parse_args()

    print(describe_machine())
    print("Medians and interquartile ranges.\n")
    print(ROW.format("rows", "path", "one stream", "two streams", "gain"))
    with tempfile.TemporaryDirectory() as scratch:
        model = write_towers(Path(scratch) / "towers.onnx")
        for rows in arguments.rows:
            for path in ("gear", "dynamic"):
                one, two = measure(model, rows, path, arguments.rounds)
                cells = (f"{each.median * 1e3:.3f} ms {each.spread:4.0%}" for each in (one, two))
                print(ROW.format(rows, path, *cells, f"{one.median / two.median:.2f}"), flush=True)


if __name__ == "__main__":
    main()
