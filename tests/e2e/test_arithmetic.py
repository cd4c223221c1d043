"""Einsum, ranking and the element-wise functions in their corners, against NumPy and ONNX's own
reference, which cover types and values that ONNX Runtime does not."""

import numpy as np
import pytest
from graph_writer import GraphWriter, verified_paths
from onnx.reference import ReferenceEvaluator
from small_models import write_tensors


def write_node(folder, op, inputs, expected=None, opset=26, **attributes):
    """A case of one node with open sizes. Without `expected`, the reference computes one output."""
    g = GraphWriter(opset)
    names = [g.input(f"x{i}", [None] * x.ndim, x.dtype) for i, x in enumerate(inputs)]
    folder.mkdir()
    outputs = g.node(op, names, len(expected or [None]), **attributes)
    model = g.save_model(folder / "model.onnx", outputs)
    if expected is None:
        with np.errstate(all="ignore"):
            feed = dict(zip(names, inputs, strict=True))
            expected = ReferenceEvaluator(str(model)).run(None, feed)
    files = {f"input_{i}.pb": x for i, x in enumerate(inputs)}
    files |= {f"output_{i}.pb": np.asarray(y) for i, y in enumerate(expected)}
    write_tensors(folder / "test_data_set_0", files)
    return folder


def verify(gearshift, cases):
    """Empty inputs get no gear from the data."""
    assert verified_paths(gearshift, *cases) == {"dynamic"}
    assert "gear" in verified_paths(gearshift, *cases, flags=["--gears-from-data"])


def random_einsum(rng):
    sizes = dict(zip("aBcdE", rng.choice([0, 1, 2, 3, 3, 4, 4, 7, 7, 18], 5), strict=True))
    batch = rng.integers(1, 4, rng.integers(3))
    dtype = rng.choice([np.float32, np.float32, np.float32, np.float64, np.int64])
    terms, inputs = [], []
    for _ in range(rng.choice([1, 2, 2, 2, 2, 3])):
        term = list(rng.choice(list(sizes), rng.integers(4), replace=rng.random() < 0.3))
        shape = [sizes[letter] for letter in term]
        if len(batch) > 0:
            place = rng.integers(len(term) + 1)
            term.insert(place, "...")
            shape[place:place] = [rng.choice([size, 1]) for size in batch[rng.integers(2) :]]
        terms.append("".join(term))
        inputs.append(np.asarray(rng.integers(-4, 5, shape), dtype))
    equation = ",".join(terms)
    if rng.random() < 0.8:
        kept = [letter for letter in sizes if letter in equation and rng.random() < 0.6]
        equation += " -> " + "".join(rng.permutation([*kept, "..."]))
    return equation, inputs


def test_random_einsums(gearshift, tmp_path):
    cases = []
    for seed in range(300):
        equation, inputs = random_einsum(np.random.default_rng(seed))
        expected = [np.einsum(equation, *inputs)]
        cases.append(
            write_node(tmp_path / str(seed), "Einsum", inputs, expected, equation=equation)
        )
    verify(gearshift, cases)


FUNCTIONS = [
    *("Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh", "Sign", "Round"),
    *("Elu", "Selu", "Celu", "LeakyRelu", "ThresholdedRelu", "HardSigmoid", "HardSwish"),
    *("Softsign", "Shrink", "IsInf"),
]
# The reference overflows in these.
STABLE_FORMS = {
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Swish": lambda x: x * np.exp(-np.logaddexp(-x, 0)),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_over_their_whole_range(gearshift, tmp_path, dtype):
    sizes = [*np.geomspace(1e-2, 1e30, 300), *np.arange(0, 25, 0.25), 8388607.5, np.inf, np.nan]
    x = np.array([sizes, np.negative(sizes)], dtype)
    cases = [write_node(tmp_path / op, op, [x]) for op in FUNCTIONS]
    with np.errstate(all="ignore"):
        cases += [write_node(tmp_path / op, op, [x], [f(x)]) for op, f in STABLE_FORMS.items()]

    result = gearshift.json("model", "verify", *cases, "--atol", 1e-30, status=None)

    assert [case for case in result["cases"] if case["status"] != "passed"] == []


def test_corners(gearshift, tmp_path):
    nan, inf = np.nan, np.inf
    row = np.array([1, nan, -0.0, inf, 0, nan, -inf], np.float32)
    ascending, descending = np.array([6, 2, 4, 0, 3, 1, 5]), np.array([1, 5, 3, 0, 2, 4, 6])
    wide = np.array([2**62, 2**62 + 1, -(2**63), -1])
    rows = np.array([[-inf, -inf], [inf, inf], [1e30, 1e30], [nan, 0], [-inf, 2]], np.float32)
    sums = np.array([[-inf], [inf], [1e30], [nan], [2]], np.float32)
    bits, counts = np.full(4, 129, np.uint8), np.array([1, 7, 8, 200], np.uint8)
    nodes = [
        ("TopK", [row, np.array([7])], [row[descending], descending], {}),
        ("TopK", [row, np.array([7])], [row[ascending], ascending], {"largest": 0}),
        ("TopK", [wide, np.array([3])], [wide[[1, 0, 3]], [1, 0, 3]], {}),
        ("ArgMax", [row], [[1]], {}),
        ("ArgMin", [row], [[5]], {"select_last_index": 1}),
        ("ReduceLogSumExp", [rows], [sums], {"opset": 13, "axes": [1]}),
        ("BitShift", [bits, counts], [np.uint8([2, 128, 0, 0])], {"direction": "LEFT"}),
        ("BitShift", [bits, counts], [np.uint8([64, 1, 0, 0])], {"direction": "RIGHT"}),
        ("Det", [np.zeros((2, 0, 0))], [np.ones(2)], {}),
        ("Det", [np.array([[0.0, 1], [0, 2]])], [0.0], {}),
        ("Hardmax", [np.eye(2)[None]], [[[[1.0, 0], [0, 0]]]], {"opset": 11}),
        ("Add", [np.eye(2), np.arange(2.0)], [[[1.0, 1], [0, 2]]], {"opset": 6, "broadcast": 1}),
    ]
    cases = [
        write_node(tmp_path / f"{op}_{i}", op, inputs, expected, **attributes)
        for i, (op, inputs, expected, attributes) in enumerate(nodes)
    ]
    verify(gearshift, cases)


def test_bad_nodes_are_refused(gearshift, tmp_path):
    x = np.ones((2, 3), np.float32)
    nodes = {
        "cannot take 4 elements": ("TopK", [x, np.array([4])], {}),
        "cannot take -1 elements": ("TopK", [x, np.array([-1])], {}),
        "has no element to choose": ("ArgMax", [x[:0]], {}),
        "axis 2 is outside rank 2": ("CumSum", [x, np.array(2)], {}),
        "square matrices": ("Det", [x], {}),
        "not LEFT or RIGHT": ("BitShift", [np.uint8([1])] * 2, {"direction": "UP"}),
        "broadcasting from axis 0": ("Add", [x, x[:, 0]], {"opset": 6, "axis": 0, "broadcast": 1}),
        "the equation has 2 terms": ("Einsum", [x], {"equation": "ij,jk"}),
        "names 3 axes": ("Einsum", [x], {"equation": "ijk"}),
        "expected a letter at '..j'": ("Einsum", [x], {"equation": "i..j"}),
        "k is repeated, or is in no input": ("Einsum", [x], {"equation": "ij->k"}),
        "a diagonal needs": ("Einsum", [x], {"equation": "ii"}),
        "do not broadcast": ("Einsum", [x, x], {"equation": "ij,jk"}),
    }
    cases = [
        write_node(tmp_path / str(i), op, inputs, [x], **attributes)
        for i, (op, inputs, attributes) in enumerate(nodes.values())
    ]

    result = gearshift.json("model", "verify", *cases, status=1)

    for cause, case in zip(nodes, result["cases"], strict=True):
        assert cause in case["reason"]
