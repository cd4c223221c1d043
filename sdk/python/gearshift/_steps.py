"""Steps and pipelines, as the command runs them."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from gearshift._errors import InvalidArgumentError, error_of
from gearshift._host import (
    FilePath,
    PluginPath,
    interruptibly,
    make_host,
    path_text,
    stand_in_folders,
)


def run_step(step: str, /, *, plugin_path: PluginPath = (), **options: object) -> dict[str, Any]:
    """Runs a step such as "hotspot.plan", and returns its result.

    An option of None is left out. A trailing underscore is dropped, so `from_` is --from.
    """
    given = {name.removesuffix("_"): value for name, value in options.items() if value is not None}
    text = json.dumps(given, default=_as_json)
    host = make_host(plugin_path, then=stand_in_folders())
    return _result_of(*interruptibly(host, lambda: host.run_step(step, text)))


def run_pipeline(
    path: FilePath,
    variables: Mapping[str, object] | None = None,
    *,
    check: bool = False,
    plugin_path: PluginPath = (),
) -> dict[str, Any]:
    """Runs a YAML pipeline, or only checks it. Returns {"steps": each step's result by its id}."""
    assignments = [text for item in (variables or {}).items() for text in _assignments(*item)]
    host = make_host(plugin_path, then=stand_in_folders())
    outcome = interruptibly(host, lambda: host.run_pipeline(path_text(path), assignments, check))
    return _result_of(*outcome)


def _assignments(name: str, value: object) -> list[str]:
    """As --set takes them: one for each item of a list."""
    items = value if isinstance(value, list | tuple) else [value]
    if not items:
        raise InvalidArgumentError(f"the variable '{name}' cannot be set to an empty list")
    return [f"{name}={item}" for item in items]


def _as_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise InvalidArgumentError(f"a {type(value).__name__} cannot be the value of an option")


def _result_of(text: str, code: int, message: str) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(text or "{}")
    if code != 0:
        error = error_of(code, message)
        error.result = result
        raise error
    return result
