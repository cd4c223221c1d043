"""The cases of operators that make up the layers of networks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tests.bench.operators.case import (
    Case,
    Operand,
    Weight,
    between,
    case,
    codes,
    fixed,
    real,
    scale,
    weight,
)
from tests.bench.operators.general import IMAGE, ROWS, whole

SAME: dict[str, Any] = {"pads": [1] * 4}
FILTERS: list[tuple[tuple[int, ...], tuple[int, ...], dict[str, Any]]] = [
    (IMAGE, (64, 64, 3, 3), SAME),
    (IMAGE, (128, 64, 1, 1), {}),
    ((1, 3, 224, 224), (32, 3, 3, 3), SAME | {"strides": [2, 2]}),
    ((1, 512, 7, 7), (512, 512, 3, 3), SAME),
    (IMAGE, (64, 1, 3, 3), SAME | {"group": 64}),
    ((1, 240, 28, 28), (240, 1, 5, 5), {"group": 240, "strides": [2, 2], "pads": [2] * 4}),
    ((1, 128, 28, 28), (128, 4, 3, 3), SAME | {"group": 32}),
    ((1, 64, 4000), (64, 64, 7), {"dilations": [3], "pads": [9, 9]}),
    ((1, 32, 16_000), (1, 32, 7), {"pads": [3, 3]}),
    ((1, 16, 16, 28, 28), (32, 16, 3, 3, 3), {}),
]


def quantised(*shape: int) -> list[Operand]:
    return [codes(*shape), scale(), fixed(60, np.uint8)]


def quantised_weight(*shape: int) -> list[Operand]:
    return [Weight(codes(*shape, dtype=np.int8)), scale(0.002), fixed(0, np.int8)]


ROUNDED: list[Operand] = [scale(0.1), fixed(128, np.uint8)]


def convolutions() -> Iterator[Case]:
    for x, w, form in FILTERS:
        yield case("Conv", real(*x), weight(*w), weight(w[0]), **form)
        yield case("ConvInteger", codes(*x), Weight(codes(*w)), fixed(60, np.uint8), **form)
        yield case("QLinearConv", *quantised(*x), *quantised_weight(*w), *ROUNDED, **form)
    yield case("ms.FusedConv", real(*IMAGE), weight(64, 64, 3, 3), activation="Relu")
    yield case("ConvTranspose", real(*IMAGE), weight(64, 32, 2, 2), strides=[2, 2])
    yield case("ConvTranspose", real(*IMAGE), weight(64, 32, 4, 4), strides=[2, 2], **SAME)
    yield case("ConvTranspose", real(1, 256, 200), weight(256, 128, 16), strides=[8], pads=[4, 4])
    yield case("ConvTranspose", real(1, 512, 200), weight(512, 1, 3), strides=[2], group=512)
    yield case("Col2Im", real(1, 64 * 9, 26 * 26), fixed([28, 28]), fixed([3, 3]))


def pools() -> Iterator[Case]:
    windows: list[tuple[tuple[int, ...], dict[str, Any]]] = [
        ((1, 64, 112, 112), SAME | {"kernel_shape": [3, 3], "strides": [2, 2]}),
        (IMAGE, {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ((1, 256, 20, 20), {"kernel_shape": [5, 5], "pads": [2] * 4}),
        ((1, 3, 224, 224), SAME | {"kernel_shape": [3, 3]}),
        ((1, 128, 3000), {"kernel_shape": [3], "strides": [3]}),
    ]
    for x, form in windows:
        for op in "MaxPool", "AveragePool":
            yield case(op, real(*x), **form)
    x, form = windows[0]
    yield case("MaxPool", codes(*x), **form)
    yield case("MaxPool", real(*x), outputs=2, **form)
    yield case("LpPool", real(*x), **form)
    yield case("ms.NhwcMaxPool", codes(1, 112, 112, 64), **form)
    yield case("ms.QLinearAveragePool", *quantised(*x), *ROUNDED, **form)
    for x in IMAGE, (1, 2048, 7, 7):
        for op in "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool":
            yield case(op, real(*x))
        yield case("ms.QLinearGlobalAveragePool", *quantised(*x), *ROUNDED)
    places = 4 * np.arange(np.prod(IMAGE)).reshape(IMAGE)
    yield case("MaxUnpool", real(*IMAGE), places, kernel_shape=[2, 2], strides=[2, 2])


def sampling() -> Iterator[Case]:
    for mode in "nearest", "linear", "cubic":
        for x, factor in (IMAGE, 2), ((1, 3, 480, 640), 0.4):
            yield case(
                "Resize", real(*x), None, fixed([1, 1, factor, factor], np.float32), mode=mode
            )
    shrunk = fixed([1, 1, 0.4, 0.4], np.float32)
    yield case("Resize", real(1, 3, 480, 640), None, shrunk, mode="linear", antialias=1)
    yield case("Upsample", real(*IMAGE), fixed([1, 1, 2, 2], np.float32), opset=9)
    yield case("GridSample", real(1, 32, 56, 56), between(-1, 1, 1, 56, 56, 2))
    yield case("AffineGrid", real(4, 2, 3), fixed([4, 3, 128, 128]))
    corners = np.sort(between(0, 55, 2000, 2, 2), 1).reshape(-1, 4)
    pooled = {"output_height": 7, "output_width": 7, "sampling_ratio": 2}
    yield case("RoiAlign", real(*IMAGE), corners[:50], np.zeros(50, np.int64), **pooled)
    limits = fixed([100]), fixed([0.5], np.float32)
    yield case("NonMaxSuppression", corners[None], between(0, 1, 1, 4, 2000), *limits)


def norms() -> Iterator[Case]:
    by_channel = [Weight(between(0.5, 2, 64)) for _ in range(4)]
    by_column = [Weight(between(0.5, 2, ROWS[-1])) for _ in range(2)]
    yield case("BatchNormalization", real(*IMAGE), *by_channel)
    yield case("InstanceNormalization", real(*IMAGE), *by_channel[:2])
    yield case("GroupNormalization", real(*IMAGE), *by_channel[:2], num_groups=8)
    yield case("LRN", real(*IMAGE), size=5)
    yield case("MeanVarianceNormalization", real(*IMAGE))
    yield case("LayerNormalization", real(*ROWS), *by_column)
    yield case("RMSNormalization", real(*ROWS), by_column[0], opset=23)
    yield case("SimplifiedLayerNormalization", real(*ROWS), by_column[0])
    for op in "ms.SkipLayerNormalization", "ms.SkipSimplifiedLayerNormalization":
        yield case(op, real(*ROWS), real(*ROWS), by_column[0])
    tables = weight(100, 384), weight(128, 384), None, *by_column
    yield case("ms.EmbedLayerNormalization", whole(4, 128, dtype=np.int32), None, *tables)


def products() -> Iterator[Case]:
    for rows in 1, 128:
        yield case("MatMul", real(rows, 384), weight(384, 1536))
        yield case("Gemm", real(rows, 384), weight(1536, 384), weight(1536), transB=1)
        x, w = quantised(rows, 384), quantised_weight(384, 1536)
        yield case("MatMulInteger", x[0], w[0], x[2])
        yield case("QLinearMatMul", *x, *w, *ROUNDED)
        yield case("ms.QGemm", *x, *w, None, *ROUNDED)
        yield case("ms.DynamicQuantizeMatMul", real(rows, 384), *w)
        yield case("ms.MatMulIntegerToFloat", x[0], w[0], x[1], w[1], x[2])
        nibbles = Weight(codes(1536, 12, 16)), Weight(between(0.01, 0.02, 1536 * 12))
        yield case(
            "ms.MatMulNBits", real(rows, 384), *nibbles, K=384, N=1536, bits=4, block_size=32
        )
    for dtype in np.float32, np.float64:
        yield case("MatMul", real(12, 128, 64, dtype=dtype), real(12, 64, 128, dtype=dtype))
    yield case("ms.FusedMatMul", real(12, 128, 64), real(12, 128, 64), transB=1, alpha=0.125)
    yield case("ms.FusedGemm", real(128, 384), weight(384, 1536), activation="Relu")
    yield case("Einsum", real(12, 128, 64), real(12, 128, 64), equation="hqd,hkd->hqk")
    yield case("Einsum", real(512), real(384), equation="i,j->ij")


def attention() -> Iterator[Case]:
    heads = [real(1, 12, 128, 64) for _ in range(3)]
    rows = [real(1, 128, 768) for _ in range(3)]
    angles = [Weight(real(128, 32)) for _ in range(2)]
    places = np.arange(128)[None]
    yield case("Attention", *heads, is_causal=1, opset=23)
    yield case("RotaryEmbedding", heads[0], *angles, places, opset=23)
    yield case("ms.RotaryEmbedding", heads[0], places, *angles)
    yield case("ms.MultiHeadAttention", *rows, num_heads=12)
    yield case("ms.Attention", rows[0], weight(768, 2304), weight(2304), num_heads=12)
    lengths = np.array([127], np.int32), np.array(128, np.int32)
    grouped = {"num_heads": 12, "kv_num_heads": 12}
    yield case("ms.GroupQueryAttention", *rows, None, None, *lengths, outputs=3, **grouped)


def conversions() -> Iterator[Case]:
    by_channel = Weight(between(0.01, 0.1, 64)), Weight(codes(64))
    for parameters in quantised()[1:], by_channel:
        yield case("QuantizeLinear", real(*IMAGE), *parameters)
        yield case("DequantizeLinear", codes(*IMAGE), *parameters)
    yield case("DynamicQuantizeLinear", real(*IMAGE), outputs=3)
    for op in "ms.QLinearAdd", "ms.QLinearMul":
        yield case(op, *quantised(*IMAGE), *quantised(*IMAGE), *ROUNDED)
    for op in "ms.QLinearSigmoid", "ms.QLinearLeakyRelu":
        yield case(op, *quantised(*IMAGE), *ROUNDED)
    shares = scale(1 / 256), fixed(0, np.uint8)
    yield case("ms.QLinearSoftmax", *quantised(*ROWS), *shares, opset_=13, axis=-1)
    yield case("ms.QLinearConcat", *ROUNDED, *quantised(*IMAGE), *quantised(*IMAGE), axis=1)


def sequences() -> Iterator[Case]:
    for op, gates in ("LSTM", 4), ("GRU", 3), ("RNN", 1):
        for steps, batch, sides in (100, 1, 2), (40, 8, 1), (1, 1, 1):
            weights = [Weight(real(sides, gates * 128, size) / 16) for size in (256, 128)]
            direction = "bidirectional" if sides == 2 else "forward"
            yield case(op, real(steps, batch, 256), *weights, hidden_size=128, direction=direction)
    for length in 512, 400:
        yield case("DFT", real(32, length, 1), None, fixed(1))
        yield case("STFT", real(1, 8000, 1), fixed(160), Weight(real(length)))
    for op in "HannWindow", "HammingWindow", "BlackmanWindow":
        yield case(op, np.array(1024))
    for op in "RandomNormalLike", "RandomUniformLike", "Bernoulli":
        yield case(op, between(0, 1, *ROWS))
    for op in "RandomNormal", "RandomUniform":
        yield case(op, shape=ROWS)
    yield case("Multinomial", real(4, 50_000))


FAMILIES = convolutions, pools, sampling, norms, products, attention, conversions, sequences
