"""Exported models run wholly on an OpenCL device, and give the CPU's results."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from graph_writer import GraphWriter

from gearshift import Session
from tests.gpu.devices import require_device
from tests.gpu.whole_models import assert_matches_the_cpu, copies, verify_node_cases

FAMILIES = Path(__file__).with_name("families")
NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"
# These need no program beyond those of the kernel cases.
SAMPLE = ("test_gather_", "test_slice", "test_softmax_axis_?", "test_maxpool_2d_", "test_matmul_")


@pytest.fixture(autouse=True)
def device():
    require_device("opencl")


@pytest.mark.parametrize("name", ["vit-legacy", "resnet-dynamo", "roberta-dynamo", "gpt2-legacy"])
def test_an_export_matches_the_cpu(gearshift, name):
    assert_matches_the_cpu(gearshift, FAMILIES / name / "model.onnx", "opencl", [(2, 3, 1)], 2e-5)


def test_a_sample_of_onnx_cases(gearshift):
    cases = [case for start in SAMPLE for case in sorted(NODE_CASES.glob(f"{start}*"))]
    counts = verify_node_cases(gearshift, cases, "opencl")
    assert counts["passed"] == len(cases) > 30
    assert counts["on_device"] == len(cases) - 1  # The one pools uint8.


def test_sizes_that_come_from_inputs_cost_no_wait(gearshift, tmp_path):
    g = GraphWriter()
    mask, x = g.input("mask", ["n"], np.int64), g.input("x", ["n", 4])
    length = g.ReduceSum(g.Cast(g.Greater(mask, 0), to=onnx.TensorProto.INT64), [0])
    model = g.save_model(tmp_path / "model.onnx", [g.Slice(g.Neg(x), [0], length)])
    assert copies(gearshift, model, "opencl") == {"Upload": 1, "Download": 1}
    feed = {"mask": np.array([1, 1, 0]), "x": g.random(3, 4)}
    (y,) = Session(model, backend="opencl").run(None, feed)
    np.testing.assert_array_equal(y, -feed["x"][:2])


def test_a_rows_bits_depend_on_no_other_row(tmp_path):
    """One row shares its depth among work-groups, and many rows do not."""
    g = GraphWriter()
    y = g.MatMul(g.input("a", ["n", 600]), g.input("b", [600, 40]))
    session = Session(g.save_model(tmp_path / "model.onnx", [y]), backend="opencl")
    a, b = g.random(500, 600), g.random(600, 40)
    (together,) = session.run(None, {"a": a, "b": b})
    np.testing.assert_allclose(together, a @ b, atol=2e-4)
    for rows in (slice(0, 1), slice(101, 134)):
        np.testing.assert_array_equal(session.run(None, {"a": a[rows], "b": b})[0], together[rows])


def test_too_many_elements_are_left_to_the_cpu_or_refused(gearshift, tmp_path):
    def filling(name, shape):
        g = GraphWriter()
        y = g.Expand(g.input("x", [1], np.uint8), shape or g.input("shape", [2], np.int64))
        return g.save_model(tmp_path / name, [y])

    report = gearshift.json("model", "inspect", filling("known.onnx", [2**31]), "--backend=opencl")
    (node,) = report["graphs"]["dynamic"]["cpu_nodes"]
    assert "fewer than 2^31 elements" in node["reason"]
    session = Session(filling("given.onnx", None), backend="opencl")
    with pytest.raises(Exception, match=r"fewer than 2\^31 elements|memory"):
        session.run(None, {"x": np.ones(1, np.uint8), "shape": np.array([2**16, 2**15])})
