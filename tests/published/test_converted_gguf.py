"""Each small checkpoint gives the same results after llama.cpp's converter has made it GGUF.

    LLAMA_CPP_SOURCE=FOLDER python -m pytest tests/published/test_converted_gguf.py

This Python needs torch and transformers, as the converter in that folder does.
"""

import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import small_checkpoints as small

BUILD = Path(os.environ.get("GEARSHIFT_BUILD", Path(__file__).parents[2] / "build"))
SOURCE = os.environ.get("LLAMA_CPP_SOURCE")
pytestmark = pytest.mark.skipif(SOURCE is None, reason="LLAMA_CPP_SOURCE is not set")

# transformers' class, and settings in place of those that the converter does not keep.
CASES = {
    "llama": ("LlamaForCausalLM", {}),
    "llama_biased": ("LlamaForCausalLM", {}),
    "mistral": ("MistralForCausalLM", {"sliding_window": None}),
    "qwen2": ("Qwen2ForCausalLM", {"use_sliding_window": False}),
    "qwen3": ("Qwen3ForCausalLM", {"use_sliding_window": False, "layer_types": None}),
    "gemma3_text": ("Gemma3ForCausalLM", {"vocab_size": 260}),
    "phi3": ("Phi3ForCausalLM", {}),
    "granite": ("GraniteForCausalLM", {}),
    "granitemoe": ("GraniteMoeForCausalLM", {}),
    "mixtral": ("MixtralForCausalLM", {"sliding_window": None}),
    "qwen3_moe": ("Qwen3MoeForCausalLM", {"decoder_sparse_step": 1, "mlp_only_layers": []}),
    "olmoe": ("OlmoeForCausalLM", {"rms_norm_eps": 1e-5, "clip_qkv": None}),
    "deepseek_v3": ("DeepseekV3ForCausalLM", {}),
    "gpt_oss": ("GptOssForCausalLM", {"swiglu_limit": 7.0}),
    "bert_plain": ("BertForMaskedLM", {"hidden_act": "gelu"}),
    "xlm_roberta_reranker": ("XLMRobertaForSequenceClassification", {}),
}


@pytest.fixture(scope="module")
def convert():
    sys.path[:0] = [SOURCE, f"{SOURCE}/gguf-py", str(BUILD / "python")]
    conversion, gguf = map(importlib.import_module, ("conversion", "gguf"))

    def run(folder, class_name, **options):
        path = folder / "model.gguf"
        converter = conversion.get_model_class(class_name)(
            folder, gguf.LlamaFileType.ALL_F32, path, **options
        )
        converter.set_vocab = lambda: None  # It takes only the tokenizers that it knows.
        converter.write()
        return path

    return run


def results(path, name):
    session = importlib.import_module("gearshift").Session(path, threads=1)
    if name in small.DECODERS:
        return small.decode(session)
    return session.run(None, small.encoder_feed(name))[0]


@pytest.mark.parametrize("fuses", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_converted_checkpoint_gives_the_same_results(convert, tmp_path, name, fuses):
    class_name, changes = CASES[name]
    small.write(name, tmp_path, architectures=[class_name], **changes)
    expected = results(tmp_path, name)
    if name == "bert_plain":
        expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    if name == "xlm_roberta_reranker":
        expected = np.log(expected / (1 - expected))
    path = convert(tmp_path, class_name, fuse_qkv=fuses)
    np.testing.assert_allclose(results(path, name), expected, rtol=0, atol=2e-4)
