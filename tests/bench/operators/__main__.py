"""Times each operator alone against ONNX Runtime, and lists the slowest.

The two take turns on a model of one node, after their outputs have been compared, and each one's
best time counts. The exit status is 1 if a case is wrong, or under the floor.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gearshift
from tests.bench.arguments import positive
from tests.bench.machine import describe_machine
from tests.bench.operators import general, layers
from tests.bench.operators.case import Case
from tests.bench.speed.engines import onnxruntime_session
from tests.bench.timing import wait_until_idle

FLOOR = 0.7
OVERHEAD_SECONDS = 3e-6  # A case may be this much slower, whatever its ratio.
TURN_SECONDS = 0.004
RANDOM_OPERATORS = ("Random", "Bernoulli", "Multinomial")


@dataclass(frozen=True)
class Timing:
    case: str
    threads: int
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def is_slow(self) -> bool:
        return self.theirs / (self.ours - min(OVERHEAD_SECONDS, self.ours / 2)) < FLOOR

    def __str__(self) -> str:
        times = f"{self.ours * 1e6:9.1f} {self.theirs * 1e6:9.1f}"
        return f"{self.ratio:6.2f} {times} {self.threads:3}  {self.case}"


def best_of_turn(run: Callable[[], object], threads: int) -> float:
    if threads > 1:
        wait_until_idle()
    clock = time.perf_counter if threads > 1 else time.thread_time  # No other process counts in it.
    run()
    times: list[float] = []
    while len(times) < 2 or sum(times) < TURN_SECONDS:
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


def differs(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> bool:
    """Codes may differ by one, where a float's last bit decides a rounding."""
    a, b = (np.asarray(outputs[0], np.float64) for outputs in (ours, theirs))
    if a.shape != b.shape:
        return True
    if theirs[0].dtype in (np.uint8, np.int8):
        return bool(np.abs(a - b).max() > 1 or np.mean(a != b) > 0.2)
    return not np.linalg.norm(a - b) <= 2e-3 * np.linalg.norm(b)


def measure(case: Case, model: Path, threads: int, rounds: int) -> Timing | str:
    """Or why there is no timing."""
    feed = case.feed
    try:
        peer = onnxruntime_session(model, threads)
        expected = peer.run(None, feed)
    except Exception:  # Each of its failures has a class of its own.
        return "ONNX Runtime cannot run it"
    try:
        ours = gearshift.Session(model, threads=threads)
        if differs(ours.run(None, feed), expected) and not case.op.startswith(RANDOM_OPERATORS):
            return "WRONG"
    except gearshift.Error as error:
        return f"WRONG: {error}"
    runs = (lambda: ours.run(None, feed), lambda: peer.run(None, feed))
    times = np.min([[best_of_turn(run, threads) for run in runs] for _ in range(rounds)], axis=0)
    return Timing(str(case), threads, *times)


def operators_without(cases: set[str]) -> list[str]:
    """Those of ONNX and of ONNX Runtime that have a kernel."""
    prefixes = {"": "", "com.microsoft": "ms."}
    return sorted(
        {
            prefixes[each["domain"]] + each["op"]
            for each in gearshift.run_step("model.operators")["operators"]
            if each["domain"] in prefixes and "cpu" in each["backends"]
        }
        - cases
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench operators", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="time only the operators whose names hold one")
    add("--threads", nargs="+", type=positive, default=[1, 2], help="(default: 1 2)")
    add("--rounds", type=positive, default=3, help="turns for each engine (default: 3)")
    add("--list", type=positive, default=30, help="how many of the slowest (default: 30)")
    arguments = parser.parse_args()
    print(describe_machine())

    timings, seen, wrong = [], set(), False
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        for case in (each for family in (*general.FAMILIES, *layers.FAMILIES) for each in family()):
            seen.add(case.op)
            if not any(word.lower() in case.op.lower() for word in arguments.words or [""]):
                continue
            model.write_bytes(case.model())
            for threads in arguments.threads:
                outcome = measure(case, model, threads, arguments.rounds)
                if isinstance(outcome, str):
                    print(f"{case}: {outcome}", flush=True)
                    wrong |= outcome.startswith("WRONG")
                    break
                timings.append(outcome)

    print("\n ratio  ours, µs  ONNX Runtime, threads, case")
    print(*sorted(timings, key=lambda each: each.ratio)[: arguments.list], sep="\n")
    slow = sum(each.is_slow for each in timings)
    median = np.median([each.ratio for each in timings])
    print(f"\n{slow} of {len(timings)} timings are under {FLOOR}; the median is {median:.2f}.")
    print("Without a case:", *operators_without(seen))
    return int(wrong or slow > 0)


if __name__ == "__main__":
    sys.exit(main())
