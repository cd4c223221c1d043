"""Times the start of a step with 200 more plugins in the folder, against ours alone."""

import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.bench.machine import describe_machine
from tests.bench.timing import interleave

ROOT = Path(__file__).resolve().parents[2]
PLUGINS, ROUNDS, TARGET = 200, 15, 2.0


def write_plugins(folder: Path, count: int) -> None:
    """Copies of the SDK's example, each under a name of its own of the same length."""
    with tempfile.NamedTemporaryFile() as built:
        source, include = ROOT / "sdk/examples/greet.c", ROOT / "sdk/include"
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-I", include, source, "-o", built.name], check=True
        )
        code = Path(built.name).read_bytes()
    for number in range(count):
        name = f"p{number:04}"
        renamed = code.replace(b"hello.greet", f"{name}.greet".encode())
        (folder / f"{name}.so").write_bytes(renamed.replace(b'"greet"', f'"{name}"'.encode()))


def install(prefix: Path, count: int) -> list[str | Path]:
    """Gives the command of a step that one of the added plugins offers."""
    for part in ("bin", "lib/gearshift"):
        shutil.copytree(ROOT / "build" / part, prefix / part)
    write_plugins(prefix / "lib/gearshift", count)
    command: list[str | Path] = [prefix / "bin/gearshift", f"p{count - 1:04}", "greet", "Ada"]
    assert json.loads(subprocess.check_output([*command, "--json"]))["greeting"] == "hello, Ada!"
    return command


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            count: partial(subprocess.check_output, install(Path(folder, str(count)), count))
            for count in (1, PLUGINS)
        }
        few, many = interleave(runs, ROUNDS).values()
    print(describe_machine())
    print(f"ours and the step's own: {few.median * 1e3:.1f} ms, spread {few.spread:.0%}")
    print(f"ours and {PLUGINS}: {many.median * 1e3:.1f} ms, spread {many.spread:.0%}")
    print(f"ratio {many.median / few.median:.2f}, target under {TARGET}")
    return many.median >= TARGET * few.median


if __name__ == "__main__":
    sys.exit(main())
