"""Attention in its five forms and the operators around it, against ONNX Runtime."""

import numpy as np
import pytest
from graph_writer import GraphWriter, verified_paths
from small_models import write_tensors

MICROSOFT = {"domain": "com.microsoft"}
# Past and new tokens: both ways through the kernel, and keys in one stretch or several.
STEPS = [(0, 1), (0, 7), (5, 1), (300, 1), (131, 2), (0, 75), (60, 41)]


class Case:
    """One node. Each array is an input of the model, and its sizes are all left open."""

    def __init__(self, seed, opset=23):
        self.g = GraphWriter(opset=opset, seed=seed)
        self.random = self.g.random
        self.feed = {}

    def between(self, low, high):
        return int(self.g.rng.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def maybe(self, value):
        return self.pick(value, None)

    def fed(self, array):
        if array is None:
            return ""
        if isinstance(array, str):
            return array
        name = f"input_{len(self.feed)}"
        self.feed[name] = array
        return self.g.input(name, [None] * array.ndim, array.dtype)

    def add(self, op, inputs, output_count=1, **attributes):
        given = {name: value for name, value in attributes.items() if value is not None}
        self.outputs = self.g.node(op, map(self.fed, inputs), output_count, **given)
        return self

    def save(self, folder):
        return self.g.save_case(folder, self.outputs, [self.feed])


def standard_attention(seed):
    c = Case(seed, opset=23 + seed % 2)
    past, new = STEPS[seed % len(STEPS)]
    batch, kv_heads, size, value_size = (
        c.between(1, 2),
        c.between(1, 3),
        c.between(1, 70),
        c.between(1, 70),
    )
    heads, total, flat = kv_heads * c.between(1, 3), past + new, c.pick(False, True)

    def tensor(count, width):
        return c.random(batch, new, count * width) if flat else c.random(batch, count, new, width)

    keeps = c.random(c.pick(1, batch), c.pick(1, heads), new, total) > -1
    keeps[..., 0] = True
    pasts = [
        c.random(batch, kv_heads, past, width) if past else None for width in (size, value_size)
    ]
    return c.add(
        "Attention",
        [
            tensor(heads, size),
            tensor(kv_heads, size),
            tensor(kv_heads, value_size),
            c.pick(None, keeps, c.random(new, total)),
            *pasts,
        ],
        3 if past else 1,
        is_causal=c.between(0, 1),
        scale=c.maybe(0.25),
        softcap=c.maybe(3.0),
        **({"q_num_heads": heads, "kv_num_heads": kv_heads} if flat else {}),
    )


def group_query_attention(seed):
    c = Case(seed)
    past, new = STEPS[seed % len(STEPS)]
    batch = 1 if past and new > 1 else c.between(1, 3)
    kv_heads, size, total = c.between(1, 3), c.pick(16, 32, 80), past + new
    heads, rotates = kv_heads * c.between(1, 4), c.between(0, 1)
    qkv = [c.random(batch, new, count * size) for count in (heads, kv_heads, kv_heads)]
    lengths = np.full(batch, total, np.int32)
    if new == 1:
        lengths[1:] = c.g.rng.integers(1, total + 1, batch - 1)
    capacity, pairs = c.pick(past, total + 9), c.pick(8, size // 2)
    filled = np.arange(capacity)[:, None] < (lengths - new)[:, None, None, None]
    ids = c.g.rng.integers(0, 10, (batch, 1)) + np.arange(new)
    return c.add(
        "GroupQueryAttention",
        [
            *c.pick(qkv, [np.concatenate(qkv, 2), None, None]),
            *(c.random(batch, kv_heads, capacity, size) * filled for _ in "kv"),
            lengths - 1,
            c.g.name_of(np.int32(total)),
            *(np.cos(c.random(total + 10, pairs)) if rotates else None for _ in "cs"),
            c.maybe(ids) if rotates else None,
            c.maybe(c.random(c.pick(1, batch), c.pick(1, heads), new, total)),
            c.maybe(c.random(heads)),
        ],
        3,
        num_heads=heads,
        kv_num_heads=kv_heads,
        do_rotary=rotates,
        rotary_interleaved=c.between(0, 1),
        local_window_size=c.pick(None, -1, 3, 50),
        smooth_softmax=c.pick(None, None, 1),
        scale=c.maybe(0.2),
        softcap=c.maybe(3.0),
        **MICROSOFT,
    )


def padding_mask(c, batch, queries, keys):
    ends = c.g.rng.integers(1, keys + 1, batch).astype(np.int32)
    by_query = (c.random(batch, queries, keys) > -1).astype(np.int32)
    by_query[..., 0] = 1
    return c.pick(None, ends, (np.arange(keys) < ends[:, None]).astype(np.int32), by_query)


def multi_head_attention(seed):
    c = Case(seed)
    past, new = STEPS[seed % len(STEPS)]
    batch, heads, size = c.between(1, 2), c.between(1, 3), c.between(1, 40)
    causal = c.between(0, 1)
    queries = new if causal or past else c.between(1, 20)
    value_size = size if past else c.between(1, 40)
    return c.add(
        "MultiHeadAttention",
        [
            c.random(batch, queries, heads * size),
            c.random(batch, new, heads * size),
            c.random(batch, new, heads * value_size),
            c.maybe(c.random(heads * (2 * size + value_size))),
            padding_mask(c, batch, queries, past + new),
            c.maybe(c.random(c.pick(1, batch), c.pick(1, heads), queries, past + new)),
            *(c.random(batch, heads, past, size) if past else None for _ in "kv"),
        ],
        3 if past else 1,
        num_heads=heads,
        unidirectional=causal,
        scale=c.maybe(0.2),
        **MICROSOFT,
    )


def projecting_attention(seed):
    c = Case(seed)
    past, new = STEPS[seed % len(STEPS)]
    batch, heads, size, depth = c.between(1, 2), c.between(1, 3), c.between(1, 40), c.between(1, 50)
    widths = [heads * size, heads * size, heads * (size if past else c.between(1, 40))]
    return c.add(
        "Attention",
        [
            c.random(batch, new, depth),
            c.g.name_of(c.random(depth, sum(widths)) / depth**0.5),
            c.random(sum(widths)),
            padding_mask(c, batch, new, past + new),
            c.random(2, batch, heads, past, size) if past else None,
            None if past else c.maybe(c.random(1, heads, new, new)),
        ],
        2 if past else 1,
        num_heads=heads,
        qkv_hidden_sizes=None if past else widths,
        unidirectional=c.between(0, 1),
        **MICROSOFT,
    )


def rotary_embedding(seed):
    c = Case(seed)
    batch, heads, tokens, size = (
        c.between(1, 3),
        c.between(1, 4),
        c.between(1, 9),
        2 * c.between(1, 40),
    )
    turned = c.maybe(2 * c.between(1, size // 2))
    x = c.pick(c.random(batch, heads, tokens, size), c.random(batch, tokens, heads * size))
    ids = c.g.rng.integers(0, 20, (batch, tokens))
    rows = (batch, tokens) if seed % 4 == 0 else (20,)
    tables = [c.random(*rows, (turned or size) // 2) for _ in "cs"]
    attributes = {"interleaved": c.between(0, 1), "rotary_embedding_dim": turned}
    if seed % 2 == 0:
        inputs = [x, *tables, ids if seed % 4 else None]
        return c.add("RotaryEmbedding", inputs, num_heads=heads, **attributes)
    inputs = [x, c.pick(ids, np.array([4])), *tables]
    count = heads if turned else c.maybe(heads)
    return c.add("RotaryEmbedding", inputs, num_heads=count, **attributes, **MICROSOFT)


def normalization(seed):
    c = Case(seed, opset=21)
    batch, tokens, width = c.between(1, 3), c.between(1, 40), c.between(2, 300)
    x, epsilon = c.random(batch, tokens, width), c.maybe(0.01)
    if seed % 3 == 0:
        return c.add("SimplifiedLayerNormalization", [x, c.random(width)], epsilon=epsilon)
    op = "SkipLayerNormalization" if seed % 3 == 1 else "SkipSimplifiedLayerNormalization"
    skip = c.random(*c.pick((batch,), (1,), ()), tokens, width)
    rows = [c.maybe(c.random(width)) for _ in range(3 - seed % 3)]
    c.add(op, [x, skip, c.random(width), *rows], c.pick(1, 4), epsilon=epsilon, **MICROSOFT)
    if len(c.outputs) == 4:
        c.g.graph.node[0].output[1:3] = ["", ""]
        del c.outputs[1:3]
    return c


def embedding(seed):
    c = Case(seed)
    batch, tokens, width = c.between(1, 3), c.between(1, 9), c.between(2, 70)

    def ids(limit, rows=batch):
        return c.g.rng.integers(0, limit, (rows, tokens), np.int32)

    def weight(*rows):
        return c.g.name_of(c.random(*rows, width))

    segments = c.pick([ids(2), weight(2)], [None, None])
    words, positions, gamma, beta = weight(30), weight(9), weight(), weight()
    inputs = [ids(30), segments[0], words, positions, segments[1], gamma, beta, ids(2)]
    position_ids = c.maybe(ids(9, c.pick(1, batch)))
    return c.add("EmbedLayerNormalization", [*inputs, position_ids], c.pick(2, 3), **MICROSOFT)


def linear_attention(seed):
    c = Case(seed)
    batch, tokens, kv_heads = c.between(1, 2), c.between(1, 9), c.between(1, 3)
    heads, size, value_size = kv_heads * c.between(1, 2), c.between(2, 40), c.between(1, 70)
    rule = ["linear", "gated", "delta", "gated_delta"][seed % 4]

    def tensor(width):
        return c.random(batch, tokens, width)

    return c.add(
        "LinearAttention",
        [
            tensor(heads * size),
            tensor(kv_heads * size) / size**0.5,
            tensor(kv_heads * value_size),
            c.maybe(c.random(batch, kv_heads, size, value_size)),
            -abs(tensor(kv_heads * c.pick(1, size))) if "gated" in rule else None,
            np.cos(tensor(c.pick(1, kv_heads))) ** 2 if "delta" in rule else None,
        ],
        2,
        q_num_heads=heads,
        kv_num_heads=kv_heads,
        update_rule=rule,
        **MICROSOFT,
    )


def causal_convolution(seed):
    c = Case(seed)
    batch, channels, taps = c.between(1, 2), c.between(1, 300), c.between(2, 5)
    inputs = [
        c.random(batch, channels, c.pick(1, 2, 50)),
        c.random(channels, 1, taps),
        c.maybe(c.random(channels)),
        c.maybe(c.random(batch, channels, taps - 1)),
    ]
    return c.add("CausalConvWithState", inputs, 2, activation=c.maybe("silu"), **MICROSOFT)


def activation(seed):
    c = Case(seed)
    x = 4 * c.random(c.between(1, 3), c.between(1, 60), c.between(1, 300))
    bias = c.random(x.shape[-1])
    op, inputs, alpha = [
        ("Gelu", [x], None),
        ("BiasGelu", [x, bias], None),
        ("FastGelu", [x, c.maybe(bias)], None),
        ("QuickGelu", [x], c.maybe(1.0)),
    ][seed % 4]
    return c.add(op, inputs, alpha=alpha, **MICROSOFT)


WRITERS = {
    standard_attention: 28,
    group_query_attention: 42,
    multi_head_attention: 21,
    projecting_attention: 14,
    rotary_embedding: 24,
    normalization: 15,
    embedding: 8,
    linear_attention: 8,
    causal_convolution: 8,
    activation: 12,
}


def verify(gearshift, *cases, threads=1):
    """Data with an empty input makes no gear."""
    assert verified_paths(gearshift, *cases, flags=("--threads", threads)) == {"dynamic"}
    flags = ("--threads", threads, "--gears-from-data")
    assert "gear" in verified_paths(gearshift, *cases, flags=flags)


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer.__name__)
def test_random_nodes(gearshift, monkeypatch, tmp_path, writer):
    cases = [writer(seed).save(tmp_path / f"case_{seed}") for seed in range(WRITERS[writer])]
    verify(gearshift, *cases, threads=2)
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", "baseline")
    verify(gearshift, *cases, threads=1)


def group_query_step(lengths, tokens=1, past=4, rows=8, extra=(), **attributes):
    c = Case(0)
    batch = len(lengths)
    inputs = [
        c.random(batch, tokens, 4 * 16),
        None,
        None,
        *(c.random(batch, 1, past, 16) for _ in "kv"),
        np.array(lengths, np.int32) - 1,
        c.g.name_of(np.int32(past + tokens)),
        *(c.random(rows, 8) for _ in "cs"),
        *extra,
    ]
    attributes |= {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1}
    return c.add("GroupQueryAttention", inputs, 3, **attributes, **MICROSOFT)


def test_edge_cases(gearshift, tmp_path):
    blind = Case(0)
    qkv = [blind.random(1, 2, 3, 8) for _ in "qkv"]
    blind.add("Attention", [*qkv, np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]], bool)])

    padded = group_query_step([6, 4], tokens=6, past=0)
    padded.outputs = [padded.g.Slice(padded.outputs[0], [0], [4], [1])]  # The rest means nothing.

    empty = Case(1)
    nothing = empty.random(2, 0, 8)
    empty.add("SkipLayerNormalization", [nothing, nothing, empty.random(8)], **MICROSOFT)

    cases = {"blind": blind, "padded": padded, "empty": empty}
    verify(gearshift, *(case.save(tmp_path / name) for name, case in cases.items()))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lengths": [6]}, "seqlens_k holds 5, but these inputs allow 0 to 4"),
        ({"lengths": [0]}, "seqlens_k holds -1, but these inputs allow 0 to 4"),
        ({"rows": 4}, "a token is at position 4, but cos and sin have 4 rows"),
        ({"extra": [np.array([[-2]])]}, "a token is at position -2"),
        ({"extra": [None, None, None, np.ones(1, np.float32)]}, "it has input 12"),
        ({"k_quant_type": "PER_TENSOR"}, "k_quant_type must be NONE"),
        ({"newer_feature": 1}, "the attribute newer_feature is not supported"),
        ({"local_window_size": 0}, "local_window_size is 0"),
    ],
)
def test_bad_steps_are_named(gearshift, tmp_path, changes, message):
    case = group_query_step(**{"lengths": [5]} | changes)
    model = case.g.save_model(tmp_path / "model.onnx", case.outputs)
    write_tensors(tmp_path / "request", {f"{name}.npy": x for name, x in case.feed.items()})
    process = gearshift(
        "model", "infer", model, "--data", "request", "--output", "out", status=None
    )
    assert process.returncode > 0
    assert "GroupQueryAttention" in process.stderr
    assert message in process.stderr


@pytest.mark.parametrize("tokens", [3, 50])
@pytest.mark.parametrize("spoilt", ["key", "value"])
def test_a_later_token_never_affects_a_causal_query(gearshift, tmp_path, spoilt, tokens):
    """The expected outputs come from before the last key or value is spoilt."""
    c = Case(0)
    q, k, v = (c.random(1, 2, tokens, 8) for _ in "qkv")
    past = c.random(1, 2, 20, 8)
    c.add("Attention", [q, k, v, None, past, past], 3, is_causal=1)
    c.outputs = [c.g.Slice(c.outputs[0], [0], [-1], [2])]
    case = c.save(tmp_path / "case")
    (k if spoilt == "key" else v)[:, :, -1] = np.nan
    write_tensors(case / "test_data_set_0", {"input_1.pb": k, "input_2.pb": v})
    verified_paths(gearshift, case)
