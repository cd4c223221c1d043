"""Writes the reference page of steps from the manifests of the built plugins.

Run it as: .venv/bin/python -m tools.write_option_tables [BUILD]
"""

import argparse
import json
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tests.abi.names import read_manifest

Json: TypeAlias = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "docs" / "reference"
STEP_ID = "gearshift.step/1"
NOTICE = "<!-- tools/write_option_tables.py writes this page from the plugins' manifests. -->"
STEPS_OPENING = """\
`gearshift GROUP VERB` runs a step. In a [pipeline](pipeline-file.md) it is `GROUP.VERB`, and
`--no-fallback` is the key `no_fallback`. An option with `...` may be repeated.
[Commands](commands.md) has the options that all steps take."""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Gives no block if there are no rows."""
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows]
    if lines:
        top = [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
        yield "\n".join(top + [f"| {line} |" for line in lines])


def prose(help_text: str) -> str:
    """Markdown would strike out what lies between two tildes."""
    return help_text.replace("~", r"\~")


def allowed_values(option: Json) -> str:
    if "choices" in option:
        return ", ".join(f"`{choice}`" for choice in option["choices"])
    if "minimum" in option and "maximum" in option:
        return f"{option['minimum']} to {option['maximum']}"
    if "minimum" in option:
        return f"{option['minimum']} or more"
    return "text" if option["type"] == "string" else str(option["type"])


def values(option: Json) -> str:
    if option.get("required"):
        return f"{allowed_values(option)}; required"
    if "default" in option:
        return f"{allowed_values(option)}; default `{option['default']}`"
    return allowed_values(option)


def as_argument(option: Json) -> str:
    name = option["name"]
    is_positional = option.get("positional") or option["type"] == "step"
    word = name.upper() if is_positional else f"--{name.replace('_', '-')}"
    return f"`{word}...`" if option.get("repeated") else f"`{word}`"


def step_options(options: Iterable[Json]) -> Iterator[str]:
    rows = ((as_argument(each), values(each), prose(each["help"])) for each in options)
    return table(("Option", "Values", "Meaning"), rows)


def set_title(name: str) -> str:
    return name.replace("_", " ")


def step_section(step: Json) -> Iterator[str]:
    yield f"## {step['name'].replace('.', ' ')}"
    sets = [f"[{set_title(s)}](#options-{s.replace('_', '-')})" for s in step.get("include", ())]
    yield f"{step['summary']}." + (f" Shared options: {', '.join(sets)}." if sets else "")
    yield from step_options(step.get("options", ()))
    results = ((f"`{each['name']}`", prose(each["help"])) for each in step.get("results", ()))
    yield from table(("Result", "Meaning"), results)


def steps_page(manifests: Sequence[Json]) -> Iterator[str]:
    yield from ("# Steps", NOTICE, STEPS_OPENING)
    for manifest in manifests:
        for feature in manifest["features"]:
            if feature["interface"] == STEP_ID:
                yield from step_section(feature)
        for name, options in manifest.get("option_sets", {}).items():
            yield f"## Options: {set_title(name)}"
            yield from step_options(options)


def complete_shared_options(manifests: Sequence[Json], build: Path) -> None:
    """One that sets a runtime option leaves its help and its limits to that one's owner."""
    command = [str(build / "bin/gearshift"), "plugins", "options", "--json"]
    features = json.loads(subprocess.check_output(command))["features"]
    described = {
        (f["plugin"], each["name"]): each
        for f in features
        for each in f["options"]
        if "sets" in each
    }
    for manifest in manifests:
        for options in manifest.get("option_sets", {}).values():
            options[:] = [described.get((manifest["name"], each["name"]), each) for each in options]


def fresh_pages(build: Path) -> dict[Path, str]:
    manifests = [read_manifest(plugin) for plugin in sorted(build.glob("lib/gearshift/*.so"))]
    complete_shared_options(manifests, build)
    pages = {"steps.md": steps_page(manifests)}
    return {REFERENCE / name: "\n\n".join(blocks) + "\n" for name, blocks in pages.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=ROOT / "build")
    for page, text in fresh_pages(parser.parse_args().build).items():
        page.write_text(text)


if __name__ == "__main__":
    main()
