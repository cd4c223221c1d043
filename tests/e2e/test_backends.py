"""A second backend and an upgraded operator package, dropped in from the SDK's examples."""

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths
from small_models import write_tensors


def layers(tmp_path):
    """The toy claims the Gather, the Add and both forms of Linear; the CPU keeps the rest."""
    g = GraphWriter()
    ids = g.input("ids", ["n"], np.int64)
    x = g.Add(g.Gather(g.random(9, 20), ids), g.random(20))
    square = g.name_of(g.random(20, 20))
    x = g.Gemm(g.Tanh(g.MatMul(x, square)), square, g.random(20), transB=1)
    feeds = [{"ids": np.array(ids, np.int64)} for ids in ([3], [0, -1, 8, 2, 2])]
    return g.save_case(tmp_path / "layers", [x, g.Relu(g.Softmax(x))], feeds)


def test_the_toy_agrees_with_onnx_runtime(gearshift, tmp_path, on_toy):
    verify_on_both_paths(gearshift, layers(tmp_path), flags=(*on_toy, "--streams", 2))


def test_copies_are_made_only_where_the_backend_changes(gearshift, tmp_path, on_toy):
    flags = ("--gear", "n=5", "--no-fallback", *on_toy)
    report = gearshift.json("model", "inspect", layers(tmp_path) / "model.onnx", *flags)
    (model,) = report["graphs"]["gear"]["entries"][0]["static_models"]
    assert [f"{each['op']}:{each['backend']}" for each in model["launches"]] == [
        *("Upload:toy", "Gather:toy", "Add:toy", "Linear:toy", "Download:toy", "Tanh:cpu"),
        *("Upload:toy", "Linear:toy", "Download:toy", "Softmax:cpu", "Relu:cpu"),
    ]


def test_an_unknown_backend_is_refused(gearshift, tmp_path):
    model = layers(tmp_path) / "model.onnx"
    refused = gearshift("model", "inspect", model, "--backend", "toy", status=None)
    assert refused.returncode != 0
    assert "backend.toy" in refused.stderr


@pytest.mark.parametrize("gears", [(), ("--gear", "n=3")], ids=["fallback", "gears"])
def test_a_package_overrides_relu_only_when_asked(gearshift, tmp_path, build_folder, gears):
    g = GraphWriter()
    y = g.Relu(g.MatMul(g.input("x", ["n", 2]), g.random(2, 2)))
    case = g.save_case(tmp_path / "case", [y], [{"x": g.random(3, 2)}])
    flags = ("--plugin-path", build_folder / "examples", *gears)
    assert gearshift.json("model", "verify", case, *flags, "--opp-kernel", "Relu")["passed"] == 1

    write_tensors(case / "test_data_set_1", {"input_0.pb": np.full((3, 2), np.nan, np.float32)})
    infer = (
        "model",
        "infer",
        case / "model.onnx",
        "--data",
        case / "test_data_set_1",
        "--output",
        "out",
        *flags,
    )
    gearshift(*infer)
    assert "(Relu): element 0 is NaN" in gearshift.refusal(*infer, "--opp-kernel", "Relu")
    assert "registry opp_kernel" in gearshift.refusal(*infer, "--opp-kernel", "all")


def test_the_toy_has_every_ability_and_the_cpu_none(gearshift, build_folder):
    report = gearshift.json("feature", "report", "--plugin-path", build_folder / "examples")
    agreed = {
        each["backend"]: {feature["name"] for feature in each["features"] if feature["supported"]}
        for each in report["backends"]
    }
    every = {"DevicePorts", "DeviceCopy", "DeviceFill", "PinnedMemory", "Replay"}
    every |= {"DeferredCalls", "DeviceClock", "FreeMemory"}
    assert (agreed["toy"] & every, agreed["cpu"] & every) == (every, set())


def test_a_profile_has_every_launch_of_a_gear_that_would_be_replayed(gearshift, tmp_path, on_toy):
    case = layers(tmp_path)
    data = [case / "test_data_set_1"] * 4
    infer = ("model", "infer", case / "model.onnx", "--gear", "n=5", *on_toy, "--data", *data)
    gearshift(*infer, "--output", "replayed")
    result = gearshift.json(*infer, "--output", "profiled", "--profile", "trace.json")
    calls = {each["op"]: each["calls"] for each in result["profile"]["operators"]}
    assert [calls[op] for op in ("Upload", "Gather", "Add", "Linear")] == [8, 4, 4, 8]
    replayed, profiled = (
        [np.load(file) for file in sorted(gearshift.folder.glob(f"{folder}/*/*.npy"))]
        for folder in ("replayed", "profiled")
    )
    assert len(replayed) == 8
    np.testing.assert_equal(replayed, profiled)


@pytest.mark.parametrize("option", ["device_inputs=ids", "device_outputs=*"])
def test_host_memory_is_never_taken_for_the_devices(gearshift, tmp_path, on_toy, option):
    case = layers(tmp_path)
    infer = ("model", "infer", case / "model.onnx", "--data", case / "test_data_set_0", *on_toy)
    refusal = gearshift.refusal(*infer, "--output", "out", "--option", option)
    assert f"the option {option.split('=')[0]} names" in refusal
