"""Writes the reference pages of steps and of runtime options from `gearshift plugins options`.

Run it as: .venv/bin/python -m tools.write_option_tables [GEARSHIFT]
"""

import argparse
import json
import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "docs" / "reference"
NOTICE = "<!-- tools/write_option_tables.py writes this page from the plugins' manifests. -->"
STEPS_OPENING = """\
`gearshift GROUP VERB` runs a step. In a [pipeline](pipeline-file.md) it is `GROUP.VERB`, and
`--no-fallback` is the key `no_fallback`. An option with `...` may be repeated.
[Commands](commands.md) has the options that all steps take."""
RUNTIME_OPENING = """\
A model takes the options of `hybrid.manager`, `lowering.compiler` and every installed backend. Give
them with `--option NAME=VALUE`, with `option:` in a pipeline, with `options=` in Python, or as
`gs_options` in C. All four are checked alike, and an unknown name is refused with the nearest valid
one. The ranks take the options of `distributed`, with `--rank-option`.

The last of two values wins, and `--option` wins over a flag such as `--threads`. An empty value
counts as absent. A boolean is `1`, `true`, `yes` or `on`, or their opposites. Bytes may have a
unit: `KB` to `TB` are powers of 1000, and `K`, `KiB` and so on powers of 1024."""
LEAST_STEPS_TO_SHARE = 3


def built_in_features(program: Path) -> list[Json]:
    environment = {k: v for k, v in os.environ.items() if k != "GEARSHIFT_PLUGIN_PATH"}
    listing = subprocess.check_output([program, "plugins", "options", "--json"], env=environment)
    return list(json.loads(listing)["features"])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Gives no block if there are no rows. Markdown would strike out what two tildes enclose."""
    escapes = str.maketrans({"|": r"\|", "~": r"\~"})
    lines = [" | ".join(cell.translate(escapes) for cell in row) for row in rows]
    if lines:
        top = [f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
        yield "\n".join(top + [f"| {line} |" for line in lines])


def as_typed(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def allowed_values(option: Json) -> str:
    if "choices" in option:
        return ", ".join(f"`{choice}`" for choice in option["choices"])
    if "minimum" in option and "maximum" in option:
        return f"{as_typed(option['minimum'])} to {as_typed(option['maximum'])}"
    if "minimum" in option:
        return f"{as_typed(option['minimum'])} or more"
    return "text" if option["type"] == "string" else str(option["type"])


def values(option: Json) -> str:
    if option.get("required"):
        return f"{allowed_values(option)}; required"
    if option.get("default") is True:
        return "boolean; on by default"
    if option.get("default", False) is False:
        return allowed_values(option)
    return f"{allowed_values(option)}; default `{as_typed(option['default'])}`"


def spelling(option: Json) -> str:
    word = (
        option["name"].upper() if option.get("positional") else option.get("flag", option["name"])
    )
    return f"`{word}...`" if option.get("repeated") else f"`{word}`"


def meaning(option: Json) -> str:
    only = f". Only for the call `{option['call']}`" if "call" in option else ""
    return f"{option['help']}{only}"


def option_table(options: Iterable[Json]) -> Iterator[str]:
    rows = ((spelling(each), values(each), meaning(each)) for each in options)
    return table(("Option", "Values", "Meaning"), rows)


def shared_options(steps: Sequence[Json]) -> dict[tuple[str, ...], list[Json]]:
    """The optional ones that several steps have alike, by the names of those steps."""
    shared: dict[tuple[str, ...], list[Json]] = defaultdict(list)
    for option in (each for step in steps for each in step["options"] if not each.get("required")):
        names = tuple(step["name"] for step in steps if option in step["options"])
        if len(names) >= LEAST_STEPS_TO_SHARE and option not in shared[names]:
            shared[names].append(option)
    return shared


def title(names: Sequence[str]) -> str:
    """Such as "model infer, verify, bench"."""
    return ", ".join([names[0].replace(".", " "), *(name.split(".")[1] for name in names[1:])])


def group_sections(group: str, steps: Sequence[Json]) -> Iterator[str]:
    shared = shared_options(steps)
    listed_apart = [option for options in shared.values() for option in options]
    for step in steps:
        own = [option for option in step["options"] if option not in listed_apart]
        link = f" It also takes [shared options](#shared-by-the-{group}-steps)."
        yield f"## {title([step['name']])}"
        yield f"{step['summary']}.{link if own != step['options'] else ''}"
        yield from option_table(own)
        results = ((f"`{each['name']}`", each["help"]) for each in step["results"])
        yield from table(("Result", "Meaning"), results)
    if shared:
        yield f"## Shared by the {group} steps"
    for names, options in shared.items():
        yield f"### {title(names)}"
        yield from option_table(options)


def steps_page(features: Sequence[Json]) -> Iterator[str]:
    yield from ("# Steps", NOTICE, STEPS_OPENING)
    groups = defaultdict(list)
    for step in (each for each in features if each["is_step"]):
        groups[step["name"].split(".")[0]].append(step)
    for group, steps in sorted(groups.items()):
        yield from group_sections(group, steps)


def runtime_page(features: Sequence[Json]) -> Iterator[str]:
    yield from ("# Runtime options", NOTICE, RUNTIME_OPENING)
    for feature in sorted(features, key=lambda each: each["name"]):
        if not feature["is_step"]:
            yield f"## {feature['name']}"
            yield from option_table(feature["options"])


def fresh_pages(program: Path) -> dict[Path, str]:
    features = built_in_features(program)
    pages = {"steps.md": steps_page(features), "runtime-options.md": runtime_page(features)}
    return {REFERENCE / name: "\n\n".join(blocks) + "\n" for name, blocks in pages.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gearshift", nargs="?", type=Path, default=ROOT / "build/bin/gearshift")
    for page, text in fresh_pages(parser.parse_args().gearshift).items():
        page.write_text(text)


if __name__ == "__main__":
    main()
