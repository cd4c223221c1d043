"""Runs each engine's own benchmark program, in a new process, and reads its figures."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

Place = tuple[Path, int]  # A file, and a number of threads.


@dataclass(frozen=True)
class Work:
    """Either a prompt or new tokens."""

    prompt: int = 0
    new: int = 0
    cached: int = 0
    sequences: int = 1


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_bytes: int  # Mapped files included.


def run(*command: object) -> Finished:
    words = list(map(str, command))
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, text=True) as child:
            assert child.stdout is not None
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        if child.returncode != 0:
            log.seek(0)
            raise RuntimeError(f"{' '.join(words)} failed:\n{log.read()[-2000:]}")
    return Finished(output, seconds, usage.ru_maxrss << 10)


def _listed(values: Sequence[object]) -> str:
    return ",".join(map(str, values))


@dataclass(frozen=True)
class Gearshift:
    program: Path

    def rate(self, work: Work, place: Place) -> float:
        finished = self._text(
            "bench",
            place,
            *("--prompt-tokens", work.prompt, "--new-tokens", work.new, "--depth", work.cached),
            *("--sequences", work.sequences, "--repetitions", 1),
        )
        key = "prompt_tokens_per_second" if work.prompt else "new_tokens_per_second"
        return float(json.loads(finished.output)[key])

    def first_token(self, place: Place) -> Finished:
        return self._text("generate", place, "--prompt", "a", "--max-tokens", 1)

    def _text(self, step: str, place: Place, *options: object) -> Finished:
        shared = "--threads", place[1], "--kv-type", "f16", "--json"
        return run(self.program, "text", step, place[0], *shared, *options)


@dataclass(frozen=True)
class Setting:
    flash_attention: bool
    repacks: bool

    def __str__(self) -> str:
        on = {"flash attention": self.flash_attention, "repacking": self.repacks}
        return " and ".join(name for name in on if on[name]) or "neither"


SETTINGS = [Setting(*choice) for choice in product((True, False), repeat=2)]


@dataclass(frozen=True)
class LlamaCpp:
    """Its cache is float16 by default."""

    folder: Path

    def rate(self, work: Work, place: Place, setting: Setting, warm: bool = True) -> float:
        if work.sequences == 1:
            return self.rates(work, [place[0]], [place[1]], [setting], warm)[place, setting]
        finished = run(
            *(self.folder / "llama-batched-bench", "-m", place[0], "--output-format", "jsonl"),
            *("-t", place[1], "-tb", place[1], "-c", 256 * work.sequences),
            *("-npp", 1, "-ntg", work.new, "-npl", work.sequences),
            *("-fa", "on" if setting.flash_attention else "off"),
            "--repack" if setting.repacks else "--no-repack",
        )
        line = next(line for line in finished.output.splitlines() if line.startswith("{"))
        return float(json.loads(line)["speed_tg"])

    def rates(
        self,
        work: Work,
        files: Sequence[Path],
        threads: Sequence[int],
        settings: Sequence[Setting],
        warm: bool = True,
    ) -> dict[tuple[Place, Setting], float]:
        """In one process, which fills a cache once for all its tests that can share it."""
        finished = self._bench(work, files, sorted(threads, reverse=True), settings, warm)
        rates = {}
        for test in map(json.loads, finished.output.splitlines()):
            setting = Setting(bool(test["flash_attn"]), bool(test["repack"]))
            rates[(Path(test["model_filename"]), test["n_threads"]), setting] = test["avg_ts"]
        return rates

    def first_token(self, place: Place, setting: Setting) -> Finished:
        return self._bench(Work(new=1), [place[0]], [place[1]], [setting], warm=False)

    def _bench(
        self,
        work: Work,
        files: Sequence[Path],
        threads: Sequence[int],
        settings: Sequence[Setting],
        warm: bool,
    ) -> Finished:
        return run(
            *(self.folder / "llama-bench", "-m", _listed(files), "-t", _listed(threads)),
            *("-p", work.prompt, "-n", work.new, "-d", work.cached, "-r", 1, "-o", "jsonl"),
            *("-fa", _listed(list({"on" if s.flash_attention else "off" for s in settings}))),
            *("--repack", _listed(list({int(setting.repacks) for setting in settings}))),
            *([] if warm else ["--no-warmup"]),
        )
