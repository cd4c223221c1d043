"""model infer: requests, results, gear options and tensor files."""

import os

import numpy as np
import pytest
from graph_writer import GraphWriter
from small_models import write_model, write_tensors


def floats(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.fixture
def adder(tmp_path):
    return write_model(tmp_path / "add.onnx", "Add", {"a": ["batch", 3], "b": ["batch", 3]})


@pytest.fixture
def batches(tmp_path):
    """--data options for requests of one and of two rows, in the folders `one` and `two`."""
    write_tensors(tmp_path / "one", {"a.npy": floats(1, 3), "b.npy": floats(1, 3)})
    write_tensors(tmp_path / "two", {"input_0.pb": floats(2, 3), "input_1.pb": floats(2, 3)})
    return ["--data", "one", "--data", "two/", "--output", "out"]


def test_results_and_their_keys(gearshift, adder, batches, tmp_path):
    result = gearshift.json("model", "infer", adder, *batches, "--gear", "batch=2")
    assert result["cache"] == "off"
    assert [(run["data"], run["path"], run["gear"]) for run in result["runs"]] == [
        (str(tmp_path / "one"), "dynamic", None),
        (str(tmp_path / "two"), "gear", 0),
    ]
    assert all(isinstance(run["ms"], float) for run in result["runs"])
    for name, rows in (("one", 1), ("two", 2)):
        assert [path.name for path in (tmp_path / "out" / name).iterdir()] == ["output_0.npy"]
        output = np.load(tmp_path / "out" / name / "output_0.npy")
        np.testing.assert_array_equal(output, 2 * floats(rows, 3), strict=True)


@pytest.mark.parametrize(
    ("options", "paths"),
    [
        ("", "dynamic dynamic"),
        ("--gear batch=1 --gear batch=2 --no-fallback --threads 2 --backend cpu", "gear gear"),
        ("--input-shape a:-1,3;b:-1,3 --dynamic-dims 1,1;5,5", "gear dynamic"),
        ("--input-shape a:-1,3;b:-1,3 --dynamic-batch-size 2,4", "dynamic gear"),
        ("--input-shape a:1~2,3;b:1~2,3", "dynamic dynamic"),
        ("--option gears=batch=2", "dynamic gear"),
    ],
)
def test_gear_options_choose_the_path(gearshift, adder, batches, options, paths):
    runs = gearshift.json("model", "infer", adder, *batches, *options.split())["runs"]
    assert [run["path"] for run in runs] == paths.split()


def test_image_gears(gearshift, tmp_path):
    model = write_model(tmp_path / "image.onnx", "Relu", {"in:0": [1, "h", "w", 3]})
    write_tensors(tmp_path / "image", {"in:0.npy": floats(1, 4, 6, 3)})
    options = "--input-shape in:0:1,-1,-1,3 --dynamic-image-size 6,4;4,6 --input-format NHWC"
    result = gearshift.json(
        "model", "infer", model, "--data", "image", "--output", "out", *options.split()
    )
    assert result["runs"][0]["gear"] == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--gear batch=1 --no-fallback", "two"),
        ("--input-shape a:[0~1,3];b:[0~1,3]", "two"),
        ("--no-fallback", "--gear"),
        ("--gear bacth=1", "bacth"),
        ("--gear batch=many", "many"),
        ("--option threads", "NAME=VALUE"),
        ("--threads 0", "threads"),
        ("--backend abacus", "abacus"),
        ("--data nowhere", "nowhere"),
    ],
)
def test_bad_options(gearshift, adder, batches, options, cause):
    assert cause in gearshift.refusal("model", "infer", adder, *batches, *options.split())


def test_folders_of_one_name_keep_their_own_results(gearshift, adder, tmp_path):
    folders = ["monday/request", "tuesday/request", "request-2"]
    options = ["--output", "out"]
    for rows, folder in enumerate(folders, 1):
        write_tensors(tmp_path / folder, {"a.npy": floats(rows, 3), "b.npy": floats(rows, 3)})
        options += ["--data", folder]
    runs = gearshift.json("model", "infer", adder, *options)["runs"]
    for rows, name in enumerate(["request", "request-3", "request-2"], 1):
        assert runs[rows - 1]["output"] == str(tmp_path / "out" / name)
        assert np.load(tmp_path / "out" / name / "output_0.npy").shape == (rows, 3)


@pytest.mark.parametrize(
    ("second", "causes"),
    [
        ({}, ["request", "input 'b'"]),
        ({"B.npy": floats(1, 3)}, ["B.npy", "'a', 'b'"]),
        ({"b.npy": floats(1, 3), "input_2.pb": floats(1, 3)}, ["input_2.pb"]),
        ({"b.npy": np.ones((1, 3))}, ["b.npy", "float64", "input 'b'", "float32"]),
        ({"b.npy": floats(1, 4)}, ["b.npy", "[1,4]", "[batch,3]"]),
        ({"b.npy": np.array(["text"])}, ["b.npy", "<U4"]),
        ({"b.npy": np.array([None])}, ["b.npy", "|O"]),
        ({"b.npy": floats(5, 3)}, ["request", "only_node"]),
    ],
)
def test_bad_requests(gearshift, adder, tmp_path, second, causes):
    write_tensors(tmp_path / "request", {"a.npy": floats(2, 3), **second})
    message = gearshift.refusal("model", "infer", adder, "--data", "request", "--output", "out")
    assert [cause for cause in causes if cause not in message] == []
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("file", ["add.onnx", "one/b.npy", "two/input_1.pb"])
def test_a_truncated_file_is_named(gearshift, adder, batches, tmp_path, file):
    whole = (tmp_path / file).read_bytes()
    for size in (0, 5, len(whole) // 2, len(whole) - 1):
        (tmp_path / file).write_bytes(whole[:size])
        assert file in gearshift.refusal("model", "infer", adder, *batches)


def test_a_pipe_is_refused_and_not_waited_for(gearshift, adder, batches, tmp_path):
    (tmp_path / "one/b.npy").unlink()
    os.mkfifo(tmp_path / "one/b.npy")
    assert "one/b.npy" in gearshift.refusal("model", "infer", adder, *batches)


def test_an_output_folder_that_cannot_be_made(gearshift, adder, batches, tmp_path):
    (tmp_path / "out").write_text("kept")
    assert "cannot make" in gearshift("model", "infer", adder, *batches, status=1).stderr
    assert (tmp_path / "out").read_text() == "kept"


@pytest.mark.parametrize(
    "code", ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
)
@pytest.mark.parametrize("shape", [(), (5,), (2, 0, 3), (2, 3, 4)], ids=str)
def test_every_way_that_numpy_saves_an_array(gearshift, tmp_path, code, shape):
    array = np.array(np.random.default_rng(0).integers(-50, 50, shape)).astype(code)
    model = write_model(tmp_path / "copy.onnx", "Identity", {"x": shape}, code)
    forms = {
        "v1": (array, (1, 0)),
        "v2": (array, (2, 0)),
        "v3": (array, (3, 0)),
        "fortran": (array.copy(order="F"), None),
        "big-endian": (array.astype(f">{code}", order="F"), None),
    }
    options = ["--output", "out", "--data", write_tensors(tmp_path / "pb", {"input_0.pb": array})]
    for name, (form, version) in forms.items():
        (tmp_path / name).mkdir()
        with (tmp_path / name / "x.npy").open("wb") as file:
            np.lib.format.write_array(file, form, version)
        options += ["--data", name]

    gearshift("model", "infer", model, *options)
    for name in ("pb", *forms):
        output = np.load(tmp_path / "out" / name / "output_0.npy")
        np.testing.assert_array_equal(output, array, strict=True, err_msg=name)


def test_copies_of_a_model_share_a_cache_that_needs_no_key(gearshift, adder, batches, tmp_path):
    (tmp_path / "copy.onnx").write_bytes(adder.read_bytes())
    step = ["model", "infer", *batches, "--cache", "new/cache"]
    assert [gearshift.json(*step, m)["cache"] for m in (adder, "copy.onnx")] == ["miss", "hit"]


def test_a_memory_limit_has_units(gearshift, tmp_path):
    g = GraphWriter()
    hidden = g.MatMul(g.input("x", ["n", 8]), g.random(8, 256))
    model = g.save_model(tmp_path / "wide.onnx", [g.MatMul(hidden, g.random(256, 8))])
    step = ["model", "bench", model, "--shape", "n=1024", "--runs", 1, "--memory-limit"]
    gearshift(*step, "0.1 GiB")
    assert "512000" in gearshift(*step, "512kB", status=1).stderr
    assert "524288" in gearshift(*step, "512K", status=1).stderr
    for size in ("0", "-1M", "M", "nan", "1e30", "5 bits"):
        assert "expected an amount of memory" in gearshift.refusal(
            *step[:-1], f"--memory-limit={size}"
        )
