"""A decoder's keys and values, kept in place between its steps."""

import math
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias
from uuid import UUID, uuid4

import numpy as np

from gearshift._errors import FailedPreconditionError, InvalidArgumentError, UnsupportedError
from gearshift._ports import Port
from gearshift._types import Array


@dataclass(frozen=True)
class SessionPairs:
    """One session's pasts, each with the index of its present. Only its own copies equal it."""

    items: list[tuple[Port, int]] = field(compare=False)
    session: UUID = field(default_factory=uuid4)


@dataclass
class _Entry:
    past: str
    present: int
    sizes: tuple[int, int, int]  # Batch, heads and the size of a head.
    buffer: Array  # Flat. Its elements are in the order [length, batch, heads, size].


# The pairs, the length, and the entries' filled parts, each with its buffer's size.
_State: TypeAlias = tuple[SessionPairs, int, list[tuple[_Entry, int]]]


def _sizes(past: Port, batch: int, head_size: int | None) -> tuple[int, int, int]:
    _, heads, _, declared = past.shape
    size = declared if isinstance(declared, int) else head_size
    if not isinstance(heads, int):
        raise UnsupportedError(f"'{past.name}' does not tell its number of heads")
    if batch < 1:
        raise InvalidArgumentError(f"batch must be at least 1, not {batch}")
    if size is None or size < 1:
        raise InvalidArgumentError(f"'{past.name}' does not tell its head_size; give that")
    return batch, heads, size


def _grown(elements: Array, size: int) -> Array:
    buffer = np.empty(size, elements.dtype)
    buffer[: elements.size] = elements
    return buffer


class KvCache:
    """Made by Session.new_kv_cache. It grows as needed, and serves one run at a time.

    A copy, shallow or deep, has tokens of its own and serves the same session.
    """

    def __init__(self, pairs: SessionPairs, batch: int, head_size: int | None) -> None:
        self._pairs = pairs
        self._length = 0
        self._entries = [
            _Entry(past.name, present, _sizes(past, batch, head_size), np.empty(0, past.dtype))
            for past, present in pairs.items
        ]
        self._in_use = threading.Lock()

    def __getstate__(self) -> _State:
        """Leaves out the rest of each buffer, which holds forgotten tokens or stale memory."""
        length, parts = self._length, []
        for entry in self._entries:
            filled = entry.buffer[: length * math.prod(entry.sizes)]
            parts.append((replace(entry, buffer=filled), entry.buffer.size))
        return self._pairs, length, parts

    def __setstate__(self, state: _State) -> None:
        self._pairs, self._length, parts = state
        self._entries = [replace(part, buffer=_grown(part.buffer, size)) for part, size in parts]
        self._in_use = threading.Lock()

    @property
    def length(self) -> int:
        """How many tokens it holds. Lower it to forget the last ones."""
        return self._length

    @length.setter
    def length(self, length: int) -> None:
        with self._alone():
            if not 0 <= length <= self._length:
                raise InvalidArgumentError(f"a cache of {self._length} tokens cannot keep {length}")
            self._length = length

    def _alone(self) -> AbstractContextManager[bool]:
        if self._in_use.locked():
            raise FailedPreconditionError("this KvCache is in a run; give each thread a copy")
        return self._in_use

    def _added_to(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        pasts = self._pasts()
        if twice := pasts.keys() & feed.keys():
            raise InvalidArgumentError(f"the KvCache supplies '{min(twice)}'; leave it out")
        return {**feed, **pasts}

    def _pasts(self) -> dict[str, Array]:
        """The runtime wants the model's shapes, though the elements lie in another order."""
        pasts = {}
        for entry in self._entries:
            batch, heads, size = entry.sizes
            shape = (batch, heads, self._length, size)
            pasts[entry.past] = entry.buffer[: math.prod(shape)].reshape(shape)
        return pasts

    def _buffers(self) -> dict[int, Array]:
        return {entry.present: entry.buffer for entry in self._entries}

    def _advance(self, outputs: list[Array]) -> None:
        """Takes in a step's presents, and turns them into views in the model's own order."""
        for entry in self._entries:
            present = outputs[entry.present]
            if present.size > entry.buffer.size:  # So the runtime wrote it elsewhere.
                entry.buffer = _grown(present.ravel(), 2 * present.size)
            length = present.shape[2]
            stored = entry.buffer[: present.size].reshape(length, *entry.sizes)
            outputs[entry.present] = stored.transpose(1, 2, 0, 3)
        self._length = length
