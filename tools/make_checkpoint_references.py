"""Stores what transformers and sentence-transformers give for the tests' small checkpoints.

It needs both, and torch: python -m tools.make_checkpoint_references
"""

import importlib
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/e2e"))
small: Any = importlib.import_module("small_checkpoints")


def decoder_result(folder: Path) -> Any:
    """For each token, some of its logits, and then the log of the sum of all their exponentials."""
    model, loading = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        output_loading_info=True,
    )
    missing = [key for key in loading["missing_keys"] if "vision" not in key and "mm_" not in key]
    assert not missing, missing
    assert not loading["unexpected_keys"], loading
    logits = model(torch.tensor(small.PROMPT[None]).long()).logits[0]
    return torch.cat([logits[:, small.COLUMNS], logits.logsumexp(1, keepdim=True)], 1).numpy()


def encoder_result(name: str, folder: Path) -> Any:
    feed = small.encoder_feed(name)
    reranks = small.config_of(name)["architectures"][0].endswith("Classification")
    model: Any = (CrossEncoder if reranks else SentenceTransformer)(str(folder), device="cpu")
    model.eval()
    rows = []
    for tokens in np.split(np.arange(len(small.PROMPT)), small.STARTS[1:-1]):
        ids, types = (torch.tensor(feed[key][None, tokens]).long() for key in ("ids", "types"))
        inputs = {"input_ids": ids, "token_type_ids": types, "attention_mask": torch.ones_like(ids)}
        if reranks:
            rows.append(model.activation_fn(model.model(**inputs).logits))
        else:
            rows.append(model(inputs)["sentence_embedding"])
    return torch.cat(rows).numpy()


def main() -> None:
    results = {}
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        for name in small.DECODERS:
            results[name] = decoder_result(small.write(name, Path(scratch, name)))
            if "num_experts_per_tok" in small.config_of(name):
                fused = decoder_result(small.write(name, Path(scratch, "fused"), fused=True))
                np.testing.assert_allclose(fused, results[name], atol=1e-5)
        for name in small.ENCODERS:
            results[name] = encoder_result(name, small.write(name, Path(scratch, name)))
    np.savez(small.REFERENCES, **results)


if __name__ == "__main__":
    main()
