"""model bench and model inspect, on the model that ships with the project."""

from collections import Counter

import numpy as np
import onnx
import pytest
from small_models import write_model, write_tensors

GEARS = ["--gear", "batch=1,sequence=8", "--gear", "batch=4,sequence=16"]


@pytest.fixture
def shipped(tiny_moe):
    return tiny_moe / "model.onnx"


def test_bench_times_each_gear_by_default(gearshift, shipped):
    results = gearshift.json("model", "bench", shipped, *GEARS, "--runs", 7)["results"]
    assert [(r["shapes"][0], r["path"], r["gear"], r["runs"]) for r in results] == [
        ([1, 8], "gear", 0, 7),
        ([4, 16], "gear", 1, 7),
    ]
    for result in results:
        assert result["p10_ms"] <= result["median_ms"] <= result["p90_ms"]
        total_ms = result["ns_per_kernel"] * result["kernels"] / 1e6
        assert total_ms == pytest.approx(result["median_ms"])


def test_bench_takes_requests_and_shapes(gearshift, shipped):
    options = ["--data", shipped.parent / "test_data_set_1", "--shape", "sequence=5,batch=3"]
    results = gearshift.json("model", "bench", shipped, *GEARS, *options, "--seconds", 0)["results"]
    assert [(r["shapes"][0], r["path"], r["runs"]) for r in results] == [
        ([4, 16], "gear", 5),
        ([3, 5], "dynamic", 5),
    ]


def test_bench_needs_sizes_only_where_they_are_open(gearshift, shipped, tmp_path):
    assert "--shape" in gearshift.refusal("model", "bench", shipped)
    assert "'sequence'" in gearshift.refusal("model", "bench", shipped, "--shape", "batch=1")
    fixed = write_model(tmp_path / "fixed.onnx", "Relu", {"x": [2, 3]})
    (result,) = gearshift.json("model", "bench", fixed, "--runs", 1)["results"]
    assert result["shapes"] == [[2, 3]]


def test_bench_counts_kernels_on_both_paths(gearshift, tmp_path):
    model = write_model(tmp_path / "relu.onnx", "Relu", {"x": ["n"]})
    options = ["--gear", "n=1", "--shape", "n=1", "--shape", "n=2", "--runs", 1]
    results = gearshift.json("model", "bench", model, *options)["results"]
    assert [(r["path"], r["kernels"]) for r in results] == [("gear", 1), ("dynamic", 1)]


@pytest.mark.parametrize("gears", [[], GEARS], ids=["dynamic", "gear"])
def test_a_token_outside_the_vocabulary_names_the_node(gearshift, shipped, tmp_path, gears):
    ids = np.full((1, 8), 1000)
    write_tensors(tmp_path / "request", {"input_ids.npy": ids, "attention_mask.npy": ids // ids})
    message = gearshift.refusal("model", "bench", shipped, "--data", "request", *gears)
    assert "Gather_" in message
    assert "1000" in message


def test_inspect(gearshift, shipped):
    result = gearshift.json("model", "inspect", shipped, *GEARS)
    assert [port["name"] for port in result["inputs"]] == ["input_ids", "attention_mask"]
    assert result["outputs"] == [
        {
            "name": "hidden_state",
            "type": "float32",
            "shape": [-1, -1, 32],
            "symbols": ["batch", "sequence", ""],
        }
    ]

    gear, dynamic = result["graphs"]["gear"], result["graphs"]["dynamic"]
    imported = Counter(node.op_type for node in onnx.load(shipped).graph.node)
    assert gear["operators"]["imported"] == imported
    assert [entry["outputs"] for entry in gear["entries"]] == [[[1, 8, 32]], [[4, 16, 32]]]
    for graph in (gear, dynamic):
        assert graph["init"]
        assert graph["deinit"]
        for entry in graph["entries"]:
            assert entry["main"]
            assert not {"Erf", "Softmax"} & entry["operators"].keys(), "GELU and attention fuse"
    (planned,) = gear["entries"][1]["static_models"]
    assert 0 < planned["workspace_bytes"] < planned["tensor_bytes"]


def test_inspect_lists_kernels_for_people_only_on_request(gearshift, shipped):
    short = gearshift("model", "inspect", shipped, *GEARS, "--no-fallback").stdout
    for fact in ("[batch,sequence,32]", "imported", "gear Init", "gear 1 Main", "workspace"):
        assert fact in short
    assert "dynamic" not in short
    full = gearshift("model", "inspect", shipped, *GEARS, "--no-fallback", "--kernels").stdout
    assert full.startswith(short)
    assert "Gather_" in full.removeprefix(short)
