"""Ids, and the ids decoded, are the tokenizers library's on 100,000 seeded strings.

    pip install pytest transformers jinja2
    python -m pytest tests/published/test_tokenizers.py

Use an environment of its own: transformers brings tokenizers 0.23, which can train. Only the
tokenizers' files are downloaded. With GGUF_VOCABULARIES=FOLDER, the vocabularies in models/ of
llama.cpp's source are checked against the ids that lie beside them.
"""

import json
import os
import unicodedata
from pathlib import Path

import pytest
import tokenizers
from huggingface_hub import snapshot_download
from mixed_texts import ANYWHERE, mixed_texts
from sample_chats import CHATS, JINJA, outcomes
from small_tokenizers import ALPHABET, BYTE_TOKENS, STYLES, differences, spellings, write
from tokenizer_api import RefusalError, Tokenizer

COUNT = int(os.environ.get("STRINGS", 100_000))
CHAT_MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"]
OTHERS = ["openai-community/gpt2", "google-bert/bert-base-uncased", "FacebookAI/xlm-roberta-base"]
VOCABULARIES = sorted(Path(os.environ.get("GGUF_VOCABULARIES", "absent")).glob("*.gguf.inp"))

pytestmark = pytest.mark.skipif(not hasattr(tokenizers, "trainers"), reason="needs tokenizers 0.23")


def fetched(model):
    files = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "config.json"]
    return Path(snapshot_download(model, allow_patterns=files))


def assert_agreement(folder):
    spec = json.loads((folder / "tokenizer.json").read_text())
    texts = mixed_texts(2026, COUNT, ANYWHERE, spellings(spec))
    found = sorted(differences(Tokenizer(folder), spec, texts), key=len)
    assert not found, f"{len(found)} differ, such as {found[:8]!a}"


@pytest.mark.parametrize("model", CHAT_MODELS + OTHERS)
def test_a_published_tokenizer(model):
    assert_agreement(fetched(model))


@pytest.mark.parametrize("style", ["llama3", "qwen", "gemma"])
def test_a_trained_tokenizer(style, tmp_path):
    spec = STYLES[style]()
    learner = tokenizers.Tokenizer.from_str(json.dumps(spec | {"added_tokens": []}))
    is_gemma = style == "gemma"
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=8000,
        show_progress=False,
        special_tokens=[t["content"] for t in spec["added_tokens"]] + BYTE_TOKENS * is_gemma,
        **({"limit_alphabet": 2000} if is_gemma else {"initial_alphabet": ALPHABET}),
    )
    learner.train_from_iterator(mixed_texts(0, 10_000), trainer)
    trained = json.loads(learner.to_str())["model"]
    added = [token | {"id": trained["vocab"][token["content"]]} for token in spec["added_tokens"]]
    spec |= {"model": trained, "added_tokens": added}
    if style == "llama3":
        spec["post_processor"]["processors"][1]["special_tokens"]["<|begin_of_text|>"]["ids"] = [0]
    assert_agreement(write(tmp_path, spec))


@pytest.mark.parametrize("model", CHAT_MODELS)
def test_chats_get_transformers_ids(model):
    from transformers import AutoTokenizer

    ours, theirs = Tokenizer(fetched(model)), AutoTokenizer.from_pretrained(fetched(model))
    template = JINJA.from_string(theirs.chat_template)
    for chat in (chat for chat in CHATS if outcomes(ours, template, chat) != (None, None)):
        given = {"add_generation_prompt": True} | chat
        expected = theirs.apply_chat_template(given.pop("messages"), **given)["input_ids"]
        assert ours.chat(**chat)[0] == expected


@pytest.mark.parametrize("inputs", VOCABULARIES, ids=lambda path: path.name.split(".")[0])
def test_a_gguf_vocabulary(inputs):
    try:
        ours = Tokenizer(inputs.with_suffix(""))
    except RefusalError as refusal:
        if "is not supported" not in str(refusal):
            raise
        pytest.skip(str(refusal).partition(";")[0])
    texts = inputs.read_bytes().split(b"\n__ggml_vocab_test__\n")[:-1]
    lines = inputs.with_suffix(".out").read_text().splitlines()
    for text, line in zip(texts, lines, strict=True):
        # llama.cpp wrote some of these without the NFC that Qwen's own tokenizer applies.
        if unicodedata.is_normalized("NFC", text.decode()):
            assert ours.encode(text, flags=0) == [int(word) for word in line.split()], text
