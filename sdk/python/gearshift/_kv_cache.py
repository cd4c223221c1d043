"""A decoder's keys and values, kept in place between its steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gearshift._errors import InvalidArgumentError, UnsupportedError
from gearshift._ports import Array, Port


@dataclass
class _Entry:
    past: str
    present: int
    sizes: tuple[int, int, int]  # Batch, heads and the size of a head.
    buffer: Array  # Flat. Its elements are in the order [length, batch, heads, size].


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


class KvCache:
    """Made by Session.new_kv_cache. It grows as needed, and serves one run at a time."""

    def __init__(
        self, pairs: Sequence[tuple[Port, int]], batch: int, head_size: int | None
    ) -> None:
        self._pairs = pairs
        self._length = 0
        self._entries = [
            _Entry(past.name, present, _sizes(past, batch, head_size), np.empty(0, past.dtype))
            for past, present in pairs
        ]

    @property
    def length(self) -> int:
        """How many tokens it holds. Lower it to forget the last ones."""
        return self._length

    @length.setter
    def length(self, length: int) -> None:
        if not 0 <= length <= self._length:
            raise InvalidArgumentError(f"a cache of {self._length} tokens cannot keep {length}")
        self._length = length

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
                entry.buffer = np.empty(2 * present.size, present.dtype)
                entry.buffer[: present.size] = present.ravel()
            length = present.shape[2]
            stored = entry.buffer[: present.size].reshape(length, *entry.sizes)
            outputs[entry.present] = stored.transpose(1, 2, 0, 3)
        self._length = length
