"""Times the server over HTTP, on loopback. The exit status is 1 if a figure misses its target."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from tests.bench.arguments import positive
from tests.bench.machine import describe_machine
from tests.bench.serving.llama_server import SETTINGS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench serve", description=__doc__)
    rows = parser.add_subparsers(dest="row", required=True)
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--threads", type=positive, default=2, help="(default: 2)")

    def row(name: str, summary: str, **sizes: int) -> argparse.ArgumentParser:
        own = rows.add_parser(name, parents=[shared], help=summary)
        for size, default in sizes.items():
            flag = "--" + size.replace("_", "-")
            own.add_argument(flag, type=positive, default=default, help=f"(default: {default})")
        return own

    summary = "16 streams beside text bench, and their longest gap when a long prompt arrives"
    streams = row("streams", summary, rounds=3, tokens=48, prompt_tokens=2000)
    streams.add_argument("models", nargs="+", metavar="MODEL")

    summary = "16 clients with a shared system prompt, against llama-server"
    add = row("llama-server", summary, requests=48, tokens=64, system_tokens=1000).add_argument
    add("folder", type=Path, help="holds llama-server, built for this CPU")
    add("file", type=Path, metavar="GGUF")
    add("tokenizer", help="the model's folder or hub id, with which aiperf measures its prompts")
    add("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS), help="(default: all)")

    row("embeddings", "texts of mixed lengths, against fastembed", rounds=3, texts=256)
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    print(describe_machine())
    has_missed = False
    module = import_module(f"{__package__}.{arguments.row.replace('-', '_')}")
    for line, meets_target in module.measure(arguments):
        print(line + ("" if meets_target else " (misses the target)"), flush=True)
        has_missed |= not meets_target
    return has_missed


if __name__ == "__main__":
    sys.exit(main())
