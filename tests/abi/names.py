"""Lists the names that scripts are written against: those of manifests, and those of Python."""

import enum
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from elftools.elf.elffile import ELFFile

from tests.abi.c_abi import Facts

STEP_ID = "gearshift.step/1"


def read_manifest(plugin: Path) -> Any:
    with plugin.open("rb") as file:
        section: Any = ELFFile(file).get_section_by_name(".note.gearshift")
        (note,) = section.iter_notes()
    return json.loads(note["n_descdata"].rstrip(b"\0"))


def _option(key: str, option: Any, choices: Iterable[Any]) -> Facts:
    yield key, option["type"]
    if option.get("repeated"):
        yield f"{key} repeated", ""
    if "default" in option:
        yield f"{key} default", json.dumps(option["default"])
    yield from ((f"{key} choice {choice}", "") for choice in option.get("choices", choices))


def _step(step: str, options: list[Any], results: list[Any], runtime: Mapping[str, Any]) -> Facts:
    # A new option that must be given would break every script.
    yield f"step {step} requires", " ".join(sorted(o["name"] for o in options if o.get("required")))
    for place, option in enumerate(o for o in options if o.get("positional")):
        yield f"step {step} positional {place}", option["name"]
    for option in options:
        target = runtime.get(option.get("sets", "").partition("/")[2], {})
        key = f"step {step} option {option['name']}"
        yield from _option(key, option, target.get("choices", ()))
    yield from ((f"step {step} result {result['name']}", "") for result in results)


def manifest_facts(*manifests: Any) -> Facts:
    features = [(manifest, feature) for manifest in manifests for feature in manifest["features"]]
    runtime = {
        option["name"]: option
        for _, feature in features
        if feature["interface"] != STEP_ID
        for option in feature.get("options", ())
    }
    for manifest, feature in features:
        name = f"{feature['name']}@{feature['version'].split('.')[0]}"
        yield f"feature {name} {feature['interface']}", ""
        options = list(feature.get("options", ()))
        for shared in feature.get("include", ()):
            options += manifest["option_sets"][shared]
        if feature["interface"] == STEP_ID:
            yield from _step(name, options, feature.get("results", []), runtime)
        else:
            for option in options:
                yield from _option(f"feature {name} option {option['name']}", option, ())


def _arguments(key: str, function: Callable[..., Any]) -> Facts:
    required = []
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{key} takes {each.kind.description}", ""
            continue
        yield f"{key} argument {each.name}", "" if each.kind == each.KEYWORD_ONLY else f"at {place}"
        if each.default is each.empty:
            required.append(each.name)
        else:
            yield f"{key} argument {each.name} default", repr(each.default)
    yield f"{key} requires", " ".join(required)


def _public(key: str, value: object) -> Facts:
    yield key, ""
    if inspect.isfunction(value) or inspect.ismethod(value):
        yield from _arguments(key, value)
    if not inspect.isclass(value):
        return
    yield from ((f"{key} is a {base.__name__}", "") for base in value.__bases__)
    if issubclass(value, enum.Enum):
        yield from ((f"{key}.{each.name}", repr(each.value)) for each in value)
        return
    for name in {*vars(value), *inspect.get_annotations(value)}:
        if name == "__init__" or not name.startswith("_"):
            yield from _public(f"{key}.{name}", getattr(value, name, None))


def python_facts(module: ModuleType) -> Facts:
    """The names in `__all__`, or else the module's own classes and functions."""
    own = (n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__)
    for name in getattr(module, "__all__", None) or [n for n in own if not n.startswith("_")]:
        value, key = getattr(module, name), f"python {module.__name__}.{name}"
        original = getattr(value, "__name__", name)
        if original != name and getattr(module, original, None) is value:
            yield key, original
        else:
            yield from _public(key, value)
