"""gearshift.LLM."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import small_checkpoints as small
from texts import generate

import gearshift as gs

GEAR = "A gear is a model compiled for one shape, with every launch planned."
QUESTION = [{"role": "user", "content": "What is a gear?"}]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return small.write("qwen3", tmp_path_factory.mktemp("model"), max_position_embeddings=100_000)


def test_it_gives_what_the_step_does(gearshift, model):
    sampling = {"max_tokens": 9, "temperature": 1.0, "seed": 3, "logprobs": 2}
    expected = generate(gearshift, model, [{"prompt": "Hello", **sampling}])["completions"][0]
    llm = gs.LLM(model, threads=1)
    ids = np.frombuffer(b"Hello", np.uint8)
    for found in (*llm.generate(["Hello", ids], **sampling), *llm.generate(ids, **sampling)):
        assert (found.text, found.ids) == (expected["text"], expected["ids"])
        assert found.logprobs[-1].top == [
            (each["id"], each["logprob"]) for each in expected["logprobs"][-1]["top"]
        ]
    assert "".join(llm.generate("Hello", stream=True, **sampling)) == expected["text"]


def test_a_chat_comes_whole_or_in_pieces_that_hold_no_stop_string(root):
    llm = gs.LLM(root / "configs/tiny-chat", weights="q8", threads=1)
    assert llm.chat(QUESTION).text == GEAR
    pieces = list(llm.chat(QUESTION, stream=True, stop="one shape,"))
    assert "".join(pieces) == "A gear is a model compiled for "
    assert len(pieces) > 3
    assert all(pieces)


def test_mistakes_are_raised_at_the_call_and_leave_nothing(model):
    llm = gs.LLM(model, context=16, threads=1)
    with pytest.raises(gs.OutOfRangeError, match="17 tokens, but the context holds 16"):
        llm.generate(["fits", "x" * 17])
    with pytest.raises(gs.InvalidArgumentError, match="top_p"):
        llm.generate("a", stream=True, top_p=2)
    with pytest.raises(TypeError, match="do_sample"):
        llm.generate("a", do_sample=True)
    with pytest.raises(gs.UnsupportedError, match="decoder"):
        llm.embed("a")
    llm.generate("a", max_tokens=1)
    assert llm.statistics()["new_tokens"] == 1


def test_a_stream_that_is_dropped_frees_its_pages_in_the_next_step(model):
    llm = gs.LLM(model, threads=1)
    stream = llm.generate("x" * 40, stream=True, ignore_eos=True)
    next(stream)
    before = llm.statistics()
    assert before["pages_in_use"] >= 3
    del stream
    llm.generate("a", max_tokens=1)
    after = llm.statistics()
    assert (after["pages_in_use"], after["new_tokens"]) == (0, before["new_tokens"] + 1)


def test_threads_share_steps_and_get_their_own_answers(model):
    llm = gs.LLM(model, threads=1)
    prompts = [f"prompt {number}" for number in range(8)]
    sampling = {"max_tokens": 40, "ignore_eos": True}
    expected = [each.text for each in llm.generate(prompts, **sampling)]
    before = llm.statistics()["steps"]
    streams = [llm.generate(prompt, stream=True, **sampling) for prompt in prompts]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map("".join, streams)) == expected
    assert llm.statistics()["steps"] - before < 45


def test_ctrl_c_stops_one_call_and_changes_no_other(python, model):
    script = """import os, signal, sys, threading, time
import gearshift
signal.signal(signal.SIGINT, signal.default_int_handler)
llm = gearshift.LLM(sys.argv[1], threads=1, max_sequences=2)
sampling = {"max_tokens": 30, "ignore_eos": True, "temperature": 1, "seed": 1}
expected = llm.generate("other", **sampling)[0].text
other = llm.generate("other", stream=True, **sampling)
def interrupt():
    while llm.statistics()["pages_in_use"] < 100:  # It runs only if the call has let the GIL go.
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    llm.generate("x" * 50_000, max_tokens=40_000, ignore_eos=True)
except KeyboardInterrupt:
    print("".join(other) == expected, llm.generate("other", **sampling)[0].text == expected)
    print(llm.statistics()["pages_in_use"])
"""
    assert python("-c", script, model, timeout=100).stdout == "True True\n0\n"


def test_embed_and_rerank_give_what_the_steps_do(gearshift, tmp_path):
    texts = ["one", "and two"]
    embedder = small.write("bert", tmp_path / "embedder")
    expected = gearshift.json("text", "embed", embedder, "--prompt", *texts)["embeddings"]
    llm = gs.LLM(embedder)
    np.testing.assert_array_equal(llm.embed(texts), np.float32(expected), strict=True)
    with pytest.warns(UserWarning, match="lost their ends"):
        llm.embed("x" * 1000)

    reranker = small.write("bert_reranker", tmp_path / "reranker")
    command = ["text", "rerank", reranker, "--query", "why", "--document", *texts]
    scores = gs.LLM(reranker).rerank("why", texts)
    for entry in gearshift.json(*command)["rankings"][0]:
        assert scores[entry["index"]] == entry["score"]
