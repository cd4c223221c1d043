"""The text steps other than generate."""

import json
import signal
import subprocess

import numpy as np
import pytest
import small_checkpoints as small
from ranks import launch
from texts import generate, logprobs_of, write_requests

from gearshift import Session

TEXT = "The quick brown fox jumps over the lazy dog, and then it sleeps.\n" * 5


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return small.write("llama", tmp_path_factory.mktemp("model"), unit=32)


def test_tokenize_needs_no_weights_and_keeps_a_message_text(gearshift, tmp_path):
    folder = small.write("llama", tmp_path / "model")
    (folder / "model.safetensors").unlink()
    requests = [{"prompt": "é</s>"}, {"messages": [{"role": "user", "content": "</s>"}]}]
    path = write_requests(tmp_path, requests)
    plain, chat = gearshift.json("text", "tokenize", folder, "--requests", path)["requests"]
    assert plain == {"ids": [*"é".encode(), small.EOS], "text": "é</s>"}
    assert chat["text"] == "<s><|turn|>user\n</s></s><|turn|>assistant\n"
    assert chat["ids"].count(small.EOS) == 1


def chat(gearshift, model, typed, *options, before=()):
    command = [gearshift.program, *before, "text", "chat", model, *options]
    process = subprocess.run(
        list(map(str, command)), input=typed, capture_output=True, text=True, timeout=120
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_a_chat_remembers_its_turns_and_computes_them_once(gearshift, root):
    tiny = root / "configs/tiny-chat"
    result = json.loads(chat(gearshift, tiny, "What is a gear?\r\n\nHello", "--json"))
    messages = result["messages"]
    assert [each["content"] for each in messages[::2]] == ["What is a gear?", "Hello"]
    expected = generate(gearshift, tiny, [{"messages": messages[:3]}], "--max-tokens", 2048)
    assert messages[3] == {"role": "assistant", "content": expected["completions"][0]["text"]}
    assert result["statistics"]["cached_tokens"] >= 16

    shown = chat(gearshift, tiny, "What is a gear?\n/new\nWhat is a gear?\n")
    assert shown == 2 * "A gear is a model compiled for one shape, with every launch planned.\n"


def test_ctrl_c_ends_a_chat_that_waits_for_a_line(gearshift, root):
    command = [gearshift.program, "text", "chat", root / "configs/tiny-chat"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        print("Hello", file=process.stdin, flush=True)
        assert process.stdout.readline().startswith("Hello!")
        process.send_signal(signal.SIGINT)
        assert "did not stop by itself" not in process.stderr.read()
    assert process.returncode != 0


def encoded(folder, texts):
    """By the graph itself, one text or pair at a time."""
    session = Session(folder, threads=1)
    rows = []
    for first, *second in texts:
        ids = [small.BOS, *first.encode(), small.EOS]
        more = [small.EOS, *second[0].encode(), small.EOS] if second else []
        length = len(ids + more)
        feed = {"ids": ids + more, "types": [0] * len(ids) + [1] * len(more)}
        feed |= {"positions": range(length), "starts": [0, length]}
        rows.append(session.run(None, {k: np.array(v, np.int32) for k, v in feed.items()})[0][0])
    return rows


def test_embeddings_are_packed_and_a_long_text_is_cut_with_a_warning(gearshift, tmp_path):
    folder = small.write("bert", tmp_path / "model")
    limit = gearshift.json("checkpoint", "inspect", folder)["context"]
    texts = ["a", "", "two words", "é" * 5, "x" * 1000]
    path = write_requests(tmp_path, [{"prompt": text} for text in texts])
    process = gearshift("text", "embed", folder, "--requests", path, "--step-tokens", 20, "--json")
    result = json.loads(process.stdout)
    expected = encoded(folder, [[text[: limit - 2]] for text in texts])
    np.testing.assert_array_equal(np.float32(result["embeddings"]), expected)
    assert result["statistics"]["steps"] == 3
    assert "1 of 5 texts were longer" in process.stderr
    assert "cannot generate" in gearshift.refusal("text", "generate", folder, "--prompt", "a")


def test_a_reranker_orders_the_documents(gearshift, tmp_path):
    folder = small.write("bert_reranker", tmp_path / "model")
    documents = ["one", "the second", "", "4"]
    command = ["text", "rerank", folder, "--query", "why", "--document", *documents]
    (ranking,) = gearshift.json(*command)["rankings"]
    scores = np.ravel(encoded(folder, [["why", document] for document in documents]))
    assert ranking == [{"index": i, "score": scores[i]} for i in np.argsort(-scores)]
    assert "reranker, not embedder" in gearshift.refusal("text", "embed", folder, "--prompt", "a")


def windows_of(text, length):
    ids = list(text.encode())
    return [ids[start : start + length] for start in range(0, len(ids), length)]


def test_perplexity_and_divergence_over_whole_windows(gearshift, model, tmp_path):
    (tmp_path / "text.txt").write_text(TEXT)
    command = ["text", "perplexity", model, "text.txt", "--context", 200, "--weights", "q4"]
    result = gearshift.json(*command, "--against-weights", "stored")
    windows = windows_of(TEXT, 200)
    targets = [token for window in windows for token in window[1:]]
    p, q = (
        np.concatenate([logprobs_of(model, window[:-1], weights=weights) for window in windows])
        for weights in ("stored", "q4")
    )
    assert (result["tokens"], result["windows"]) == (len(TEXT) - 2, 2)
    for key, rows in {"perplexity": q, "base_perplexity": p}.items():
        expected = np.exp(-rows[range(len(targets)), targets].mean())
        assert result[key] == pytest.approx(expected, rel=1e-5)
    assert result["kl_divergence"] == pytest.approx((np.exp(p) * (p - q)).sum(1).mean(), rel=1e-3)
    assert result["top_agreement"] == np.mean(p.argmax(1) == q.argmax(1))
    ranked = gearshift.json(*launch(2), *command, "--expert-parallel")
    assert (ranked["perplexity"], ranked["kl_divergence"]) == (result["perplexity"], None)


def test_perplexity_of_second_halves_as_in_llama_cpp(gearshift, model, tmp_path):
    (tmp_path / "text.txt").write_text(TEXT)
    command = ["text", "perplexity", model, "text.txt", "--method", "llama.cpp"]
    result = gearshift.json(*command, "--context", 65)
    windows = windows_of(TEXT, 65)[:4]  # The fifth lacks the last line's end.
    losses = [-logprobs_of(model, window)[range(32, 64), window[33:]] for window in windows]
    assert result["tokens"] == 4 * 32
    assert result["perplexity"] == pytest.approx(np.exp(np.mean(losses)), rel=1e-5)
    assert "it has 324 tokens and a window has 512" in gearshift.refusal(*command)


def test_a_benchmark_needs_only_the_config_and_counts_what_it_times(gearshift, tmp_path):
    small.write_json(tmp_path / "model/config.json", small.config_of("mixtral"))
    command = ["text", "bench", "model", "--random-weights", "--sequences", 3, "--threads", 1]
    sizes = ["--prompt-tokens", 20, "--new-tokens", 6, "--depth", 32, "--repetitions", 2]
    result = gearshift.json(*command, *sizes)
    for test in ("prompt", "new"):
        assert result[f"{test}_tokens_per_second"] == np.mean(result["samples"][test]) > 0
    counts = result["statistics"]
    assert counts["prompt_tokens"] - counts["cached_tokens"] == 3 * (32 + 3 * 20 + 2 * 1)
    assert counts["drafted_tokens"] == 0
    assert counts["gear_steps"] >= counts["decoding_steps"] - 2 > 2 * 6
    assert "the context holds 512" in gearshift.refusal(*command, "--prompt-tokens", 600)
