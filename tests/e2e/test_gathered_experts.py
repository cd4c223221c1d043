"""Experts that are gathered, traced in a loop or all computed become MoE nodes.

ONNX Runtime gives the answers. The exports in mixtures/ have random weights, and
tools/export_moe.py wrote them.
"""

from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from graph_writer import GraphWriter, verify_on_both_paths
from load_checks import shown
from onnx import helper
from ranks import data_sets, launch
from small_models import write_tensors

from tests.bench.family_requests import gear_for, reference, request

FLOAT, FLOAT16, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.BOOL
LAYERS = 2
EXPERTS = {
    "mixtral": 4,
    "qwen2_moe": 6,
    "qwen3_moe": 6,
    "granitemoe": 8,
    "deepseek_v3": 12,
    "glm4_moe": 5,
    "gpt_oss": 5,
    "optimum-qwen3_moe": 6,
    "optimum-deepseek_v3": 12,
    "optimum-gpt_oss": 5,
}
PATHS = ["dynamic", "gear"]
# Batch, new tokens and cached tokens: a first prompt, a decoding step and a continued prompt.
SHAPES = [(1, 7, 0), (2, 1, 19), (3, 11, 5)]


def operators(gearshift, case, *options):
    graphs = gearshift.json("model", "inspect", case / "model.onnx", *options)["graphs"]
    return [Counter(entry["operators"]) for kind in graphs.values() for entry in kind["entries"]]


class Export:
    """A case with ONNX Runtime's outputs, and the choices that its TopK nodes made."""

    def __init__(self, family, folder):
        self.case = folder
        model = onnx.load(Path(__file__).with_name("mixtures") / family / "model.onnx")
        onnx.save(model, folder / "model.onnx")
        self.experts = EXPERTS[family]
        weights = {tensor.name for tensor in model.graph.initializer}
        gathers = [node for node in model.graph.node if node.op_type == "GatherND"]
        self.other_gathers = sum(node.input[0] not in weights for node in gathers)
        self.keeps_choice = family == "optimum-deepseek_v3"  # Its masked groups can still win.

        tops = [node.output[1] for node in model.graph.node if node.op_type == "TopK"]
        chosen = [str(layer[-1]) for layer in np.split(np.array(tops), LAYERS)]
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, chosen))
        session = reference(model.SerializeToString())
        counts = []
        self.flags = {"dynamic": [], "gear": []}
        for number, shape in enumerate(SHAPES):
            feed = request(session, np.random.default_rng(number), *shape)
            self.flags["gear"] += ["--gear", gear_for(session, feed)]
            results = session.run(None, feed)
            files = {f"input_{i}.pb": x for i, x in enumerate(feed.values())}
            files |= {f"output_{i}.pb": y for i, y in enumerate(results[:-LAYERS])}
            write_tensors(folder / f"test_data_set_{number}", files)
            counts.append([np.bincount(x.ravel(), None, self.experts) for x in results[-LAYERS:]])
        self.counts = np.array(counts)

    def infer(self, *options):
        return [
            "model",
            "infer",
            self.case / "model.onnx",
            *options,
            "--data",
            *data_sets(self.case),
        ]


@pytest.fixture(scope="module", params=EXPERTS)
def export(request, tmp_path_factory):
    return Export(request.param, tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize("path", PATHS)
def test_exports_agree(gearshift, export, path):
    result = gearshift.json("model", "verify", export.case, "--atol", 1e-4, *export.flags[path])
    (case,) = result["cases"]
    assert [(run["passed"], run["path"]) for run in case["data_sets"]] == [(True, path)] * 3


def test_exports_gather_no_weights(gearshift, export):
    graphs = operators(gearshift, export.case, *export.flags["gear"])
    assert [found["MoE"] for found in graphs] == [LAYERS] * (len(SHAPES) + 1)
    for found in graphs:
        assert found["GatherND"] <= export.other_gathers
        assert found["NonZero"] == found["Clip"] == 0
        assert found["TopK"] == (3 * LAYERS if export.keeps_choice else 0)


@pytest.mark.parametrize("path", PATHS)
def test_load_is_recorded_by_stage(gearshift, export, path):
    gearshift(*export.infer("--output", "out", "--record-load", "load.db", *export.flags[path]))
    first, step, continued = export.counts
    assert shown(gearshift, "load.db", "--stage", "prefill") == (first + continued).tolist()
    assert shown(gearshift, "load.db", "--stage", "decode") == step.tolist()


def test_two_ranks_give_the_outputs_of_one(gearshift, export):
    alone = gearshift.json(*export.infer("--output", "alone"))
    shared = gearshift.json(*launch(2, *export.infer("--output", "out", "--expert-parallel")))
    for runs in zip(alone["runs"], shared["runs"], strict=True):
        np.testing.assert_array_equal(*(np.load(f"{run['output']}/output_0.npy") for run in runs))
    served = [rank["rows_served"] for rank in shared["expert_parallel"]["ranks"]]
    assert served == list(map(sum, np.split(export.counts.sum(axis=(0, 1)), [export.experts // 2])))


def test_a_trace_that_lacks_an_expert_runs_as_it_is_written(gearshift, tmp_path):
    model = onnx.load(Path(__file__).with_name("mixtures") / "optimum-qwen3_moe/model.onnx")
    scatter = [node for node in model.graph.node if node.op_type == "ScatterElements"][2]
    add = next(node for node in model.graph.node if scatter.output[0] in node.input)
    add.op_type = "Identity"
    del add.input[1]
    onnx.save(model, tmp_path / "model.onnx")
    session = reference(tmp_path / "model.onnx")
    feed = request(session, np.random.default_rng(0), 3, 11, 5)
    files = {f"input_{i}.pb": x for i, x in enumerate(feed.values())}
    files |= {f"output_{i}.pb": y for i, y in enumerate(session.run(None, feed))}
    write_tensors(tmp_path / "test_data_set_0", files)
    gearshift("model", "verify", tmp_path, "--atol", 1e-4)
    assert operators(gearshift, tmp_path)[0]["MoE"] == LAYERS - 1


def softmax_first(g, logits, k):
    return g.node("TopK", [g.Softmax(logits), [k]], 2)


def renormalised(g, logits, k, axis=-1):
    weights, ids = softmax_first(g, logits, k)
    return g.Div(weights, g.ReduceSum(weights, [axis])), ids


def softmax_last(g, logits, k, axis=-1, **attributes):
    kept, ids = g.node("TopK", [logits, [k]], 2, **attributes)
    return g.Softmax(kept, axis=axis), ids


def rounded(g, logits, k):
    weights, ids = renormalised(g, logits, k)
    return g.Cast(g.Cast(weights, to=FLOAT16), to=FLOAT), ids


def among_the_first_five(g, logits, k):
    """Only a run can tell that it is five."""
    five = g.Min(g.Max(g.Shape(logits, end=1), [5]), [5])
    return softmax_first(g, g.Slice(logits, [0], five, [1]), k)


def sigmoid_in_groups(g, logits, k, best=2, outside=-np.inf, inverted=True):
    """DeepSeek's, for 8 experts in 4 groups. Its biases make most ranks negative."""
    scores = g.Sigmoid(logits)
    ranks = g.Add(scores, g.random(8) / 4 - 1)
    leaders, _ = g.node("TopK", [g.Reshape(ranks, [-1, 4, 2]), [best]], 2)
    worth = g.ReduceSum(leaders, [-1], keepdims=0)
    _, kept = g.node("TopK", [worth, [2]], 2)
    marks = g.ScatterElements(
        g.ConstantOfShape(g.Shape(worth)), kept, g.Expand(1.0, g.Shape(kept)), axis=1
    )
    mask = g.Cast(g.Reshape(g.Expand(g.Unsqueeze(marks, [2]), [1, 4, 2]), [-1, 8]), to=BOOL)
    _, ids = g.node("TopK", [g.Where(g.Not(mask) if inverted else mask, outside, ranks), [k]], 2)
    weights = g.GatherElements(scores, ids, axis=1)
    return g.Mul(g.Div(weights, g.Add(g.ReduceSum(weights, [1]), 1e-20)), 2.5), ids


def in_groups(**changes):
    return {"sizes": (8, 3, 10, 5), "route": partial(sigmoid_in_groups, **changes)}


def alternating(g, z, inner, order=(0, 1)):
    return [g.Slice(z, [i], [2 * inner], [1], [2]) for i in order]


def clipped(g, z, inner, gate=("", 0.5), up=(-0.5, 0.5)):
    first, second = split(g, z, inner)
    limited = g.Clip(first, *gate) if len(gate) == 2 else g.Min(first, *gate)
    return limited, g.Add(g.Clip(second, *up), 1.0)


def expanded(g, x, k):
    return g.Expand(g.Unsqueeze(x, [1]), [1, k, 1])


def split(g, z, inner):
    return g.node("Split", [z], 2, axis=1)


def sliced(g, z, inner):
    return g.Slice(z, [0], [inner], [-1]), g.Slice(z, [inner], [2 * inner], [-1])


def gathered(g, stack, ids):
    return g.GatherND(stack, g.Reshape(ids, [-1, 1]))


def gathered_halves(g, stack, ids):
    return g.Cast(gathered(g, stack.astype(np.float16), ids), to=FLOAT)


def write_layer(
    folder,
    sizes=(7, 3, 10, 21),
    route=renormalised,
    repeat=expanded,
    gather=gathered,
    halve=split,
    summed_axis=1,
    exposes_inner_values=False,
):
    """One layer with a router that picks out elements, so that whole inputs give tied logits."""
    experts, k, hidden, inner = sizes
    g = GraphWriter()

    def product(vectors, columns, depth):
        matrices = gather(g, g.random(experts, columns, depth) / depth**0.5, ids)
        return g.Squeeze(g.MatMul(matrices, g.Reshape(vectors, [-1, depth, 1])), [-1])

    x = g.input("x", ["tokens", hidden])
    weights, ids = route(g, g.MatMul(x, np.eye(hidden, experts, dtype=np.float32)), k)
    gate, up = halve(g, product(repeat(g, x, k), 2 * inner, hidden), inner)
    results = product(g.Mul(g.Mul(gate, g.Sigmoid(gate)), up), hidden, inner)
    weighted = g.Mul(g.Unsqueeze(weights, [-1]), g.Reshape(results, [-1, k, hidden]))
    y = g.ReduceSum(weighted, [summed_axis], keepdims=0)

    inputs = [g.random(1, hidden), g.random(40, hidden), g.random(40, hidden).round()]
    outputs = [y, ids, weights, results] if exposes_inner_values else [y]
    return g.save_case(folder / "case", outputs, [{"x": x} for x in inputs])


UNDERSTOOD = {
    "renormalised": {},
    "softmax first": {"route": softmax_first},
    "softmax last": {"route": softmax_last},
    "Tile": {"repeat": lambda g, x, k: g.Tile(g.Unsqueeze(x, [1]), [1, k, 1])},
    "Gather": {"gather": lambda g, stack, ids: g.Gather(stack, g.Reshape(ids, [-1]))},
    "float16 experts": {"gather": gathered_halves},
    "Slice": {"halve": sliced},
    "alternating": {"halve": alternating},
    "clipped": {"halve": clipped},
    "clipped by Min": {"halve": partial(clipped, gate=(0.5,))},
    "sigmoid": {"route": lambda g, logits, k: g.node("TopK", [g.Sigmoid(logits), [k]], 2)},
    "groups": in_groups(),
    "groups by their best alone": in_groups(best=1),
    "other groups at zero": in_groups(outside=0.0),
    "the worst groups": in_groups(inverted=False),
    "one choice": {"sizes": (4, 1, 6, 3), "route": softmax_first, "repeat": lambda g, x, k: x},
    "equal sizes": {"sizes": (4, 4, 4, 4)},
    "inner values read elsewhere": {"exposes_inner_values": True},
}
LOOKALIKES = {
    "the smallest logits": {"route": lambda *given: softmax_last(*given, largest=0)},
    "softmax over the tokens": {"route": lambda *given: softmax_last(*given, axis=0)},
    "normalised over the tokens": {"route": lambda *given: renormalised(*given, axis=0)},
    "tanh": {"route": lambda g, logits, k: g.node("TopK", [g.Tanh(logits), [k]], 2)},
    "another router's choices": {
        "route": lambda g, x, k: (softmax_first(g, x, k)[0], softmax_first(g, g.Neg(x), k)[1])
    },
    "a router for fewer experts": {"route": among_the_first_five},
    "tokens repeated in turn": {"repeat": lambda g, x, k: g.Tile(g.Unsqueeze(x, [0]), [k, 1, 1])},
    "choices transposed": {"gather": lambda g, stack, ids: gathered(g, stack, g.Transpose(ids))},
    "up before gate": {"halve": lambda *given: split(*given)[::-1]},
    "alternating from up": {"halve": partial(alternating, order=(1, 0))},
    "a gate clipped from below": {"halve": partial(clipped, gate=(-0.5, 0.5))},
    "two limits": {"halve": partial(clipped, up=(-0.7, 0.7))},
    "summed over the hidden axis": {"sizes": (4, 4, 4, 4), "summed_axis": 2},
}


@pytest.mark.parametrize("name", [*UNDERSTOOD, *LOOKALIKES])
def test_only_what_is_understood_is_rewritten(gearshift, tmp_path, name):
    case = write_layer(tmp_path, **(UNDERSTOOD | LOOKALIKES)[name])
    verify_on_both_paths(gearshift, case)
    graphs = operators(gearshift, case, "--gear", "tokens=40")
    assert [found["MoE"] for found in graphs] == [int(name in UNDERSTOOD)] * 2


@pytest.mark.parametrize(("gather", "nodes"), [(gathered_halves, 1), (gathered, 0)])
def test_only_float16_experts_excuse_a_rounded_router(gearshift, tmp_path, gather, nodes):
    case = write_layer(tmp_path, route=rounded, gather=gather)
    gearshift("model", "verify", case, "--atol", 3e-3)
    assert operators(gearshift, case)[0]["MoE"] == nodes
