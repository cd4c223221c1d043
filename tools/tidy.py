"""Runs clang-tidy on a build's sources, apart from those that passed just as they are now.

A source that passes leaves a stamp in the user's cache folder. The stamp is named for all that the
verdict depends on, so that every checkout can use it.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STAMPS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gearshift/tidy"


def digest(text: bytes) -> str:
    return hashlib.sha256(text.replace(bytes(ROOT), b"")).hexdigest()


@cache
def file_digest(path: Path) -> str:
    return digest(path.read_bytes())


class Source:
    """One entry of compile_commands.json."""

    def __init__(self, entry: dict[str, str], settings: bytes) -> None:
        self.path = entry["file"]
        words = shlex.split(entry["command"])
        del words[words.index("-o") : words.index("-o") + 2]
        rule = subprocess.check_output([*words, "-M"], cwd=entry["directory"], text=True)
        read = [
            Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", ""))[1:]
        ]
        self.own_bytes = sum(path.stat().st_size for path in read if path.is_relative_to(ROOT))
        facts = [*words, *(f"{path} {file_digest(path)}" for path in read)]
        self.stamp = STAMPS / digest(settings + "\n".join(facts).encode())

    def check(self, command: list[str]) -> bool:
        process = subprocess.run([*command, self.path], capture_output=True, text=True)
        if process.returncode == 0:
            self.stamp.touch()
        else:
            self.stamp.unlink(missing_ok=True)
            print(process.stdout + process.stderr, end="", flush=True)
        return process.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the name of clang-tidy")
    parser.add_argument("build", type=Path, help="the folder of compile_commands.json")
    parser.add_argument("--all", action="store_true", help="ignore the stamps")
    options = parser.parse_args()

    settings = subprocess.check_output([options.program, "--version"])
    settings += (ROOT / ".clang-tidy").read_bytes()
    entries = json.loads((options.build / "compile_commands.json").read_text())
    command = [options.program, "--quiet", "-p", str(options.build)]
    STAMPS.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sources = list(pool.map(lambda entry: Source(entry, settings), entries))
        due = [source for source in sources if options.all or not source.stamp.exists()]
        due.sort(key=lambda source: -source.own_bytes)  # No long one is left to run alone.
        failed = sum(not passed for passed in pool.map(lambda each: each.check(command), due))
    print(f"clang-tidy: {len(due)} of {len(sources)} sources checked, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
