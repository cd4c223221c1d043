"""Requests for the exports that tools/export_families.py writes, made from their signatures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime as ort

Feed = dict[str, np.ndarray]

PAST = "past_key_values"
TOKENS = 48  # The vocabulary of the small models.


def reference(model: Path) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return ort.InferenceSession(model, options)


def _noise(rng: np.random.Generator, port: ort.NodeArg, shape: tuple[int, ...]) -> np.ndarray:
    dtype = np.float16 if port.type == "tensor(float16)" else np.float32
    return rng.standard_normal(shape, np.float32).astype(dtype)


def request(
    session: ort.InferenceSession, rng: np.random.Generator, batch: int, length: int, past: int
) -> Feed:
    """The first sequence is padded: on the left in a decoder, so that a query may see no key."""
    ports = {port.name: port for port in session.get_inputs()}
    if "pixel_values" in ports:
        sides = ports["pixel_values"].shape[2:]
        if not isinstance(sides[0], int):
            sides = (8 * length + 24, 8 * past + 32)
        return {"pixel_values": _noise(rng, ports["pixel_values"], (batch, 3, *sides))}

    is_decoder = any(name.startswith(PAST) for name in ports)
    mask = np.ones((batch, length + past * is_decoder), np.int64)
    padding = slice(None, 2) if is_decoder else slice(-2, None)
    mask[0, padding] = mask.shape[1] <= 2
    made: Feed = {
        "input_ids": rng.integers(2, TOKENS, (batch, length)),
        "attention_mask": mask,
        "position_ids": np.tile(np.arange(past, past + length), (batch, 1)),
        "token_type_ids": np.zeros((batch, length), np.int64),
    }
    for name, port in ports.items():
        if name.startswith(PAST):
            _, heads, _, size = port.shape
            made[name] = _noise(rng, port, (batch, heads, past, size))
    return {name: made[name] for name in ports}


def gear_for(session: ort.InferenceSession, feed: Feed) -> str:
    return ",".join(
        f"{port.name}[{axis}]={feed[port.name].shape[axis]}"
        for port in session.get_inputs()
        for axis, size in enumerate(port.shape)
        if not isinstance(size, int)
    )


def greedy_tokens(
    run: Callable[[Feed], list[np.ndarray]],
    session: ort.InferenceSession,
    prompt: list[int],
    count: int,
) -> list[int]:
    """Starts from an empty cache. `run` takes a request and returns the logits and the presents."""
    feed = request(session, np.random.default_rng(0), 1, len(prompt), 0)
    pasts = [name for name in feed if name.startswith(PAST)]
    tokens = list(prompt)
    start = 0
    for _ in range(count):
        feed["input_ids"] = np.array([tokens[start:]])
        feed["position_ids"] = np.arange(start, len(tokens))[None]
        feed["attention_mask"] = np.ones((1, len(tokens)), np.int64)
        logits, *presents = run(feed)
        feed.update(zip(pasts, presents, strict=True))
        start = len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(prompt) :]
