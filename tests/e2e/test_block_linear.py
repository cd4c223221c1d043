"""BlockLinear and BlockGather on the CPU, against the gguf package and NumPy."""

import math

import gguf
import numpy as np
import pytest
from block_weights import FLOATS, FORMATS, QUANTISED, block_size, random_matrix, whole_bytes
from graph_writer import GraphWriter
from instruction_sets import WITHOUT_VNNI, on_each, on_each_dot_product, on_each_vector
from test_summation import bits_of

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
        x[0] = np.abs(x[0]).max()  # With the largest codes, the largest sums.
        for name, y in zip(FORMATS, session.run(None, {"x": x}), strict=True):
            expected = np.float64(x) @ matrices[name][1].T
            np.testing.assert_allclose(y, expected, atol=1e-4, rtol=1e-5, err_msg=f"{name} {rows}")


@on_each_dot_product
def test_rounding_moves_an_activation_by_half_a_step_at_most(tmp_path, instruction_set):
    g = GraphWriter()
    identity = gguf.quantize(np.eye(64, dtype=np.float32) * 127, gguf.GGMLQuantizationType.Q8_0)
    y = g.BlockLinear(g.input("x", ["rows", 64]), identity, format="q8_0", **OURS)
    x = g.random(40, 2, 32) * np.float32(10.0 ** g.rng.uniform(-20, 20, (40, 2, 1)))
    x[0], x[1, 0, 5], x[2, 1, 7] = 0, np.nan, -np.inf
    (found,) = load(g, tmp_path, [y], instruction_set).run(None, {"x": x.reshape(40, 64)})
    assert not found[0].any()
    assert np.isnan(found[1:3]).all()
    steps = np.abs(x[3:]).max(axis=2, keepdims=True) / 127
    assert 0.45 < (np.abs(found.reshape(x.shape)[3:] / 127 - x[3:]) / steps).max() < 0.501


def gated_products(folder):
    """Returns a model of each format with enough columns for threads, and rows for it."""
    g = GraphWriter()
    g.input("x", ["rows", 256])
    form = {"gated": 1, "activation": "silu", **OURS}
    outputs = [
        g.BlockLinear("x", random_matrix(g.rng, name, 2 * 107, 256)[0], format=name, **form)
        for name in FORMATS
    ]
    x = g.random(101, 256)
    x[0], x[1, 3], x[2, 40], x[3] = 0, np.nan, np.inf, x[3] * 1e-38
    return g.save_model(folder / "model.onnx", outputs), x


def bits_from(model, instruction_set, threads=1):
    session = gs.Session(model, options={"cpu.instruction_set": instruction_set}, threads=threads)
    return lambda x: bits_of(np.array(session.run(None, {"x": x})))


@on_each_dot_product
def test_a_row_has_the_same_bits_in_any_batch(tmp_path, instruction_set):
    model, x = gated_products(tmp_path)
    expected = bits_from(model, instruction_set)(x)
    run, rng = bits_from(model, instruction_set, threads=3), np.random.default_rng(0)
    for count in (1, 1, 2, 3, 4, 7, 8, 13, len(x)):
        rows = rng.permutation(len(x))[:count]
        np.testing.assert_array_equal(run(x[rows]), expected[:, rows])


@on_each(WITHOUT_VNNI)
def test_vnni_changes_no_bit(tmp_path, instruction_set):
    model, x = gated_products(tmp_path)
    with_vnni = bits_from(model, instruction_set.partition(",")[0])
    np.testing.assert_array_equal(bits_from(model, instruction_set)(x), with_vnni(x))


@pytest.mark.parametrize("name", ["bf16", *QUANTISED])
def test_a_tied_table_is_held_once_in_about_its_stored_size(tmp_path, name):
    g = GraphWriter()
    stored, _ = random_matrix(g.rng, name, 96, 1024)
    table, form = g.name_of(stored), {"format": name, **OURS}
    y = g.BlockLinear(g.BlockGather(table, g.input("ids", [1], np.int32), **form), table, **form)
    session = load(g, tmp_path, [y])
    session.run(None, {"ids": np.int32([0])})
    assert stored.size <= session.statistics().weight_bytes <= 1.06 * stored.size


@pytest.mark.parametrize("name", ["f32", "bf16", "q4_0"])
@pytest.mark.parametrize("gated", [0, 1])
def test_what_follows_the_product(tmp_path, name, gated):
    """Each weight is packed in several pieces."""
    g, depth, columns = GraphWriter(), 641 if name in FLOATS else 1536, 427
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
@pytest.mark.parametrize("map_weights", [False, True])
def test_gather_gives_each_weight_exactly(tmp_path, map_weights, instruction_set):
    g, rows = GraphWriter(), 59
    g.input("ids", [2, rows], np.int32)
    tables = {name: random_matrix(g.rng, name, rows, 3 * block_size(name)) for name in FORMATS}
    outputs = [g.BlockGather(tables[n][0], "ids", format=n, scale=12.0, **OURS) for n in FORMATS]
    session = load(g, tmp_path, outputs, instruction_set, map_weights=map_weights)
    ids = np.int32([np.arange(rows), g.rng.permutation(rows)])
    for name, y in zip(FORMATS, session.run(None, {"ids": ids}), strict=True):
        np.testing.assert_array_equal(y, tables[name][1][ids] * np.float32(12), name)
    with pytest.raises(gs.Error, match="index 59 is out of range"):
        session.run(None, {"ids": ids + 1})
