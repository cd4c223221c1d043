"""BlockLinear and BlockGather on the CPU, against the gguf package and NumPy."""

import math

import numpy as np
import pytest
from block_weights import FLOATS, FORMATS, block_size, random_matrix, whole_bytes
from graph_writer import GraphWriter
from instruction_sets import on_each_dot_product, on_each_vector

import gearshift as gs

OURS = {"domain": "gearshift"}
ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "tanh": np.tanh,
}


def load(g, folder, outputs, instruction_set=None, **arguments):
    options = {"cpu.instruction_set": instruction_set} if instruction_set else {}
    return gs.Session(g.save_model(folder / "model.onnx", outputs), options=options, **arguments)


@on_each_dot_product
def test_every_format_gives_the_product_of_its_weights(tmp_path, instruction_set):
    g, depth, columns = GraphWriter(), 512, 83
    g.input("x", ["rows", depth])
    matrices = {name: random_matrix(g.rng, name, columns, depth) for name in FORMATS}
    outputs = [g.BlockLinear("x", matrices[name][0], format=name, **OURS) for name in FORMATS]
    session = load(g, tmp_path, outputs, instruction_set)
    for rows in (*range(1, 8), 29):
        x = whole_bytes(g.rng, rows, depth)
        x[0] = np.abs(x[0]).max()  # The largest sums, which no instruction may saturate.
        for name, y in zip(FORMATS, session.run(None, {"x": x}), strict=True):
            expected = np.float64(x) @ matrices[name][1].T
            np.testing.assert_allclose(y, expected, atol=1e-4, rtol=1e-5, err_msg=f"{name} {rows}")


@pytest.mark.parametrize("name", ["f32", "bf16", "q4_0"])
@pytest.mark.parametrize("gated", [0, 1])
def test_what_follows_the_product(tmp_path, name, gated):
    g, depth, columns = GraphWriter(), 641 if name in FLOATS else 96, 427
    stored, weights = random_matrix(g.rng, name, columns << gated, depth)
    bias, form = g.random(columns << gated), {"format": name, "gated": gated, **OURS}
    inputs = g.input("x", [1, "rows", depth]), g.name_of(stored)
    g.input("residual", [1, "rows", columns])
    outputs = [g.BlockLinear(*inputs, **form)]
    for activation in ACTIVATIONS:
        form |= {"activation": activation, "scale": -0.3}
        outputs.append(g.BlockLinear(*inputs, bias, "residual", **form))
    session = load(g, tmp_path, outputs, threads=2)

    def finished(sums, activation):
        return ACTIVATIONS[activation](sums[..., :columns]) * (sums[..., columns:] if gated else 1)

    for rows in (0, 1, 19):
        x, residual = whole_bytes(g.rng, 19, depth)[None, :rows], g.random(1, rows, columns)
        plain, *others = session.run(None, {"x": x, "residual": residual})
        sums = np.float64(x) @ weights.T
        np.testing.assert_allclose(plain, finished(sums, "none"), atol=1e-4, rtol=1e-4)
        for activation, y in zip(ACTIVATIONS if rows else [], others, strict=False):
            expected = -0.3 * finished(sums + bias, activation) + residual
            np.testing.assert_allclose(y, expected, atol=1e-4, rtol=1e-4, err_msg=activation)


@on_each_vector
def test_gather_gives_each_weight_exactly(tmp_path, instruction_set):
    g, rows = GraphWriter(), 59
    g.input("ids", [2, rows], np.int32)
    tables = {name: random_matrix(g.rng, name, rows, 3 * block_size(name)) for name in FORMATS}
    outputs = [g.BlockGather(tables[n][0], "ids", format=n, scale=12.0, **OURS) for n in FORMATS]
    session = load(g, tmp_path, outputs, instruction_set)
    ids = np.int32([np.arange(rows), g.rng.permutation(rows)])
    for name, y in zip(FORMATS, session.run(None, {"ids": ids}), strict=True):
        np.testing.assert_array_equal(y, tables[name][1][ids] * np.float32(12), name)
    with pytest.raises(gs.Error, match="index 59 is out of range"):
        session.run(None, {"ids": ids + 1})
