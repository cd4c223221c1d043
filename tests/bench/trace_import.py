"""Measures the time and peak memory of importing large profiler traces, and checks their sums.

python tests/bench/trace_import.py build/bin/gearshift
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

LAYERS = 61
DENSE_LAYERS = 3
KERNEL_NS = 28_190
KERNEL = "aclnnGroupedMatmulV4_GroupedMatmul_GroupedMatmul"
HOST, DEVICE = 1, 2
PASS_NUMBER = "@PASS@"


def event(name: str, pid: int, offset_us: int, arguments: str = "") -> str:
    return (
        f'{{"ph":"X","name":"{name}","pid":{pid},"tid":1,'
        f'"ts":"1742{PASS_NUMBER}{offset_us:06}.950","dur":{KERNEL_NS / 1000}{arguments}}},\n'
    )


def pass_template(others_per_layer: int) -> str:
    """With no other events, and no arguments, the trace has as many that matter as can fit."""
    arguments = ',"args":{"Sequence number":-1,"Input Dims":"16,7168;256,7168,2048"}'
    events = []
    for layer in range(LAYERS):
        start = 1000 * layer
        events.append(event("Decoder_layer::Execute", HOST, start))
        events += [event("aclnnAdd", HOST, start + 1, arguments)] * others_per_layer
        for launch in (start + 100, start + 500) if layer >= DENSE_LAYERS else ():
            events += [event("aclnnGroupedMatmulV4", HOST, launch), event(KERNEL, DEVICE, launch)]
    events.append(event("LmHead::Execute", HOST, 1000 * LAYERS))
    return "".join(reversed(events))  # So that the importer has to sort.


def write_trace(path: Path, size: float, others_per_layer: int) -> int:
    """Returns the number of passes."""
    template = pass_template(others_per_layer)
    passes = int(size // len(template)) + 1
    names = [
        {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}
        for pid, name in [(HOST, "CANN"), (DEVICE, "Ascend Hardware")]
    ]
    with path.open("w") as file:
        file.write("[")
        for number in range(passes):
            file.write(template.replace(PASS_NUMBER, f"{number:06}"))
        file.write(json.dumps(names)[1:])
    return passes


def measure(program: str, folder: Path, size: float, others_per_layer: int) -> str:
    trace, store = folder / "trace_view.json", folder / "load.db"
    passes = write_trace(trace, size, others_per_layer)
    start = time.perf_counter()
    command = [program, "hotspot", "import", str(trace), "--store", str(store)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit("the import failed")

    cells = json.loads(subprocess.check_output([program, "hotspot", "show", store, "--json"]))
    expected = [0] * DENSE_LAYERS + [2 * KERNEL_NS * passes] * (LAYERS - DENSE_LAYERS)
    if [cell["load"] for cell in cells["cells"]] != expected:
        raise SystemExit("the heat map is wrong")
    return (
        f"{size / 1e9:4.1f} GB, {others_per_layer:2} other events a layer: {seconds:5.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.2f} s of CPU), {usage.ru_maxrss / 1024:4.0f} MiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the gearshift command")
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.1, 1])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for others_per_layer in (0, 50):
            for gigabytes in options.gigabytes:
                print(measure(options.program, Path(folder), gigabytes * 1e9, others_per_layer))


if __name__ == "__main__":
    main()
