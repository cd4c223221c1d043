"""hotspot plan: valid plans, move budgets, and the start from which they are counted."""

import itertools

import numpy as np
import pytest
from placements import (
    check_plan,
    contiguous,
    moves,
    write_mindie,
)
from planning import EXPERTS, LAYERS, check_result, score, skewed, write_csv, write_dump


@pytest.mark.parametrize(
    ("ranks", "slots", "nodes", "groups"),
    [(4, 4, 1, 1), (4, 5, 1, 1), (1, 16, 1, 1), (3, 16, 1, 1), (21, 1, 1, 1), (6, 4, 2, 8)],
)
def test_plans_are_valid_and_score_as_reported(
    gearshift, planner, load, ranks, slots, nodes, groups
):
    result = planner(ranks=ranks, slots=slots, nodes=nodes, groups=groups, effort="full")
    start = contiguous(LAYERS, EXPERTS, ranks, slots)
    check_plan(planner.written(), start, EXPERTS, nodes, groups)
    check_result(result, load, start, planner.written())
    assert score(gearshift, "load.csv", planner.output)["imbalance"] == result["imbalance"]


def test_no_order_of_the_ranks_has_fewer_moves(planner, load):
    planner(ranks=5, slots=4)
    plan, start = planner.written(), contiguous(LAYERS, EXPERTS, 5, 4)
    orders = itertools.permutations(range(5))
    fewest = np.min([moves(start, plan[:, order]) for order in orders], axis=0)
    assert (moves(start, plan) == fewest).all()


@pytest.mark.parametrize("budget", [0, 1, 3, 1000])
def test_a_budget_holds_in_each_layer(planner, load, tmp_path, budget):
    start = np.random.default_rng(1).permutation(EXPERTS)[contiguous(LAYERS, EXPERTS, 4, 5)]
    result = planner(from_=write_mindie(tmp_path / "now.json", start), max_moves=budget)
    check_plan(planner.written(), start, EXPERTS)
    check_result(result, load, start, planner.written())
    assert result["moved_max"] <= budget
    assert (result["imbalance"] < result["imbalance_before"]) == (budget > 0)


def test_planning_again_from_a_plan_moves_nothing(planner, load):
    planner(effort="full")
    first = planner.output.read_text()
    again = planner(from_=planner.output)
    assert planner.output.read_text() == first
    assert (again["moved"], again["worthwhile"]) == (0, False)
    assert "not worth it" in again["verdict"]


def test_a_start_that_breaks_the_rules_needs_moves(planner, load, tmp_path):
    start = contiguous(LAYERS, EXPERTS, 4, 5)
    start[2, 3, 4] = start[2, 3, 3]
    path = write_mindie(tmp_path / "now.json", start)
    message = planner.refusal(from_=path, max_moves=0)
    assert "MoE layer 2: 0 moves cannot mend" in message
    assert "rank 3 holds expert 2 twice" in message
    check_result(planner(from_=path, max_moves=1), load, start, planner.written())
    assert len(set(planner.written()[2, 3])) == 5


@pytest.mark.parametrize("options", [{}, {"max_moves": 6}, {"nodes": 2, "groups": 4}])
def test_the_thread_count_does_not_change_the_plan(planner, tmp_path, options):
    write_csv(tmp_path / "load.csv", skewed(2, 7, 32))
    texts = set()
    for threads in (1, 2, 16):
        planner(ranks=8, threads=threads, effort="full", **options)
        texts.add(planner.output.read_text())
    assert len(texts) == 1


def test_nodes_that_cannot_share_the_groups_give_a_flat_plan(planner, load):
    planner(ranks=6, slots=3)
    flat = planner.output.read_text()
    assert "the plan is flat" in planner.process(ranks=6, slots=3, nodes=3, groups=8).stderr
    assert planner.output.read_text() == flat


def test_a_layer_without_load_is_left_out_and_left_alone(gearshift, planner, tmp_path):
    load = skewed(3)
    load[1] = 0
    dump = write_dump(tmp_path / "dump", load[None], ranks=4)
    start = contiguous(LAYERS, EXPERTS, 4, 5)
    check_result(planner(dump), load, start, planner.written())
    assert (planner.written()[1] == start[1]).all()
    assert score(gearshift, dump, planner.output)["imbalance_by_layer"][1] is None


def test_the_placement_of_a_dump_is_the_start_if_it_has_the_shape(planner, tmp_path):
    start = np.random.default_rng(4).permutation(EXPERTS)[contiguous(LAYERS, EXPERTS, 4, 5)]
    by_slot = skewed(4, LAYERS, 20)
    dump = write_dump(tmp_path / "dump", by_slot[None], ranks=4, shared_ranks=2)
    write_mindie(dump / "decode/decode_global_deployment.json", start, shared_ranks=2)
    load = np.array([np.bincount(s.ravel(), n) for s, n in zip(start, by_slot, strict=True)])

    result = planner(dump)
    assert (result["start"], result["shared_ranks"]) == ("stored", 2)
    check_plan(planner.written(shared_ranks=2), start, EXPERTS)
    check_result(result, load, start, planner.written(shared_ranks=2))

    result = planner(dump, slots=6, shared_ranks=0)
    assert result["start"] == "contiguous"
    check_result(result, load, contiguous(LAYERS, EXPERTS, 4, 6), planner.written())


def test_people_get_a_short_summary(planner, load):
    result, text = planner(), planner.process().stdout
    assert len(text.splitlines()) <= 12
    for fact in (f"{result['imbalance']:.4f}", "Rebalancing is worth it", "3%", "plan.json"):
        assert fact in text


def test_a_small_sample_gets_a_warning(planner, tmp_path):
    write_csv(tmp_path / "load.csv", np.full((LAYERS, EXPERTS), 4))
    assert "chance alone changes a rank's load by about 25%" in planner.process().stderr
