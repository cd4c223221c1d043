"""Times loading MiniLM with 8 gears and the fallback from the compile cache, against ONNX Runtime.

A load lasts from the model's path to a model that is ready to run. The engines take turns in this
process, with warm files. After each load comes a first run, whose result is checked.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

from gearshift import Session
from tests.bench.arguments import positive
from tests.bench.machine import describe_machine
from tests.bench.speed.contests import sentence
from tests.bench.timing import Samples, wait_until_idle
from tools import minilm

Load = Callable[[], AbstractContextManager[Callable[[], list[np.ndarray]]]]

SHAPES = [(batch, sequence) for batch in (1, 8) for sequence in (16, 32, 64, 128)]
PEER = "ONNX Runtime"
ROW = "{:<14} {:>15} {:>10} {:>15}"


def engines(model: Path, feed: dict[str, np.ndarray], threads: int, cache: Path) -> dict[str, Load]:
    @contextmanager
    def peer() -> Iterator[Callable[[], list[np.ndarray]]]:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        yield partial(session.run, None, feed)

    @contextmanager
    def ours(folder: Path | None, outcome: str) -> Iterator[Callable[[], list[np.ndarray]]]:
        gears = [{"batch_size": b, "sequence_length": s} for b, s in SHAPES]
        session = Session(model, gears=gears, threads=threads, cache=folder)
        yield partial(session.run, None, feed)
        if (found := session.statistics().cache) != outcome:
            raise RuntimeError(f"the cache's outcome was {found}, not {outcome}")

    with ours(cache, "miss"):
        pass
    return {
        PEER: peer,
        "no cache": partial(ours, None, "off"),
        "cache": partial(ours, cache, "hit"),
    }


def measure(loads: dict[str, Load], rounds: int) -> dict[str, tuple[Samples, Samples]]:
    """Returns the timings of each engine's load and of its first run."""
    with loads[PEER]() as run:
        expected = run()
    timings = {name: (Samples(), Samples()) for name in loads}
    order = list(loads)
    for _ in range(rounds):
        for name in order:
            del run  # Or the last engine's model would be freed in this one's time.
            wait_until_idle()
            start = time.perf_counter()
            with loads[name]() as run:
                loaded = time.perf_counter()
                outputs = run()
                timings[name][1].values.append(time.perf_counter() - loaded)
            timings[name][0].values.append(loaded - start)
            np.testing.assert_allclose(outputs, expected, rtol=1e-3, atol=1e-4, err_msg=name)
        order.append(order.pop(0))
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./dev python -m tests.bench.cached_load", description=__doc__
    )
    add = parser.add_argument
    add("--threads", nargs="+", type=positive, default=[1, 2], help="(default: 1 2)")
    add("--rounds", type=int, choices=range(2, 1001), default=15, metavar="N", help="(default: 15)")
    arguments = parser.parse_args()

    print(describe_machine())
    print("Medians and interquartile ranges. The first run is 1x16.")
    with tempfile.TemporaryDirectory() as scratch:
        feed = sentence(*SHAPES[0])
        for threads in arguments.threads:
            loads = engines(minilm.download(), feed, threads, Path(scratch))
            timings = measure(loads, arguments.rounds)
            print("\n" + ROW.format(f"{threads} thread(s)", "load", "load/peer", "first run"))
            for name, pair in timings.items():
                load, run = (f"{each.median * 1e3:.1f} ms {each.spread:4.0%}" for each in pair)
                share = pair[0].median / timings[PEER][0].median
                print(ROW.format(name, load, f"{share:.2f}", run), flush=True)


if __name__ == "__main__":
    main()
