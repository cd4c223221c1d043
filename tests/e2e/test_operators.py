"""Random nodes against ONNX Runtime, through shape functions, kernels and the executor.

A recipe draws what a model fixes (ranks, attributes) from `fixed` and the rest from `varied`, so
that one model can be run on several shapes and on several lists of sizes, axes and steps.
"""

import numpy as np
import onnx
import onnxruntime
import pytest
from graph_writer import GraphWriter, verified_paths
from onnx import helper, numpy_helper
from small_models import write_tensors

OPSET = 21
MODELS = 12
DATA_SETS = 4


def ints(values):
    return np.array(values, np.int64)


def floats(varied, shape):
    return np.array(varied.standard_normal(shape), np.float32)


def some_data(fixed, varied, smallest=0):
    """Now and then it is empty, if `smallest` allows."""
    rank = fixed.integers(1, 5)
    return floats(varied, np.maximum(varied.choice([0, 1, 1, 2, 3, 3, 5, 19], rank), smallest))


def some_axes(fixed, varied, rank):
    axes = varied.permutation(rank)[: fixed.integers(1, rank + 1)]
    return ints(axes - rank * varied.integers(2, size=len(axes)))


def shrunk(fixed, varied, shape):
    return [size if varied.random() < 0.6 else 1 for size in shape[fixed.integers(len(shape)) :]]


def broadcast(fixed, varied):
    x = some_data(fixed, varied)
    return [floats(varied, shrunk(fixed, varied, x.shape)) for _ in range(2)], {}


def where(fixed, varied):
    x = some_data(fixed, varied)
    condition = floats(varied, shrunk(fixed, varied, x.shape)) > 0
    return [condition, floats(varied, shrunk(fixed, varied, x.shape)), x], {}


def reduce(fixed, varied):
    x = some_data(fixed, varied, smallest=1)
    return [x, some_axes(fixed, varied, x.ndim)], {"keepdims": int(fixed.integers(2))}


def slice_(fixed, varied):
    x = some_data(fixed, varied, smallest=1)
    axes = some_axes(fixed, varied, x.ndim)
    starts, ends = varied.integers(-7, 8, (2, len(axes)))
    return [x, starts, ends, axes, varied.choice([1, 1, 2, -1, -3], len(axes))], {}


def reshape(fixed, varied):
    x = some_data(fixed, varied, smallest=1)
    shape = [*varied.permutation(x.shape), 1]
    shape = [0 if x.shape[i : i + 1] == (size,) else size for i, size in enumerate(shape)]
    shape[varied.integers(len(shape))] = -1
    return [x, ints(shape)], {}


def unsqueeze(fixed, varied):
    x = some_data(fixed, varied)
    return [x, varied.permutation(x.ndim + 2)[:2]], {}


def expand(fixed, varied):
    shape = some_data(fixed, varied, smallest=1).shape
    return [floats(varied, shrunk(fixed, varied, shape)), ints(shrunk(fixed, varied, shape))], {}


def transpose(fixed, varied):
    x = some_data(fixed, varied)
    return [x], {"perm": fixed.permutation(x.ndim).tolist()}


def concat(fixed, varied):
    x = some_data(fixed, varied)
    axis = int(fixed.integers(-x.ndim, x.ndim))
    return np.split(x, np.sort(varied.integers(6, size=2)), axis), {"axis": axis}


def gather(fixed, varied):
    x = some_data(fixed, varied, smallest=1)
    axis = int(fixed.integers(-x.ndim, x.ndim))
    shape = varied.integers(4, size=fixed.integers(3))
    return [x, ints(varied.integers(-x.shape[axis], x.shape[axis], shape))], {"axis": axis}


def range_(_, varied):
    return [*map(ints, varied.integers(-9, 9, 2)), ints(varied.choice([1, 2, -1, -4]))], {}


def constant_of_shape(fixed, varied):
    return [ints(some_data(fixed, varied).shape)], {"value": numpy_helper.from_array(ints([7]))}


def along_axis(fixed, varied):
    """Rounded, so that there are ties."""
    x = np.round(some_data(fixed, varied, smallest=1) * 2)
    dtype = fixed.choice([np.float32, np.float64, np.int32])
    return x.astype(dtype), int(fixed.integers(-x.ndim, x.ndim))


def flags(fixed, *names):
    return {name: int(fixed.integers(2)) for name in names}


def arg_extreme(fixed, varied):
    x, axis = along_axis(fixed, varied)
    return [x], {"axis": axis, **flags(fixed, "keepdims", "select_last_index")}


def top_k(fixed, varied):
    x, axis = along_axis(fixed, varied)
    return [x, varied.integers(x.shape[axis] + 1, size=1)], {
        "axis": axis,
        **flags(fixed, "largest"),
    }


def cum_sum(fixed, varied):
    x, _ = along_axis(fixed, varied)
    return [x, ints(varied.integers(-x.ndim, x.ndim))], flags(fixed, "exclusive", "reverse")


def det(fixed, varied):
    size = varied.integers(1, 7)
    return [floats(varied, [*varied.integers(1, 4, fixed.integers(3)), size, size])], {}


RECIPES = {
    **dict.fromkeys(["Sub", "Div", "Max", "Less"], broadcast),
    **dict.fromkeys(["ReduceSum", "ReduceMean", "ReduceL2", "ReduceMin"], reduce),
    **dict.fromkeys(["ReduceProd", "ReduceL1", "ReduceSumSquare", "ReduceLogSumExp"], reduce),
    **dict.fromkeys(["ArgMax", "ArgMin"], arg_extreme),
    "TopK": top_k,
    "CumSum": cum_sum,
    "Det": det,
    "Where": where,
    "Slice": slice_,
    "Reshape": reshape,
    "Unsqueeze": unsqueeze,
    "Expand": expand,
    "Transpose": transpose,
    "Concat": concat,
    "Gather": gather,
    "Range": range_,
    "ConstantOfShape": constant_of_shape,
}


def write_random_case(folder, op, seed, constant_integers):
    """With `constant_integers`, they are weights and there is one data set."""
    draws = [
        RECIPES[op](np.random.default_rng(seed), np.random.default_rng([seed, number + 1]))
        for number in range(1 if constant_integers else DATA_SETS)
    ]
    examples, attributes = draws[0]
    names = [f"x{i}" for i in range(len(examples))]
    ports, weights = [], []
    for name, example in zip(names, examples, strict=True):
        is_integer = example.dtype == np.int64
        if is_integer and constant_integers:
            weights.append(numpy_helper.from_array(example, name))
            continue
        sizes = example.shape if is_integer and op != "Gather" else [None] * example.ndim
        element = helper.np_dtype_to_tensor_dtype(example.dtype)
        ports.append(helper.make_tensor_value_info(name, element, sizes))
    node = helper.make_node(op, names, ["values", "y"] if op == "TopK" else ["y"], **attributes)
    graph = helper.make_graph([node], op, ports, [onnx.ValueInfoProto(name="y")], weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", OPSET)])

    session = onnxruntime.InferenceSession(model.SerializeToString())
    for number, (inputs, _) in enumerate(draws):
        feed = {port.name: inputs[names.index(port.name)] for port in ports}
        (expected,) = session.run(None, feed)
        files = {f"input_{i}.pb": value for i, value in enumerate(feed.values())}
        write_tensors(folder / f"test_data_set_{number}", {**files, "output_0.pb": expected})
    element = helper.np_dtype_to_tensor_dtype(expected.dtype)
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("y", element, [None] * expected.ndim)
    )
    onnx.save(model, folder / "model.onnx")
    return folder


@pytest.mark.parametrize("op", RECIPES)
def test_random_nodes_match_onnxruntime(gearshift, tmp_path, op):
    cases = [
        write_random_case(tmp_path / f"case_{seed}", op, seed, constant_integers=seed % 2 == 0)
        for seed in range(MODELS)
    ]

    result = gearshift.json("model", "verify", *cases, "--atol", "1e-4", status=None)

    assert [case["reason"] for case in result["cases"] if case["status"] != "passed"] == []
    assert result["passed"] == MODELS


def test_decimal_ranges_have_the_length_of_onnx_runtimes(gearshift, tmp_path):
    g = GraphWriter()
    step = g.input("step", [])
    bounds = [(start / 10, limit / 10) for start in range(-4, 8) for limit in range(-3, 13, 2)]
    outputs = [g.Range(start, limit, each) for start, limit in bounds for each in (step, 0.1)]
    feeds = [{"step": np.array(each, np.float32)} for each in (0.1, 0.2, 0.3, -0.1, 0.05)]
    verified_paths(gearshift, g.save_case(tmp_path / "case", outputs, feeds))
