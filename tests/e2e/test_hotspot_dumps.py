"""MindIE dumps and placement JSON."""

import json
import random
import resource
import shutil
import subprocess

import pytest

FIRST = [[50, 60, 70, 80], [90, 100, 110, 120]]
SECOND = [[7, 0, 5, 4], [3, 2, 1, 9]]


def added(*windows):
    return [[sum(cells) for cells in zip(*rows)] for rows in zip(*windows)]  # noqa: B905


def write_stage(root, windows=(FIRST, SECOND), stage="decode", ranks=2, shared=0, **config):
    """Writes the windows as running totals, and returns the stage's folder."""
    folder = root / stage
    folder.mkdir(parents=True)
    width = len(windows[0][0])
    slots = width // ranks
    rows = [row for count in range(len(windows)) for row in added(*windows[: count + 1])]
    for rank in range(shared):
        (folder / f"{stage}_{rank}.csv").write_text("999\n" * len(rows))
    for rank in range(ranks):
        lines = [",".join(map(str, row[rank * slots : (rank + 1) * slots])) for row in rows]
        (folder / f"{stage}_{shared + rank}.csv").write_text("\r\n".join([*lines, ""]))
    defaults = {"num_moe_layers": len(windows[0]), "num_of_experts": width}
    config = defaults | {"num_dangling_shared_experts": shared or -1} | config
    (folder / "model_gen_config.json").write_text(json.dumps(config))
    return folder


def placement_of(layers):
    return {
        "moe_layer_count": len(layers),
        "layer_list": [
            {
                "layer_id": layer,
                "device_count": len(ranks),
                "device_list": [{"device_id": i, "device_expert": e} for i, e in enumerate(ranks)],
            }
            for layer, ranks in enumerate(layers)
        ],
    }


def write_placement(path, layers):
    path.write_text(json.dumps(placement_of(layers)))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


class Imported:
    """What an import said, and what the store then shows."""

    def __init__(self, gearshift, path):
        self.gearshift = gearshift
        (gearshift.folder / "s.db").unlink(missing_ok=True)
        result = gearshift.json("hotspot", "import", path, "--store", "s.db")
        self.stages = {dataset["stage"]: dataset for dataset in result["datasets"]}
        self.warnings = "\n".join(result["warnings"])

    def grid(self, *options, key="load", stage="decode"):
        result = self.gearshift.json("hotspot", "show", "s.db", "--stage", stage, *options)
        cells, width = [cell[key] for cell in result["cells"]], result["columns"]
        return [cells[i : i + width] for i in range(0, len(cells), width)]

    def windows(self):
        return [self.grid("--window", i) for i in range(self.stages["decode"]["windows"])]


@pytest.fixture
def load(gearshift):
    return lambda path: Imported(gearshift, path)


@pytest.fixture
def dump(tmp_path):
    return tmp_path / "runs/dump"


@pytest.mark.parametrize("given", ["runs", "runs/dump", "runs/dump/decode/"])
def test_snapshots_become_windows(load, dump, given):
    folder = write_stage(dump)
    for name in ["decode_0_bak.csv", "decode_topk_0.csv", "decode_topk_0_bak.csv", "notes.csv"]:
        (folder / name).write_text("not load")
    (dump / "loop").symlink_to("..")
    imported = load(given)
    assert imported.windows() == [FIRST, SECOND]
    assert not imported.warnings


@pytest.mark.parametrize("seed", range(6))
def test_any_dump_round_trips(load, dump, seed):
    pick = random.Random(seed)
    ranks, slots, layers = pick.randint(1, 12), pick.randint(1, 4), pick.randint(1, 5)
    windows = [
        [[pick.randrange(2**40) for _ in range(ranks * slots)] for _ in range(layers)]
        for _ in range(pick.randint(1, 4))
    ]
    write_stage(dump, windows, ranks=ranks, shared=pick.randint(0, 2))
    assert load(dump).windows() == windows


def test_each_stage_has_its_own_config(load, dump):
    write_stage(dump)
    write_stage(dump, [[[9, 8, 7]]] * 2, stage="prefill", ranks=3)
    imported = load(dump)
    assert imported.grid() == added(FIRST, SECOND)
    assert imported.grid(stage="prefill") == [[18, 16, 14]]


def test_counters_start_again_after_a_reset(load, dump):
    folder = write_stage(dump)
    append(folder / "decode_0.csv", "7,0\n3,2\n14,0\n6,4\n")
    append(folder / "decode_1.csv", "5,4\n1,9\n10,8\n2,18\n")
    imported = load(dump)
    assert imported.windows() == [FIRST, SECOND, SECOND, SECOND]
    assert "decode_0.csv:6: the counters fell" in imported.warnings


@pytest.mark.parametrize(
    ("more", "leftover"),
    [("", 2), ("500,600\n", 3), ("500,600\n700", 4), ("500,600\n700,", 4), ("500,600\n700,8", 4)],
)
def test_ranks_are_cut_to_their_common_whole_snapshots(load, dump, more, leftover):
    folder = write_stage(dump)
    append(folder / "decode_0.csv", "500,600\n700,800\n")
    append(folder / "decode_1.csv", more)
    imported = load(dump)
    assert imported.windows() == [FIRST, SECOND]
    assert f"ignoring {leftover} leftover row(s)" in imported.warnings


def test_short_files_and_files_without_a_config_are_one_snapshot(load, dump):
    folder = write_stage(dump, [FIRST], num_moe_layers=3)
    imported = load(dump)
    assert imported.windows() == [FIRST]
    assert "num_moe_layers is 3" in imported.warnings
    (folder / "model_gen_config.json").unlink()
    imported = load(dump)
    assert imported.windows() == [FIRST]
    assert "one summed snapshot" in imported.warnings


def test_running_totals_without_a_config_are_told_by_their_rise(load, dump):
    pick = random.Random(1)
    windows = [[[pick.randrange(900) for _ in range(4)] for _ in range(5)] for _ in range(3)]
    (write_stage(dump, windows) / "model_gen_config.json").unlink()
    imported = load(dump)
    assert imported.windows() == windows
    assert "running totals of 5 layers" in imported.warnings


def test_a_later_placement_tells_the_experts_of_a_dump_without_a_config(gearshift, load, dump):
    (write_stage(dump, [FIRST]) / "model_gen_config.json").unlink()
    imported = load(dump)
    placement = gearshift.folder / "decode_global_deployment.json"
    write_placement(placement, [[[0, 1], [2, 0]]] * 2)
    gearshift("hotspot", "import", placement, "--store", "s.db")
    assert imported.grid(key="expert") == [[0, 1, 2, 0]] * 2
    assert imported.grid() == FIRST


def test_a_folder_with_two_kinds_of_dump_is_refused(gearshift, dump):
    write_stage(dump)
    sparse = dump / "expert_distribution_rank0_timestamp1.csv"
    sparse.write_text("layer_id,expert_id,count\n0,0,5\n0,1,7\n")
    message = gearshift.refusal("hotspot", "show", dump)
    assert "more than one kind" in message
    assert "MindIE" in message


def test_rank_files_may_have_been_through_a_spreadsheet(load, dump):
    folder = write_stage(dump)
    text = "sep=;\n;0;1\n0;50,0;60\n1;90;100\n\n2;57;60\n3;93;102\n"
    (folder / "decode_0.csv").write_bytes(text.encode("utf-16"))
    (folder / "decode_1.csv").write_text("0,1\n" + (folder / "decode_1.csv").read_text())
    assert load(dump).windows() == [FIRST, SECOND]


def test_first_counts_that_look_like_a_header_are_kept(load, dump):
    window = [[0, 1, 2, 3], [100, 101, 102, 103]]
    write_stage(dump, [window], ranks=1)
    assert load(dump).windows() == [window]


@pytest.mark.parametrize("given", ["runs/dump", "runs/dump/decode"])
def test_shared_ranks_and_the_draft_row_with_a_placement(load, dump, given):
    write_stage(dump, shared=1, num_of_experts=3)
    write_placement(dump / "decode_global_deployment.json", [[[0], [2, 2], [1, 0]]])
    imported = load(given)
    assert imported.grid() == added(FIRST, SECOND)
    assert imported.grid(key="expert")[0] == [2, 2, 1, 0]
    described = imported.stages["decode"]["load"]
    assert (described["shared_ranks"], described["draft_layer"]) == (1, True)


def test_named_placement_is_found_beside_the_dump_or_the_experts_are_unknown(load, dump):
    write_stage(dump, num_of_experts=3, eplb_expert_map_file="/on/the/server/map.json")
    imported = load(dump)
    assert imported.grid(key="expert") == [[-1] * 4] * 2
    assert '"map.json", which is not beside the dump' in imported.warnings
    write_placement(dump.parent / "map.json", [[[2, 1], [1, 0]]] * 2)
    imported = load(dump)
    assert imported.grid(key="expert") == [[2, 1, 1, 0]] * 2
    assert not imported.warnings


def test_one_rank_is_a_partial_dump(gearshift, load, dump):
    folder = write_stage(dump)
    imported = load(folder / "decode_1.csv")
    assert imported.grid() == [[75, 84], [111, 129]]
    assert imported.stages["decode"]["load"]["partial"]
    (folder / "decode_1.csv").unlink()
    assert "its config says 4 experts" in load(dump).warnings
    plan = ["--ranks", 2, "--slots", 2, "--output", "p.json"]
    assert "partial" in gearshift.refusal("hotspot", "plan", dump, *plan)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("decode/decode_3.csv", "5,6\n7,8\n", "decode_2.csv is missing"),
        ("decode/decode_01.csv", "5,6\n7,8\n", "two files for decode rank 1"),
        ("decode_0.csv", "5,6\n7,8\n", "two files for decode rank 0"),
        ("decode/decode_1.csv", "5,6,7\n7,8,9\n", "decode_1.csv: it has 3 columns"),
        ("decode/decode_1.csv", "5,6\n", "decode_1.csv: its first snapshot has 1 rows"),
        ("decode/decode_1.csv", "", "decode_1.csv: the file holds no rows"),
        ("decode/decode_1.csv", "5,6\n7,8\n9\n9,9\n", "decode_1.csv:3: ragged row"),
        ("decode/decode_1.csv", "5,6\n7,8\n9,9\n9,9\n9,-1\n", "decode_1.csv:5: column 2"),
        ("decode/decode_1.csv", f"5,6\n7,{2**64 - 1}\n", "above the limit of 2^53"),
        ("decode/model_gen_config.json", '{"num_moe_layers": 0}', "json: num_moe_layers: expected"),
        ("decode/model_gen_config.json", '{"num_moe', "model_gen_config.json:1:"),
        ("decode_global_deployment.json", "{}", "this is no placement"),
        ("decode_global_deployment.json", [[[0, 1, 2, 3]]] * 2, "2 routed rank(s), against 1"),
        ("decode_global_deployment.json", [[[0, 1, 2], [3, 1, 2]]] * 2, "on a rank, against 3"),
        ("decode_global_deployment.json", [[[0, 1], [2, 3]]] * 3, "2 MoE layer(s), against 3"),
    ],
)
def test_bad_dump_is_named(gearshift, dump, name, contents, message):
    write_stage(dump)
    (dump / name).write_text(
        contents if isinstance(contents, str) else json.dumps(placement_of(contents))
    )
    assert message in gearshift.refusal("hotspot", "import", dump, "--store", "s.db")


def test_hosts_may_bring_a_folder_each_if_their_configs_agree(gearshift, load, dump):
    first, second = write_stage(dump / "a"), write_stage(dump / "b")
    (first / "decode_1.csv").unlink()
    (second / "decode_0.csv").unlink()
    assert load(dump).windows() == [FIRST, SECOND]
    (second / "model_gen_config.json").write_text('{"num_moe_layers": 4}')
    assert "disagree" in gearshift.refusal("hotspot", "show", dump)


def test_ranks_may_outnumber_the_open_files(gearshift, dump):
    write_stage(dump, [[list(range(100, 400))]] * 2, ranks=300)
    process = subprocess.run(
        [gearshift.program, "hotspot", "show", dump, "--json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
        capture_output=True,
        check=True,
    )
    assert [cell["load"] for cell in json.loads(process.stdout)["cells"]] == [*range(200, 800, 2)]


def test_placement_takes_its_stage_from_its_name_and_goes_by_position(load, tmp_path):
    placement = placement_of([[[0], [0], [1, 1], [0, 2]]])
    placement["layer_list"][0]["device_list"][2]["device_id"] = 7
    (tmp_path / "Prefill-map.txt").write_text(json.dumps(placement), encoding="utf-8-sig")
    imported = load("Prefill-map.txt")
    assert imported.grid(key="expert", stage="prefill") == [[1, 1, 0, 2]]
    assert imported.stages["prefill"]["placement"]["shared_ranks"] == 2
    assert "device_list[2].device_id: it is 7 at position 2" in imported.warnings


@pytest.mark.parametrize(
    ("placement", "message"),
    [
        (placement_of([[[0, 1]]]) | {"moe_layer_count": 2}, "it is 2, but layer_list has 1"),
        (placement_of([[[0, 1], [2, -3]]]), "layer_list[0].device_list[1].device_expert[1]"),
        (placement_of([[[0, 1], [2]]]), "it has 1 slots, but the lists before it have 2"),
        (placement_of([[[0, 1], [2, 3]], [[0, 1]]]), "layer_list[1]: it has 1 devices"),
        (placement_of([]), "layer_list: the list is empty"),
        ({"physical_to_logical_map": [[0, 1]]}, "does not tell the number of ranks"),
    ],
)
def test_bad_placement_is_named(gearshift, tmp_path, placement, message):
    (tmp_path / "map.json").write_text(json.dumps(placement))
    assert message in gearshift.refusal("hotspot", "show", "map.json")


def test_synthetic_sample(load, shared_data):
    imported = load(shared_data / "expert-load/synthetic/mindie")
    assert imported.windows() == [
        [[2 * (100 * t + 10 * layer + e) for e in range(8)] for layer in (1, 2, 3)]
        for t in range(3)
    ]


def test_real_samples(gearshift, load, shared_data, tmp_path):
    folder = shared_data / "expert-load/msinsight"
    imported = load(folder / "expert_hotspot")
    assert "partial" in imported.warnings
    assert [sum(row) for row in imported.grid(stage="prefill")] == [4194304] * 58
    assert sum(map(sum, load(folder / "expert_hotspot/decode_0.csv").grid())) == 14697255

    rows = load(folder / "expert_deployment").grid(key="expert", stage="prefill")
    assert (len(rows), len(rows[0]), rows[0][:5]) == (58, 320, [0, 237, 88, 240, 85])
    assert sum(len(set(row[i : i + 5])) < 5 for row in rows for i in range(0, 320, 5)) == 49

    for name in ["expert_hotspot", "expert_deployment"]:
        shutil.copytree(folder / name, tmp_path / "both" / name)
    refusal = gearshift.refusal("hotspot", "import", "both", "--store", "both.db")
    assert "1 routed rank(s), against 64" in refusal
