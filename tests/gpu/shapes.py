"""The configurations of the models that gpu-check times, with random weights."""

COMMON = {"dtype": "bfloat16", "hidden_act": "silu", "tie_word_embeddings": False}
LLAMA_3_8B = COMMON | {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 8192,
    "rope_theta": 500000.0,
    "rms_norm_eps": 1e-5,
}
QWEN3_30B_A3B = COMMON | {
    "model_type": "qwen3_moe",
    "architectures": ["Qwen3MoeForCausalLM"],
    "vocab_size": 151936,
    "hidden_size": 2048,
    "intermediate_size": 6144,
    "moe_intermediate_size": 768,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "norm_topk_prob": True,
    "num_hidden_layers": 48,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "max_position_embeddings": 40960,
    "rope_theta": 1000000.0,
    "rms_norm_eps": 1e-6,
}
TINY = {
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
}
SHAPES = {
    "published-dense": LLAMA_3_8B,
    "published-moe": QWEN3_30B_A3B,
    "tiny-dense": LLAMA_3_8B | TINY,
    "tiny-moe": QWEN3_30B_A3B | TINY | {"num_experts": 16, "moe_intermediate_size": 64},
}


def bytes_per_token(config):
    """Of the bfloat16 matrices that one token is multiplied by."""
    heads = 2 * config["num_attention_heads"] + 2 * config["num_key_value_heads"]
    rows = heads * config["head_dim"]
    if "num_experts" in config:
        rows += config["num_experts"]
        rows += 3 * config["num_experts_per_tok"] * config["moe_intermediate_size"]
    else:
        rows += 3 * config["intermediate_size"]
    return 2 * config["hidden_size"] * (config["num_hidden_layers"] * rows + config["vocab_size"])
