"""Models of 16-bit floats are fused as those of float32 are, and keep their cache as it is."""

from collections import Counter
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from graph_writer import GraphWriter

from gearshift import Session
from tests.bench.family_requests import PAST, gear_for, reference, request

EXPORTS = sorted(Path(__file__).parent.glob("*-float16/*/model.onnx"))
DECODERS = [model for model in EXPORTS if "resnet" not in model.parent.name]
FUSED = ["Attention", "Rotary", "GatedSilu", "Linear", "ChannelsLastConv"]
FUSED += ["LayerNormalization", "RMSNormalization", "MoE"]
FUSED_AWAY = ["Softmax", "MatMul", "Tanh", "Pow", "Transpose", "Expand", "Where"]
SHAPES = [(1, 7, 0), (2, 1, 19), (3, 11, 5)]  # Batch, new tokens and cached tokens.
TOLERANCE = 2e-2  # Of an output's largest element. The two runtimes round in different places.


def name_of(model):
    return model.parent.name


def operators(gearshift, model, *flags):
    (graph,) = gearshift.json("model", "inspect", model, *flags)["graphs"].values()
    return Counter(graph["entries"][0]["operators"])


def assert_close(actual, wanted, tolerance=TOLERANCE):
    assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
    wanted = wanted.astype(np.float32)
    assert np.abs(actual.astype(np.float32) - wanted).max() < tolerance * np.abs(wanted).max()


@pytest.mark.parametrize("model", EXPORTS, ids=name_of)
def test_exports_agree_with_onnx_runtime(model):
    session = reference(model)
    feeds = [request(session, np.random.default_rng(0), *shape) for shape in SHAPES]
    for feed in feeds:
        # A query that sees no key gets whatever rounding leaves of its scores beside -65504.
        if "attention_mask" in feed:
            feed["attention_mask"][0, :2] = [1, 0]
    gears = [gear_for(session, feed) for feed in feeds]
    for options in ({}, {"gears": gears, "fallback": False}):
        ours = Session(model, **options)
        for feed in feeds:
            for actual, wanted in zip(ours.run(None, feed), session.run(None, feed), strict=True):
                assert_close(actual, wanted)


@pytest.mark.parametrize("model", EXPORTS, ids=name_of)
def test_exports_are_fused_as_in_float32(gearshift, model):
    session = reference(model)
    gear = gear_for(session, request(session, np.random.default_rng(0), 2, 3, 5))
    twin = model.parents[2] / model.parts[-3].removesuffix("-float16") / name_of(model) / model.name
    for flags in ((), ("--gear", gear, "--no-fallback")):
        found, wanted = operators(gearshift, model, *flags), operators(gearshift, twin, *flags)
        found["Linear"] += found.pop("NarrowLinear", 0)
        wanted["Rotary"] += wanted["RotaryEmbedding"]  # torch writes that one only in float32.
        for op in FUSED:
            assert found[op] == wanted[op], op
        for op in FUSED_AWAY:
            assert found[op] <= wanted[op], op


def decode_in_place(model, feed_for):
    """A prompt and three steps on a cache in place, beside ONNX Runtime on its own presents."""
    theirs, ours = reference(model), Session(model, kv_cache_in_place=True)
    cache = ours.new_kv_cache()
    pasts = {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float16)
        for port in theirs.get_inputs()
        if port.name.startswith(PAST)
    }
    for length in (6, 1, 1, 1):
        feed = feed_for(theirs, length, cache.length)
        wanted = theirs.run(None, feed | pasts)
        for actual, each in zip(ours.run(None, feed, kv_cache=cache), wanted, strict=True):
            assert_close(actual, each)
        pasts = dict(zip(pasts, wanted[1:], strict=True))


@pytest.mark.parametrize("model", DECODERS, ids=name_of)
def test_a_decoder_keeps_its_cache_in_place(model):
    def feed_for(session, length, past):
        feed = request(session, np.random.default_rng(past), 1, length, past)
        feed["attention_mask"][:] = 1
        return {name: value for name, value in feed.items() if not name.startswith(PAST)}

    decode_in_place(model, feed_for)


def four_bit_decoder(path, layers=2, hidden=64, heads=4, kv_heads=2, size=16):
    """In the form of onnxruntime-genai's q4f16: four bits for weights, and float16 for the rest."""
    g = GraphWriter()
    microsoft = {"domain": "com.microsoft"}

    def halves(*shape, scale=1.0):
        return (scale * g.random(*shape)).astype(np.float16)

    def project(x, depth, columns):
        codes = g.rng.integers(0, 256, (columns, depth // 32, 16), np.uint8)
        scales = halves(columns * depth // 32, scale=0.03)
        return g.MatMulNBits(
            x, codes, scales, K=depth, N=columns, bits=4, block_size=32, **microsoft
        )

    x = g.Gather(halves(48, hidden), g.input("input_ids", ["batch", "sequence"], np.int64))
    mask = g.input("attention_mask", ["batch", "total"], np.int64)
    last_keys = g.Cast(g.Sub(g.ReduceSum(mask, [1]), [1]), to=onnx.TensorProto.INT32)
    total = g.Cast(g.Gather(g.Shape(mask), np.int64(1)), to=onnx.TensorProto.INT32)
    angles = np.arange(32)[:, None] * 0.5 ** np.arange(size // 2)
    tables = [g.name_of(wave(angles).astype(np.float16)) for wave in (np.cos, np.sin)]
    normed, presents = g.SimplifiedLayerNormalization(x, halves(hidden)), []
    for layer in range(layers):
        qkv = [project(normed, hidden, count * size) for count in (heads, kv_heads, kv_heads)]
        shape = ["batch", kv_heads, "past", size]
        pasts = [g.input(f"{PAST}.{layer}.{part}", shape, np.float16) for part in ("key", "value")]
        context, *written = g.node(
            "GroupQueryAttention",
            [*qkv, *pasts, last_keys, total, *tables],
            3,
            num_heads=heads,
            kv_num_heads=kv_heads,
            do_rotary=1,
            **microsoft,
        )
        presents += written
        inputs = [x, project(context, heads * size, hidden), halves(hidden)]
        normed, _, _, x = g.node("SkipSimplifiedLayerNormalization", inputs, 4, **microsoft)
        g.graph.node[-1].output[1:3] = ["", ""]
    return g.save_model(path, [project(normed, hidden, 48), *presents])


def test_a_four_bit_decoder_keeps_its_cache_in_place(gearshift, tmp_path):
    def feed_for(_, length, past):
        ids = np.random.default_rng(past).integers(0, 48, (1, length))
        return {"input_ids": ids, "attention_mask": np.ones((1, past + length), np.int64)}

    decode_in_place(four_bit_decoder(tmp_path / "model.onnx"), feed_for)
    casts = [
        operators(gearshift, four_bit_decoder(tmp_path / f"{layers}.onnx", layers))["Cast"]
        for layers in (1, 3)
    ]
    assert casts[0] == casts[1], "without the option too, no layer casts its cache"


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_rounded_and_computed_scalars_are_recognised(gearshift, tmp_path, dtype):
    g = GraphWriter()
    x = g.input("x", [1, 2, "n", 8], dtype)
    one, two, eight, half = (np.array(value, dtype) for value in (1, 2, 8, 0.5))
    scores = g.Div(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2])), g.Sqrt(eight))
    z = g.MatMul(g.Softmax(scores), x)
    y = g.Mul(g.Mul(z, g.Add(g.Erf(g.Div(z, g.Sqrt(two))), one)), half)
    model = g.save_model(tmp_path / "model.onnx", [y])
    found = operators(gearshift, model)
    del found["Cast"]
    assert found == {"Attention": 1, "Gelu": 1}

    exact = GraphWriter(opset=23)
    x = exact.input("x", [1, 2, "n", 8])
    twin = exact.save_model(tmp_path / "exact.onnx", [exact.Gelu(exact.Attention(x, x, x))])
    data = g.random(1, 2, 5, 8).astype(dtype)
    (wanted,) = reference(twin).run(None, {"x": data.astype(np.float32)})
    assert_close(Session(model).run(None, {"x": data})[0], wanted.astype(dtype))


def test_a_batch_normalization_is_folded(gearshift, tmp_path):
    g = GraphWriter()
    x, weights, scale, bias, mean = (
        g.random(*shape).astype(np.float16) for shape in ((2, 3, 6, 6), (4, 3, 3, 3), [4], [4], [4])
    )
    z = g.Conv(g.input("x", ["n", 3, 6, 6], np.float16), weights, bias)
    y = g.Relu(g.BatchNormalization(z, scale, bias, mean, np.abs(mean) + np.float16(0.1)))
    model = g.save_model(tmp_path / "model.onnx", [y])
    assert set(operators(gearshift, model)) == {"Cast", "Transpose", "ChannelsLastConv"}
    assert_close(Session(model).run(None, {"x": x})[0], reference(model).run(None, {"x": x})[0])
