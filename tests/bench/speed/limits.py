"""Measures how fast this machine can multiply and read, and so how fast a model could run."""

import ctypes
import mmap
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from tests.bench.speed.models import FOLDER

MULTIPLY_ROUNDS = 5_000_000
BYTES_IN_A_TRY = 400_000_000
TRIES = 5


@dataclass(frozen=True)
class Work:
    """What one run cannot avoid."""

    flops: float = 0  # In float32.
    bytes_read: float = 0
    bytes_in_use: float = 0  # If runs read different parts of more than that.


@cache
def _probes() -> ctypes.CDLL:
    library = FOLDER / "probes.so"
    library.parent.mkdir(parents=True, exist_ok=True)
    source = Path(__file__).with_name("probes.c")
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    probes = ctypes.CDLL(str(library))
    probes.multiply.argtypes = [ctypes.c_size_t]
    probes.multiply.restype = ctypes.c_double
    for reader in (probes.read_streams, probes.read_pages):
        reader.argtypes, reader.restype = [ctypes.c_void_p, ctypes.c_size_t], ctypes.c_double
    return probes


def _best_rate(probe: Callable[[int], float], threads: int, tries: int = TRIES) -> float:
    def rate() -> float:
        start = time.perf_counter()
        return sum(pool.map(probe, range(threads))) / (time.perf_counter() - start)

    with ThreadPoolExecutor(threads) as pool:
        return max(rate() for _ in range(tries))


@cache
def flops_per_second(threads: int) -> float:
    """Measured once, and for long enough to meet a quiet moment."""
    return _best_rate(lambda _: _probes().multiply(MULTIPLY_ROUNDS), threads, 10 * TRIES)


def bytes_per_second(threads: int, size: int) -> float:
    """Over a buffer of that size, so that the caches help as much as they could help a model."""
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    buffer = np.frombuffer(memory, np.uint8)
    buffer[:] = 1
    parts = np.array_split(buffer, threads)

    def read(reader: Callable[[int, int], float], thread: int) -> float:
        address, count = parts[thread].ctypes.data, parts[thread].size
        return sum(reader(address, count) for _ in range(BYTES_IN_A_TRY // size + 1))

    readers = (_probes().read_streams, _probes().read_pages)
    return max(_best_rate(partial(read, reader), threads) for reader in readers)


def least_seconds(work: Work, threads: int) -> tuple[float, str]:
    """The time that the work needs, and which of the two limits sets it."""
    size = int(max(work.bytes_read, work.bytes_in_use))
    return max(
        (work.flops / flops_per_second(threads), "FLOP"),
        (work.bytes_read / bytes_per_second(threads, size), "memory"),
    )
