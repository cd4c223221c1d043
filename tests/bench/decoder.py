"""Checks and times a decoder against ONNX Runtime, with its cache copied and kept in place.

The model takes its pasts last, and gives its logits and then its presents, as the exports of torch
and of onnxruntime-genai do. Run it as: ./dev python -m tests.bench.decoder MODEL
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

from gearshift import KvCache, Session
from tests.bench.against_onnxruntime import describe_machine, positive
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

    def cache(self, length: int) -> list[np.ndarray]:
        shape = (1, self.heads, length, self.head_size)
        return [np.random.default_rng(0).standard_normal(shape, np.float32) for _ in self.pasts]

    def feed(self, tokens: list[int], past: int, cache: list[np.ndarray]) -> Feed:
        made = dict(zip(self.pasts, cache, strict=False)) | {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, past + len(tokens)), np.int64),
            "position_ids": np.arange(past, past + len(tokens))[None],
        }
        return {port.name: made[port.name] for port in self.ports if port.name in made}

    def step(self, session: Session, tokens: list[int], past: int, cache: KvCache) -> np.ndarray:
        cache.length = past
        return session.run(None, self.feed(tokens, past, []), kv_cache=cache)[0]

    def in_place(self, session: Session, tokens: list[int], past: int) -> Callable[[], np.ndarray]:
        cache = session.new_kv_cache(head_size=self.head_size)
        self.step(session, list(range(past + len(tokens))), 0, cache)
        return partial(self.step, session, tokens, past, cache)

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

    def compare_tokens(self, session: Session) -> float:
        """Generates greedily with both engines, and returns their logits' largest difference."""
        kept = session.new_kv_cache(head_size=self.head_size)
        cache, tokens, past, worst = self.cache(0), PROMPT, 0, 0.0
        for _ in range(GENERATED_TOKENS):
            ours = self.step(session, tokens, past, kept)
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
    arguments = parser.parse_args()
    print(describe_machine())
    decoder = Decoder(arguments.model, arguments.threads, arguments.head_size)
    shares_buffers = b"GroupQueryAttention" in arguments.model.read_bytes()
    copying = Session(arguments.model, threads=arguments.threads)
    keeping = Session(arguments.model, threads=arguments.threads, kv_cache_in_place=True)
    worst = decoder.compare_tokens(keeping)
    print(f"The same {GENERATED_TOKENS} tokens; logits differ by at most {worst:.1e}.")
    names = ("copied", "in place", "peer", "peer in place")
    print(ROW.format("new", "cached", *names, "ratio, copied", "ratio, in place"))
    for added, past in STEPS:
        tokens = list(range(added))
        feed = decoder.feed(tokens, past, decoder.cache(past))
        peer = partial(decoder.peer.run, None, feed)
        runs = (
            partial(copying.run, None, feed),
            decoder.in_place(keeping, tokens, past),
            peer,
            decoder.peer_in_place(tokens, past) if shares_buffers else peer,
        )
        timings = interleave(dict(zip(names, runs, strict=True)), arguments.rounds)
        ms = [timings[name].median * 1e3 for name in names]
        ratios = (f"{ms[2] / ms[0]:.2f}", f"{min(ms[2:]) / ms[1]:.2f}")
        print(ROW.format(added, past, *(f"{each:.1f} ms" for each in ms), *ratios), flush=True)


if __name__ == "__main__":
    main()
