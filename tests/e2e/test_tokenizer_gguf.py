"""A GGUF vocabulary gives the ids of the tokenizer.json that it was converted from."""

import gguf
import pytest
from gguf import TokenType
from mixed_texts import mixed_texts
from small_tokenizers import (
    BYTE_TOKENS,
    REPLACEMENTS,
    STYLES,
    character_map,
    differences,
    reference,
    spellings,
)
from tokenizer_api import RefusalError, Tokenizer


def vocabulary_keys(spec):
    """As llama.cpp's converter stores them."""
    model, added = spec["model"], {token["content"]: token for token in spec["added_tokens"]}
    tokens = list(dict(model["vocab"]) | added)

    def type_of(token):
        if token in added:
            return TokenType.CONTROL if added[token]["special"] else TokenType.USER_DEFINED
        return TokenType.BYTE if token in BYTE_TOKENS else TokenType.NORMAL

    keys = {"tokens": tokens, "token_type": [int(type_of(token)) for token in tokens]}
    if model["type"] == "WordPiece":
        keys["tokens"] = [
            t if t in added else t[2:] if t.startswith("##") else f"▁{t}" for t in tokens
        ]
    elif model["type"] == "Unigram":
        keys["scores"] = [score for _, score in model["vocab"]]
    elif model.get("byte_fallback"):
        keys["scores"] = [-float(number) for number in range(len(tokens))]
    else:
        keys["merges"] = [m if isinstance(m, str) else " ".join(m) for m in model["merges"]]
    return keys


FAMILIES = {
    "llama3": {"model": "gpt2", "pre": "llama-bpe", "bos_token_id": "<|begin_of_text|>"},
    "qwen": {"model": "gpt2", "pre": "qwen2", "eos_token_id": "<|im_end|>"},
    "smollm": {"model": "gpt2", "pre": "smollm"},
    "gemma": {"model": "llama", "add_space_prefix": False},
    "phi3": {"model": "llama"},
    "mistral": {"model": "llama", "metaspace.prepend_scheme": "first"},
    "bert": {"model": "bert", "unknown_token_id": 1, "bos_token_id": 2, "seperator_token_id": 3},
    "xlm_roberta": {
        "model": "t5",
        "precompiled_charsmap": character_map(REPLACEMENTS),
        **dict.fromkeys(("add_space_prefix", "remove_extra_whitespaces", "add_bos_token"), True),
        **{"bos_token_id": 0, "eos_token_id": 2, "unknown_token_id": 3},
    },
}


def converted(folder, style, template=None, **changes):
    keys = vocabulary_keys(STYLES[style]()) | FAMILIES[style] | changes
    writer = gguf.GGUFWriter(folder / "vocab.gguf", style)
    for name, value in keys.items():
        if name.endswith("_token_id") and isinstance(value, str):
            value = keys["tokens"].index(value)
        if value is not None:
            kind = gguf.GGUFValueType.get_type(list(value) if isinstance(value, bytes) else value)
            writer.add_key_value(f"tokenizer.ggml.{name}", value, kind)
    if template:
        writer.add_chat_template(template)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return Tokenizer(folder / "vocab.gguf")


@pytest.mark.parametrize("style", FAMILIES)
def test_ids_and_text_are_those_of_the_original(tmp_path, style):
    spec = STYLES[style]()
    texts = mixed_texts(10, 200, tokens=spellings(spec))
    if style == "xlm_roberta":  # Its real map turns all these into spaces.
        texts = (" ".join(text.replace("▁", " ").split()) for text in texts)
    assert list(differences(converted(tmp_path, style), spec, texts)) == []


def test_templates_and_stop_tokens(tmp_path):
    templates = [
        {"name": "default", "template": "{{ messages[0].content + eos_token }}"},
        {"name": "tool_use", "template": "<tool_call>"},
    ]
    ours, ids = converted(tmp_path, "qwen", templates), reference(STYLES["qwen"]()).encode
    assert ours.stop_ids == ids("<|endoftext|><|im_end|>").ids
    assert ours.chat([{"content": "Hi"}]) == (ids("Hi<|im_end|>").ids, "Hi<|im_end|>")
    assert ours.chat([{}], tools=[])[0] == ids("<tool_call>").ids
    assert ids("<think>").ids[0] not in ours.chat([{"content": "<think>"}])[0]


@pytest.mark.parametrize(
    ("style", "changes", "message"),
    [
        (
            "qwen",
            {"pre": "novel"},
            "tokenizer.ggml.pre: 'novel' is not supported; these are: gpt-2",
        ),
        ("qwen", {"pre": None}, "tokenizer.ggml.pre is missing"),
        ("qwen", {"model": "rwkv"}, "tokenizer.ggml.model: 'rwkv' is not supported"),
        ("qwen", {"tokens": [1, 2], "eos_token_id": 1}, "tokenizer.ggml.tokens must hold text"),
        ("qwen", {"token_type": [1]}, "but 1 in tokenizer.ggml.token_type"),
        ("gemma", {"scores": None}, "but 0 in tokenizer.ggml.scores"),
        ("xlm_roberta", {"precompiled_charsmap": b"\xff" * 8}, "character map is cut short"),
    ],
)
def test_what_is_unknown_or_wrong_is_named(tmp_path, style, changes, message):
    with pytest.raises(RefusalError, match=f"vocab.gguf: .*{message}"):
        converted(tmp_path, style, **changes)
