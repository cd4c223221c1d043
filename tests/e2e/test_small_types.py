"""The types of 8, 4 and 2 bits, against ml_dtypes and ONNX's reference."""

import ml_dtypes as ml
import numpy as np
import onnx
import pytest
from graph_writer import verified_paths, verify_on_both_paths
from instruction_sets import on_each_dot_product, on_each_vector
from one_node import NodeCase
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

FLOATS = [ml.float8_e4m3fn, ml.float8_e4m3fnuz, ml.float8_e5m2, ml.float8_e5m2fnuz]
FLOATS += [ml.float4_e2m1fn]
INTEGERS = [ml.int4, ml.uint4, ml.int2, ml.uint2]


def number_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def every_value(dtype):
    bits = (ml.iinfo if dtype in INTEGERS else ml.finfo)(dtype).bits
    return np.arange(2**bits, dtype=np.uint8).view(dtype)


def like_the_reference(g, folder, outputs):
    folder.mkdir(exist_ok=True)
    model = onnx.load(g.save_model(folder / "model.onnx", outputs))
    del g.graph.output[:]
    with np.errstate(all="ignore"):
        values = ReferenceEvaluator(model).run(None, g.feed)
    return g.expecting(folder, dict(zip(outputs, values, strict=True)))


def verify_exactly(gearshift, case):
    result = gearshift.json("model", "verify", case, "--rtol", 0, "--atol", 0, status=None)
    assert result["passed"] == 1, result["cases"][0]["reason"]


@on_each_vector
def test_floats_round_to_the_nearest_at_every_tie(
    gearshift, tmp_path, monkeypatch, instruction_set
):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = NodeCase(opset=25)
    outputs = []
    for dtype in FLOATS:
        values = np.sort(every_value(dtype).astype(np.float32))
        ties = values[1:] / 2 + values[:-1] / 2
        near = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
        beyond = np.float32([np.inf, -np.inf, 1e-40, 464, 465, 248, 61440, -61439, -1e30])
        x = g.fed(np.concatenate([values, ties, *near, beyond]))
        # A reciprocal tells the two zeros apart.
        casts = [g.Cast(x, to=number_of(dtype), saturate=saturate) for saturate in (0, 1)]
        outputs += [*casts, *(g.Reciprocal(g.Cast(each, to=1)) for each in casts)]
    verify_exactly(gearshift, like_the_reference(g, tmp_path, outputs))


def test_every_value_widens_and_integers_wrap(gearshift, tmp_path):
    g = NodeCase(opset=25)
    outputs = []
    for dtype in [*FLOATS, ml.float8_e8m0fnu, *INTEGERS]:
        targets = [1, 11, *([2, 3, 7, 9, 10] if dtype in INTEGERS else [16])]
        outputs += [g.Cast(g.either(every_value(dtype)), to=to) for to in targets]
    for dtype in INTEGERS:
        wholes = g.rng.integers(-300, 300, 701)
        sources = [wholes, wholes.astype(np.int8), np.float16(wholes % 2), wholes > 0]
        outputs += [g.Cast(g.either(source), to=number_of(dtype)) for source in sources]
    powers = np.abs(g.random(600)) * np.float32(2) ** g.rng.integers(-100, 100, 600, np.int8)
    for mode in "up", "down", "nearest":
        outputs.append(g.Cast(g.fed(np.append(powers, powers[:2] * 0)), to=24, round_mode=mode))
    verify_exactly(gearshift, like_the_reference(g, tmp_path, outputs))


def test_a_float_becomes_a_small_integer_as_in_onnx_runtime(gearshift, tmp_path):
    g = NodeCase()
    x = g.fed(np.arange(-80, 80, dtype=np.float32) / 4)
    outputs = [g.Cast(g.Cast(x, to=to), to=1) for to in (21, 22)]
    verify_on_both_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", outputs))


@on_each_vector
def test_each_type_quantises_by_tensor_axis_and_block(
    gearshift, tmp_path, monkeypatch, instruction_set
):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = NodeCase(opset=25)
    outputs = []
    for dtype in [*FLOATS, *INTEGERS, np.int8, np.uint8, np.int16, np.uint16]:
        x = np.round(g.random(3, 5, 37) * 40) / 4
        for shape, attributes in [
            ([], {}),
            ([5], {"axis": 1}),
            ([37], {"axis": -1}),
            ([3, 3, 37], {"axis": 1, "block_size": 2}),
            ([3, 5, 3], {"axis": 2, "block_size": 16}),
        ]:
            scale = g.either(g.rng.choice(np.float32([0.5, 0.03, 1]), shape))
            zero = g.either(g.rng.integers(1 if dtype in FLOATS else 2, size=shape).astype(dtype))
            codes = g.QuantizeLinear(g.either(x), scale, zero, **attributes)
            outputs += [codes, g.DequantizeLinear(codes, scale, zero, **attributes)]
    verify_exactly(gearshift, like_the_reference(g, tmp_path, outputs))


def test_scales_may_be_powers_of_two(gearshift, tmp_path):
    g = NodeCase(opset=25)
    codes = g.rng.choice(every_value(ml.float4_e2m1fn), [3, 640])
    scales = g.rng.choice(np.float32([0.25, 8, 1, 64]), [3, 20])
    given = scales.astype(ml.float8_e8m0fnu)
    y = g.DequantizeLinear(codes, g.fed(given), block_size=32, output_dtype=1)
    back = g.QuantizeLinear(y, given, block_size=32, output_dtype=23)
    halves = g.DequantizeLinear(g.fed(codes), given, block_size=32, output_dtype=10)
    values = codes.astype(np.float32) * scales.repeat(32, 1)
    expected = {y: values, back: codes, halves: np.float16(values)}
    verify_exactly(gearshift, g.expecting(tmp_path, expected))


@pytest.mark.parametrize("dtype", [ml.float8_e5m2, ml.float4_e2m1fn, ml.int4, ml.uint2])
def test_they_move_like_any_other_type(gearshift, tmp_path, dtype):
    g = NodeCase(opset=25)
    values = g.rng.choice(every_value(dtype)[:16], [3, 5])
    x = g.fed(values)
    filler = numpy_helper.from_array(values[0, :1])
    expected = {
        g.Transpose(x): values.T,
        g.Reshape(values, [5, 3]): values.reshape(5, 3),
        g.Pad(x, [0, 1, 0, 2]): np.pad(values.view(np.uint8), [(0, 0), (1, 2)]).view(dtype),
        g.ConstantOfShape([3], value=filler): values[0, :1].repeat(3),
    }
    verify_on_both_paths(gearshift, g.expecting(tmp_path, expected))


@pytest.mark.parametrize("op", ["Neg", "NonZero", "Unique", "EyeLike", "ReduceMax", "ArgMax"])
def test_arithmetic_on_them_is_refused_by_name(gearshift, tmp_path, op):
    g = NodeCase(opset=25)
    y = g.node(op, [g.fed(np.zeros([2, 2], ml.int4))], 1)[0]
    assert "is int4, but must be" in g.refusal(gearshift, tmp_path, y)


@on_each_dot_product
def test_weights_of_two_bits_stay_packed(gearshift, tmp_path, monkeypatch, instruction_set):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = NodeCase(opset=25)
    expected = {}
    for rows, depth, columns, block in (1, 64, 70, 16), (9, 100, 33, 32), (2, 384, 5, 128):
        blocks = -(-depth // block)
        # Whole numbers with a 127 in each block lose nothing when they are rounded to int8.
        x = np.float32(g.rng.integers(-127, 128, [rows, depth]))
        x[:, ::block] = 127
        codes = g.rng.integers(4, size=[columns, blocks * block], dtype=np.uint8)
        zeros = g.rng.integers(4, size=[columns, blocks], dtype=np.uint8)
        scales = g.rng.choice(np.float32([0.5, 0.125, -0.25]), zeros.shape)

        def product(zero, codes=codes, scales=scales, block=block, x=x):
            shifted = codes.reshape(*scales.shape, block) - np.float32(zero)[..., None]
            return x @ (shifted * scales[..., None]).reshape(len(codes), -1)[:, : x.shape[1]].T

        sizes = {"K": depth, "N": columns, "block_size": block, "bits": 2}
        inputs = [g.fed(x), in_fours(codes).reshape(columns, blocks, -1), scales]
        for level in 0, 4:
            attributes = sizes | {"accuracy_level": level, "domain": "com.microsoft"}
            expected[g.MatMulNBits(*inputs, **attributes)] = product(2)
            expected[g.MatMulNBits(*inputs, in_fours(zeros), **attributes)] = product(zeros)
        for dtype, shift in (ml.uint2, 0), (ml.int2, 2):
            w, z = ((np.int8(each.T) - shift).astype(dtype) for each in (codes, zeros))
            weight = g.DequantizeLinear(w[:depth], scales.T, z, axis=0, block_size=block)
            expected[g.MatMul(inputs[0], weight)] = product(zeros)

    verified_paths(gearshift, g.expecting(tmp_path, expected))
    graph = gearshift.json("model", "inspect", tmp_path / "model.onnx")["graphs"]["dynamic"]
    assert graph["entries"][0]["operators"].keys() == {
        "NBitsLinear",
        "NarrowLinear",
    }


def in_fours(codes):
    padded = np.pad(codes, [(0, 0), (0, -codes.shape[1] % 4)]).reshape(len(codes), -1, 4)
    return (padded << np.uint8([0, 2, 4, 6])).sum(-1, dtype=np.uint8)


def test_two_bits_are_laid_out_as_in_onnx_runtime(gearshift, tmp_path):
    g = NodeCase()
    codes, zeros, scales = g.codes(np.uint8, 6, 5, 8), g.codes(np.uint8, 6, 2), g.random(6, 5)
    form = {"block_size": 32, "bits": 2, "domain": "com.microsoft"}
    rows = g.fed([5, 0, -2])
    outputs = [
        g.MatMulNBits(g.fed(g.random(3, 160)), codes, scales, zeros, K=160, N=6, **form),
        g.GatherBlockQuantized(codes.reshape(6, -1), rows, scales, zeros, **form),
        g.GatherBlockQuantized(codes.reshape(6, -1), rows, scales, **form),
    ]
    verify_on_both_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", outputs))
