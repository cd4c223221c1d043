"""Checks and times a decoder against ONNX Runtime, with its cache copied and kept in place.

The model takes its pasts last, and gives its logits and then its presents, as the exports of torch
and of onnxruntime-genai do. Run it as: .venv/bin/python -m tests.bench.decoder MODEL
"""

import argparse
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

from tests.bench.against_onnxruntime import describe_machine, positive
from tests.bench.binding import Array, Graph, Inputs, Runtime
from tests.bench.family_requests import PAST, Feed
from tests.bench.timing import interleave

STEPS = [(1, 128), (1, 1024), (32, 0), (128, 0)]  # New tokens, and cached ones.
PROMPT = [1, 504, 3575, 282, 4649, 314]
GENERATED_TOKENS = 64
ROW = "{:>4} {:>7} {:>10} {:>10} {:>10} {:>14} {:>13} {:>15}"


class Decoder:
    def __init__(self, model: Path, threads: int, head_size: int) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        self.peer = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.ports = self.peer.get_inputs()
        self.pasts = [port.name for port in self.ports if port.name.startswith(PAST)]
        self.heads, self.head_size = self.ports[-1].shape[1], head_size

    def cache(self, length: int) -> list[Array]:
        shape = (1, self.heads, length, self.head_size)
        return [np.random.default_rng(0).standard_normal(shape, np.float32) for _ in self.pasts]

    def feed(self, tokens: list[int], past: int, cache: list[Array]) -> Feed:
        made = dict(zip(self.pasts, cache, strict=True)) | {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, past + len(tokens)), np.int64),
            "position_ids": np.arange(past, past + len(tokens))[None],
        }
        return {port.name: made[port.name] for port in self.ports}

    def in_place(
        self, graph: Graph, tokens: list[int], past: int, buffers: list[Array]
    ) -> Callable[[], list[Array]]:
        shape = (1, self.heads, past, self.head_size)
        cache = [buffer.ravel()[: math.prod(shape)].reshape(shape) for buffer in buffers]
        inputs = Inputs(list(self.feed(tokens, past, cache).values()))
        return partial(graph.run, inputs, dict(enumerate(buffers, 1)))

    def peer_in_place(self, tokens: list[int], past: int) -> Callable[[], object]:
        """Only GroupQueryAttention can do this, with buffers of full capacity."""
        binding = self.peer.io_binding()
        feed = self.feed(tokens, past, self.cache(past + len(tokens)))
        values = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in feed.items()}
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        logits, *presents = self.peer.get_outputs()
        binding.bind_output(logits.name)
        for present, name in zip(presents, self.pasts, strict=True):
            binding.bind_ortvalue_output(present.name, values[name])
        return lambda: (self.peer.run_with_iobinding(binding), feed)  # It keeps the arrays alive.

    def compare_tokens(self, graph: Graph) -> float:
        """Generates greedily with both engines, and returns their logits' largest difference."""
        buffers = self.cache(len(PROMPT) + GENERATED_TOKENS)
        cache, tokens, past, worst = self.cache(0), PROMPT, 0, 0.0
        for _ in range(GENERATED_TOKENS):
            ours = self.in_place(graph, tokens, past, buffers)()[0]
            theirs, *cache = self.peer.run(None, self.feed(tokens, past, cache))
            if ours[0, -1].argmax() != theirs[0, -1].argmax():
                raise SystemExit(f"the engines choose different tokens after {past + len(tokens)}")
            worst = max(worst, float(np.abs(ours - theirs).max()))
            tokens, past = [int(theirs[0, -1].argmax())], past + len(tokens)
        return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--head-size", type=positive, default=64)
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--rounds", type=positive, default=7)
    parser.add_argument("--build", type=Path, default=Path("build"))
    arguments = parser.parse_args()
    runtime = Runtime(arguments.build.resolve() / "lib/libgearshift.so")
    print(describe_machine(runtime))
    decoder = Decoder(arguments.model, arguments.threads, arguments.head_size)
    shares_buffers = b"GroupQueryAttention" in arguments.model.read_bytes()
    options = {"threads": str(arguments.threads)}
    with (
        runtime.load(arguments.model, options) as copying,
        runtime.load(arguments.model, options | {"kv_cache_in_place": "1"}) as keeping,
    ):
        worst = decoder.compare_tokens(keeping)
        print(f"The same {GENERATED_TOKENS} tokens; logits differ by at most {worst:.1e}.")
        names = ("copied", "in place", "peer", "peer in place")
        print(ROW.format("new", "cached", *names, "ratio, copied", "ratio, in place"))
        for added, past in STEPS:
            tokens = list(range(added))
            feed = decoder.feed(tokens, past, decoder.cache(past))
            peer = partial(decoder.peer.run, None, feed)
            runs = (
                partial(copying.run, Inputs(list(feed.values()))),
                decoder.in_place(keeping, tokens, past, decoder.cache(past + added)),
                peer,
                decoder.peer_in_place(tokens, past) if shares_buffers else peer,
            )
            timings = interleave(dict(zip(names, runs, strict=True)), arguments.rounds)
            ms = [timings[name].median * 1e3 for name in names]
            ratios = (f"{ms[2] / ms[0]:.2f}", f"{min(ms[2:]) / ms[1]:.2f}")
            print(ROW.format(added, past, *(f"{each:.1f} ms" for each in ms), *ratios), flush=True)


if __name__ == "__main__":
    main()
