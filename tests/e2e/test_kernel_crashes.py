"""A crash in an operator or a kernel names the plugin and the node."""

import shutil
import signal
import subprocess

import pytest
from kernel_plugins import build_kernel, infer, node, save_case
from ranks import launch
from small_plugins import INCLUDE

SHIFT = "org.small.Shift"
GEAR = ("--gear", "n=1", "--no-fallback")


@pytest.fixture
def case(gearshift, tmp_path, monkeypatch):
    """Two branches, so that one can run on a side stream."""
    monkeypatch.setenv("GEARSHIFT_PLUGIN_PATH", str(tmp_path / "plugins"))
    nodes = [node("Tanh", ["x"], "a"), node(SHIFT, ["x", "w"], "b"), node("Add", ["a", "b"], "y")]
    return save_case(tmp_path / "case", nodes)


def report(path, stage, signal_name="SIGSEGV"):
    return f"plugin {path}: it crashed ({signal_name}) in the {stage} of node 'to b' ({SHIFT});"


@pytest.mark.parametrize(
    ("fault", "stage", "signal_name"),
    [
        ("infer", "shape function", "SIGSEGV"),
        ("prepare", "preparation", "SIGSEGV"),
        ("pack", "packing", "SIGSEGV"),
        ("launch", "launch", "SIGSEGV"),
        ("abort", "launch", "SIGABRT"),
        ("overflow", "launch", "SIGSEGV"),
        ("pool", "launch", "SIGSEGV"),
    ],
)
def test_each_stage_on_each_path(gearshift, case, tmp_path, fault, stage, signal_name):
    path = build_kernel(tmp_path / "plugins/bad.so", fault=fault)
    for flags in [(), GEAR, ("--streams", 2), (*GEAR, "--streams", 2, "--profile", "trace.json")]:
        process = gearshift(*infer(case, "--threads", 3, *flags), status=1)
        assert report(path, stage, signal_name) in process.stderr
        assert process.stderr.count("crashed") == 1


def test_while_constants_are_folded(gearshift, case, tmp_path):
    path = build_kernel(tmp_path / "plugins/bad.so", fault="launch")
    folded = save_case(tmp_path / "folded", [node(SHIFT, ["w"], "b"), node("MatMul", "xb", "y")])
    assert report(path, "launch") in gearshift(*infer(folded), status=1).stderr


def test_on_a_rank(gearshift, case, tmp_path):
    path = build_kernel(tmp_path / "plugins/bad.so", fault="launch")
    process = gearshift(*launch(2, *infer(case, "--expert-parallel")), status=1)
    assert report(path, "launch") in process.stderr


def test_in_work_that_a_backend_has_queued(gearshift, case, root, tmp_path):
    sources = shutil.copytree(root / "sdk/template/backend", tmp_path / "toy")
    manifest = (sources / "manifest.json").read_text()
    (sources / "kernels.cpp").write_text(
        '#include "device.hpp"\n#include "gearshift/cpp/plugin.hpp"\n'
        f'GS_MANIFEST(R"({manifest})");\n'
        "struct Wild { void Run(const gs::Launch& launch) const {"
        "  gs::HostStream::From(launch.stream()).Enqueue([]() -> gs_status* { abort(); }); } };\n"
        'void accelerator::AddKernels(gs::OperatorSet& s) { s.AddKernel<Wild>("toy", "", "Tanh"); }'
    )
    path = tmp_path / "plugins/toy.so"
    path.parent.mkdir()
    command = ["c++", "-std=c++20", "-shared", "-fPIC", "-fvisibility=hidden", "-I", INCLUDE]
    includes = (f'#include "{name}.cpp"\n' for name in ("abilities", "device", "kernels"))
    (sources / "all.cpp").write_text("".join(includes))
    subprocess.run([*command, sources / "all.cpp", "-o", path], check=True)
    tanh = save_case(tmp_path / "tanh", [node("Tanh", ["x"], "y")])
    for flags in [(), GEAR]:
        process = gearshift(*infer(tanh, "--backend", "toy", *flags), status=1)
        assert (
            f"{path}: it crashed (SIGABRT) in the launch of node 'to y' (Tanh);" in process.stderr
        )


SCRIPT = """import faulthandler, os, sys, numpy, gearshift
faulthandler.enable()
session = gearshift.Session(sys.argv[1])
session.run(None, {"x": numpy.ones((1, 3), "f")})
os.abort()"""


def test_an_embedding_program_keeps_its_handler(python, case, tmp_path):
    path = build_kernel(tmp_path / "plugins/bad.so", fault="launch")
    process = python("-c", SCRIPT, case / "model.onnx", status=-signal.SIGSEGV)
    assert report(path, "launch") in process.stderr
    assert "Fatal Python error" in process.stderr

    build_kernel(path)
    process = python("-c", SCRIPT, case / "model.onnx", status=-signal.SIGABRT)
    assert "crashed" not in process.stderr
    assert "Fatal Python error" in process.stderr
