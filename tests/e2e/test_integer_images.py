"""Convolutions and pools of bytes against ONNX Runtime, and what its quantisers write."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from graph_writer import GraphWriter, verify_on_both_paths
from instruction_sets import on_each_vector
from onnxruntime import quantization
from test_vision import window

import gearshift as package

MICROSOFT = {"domain": "com.microsoft"}


def codes(g, dtype, *shape):
    limits = np.iinfo(dtype)
    return np.asarray(g.rng.integers(limits.min, limits.max + 1, shape), dtype)


def exact_sums(x, x_zero, w, w_zero, attributes, path):
    """From ONNX Runtime's convolution of floats, which is exact here and never saturates."""
    g = GraphWriter()
    shifted = np.float32(w) - np.float32(w_zero).reshape(-1, *[1] * (w.ndim - 1))
    g.save_model(path, [g.Conv(g.input("x", x.shape), shifted, **attributes)])
    return ort.InferenceSession(path).run(None, {"x": np.float32(x) - np.float32(x_zero)})[0]


@on_each_vector
@pytest.mark.parametrize("vnni", ["", ",no-avx512_vnni,no-avx_vnni"])
def test_convolutions_of_bytes_are_exact(monkeypatch, tmp_path, instruction_set, vnni):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set + vnni)
    for seed in range(48):
        g = GraphWriter(opset=21, seed=seed)
        rank = seed % 3 + 1
        x_type, w_type = ((np.uint8, np.int8)[i] for i in g.rng.integers(0, 2, 2))
        group, inputs, filters = [(1, 3, 70), (1, 20, 33), (3, 5, 7), (21, 1, 1)][seed % 4]
        filters *= group
        pointwise = {"kernel_shape": [1] * rank}
        attributes = (pointwise if seed % 5 == 0 else window(g, rank)) | {"group": group}
        x = codes(g, x_type, 2, group * inputs, *g.rng.integers(5, [300, 24, 9][rank - 1], rank))
        w = codes(g, w_type, filters, inputs, *attributes["kernel_shape"])
        x_zero, y_zero = codes(g, x_type), codes(g, x_type)
        w_zero = codes(g, w_type, filters) if seed % 7 < 4 else np.zeros(filters, w_type)
        sums = exact_sums(x, x_zero, w, w_zero, attributes, tmp_path / "floats.onnx")

        scales = np.float32(g.rng.uniform(0.001, 0.002, filters))
        bias = np.int32(g.rng.integers(-9999, 9999, filters))
        by_filter = (-1, *[1] * rank)
        factors = (np.float32(0.1) * scales / np.float32(0.3)).reshape(by_filter)
        rounded = np.rint((sums + np.float32(bias).reshape(by_filter)) * factors) + y_zero
        rounded = rounded.clip(np.iinfo(x_type).min, np.iinfo(x_type).max)

        fed = g.input("x", x.shape, x_type), g.input("w", w.shape, w_type)
        outputs = []
        for weights in w, fed[1]:
            outputs.append(g.ConvInteger(fed[0], weights, x_zero, w_zero, **attributes))
            operands = fed[0], 0.1, x_zero, weights, scales, w_zero, 0.3, y_zero, bias
            outputs.append(g.QLinearConv(*operands, **attributes))
        model = g.save_model(tmp_path / "bytes.onnx", outputs)
        results = package.Session(model, threads=seed % 2 * 2 + 1).run(None, {"x": x, "w": w})
        for result, expected in zip(results, [sums, rounded] * 2, strict=True):
            np.testing.assert_array_equal(result, expected, f"seed {seed}")


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_pools_of_bytes(gearshift, tmp_path, dtype):
    g = GraphWriter()
    x = g.input("x", [2, 9, 8, 70], dtype)
    operands = x, 0.11, codes(g, dtype), 0.0731, codes(g, dtype)
    form = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]} | MICROSOFT
    outputs = [g.NhwcMaxPool(x, **form)]
    for last in 0, 1:
        outputs.append(g.QLinearAveragePool(*operands, channels_last=last, **form))
        outputs.append(g.QLinearGlobalAveragePool(*operands, channels_last=last, **MICROSOFT))
    case = g.save_case(tmp_path / "case", outputs, [{"x": codes(g, dtype, 2, 9, 8, 70)}])
    verify_on_both_paths(gearshift, case)


def small_network(path):
    g = GraphWriter()

    def conv(x, outputs, inputs, taps, **attributes):
        w = g.random(outputs, inputs, taps, taps) / np.float32(taps * inputs**0.5)
        return g.Conv(x, w, g.random(outputs) / 4, **attributes)

    stem = g.Relu(conv(g.input("x", [1, 3, 24, 24]), 24, 3, 3, pads=[1] * 4))
    stem = g.MaxPool(stem, kernel_shape=[3, 3], strides=[2, 2])
    padded = g.Pad(stem, [0, 0, 1, 1] * 2)
    block = conv(g.Clip(conv(padded, 24, 1, 3, group=24), 0.0, 6.0), 24, 24, 1)
    g.save_model(path, [conv(g.Relu(g.Add(block, stem)), 10, 24, 1)])
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(path)), path)
    return [{"x": g.random(1, 3, 24, 24)} for _ in range(4)]


def statically(form, activations):
    def quantise(source, target, feeds):
        class Calibration(quantization.CalibrationDataReader):
            rest = iter(feeds)

            def get_next(self):
                return next(self.rest, None)

        options = {"quant_format": quantization.QuantFormat[form], "per_channel": True}
        options["activation_type"] = quantization.QuantType[activations]
        # Without VNNI, ONNX Runtime's sums of 8-bit products saturate.
        quantization.quantize_static(source, target, Calibration(), reduce_range=True, **options)

    return quantise


def dynamically(source, target, _):
    quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)


@pytest.mark.parametrize(
    ("quantise", "convolution"),
    [
        (statically("QDQ", "QUInt8"), "QLinearConv"),
        (statically("QDQ", "QInt8"), "QLinearConv"),
        (statically("QOperator", "QUInt8"), "QLinearConv"),
        (dynamically, "ChannelsLastDynamicConv"),
    ],
)
def test_a_quantised_network_is_computed_in_integers(gearshift, tmp_path, quantise, convolution):
    feeds = small_network(tmp_path / "floats.onnx")
    model = tmp_path / "bytes.onnx"
    quantise(tmp_path / "floats.onnx", model, feeds)
    found = gearshift.json("model", "inspect", model)["graphs"]["dynamic"]["entries"][0][
        "operators"
    ]
    assert found[convolution] == 4
    assert found["Transpose"] == 2

    sessions = (
        package.Session(model),
        ort.InferenceSession(model),
        ort.InferenceSession(tmp_path / "floats.onnx"),
    )
    for feed in feeds:
        ours, theirs, unrounded = (session.run(None, feed)[0] for session in sessions)
        assert np.linalg.norm(ours - theirs) < 0.3 * np.linalg.norm(theirs - unrounded)
