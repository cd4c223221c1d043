"""Matrix products, convolutions and pools."""

import numpy as np

from tests.gpu.one_run import case_of, in_halves


def matmuls(g):
    for a, b in [
        ((2, 1, 3, 17), (3, 17, 5)),
        ((35, 9), (9, 67)),
        ((7,), (2, 7, 3)),
        ((2, 3, 7), (7,)),
        ((3, 0), (0, 2)),
        ((1, 300), (300, 6)),
    ]:
        yield g.MatMul(g.noise(*a), g.noise(*b))


def gemms(g):
    yield g.Gemm(g.noise(9, 4), g.noise(6, 9), g.noise(4, 1), transA=1, transB=1, alpha=0.5)
    yield g.Gemm(g.noise(4, 9), g.noise(9, 6), g.noise(6), beta=-2.0)
    yield g.Gemm(g.noise(4, 9), g.noise(9, 6), g.given(np.nan, g.dtype), beta=0.0)


def linears(g):
    x, weight, bias = g.noise(2, 3, 20), g.random(20, 10), g.random(10)
    for residual in [(2, 3, 10), (10,), (3, 10), (2, 1, 3, 1)]:
        yield from g.fused("Linear", x, weight, bias, g.noise(*residual), activation="relu")
    yield from g.fused("Linear", x, weight, bias, activation="gelu")


def linears_of_every_tile(g):
    """Which tile a size gets depends on the number of compute units."""
    for rows, depth, columns in [(3, 1100, 70), (250, 140, 250), (1000, 40, 60), (2040, 130, 2040)]:
        x, weight = g.noise(rows, depth), g.random(depth, columns) / g.dtype(8)
        yield from g.fused("Linear", x, weight, g.random(columns), activation="gelu_tanh")
        yield from g.fused("Linear", x, weight.T, "", g.noise(rows, columns), transB=1)


def convolutions(g):
    x = g.noise(2, 6, 7, 5)
    yield g.Conv(x, g.random(9, 6, 3, 2), g.random(9), pads=[1, 0, 2, 1], strides=[2, 1])
    yield g.Conv(x, g.noise(16, 3, 2, 2), g.noise(16), group=2, dilations=[3, 2])
    yield g.Conv(x, g.random(12, 1, 3, 3), group=6, auto_pad="SAME_UPPER")
    yield g.Conv(x, g.random(8, 6, 1, 1))
    yield g.Conv(g.noise(1, 2, 3, 4, 3), g.random(8, 2, 2, 3, 2), pads=[1] * 6)
    yield g.Conv(g.noise(1, 50, 6), g.random(8, 50, 3))
    for residual in [(1, 4, 4, 16), (2, 1, 4, 1)]:
        inputs = [g.noise(1, 4, 4, 4), g.random(16, 2, 1, 1), g.random(16), g.noise(*residual)]
        yield from g.fused("ChannelsLastConv", *inputs, group=2, activation="relu")


def convolutions_of_every_tile(g):
    for images, side, channels, filters in [(1, 7, 256, 70), (8, 55, 8, 64), (8, 45, 8, 250)]:
        weights = g.random(filters, channels, 3, 3) / g.dtype(16)
        yield g.Conv(g.noise(images, channels, side, side), weights, pads=[1] * 4)


def pools(g):
    values = g.random(2, 3, 7, 6)
    values[0, 0, 3, 3] = np.nan
    x = g.given(values)
    window = {"kernel_shape": [3, 2], "pads": [1, 1, 2, 0], "strides": [2, 2]}
    yield from (g.MaxPool(x, **window, dilations=[1, 2]), g.MaxPool(x, **window, ceil_mode=1))
    for counts in (0, 1):
        yield g.AveragePool(x, **window, ceil_mode=1, count_include_pad=counts)
    yield g.AveragePool(g.noise(1, 2, 4, 5, 3), kernel_shape=[2, 3, 2])
    yield from g.fused("ChannelsLastMaxPool", x, **window)
    yield from g.fused("ChannelsLastAveragePool", x, **window)


CASES = [
    *map(case_of, (matmuls, gemms, linears, convolutions, pools)),
    case_of(linears_of_every_tile, is_large=True),
    case_of(convolutions_of_every_tile, is_large=True),
    *in_halves(matmuls),
    *in_halves(linears, atol=5e-2),
    *in_halves(linears_of_every_tile),
    *in_halves(convolutions, atol=5e-2),
    *in_halves(convolutions_of_every_tile),
    *in_halves(pools),
]
