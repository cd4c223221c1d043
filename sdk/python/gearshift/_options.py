"""From a session's arguments to the options of the graph manager."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from gearshift._errors import FileError, InvalidArgumentError
from gearshift._host import FilePath, path_text
from gearshift._native import usable_cpus

Gear: TypeAlias = Mapping[str, int] | str
Options: TypeAlias = dict[str, object]

_GEAR_LISTS = ("ge.dynamicDims", "ge.dynamicBatchSize", "ge.dynamicImageSize", "gears")


def gear_options(gears: Gear | Iterable[Gear], fallback: bool, others: Options) -> Options:
    listed = [gears] if isinstance(gears, Mapping | str) else gears
    options: Options = {"gears": ";".join(map(_gear_text, listed))}
    if any((options | others).get(name) for name in _GEAR_LISTS):
        return options | {"ge.compileHybridMode": fallback}
    if not fallback:
        raise InvalidArgumentError("fallback=False leaves nothing to run on; add a gear")
    return {}


def thread_options(threads: int | None, streams: int) -> Options:
    if threads is None and streams > 1:  # Each further stream has a thread of its own.
        threads = max(usable_cpus() - streams + 1, 1)
    return {"threads": threads, "streams": streams}


def cache_options(folder: FilePath | None) -> Options:
    if folder is None:
        return {}
    text = path_text(folder)
    try:
        Path(text).mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {text}: {error.strerror}") from error
    # Entries are told apart by their content, so one key serves every model.
    return {"ge.graph_compiler_cache_dir": text, "ge.graph_key": "model"}


def as_text(options: Options) -> list[tuple[str, str]]:
    return [
        (name, str(int(value) if isinstance(value, bool) else value))
        for name, value in options.items()
        if value is not None
    ]


def _gear_text(gear: Gear) -> str:
    if isinstance(gear, str):
        return gear
    if not isinstance(gear, Mapping):
        raise InvalidArgumentError(f'a gear looks like {{"batch": 1, "sequence": 16}}, not {gear}')
    return ",".join(f"{name}={size}" for name, size in gear.items())
