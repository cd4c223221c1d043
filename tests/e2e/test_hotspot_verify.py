"""hotspot verify: whether a change of placement worked, by the dump from after it."""

import json

import numpy as np
import pytest
from placements import contiguous, imbalance, write_mindie
from planning import EXPERTS, LAYERS, skewed, write_csv, write_dump
from pytest import approx  # noqa: PT013


@pytest.fixture
def verify(gearshift):
    return lambda dump, *options: gearshift.json(
        "hotspot", "verify", dump, "--placement", "plan.json", *options
    )


def on_first_replicas(load, placement):
    """By slot, from a server that never uses the other replicas."""
    counts = np.zeros((LAYERS, placement[0].size), int)
    for row, experts, held in zip(counts, load, placement, strict=True):
        row[np.unique(held, return_index=True)[1]] = experts
    return counts


def test_a_dump_by_expert_is_scored_by_the_rule(planner, verify, load, tmp_path):
    planner()
    result = verify("load.csv")
    assert (result["columns"], result["worked"]) == ("experts", True)
    assert result["imbalance"] == approx(imbalance(load, planner.written(), "modulo"))
    start = contiguous(LAYERS, EXPERTS, 4, 5)
    assert result["imbalance_before"] == approx(imbalance(load, start, "modulo"))
    assert not verify("load.csv", "--from", "plan.json")["worked"]


def test_a_dump_by_slot_shows_what_the_ranks_really_got(gearshift, planner, verify, load, tmp_path):
    promised = planner()["imbalance"]
    slots = on_first_replicas(load, planner.written())
    ranks = slots.reshape(LAYERS, 4, 5).sum(axis=2)
    for dump in (
        write_csv(tmp_path / "slots.csv", slots),
        write_dump(tmp_path / "dump", slots[None], 4),
    ):
        result = verify(dump)
        assert result["columns"] == "slots"
        assert result["imbalance"] == approx((ranks.max(axis=1) / ranks.mean(axis=1)).mean())
        assert result["imbalance_by_rule"] == approx(promised)
    assert "hotspot verify" in gearshift.refusal(
        "hotspot", "score", "slots.csv", "--placement", "plan.json"
    )


def test_without_spare_slots_only_a_bare_table_is_ambiguous(
    gearshift, planner, verify, load, tmp_path
):
    promised = approx(planner(slots=4)["imbalance"])
    slots = on_first_replicas(load, planner.written())
    write_csv(tmp_path / "slots.csv", slots)
    (tmp_path / "sglang.json").write_text(json.dumps({"logical_count": load.tolist()}))
    assert "--columns" in gearshift.refusal(
        "hotspot", "verify", "slots.csv", "--placement", "plan.json"
    )
    assert verify("slots.csv", "--columns", "slots")["imbalance"] == promised
    assert verify("load.csv", "--columns", "experts")["imbalance"] == promised
    assert verify("sglang.json")["imbalance"] == promised
    assert verify(write_dump(tmp_path / "dump", slots[None], 4))["imbalance"] == promised


def test_a_dump_of_something_else_is_refused(gearshift, planner, load, tmp_path):
    planner()
    dump = write_dump(tmp_path / "dump", skewed(1, 1, LAYERS, 20), 4)
    write_mindie(dump / "decode/decode_global_deployment.json", contiguous(LAYERS, EXPERTS, 4, 5))
    wide = write_csv(tmp_path / "wide.csv", skewed(2, LAYERS, 24))
    for source, cause in ((dump, "under another placement"), (wide, "in neither way")):
        assert cause in gearshift.refusal("hotspot", "verify", source, "--placement", "plan.json")
