"""The placement files that hotspot plan writes for each engine."""

import json

import numpy as np
import pytest
import yaml
from placements import (
    contiguous,
    imbalance,
    write_mindie,
)
from planning import EXPERTS, LAYERS, check_result, score, write_csv, write_dump
from pytest import approx  # noqa: PT013


def read_sglang(path):
    document = json.loads(path.read_text())
    assert list(document) == ["physical_to_logical_map"]
    return np.array(document["physical_to_logical_map"])


@pytest.mark.parametrize("name", ["mindie", "vllm-ascend", "sglang", "trtllm"])
@pytest.mark.parametrize("dense", ["none", "0-2", "1,5"])
def test_each_format_reads_back(gearshift, planner, load, name, dense):
    result = planner(format=name, dense_layers=dense, output="other")
    rule = {"sglang": "nearest", "trtllm": "even"}.get(name, "modulo")
    assert result["dispatch"] == rule
    planner(dispatch=rule)
    expected = planner.output.read_text()
    assert score(gearshift, "load.csv", "other", "--ranks", 4)["imbalance"] == result["imbalance"]
    again = planner(from_="other", max_moves=0, dispatch=rule)
    assert again["imbalance_before"] == result["imbalance"]
    assert planner.output.read_text() == expected


def test_sglang_and_trtllm_go_by_the_layers_of_the_source(planner, load, tmp_path):
    rows = np.zeros((7, EXPERTS), int)
    rows[[1, 2, 4, 5]] = load
    (tmp_path / "counts.json").write_text(json.dumps({"logical_count": rows.tolist()}))
    planner("counts.json", dispatch="even")
    plan = planner.written().reshape(LAYERS, 20)

    assert planner.process("counts.json", format="sglang").stderr == ""
    expected = contiguous(7, EXPERTS, 1, 20)[:, 0]
    expected[[1, 2, 4, 5]] = plan
    assert read_sglang(planner.output).tolist() == expected.tolist()

    planner("counts.json", format="trtllm")
    assert yaml.safe_load(planner.output.read_text()) == {
        "num_slots": 20,
        "layer_updates_per_iter": 0,
        "initial_global_assignments": dict(zip([1, 2, 4, 5], plan.tolist(), strict=True)),
    }
    message = planner.process("counts.json", dense_layers="0", status=2).stderr
    assert "puts an MoE layer at 3, but the load has it at 4" in message


def test_dense_layers_come_from_model_info_or_are_asked_for(gearshift, planner, load):
    assert "--dense-layers" in planner.process(format="sglang").stderr
    assert len(read_sglang(planner.output)) == LAYERS
    gearshift("hotspot", "import", "load.csv", "--store", "load.db")
    gearshift("hotspot", "model-info", "load.db", "--dense-layers", "0,2", "--layers", 6)
    assert planner.process("load.db", format="trtllm").stderr == ""
    assignments = yaml.safe_load(planner.output.read_text())["initial_global_assignments"]
    assert list(assignments) == [1, 3, 4, 5]


def test_the_row_of_multi_token_prediction(gearshift, planner, load, tmp_path):
    dump = write_dump(tmp_path / "dump", load[None], ranks=4)
    short = write_mindie(dump / "decode/decode_global_deployment.json", contiguous(3, 16, 4, 4))
    start = contiguous(LAYERS, EXPERTS, 4, 4)
    assert score(gearshift, dump, short)["imbalance"] == approx(imbalance(load[:3], start[:3]))
    check_result(planner(dump, slots=4, from_=short), load, start, planner.written())

    result = planner(dump, slots=4, format="sglang", dense_layers="0")
    plan = read_sglang(planner.output)[1:].reshape(-1, 4, 4)
    check_result(result, load[:3], start[:3], plan)
    assert score(gearshift, dump, planner.output)["imbalance"] == result["imbalance"]

    planner(dump, slots=4, from_=planner.output, format="trtllm", output="plan.yaml")
    assignments = yaml.safe_load((tmp_path / "plan.yaml").read_text())["initial_global_assignments"]
    assert list(assignments) == [1, 2, 3, 4]


def test_that_row_can_be_named_or_added(gearshift, planner, load):
    planner(format="sglang", dense_layers="none", mtp_layer="last")
    assert len(read_sglang(planner.output)) == LAYERS - 1
    assert "--mtp-layer" in planner.process().stdout
    plain = planner.written()
    result = planner(mtp_layer="add")
    assert planner.written().tolist() == [*plain.tolist(), *contiguous(1, EXPERTS, 4, 5).tolist()]
    assert score(gearshift, "load.csv", planner.output)["imbalance"] == result["imbalance"]
    planner(mtp_layer="add", format="trtllm", dense_layers="0-2")
    assignments = yaml.safe_load(planner.output.read_text())["initial_global_assignments"]
    assert list(assignments) == [3, 4, 5, 6, 7]


def test_vllm_ascend_gets_no_shared_expert_ranks(planner, load, tmp_path):
    assert "shared-expert ranks" in planner.refusal(format="vllm-ascend", shared_ranks=2)
    dump = write_dump(tmp_path / "dump", load[None], ranks=4, shared_ranks=2)
    assert planner(dump, format="vllm-ascend")["shared_ranks"] == 0
    assert planner.written().shape == (LAYERS, 4, 5)


@pytest.mark.parametrize("name", ["vllm-ascend", "sglang"])
def test_a_name_that_the_server_would_not_load(planner, load, name):
    assert "ends in .json" in planner.process(format=name, output="plan.pt").stderr


def test_mindie_takes_no_replica_of_expert_0_for_a_shared_rank(planner, load, tmp_path):
    load[:, 0] *= 20
    write_csv(tmp_path / "load.csv", load)
    result = planner(ranks=24, slots=1)
    plan = planner.written()
    assert (plan[0] == 0).sum() == 1
    assert (plan[1] == 0).sum() > 1
    check_result(result, load, contiguous(LAYERS, EXPERTS, 24, 1), plan)
