"""Records what this release promises, and freezes its C headers.

    ./dev python -m tests.abi.baseline

Each line of baseline.txt is one fact, which every later release must keep.
"""

import argparse
import importlib
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from tests.abi.c_abi import Facts, contract_facts, export_facts, header_facts
from tests.abi.names import manifest_facts, python_facts, read_manifest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
INCLUDE = ROOT / "sdk/include"
BASELINE = HERE / "baseline.txt"
RELEASES = HERE / "releases"
FROZEN = ".frozen"  # Keeps formatters and other tools away from a header.


def _facts(build: Path) -> Facts:
    yield from header_facts(INCLUDE)
    yield from contract_facts(INCLUDE)
    yield from export_facts(build / "lib/libgearshift.so")
    yield from manifest_facts(*map(read_manifest, (build / "lib/gearshift").glob("*.so")))
    for module in ("gearshift", "gearshift.backend"):
        yield from python_facts(importlib.import_module(module))


def current_facts(build: Path) -> dict[str, str]:
    return dict(_facts(build))


def promised_facts() -> dict[str, str]:
    return dict(line.partition(" = ")[::2] for line in BASELINE.read_text().splitlines())


def broken(promised: Mapping[str, str], current: Mapping[str, str]) -> list[str]:
    """Facts that are new break nothing."""
    return [
        f"{key} was '{value}', and is now '{current[key]}'" if key in current else f"{key} is gone"
        for key, value in promised.items()
        if current.get(key) != value
    ]


def thaw(release: Path, include: Path) -> Path:
    """Makes `include` a folder from which the release's headers can be included."""
    (include / "gearshift").mkdir(parents=True)
    for header in release.iterdir():
        shutil.copyfile(header, include / "gearshift" / header.name.removesuffix(FROZEN))
    return include


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument(
        "--unpublished",
        action="store_true",
        help="replace the record of a release that nobody has yet, whatever that breaks",
    )
    arguments = parser.parse_args()
    facts = current_facts(arguments.build)
    release = RELEASES / importlib.import_module("gearshift").__version__
    breaks = broken(promised_facts(), facts)
    print(*breaks, sep="\n", file=sys.stderr)
    if breaks and not arguments.unpublished:
        sys.exit("error: this breaks earlier promises, so nothing is recorded")
    if release.exists() and not arguments.unpublished:
        sys.exit(f"error: {release} exists; raise the version in CMakeLists.txt")

    lines = (f"{key} = {value}\n" if value else f"{key}\n" for key, value in sorted(facts.items()))
    BASELINE.write_text("".join(lines))
    shutil.rmtree(release, ignore_errors=True)
    release.mkdir(parents=True)
    for header in (INCLUDE / "gearshift").glob("*.h"):
        shutil.copyfile(header, release / (header.name + FROZEN))
    print(f"recorded {len(facts)} facts, and the headers in {release}")


if __name__ == "__main__":
    main()
