"""Resident memory over many runs of an encoder with random shapes, and after a trim.

python -m tests.bench.resident_memory build/lib/libgearshift.so MODEL.onnx --runs 10000
"""

import argparse
import json
import mmap
from pathlib import Path

import numpy as np

from tests.bench.binding import Graph, Inputs, Runtime

VOCABULARY = 100  # Ids that any encoder knows.


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def measure(graph: Graph, runs: int, largest: tuple[int, int]) -> dict[str, int]:
    rng = np.random.default_rng(0)

    def run(shape: tuple[int, int]) -> int:
        ids = rng.integers(0, VOCABULARY, shape)
        graph.run(Inputs([ids, np.ones_like(ids), np.zeros_like(ids)]))
        return resident_bytes()

    levels = {"after_smallest": run((1, 1)), "after_largest": run(largest), "highest": 0}
    for _ in range(runs):
        batch, sequence = (int(rng.integers(1, size, endpoint=True)) for size in largest)
        levels["highest"] = max(levels["highest"], run((batch, sequence)))
    graph.trim()
    return levels | {"after_trim": resident_bytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--runs", type=int, default=10000)
    parser.add_argument("--batch", type=int, default=8, help="the largest")
    parser.add_argument("--sequence", type=int, default=128, help="the longest")
    parser.add_argument("--streams", default="1")
    given = parser.parse_args()
    options = {"streams": given.streams, "threads": "1"}
    with Runtime(given.library).load(given.model, options) as graph:
        print(json.dumps(measure(graph, given.runs, (given.batch, given.sequence))))


if __name__ == "__main__":
    main()
