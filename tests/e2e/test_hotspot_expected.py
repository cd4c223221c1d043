"""Figures for published dumps: what MindStudio Insight expects, and the sums of the files."""

import shutil

import pytest
from store_samples import rows_of

SETTINGS = ("--dense-layers", "0,2", "--layers", 61, "--experts", 4)


@pytest.fixture
def samples(shared_data):
    return shared_data / "expert-load"


@pytest.fixture
def show(gearshift):
    return lambda *arguments: gearshift.json("hotspot", "show", *arguments)


@pytest.fixture
def one_rank(gearshift, samples):
    """The import of a dump that has one rank of four slots, from a model of 256 experts."""
    source = samples / "msinsight/expert_hotspot"
    return gearshift.json("hotspot", "import", source, "--store", "load.db")


def test_a_partial_dump_imports_with_a_warning_and_shows(one_rank, show):
    assert one_rank["warnings"]
    assert [(d["stage"], d["experts"], d["load"]["partial"]) for d in one_rank["datasets"]] == [
        ("decode", 4, True),
        ("prefill", 4, True),
    ]
    grid = show(one_rank["store"], "--stage", "decode")
    assert (grid["rows"], grid["columns"], len(grid["cells"])) == (58, 4, 232)


def test_a_partial_dump_gives_no_plan(gearshift, one_rank):
    plan = ("--stage", "decode", "--ranks", 2, "--slots", 2, "--output", "plan.json")
    assert "partial" in gearshift.refusal("hotspot", "plan", one_rank["store"], *plan)


def test_dense_layers_move_the_rows(gearshift, one_rank, show):
    gearshift("hotspot", "model-info", one_rank["store"], *SETTINGS)
    cells = show(one_rank["store"], "--stage", "decode")["cells"]
    assert len(cells) == 244
    assert cells[5] == {"layer": 1, "column": 1, "rank": 0, "expert": 1, "load": 35661}
    assert [(cells[i]["expert"], cells[i]["load"]) for i in (1, 8, 243)] == [(-1, 0)] * 3


@pytest.mark.parametrize("choice", [(), ("--label", "unbalanced", "--stage", "decode")])
def test_settings_alone_give_a_blank_grid(gearshift, show, choice):
    gearshift("hotspot", "model-info", "new.db", *SETTINGS)
    grid = show("new.db", *choice)
    assert rows_of(grid) == [[0] * 4] * 61
    assert rows_of(grid, "expert") == [[-1] * 4] * 61


def test_a_placement_alone(gearshift, samples, show):
    gearshift("hotspot", "import", samples / "msinsight/expert_deployment", "--store", "load.db")
    grid = show("load.db", "--stage", "prefill")
    assert (grid["rows"], grid["columns"], len(grid["cells"])) == (58, 320, 18560)
    assert gearshift.json("hotspot", "model-info", "load.db")["experts"] == 256
    ranks = [row[at : at + 5] for row in rows_of(grid, "expert") for at in range(0, 320, 5)]
    assert ranks[0] == [0, 237, 88, 240, 85]
    assert sum(len(set(experts)) < 5 for experts in ranks) == 49
    assert rows_of(grid, "rank")[57] == [column // 5 for column in range(320)]


def test_load_and_placement_that_disagree(gearshift, samples, tmp_path):
    for name in ("expert_hotspot", "expert_deployment"):
        shutil.copytree(samples / "msinsight" / name, tmp_path / "both" / name)
    message = gearshift.refusal("hotspot", "import", "both", "--store", "load.db")
    assert "1 routed rank(s), against 64" in message
    assert not (tmp_path / "load.db").exists()


def test_the_sums_of_the_mindie_files(one_rank, show):
    assert sum(map(sum, rows_of(show(one_rank["store"], "--stage", "decode")))) == 14697255
    prefill = rows_of(show(one_rank["store"], "--stage", "prefill"))
    assert [sum(row) for row in prefill] == [4194304] * 58
    assert sum(row[0] for row in prefill) / (58 * 4194304) == pytest.approx(0.91, abs=0.01)


def test_a_trace_is_one_cell(samples, show):
    grid = show(samples / "msinsight/heatMap")
    assert (grid["label"], grid["stage"]) == ("profiling", "prefill")
    assert grid["cells"] == [{"layer": 0, "column": 0, "rank": 0, "expert": 0, "load": 28190}]


def test_sglang_json(samples, show):
    rows = rows_of(show(samples / "sglang/decode_in1000out1000.json"))
    assert rows[:3] == [[0] * 256] * 3
    assert rows[3][:3] == [807392, 570032, 555558]
    assert [sum(row) for row in rows[3:]] == [147308544] * 58
    assert all(type(load) is int for row in rows for load in row)


def test_sglang_pt(gearshift, samples, show):
    rows = rows_of(show(samples / "sglang/expert_distribution_fp4_1k1k_compressed.pt"))
    assert rows[3][:3] == [19855, 38267, 30454]
    assert sum(map(sum, rows)) == 496980192

    idle = samples / "sglang/expert_distribution_fp8_1k1k_compressed.pt"
    message = gearshift.refusal("hotspot", "import", idle, "--store", "load.db")
    assert idle.name in message
    assert "zero" in message


@pytest.mark.parametrize("name", ["sglang_stat.pt", "sglang_per_pass_0.pt", "mindie", "trtllm"])
def test_one_run_in_four_formats(gearshift, samples, show, name):
    source = samples / "synthetic" / name
    gearshift("hotspot", "import", source, "--store", "load.db", "--recorded-under", "none")
    grid = show("load.db")
    assert grid["windows"] == 3
    assert sum(cell["load"] for cell in grid["cells"]) == 17784
    first = next(cell["layer"] for cell in grid["cells"] if cell["expert"] >= 0)
    by_expert = [0] * 8
    for cell in grid["cells"]:
        if cell["layer"] == first:
            by_expert[cell["expert"]] += cell["load"]
    assert by_expert == list(range(660, 703, 6))
