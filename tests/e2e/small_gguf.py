"""Writes a small checkpoint as GGUF, laid out as llama.cpp's converter does."""

import gguf
import numpy as np
import small_checkpoints as small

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


def write_gguf(name, path, architecture=None, keys=(), tensors=(), config=None):
    """name: llama or granitemoe. The keys and tensors are added to its own."""
    config = config or small.config_of(name)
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
