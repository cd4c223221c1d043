"""A short form of the resident memory benchmark, in a process of its own."""

import json

import numpy as np
import pytest
from graph_writer import GraphWriter

HIDDEN = 256


def encoder_layer(path):
    g = GraphWriter()
    ids, mask, kinds = (
        g.input(n, ["batch", "sequence"], np.int64) for n in ("ids", "mask", "kinds")
    )
    x = g.Gather(g.random(128, HIDDEN), g.Add(g.Add(ids, mask), kinds))
    scores = g.MatMul(g.Tanh(x), g.Transpose(x, perm=[0, 2, 1]))
    x = g.Add(x, g.MatMul(g.Softmax(scores), x))
    inner = g.Tanh(g.MatMul(x, g.random(HIDDEN, HIDDEN)))
    return g.save_model(path, [g.ReduceMean(g.Mul(inner, x), axes=[2])])


@pytest.mark.parametrize("streams", ["1", "2"])
def test_memory_levels_off_and_trim_returns_it(python, c_flags, tmp_path, streams):
    arguments = [encoder_layer(tmp_path / "model.onnx")]
    arguments += ["--runs=100", "--batch=32", "--streams", streams]
    levels = json.loads(python("-m", "tests.bench.resident_memory", *arguments).stdout)
    if c_flags:
        pytest.skip("a sanitizer has replaced malloc, and keeps what is freed")

    growth = levels["after_largest"] - levels["after_smallest"]
    assert growth > 8 << 20
    assert levels["highest"] < 1.1 * levels["after_largest"]
    assert levels["after_trim"] - levels["after_smallest"] < 0.2 * growth
