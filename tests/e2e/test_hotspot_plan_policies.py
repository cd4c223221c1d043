"""hotspot plan with a third party's policies."""

import signal
import subprocess

import numpy as np
import pytest
from placements import (
    check_plan,
    contiguous,
    layer_imbalances,
    moves,
)
from planning import EXPERTS, LAYERS, check_result
from pytest import approx  # noqa: PT013


@pytest.fixture
def foreign(build_folder):
    return build_folder / "tests/foreign-policies"


def test_a_foreign_policy_is_used_and_arranged(planner, load, foreign):
    result = planner(slots=4, policy="zigzag", plugin_path=foreign)
    start = contiguous(LAYERS, EXPERTS, 4, 4)
    check_plan(planner.written(), start, EXPERTS)
    check_result(result, load, start, planner.written())
    order = np.argsort(-load, axis=1, kind="stable")
    zigzag = np.stack([order[:, :8], order[:, :7:-1]], axis=2).reshape(start.shape)
    better = np.minimum(layer_imbalances(load, zigzag), layer_imbalances(load, start))
    assert layer_imbalances(load, planner.written()) == approx(better)
    assert result["moved"] > 0


def test_a_foreign_policy_keeps_its_ranks_unless_asked(gearshift, planner, load, foreign):
    order = np.argsort(-load, axis=1, kind="stable")
    start = contiguous(LAYERS, EXPERTS, 4, 4)
    zigzag = np.stack([order[:, :8], order[:, :7:-1]], axis=2).reshape(start.shape)
    is_used = layer_imbalances(load, zigzag) < layer_imbalances(load, start)
    words = planner.words(slots=4, policy="zigzag", plugin_path=foreign)
    gearshift(*words)
    assert np.sort(planner.written()[is_used]).tolist() == np.sort(zigzag[is_used]).tolist()
    renumbered = gearshift.json(*words, "--renumber-ranks")
    assert renumbered["moved_total"] < moves(start, zigzag)[is_used].sum()


@pytest.mark.parametrize(
    ("policy", "options", "cause"),
    [
        ("repeats", {}, "twice"),
        ("overshoots", {}, "rank 0 holds expert 16"),
        ("idles", {}, "rank 0 holds expert -1"),
        ("forgets", {}, "no rank holds expert 5"),
        ("fails", {"threads": 4}, "MoE layer 0: policy 'fails': the solver has no licence"),
        ("zigzag", {"nodes": 2, "groups": 4}, "is on both node"),
        ("zigzag", {"max_moves": 1}, "but the budget is 1"),
    ],
)
def test_a_faulty_policy_is_caught(planner, load, foreign, policy, options, cause):
    message = planner.refusal(policy=policy, plugin_path=foreign, status=1, **options)
    assert f"policy '{policy}'" in message
    assert cause in message


def test_a_policy_without_its_function_is_refused(planner, load, foreign):
    message = planner.refusal(policy="hollow", plugin_path=foreign, status=1)
    assert "placement_policy.hollow: gs_placement_policy.plan is NULL" in message


def test_an_interrupt_stops_planning_and_writes_nothing(gearshift, planner, load, foreign):
    words = [gearshift.program, *map(str, planner.words(policy="stalls", plugin_path=foreign))]
    with subprocess.Popen(
        words, cwd=gearshift.folder, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert "stalling" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert "interrupted" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode != 0
    assert not planner.output.exists()
