"""Cases whose expected outputs come from NumPy, and not from the CPU's kernels."""

from functools import cache

import numpy as np
from checkpoint_operators import CASES as CHECKPOINT_CASES

from tests.gpu.case import Case
from tests.gpu.one_run import OneRun


def judged(write, *arguments, name=None, **options):
    """`write(g, *arguments)` yields each output of a OneRun, with its expected value."""

    @cache
    def written():
        g = OneRun(23, np.float32)
        outputs, expected = zip(*write(g, *arguments), strict=True)
        return g.model(outputs), [g.feed], [as_output(each) for each in expected]

    options = {"atol": 5e-5} | options
    return Case(
        name or write.__name__, lambda: written()[:2], expected=lambda _: written()[2], **options
    )


def as_output(array):
    return array.astype({"f": np.float32, "i": np.int32, "b": bool}[array.dtype.kind])


def same_bits(g, whole, rows, part, width):
    """An output that says where `part` is exactly those rows of `whole`."""
    return g.Equal(g.Gather(whole, g.given(rows, np.int64)), part), np.ones(
        (len(rows), width), bool
    )


def shared_case(name, **options):
    """One of those that the CPU's kernels are tested with."""

    def write(g):
        case = CHECKPOINT_CASES[name]()
        g.graph, g.feed = case.graph.graph, case.feed
        return zip(case.outputs, case.expected, strict=True)

    return judged(write, name=name, **options)
