"""BlockLinear, BlockGather and BlockMoE, against NumPy on the weights that gguf reads."""

import math

import numpy as np
from block_weights import FORMATS, block_size, random_matrix
from checkpoint_operators import CASES as CHECKPOINT_CASES
from checkpoint_operators import routing

from tests.gpu.judged import judged, same_bits, shared_case
from tests.gpu.one_run import BFLOAT16, case_of

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: x.clip(0),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5)),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "tanh": np.tanh,
}
# With tensor cores, each count gets a geometry of its own.
EVERY_GEOMETRY = (1, 3, 7, 13, 29, 70)


def depth_for(name, least):
    """Whole blocks, but no whole steps or slices if that can be helped."""
    size = max(block_size(name), 4)
    return size * (least // size | 1)


def linear(g, name, tokens, rows, depth, activation="none", gated=0, scale=1.0, adds=False):
    stored, weights = random_matrix(g.rng, name, rows, depth)
    x = g.random(tokens, depth) / np.float32(depth**0.5)
    bias, residual = g.random(rows) * adds, g.random(tokens, rows >> gated) * adds
    sums = x.astype(np.float64) @ weights.T + bias
    expected = ACTIVATIONS[activation](sums[:, : rows >> gated])
    if gated:
        expected = expected * sums[:, rows // 2 :]
    inputs = [g.given(x), stored, *([bias, g.given(residual)] if adds else [])]
    attributes = {"format": name, "activation": activation, "gated": gated, "scale": scale}
    return g.fused("BlockLinear", *inputs, **attributes)[0], scale * expected + residual


def format_products(g, name, counts):
    for tokens in counts:
        yield linear(g, name, tokens, 37, depth_for(name, 700))


def format_rows(g, name):
    stored, weights = random_matrix(g.rng, name, 19, depth_for(name, 300))
    for ids in np.int32([18, 0, 17, 18, 8]), np.int64([[1], [15]]):
        (rows,) = g.fused("BlockGather", stored, g.given(ids), format=name, scale=1.5)
        yield rows, 1.5 * weights[ids]


def endings(g, counts):
    for tokens in counts:
        yield linear(g, "bf16", tokens, 22, 36, scale=0.7, adds=True)
        yield linear(g, "bf16", tokens, 22, 452, "silu", 1, adds=True)


def activations(g):
    for i, activation in enumerate(ACTIVATIONS):
        yield linear(g, "bf16", 1, 14, 36, activation, i % 2, 0.7, adds=i % 3 > 0)


def odd_depths(g, counts):
    for tokens in counts:
        yield linear(g, "bf16", tokens, 1, 1)
        yield linear(g, "bf16", tokens, 19, 131, adds=True)


def matrix_packed_in_pieces(g):
    """The weights repeat, so that the case compresses well."""
    rows, depth = 4202, 4100
    weights = np.resize(g.random(509), (rows, depth))
    x = g.random(2, depth) / 64
    gate, rest = np.split(x.astype(np.float64) @ weights.T, 2, 1)
    yield g.fused("BlockLinear", g.given(x), weights.view(np.uint8), gated=1)[0], gate * rest


def tokens_alone_and_together(g, name, rows, counts):
    depth = depth_for(name, 600)
    stored = g.name_of(random_matrix(g.rng, name, rows, depth)[0])
    x = g.random(max(counts), depth)
    *others, most = (g.fused("BlockLinear", g.given(x[:n]), stored, format=name)[0] for n in counts)
    for count, other in zip(counts, others, strict=False):
        yield same_bits(g, most, np.arange(count), other, rows)


def slices_apart_and_together(g, name, repeats):
    """With enough tokens to fill the device, each work-group sums all the slices itself."""
    depth = depth_for(name, 600)
    stored, x = g.name_of(random_matrix(g.rng, name, 20, depth)[0]), g.given(g.random(9, depth))
    rows = np.arange(9 * repeats) % 9
    few, many = (
        g.fused("BlockLinear", each, stored, format=name)[0] for each in (x, g.Gather(x, rows))
    )
    yield same_bits(g, few, rows, many, 20)


def mixture(g, formats, counts, sizes, router):
    """The first expert is everyone's choice, so it needs several batches."""
    experts, hidden, inner = sizes
    up_bytes, up = random_matrix(g.rng, formats[0], experts, 2 * inner, hidden)
    down_bytes, down = random_matrix(g.rng, formats[1], experts, hidden, inner)
    up_bias, down_bias = g.random(experts, 2 * inner), g.random(experts, hidden)
    choice_bias = g.random(experts) / 8 if "score" in router else None
    x = g.random(max(counts), hidden) / np.float32(hidden**0.5)
    logits = g.random(max(counts), experts) + np.float32(4) * (np.arange(experts) == 0)

    chosen, shares = routing(
        np.float64(logits), 0 if choice_bias is None else choice_bias, **router
    )
    expected = np.zeros(x.shape)
    for (token, place), expert in np.ndenumerate(chosen):
        gate, rest = np.split(up[expert] @ np.float64(x[token]) + up_bias[expert], 2)
        result = down[expert] @ (ACTIVATIONS["silu"](gate) * rest) + down_bias[expert]
        expected[token] += shares[token, place] * result

    weights = [up_bytes, up_bias, down_bytes, down_bias, choice_bias]
    weights = [g.name_of(each) for each in weights if each is not None]
    attributes = {"up_format": formats[0], "down_format": formats[1], **router}
    results = [
        g.fused("BlockMoE", g.given(x[:n]), g.given(logits[:n]), *weights, **attributes)[0]
        for n in counts
    ]
    yield results[-1], expected
    for count, result in zip(counts[:-1], results, strict=False):
        yield same_bits(g, results[-1], np.arange(count), result, hidden)


def onnx_mixtures(g, dtype, variants):
    """com.microsoft.MoE, against the CPU. All the first token's experts tie."""
    x, logits = g.fixed(g.random(1, 2, 20)), g.random(2, 5)
    logits[0] = 0
    for attributes in variants:
        columns = 24 if attributes.get("activation_type") == "swiglu" else 12
        up, down = (g.random(*shape) / 4 for shape in [(5, columns, 20), (5, 20, 12)])
        weights = up.astype(dtype), g.random(5, columns), down.astype(dtype), g.random(5, 20)
        inputs = x, g.fixed(logits), *weights
        yield from g.fused("MoE", *inputs, domain="com.microsoft", k=2, **attributes)


def id_outside(g, wrong):
    table = random_matrix(g.rng, "bf16", 5, 8)[0]
    (rows,) = g.fused("BlockGather", table, g.given([1, wrong], np.int64), format="bf16")
    yield rows, np.zeros((2, 8))


def large(write, *arguments, name):
    return judged(write, *arguments, name=name, is_large=True)


GROUPED = {"k": 3, "score": "sigmoid", "normalize": 1, "groups": 3, "kept_groups": 2, "scale": 2.5}
SWIGLU = {"activation_type": "swiglu", "activation_alpha": 1.7, "swiglu_limit": 0.5}
MOE_VARIANTS = [
    SWIGLU | {"swiglu_fusion": 1, "activation_beta": 1.0, "normalize_routing_weights": 1},
    {"activation_type": "gelu", "ties_to_lower_index": 1},
    SWIGLU | {"swiglu_fusion": 2, "swiglu_limit_after_activation": 1},
    *({"activation_type": name} for name in ("relu", "silu", "identity")),
]
CASES = [
    # Reading rows tries a format's packing and decoding, and builds much faster than a product.
    *(judged(format_rows, name, name=f"rows-{name}") for name in FORMATS),
    *(judged(format_products, name, [1], name=f"product-{name}") for name in ("bf16", "q4_k")),
    *(large(format_products, name, EVERY_GEOMETRY, name=f"geometries-{name}") for name in FORMATS),
    judged(activations),
    judged(endings, [9]),
    large(endings, EVERY_GEOMETRY, name="endings-of-every-geometry"),
    large(odd_depths, EVERY_GEOMETRY, name="odd-depths"),
    judged(matrix_packed_in_pieces, is_large=True),
    judged(tokens_alone_and_together, "bf16", 10, (1, 3)),
    *(
        large(tokens_alone_and_together, name, 40, EVERY_GEOMETRY, name=f"same-bits-{name}")
        for name in ("bf16", "f16", "q4_k", "q6_k")
    ),
    *(large(slices_apart_and_together, n, 2000, name=f"unsliced-{n}") for n in ("bf16", "q4_k")),
    judged(mixture, ("bf16", "bf16"), (1, 9), (3, 20, 12), {"k": 2}),
    judged(mixture, ("bf16", "bf16"), [1], (9, 8, 4), GROUPED, name="grouped-experts"),
    large(mixture, ("q4_k", "f16"), (1, 4, 20, 140), (21, 256, 36), GROUPED, name="many-experts"),
    *(shared_case(name, is_large=True) for name in CHECKPOINT_CASES if name.startswith("moe")),
    case_of(onnx_mixtures, BFLOAT16, MOE_VARIANTS[:2]),
    case_of(onnx_mixtures, np.float32, MOE_VARIANTS, name="every-onnx-mixture", is_large=True),
    *(
        judged(id_outside, wrong, name=f"id-{wrong}", fails=f"id {wrong} is outside.* 5 rows")
        for wrong in (-1, 5, 2**32)
    ),
]
