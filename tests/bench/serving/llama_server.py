"""Against llama-server, under aiperf: 16 clients whose chats share a long system prompt."""

import json
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.bench.serving import servers

CLIENTS = 16
QUESTION_TOKENS = 32
TARGET = 2.0

SETTINGS = {
    "defaults": (),
    "no-repack": ("--no-repack",),
    "kv-unified": ("--kv-unified",),
    "no-flash": ("--flash-attn", "off"),
}


@dataclass
class Figures:
    tokens_per_second: float
    first_token_ms: float

    def __str__(self) -> str:
        return (
            f"{self.tokens_per_second:.0f} tokens/s, first token after {self.first_token_ms:.0f} ms"
        )


def under_load(port: int, arguments: Namespace) -> Figures:
    options = {
        "--url": f"http://{servers.HOST}:{port}",
        "--model": "model",
        "--endpoint-type": "chat",
        "--tokenizer": arguments.tokenizer,
        "--concurrency": CLIENTS,
        "--request-count": arguments.requests,
        "--num-dataset-entries": arguments.requests,
        "--shared-system-prompt-length": arguments.system_tokens,
        "--isl": QUESTION_TOKENS,
        "--osl": arguments.tokens,
        "--extra-inputs": "ignore_eos:true",
        "--random-seed": 1,
        "--workers-max": 1,
        "--record-processors": 1,
        "--ui-type": "none",
    }
    # Without the last two, it would also ask other ports of this machine for figures.
    switches = [
        "--streaming",
        "--use-server-token-count",
        "--no-gpu-telemetry",
        "--no-server-metrics",
    ]
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("aiperf"), "profile", "--artifact-dir", folder]
        command += [*switches, *(word for option in options.items() for word in option)]
        finished = subprocess.run(
            list(map(str, command)),
            capture_output=True,
            text=True,
            env=os.environ | {"NO_PROXY": servers.HOST},
        )
        if finished.returncode != 0:
            raise RuntimeError(f"aiperf failed:\n{(finished.stdout + finished.stderr)[-3000:]}")
        report = json.loads(Path(folder, "profile_export_aiperf.json").read_text())
    if report["request_count"]["avg"] != arguments.requests:
        raise RuntimeError(f"some requests failed: {report.get('error_summary')}")
    return Figures(report["output_token_throughput"]["avg"], report["time_to_first_token"]["p50"])


def peer_figures(arguments: Namespace, setting: str) -> Figures:
    context = CLIENTS * (arguments.system_tokens + QUESTION_TOKENS + arguments.tokens + 256)
    command = (arguments.folder / "llama-server", "--model", arguments.file, "--alias", "model")
    sizes = ("--threads", arguments.threads, "--parallel", CLIENTS, "--ctx-size", context)
    with servers.running(*command, *sizes, *SETTINGS[setting], ready="/health") as port:
        return under_load(port, arguments)


def measure(arguments: Namespace) -> Iterator[tuple[str, bool]]:
    with servers.gearshift(arguments.file, arguments.threads) as port:
        ours = under_load(port, arguments)
    yield f"Gearshift: {ours}", True
    peers = []
    for setting in arguments.settings:
        peers.append(peer_figures(arguments, setting))
        yield f"llama-server, {setting}: {peers[-1]}", True
    speed = ours.tokens_per_second / max(peer.tokens_per_second for peer in peers)
    promptness = min(peer.first_token_ms for peer in peers) / ours.first_token_ms
    yield f"Tokens a second, over its best: {speed:.2f}", speed >= TARGET
    yield (
        f"Its best median time to the first token, over ours: {promptness:.2f}",
        promptness >= TARGET,
    )
