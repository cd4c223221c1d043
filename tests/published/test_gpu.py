"""Published checkpoints on each GPU backend that has a device, against the CPU."""

import json

import numpy as np
import pytest

import gearshift
from tests.gpu.devices import require_device

BACKENDS = pytest.mark.parametrize("backend", ["opencl", "cuda"])


@BACKENDS
def test_smollm2_gives_the_cpus_32_greedy_tokens(backend):
    require_device(backend)
    options = {
        "model": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "prompt": ["The capital of France is"],
        "max_tokens": 32,
        "ignore_eos": True,
        "kv_bytes": "32MiB",
    }
    wanted = gearshift.run_step("text.generate", **options)["completions"][0]["ids"]
    result = gearshift.run_step("text.generate", **options, backend=backend)
    assert len(wanted) == 32
    assert result["completions"][0]["ids"] == wanted
    assert result["cpu_nodes"] == []


@BACKENDS
def test_minilm_gives_the_cpus_embeddings(backend, tmp_path):
    require_device(backend)
    texts = ["A cat sits on the mat.", "Experts are unevenly busy, so the hot ones move.", "Hi"]
    requests = tmp_path / "requests.jsonl"
    requests.write_text("".join(json.dumps({"prompt": text}) + "\n" for text in texts))
    options = {"model": "sentence-transformers/all-MiniLM-L6-v2", "requests": requests}
    result = gearshift.run_step("text.embed", **options, backend=backend)
    wanted = gearshift.run_step("text.embed", **options)["embeddings"]
    np.testing.assert_allclose(result["embeddings"], wanted, atol=1e-5)
    assert result["cpu_nodes"] == []
