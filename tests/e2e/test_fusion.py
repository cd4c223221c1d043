"""Each spelling of a pattern is fused, each near miss is not, and all agree with ONNX Runtime."""

import math

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths

WIDTH = 10
HEADS = 2


def mean(g, x, axis=-1):
    return g.ReduceMean(x, [axis]) if g.opset >= 18 else g.ReduceMean(x, axes=[axis])


def deviation(g, x, axis=-1):
    return g.Sqrt(g.Add(mean(g, g.Pow(x, 2.0), axis), 1e-3))


def unscaled_norm(g, x, axis=-1):
    centred = g.Sub(x, mean(g, x, axis))
    return g.Div(centred, deviation(g, centred, axis))


def layer_norm(g, x):
    return g.Add(g.random(1, WIDTH), g.Mul(g.random(WIDTH), unscaled_norm(g, x)))


def twice_centred_norm(g, x):
    average = mean(g, x)
    return g.Div(g.Sub(x, average), deviation(g, g.Sub(x, average)))


def norm_with_shared_inner_value(g, x):
    unscaled = unscaled_norm(g, x)
    return g.Sub(g.Mul(unscaled, g.random(WIDTH)), unscaled)


def erf_gate(g, x, divisor=2**0.5):
    return g.Add(g.Erf(g.Div(x, divisor)), 1.0)


def tanh_gelu(g, x):
    inner = g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi))
    return g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(inner), 1.0))


def product(g, x):
    return g.MatMul(x, g.random(WIDTH, WIDTH))


def product_used_twice(g, x):
    y = product(g, x)
    return g.Mul(g.Relu(y), y)


def gemm(g, x, **attributes):
    return g.Gemm(g.Flatten(x, axis=2), g.random(WIDTH, WIDTH), g.random(WIDTH), **attributes)


def attention(g, x, scale_first=False, mask=None, axis=-1, keep_weights=False):
    def heads(perm):
        split = g.Reshape(g.Mul(x, g.random(WIDTH)), [0, 0, HEADS, WIDTH // HEADS])
        return g.Transpose(split, perm=perm)

    query, value = heads([0, 2, 1, 3]), heads([0, 2, 1, 3])
    key = g.Transpose(heads([0, 2, 1, 3]), perm=[0, 1, 3, 2])
    if scale_first:
        scores = g.MatMul(g.Mul(query, 0.6), g.Mul(key, 0.6))
    else:
        scores = g.Div(g.MatMul(query, key), 2.5)
    weights = g.Softmax(scores if mask is None else g.Add(mask, scores), axis=axis)
    context = g.Transpose(g.MatMul(weights, value), perm=[0, 2, 1, 3])
    return g.Mul(context, g.ReduceMax(weights)) if keep_weights else context


def key_mask(g, x):
    return g.Unsqueeze(g.ReduceSum(x, [2], keepdims=0), [1, 2])


# name: (spelling, operators that must remain with their counts)
PATTERNS = {
    "layer norm": (layer_norm, {"LayerNormalization": 1, "Add": 0, "Mul": 0}),
    "unscaled norm": (unscaled_norm, {"LayerNormalization": 1, "Sub": 0}),
    "norm centred twice": (twice_centred_norm, {"LayerNormalization": 1, "Sub": 0}),
    "norm with a shared value": (norm_with_shared_inner_value, {"LayerNormalization": 2}),
    "norm over another axis": (lambda g, x: unscaled_norm(g, x, 1), {"LayerNormalization": 0}),
    "norm with a wide scale": (
        lambda g, x: g.Mul(unscaled_norm(g, x), g.random(3, 1, 1, WIDTH)),
        {"LayerNormalization": 1, "Mul": 1},
    ),
    "rms norm": (
        lambda g, x: g.Mul(g.random(WIDTH), g.Mul(x, g.Reciprocal(deviation(g, x)))),
        {"RMSNormalization": 1, "Mul": 0},
    ),
    "gelu halved last": (lambda g, x: g.Mul(g.Mul(x, erf_gate(g, x)), 0.5), {"Gelu": 1, "Mul": 0}),
    "gelu halved first": (lambda g, x: g.Mul(erf_gate(g, x), g.Mul(0.5, x)), {"Gelu": 1}),
    "gelu with tanh": (tanh_gelu, {"Gelu": 1, "Tanh": 0}),
    "gelu with another constant": (
        lambda g, x: g.Mul(g.Mul(x, erf_gate(g, x, 1.4)), 0.5),
        {"Gelu": 0},
    ),
    "gelu that gains an axis": (
        lambda g, x: g.Mul(g.Mul(x, erf_gate(g, x)), np.full((1, 1, 1, 1), 0.5, np.float32)),
        {"Gelu": 0},
    ),
    "whole epilogue": (
        lambda g, x: g.Add(x, tanh_gelu(g, g.Add(g.random(WIDTH), product(g, x)))),
        {"Linear": 1, "Add": 0, "Gelu": 0},
    ),
    "bias after the activation": (
        lambda g, x: g.Add(g.Relu(product(g, x)), g.random(WIDTH)),
        {"Linear": 1, "Add": 0, "Relu": 0},
    ),
    "activation after the residual": (
        lambda g, x: g.Relu(g.Add(product(g, x), x)),
        {"Linear": 1, "Relu": 1},
    ),
    "residual wider than the product": (
        lambda g, x: g.Add(product(g, mean(g, x, 1)), x),
        {"Linear": 1, "Add": 0},
    ),
    "product used twice": (product_used_twice, {"Linear": 1, "Relu": 1}),
    "plain gemm": (lambda g, x: gemm(g, x, transB=1), {"Linear": 1}),
    "scaled gemm": (lambda g, x: gemm(g, x, beta=2.0), {"Gemm": 1}),
    "attention": (attention, {"Attention": 1, "Transpose": 0}),
    "attention scaled first": (
        lambda g, x: attention(g, x, scale_first=True, mask=key_mask(g, x)),
        {"Attention": 1, "Transpose": 0, "Add": 0},
    ),
    "attention over queries": (lambda g, x: attention(g, x, axis=2), {"Attention": 0}),
    "attention whose weights are read": (
        lambda g, x: attention(g, x, keep_weights=True),
        {"Attention": 0},
    ),
}


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_pattern(gearshift, tmp_path, pattern, opset):
    spell, expected = PATTERNS[pattern]
    g = GraphWriter(opset)
    y = spell(g, g.input("x", ["batch", "sequence", WIDTH]))
    feeds = [{"x": g.random(*shape, WIDTH)} for shape in ((1, 1), (3, 7), (2, 19))]
    case = g.save_case(tmp_path / "case", [y], feeds)
    verify_on_both_paths(gearshift, case)

    report = gearshift.json("model", "inspect", case / "model.onnx")
    found = report["graphs"]["dynamic"]["entries"][0]["operators"]
    assert {op: found.get(op, 0) for op in expected} == expected
