"""Ranks that only a run can tell agree with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from graph_writer import verified_paths, verify_on_both_paths
from kernel_plugins import X, build_kernel, node, save_case
from text_models import (
    floats,
    inspected,
    ints,
    load_refusal,
    operators_of,
    parse,
    run_refusal,
    verify_every_way,
    write_case,
    write_cases,
)

NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"
SQUEEZE_IF_SINGLE = """
    length = Shape <start = 1, end = 2> (x)
    single = Equal(length, one)
    squeezed = If(single) <
        then_branch = drop () => (float[] a) { a = Squeeze(x, one) },
        else_branch = keep () => (float[] b) { b = Identity(x) }>"""


def layers_after_squeeze():
    model = parse(
        """(float[batch, n, 4] x) => (float[] y) {
            squeezed = Squeeze(x)
            product = MatMul(squeezed, w)
            biased = Add(product, bias)
            active = Relu(biased)
            normal = LayerNormalization(active, bias)
            y = Add(normal, squeezed)
        }""",
        w=floats(4, 4),
        bias=floats(4),
    )
    sizes = ((1, 1), (1, 3), (2, 3), (3, 1), (0, 1), (1, 1))
    return model, [{"x": floats(*size, 4)} for size in sizes]


def squeezes_in_a_row():
    model = parse(
        """(float[a, b, c] x) => (float[] y) {
        first = Squeeze(x)
        sums = ReduceSum(first, last)
        y = Squeeze(sums)
    }""",
        last=ints([-1]),
    )
    return model, [{"x": floats(*shape)} for shape in ((1, 2, 3), (4, 1, 1), (2, 3, 4))]


def rank_is_known_again():
    """torch's LSTM and Conv add a batch axis to an input that lacks one."""
    model = parse(
        f"""(float[batch, length, 4] x) => (float[] y) {{ {SQUEEZE_IF_SINGLE}
            sizes = Shape(squeezed)
            rank = Size(sizes)
            unbatched = Less(rank, three)
            batched = If(unbatched) <
                then_branch = add () => (float[] c) {{ c = Unsqueeze(squeezed, one) }},
                else_branch = same () => (float[] d) {{ d = Identity(squeezed) }}>
            turned = Transpose <perm = [0, 2, 1]> (batched)
            convolved = Conv(turned, w)
            y = Relu(convolved)
        }}""",
        one=ints([1]),
        three=ints(3),
        w=floats(5, 4, 1),
    )
    return model, [{"x": floats(2, length, 4)} for length in (1, 3, 1)]


def branch_chosen_by_data():
    """Not even a gear knows the rank. The weights are of 16 bits."""
    model = parse(
        """(float16[n, 4] x, bool add) => (float16[] y) {
            either = If(add) <
                then_branch = more () => (float16[] a) { a = Unsqueeze(x, zero) },
                else_branch = same () => (float16[] b) { b = Identity(x) }>
            product = MatMul(either, w)
            y = Relu(product)
        }""",
        zero=ints([0]),
        w=np.eye(4, 3, dtype=np.float16),
    )
    x = floats(2, 4).astype(np.float16)
    return model, [{"x": x, "add": np.array(add)} for add in (True, False, True)]


def lists_of_unknown_length():
    model = parse(
        """(float[2, 1, 6] x, int64[n] shape, int64[m] axes)
        => (float[] r, float[] u, float[] s, float[] c, float[] e) {
        reshaped = Reshape(x, shape)
        r = Softmax(reshaped)
        u = Unsqueeze(reshaped, axes)
        s = ReduceSum <keepdims = 0> (x, axes)
        c = ConstantOfShape(shape)
        e = Expand(half, shape)
    }""",
        half=np.array(0.5, np.float32),
    )
    lists = (([12], [0]), ([3, 4], [0, 2]), ([2, 2, 3], [1]), ([4, 3], []))
    return model, [{"x": floats(2, 1, 6), "shape": ints(s), "axes": ints(a)} for s, a in lists]


def squeeze_by_a_list():
    model = parse("(float[1, n, 1] x, int64[m] axes) => (float[] y) { y = Squeeze(x, axes) }")
    return model, [{"x": floats(1, 3, 1), "axes": ints(axes)} for axes in ([2], [0, 2], [])]


def gather_by_indices_of_unknown_depth():
    model = parse("(float[3, 4, 2] x, int64[2, depth] at) => (float[] y) { y = GatherND(x, at) }")
    return model, [{"x": floats(3, 4, 2), "at": np.ones((2, n), np.int64)} for n in (1, 3, 2)]


def inputs_without_shapes():
    model = parse("""(float[] a, float[] b, bool[] c) => (float[] y, int64[] sizes) {
        y = Where(c, a, b)
        sizes = Shape(y)
    }""")
    shapes = (((3,), (2, 3), (1,)), ((2, 1, 3), (3,), (4, 1)), ((1,) * 8, (2,), (2,)))
    return model, [{"a": floats(*a), "b": floats(*b), "c": floats(*c) > 0} for a, b, c in shapes]


def many_inputs_without_shapes():
    model = parse("""(float[] x, float[] scale, float[] bias, float[] mean, float[] variance)
        => (float[] y) { y = BatchNormalization(x, scale, bias, mean, variance) }""")
    rows = dict.fromkeys(("scale", "bias", "mean", "variance"), floats(3) + 2)
    return model, [{"x": floats(*shape), **rows} for shape in ((2, 3, 4), (1, 3, 2, 2))]


def loop_that_adds_axes():
    model = parse(
        """(float[n] x, int64 count) => (float[] y, float[] sums) {
        grown, sums = Loop(count, , x) <body = step (int64 i, bool go, float[] before)
            => (bool again, float[] after, float[] sum) {
            again = Identity(go)
            lifted = Unsqueeze(before, zero)
            after = Concat <axis = 0> (lifted, lifted)
            sum = ReduceSum <keepdims = 0> (after)
        }>
        y = Tanh(grown)
    }""",
        zero=ints([0]),
    )
    return model, [{"x": floats(3), "count": ints(count)} for count in (1, 4, 2)]


CASES = (
    layers_after_squeeze,
    squeezes_in_a_row,
    rank_is_known_again,
    branch_chosen_by_data,
    lists_of_unknown_length,
    squeeze_by_a_list,
    gather_by_indices_of_unknown_depth,
    inputs_without_shapes,
    many_inputs_without_shapes,
    loop_that_adds_axes,
)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("ranks"), CASES)


def test_the_cases_agree(gearshift, cases, tmp_path):
    verify_every_way(gearshift, cases, tmp_path / "cache")


def test_the_cases_agree_beside_a_second_backend(gearshift, cases, on_toy):
    verified_paths(gearshift, *cases, flags=on_toy)


def test_onnxs_own_cases_pass_without_their_shapes(gearshift, tmp_path):
    """So each kind of operator meets ranks that it was not told at load."""
    chosen = {*sorted(NODE_CASES.iterdir())[::5], *NODE_CASES.glob("test_scan*")}
    result = gearshift.json("model", "verify", *chosen, status=None)
    stripped = []
    for case in (Path(case["case"]) for case in result["cases"] if case["status"] == "passed"):
        model = onnx.load(case / "model.onnx")
        for port in (*model.graph.input, *model.graph.output):
            if port.type.HasField("tensor_type"):
                port.type.tensor_type.ClearField("shape")
        stripped.append(tmp_path / case.name)
        stripped[-1].mkdir()
        onnx.save(model, stripped[-1] / "model.onnx")
        (stripped[-1] / "test_data_set_0").symlink_to(case / "test_data_set_0")
    assert len(stripped) > 250
    verified_paths(gearshift, *stripped)


def test_a_gear_fixes_the_ranks(gearshift):
    report = inspected(gearshift, layers_after_squeeze()[0], "--gear", "batch=1,n=3")
    assert report["outputs"][0]["shape"] is None
    assert report["graphs"]["gear"]["entries"][0]["outputs"] == [[3, 4]]
    assert operators_of(report, "gear").keys() == {"Reshape", "Linear", "LayerNormalization", "Add"}
    assert operators_of(report)["ByRank"] == 1


def test_an_operator_that_takes_one_rank_gives_a_known_one(gearshift):
    report = inspected(gearshift, rank_is_known_again()[0])
    assert report["outputs"][0]["shape"] == [-1, 5, -1]


def test_gears_give_an_input_its_rank(gearshift, tmp_path):
    model = parse("(float[] x) => (float[] y) { y = Neg(x) }")
    feeds = [{"x": floats(*shape)} for shape in ((6,), (2, 3), (3, 2), ())]
    case = write_case(tmp_path / "case", model, feeds)

    def gears(*flags):
        result = gearshift.json("model", "verify", case, *flags)
        return [run["gear"] for run in result["cases"][0]["data_sets"]]

    assert gears("--gear", "x[0]=2,x[1]=3", "--gear", "x[0]=6") == [1, 0, None, None]
    assert gears("--gears-from-data") == [0, 1, 2, None]
    numeric = ("--option", "ge.inputShape=x:-1,2", "--option", "ge.dynamicDims=3;4")
    assert gears(*numeric) == [None, None, 0, None]
    gap = gearshift.refusal("model", "inspect", case / "model.onnx", "--gear", "x[0]=2,x[2]=3")
    assert "x[2] needs a size for each axis before it" in gap


def test_what_fits_no_rank_is_refused_at_load(gearshift):
    model = parse("(float[] x, int64[] n) => (float[] y) { y = Add(x, n) }")
    assert "(Add): no rank of its inputs fits: input 1 is int64" in load_refusal(gearshift, model)
    model = parse("(float[] x) => (float[] y) { y = Novelty(x) }")
    assert "Novelty: no plugin defines this operator" in load_refusal(gearshift, model)


def test_a_rank_that_does_not_fit_fails_only_its_run(gearshift, tmp_path):
    model = parse("(float[] x) => (float[] y) { y = Transpose <perm = [1, 0]> (x) }")
    assert "2 axes does not fit shape [?]" in run_refusal(gearshift, model, {"x": floats(3)})
    model = parse("(float[1] x, int64[n] shape) => (float[] y) { y = Reshape(x, shape) }")
    too_long = {"x": floats(1), "shape": ints([1] * 9)}
    assert "at most 8 axes" in run_refusal(gearshift, model, too_long)


def test_a_plugins_operator_meets_only_known_ranks(gearshift, tmp_path):
    """It is written in C, and copies its input's shape without a look at the rank."""
    (tmp_path / "plugins").mkdir()
    build_kernel(tmp_path / "plugins/shift.so", shift=2)
    nodes = [node("Squeeze", ["x"], "row"), node("org.small.Shift", ["row"], "y")]
    case = save_case(tmp_path / "case", nodes, X[0] + 2)
    verify_on_both_paths(gearshift, case, flags=("--plugin-path", "plugins"))
