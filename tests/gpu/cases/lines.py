"""Reductions, softmax and the normalisations."""

import numpy as np

from tests.gpu.one_run import case_of, in_halves

EXACT = ["ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceL1"]
REDUCTIONS = [*EXACT, "ReduceSumSquare", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp"]
INFINITY = np.inf
ODD_LINES = [
    [1, np.nan, 2],
    [-INFINITY, -INFINITY, -INFINITY],
    [INFINITY, 0, 5],
    [0, -0.0, 0],
    [-INFINITY, 90, 90],
]


def reductions(g):
    x = g.given(np.abs(g.random(3, 5, 2, 17)) + g.dtype(0.5))
    odd, empty = g.given(ODD_LINES, g.dtype), g.noise(2, 0)
    for op in REDUCTIONS:
        reduce = getattr(g, op)
        yield from (reduce(x, [0, 2]), reduce(x, [-1], keepdims=0))
        yield from (reduce(odd, [1]), reduce(empty, [1]))
    yield from (g.ReduceSum(x, [1, 3]), g.ReduceMean(x), g.ReduceL1(x, noop_with_empty_axes=1))
    yield from (g.GlobalAveragePool(x), g.GlobalMaxPool(x))


def split_reductions(g):
    x = g.noise(1100, 32)
    yield from (g.ReduceMean(x, [0]), g.ReduceL2(x), g.ReduceLogSumExp(x, [0]))


def whole_reductions(g, dtypes):
    for dtype in dtypes:
        limits = np.iinfo(dtype)
        x = g.given(g.rng.integers(limits.min, limits.max, (3, 41), dtype))
        empty = g.given(np.zeros((2, 0), dtype))
        for op in EXACT if limits.bits >= 32 else ["ReduceMax", "ReduceMin"]:
            yield from (getattr(g, op)(x, [1]), getattr(g, op)(empty, [1]))


def extremes(g):
    ties = g.rng.integers(-3, 3, (3, 70, 5))
    lowest = np.full((2, 20), np.iinfo(np.int64).min)
    for x in (g.given(ties, np.float32), g.given(ties, np.int8), g.given(lowest)):
        for last in (0, 1):
            yield from (op(x, axis=1, select_last_index=last) for op in (g.ArgMax, g.ArgMin))
    odd = g.given(ODD_LINES, np.float32)
    yield from (g.ArgMax(odd, axis=1), g.ArgMin(odd, axis=1, select_last_index=1))


def running_sums(g, axis=-2):
    for x in (g.noise(3, 70, 5), g.given(g.rng.integers(-9, 9, (4, 3)), np.int32)):
        yield g.CumSum(x, g.given(axis))
        yield g.CumSum(x, np.int32(0), exclusive=1, reverse=1)


def softmaxes(g):
    for x in (g.noise(3, 37, 5), g.noise(2, 2100), g.given(ODD_LINES, g.dtype)):
        yield from (g.Softmax(x, axis=1), g.LogSoftmax(x, axis=1))
        yield from (g.LpNormalization(x, axis=1, p=p) for p in (1, 2))


def norms_beyond_the_range_of_squares(g):
    yield g.LpNormalization(g.given([[3e30, 4e30], [3e-30, -4e-30]], np.float32))


def layer_norms(g):
    x = g.given(g.random(2, 5, 70) + g.dtype(10))
    row = [g.random(70) for _ in range(3)]
    yield from g.node("LayerNormalization", [x, *row[:2]], 3)
    yield g.LayerNormalization(x, g.noise(2, 1, 70), axis=1)
    yield from g.fused(
        "SkipLayerNormalization", x, g.noise(5, 70), *row, outputs=4, domain="com.microsoft"
    )


def embedding_norms(g, last_word=10):
    words = g.given([[1, 0, 4], [2, 2, last_word]], np.int32)
    segments = g.given([[0, 0, 1], [0, 1, 1]], np.int32)
    mask = g.given([[1, 1, 0], [1, 1, 1]], np.int32)
    tables = [g.random(rows, 20) for rows in (11, 4, 2)]
    row = [g.random(20), g.random(20)]
    positions = g.given([[3, 1, 0]], np.int32)
    for inputs, outputs in [
        ([words, segments, *tables, *row, mask], 3),
        ([words, "", *tables[:2], "", *row, "", positions], 2),
    ]:
        yield from g.fused(
            "EmbedLayerNormalization", *inputs, outputs=outputs, domain="com.microsoft"
        )


def image_norms(g):
    x = g.noise(2, 6, 5, 7)
    scale, bias, mean = (g.random(6) for _ in range(3))
    yield g.BatchNormalization(x, scale, bias, mean, np.abs(g.random(6)))
    yield g.InstanceNormalization(x, scale, bias)
    yield g.GroupNormalization(x, scale, bias, num_groups=2)


CASES = [
    *map(case_of, (reductions, split_reductions, extremes, running_sums, softmaxes)),
    *map(case_of, (norms_beyond_the_range_of_squares, layer_norms, embedding_norms, image_norms)),
    case_of(whole_reductions, [np.int64]),
    case_of(whole_reductions, [np.int8, np.uint8, np.int32], name="narrow_wholes", is_large=True),
    case_of(running_sums, 3, name="sums_along_no_axis", fails="axis 3 is outside rank"),
    case_of(embedding_norms, 11, name="unknown_word", fails="index 11 is outside an embedding"),
    *in_halves(reductions),
    *in_halves(split_reductions),
    *in_halves(softmaxes),
    *in_halves(layer_norms),
    *in_halves(embedding_norms, atol=5e-2),
    *in_halves(image_norms),
]
