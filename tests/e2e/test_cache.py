"""The compile cache between processes. What it gives is checked against ONNX Runtime."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from graph_writer import GraphWriter
from test_backends import layers
from test_control_flow import MODELS, feeds_of
from test_onnx_suite import PACKAGE
from test_random_graphs import random_case

from gearshift import Session


def outcomes(gearshift, *cases_and_flags):
    """Every case must pass or be unsupported."""
    result = gearshift.json(
        "model", "verify", *cases_and_flags, "--atol", 1e-4, "--cache", "cache", status=None
    )
    assert [case for case in result["cases"] if case["status"] == "failed"] == []
    return {case["cache"] for case in result["cases"] if case["status"] == "passed"}


def miss_then_hit(gearshift, *cases_and_flags):
    assert "miss" in outcomes(gearshift, *cases_and_flags)
    assert outcomes(gearshift, *cases_and_flags) == {"hit"}


@pytest.mark.parametrize("split", [False, True], ids=["cpu", "split"])
def test_bodies_streams_and_a_second_backend(gearshift, tmp_path, on_toy, tiny_moe, split):
    cases = [tiny_moe, layers(tmp_path)]
    cases += [random_case(tmp_path / f"random-{seed}", seed) for seed in range(5)]
    for write in MODELS:
        g = GraphWriter()
        x = g.input("x", ["n", 4])
        outputs = [*write(g, g.Add(x, 0.25)), g.Sigmoid(g.Abs(x))]
        cases.append(g.save_case(tmp_path / write.__name__, outputs, feeds_of(g, 1, 5)))
    for gears in ((), ("--gears-from-data",)):
        miss_then_hit(gearshift, *cases, *gears, "--streams", 2, *(on_toy if split else ()))


def test_the_kernels_tasks_work_in_another_process(gearshift):
    if not (PACKAGE / "node").is_dir():
        pytest.skip(f"{PACKAGE} is not installed")
    # A case's second word names its operator, as in test_gather_elements_0.
    cases = {case.name.split("_")[1]: case for case in sorted((PACKAGE / "node").iterdir())[::-1]}
    miss_then_hit(gearshift, *cases.values())


def test_infer_tells_the_outcome(gearshift, tmp_path):
    case = layers(tmp_path)
    infer = ("model", "infer", case / "model.onnx", "--data", case / "test_data_set_0")
    seen = [
        gearshift.json(*infer, "--output", "out", *flags)["cache"]
        for flags in ((), ("--cache", "new/folder"), ("--cache", "new/folder"))
    ]
    assert seen == ["off", "miss", "hit"]


def test_processes_can_fill_one_cache_at_once(gearshift, tmp_path):
    g = GraphWriter()
    x = g.input("x", ["n", 512])
    for _ in range(8):
        x = g.Tanh(g.MatMul(x, g.random(512, 512) / np.float32(32)))
    case = g.save_case(tmp_path / "wide", [x], [{"x": g.random(3, 512)}])
    for _ in range(3):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: outcomes(gearshift, case, "--gears-from-data"), range(4)))
        assert outcomes(gearshift, case, "--gears-from-data") == {"hit"}
        assert {file.suffix for file in (tmp_path / "cache").iterdir()} == {".gscache"}


@pytest.mark.parametrize("plugin", ["cpu.so", "lowering.so"])
def test_a_changed_plugin_misses(gearshift, tmp_path, build_folder, plugin):
    case = layers(tmp_path)
    assert outcomes(gearshift, case) == {"miss"}
    (tmp_path / "plugins").mkdir()
    shutil.copy(build_folder / "lib/gearshift" / plugin, tmp_path / "plugins")
    assert outcomes(gearshift, case, "--plugin-path", "plugins") == {"hit"}
    with (tmp_path / "plugins" / plugin).open("ab") as file:
        file.write(b"\0")
    assert outcomes(gearshift, case, "--plugin-path", "plugins") == {"miss"}


def test_another_instruction_set_misses(gearshift, tmp_path, monkeypatch):
    case = layers(tmp_path)
    monkeypatch.delenv("GEARSHIFT_CPU_INSTRUCTION_SET", raising=False)
    report = gearshift("model", "inspect", case / "model.onnx", "--gear", "n=1", "--json").stdout
    if '"baseline"' in report:
        pytest.skip("this processor has only one")
    outcomes(gearshift, case)
    monkeypatch.setenv("GEARSHIFT_CPU_INSTRUCTION_SET", "baseline")
    miss_then_hit(gearshift, case)


def test_only_its_owner_can_read_a_cache(gearshift, tmp_path):
    model = layers(tmp_path) / "model.onnx"
    gearshift("model", "inspect", model, "--cache", "new/command")
    Session(model, cache=tmp_path / "new/python")
    for folder in (tmp_path / "new").iterdir():
        assert folder.stat().st_mode & 0o777 == 0o700
        assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o600}


@pytest.mark.parametrize("cause", ["other users may write", "another user"])
def test_an_entry_that_others_could_have_written_is_not_read(gearshift, tmp_path, cause):
    if cause == "another user" and os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    case = layers(tmp_path)
    miss_then_hit(gearshift, case)
    for file in (tmp_path / "cache").iterdir():
        if cause == "another user":
            os.chown(file, 12345, -1)
        else:
            file.chmod(0o660)
    process = gearshift("model", "verify", case, "--atol", 1e-4, "--cache", "cache", "--json")
    assert json.loads(process.stdout)["cases"][0]["cache"] == "miss"
    assert cause in process.stderr
    assert outcomes(gearshift, case) == {"hit"}
