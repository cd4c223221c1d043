"""Makes hosts, and lets Ctrl-C stop their long work."""

import ctypes
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeAlias, TypeVar

from gearshift._errors import InvalidArgumentError
from gearshift._native import Host

FilePath: TypeAlias = str | os.PathLike[str]
PluginPath: TypeAlias = FilePath | Iterable[FilePath]
Result = TypeVar("Result")

PACKAGE = Path(__file__).parent


def path_text(path: FilePath) -> str:
    text = os.fspath(path)
    if not text or "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidArgumentError(f"{text!r} is not a path in UTF-8")
    return text


def make_host(plugin_path: PluginPath = (), then: Iterable[Path] = ()) -> Host:
    given = [plugin_path] if isinstance(plugin_path, str | os.PathLike) else plugin_path
    return Host([path_text(folder) for folder in (*given, *then)])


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
