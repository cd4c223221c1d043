"""The Chrome trace of a session's runs."""

import time
import weakref
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from gearshift._host import path_text
from gearshift._native import Host, Tracer


class Profile:
    def __init__(self, host: Host, prefix: str) -> None:
        self.started_ns = time.time_ns()
        self._path = f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json"
        self.tracer = Tracer(host, path_text(Path(self._path).absolute()))
        self._save: Callable[[], object] = self.tracer.save

    def write_at_end_of(self, owner: object) -> None:
        """Unless it has ended by then."""
        self._save = weakref.finalize(owner, self.tracer.save)

    def end(self) -> str:
        self._save()
        return self._path
