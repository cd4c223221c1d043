"""Writes the dump that configs/hotspot.yaml reads. Its layout is MindIE's; its numbers are made up.

Run it as: .venv/bin/python -m tools.make_expert_dump
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FOLDER = Path(__file__).resolve().parents[1] / "configs" / "made-up-dump"
SEED = 1
MOE_LAYERS, EXPERTS, RANKS, TOP_K = 24, 64, 8, 6
PASSES_PER_SNAPSHOT = 8

# Each stage's snapshots, and its tokens in one pass.
STAGES = {"prefill": (3, 2048), "decode": (8, 256)}


def windows(
    rng: np.random.Generator, appeal: NDArray[np.float64], count: int, tokens: int
) -> Iterator[NDArray[np.int64]]:
    """Yields each window's load. Between windows, the experts' appeal takes a random step."""
    for _ in range(count):
        weights = np.exp(appeal)
        shares = weights / weights.sum(axis=1, keepdims=True)
        # A token chooses an expert at most once.
        shares = np.minimum(shares, 0.8 / TOP_K)
        shares /= shares.sum(axis=1, keepdims=True)
        yield rng.multinomial(tokens * PASSES_PER_SNAPSHOT * TOP_K, shares)
        appeal = appeal + rng.normal(0, 0.12, appeal.shape)


def write_dump(folder: Path) -> None:
    rng = np.random.default_rng(SEED)
    # Deeper layers specialise more, and both stages share most of their favourites.
    spread = np.linspace(0.45, 0.85, MOE_LAYERS)[:, np.newaxis]
    common = spread * rng.normal(size=(MOE_LAYERS, EXPERTS))
    config = {
        "note": "made up by tools/make_expert_dump.py; no model produced these numbers",
        "num_moe_layers": MOE_LAYERS,
        "collection_Interval": PASSES_PER_SNAPSHOT,
        "num_of_experts": EXPERTS,
        "num_of_selected_experts": [TOP_K],
    }
    for stage, (count, tokens) in STAGES.items():
        (folder / stage).mkdir(parents=True, exist_ok=True)
        (folder / stage / "model_gen_config.json").write_text(json.dumps(config, indent=2) + "\n")
        appeal = common + rng.normal(0, 0.3, common.shape)
        snapshots = np.cumsum(list(windows(rng, appeal, count, tokens)), axis=0)
        for rank, columns in enumerate(np.hsplit(snapshots.reshape(-1, EXPERTS), RANKS)):
            np.savetxt(folder / stage / f"{stage}_{rank}.csv", columns, fmt="%d", delimiter=",")


if __name__ == "__main__":
    write_dump(FOLDER)
