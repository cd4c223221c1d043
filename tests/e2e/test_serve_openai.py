"""OpenAI's API through its own client and LangChain's. Their types check every reply."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import openai
import pydantic
import pytest
import small_checkpoints as small
from chat_families import ARGUMENTS, CALLS, FAMILIES, TOOLS
from openai.types import Completion, CreateEmbeddingResponse, Model
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from serving import wait_until
from texts import generate, logprobs_of, write_requests

ASKED = [{"role": "user", "content": "Hello"}]
TEXTS = ["a", "two words", "é" * 5, "a rather longer text than those"]
IDS = {"return_token_ids": True}

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # So the client calls /v1/completions.


class Trip(pydantic.BaseModel):
    mode: Literal["foot", "rail"]
    days: int = pydantic.Field(ge=1, le=9)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    kinds = {"org/chat": "llama", "embed": "bert", "rank": "bert_reranker"}
    return {name: small.write(kind, root / kind) for name, kind in kinds.items()}


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    return FAMILIES["hermes"].model(
        tmp_path_factory.mktemp("agent"), thinks="<think>Hm.</think>So."
    )


@pytest.fixture(scope="module")
def server(serve, folders, agent):
    models = [f"{name}={folder}" for name, folder in (folders | {"agent": agent.folder}).items()]
    with serve(
        *models, "--threads", 1, key="secret", env={"GEARSHIFT_API_KEY": "secret"}
    ) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=server.url + "/v1", api_key="secret", max_retries=0) as opened:
        yield opened


def checked(kind, reply):
    """The client itself takes any JSON."""
    return kind.model_validate(reply.to_dict())


def chat(client, model="org/chat", **keys):
    reply = client.chat.completions.create(model=model, messages=ASKED, **keys)
    if keys.get("stream"):
        return [checked(ChatCompletionChunk, chunk) for chunk in reply]
    return checked(ChatCompletion, reply)


def test_the_models_are_listed(client):
    assert [checked(Model, each).id for each in client.models.list()] == [
        *("org/chat", "embed", "rank", "agent")
    ]
    assert client.models.retrieve("org/chat").max_model_len == 512
    with pytest.raises(openai.NotFoundError) as refusal:
        client.models.retrieve("other")
    assert refusal.value.code == "model_not_found"


def test_a_stream_joins_to_the_plain_reply(client):
    keys = {"max_tokens": 12, "seed": 3, "n": 2, "logprobs": True, "top_logprobs": 3}
    plain = chat(client, **keys)
    *chunks, last = chat(client, stream=True, stream_options={"include_usage": True}, **keys)
    assert len({chunk.id for chunk in chunks}) == 1
    assert (last.choices, last.usage.total_tokens) == ([], plain.usage.total_tokens)
    assert plain.choices[0].message != plain.choices[1].message
    for index, choice in enumerate(plain.choices):
        parts = [part for chunk in chunks for part in chunk.choices if part.index == index]
        assert [part.delta.role for part in parts if part.delta.role] == ["assistant"]
        assert "".join(part.delta.content or "" for part in parts) == choice.message.content
        assert [part.finish_reason for part in parts][-2:] == [None, choice.finish_reason]
        entries = [entry for part in parts if part.logprobs for entry in part.logprobs.content]
        assert entries == choice.logprobs.content
        assert {len(entry.top_logprobs) for entry in entries} == {3}
        said = b"".join(bytes(entry.bytes) for entry in entries)
        assert said.decode(errors="replace") == choice.message.content
    assert plain.usage.prompt_tokens == len("..user\nHello..assistant\n")
    assert plain.usage.completion_tokens == sum(len(c.logprobs.content) for c in plain.choices)


def test_a_chat_without_a_limit_runs_to_the_contexts_end(client):
    reply = chat(client, temperature=0, extra_body={"ignore_eos": True})
    assert (reply.usage.total_tokens, reply.choices[0].finish_reason) == (512, "length")
    assert chat(client, max_tokens=1).usage.prompt_tokens_details.cached_tokens == 16


def test_prompts_have_four_forms_and_choices_go_across_them(client):
    def texts(prompt, **keys):
        reply = client.completions.create(model="org/chat", prompt=prompt, temperature=0, **keys)
        choices = checked(Completion, reply).choices
        assert [choice.index for choice in choices] == list(range(len(choices)))
        return [choice.text for choice in choices], reply.usage

    (one,), usage = texts("Once", extra_body={"ignore_eos": True})
    assert usage.completion_tokens == 16
    (two,), _ = texts(list(b"Twice"))
    assert texts(["Once", "Twice"], n=2)[0] == [one, one, two, two]
    both, usage = texts([list(b"Once"), list(b"Twice")], n=2, echo=True)
    assert (both[1:3], usage.prompt_tokens) == (["Once" + one, "Twice" + two], 9)
    stream = client.completions.create(model="org/chat", prompt="Once", temperature=0, stream=True)
    assert "".join(chunk.choices[0].text for chunk in stream) == one


def test_an_echo_scores_the_prompt_even_when_it_is_cached(client, folders):
    prompt = "A prompt of more than two pages, with é in it"
    ids = list(prompt.encode())
    expected = logprobs_of(folders["org/chat"], ids, vocabulary=260)[
        np.arange(len(ids) - 1), ids[1:]
    ]
    for _ in range(2):
        keys = {"prompt": prompt, "echo": True, "logprobs": 1, "max_tokens": 1}
        (choice,) = client.completions.create(model="org/chat", **keys).choices
        scores = choice.logprobs
        assert (scores.token_logprobs[0], scores.top_logprobs[0]) == (None, None)
        np.testing.assert_allclose(scores.token_logprobs[1:-1], expected, atol=0.1)
        assert scores.tokens[-9:-7] == ["bytes:\\xc3", "bytes:\\xa9"]
        assert scores.text_offset[:3] + scores.text_offset[-1:] == [0, 1, 2, len(prompt)]


def test_32_clients_get_what_the_command_gives_alone(client, gearshift, folders):
    requests = [
        {"messages": [{"role": "user", "content": "Tell me " * (i % 7) + str(i)}], "max_tokens": 20}
        | ({"temperature": 0} if i % 2 else {"temperature": 1, "seed": i, "top_p": 1 - i / 64})
        for i in range(32)
    ]
    alone = generate(gearshift, folders["org/chat"], requests, "--max-sequences", 1)["completions"]

    def answer(request):
        (choice,) = client.chat.completions.create(
            model="org/chat", extra_body=IDS, **request
        ).choices
        return choice.token_ids, choice.message.content

    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(answer, requests)) == [(each["ids"], each["text"]) for each in alone]


def test_tool_calls_go_out_and_their_results_come_back(client, agent):
    (choice,) = chat(client, "agent", tools=TOOLS, **agent.says("calls")).choices
    calls = choice.message.tool_calls
    assert [(c.function.name, json.loads(c.function.arguments)) for c in calls] == CALLS
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    results = [{"role": "tool", "tool_call_id": call.id, "content": "Fine"} for call in calls]
    messages = [*ASKED, choice.message.model_dump(), *results]
    keys = {"model": "agent", "messages": messages, "tools": TOOLS, **agent.says("thinks")}
    message = client.chat.completions.create(**keys).choices[0].message
    assert (message.reasoning_content, message.content) == ("Hm.", "So.")
    deltas = [
        chunk.choices[0].delta
        for chunk in chat(client, "agent", stream=True, **agent.says("thinks"))
    ]
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "Hm."
    assert "".join(delta.content or "" for delta in deltas) == "So."


def test_the_client_parses_a_schemas_answer_and_a_forced_call(client):
    parse = client.chat.completions.parse
    message = (
        parse(model="org/chat", messages=ASKED, response_format=Trip, seed=1).choices[0].message
    )
    assert isinstance(message.parsed, Trip)
    tools = [openai.pydantic_function_tool(Trip)]
    choice = {"type": "function", "function": {"name": "Trip"}}
    reply = parse(model="agent", messages=ASKED, tools=tools, tool_choice=choice, temperature=0)
    assert isinstance(reply.choices[0].message.tool_calls[0].function.parsed_arguments, Trip)


def test_embeddings_are_the_commands_in_every_form(client, gearshift, folders):
    path = write_requests(gearshift.folder, [{"input": text} for text in TEXTS])
    expected = gearshift.json("text", "embed", folders["embed"], "--requests", path)["embeddings"]

    def embed(given, **keys):
        reply = client.embeddings.create(model="embed", input=given, **keys)
        return [each.embedding for each in checked(CreateEmbeddingResponse, reply).data]

    ids = [[small.BOS, *text.encode(), small.EOS] for text in TEXTS]
    assert embed(TEXTS) == embed(TEXTS, encoding_format="float") == embed(ids) == expected
    assert embed(TEXTS[1]) == embed(ids[1]) == expected[1:2]
    cut = np.array(expected)[:, :5]
    unit = cut / np.linalg.norm(cut, axis=1, keepdims=True)
    np.testing.assert_allclose(embed(TEXTS, dimensions=5), unit, atol=1e-6)
    usage = client.embeddings.create(model="embed", input=TEXTS).usage
    assert usage.prompt_tokens == usage.total_tokens == sum(map(len, ids))
    with ThreadPoolExecutor(16) as pool:  # They share steps, and the last needs several.
        sizes = [*range(1, 16), 150]
        answers = pool.map(lambda size: embed((TEXTS * 40)[:size]), sizes)
        assert list(answers) == [(expected * 40)[:size] for size in sizes]


def test_the_three_routes_of_reranking(server, gearshift, folders):
    command = ("text", "rerank", folders["rank"], "--query", "why", "--document", *TEXTS)
    (ranking,) = gearshift.json(*command)["rankings"]
    asked = {"model": "rank", "query": "why", "documents": TEXTS}
    results = server.post("/v1/rerank", asked).json()["results"]
    assert [(r["index"], r["relevance_score"]) for r in results] == [
        (each["index"], pytest.approx(1 / (1 + math.exp(-each["score"])))) for each in ranking
    ]
    wrapped = {"documents": [{"text": text} for text in TEXTS], "return_documents": True}
    (best,) = server.post("/v2/rerank", asked | wrapped | {"top_n": 1}).json()["results"]
    assert best == results[0] | {"document": {"text": TEXTS[best["index"]]}}
    assert (
        server.post("/rerank", {"query": "why", "texts": TEXTS, "raw_scores": True}).json()
        == ranking
    )


def test_a_rerankers_own_probabilities_stay_as_they_are(serve, gearshift, tmp_path):
    folder = small.write("xlm_roberta_reranker", tmp_path / "model")
    command = ("text", "rerank", folder, "--query", "a", "--document", "b")
    (ranking,) = gearshift.json(*command)["rankings"]
    with serve(folder, "--threads", 1) as alone:
        assert alone.post("/rerank", {"query": "a", "texts": ["b"]}).json() == ranking


CHAT = ("/v1/chat/completions", {"model": "org/chat", "messages": ASKED, "max_tokens": 1})
COMPLETE = ("/v1/completions", {"model": "org/chat", "prompt": "a"})
EMBED = ("/v1/embeddings", {"model": "embed", "input": "a"})
RERANK = ("/v1/rerank", {"model": "rank", "query": "a", "documents": ["b"]})
IMAGE = [{"role": "user", "content": [{"image_url": {"url": "a.png"}, "type": "image_url"}]}]


@pytest.mark.parametrize(
    ("route", "key", "value", "complaint"),
    [
        (CHAT, "model", "embed", "this route needs a decoder"),
        (CHAT, "model", None, "name one"),
        (CHAT, "messages", IMAGE, "image_url"),
        (CHAT, "messages", [{"role": "user", "content": 1}], "text as content"),
        (CHAT, "messages", None, "needs them"),
        (CHAT, "temperature", 2.5, "0 to 2"),
        (CHAT, "n", 129, "1 to 128"),
        (CHAT, "top_logprobs", 2, "needs logprobs"),
        (CHAT, "tools", [{"type": "web_search"}], "a function with a name"),
        (CHAT, "tool_choice", "required", "no tools"),
        (CHAT, "audio", {}, "not supported"),
        (CHAT, "max_tokens", -1, "whole number"),
        (COMPLETE, "suffix", "b", "supported"),
        (COMPLETE, "prompt", ["a", 1], "list of either"),
        (COMPLETE, "prompt", ["a", ""], "no tokens"),
        (EMBED, "input", [], "list of either"),
        (EMBED, "input", [[1], [999]], "input 1: the id 999"),
        (EMBED, "dimensions", 24, "1 to 23"),
        (RERANK, "documents", ["a", 2], "not text"),
    ],
)
def test_a_mistake_gets_400_with_its_key(server, route, key, value, complaint):
    path, body = route
    answer = server.post(path, body | {key: value, "stream": True})
    error = answer.json()["error"]
    assert (answer.status, error["type"], error["param"]) == (400, "invalid_request_error", key)
    assert complaint in error["message"]


def test_no_value_of_any_key_is_a_server_error(server):
    values = [True, -1, 1e300, "", "a", [], [[]], [{}], {}, {"type": [], "function": 1, "name": 1}]
    call = {"id": "a", "function": {"name": "f", "arguments": "{}"}}
    keys = [
        "model",
        "messages",
        "prompt",
        "input",
        "query",
        "documents",
        "top_n",
        "tools",
        "tool_choice",
        "response_format",
        "n",
        "stop",
        "seed",
        "stream",
        "stream_options",
        "logprobs",
        "logit_bias",
        "chat_template_kwargs",
        "best_of",
    ]
    for value in values:
        bodies = [(path, body | {key: value}) for path, body in (CHAT, COMPLETE) for key in keys]
        bodies += [
            (path, body | {key: value}) for path, body in (EMBED, RERANK) for key in keys[:7]
        ]
        for calls in (value, [value], [call | {"function": {"name": "f", "arguments": value}}]):
            said = {"messages": [*ASKED, {"role": "assistant", "tool_calls": calls}]}
            bodies.append((CHAT[0], CHAT[1] | said))
        for path, body in bodies:
            assert server.post(path, body | {"max_tokens": 1}).status in (200, 400, 404), body


def test_null_and_unknown_keys_are_passed_over_and_nothing_is_logged(server):
    parts = [{"role": "user", "content": [{"type": "text", "text": "private"}], "name": None}]
    odd = {"messages": parts, "stop": None, "n": None, "temprature": "private", "store": True}
    assert server.post(CHAT[0], CHAT[1] | odd).status == 200
    assert "private" not in server.log()
    assert "temprature" not in server.log()


def test_a_wrong_key_and_the_responses_api(client):
    with pytest.raises(openai.AuthenticationError) as refusal:
        client.with_options(api_key="wrong").models.list()
    assert refusal.value.code == "invalid_api_key"
    with pytest.raises(openai.NotFoundError, match="/v1/chat/completions"):
        client.responses.create(model="org/chat", input="a")


def test_the_metrics_count_what_usage_does(server, client):
    def read():
        names = [
            "prompt_tokens_total",
            "prefix_cache_hits_total",
            "generation_tokens_total",
            "request_success_total",
            "time_to_first_token_seconds_count",
            "request_queue_time_seconds_count",
            "inter_token_latency_seconds_count",
            "request_generation_tokens_sum",
        ]
        return np.array([server.metric(name, model_name="org/chat") for name in names])

    def is_idle():
        gauges = ("num_requests_running", "num_requests_waiting", "kv_cache_usage_perc")
        return not any(server.metric(name) for name in gauges)

    wait_until(is_idle)
    before = read()
    usage = chat(client, max_tokens=5, extra_body={"ignore_eos": True}).usage
    cached = usage.prompt_tokens_details.cached_tokens
    assert list(read() - before) == [usage.prompt_tokens, cached, 5, 1, 1, 1, 4, 5]
    wait_until(is_idle)


def test_langchain(server, client, agent):
    from langchain_openai import ChatOpenAI, OpenAIEmbeddings

    address = {"base_url": server.url + "/v1", "api_key": "secret"}
    model = ChatOpenAI(model="org/chat", temperature=0, max_tokens=9, **address)
    expected = chat(client, temperature=0, max_tokens=9).choices[0].message.content
    assert model.invoke("Hello").content == expected
    assert "".join(chunk.content for chunk in model.stream("Hello")) == expected
    free = ChatOpenAI(model="org/chat", seed=1, **address)
    assert isinstance(free.with_structured_output(Trip).invoke("Hello"), Trip)

    bias = {agent.starts["calls"]: 15}
    bound = ChatOpenAI(model="agent", temperature=0, logit_bias=bias, **address).bind_tools(TOOLS)
    first, *rest = bound.stream("Hello")
    for answer in (bound.invoke("Hello"), sum(rest, first)):
        assert [call["args"] for call in answer.tool_calls] == [ARGUMENTS, {}]

    embedder = OpenAIEmbeddings(model="embed", check_embedding_ctx_length=False, **address)
    direct = client.embeddings.create(model="embed", input=TEXTS).data
    assert embedder.embed_documents(TEXTS) == [each.embedding for each in direct]
