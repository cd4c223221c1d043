"""What stays in the convolutions' layout, and what they take in, against ONNX Runtime."""

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths

CHANNELS = 20


def conv(g, x, inputs=CHANNELS, taps=1, **attributes):
    weights = g.random(CHANNELS, inputs, taps, taps) / inputs
    return g.Conv(x, weights, g.random(CHANNELS), **attributes)


def by_channel(g):
    return np.abs(g.random(CHANNELS)) + 0.5


def ramp(g, x):
    return g.Clip(g.Add(x, 3.0), 0.0, 6.0)


TAKEN_IN = {
    "clip": lambda g, x: g.Clip(x, -0.5, 0.25),
    "clip below": lambda g, x: g.Clip(x, 0.125),
    "leaky": lambda g, x: g.LeakyRelu(x, alpha=0.3),
    "sigmoid": lambda g, x: g.Sigmoid(x),
    "tanh": lambda g, x: g.Tanh(x),
    "gelu": lambda g, x: g.Gelu(x),
    "hard sigmoid": lambda g, x: g.HardSigmoid(x, alpha=0.4, beta=0.3),
    "silu": lambda g, x: g.Mul(g.Sigmoid(x), x),
    "hard swish": lambda g, x: g.Div(g.Mul(x, ramp(g, x)), 6.0),
    "hard swish by its gate": lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6)),
    "affine": lambda g, x: g.Relu(g.Add(g.Mul(1.5, x), g.random(CHANNELS, 1, 1))),
    "batch norm": lambda g, x: g.BatchNormalization(x, *(by_channel(g) for _ in range(4))),
    "pad": lambda g, x: conv(g, g.Pad(x, [0, 0, 2, 0, 0, 0, 1, 3]), taps=3, pads=[1, 0, 0, 1]),
}

PASSED = {
    "excitation": lambda g, x: g.Mul(x, g.Sigmoid(conv(g, g.GlobalAveragePool(x)))),
    "mean": lambda g, x: g.Sub(x, g.ReduceMean(x, [-1])),
    "largest channel": lambda g, x: g.Add(x, g.ReduceMax(x, [1])),
    "by column": lambda g, x: g.Add(g.Slice(x, [0], [3], [3]), g.random(3)),
    "concat": lambda g, x: conv(g, g.Concat(x, g.Elu(x), axis=1), 2 * CHANNELS),
    "reflection": lambda g, x: g.Pad(x, [0, 0, 2, 0, 0, 0, 1, 3], mode="reflect"),
    "pad of ones": lambda g, x: g.Pad(x, [0, 0, 2, 0, 0, 0, 1, 3], 1.0),
    "linear resize": lambda g, x: g.Resize(x, "", np.float32([1, 1, 2, 1.5]), mode="linear"),
    "resize to a shape": lambda g, x: g.Resize(
        g.MaxPool(x, kernel_shape=[2, 2]), "", "", g.Shape(x)
    ),
    "instance norm": lambda g, x: g.InstanceNormalization(x, by_channel(g), by_channel(g)),
    "late batch norm": lambda g, x: TAKEN_IN["batch norm"](g, g.Relu(x)),
    "layer norm": lambda g, x: g.Transpose(
        g.LayerNormalization(g.Transpose(x, perm=[0, 2, 3, 1]), by_channel(g)), perm=[0, 3, 1, 2]
    ),
}

FIRST_LAYERS = {
    "dense": lambda g, x: conv(g, x, taps=3),
    "depthwise": lambda g, x: conv(g, x, 1, 3, group=CHANNELS, pads=[1] * 4),
    "transposed": lambda g, x: g.ConvTranspose(x, g.random(CHANNELS, CHANNELS, 3, 2) / 9),
}


def checked_operators(gearshift, tmp_path, first, middle):
    g = GraphWriter(opset=20)
    x = g.input("x", ["batch", CHANNELS, "height", "width"])
    y = conv(g, middle(g, first(g, x)))
    feeds = [{"x": g.random(batch, CHANNELS, *size)} for batch, *size in ((1, 9, 17), (2, 8, 7))]
    case = g.save_case(tmp_path / "case", [y], feeds)
    verify_on_both_paths(gearshift, case)
    report = gearshift.json("model", "inspect", case / "model.onnx")
    return report["graphs"]["dynamic"]["entries"][0]["operators"]


@pytest.mark.parametrize("name", TAKEN_IN)
@pytest.mark.parametrize("first", FIRST_LAYERS)
def test_a_convolution_takes_in_what_is_around_it(gearshift, tmp_path, first, name):
    found = checked_operators(gearshift, tmp_path, FIRST_LAYERS[first], TAKEN_IN[name])
    assert {op: count for op, count in found.items() if "Conv" not in op} == {"Transpose": 2}


@pytest.mark.parametrize("name", PASSED)
def test_the_layout_is_kept_between_convolutions(gearshift, tmp_path, name):
    assert checked_operators(gearshift, tmp_path, conv, PASSED[name])["Transpose"] == 2


def test_a_reduction_that_drops_axes_keeps_the_others_in_order(gearshift, tmp_path):
    g = GraphWriter(opset=20)
    y = conv(g, g.input("x", [2, CHANNELS, 5, 6]))
    outputs = [g.ReduceSum(y, axes, keepdims=0) for axes in ([1], [2], [2, 3], [0, 3], [0, 1])]
    feeds = [{"x": g.random(2, CHANNELS, 5, 6)}]
    verify_on_both_paths(gearshift, g.save_case(tmp_path / "case", outputs, feeds))


def test_the_fused_convolutions_of_onnx_runtime(gearshift, tmp_path):
    g = GraphWriter()
    x = g.input("x", [2, CHANNELS, 7, 9])
    weights = g.random(CHANNELS, CHANNELS, 1, 1) / 4
    forms = {"Relu": None, "Tanh": None, "Clip": [-0.5, 1.0], "HardSigmoid": [0.3, 0.4]}
    outputs = [
        g.FusedConv(
            x,
            w,
            by_channel(g),
            x,
            activation=name,
            activation_params=values,
            domain="com.microsoft",
        )
        for name, values in forms.items()
        for w in (weights, g.Mul(weights, g.Cos(g.ReduceMax(x, keepdims=0))))
    ]
    feeds = [{"x": g.random(2, CHANNELS, 7, 9)}]
    verify_on_both_paths(gearshift, g.save_case(tmp_path / "case", outputs, feeds))
