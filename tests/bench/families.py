"""Times the full-size exports of tools/export_families.py against ONNX Runtime, in turns.

Run it as: ./dev python -m tests.bench.families out/families/*/model.onnx
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

from gearshift import Session
from tests.bench.against_onnxruntime import describe_machine, positive
from tests.bench.family_requests import gear_for, request
from tests.bench.timing import interleave

# Batch, new tokens and cached tokens. For ResNet they make an image of 224 x 224.
ENCODING = [(1, 128, 0)]
DECODING = [(1, 128, 0), (1, 1, 128)]
IMAGE = [(1, 25, 24)]
SHAPES = {"gpt2": DECODING, "llama": DECODING, "resnet": IMAGE, "vit": IMAGE}
ROW = "{:<22} {:<18} {:>12} {:>10} {:>14}"


def measure(model: Path, threads: int, rounds: int) -> None:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    peer = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    shapes = SHAPES.get(model.parent.name.split("-")[0], ENCODING)
    feeds = [request(peer, np.random.default_rng(0), *shape) for shape in shapes]
    gears = [gear_for(peer, feed) for feed in feeds]
    ours = {
        "gear": Session(model, threads=threads, gears=gears, fallback=False),
        "fallback": Session(model, threads=threads),
    }
    for feed in feeds:
        runs = {name: partial(each.run, None, feed) for name, each in ours.items()}
        timings = interleave(runs | {"peer": partial(peer.run, None, feed)}, rounds)
        seconds = timings["peer"].median
        ratios = (f"{seconds / timings[name].median:.2f}" for name in ours)
        size = "x".join(map(str, next(iter(feed.values())).shape))
        print(ROW.format(model.parent.name, size, f"{seconds * 1e3:.1f} ms", *ratios), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--rounds", type=positive, default=7)
    arguments = parser.parse_args()
    print(describe_machine())
    print(ROW.format("export", "first input", "peer", "peer/gear", "peer/fallback"))
    for model in arguments.models:
        measure(model, arguments.threads, arguments.rounds)


if __name__ == "__main__":
    main()
