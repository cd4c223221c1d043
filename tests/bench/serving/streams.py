"""Streams over HTTP: their throughput beside `text bench`, and their gaps beside a long prompt."""

import json
import random
import selectors
import socket
import statistics
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import pairwise

from tests.bench.llama_cpp.engines import run
from tests.bench.serving import servers

STREAMS = 16
UNTIMED_TOKENS = 8
USUAL_TOKENS = 24
LEAST_SHARE = 0.95
MOST_STEPS = 5


class Streams(ExitStack):
    """Notes when each token arrives. One thread reads all, so it takes little from the server."""

    def __init__(self, port: int) -> None:
        super().__init__()
        self._port = port
        self._selector = self.enter_context(selectors.DefaultSelector())

    def start(self, prompt_tokens: int, new_tokens: int) -> list[float]:
        """At the API's default temperature. The list fills up during `read_until`."""
        prompt = random.choices(range(20, 250), k=prompt_tokens)
        keys = {"ignore_eos": True, "stream": True, "return_token_ids": True}
        body = json.dumps({"prompt": prompt, "max_tokens": new_tokens, **keys})
        head = f"POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        connection = self.enter_context(socket.create_connection((servers.HOST, self._port)))
        connection.sendall(f"{head}\r\n\r\n{body}".encode())
        times: list[float] = []
        self._selector.register(connection, selectors.EVENT_READ, (connection, times))
        return times

    def read_until(self, is_done: Callable[[], object]) -> None:
        while not is_done():
            ready = self._selector.select(servers.LOAD_SECONDS)
            if not ready:
                raise TimeoutError("no token came")
            for key, _ in ready:
                connection, times = key.data
                received = connection.recv(1 << 20)
                if not received or b'{"error"' in received:
                    raise RuntimeError(f"a stream failed: {received!r}")
                times += [time.perf_counter()] * received.count(b'"token_ids"')


def http_rate(port: int, tokens: int) -> float:
    with Streams(port) as streams:
        each = [streams.start(1, tokens + 3 * UNTIMED_TOKENS) for _ in range(STREAMS)]
        streams.read_until(lambda: min(map(len, each)) > UNTIMED_TOKENS + tokens)
    seconds = [times[UNTIMED_TOKENS + tokens] - times[UNTIMED_TOKENS] for times in each]
    return STREAMS * tokens / statistics.mean(seconds)


def direct_rate(model: str, threads: int, tokens: int) -> float:
    sizes = ("--prompt-tokens", 0, "--new-tokens", tokens, "--sequences", STREAMS)
    options = ("--threads", threads, "--repetitions", 2, "--json")
    finished = run(servers.GEARSHIFT, "text", "bench", model, *sizes, *options)
    return float(json.loads(finished.output)["samples"]["new"][-1])


def gaps_beside_prompt(port: int, prompt_tokens: int) -> tuple[float, float, float]:
    """A usual gap, the longest while the prompt runs, and the prompt's own time."""
    with Streams(port) as streams:
        each = [streams.start(8, 4 * prompt_tokens) for _ in range(STREAMS)]
        streams.read_until(lambda: min(map(len, each)) > UNTIMED_TOKENS + USUAL_TOKENS)
        usual = statistics.mean(
            b - a for times in each for a, b in pairwise(times[UNTIMED_TOKENS:])
        )
        start = time.perf_counter()
        late = streams.start(prompt_tokens, 1)
        streams.read_until(lambda: late and min(times[-1] for times in each) > late[0])
    longest = max(b - a for times in each for a, b in pairwise(times) if b > start)
    return usual, longest, late[0] - start


def seconds_alone(port: int, prompt_tokens: int) -> float:
    with Streams(port) as streams:
        start = time.perf_counter()
        times = streams.start(prompt_tokens, 1)
        streams.read_until(lambda: times)
    return times[0] - start


def measure(arguments: Namespace) -> Iterator[tuple[str, bool]]:
    for model in arguments.models:
        with servers.gearshift(model, arguments.threads) as port:
            http_rate(port, UNTIMED_TOKENS)
            rates = [
                (
                    http_rate(port, arguments.tokens),
                    direct_rate(model, arguments.threads, arguments.tokens),
                )
                for _ in range(arguments.rounds)
            ]
            ours, direct = sorted(rates, key=lambda pair: pair[0] / pair[1])[len(rates) // 2]
            line = f"{ours:.0f} tokens/s over HTTP, {direct:.0f} in text bench: {ours / direct:.1%}"
            yield f"{model}, {STREAMS} streams: {line}", ours >= LEAST_SHARE * direct

            alone = seconds_alone(port, arguments.prompt_tokens)
            trials = [
                gaps_beside_prompt(port, arguments.prompt_tokens) for _ in range(arguments.rounds)
            ]
            usual, longest, among = sorted(trials, key=lambda t: t[1] / t[0])[len(trials) // 2]
            yield (
                f"{model}, a prompt of {arguments.prompt_tokens} among them: the longest gap is "
                f"{longest / usual:.1f} usual steps of {usual * 1000:.1f} ms; the prompt takes "
                f"{among:.1f} s, and {alone:.1f} s alone",
                longest <= MOST_STEPS * usual,
            )
