"""Spellings of a decoder's layers that the exports in families/ do not show, and near misses."""

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths

HEADS, KV_HEADS, SIZE = 4, 2, 6
LOWEST = float(np.finfo(np.float32).min)
SHAPES = [(1, 1, 1), (2, 5, 3), (3, 1, 18)]  # Batch, new tokens and cached tokens.


class Layer(GraphWriter):
    """Has a layer's inputs, of which a spelling takes those that it needs."""

    def __init__(self, opset):
        super().__init__(opset)
        self.q = self.input("q", ["batch", HEADS, "new", SIZE])
        self.k, self.v = (self.input(name, ["batch", KV_HEADS, "new", SIZE]) for name in "kv")
        self.past_k = self.input("past_k", ["batch", KV_HEADS, "past", SIZE])
        self.past_v = self.input("past_v", ["batch", KV_HEADS, "past", SIZE])
        self.keeps = self.input("keeps", ["batch", 1, "new", "total"], bool)
        self.angles = self.input("angles", ["batch", 1, "new", SIZE])

    def feed(self, batch, new, past):
        keeps = self.rng.random((batch, 1, new, new + past)) < 0.7
        keeps[-1, 0, 0] = batch == 1  # A query that sees no key.
        sizes = {"batch": batch, "new": new, "past": past, "total": new + past}
        shapes = {port.name: port.type.tensor_type.shape.dim for port in self.graph.input}
        return {
            name: self.random(*(sizes.get(size.dim_param, size.dim_value) for size in shape))
            for name, shape in shapes.items()
        } | {"keeps": keeps}

    def size(self, x, axis):
        return self.Gather(self.Shape(x), [axis])

    def presents(self):
        return [self.Concat(self.past_k, self.k, axis=2), self.Concat(self.past_v, self.v, axis=-2)]

    def repeat(self, x, axis=2):
        batch, length = self.size(x, 0), self.size(x, 2)
        wide = self.Expand(
            self.Unsqueeze(x, [axis]), self.Concat(batch, [2, 2], length, [SIZE], axis=0)
        )
        return self.Reshape(wide, self.Concat(batch, [HEADS], length, [SIZE], axis=0))

    def scores(self, k):
        return self.Mul(self.MatMul(self.q, self.Transpose(k, perm=[0, 1, 3, 2])), 0.4)

    def added(self, scores, value=LOWEST):
        return self.Add(scores, self.Where(self.keeps, 0.0, value))

    def guarded(self, weights, value=0.0):
        return self.Where(self.IsNaN(weights), value, weights)


def decoder(g, mask=Layer.added, after=lambda g, weights: weights, axis=2):
    presents = g.presents()
    k, v = (g.repeat(present, axis) for present in presents)
    return [g.MatMul(after(g, g.Softmax(mask(g, g.scores(k)))), v), *presents]


def hidden(g, scores):
    return g.added(scores, -np.inf)


def mask_cut_to_the_keys(g):
    presents = g.presents()
    k, v = map(g.repeat, presents)
    wide = g.Where(g.Concat(g.keeps, g.keeps, axis=3), 0.0, LOWEST)
    mask = g.Slice(wide, [0], g.size(k, 2), [3])
    return [g.MatMul(g.Softmax(g.Add(g.scores(k), mask)), v), *presents]


def mask_made_from_the_keys(g):
    presents = g.presents()
    k, v = map(g.repeat, presents)
    return [
        g.MatMul(
            g.Softmax(
                g.Add(
                    g.scores(k),
                    g.Unsqueeze(g.ReduceSum(g.ReduceSum(presents[0], [3], keepdims=0), [1]), [1]),
                )
            ),
            v,
        )
    ]


def repeats_are_outputs(g):
    k, v = map(g.repeat, g.presents())
    return [g.MatMul(g.Softmax(g.scores(k)), v), k, v]


def weights_are_outputs(g):
    k, v = map(g.repeat, g.presents())
    weights = g.Softmax(hidden(g, g.scores(k)))
    return [g.MatMul(g.guarded(weights), v), weights]


def stacked(g):
    q, k, v = (
        g.Reshape(g.Mul(g.q, g.random(SIZE)), g.Concat([-1], g.size(g.q, 2), [SIZE], axis=0))
        for _ in "qkv"
    )
    scores = g.MatMul(g.Mul(q, 0.4), g.Transpose(k, perm=[0, 2, 1]))
    return [g.MatMul(g.Softmax(g.Add(scores, g.ReduceSum(q, [2]))), v)]


def standard(g, **attributes):
    presents = g.presents()
    return [g.Attention(g.q, *map(g.repeat, presents), g.keeps, **attributes), *presents]


def rotated(g, halves):
    low, high = halves(g, g.q)
    turned = g.Concat(g.Neg(high), low, axis=-1)
    return [g.Add(g.Mul(g.Sin(g.angles), turned), g.Mul(g.q, g.Cos(g.angles)))]


def sliced(starts, step=1):
    return lambda g, x: [g.Slice(x, [s], [s + step * SIZE // 2], [-1], [step]) for s in starts]


def gate(g, other=None):
    return g.Mul(g.Sigmoid(other or g.q), g.q)


def gate_is_an_output(g):
    activated = gate(g)
    return [g.Mul(activated, g.angles), activated]


def gemm_between_reshapes(g, leading):
    product = g.Gemm(g.Reshape(g.q, [-1, SIZE]), g.random(SIZE, 5), g.random(5))
    sizes = [g.size(g.q, axis) for axis in leading]
    return [g.Relu(g.Reshape(product, g.Concat(*sizes, [5], axis=0)))]


WHOLE = {"Attention": 1, "Softmax": 0, "Expand": 0, "Concat": 0, "Transpose": 0}
# name: (spelling, operators that must remain with their counts)
SPELLINGS = {
    "added mask": (decoder, WHOLE | {"Where": 0}),
    "hidden row without a guard": (lambda g: decoder(g, hidden), WHOLE),
    "hidden row with a guard": (lambda g: decoder(g, hidden, Layer.guarded), WHOLE | {"IsNaN": 0}),
    "guard with another value": (
        lambda g: decoder(g, hidden, lambda g, weights: g.guarded(weights, 0.5)),
        {"Attention": 0},
    ),
    "mask by a product": (
        lambda g: decoder(
            g, lambda g, s: g.Add(s, g.Mul(g.Sub(1.0, g.Cast(g.keeps, to=1)), LOWEST))
        ),
        WHOLE,
    ),
    "kept scores": (
        lambda g: decoder(g, lambda g, s: g.Where(g.keeps, s, LOWEST)),
        WHOLE | {"Where": 0},
    ),
    "filled scores": (
        lambda g: decoder(g, lambda g, s: g.Where(g.Not(g.keeps), LOWEST, s)),
        WHOLE | {"Where": 0},
    ),
    "filled scores and a bias": (
        lambda g: decoder(
            g, lambda g, s: g.Add(g.Where(g.keeps, s, LOWEST), g.random(HEADS, 1, 1))
        ),
        WHOLE,
    ),
    "filled with too high a value": (
        lambda g: decoder(g, lambda g, s: g.Where(g.keeps, s, -1e4)),
        {"Attention": 0},
    ),
    "heads tiled, not repeated": (lambda g: decoder(g, axis=1), {"Attention": 1, "Expand": 2}),
    "mask cut to the keys": (mask_cut_to_the_keys, WHOLE | {"Concat": 1}),
    "mask made from the keys": (mask_made_from_the_keys, WHOLE | {"Concat": 2}),
    "repeats are outputs": (repeats_are_outputs, {"Attention": 1, "Expand": 2}),
    "weights are outputs": (weights_are_outputs, {"Attention": 0}),
    "products of rank 3": (stacked, {"Attention": 1, "MatMul": 0, "Transpose": 0}),
    "standard operator": (standard, WHOLE),
    "standard operator with a cap": (lambda g: standard(g, softcap=1.5), {"Expand": 2}),
    "rotary by slices": (lambda g: rotated(g, sliced([0, 3])), {"Rotary": 1, "Slice": 0}),
    "rotary by a split": (
        lambda g: rotated(g, lambda g, x: g.node("Split", [x, [3, 3]], 2, axis=3)),
        {"Rotary": 1, "Split": 0},
    ),
    "rotary with swapped halves": (lambda g: rotated(g, sliced([3, 0])), {"Rotary": 0}),
    "rotary with reversed halves": (lambda g: rotated(g, sliced([3, 5], -1)), {"Rotary": 0}),
    "gated silu": (lambda g: [g.Mul(g.angles, gate(g))], {"GatedSilu": 1, "Mul": 0}),
    "gate of another value": (lambda g: [g.Mul(g.q, gate(g, g.angles))], {"GatedSilu": 0}),
    "gate is an output": (gate_is_an_output, {"GatedSilu": 0}),
    "gemm between reshapes": (
        lambda g: gemm_between_reshapes(g, [0, 1, 2]),
        {"Linear": 1, "Reshape": 0, "Relu": 0},
    ),
    "gemm that changes the axes": (
        lambda g: gemm_between_reshapes(g, [2, 0, 1]),
        {"Linear": 1, "Relu": 0},
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(gearshift, tmp_path, name):
    spell, expected = SPELLINGS[name]
    g = Layer(23 if name.startswith("standard") else 17)
    outputs = spell(g)
    case = g.save_case(tmp_path / "case", outputs, [g.feed(*shape) for shape in SHAPES])
    verify_on_both_paths(gearshift, case)

    report = gearshift.json("model", "inspect", case / "model.onnx")
    found = report["graphs"]["dynamic"]["entries"][0]["operators"]
    assert {op: found.get(op, 0) for op in expected} == expected
