"""Whole generated models, whose expected outputs come from ONNX Runtime."""

import itertools
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import onnx
import pytest
from load_checks import shown
from ranks import TRANSPORTS, launch, router_counts, use_transport

WORKLOADS = ("encoder", "encoder-tiny", "moe", "moe-tiny", "chain")
TOLERANCE = ("--rtol", "1e-3", "--atol", "1e-4")


@contextmanager
def generated(root, tmp_path_factory, name, seed):
    generator = root / "tools/make_workloads.py"
    folder = tmp_path_factory.mktemp(name)
    subprocess.run(
        [sys.executable, generator, folder, f"--seed={seed}", f"--only={name}"], check=True
    )
    yield folder / name
    shutil.rmtree(folder)  # An encoder takes 90 MB, and a mixture of experts 300 MB.


@pytest.fixture(
    scope="module",
    params=[(name, seed) for name in WORKLOADS for seed in range(5)],
    ids=lambda param: f"{param[0]}-{param[1]}",
)
def workload(request, root, tmp_path_factory):
    with generated(root, tmp_path_factory, *request.param) as case:
        yield case


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("path", "options"),
    [
        pytest.param("gear", ["--gears-from-data"], id="gears"),
        pytest.param("dynamic", ["--gear", "batch=7,sequence=3"], id="fallback"),
    ],
)
def test_workload(gearshift, workload, path, options, threads):
    result = gearshift.json("model", "verify", workload, *TOLERANCE, *options, "--threads", threads)
    assert result["passed"] == 1, result["cases"][0]["reason"]
    assert {data_set["path"] for data_set in result["cases"][0]["data_sets"]} == {path}


@pytest.fixture(scope="module")
def split_workload(request, root, tmp_path_factory):
    with generated(root, tmp_path_factory, request.param, seed=0) as case:
        yield case


@pytest.mark.parametrize("path", ["gear", "dynamic"])
def test_streams_and_backends(gearshift, on_toy, split_workload, path):
    workload = split_workload
    data = sorted(workload.glob("test_data_set_*"))
    shapes = [onnx.load_tensor(folder / "input_0.pb").dims for folder in data]
    gears = shapes if path == "gear" else [(7, 3)]
    options = [f"--gear=batch={sizes[0]},sequence={sizes[1]}" for sizes in gears]

    def run(*flags):
        """Returns the outputs, and the tracks of the profile on which kernels ran."""
        flags = (*options, *flags, "--threads", 1)
        saved = ("--output", "out", "--profile", "trace.json")
        result = gearshift.json(
            "model", "infer", workload / "model.onnx", *saved, *flags, "--data", *data
        )
        assert {each["path"] for each in result["runs"]} == {path}
        outputs = [np.load(file) for file in sorted(gearshift.folder.glob("out/*/*.npy"))]
        assert len(outputs) >= len(data)
        return outputs, busy_tracks(gearshift.folder / "trace.json")

    alone, tracks = run()
    assert tracks == {"cpu stream 0"}
    side_by_side, tracks = run("--streams", 2)
    np.testing.assert_equal(side_by_side, alone)
    assert "cpu stream 1" in tracks or workload.name == "chain"

    split, tracks = run(*on_toy)
    assert tracks == {"cpu stream 0", "toy stream 1"}
    for actual, expected in zip(split, alone, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)
    split_side_by_side, tracks = run(*on_toy, "--streams", 2)
    np.testing.assert_equal(split_side_by_side, split)
    assert tracks >= {"cpu stream 0", "toy stream 2", "toy stream 3"}


def busy_tracks(profile):
    events = json.loads(profile.read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    kernels = (e for e in events if e.get("cat") == "kernel")
    return {names[e["tid"]] for e in kernels if e["name"] not in ("Upload", "Download")}


@pytest.fixture(scope="module")
def moe_workload(request, root, tmp_path_factory):
    """A case, and how often ONNX Runtime's routers choose each expert in it."""
    with generated(root, tmp_path_factory, *request.param) as case:
        yield case, router_counts(case).sum(axis=0)


def pytest_generate_tests(metafunc):
    """Each way to run is tried on small workloads; with --all-ranks or --all-splits, on all."""
    if "split_workload" in metafunc.fixturenames:
        small = [name for name in WORKLOADS if name not in ("encoder", "moe")]
        names = WORKLOADS if metafunc.config.getoption("all_splits") else small
        metafunc.parametrize("split_workload", names, indirect=True, scope="module")
    if "moe_workload" not in metafunc.fixturenames:
        return
    on_ranks = itertools.product((2, 3, 4), ("contiguous", "planned"), TRANSPORTS)
    ways = [(1, "alone", None), *on_ranks]
    if metafunc.config.getoption("all_ranks"):
        workloads = itertools.product(("moe-tiny", "moe"), range(5))
        runs = itertools.product(workloads, ways)
    else:
        workloads = [("moe-tiny", 0)] * 7 + [("moe-tiny", 1)] * 6
        runs = zip(workloads, ways, strict=True)
    metafunc.parametrize(
        ("moe_workload", "ranks", "placement", "transport"),
        [pytest.param(case, *way, id="-".join(map(str, case + way))) for case, way in runs],
        indirect=["moe_workload"],
        scope="module",
    )


def test_moe_on_ranks(gearshift, monkeypatch, moe_workload, ranks, placement, transport):
    case, counts = moe_workload
    layers, experts = counts.shape
    command = ["model", "verify", case, *TOLERANCE, "--gear", "batch=1,sequence=1"]
    command += ["--record-load", "load.db", "--record-stage", "prefill"]
    held = layers * experts
    if placement == "planned":
        slots = experts // ranks + 1
        held = layers * ranks * slots
        np.savetxt(gearshift.folder / "load.csv", counts, fmt="%d", delimiter=",")
        shape = ("--ranks", ranks, "--slots", slots, "--effort", "quick")
        gearshift("hotspot", "plan", "load.csv", *shape, "--output", "plan.json")
        command += ["--placement", "plan.json"]
    if ranks > 1:
        use_transport(monkeypatch, transport)
        command = launch(ranks, *command, "--expert-parallel")

    result = gearshift.json(*command)
    assert result["passed"] == 1, result["cases"][0]["reason"]
    assert shown(gearshift, "load.db") == counts.tolist()
    if ranks > 1:
        group = result["cases"][0]["expert_parallel"]
        assert group["transport"] == transport
        assert sum(rank["experts_held"] for rank in group["ranks"]) == held
        assert sum(rank["rows_served"] for rank in group["ranks"]) == counts.sum()
