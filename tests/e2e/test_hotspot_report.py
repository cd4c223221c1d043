"""hotspot report, and its page in a browser. NumPy computes what the page should say."""

import json
import os
import re
import shutil

import numpy as np
import pytest
from placements import contiguous, imbalance, layer_imbalances, split
from report_page import ReportPage, chromium, number

from tools import make_expert_dump

DUMP = make_expert_dump.FOLDER


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """Fails its test if a page logs anything, throws, or asks for anything but itself."""
    opened = ReportPage(browser)
    yield opened
    opened.page.close()
    assert opened.complaints == []


@pytest.fixture
def report(gearshift, tab, tmp_path):
    def write_and_open(*arguments):
        result = gearshift.json("hotspot", "report", *arguments, "--output", "report.html")
        assert result["output"] == str(tmp_path / "report.html")
        return tab.open(tmp_path / "report.html")

    return write_and_open


def snapshots(stage):
    """The sample's running totals, by snapshot, layer and expert."""
    ranks = [np.loadtxt(DUMP / stage / f"{stage}_{rank}.csv", delimiter=",") for rank in range(8)]
    return np.hstack(ranks).reshape(-1, 24, 64)


def windows_of(stage):
    return np.diff(snapshots(stage), axis=0, prepend=0)


def in_order(load, ranks, slots):
    return contiguous(*load.shape, ranks, slots)


def slot_loads(load, placement, rule="modulo", nodes=1):
    """For a placement that has no expert twice on a rank."""
    ranks = np.arange(placement.shape[1])[:, None]
    pairs = zip(load, placement, strict=True)
    return np.array([row[held] * split(held, rule, nodes)[held, ranks] for row, held in pairs])


def imbalances(load, placement):
    return layer_imbalances(load, placement, "modulo")


def shown(figure):
    return pytest.approx(figure, abs=0.00051)


def read_placement(path):
    layers = json.loads(path.read_text())["layer_list"]
    return np.array([[rank["device_expert"] for rank in layer["device_list"]] for layer in layers])


def write_placement(path, placement):
    def layer(index, ranks):
        devices = [
            {"device_id": i, "device_expert": list(map(int, rank))} for i, rank in enumerate(ranks)
        ]
        return {"layer_id": index, "device_count": len(ranks), "device_list": devices}

    layers = [layer(index, ranks) for index, ranks in enumerate(placement)]
    path.write_text(json.dumps({"moe_layer_count": len(layers), "layer_list": layers}))
    return path


def write_matrix(path, load):
    np.savetxt(path, load, fmt="%d", delimiter=",")
    return path


def write_dump(folder, windows, ranks):
    _, layers, experts = windows.shape
    folder.mkdir()
    config = {"num_moe_layers": layers, "num_of_experts": experts}
    (folder / "model_gen_config.json").write_text(json.dumps(config))
    for rank, columns in enumerate(np.hsplit(windows.cumsum(axis=0).reshape(-1, experts), ranks)):
        write_matrix(folder / f"decode_{rank}.csv", columns)
    return folder


def skewed(layers, experts, seed=0):
    return np.random.default_rng(seed).lognormal(7, 0.8, (layers, experts)).round()


def test_the_sample_is_what_its_script_writes(tmp_path):
    make_expert_dump.write_dump(tmp_path)
    files = sorted(path.relative_to(DUMP) for path in DUMP.glob("*/*"))
    assert files == sorted(path.relative_to(tmp_path) for path in tmp_path.glob("*/*"))
    assert all((DUMP / name).read_bytes() == (tmp_path / name).read_bytes() for name in files)


def test_the_shipped_pipeline(gearshift, root, tmp_path, tab):
    steps = gearshift.json("run", root / "configs/hotspot.yaml")["steps"]
    assert steps["report"]["output"] == str(tmp_path / "out/hotspot/report.html")
    page = tab.open(tmp_path / "out/hotspot/report.html")
    load, plan = snapshots("decode")[-1], read_placement(tmp_path / "out/hotspot/placement.json")
    before, after = (
        imbalances(windows_of("decode"), each).mean() for each in (in_order(load, 8, 8), plan)
    )
    assert after < 1.2 < 1.4 < before
    assert page.text("#headline") == f"The busiest rank carries {before - 1:.0%} more than the mean"
    assert number(page.figures()["Imbalance after"]) == shown(after)
    assert page.texts("#stage option") == ["decode", "prefill"]
    assert "3 dense" in page.text("#shape")


def test_every_number_on_a_page_with_replicas(gearshift, report, tmp_path):
    gearshift("hotspot", "import", DUMP, "--store", "load.db", "--stage", "decode")
    gearshift("hotspot", "model-info", "load.db", "--dense-layers", "0,1,2", "--layers", 27)
    options = ["--ranks", 8, "--slots", 9, "--effort", "quick", "--output", "plan.json"]
    plan = gearshift.json("hotspot", "plan", "load.db", *options)
    page = report("load.db", "--placement", "plan.json")
    load, windows, dense = snapshots("decode")[-1], windows_of("decode"), 3
    before, after = in_order(load, 8, 8), read_placement(tmp_path / "plan.json")

    figures = page.figures()
    assert number(figures["Imbalance before"]) == shown(imbalances(windows, before).mean())
    assert number(figures["Imbalance after"]) == shown(imbalances(windows, after).mean())
    assert number(figures["Imbalance after"]) == shown(plan["imbalance"])
    assert number(figures["EPLB's method"]) == shown(plan["imbalance_eplb"])
    assert not page.page.is_visible("#held")
    assert number(figures["Lower bound"]) == shown(plan["lower_bound"])
    start = in_order(load, 8, 9)
    moves = sum(len(set(after[at]) - set(start[at])) for at in np.ndindex(24, 8)) / 24
    assert number(figures["Moves per layer"]) == pytest.approx(moves, abs=0.051)
    assert f"{imbalances(windows, start).mean():.3f}" in page.text("#notes")
    assert page.text("#verdict").startswith("Rebalancing is worth it")
    assert page.sections() == ["cells", "ranks", "moves", "time", "worst", "hottest"]

    for side, placement in enumerate([before, after]):
        by_slot, slots = slot_loads(load, placement), placement.shape[2]
        for layer, rank, slot in [(0, 0, 0), (11, 3, 5), (23, 7, slots - 1)]:
            facts = page.point_at(dense + layer, rank * slots + slot, side=side)
            place = [int(facts[name]) for name in ("Layer", "Slot", "Rank", "Expert")]
            assert place == [dense + layer, rank * slots + slot, rank, placement[layer, rank, slot]]
            expected = by_slot[layer, rank, slot]
            assert number(facts["Load"]) == pytest.approx(expected, rel=1e-4)
            ratio = expected / by_slot[layer].mean()
            assert number(facts["Ratio"]) == pytest.approx(ratio, abs=0.0051)
    assert page.point_at(1, 9) == {"Layer": "1", "Experts": "none: dense"}

    by_rank = slot_loads(load, before).sum(axis=2)
    assert number(page.tooltip_of("#ranks .target", 5)["Load"]) == by_rank[:, 5].sum()
    assert number(page.point_at(dense + 7, 2, section="ranks")["Load"]) == by_rank[7, 2]
    page.page.mouse.down()
    page.page.mouse.up()
    assert page.text("#layer option:checked") == f"layer {dense + 7}"
    assert number(page.tooltip_of("#ranks .target", 5)["Load"]) == by_rank[7, 5]

    worst = np.argsort(-imbalances(windows, before))[:10]
    table = page.table("worst")
    assert [int(row["Layer"]) - dense for row in table] == list(worst)
    assert [int(row["Busiest rank"]) for row in table] == list(by_rank[worst].argmax(axis=1))
    assert [number(row["After"]) for row in table] == shown(imbalances(windows, after)[worst])
    table = page.table("hottest")
    listed = [load[int(row["Layer"]) - dense, int(row["Expert"])] for row in table]
    assert listed == [number(row["Load"]) for row in table] == sorted(load.ravel())[::-1][:10]


def test_selectors_change_the_view(gearshift, report, tmp_path):
    other = skewed(24, 64)
    store = ["--store", "load.db", "--label"]
    gearshift("hotspot", "import", DUMP, *store, "monday")
    matrix = write_matrix(tmp_path / "other.csv", other)
    gearshift("hotspot", "import", matrix, *store, "tuesday", "--stage", "decode")
    page = report("load.db", "--label", "monday", "--stage", "prefill", "--ranks", 8)

    def assert_shows(*windows):
        load = sum(windows)
        assert number(page.point_at(5, 17)["Load"]) == load[5, 17]
        expected = imbalances(windows, in_order(load, 8, 8)).mean()
        assert number(page.texts("#cells figcaption")[0].split()[-1]) == shown(expected)

    assert_shows(*windows_of("prefill"))
    page.choose("#stage", "decode")
    decode = snapshots("decode")
    assert_shows(*windows_of("decode"))
    third = decode[2] - decode[1]
    expected = imbalances(third, in_order(third, 8, 8)).mean()
    assert number(page.tooltip_of("#time .target", 2)["Before"]) == shown(expected)
    page.choose("#window", "window 2")
    assert_shows(third)
    page.choose("#label", "tuesday")
    assert_shows(other)
    page.choose("#compare", "monday, decode")
    assert number(page.point_at(5, 17, side=0)["Load"]) == other[5, 17]
    assert number(page.point_at(5, 17, side=1)["Load"]) == decode[-1][5, 17]


def test_the_curve_is_what_plan_finds(gearshift, report, tmp_path):
    shape = [write_matrix(tmp_path / "load.csv", skewed(4, 64)), "--ranks", 8, "--slots", 9]
    page = report(*shape)
    point = page.tooltip_of("#moves .target", 2)
    options = ["--effort", "quick", "--max-moves", point["--max-moves"], "--output", "plan.json"]
    plan = gearshift.json("hotspot", "plan", *shape, *options)
    assert number(point["Imbalance"]) == shown(plan["imbalance"])
    assert number(page.tooltip_of("#moves .target", 0)["Imbalance"]) == shown(
        plan["imbalance_before"]
    )
    assert f"lower bound {plan['lower_bound']:.3f}" in page.text("#moves .key")


def test_the_headline_and_the_curve_are_for_held_out_windows(gearshift, report, tmp_path):
    rng = np.random.default_rng(0)
    windows = (skewed(3, 32) * rng.lognormal(0, 0.3, (8, 3, 32))).round()
    np.save(tmp_path / "all.npy", windows)
    np.save(tmp_path / "earlier.npy", windows[:6])
    shape = ("--ranks", 8, "--slots", 5)

    def on_later_windows(*options):
        quick = ("--effort", "quick", "--output", "plan.json")
        gearshift("hotspot", "plan", "earlier.npy", *shape, *quick, *options)
        return shown(imbalances(windows[6:], read_placement(tmp_path / "plan.json")).mean())

    page = report("all.npy", *shape)
    figures = {name: number(text) for name, text in page.figures().items()}
    before = imbalances(windows[6:], in_order(windows[0], 8, 5)).mean()
    assert figures["Imbalance before"] == shown(before)
    assert f"{before - 1:.0%} more" in page.text("#headline")
    assert figures["Imbalance after"] == on_later_windows()
    assert figures["EPLB's method"] == on_later_windows("--policy", "eplb")
    assert page.page.is_visible("#held")
    assert "the last 2 of 8 windows" in page.text("#basis")
    point = page.tooltip_of("#moves .target", 2)
    assert number(point["Imbalance"]) == on_later_windows("--max-moves", point["--max-moves"])


def test_two_phases_whose_sum_is_even(report, tmp_path):
    phase = np.tile(np.repeat([9000, 1000], 8), (2, 1))
    page = report(write_dump(tmp_path / "dump", np.array([phase, phase[:, ::-1]] * 50), ranks=4))
    assert [page.figures()[f"Imbalance {x}"] for x in ("before", "after")] == ["1.800", "1.000"]
    assert page.text("#verdict").startswith("Rebalancing is worth it")
    assert [row["Imbalance"] for row in page.table("worst")] == ["1.800"] * 2
    assert "The windows differ" in page.text("#notes")
    page.choose("#compare", "nothing")
    assert page.figures()["Imbalance"] == "1.800"


def test_the_format_of_a_placement_picks_its_dispatch(report, tmp_path):
    load = np.array([[1200, 100, 100, 100, 250, 250]])
    held = np.array([[[0, 1], [0, 2], [0, 3], [4, 5]]])
    table = {"physical_to_logical_map": held.reshape(1, -1).tolist()}
    (tmp_path / "map.json").write_text(json.dumps(table))
    given = [write_matrix(tmp_path / "load.csv", load), "--placement", "map.json", "--ranks", 4]
    for rule, options in {
        "nearest": [],
        "modulo": ["--format", "mindie"],
        "even": ["--dispatch", "even"],
    }.items():
        page = report(*given, "--nodes", 2, "--contents", "counts", *options)
        assert number(page.figures()["Imbalance after"]) == shown(imbalance(load, held, rule, 2))
        replicas = [number(page.point_at(0, slot, side=1)["Load"]) for slot in (0, 2, 4)]
        assert replicas == pytest.approx(slot_loads(load, held, rule, 2)[0, :3, 0])
        assert ("nearest replica, on 2 nodes" in page.text("#basis")) == (rule == "nearest")


def test_from_is_before_and_a_small_gain_is_not_worth_it(report, tmp_path):
    load = np.array([[90, 80, 20, 10]] * 3)
    even = write_placement(tmp_path / "even.json", np.array([[[0, 3], [1, 2]]] * 3))
    matrix = write_matrix(tmp_path / "load.csv", load)
    assert report(matrix, "--ranks", 2).figures()["Imbalance before"] == "1.700"
    page = report(matrix, "--from", even)
    assert page.figures()["Imbalance before"] == "1.000"
    assert page.text("#verdict").startswith("Rebalancing is not worth it")


def test_without_ranks_it_shows_experts_and_names_the_flags(report, tmp_path):
    load = skewed(3, 8)
    page = report(write_matrix(tmp_path / "load.csv", load))
    assert page.sections() == ["cells", "hottest"]
    assert "--ranks R --slots S" in page.text("#verdict")
    facts = page.point_at(2, 6)
    assert list(facts) == ["Layer", "Expert", "Load", "Ratio"]
    assert number(facts["Load"]) == load[2, 6]


def assert_cool_cells_differ(page, load):
    """In each layer, cells a fifth apart differ visibly, and the lighter one has more load."""
    lightness = page.pixels()[:, :, :3].mean(axis=2)
    cool = load < load.mean(axis=1, keepdims=True)
    apart = (load[:, :, None] > 1.2 * load[:, None, :]) & cool[:, :, None] & cool[:, None, :]
    steps = (lightness[:, :, None] - lightness[:, None, :])[apart]
    assert len(steps) > 50
    assert steps.min() >= 0
    assert np.mean(steps >= 5) > 0.95


def test_a_hot_expert_leaves_the_others_their_colours(report, tmp_path):
    load = np.random.default_rng(0).integers(1000, 4000, (20, 8))
    load[:, 0] = 200_000
    page = report(write_matrix(tmp_path / "load.csv", load))
    assert_cool_cells_differ(page, load)
    assert "≥ 8" in page.text("#cells .legend")


def test_a_real_partial_dump_with_a_hot_slot(gearshift, report, shared_data):
    dump = shared_data / "expert-load/msinsight/expert_hotspot"
    page = report(dump, "--stage", "prefill")
    assert "partial dump" in page.text("#verdict")
    assert page.sections() == ["cells", "hottest"]
    assert_cool_cells_differ(page, np.loadtxt(dump / "prefill_0.csv", delimiter=","))
    assert "partial" in gearshift.refusal("hotspot", "report", dump, "--ranks", 2, "--output", "x")


def test_a_real_trace_is_shown_in_time(report, shared_data):
    page = report(shared_data / "expert-load/msinsight/heatMap")
    assert page.sections() == ["ranks"]
    assert page.point_at(0, 0, section="ranks")["Time"] == "28.19 µs"


def test_a_placement_alone_shows_its_replicas(report, tmp_path):
    placement = np.array([[[0, 1, 2], [3, 0, 3]], [[3, 2, 1], [0, 1, 2]]])
    page = report(write_placement(tmp_path / "placement.json", placement))
    assert page.sections() == ["cells"]
    assert page.figures()["Repeats on a rank"] == "1"
    facts = page.point_at(0, 4)
    assert facts == {"Layer": "0", "Slot": "4", "Rank": "1", "Expert": "0", "Replicas": "2"}


def test_a_recording_keeps_its_unequal_replicas_and_its_rank_numbers(report, tmp_path):
    dump = tmp_path / "dump"
    dump.mkdir()
    config = {"num_moe_layers": 1, "num_of_experts": 3, "num_dangling_shared_experts": 1}
    (dump / "model_gen_config.json").write_text(json.dumps(config))
    ranks = [([0], [500]), ([0, 1], [90, 50]), ([2, 0], [50, 10])]
    for rank, (_, load) in enumerate(ranks):
        write_matrix(dump / f"decode_{rank}.csv", [load])
    write_placement(dump / "decode_global_deployment.json", [[experts for experts, _ in ranks]])
    page = report(dump)
    assert page.figures()["Imbalance before"] == "1.000"
    assert "1.400" in page.text("#notes")
    page.choose("#compare", "nothing")
    assert page.figures()["Imbalance"] == "1.400"
    facts = page.point_at(0, 3)
    assert [facts[name] for name in ("Rank", "Expert", "Load")] == ["2", "0", "10"]


def test_a_gain_on_noise_is_not_worth_it(report, tmp_path):
    load = np.random.default_rng(0).poisson(3, (4, 40, 32))
    page = report(write_dump(tmp_path / "dump", load, ranks=8))
    assert number(page.figures()["Imbalance after"]) > 1.2
    assert page.text("#verdict").startswith("Rebalancing is not worth it")


def test_many_windows_are_summed_and_idle_ones_do_no_harm(report, tmp_path):
    load = np.random.default_rng(0).integers(0, 50, (480, 3, 8))
    load[:10] = 0
    load[:, 1] = 0
    load[0, 0, 0] = 1
    page = report(write_dump(tmp_path / "dump", load, ranks=2))
    windows = page.texts("#window option")
    assert len(windows) == 1 + 48
    page.choose("#window", windows[-1])
    assert number(page.point_at(2, 5)["Load"]) == load[470:, 2, 5].sum()
    assert "NaN" not in page.page.inner_html("main")


@pytest.mark.parametrize("options", [[], ["--ranks", 1]])
def test_every_choice_draws_on_a_store_of_mixed_kinds(gearshift, report, tmp_path, options):
    windows = np.random.default_rng(0).poisson(1, (2, 3, 8))
    sources = [
        write_dump(tmp_path / "dump", windows, ranks=2),
        write_matrix(tmp_path / "load.csv", skewed(5, 4)),
        write_placement(tmp_path / "one.json", [[[0, 1], [2, 0]]]),
        write_placement(tmp_path / "two.json", [[[0, 1]], [[1, 0]]]),
    ]
    for source in sources:
        gearshift("hotspot", "import", source, "--store", "load.db", "--label", source.name)
    texts = report("load.db", *options).page.evaluate(
        """() => {
          const each = (id, then) => [...document.querySelector(id).options].flatMap((_, i) => {
            document.querySelector(id).selectedIndex = i;
            document.querySelector(id).dispatchEvent(new Event("change"));
            return then();
          });
          const text = () => document.querySelector("main").innerHTML;
          return each("#label", () => each("#compare", () => each("#window", text)));
        }"""
    )
    assert len(set(texts)) == len(texts) > 10
    assert not any(re.search("NaN|undefined|null|Infinity", text) for text in texts)


def test_a_wide_map_in_a_narrow_window(report, tab, tmp_path):
    load = skewed(8, 256)
    tab.page.set_viewport_size({"width": 400, "height": 800})
    page = report(write_matrix(tmp_path / "load.csv", load), "--ranks", 64, "--slots", 5)
    assert page.pixels().shape == (8, 320, 4)
    page.page.check("#enlarge")
    assert page.page.evaluate("document.documentElement.scrollWidth") <= 400
    assert page.point_at(2, 21)["Expert"] == "21"


def test_labels_and_paths_stay_text(gearshift, report, tmp_path):
    labels = ["</script><h1>x</h1>", "<!-- \"a\" & 'b' \\ @report@", "<i id=x>größe\u2028</i>"]
    matrix = write_matrix(tmp_path / "load.csv", skewed(3, 8))
    store = os.fsdecode(b"<b>caf\xe9&amp;.db")
    for label in labels:
        gearshift("hotspot", "import", matrix, "--store", store, "--label", label)
    page = report(store, "--ranks", 2)
    assert sorted(page.texts("#label option")) == sorted(labels)
    assert page.text("#input") == "<b>caf\N{REPLACEMENT CHARACTER}&amp;.db"
    page.page.select_option("#compare", index=1)
    assert page.page.locator("h1").count() == 1
    assert page.page.locator("#x").count() == 0


def test_the_policy_stops_a_script_that_was_not_built_in(report, tab, tmp_path):
    report(write_matrix(tmp_path / "load.csv", skewed(3, 8)))
    file = tmp_path / "report.html"
    file.write_text(file.read_text() + "<script>document.title = 'changed'</script>")
    assert tab.open(file).page.title() == "Expert load: load.csv"
    assert "Content Security Policy" in tab.complaints.pop()


def test_it_never_replaces_what_it_reads(gearshift, tmp_path):
    shutil.copytree(DUMP, tmp_path / "dump")
    write_matrix(tmp_path / "load.csv", skewed(24, 64))
    write_placement(tmp_path / "plan.json", in_order(skewed(24, 64), 8, 8))
    (tmp_path / "link.html").symlink_to("load.csv")
    contents = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    for *arguments, output in [
        ["load.csv", "load.csv"],
        ["link.html", "load.csv"],
        ["dump", "dump/decode/decode_0.csv"],
        ["dump", "--placement", "plan.json", "plan.json"],
        ["load.csv", "dump"],
    ]:
        assert "--output" in gearshift.refusal("hotspot", "report", *arguments, "--output", output)
    assert contents == {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    for _ in range(2):
        summary = gearshift("hotspot", "report", "dump", "--output", "dump/report.html").stdout
        assert "Rebalancing is worth it" in summary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ranks", 8, "--slots", 7], "cannot hold 64 experts"),
        (["--groups", 2], "--nodes"),
        (["--placement", "small.json"], "small.json"),
        (["--from", "absent.json"], "absent.json"),
        (["--label", "other"], "label 'default', stage decode"),
    ],
)
def test_a_refusal_keeps_the_old_report(gearshift, tmp_path, options, message):
    write_placement(tmp_path / "small.json", np.array([[[0], [1]]]))
    gearshift("hotspot", "import", DUMP, "--store", "load.db")
    (tmp_path / "old.html").write_text("old")
    command = ["hotspot", "report", "load.db", "--output", "old.html"]
    assert message in gearshift.refusal(*command, *options)
    assert (tmp_path / "old.html").read_text() == "old"
