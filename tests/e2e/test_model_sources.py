"""Models that are not ONNX files: the SDK's example, and the sources of source_plugin.c."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from graph_writer import GraphWriter
from small_plugins import compile_plugin

from gearshift import Session

SOURCE = Path(__file__).with_name("source_plugin.c")
PLUGINS = ("--plugin-path", "plugins")
X = np.random.default_rng(0).standard_normal((3, 6), np.float32)


def write_stack(folder, seed, widths=(6, 20, 4)):
    """Returns what it gives for X."""
    rng = np.random.default_rng(seed)
    weights = [rng.standard_normal(shape, np.float32) for shape in itertools.pairwise(widths)]
    folder.mkdir(exist_ok=True)
    (folder / "sizes.txt").write_text(" ".join(map(str, widths)) + "\n")
    (folder / "weights.bin").write_bytes(b"".join(weight.tobytes() for weight in weights))
    y = X
    for weight in weights:
        y = np.tanh(y @ weight)
    return y


def infer(gearshift, model, *flags):
    (gearshift.folder / "request").mkdir(exist_ok=True)
    np.save(gearshift.folder / "request/x.npy", X)
    result = gearshift.json("model", "infer", model, "--data", "request", "--output", "out", *flags)
    return result, np.load(gearshift.folder / "out/request/output_0.npy")


@pytest.fixture
def examples(build_folder):
    return ("--plugin-path", build_folder / "examples")


@pytest.mark.parametrize("flags", [(), ("--gear", "rows=3"), ("--map-weights",)], ids=str)
def test_a_folder_runs_as_a_model(gearshift, tmp_path, examples, flags):
    expected = write_stack(tmp_path / "stack", 1)
    np.testing.assert_allclose(infer(gearshift, "stack", *examples, *flags)[1], expected, atol=1e-5)


def test_the_other_entrances_open_it(gearshift, tmp_path, examples):
    expected = write_stack(tmp_path / "stack", 1)
    report = gearshift.json("model", "inspect", "stack", *examples)
    assert report["graphs"]["dynamic"]["entries"][0]["operators"] == {"Linear": 2, "Tanh": 2}
    (y,) = Session(tmp_path / "stack", plugin_path=examples[1]).run(None, {"x": X})
    np.testing.assert_allclose(y, expected, atol=1e-5)
    assert "stack: " in gearshift("model", "inspect", "stack", status=None).stderr


def test_the_cache_goes_by_the_skeleton_and_the_weights(gearshift, tmp_path, examples):
    stacks = [(1, (6, 20, 4)), (1, (6, 20, 4)), (2, (6, 20, 4)), (2, (6, 10, 14))]
    for (seed, widths), outcome in zip(stacks, ("miss", "hit", "miss", "miss"), strict=True):
        expected = write_stack(tmp_path / "stack", seed, widths)
        result, y = infer(gearshift, "stack", *examples, "--cache", "cache")
        assert result["cache"] == outcome
        np.testing.assert_allclose(y, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("sizes.txt", b"6 twenty", "stack: sizes.txt must hold two or more whole numbers"),
        ("weights.bin", bytes(500), "it needs 320 bytes at offset 480, but 'weights.bin' has only"),
    ],
    ids=["sizes", "weights"],
)
def test_a_damaged_model_is_refused(gearshift, tmp_path, examples, name, content, message):
    write_stack(tmp_path / "stack", 1)
    (tmp_path / "stack" / name).write_bytes(content)
    assert message in gearshift.refusal("model", "inspect", "stack", *examples)


def build_source(folder, name="small", fault=""):
    feature = f"model_source.{name}"
    offer = {"name": feature, "version": "1.0", "interface": "gearshift.draft.model_source/1"}
    offer["options"] = [{"name": f"{name}.complaint", "type": "string", "help": "Fail with this"}]
    manifest = {"name": name, "version": "1.0.0", "abi": 1, "features": [offer]}
    macros = {"MANIFEST": json.dumps(manifest), "FEATURE": feature, "FAULT": fault}
    compile_plugin(SOURCE, macros, folder / f"plugins/{name}.so")


@pytest.fixture
def doubling(tmp_path):
    """The same model as plain.onnx, and as model.small."""
    g = GraphWriter()
    y = g.Mul(g.input("x", ["n", 6]), np.full(6, 2, np.float32))
    model = onnx.load(g.save_model(tmp_path / "plain.onnx", [y]))
    external = {"save_as_external_data": True, "location": "data", "size_threshold": 0}
    onnx.save(model, str(tmp_path / "model.small"), "protobuf", **external)
    shutil.copy(tmp_path / "data", tmp_path / "model.small.data")


def test_only_the_files_that_a_source_names_are_opened(gearshift, tmp_path, doubling):
    build_source(tmp_path)
    (tmp_path / "data").write_bytes(bytes(24))
    np.testing.assert_equal(infer(gearshift, "model.small", *PLUGINS)[1], 2 * X)
    build_source(tmp_path, fault="no file")
    refusal = gearshift.refusal("model", "inspect", "model.small", *PLUGINS)
    assert "external data 'data': the model's source names no file for it" in refusal


def test_onnx_files_stay_onnx(gearshift, tmp_path, doubling):
    build_source(tmp_path)
    shutil.copy(tmp_path / "plain.onnx", tmp_path / "plain.pb")
    np.testing.assert_equal(infer(gearshift, "plain.pb", *PLUGINS)[1], 2 * X)
    build_source(tmp_path, fault="greedy")
    np.testing.assert_equal(infer(gearshift, "plain.onnx", *PLUGINS)[1], 2 * X)


def test_a_source_gets_the_options_that_it_declares(gearshift, tmp_path, doubling):
    build_source(tmp_path)
    inspect = ("model", "inspect", "model.small", *PLUGINS, "--option")
    assert "model.small: too cold" in gearshift.refusal(*inspect, "small.complaint=too cold")
    assert "small.complaint" in gearshift.refusal(*inspect, "small.complain=1")


def test_faulty_and_rival_sources_are_named(gearshift, tmp_path, doubling):
    inspect = ("model", "inspect", "model.small", *PLUGINS)
    build_source(tmp_path, fault="silent")
    assert "model.small: model_source.small gives no skeleton" in gearshift.refusal(*inspect)
    build_source(tmp_path, "twin")
    assert "both model_source.small and model_source.twin" in gearshift.refusal(*inspect)
