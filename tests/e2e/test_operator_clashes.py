"""Two providers of one operator, kernel or feature: the user chooses."""

import re

import numpy as np
import onnx
import pytest
from kernel_plugins import X, build_kernel, infer, node, save_case
from small_plugins import build_plugin

RELU = np.maximum(X, 0)


@pytest.fixture
def folder(gearshift, tmp_path, monkeypatch):
    monkeypatch.setenv("GEARSHIFT_PLUGIN_PATH", str(tmp_path / "plugins"))
    return tmp_path / "plugins"


def output(gearshift, case, *flags):
    gearshift(*infer(case, *flags))
    (path,) = (gearshift.folder / "out").rglob("*.npy")
    return np.load(path)


def choices(gearshift, case):
    return re.findall(r"--prefer (\S+)", gearshift.refusal(*infer(case)))


@pytest.mark.parametrize("defines", [False, True], ids=["kernel", "operator"])
@pytest.mark.parametrize("fusable", [False, True], ids=["alone", "after a product"])
def test_a_built_in_operator_is_replaced_only_by_choice(gearshift, folder, defines, fusable):
    build_kernel(folder / "mine.so", "Relu", shift=100, defines=defines)
    nodes = [node("MatMul" if fusable else "Max", ["x", "w" if fusable else "x"], "h")]
    case = save_case(folder.parent / "case", [*nodes, node("Relu", ["h"], "y")])
    built_in = "Relu=lowering" if defines else "Relu=operators.cpu"
    assert set(choices(gearshift, case)) == {built_in, "Relu=operators.mine"}
    for choice, expected in [
        (["Relu=operators.mine"], X + 100),
        (["operators.mine", "--gear", "n=1"], X + 100),
        ([built_in], RELU),
        (["operators.cpu"], RELU),
        (["operators.mine", built_in], RELU),
    ]:
        np.testing.assert_array_equal(output(gearshift, case, "--prefer", *choice), expected)


def test_choosing_the_built_in_kernel_keeps_fusion(gearshift, folder):
    build_kernel(folder / "mine.so", "Relu", defines=False)
    nodes = [node("MatMul", ["x", "w"], "h"), node("Relu", ["h"], "y")]
    model = save_case(folder.parent / "case", nodes) / "model.onnx"
    report = gearshift.json("model", "inspect", model, "--prefer", "operators.cpu")
    (graph,) = report["graphs"].values()
    assert "Relu" not in graph["entries"][0]["operators"]


def test_a_fused_operator_clashes_too(gearshift, folder):
    build_kernel(folder / "mine.so", "gearshift.Linear", shift=100, defines=False)
    case = save_case(folder.parent / "case", [node("MatMul", ["x", "w"], "y")])
    mine, built_in = choices(gearshift, case)
    np.testing.assert_array_equal(output(gearshift, case, "--prefer", mine), X + 100)
    np.testing.assert_array_equal(output(gearshift, case, "--prefer", built_in), X)


def test_two_strangers(gearshift, folder):
    for shift, name in enumerate(["first", "second"], 1):
        build_kernel(folder / f"{name}.so", shift=shift)
    case = save_case(folder.parent / "case", [node("org.small.Shift", ["x"], "y")])
    offered = choices(gearshift, case)
    assert offered == ["org.small.Shift=operators.first", "org.small.Shift=operators.second"]
    for shift, choice in enumerate(offered, 1):
        flags = ("--prefer", choice, "--cache", "cache")
        np.testing.assert_array_equal(output(gearshift, case, *flags), X + shift)
    for slip in ["operators.frist", "Relu=operators.first"]:
        assert "does not offer" in gearshift.refusal(*infer(case, "--prefer", slip))


def test_what_the_model_does_not_meet_needs_no_choice(gearshift, folder):
    build_kernel(folder / "other_operator.so", "Tanh", shift=100)
    build_kernel(folder / "other_type.so", "Relu", 100, defines=False, type=onnx.TensorProto.INT16)
    case = save_case(folder.parent / "case", [node("Relu", ["x"], "y")])
    np.testing.assert_array_equal(output(gearshift, case), RELU)


def test_taking_the_name_of_the_built_in_kernels_needs_a_pin(gearshift, folder):
    path = build_kernel(folder / "mine.so", "Relu", 100, defines=False, feature="operators.cpu")
    case = save_case(folder.parent / "case", [node("Relu", ["x"], "y")])
    message = gearshift.refusal(*infer(case))
    assert f"operators.cpu of {path} takes the place of" in message
    pin = re.search(r"--pin ([^\s,]+)", message)[1]
    np.testing.assert_array_equal(output(gearshift, case, "--pin", pin), X + 100)


def test_a_step_that_hides_another_plugins_says_so(gearshift, folder):
    path = build_plugin(folder / "mine.so", "model.operators")
    assert f"model.operators of {path} takes the place of" in gearshift("model", "operators").stderr
    assert gearshift("model", "operators", "--pin", "model.operators@=1.0").stderr == ""
    build_plugin(path, "model.operators", name="lowering")  # Its own later release.
    assert gearshift("model", "operators").stderr == ""
