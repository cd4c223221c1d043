"""What the GPU backends say when something is missing or goes wrong, and their cache of kernels."""

import re

import numpy as np
import pytest
from graph_writer import GraphWriter

import gearshift as package
from tests.gpu.devices import require_device


@pytest.fixture(autouse=True)
def _opencl():
    require_device("opencl")


def table_case(folder, rows=9):
    g = GraphWriter()
    y = g.Gather(g.random(rows, 256), g.input("ids", [3], np.int64))
    return g.save_case(folder / "case", [y], [{"ids": np.array([0, 8, 2])}])


def failure(gearshift, case, *flags):
    result = gearshift.json("model", "verify", case, "--backend", "opencl", *flags, status=1)
    return result["cases"][0]["reason"]


def test_the_plugin_passes_its_check(gearshift, build_folder):
    report = gearshift("plugins", "check", build_folder / "lib/gearshift/opencl.so").stdout
    assert re.search(r"abilities.opencl +passed .*replay, deferred, clock, free", report)


def test_without_a_driver_the_cause_is_named(gearshift, tmp_path, monkeypatch):
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    missing = {
        each["backend"]: each["reason"] for each in gearshift.json("gpu", "devices")["missing"]
    }
    assert "finds no driver" in missing["opencl"]
    case = table_case(tmp_path)
    assert "backend opencl: the OpenCL loader finds no driver" in failure(gearshift, case)
    assert gearshift.json("model", "verify", case)["passed"] == 1


def test_explain_names_a_library_that_is_missing(gearshift, build_folder):
    assert gearshift.json("plugins", "explain", "backend.opencl")["missing_libraries"] == []
    reasons = [each["reason"] for each in gearshift.json("gpu", "devices")["missing"]]
    if any("libcuda.so.1" in reason for reason in reasons):
        assert "libcuda.so.1" in gearshift("plugins", "explain", "backend.cuda").stdout


def test_a_device_that_is_not_there_is_refused(gearshift, tmp_path):
    reason = failure(gearshift, table_case(tmp_path), "--option", "opencl.device=99")
    assert "there is no device 99" in reason


def test_a_model_that_does_not_fit_says_what_it_needs_and_has(tmp_path):
    model = table_case(tmp_path, rows=2048) / "model.onnx"
    with pytest.raises(package.OutOfMemoryError, match=r"need 2097152 bytes.* has \d+ free"):
        package.Session(model, backend="opencl", options={"opencl.memory_bytes": "1MiB"})
    feed = {"ids": np.array([5, 2047, 0])}
    (wanted,) = package.Session(model).run(None, feed)
    np.testing.assert_array_equal(
        package.Session(model, backend="opencl").run(None, feed)[0], wanted
    )


def test_a_kernel_that_fails_to_build_is_named_with_the_compilers_words(
    gearshift, tmp_path, monkeypatch
):
    if "PoCL" not in str(gearshift.json("gpu", "devices")["devices"]):
        pytest.skip("only PoCL takes flags from the environment")
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-Dscratch=+")
    reason = failure(gearshift, table_case(tmp_path), "--option", "opencl.kernel_cache=off")
    assert re.search(r"(?s)\(Gather\): kernel \w+ of general/\S+: it does not build.*error", reason)


def test_a_bad_index_fails_its_run_alone_also_in_a_replay(tmp_path):
    model = table_case(tmp_path) / "model.onnx"
    device, cpu = package.Session(model, backend="opencl"), package.Session(model)
    for turn in range(4):
        with pytest.raises(package.Error, match=rf"\(Gather\).*{9 + turn}"):
            device.run(None, {"ids": np.array([0, 9 + turn, 1])})
        good = {"ids": np.array([turn, -1, 1])}
        np.testing.assert_array_equal(device.run(None, good)[0], cpu.run(None, good)[0])


def test_nodes_that_stay_on_the_cpu_are_reported(gearshift, tmp_path):
    g = GraphWriter()
    y = g.Det(g.input("x", [2, 2]))
    case = g.save_case(tmp_path / "case", [y], [{"x": g.random(2, 2)}])
    process = gearshift("model", "verify", case, "--backend", "opencl")
    assert "1 Det (backend opencl has no kernel for it)" in process.stderr
    flags = ("--data", case / "test_data_set_0", "--output", "out", "--backend", "opencl")
    (node,) = gearshift.json("model", "infer", case / "model.onnx", *flags)["cpu_nodes"]
    assert (node["op"], node["reason"]) == ("Det", "backend opencl has no kernel for it")


def test_built_kernels_are_kept_and_a_damaged_one_is_built_again(gearshift, tmp_path):
    command = ("model", "verify", table_case(tmp_path), "--backend", "opencl", "--cache", "kept")
    gearshift(*command)
    (path,) = (tmp_path / "kept").glob("kernel-*.gscache")
    first = path.stat().st_ino
    assert not gearshift(*command).stderr
    assert path.stat().st_ino == first

    path.write_bytes(path.read_bytes()[:-1] + b"?")
    assert "is damaged" in gearshift(*command).stderr
    assert not gearshift(*command).stderr
