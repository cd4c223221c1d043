"""Writes a small random checkpoint of each architecture, with a tokenizer and a chat template.

    folder = small_checkpoints.write("granitemoe", tmp_path / "model", unit=32)

Every weight is exact in float32, float16 and bfloat16. small_checkpoints.npz has transformers'
results, and tools/make_checkpoint_references.py writes it again after a change here.
"""

import json
import zlib
from pathlib import Path

import numpy as np
from small_configs import BOS, EOS, PAD, SIZES, decoder_configs, encoder_configs

DECODERS = list(decoder_configs(SIZES[1]))
ENCODERS = list(encoder_configs(SIZES[1]))
REFERENCES = Path(__file__).with_suffix(".npz")
# What the references are of: a decoder's prompt, some columns of its logits, an encoder's lengths.
PROMPT = np.random.RandomState(1).randint(2, 256, 37).astype(np.int32)
COLUMNS = np.arange(3, 277, 13)
STARTS = np.array([0, 1, 20, 37], np.int32)

SPECIAL_TOKENS = {BOS: "<s>", PAD: "<pad>", EOS: "</s>", EOS + 1: "<|turn|>"}
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}{{ eos_token }}"
    "{% endfor %}{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)


class Tensors(dict):
    """Each tensor is drawn from a seed of its own, its name."""

    def draw(self, name, shape, spread, mean=0):
        normal = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        step = 2.0 ** np.floor(np.log2(spread / 16))
        self[name] = (np.round(normal * spread / step) * step + mean).astype(np.float32)

    def linear(self, name, rows, depth, bias=False):
        self.draw(f"{name}.weight", (rows, depth), depth**-0.5)
        if bias:
            self.draw(f"{name}.bias", rows, 0.25)

    def norm(self, name, size, mean=1):
        self.draw(f"{name}.weight", size, 0.25, mean)

    def mlp(self, name, inner, hidden, bias=False, parts=("gate_proj", "up_proj", "down_proj")):
        for part, shape in zip(parts, [(inner, hidden)] * 2 + [(hidden, inner)], strict=True):
            self.linear(f"{name}.{part}", *shape, bias)


def add_attention(tensors, at, config):
    kind, hidden = config["model_type"], config["hidden_size"]
    heads = config["num_attention_heads"]
    size = config.get("head_dim", hidden // heads)
    query, key = heads * size, (config["num_key_value_heads"] or heads) * size
    bias = config.get("attention_bias", kind == "gpt_oss")
    rows = {"qkv": query + 2 * key} if kind == "phi3" else {"q": query, "k": key, "v": key}
    for name, count in rows.items():
        tensors.linear(f"{at}.{name}_proj", count, hidden, bias or kind == "qwen2")
    tensors.linear(f"{at}.o_proj", hidden, query, bias)
    if kind in ("qwen3", "qwen3_moe", "gemma3_text", "olmoe"):
        for name, count in {"q": query, "k": key}.items():
            mean = int(kind != "gemma3_text")
            tensors.norm(f"{at}.{name}_norm", count if kind == "olmoe" else size, mean)
    if kind == "gpt_oss":
        tensors.draw(f"{at}.sinks", heads, 1)


def add_latent_attention(tensors, at, config):
    hidden, heads = config["hidden_size"], config["num_attention_heads"]
    plain, turned = config["qk_nope_head_dim"], config["qk_rope_head_dim"]
    bias = config.get("attention_bias", False)
    if rank := config["q_lora_rank"]:
        tensors.linear(f"{at}.q_a_proj", rank, hidden, bias)
        tensors.norm(f"{at}.q_a_layernorm", rank)
    tensors.linear(f"{at}.q_{'b_' if rank else ''}proj", heads * (plain + turned), rank or hidden)
    rank = config["kv_lora_rank"]
    tensors.linear(f"{at}.kv_a_proj_with_mqa", rank + turned, hidden, bias)
    tensors.norm(f"{at}.kv_a_layernorm", rank)
    tensors.linear(f"{at}.kv_b_proj", heads * (plain + config["v_head_dim"]), rank)
    tensors.linear(f"{at}.o_proj", hidden, heads * config["v_head_dim"], bias)


def add_experts(tensors, at, config, fused):
    kind, hidden = config["model_type"], config["hidden_size"]
    count = next(config[key] for key in config if key.endswith("_experts"))
    inner = config.get("moe_intermediate_size", config["intermediate_size"])
    drawn = Tensors()
    for i in range(count):
        drawn.mlp(f"{at}.{i}", inner, hidden)
    drawn.linear(at, count, hidden)
    router = drawn[f"{at}.weight"] * 2
    gate, up, down = (
        np.stack([drawn[f"{at}.{i}.{part}_proj.weight"] for i in range(count)])
        for part in ("gate", "up", "down")
    )
    both = np.concatenate([gate, up], axis=1)
    if kind == "gpt_oss":
        named = {"router.weight": router}
        tensors.draw(f"{at}.mlp.router.bias", count, 0.25)
        for name, stack in {"gate_up_proj": both, "down_proj": down}.items():
            named[f"experts.{name}"] = stack.swapaxes(1, 2)
            tensors.draw(f"{at}.mlp.experts.{name}_bias", stack.shape[:2], 0.25)
    elif fused:
        name = "router" if kind == "granitemoe" else "gate"
        named = {f"{name}.weight": router, "experts.gate_up_proj": both, "experts.down_proj": down}
    elif kind == "granitemoe":
        named = {"input_linear": both, "output_linear": down, "router.layer": router}
        named = {f"{name}.weight": values for name, values in named.items()}
    else:
        parts = ("w1", "w3", "w2") if kind == "mixtral" else ("gate_proj", "up_proj", "down_proj")
        named = {"gate.weight": router}
        for part, stack in zip(parts, (gate, up, down), strict=True):
            named |= {f"experts.{i}.{part}.weight": stack[i] for i in range(count)}
    is_block = kind == "granitemoe" or (kind == "mixtral" and not fused)
    module = "block_sparse_moe" if is_block else "mlp"
    tensors.update({f"{at}.{module}.{name}": values for name, values in named.items()})
    if kind == "deepseek_v3":
        tensors.draw(f"{at}.mlp.gate.e_score_correction_bias", count, 0.125)
        tensors.mlp(f"{at}.mlp.shared_experts", inner * config["n_shared_experts"], hidden)


def has_experts(config, layer):
    return (
        "num_experts_per_tok" in config
        and layer >= config.get("first_k_dense_replace", 0)
        and layer not in config.get("mlp_only_layers", [])
        and (layer + 1) % config.get("decoder_sparse_step", 1) == 0
    )


def decoder_tensors(config, fused):
    if "text_config" in config:
        text = decoder_tensors(config["text_config"], fused)
        tensors = Tensors({f"language_model.{name}": values for name, values in text.items()})
        tensors.norm("multi_modal_projector.mm_soft_emb_norm", 12)
        return tensors
    kind, hidden, inner = config["model_type"], config["hidden_size"], config["intermediate_size"]
    is_gemma = kind == "gemma3_text"
    norms = ["input", "post_attention"] + ["pre_feedforward", "post_feedforward"] * is_gemma
    tensors = Tensors()
    tensors.draw("model.embed_tokens.weight", (config["vocab_size"], hidden), 0.25)
    for layer in range(config["num_hidden_layers"]):
        at = f"model.layers.{layer}"
        for name in norms:
            tensors.norm(f"{at}.{name}_layernorm", hidden, int(not is_gemma))
        attend = add_latent_attention if kind == "deepseek_v3" else add_attention
        attend(tensors, f"{at}.self_attn", config)
        if has_experts(config, layer):
            add_experts(tensors, at, config, fused)
        elif kind == "phi3":
            tensors.linear(f"{at}.mlp.gate_up_proj", 2 * inner, hidden)
            tensors.linear(f"{at}.mlp.down_proj", hidden, inner)
        else:
            tensors.mlp(f"{at}.mlp", inner, hidden, config.get("mlp_bias", False))
    tensors.norm("model.norm", hidden, int(not is_gemma))
    if not config.get("tie_word_embeddings", is_gemma):
        tensors.draw("lm_head.weight", (config["vocab_size"], hidden), 2 * hidden**-0.5)
    return tensors


def encoder_tensors(config):
    hidden, inner = config["hidden_size"], config["intermediate_size"]
    task, is_bert = config["architectures"][0], config["model_type"] == "bert"
    top = "" if task.endswith("Model") else "bert." if is_bert else "roberta."
    tensors = Tensors()

    def norm(name):
        weight, bias = ("gamma", "beta") if task.endswith("LM") else ("weight", "bias")
        tensors.draw(f"{name}.LayerNorm.{weight}", hidden, 0.25, 1)
        tensors.draw(f"{name}.LayerNorm.{bias}", hidden, 0.25)

    tables = {
        "word": config["vocab_size"],
        "position": config["max_position_embeddings"],
        "token_type": config.get("type_vocab_size", 2),
    }
    for name, rows in tables.items():
        tensors.draw(f"{top}embeddings.{name}_embeddings.weight", (rows, hidden), 0.25)
    norm(f"{top}embeddings")
    for layer in range(config["num_hidden_layers"]):
        at = f"{top}encoder.layer.{layer}"
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            tensors.linear(f"{at}.attention.{name}", hidden, hidden, True)
        norm(f"{at}.attention.output")
        tensors.linear(f"{at}.intermediate.dense", inner, hidden, True)
        tensors.linear(f"{at}.output.dense", hidden, inner, True)
        norm(f"{at}.output")
    classifies = task.endswith("Classification")
    pooler = "classifier" if classifies and not is_bert else f"{top}pooler"
    tensors.linear(f"{pooler}.dense", hidden, hidden, True)
    if classifies:
        labels = len(config.get("id2label", range(2)))
        tensors.linear("classifier" if is_bert else "classifier.out_proj", labels, hidden, True)
    return tensors


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def write_safetensors(path, tensors, dtype="F32"):
    """Arrays of uint8 stay so."""
    header, chunks, offset = {"__metadata__": {"format": "pt"}}, [], 0
    for name, values in tensors.items():
        kind = "U8" if values.dtype == np.uint8 else dtype
        if kind == "BF16":
            values = (np.ascontiguousarray(values).view(np.uint32) >> 16).astype(np.uint16)
        chunks.append((values.astype(np.float16) if kind == "F16" else values).tobytes())
        span = [offset, offset := offset + len(chunks[-1])]
        header[name] = {"dtype": kind, "shape": values.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(b"".join([len(text).to_bytes(8, "little"), text, *chunks]))


def write_tokenizer(folder, encoder_type):
    """Each byte is the token of its own number."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    vocabulary = {chr(b if b in shown else 256 + hidden.index(b)): b for b in range(256)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}

    def framed(first, text, type_id):
        parts = [("SpecialToken", first), ("Sequence", text), ("SpecialToken", "</s>")]
        return [{kind: {"id": name, "type_id": type_id}} for kind, name in parts]

    frame = {
        "type": "TemplateProcessing",
        "single": framed("<s>", "A", 0),
        "pair": framed("<s>", "A", 0) + framed("</s>", "B", int(encoder_type == "bert")),
        "special_tokens": {
            text: {"id": text, "ids": [number], "tokens": [text]}
            for number, text in SPECIAL_TOKENS.items()
        },
    }
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": number, "content": text, "special": True, **flags}
            for number, text in SPECIAL_TOKENS.items()
        ],
        "normalizer": None,
        "pre_tokenizer": level,
        "post_processor": frame if encoder_type else None,
        "decoder": level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    write_json(folder / "tokenizer.json", tokenizer)
    settings = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
    settings |= {"tokenizer_class": "PreTrainedTokenizerFast"}
    settings |= {} if encoder_type else {"chat_template": CHAT_TEMPLATE}
    write_json(folder / "tokenizer_config.json", settings)


def write_sentence_modules(folder, config):
    """BERT's are in the older layout, with a Dense. XLM-R's join several poolings."""
    hidden = config["hidden_size"]
    if config["model_type"] == "bert":
        kinds = ["Pooling", "Dense", "Normalize"]
        pooling = {"word_embedding_dimension": hidden, "pooling_mode_mean_tokens": True}
        function = "torch.nn.modules.activation.Tanh"
        dense = {"in_features": hidden, "out_features": 23, "activation_function": function}
        write_json(folder / "2_Dense/config.json", dense)
        tensors = Tensors()
        tensors.linear("linear", 23, hidden, True)
        write_safetensors(folder / "2_Dense/model.safetensors", tensors)
    else:
        kinds = ["Pooling"]
        modes = ["max", "cls", "lasttoken", "mean_sqrt_len_tokens"]
        pooling = {"embedding_dimension": hidden, "pooling_mode": modes}
    write_json(folder / "1_Pooling/config.json", pooling)
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": 48})
    modules = [
        {
            "idx": i,
            "name": str(i),
            "path": f"{i}_{kind}" if i else "",
            "type": f"sentence_transformers.models.{kind}",
        }
        for i, kind in enumerate(["Transformer", *kinds])
    ]
    write_json(folder / "modules.json", modules)


def config_of(name, unit=1):
    return (decoder_configs if name in DECODERS else encoder_configs)(SIZES[unit])[name]


def tensors_of(config, fused=False):
    is_encoder = "layer_norm_eps" in config
    return encoder_tensors(config) if is_encoder else decoder_tensors(config, fused)


def write(name, folder, unit=1, dtype="F32", fused=False, **changes):
    """Returns the folder.

    unit: 1 for awkward sizes, or 32 or 256 for rows that blocks of that size divide.
    dtype: F32, F16 or BF16.
    fused: whether experts are stacked, as transformers holds them in memory.
    changes: settings that replace the config's. The tensors follow them.
    """
    folder = Path(folder)
    config = config_of(name, unit) | changes
    write_json(folder / "config.json", config)
    write_safetensors(folder / "model.safetensors", tensors_of(config, fused), dtype)
    write_tokenizer(folder, config["model_type"] if name in ENCODERS else None)
    if name in ("bert", "xlm_roberta"):
        write_sentence_modules(folder, config)
    return folder


def encoder_feed(name):
    """PROMPT, cut at STARTS."""
    positions = np.concatenate([np.arange(n, dtype=np.int32) for n in np.diff(STARTS)])
    types = (positions > 8) & name.startswith("bert")
    return {
        "ids": PROMPT,
        "types": types.astype(np.int32),
        "positions": positions,
        "starts": STARTS,
    }


def decode(session, chunks=(), ids=PROMPT):
    """The logits of each id, from one step or steps of these lengths, in pages of 16 tokens."""
    table = np.arange(-(-len(ids) // 16), 0, -1, dtype=np.int32)[None]
    logits = []
    for positions in np.split(
        np.arange(len(ids), dtype=np.int32), np.cumsum(chunks, dtype=int)[:-1]
    ):
        every = np.arange(len(positions), dtype=np.int32)
        feed = {"ids": ids[positions], "positions": positions, "sequences": 0 * every}
        feed |= {"page_tables": table, "picks": every, "whole": every}
        logits += session.run(["logits"], feed)
    return np.concatenate(logits)
