"""hotspot plan over several workloads and windows, and on held-out load."""

import functools

import numpy as np
import placements
from placements import contiguous
from planning import EXPERTS, LAYERS, check_result, score, skewed, write_csv, write_dump
from pytest import approx  # noqa: PT013

imbalance = functools.partial(placements.imbalance, rule="modulo")


def test_several_inputs_count_equally(gearshift, planner, load, tmp_path):
    other = 1000 * skewed(5)
    write_csv(tmp_path / "other.csv", other)
    planner("other.csv")
    for_one = planner.written()
    result = planner("load.csv", "other.csv")
    each = [imbalance(one, planner.written()) for one in (load, other)]
    assert [one["imbalance"] for one in result["workloads"]] == approx(each)
    assert result["imbalance"] == approx(np.mean(each))
    assert result["imbalance"] < np.mean([imbalance(one, for_one) for one in (load, other)])
    assert score(gearshift, "load.csv", planner.output, "other.csv")["imbalance"] == approx(
        result["imbalance"]
    )


def test_labels_are_workloads_and_one_can_be_held_out(gearshift, planner, load, tmp_path):
    write_csv(tmp_path / "other.csv", skewed(6))
    for source, label in (("load.csv", "monday"), ("other.csv", "tuesday")):
        gearshift("hotspot", "import", source, "--store", "load.db", "--label", label)
    assert "choose with --label" in planner.refusal("load.db")
    planner()
    alone = planner.output.read_text()

    result = planner("load.db", "--label", "monday", "--label", "tuesday", hold_out="tuesday")
    assert planner.output.read_text() == alone
    assert result["held_out"]["imbalance"] == approx(imbalance(skewed(6), planner.written()))
    assert planner("load.csv", "other.csv", hold_out="./other.csv")["held_out"] == (
        result["held_out"] | {"name": "other.csv"}
    )


def test_stages_are_workloads(planner, tmp_path):
    loads = {"prefill": skewed(7), "decode": skewed(8)}
    for stage, load in loads.items():
        write_dump(tmp_path / "dump", load[None], ranks=4, stage=stage)
    result = planner("dump", "--stage", "prefill", "--stage", "decode")
    expected = {stage: imbalance(load, planner.written()) for stage, load in loads.items()}
    assert {one["name"]: one["imbalance"] for one in result["workloads"]} == approx(expected)


def test_stretches_count_by_their_load(gearshift, planner, tmp_path):
    windows = skewed(9, 7, LAYERS, EXPERTS)
    dump = write_dump(tmp_path / "dump", windows, ranks=4)
    result = planner(dump, stretches=3)
    stretches = [part.sum(axis=0) for part in np.split(windows, [2, 4])]
    each = [imbalance(stretch, planner.written()) for stretch in stretches]
    assert result["imbalance"] == approx(np.average(each, weights=np.sum(stretches, axis=(1, 2))))
    scored = score(gearshift, dump, planner.output, "--stretches", 3)
    assert scored["imbalance"] == result["imbalance"]


def test_held_out_windows_never_reach_the_planner(planner, tmp_path):
    windows = skewed(10, 10, LAYERS, EXPERTS)
    planner(write_dump(tmp_path / "early", windows[:7], ranks=4))
    from_early = planner.written()
    planner("early", policy="eplb")
    eplb = planner.written()
    held = planner(write_dump(tmp_path / "dump", windows, ranks=4), hold_out=0.3)["held_out"]
    assert (planner.written() == from_early).all()
    late = windows[7:]
    assert held == {
        "name": "the last 3 of 10 windows",
        "imbalance": approx(imbalance(late, from_early)),
        "imbalance_before": approx(imbalance(late, contiguous(LAYERS, EXPERTS, 4, 5))),
        "imbalance_eplb": approx(imbalance(late, eplb)),
        "trial": False,
    }


def test_a_gain_that_does_not_last_is_not_worthwhile(planner, tmp_path):
    steady = np.stack([skewed(11)] * 8)
    result = planner(write_dump(tmp_path / "steady", steady, ranks=4), slots=4)
    assert (result["worthwhile"], result["held_out"]["trial"]) == (True, True)

    fading = steady.copy()
    fading[6:] = 100
    result = planner(write_dump(tmp_path / "fading", fading, ranks=4), slots=4)
    check_result(result, fading, contiguous(LAYERS, EXPERTS, 4, 4), planner.written())
    assert not result["worthwhile"]
    assert "but 0.0% less on load that was held back" in result["verdict"]

    unchecked = planner("fading", slots=4, hold_out=0)
    assert (unchecked["worthwhile"], unchecked["held_out"]) == (True, None)
