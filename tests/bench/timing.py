"""Times several engines in turns, so that a change in the machine's speed reaches all alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

Key = TypeVar("Key")

TURN_SECONDS = 0.1
_IDLE_PROBE_SECONDS = 0.02
_IDLE_DEADLINE_SECONDS = 5.0


@dataclass
class Samples:
    values: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def spread(self) -> float:
        """The interquartile range, as a fraction of the median."""
        if len(self.values) < 2:
            return 0
        low, _, high = statistics.quantiles(self.values, n=4, method="inclusive")
        return (high - low) / self.median


def wait_until_idle() -> None:
    """Every engine's threads spin for a while after a run. None may do so in another's turn."""
    deadline = time.monotonic() + _IDLE_DEADLINE_SECONDS
    while time.monotonic() < deadline:
        before = time.process_time()
        time.sleep(_IDLE_PROBE_SECONDS)
        if time.process_time() - before < _IDLE_PROBE_SECONDS / 20:
            return
    raise RuntimeError("an idle engine keeps a CPU busy, so no timing would be fair")


def take_turn(run: Callable[[], object], timing: Samples) -> None:
    wait_until_idle()
    run()  # Wakes the engine's threads and refills the caches.
    start = now = time.perf_counter()
    while now - start < TURN_SECONDS:
        before = time.perf_counter()
        run()
        now = time.perf_counter()
        timing.values.append(now - before)


def interleave(engines: Mapping[Key, Callable[[], object]], rounds: int) -> dict[Key, Samples]:
    timings = {name: Samples() for name in engines}
    order = list(engines)
    for _ in range(rounds):
        for name in order:
            take_turn(engines[name], timings[name])
        order.append(order.pop(0))
    return timings
