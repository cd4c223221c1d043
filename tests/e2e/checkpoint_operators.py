"""Small graphs of the operators that checkpoints use, each with what NumPy says it gives."""

from dataclasses import dataclass

import numpy as np
from graph_writer import GraphWriter

OURS = {"domain": "gearshift"}


@dataclass
class Case:
    graph: GraphWriter
    outputs: list
    feed: dict
    expected: list


def softmax(x):
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


def rotary_heads(seed, norm=None, value=True, pairs=9, interleaved=0, magnitude=1.0, clip=np.inf):
    g, tokens, heads, kv_heads, size = GraphWriter(seed=seed), 301, 6, 2, 22
    x = g.random(tokens, (heads + kv_heads * (1 + value)) * size)
    positions = g.rng.integers(0, 200_000, tokens).astype(np.int32)
    frequencies = (0.4 ** np.arange(pairs)).astype(np.float32)
    q, k, v = np.split(x.astype(np.float64), [heads * size, (heads + kv_heads) * size], 1)
    norms = [g.random(size if norm == "head" else y.shape[1]) for y in (q, k) if norm]

    angles = (positions.astype(np.float32)[:, None, None] * frequencies).astype(np.float64)
    turn = magnitude * np.exp(1j * angles)
    first = 2 * np.arange(pairs) if interleaved else np.arange(pairs)
    second = first + (1 if interleaved else pairs)
    expected = []
    for i, y in enumerate((q, k)):
        if norm:
            y = y.reshape(tokens, -1, len(norms[i]))
            y = y / np.sqrt((y * y).mean(-1, keepdims=True) + 0.01) * norms[i]
        y = y.clip(-clip, clip).reshape(tokens, -1, size)
        turned = (y[..., first] + 1j * y[..., second]) * turn
        y[..., first], y[..., second] = turned.real, turned.imag
        expected.append(y.reshape(tokens, -1))

    inputs = [g.input("x", ["tokens", x.shape[1]]), g.input("positions", ["tokens"], np.int32)]
    outputs = g.node(
        "RotaryHeads", [*inputs, frequencies, *norms], 2 + value, heads=heads, kv_heads=kv_heads,
        interleaved=interleaved, magnitude=magnitude, clip=float(clip), epsilon=0.01, **OURS,
    )  # fmt: skip
    feed = {"x": x, "positions": positions}
    return Case(g, outputs, feed, expected + [v.clip(-clip, clip)] * value)


def packed(op, seed, width, reference, **attributes):
    g = GraphWriter(seed=seed)
    starts = np.cumsum([0, 1, 150, 2, 37, 1, 64], dtype=np.int32)
    x = g.random(starts[-1], width)
    inputs = [g.input("x", ["tokens", width]), g.input("starts", ["bounds"], np.int32)]
    expected = np.vstack([reference(rows) for rows in np.split(x.astype(np.float64), starts[1:-1])])
    outputs = g.node(op, inputs, 1, **attributes, **OURS)
    return Case(g, outputs, {"x": x, "starts": starts}, [expected])


def packed_attention(seed, heads=3, size=20):
    def attend(rows):
        q, k, v = rows.reshape(len(rows), 3, heads, size).transpose(1, 2, 0, 3)
        context = softmax(q @ k.swapaxes(1, 2) / size**0.5) @ v
        return context.swapaxes(0, 1).reshape(len(rows), -1)

    return packed("PackedAttention", seed, 3 * heads * size, attend, heads=heads)


POOLS = {
    "mean": lambda rows: rows.mean(0),
    "first": lambda rows: rows[0],
    "last": lambda rows: rows[-1],
    "max": lambda rows: rows.max(0),
    "sum_over_root": lambda rows: rows.sum(0) / len(rows) ** 0.5,
}


def packed_pool(seed, mode):
    return packed("PackedPool", seed, 37, POOLS[mode], mode=mode)


def top_candidates(seed, width, count, limit):
    g = GraphWriter(seed=seed)
    x = g.random(6, width) * 8
    x[1] = x[1].round()  # Many ties.
    x[2].sort()  # Each logit is the best so far.
    x[3, g.rng.random(width) < 0.9] = -np.inf
    x[3, -1] = 1
    x[4, [width // 3, width // 2]] = np.nan
    ids = np.argsort(-np.where(np.isnan(x), np.inf, x)[:, :limit], 1, kind="stable")[:, :count]
    with np.errstate(invalid="ignore"):
        log_sum = np.logaddexp.reduce(x.astype(np.float64), 1)
    logits = g.input("x", ["rows", width])
    outputs = g.node("TopCandidates", [logits], 3, count=count, limit=limit, **OURS)
    return Case(g, outputs, {"x": x}, [ids, np.take_along_axis(x, ids, 1), log_sum])


def routing(logits, bias, k, score="softmax", normalize=0, groups=1, kept_groups=1, scale=1.0):
    scores = softmax(logits) if score == "softmax" else 1 / (1 + np.exp(-logits))
    ranks = (scores + bias).reshape(len(logits), groups, -1)
    by_group = np.argsort(-np.sort(ranks)[..., -2:].sum(-1), 1, kind="stable")
    np.put_along_axis(ranks, by_group[:, kept_groups:, None], -np.inf, 1)
    chosen = np.argsort(-ranks.reshape(logits.shape), 1, kind="stable")[:, :k]
    weights = np.take_along_axis(scores, chosen, 1)
    return chosen, weights / (weights.sum(1, keepdims=True) if normalize else 1) * scale


def block_moe(seed, biases=False, swiglu=(1.0, 0.0, np.inf), **router):
    g, tokens, experts, hidden, inner = GraphWriter(seed=seed), 45, 12, 40, 27
    x, logits = g.random(tokens, hidden), g.random(tokens, experts)
    logits[0] = 0  # Ties go to the lower index.
    up = (g.random(experts, 2 * inner, hidden) / 4).astype(np.float16)
    down = g.random(experts, hidden, inner) / 4
    up_bias, down_bias = (g.random(experts, rows) * biases for rows in (2 * inner, hidden))
    is_sigmoid = router.get("score") == "sigmoid"
    choice_bias = g.random(experts) / 4 * is_sigmoid

    alpha, beta, limit = swiglu
    chosen, weights = routing(logits.astype(np.float64), choice_bias, **router)
    both = np.einsum("tkrh,th->tkr", up[chosen], x.astype(np.float64)) + up_bias[chosen]
    gate, rest = both[..., :inner].clip(None, limit), both[..., inner:].clip(-limit, limit)
    middle = gate / (1 + np.exp(-alpha * gate)) * (rest + beta)
    results = np.einsum("tkhi,tki->tkh", down[chosen], middle) + down_bias[chosen]

    inputs = [g.input("x", ["tokens", hidden]), g.input("logits", ["tokens", experts])]
    inputs += [up.view(np.uint8), up_bias if biases else "", down.view(np.uint8)]
    inputs += [down_bias if biases else "", choice_bias if is_sigmoid else ""]
    outputs = g.node(
        "BlockMoE", inputs, 1, up_format="f16", down_format="f32", swiglu_alpha=alpha,
        swiglu_beta=beta, swiglu_limit=float(limit), **router, **OURS,
    )  # fmt: skip
    expected = np.einsum("tkh,tk->th", results, weights)
    return Case(g, outputs, {"x": x, "logits": logits}, [expected])


CASES = {
    "rotary": lambda: rotary_heads(1, pairs=11),
    "rotary-head-norms": lambda: rotary_heads(2, norm="head", magnitude=1.25),
    "rotary-whole-norms-clipped": lambda: rotary_heads(3, norm="whole", clip=0.75),
    "rotary-interleaved-no-value": lambda: rotary_heads(4, value=False, interleaved=1),
    "packed-attention": lambda: packed_attention(5),
    **{f"pool-{mode}": lambda mode=mode: packed_pool(6, mode) for mode in POOLS},
    "candidates": lambda: top_candidates(7, width=20_011, count=20, limit=19_000),
    "candidates-all": lambda: top_candidates(8, width=13, count=13, limit=100),
    "moe-softmax": lambda: block_moe(9, k=3),
    "moe-normalized": lambda: block_moe(10, k=4, normalize=1, scale=0.22),
    "moe-biases": lambda: block_moe(11, biases=True, swiglu=(1.702, 1.0, 2.0), k=2, normalize=1),
    "moe-sigmoid": lambda: block_moe(12, k=3, score="sigmoid"),
    "moe-groups": lambda: block_moe(
        13, k=4, score="sigmoid", normalize=1, groups=4, kept_groups=2, scale=2.5
    ),
}
