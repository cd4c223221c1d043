"""Resident memory over many runs of an encoder with random shapes, and after a trim.

./dev python -m tests.bench.resident_memory MODEL.onnx --runs 10000
"""

import argparse
import json
import mmap
from pathlib import Path

import numpy as np

from gearshift import Session

VOCABULARY = 100  # Ids that any encoder knows.


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def measure(session: Session, runs: int, largest: tuple[int, int]) -> dict[str, int]:
    rng = np.random.default_rng(0)
    names = [port.name for port in session.get_inputs()]

    def run(shape: tuple[int, int]) -> int:
        ids = rng.integers(0, VOCABULARY, shape)
        session.run(
            None, dict(zip(names, (ids, np.ones_like(ids), np.zeros_like(ids)), strict=True))
        )
        return resident_bytes()

    levels = {"after_smallest": run((1, 1)), "after_largest": run(largest), "highest": 0}
    for _ in range(runs):
        batch, sequence = (int(rng.integers(1, size, endpoint=True)) for size in largest)
        levels["highest"] = max(levels["highest"], run((batch, sequence)))
    session.trim()
    return levels | {"after_trim": resident_bytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--runs", type=int, default=10000)
    parser.add_argument("--batch", type=int, default=8, help="the largest")
    parser.add_argument("--sequence", type=int, default=128, help="the longest")
    parser.add_argument("--streams", type=int, default=1)
    given = parser.parse_args()
    session = Session(given.model, threads=1, streams=given.streams)
    print(json.dumps(measure(session, given.runs, (given.batch, given.sequence))))


if __name__ == "__main__":
    main()
