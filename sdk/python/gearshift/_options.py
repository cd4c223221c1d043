"""Python's values as the text of runtime options. The host checks them and adds the defaults."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from gearshift._errors import InvalidArgumentError

Gear: TypeAlias = Mapping[str, int] | str


def as_text(options: Mapping[str, object]) -> list[tuple[str, str]]:
    return [
        (name, str(int(value) if isinstance(value, bool) else value))
        for name, value in options.items()
        if value is not None
    ]


def gears_text(gears: Gear | Iterable[Gear]) -> str:
    return ";".join(map(_gear_text, [gears] if isinstance(gears, Mapping | str) else gears))


def _gear_text(gear: Gear) -> str:
    if isinstance(gear, str):
        return gear
    if not isinstance(gear, Mapping):
        raise InvalidArgumentError(f'a gear looks like {{"batch": 1, "sequence": 16}}, not {gear}')
    return ",".join(f"{name}={size}" for name, size in gear.items())
