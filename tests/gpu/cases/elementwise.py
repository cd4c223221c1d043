"""Element-wise operators, Cast and Where."""

import itertools

import numpy as np
from onnx import TensorProto, helper

from tests.gpu.one_run import BFLOAT16, ODD_FLOATS, case_of, in_halves

FUNCTIONS = """Neg Abs Sign Sqrt Exp Log Erf Reciprocal Floor Ceil Round Sin Cos Tan Asin Acos Atan
    Sinh Cosh Tanh Asinh Acosh Atanh Relu LeakyRelu ThresholdedRelu Elu Selu Celu Sigmoid
    HardSigmoid HardSwish Softplus Softsign Mish Shrink Gelu IsNaN IsInf"""
ORDERINGS = ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"]
WHOLES = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64]


def ends_of(dtype):
    limits = np.iinfo(dtype)
    return np.array([limits.min, limits.max, limits.max - 1, 1, 3, 7, -1, -4, 0]).astype(dtype)


def functions(g):
    x = g.given([*ODD_FLOATS, *g.random(20)], np.float32)
    for op in FUNCTIONS.split():
        yield getattr(g, op)(x)
    yield g.Gelu(x, approximate="tanh")
    yield g.IsInf(x, detect_negative=0)
    yield g.Celu(x, alpha=2.0)
    yield g.Clip(x, -1.0, g.given(0.25, np.float32))
    yield g.Clip(x, "", 2.0)
    yield from g.fused("QuickGelu", x, domain="com.microsoft")
    yield from g.fused("BiasGelu", x, g.noise(33), domain="com.microsoft")
    yield from g.fused("FastGelu", x, domain="com.microsoft")


def pairs_of_floats(g):
    values = np.array([*ODD_FLOATS, 2, 3], np.float32)
    a, b = g.given(values[:, None]), g.given(values)
    for op in ["Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", *ORDERINGS]:
        yield getattr(g, op)(a, b)
    yield g.Mod(a, b, fmod=1)
    yield g.Pow(a, g.given([3, -2, 0]))
    yield from g.fused("GatedSilu", a, b)


def broadcasts(g):
    yield g.Add(g.noise(3, 347), g.noise(347))
    yield g.Mul(g.noise(2, 1, 3, 1, 5), g.noise(7, 1, 2, 1))
    yield g.Sub(g.noise(), g.noise(2, 1, 2, 1, 2, 1, 2, 3))
    yield g.Add(g.noise(0, 3), g.noise(3))
    yield g.PRelu(g.noise(2, 3, 4), g.noise(3, 1))
    three = [g.noise(2, 1, 1), g.noise(3, 1), g.noise(4)]
    for op in (g.Max, g.Min, g.Sum, g.Mean):
        yield from (op(*three), op(three[0]))
    for dtype in (g.dtype, np.float64, np.uint8, np.uint64):
        sides = [g.given(np.abs(g.random(*shape)) * 9, dtype) for shape in ((5, 1), (2, 1, 3))]
        yield g.Where(g.given(g.random(3) > 0), *sides)


def wholes(g):
    for dtype in (np.int8, np.uint16, np.int64):
        values = ends_of(dtype)
        a, b, divisors = g.given(values[:, None]), g.given(values), g.given(values[values != 0])
        for op in ["Add", "Sub", "Mul", "Max", "Min", "BitwiseAnd", "BitwiseXor", *ORDERINGS]:
            yield getattr(g, op)(a, b)
        yield from (g.Div(a, divisors), g.Mod(a, divisors), g.Mod(a, divisors, fmod=1))
        yield from (g.Abs(b), g.Sign(b), g.BitwiseNot(b), g.Clip(b, dtype(2)))
        if np.issubdtype(dtype, np.signedinteger):
            yield from (g.Neg(b), g.Relu(b))
        else:
            yield from (g.BitShift(a, b, direction=way) for way in ("LEFT", "RIGHT"))
    a, b = g.given([[True], [False]]), g.given([True, False])
    yield from (g.And(a, b), g.Or(a, b), g.Xor(a, b), g.Equal(a, b), g.Not(a))


def casts(g, floats):
    # The last lies just above a tie of bfloat16, which float32 would round it to.
    integers = [ends_of(dtype) for dtype in WHOLES] + [np.array([2**40 + 2**32 + 1])]
    reals = np.array([*ODD_FLOATS, 127.5, -128.9, 65520, 2**31, -(2.0**63), 1e19, 1e-7])
    with np.errstate(over="ignore"):
        sources = [*integers, np.array([True, False]), *(reals.astype(each) for each in floats)]
    for x, to in itertools.product(map(g.given, sources), [*WHOLES, bool, *floats]):
        yield g.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(to)))
    yield g.Cast(g.given(integers[-1]), to=TensorProto.BFLOAT16)


def division_by_zero(g):
    yield g.Div(g.given([4, 5]), g.given([2, 0]))


CASES = [
    case_of(functions, atol=1e-6),
    case_of(pairs_of_floats),
    case_of(broadcasts),
    *in_halves(broadcasts),
    case_of(wholes),
    case_of(casts, [np.float32], rtol=0, atol=0),
    case_of(
        casts, [np.float32, np.float16, BFLOAT16], name="all_casts", rtol=0, atol=0, is_large=True
    ),
    case_of(division_by_zero, fails="an integer is divided by zero"),
]
