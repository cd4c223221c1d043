"""Makes hosts, calls the command, and lets Ctrl-C stop their long work."""

import ctypes
import json
import os
import subprocess
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from gearshift._errors import Error, InvalidArgumentError
from gearshift._native import Host

FilePath: TypeAlias = str | os.PathLike[str]
PluginPath: TypeAlias = FilePath | Iterable[FilePath]
Pins: TypeAlias = Mapping[str, str] | str | Iterable[str]
Result = TypeVar("Result")

PACKAGE = Path(__file__).parent
COMMAND = str(PACKAGE / "bin/gearshift")
_BAD_USAGE = 2

# By ONNX Runtime's severities: verbose, info, warning, error and fatal.
_VERBOSITIES = (1, 0, 0, -1, -1)
_default_severity = 2


def path_text(path: FilePath) -> str:
    text = os.fspath(path)
    if not text or "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidArgumentError(f"{text!r} is not a path in UTF-8")
    return text


def folder_texts(plugin_path: PluginPath) -> list[str]:
    given = [plugin_path] if isinstance(plugin_path, str | os.PathLike) else plugin_path
    return list(map(path_text, given))


def pin_texts(pins: Pins) -> list[str]:
    """Each as FEATURE@RANGE."""
    if isinstance(pins, Mapping):
        return [f"{feature}@{versions}" for feature, versions in pins.items()]
    return [pins] if isinstance(pins, str) else list(pins)


def set_default_logger_severity(severity: int) -> None:
    """For what is loaded from now on: 0 adds debug messages, and 3 or 4 leaves only errors."""
    global _default_severity
    _verbosity_of(severity)
    _default_severity = severity


def _verbosity_of(severity: int) -> int:
    if severity not in range(len(_VERBOSITIES)):
        raise InvalidArgumentError(f"a log's severity is 0 to 4, not {severity!r}")
    return _VERBOSITIES[severity]


def make_host(
    plugin_path: PluginPath = (),
    then: Iterable[Path] = (),
    *,
    pins: Pins = (),
    lock: FilePath | None = None,
    severity: int = -1,
) -> Host:
    return Host(
        [*folder_texts(plugin_path), *folder_texts(then)],
        pin_texts(pins),
        "" if lock is None else path_text(lock),
        _verbosity_of(_default_severity if severity == -1 else severity),
    )


def run_command(*arguments: str) -> dict[str, Any]:
    """Returns what the command that the package carries prints with --json."""
    done = subprocess.run(
        [COMMAND, "--json", *arguments], capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0:
        kind = InvalidArgumentError if done.returncode == _BAD_USAGE else Error
        raise kind(done.stderr.strip().removeprefix("error: "))
    result: dict[str, Any] = json.loads(done.stdout)
    return result


@cache
def stand_in_folders() -> list[Path]:
    """Where a wheel's distributed plugin lies if this machine lacks the MPI that it links."""
    folder = PACKAGE / "lib/without-mpi"
    if folder.is_dir():
        try:
            ctypes.CDLL(str(PACKAGE / "lib/gearshift/distributed.so"))
        except OSError:
            return [folder]
    return []


def interruptibly(host: Host, work: Callable[[], Result]) -> Result:
    """Python sees a signal only while it runs or waits, so another thread does the work."""
    with ThreadPoolExecutor(1) as worker:
        try:
            return worker.submit(work).result()
        except BaseException:
            host.cancel()
            raise
