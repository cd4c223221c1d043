from collections.abc import Callable, Sequence
from typing import Any, final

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
        full_effort: bool,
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
