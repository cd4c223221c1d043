"""Times Gearshift against llama.cpp at its best settings for each row, on the same GGUF files.

The engines take turns. The exit status is 1 if Gearshift is behind in a row.
"""

import argparse
import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.bench.arguments import positive
from tests.bench.llama_cpp.engines import Gearshift, LlamaCpp
from tests.bench.llama_cpp.rows import ROWS, Match, Outcome
from tests.bench.machine import describe_machine
from tests.bench.timing import Samples

BUILD = Path(os.environ.get("GEARSHIFT_BUILD", Path(__file__).parents[3] / "build"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench llama.cpp", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="holds llama-bench and llama-batched-bench, built for this CPU")
    add("files", nargs="+", type=Path, metavar="GGUF")
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="(default: all)")
    add("--threads", nargs="+", type=positive, default=[1, 2], help="(default: 1 2)")
    add("--rounds", type=positive, help="turns for each set-up (default: 3, or 1 if short)")
    add("--short", action="store_true", help="choose llama.cpp's settings by one trial of each")
    arguments = parser.parse_args()
    programs = [arguments.folder / name for name in ("llama-bench", "llama-batched-bench")]
    for path in (*programs, *arguments.files):
        if not path.is_file():
            parser.error(f"there is no file {path}")
    return arguments


def amount(samples: Samples, unit: str) -> str:
    return f"{samples.median:.{0 if samples.median >= 100 else 1}f} {unit}"


def cells(outcome: Outcome | None) -> list[str]:
    if outcome is None:
        return ["", "", ""]
    peer = outcome.peer[outcome.best_setting]
    return [amount(outcome.ours, outcome.unit), amount(peer, outcome.unit), f"{outcome.ratio:.2f}"]


def line(case: str, threads: int, outcome: Outcome) -> str:
    figures = {"Gearshift": outcome.ours}
    figures |= {f"llama.cpp with {setting}": each for setting, each in outcome.peer.items()}
    return f"{case}, {threads} thread(s): {outcome.ratio:.2f}" + "".join(
        f"\n    {amount(each, outcome.unit):>14} {each.spread:4.0%}  {name}"
        for name, each in figures.items()
    )


def table(results: Mapping[str, Mapping[int, Outcome]], thread_counts: Sequence[int]) -> str:
    header = ["Case"]
    for threads in thread_counts:
        header += [f"Ours, {threads} thread{'s' * (threads > 1)}", "llama.cpp", "Ratio"]
    rows = [header, ["---"] * len(header)]
    for case, outcomes in results.items():
        rows.append([case, *(cell for n in thread_counts for cell in cells(outcomes.get(n)))])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> int:
    arguments = parse_arguments()
    match = Match(
        ours=Gearshift(BUILD / "bin/gearshift"),
        peer=LlamaCpp(arguments.folder.resolve()),
        files=arguments.files,
        threads=arguments.threads,
        rounds=arguments.rounds or (1 if arguments.short else 3),
        is_short=arguments.short,
    )
    print(describe_machine())
    print("Under each case: the median and the interquartile range of each set-up.\n")
    results: dict[str, dict[int, Outcome]] = defaultdict(dict)
    for name, measure in (ROWS[row] for row in arguments.rows):
        for (file, threads), outcome in measure(match):
            case = f"{file.stem}, {name}"
            results[case][threads] = outcome
            print(line(case, threads, outcome), flush=True)
    print("\n" + table(results, match.threads))
    return any(each.ratio < 1 for outcomes in results.values() for each in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
