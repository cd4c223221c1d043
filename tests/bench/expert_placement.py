"""What a planned placement gains over the contiguous one, and what a rank saves in memory.

python -m tests.bench.expert_placement [--build build] [--model FILE] [--turns 7]

The model takes input_ids and attention_mask. Its experts are renumbered hottest first, so that the
contiguous placement is a bad one. The exit status is 1 if a target is missed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from tests.bench.timing import Samples
from tools import make_workloads

TOKENS = 512
TOKEN_IDS = 4096
TIMED_RANKS = 2
MEMORY_RANKS = 4
RECORDED_REQUESTS = 4
RUNS_PER_TURN = 10
LEAST_GAIN = 1.25
MOST_MEMORY_SHARE = 0.5

# A child's peak starts at its parent's size, so a small parent has to measure it.
PRINT_PEAK_KIB = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""

Words = Sequence[str | int | Path]


def write_request(folder: Path, seed: int) -> Path:
    ids = np.random.default_rng(seed).integers(1, TOKEN_IDS, (1, TOKENS))
    folder.mkdir()
    np.save(folder / "input_ids.npy", ids)
    np.save(folder / "attention_mask.npy", np.ones_like(ids))
    return folder


def renumber_hottest_first(source: Path, request: Path, target: Path) -> int:
    """Returns the number of experts in a layer."""
    model = onnx.load(source)
    graph = model.graph
    layers = [node for node in graph.node if node.op_type == "MoE"]
    routers = [layer.input[1] for layer in layers]
    graph.output.extend(map(helper.make_empty_tensor_value_info, routers))
    feed = {path.stem: np.load(path) for path in request.iterdir()}
    all_logits = onnxruntime.InferenceSession(model.SerializeToString()).run(routers, feed)
    del graph.output[-len(routers) :]

    weights = {tensor.name: tensor for tensor in graph.initializer}
    for layer, router, logits in zip(layers, routers, all_logits, strict=True):
        chosen = np.argsort(-logits)[:, : helper.get_node_attr_value(layer, "k")]
        order = np.argsort(-np.bincount(chosen.ravel(), minlength=logits.shape[1]))
        for name in filter(None, layer.input[2:]):
            renumbered = numpy_helper.to_array(weights[name])[order]
            weights[name].CopyFrom(numpy_helper.from_array(renumbered, name))
        graph.initializer.append(numpy_helper.from_array(order, f"{router}/order"))
        layer.input[1] = f"{router}/renumbered"
        gather = helper.make_node("Gather", [router, f"{router}/order"], [layer.input[1]], axis=1)
        graph.node.insert(list(graph.node).index(layer), gather)
    onnx.save(model, target)
    return len(order)


@dataclass
class Bench:
    program: Path
    model: Path

    def command(self, words: Words, ranks: int | None = None) -> list[str]:
        if ranks is not None:
            words = ["distributed", "launch", "--ranks", ranks, *words, "--expert-parallel"]
        return [str(word) for word in (self.program, *words)]

    def result(self, words: Words, ranks: int | None = None) -> Any:
        return json.loads(subprocess.check_output([*self.command(words, ranks), "--json"]))

    def serve(self, requests: Sequence[Path], runs: int) -> Words:
        data = [word for request in requests for word in ("--data", request)]
        options = ["--gear", f"batch=1,sequence={TOKENS}", "--threads=1", "--warmup=1"]
        return ["model", "bench", self.model, *data, *options, "--runs", runs]

    def peak_megabytes(self, requests: Sequence[Path], ranks: int | None = None) -> float:
        """Of the largest process."""
        command = self.command(self.serve(requests, runs=2), ranks)
        return int(subprocess.check_output([sys.executable, "-c", PRINT_PEAK_KIB, *command])) / 1024


@dataclass
class Side:
    """One placement's times for a request, with a value from each turn."""

    options: Words
    moe: Samples = field(default_factory=Samples)
    busiest_experts: Samples = field(default_factory=Samples)
    request: Samples = field(default_factory=Samples)

    def take_turn(self, bench: Bench, requests: Sequence[Path]) -> None:
        result = bench.result([*bench.serve(requests, RUNS_PER_TURN), *self.options], TIMED_RANKS)
        ranks = result["expert_parallel"]["ranks"]

        def seconds_each(key: str) -> list[float]:
            return [rank[key] / rank["requests"] / 1000 for rank in ranks]

        self.moe.values.append(statistics.mean(seconds_each("moe_ms")))
        self.busiest_experts.values.append(max(seconds_each("expert_ms")))
        self.request.values.append(max(row["median_ms"] for row in result["results"]) / 1000)


def print_row(title: str, contiguous: Samples, planned: Samples) -> float:
    """Returns the median of the turns' gains."""
    gains = [a / b for a, b in zip(contiguous.values, planned.values, strict=True)]
    gain = statistics.median(gains)
    print(
        f"{title:26}{contiguous.median * 1000:9.1f} ms{planned.median * 1000:9.1f} ms"
        f"{gain:7.2f} ({min(gains):.2f} to {max(gains):.2f})"
    )
    return gain


def compare_placements(bench: Bench, requests: Sequence[Path], plan: Any, turns: int) -> bool:
    contiguous, planned = Side([]), Side(["--placement", plan["output"]])
    for turn in range(turns):
        for side in (planned, contiguous) if turn % 2 else (contiguous, planned):
            side.take_turn(bench, requests)

    print(f"{TIMED_RANKS} ranks of one thread, each with a request of {TOKENS} tokens:")
    print(f"{'':26}{'contiguous':>12}{'planned':>12}{'gain':>7}")
    before, after = plan["imbalance_before"], plan["imbalance"]
    print(f"{'Imbalance, as predicted':26}{before:12.3f}{after:12.3f}{before / after:7.2f}")
    print_row("Busiest rank's experts", contiguous.busiest_experts, planned.busiest_experts)
    gain = print_row("MoE layers", contiguous.moe, planned.moe)
    print_row("Whole request", contiguous.request, planned.request)
    print(f"The MoE layers gain {gain:.2f}; the target is at least {LEAST_GAIN}.")
    return gain >= LEAST_GAIN


def compare_memory(bench: Bench, requests: Sequence[Path]) -> bool:
    alone = bench.peak_megabytes(requests)
    rank = bench.peak_megabytes(requests, MEMORY_RANKS)
    print(
        f"Peak memory: {alone:.0f} MB in one process, {rank:.0f} MB in the largest of "
        f"{MEMORY_RANKS} ranks: {rank / alone:.2f}; the target is under {MOST_MEMORY_SHARE}."
    )
    return rank / alone < MOST_MEMORY_SHARE


def generate_model(scratch: Path) -> Path:
    make_workloads.write_workload(make_workloads.build("moe", seed=0), scratch / "moe")
    return scratch / "moe/model.onnx"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--model", type=Path, help="default: the generated workload moe")
    parser.add_argument("--turns", type=int, default=7)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        bench = Bench(options.build / "bin/gearshift", scratch / "renumbered.onnx")
        requests = [
            write_request(scratch / f"request_{seed}", seed)
            for seed in range(RECORDED_REQUESTS + MEMORY_RANKS)
        ]
        recorded, unseen = requests[:RECORDED_REQUESTS], requests[RECORDED_REQUESTS:]
        source = options.model or generate_model(scratch)
        experts = renumber_hottest_first(source, recorded[0], bench.model)

        store, placement = scratch / "load.db", scratch / "placement.json"
        bench.result([*bench.serve(recorded, runs=1), "--record-load", store])
        shape: Words = ["--ranks", TIMED_RANKS, "--slots", -(-experts // TIMED_RANKS)]
        plan = bench.result(["hotspot", "plan", store, *shape, "--output", placement])

        is_faster = compare_placements(bench, unseen[:TIMED_RANKS], plan, options.turns)
        is_smaller = compare_memory(bench, unseen)
    sys.exit(0 if is_faster and is_smaller else 1)


if __name__ == "__main__":
    main()
