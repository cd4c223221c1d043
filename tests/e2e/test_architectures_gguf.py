"""GGUF's keys, tensor names and order of rows, on files laid out as llama.cpp's converter does."""

import gguf
import numpy as np
import pytest
import small_checkpoints as small
from test_architectures import assert_as_transformers, load

from gearshift import Error

KEYS = {
    "num_hidden_layers": "block_count",
    "max_position_embeddings": "context_length",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
    "rope_theta": "rope.freq_base",
    "num_local_experts": "expert_count",
    "num_experts_per_tok": "expert_used_count",
    "attention_multiplier": "attention.scale",
    "embedding_multiplier": "embedding_scale",
    "residual_multiplier": "residual_scale",
    "logits_scaling": "logit_scale",
}


def llama3_divisors(config, size):
    scaling = config["rope_scaling"]
    low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
    waves = 2 * np.pi * config["rope_theta"] ** (np.arange(0, size, 2) / size)
    kept = np.clip((scaling["original_max_position_embeddings"] / waves - low) / (high - low), 0, 1)
    return 1 / (kept + (1 - kept) / scaling["factor"])


def converted_tensors(name, config):
    size = config["hidden_size"] // config["num_attention_heads"]
    kind = next(kind for kind, text in gguf.MODEL_ARCH_NAMES.items() if text == name)
    names = gguf.get_tensor_name_map(kind, config["num_hidden_layers"])
    for key, values in small.tensors_of(config).items():
        if "q_proj" in key or "k_proj" in key:
            values = values.reshape(-1, 2, size // 2, values.shape[1]).swapaxes(1, 2)
            values = values.reshape(-1, values.shape[-1])
        if "input_linear" in key and ".1." in key:  # Files have either layout.
            yield "blk.1.ffn_gate_up_exps.weight", values
        elif "input_linear" in key:
            for part, half in zip(("gate", "up"), np.split(values, 2, axis=1), strict=True):
                yield f"blk.{key.split('.')[2]}.ffn_{part}_exps.weight", half
        else:
            yield names.get_name(key, try_suffixes=[".weight"]), values
    if "rope_scaling" in config:
        yield "rope_freqs.weight", llama3_divisors(config, size)


def write_gguf(name, path, architecture=None, keys=(), tensors=()):
    config = small.config_of(name)
    writer = gguf.GGUFWriter(path, architecture or name)
    settings = {KEYS[key]: value for key, value in config.items() if key in KEYS} | dict(keys)
    for key, value in settings.items():
        writer.add_key_value(f"{writer.arch}.{key}", value, gguf.GGUFValueType.get_type(value))
    for key, values in (dict(converted_tensors(name, config)) | dict(tensors)).items():
        writer.add_tensor(key, np.ascontiguousarray(values, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("name", ["llama", "granitemoe"])
def test_a_gguf_file_matches_transformers(tmp_path, name):
    assert_as_transformers(small.decode(load(write_gguf(name, tmp_path / "a.gguf"))), name)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"architecture": "rwkv7"}, "'rwkv7' is not supported"),
        ({"keys": {"attention.max_alibi_bias": 8.0}}, "attention.max_alibi_bias is not handled"),
        ({"keys": {"rope.scaling.type": "spiral"}}, "'spiral'"),
        ({"keys": {"rope.dimension_count": "all"}}, "rope.dimension_count must be a number"),
        ({"keys": {"attention.head_count_kv": [2, 1]}}, "num_key_value_heads must be a number"),
        ({"tensors": {"blk.0.attn_q_norm.weight": np.ones(10)}}, "attn_q_norm.weight has no use"),
        ({"tensors": {"rope_freqs.weight": np.ones(4)}}, "must list 5 numbers"),
    ],
)
def test_what_is_not_handled_is_refused_by_name(tmp_path, changes, cause):
    with pytest.raises(Error, match=cause):
        load(write_gguf("llama", tmp_path / "a.gguf", **changes))
