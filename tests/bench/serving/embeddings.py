"""Against fastembed, in this process: texts of mixed lengths, which Gearshift gets over HTTP."""

import base64
import random
import shutil
import statistics
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from fastembed import TextEmbedding
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from tests.bench.serving import servers

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EXPORT = "Xenova/all-MiniLM-L6-v2"
TOKENIZER_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)
BATCH_SIZES = (1, 8, 32, 256)
TARGET = 2.0
SENTENCE = """A model runs each request on the gear that fits its shape, and the server counts those
which miss, while experts move between ranks as their load shifts through an unpredictable day."""

Rows = NDArray[np.float32]


def mixed_texts(count: int) -> list[str]:
    """From a query to a passage: 4 to 200 words, even in the logarithm."""
    draw, words = random.Random(1), SENTENCE.split()
    return [" ".join(draw.choices(words, k=round(4 * 50 ** draw.random()))) for _ in range(count)]


def open_peer(folder: str, threads: int) -> TextEmbedding:
    for name in TOKENIZER_FILES:
        shutil.copy(hf_hub_download(MODEL, name), folder)
    shutil.copy(hf_hub_download(EXPORT, "onnx/model.onnx"), Path(folder, "model.onnx"))
    return TextEmbedding(MODEL, threads=threads, specific_model_path=folder, cache_dir=folder)


def over_http(port: int, texts: list[str]) -> Rows:
    data = servers.post(port, "/v1/embeddings", {"input": texts, "encoding_format": "base64"})[
        "data"
    ]
    return np.stack([np.frombuffer(base64.b64decode(each["embedding"]), "<f4") for each in data])


def in_peer(peer: TextEmbedding, texts: list[str], batch_size: int) -> Rows:
    return np.stack(list(peer.embed(texts, batch_size=batch_size)))


def measure(arguments: Namespace) -> Iterator[tuple[str, bool]]:
    texts = mixed_texts(arguments.texts)
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.gearshift(MODEL, arguments.threads) as port,
    ):
        peer = open_peer(folder, arguments.threads)
        engines: dict[str, Callable[[], Rows]] = {"Gearshift": partial(over_http, port, texts)}
        engines |= {
            f"fastembed, batches of {n}": partial(in_peer, peer, texts, n) for n in BATCH_SIZES
        }
        np.testing.assert_allclose(
            over_http(port, texts[:8]), in_peer(peer, texts[:8], 8), atol=1e-4
        )
        rates: dict[str, list[float]] = {name: [] for name in engines}
        for _ in range(arguments.rounds):
            for name, embed in engines.items():
                time.sleep(0.5)  # The last one's threads stop spinning.
                start = time.perf_counter()
                embed()
                rates[name].append(len(texts) / (time.perf_counter() - start))
    medians = {name: statistics.median(each) for name, each in rates.items()}
    for name, rate in medians.items():
        yield f"{name}: {rate:.0f} texts/s", True
    ours = medians.pop("Gearshift")
    ratio, usual = ours / max(medians.values()), ours / list(medians.values())[-1]
    yield f"Over its best: {ratio:.2f}; over its default of 256: {usual:.2f}", ratio >= TARGET
