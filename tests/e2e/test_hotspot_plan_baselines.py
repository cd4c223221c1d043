"""hotspot plan and score on real load, against figures that were measured with other code."""

import csv

import numpy as np
import pytest
from placements import (
    check_plan,
    contiguous,
    imbalance,
    read_mindie,
    write_mindie,
)
from planning import check_result, score
from pytest import approx  # noqa: PT013


@pytest.fixture(scope="module")
def baselines(shared_data):
    with (shared_data / "expert-load/baselines.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row["path"] = shared_data / f"expert-load/matrices/{row['matrix']}.csv"
        row["shape"] = tuple(int(row[key]) for key in ("ranks", "slots", "nodes", "groups"))
    return rows


def test_scores_of_contiguous_placements_match_the_baselines(gearshift, baselines, tmp_path):
    rows = [row for row in baselines if row["policy"] == "contiguous"]
    assert len(rows) > 20
    for row in rows:
        shape = np.loadtxt(row["path"], delimiter=",").shape
        path = write_mindie(tmp_path / "map.json", contiguous(*shape, *row["shape"][:2]))
        result = score(gearshift, row["path"], path, "--dispatch", "even")
        assert result["imbalance"] == approx(float(row["imbalance"]), abs=6e-5), row
        assert result["worst_imbalance"] == approx(float(row["worst_layer"]), abs=6e-5), row


@pytest.mark.parametrize(
    ("matrix", "shape", "peer", "budget"),
    [
        ("deepseek-decode-in1000out1000", (32, 9, 1, 1), "deepseek-eplb", {}),
        ("deepseek-prefill-in4096", (32, 9, 4, 8), "deepseek-eplb", {}),
        ("deepseek-fp4-1k1k", (144, 2, 1, 1), "deepseek-eplb", {}),
        ("qwen3-30b-decode-w0", (16, 9, 1, 1), "ascend-default", {}),
        ("mixtral-math-w0", (4, 3, 1, 1), "search-10pct-moves", {"max_moves": 1}),
    ],
)
def test_real_load_is_planned_as_well_as_by_a_peer(planner, baselines, matrix, shape, peer, budget):
    (row,) = (
        r for r in baselines if (r["matrix"], r["shape"], r["policy"]) == (matrix, shape, peer)
    )
    ranks, slots, nodes, groups = shape
    result = planner(
        row["path"],
        ranks=ranks,
        slots=slots,
        nodes=nodes,
        groups=groups,
        dispatch="even",
        effort="full",
        **budget,
    )
    load = np.loadtxt(row["path"], delimiter=",")
    start = contiguous(*load.shape, ranks, slots)
    check_plan(planner.written(), start, load.shape[1], nodes, groups)
    check_result(result, load, start, planner.written())
    assert result["imbalance"] <= float(row["imbalance"]) + 0.0005


def test_a_real_placement_with_duplicates_is_scored_and_mended(gearshift, planner, shared_data):
    path = shared_data / "expert-load/msinsight/expert_deployment/prefill_global_deployment.json"
    matrix = shared_data / "expert-load/matrices/deepseek-prefill-in4096.csv"
    load, start = np.loadtxt(matrix, delimiter=","), read_mindie(path)
    scored = score(gearshift, matrix, path)
    assert scored["imbalance"] == approx(imbalance(load, start, "modulo"))
    assert scored["duplicates"] >= 49
    result = planner(matrix, ranks=64, slots=5, from_=path, max_moves=10)
    check_result(result, load, start, planner.written())
    assert result["moved_max"] <= 10


@pytest.mark.parametrize(
    ("source", "stage", "cause"),
    [
        ("msinsight/expert_hotspot", "decode", "partial dump"),
        ("msinsight/heatMap", "prefill", "trace's time"),
        ("msinsight/expert_deployment", "prefill", "has no load"),
        ("sglang/expert_distribution_fp8_1k1k_compressed.pt", "decode", "zero"),
    ],
)
def test_what_cannot_be_planned_from_is_refused(planner, shared_data, source, stage, cause):
    assert cause in planner.refusal(shared_data / "expert-load" / source, stage=stage)


def test_the_policy_eplb_matches_what_deepseeks_code_gave(planner, baselines):
    rows = [row for row in baselines if row["policy"] == "deepseek-eplb"]
    assert len(rows) > 20
    for row in rows:
        shape = dict(zip(("ranks", "slots", "nodes", "groups"), row["shape"], strict=True))
        result = planner(row["path"], policy="eplb", dispatch="even", **shape)
        ties = 2e-3 if "qwen" in row["matrix"] else 1e-4  # Tiny counts tie, and rounding decides.
        assert result["imbalance"] == approx(float(row["imbalance"]), abs=ties), row
