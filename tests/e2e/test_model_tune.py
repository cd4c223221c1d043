"""model tune. What it measures varies, so these check that its conclusions follow from it."""

import textwrap

import numpy as np
import pytest
from graph_writer import GraphWriter
from small_models import write_model, write_tensors

TRAFFIC = {"n=1": 50, "n=2": 30, "n=3": 15, "n=4": 5}
SHAPES = [word for shape, n in TRAFFIC.items() for word in ("--shape", f"{shape},count={n}")]


def write_folding_model(path, size="n"):
    """All but one of its 300 operators depend on the input's shape alone, so a gear folds them."""
    g = GraphWriter()
    x = g.input("x", [size, 64])
    mask = g.ConstantOfShape(g.Shape(x))
    for _ in range(150):
        mask = g.Sigmoid(g.Tanh(mask))
    return g.save_model(path, [g.Add(x, mask)])


@pytest.fixture
def tune(tmp_path):
    return ["model", "tune", write_folding_model(tmp_path / "model.onnx"), "--threads", 1]


def test_the_figures_follow_from_the_trials(gearshift, tune):
    tuned = gearshift.json(*tune, *SHAPES, "--max-gears", 2)
    rows = tuned["candidates"]
    assert {row["shape"]: row["count"] for row in rows} == TRAFFIC
    assert [row["repeat_rate"] for row in rows] == pytest.approx([0.5, 0.3, 0.15, 0.05])
    best = sorted(rows, key=lambda row: row["count"] * row["saving_ms"])[-2:]
    assert sorted(tuned["gears"]) == sorted(row["shape"] for row in best)
    assert tuned["hit_rate"] == pytest.approx(sum(row["count"] for row in best) / 100)
    saved = sum(row["count"] * row["saving_ms"] for row in best)
    spent = sum(row["count"] * row["fallback_ms"] for row in rows)
    assert tuned["saving_ms"] == pytest.approx(saved / 100)
    assert tuned["saving"] == pytest.approx(saved / spent)
    own = sum(row["own_bytes"] for row in best)
    assert tuned["memory_bytes"] == own + max(row["workspace_bytes"] for row in best)
    assert "expect a hit rate of 100.0%" in gearshift(*tune, *SHAPES).stdout


def test_a_recorded_order_decides_how_often_shapes_change(gearshift, tune, tmp_path):
    (tmp_path / "s.csv").write_text("# gearshift shapes 1\nn,count,repeats\n1,60,57\n2,20,0\n")
    tuned = gearshift.json(*tune, "--shapes", "s.csv", "--shape", "n=2,count=20")
    assert [row["repeat_rate"] for row in tuned["candidates"]] == pytest.approx([0.95, 0.2])


def test_the_memory_budget_counts_the_shared_workspace(gearshift, tmp_path):
    g = GraphWriter()
    x = g.input("x", ["n", 64])
    model = g.save_model(tmp_path / "m.onnx", [g.Softmax(g.MatMul(x, g.random(64, 64)))])
    tuned = gearshift.json("model", "tune", model, "--shape", "n=512", "--memory-budget", "100KiB")
    assert tuned["candidates"][0]["workspace_bytes"] >= 512 * 64 * 4
    assert (tuned["gears"], tuned["hit_rate"], tuned["saving"]) == ([], 0, 0)


def test_only_the_commonest_of_thousands_of_shapes_are_tried(gearshift, tmp_path):
    model = write_model(tmp_path / "neg.onnx", "Neg", {"x": ("a", "b")})
    rows = [f"{a},{b},{max(a * b, 1)}" for a in range(71) for b in range(1, 71)]
    (tmp_path / "many.csv").write_text("\n".join(["a,b,count", *rows, "0,99,99999"]))
    step = ["model", "tune", model, "--shapes", "many.csv"]
    tuned = gearshift.json(*step, "--candidates", 3, "--seconds", 1000)
    assert tuned["distinct_shapes"] == 71 * 70 + 1
    assert [row["shape"] for row in tuned["candidates"]] == ["a=0,b=99", "a=70,b=70", "a=69,b=70"]
    hurried = gearshift.json(*step, "--seconds", 0)
    assert (len(hurried["candidates"]), hurried["ran_out_of_time"]) == (1, True)


def test_a_shape_that_the_model_rejects_is_skipped(gearshift, tmp_path):
    model = write_model(tmp_path / "add.onnx", "Add", {"x": ("a",), "z": ("b",)})
    tuned = gearshift.json("model", "tune", model, "--shape", "a=2,b=3", "--shape", "a=3,b=3")
    assert [row["shape"] for row in tuned["candidates"]] == ["a=3,b=3"]
    assert tuned["skipped"][0]["shape"] == "a=2,b=3"
    assert "only_node" in tuned["skipped"][0]["reason"]


@pytest.mark.parametrize(("size", "name"), [("n", "n"), (None, "x[0]"), ("${n}: a", "${n}: a")])
def test_the_output_can_be_pasted_into_a_pipeline(gearshift, tmp_path, size, name):
    model = write_folding_model(tmp_path / "model.onnx", size)
    gearshift("model", "tune", model, "--shape", f"{name}=2", "--output", "gears.yaml")
    write_tensors(tmp_path / "r", {"x.npy": np.ones((2, 64), "f")})
    options = "model: model.onnx\ndata: r\noutput: out\n" + (tmp_path / "gears.yaml").read_text()
    pipeline = "version: 1\nsteps:\n- uses: model.infer\n  with:\n" + textwrap.indent(
        options, " " * 4
    )
    (tmp_path / "p.yaml").write_text(pipeline)
    assert gearshift.json("run", "p.yaml")["steps"]["infer"]["runs"][0]["path"] == "gear"


def test_refusals(gearshift, tune, tmp_path):
    assert "--shapes FILE" in gearshift.refusal(*tune)
    assert "--shape m=1: no input has an open size" in gearshift.refusal(*tune, "--shape", "m=1")
    assert "--memory-budget: '5 bits'" in gearshift.refusal(*tune, "--memory-budget", "5 bits")
    assert "would replace an input" in gearshift.refusal(*tune, *SHAPES, "--output", "model.onnx")
    (tmp_path / "mine.yaml").write_text("version: 1")
    assert "left as it is" in gearshift.refusal(*tune, *SHAPES, "--output", "mine.yaml")
    fixed = write_model(tmp_path / "fixed.onnx", "Neg", {"x": (2,)})
    assert "needs no gears" in gearshift.refusal("model", "tune", fixed, *SHAPES)
