"""What a server's rebalancing costs its streams while experts move, and what it gains them.

python -m tests.bench.live_rebalance [MODEL] [--build build] [--streams 8] [--seconds 30]

Two servers of two ranks each take turns on one topic, and one of them may not rebalance. The exit
status is 1 if an answer changes, or if a pause for moves is longer than three steps.
"""

import argparse
import http.client
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from tests.bench.arguments import positive
from tests.bench.timing import Samples

NEW_TOKENS = 48
NAMES = ("merge", "search", "rotate", "flatten", "count", "invert", "split", "encode")
PROMPTS = [f"def {name}(items: list[int], k: int) -> list[int]:\n    result = [" for name in NAMES]
MOST_STEPS_IN_A_PAUSE = 3


@dataclass
class Turn:
    texts: list[str]
    gaps: list[float]  # Between two tokens of a stream, once every stream has had its first.
    tokens_per_second: float


class Client:
    def __init__(self, port: int, streams: int) -> None:
        self.port = port
        self.prompts = [PROMPTS[i % len(PROMPTS)] + "0, " * (i // 8) for i in range(streams)]

    def ask(self, path: str, body: object = None) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        if body is None:
            connection.request("GET", path)
        else:
            connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise RuntimeError(response.read().decode())
        return response

    def experts(self) -> dict[str, Any]:
        figures: dict[str, Any] = json.load(self.ask("/live"))["models"][0]["experts"]
        return figures

    def stream(self, prompt: str) -> tuple[str, list[float]]:
        body = {"prompt": prompt, "max_tokens": NEW_TOKENS, "temperature": 0, "logprobs": 0}
        text, times = "", []
        for line in self.ask("/v1/completions", body | {"stream": True, "ignore_eos": True}):
            if line.startswith(b"data: {"):
                times.append(time.perf_counter())
                text += json.loads(line[6:])["choices"][0]["text"]
        return text, times[:NEW_TOKENS]

    def turn(self) -> Turn:
        start = time.perf_counter()
        with ThreadPoolExecutor(len(self.prompts)) as pool:
            answers = list(pool.map(self.stream, self.prompts))
        rate = len(answers) * NEW_TOKENS / (time.perf_counter() - start)
        decoding = max(times[0] for _, times in answers)
        gaps = [b - a for _, times in answers for a, b in pairwise(times) if a >= decoding]
        return Turn([text for text, _ in answers], gaps, rate)


@contextmanager
def serving(options: argparse.Namespace, *flags: str) -> Iterator[Client]:
    command = [options.build / "bin/gearshift", "serve", options.model, "--ranks=2", "--port=0"]
    command += ["--speculation=0", f"--weights={options.weights}", *flags]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as server:
        try:
            while not (ready := re.search(r"http://\S+:(\d+)\s", Path(log.name).read_text())):
                if server.poll() is not None:
                    raise RuntimeError(Path(log.name).read_text())
                time.sleep(0.1)
            yield Client(int(ready[1]), options.streams)
        finally:
            server.terminate()


def recent_imbalance(client: Client) -> float:
    return statistics.mean(float(each["imbalance"]) for each in client.experts()["windows"][-3:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="configs/tiny-chat")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--weights", default="stored")
    parser.add_argument("--streams", type=positive, default=8)
    parser.add_argument(
        "--seconds", type=positive, default=30, help="to learn, and then to compare"
    )
    options = parser.parse_args()

    with serving(options, "--no-rebalance") as fixed, serving(options) as moving:
        wanted = fixed.turn().texts
        learning = []
        end = time.monotonic() + options.seconds
        while time.monotonic() < end:
            learning.append(moving.turn())
        turns: dict[Client, list[Turn]] = {fixed: [], moving: []}
        end = time.monotonic() + options.seconds
        while time.monotonic() < end:
            for client in sorted(turns, key=id, reverse=len(turns[fixed]) % 2 == 1):
                turns[client].append(client.turn())
        time.sleep(1.2)  # A window of load closes.
        rebalances = moving.experts()["rebalances"]
        imbalances = {client: recent_imbalance(client) for client in turns}

    def gaps_of(some: list[Turn]) -> list[float]:
        return [gap for turn in some for gap in turn.gaps]

    step = statistics.mean(gaps_of(turns[fixed]))
    pause = max((each["pause_seconds"] for each in rebalances), default=0)
    rates = {client: Samples([t.tokens_per_second for t in turns[client]]) for client in turns}
    changed = sum(turn.texts != wanted for turn in learning + turns[moving])
    print(f"{options.model}, {options.streams} streams; a step takes {1000 * step:.2f} ms")
    print(f"moves in each rebalance: {[each['moves'] for each in rebalances]}")
    print(f"longest pause for moves: {1000 * pause:.2f} ms, or {pause / step:.2f} steps")
    print(
        f"longest gap in a stream: {max(gaps_of(learning)) / step:.1f} steps while learning, "
        f"{max(gaps_of(turns[fixed])) / step:.1f} without rebalancing"
    )
    for name, client in (("fixed", fixed), ("rebalanced", moving)):
        print(
            f"{name}: imbalance {imbalances[client]:.3f}, {rates[client].median:.1f} tokens/s, "
            f"spread {rates[client].spread:.0%} over {len(turns[client])} turns"
        )
    print(f"gain: {rates[moving].median / rates[fixed].median:.3f}; changed answers: {changed}")
    return int(changed > 0 or pause > MOST_STEPS_IN_A_PAUSE * step)


if __name__ == "__main__":
    sys.exit(main())
