"""Time and peak memory of `hotspot import` on a large MindIE dump, and on a tenth of it.

python -m tests.bench.import_scale [--build build] [--ranks 320] [--snapshots 1000]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LAYERS = 58
MEMORY_LIMIT_MB = 500


def write_dump(folder: Path, ranks: int, slots: int, snapshots: int) -> int:
    """Returns the sum of all load."""
    folder.mkdir()
    config = {"num_moe_layers": LAYERS, "num_of_experts": min(256, ranks * slots)}
    (folder / "model_gen_config.json").write_text(json.dumps(config))
    rates = [
        [100 + (7 * layer + 13 * slot) % 50 for slot in range(slots)] for layer in range(LAYERS)
    ]
    text = "".join(
        ",".join(str(rate * snapshot) for rate in row) + "\r\n"
        for snapshot in range(1, snapshots + 1)
        for row in rates
    )
    for rank in range(ranks):
        (folder / f"decode_{rank}.csv").write_text(text)
    return ranks * snapshots * sum(map(sum, rates))


def run(command: list[str | Path]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MB. The peak is at least this script's own size."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("the import failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def stored_sum(program: Path, store: Path) -> int:
    shown = subprocess.check_output([program, "hotspot", "show", store, "--json"])
    return sum(json.loads(shown, object_hook=lambda item: item.get("load", item))["cells"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--ranks", type=int, default=320)
    parser.add_argument("--slots", type=int, default=1)
    parser.add_argument("--snapshots", type=int, default=1000)
    options = parser.parse_args()
    program = options.build / "bin/gearshift"

    lines = ["snapshots  dump MB  store MB  wall s  CPU s  peak MB"]
    for snapshots in (options.snapshots // 10, options.snapshots):
        with tempfile.TemporaryDirectory() as folder:
            dump, store = Path(folder, "dump"), Path(folder, "load.db")
            expected = write_dump(dump, options.ranks, options.slots, snapshots)
            wall, cpu, peak = run([program, "hotspot", "import", dump, "--store", store])
            if stored_sum(program, store) != expected:
                sys.exit("the store does not hold the dump's load")
            if peak > MEMORY_LIMIT_MB:
                sys.exit(f"the import took {peak:.0f} MB")
            dump_mb = sum(file.stat().st_size for file in dump.iterdir()) / 2**20
            store_mb = store.stat().st_size / 2**20
        lines.append(
            f"{snapshots:9} {dump_mb:8.0f} {store_mb:9.0f} {wall:7.2f} {cpu:6.2f} {peak:8.0f}"
        )
    print("\n".join(lines))


if __name__ == "__main__":
    main()
