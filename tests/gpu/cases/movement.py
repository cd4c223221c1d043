"""The operators that copy elements, which must do so exactly."""

import functools
import itertools

import numpy as np
from onnx import numpy_helper

from tests.gpu.one_run import case_of

exact = functools.partial(case_of, rtol=0, atol=0)
SIZES_OF_ELEMENTS = [np.uint8, np.int16, np.float32, np.float64]


def counted(g, dtype, *shape):
    return g.given(np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype))


def transposes(g):
    x = counted(g, np.float32, 2, 9, 3, 36)
    for order in itertools.permutations(range(4)):
        yield g.Transpose(x, perm=order)
    for dtype in SIZES_OF_ELEMENTS:
        yield g.Transpose(counted(g, dtype, 33, 10))
        yield g.Transpose(counted(g, dtype, 3, 2, 6), perm=[1, 0, 2])


def slices(g):
    for dtype in SIZES_OF_ELEMENTS:
        x = counted(g, dtype, 3, 4, 24)
        for start, end, step in [(0, 16, 1), (4, 12, 1), (3, 19, 1), (22, -99, -3), (5, 5, 1)]:
            yield g.Slice(x, [2, start], [-9, end], [0, 2], [-1, step])
        yield g.Expand(counted(g, dtype, 3, 1, 8), [2, 3, 5, 1])
        yield g.Expand(counted(g, dtype, 3, 1), [7])


def parts(g):
    for dtype in SIZES_OF_ELEMENTS:
        widths = [4, 0, 8, 2, 6, 1]
        yield g.Concat(*(counted(g, dtype, 3, width, 2) for width in widths), axis=1)
        yield g.Concat(counted(g, dtype, 2, 16), counted(g, dtype, 9, 16), axis=0)
        yield from g.node("Split", [counted(g, dtype, 5, 21), widths], len(widths), axis=-1)


def paddings(g):
    for dtype in (np.uint8, np.float64):
        x = counted(g, dtype, 2, 3, 4)
        for mode in ("constant", "reflect", "edge", "wrap"):
            yield g.Pad(x, [1, -1, 9, 0, 5, -1], mode=mode)
        yield g.Pad(counted(g, dtype, 0, 2), [1, 1, 1, 1], g.given(7, dtype))
        yield g.Tile(x, [2, 1, 3])
        yield from (g.Trilu(x), g.Trilu(x, g.given(-1), upper=0))


def ramps(g):
    for dtype in (np.float32, np.int32, np.int64):
        yield g.Range(*(g.given(value, dtype) for value in (9, -700, -2.5)))
    for dtype in SIZES_OF_ELEMENTS:
        value = numpy_helper.from_array(np.array([77], dtype))
        yield g.ConstantOfShape(g.fixed(np.array([3, 90])), value=value)


def gathers(g):
    for dtype, index in zip(SIZES_OF_ELEMENTS, [np.int32, np.int64] * 2, strict=True):
        x = counted(g, dtype, 5, 6, 8)
        for axis in range(3):
            yield g.Gather(x, g.given([[4, -5, 0], [1, 1, -1]], index), axis=axis)
            yield g.GatherElements(x, g.given(g.rng.integers(-5, 5, (3, 4, 5)), index), axis=axis)
        yield g.Gather(x, g.given(2, index), axis=1)
        yield g.Gather(x, g.given([], index))
        yield g.GatherND(x, g.fixed(g.rng.integers(-5, 5, (7, 2))))
        yield g.GatherND(x, g.fixed(g.rng.integers(-5, 5, (5, 3, 2))), batch_dims=1)


def bad_gather(g, rows, index):
    yield g.Gather(g.noise(rows, 4), g.given([index]))


CASES = [
    *map(exact, (transposes, slices, parts, paddings, ramps, gathers)),
    *(
        exact(bad_gather, rows, index, name=f"gather_{index}_of_{rows}", fails=f"index {index} is")
        for rows, index in [(3, 3), (3, -4), (3, 2**32), (0, 0)]
    ),
]
