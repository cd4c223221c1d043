"""Products of float64 and integers, Resize of integers, and the types that opset 28 adds."""

import numpy as np
from graph_writer import verify_on_both_paths
from instruction_sets import on_each_vector
from one_node import NodeCase


@on_each_vector
def test_products_are_exact_and_wrap_around(gearshift, tmp_path, monkeypatch, instruction_set):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = NodeCase()
    pairs = [([9, 300], [300, 70]), ([2, 1, 3, 5], [4, 5, 33]), ([7], [2, 7, 3]), ([250, 4], [4])]
    pairs += [([3, 0], [0, 2])]
    expected = {}
    for dtype in np.float64, np.int32, np.uint32, np.int64, np.uint64:

        def some(*shape, dtype=dtype):
            """Whole numbers whose sums float32 would round, and float64 does not."""
            limit = 2**20 if dtype == np.float64 else 2**62
            return g.rng.integers(-limit, limit, shape).astype(dtype)

        for a, b in ((some(*a), some(*b)) for a, b in pairs):
            expected[g.MatMul(g.fed(a), g.either(b))] = a @ b
        a, b, c = some(140, 8), some(35, 140), some(8, 1)
        expected[g.Gemm(g.fed(a), b, c, transA=1, transB=1)] = a.T @ b.T + c
    a, b, c = (np.float64(g.codes(np.int16, *shape)) for shape in ([3, 4], [4, 5], [5]))
    expected[g.Gemm(g.fed(a), b, c, alpha=0.5, beta=-2.0)] = a @ b / 2 - 2 * c

    exactly = ("--rtol", 0, "--threads", 3)
    verify_on_both_paths(gearshift, g.expecting(tmp_path, expected), flags=exactly)


def test_softmax_of_float64_keeps_its_digits(gearshift, tmp_path):
    g = NodeCase()
    x = g.fed(g.rng.normal(size=[3, 9, 4]) * 30)
    outputs = [g.Softmax(x, axis=1), g.LogSoftmax(x)]
    case = g.like_onnx_runtime(tmp_path / "case", outputs)
    gearshift("model", "verify", case, "--rtol", 1e-12, "--atol", 1e-14)


def test_resized_integers_are_the_nearest_within_their_range(gearshift, tmp_path):
    g = NodeCase()
    scales = np.float32([1, 2])
    expected = {}
    for dtype in np.uint8, np.int8, np.int16, np.int32:
        x = np.array([[0, 7, 100, 100]], dtype)
        expected[g.Resize(g.fed(x), "", scales, mode="linear")] = np.array(
            [[0, 2, 5, 30, 77, 100, 100, 100]], dtype
        )
    # The cubic filter overshoots an edge on both sides.
    edge = g.fed(np.uint8([[0, 0, 255, 255]]))
    expected[g.Resize(edge, "", scales, mode="cubic")] = np.uint8([[0, 0, 0, 58, 197, *[255] * 3]])
    verify_on_both_paths(gearshift, g.expecting(tmp_path, expected))


def test_what_opset_28_adds(gearshift, tmp_path):
    g = NodeCase(opset=28)
    values = np.float32([-7.5, -3, -0.0, 0, 2, 3, 5.25, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        rests = np.mod(values[:, None], values)
        modulus = g.Mod(g.fed(values[:, None]), values)
        expected = {modulus: rests, g.Reciprocal(modulus): 1 / rests}
    for dtype in np.int8, np.int64:
        x, counts = g.codes(dtype, 9, 1), dtype([-1, 0, 3, 7, 8, 63, 64, 100])
        expected[g.BitShift(g.fed(x), counts, direction="RIGHT")] = x >> counts
        expected[g.BitShift(g.fed(x), counts, direction="LEFT")] = x << counts
    for alpha, dtype in (1.0, np.float32), (1.7, np.float32), (1.0, np.float64):
        gate, other = dtype(g.random(2, 3, 21))
        y = g.SwiGLU(g.fed(gate), g.fed(other), alpha=alpha)
        expected[y] = gate / (1 + np.exp(-alpha * gate)) * other
    verify_on_both_paths(gearshift, g.expecting(tmp_path, expected))


@on_each_vector
def test_quotients_rests_and_comparisons_are_exact(
    gearshift, tmp_path, monkeypatch, instruction_set
):
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", instruction_set)
    g = NodeCase()
    expected = {}

    whole = np.int32(
        [-(2**31), -1, 1, 2**31 - 1, *(g.rng.integers(1, 2**31, 66) >> np.arange(66) % 20)]
    )
    whole = whole[whole != 0]
    a, b = np.int64(whole[:, None]), np.int64(whole)
    expected[g.Div(g.fed(whole[:, None]), whole)] = ((a - np.fmod(a, b)) // b).astype(np.int32)
    expected[g.Mul(g.fed(whole[:, None]), whole)] = (a * b).astype(np.int32)

    reals = np.float32([*(g.rng.normal(size=66) * 3.0 ** g.rng.integers(-20, 20, 66)), 0, np.inf])
    with np.errstate(all="ignore"):
        expected[g.Mod(g.fed(reals[:, None]), reals, fmod=1)] = np.fmod(reals[:, None], reals)

    for x in b << 31, np.float64([*reals, np.nan]):
        expected[g.Equal(g.fed(x[:, None]), x)] = x[:, None] == x
        expected[g.Less(g.fed(x[:, None]), x)] = x[:, None] < x
        expected[g.GreaterOrEqual(g.fed(x[:, None]), x)] = x[:, None] >= x
    expected[g.Abs(g.fed(b))], expected[g.Sign(g.fed(b))] = np.abs(b), np.sign(b)
    gearshift("model", "verify", g.expecting(tmp_path, expected), "--rtol", 0, "--atol", 0)
