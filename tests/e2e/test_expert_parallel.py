"""--expert-parallel on infer, verify and bench, with the model that ships with the project."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from load_checks import shown
from placements import contiguous, write_mindie
from ranks import data_sets, launch, mpirun, router_counts, use_transport
from small_models import write_case

LAYERS, EXPERTS = 4, 16


@pytest.fixture(scope="module")
def counts(tiny_moe):
    return router_counts(tiny_moe)


def infer(case, requests, *options):
    step = ["model", "infer", case / "model.onnx", "--gear", "batch=4,sequence=16"]
    return [*step, "--data", *requests, *options]


def assert_outputs_are_those_of_one_process(gearshift, case, result):
    requests = [run["data"] for run in result["runs"]]
    alone = gearshift.json(*infer(case, requests, "--output", "alone"))
    assert alone["expert_parallel"] is None
    for run, lone_run in zip(result["runs"], alone["runs"], strict=True):
        actual, expected = (Path(r["output"], "output_0.npy") for r in (run, lone_run))
        assert actual.read_bytes() == expected.read_bytes()
        assert (run["path"], actual.parent.name) == (lone_run["path"], expected.parent.name)


def test_mpirun_deals_requests_in_turn_and_prints_one_result(gearshift, tiny_moe, counts):
    requests = data_sets(tiny_moe)
    options = ("--output", "out", "--expert-parallel", "--record-load", "load.db", "--json", "-v")
    job = mpirun(gearshift, *[infer(tiny_moe, requests, *options)] * 3)
    assert job.returncode == 0, job.stderr
    result = json.loads(job.stdout)
    assert [run["data"] for run in result["runs"]] == list(map(str, requests))
    assert [run["rank"] for run in result["runs"]] == [0, 1, 2, 0]
    assert_outputs_are_those_of_one_process(gearshift, tiny_moe, result)
    assert shown(gearshift, "load.db") == counts.sum(axis=0).tolist()

    ranks = result["expert_parallel"]["ranks"]
    assert [rank["requests"] for rank in ranks] == [2, 1, 1]
    runs_of_experts = np.split(counts.sum(axis=(0, 1)), [5, 10])
    assert [rank["rows_served"] for rank in ranks] == list(map(sum, runs_of_experts))
    assert all(rank["moe_ms"] > 0 for rank in ranks)
    threads = list(map(int, re.findall(r"is ready: .*threads (\d+)", job.stderr)))
    assert len(threads) == 3
    assert sum(threads) <= max(len(os.sched_getaffinity(0)), 3)


def test_without_mpirun_it_is_one_rank(gearshift, tiny_moe):
    requests = data_sets(tiny_moe)
    result = gearshift.json(*infer(tiny_moe, requests, "--output", "out", "--expert-parallel"))
    (rank,) = result["expert_parallel"]["ranks"]
    assert (rank["requests"], rank["experts_held"]) == (4, LAYERS * EXPERTS)
    assert_outputs_are_those_of_one_process(gearshift, tiny_moe, result)


def test_ranks_without_a_request_serve_their_experts(gearshift, tiny_moe):
    step = infer(tiny_moe, data_sets(tiny_moe)[1:2], "--output", "out", "--expert-parallel")
    result = gearshift.json(*launch(4, *step))
    ranks = result["expert_parallel"]["ranks"]
    assert [rank["requests"] for rank in ranks] == [1, 0, 0, 0]
    assert all(rank["rows_served"] > 0 for rank in ranks)
    assert_outputs_are_those_of_one_process(gearshift, tiny_moe, result)


@pytest.mark.parametrize("transport", ["shared", "rma"])
def test_rebalancing_moves_experts_and_loses_nothing(
    gearshift, monkeypatch, tiny_moe, counts, transport
):
    use_transport(monkeypatch, transport)
    load = counts.sum(axis=0)
    hottest_first = np.argsort(-load).reshape(LAYERS, 2, -1)
    write_mindie(gearshift.folder / "lopsided.json", hottest_first)
    options = ("--output", "out", "--expert-parallel", "--placement", "lopsided.json")
    options += ("--rebalance-every", 4, "--max-moves", 2, "--record-load", "load.db")
    result = gearshift.json(*launch(2, *infer(tiny_moe, data_sets(tiny_moe) * 6, *options)))

    plans = result["expert_parallel"]["rebalances"]
    assert [plan["after_requests"] for plan in plans] == [4, 8, 12, 16, 20, 24]
    assert 0 < max(plan["moved_total"] for plan in plans) <= 2 * LAYERS
    assert plans[-1]["imbalance_before"] < 1.2 < 1.6 < plans[0]["imbalance_before"]
    assert plans[-1]["skipped"]
    assert shown(gearshift, "load.db") == (6 * load).tolist()
    assert_outputs_are_those_of_one_process(gearshift, tiny_moe, result)


def test_bench_times_each_request_on_its_rank(gearshift, tiny_moe):
    step = ["model", "bench", tiny_moe / "model.onnx", "--data", *data_sets(tiny_moe)[:3]]
    step += ["--warmup", 2, "--runs", 5, "--expert-parallel", "--json-file", "result.json"]
    table = gearshift(*launch(2, *step)).stdout
    assert table.count("median ms") == table.count("MoE ms") == 1
    result = json.loads((gearshift.folder / "result.json").read_text())
    assert [(row["rank"], row["runs"]) for row in result["results"]] == [(0, 5), (1, 5), (0, 5)]
    assert [rank["requests"] for rank in result["expert_parallel"]["ranks"]] == [14, 7]


def test_verify_reports_any_ranks_failure_and_goes_on(gearshift, tiny_moe, tmp_path):
    for name in ("differs", "damaged"):
        shutil.copytree(tiny_moe, tmp_path / name)
    np.save(tmp_path / "differs/test_data_set_3/output_0.npy", np.zeros((4, 16, 32), np.float32))
    (tmp_path / "damaged/test_data_set_1/input_ids.npy").write_text("no tensor")
    write_case(tmp_path / "unknown", [([1], [1])], op="Unknown", domain="org.example")
    cases = ["differs", "damaged", "unknown", tiny_moe]
    step = ["model", "verify", *cases, "--atol", 1e-4, "--gears-from-data", "--expert-parallel"]
    results = gearshift.json(*launch(2, *step), status=1)["cases"]
    assert [case["status"] for case in results] == ["failed", "failed", "unsupported", "passed"]
    assert "test_data_set_3" in results[0]["reason"]
    assert "test_data_set_1/input_ids.npy" in results[1]["reason"]


def test_verify_records_one_case(gearshift, tiny_moe, counts):
    step = ["model", "verify", "--atol", 1e-4, "--record-load", "load.db", tiny_moe]
    assert "one case" in gearshift.refusal(*step, tiny_moe)
    assert gearshift.json(*step)["store"] == str(gearshift.folder / "load.db")
    assert shown(gearshift, "load.db") == counts.sum(axis=0).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--placement", "two.json"], "--placement needs --expert-parallel"),
        (["--expert-parallel", "--max-moves", 1], "--max-moves needs --rebalance-every"),
        (["--expert-parallel", "--rank-option", "windo_bytes=1"], "windo_bytes"),
        (["--expert-parallel", "--placement", "two.json"], "on 2 ranks, not 1"),
    ],
)
def test_refusals(gearshift, tiny_moe, options, message):
    write_mindie(gearshift.folder / "two.json", contiguous(LAYERS, EXPERTS, 2, 8))
    step = infer(tiny_moe, data_sets(tiny_moe), "--output", "out")
    assert message in gearshift.refusal(*step, *options)
