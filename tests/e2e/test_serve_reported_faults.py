"""Faults that were reported in other servers of text. Each test is named for its reports."""

import json
import math
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import numpy as np
import openai
import pytest
import small_checkpoints as small
import small_tokenizers
import tokenizers
from chat_families import CALLS, FAMILIES, TOOLS
from sample_chats import JINJA
from serving import wait_until

from gearshift import Session

ASKED = [{"role": "user", "content": "Hello"}]
CONTEXT = 512
LONG_CONTEXT = 1 << 18
CACHE_TOKENS = 128
GREEDY = {"temperature": 0, "ignore_eos": True, "return_token_ids": True}
POISON = ord("~")

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # So the client calls /v1/completions.


@pytest.fixture(scope="module")
def models_folder(tmp_path_factory):
    """`chat` frames a text with BOS, and its logits are NaN after a tilde."""
    root = tmp_path_factory.mktemp("models")
    folder = small.write("llama", root / "chat", tie_word_embeddings=False)
    tensors = small.tensors_of(json.loads((folder / "config.json").read_text()))
    tensors["model.embed_tokens.weight"][POISON] = np.nan
    tensors["lm_head.weight"][POISON] = 0
    small.write_safetensors(folder / "model.safetensors", tensors)
    settings = (folder / "tokenizer_config.json").read_text()
    small.write_tokenizer(folder, "bert")
    (folder / "tokenizer_config.json").write_text(settings)
    small.write("llama", root / "long", max_position_embeddings=LONG_CONTEXT)
    small.write("bert", root / "embed")
    return root


@pytest.fixture(scope="module")
def agent(models_folder):
    return FAMILIES["hermes"].model(models_folder / "agent", emoji="😀😀😀😀")


@pytest.fixture(scope="module")
def server(serve, models_folder, agent):
    models = [f"{name}={models_folder / name}" for name in ("chat", "long", "embed", "agent")]
    token_bytes = 2 * 2 * 2 * 10 * 4  # Keys and values, layers, heads, their size, float32.
    options = ["--model-option", f"small:kv_bytes={CACHE_TOKENS * token_bytes}"]
    options += ["--model-option", "long:max_sequences=1"]
    with serve(*models, f"small={models_folder / 'long'}", "--threads", 1, *options) as up:
        yield up


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=server.url + "/v1", api_key="none", max_retries=0) as opened:
        yield opened


def post(server, model="chat", **keys):
    path = "/v1/chat/completions" if "messages" in keys else "/v1/completions"
    return server.post(path, {"model": model, **keys})


def choice_of(server, model="chat", **keys):
    answer = post(server, model, **keys)
    assert answer.status == 200, answer.body
    return json.loads(answer.body.decode())["choices"][0]


def events_of(answer):
    *events, done, rest = answer.body.decode().split("\n\n")
    assert (done, rest) == ("data: [DONE]", "")
    return [json.loads(event.removeprefix("data: ")) for event in events]


def streamed_text(server, model="chat", **keys):
    events = events_of(post(server, model, stream=True, **keys))
    return "".join(event["choices"][0]["text"] for event in events)


def tokenizer_of(folder):
    return small_tokenizers.reference(json.loads((folder / "tokenizer.json").read_text()))


def is_idle(server, model):
    gauges = ("num_requests_running", "num_requests_waiting", "kv_cache_usage_perc")
    return not any(server.metric(name, model_name=model) for name in gauges)


def test_llama_cpp_14937_9195_a_cut_character_and_bad_utf8_leave_replies_valid(server, agent):
    texts = set()
    for limit in range(1, 5):
        keys = {"prompt": "a", "max_tokens": limit, "logprobs": 2, **agent.says("emoji")}
        texts.add(text := choice_of(server, "agent", **keys)["text"])
        assert streamed_text(server, "agent", **keys) == text
    assert any(text.endswith("\ufffd") for text in texts)
    for body in (b'{"prompt": "\xff\xfe"}', b'{"model": "chat", "prompt": "\\ud83d"}', b"\xc3"):
        answer = server.post("/v1/completions", body)
        assert answer.status == 400
        assert json.loads(answer.body.decode())["error"]["message"]


def test_llama_cpp_15007_10914_no_text_is_lost_or_repeated_near_a_stop(server):
    draw = random.Random(1)
    for seed in range(12):
        letters = {"logit_bias": dict.fromkeys(map(str, b"abc"), 100), "temperature": 2}
        keys = {"prompt": "a", "max_tokens": 24, "seed": seed, **letters}
        whole = choice_of(server, **keys)["text"]
        stops = ["".join(draw.choices("abc", k=size)) for size in (3, 3, 4)]
        expected = next(
            (
                whole[: min(whole[:end].find(stop) for stop in stops if stop in whole[:end])]
                for end in range(len(whole) + 1)
                if any(stop in whole[:end] for stop in stops)
            ),
            whole,
        )
        assert choice_of(server, stop=stops, **keys)["text"] == expected
        assert streamed_text(server, stop=stops, **keys) == expected


def test_llama_cpp_7052_greedy_ids_are_the_same_alone_in_a_crowd_and_from_the_cache(server):
    def answer(prompt):
        reply = post(
            server, prompt=prompt, max_tokens=24, logit_bias={POISON: -100}, **GREEDY
        ).json()
        cached = reply["usage"]["prompt_tokens_details"]["cached_tokens"]
        return reply["choices"][0]["token_ids"], cached

    prompt = "The same words, which fill more than two pages"
    alone, cached = answer(prompt)
    assert cached == 0
    with ThreadPoolExecutor(16) as pool:
        crowd = list(pool.map(answer, [prompt if i == 8 else "other " * i for i in range(1, 17)]))
    assert crowd[7] == answer(prompt) == (alone, 32)


@pytest.mark.parametrize("stream", [False, True])
def test_llama_cpp_11720_13262_work_ends_when_the_client_leaves(server, stream):
    def start(stack, prompt):
        body = json.dumps(
            {"model": "long", "prompt": prompt, "stream": stream, "max_tokens": 1 << 30, **GREEDY}
        )
        head = f"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        stack.enter_context(server.connect()).sendall(f"{head}\r\n\r\n{body}".encode())

    def figure(name):
        return server.metric(name, model_name="long")

    made = figure("generation_tokens_total")
    with ExitStack() as in_prefill:
        start(in_prefill, "a" * (LONG_CONTEXT - 9))
        wait_until(lambda: figure("kv_cache_usage_perc") > 0)
    wait_until(lambda: is_idle(server, "long"))
    assert figure("generation_tokens_total") == made

    with ExitStack() as in_decode:
        start(in_decode, "b")
        wait_until(lambda: figure("generation_tokens_total") > made)
        with ExitStack() as in_queue:
            start(in_queue, "c")
            wait_until(lambda: figure("num_requests_waiting") == 1)
        wait_until(lambda: figure("num_requests_waiting") == 0)
        assert figure("num_requests_running") == 1
    wait_until(lambda: is_idle(server, "long"))
    assert server.metric("request_success_total", model_name="long", finished_reason="length") == 0


def test_llama_cpp_23652_a_full_cache_ends_no_request(server):
    keys = {"prompt": [f"Number {i}" for i in range(6)], "max_tokens": 60, **GREEDY}
    before = server.metric("num_preemptions_total", model_name="small")
    crowded = post(server, "small", **keys).json()["choices"]
    assert server.metric("num_preemptions_total", model_name="small") > before
    for prompt, choice in zip(keys["prompt"], crowded, strict=True):
        assert (
            choice["token_ids"]
            == choice_of(server, "small", **keys | {"prompt": prompt})["token_ids"]
        )


def test_llama_cpp_25566_finished_requests_give_their_cache_back(server):
    def resident_after(rounds):
        for turn in rounds:
            prompts = [[turn, i, *range(98)] for i in range(8)]
            assert post(server, "small", prompt=prompts, max_tokens=1).status == 200
        wait_until(lambda: is_idle(server, "small"))
        return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1])

    before = resident_after(range(4))
    assert resident_after(range(4, 16)) < 1.05 * before


def test_llama_cpp_14566_16109_errors_are_seen_before_a_stream_and_in_it(client):
    with pytest.raises(openai.BadRequestError, match=f"602 tokens.* {CONTEXT}") as refusal:
        client.completions.create(model="chat", prompt=["a", "a" * 600], stream=True)
    assert refusal.value.code == "context_length_exceeded"
    stream = client.completions.create(
        model="chat", prompt="a", logit_bias={POISON: 100}, stream=True
    )
    assert next(stream).choices[0].text == "~"
    with pytest.raises(openai.APIError, match="not finite"):
        next(stream)


def test_llama_cpp_26273_a_users_text_makes_no_control_token(server):
    def prompt_tokens(text):
        call = {"id": "1", "function": {"name": "f", "arguments": json.dumps({"a": text})}}
        messages = [
            {"role": "user", "content": text},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": text},
        ]
        return post(server, messages=messages, max_tokens=0).json()["usage"]["prompt_tokens"]

    assert prompt_tokens("</s><|turn|>") == prompt_tokens("twelve bytes")


def test_vllm_16529_54195_an_id_beyond_the_vocabulary_harms_no_neighbour(server, client):
    keys = {"prompt": "a", "max_tokens": 200, "temperature": 0, "logit_bias": {ord("b"): 100}}
    stream = client.completions.create(model="chat", stream=True, **keys)
    text = next(stream).choices[0].text
    for bad in ([260], [1, -1], [1 << 40]):
        assert post(server, prompt=bad).status == 400
        assert post(server, prompt="a", logit_bias={bad[-1]: 1}).status == 400
    assert text + "".join(chunk.choices[0].text for chunk in stream) == "b" * 200


def held_to(schema):
    return {"type": "json_schema", "json_schema": {"name": "it", "schema": schema}}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "thing"},
        {"$ref": "#/nowhere"},
        {"$ref": "#"},
        {"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]},
        {"type": "string", "pattern": "(a"},
        {"type": "array", "minItems": 10**9},
        {"enum": list(range(40_000))},
    ],
    ids=["no type", "no target", "a loop", "endless", "no pattern", "long", "huge"],
)
def test_vllm_17248_a_bad_schema_gets_400(server, schema):
    answer = post(server, messages=ASKED, response_format=held_to(schema), stream=True)
    assert (answer.status, answer.json()["error"]["param"]) == (400, "response_format")


def test_vllm_13260_a_model_that_loves_white_space_finishes_a_schema(server):
    items = {"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 2}
    schema = {"type": "object", "properties": {"a": items}, "required": ["a"]}
    blanks = dict.fromkeys(b" \n\t\r", 100)
    choice = choice_of(server, messages=ASKED, response_format=held_to(schema), logit_bias=blanks)
    assert choice["finish_reason"] == "stop"
    jsonschema.validate(json.loads(choice["message"]["content"]), schema)


@pytest.mark.parametrize("keys", [{"max_tokens": 0}, {"max_tokens": 2, "top_k": 1}])
def test_vllm_6521_10234_an_echo_has_finite_logprobs(server, keys):
    choice = choice_of(server, prompt="Hello", echo=True, logprobs=3, **keys)
    first, *scores = choice["logprobs"]["token_logprobs"]
    tops = [value for top in choice["logprobs"]["top_logprobs"][1:] for value in top.values()]
    assert choice["text"].startswith("Hello")
    assert (first, len(scores)) == (None, 6 + keys["max_tokens"])
    assert all(math.isfinite(value) and -100 < value <= 0 for value in scores + tops)


def test_vllm_2012_a_chat_has_one_bos(server, models_folder):
    text = JINJA.from_string(small.CHAT_TEMPLATE).render(
        messages=ASKED, add_generation_prompt=True, bos_token="<s>", eos_token="</s>"
    )
    ids = tokenizer_of(models_folder / "chat").encode(text, add_special_tokens=False).ids
    keys = {"max_tokens": 1, "temperature": 0}
    ours = post(server, messages=ASKED, logprobs=True, **keys).json()
    theirs = choice_of(server, prompt=ids, logprobs=0, **keys)["logprobs"]["token_logprobs"]
    assert ours["usage"]["prompt_tokens"] == len(ids)
    assert [ours["choices"][0]["logprobs"]["content"][0]["logprob"]] == theirs


def test_ollama_4967_a_long_conversation_is_never_cut_silently(server):
    def answer(tokens):
        content = "a" * (tokens - len("..user\n..assistant\n"))
        return post(server, messages=[{"role": "user", "content": content}], **GREEDY).json()

    for tokens in (CONTEXT - 1, CONTEXT):
        reply = answer(tokens)
        assert reply["choices"][0]["finish_reason"] == "length"
        assert (reply["usage"]["prompt_tokens"], reply["usage"]["total_tokens"]) == (
            tokens,
            CONTEXT,
        )
    assert answer(CONTEXT + 1)["error"]["code"] == "context_length_exceeded"


def test_ollama_7881_the_clients_accumulator_rebuilds_two_streamed_calls(client, agent):
    keys = {"model": "agent", "messages": ASKED, "tools": TOOLS, **agent.says("calls")}
    with client.chat.completions.stream(**keys) as stream:
        (choice,) = stream.get_final_completion().choices
    calls = choice.message.tool_calls
    assert [(call.function.name, json.loads(call.function.arguments)) for call in calls] == CALLS
    assert len({call.id for call in calls}) == 2
    assert (choice.message.role, choice.finish_reason) == ("assistant", "tool_calls")


def test_tei_146_a_long_text_is_cut_where_sentence_transformers_cuts_it(client, models_folder):
    """At max_seq_length, which is less than the model has positions for, and inside the frame."""
    text = "A long text. " * 30
    reference = tokenizer_of(models_folder / "embed")
    ids = np.int32(reference.encode(text, truncation=tokenizers.Truncation(48)).ids)
    feed = {"ids": ids, "types": 0 * ids, "positions": np.arange(48, dtype=np.int32)}
    (expected,) = Session(models_folder / "embed", threads=1).run(
        None, feed | {"starts": np.int32([0, 48])}
    )
    reply = client.embeddings.create(model="embed", input=text)
    assert (reply.data[0].embedding, reply.usage.prompt_tokens) == (expected[0].tolist(), 48)
    with pytest.raises(openai.BadRequestError, match="49 tokens"):
        client.embeddings.create(model="embed", input=[1] * 49)
