"""Requests to SmolLM2-135M, and the set-ups that keep its cache in place."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime as ort

from gearshift import KvCache, Session
from tests.bench.speed.engines import GEARSHIFT, ONNX_RUNTIME, Feed, Run, SetUp, onnxruntime_session
from tests.bench.speed.limits import Work

LAYERS, HIDDEN, INNER, KV_HEADS, HEAD_SIZE, VOCABULARY = 30, 576, 1536, 3, 64, 49152
KV_SIZE = 2 * KV_HEADS * HEAD_SIZE
WEIGHTS = HIDDEN * (LAYERS * (2 * HIDDEN + KV_SIZE + 3 * INNER) + VOCABULARY)
PASTS = [f"past_key_values.{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
PRESENTS = [name.replace("past_key_values", "present") for name in PASTS]
TOKENS = np.random.default_rng(0).integers(100, VOCABULARY, (1, 2048))


def work(new: int, cached: int, weight_bytes: float) -> Work:
    attention = LAYERS * 2 * HIDDEN * (cached + new / 2)
    return Work(
        2 * new * (WEIGHTS + attention), WEIGHTS * weight_bytes + 4 * LAYERS * KV_SIZE * cached
    )


def tokens(new: int, cached: int) -> Feed:
    return {
        "input_ids": TOKENS[:, cached : cached + new],
        "attention_mask": np.ones((1, cached + new), np.int64),
    }


def empty_cache() -> list[np.ndarray]:
    return [np.zeros((1, KV_HEADS, 0, HEAD_SIZE), np.float32) for _ in PASTS]


def request(model: Path, new: int, cached: int) -> Feed:
    """Its cache is what ONNX Runtime computes for the tokens before."""
    cache = empty_cache()
    if cached:
        prompt = tokens(cached, 0) | dict(zip(PASTS, cache, strict=True))
        cache = onnxruntime_session(model, threads=0).run(PRESENTS, prompt)
    positions = {"position_ids": np.arange(cached, cached + new)[None]}
    return tokens(new, cached) | positions | dict(zip(PASTS, cache, strict=True))


def _lengths(feed: Feed) -> tuple[int, int]:
    new = feed["input_ids"].shape[1]
    return new, feed["attention_mask"].shape[1] - new


def _prepared(prepare: Callable[[Feed], Callable[[], np.ndarray]]) -> Run:
    """Filling a cache is no part of a step, so it is done once for each request."""
    steps: dict[int, Callable[[], np.ndarray]] = {}

    def run(feed: Feed) -> np.ndarray:
        if id(feed) not in steps:
            steps[id(feed)] = prepare(feed)
        return steps[id(feed)]()

    return run


def in_place_on_gearshift(model: Path) -> SetUp:
    def start(threads: int) -> Run:
        session = Session(model, threads=threads, kv_cache_in_place=True)

        def step(cache: KvCache, feed: Feed, cached: int) -> np.ndarray:
            cache.length = cached
            return session.run(None, feed, kv_cache=cache)[0]

        def prepare(feed: Feed) -> Callable[[], np.ndarray]:
            new, cached = _lengths(feed)
            cache, given = session.new_kv_cache(head_size=HEAD_SIZE), tokens(new, cached)
            if cached:
                step(cache, tokens(cached, 0), 0)
            return lambda: step(cache, given, cached)

        return _prepared(prepare)

    return SetUp(GEARSHIFT, "fallback, cache in place", start)


def in_place_on_onnxruntime(model: Path) -> SetUp:
    """GroupQueryAttention takes one buffer as past and present, as onnxruntime-genai gives it."""

    def start(threads: int) -> Run:
        session = onnxruntime_session(model, threads)

        def prepare(feed: Feed) -> Callable[[], np.ndarray]:
            new, cached = _lengths(feed)
            room = [(0, 0), (0, 0), (0, new), (0, 0)]
            arrays = tokens(new, cached) | {name: np.pad(feed[name], room) for name in PASTS}
            arrays["logits"] = np.empty((1, new, VOCABULARY), np.float32)
            values = {name: ort.OrtValue.ortvalue_from_numpy(x) for name, x in arrays.items()}
            binding = session.io_binding()
            for port in session.get_inputs():
                binding.bind_ortvalue_input(port.name, values[port.name])
            for output, name in zip(["logits", *PRESENTS], ["logits", *PASTS], strict=True):
                binding.bind_ortvalue_output(output, values[name])

            def step() -> np.ndarray:
                session.run_with_iobinding(binding)
                return arrays["logits"]

            return step

        return _prepared(prepare)

    return SetUp(ONNX_RUNTIME, "fused, cache in place", start)
