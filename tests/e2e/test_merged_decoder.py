"""A decoder whose first step and later steps are the branches of an If keeps its cache in place."""

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths

import gearshift as gs
from tests.bench.family_requests import reference

BATCH, HEADS, SIZE = 2, 3, 4
PASTS = ("past_key", "past_value")


def write_merged(path, peeks=False):
    g = GraphWriter()
    x = g.input("x", ["batch", "tokens", HEADS * SIZE])
    for name in PASTS:
        g.input(name, ["batch", HEADS, "past", SIZE])
    weights = [g.name_of(g.random(HEADS * SIZE, HEADS * SIZE) / 3) for _ in "qkv"]

    def step(has_past):
        b = g.nested()
        rows = (b.Reshape(b.MatMul(x, weight), [0, 0, HEADS, SIZE]) for weight in weights)
        q, *new = (b.Transpose(each, perm=[0, 2, 1, 3]) for each in rows)
        if has_past:
            new = [b.Concat(*parts, axis=2) for parts in zip(PASTS, new, strict=True)]
        y = b.MatMul(b.Softmax(b.MatMul(q, b.Transpose(new[0], perm=[0, 1, 3, 2]))), new[1])
        if peeks and not has_past:
            y = b.Add(y, b.ReduceMax(PASTS[0], keepdims=0))
        return b.as_body([(name, np.float32) for name in (y, *new)])

    choice = g.input("has_past", [1], bool)
    return g.save_model(
        path, g.node("If", [choice], 3, then_branch=step(True), else_branch=step(False))
    )


def test_steps_append_to_what_the_first_one_wrote(tmp_path):
    path = write_merged(tmp_path / "model.onnx")
    session, theirs = gs.Session(path, kv_cache_in_place=True), reference(path)
    cache, random = session.new_kv_cache(BATCH), np.random.default_rng(0)
    pasts = dict.fromkeys(PASTS, np.zeros((BATCH, HEADS, 0, SIZE), np.float32))
    addresses = []
    for tokens, has_past in [(5, False), (1, True), (2, True), (9, True), (3, False), (1, True)]:
        x = random.standard_normal((BATCH, tokens, HEADS * SIZE), np.float32)
        feed = {"x": x, "has_past": np.array([has_past])}
        expected = theirs.run(None, feed | pasts)
        pasts = dict(zip(PASTS, expected[1:], strict=True))
        results = session.run(None, feed, kv_cache=cache)
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(result, wanted, atol=1e-5)
        addresses.append(results[1].ctypes.data)
    assert cache.length == 4
    assert addresses[0] == addresses[1] == addresses[2]


def test_a_step_holds_no_copy_of_the_cache(tmp_path):
    session = gs.Session(write_merged(tmp_path / "model.onnx"), threads=1)
    past = np.ones((BATCH, HEADS, 50_000, SIZE), np.float32)
    feed = {"x": np.ones((BATCH, 1, HEADS * SIZE), np.float32), "has_past": [True]}
    session.run(None, feed | dict.fromkeys(PASTS, past))
    assert session.statistics().peak_bytes < past.nbytes


def test_a_branch_that_reads_the_past_by_itself_is_refused(tmp_path):
    with pytest.raises(gs.UnsupportedError, match="also reads the elements of 'past_key'"):
        gs.Session(write_merged(tmp_path / "model.onnx", peeks=True), kv_cache_in_place=True)


def test_branches_deliver_any_kind_of_output(gearshift, tmp_path):
    """A result of a kernel, a view, a constant, a repeat and an inner If's; one is also read."""
    g = GraphWriter()
    x, outer, inner = (
        g.input("x", ["rows", 6]),
        g.input("outer", [], bool),
        g.input("inner", [], bool),
    )

    def body(b, *names):
        return b.as_body([(name, np.float32) for name in names])

    def branch(op):
        b = g.nested()
        made, first, second = getattr(b, op)(x), b.nested(), b.nested()
        deep = b.If(
            inner,
            then_branch=body(first, first.Exp(made)),
            else_branch=body(second, second.Identity(np.ones((1, 1), np.float32))),
        )
        view, constant = b.Reshape(b.Abs(x), [-1, 2]), b.Identity(b.random(3))
        return body(b, made, view, constant, b.Identity(made), deep, b.Cos(made))

    results = g.node("If", [outer], 6, then_branch=branch("Neg"), else_branch=branch("Tanh"))
    feeds = [
        {"x": g.random(2 + i, 6), "outer": np.array(i < 2), "inner": np.array(i % 2 == 0)}
        for i in range(4)
    ]
    verify_on_both_paths(
        gearshift, g.save_case(tmp_path / "case", [*results, g.Sin(results[5])], feeds)
    )
