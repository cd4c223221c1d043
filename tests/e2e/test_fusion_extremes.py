"""Fusion changes no result, even of values that are not finite, and refuses no shapes.

The expected outputs are those of ONNX Runtime on the plain operators.
"""

import itertools

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths

LOWEST = float(np.finfo(np.float32).min)
SIZE = 8


def open_inputs(g, feed):
    """Declares each with every size open but the last."""
    return [
        g.input(name, [*(f"{name}_{axis}" for axis in range(x.ndim - 1)), x.shape[-1]], x.dtype)
        for name, x in feed.items()
    ]


def scores_of(g, q, k):
    return g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), 0.5)


def operators_of(gearshift, case):
    report = gearshift.json("model", "inspect", case / "model.onnx")
    return report["graphs"]["dynamic"]["entries"][0]["operators"]


MASKS = {
    "kept": lambda g, scores, low: g.Where("keeps", scores, low),
    "filled": lambda g, scores, low: g.Where(g.Not("keeps"), low, scores),
    "filled and biased": lambda g, scores, low: g.Add(
        g.Where("keeps", scores, low), g.random(2, 1, 1)
    ),
    "added": lambda g, scores, low: g.Add(scores, g.Where("keeps", 0.0, low)),
    "added as floats": lambda g, scores, low: g.Add(scores, g.Neg(g.Where("keeps", 0.0, -low))),
}
# Queries and keys: a step within one stretch of keys, a step over several, and a prompt.
LENGTHS = [(1, 9), (2, 300), (40, 50)]


def spoilt_feeds(g):
    """Keys are hidden at both ends and in between, and a row of the last sequence sees none."""
    for (queries, keys), name, poison in itertools.product(
        LENGTHS, "qkv", (np.nan, np.inf, -np.inf, 1e34)
    ):
        if (name, poison) == ("v", 1e34):
            continue  # Nothing overflows, and it would only swamp the tolerance.
        feed = {"q": g.random(3, 2, queries, SIZE)} | {n: g.random(3, 2, keys, SIZE) for n in "kv"}
        keeps = g.rng.random((3, 1, queries, keys)) < 0.8
        keeps[..., : keys // 3] = keeps[..., -2:] = keeps[..., keys // 2] = False
        keeps[..., keys // 2 + 1] = True
        keeps[-1, 0, 0] = False
        places = [0, queries - 1] if name == "q" else [0, keys // 2, keys // 2 + 1, keys - 1]
        for sequence, head in itertools.product(range(3), range(2)):
            feed[name][sequence, head, g.rng.choice(places), 1] = poison
        yield feed | {"keeps": keeps}


@pytest.mark.parametrize("mask", MASKS)
def test_attention_with_values_that_are_not_finite(gearshift, tmp_path, mask):
    cases = []
    for seed, (low, guarded) in enumerate(itertools.product([-np.inf, LOWEST, -1e30], [0, 1])):
        g = GraphWriter(seed=seed)
        q, k, v = (g.input(name, [3, 2, f"{name}_length", SIZE]) for name in "qkv")
        g.input("keeps", [3, 1, "q_length", "k_length"], bool)
        weights = g.Softmax(MASKS[mask](g, scores_of(g, q, k), low))
        y = g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights) if guarded else weights, v)
        cases.append(g.save_case(tmp_path / f"{low}_{guarded}", [y], spoilt_feeds(g)))
        assert operators_of(gearshift, cases[-1])["Attention"] == 1
    verify_on_both_paths(gearshift, *cases)


def test_a_hidden_key_in_the_cache(gearshift, tmp_path):
    g = GraphWriter()
    feed = {name: g.random(1, 2, 1, SIZE) for name in "qkv"}
    feed |= {name: g.random(1, 2, 11, SIZE) for name in ("past_k", "past_v")}
    feed["past_k"][:, :, 4] = np.nan
    feed["keeps"] = np.arange(12) != 4
    q, k, v, past_k, past_v, keeps = open_inputs(g, feed)
    keys, values = g.Concat(past_k, k, axis=2), g.Concat(past_v, v, axis=2)
    y = g.MatMul(g.Softmax(g.Where(keeps, scores_of(g, q, keys), -np.inf)), values)
    case = g.save_case(tmp_path / "case", [y, keys, values], [feed])
    verify_on_both_paths(gearshift, case)
    assert operators_of(gearshift, case) == {"Attention": 1}


def test_every_operand_of_a_cached_attention_broadcasts(gearshift, tmp_path):
    g = GraphWriter()

    def feed(k_lengths, v_lengths, keys):
        def leading():
            return [int(g.rng.choice([1, size])) for size in (3, 4)]

        result = {"q": g.random(*leading(), g.rng.choice([1, 5]), SIZE)}
        for name, (past, new) in (("k", k_lengths), ("v", v_lengths)):
            sizes = leading()
            result[name] = g.random(*sizes, new, SIZE)
            result[f"past_{name}"] = g.random(*sizes, past, SIZE)
        return result | {"mask": g.random(*leading(), g.rng.choice([1, 5]), keys)}

    feeds = [feed((20, 1), (20, 1), keys) for keys in (1, 21) for _ in range(15)]
    feeds += [feed((3, 1), (2, 2), 4), feed((0, 1), (5, 1), 6)]
    for name in feeds[0]:
        last = "keys" if name == "mask" else SIZE
        g.input(name, [*(f"{name}_{axis}" for axis in range(3)), last])
    keys, values = g.Concat("past_k", "k", axis=2), g.Concat("past_v", "v", axis=2)
    y = g.MatMul(g.Softmax(g.Add(scores_of(g, "q", keys), "mask")), values)
    case = g.save_case(tmp_path / "case", [y, keys, values], feeds)
    verify_on_both_paths(gearshift, case)
    assert operators_of(gearshift, case) == {"Attention": 1}


def test_repeated_heads_stretch_as_their_expand_does(gearshift, tmp_path):
    """As in dynamo's exports, the length comes from another input."""
    g = GraphWriter()
    q, k, v = (g.input(name, [2, f"{name}_heads", f"{name}_length", SIZE]) for name in "qkv")
    mask = g.input("mask", ["keys"])

    def repeat(x):
        wide = g.Expand(g.Unsqueeze(x, [2]), g.Concat([2, 2, 3], length, [SIZE], axis=0))
        return g.Reshape(wide, g.Concat([2, 6], length, [SIZE], axis=0), allowzero=1)

    length = g.Shape(mask)
    y = g.MatMul(g.Softmax(g.Add(scores_of(g, q, repeat(k)), mask)), repeat(v))
    feeds = [
        {
            "q": g.random(2, q_heads, 3, SIZE),
            "k": g.random(2, k_heads, k_length, SIZE),
            "v": g.random(2, v_heads, v_length, SIZE),
            "mask": g.random(7),
        }
        for q_heads, k_heads, v_heads, k_length, v_length in itertools.product(
            (1, 6), (1, 2), (1, 2), (1, 7), (1, 7)
        )
    ]
    case = g.save_case(tmp_path / "case", [y], feeds)
    verify_on_both_paths(gearshift, case)
    assert operators_of(gearshift, case) == {"Attention": 1}


def erf_gelu(g, x, half=0.5):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), half)


def tanh_gelu(g, x):
    inner = g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), (2 / np.pi) ** 0.5)
    return g.Mul(g.Mul(x, 0.5), g.Add(g.Tanh(inner), 1.0))


def rms_norm(g, x):
    return g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), axes=[-1]), 1e-5)))


def rotary(g, x):
    low, high = g.node("Split", [x, [SIZE // 2] * 2], 2, axis=3)
    turned = g.Concat(g.Neg(high), low, axis=3)
    return g.Add(g.Mul(x, g.random(SIZE)), g.Mul(turned, g.random(SIZE)))


def normalised_convolution(g, x):
    parameters = [g.random(2), g.random(2), g.random(2), np.abs(g.random(2))]
    return g.Add(g.BatchNormalization(g.Conv(x, g.random(2, 2, 1, 1)), *parameters), x)


OTHERS = [
    (erf_gelu, "Gelu"),
    (tanh_gelu, "Gelu"),
    (rms_norm, "RMSNormalization"),
    (lambda g, x: rms_norm(g, g.Sub(x, g.ReduceMean(x, axes=[-1]))), "LayerNormalization"),
    (rotary, "Rotary"),
    (lambda g, x: g.Mul(g.Mul(x, g.Sigmoid(x)), g.random(SIZE)), "GatedSilu"),
    (lambda g, x: g.Add(erf_gelu(g, g.MatMul(x, g.random(SIZE, SIZE))), x), "Linear"),
    (normalised_convolution, "ChannelsLastConv"),
]


def test_the_other_fusions_with_values_that_are_not_finite(gearshift, tmp_path):
    cases = []
    for number, (spell, fused) in enumerate(OTHERS):
        g = GraphWriter(seed=number)
        x = g.random(1, 2, 5, SIZE)
        x[0, 0, :3, 1] = np.nan, np.inf, -np.inf
        x[0, :, 3] = 0
        y = spell(g, g.input("x", ["batch", 2, "length", SIZE]))
        cases.append(g.save_case(tmp_path / f"{fused}_{number}", [y], [{"x": x}]))
        assert fused in operators_of(gearshift, cases[-1])
    verify_on_both_paths(gearshift, *cases)


def test_nearly_a_half_makes_no_gelu(gearshift, tmp_path):
    g = GraphWriter()
    g.save_model(tmp_path / "model.onnx", [erf_gelu(g, g.input("x", [SIZE]), 0.500002)])
    assert "Gelu" not in operators_of(gearshift, tmp_path)
