"""Heat maps from the traces of Ascend's profiler."""

import json
import random
import sqlite3
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pytest
from load_checks import damaged_copies, is_read, refusal_of, shown, warnings_of

PREFILL, DECODE = "Prefill_layer::Execute", "Decoder_layer::Execute"
END = "LmHead::Execute"
LAUNCH = "aclnnGroupedMatmulV4"
CALL = "Node@launch"
KERNEL = "aclnnGroupedMatmulV4_GroupedMatmul_GroupedMatmul"
EPOCH_NS = 1742490378358140950  # Where doubles, in microseconds, are 250 ns apart.


class Event(NamedTuple):
    name: str
    start: int
    duration: int = 1
    connection: int | None = None
    place: tuple = ()  # Its pass and layer.


def run(passes=3, layer_name=DECODE, lag=2, connected=False, first=0, scale=1):
    """Passes of a dense layer and three MoE layers, which launch two kernels each."""
    events = []
    for number in range(first, first + passes):
        for layer in range(4):
            start, place = 1000 * number + 100 * layer, (number, layer)
            events.append(Event(layer_name, start, place=place))
            for launch in (start + 10, start + 50) if layer else ():
                connection = launch if connected else None
                events.append(Event(LAUNCH, launch, place=place))
                events.append(Event(KERNEL, launch + lag, scale * launch, connection, place))
                if connected:
                    events.append(Event(CALL, launch + 1, 1, connection, place))
        events.append(Event(END, 1000 * number + 400, place=(number, 4)))
    return events


def column(events):
    """The truth, from where each kernel was really launched."""
    times = [0] * 4
    for event in events:
        if event.name == KERNEL:
            times[event.place[1]] += event.duration
    return [[time] for time in times]


def without(events, name, place):
    lost = next(event for event in events if (event.name, event.place) == (name, place))
    return [event for event in events if event is not lost]


def json_events(events):
    objects = []
    for event in events:
        whole, fraction = divmod(EPOCH_NS + event.start, 1000)
        arguments = {"note": 'a "}] \\', "item_id": KERNEL}
        if event.connection is not None:
            arguments["connection_id"] = event.connection
        objects.append(
            {
                "args": arguments,
                "ph": "X",
                "name": event.name,
                "pid": 2 if event.name == KERNEL else 1,
                "ts": f"{whole}.{fraction:03}",
                "dur": event.duration / 1000,
            }
        )
    random.Random(0).shuffle(objects)
    # The framework's own process repeats the host's names, and flow events repeat the device's.
    objects += [{**event, "pid": 3} for event in objects[:9]]
    objects += [{**event, "ph": "s"} for event in objects[:9]]
    names = enumerate(["CANN", "Ascend Hardware", "Python"], 1)
    return objects + [
        {"name": "process_name", "ph": "M", "pid": pid, "args": {"name": name}}
        for pid, name in names
    ]


def write_json(path, events):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(json_events(events)))
    return path


def write_database(path, events):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    names = [PREFILL, DECODE, END, LAUNCH, CALL, KERNEL]
    connected = any(event.connection for event in events)
    extra, slot = (", connectionId", ", ?") if connected else ("", "")
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"""
            PRAGMA page_size = 512; PRAGMA synchronous = OFF;
            CREATE TABLE STRING_IDS(id, value); CREATE TABLE COMPUTE_TASK_INFO(name, globalTaskId);
            CREATE TABLE CANN_API(name, startNs, endNs{extra});
            CREATE TABLE TASK(globalTaskId, startNs, endNs{extra});""")
        strings = [name.removeprefix("Node@") for name in names]
        database.executemany("INSERT INTO STRING_IDS VALUES (?, ?)", enumerate(strings))
        for task, event in enumerate(reversed(events)):
            name, start = names.index(event.name), EPOCH_NS + event.start
            rest = [start, start + event.duration] + [event.connection] * connected
            if event.name == KERNEL:
                database.execute("INSERT INTO COMPUTE_TASK_INFO VALUES (?, ?)", (name, task))
                database.execute(f"INSERT INTO TASK VALUES (?, ?, ?{slot})", (task, *rest))
            else:
                database.execute(f"INSERT INTO CANN_API VALUES (?, ?, ?{slot})", (name, *rest))
    return path


@pytest.fixture(params=[write_json, write_database])
def write(request, tmp_path):
    return lambda events: request.param(tmp_path / "trace", events)


def test_the_sample(gearshift, shared_data):
    folder = shared_data / "expert-load/msinsight/heatMap"
    for source in (folder, folder / "trace_view.json"):
        result = gearshift.json("hotspot", "show", source)
        assert (result["label"], result["stage"]) == ("profiling", "prefill")
        assert shown(gearshift, source) == [[28190]]


@pytest.mark.parametrize("lag", [2, 250, 5000])
def test_stages_add_up_however_far_the_device_lags(gearshift, write, lag):
    prefill, decode = run(2, PREFILL, lag), run(3, DECODE, lag, first=2)
    path = write(prefill + decode)
    assert shown(gearshift, path, "--stage", "prefill") == column(prefill)
    assert shown(gearshift, path, "--stage", "decode") == column(decode)
    assert warnings_of(gearshift, path) == ""


@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize("begin", [111, 130, 200, 351])
def test_a_trace_cut_at_both_ends(gearshift, write, begin, connected):
    events = [event for event in run(connected=connected) if begin <= event.start <= 2250]
    path = write(events)
    first_whole_layer = -(-begin // 100)
    assert shown(gearshift, path) == column(e for e in events if e.place >= (0, first_whole_layer))
    assert "ends during a decode pass" in warnings_of(gearshift, path)


def test_no_end_of_pass(gearshift, write):
    path = write(run(1)[:-1])
    assert shown(gearshift, path) == column(run(1))
    assert "no whole decode pass" in warnings_of(gearshift, path)


def test_a_lost_kernel_shifts_nothing(gearshift, write):
    events = without(run(), KERNEL, (1, 2))
    assert shown(gearshift, write(events)) == column(events)
    assert "18 launches and 17 kernels do not pair up" in warnings_of(gearshift, write(events))


def test_a_lost_launch_shifts_nothing(gearshift, write):
    events = without(run(), LAUNCH, (1, 2))
    assert shown(gearshift, write(events)) == column(without(events, KERNEL, (1, 2)))


@pytest.mark.parametrize("place", [(0, 3), (2, 3)])
def test_losses_that_cancel_are_reported(gearshift, write, place):
    events = without(without(run(), KERNEL, (0, 1)), LAUNCH, place)
    assert "wrong layers" in warnings_of(gearshift, write(events))


def test_a_lagging_pass_that_lost_a_kernel_needs_connection_ids(gearshift, write):
    events = without(run(lag=250, connected=True), KERNEL, (1, 1))
    assert shown(gearshift, write(events)) == column(events)
    assert "matched by connection id" in warnings_of(gearshift, write(events))

    events = without(run(lag=250), KERNEL, (1, 1))
    assert shown(gearshift, write(events)) == column(e for e in events if e.place[0] != 1)
    alone = [event for event in events if event.place[0] == 1]
    assert "6 launches and 5 kernels do not pair up" in refusal_of(gearshift, write(alone))


def test_a_pass_that_lost_a_layer_is_left_out(gearshift, write):
    events = without(run(), DECODE, (1, 1))
    assert shown(gearshift, write(events)) == column(e for e in events if e.place[0] != 1)
    assert "do not have the usual 4 layers" in warnings_of(gearshift, write(events))


def test_a_trace_without_experts(gearshift, write):
    events = [event for event in run() if event.name != KERNEL]
    assert "18 launches of a grouped matmul on the host and 0" in refusal_of(
        gearshift, write(events)
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda text: "\ufeff" + json.dumps(json.loads(text), indent=2).replace("\n", "\r\n"),
        lambda text: f'{{"meta": {{"a": ["]"]}}, "n": 1, "traceEvents": {text}, "unit": "ms"}}',
        lambda text: text[:-1],
        lambda text: text[:-1] + ",\n",
        lambda text: text[:-1] + ', {"name": "cut',
        lambda text: text.replace('"ts": "', '"ts": ').replace('", "dur"', ', "dur"'),
        lambda text: text.replace('", "dur"', '\\t", "dur"').replace('"pid": 1', '"pid": "1"'),
        lambda text: text.replace(f'"{LAUNCH}"', f'"AscendCL\\u0040{LAUNCH}"'),
        lambda text: text.replace("a \\", "x" * 20_000 + "\\"),
    ],
)
def test_forms_of_json(gearshift, tmp_path, form):
    (tmp_path / "trace").write_text(form(json.dumps(json_events(run()))), "utf-8")
    assert shown(gearshift, "trace") == column(run())


@pytest.mark.parametrize(
    ("text", "ns"),
    [("7", 7000), ("14.719999999", 14720), ("2.5e-3", 3), ("1E+2", 100_000), ('"0.0014"', 1)],
)
def test_durations_round_to_nanoseconds(gearshift, tmp_path, text, ns):
    events = [Event(DECODE, 0), Event(LAUNCH, 1), Event(KERNEL, 2, 777), Event(END, 3)]
    path = write_json(tmp_path / "trace", events)
    path.write_text(path.read_text().replace(": 0.777", f": {text}"))
    assert shown(gearshift, path) == [[ns]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"dur": 0.11}', '"dur": "soon"}', "its \"dur\" is 'soon'"),
        ('"dur": 0.11}', '"dur": 1e30}', "not a time"),
        ('"dur": 0.11}', '"dur": -1}', "negative"),
        ("}, {", "} {", "expected a comma after event 1"),
        ('"ph": ', '"ph" ', "event 1, at byte 1: it is not a valid JSON object"),
        ("CANN", "CUDA", "no process in it is named 'CANN'"),
    ],
)
def test_bad_json_is_named(gearshift, tmp_path, old, new, cause):
    path = write_json(tmp_path / "trace", run())
    path.write_text(path.read_text().replace(old, new))
    assert cause in refusal_of(gearshift, path)


def test_a_trace_that_lost_its_process_names(gearshift, tmp_path):
    (tmp_path / "trace").write_text(json.dumps(json_events(run())[: len(run())]))
    assert shown(gearshift, "trace") == column(run())
    assert "no process is named 'CANN'" in warnings_of(gearshift, "trace")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("DROP TABLE TASK", "no such table: TASK"),
        ("ALTER TABLE TASK RENAME TO t; CREATE VIEW TASK AS SELECT * FROM t", "view"),
        ("UPDATE TASK SET endNs = 'late'", "TASK, row 1"),
        ("UPDATE TASK SET endNs = 5", "ends at 5 ns, before its start"),
    ],
)
def test_bad_databases_are_named_and_left_alone(gearshift, tmp_path, script, cause):
    path = write_database(tmp_path / "trace", run())
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    before = path.read_bytes()
    assert cause in refusal_of(gearshift, path)
    assert path.read_bytes() == before


def test_damage(gearshift, write):
    path = write(run(2, connected=True))
    outcomes = set()
    for data in damaged_copies(path.read_bytes(), seed=5, count=40):
        path.write_bytes(data)
        outcomes.add(is_read(gearshift, path))
    assert outcomes == {True, False}


def write_ranks(folder, names_by_rank):
    """Returns the heat map that they should give."""
    for rank, names in enumerate(names_by_rank):
        for path in (folder / name for name in names.split()):
            (write_database if path.suffix == ".db" else write_json)(path, run(scale=rank + 1))
            if path.name.startswith("profiler_info"):
                path.write_text("{}")
    return np.hstack([column(run(scale=rank + 1)) for rank in range(len(names_by_rank))]).tolist()


def profiled(folder, rank):
    return (
        f"{folder}/profiler_info_{rank}.json {folder}/ASCEND_PROFILER_OUTPUT/trace_view.json "
        f"{folder}/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_{rank}.db "
        f"{folder}/PROF_000001/msprof_20250320.db {folder}/PROF_000001/output/step_trace_1.json"
    )


@pytest.mark.parametrize(
    ("names", "guessed"),
    [
        ([profiled("z_2_ascend_pt", 0), profiled("a_1_ascend_pt", 1)], False),
        (
            ["z/ascend_pytorch_profiler_0.db z/trace_view.json", "ascend_pytorch_profiler_1.db"],
            False,
        ),
        (["z_rank0.json z_rank0.db", "a/rank_1/trace_view.json"], False),
        (["z_0/trace_view.json z_0/msprof_20250320.db", "a_1/trace_view.json"], False),
        (["host9/t.json host9/t.db", "host10/t.json", "host11/t.db"], True),
    ],
)
def test_ranks_in_a_folder(gearshift, tmp_path, names, guessed):
    expected = write_ranks(tmp_path / "run", names)
    assert shown(gearshift, "run/") == expected
    assert ("order of their names" in warnings_of(gearshift, "run")) == guessed


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([profiled("a", 0), profiled("b", 2)], "rank 1 is missing"),
        ([profiled("a", 0), profiled("b", 0)], "are both rank 0"),
        (["t_0.json", "t_2.json"], "rank 1 is missing"),
        (["rank0.json", "other.json"], "other.json: nothing tells this trace's rank"),
    ],
)
def test_ranks_that_do_not_add_up(gearshift, tmp_path, names, cause):
    write_ranks(tmp_path / "run", names)
    assert cause in refusal_of(gearshift, "run")


def test_a_rank_without_experts_keeps_its_column(gearshift, tmp_path):
    idle = [event for event in run() if event.name in (DECODE, END)]
    assert "dense" in refusal_of(gearshift, write_json(tmp_path / "run/rank0.json", idle))
    write_json(tmp_path / "run/rank1.json", run())
    assert shown(gearshift, "run") == [[0, *row] for row in column(run())]
    assert "rank0.json: it has no expert time" in warnings_of(gearshift, "run")


def test_a_rank_without_a_stage_is_reported(gearshift, tmp_path):
    write_json(tmp_path / "run/rank0.json", run(1, PREFILL) + run(first=1))
    write_json(tmp_path / "run/rank1.json", run())
    assert "rank1.json: it has no expert time in prefill" in warnings_of(gearshift, "run")
