"""Fusions that plugins bring: the SDK's example, and those of fusion_plugin.c."""

import json
from pathlib import Path

import numpy as np
import pytest
from graph_writer import GraphWriter, verify_on_both_paths
from kernel_plugins import build_kernel
from small_plugins import compile_plugin
from test_cache import outcomes

SOURCE = Path(__file__).with_name("fusion_plugin.c")
PLUGINS = ("--plugin-path", "plugins")


def build_fusion(folder, shift=2, late=False, fault=""):
    offer = {"name": "fusion.small", "version": "1.0", "interface": "gearshift.draft.fusion/1"}
    manifest = {"name": "small_fusion", "version": "1.0.0", "abi": 1, "features": [offer]}
    macros = {"MANIFEST": json.dumps(manifest), "SHIFT": shift, "LATE": int(late), "FAULT": fault}
    return compile_plugin(SOURCE, macros, folder / "plugins/small_fusion.so")


def operators(gearshift, case, *flags):
    report = gearshift.json("model", "inspect", case / "model.onnx", *flags)
    return report["graphs"]["dynamic"]["entries"][0]["operators"]


@pytest.fixture
def shifted(tmp_path):
    """A case with a sum that the fusion knows. Its operator is installed."""
    build_kernel(tmp_path / "plugins/shift.so", shift=2)
    g = GraphWriter()
    y = g.Add(g.Tanh(g.Add(g.input("x", ["n", 3]), 2.0)), 3.0)
    return g.save_case(tmp_path / "case", [y], [{"x": g.random(4, 3)}])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_the_example(gearshift, tmp_path, build_folder, dtype):
    g = GraphWriter()
    x = g.input("x", ["n", 5], dtype)
    outputs = [g.Mul(g.Tanh(g.Softplus(x)), x), g.Mul(x, g.Tanh(g.Softplus(g.Neg(x))))]
    case = g.save_case(tmp_path / "case", outputs, [{"x": g.random(3, 5).astype(dtype)}])
    flags = ("--plugin-path", build_folder / "examples")
    assert "Mish" not in operators(gearshift, case)
    found = operators(gearshift, case, *flags)
    assert (found["Mish"], found["Softplus"], found["Mul"]) == (1, 1, 1)
    verify_on_both_paths(gearshift, case, flags=(*flags, "--rtol", 4 * np.finfo(dtype).resolution))


def test_a_fusion_into_the_plugins_own_operator(gearshift, tmp_path, shifted):
    build_fusion(tmp_path)
    assert operators(gearshift, shifted, *PLUGINS) == {"Shift": 1, "Tanh": 1, "Add": 1}
    verify_on_both_paths(gearshift, shifted, flags=PLUGINS)


def test_it_takes_nothing_from_a_second_backend(gearshift, tmp_path, shifted, on_toy):
    build_fusion(tmp_path)
    assert operators(gearshift, shifted, *PLUGINS, *on_toy)["Add"] == 2


def test_a_late_fusion_extends_one_of_ours(gearshift, tmp_path):
    build_fusion(tmp_path, late=True)
    g = GraphWriter()
    y = g.Neg(g.Gemm(g.input("x", ["n", 3]), g.random(5, 3), transB=1))
    case = g.save_case(tmp_path / "case", [y], [{"x": g.random(4, 3)}])
    assert operators(gearshift, case, *PLUGINS) == {"Linear": 1}
    verify_on_both_paths(gearshift, case, flags=PLUGINS)


def test_the_cache_serves_no_plan_across_a_change_of_fusions(gearshift, tmp_path, shifted):
    def twice():
        return [outcomes(gearshift, shifted, *PLUGINS, "--gears-from-data") for _ in range(2)]

    assert twice() == [{"miss"}, {"hit"}]
    build_fusion(tmp_path)
    assert twice() == [{"miss"}, {"hit"}]
    build_fusion(tmp_path, shift=7)
    assert twice() == [{"miss"}, {"hit"}]
    (tmp_path / "plugins/small_fusion.so").unlink()
    assert twice() == [{"hit"}, {"hit"}]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("status", "(Add): it gave up"),
        ("cycle", "(Add): its Shift reads the output that it replaces"),
        ("stray", "(Add): it names the value 4711, which it was not given"),
        ("unknown", "(org.small.Nothing): no plugin defines this operator"),
    ],
)
def test_a_faulty_fusion_is_named(gearshift, tmp_path, shifted, fault, message):
    build_fusion(tmp_path, fault=fault)
    process = gearshift("model", "inspect", shifted / "model.onnx", *PLUGINS, status=None)
    assert process.returncode in (1, 2)
    assert "fusion.small: " in process.stderr
    assert message in process.stderr


def test_a_replacement_of_another_shape_is_dropped(gearshift, tmp_path, shifted):
    build_fusion(tmp_path, fault="shape")
    assert operators(gearshift, shifted, *PLUGINS) == {"Add": 2, "Tanh": 1}


def test_a_broken_table_costs_a_warning(gearshift, tmp_path, shifted):
    build_fusion(tmp_path, fault="empty")
    process = gearshift("model", "inspect", shifted / "model.onnx", *PLUGINS)
    assert "fusion.small is left out" in process.stderr
    assert "gs_fusion.rewrite is NULL" in process.stderr
