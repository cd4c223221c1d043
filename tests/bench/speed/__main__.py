"""Times Gearshift against the fastest set-up of ONNX Runtime and of OpenVINO, case by case.

All run in this process, on the same inputs and number of threads. They take short turns, after
their outputs have been compared. The exit status is 1 if a case misses its target.
"""

import argparse
import itertools
import sys
from collections import defaultdict
from pathlib import Path

from tests.bench.arguments import positive
from tests.bench.machine import describe_machine
from tests.bench.speed import limits, report
from tests.bench.speed.cases import CASES, Case
from tests.bench.speed.engines import peer_versions
from tests.bench.speed.measures import Outcome

LARGER_THAN_CACHES = 512 << 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="time only the cases whose names hold one")
    add("--threads", nargs="+", type=positive, default=[1, 2], help="(default: 1 2)")
    add("--rounds", type=positive, default=5, help="turns for each set-up (default: 5)")
    add("--runs", type=positive, default=1, help="whole runs, of which each case's median counts")
    add("--chart", type=Path, default=Path("out/speed.svg"), help="(default: out/speed.svg)")
    arguments = parser.parse_args()
    words = [word.lower() for word in arguments.words] or [""]
    arguments.cases = [case for case in CASES if any(word in case.name.lower() for word in words)]
    if not arguments.cases:
        parser.error("the cases are:\n" + "\n".join(case.name for case in CASES))
    return arguments


def median(outcomes: list[Outcome]) -> Outcome:
    return sorted(outcomes, key=lambda outcome: outcome.ratio)[(len(outcomes) - 1) // 2]


def main() -> int:
    arguments = parse_arguments()
    print(describe_machine(), peer_versions(), sep="\n")
    for threads in arguments.threads:
        flops = limits.flops_per_second(threads)
        bandwidth = limits.bytes_per_second(threads, LARGER_THAN_CACHES)
        print(f"{threads} thread(s): {flops / 1e9:.0f} GFLOP/s, {bandwidth / 1e9:.1f} GB/s")
    print("Under each case: the median and the interquartile range of each engine's best set-up.\n")

    outcomes: dict[tuple[Case, int], list[Outcome]] = defaultdict(list)
    for _, case, threads in itertools.product(
        range(arguments.runs), arguments.cases, arguments.threads
    ):
        outcome = case.measure(case.contest, threads, arguments.rounds)
        outcomes[case, threads].append(outcome)
        print(report.line(case, threads, outcome), flush=True)

    results = {
        case: {threads: median(outcomes[case, threads]) for threads in arguments.threads}
        for case in arguments.cases
    }
    print("\n" + report.table(results, arguments.threads))
    if any(case.charted for case in results):
        report.draw_chart(results, arguments.threads, peer_versions(), arguments.chart)
        print(f"\nThe chart is in {arguments.chart}.")
    return any(each.ratio < case.target for case in results for each in results[case].values())


if __name__ == "__main__":
    sys.exit(main())
