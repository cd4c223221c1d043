"""Shows the outcomes: a line as each comes, then a Markdown table and a chart."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.bench.speed.cases import Case
from tests.bench.speed.measures import Figure, Outcome

Results = Mapping[Case, Mapping[int, Outcome]]  # By the number of threads.

SCALES = {"ms": 1e3, "MB": 1e-6}
COLOURS = ["#1f6feb", "#8ec5ff", "#0b3a85", "#c9e3ff"]


def _amount(figure: Figure, unit: str) -> str:
    value = figure.median * SCALES[unit]
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:#.3g} {unit}"


def _threads(count: int) -> str:
    return f"{count} thread{'s' * (count > 1)}"


def _share(outcome: Outcome) -> str:
    return f"{outcome.share_of_limit:.0%} {outcome.limit}" if outcome.limit else ""


def line(case: Case, threads: int, outcome: Outcome) -> str:
    verdict = "meets" if outcome.ratio >= case.target else "MISSES"
    limit = f"; {_share(outcome)} limit" if outcome.limit else ""
    figures = (
        f"\n    {_amount(each, outcome.unit):>10} {each.spread:4.0%}  "
        f"{each.engine} ({each.settings})"
        for each in (outcome.ours, *outcome.peers)
    )
    heading = f"{case.name}, {_threads(threads)}: {outcome.ratio:.2f} {verdict} {case.target:.2f}"
    return heading + limit + "".join(figures)


def table(results: Results, thread_counts: Sequence[int]) -> str:
    def cells(case: Case, outcome: Outcome) -> list[str]:
        peer = outcome.best_peer
        ratio = f"{outcome.ratio:.2f}"
        return [
            _amount(outcome.ours, outcome.unit),
            f"{_amount(peer, outcome.unit)} {peer.engine}",
            f"**{ratio}**" if outcome.ratio >= case.target else f"{ratio}, short",
            _share(outcome),
        ]

    header = ["Case", "Target"]
    for threads in thread_counts:
        header += [f"Ours, {_threads(threads)}", "Best peer", "Ratio", "Of the limit"]
    rows = [header, ["---"] * len(header)]
    for case, outcomes in results.items():
        figures = (cell for threads in thread_counts for cell in cells(case, outcomes[threads]))
        rows.append([case.name, f"{case.target:.2f}", *figures])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def draw_chart(results: Results, thread_counts: Sequence[int], caption: str, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure as Canvas

    cases = [case for case in results if case.charted]
    canvas = Canvas(figsize=(8.5, 1.2 + 0.3 * len(cases)), layout="constrained")
    axes = canvas.subplots()
    height = 0.8 / len(thread_counts)
    for index, threads in enumerate(thread_counts):
        places = [row - 0.4 + (index + 0.5) * height for row in range(len(cases))]
        ratios = [results[case][threads].ratio for case in cases]
        colour = COLOURS[index % len(COLOURS)]
        bars = axes.barh(places, ratios, height, label=_threads(threads), color=colour)
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.axvline(1, color="#444444", linewidth=1)
    axes.set_yticks(range(len(cases)), [case.name for case in cases], fontsize=9)
    axes.set_ylim(len(cases) - 0.5, -0.5)
    axes.set_xlabel(f"The faster peer's time over Gearshift's\n{caption}", fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    # Text stays text, and equal figures give an equal file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        path.parent.mkdir(parents=True, exist_ok=True)
        canvas.savefig(
            path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None
        )
