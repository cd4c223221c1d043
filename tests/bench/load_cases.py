"""Expert loads for today and tomorrow, as arrays that end in [layer, expert]."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rng = np.random.Generator

DEEPSEEK_WORKLOADS = (
    "decode-in1000out1000",
    "decode-in2000out100",
    "prefill-in1024",
    "prefill-in4096",
)


def as_shares(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def deepseek_workloads(shared_data: Path) -> Array:
    files = (
        shared_data / f"expert-load/matrices/deepseek-{name}.csv" for name in DEEPSEEK_WORKLOADS
    )
    return as_shares(np.array([np.loadtxt(file, delimiter=",") for file in files]))


def made_up_topics(rng: Rng, topics: int, layers: int, experts: int = 256) -> Array:
    """They agree on part of what is hot."""
    return as_shares(drifted(rng, rng.lognormal(0, 0.6, (layers, experts)), 0.4, topics))


def counted(rng: Rng, weights: Array, choices: int = 1_000_000) -> Array:
    return rng.multinomial(choices, as_shares(weights))


def drifted(rng: Rng, weights: Array, spread: float, *windows: int) -> Array:
    return np.asarray(weights * rng.lognormal(0, spread, (*windows, *weights.shape)))


def changing_mix(rng: Rng, topics: Array, windows: int) -> Array:
    mixes = np.tensordot(rng.dirichlet([0.5] * len(topics), windows), topics, axes=1)
    return counted(rng, drifted(rng, mixes, 0.05))
