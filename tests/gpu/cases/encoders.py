"""Fused attention and rotary, and the operators for packed sequences."""

import numpy as np

from tests.gpu.one_run import case_of, in_halves

AS_IT_IS = [0, 1, 2, 3]
TOKENS_FIRST = [0, 2, 1, 3]
BY_HEADS = {"q_perm": AS_IT_IS, "k_perm": [0, 1, 3, 2], "v_perm": AS_IT_IS, "output_perm": AS_IT_IS}
BY_TOKENS = dict.fromkeys(BY_HEADS, TOKENS_FIRST) | {"k_perm": [0, 2, 3, 1]}
POOLINGS = ["mean", "first", "last", "max", "sum_over_root"]


def attention(g):
    q, k, v = g.noise(1, 34, 1, 35), g.noise(1, 70, 1, 35), g.noise(1, 70, 1, 66)
    yield from g.fused("Attention", q, k, v, g.noise(70), scale=0.2, **BY_TOKENS)
    # The heads are grouped, and the keys serve the whole batch.
    q, k, v = g.noise(2, 4, 3, 8), g.noise(1, 2, 5, 8), g.noise(2, 2, 5, 4)
    yield from g.fused("Attention", q, k, v, g.given(g.random(3, 5) > -1), **BY_HEADS)


def attention_with_a_past(g):
    q, k, v = g.noise(1, 2, 2, 8), g.noise(1, 2, 1, 8), g.noise(1, 2, 1, 8)
    for past in ([], *([g.noise(1, 1, length, 8) for _ in "kv"] for length in (0, 5))):
        yield from g.fused("Attention", q, k, v, "", *past, outputs=3, **BY_TOKENS)


def attention_to_odd_numbers(g):
    q, k, v = g.random(1, 1, 4, 4), g.random(1, 1, 3, 4), g.random(1, 1, 3, 4)
    q[0, 0, 2:, 0] = np.nan
    v[0, 0, 1, 3] = np.inf
    mask = np.array([[0, -np.inf, 0], [-np.inf] * 3] * 2, np.float32)
    operands = [g.given(each) for each in (q, k, v, mask)]
    for rule in ({}, {"nan_to_zero": 1}, {"masked_to_zero": 1}):
        yield from g.fused("Attention", *operands, **BY_HEADS, **rule)
    lowest = g.given(np.maximum(mask, np.finfo(np.float32).min))
    yield from g.fused("Attention", *operands[:3], lowest, "", "", g.given(mask == 0), **BY_HEADS)


def rotary(g):
    x = g.noise(2, 5, 3, 6)
    yield from g.fused("Rotary", x, g.noise(2, 1, 5, 6), g.noise(6), perm=TOKENS_FIRST)
    yield from g.fused("Rotary", x, g.noise(3, 6), g.noise(3, 6), perm=AS_IT_IS)


def packed(g, starts, tokens, attends=True, pools=True):
    x, starts = g.input("x", [None, 24]), g.given(starts, np.int32)
    g.feed[x] = g.random(tokens, 24)
    if attends:
        yield from g.fused("PackedAttention", x, starts, heads=2)
    for mode in POOLINGS if pools else []:
        yield from g.fused("PackedPool", x, starts, mode=mode)


CASES = [
    *map(case_of, (attention, attention_with_a_past, attention_to_odd_numbers, rotary)),
    case_of(packed, [0, 1, 31, 34, 100], 100),
    *(
        case_of(packed, starts, 4, attends, not attends, name=name, fails="starts must rise")
        for i, starts in enumerate([[1, 4], [0, 9, 4], [0, 2, 2, 4]])
        for attends, name in [(True, f"attends_to_bad_starts_{i}"), (False, f"bad_starts_{i}")]
    ),
    *in_halves(attention),
    *in_halves(attention_with_a_past),
    *in_halves(rotary),
]
