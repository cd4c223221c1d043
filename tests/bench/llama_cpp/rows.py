"""The rows of the table, and how the engines take turns at each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, product
from pathlib import Path

from tests.bench.llama_cpp.engines import (
    SETTINGS,
    Finished,
    Gearshift,
    LlamaCpp,
    Place,
    Setting,
    Work,
)
from tests.bench.timing import Samples

RATE = "tokens/s"


@dataclass
class Outcome:
    unit: str
    ours: Samples = field(default_factory=Samples)
    peer: dict[Setting, Samples] = field(default_factory=lambda: defaultdict(Samples))

    @property
    def best_setting(self) -> Setting:
        best = max if self.unit == RATE else min
        return best(self.peer, key=lambda setting: self.peer[setting].median)

    @property
    def ratio(self) -> float:
        """Above 1, Gearshift is ahead."""
        ours, peer = self.ours.median, self.peer[self.best_setting].median
        return ours / peer if self.unit == RATE else peer / ours


@dataclass(frozen=True)
class Match:
    ours: Gearshift
    peer: LlamaCpp
    files: Sequence[Path]
    threads: Sequence[int]
    rounds: int
    is_short: bool


Outcomes = Iterator[tuple[Place, Outcome]]


def speed(work: Work, match: Match, more_rounds: int = 0) -> Outcomes:
    for file in match.files:
        settings = SETTINGS
        if match.is_short:
            trial = partial(match.peer.rate, work, (file, max(match.threads)), warm=False)
            settings = [max(SETTINGS, key=trial)]
        for place in product([file], match.threads):
            outcome = Outcome(RATE)
            for _ in range(match.rounds + more_rounds):
                for setting in settings:
                    outcome.peer[setting].values.append(match.peer.rate(work, place, setting))
                outcome.ours.values.append(match.ours.rate(work, place))
            yield place, outcome


def speed_when_cached(work: Work, match: Match) -> Outcomes:
    """Filling the cache takes most of the time, so llama.cpp does it once for many tests.

    Flash attention changes its layout, so Gearshift's turn comes between the two of that.
    """

    def peer_turn(files: Sequence[Path], settings: Sequence[Setting]) -> None:
        for (place, setting), rate in match.peer.rates(
            work, files, match.threads, settings
        ).items():
            outcomes[place].peer[setting].values.append(rate)

    outcomes: dict[Place, Outcome] = defaultdict(lambda: Outcome(RATE))
    # One model's files are named alike, up to the last hyphen.
    turn_of = (lambda file: file.name.rpartition("-")[0]) if match.is_short else str
    for files in (list(group) for _, group in groupby(match.files, turn_of)):
        places = list(product(files, match.threads))
        for _ in range(match.rounds):
            peer_turn(files, [setting for setting in SETTINGS if setting.flash_attention])
            for place in places:
                outcomes[place].ours.values.append(match.ours.rate(work, place))
            peer_turn(files, [setting for setting in SETTINGS if not setting.flash_attention])
        yield from ((place, outcomes[place]) for place in places)


def footprint(unit: str, figure: Callable[[Finished], float], match: Match) -> Outcomes:
    """Of a process that loads the file, which is in the page cache, and makes one token."""
    settings = [setting for setting in SETTINGS if setting.flash_attention]
    for place in product(match.files, [max(match.threads)] if match.is_short else match.threads):
        with place[0].open("rb") as file:
            while file.read(1 << 20):
                pass
        outcome = Outcome(unit)
        for _ in range(1 if unit == "MB" else match.rounds + 1):
            for setting in settings:
                outcome.peer[setting].values.append(figure(match.peer.first_token(place, setting)))
            outcome.ours.values.append(figure(match.ours.first_token(place)))
        yield place, outcome


ROWS: dict[str, tuple[str, Callable[[Match], Outcomes]]] = {
    "prompt": ("512-token prompt", partial(speed, Work(prompt=512))),
    "token": ("one token", partial(speed, Work(new=32), more_rounds=1)),
    "batch": ("16 sequences", partial(speed, Work(new=12, sequences=16))),
    "cached": ("one token, 4,096 cached", partial(speed_when_cached, Work(new=16, cached=4096))),
    "load": ("load", partial(footprint, "ms", lambda finished: finished.seconds * 1e3)),
    "memory": ("peak memory", partial(footprint, "MB", lambda finished: finished.peak_bytes / 1e6)),
}
