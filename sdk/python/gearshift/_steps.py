"""Steps and pipelines, as the command runs them."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from gearshift._errors import InvalidArgumentError, error_of
from gearshift._host import (
    FilePath,
    Pins,
    PluginPath,
    folder_texts,
    interruptibly,
    make_host,
    path_text,
    pin_texts,
    run_command,
    stand_in_folders,
)
from gearshift._native import Host

OnText: TypeAlias = Callable[[str], object] | None


def run_step(
    step: str,
    /,
    *,
    plugin_path: PluginPath = (),
    pins: Pins = (),
    lock: FilePath | None = None,
    on_text: OnText = None,
    **options: object,
) -> dict[str, Any]:
    """Runs a step such as "hotspot.plan", and returns its result.

    An option of None is left out. A trailing underscore is dropped, so `from_` is --from.
    `on_text` gets what the command would print, piece by piece, on another thread.
    """
    given = {name.removesuffix("_"): value for name, value in options.items() if value is not None}
    text = json.dumps(given, default=_as_json)
    host = make_host(plugin_path, then=stand_in_folders(), pins=pins, lock=lock)
    return _run(host, lambda receive: host.run_step(step, text, receive), on_text)


def run_pipeline(
    path: FilePath,
    variables: Mapping[str, object] | None = None,
    *,
    check: bool = False,
    plugin_path: PluginPath = (),
    pins: Pins = (),
    lock: FilePath | None = None,
    on_text: OnText = None,
) -> dict[str, Any]:
    """Runs a YAML pipeline, or only checks it. Returns {"steps": each step's result by its id}."""
    assignments = _all_assignments(variables)
    host = make_host(plugin_path, then=stand_in_folders(), pins=pins, lock=lock)
    file = path_text(path)
    return _run(host, lambda receive: host.run_pipeline(file, assignments, check, receive), on_text)


def lock_plugins(
    pipeline: FilePath,
    variables: Mapping[str, object] | None = None,
    *,
    output: FilePath | None = None,
    plugin_path: PluginPath = (),
    pins: Pins = (),
) -> dict[str, Any]:
    """As `gearshift plugins lock`. Returns the lock file as "output", and its "plugins"."""
    flags = {
        "set": _all_assignments(variables),
        "output": [] if output is None else [path_text(output)],
        "plugin-path": [*folder_texts(plugin_path), *folder_texts(stand_in_folders())],
        "pin": pin_texts(pins),
    }
    given = [f"--{flag}={value}" for flag, values in flags.items() for value in values]
    return run_command("plugins", "lock", *given, "--", path_text(pipeline))


def _run(
    host: Host, work: Callable[[OnText], tuple[str, int, str]], on_text: OnText
) -> dict[str, Any]:
    """An exception in on_text stops the work, and is raised here."""
    raised: list[BaseException] = []

    def receive(piece: str) -> None:
        try:
            if on_text is not None and not raised:
                on_text(piece)
        except BaseException as error:
            raised.append(error)
            host.cancel()

    outcome = interruptibly(host, lambda: work(None if on_text is None else receive))
    if raised:
        raise raised[0]
    return _result_of(*outcome)


def _all_assignments(variables: Mapping[str, object] | None) -> list[str]:
    return [text for item in (variables or {}).items() for text in _assignments(*item)]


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
