"""Default plans beside EPLB's, on load that neither has seen.

python -m tests.bench.held_out_plans [--build build] [--seed 0] [--routing STORE [--model MODEL]]

--routing is a load store with a label for each kind of text. With --model, an MoE checkpoint of 32
experts such as Granite, it is recorded first. The exit status is 1 if a target is missed.
"""

import argparse
import gettext
import inspect
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np

from tests.bench import load_cases
from tests.bench.load_cases import Array, Rng

SHARED_DATA = Path(__file__).parents[3] / "shared/data"
SHAPES = ((32, 9), (64, 5))
ROUTING_SHAPES = ((8, 5), (16, 3))
PROMPTS, PROMPT_BYTES = 8, 1000
MOST_SECONDS = 5
EVEN = ("--dispatch", "even")


@dataclass
class Command:
    program: Path
    folder: Path

    def __call__(self, *words: object) -> Any:
        line = [str(word) for word in (self.program, *words, "--json")]
        done = subprocess.run(line, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        return json.loads(done.stdout)

    def plan(self, load: Array, shape: tuple[int, int], output: str, *options: object) -> Any:
        np.save(self.folder / "seen.npy", load)
        size = ("--ranks", shape[0], "--slots", shape[1])
        return self("hotspot", "plan", "seen.npy", *size, "--output", output, *options)

    def score(self, load: Array, placement: str, rule: tuple[object, ...] = EVEN) -> float:
        np.save(self.folder / "later.npy", load)
        result = self("hotspot", "score", "later.npy", "--placement", placement, *rule)
        return float(result["imbalance"])

    def compare(
        self, seen: Array, later: Array, shape: tuple[int, int], nodes: int
    ) -> tuple[float, float]:
        """Without nodes, plans have default options, and replicas share evenly as EPLB expects."""
        rule = ("--dispatch", "nearest", "--nodes", nodes) if nodes else ()
        self.plan(seen, shape, "ours.json", "--hold-out", 0, *rule)
        self.plan(seen, shape, "eplb.json", "--hold-out", 0, "--policy", "eplb")
        ours, theirs = (
            self.score(later, plan, rule or EVEN) for plan in ("ours.json", "eplb.json")
        )
        return ours, theirs


@dataclass
class Row:
    name: str
    shape: tuple[int, int]
    figures: list[tuple[float, float]]  # Ours and EPLB's, for each way to hold load out.
    differs_in_kind: bool = False

    @property
    def share(self) -> float:
        """Our excess over 1, as a share of EPLB's."""
        ours, theirs = np.mean(self.figures, axis=0)
        return float((ours - 1) / (theirs - 1))

    def show(self) -> "Row":
        ours, theirs = np.mean(self.figures, axis=0)
        size = f"{self.shape[0]} x {self.shape[1]}"
        print(
            f"| {self.name} | {size} | {theirs:.3f} | {ours:.3f} | {self.share:.2f} |", flush=True
        )
        return self


def deepseek_rows(command: Command, rng: Rng) -> Iterator[Row]:
    shares = load_cases.deepseek_workloads(SHARED_DATA)
    counts = load_cases.counted(rng, shares, 10_000_000)
    mix = load_cases.changing_mix(rng, shares, 44)
    drift = [(counts[0], load_cases.counted(rng, load_cases.drifted(rng, shares[0], 0.1, 32)))]
    folds = [(np.delete(counts, held, axis=0), counts[held]) for held in range(len(counts))]
    cases = (
        ("Three DeepSeek workloads for the fourth", folds, False),
        ("A changing mix of the four: 12 windows for the next 32", [(mix[:12], mix[12:])], False),
        ("One snapshot, and then every expert drifts by 10%", drift, False),
        ("The same under SGLang's dispatch, 8 ranks to a node", drift, True),
    )
    for name, days, is_nearest in cases:
        for shape in SHAPES:
            nodes = shape[0] // 8 if is_nearest else 0
            figures = [command.compare(seen, later, shape, nodes) for seen, later in days]
            yield Row(name, shape, figures, differs_in_kind=days is not drift)


def beats_eplb(rows: list[Row]) -> bool:
    """It is never worse beyond noise, and much better on average where windows differ in kind."""
    means = [
        np.mean([row.share for row in rows if row.differs_in_kind and row.shape == shape])
        for shape in SHAPES
    ]
    return all(row.share < 1.01 for row in rows) and all(mean <= 0.7 for mean in means)


def texts() -> dict[str, str]:
    """Python's manual and library, and two translations of the messages of coreutils."""
    kinds = {
        "prose": " ".join(" ".join(topics.values()).split()),
        "code": "".join(inspect.getsource(module) for module in (argparse, inspect, subprocess)),
    }
    for language in ("de", "ja"):
        catalogue = vars(gettext.translation("coreutils", "/usr/share/locale", [language]))
        kinds[language] = " ".join(" ".join(catalogue["_catalog"].values()).split())
    return kinds


def record(command: Command, model: str, store: Path) -> None:
    for label, text in texts().items():
        data = text.encode()
        starts = np.linspace(len(data) / 20, len(data) - PROMPT_BYTES, PROMPTS, dtype=int)
        prompts = (data[at : at + PROMPT_BYTES].decode(errors="ignore") for at in starts)
        lines = "".join(json.dumps({"prompt": prompt}) + "\n" for prompt in prompts)
        (command.folder / "prompts.jsonl").write_text(lines)
        requests = ("--requests", "prompts.jsonl", "--max-tokens", 1, "--max-sequences", 1)
        command(
            "text", "generate", model, *requests, "--record-load", store, "--record-label", label
        )


def routing_rows(command: Command, store: Path) -> Iterator[Row]:
    labels = [word for label in texts() for word in ("--label", label)]
    cases = (
        ("Granite: three kinds of text for the fourth", list(texts())),
        ("Granite: all four kinds, for their last quarter", ["0.25"]),
    )
    for name, held in cases:
        for ranks, slots in ROUTING_SHAPES:
            plan = ("hotspot", "plan", store, *labels, "--stage", "prefill", *EVEN)
            size = ("--ranks", ranks, "--slots", slots, "--output", "plan.json")
            results = [command(*plan, *size, "--hold-out", one)["held_out"] for one in held]
            figures = [(one["imbalance"], one["imbalance_eplb"]) for one in results]
            yield Row(name, (ranks, slots), figures)


def replans_move_little(command: Command, rng: Rng) -> bool:
    before = load_cases.deepseek_workloads(SHARED_DATA)[0]
    after = load_cases.drifted(rng, before, 0.05)
    samples = load_cases.counted(rng, np.array([after] * 17))
    is_met = True
    for shape in SHAPES:
        command.plan(load_cases.counted(rng, before), shape, "old.json")
        replan = command.plan(samples[0], shape, "new.json", "--from", "old.json")
        command.plan(samples[0], shape, "fresh.json")
        old, new, fresh = (
            command.score(samples[1:], f"{plan}.json") for plan in ("old", "new", "fresh")
        )
        moved, kept = replan["moved"] / (shape[0] * shape[1]), (old - new) / (old - fresh)
        print(f"After 5% drift at {shape}, a replan moves {moved:.1%} for {kept:.0%} of the gain")
        is_met &= moved <= 0.15 and kept >= 0.9
    return is_met


def planning_is_fast(command: Command, rng: Rng) -> bool:
    load = load_cases.changing_mix(rng, load_cases.deepseek_workloads(SHARED_DATA), 64)
    is_met = True
    for shape in SHAPES:
        start = os.times()
        command.plan(load, shape, "ours.json", "--threads", 1)
        end = os.times()
        seconds = sum(end[2:4]) - sum(start[2:4])
        print(f"58 layers and 64 windows at {shape} take {seconds:.1f} s of CPU time on one thread")
        is_met &= seconds < MOST_SECONDS
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--routing", type=Path)
    parser.add_argument("--model")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    with tempfile.TemporaryDirectory() as folder:
        command = Command(options.build.resolve() / "bin/gearshift", Path(folder))
        print("| Load | Ranks x slots | EPLB | Gearshift | Share of EPLB's excess |")
        met = []
        if options.routing:
            if options.model:
                model = Path(options.model)
                name = str(model.resolve()) if model.exists() else options.model
                record(command, name, options.routing.resolve())
            met += [
                row.show().share < 1 for row in routing_rows(command, options.routing.resolve())
            ]
        if SHARED_DATA.is_dir():
            met.append(beats_eplb([row.show() for row in deepseek_rows(command, rng)]))
            met += [replans_move_little(command, rng), planning_is_fast(command, rng)]
        else:
            print(f"Skipped the DeepSeek loads: there is no {SHARED_DATA}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
