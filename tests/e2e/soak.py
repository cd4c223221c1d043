"""Every route at once, among clients that hang up, send nonsense and overfill the queues."""

import json
import random
import re
import select
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import small_checkpoints as small
from kserve_models import (
    exchange,
    gate_output,
    gate_request,
    held,
    output_of,
    raw_post,
    receive,
    send,
    write_gate,
)
from serving import wait_until

CLIENTS = 8
QUEUE = 24
EXCESS = 8  # Of a burst over that.
ROUND = 250  # Requests, of which the last are two bursts.
TEXTS = [f"{'word ' * (n % 7)}number {n}" for n in range(24)]
NONSENSE = [None, -1, 2**64, 1e308, "", "\ud800", [], [[]], [-5], {}, {"a": [None]}, True]
PAGES = ["/", "/live", "/metrics", "/health", "/v1/models", "/v2", "/v2/models/gate"]


def streamed_text(answer):
    *events, last = re.findall(r"^data: (.*)$", answer.body.decode(), re.MULTILINE)
    assert last == "[DONE]"
    choices = [choice for event in events for choice in json.loads(event)["choices"]]
    return "".join(choice["delta"].get("content") or "" for choice in choices)


class Soak:
    """The expected answers are those of the steps, which run without a server."""

    def __init__(self, gearshift, root):
        chat = root / "configs/tiny-chat"
        embed = small.write("bert", gearshift.folder / "embed")
        rank = small.write("bert_reranker", gearshift.folder / "rank")
        gate = write_gate(gearshift.folder / "gate.onnx")
        self.arguments = [f"chat={chat}", embed, rank, gate, "--threads", 1, "--max-batch", 4]
        # So that the cache of finished texts is full within the first thousand requests.
        self.arguments += ["--max-queue", QUEUE, "--model-option", "chat:prefix_bytes=64KiB"]

        def run(step, model, requests):
            path = gearshift.folder / "requests.jsonl"
            path.write_text("\n".join(map(json.dumps, requests)))
            return gearshift.json("text", step, model, "--requests", path, "--threads", 1)

        sampling = [{"max_tokens": 1 + n % 8, "temperature": n % 2, "seed": n} for n in range(24)]
        self.prompts = [own | {"prompt": text} for own, text in zip(sampling, TEXTS, strict=True)]
        self.chats = [
            own | {"messages": [{"role": "user", "content": text}]}
            for own, text in zip(sampling, TEXTS, strict=True)
        ]
        texts = [
            each["text"] for each in run("generate", chat, self.prompts + self.chats)["completions"]
        ]
        self.completions, self.answers = texts[: len(TEXTS)], texts[len(TEXTS) :]
        self.embeddings = run("embed", embed, [{"prompt": text} for text in TEXTS])["embeddings"]
        documents = [word for text in TEXTS for word in ("--document", text)]
        ranked = gearshift.json("text", "rerank", rank, "--query", "which", *documents)
        self.scores = {each["index"]: sigmoid(each["score"]) for each in ranked["rankings"][0]}
        self.outcomes = Counter()

    def cases(self, n):
        """For each route: a path, a body, and whether an answer to it is right."""
        x = [[n, 1, 2][: 1 + n % 3]] * (1 + n % 2)
        return [
            (
                "/v1/chat/completions",
                self.chats[n] | {"model": "chat", "stream": True},
                lambda a: streamed_text(a) == self.answers[n],
            ),
            (
                "/v1/chat/completions",
                self.chats[n] | {"model": "chat"},
                lambda a: a.json()["choices"][0]["message"]["content"] == self.answers[n],
            ),
            (
                "/v1/completions",
                self.prompts[n] | {"model": "chat"},
                lambda a: a.json()["choices"][0]["text"] == self.completions[n],
            ),
            (
                "/v1/embeddings",
                {"model": "embed", "input": TEXTS[n]},
                lambda a: is_near(a.json()["data"][0]["embedding"], self.embeddings[n]),
            ),
            (
                "/v1/rerank",
                {"model": "rank", "query": "which", "documents": [TEXTS[n]]},
                lambda a: is_near(a.json()["results"][0]["relevance_score"], self.scores[n]),
            ),
            (
                "/v2/models/gate/infer",
                gate_request(x, n % 8),
                lambda a: output_of(a) == gate_output(x, n % 8),
            ),
        ]

    def judge(self, answer, is_right):
        if answer.status == 429:
            return "overload"
        assert answer.status == 200, answer.body
        assert is_right(answer), answer.body
        return "right"

    def one_request(self, server, seed):
        rng = random.Random(seed)
        path, body, is_right = rng.choice(self.cases(rng.randrange(len(TEXTS))))
        kind = rng.choices(["valid", "page", "hang-up", "malformed"], [12, 1, 4, 3])[0]
        if kind == "valid":
            return self.judge(exchange(server, raw_post(body, path)), is_right)
        if kind == "page":
            assert server.get(rng.choice(PAGES)).status == 200
        elif kind == "hang-up":
            request = raw_post(body | {"max_tokens": 60, "ignore_eos": True}, path)
            moment = rng.choice(["sending", "waiting", "reading"])
            with send(
                server, request[: rng.randrange(len(request))] if moment == "sending" else request
            ) as client:
                if moment == "reading" and body.get("stream"):
                    client.recv(1)
        elif rng.random() < 0.5:
            text = json.dumps(body).encode()
            assert server.post(path, text[: rng.randrange(len(text))]).status in (400, 429)
        else:
            body[rng.choice(sorted(body.keys() - {"max_tokens"}))] = rng.choice(NONSENSE)
            answer = server.post(path, body)
            assert answer.status < 500, (body, answer.body)
        return kind

    def bursts(self, server):
        cases = [self.cases(n % len(TEXTS)) for n in range(QUEUE + EXCESS)]
        chats, inferences = ([each[route] for each in cases] for route in (0, -1))
        with held(server):
            clients = [send(server, raw_post(body, path)) for path, body, _ in chats + inferences]
            # All that the queue has no room for are refused while the model is still busy.
            at_gate = clients[len(chats) :]
            wait_until(lambda: len(select.select(at_gate, [], [], 0)[0]) == 1 + EXCESS)
        for client, (_, _, is_right) in zip(clients, chats + inferences, strict=True):
            with client:
                self.outcomes[self.judge(receive(client), is_right)] += 1

    def run(self, server, rounds):
        """Ends once the server is idle, and has all its pages back."""
        with ThreadPoolExecutor(CLIENTS) as clients:
            for _ in range(rounds):
                first = self.outcomes.total()
                seeds = range(first, first + ROUND - 2 * (QUEUE + EXCESS))
                self.outcomes.update(
                    clients.map(lambda seed: self.one_request(server, seed), seeds)
                )
                for gauge in (
                    "num_requests_waiting",
                    "num_requests_running",
                    "kv_cache_usage_perc",
                ):
                    wait_until(lambda gauge=gauge: server.metric(gauge) == 0)
                self.bursts(server)
        wait_until(lambda: server.metric("kv_cache_usage_perc") == 0)


def is_near(values, expected):
    return np.allclose(values, expected, atol=1e-5)


def sigmoid(logit):
    return 1 / (1 + np.exp(-logit))
