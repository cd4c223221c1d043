"""Whole generated models, whose expected outputs come from ONNX Runtime."""

import itertools
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from load_checks import shown
from ranks import TRANSPORTS, launch, router_counts, use_transport

WORKLOADS = ("encoder", "encoder-tiny", "moe", "moe-tiny", "chain")
TOLERANCE = ("--rtol", "1e-3", "--atol", "1e-4")


@contextmanager
def generated(root, tmp_path_factory, name, seed):
    generator = root.parent / "shared/tools/make_workloads.py"
    if not generator.is_file():
        pytest.skip(f"there is no workload generator at {generator}")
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
def moe_workload(request, root, tmp_path_factory):
    """A case, and how often ONNX Runtime's routers choose each expert in it."""
    with generated(root, tmp_path_factory, *request.param) as case:
        yield case, router_counts(case).sum(axis=0)


def pytest_generate_tests(metafunc):
    """Each way to run is tried on one small workload; with --all-ranks, on every one."""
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
