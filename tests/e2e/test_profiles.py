"""--profile: the trace, the summary, and the heat map that hotspot makes of it."""

import json
from collections import Counter

import numpy as np
import pytest
from graph_writer import GraphWriter
from ranks import data_sets, launch, router_counts
from report_page import ReportPage, chromium
from traces import Trace

PATHS = pytest.mark.parametrize("gears", [(), ("--gears-from-data",)], ids=["dynamic", "gear"])


def profile(gearshift, case, *flags, before=()):
    """Verifies the case, so outputs are right. Returns the result's summary, and the trace."""
    step = ("model", "verify", case, "--atol", 1e-4, "--profile", "new/trace.json", *flags)
    result = gearshift.json(*before, *step)
    assert result["passed"] == 1
    return result["profile"], Trace(gearshift.folder / "new/trace.json")


@pytest.fixture
def add(tmp_path):
    g = GraphWriter()
    y = g.Add(g.input("a", ["n"]), g.input("b", ["n"]))
    return g.save_case(tmp_path / "add", [y], [{"a": g.random(1000), "b": g.random(1000)}])


def bench(case, *flags):
    return ("model", "bench", case / "model.onnx", "--data", case / "test_data_set_0", *flags)


@PATHS
def test_an_add_reads_two_tensors_and_writes_one(gearshift, add, gears):
    summary, trace = profile(gearshift, add, *gears)
    run, kernel = trace.events
    assert (run["name"], run["args"]) == (
        "gear 0" if gears else "dynamic",
        {"shapes": "[1000] [1000]"},
    )
    assert (kernel["name"], kernel["process"], kernel["track"]) == ("Add", "rank 0", "cpu stream 0")
    assert kernel["parent"] is run
    memory = kernel["args"]["memory"]
    assert float(memory.pop("gb_per_s")) == pytest.approx(12 / float(kernel["dur"]), abs=1e-3)
    traffic = {"source": "computed", "bytes_read": 8000, "bytes_written": 4000}
    assert memory == traffic | {"workspace_bytes": 0}
    [operator] = summary["operators"]
    assert (operator["op"], operator["calls"], operator["share"]) == ("Add", 1, 1)
    assert operator["memory"].items() >= traffic.items()


@PATHS
def test_the_summary_adds_up_the_trace(gearshift, tiny_moe, gears):
    summary, trace = profile(gearshift, tiny_moe, *gears)
    calls, microseconds = Counter(), Counter()
    for kernel in trace.of("kernel"):
        assert kernel["parent"]["cat"] == "run"
        calls[kernel["name"]] += 1
        microseconds[kernel["name"]] += float(kernel["dur"])
    operators = summary["operators"]
    assert {one["op"]: one["calls"] for one in operators} == calls
    assert {one["op"]: one["ms"] * 1000 for one in operators} == pytest.approx(microseconds)
    assert operators == sorted(operators, key=lambda one: -one["ms"])
    assert (summary["runs"], summary["events"], calls["MoE"]) == (4, len(trace.events), 16)
    assert all(moe["args"]["memory"]["workspace_bytes"] > 0 for moe in trace.named("MoE"))


@PATHS
def test_each_stream_has_a_track(gearshift, tmp_path, gears):
    g = GraphWriter()
    x = g.input("x", ["n", 256])
    ends = [
        g.Tanh(g.MatMul(g.Tanh(g.MatMul(x, g.random(256, 256) / 16)), g.random(256, 256) / 16))
        for _ in range(2)
    ]
    case = g.save_case(tmp_path / "branches", [g.Mul(*ends)], [{"x": g.random(128, 256)}] * 2)
    _, trace = profile(gearshift, case, "--streams", 2, *gears)
    assert {kernel["track"] for kernel in trace.of("kernel")} == {"cpu stream 0", "cpu stream 1"}
    assert all(map(trace.run_of, trace.of("kernel")))


def test_a_models_text_stays_text(gearshift, tmp_path):
    g = GraphWriter()
    y = g.LayerNormalization(g.input("x", [2, 3]), g.random(3), epsilon=0.1)
    y = g.Transpose(y, perm=[1, 0])
    g.graph.node[0].name = '"}},\\\n\x1b[2J</script>@@é'
    g.graph.node[1].name = "n" * 5000
    case = g.save_case(tmp_path / "odd", [y], [{"x": g.random(2, 3)}])
    model = case / "model.onnx"
    model.write_bytes(model.read_bytes().replace(b"@@", b"\xff\xfe"))
    norm, transpose = (event["args"] for event in profile(gearshift, case)[1].of("kernel"))
    assert norm["node"] == '"}},\\\n\x1b[2J</script>\ufffd\ufffdé'
    assert str(norm["attributes"]["epsilon"]) == "0.1"
    assert (transpose["node"], transpose["attributes"]) == ("n" * 256 + "...", {"perm": [1, 0]})


def test_a_long_bench_keeps_its_first_events_and_all_totals(gearshift, add, tmp_path):
    step = bench(add, "--runs", 500, "--profile", "trace.json", "--profile-events", 7)
    summary = gearshift.json(*step)["profile"]
    trace = Trace(tmp_path / "trace.json")
    assert [event["cat"] for event in trace.events] == ["run", "kernel"] * 4
    assert summary["operators"][0]["calls"] == summary["runs"] >= 500
    assert summary["dropped_events"] == 2 * summary["runs"] - 8
    text = gearshift(*step).stdout
    assert ["Add", "cpu"] in [line.split()[:2] for line in text.splitlines()]
    assert "--profile-events keeps more" in text


def test_mistakes_are_refused_before_any_run(gearshift, add, tmp_path):
    assert gearshift.json(*bench(add, "--runs", 1))["profile"] is None
    assert "need --profile" in gearshift.refusal(*bench(add, "--profile-memory", "on"))
    assert "must name a regular file" in gearshift.refusal(*bench(add, "--profile", tmp_path))
    assert "give one case" in gearshift.refusal("model", "verify", add, add, "--profile", "p.json")
    blocked = gearshift(*bench(add, "--profile", add / "model.onnx/p.json"), status=None)
    assert blocked.returncode != 0
    assert "model.onnx" in blocked.stderr


def heat_map(gearshift, *source):
    shown = gearshift.json("hotspot", "show", *source)
    return np.array([cell["load"] for cell in shown["cells"]]).reshape(shown["rows"], -1)


def expert_ns(trace):
    """[rank, layer, expert]"""
    return np.array([[one["expert_ns"] for one in rank["moe_layers"]] for rank in trace.ranks])


def test_one_process_gives_time_by_expert(gearshift, tiny_moe, tmp_path):
    _, trace = profile(gearshift, tiny_moe, "--record-load", "load.db", "--record-stage", "prefill")
    counts = router_counts(tiny_moe).sum(axis=0)
    np.testing.assert_array_equal(heat_map(gearshift, "load.db"), counts)
    gearshift("hotspot", "import", "new/trace.json", "--store", "times.db")
    times = heat_map(gearshift, "times.db")
    np.testing.assert_array_equal(times, expert_ns(trace)[0])
    np.testing.assert_array_equal(times > 0, counts > 0)
    assert times.sum() <= sum(event["dur"] for event in trace.named("MoE")) * 1000

    assert "time by expert" in gearshift("hotspot", "show", "times.db").stdout
    plan = ("hotspot", "plan", "times.db", "--ranks", 2, "--slots", 8, "--output", "plan.json")
    assert "--record-load" in gearshift.refusal(*plan)
    gearshift("hotspot", "report", "times.db", "--output", "report.html")
    with chromium() as browser:
        page = ReportPage(browser).open(tmp_path / "report.html")
        assert page.sections() == ["cells", "hottest"]
        assert "slowest expert" in page.text("#headline")
        assert page.point_at(0, 0)["Time"].endswith("s")
        assert page.complaints == []


def test_ranks_are_processes_on_one_clock(gearshift, tiny_moe):
    flags = ("--expert-parallel", "--record-load", "load.db", "--record-stage", "prefill")
    summary, trace = profile(gearshift, tiny_moe, *flags, before=launch(2))
    counts = router_counts(tiny_moe).sum(axis=0)
    np.testing.assert_array_equal(heat_map(gearshift, "load.db"), counts)
    assert Counter(run["process"] for run in trace.of("run")) == {"rank 0": 2, "rank 1": 2}
    assert summary["runs"] == len(data_sets(tiny_moe))
    # The ranks go through each MoE layer together, which only a common clock can show.
    first, second = ([e for e in trace.named("MoE") if e["process"] == f"rank {r}"] for r in (0, 1))
    assert all(
        a["ts"] < b["end"] and b["ts"] < a["end"] for a, b in zip(first, second, strict=True)
    )

    times = expert_ns(trace)
    holder = np.arange(16) // 8
    np.testing.assert_array_equal(times > 0, [(counts > 0) & (holder == rank) for rank in (0, 1)])
    np.testing.assert_array_equal(heat_map(gearshift, "new/trace.json"), times.sum(axis=2).T)
    gearshift("hotspot", "report", "new/trace.json", "--output", "report.html")


def test_a_profile_that_was_saved_again_or_damaged(gearshift, tiny_moe, add, tmp_path):
    profile(gearshift, tiny_moe)
    path = tmp_path / "new/trace.json"
    text, times = path.read_text(), heat_map(gearshift, path)
    path.write_text(
        json.dumps(json.loads(text), indent=2, sort_keys=True), "utf-8-sig", newline="\r\n"
    )
    np.testing.assert_array_equal(heat_map(gearshift, path), times)
    for damaged, cause in [
        (text[:200], 'ends inside "otherData"'),
        (text.replace('_profile":1', '_profile":2'), "only version 1"),
        (text.replace('"rank":0', '"rank":1'), "rank 0 is missing"),
        (text.replace('"expert_ns":[', '"expert_ns":[-1,'), "moe_layers[0].expert_ns[0]"),
    ]:
        path.write_text(damaged)
        message = gearshift.refusal("hotspot", "show", path)
        assert "trace.json" in message
        assert cause in message
    profile(gearshift, add)
    assert "is the model a dense one?" in gearshift.refusal("hotspot", "show", path)
