"""Times Gearshift, on a gear and on the fallback, against the fastest set-up of ONNX Runtime.

Both run in this process, in float32, on the same inputs and number of threads. They take short
turns, after their outputs have been compared.
"""

import argparse
import os
import platform
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

from gearshift import Session, __version__
from tests.bench import workloads
from tests.bench.timing import Timing, interleave
from tests.bench.workloads import Shape, Workload

Engines = dict[str, Callable[[], list[np.ndarray]]]

SHAPES = {"minilm": [(1, 16), (1, 128), (8, 128)], "moe": [(1, 1), (1, 16), (1, 128)]}
ROW = "{:<8} {:>6} {:>7}  {:>17} {:>17}  {:>17} {:<12}  {:>9} {:>13}"


def peers(workload: Workload, shape: Shape, threads: int, feed: dict[str, np.ndarray]) -> Engines:
    """ONNX Runtime with all its optimisations: on each model, with open and with fixed sizes."""

    def start(model: Path, fixed: bool) -> Callable[[], list[np.ndarray]]:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        if fixed:
            for symbol, size in zip(workload.symbols, shape, strict=True):
                options.add_free_dimension_override_by_name(symbol, size)
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return partial(session.run, None, feed)

    engines = {"plain": start(workload.model, False), "fixed": start(workload.model, True)}
    if workload.fused_model:
        engines["fused"] = start(workload.fused_model, False)
        engines["fused, fixed"] = start(workload.fused_model, True)
    return engines


def measure(workload: Workload, shape: Shape, threads: int, rounds: int) -> dict[str, Timing]:
    def start(sizes: Shape) -> Session:
        gear = dict(zip(workload.symbols, sizes, strict=True))
        return Session(workload.model, gears=[gear], threads=threads)

    feed = workload.make_inputs(shape)
    hit, missed = start(shape), start((shape[0], shape[1] + 1))
    engines = peers(workload, shape, threads, feed)
    engines["gear"] = partial(hit.run, None, feed)
    engines["fallback"] = partial(missed.run, None, feed)
    expected = engines["plain"]()
    for name, run in engines.items():
        np.testing.assert_allclose(run(), expected, rtol=1e-3, atol=1e-4, err_msg=name)
    if (hit.statistics().dynamic_runs, missed.statistics().dynamic_runs) != (0, 1):
        raise RuntimeError("a run took the wrong path")
    return interleave(engines, rounds)


def format_row(workload: Workload, shape: Shape, threads: int, timings: dict[str, Timing]) -> str:
    def cell(timing: Timing) -> str:
        median = f"{timing.median * 1e3:.2f} ms"
        if workload.kernels:
            median = f"{timing.median * 1e9 / workload.kernels:.1f} ns"
        return f"{median} {timing.spread:4.0%}"

    ours = timings["gear"], timings["fallback"]
    best = min(timings.keys() - {"gear", "fallback"}, key=lambda name: timings[name].median)
    ratios = (f"{timings[best].median / timing.median:.2f}" for timing in ours)
    size = "x".join(map(str, shape))
    cells = map(cell, (*ours, timings[best]))
    return ROW.format(workload.name, size, threads, *cells, best, *ratios)


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    vectors = [name for name in ("avx2", "avx512f") if name in facts.get("flags", "").split()]
    return (
        f"{facts.get('model name', 'Unnamed CPU')} ({', '.join([platform.machine(), *vectors])}), "
        f"{len(os.sched_getaffinity(0))} CPUs, load average {os.getloadavg()[0]:.1f}\n"
        f"Gearshift {__version__}, ONNX Runtime {ort.__version__}, "
        f"Python {platform.python_version()}"
    )


def parse_shape(text: str) -> Shape:
    batch, sequence = map(positive, text.split("x"))
    return batch, sequence


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("--model", nargs="+", choices=[*SHAPES, "chain"], default=["minilm", "chain"])
    add(
        "--shape",
        nargs="+",
        type=parse_shape,
        help="batch x sequence (default: 1x16 1x128 8x128 for minilm, 1x1 1x16 1x128 for moe)",
    )
    add(
        "--threads",
        nargs="+",
        type=positive,
        default=[1, 2],
        help="for minilm and moe (default: 1 2)",
    )
    add(
        "--rounds",
        type=int,
        choices=range(2, 1001),
        default=7,
        metavar="N",
        help="turns for each engine in each row (default: 7)",
    )
    return parser.parse_args()


def rows(arguments: argparse.Namespace, scratch: Path) -> Iterator[tuple[Workload, Shape, int]]:
    for name, make in (("minilm", workloads.make_minilm), ("moe", workloads.make_moe)):
        if name in arguments.model:
            workload, shapes = make(scratch), arguments.shape or SHAPES[name]
            yield from ((workload, s, t) for t in arguments.threads for s in shapes)
    if "chain" in arguments.model:
        yield workloads.make_chain(scratch), (1, 1), 1


def main() -> None:
    arguments = parse_arguments()
    print(describe_machine())
    print(
        "Medians (per kernel for the chain) and interquartile ranges. Above 1, Gearshift leads.\n"
    )
    headings = ("gear", "fallback", "fastest peer", "set-up", "peer/gear", "peer/fallback")
    print(ROW.format("model", "shape", "threads", *headings))
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(arguments, Path(scratch)):
            print(format_row(*row, measure(*row, arguments.rounds)), flush=True)


if __name__ == "__main__":
    main()
