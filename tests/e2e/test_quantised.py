"""Quantised and 16-bit models against ONNX Runtime, and the nodes that are refused."""

import itertools
import math

import numpy as np
import onnx
import pytest
from graph_writer import GraphWriter, verify_on_both_paths
from instruction_sets import on_each_dot_product, on_each_vector
from load_checks import shown
from onnx import TensorProto, helper
from ranks import data_sets, launch
from small_models import write_tensors

MICROSOFT = {"domain": "com.microsoft"}
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
ROWS = (1, 3, 7, 130)
BYTE_TYPES = (np.uint8, np.int8)


def codes(g, shape, dtype=np.uint8, bits=8):
    lowest = -(2 ** (bits - 1)) if np.iinfo(dtype).min < 0 else 0
    return np.asarray(g.rng.integers(lowest, lowest + 2**bits, shape), dtype)


def scales(g, shape, size=0.01):
    return np.asarray(g.rng.uniform(size / 2, size, shape), np.float32)


def packed(values, bits):
    """Two in a byte along the last axis, if they have four bits."""
    if bits == 8:
        return values
    even = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, values.shape[-1] % 2)]) & 15
    return (even[..., 0::2] | even[..., 1::2] << 4).astype(np.uint8)


def integers(g, shape, dtype, bits):
    """A constant, which has one of ONNX's 4-bit types if bits is 4."""
    values = codes(g, shape, dtype, bits)
    if bits != 4:
        return values
    name = f"nibbles_{len(g.graph.initializer)}"
    element = TensorProto.INT4 if dtype == np.int8 else TensorProto.UINT4
    data = packed(values.ravel().view(np.uint8), 4).tobytes()
    g.graph.initializer.append(helper.make_tensor(name, element, shape, data, raw=True))
    return name


def sizes(g, *limits):
    return [int(g.rng.integers(1, limit)) for limit in limits]


def row_feeds(g, depth):
    return [{"x": g.random(rows, depth)} for rows in ROWS]


def nbits(g, bits=4, block=32, zeros=None, depth=64, columns=5, bias=False, **attributes):
    blocks = (columns, math.ceil(depth / block))
    zero_points = {
        None: "",
        "packed": packed(codes(g, blocks, bits=bits), bits),
        "float": scales(g, blocks, 2**bits),
    }[zeros]
    return g.MatMulNBits(
        g.input("x", ["rows", depth]),
        packed(codes(g, (*blocks, block), bits=bits), bits),
        scales(g, blocks, 2.0**-bits / 4),
        zero_points,
        "",
        g.random(columns) if bias else "",
        **{"K": depth, "N": columns, "bits": bits, "block_size": block} | MICROSOFT | attributes,
    )


def nbits_cases():
    forms = itertools.product((4, 8), (16, 32, 128), (None, "packed", "float"), (0, 4))
    for seed, (bits, block, zeros, level) in enumerate(forms):
        if zeros == "float" and (bits == 8 or level == 4):
            continue  # ONNX Runtime has no such kernel.
        g = GraphWriter(seed=seed)
        depth, columns = sizes(g, 400, 150)
        depth = depth if seed % 4 < 2 else math.ceil(depth / 16) * 16
        y = nbits(g, bits, block, zeros, depth, columns, seed % 3 == 0, accuracy_level=level)
        y = g.Add(g.Relu(y), g.random(2, 1, 1) if seed % 5 else g.random(columns))
        feeds = row_feeds(g, depth)
        if bits == 8:  # Exact in int8, whether or not ONNX Runtime rounds them on this processor.
            feeds = [{"x": np.sign(feed["x"])} for feed in feeds]
        yield g, [y], feeds


def integer_cases():
    forms = itertools.product(BYTE_TYPES, BYTE_TYPES, (False, True))
    for seed, (a_type, b_type, is_constant) in enumerate(forms):
        g = GraphWriter(seed=seed)
        depth, columns = sizes(g, 300, 120)
        a = g.input("a", [2, "rows", depth], a_type)
        # ONNX Runtime saturates pairs of products without VNNI, which 7 bits avoid.
        b = weights = codes(g, (depth, columns) if is_constant else (2, depth, columns), b_type, 7)
        if not is_constant:
            b = g.input("b", weights.shape, b_type)
        by_column = (columns,) if is_constant else ()
        a_zero, b_zero = codes(g, (), a_type), codes(g, by_column, b_type, 7)
        b_scale, bias = scales(g, by_column), g.random(columns)
        outputs = [
            g.MatMulInteger(a, b, a_zero, b_zero),
            g.MatMulInteger(a, b),
        ]
        if a_type == np.uint8 or b_type == np.int8:
            others = 0.01, b_scale, a_zero, b_zero, bias
            outputs.append(g.MatMulIntegerToFloat(a, b, *others, **MICROSOFT))
            outputs.append(g.QLinearMatMul(a, 0.25, a_zero, b, 0.5, b_zero, 2048.0, a_zero))
        fed = {} if is_constant else {"b": weights}
        yield g, outputs, [{"a": codes(g, (2, rows, depth), a_type)} | fed for rows in ROWS]


def empty_cases():
    g = GraphWriter()
    yield g, [nbits(g)], [{"x": g.random(0, 64)}]
    g = GraphWriter()
    a, b = g.input("a", ["m", "k"], np.uint8), g.input("b", ["k", "n"], np.int8)
    outputs = [g.MatMulInteger(a, b), g.DequantizeLinear(a, 0.5)]
    shapes = (0, 3, 2), (2, 3, 0)
    yield g, outputs, [{a: codes(g, (m, k)), b: codes(g, (k, n), np.int8)} for m, k, n in shapes]


def dynamic_layer(g, x, depth, columns, dtype=np.int8):
    rounded, scale, zero = g.node("DynamicQuantizeLinear", [x], 3)
    sums = g.MatMulInteger(
        rounded, codes(g, (depth, columns), dtype, 7), zero, codes(g, (columns,), dtype, 7)
    )
    y = g.Mul(g.Cast(sums, to=TensorProto.FLOAT), g.Mul(scale, scales(g, (columns,))))
    return g.Relu(g.Add(g.random(columns), y)), rounded, scale, zero


def dynamic_cases():
    for seed, dtype in enumerate(BYTE_TYPES):
        g = GraphWriter(seed=seed)
        depth, columns = sizes(g, 300, 120)
        x = g.input("x", ["rows", depth])
        weights = codes(g, (depth, columns), dtype, 7), scales(g, ()), codes(g, (), dtype, 7)
        whole = g.DynamicQuantizeMatMul(x, *weights, g.random(columns), **MICROSOFT)
        feeds = [*row_feeds(g, depth), {"x": np.zeros((2, depth), np.float32)}]
        yield g, [*dynamic_layer(g, x, depth, columns, dtype), whole], feeds


def scale_shape(shape, axis, block):
    if axis is None or not block:
        return () if axis is None else (shape[axis],)
    blocked = list(shape)
    blocked[axis] = math.ceil(shape[axis] / block)
    return tuple(blocked)


def conversion_cases():
    forms = [(None, 0), (0, 0), (1, 0), (-1, 0), (0, 2), (1, 3), (2, 16)]
    for seed, dtype in enumerate((*BYTE_TYPES, np.uint16, np.int16)):
        g = GraphWriter(opset=21, seed=seed)
        shape = (3, 7, 601)
        x, outputs = g.input("x", shape), []
        for axis, block in forms:
            by_block = scale_shape(shape, axis, block)
            others = scales(g, by_block, 0.05), codes(g, by_block, dtype)
            attributes = {"axis": axis or 0, "block_size": block}
            outputs.append(g.QuantizeLinear(x, *others, **attributes))
            outputs.append(g.DequantizeLinear(outputs[-1], *others, **attributes))
        yield g, outputs, [{"x": 3 * g.random(*shape)}]


def dequantised(g, shape, dtype, bits, axis, block, has_zeros=True):
    by_block = scale_shape(shape, axis, block)
    zeros = [integers(g, by_block, dtype, bits)] if has_zeros else []
    weights = integers(g, shape, dtype, bits), scales(g, by_block, 2.0**-bits), *zeros
    return g.DequantizeLinear(*weights, axis=axis or 0, block_size=block)


def dequantised_weight_cases():
    for seed, (dtype, bits) in enumerate(itertools.product(BYTE_TYPES, (4, 8))):
        g = GraphWriter(opset=21, seed=seed)
        depth, columns = 40 + seed, 53
        x, rows = g.input("x", ["rows", depth]), g.input("rows", [2, 2], np.int64)
        outputs = []
        for axis, block in [(None, 0), (0, 0), (1, 0), (0, 16), (1, 16), (0, 5)]:
            w = dequantised(g, (depth, columns), dtype, bits, axis, block, seed != axis)
            outputs += [g.MatMul(x, w), g.Gather(w, rows), g.Gather(w, rows, axis=1)]
            w = dequantised(g, (columns, depth), dtype, bits, axis, block)
            outputs += [g.Gemm(x, w, g.random(columns), transB=1), g.MatMul(x, g.Transpose(w))]
        yield g, outputs, [f | {"rows": np.array([[0, -1], [7, 7]])} for f in row_feeds(g, depth)]


def gather_cases():
    g = GraphWriter(opset=21)
    rows, outputs = g.input("rows", ["count", 2], np.int64), []
    shape, by_block = (11, 48), (11, 3)
    for has_zeros in (False, True):
        tables = [
            (packed(codes(g, shape, bits=b), b), packed(codes(g, by_block, bits=b), b), b)
            for b in (4, 8)
        ]
        tables += [(integers(g, shape, t, 4), integers(g, by_block, t, 4), 4) for t in BYTE_TYPES]
        for table, zeros, bits in tables:
            inputs = table, rows, scales(g, by_block), *[zeros][:has_zeros]
            outputs.append(g.GatherBlockQuantized(*inputs, block_size=16, bits=bits, **MICROSOFT))
    yield g, outputs, [{"rows": g.rng.integers(-11, 11, (count, 2))} for count in (1, 9)]


def widened(g, *shape, through=TensorProto.FLOAT16):
    values = (g.random(*shape) / shape[-1] ** 0.5).astype(helper.tensor_dtype_to_np_dtype(through))
    return g.Cast(values, to=TensorProto.FLOAT)


def half_weight_cases():
    for seed, through in enumerate((TensorProto.FLOAT16, TensorProto.BFLOAT16) * 2):
        g = GraphWriter(seed=seed)
        depth, columns = 150 + seed // 2, 70
        x = g.input("x", ["rows", depth])
        w, transposed, fc1, fc2 = (
            widened(g, *shape, through=through)
            for shape in ((depth, columns), (columns, depth), (70, 18, depth), (70, depth, 9))
        )
        outputs = [
            logits := g.MatMul(x, w),
            g.Gemm(x, transposed, widened(g, columns), transB=1),
            g.Gather(w, g.Sub(g.Shape(x), 140)),
            g.MoE(x, logits, fc1, "", fc2, k=2, **SWIGLU, **MICROSOFT),
        ]
        yield g, outputs, row_feeds(g, depth)


def quantised_experts(g, bits=4, block=0, has_zeros=False, extra=(), **attributes):
    """The layer as a QMoE node, and as a MoE node with the weights that it stands for."""
    experts, hidden, inner = 6, 96, 64
    x, logits = g.input("x", ["rows", hidden]), g.input("logits", ["rows", experts])
    stored, zero_points, plain = [], [], []
    for columns, depth in ((2 * inner, hidden), (hidden, inner)):
        shape = (experts, columns, depth // block) if block else (experts, columns)
        q, scale = codes(g, (experts, columns, depth), bits=bits), scales(g, shape, 2.0**-bits / 2)
        zeros = codes(g, shape, bits=bits) if has_zeros else np.full(shape, 2 ** (bits - 1))
        z, s = (a.reshape(experts, columns, -1).repeat(block or depth, 2) for a in (zeros, scale))
        bias = g.random(experts, columns)
        stored += [packed(q, bits), scale, bias]
        zero_points.append(packed(zeros, bits) if has_zeros else "")
        plain += [(q.astype(np.float32) - z.astype(np.float32)) * s, bias]
    common = SWIGLU | MICROSOFT | {"k": 2}
    own = {"expert_weight_bits": bits, "block_size": block or None} | attributes
    quantised = g.QMoE(x, logits, *stored, "", "", "", *zero_points, *extra, **common | own)
    return quantised, g.MoE(x, logits, *plain, **common)


def expert_feeds(g):
    return [{"x": g.random(rows, 96), "logits": g.random(rows, 6)} for rows in ROWS]


def expert_cases():
    """Only 4 bits: at 8, ONNX Runtime rounds the activations unasked."""
    for seed, (block, has_zeros) in enumerate(itertools.product((0, 32), (False, True))):
        g = GraphWriter(seed=seed)
        y, _ = quantised_experts(g, 4, block, has_zeros, normalize_routing_weights=seed % 2)
        yield g, [y], expert_feeds(g)


FAMILIES = [
    nbits_cases,
    integer_cases,
    dynamic_cases,
    conversion_cases,
    dequantised_weight_cases,
    gather_cases,
    half_weight_cases,
    expert_cases,
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quantised")
    saved = [
        g.save_case(folder / f"{family.__name__}_{number}", outputs, feeds)
        for family in FAMILIES
        for number, (g, outputs, feeds) in enumerate(family())
    ]
    for seed, form in enumerate(itertools.product((4, 8), (0, 16), (False, True))):
        g = GraphWriter(seed=seed)
        quantised, plain = quantised_experts(g, *form)
        g.graph.node.reverse()
        node = g.graph.node.pop()
        case = g.save_case(folder / f"as_float_experts_{seed}", [plain], expert_feeds(g))
        g.graph.node[0].CopyFrom(node)
        g.graph.ClearField("output")
        g.save_model(case / "model.onnx", [quantised])
        saved.append(case)
    return saved


@on_each_dot_product
def test_random_cases(gearshift, monkeypatch, cases, instruction_set):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    verify_on_both_paths(gearshift, *cases, "--threads", 2)


def infer(gearshift, g, outputs, feed, **options):
    write_tensors(gearshift.folder / "request", {f"{name}.npy": x for name, x in feed.items()})
    model = g.save_model(gearshift.folder / "model.onnx", outputs)
    return gearshift("model", "infer", model, "--data", "request", "--output", "out", **options)


def output(gearshift, index=0):
    return np.load(gearshift.folder / f"out/request/output_{index}.npy")


def test_empty_tensors(gearshift, tmp_path):
    saved = [g.save_case(tmp_path / str(i), *rest) for i, (g, *rest) in enumerate(empty_cases())]
    gearshift("model", "verify", *saved)


def test_packed_weights_come_back_from_the_cache(gearshift, cases):
    for _ in range(2):
        result = gearshift.json("model", "verify", *cases, "--atol", 1e-4, "--cache", "cache")
    assert {case["cache"] for case in result["cases"]} == {"hit"}


def test_a_product_with_no_depth_is_zero(gearshift):
    g = GraphWriter()
    y = g.MatMulInteger(g.input("a", [2, 0], np.uint8), codes(g, (0, 3)), np.uint8(7))
    infer(gearshift, g, [y], {"a": codes(g, (2, 0))})
    assert output(gearshift).tolist() == [[0] * 3] * 2


@pytest.mark.parametrize("ends", [(-128, 127), (-64, 64), (-64, 65), (-1, 127), (-128, 0)])
@on_each_dot_product
def test_integer_sums_never_saturate(gearshift, monkeypatch, instruction_set, ends):
    """Without VNNI, the ends that are at most 128 apart take the product of seven bits."""
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = GraphWriter()
    a = g.rng.choice(np.uint8([0, 255]), (9, 1001))
    b = g.rng.choice(np.int8(ends), (1001, 50))
    infer(gearshift, g, [g.MatMulInteger(g.input("a", a.shape, a.dtype), b)], {"a": a})
    np.testing.assert_array_equal(output(gearshift), a.astype(np.int32) @ b.astype(np.int32))


@pytest.mark.parametrize("level", [0, 4])
def test_a_row_gets_the_same_bits_alone_and_nan_stays_in_it(gearshift, level):
    g = GraphWriter()
    y = nbits(g, zeros="packed", depth=320, columns=70, accuracy_level=level)
    x = g.random(20, 320)
    x[1, 100] = np.nan
    first = [g.Slice(y, [0], [2])]
    infer(gearshift, g, first, {"x": x})
    among_many = output(gearshift)
    infer(gearshift, g, [], {"x": x[:2]})
    np.testing.assert_array_equal(output(gearshift), among_many)
    assert np.isnan(among_many).all(axis=1).tolist() == [False, True]


@on_each_vector
@pytest.mark.parametrize("rows", [1, 3, 20])
def test_floats_that_are_bfloat16_take_half_the_memory_and_give_the_same_bits(
    gearshift, monkeypatch, rows, instruction_set
):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = GraphWriter()
    x = g.random(rows, 801)
    padded = (g.random(801, 480).view(np.uint32) & 0xFFFF0000).view(np.float32)
    nearly = padded.copy()
    nearly[-1, -1] = 1 + 2**-20
    results, sizes = [], []
    for weight in padded, nearly:
        g = GraphWriter()
        infer(gearshift, g, [g.MatMul(g.input("x", x.shape), weight)], {"x": x})
        results.append(output(gearshift))
        np.testing.assert_allclose(results[-1], x.astype(float) @ weight, rtol=1e-4, atol=1e-3)
        report = gearshift.json("model", "inspect", "model.onnx")
        sizes.append(report["graphs"]["dynamic"]["weights"]["bytes"])
    np.testing.assert_array_equal(results[0][:, :-1], results[1][:, :-1])
    assert sizes == [802 * 480 * 2, 801 * 480 * 4]


def operators(gearshift, g, outputs):
    model = g.save_model(gearshift.folder / "model.onnx", outputs)
    return gearshift.json("model", "inspect", model)["graphs"]["dynamic"]["entries"][0]["operators"]


def test_dynamic_quantisation_is_fused(gearshift):
    g = GraphWriter()
    y = dynamic_layer(g, g.input("x", ["rows", 8]), 8, 4)[0]
    assert operators(gearshift, g, [y]) == {"DynamicQuantizeLinear": 1, "IntegerLinear": 1}


def test_weights_stay_narrow(gearshift):
    g = GraphWriter(opset=21)
    rows, half = g.input("rows", ["count"], np.int64), widened(g, 32, 32)
    nibbles = dequantised(g, (32, 32), np.int8, 4, 0, 16)
    x = g.Add(g.Gather(half, rows), g.Gather(nibbles, rows))
    y = g.Relu(g.Gemm(g.MatMul(x, nibbles), half, g.random(32)))
    expected = {"Gather": 1, "Cast": 1, "Dequantize": 1, "Add": 1, "NarrowLinear": 2}
    assert operators(gearshift, g, [y]) == expected


def test_a_float16_model_computes_in_float32(gearshift):
    g = GraphWriter()
    x, w, bias, gain = (g.random(*s).astype(np.float16) for s in ((5, 24), (24, 24), (24,), (24,)))
    y = g.LayerNormalization(g.Add(g.MatMul(g.input("x", ["rows", 24], x.dtype), w), bias), gain)
    y = g.Softmax(g.Transpose(y))
    infer(gearshift, g, [y], {"x": x})
    z = x.astype(np.float64) @ w + bias
    z = np.exp((z - z.mean(1, keepdims=True)) / z.std(1, keepdims=True) * gain).T
    assert output(gearshift).dtype == np.float16
    np.testing.assert_allclose(output(gearshift), z / z.sum(1, keepdims=True), 6e-4, 1e-7)
    found = operators(gearshift, g, [])
    assert (found["Cast"], found["NarrowLinear"]) == (2, 1)


@pytest.mark.parametrize("level", [0, 4])
def test_quantised_experts_on_two_ranks(gearshift, tmp_path, level):
    g = GraphWriter()
    y, _ = quantised_experts(g, 4, 32, True, accuracy_level=level)
    feeds = expert_feeds(g)
    case = g.save_case(tmp_path / "case", [y], feeds)
    step = ["model", "infer", case / "model.onnx", "--data", *data_sets(case), "--output"]
    gearshift(*step, "alone")
    record = ("--record-load", "load.db", "--record-stage", "prefill")
    gearshift(*launch(2, *step, "spread", "--expert-parallel", *record))
    for number in range(len(feeds)):
        name = f"test_data_set_{number}/output_0.npy"
        alone = np.load(tmp_path / "alone" / name)
        np.testing.assert_array_equal(np.load(tmp_path / "spread" / name), alone)
        expected = onnx.load_tensor(case / name.replace("npy", "pb"))
        np.testing.assert_allclose(alone, onnx.numpy_helper.to_array(expected), atol=0.1)
    chosen = np.concatenate([feed["logits"] for feed in feeds]).argsort()[:, -2:]
    assert shown(gearshift, "load.db") == [np.bincount(chosen.ravel()).tolist()]


def bytes_input(g):
    return g.input("a", [4, 4], np.uint8)


def gather_rows(g, rows=(0,), blocks=2, **attributes):
    table = codes(g, (3, 16)), np.array(rows), scales(g, (3, blocks))
    return g.GatherBlockQuantized(*table, block_size=16, **attributes, **MICROSOFT)


REFUSALS = {
    "bits is 1": lambda g: nbits(g, 1),
    "must be a power of two": lambda g: nbits(g, block=24),
    "B has shape": lambda g: nbits(g, K=65),
    "must lie between 1 and": lambda g: nbits(g, N=2**62),
    "weight_prepacked": lambda g: nbits(g, weight_prepacked=1),
    "have 2 bits": lambda g: quantised_experts(g, expert_weight_bits=2)[0],
    "quant_type is 'fp4'": lambda g: quantised_experts(g, quant_type="fp4")[0],
    "swiglu_fusion is 2": lambda g: quantised_experts(g, swiglu_fusion=2)[0],
    "weights_prepacked": lambda g: quantised_experts(g, weights_prepacked=1)[0],
    "router_weights": lambda g: quantised_experts(g, extra=["", "logits"])[0],
    "the scales have shape": lambda g: quantised_experts(g, block=32, block_size=16)[0],
    "only one element": lambda g: g.MatMulInteger(bytes_input(g), "a", codes(g, (4,))),
    "the scale has shape": lambda g: g.DequantizeLinear(bytes_input(g), scales(g, (3,))),
    "the scale has shape [3,3]": lambda g: gather_rows(g, blocks=3),
    "index 3 is out of range": lambda g: gather_rows(g, [3]),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refused_nodes(gearshift, cause):
    g = GraphWriter(opset=21)
    model = g.save_model(gearshift.folder / "model.onnx", [REFUSALS[cause](g)])
    process = gearshift("model", "bench", model, status=None)
    assert process.returncode > 0
    assert cause in process.stderr
