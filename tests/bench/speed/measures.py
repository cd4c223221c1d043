"""The three things that are measured: a run's time, a load's time and the peak of memory."""

import itertools
import multiprocessing
import re
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tests.bench.speed.contests import Contest
from tests.bench.speed.engines import Feed, Run, SetUp
from tests.bench.speed.limits import least_seconds
from tests.bench.timing import Samples, interleave, wait_until_idle

# After one turn each, a set-up this much slower than its engine's best takes no more.
HOPELESS = 1.15
MEMORY_ROUNDS = 1  # It repeats to within a percent.


@dataclass(frozen=True)
class Figure:
    engine: str
    settings: str
    median: float  # Seconds or bytes.
    spread: float


@dataclass(frozen=True)
class Outcome:
    unit: str
    ours: Figure
    peers: Sequence[Figure]  # Each engine's best set-up.
    share_of_limit: float | None = None
    limit: str | None = None

    @property
    def best_peer(self) -> Figure:
        return min(self.peers, key=lambda figure: figure.median)

    @property
    def ratio(self) -> float:
        return self.best_peer.median / self.ours.median


Measure = Callable[[Callable[[], Contest], int, int], Outcome]  # Takes threads and rounds.


def _best_of_each(figures: Iterable[Figure]) -> dict[str, Figure]:
    return {each.engine: each for each in sorted(figures, key=lambda each: -each.median)}


def _figures(samples: dict[SetUp, Samples], divisor: int = 1) -> list[Figure]:
    """The first is ours, and the others are each peer's best."""
    ours, *peers = (
        Figure(set_up.engine, set_up.settings, timing.median / divisor, timing.spread)
        for set_up, timing in samples.items()
    )
    return [ours, *_best_of_each(peers).values()]


def _outputs(run: Run, requests: Sequence[Feed]) -> np.ndarray:
    return np.concatenate([run(feed).flatten() for feed in requests])


def _checked_runs(contest: Contest, threads: int) -> dict[SetUp, Run]:
    """Starts every set-up. A peer that cannot run the model, or gets it wrong, is left out."""
    runs = {set_up: set_up.start(threads) for set_up in (contest.ours, contest.peers[0])}
    expected = _outputs(runs[contest.peers[0]], contest.requests)

    def check(run: Run) -> None:
        error = np.linalg.norm(_outputs(run, contest.requests) - expected)
        if not error <= contest.tolerance * np.linalg.norm(expected):
            raise ValueError(f"its output is off by {error / np.linalg.norm(expected):.1e}")

    check(runs[contest.ours])
    for peer in contest.peers[1:]:
        try:
            check(run := peer.start(threads))
            runs[peer] = run
        except Exception as error:  # Each engine has exceptions of its own.
            print(f"Without {peer}: {str(error).strip().splitlines()[-1]}", file=sys.stderr)
    return runs


def _run_all(run: Run, requests: Sequence[Feed]) -> None:
    for feed in requests:
        run(feed)


def run_time(make: Callable[[], Contest], threads: int, rounds: int) -> Outcome:
    contest = make()
    passes = {
        set_up: partial(_run_all, run, contest.requests)
        for set_up, run in _checked_runs(contest, threads).items()
    }
    heat = {set_up: min(timing.values) for set_up, timing in interleave(passes, 1).items()}
    for set_up, rival in itertools.permutations(heat, 2):
        if set_up.engine == rival.engine and heat[set_up] > HOPELESS * heat[rival]:
            passes.pop(set_up, None)
    ours, *peers = _figures(interleave(passes, rounds), len(contest.requests))
    if contest.work is None:
        return Outcome("ms", ours, peers)
    wait_until_idle()
    seconds, limit = least_seconds(contest.work, threads)
    return Outcome("ms", ours, peers, seconds / ours.median, limit)


def load_time(make: Callable[[], Contest], threads: int, rounds: int) -> Outcome:
    """From the path of a file in the page cache to a model that is ready to run."""
    contest = make()
    samples = {set_up: Samples() for set_up in _checked_runs(contest, threads)}
    for _, set_up in itertools.product(range(rounds), samples):
        wait_until_idle()
        start = time.perf_counter()
        run = set_up.start(threads)
        samples[set_up].values.append(time.perf_counter() - start)
        del run  # Outside the next engine's time.
    ours, *peers = _figures(samples)
    return Outcome("ms", ours, peers)


def _status_bytes(key: str) -> int:
    (kibibytes,) = re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


def _growth(make: Callable[[], Contest], name: str, threads: int) -> int:
    contest = make()
    (set_up,) = (each for each in (contest.ours, *contest.peers) if str(each) == name)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = _status_bytes("VmRSS")
    run = set_up.start(threads)
    for _ in range(2):  # ONNX Runtime plans its memory after a first run.
        _run_all(run, contest.requests)
    return _status_bytes("VmHWM") - before


def peak_memory(make: Callable[[], Contest], threads: int, _rounds: int) -> Outcome:
    """What loading and running add to a new interpreter, mapped files included."""
    samples = {set_up: Samples() for set_up in _checked_runs(make(), threads)}
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        for _, set_up in itertools.product(range(MEMORY_ROUNDS), samples):
            growth = pool.submit(_growth, make, str(set_up), threads).result()
            samples[set_up].values.append(growth)
    ours, *peers = _figures(samples)
    return Outcome("MB", ours, peers)
