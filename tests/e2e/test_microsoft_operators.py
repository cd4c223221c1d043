"""What ONNX Runtime's optimiser and quantiser write, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from graph_writer import verify_on_both_paths
from instruction_sets import on_each_vector
from one_node import NodeCase
from onnx import numpy_helper

import gearshift as gs

MICROSOFT = {"domain": "com.microsoft"}


def scaling(g, dtype, scale=0.03):
    return [g.either(np.float32(g.rng.uniform(scale / 2, scale * 2))), g.either(g.codes(dtype))]


def scaled(g, dtype, *shape):
    return [g.fed(g.codes(dtype, *shape)), *scaling(g, dtype)]


def assert_codes_agree(g, folder, outputs, share=0.001):
    """A value that lies on a tie may round either way."""
    case = g.like_onnx_runtime(folder / "case", outputs)
    results = gs.Session(case / "model.onnx").run(None, g.feed)
    misses = 0
    for i, codes in enumerate(results):
        expected = numpy_helper.to_array(onnx.load_tensor(case / f"test_data_set_0/output_{i}.pb"))
        assert codes.dtype == expected.dtype
        np.testing.assert_allclose(np.int32(codes), np.int32(expected), atol=1, strict=True)
        misses += np.count_nonzero(codes != expected)
    assert misses <= share * sum(codes.size for codes in results)


@on_each_vector
def test_arithmetic_on_bytes(tmp_path, monkeypatch, instruction_set):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = NodeCase()
    pairs = [([3, 41], [3, 41]), ([2, 5, 19], [19]), ([4, 1], [4, 50]), ([], [70]), ([1], [1])]
    pairs += [([3, 200, 70], [3, 1, 1]), ([5, 1, 7], [4, 1])]
    outputs = []
    for dtype in np.uint8, np.int8:
        for a, b in pairs:
            operands = [*scaled(g, dtype, *a), *scaled(g, dtype, *b)]
            outputs.append(g.QLinearAdd(*operands, *scaling(g, dtype, 0.1), **MICROSOFT))
            outputs.append(g.QLinearMul(*operands, *scaling(g, dtype, 0.3), **MICROSOFT))
        x = scaled(g, dtype, 3, 333)
        outputs.append(g.QLinearAdd(*x, *x, 0.07, **MICROSOFT))
        outputs.append(g.QLinearSigmoid(*x, *scaling(g, dtype, 0.004), **MICROSOFT))
        outputs.append(g.QLinearLeakyRelu(*x, *scaling(g, dtype), alpha=0.2, **MICROSOFT))
    assert_codes_agree(g, tmp_path, outputs)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_joining_choosing_and_softmax_of_bytes(tmp_path, dtype):
    g = NodeCase()
    kept = [np.float32(0.02), dtype(3)]
    parts = [*scaled(g, dtype, 2, 3, 40), g.fed(g.codes(dtype, 2, 5, 40)), *kept]
    choices = [g.fed(g.random(4, 1) > 0), *scaled(g, dtype, 4, 50), *scaled(g, dtype, 50)]
    outputs = [
        g.QLinearConcat(*kept, *parts, axis=-2, **MICROSOFT),
        g.QLinearWhere(*choices, *scaling(g, dtype), **MICROSOFT),
    ]
    for opset, axis in (11, 1), (13, 1), (13, -1):
        x = [g.fed(g.codes(dtype, 6, 5, 7)), 0.02, dtype(9)]
        unit = [1 / 256, dtype(np.iinfo(dtype).min)]
        outputs.append(g.QLinearSoftmax(*x, *unit, opset=opset, axis=axis, **MICROSOFT))
    assert_codes_agree(g, tmp_path, outputs)


def test_the_mean_of_bytes(gearshift, tmp_path):
    """ONNX Runtime has its schema, and no kernel."""
    g = NodeCase()
    x = g.codes(np.uint8, 4, 7, 3)
    scalings = [0.5, np.uint8(7), 0.25, np.uint8(20)]
    y = g.QLinearReduceMean(g.fed(x), *scalings, axes=[1], keepdims=0, **MICROSOFT)
    expected = np.clip(np.rint((x.mean(1) - 7) * 2) + 20, 0, 255).astype(np.uint8)
    verify_on_both_paths(gearshift, g.expecting(tmp_path, {y: expected}))


def test_gemm_of_bytes(gearshift, tmp_path):
    g = NodeCase()
    outputs = []
    for _ in range(24):
        a_type, b_type = g.pick((np.uint8, np.uint8), (np.uint8, np.int8), (np.int8, np.int8))
        rows, depth, columns = g.pick(1, 9), g.pick(3, 70), g.pick(2, 67)
        turns = {"transA": g.pick(0, 1), "transB": g.pick(0, 1)}
        a = scaled(g, a_type, *[rows, depth][:: -1 if turns["transA"] else 1])
        # Its sums saturate on some processors, unless the codes have seven bits.
        b = g.codes(b_type, *[depth, columns][:: -1 if turns["transB"] else 1]) // 2
        each = g.pick([], [columns])
        b = [g.either(b), np.float32(g.rng.uniform(0.01, 0.02, each)), g.codes(b_type, *each) // 4]
        c = g.rng.integers(-9999, 9999, g.pick([columns], [rows, 1], [rows, columns]), np.int32)
        result = g.pick([], scaling(g, a_type, 0.4))
        attributes = turns | MICROSOFT | {"alpha": g.pick(1.0, 0.7)}
        outputs.append(g.QGemm(*a, *b, g.pick("", c), *result, **attributes))
    verify_on_both_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", outputs))


def test_fused_products(gearshift, tmp_path):
    g = NodeCase()

    def stored(shape, transposed, rows_first):
        shape = [*shape[:-2], *shape[-2:][:: -1 if transposed else 1]]
        return g.either(g.random(*([shape[-2], *shape[:-2], shape[-1]] if rows_first else shape)))

    outputs = []
    for flags in np.ndindex(2, 2, 2, 2):
        a, b = stored([2, 3, 4, 5], *flags[:2]), stored([2, 3, 5, 6], *flags[2:])
        names = dict(zip(["transA", "transBatchA", "transB", "transBatchB"], flags, strict=True))
        outputs.append(g.FusedMatMul(a, b, alpha=g.pick(1.0, 0.3), **names, **MICROSOFT))
    x = g.fed(g.random(4, 5))
    outputs.append(g.FusedMatMul(x, g.random(5), transB=1, **MICROSOFT))
    outputs.append(g.TransposeMatMul(x, x, transA=1, alpha=2.0, **MICROSOFT))
    for activation, parameters in {
        "Relu": {},
        "Tanh": {},
        "LeakyRelu": {"activation_alpha": 0.3},
        "HardSigmoid": {"activation_alpha": 0.4, "activation_beta": 0.1},
        "Selu": {"activation_alpha": 1.5, "activation_gamma": 0.9},
    }.items():
        attributes = parameters | MICROSOFT | {"activation": activation, "beta": g.pick(1.0, 2.0)}
        outputs.append(g.FusedGemm(x, g.random(7, 5), g.random(7), transB=1, **attributes))
    verify_on_both_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", outputs))


def test_its_conversions_and_early_layer_norm_are_the_standard_ones(gearshift, tmp_path):
    g = NodeCase(opset=13)
    x = g.fed(g.random(3, 8))
    outputs = [g.LayerNormalization(x, g.random(8), g.random(8))]
    for dtype in np.int8, np.uint16:
        by_column = [np.abs(g.random(8)) / 50, g.codes(dtype, 8) // 4]
        codes = g.QuantizeLinear(x, *by_column, axis=1, **MICROSOFT)
        outputs += [codes, g.DequantizeLinear(codes, *by_column, axis=1, **MICROSOFT)]
    g.graph.initializer.append(onnx.helper.make_tensor("w", 22, [8, 2], np.arange(-8, 8)))
    for codes in "w", g.codes(np.int8, 8, 2):
        outputs.append(g.MatMul(x, g.DequantizeLinear(codes, 0.5, **MICROSOFT)))
    case = g.like_onnx_runtime(tmp_path / "case", outputs)

    verify_on_both_paths(gearshift, case)
    graph = gearshift.json("model", "inspect", case / "model.onnx")["graphs"]["dynamic"]
    assert graph["entries"][0]["operators"]["NarrowLinear"] == 2


def test_the_quantised_layers_of_a_transformer(gearshift, tmp_path):
    g = NodeCase()
    x, mask = g.fed(g.codes(np.uint8, 2, 5, 16)), np.int32([[1] * 5, [1, 1, 1, 0, 0]])
    layer = [x, g.codes(np.int8, 16, 48) // 2, g.random(48), 0.01]
    zeros = [np.uint8(120), np.int8(0)]
    by_column = [np.abs(g.random(48)) / 200, np.int32([5, 2]), zeros[0], np.zeros(48, np.int8)]
    past = [0.004, "", *zeros, g.fed(g.random(2, 2, 2, 3, 8))]
    outputs = [
        g.QAttention(*layer, 0.004, g.fed(mask), *zeros, num_heads=2, **MICROSOFT),
        g.QAttention(*layer, *by_column, num_heads=4, **MICROSOFT),
        *g.node("QAttention", layer + past, 2, num_heads=2, unidirectional=1, **MICROSOFT),
    ]
    ids = [g.fed(g.rng.integers(limit, size=[2, 5], dtype=np.int32)) for limit in (9, 2)]
    weights = [g.codes(np.uint8, *shape) for shape in ([9, 16], [7, 16], [2, 16], [16], [16])]
    scalings = [0.01, 0.02, 0.03, 0.004, 0.005, *g.codes(np.uint8, 5)]
    for given in g.fed(mask), "":
        inputs = [*ids, *weights, given, *scalings]
        outputs += g.node("QEmbedLayerNormalization", inputs, 2, **MICROSOFT)
    verify_on_both_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", outputs))
