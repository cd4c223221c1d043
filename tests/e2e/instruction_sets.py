"""Runs a test on each set of CPU kernels that this processor has."""

from pathlib import Path

import pytest

# With the flag that Linux lists for a processor on which each is a choice of its own.
VECTORS = {"avx512": "avx512bw", "avx2": "avx2", "neon": "asimd", "baseline": None}
WITHOUT_VNNI = {"avx512,no-avx512_vnni": "avx512_vnni", "avx2,no-avx_vnni": "avx_vnni"}


def on_each(sets):
    flags = {None, *Path("/proc/cpuinfo").read_text().split()}
    absent = pytest.mark.skip("this processor lacks the instruction set")
    choices = [pytest.param(name, marks=[] if sets[name] in flags else absent) for name in sets]
    return pytest.mark.parametrize("instruction_set", choices)


on_each_vector = on_each(VECTORS)
on_each_dot_product = on_each(VECTORS | WITHOUT_VNNI)
