"""Writes the table of docs/reference/operators.md from what `gearshift model operators` lists.

Run it as: .venv/bin/python -m tools.write_operator_table [GEARSHIFT]
"""

import argparse
import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "reference" / "operators.md"
BEGIN = "<!-- tools/write_operator_table.py writes this table. -->\n"
END = "<!-- End of the table. -->\n"
# They have the same kernels, and a build may lack one of them.
GPU_BACKENDS = ("cuda", "opencl")


def built_in_operators(program: Path) -> list[dict[str, Any]]:
    environment = {k: v for k, v in os.environ.items() if k != "GEARSHIFT_PLUGIN_PATH"}
    listing = subprocess.check_output([program, "model", "operators", "--json"], env=environment)
    return list(json.loads(listing)["operators"])


def range_text(first: int, last: int | None) -> str:
    if last is None:
        return f"{first} and later"
    return str(first) if first == last else f"{first} to {last}"


def table(operators: list[dict[str, Any]]) -> str:
    """Operators that differ only in their names share a row."""
    rows = defaultdict(list)
    for op in operators:
        opsets = ", ".join(range_text(**each) for each in op["opsets"])
        backends = sorted({"gpu" if name in GPU_BACKENDS else name for name in op["backends"]})
        kernels = (", ".join(backends) or "missing") if op["needs_kernel"] else "needs none"
        rows[op["domain"], kernels, op["opsets"][0]["first"], opsets].append(op["op"])
    lines = ["| Domain | Opsets | Kernels | Operators |", "|---|---|---|---|"]
    for (domain, kernels, _, opsets), names in sorted(rows.items()):
        lines.append(f"| {domain or 'ai.onnx'} | {opsets} | {kernels} | {', '.join(names)} |")
    return "".join(f"{line}\n" for line in lines)


def fresh_page(program: Path) -> str:
    before, rest = PAGE.read_text().split(BEGIN)
    _, after = rest.split(END)
    return f"{before}{BEGIN}\n{table(built_in_operators(program))}\n{END}{after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gearshift", nargs="?", type=Path, default=ROOT / "build/bin/gearshift")
    draft = PAGE.with_suffix(".draft")
    draft.write_text(fresh_page(parser.parse_args().gearshift))
    draft.replace(PAGE)


if __name__ == "__main__":
    main()
