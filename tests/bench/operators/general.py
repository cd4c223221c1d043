"""The cases of operators that go element by element, move elements or reduce them."""

from collections.abc import Iterator

import numpy as np
from onnx import helper

from tests.bench.operators.case import RANDOM, Case, Weight, between, case, fixed, real

ROWS = (4, 128, 384)
IMAGE = (1, 64, 56, 56)
COUNT = int(np.prod(ROWS))


def truths(*shape: int) -> np.ndarray:
    return real(*shape) > 0


def whole(*shape: int, dtype: type = np.int64, below: int = 100) -> np.ndarray:
    return between(1, below, *shape, dtype=dtype)


def functions() -> Iterator[Case]:
    anywhere = """Abs Neg Relu Sigmoid Tanh Erf Exp Sin Cos Tan Atan Sinh Cosh Asinh Sign Round
        Floor Ceil Gelu HardSwish Softplus Softsign Mish LeakyRelu ThresholdedRelu Elu Selu Celu
        HardSigmoid Shrink IsNaN IsInf ms.Gelu ms.FastGelu ms.QuickGelu"""
    for op in anywhere.split():
        yield case(op, real(*ROWS))
    for op in "Log", "Sqrt", "Reciprocal", "Asin", "Acos", "Atanh":
        yield case(op, between(0.01, 0.99, *ROWS))
    yield case("Acosh", between(1, 9, *ROWS))
    yield case("Swish", real(*ROWS), opset=24)
    yield case("Gelu", real(*ROWS), approximate="tanh")
    yield case("ms.BiasGelu", real(*ROWS), Weight(real(ROWS[-1])))
    yield case("PRelu", real(*IMAGE), Weight(real(64, 1, 1)))
    for dtype in np.float32, np.int64, np.uint8:
        yield case("Clip", whole(*ROWS, dtype=dtype), fixed(9, dtype), fixed(60, dtype))
    for op in "Abs", "Neg", "Sign", "BitwiseNot":
        yield case(op, whole(*ROWS))
    yield case("Not", truths(*ROWS))
    yield case("Dropout", real(*ROWS))


def arithmetic() -> Iterator[Case]:
    for dtype in np.float32, np.float16, np.float64, np.int64, np.int32:
        for op in "Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less":
            yield case(op, whole(*ROWS, dtype=dtype), whole(*ROWS, dtype=dtype))
        yield case("Mul", whole(*ROWS, dtype=dtype), fixed(3, dtype))
        yield case("Where", truths(*ROWS), whole(*ROWS, dtype=dtype), fixed(0, dtype))
    for op in "Greater", "GreaterOrEqual", "LessOrEqual", "Sum", "Mean":
        yield case(op, real(*ROWS), real(*ROWS))
    for first, second in (ROWS, (384,)), (ROWS, (4, 128, 1)), (IMAGE, (64, 1, 1)):
        yield case("Add", real(*first), real(*second))
    yield case("Mul", real(1, 224, 224, 3), real(3))
    yield case("Where", truths(4, 1, 384), real(*ROWS), real(*ROWS))
    for exponent in 2, 0.5, 1.7:
        yield case("Pow", between(0.1, 4, *ROWS), fixed(exponent, np.float32))
    yield case("Mod", whole(*ROWS), fixed(7))
    yield case("Mod", real(*ROWS), fixed(0.3, np.float32), fmod=1)
    for op in "And", "Or", "Xor":
        yield case(op, truths(*ROWS), truths(*ROWS))
        yield case(f"Bitwise{op}", whole(*ROWS, dtype=np.int32), whole(*ROWS, dtype=np.int32))
    yield case("BitShift", whole(*ROWS, dtype=np.uint32), fixed(2, np.uint32), direction="LEFT")


def casts() -> Iterator[Case]:
    others = np.float16, np.float64, np.int64, np.int32, np.uint8, np.bool_
    pairs: list[tuple[type, type]]
    pairs = [pair for other in others for pair in ((other, np.float32), (np.float32, other))]
    pairs += [(np.int64, np.int32), (np.int32, np.int64), (np.bool_, np.int64)]
    for source, target in [*pairs, (np.int64, np.bool_), (np.int64, np.float16)]:
        to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
        yield case("Cast", whole(*ROWS, dtype=source), to=to)
    yield case("CastLike", whole(*ROWS), real(1))


def moves() -> Iterator[Case]:
    for dtype in np.float32, np.uint8:
        for order in [0, 2, 3, 1], [0, 2, 1, 3], [0, 1, 3, 2]:
            yield case("Transpose", whole(*IMAGE, dtype=dtype), perm=order)
    yield case("Transpose", real(1, 224, 224, 3), perm=[0, 3, 1, 2])
    yield case("Transpose", real(1, 3, 224, 224), perm=[0, 2, 3, 1])
    for axis in 1, 3:
        yield case("Concat", real(*IMAGE), real(*IMAGE), axis=axis)
        yield case("Split", real(*IMAGE), axis=axis, num_outputs=2, outputs=2)
        for step in 1, 2:
            yield case("Slice", real(*IMAGE), *map(fixed, ([1], [50], [axis], [step])))
    yield case("Concat", real(50_000, 1), real(50_000, 1), axis=1)
    for mode in "constant", "reflect", "edge":
        yield case("Pad", real(*IMAGE), fixed([0, 0, 1, 1] * 2), mode=mode)
    yield case("CenterCropPad", real(256, 256, 3), fixed([224, 224, 3]))
    yield case("Tile", real(4, 128, 96), fixed([1, 2, 2]))
    yield case("Expand", real(4, 1, 384), fixed(ROWS))
    yield case("Expand", real(4, 128, 1), fixed(ROWS))
    for mode in "DCR", "CRD":
        yield case("DepthToSpace", real(*IMAGE), blocksize=2, mode=mode)
    yield case("SpaceToDepth", real(*IMAGE), blocksize=2)
    yield case("Trilu", real(4, 256, 256))
    yield case("ReverseSequence", real(128, 4, 384), whole(4))
    yield case("EyeLike", real(512, 512))
    yield case("ConstantOfShape", np.array(ROWS))
    yield case("Range", np.array(0), np.array(COUNT), np.array(1))
    yield case("Shape", real(*ROWS))
    yield case("Size", real(*ROWS))


def lookups() -> Iterator[Case]:
    yield case("Gather", Weight(real(30_000, 384)), whole(4, 128, below=30_000))
    yield case("Gather", real(*ROWS), whole(200), axis=2)
    yield case("GatherElements", real(*ROWS), whole(*ROWS), axis=2)
    yield case("GatherND", real(*ROWS), np.stack([whole(500, below=4), whole(500)], 1))
    yield case("GatherND", real(512, 384), whole(20_000, 2))
    places = np.argsort(real(*ROWS))[..., :100]
    yield case("ScatterElements", real(*ROWS), places, real(4, 128, 100), axis=2)
    yield case("ScatterND", real(512, 384), RANDOM.permutation(512)[:200, None], real(200, 384))
    yield case("TensorScatter", real(4, 8, 128, 64), real(4, 8, 1, 64), whole(4), opset=24)
    yield case("OneHot", whole(2048, below=257), fixed(257), fixed([0, 1], np.float32))
    yield case("Compress", real(512, 384), truths(512), axis=0)
    yield case("NonZero", truths(*ROWS))
    yield case("Unique", whole(20_000, below=1000))


def reductions() -> Iterator[Case]:
    names = "Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp"
    for name in names.split():
        for axis in 1, 2:
            yield case(f"Reduce{name}", between(0.9, 1.1, *ROWS), fixed([axis]))
    yield case("ReduceMean", real(*IMAGE), fixed([2, 3]))
    yield case("ReduceSum", real(*ROWS))
    for op in "ReduceSum", "ReduceMax":
        yield case(op, whole(*ROWS), fixed([2]))
    for axis in 1, 2:
        for op in "ArgMax", "ArgMin", "Softmax", "LogSoftmax", "Hardmax", "LpNormalization":
            yield case(op, real(*ROWS), axis=axis)
        for dtype in np.float32, np.int64:
            yield case("CumSum", whole(*ROWS, dtype=dtype), fixed(axis))
        yield case("CumProd", between(0.9, 1.1, *ROWS), fixed(axis), opset=26)
    yield case("ArgMax", real(4, 50_000), axis=1)
    for shape, count in ((4, 50_000), 50), ((4, 50_000), 1), ((512, 64), 8), ((64, 1000), 1000):
        yield case("TopK", real(*shape), fixed([count]), outputs=2)
    yield case("Det", real(256, 8, 8))


FAMILIES = functions, arithmetic, casts, moves, lookups, reductions
