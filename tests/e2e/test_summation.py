"""A row gets the same bits in any batch and on any threads: docs/internals/summation.md."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from graph_writer import GraphWriter
from instruction_sets import WITHOUT_VNNI, on_each, on_each_dot_product, on_each_vector
from onnx import TensorProto
from ranks import launch
from small_models import write_tensors
from test_quantised import MICROSOFT, SWIGLU, codes, dequantised, packed, scales, widened

import gearshift as gs

# More than an expert takes at once. The smaller batches lie around the heights of tiles.
ALL_ROWS = 211
BATCHES = (1, 1, 2, 3, 4, 5, 8, 9, 16, 50)
HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def nbits(g, x, depth, columns, bits, block, level):
    blocks = (columns, -(-depth // block))
    return g.MatMulNBits(
        x,
        packed(codes(g, (*blocks, block), bits=bits), bits),
        scales(g, blocks, 2.0**-bits),
        packed(codes(g, blocks, bits=bits), bits),
        **{"K": depth, "N": columns, "bits": bits, "block_size": block, "accuracy_level": level},
        **MICROSOFT,
    )


def float_products(g, x, depth, columns):
    """Each kind of weight alone, and with what can be fused to it."""
    w = g.random(depth, columns) / 8
    for weight in map(g.name_of, (w, *(widened(g, *w.shape, through=half) for half in HALVES))):
        yield g.MatMul(x, weight)
        yield g.Add(g.Gelu(g.Add(g.MatMul(x, weight), g.random(columns))), g.MatMul(x, w))
    yield g.Gemm(x, w.T.copy(), g.random(columns), transB=1, alpha=-0.5)
    computed = g.Mul(w, g.input("one", []))
    yield g.MatMul(x, computed)
    yield g.MatMul(g.Unsqueeze(x, [1]), g.Mul(g.Reshape(x, [0, depth, 1]), g.random(3)))
    yield g.MatMul(x, g.random(depth))
    yield g.Einsum(x, computed, equation="rd,dc->rc")
    yield g.Einsum(x, g.random(depth), equation="rd,d->r")


def quantised_products(g, x, depth, columns):
    for bits, level in itertools.product((4, 8), (0, 4)):
        yield nbits(g, x, depth, columns, bits, int(g.rng.choice([16, 32, 256])), level)
    for bits, block in ((4, 16), (8, 0)):
        yield g.MatMul(x, dequantised(g, (depth, columns), np.int8, bits, int(not block), block))
    a = g.QuantizeLinear(x, 0.02, np.uint8(128))
    for bits in (7, 8):
        b = codes(g, (depth, columns), np.int8, bits)
        yield g.MatMulIntegerToFloat(a, b, 0.02, -scales(g, columns), np.uint8(128), **MICROSOFT)


def experts(g, x, hidden, _):
    count, inner = 4, 32
    x = g.Slice(x, [0], [hidden := min(hidden // 32 * 32, 96)], [1])
    logits = g.MatMul(x, g.random(hidden, count))
    shapes = (count, 2 * inner, hidden), (count, hidden, inner)
    fc1, fc2 = (g.random(*shape) / 8 for shape in shapes)
    yield g.MoE(x, logits, fc1, g.random(count, 2 * inner), fc2, k=4, **SWIGLU, **MICROSOFT)
    for name in ("gelu", "silu", "identity"):
        yield g.MoE(x, logits, fc1[:, :inner], "", fc2, k=3, activation_type=name, **MICROSOFT)
    for half in HALVES:
        fc1, fc2 = (widened(g, *shape, through=half) for shape in shapes)
        yield g.MoE(x, logits, fc1, "", fc2, k=3, **SWIGLU, **MICROSOFT)
    for bits, level in itertools.product((4, 8), (0, 4)):
        stored = []
        for *columns, depth in shapes:
            weights = packed(codes(g, (*columns, depth), bits=bits), bits)
            stored += [weights, scales(g, (*columns, depth // 32), 2.0**-bits), ""]
        form = {"expert_weight_bits": bits, "block_size": 32, "accuracy_level": level}
        yield g.QMoE(x, logits, *stored, k=3, **form, **SWIGLU, **MICROSOFT)


def row_kernels(g, x, length, _):
    gain, bias, other = g.random(length), g.random(length), g.Neg(g.Abs(x))
    yield g.LayerNormalization(x, gain, bias)
    yield g.SimplifiedLayerNormalization(x, gain)
    yield g.SkipLayerNormalization(x, other, gain, bias, **MICROSOFT)
    yield g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-5)))
    yield g.Mul(g.Mul(x, g.Sigmoid(x)), other)
    yield g.BiasGelu(x, bias, **MICROSOFT)
    yield g.FastGelu(x, **MICROSOFT)
    for op in ("Softmax", "LogSoftmax", "Gelu", "Tanh", "Erf", "Exp", "Softplus", "Log", "Sin"):
        yield g.node(op, [x], 1)[0]
    for op in ("ReduceSum", "ReduceL2", "ReduceLogSumExp"):
        yield g.node(op, [x, [-1]], 1)[0]


def write_model(folder, family, seed):
    """Returns the model and its rows, of which the first few are special."""
    g = GraphWriter(opset=21, seed=seed)
    # A ragged depth of several passes, then one of whole groups with enough columns for threads.
    depth = int(g.rng.integers(600, 700)) | 1 if seed % 2 else 32 * int(g.rng.integers(3, 7))
    columns = int(g.rng.integers(20, 70) if seed % 2 else g.rng.integers(290, 340))
    outputs = list(family(g, g.input("x", ["rows", depth]), depth, columns))
    x = g.random(ALL_ROWS, depth)
    x[0] = 0
    x[0, -1] = 1e-45  # Its products round to zeros of either sign.
    x[1], x[2, 3], x[3, 5], x[4] = 0, np.nan, np.inf, x[4] * 1e6
    return g.save_model(folder / "model.onnx", outputs), x


def bits_of(y):
    """All NaNs count as one."""
    return np.where(np.isnan(y), np.float32(np.nan), y).view(np.uint32)


def run(session, x):
    feed = {"x": x, "one": np.ones((), np.float32)}
    outputs = session.run(None, {port.name: feed[port.name] for port in session.get_inputs()})
    return {port.name: bits_of(y) for port, y in zip(session.get_outputs(), outputs, strict=True)}


def load(model, instruction_set, **arguments):
    return gs.Session(model, options={"cpu.instruction_set": instruction_set}, **arguments)


@on_each_dot_product
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("family", [float_products, quantised_products, experts, row_kernels])
def test_a_row_has_the_same_bits_in_any_batch(tmp_path, family, seed, instruction_set):
    model, x = write_model(tmp_path, family, seed)
    expected = run(load(model, instruction_set, threads=1), x)
    rng = np.random.default_rng(seed)
    batches = [[row] for row in range(5)] + [list(range(3)), rng.permutation(ALL_ROWS)]
    batches += [rng.choice(ALL_ROWS, size) for size in BATCHES]
    changed = set()
    for threads, gears in ((1, []), (2, [{"rows": 1}, {"rows": 16}]), (3, [])):
        session = load(model, instruction_set, threads=threads, gears=gears)
        for rows in batches:
            for name, found in run(session, x[rows]).items():
                if not np.array_equal(found, expected[name][rows]):
                    changed.add((name, len(rows)))
    assert not changed


@on_each(WITHOUT_VNNI)
@pytest.mark.parametrize("seed", range(2))
def test_vnni_changes_no_bit(tmp_path, seed, instruction_set):
    model, x = write_model(tmp_path, quantised_products, seed)
    with_vnni = load(model, instruction_set.partition(",")[0])
    np.testing.assert_equal(run(load(model, instruction_set), x), run(with_vnni, x))


def test_a_row_has_the_same_bits_on_ranks(gearshift, tmp_path):
    model, x = write_model(tmp_path, experts, 0)
    expected = run(gs.Session(model), x).values()
    batches = {"first": [0], "some": [9, 2, 7], "all": np.arange(ALL_ROWS)[::-1], "last": [210]}
    for name, rows in batches.items():
        write_tensors(tmp_path / name, {"x.npy": x[rows]})
    step = ["model", "infer", model, "--data", *batches, "--output", "out", "--expert-parallel"]
    gearshift(*launch(2, *step))
    for (name, rows), (index, bits) in itertools.product(batches.items(), enumerate(expected)):
        found = np.load(tmp_path / f"out/{name}/output_{index}.npy")
        np.testing.assert_array_equal(bits_of(found), bits[rows], f"{name}, output {index}")


@on_each_vector
@pytest.mark.parametrize("rows", [1, 3, 20])
def test_a_product_sums_in_the_order_of_the_depth(tmp_path, rows, instruction_set):
    """Each term is exact, so only the order of the additions decides how a sum is rounded."""
    g = GraphWriter(opset=21)
    depth, columns = 608, 101
    x = (g.random(rows, depth) * 2.0 ** g.rng.integers(-8, 8, depth)).astype(np.float16)
    x = x.astype(np.float32)
    q = codes(g, (columns, depth // 32, 32), bits=4)
    scale = np.float32(2.0 ** g.rng.integers(-4, 4, q.shape[:2]))
    w = ((q.astype(np.float32) - 8) * scale[..., None]).reshape(columns, depth).T.copy()
    g.input("x", ["rows", depth])
    form = {"K": depth, "N": columns, "block_size": 32} | MICROSOFT
    outputs = [
        g.MatMul("x", g.Mul(w, g.input("one", []))),
        g.MatMul("x", g.Cast(w.astype(np.float16), to=TensorProto.FLOAT)),
        g.MatMul("x", g.Cast(w.astype(ml_dtypes.bfloat16), to=TensorProto.FLOAT)),
        g.MatMulNBits("x", packed(q, 4), scale, bits=4, **form),
        g.MatMulNBits("x", q + 120, scale, bits=8, **form),
    ]
    terms = x[:, :, None] * w
    expected = bits_of(terms.cumsum(axis=1)[:, -1])
    assert (expected != bits_of(terms[:, ::-1].cumsum(axis=1)[:, -1])).mean() > 0.5
    found = run(load(g.save_model(tmp_path / "model.onnx", outputs), instruction_set), x)
    np.testing.assert_equal(found, dict.fromkeys(outputs, expected))


@pytest.mark.parametrize("rows", [1, 20])
def test_narrow_weights_with_no_depth_give_the_bias(tmp_path, rows):
    g = GraphWriter()
    bias, w = g.random(70), g.Cast(np.zeros((0, 70), np.float16), to=TensorProto.FLOAT)
    y = g.Add(g.MatMul(g.input("x", ["rows", 0]), w), bias)
    found = run(gs.Session(g.save_model(tmp_path / "model.onnx", [y])), g.random(rows, 0))
    np.testing.assert_array_equal(found[y], bits_of(np.tile(bias, (rows, 1))))
