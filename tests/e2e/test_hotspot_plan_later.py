"""hotspot plan as an operator uses it: planned on one period, and scored in NumPy on the next."""

import json

import numpy as np
import pytest
from placements import check_plan, contiguous, eplb, imbalance, moves, write_mindie
from planning import check_result, score
from pytest import approx  # noqa: PT013

import gearshift as gs
from tests.bench.load_cases import (
    changing_mix,
    counted,
    deepseek_workloads,
    drifted,
    made_up_topics,
)

at_both_shapes = pytest.mark.parametrize("shape", [(32, 9), (64, 5)], ids=str)


@pytest.fixture
def rng():
    return np.random.default_rng(18)


@pytest.fixture
def plan(planner, tmp_path):
    """With the default options, but for those given. It gives the placement and the result."""

    def run(load, shape, **options):
        np.save(tmp_path / "today.npy", load)
        result = planner("today.npy", ranks=shape[0], slots=shape[1], effort="full", **options)
        if options.get("format") != "sglang":
            return planner.written(), result
        table = json.loads(planner.output.read_text())["physical_to_logical_map"]
        return np.reshape(table, (-1, *shape)), result

    return run


def share_of_excess(load, ours, theirs, *rule):
    return (imbalance(load, ours, *rule) - 1) / (imbalance(load, theirs, *rule) - 1)


@at_both_shapes
def test_a_plan_from_one_snapshot_holds_up_under_drift(plan, rng, shape):
    (shares,) = made_up_topics(rng, 1, 12)
    today, tomorrow = counted(rng, shares), counted(rng, drifted(rng, shares, 0.1, 64))
    ours, theirs = plan(today, shape)[0], eplb(today, *shape)
    for rule in ("even", "modulo"):
        assert share_of_excess(today, ours, theirs, rule) <= 1
        assert share_of_excess(tomorrow, ours, theirs, rule) < 1.01
    copies = np.array([np.bincount(layer.ravel()) for layer in ours])
    assert (copies - 1)[today < np.median(today, axis=1, keepdims=True)].sum() <= len(ours)


@at_both_shapes
def test_a_changing_mix_of_topics_is_learnt(plan, rng, shape):
    windows = changing_mix(rng, made_up_topics(rng, 5, 8), 40)
    ours, result = plan(windows[:16], shape)
    theirs = eplb(windows[:16], *shape)
    assert share_of_excess(windows[:16], ours, theirs) < 0.5
    assert share_of_excess(windows[16:], ours, theirs) < 0.55
    assert result["imbalance_eplb"] == approx(imbalance(windows[:16], theirs, "modulo"), abs=1e-3)
    assert result["headline"]["held_out"]
    assert result["headline"]["imbalance"] == result["held_out"]["imbalance"] > result["imbalance"]


@at_both_shapes
def test_steady_load_is_not_given_up_for_safety(plan, rng, shape):
    windows = counted(rng, made_up_topics(rng, 1, 8).repeat(24, axis=0))
    assert share_of_excess(windows[4:], plan(windows[:4], shape)[0], eplb(windows[:4], *shape)) < 1


def test_three_real_workloads_prepare_for_the_fourth(plan, rng, shared_data):
    loads = counted(rng, deepseek_workloads(shared_data)[:, ::4])
    excesses = []
    for held, later in enumerate(loads):
        seen = np.delete(loads, held, axis=0)
        plans = plan(seen, (32, 9), hold_out=0)[0], eplb(seen, 32, 9)
        excesses.append([imbalance(later, one) - 1 for one in plans])
    ours, theirs = np.mean(excesses, axis=0)
    assert ours < 0.75 * theirs  # On a quarter of the layers, this varies by 0.03.


@pytest.mark.parametrize(("turns", "options"), [(4, {}), (4, {"stretches": 8}), (1, {}), (100, {})])
def test_two_phases_whose_sum_is_even(plan, turns, options):
    phase = np.tile(np.repeat([9000, 1000], 32), (4, 1))
    _, result = plan(np.array([phase, phase[:, ::-1]] * turns), (8, 8), **options)
    for figures in (result, result["held_out"]):
        assert (figures["imbalance_before"], figures["imbalance"]) == approx((1.8, 1))
    assert result["worthwhile"]


@pytest.mark.parametrize("ranks_that_count", [1, 8])
@pytest.mark.parametrize("windows", [1, 2])
def test_even_noise_is_left_alone(plan, rng, windows, ranks_that_count):
    load = ranks_that_count * counted(rng, np.ones((windows, 16, 256)), 16_384)
    _, result = plan(load, (32, 8))
    assert (result["moved"], result["worthwhile"]) == (0, False)
    assert "chance alone" in result["verdict"]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: counted(rng, np.ones((1, 16)), 200),
        lambda rng: counted(rng, np.ones((4, 2, 16)), 200),
        lambda rng: rng.lognormal(0, 0.3, (8, 2, 16)),
    ],
    ids=["snapshot", "windows", "no counts"],
)
def test_small_samples_of_noise_are_seldom_worth_it(rng, tmp_path, draw):
    options = {"ranks": 4, "slots": 4, "effort": "quick", "output": str(tmp_path / "plan.json")}
    verdicts = []
    for _ in range(100):
        np.save(tmp_path / "noise.npy", draw(rng))
        result = gs.run_step("hotspot.plan", input=str(tmp_path / "noise.npy"), **options)
        verdicts.append(result["worthwhile"])
    assert sum(verdicts) <= 2


def test_the_nearest_replica_serves_its_neighbours(gearshift, tmp_path):
    np.save(tmp_path / "tiny.npy", [[1200, 100, 100, 100, 250, 250]])
    (tmp_path / "map.json").write_text('{"physical_to_logical_map": [[0, 1, 0, 2, 0, 3, 4, 5]]}')
    for options, expected in (
        (["--nodes", 2], 1.4),
        ([], 1),
        (["--nodes", 2, "--dispatch", "even"], 1),
        (["--format", "mindie"], 1.4),
    ):
        result = score(gearshift, "tiny.npy", "map.json", "--ranks", 4, *options)
        assert result["imbalance"] == approx(expected)


@pytest.mark.parametrize("rule", ["modulo", "nearest"])
def test_any_placement_is_scored_as_its_server_dispatches(gearshift, rng, tmp_path, rule):
    ids = np.hstack([np.tile(np.arange(10), (30, 1)), rng.geometric(0.3, (30, 26)) % 10])
    placement, load = rng.permuted(ids, axis=1).reshape(30, 12, 3), rng.random((30, 10))
    np.save(tmp_path / "load.npy", load)
    path = write_mindie(tmp_path / "map.json", placement)
    result = score(gearshift, "load.npy", path, "--dispatch", rule, "--nodes", 3)
    assert result["imbalance"] == approx(imbalance(load, placement, rule, 3), rel=1e-12)


@at_both_shapes
def test_sglang_gets_a_plan_for_its_dispatch(plan, rng, shape):
    (shares,) = made_up_topics(rng, 1, 8) ** 1.5
    today, tomorrow = counted(rng, shares), counted(rng, drifted(rng, shares, 0.1, 32))
    ours, result = plan(today, shape, format="sglang", nodes=4)
    assert (result["dispatch"], result["dispatch_nodes"]) == ("nearest", 4)
    check_result(result, today, contiguous(8, 256, *shape), ours)
    assert share_of_excess(today, ours, eplb(today, *shape), "nearest", 4) < 0.5
    assert share_of_excess(tomorrow, ours, eplb(today, *shape), "nearest", 4) < 0.95


def test_a_replan_moves_as_much_as_pays(plan, rng, tmp_path):
    shape, (shares, other) = (32, 9), made_up_topics(rng, 2, 10)
    current, _ = plan(counted(rng, shares), shape)
    path = write_mindie(tmp_path / "current.json", current)
    for now, most_moves in ((drifted(rng, shares, 0.05), 0.15), (other, 0.4)):
        seen, *later = counted(rng, np.array([now] * 33))
        replan, fresh = plan(seen, shape, from_=path)[0], plan(seen, shape)[0]
        old, new, best = (imbalance(later, one) for one in (current, replan, fresh))
        check_plan(replan, current, 256)
        assert moves(current, replan).mean() <= most_moves * 288
        assert old - new >= 0.9 * (old - best)


def test_the_policy_eplb_has_duplicates_only_where_the_server_takes_them(plan, rng):
    (load,) = counted(rng, made_up_topics(rng, 1, 8) ** 1.5)
    ours, result = plan(load, (32, 9), policy="eplb")
    assert (np.sort(ours) == np.sort(eplb(load, 32, 9))).all()
    assert result["imbalance"] == result["imbalance_eplb"]
    assert (np.diff(np.sort(ours)) == 0).any()
    without, _ = plan(load, (32, 9), policy="eplb", format="vllm-ascend")
    check_plan(without, contiguous(8, 256, 32, 9), 256)


def test_rebalance_experts_takes_windows_and_the_map_in_use(rng):
    windows = changing_mix(rng, made_up_topics(rng, 3, 6, 64), 32)
    seen, later = windows[:8], windows[8:]

    def rebalance(load, *old, **options):
        return gs.rebalance_experts(load, 72, 1, 1, 8, *old, **options)[0].reshape(6, 8, 9)

    apart, summed = rebalance(np.concatenate([seen, 0 * seen])), rebalance(seen.sum(axis=0))
    assert share_of_excess(later, apart, summed) < 0.6
    assert (rebalance(seen, apart.reshape(6, 72)) == apart).all()
    limited = rebalance(seen, summed.reshape(6, 72), max_moves=6)
    check_plan(limited, summed, 64)
    assert 0 < moves(summed, limited).max() <= 6
    assert (rebalance(seen, np.zeros((6, 64))) == rebalance(seen)).all()
    with pytest.raises(gs.InvalidArgumentError, match="ids below 64"):
        rebalance(seen, np.full((6, 72), 64))

    nearest = gs.rebalance_experts(seen[0] ** 2, 80, 1, 4, 16, dispatch="nearest")[0]
    assert imbalance(seen[0] ** 2, nearest.reshape(6, 16, 5), "nearest", 4) < 1.05
