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
        ((2, 1, 300), (2, 300, 6)),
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


def sampled(g, y):
    """Every 37th element from the last, which keeps a large case's files small."""
    return g.Slice(g.Reshape(y, [-1]), [-1], [-(2**40)], [0], [-37])


def linears_of_every_tile(g, forms=(("gelu_tanh", 0), ("none", 1))):
    """The sizes get each tile of a GPU with 108 or 132 compute units."""
    for rows, depth, columns in [(3, 1100, 70), (250, 20, 250), (6700, 20, 60), (1150, 130, 1530)]:
        x, weight = g.noise(rows, depth), g.random(depth, columns) / g.dtype(8)
        for activation, is_transposed in forms:
            inputs = [x, weight.T if is_transposed else weight, g.random(columns), g.noise(columns)]
            (y,) = g.fused("Linear", *inputs, activation=activation, transB=is_transposed)
            yield sampled(g, y)


def convolutions(g):
    x = g.noise(2, 6, 7, 5)
    yield g.Conv(x, g.random(9, 6, 3, 2), g.random(9), pads=[1, 0, 2, 1], strides=[2, 1])
    yield g.Conv(x, g.noise(16, 3, 2, 2), g.noise(16), group=2, dilations=[3, 2])
    yield g.Conv(x, g.random(12, 1, 3, 3), group=6, auto_pad="SAME_UPPER")
    yield g.Conv(x, g.random(8, 6, 1, 1))
    yield g.Conv(g.noise(1, 2, 3, 4, 3), g.random(8, 2, 2, 3, 2), pads=[1] * 6)
    yield g.Conv(g.noise(1, 180, 6), g.random(16, 90, 3) / g.dtype(4), g.random(16), group=2)
    for residual in [(1, 4, 4, 16), (2, 1, 4, 1)]:
        inputs = [g.noise(1, 4, 4, 4), g.random(16, 2, 1, 1), g.random(16), g.noise(*residual)]
        yield from g.fused("ChannelsLastConv", *inputs, group=2, activation="relu")


def convolutions_of_every_tile(g):
    for images, side, channels, filters in [(1, 7, 128, 70), (2, 58, 4, 64), (2, 58, 4, 250)]:
        weights = g.random(filters, channels, 3, 3) / g.dtype(16)
        yield sampled(g, g.Conv(g.noise(images, channels, side, side), weights, pads=[1] * 4))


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
