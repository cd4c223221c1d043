"""`plugins check` passes our own plugins, and finds what is wrong with others."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from kernel_plugins import build_kernel, node, save_case
from small_plugins import INCLUDE, build_plugin


def verdicts(result):
    return {(each["feature"], each["check"]): each["verdict"] for each in result["checks"]}


def test_our_own_plugins_pass(gearshift, build_folder, root, tiny_moe, tmp_path):
    np.save(tmp_path / "load.npy", np.arange(12).reshape(3, 4))
    (tmp_path / "inspect.json").write_text(json.dumps({"model": str(tiny_moe / "model.onnx")}))
    samples = {
        "cpu": [f"operators.cpu={tiny_moe}"],
        "late_norms": [f"architecture.late_norms={root}/sdk/template/architecture/sample"],
        "model": ["model.inspect=inspect.json"],
        "hotspot": [f"load_reader.mindie={root}/configs/made-up-dump", "load_reader.npy=load.npy"],
    }
    found = {}
    devices = gearshift.json("gpu", "devices")["devices"]
    without_device = {"cuda", "opencl"} - {
        each["backend"] for each in devices if each["is_default"]
    }
    for path in [*build_folder.glob("lib/gearshift/*.so"), *build_folder.glob("examples/*.so")]:
        if path.stem in without_device:
            continue
        flags = [f"--sample={sample}" for sample in samples.get(path.stem, ())]
        found |= verdicts(gearshift.json("plugins", "check", path, *flags))
    for check in [
        ("backend.cpu", "events"),
        ("backend.toy", "memory"),
        *(
            ("abilities.toy", each)
            for each in [
                "records",
                "ports",
                "copy",
                "fill",
                "pinned",
                "replay",
                "deferred",
                "clock",
                "free",
            ]
        ),
        ("operators.cpu", "samples"),
        ("operators.soft_clip", "kernels"),
        ("architecture.late_norms", "samples"),
        ("model.inspect", "samples"),
        ("load_reader.mindie", "samples"),
        ("load_reader.npy", "damage"),
        ("placement_policy.search", "budgets"),
        ("hybrid.manager", "slots"),
    ]:
        assert found[check] == "passed", check


@pytest.mark.parametrize(
    ("plugin", "check", "message"),
    [
        ({"abi": 2}, "manifest", "ABI 2"),
        ({"flags": ["-Wl,--defsym=stray=gs_plugin_entry"]}, "exports", "make them static"),
        ({"needs": [{"name": "absent.feature"}]}, "needs", "absent.feature"),
        ({"fault": "crash on load"}, "load", "SIGSEGV"),
        ({"fault": "hang on load"}, "load", "hung for 3 s"),
        ({"fault": "abort in create"}, "create", "SIGABRT"),
        ({"fault": "undeclared result"}, "samples", "'other'"),
        ({"kind": "backend"}, "slots", "gs_backend.open is NULL"),
        ({"kind": "placement_policy"}, "plans", "holds an expert twice"),
        ({"kind": "load_reader", "fault": "claims all"}, "other files", "sure that it can read"),
        ({"kind": "operators", "fault": "trusts the node"}, "shapes", "Sevens(): it crashed"),
        ({"kind": "operators", "fault": "writes too much"}, "kernels", "wrote beyond"),
        ({"kind": "operators", "fault": "writes too little"}, "kernels", "unwritten"),
    ],
)
def test_a_fault_is_found(gearshift, tmp_path, plugin, check, message):
    path = build_plugin(tmp_path / "bad.so", **plugin)
    (tmp_path / "options.json").write_text("{}")
    flags = ["--timeout", 3] * (plugin.get("fault") == "hang on load")
    flags += ["--sample", "options.json"] * (check == "samples")
    process = gearshift("plugins", "check", path, *flags, "--json", status=1)
    first = next(c for c in json.loads(process.stdout)["checks"] if c["verdict"] == "failed")
    assert first["check"] == check
    assert message in first["message"]
    assert f"{path}: " in process.stderr


def check(gearshift, path, *flags, status=0):
    result = gearshift.json("plugins", "check", path, *flags, status=status)
    return {each["check"]: (each["verdict"], each["message"]) for each in result["checks"]}


@pytest.mark.parametrize(
    ("fault", "parts"),
    [
        ("required", ["gains=[", "reach=", "wrote beyond the", "of output 0"]),
        ("optional", ["reach=", "wrote before the start of output 0"]),
        ("mode", ['mode="thorough"', "wrote beyond the 8 bytes of its workspace"]),
    ],
)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_stray_write_that_takes_attributes_is_found(gearshift, tmp_path, fault, parts, seed):
    path = build_kernel(tmp_path / "bad.so", fault=fault)
    verdict, message = check(gearshift, path, "--seed", seed, status=1)["kernels"]
    assert verdict == "failed"
    assert [part for part in parts if part not in message] == [], message


@pytest.mark.parametrize(
    ("op", "plugin"),
    [("org.small.Shift", {"fault": "secret"}), ("Abs", {"fault": "beyond", "defines": False})],
)
def test_what_only_a_sample_reaches_is_skipped_or_found(gearshift, tmp_path, op, plugin):
    path = build_kernel(tmp_path / "bad.so", op, **plugin)
    found = check(gearshift, path)
    assert {found[name][0] for name in ("shapes", "kernels", "samples")} == {"skipped"}
    attributes = {"reach": 4711} if "defines" not in plugin else {}
    case = save_case(tmp_path / "case", [node(op, ["x"], "y", **attributes)])
    verdict, message = check(gearshift, path, "--sample", case, status=1)["samples"]
    assert verdict == "failed"
    assert "wrote beyond the 12 bytes of output 0" in message


def test_a_sample_counts_for_the_kernels_that_it_runs(gearshift, tmp_path):
    path = build_kernel(tmp_path / "sound.so")
    case = save_case(tmp_path / "case", [node("org.small.Shift", ["x"], "y")])
    assert gearshift.json("plugins", "check", path, "--sample", case)["complete"]
    other = save_case(tmp_path / "other", [node("Max", ["x", "x"], "y")])
    assert check(gearshift, path, "--sample", other)["samples"][0] == "skipped"


def test_what_was_not_tested_is_not_said_to_pass(gearshift, tmp_path):
    result = gearshift.json("plugins", "check", build_plugin(tmp_path / "step.so"))
    assert result["passed"]
    assert not result["complete"]
    assert verdicts(result)["small.version", "samples"] == "skipped"


def test_bad_usage(gearshift, tmp_path):
    assert "no such file" in gearshift.refusal("plugins", "check", "absent.so")
    path = build_plugin(tmp_path / "step.so")
    assert "absent.json" in gearshift.refusal("plugins", "check", path, "--sample", "absent.json")


def test_a_fault_in_each_ability_of_a_backend_is_found(gearshift, root, tmp_path):
    faults = {
        "ports": ("Blocks::Live().Check(memory, bytes);", ""),
        "copy": ("(source), bytes,", "(source), bytes - 1,"),
        "fill": ("value, bytes);", "value, bytes + 1);"),
        "pinned": ("= operator new(bytes, kAlignment);", "= new (kAlignment) char[bytes + 1] + 1;"),
        "clock": ("*out_ns = gs::NowNs();", "*out_ns = gs::NowNs() / 1000;"),
        "replay": ("= work()) return failure;", "= work(); true) return failure;"),
    }
    sources = shutil.copytree(root / "sdk/template/backend", tmp_path / "toy")
    text = (sources / "abilities.cpp").read_text().replace("operator delete(address,", "(void)(")
    for sound, faulty in faults.values():
        assert sound in text
        text = text.replace(sound, faulty)
    (sources / "all.cpp").write_text(
        f'{text}#include "device.cpp"\nvoid accelerator::AddKernels(gs::OperatorSet&) {{}}\n'
        f'GS_MANIFEST(R"({(sources / "manifest.json").read_text()})");\n'
    )
    command = ["c++", "-std=c++20", "-shared", "-fPIC", "-fvisibility=hidden", "-I", INCLUDE]
    subprocess.run([*command, sources / "all.cpp", "-o", tmp_path / "toy.so"], check=True)
    found = verdicts(gearshift.json("plugins", "check", tmp_path / "toy.so", status=1))
    assert found["abilities.toy", "records"] == "passed"
    assert {found["abilities.toy", check] for check in faults} == {"failed"}
