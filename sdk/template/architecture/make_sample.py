"""Writes sample/: a small random checkpoint, a request, and the logits that transformers gives.

Put your own model in place of OLMo 2, and run it again. It needs torch and transformers.
"""

import json
from pathlib import Path

import numpy as np
import torch
import transformers

torch.manual_seed(0)
config = transformers.Olmo2Config(
    vocab_size=23,
    hidden_size=12,
    intermediate_size=17,
    num_hidden_layers=2,
    num_attention_heads=2,
    num_key_value_heads=1,
    eos_token_id=2,
)
model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
for weights in model.parameters():
    weights.normal_(mean=weights.ndim == 1, std=0.3)  # Norms too, so that a wrong one shows.

sample = Path(__file__).parent / "sample"
model.save_pretrained(sample)
(sample / "generation_config.json").unlink()
settings = json.loads((sample / "config.json").read_text()) | {"model_type": "late_norms"}
(sample / "config.json").write_text(json.dumps(settings, indent=2) + "\n")

ids = [5, 19, 3, 8, 22, 11]
every = range(len(ids))
request = {
    "ids": ids,
    "positions": every,
    "sequences": [0] * len(ids),
    "page_tables": [[0]],
    "picks": every,
    "whole": every,
}
for folder in ("request", "expected"):
    (sample / folder).mkdir(exist_ok=True)
for name, values in request.items():
    np.save(sample / f"request/{name}.npy", np.array(values, np.int32))
np.save(sample / "expected/output_3.npy", model(torch.tensor([ids])).logits[0].numpy())
