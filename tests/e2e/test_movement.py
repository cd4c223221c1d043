"""The operators that move data agree with ONNX Runtime on seeded random nodes."""

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths
from small_models import write_tensors


class Draw:
    """What a model fixes comes from `node`, which repeats for each request. The rest is fresh."""

    def __init__(self, seed, request):
        self.node = np.random.default_rng(seed)
        self.rng = np.random.default_rng([seed, request])

    def pick(self, *choices):
        return choices[self.node.integers(len(choices))]

    def rank(self, low=1, high=4):
        return int(self.node.integers(low, high + 1))

    def axis(self, rank):
        return int(self.node.integers(-rank, rank))

    def shape(self, rank, smallest=0):
        sizes = self.rng.choice([smallest, 1, 2, 3, 5], rank, p=[0.06, 0.2, 0.3, 0.24, 0.2])
        return [int(size) for size in sizes]

    def ints(self, low, high, shape=None):
        return np.asarray(self.rng.integers(low, high, shape), np.int64)

    def data(self, shape, *types):
        dtype = self.pick(*(types or (np.float32, np.float64, np.int32, np.int64, np.uint8)))
        return self.ints(-3, 4, shape).astype(dtype)


def tile(d):
    rank = d.rank(1, 6)
    return "Tile", [d.data(d.shape(rank)), np.minimum(d.shape(rank), 3)], {}


def pad(d):
    rank, mode = d.rank(), d.pick("constant", "reflect", "edge", "wrap")
    x = d.data([size + 2 for size in d.shape(rank)])
    axes = d.node.permutation(rank)[: d.rank(1, rank)]
    sizes = np.array(x.shape)[axes]
    crop = d.ints(0, 2, len(axes))
    before = np.where(crop, -1, d.ints(0, sizes))
    pads = np.concatenate([before, d.ints(0, sizes - crop)])
    return "Pad", [x, pads, np.asarray(7, x.dtype), axes - d.pick(0, rank)], {"mode": mode}


def center_crop_pad(d):
    rank = d.rank()
    axes = d.node.permutation(rank)[: d.rank(1, rank)] - d.pick(0, rank)
    x = d.data(d.shape(rank, 1), np.float32)
    return "CenterCropPad", [x, d.ints(1, 8, len(axes))], {"axes": axes.tolist()}


def trilu(d):
    x = d.data(d.shape(d.rank(2)), np.float32, np.int64, bool)
    return "Trilu", [x, d.ints(-6, 7)], {"upper": d.pick(0, 1)}


def scatter_elements(d):
    rank, reduction = d.rank(), d.pick("none", "add", "mul", "max", "min")
    axis, x = d.axis(rank), d.data(d.shape(rank, 1))
    shape = d.ints(1, np.array(x.shape) + 1)
    shape[axis] = d.ints(0, 7)
    indices = d.ints(-x.shape[axis], x.shape[axis], shape).astype(d.pick(np.int32, np.int64))
    attributes = {"axis": axis, "reduction": reduction}
    return "ScatterElements", [x, indices, d.data(shape, x.dtype)], attributes


def scatter_nd(d):
    rank, reduction = d.rank(), d.pick("none", "add", "mul", "max", "min")
    depth, x = d.rank(1, rank), d.data(d.shape(rank, 1))
    tuples, sizes = d.shape(d.rank(0, 2)), np.array(x.shape[:depth])
    updates = d.data([*tuples, *x.shape[depth:]], x.dtype)
    indices = d.ints(-sizes, sizes, [*tuples, depth])
    return "ScatterND", [x, indices, updates], {"reduction": reduction}


def tensor_scatter(d):
    rank, mode = d.rank(2), d.pick("linear", "circular")
    axis, cache = d.rank(1, rank - 1), d.data(d.shape(rank, 1), np.float32, np.float16)
    shape, room = list(cache.shape), cache.shape[axis]
    shape[axis] = d.ints(1, room + 1)
    starts = d.ints(0, 20 if mode == "circular" else room - shape[axis] + 1, shape[0])
    return (
        "TensorScatter",
        [cache, d.data(shape, cache.dtype), starts],
        {"axis": axis, "mode": mode},
    )


def one_hot(d):
    rank, dtype = d.rank(1, 3), d.pick(np.int64, np.float32)
    inputs = [d.ints(-7, 7, d.shape(rank, 1)), d.ints(1, 6), np.array([2, 5])]
    return "OneHot", [each.astype(dtype) for each in inputs], {"axis": d.axis(rank + 1)}


def non_zero(d):
    x = d.data(d.shape(d.rank(0)), np.float32, np.int64, bool)
    if x.dtype == np.float32:
        x = d.rng.choice(np.float32([0, -0.0, np.nan, 1e-40, -2]), x.shape)
    return "NonZero", [np.asarray(x)], {}


def compress(d):
    rank = d.rank()
    attributes = d.pick({}, {"axis": d.axis(rank)})
    return "Compress", [d.data(d.shape(rank)), d.ints(0, 2, d.ints(0, 9)).astype(bool)], attributes


def unique(d):
    rank = d.rank(1, 3)
    attributes = {"sorted": d.pick(0, 1)} | d.pick({}, {"axis": d.axis(rank)})
    x = d.data(d.shape(rank, 1), np.float32, np.float64, np.int8, np.int64)
    return "Unique", [x // 3], attributes


def depth_to_space(d):
    block, (n, c, h, w) = d.rank(1, 3), d.shape(4, 1)
    x = d.data([n, c * block * block, h, w], np.float32, np.float64)
    return "DepthToSpace", [x], {"blocksize": block, "mode": d.pick("DCR", "CRD")}


def space_to_depth(d):
    block, (n, c, h, w) = d.rank(1, 3), d.shape(4, 1)
    return "SpaceToDepth", [d.data([n, c, h * block, w * block], np.float32)], {"blocksize": block}


def reverse_sequence(d):
    time, x = d.pick(0, 1), d.data(d.shape(d.rank(2), 1))
    lengths = d.ints(1, x.shape[time] + 1, x.shape[1 - time])
    return "ReverseSequence", [x, lengths], {"time_axis": time, "batch_axis": 1 - time}


def eye_like(d):
    return "EyeLike", [d.data(d.shape(2), np.float32)], {"k": d.axis(6), "dtype": d.pick(1, 7, 11)}


def dropout(d):
    training = d.pick(False, True)
    ratio = np.asarray(0 if training else 0.5, np.float32)
    return "Dropout", [d.data(d.shape(d.rank(0)), np.float32), ratio, np.asarray(training)], {}


NODES = [
    *(tile, pad, trilu, scatter_elements, scatter_nd, tensor_scatter, one_hot, non_zero, compress),
    *(unique, depth_to_space, space_to_depth, reverse_sequence, eye_like, dropout, center_crop_pad),
]
OUTPUT_COUNTS = {"Unique": 4, "Dropout": 2}


def open_inputs(g, arrays):
    return [g.input(f"x{i}", [None] * x.ndim, x.dtype) for i, x in enumerate(arrays)]


def random_case(folder, make, seed):
    """A third of the cases hold their lists as weights, and so have one request."""
    draws = [make(Draw(seed, request)) for request in range(3 if seed % 3 else 1)]
    op, arrays, attributes = draws[0]
    g = GraphWriter(opset=24)
    names = open_inputs(g, arrays if seed % 3 else arrays[:1])
    outputs = g.node(op, [*names, *arrays[len(names) :]], OUTPUT_COUNTS.get(op, 1), **attributes)
    feeds = [dict(zip(names, draw[1], strict=False)) for draw in draws]
    return g.save_case(folder / f"{op}_{seed}", outputs, feeds)


@pytest.mark.parametrize("make", NODES)
def test_random_nodes(gearshift, tmp_path, make):
    cases = [random_case(tmp_path, make, seed) for seed in range(30)]
    paths = set()  # Not every case takes both: a model of scalars gets no gear.
    for flags in ((), ("--gears-from-data",)):
        results = gearshift.json("model", "verify", *cases, *flags, status=None)["cases"]
        assert [case for case in results if case["status"] != "passed"] == []
        paths |= {run["path"] for case in results for run in case["data_sets"]}
    assert paths == {"dynamic", "gear"}


def test_tensors_large_enough_for_threads(gearshift, tmp_path):
    g = GraphWriter(opset=19)
    x = g.input("x", [None, 40, 50])
    outputs = [
        g.Tile(x, [2, 1, 3]),
        g.Pad(x, [1, 2, 3, 3, 2, 1], mode="reflect"),
        g.Trilu(x),
        g.ScatterElements(x, g.rng.integers(0, 40, (60, 40, 50)), x, axis=1, reduction="max"),
        g.Compress(x, g.rng.random(40) < 0.7, axis=1),
    ]
    case = g.save_case(tmp_path / "case", outputs, [{"x": g.random(60, 40, 50)}])
    verify_on_both_paths(gearshift, case, flags=("--threads", 3))


def test_sizes_follow_the_data_when_input_shapes_stay(gearshift, tmp_path, on_toy):
    g = GraphWriter()
    x, pads = g.input("x", [None, 4]), g.input("pads", [4], np.int64)
    chosen = g.Greater(g.Add(x, x), 0.0)
    places = g.Transpose(g.NonZero(chosen))
    outputs = [
        g.ScatterND(x, places, g.Neg(g.GatherND(x, places))),
        g.Relu(g.Compress(x, g.Reshape(chosen, [-1]))),
        g.Neg(g.Unique(g.Floor(x))),
        g.Relu(g.Pad(x, pads, mode="edge")),
    ]
    feeds = [{"x": g.random(3, 4) + bias, "pads": g.rng.permutation(4)} for bias in (0, 9, -9, 0)]
    case = g.save_case(tmp_path / "case", outputs, feeds)
    cached = ("--cache", tmp_path / "cache")
    for flags in ((), ("--streams", 2), on_toy, cached, cached):
        verify_on_both_paths(gearshift, case, flags=flags)


def test_a_dropout_without_a_mask_costs_nothing(gearshift, tmp_path):
    g = GraphWriter()
    y = g.Neg(g.Dropout(g.input("x", [None]), 0.5, np.asarray(False)))
    case = g.save_case(tmp_path / "case", [y], [{"x": g.random(5)}])

    verify_on_both_paths(gearshift, case)
    graphs = gearshift.json("model", "inspect", case / "model.onnx")["graphs"]
    assert graphs["dynamic"]["entries"][0]["operators"] == {"Neg": 1}


def verify_one_node(gearshift, folder, op, arrays, expected, **attributes):
    g = GraphWriter(opset=24)
    folder.mkdir()
    g.save_model(folder / "model.onnx", g.node(op, open_inputs(g, arrays), 1, **attributes))
    files = {f"input_{i}.pb": x for i, x in enumerate(arrays)}
    write_tensors(folder / "test_data_set_0", files | {"output_0.pb": expected})
    return gearshift.json("model", "verify", folder, status=None)["cases"][0]


@pytest.mark.parametrize("mode", ["reflect", "wrap", "edge"])
def test_pads_longer_than_the_axis_are_numpys(gearshift, tmp_path, mode):
    x = np.arange(6, dtype=np.float16).reshape(2, 1, 3)
    expected = np.pad(x, [(5, 4), (2, 1), (7, 8)], mode)
    arrays = [x, np.array([5, 2, 7, 4, 1, 8])]
    case = verify_one_node(gearshift, tmp_path / "case", "Pad", arrays, expected, mode=mode)
    assert case["status"] == "passed"


def test_unique_has_one_zero_and_one_nan(gearshift, tmp_path):
    x = np.float32([np.nan, 0, -np.inf, -0.0, -np.nan, -1, np.inf])
    case = verify_one_node(gearshift, tmp_path / "case", "Unique", [x], np.unique(x))
    assert case["status"] == "passed"


X = np.ones((2, 3), np.float32)
BAD_NODES = [
    ("Tile", [X, [1, -1]], {}, "the negative number -1"),
    ("Tile", [X, [2]], {}, "repeats has 1 entries"),
    ("Tile", [X, [2**62, 2]], {}, "too large"),
    ("Pad", [X, [0, 0, 0]], {}, "pads has 3 entries for 2 axes"),
    ("Pad", [X, [0, -2, 0, -2]], {}, "remove more than a size of 3"),
    ("Pad", [X, [0, 2**63 - 1, 0, 1]], {}, "too large"),
    ("Pad", [X, [0, -3, 0, 1]], {"mode": "edge"}, "no elements to pad with"),
    ("Pad", [X, [0, 0, 0, 0]], {"mode": "mirror"}, "mode is 'mirror'"),
    ("ScatterElements", [X, [[2]], X[:1, :1]], {}, "index 2 is out of range"),
    ("ScatterElements", [X, [[0]], X], {}, "the updates have shape [2,3]"),
    ("ScatterND", [X, [[0, -4]], X[0, :1]], {}, "index -4 is out of range"),
    ("ScatterND", [X, [[0]], X[:1]], {"reduction": "mean"}, "reduction is 'mean'"),
    ("TensorScatter", [X, X[:, :2], [0, 2]], {"axis": 1}, "write index 2 is out of range"),
    ("ReverseSequence", [X, [1, 3, 1]], {}, "length 3 is out of range"),
    ("OneHot", [[1], np.float32(np.nan), X[0, :2]], {}, "depth is"),
    ("DepthToSpace", [X[None, None]], {"blocksize": 2}, "not a multiple of 4"),
]


@pytest.mark.parametrize(("op", "inputs", "attributes", "reason"), BAD_NODES)
def test_bad_nodes_are_named(gearshift, tmp_path, op, inputs, attributes, reason):
    arrays = [np.asarray(each) for each in inputs]
    case = verify_one_node(gearshift, tmp_path / "case", op, arrays, X, **attributes)
    assert op in case["reason"]
    assert reason in case["reason"]
