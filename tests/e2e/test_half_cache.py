"""Attention reads and extends a float16 cache where it lies, whatever the type of its queries."""

import numpy as np
import onnxruntime as ort
import pytest
from graph_writer import GraphWriter
from numpy.testing import assert_allclose, assert_array_equal

import gearshift as gs

HEADS, KV_HEADS = 6, 2
# Tokens of each step: both ways through the kernel, and keys in one stretch or several.
STEPS = [37, 1, 2, 100, 1, 150, 1]


def group_query(g, q, k, v, pasts, constant, size):
    lengths = [g.input("last", [None], np.int32), g.input("total", [], np.int32)]
    angles = g.random(300, size // 2)
    more = [constant(np.cos(angles)), constant(np.sin(angles)), "", "", constant(g.random(HEADS))]
    return g.node(
        "GroupQueryAttention",
        [q, k, v, *pasts, *lengths, *more],
        3,
        num_heads=HEADS,
        kv_num_heads=KV_HEADS,
        do_rotary=1,
        local_window_size=200,
        domain="com.microsoft",
    )


def standard(g, q, k, v, pasts, *_):
    heads = {"q_num_heads": HEADS, "kv_num_heads": KV_HEADS}
    return g.node("Attention", [q, k, v, "mask", *pasts], 3, **heads)


def fused(g, q, k, v, pasts, _, size):
    qkv = [g.Reshape(x, [0, 0, -1, size]) for x in (q, k, v)]
    turn = [0, 2, 1, 3]
    orders = {"q_perm": turn, "k_perm": [0, 2, 3, 1], "v_perm": turn, "output_perm": turn}
    output, *presents = g.node(
        "Attention", [*qkv, "mask", *pasts], 3, scale=size**-0.5, **orders, domain="gearshift"
    )
    return [g.Reshape(output, [0, 0, -1]), *presents]


def save(path, writer, size, dtype, cache_dtype):
    g = GraphWriter(opset=23)
    widths = {"q": HEADS, "k": KV_HEADS, "v": KV_HEADS}
    qkv = [g.input(name, [1, None, heads * size], dtype) for name, heads in widths.items()]
    pasts = [g.input(f"past_{name}", [1, KV_HEADS, None, size], cache_dtype) for name in "kv"]
    if writer is not group_query:
        g.input("mask", [None, None], dtype)
    outputs = writer(g, *qkv, pasts, lambda x: x.astype(np.float16).astype(dtype), size)
    return g.save_model(path, outputs)


def given(session, feed, dtype):
    chosen = {port.name: feed[port.name] for port in session.get_inputs() if port.name in feed}
    return {n: x.astype(dtype) if x.dtype == np.float16 else x for n, x in chosen.items()}


@pytest.mark.parametrize("instruction_set", ["", "baseline"])
@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 64), (np.float16, 48)])
@pytest.mark.parametrize("writer", [group_query, standard, fused])
def test_steps_match_onnx_runtime(monkeypatch, tmp_path, writer, dtype, size, instruction_set):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    rng = np.random.default_rng(0)
    model = save(tmp_path / "m.onnx", writer, size, dtype, np.float16)
    peer = standard if writer is fused else writer
    reference = ort.InferenceSession(save(tmp_path / "r.onnx", peer, size, np.float32, np.float32))
    copying, in_place = gs.Session(model, threads=1), gs.Session(model, kv_cache_in_place=True)
    cache = in_place.new_kv_cache()
    pasts = {f"past_{name}": np.zeros((1, KV_HEADS, 0, size), np.float16) for name in "kv"}
    for count in STEPS:
        total = cache.length + count
        widths = zip("qkv", (HEADS, KV_HEADS, KV_HEADS), strict=True)
        feed = {n: rng.standard_normal((1, count, h * size)).astype(np.float16) for n, h in widths}
        feed["mask"] = np.triu(np.full((count, total), -np.inf, np.float16), cache.length + 1)
        feed |= {"last": np.array([total - 1], np.int32), "total": np.array(total, np.int32)}

        results = copying.run(None, given(copying, feed, dtype) | pasts)
        expected = reference.run(None, given(reference, feed | pasts, np.float32))
        assert [result.dtype for result in results] == [dtype, np.float16, np.float16]
        kept = in_place.run(None, given(in_place, feed, dtype), kv_cache=cache)
        for result, same, wanted in zip(results, kept, expected, strict=True):
            assert_allclose(result, wanted, atol=3e-3)
            assert_array_equal(same, result)
        pasts = dict(zip(pasts, results[1:], strict=True))


@pytest.mark.parametrize("count", [1, 20])
def test_a_hidden_infinity_spoils_the_output_as_in_float32(tmp_path, count):
    """The mask only adds to a score, so the kernel may not skip such a key."""
    rng = np.random.default_rng(0)
    sizes = {"q": (1, count, HEADS * 8), "k": (1, count, 16), "v": (1, count, 16)}
    sizes |= {"past_k": (1, KV_HEADS, 60, 8), "past_v": (1, KV_HEADS, 60, 8)}
    feed = {name: rng.standard_normal(size).astype(np.float16) for name, size in sizes.items()}
    feed["mask"] = np.zeros((count, 60 + count), np.float16)
    feed["mask"][:, :40] = -np.inf
    feed["past_v"][0, 0, 3, 5] = np.inf

    def run(runtime, dtype):
        model = save(tmp_path / "m.onnx", standard, 8, dtype, dtype)
        session = runtime.InferenceSession(model)
        return session.run(None, given(session, feed, dtype))[0]

    expected = run(ort, np.float32)
    assert np.isnan(expected).sum() == 3 * count
    assert_allclose(run(gs, np.float16), expected, atol=3e-3)
