from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

RELEASE: str

@final
class Host:
    def __init__(self, plugin_folders: Sequence[str], /) -> None: ...
    def run_step(
        self, step: str, options_json: str, on_text: Callable[[str], object] | None, /
    ) -> tuple[str, int, str]: ...
    def run_pipeline(
        self,
        path: str,
        assignments: Sequence[str],
        check_only: bool,
        on_text: Callable[[str], object] | None,
        /,
    ) -> tuple[str, int, str]: ...
    def plan(
        self,
        loads: NDArray[np.float64],
        nodes: int,
        groups: int,
        dispatch: int,
        effort: int,
        max_moves: int | None,
        has_current: bool,
        out: NDArray[np.int32],
        /,
    ) -> None: ...
    def cancel(self) -> None: ...

@final
class Graph:
    def __init__(
        self, host: Host, path: str, content: bytes, options: Sequence[tuple[str, str]], /
    ) -> None: ...
    def inputs(self) -> list[tuple[str, str, list[int | str | None]]]: ...
    def outputs(self) -> list[tuple[str, str, list[int | str | None]]]: ...
    def has_state(self) -> bool: ...
    def kv_caches(self) -> list[tuple[int, int]]: ...
    def run(
        self, arrays: list[NDArray[Any]], buffers: dict[int, NDArray[Any]], run_options: object, /
    ) -> list[NDArray[Any]]: ...
    def statistics(self) -> dict[str, Any]: ...
    def trim(self) -> None: ...

_Scores: TypeAlias = list[tuple[int, float, list[tuple[int, float]]]]

@final
class Request:
    def cancel(self) -> None: ...
    def next_text(self) -> str: ...
    def finish(
        self,
    ) -> tuple[str, str, int, int, _Scores, _Scores, str, str, list[tuple[str, str, str]]]: ...

@final
class Engine:
    def __init__(self, host: Host, model: str, options: Sequence[tuple[str, str]], /) -> None: ...
    def describe(self) -> str: ...
    def statistics(self) -> str: ...
    def submit(self, request_json: str, /) -> Request: ...
    def encode(
        self, texts: Sequence[tuple[str, str | None]], out: NDArray[np.float32], /
    ) -> None: ...
