"""Nodes are fused for the backend that will run them, in the type in which it computes."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from graph_writer import GraphWriter, verify_on_both_paths
from small_models import write_tensors
from small_plugins import compile_plugin

from tests.bench.family_requests import gear_for, reference, request

HERE = Path(__file__).parent
EXPORTS = [
    HERE / folder / name / "model.onnx"
    for folder in ("families", "families-float16")
    for name in ("llama-dynamo", "llama-legacy", "llama-legacy-eager", "resnet-legacy")
]
PLAIN = ("MatMul", "Gemm", "Conv")
LINEARS = ("Linear", "NarrowLinear")
FUSED = (*LINEARS, "Attention", "Rotary", "GatedSilu", "ChannelsLastConv", "ChannelsLastMaxPool")

each_export = pytest.mark.parametrize(
    "model", EXPORTS, ids=lambda path: f"{path.parts[-3]}/{path.parts[-2]}"
)


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    """Gives the flags for a backend of mirror_backend.c."""
    folder = tmp_path_factory.mktemp("mirrors")
    manifest = {
        "name": "mirror",
        "version": "1.0.0",
        "abi": 1,
        "needs": [{"name": f"{part}.cpu", "version": "1.0"} for part in ("backend", "operators")],
        "features": [
            {"name": f"{part}.mirror", "version": "1.0", "interface": f"gearshift.{part}/1"}
            for part in ("backend", "operators")
        ],
    }

    def flags(fused, halves=False):
        path = folder / f"{fused}-{halves}/mirror.so"
        if not path.exists():
            macros = {"MANIFEST": json.dumps(manifest), "FUSED": int(fused), "HALVES": int(halves)}
            compile_plugin(HERE / "mirror_backend.c", macros, path)
        return ("--plugin-path", path.parent, "--backend", "mirror")

    return flags


def launches(gearshift, model, gear, flags):
    """Counts the operators that the second backend runs, and those that the CPU does."""
    report = gearshift.json("model", "inspect", model, "--gear", gear, "--no-fallback", *flags)
    counts = {"mirror": Counter(), "cpu": Counter()}
    for part in report["graphs"]["gear"]["entries"][0]["static_models"]:
        for launch in part["launches"]:
            counts[launch["backend"]][launch["op"]] += 1
    return counts["mirror"], counts["cpu"]


def family_launches(gearshift, model, flags):
    session = reference(model)
    gear = gear_for(session, request(session, np.random.default_rng(0), 2, 3, 5))
    return launches(gearshift, model, gear, flags)


def written(model):
    return Counter(node.op_type for node in onnx.load(model).graph.node)


def only(counts, ops):
    return {op: counts[op] for op in ops if counts[op]}


@each_export
@pytest.mark.parametrize("halves", [False, True], ids=["float32", "any type"])
def test_a_backend_of_standard_operators_gets_every_product(gearshift, mirror, model, halves):
    there, on_cpu = family_launches(gearshift, model, mirror(fused=False, halves=halves))
    assert only(there, PLAIN) == only(written(model), PLAIN) != {}
    assert only(on_cpu, PLAIN + FUSED) == {}


@each_export
@pytest.mark.parametrize("halves", [False, True], ids=["float32", "any type"])
def test_a_backend_of_fused_operators_gets_them(gearshift, mirror, model, halves):
    there, on_cpu = family_launches(gearshift, model, mirror(fused=True, halves=halves))
    nodes = written(model)
    layers = nodes["Softmax"]
    assert only(on_cpu, PLAIN + FUSED) == {}
    assert sum(there[op] for op in LINEARS) == nodes["MatMul"] + nodes["Gemm"] - 2 * layers
    assert (there["Attention"], there["GatedSilu"], there["Rotary"]) == (layers, layers, 2 * layers)
    assert there["ChannelsLastConv"] == nodes["Conv"]
    if halves:
        assert there["NarrowLinear"] == 0, "that form is for arithmetic in float32"


@each_export
@pytest.mark.parametrize("fused", [False, True], ids=["standard", "fused"])
def test_the_results_agree_with_onnx_runtime(gearshift, tmp_path, mirror, model, fused):
    session = reference(model)
    feed = request(session, np.random.default_rng(1), 2, 1, 9)
    files = {f"input_{i}.pb": feed[port.name] for i, port in enumerate(session.get_inputs())}
    files |= {f"output_{i}.pb": y for i, y in enumerate(session.run(None, feed))}
    write_tensors(tmp_path / "case/test_data_set_0", files)
    (tmp_path / "case/model.onnx").write_bytes(model.read_bytes())
    atol = 3e-2 if "float16" in model.parts[-3] else 1e-4
    for gears in ((), ("--gears-from-data",)):
        result = gearshift.json("model", "verify", "case", "--atol", atol, *gears, *mirror(fused))
        assert result["passed"] == 1


@pytest.mark.parametrize(("fused", "op"), [(False, "MatMul"), (True, "NarrowLinear")])
def test_a_weight_stays_narrow_only_for_a_backend_that_reads_it_so(
    gearshift, tmp_path, mirror, fused, op
):
    g = GraphWriter()
    halves = g.Cast(g.random(24, 32).astype(np.float16), to=onnx.TensorProto.FLOAT)
    codes = g.DequantizeLinear(g.rng.integers(-99, 99, (32, 40), np.int8), 0.01)
    y = g.MatMul(g.MatMul(g.input("x", ["n", 24]), halves), codes)
    case = g.save_case(tmp_path / "case", [y], [{"x": g.random(3, 24)}])
    assert launches(gearshift, case / "model.onnx", "n=3", mirror(fused)) == ({op: 2}, {})
    verify_on_both_paths(gearshift, case, flags=mirror(fused))


def test_the_cpu_takes_no_work_from_a_backend_by_fusing_it(gearshift, tmp_path, on_toy):
    """The toy has Linear, but with no activation and no residual."""
    g = GraphWriter()
    x = g.input("x", ["n", 8])
    y = g.Add(g.Relu(g.MatMul(x, g.random(8, 8))), x)
    model = g.save_model(tmp_path / "model.onnx", [y])
    report = gearshift.json("model", "inspect", model, *on_toy)
    operators = report["graphs"]["dynamic"]["entries"][0]["operators"]
    assert only(Counter(operators), ("Linear", "Relu", "Add")) == {"Linear": 1, "Relu": 1, "Add": 1}


def test_a_body_is_fused_for_the_cpu_that_runs_it(gearshift, tmp_path, mirror):
    g = GraphWriter()
    x, branches = g.input("x", ["n", 8]), {}
    for name in ("then_branch", "else_branch"):
        body = g.nested()
        branches[name] = body.as_body([(body.Relu(body.MatMul(x, g.random(8, 8))), np.float32)])
    model = g.save_model(tmp_path / "model.onnx", [g.If(g.input("which", [], bool), **branches)])
    report = gearshift.json("model", "inspect", model, *mirror(fused=False))
    assert report["graphs"]["dynamic"]["entries"][0]["operators"] == {"If": 1, "Linear": 2}


@pytest.mark.parametrize(
    "name", ["mixtures/mixtral", "mixtures-float16/mixtral", "mixtures-float16/qwen3_moe"]
)
@pytest.mark.parametrize("halves", [False, True], ids=["float32", "any type"])
def test_gathered_experts_are_fused_whatever_the_backend(gearshift, mirror, name, halves):
    model = HERE / name / "model.onnx"
    report = gearshift.json("model", "inspect", model, *mirror(fused=False, halves=halves))
    assert report["graphs"]["dynamic"]["entries"][0]["operators"]["MoE"] == written(model)["TopK"]
