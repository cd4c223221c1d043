"""hotspot plan and hotspot score, checked by an independent scorer and validator."""

import csv
import itertools
import json
import signal
import subprocess

import numpy as np
import pytest
import yaml
from placements import (
    check_plan,
    contiguous,
    imbalance,
    layer_imbalances,
    moves,
    read_mindie,
    write_mindie,
)
from pytest import approx  # noqa: PT013

LAYERS, EXPERTS = 4, 16


def skewed(seed, *shape):
    """Counts with a few hot experts."""
    shape = shape or (LAYERS, EXPERTS)
    return np.random.default_rng(seed).lognormal(6, 1, shape).astype(np.int64) + 1


def write_csv(path, load):
    np.savetxt(path, load, fmt="%d", delimiter=",")
    return path


def write_dump(folder, windows, ranks, stage="decode", shared_ranks=0, experts=EXPERTS):
    """A MindIE dump of load by [window, layer, slot]."""
    stage_folder = folder / stage
    stage_folder.mkdir(parents=True)
    config = {
        "num_moe_layers": windows.shape[1],
        "num_of_experts": experts,
        "num_dangling_shared_experts": shared_ranks,
    }
    (stage_folder / "model_gen_config.json").write_text(json.dumps(config))
    snapshots = windows.cumsum(axis=0).reshape(-1, windows.shape[2])
    columns = [snapshots[:, :1]] * shared_ranks + np.hsplit(snapshots, ranks)
    for rank, part in enumerate(columns):
        write_csv(stage_folder / f"{stage}_{rank}.csv", part)
    return folder


@pytest.fixture
def load(tmp_path):
    """It is also in load.csv."""
    write_csv(tmp_path / "load.csv", skewed(0))
    return skewed(0)


@pytest.fixture
def planner(gearshift, tmp_path):
    """Runs `plan`; later options override the defaults of 4 ranks x 5 slots and plan.json."""

    class Planner:
        output = tmp_path / "plan.json"

        def words(self, *inputs, **options):
            options = {"ranks": 4, "slots": 5, "output": self.output, "effort": "quick"} | options
            flags = [(f"--{name.strip('_').replace('_', '-')}", v) for name, v in options.items()]
            return ["hotspot", "plan", *(inputs or ["load.csv"]), *itertools.chain(*flags)]

        def __call__(self, *inputs, **options):
            return gearshift.json(*self.words(*inputs, **options))

        def process(self, *inputs, status=0, **options):
            return gearshift(*self.words(*inputs, **options), status=status)

        def refusal(self, *inputs, status=2, **options):
            message = self.process(*inputs, status=status, **options).stderr
            assert not self.output.exists()
            return message

        def written(self, shared_ranks=0):
            return read_mindie(self.output, shared_ranks)

    return Planner()


def score(gearshift, source, placement, *options):
    return gearshift.json("hotspot", "score", source, "--placement", placement, *options)


def check_result(result, load, start, plan):
    assert result["imbalance"] == approx(imbalance(load, plan), rel=1e-12)
    assert result["imbalance_before"] == approx(imbalance(load, start), rel=1e-12)
    assert result["worst_layer"] == approx(layer_imbalances(load, plan).max(), rel=1e-12)
    assert 1 <= result["lower_bound"] <= result["imbalance"] + 1e-9
    moved = moves(start, plan)
    assert result["moved"] == approx(moved.mean())
    assert (result["moved_total"], result["moved_max"]) == (moved.sum(), moved.max())


# Real load, against figures that were measured with other code.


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
        result = score(gearshift, row["path"], path)
        assert result["imbalance"] == approx(float(row["imbalance"]), abs=6e-5), row
        assert result["worst_layer"] == approx(float(row["worst_layer"]), abs=6e-5), row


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
    result = planner(row["path"], ranks=ranks, slots=slots, nodes=nodes, groups=groups, **budget)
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
    assert scored["imbalance"] == approx(imbalance(load, start))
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


# Plans.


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


# Workloads, windows and held-out load.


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
    planner(write_csv(tmp_path / "early.csv", windows[:7].sum(axis=0)))
    from_early = planner.written()
    held = planner(write_dump(tmp_path / "dump", windows, ranks=4), hold_out=0.3)["held_out"]
    assert (planner.written() == from_early).all()
    late = windows[7:].sum(axis=0)
    assert held == {
        "name": "the last 3 of 10 windows",
        "imbalance": approx(imbalance(late, from_early)),
        "imbalance_before": approx(imbalance(late, contiguous(LAYERS, EXPERTS, 4, 5))),
        "trial": False,
    }


def test_a_gain_that_does_not_last_is_not_worthwhile(planner, tmp_path):
    steady = np.stack([skewed(11)] * 8)
    result = planner(write_dump(tmp_path / "steady", steady, ranks=4), slots=4)
    assert (result["worthwhile"], result["held_out"]["trial"]) == (True, True)

    fading = steady.copy()
    fading[6:] = 100
    result = planner(write_dump(tmp_path / "fading", fading, ranks=4), slots=4)
    check_result(result, fading.sum(axis=0), contiguous(LAYERS, EXPERTS, 4, 4), planner.written())
    assert not result["worthwhile"]
    assert "but 0.0% less on load that was held back" in result["verdict"]

    unchecked = planner("fading", slots=4, hold_out=0)
    assert (unchecked["worthwhile"], unchecked["held_out"]) == (True, None)


# Formats.


def read_sglang(path):
    document = json.loads(path.read_text())
    assert list(document) == ["physical_to_logical_map"]
    return np.array(document["physical_to_logical_map"])


@pytest.mark.parametrize("name", ["mindie", "vllm-ascend", "sglang", "trtllm"])
@pytest.mark.parametrize("dense", ["none", "0-2", "1,5"])
def test_each_format_reads_back(gearshift, planner, load, name, dense):
    planner()
    expected = planner.output.read_text()
    result = planner(format=name, dense_layers=dense, output="other")
    assert score(gearshift, "load.csv", "other", "--ranks", 4)["imbalance"] == result["imbalance"]
    assert planner(from_="other", max_moves=0)["imbalance_before"] == result["imbalance"]
    assert planner.output.read_text() == expected


def test_sglang_and_trtllm_go_by_the_layers_of_the_source(planner, load, tmp_path):
    rows = np.zeros((7, EXPERTS), int)
    rows[[1, 2, 4, 5]] = load
    (tmp_path / "counts.json").write_text(json.dumps({"logical_count": rows.tolist()}))
    planner("counts.json")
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


# Bad input.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slots": 3}, "4 ranks x 3 slots = 12 cannot hold 16 experts"),
        ({"slots": 17}, "17 slots on a rank are more than the 16 experts"),
        ({"slots": 9, "nodes": 2, "groups": 4}, "more than the 8 experts that each of 2 nodes"),
        ({"nodes": 3, "groups": 4}, "4 ranks do not divide into 3 equal nodes"),
        ({"nodes": 2, "groups": 6}, "16 experts do not divide into 6 equal groups"),
        ({"groups": 4}, "--groups 4 needs --nodes"),
        ({"nodes": 2}, "--nodes 2 needs --groups"),
        ({"ranks": 0}, "--ranks"),
        ({"ranks": 2**62}, "more than the limit of 4096"),
        ({"slots": 2**62}, "more than the limit of 65536"),
        ({"max_moves": -1}, "--max-moves"),
        ({"policy": "serch"}, "did you mean 'search'?"),
        ({"hold_out": 0.5}, "load.csv has a single window"),
        ({"hold_out": "load.csv"}, "leaves nothing to plan from"),
        ({"hold_out": "nan"}, "nor one of the workloads: load.csv"),
        ({"dense_layers": "9"}, "names layer 9"),
        ({"from_": "load.csv"}, "load.csv: this is no placement"),
        ({"from_": "absent.json"}, "absent.json"),
        ({"output": "."}, "must name a regular file"),
    ],
)
def test_impossible_requests_are_named(planner, load, options, message):
    assert message in planner.refusal(**options)


def test_workloads_must_agree_in_shape(planner, load, tmp_path):
    write_csv(tmp_path / "wide.csv", skewed(0, LAYERS, 20))
    message = planner.refusal("load.csv", "wide.csv")
    assert "load.csv has 4 MoE layers of 16 experts, and wide.csv has 4 of 20" in message


@pytest.mark.parametrize(
    ("placement", "cause"),
    [
        (contiguous(3, 16, 4, 5), "3 MoE layers, but the load has 4"),
        (contiguous(4, 20, 4, 5), "experts 0 to 19, but the load has 16"),
        (contiguous(4, 12, 4, 5), "experts 0 to 11, but the load has 16"),
        (np.maximum(contiguous(4, 16, 4, 5), 1), "no rank holds expert 0"),
        (np.r_[contiguous(3, 16, 4, 5), contiguous(1, 15, 4, 5)], "layer 3 of the placement, no"),
    ],
)
def test_a_placement_that_does_not_fit_is_named(gearshift, planner, load, placement, cause):
    path = write_mindie(gearshift.folder / "bad.json", placement)
    scoring = gearshift.refusal("hotspot", "score", "load.csv", "--placement", path)
    for message in (scoring, planner.refusal(from_=path)):
        assert "bad.json" in message
        assert cause in message


def test_the_ranks_and_slots_of_a_placement_must_be_known_and_right(gearshift, planner, load):
    planner(format="sglang", output="map.json")
    assert "--ranks" in gearshift.refusal("hotspot", "score", "load.csv", "--placement", "map.json")
    assert "5 slots on each rank, but --slots is 6" in planner.refusal(from_="map.json", slots=6)
    assert "among 3 ranks" in planner.refusal(from_="map.json", ranks=3, slots=7)


def test_an_input_is_never_written_over(planner, load, tmp_path):
    dump = write_dump(tmp_path / "dump", load[None], ranks=4)
    (tmp_path / "link").symlink_to(tmp_path)
    files = {path: path.read_bytes() for path in [tmp_path / "load.csv", *dump.glob("*/*")]}
    assert "would replace an input" in planner.refusal(output="link/load.csv")
    for name in ("decode_1.csv", "model_gen_config.json", "decode_global_deployment.json"):
        assert "would change the input" in planner.refusal(dump, output=f"link/dump/decode/{name}")
    assert files == {path: path.read_bytes() for path in [tmp_path / "load.csv", *dump.glob("*/*")]}
    for _ in range(2):
        planner(dump, output="dump/plans/new.json")
    assert [path.name for path in (dump / "plans").iterdir()] == ["new.json"]


# Policies of a third party.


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


@pytest.mark.parametrize(
    ("policy", "options", "cause"),
    [
        ("repeats", {}, "twice"),
        ("overshoots", {}, "rank 0 holds expert 16"),
        ("idles", {}, "rank 0 holds expert -1"),
        ("forgets", {}, "no rank holds expert 5"),
        ("fails", {"threads": 4}, "MoE layer 0: policy 'fails': the solver has no licence"),
        ("hollow", {}, "has no plan function"),
        ("zigzag", {"nodes": 2, "groups": 4}, "is on both node"),
        ("zigzag", {"max_moves": 1}, "but the budget is 1"),
    ],
)
def test_a_faulty_policy_is_caught(planner, load, foreign, policy, options, cause):
    message = planner.refusal(policy=policy, plugin_path=foreign, status=1, **options)
    assert f"policy '{policy}'" in message
    assert cause in message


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
