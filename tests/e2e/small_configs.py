"""The configs of the small checkpoints. Between them they use both of transformers' layouts."""

# By the number that rows of matrices are multiples of.
SIZES = {
    1: {"hidden": 60, "heads": 6, "head": 14, "inner": 77, "expert": 19, "rank": 21},
    32: {"hidden": 96, "heads": 6, "head": 32, "inner": 160, "expert": 32, "rank": 32},
    256: {"hidden": 256, "heads": 4, "head": 64, "inner": 512, "expert": 256, "rank": 256},
}
VOCABULARY = 277  # The tokenizer has fewer, as published ones often do.
BOS, PAD, EOS = 256, 257, 258
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ORIGINAL = "original_max_position_embeddings"


def decoder_configs(size):
    base = {
        "vocab_size": VOCABULARY,
        "hidden_size": size["hidden"],
        "intermediate_size": size["inner"],
        "num_hidden_layers": 2,
        "num_attention_heads": size["heads"],
        "num_key_value_heads": 2,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-3,
        "bos_token_id": BOS,
        "pad_token_id": PAD,
        "eos_token_id": EOS,
    }
    wide = {**base, "head_dim": size["head"]}
    experts = {"num_local_experts": 5, "num_experts_per_tok": 2}
    granite = {
        **base,
        "embedding_multiplier": 3.0,
        "attention_multiplier": 0.2,
        "residual_multiplier": 0.6,
        "logits_scaling": 1.5,
        "rope_theta": 1500.0,
    }
    gemma = {
        **wide,
        "num_hidden_layers": 7,
        "sliding_window": 5,
        "query_pre_attn_scalar": size["head"],
    }
    pairs = size["hidden"] // size["heads"] // 2 - 1
    deepseek = {
        **base,
        "model_type": "deepseek_v3",
        "num_hidden_layers": 3,
        "num_key_value_heads": size["heads"],
        "first_k_dense_replace": 1,
        "kv_lora_rank": size["rank"],
        "qk_nope_head_dim": size["head"] + 4,
        "qk_rope_head_dim": 6,
        "v_head_dim": size["head"],
        "moe_intermediate_size": size["expert"],
        "n_routed_experts": 12,
        "num_experts_per_tok": 3,
    }
    return {
        "llama": {
            **base,
            "model_type": "llama",
            "tie_word_embeddings": True,
            "rope_theta": 500.0,
            "rope_scaling": {**LLAMA3, ORIGINAL: 64},
            "pretraining_tp": 1,
        },
        "llama_biased": {
            **wide,
            "model_type": "llama",
            "attention_bias": True,
            "mlp_bias": True,
            "rope_parameters": {"rope_type": "linear", "factor": 2.5, "rope_theta": 300.0},
        },
        "llama_dynamic": {
            **base,
            "model_type": "llama",
            "num_key_value_heads": None,
            "hidden_act": "gelu",
            "rope_scaling": {"type": "dynamic", "factor": 2.0},
        },
        "llama_proportional": {
            **wide,
            "model_type": "llama",
            "rope_parameters": {"rope_type": "proportional", "partial_rotary_factor": 0.5},
        },
        "mistral": {**wide, "model_type": "mistral", "sliding_window": 7},
        "qwen2": {
            **base,
            "model_type": "qwen2",
            "use_sliding_window": True,
            "sliding_window": 9,
            "max_window_layers": 1,
            "rope_scaling": {"type": "yarn", "factor": 4.0, ORIGINAL: 128},
        },
        "qwen3": {
            **wide,
            "model_type": "qwen3",
            "tie_word_embeddings": True,
            "use_sliding_window": True,
            "sliding_window": 6,
            "layer_types": ["sliding_attention", "full_attention"],
            "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
        },
        "gemma3_text": {
            **gemma,
            "model_type": "gemma3_text",
            "final_logit_softcapping": 4.0,
            "rope_local_base_freq": 200.0,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        },
        "gemma3": {
            "model_type": "gemma3",
            "mm_tokens_per_image": 4,
            "vision_config": {"hidden_size": 12, "intermediate_size": 4, "num_hidden_layers": 1},
            "text_config": {
                **gemma,
                "model_type": "gemma3_text",
                "num_hidden_layers": 2,
                "query_pre_attn_scalar": 9,
                "layer_types": ["full_attention", "sliding_attention"],
                "rope_parameters": {
                    "full_attention": {"rope_type": "linear", "factor": 2.0, "rope_theta": 900.0},
                    "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
                },
            },
        },
        "phi3": {
            **base,
            "model_type": "phi3",
            "sliding_window": 11,
            "partial_rotary_factor": pairs / (pairs + 1),
            ORIGINAL: 128,
            "rope_scaling": {
                "type": "longrope",
                "short_factor": [1 + i / 4 for i in range(pairs)],
                "long_factor": [2.0 + i for i in range(pairs)],
            },
        },
        "granite": {**granite, "model_type": "granite", "attention_bias": True, "mlp_bias": True},
        "granitemoe": {
            **granite,
            **experts,
            "model_type": "granitemoe",
            "intermediate_size": size["expert"],
            "tie_word_embeddings": True,
        },
        "mixtral": {**base, **experts, "model_type": "mixtral", "sliding_window": 13},
        "qwen3_moe": {
            **wide,
            "model_type": "qwen3_moe",
            "num_hidden_layers": 4,
            "num_experts": 7,
            "num_experts_per_tok": 3,
            "moe_intermediate_size": size["expert"],
            "norm_topk_prob": True,
            "decoder_sparse_step": 2,
            "mlp_only_layers": [3],
            "sliding_window": 4,  # Of no effect, without use_sliding_window.
        },
        "olmoe": {
            **base,
            "model_type": "olmoe",
            "num_experts": 6,
            "num_experts_per_tok": 2,
            "clip_qkv": 1.5,
        },
        "deepseek_v3": {
            **deepseek,
            "q_lora_rank": size["rank"],
            "n_group": 4,
            "topk_group": 2,
            "n_shared_experts": 2,
            "scoring_func": "sigmoid",
            "topk_method": "noaux_tc",
            "rope_scaling": {
                "type": "yarn",
                "factor": 4.0,
                ORIGINAL: 128,
                "mscale": 0.7,
                "mscale_all_dim": 0.7,
            },
        },
        "deepseek_v3_plain": {
            **deepseek,
            "q_lora_rank": None,
            "n_group": 1,
            "topk_group": 1,
            "n_shared_experts": 1,
            "norm_topk_prob": False,
            "attention_bias": True,
            "rope_interleave": False,
        },
        "gpt_oss": {
            **wide,
            **experts,
            "model_type": "gpt_oss",
            "intermediate_size": size["expert"],
            "sliding_window": 5,
            "swiglu_limit": 1.25,
            "rope_scaling": {"rope_type": "yarn", "factor": 4.0, ORIGINAL: 128, "truncate": False},
        },
    }


def encoder_configs(size):
    base = {
        "vocab_size": VOCABULARY,
        "hidden_size": size["hidden"],
        "intermediate_size": size["inner"],
        "num_hidden_layers": 2,
        "num_attention_heads": size["heads"] // 2,
        "max_position_embeddings": 70,
        "layer_norm_eps": 1e-3,
    }
    bert = {**base, "model_type": "bert", "pad_token_id": PAD}
    roberta = {**base, "model_type": "xlm-roberta", "type_vocab_size": 1, "pad_token_id": 1}
    one_label = {"id2label": {"0": "LABEL_0"}, "label2id": {"LABEL_0": 0}}
    return {
        "bert": {**bert, "architectures": ["BertModel"]},
        "bert_plain": {**bert, "architectures": ["BertForMaskedLM"], "hidden_act": "gelu_new"},
        "bert_reranker": {
            **bert,
            **one_label,
            "architectures": ["BertForSequenceClassification"],
            "sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity",
        },
        "xlm_roberta": {**roberta, "architectures": ["XLMRobertaModel"]},
        "xlm_roberta_reranker": {
            **roberta,
            **one_label,
            "architectures": ["XLMRobertaForSequenceClassification"],
        },
        "roberta_classifier": {
            **roberta,
            "model_type": "roberta",
            "architectures": ["RobertaForSequenceClassification"],
        },
    }
