"""Tokenises the sentences that configs/minilm.yaml runs, with MiniLM's own tokenizer.

Run it as: .venv/bin/python -m tools.make_minilm_requests
"""

from pathlib import Path

import numpy as np
from tokenizers import Padding, Tokenizer

from tools import minilm

FOLDER = Path(__file__).resolve().parents[1] / "configs" / "minilm-requests"

# Each request's sentences, and the length to pad them to; None is that of the longest.
REQUESTS: dict[str, tuple[list[str], int | None]] = {
    "question": (["Which gear should I use on a steep hill?"], 16),
    "passages": (
        [
            "Shift down before the climb begins, so that the engine keeps its speed.",
            "A low gear multiplies torque, at the price of more revolutions per metre.",
            "Sourdough rises slowly in a cold kitchen.",
            "The night ferry leaves at 23:40 and reaches Tromsø shortly after breakfast.",
        ],
        32,
    ),
    "unpadded": (
        [
            "Nobody compiled a gear for a request of this size, so it takes the dynamic graph.",
            "The embeddings come out the same.",
            "Only the time differs.",
        ],
        None,
    ),
}


def main() -> None:
    tokenizer = Tokenizer.from_file(str(minilm.download("tokenizer.json"))).compile()
    for request, (sentences, length) in REQUESTS.items():
        encodings = tokenizer.encode_batch(sentences, padding=Padding(length=length))
        inputs = {
            "input_ids": [encoding.ids for encoding in encodings],
            "attention_mask": [encoding.attention_mask for encoding in encodings],
            "token_type_ids": [encoding.type_ids for encoding in encodings],
        }
        (FOLDER / request).mkdir(parents=True, exist_ok=True)
        for name, rows in inputs.items():
            np.save(FOLDER / request / f"{name}.npy", np.array(rows, np.int64))


if __name__ == "__main__":
    main()
