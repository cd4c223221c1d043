"""First inputs of the fuzz targets tokenizer and template."""

import json

import test_chat_templates as chats
import test_jinja as jinja
import test_tokenizer as stages
from sample_chats import CHATS
from seeds import encoded, files
from small_tokenizers import STYLES
from test_tokenizer_gguf import FAMILIES, vocabulary_keys

TOKENS = ["<unk>", "<s>", "</s>", "[UNK]", "a", "b", "ab", "##b", "▁", "Ġ", "▁a", "<0x0A>"]


def shrunk(spec):
    """Most of an input would otherwise be its vocabulary."""
    model = dict(spec["model"])
    if model["type"] == "Unigram":
        model["vocab"] = [[token, -1.5] for token in TOKENS]
    else:
        model["vocab"] = {token: number for number, token in enumerate(TOKENS)}
    if "merges" in model:
        model["merges"] = ["a b", ["▁", "a"]]
    return spec | {"model": model}


def vocabularies(_folder):
    settings = {
        "bos_token": {"content": "<s>"},
        "eos_token": "</s>",
        "added_tokens_decoder": {"12": {"content": "ba", "lstrip": True, "normalized": True}},
        "chat_template": [{"name": "default", "template": "ba{{ eos_token }}"}],
    }
    for style in STYLES.values():
        yield files({"tokenizer.json": shrunk(style()), "tokenizer_config.json": settings})
    for key, choices in (("normalizer", stages.NORMALIZERS), ("pre_tokenizer", stages.SPLITTERS)):
        for stage in choices:
            yield files({"tokenizer.json": shrunk(stages.showing_words(**{key: stage}))})
    for style, family in FAMILIES.items():
        keys = vocabulary_keys(shrunk(STYLES[style]())) | family
        keys |= {name: 1 for name in keys if name.endswith("_id") and isinstance(keys[name], str)}
        lists = {k: list(v) if isinstance(v, list | bytes) else [v] for k, v in keys.items()}
        yield encoded({f"tokenizer.ggml.{name}": value for name, value in lists.items()})


def templates(_folder):
    names = "{% set s, l, w, d, r = messages %}"
    values = json.dumps([jinja.CHAT[name] for name in "slwdr"])
    yield from (f"{names}{source}\0{values}".encode() for source in jinja.SOURCES)
    for source in (chats.WITH_TOOLS, chats.ROLE_TOKENS, chats.INSTRUCTIONS):
        yield f"{source}\0{json.dumps(CHATS[12]['messages'])}".encode()
