"""Published checkpoints, by hub id, against transformers and sentence-transformers in float32.

    python -m pytest tests/published/test_transformers.py -rP

This Python needs torch and both of those. It downloads 4 GB, and Granite takes 6 GB of memory.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
sentence_transformers = pytest.importorskip("sentence_transformers")

BUILD = Path(os.environ.get("GEARSHIFT_BUILD", Path(__file__).parents[2] / "build"))
TOLERANCE = 2e-3
NEW_TOKENS = 64
QUESTIONS = [
    "Explain why the sky is blue.",
    "Write a Python function that reverses a linked list.",
    "Give me a recipe for lentil soup.",
    "Raconte-moi l'histoire d'un phare, s'il te plaît.",
    "What is 17 times 23? Show each step.",
    "Compare TCP and UDP in a table.",
    "Write a poem about winter ❄️ in the mountains.",
    "Summarise the plot of Hamlet.",
]
CHATS = [
    *([{"role": "user", "content": question}] for question in QUESTIONS),
    [
        {"role": "system", "content": "You are a pirate. Answer at length."},
        {"role": "user", "content": "How do I tie a bowline?"},
    ],
    [
        {"role": "user", "content": "Name a planet."},
        {"role": "assistant", "content": "Saturn."},
        {"role": "user", "content": "Tell me about its rings, and its moons."},
    ],
]
TEXTS = ["", "A", *QUESTIONS, "東京は日本の首都です。", "A text past the limit of length. " * 80]


def run_step(step, model, *options, requests=(), folder=None):
    if requests:
        path = folder / "requests.jsonl"
        path.write_text("".join(json.dumps(request) + "\n" for request in requests))
        options = (*options, "--requests", path)
    command = [BUILD / "bin/gearshift", "text", step, model, *options, "--json"]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "model", ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"]
)
def test_ten_chats(model, tmp_path):
    """transformers reads our tokens in one pass. If each is its likeliest, it would write them."""
    requests = {"requests": [{"messages": chat} for chat in CHATS], "folder": tmp_path}
    prompts = run_step("tokenize", model, **requests)["requests"]
    options = ("--max-tokens", NEW_TOKENS, "--ignore-eos", "--logprobs", 5)
    completions = run_step("generate", model, *options, **requests)["completions"]

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    reference = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    errors, shortfalls = [], []
    for chat, prompt, completion in zip(CHATS, prompts, completions, strict=True):
        text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        assert prompt["text"] == text
        assert len(completion["ids"]) == NEW_TOKENS
        ids = torch.tensor([prompt["ids"] + completion["ids"][:-1]])
        with torch.no_grad():
            rows = reference(ids, logits_to_keep=NEW_TOKENS).logits[0].log_softmax(1).numpy()
        for row, ours in zip(rows, completion["logprobs"], strict=True):
            errors += [abs(row[each["id"]] - each["logprob"]) for each in [ours, *ours["top"]]]
            shortfalls.append(row.max() - row[ours["id"]])
    print(f"largest error {max(errors):.1e}; {np.count_nonzero(shortfalls)} near ties")
    assert max(errors) < TOLERANCE
    assert max(shortfalls) < TOLERANCE


@pytest.mark.parametrize(
    "model", ["sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/xlm-roberta-base"]
)
def test_embeddings(model, tmp_path):
    requests = [{"prompt": text} for text in TEXTS]
    ours = run_step("embed", model, requests=requests, folder=tmp_path)["embeddings"]
    theirs = sentence_transformers.SentenceTransformer(model, device="cpu").encode(TEXTS)
    print(f"largest error {np.abs(ours - theirs).max():.1e}")
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


def test_reranking(tmp_path):
    model, query = "cross-encoder/ms-marco-MiniLM-L6-v2", "Why is the sky blue?"
    documents = [*TEXTS[1:], "Air scatters short waves of light most."]
    request = {"query": query, "documents": documents}
    (ranking,) = run_step("rerank", model, requests=[request], folder=tmp_path)["rankings"]
    reference = sentence_transformers.CrossEncoder(model, device="cpu")
    theirs = reference.predict([(query, document) for document in documents])
    assert [each["index"] for each in ranking] == list(np.argsort(-theirs))
    errors = [abs(each["score"] - theirs[each["index"]]) for each in ranking]
    print(f"largest error {max(errors):.1e}")
    assert max(errors) < 1e-4
