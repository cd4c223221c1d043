"""--record-load agrees with a count made from ONNX Runtime's router logits."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from load_checks import shown
from onnx import helper, numpy_helper
from small_models import write_model, write_tensors

LAYERS, EXPERTS, TOP, HIDDEN, INNER = 3, 7, 2, 10, 6


@pytest.fixture
def model(tmp_path):
    """MoE layers in a row. Their logits are the outputs after the first."""
    rng = np.random.default_rng(0)
    weights = [numpy_helper.from_array(np.array([-1, EXPERTS]), "rows")]
    nodes = []
    for i in range(LAYERS):
        shapes = {"gate": (HIDDEN, EXPERTS), "up": (EXPERTS, INNER, HIDDEN)}
        for name, shape in (shapes | {"down": (EXPERTS, HIDDEN, INNER)}).items():
            array = rng.standard_normal(shape, np.float32) / 3
            weights.append(numpy_helper.from_array(array, f"{name}{i}"))
        inputs = [f"x{i}", f"logits{i}", f"up{i}", "", f"down{i}"]
        nodes += [
            helper.make_node("MatMul", [f"x{i}", f"gate{i}"], [f"scores{i}"]),
            helper.make_node("Reshape", [f"scores{i}", "rows"], [f"logits{i}"]),
            helper.make_node("MoE", inputs, [f"y{i}"], domain="com.microsoft", k=TOP),
            helper.make_node("Add", [f"x{i}", f"y{i}"], [f"x{i + 1}"]),
        ]
    x = helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, ["batch", "sequence", HIDDEN])
    names = [f"x{LAYERS}", *(f"logits{i}" for i in range(LAYERS))]
    outputs = list(map(helper.make_empty_tensor_value_info, names))
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "moe", [x], outputs, weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), tmp_path / "moe.onnx")
    return tmp_path / "moe.onnx"


def record(gearshift, model, shapes, *options):
    """Runs a request of each shape, and returns the counts that each should give."""
    session = ort.InferenceSession(model)
    counts, folders = [], []
    for number, shape in enumerate(shapes):
        x = np.random.default_rng(number).standard_normal((*shape, HIDDEN), np.float32)
        folders.append(write_tensors(model.parent / f"request{number}", {"x0.npy": x}))
        chosen = [np.argsort(-logits)[:, :TOP] for logits in session.run(None, {"x0": x})[1:]]
        counts.append([np.bincount(ids.ravel(), minlength=EXPERTS) for ids in chosen])
    result = gearshift.json(
        "model", "infer", model, "--output", "out", "--record-load", "load.db", *options,
        "--data", *folders,
    )  # fmt: skip
    assert result["store"] == str(gearshift.folder / "load.db")
    return np.array(counts)


@pytest.mark.parametrize("threads", [1, 2])
def test_counts_by_stage_and_window_on_both_paths(gearshift, model, threads):
    shapes = [(2, 9), (3, 1), (1, 40), (1, 1)]
    counts = record(gearshift, model, shapes, "--gear", "batch=2,sequence=9", "--threads", threads)
    assert shown(gearshift, "load.db", "--stage", "prefill") == (counts[0] + counts[2]).tolist()
    assert shown(gearshift, "load.db", "--stage", "decode") == (counts[1] + counts[3]).tolist()
    assert shown(gearshift, "load.db", "--stage", "prefill", "--window", 1) == counts[2].tolist()


def test_a_long_recording_merges_windows_and_loses_nothing(gearshift, model):
    counts = record(gearshift, model, [(1, 1)] * 301, "--record-stage", "prefill")
    assert shown(gearshift, "load.db", "--stage", "prefill") == counts.sum(0).tolist()
    assert shown(gearshift, "load.db", "--window", 0) == counts[:2].sum(0).tolist()
    assert shown(gearshift, "load.db", "--window", 150) == counts[300].tolist()


def test_labels_stay_apart_and_can_be_planned_from(gearshift, model):
    first = record(gearshift, model, [(4, 50)], "--record-label", "first")
    record(gearshift, model, [(1, 5)], "--record-label", "second")
    assert shown(gearshift, "load.db", "--label", "first") == first[0].tolist()
    shape = ("--ranks", 2, "--slots", 4)
    plan = gearshift.json("hotspot", "plan", "load.db", "--label", "first", *shape, "--output", "p")
    assert plan["imbalance"] < plan["imbalance_before"]


@pytest.mark.parametrize("label", [(), ("--record-label", "mine")], ids=str)
def test_earlier_load_is_replaced_only_when_asked(gearshift, model, label):
    first = record(gearshift, model, [(4, 50)], *label)
    record(gearshift, model, [(3, 1)], *label)
    request = write_tensors(model.parent / "later", {"x0.npy": np.ones((1, 5, HIDDEN), "f4")})
    infer = ("model", "infer", model, "--data", request, "--output", "later-out", *label)
    assert "--record-replace" in gearshift.refusal(*infer, "--record-load", "load.db")
    assert shown(gearshift, "load.db", "--stage", "prefill") == first[0].tolist()
    second = record(gearshift, model, [(1, 5)], *label, "--record-replace")
    assert shown(gearshift, "load.db", "--stage", "prefill") == second[0].tolist()


def test_refusals_leave_the_store_path_alone(gearshift, tmp_path):
    plain = write_model(tmp_path / "plain.onnx", "Neg", {"x": [2]})
    request = write_tensors(tmp_path / "request", {"x.npy": np.ones(2, np.float32)})
    infer = ("model", "infer", plain, "--data", request, "--output", "out")
    assert gearshift.json(*infer)["store"] is None
    assert "MoE node" in gearshift.refusal(*infer, "--record-load", "load.db")
    assert not (tmp_path / "load.db").exists()
    (tmp_path / "notes.txt").write_text("mine")
    assert "notes.txt" in gearshift.refusal(*infer, "--record-load", "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "mine"
