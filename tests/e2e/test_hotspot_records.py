"""Routes and records as people have them, and the options that settle what a file cannot tell."""

import base64
import io
import json

import numpy as np
import pytest
from load_checks import is_read, refusal_of, shown
from planning import score, write_dump
from test_hotspot_lookalikes import COUNTS, IDS, records
from torch_writer import save as save_torch

TOKENS, LAYERS, TOP_K = IDS.shape
PLACEMENT = np.array([np.roll(np.arange(36) % 32, layer) for layer in range(LAYERS)])


def counted(ids):
    return [np.bincount(x[x >= 0], minlength=32).tolist() for x in ids.swapaxes(0, 1)]


def windows_of(gearshift, source, *options):
    count = gearshift.json("hotspot", "show", source, *options)["windows"]
    return [shown(gearshift, source, *options, "--window", i) for i in range(count)]


def as_vllm_sends(array):
    file = io.BytesIO()
    np.save(file, array.astype("u1"))
    return base64.b64encode(file.getvalue()).decode()


@pytest.fixture
def write(tmp_path):
    def write(rows, name="load.txt"):
        """A dict is a line of JSON, and anything else a row of a CSV."""
        lines = [json.dumps(r) if isinstance(r, dict) else ",".join(map(str, r)) for r in rows]
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return name

    return write


def choices(header, row):
    return [header, *(row(t, layer, k, e) for (t, layer, k), e in np.ndenumerate(IDS))]


REQUESTS = np.split(IDS, [7, 130, 130])
ROUTES = {
    "vllm-base64": [{"choices": [{"routed_experts": as_vllm_sends(ids)}]} for ids in REQUESTS],
    "vllm-lists": [
        {"prompt_routed_experts": x[:3].tolist(), "choices": [{"routed_experts": x[3:].tolist()}]}
        for x in REQUESTS
    ],
    "a-line-for-each-token": [{"token": t, "topk_ids": x.tolist()} for t, x in enumerate(IDS)],
    "a-line-for-each-layer": [{"layer": i, "topk_ids": IDS[:, i].tolist()} for i in range(LAYERS)],
    "csv": choices(["token_idx", "layer", "k", "expert_id"], lambda *cells: cells),
    "csv-with-weights": choices(
        ["step", "layer", "slot", "expert", "weight"], lambda *cells: (*cells, 0.25)
    ),
}


@pytest.mark.parametrize("form", ROUTES)
def test_routes_are_counted_and_can_be_cut_into_windows(gearshift, write, form):
    source = write(ROUTES[form])
    assert windows_of(gearshift, source) == [COUNTS.tolist()]
    # The 20 tokens that are left over join the window before them.
    halves = windows_of(gearshift, source, "--window-tokens", 140)
    assert halves == [counted(IDS[:140]), counted(IDS[140:])]


def test_a_reply_or_a_list_of_records_may_span_lines(gearshift, tmp_path):
    reply = {"choices": [{"routed_experts": IDS.tolist()}]}
    counts = [{"layer": i, "expert": e, "count": n} for i, e, n in records(COUNTS).tolist()]
    for value in (reply, ROUTES["vllm-base64"], counts):
        for indent in (None, 1):
            (tmp_path / "a.json").write_text(json.dumps(value, indent=indent))
            assert shown(gearshift, "a.json") == COUNTS.tolist()


@pytest.mark.parametrize("form", ["npy", "pt", "json"])
def test_ids_may_be_padded_and_layers_without_any_are_dense(gearshift, planner, tmp_path, form):
    ids = np.pad(IDS, ((0, 0), (2, 0), (0, 0))).astype("int16")
    ids[:40] = ids[50, 3, 2] = -1
    path = tmp_path / f"ids.{form}"
    savers = {"npy": np.save, "pt": save_torch}
    savers.get(form, lambda to, array: to.write_text(json.dumps(array.tolist())))(path, ids)
    assert shown(gearshift, path) == [[0] * 32] * 2 + counted(ids[:, 2:])
    assert planner(path, slots=9)["layers"] == LAYERS
    assert "window 0, row 0: column 0: -1" in refusal_of(gearshift, path, "--contents", "counts")


def test_vllms_name_tells_the_order_of_few_tokens(gearshift, write, tmp_path):
    few = IDS[:LAYERS]
    np.savez(tmp_path / "a.npz", token_ids=np.arange(LAYERS), routed_experts=few)
    save_torch(tmp_path / "a.pt", {"routed_experts": np.ascontiguousarray(few)})
    for source in ("a.npz", "a.pt", write([{"routed_experts": few.tolist()}])):
        assert shown(gearshift, source, "--experts", 32) == counted(few)
    source = write([{"topk_ids": few.swapaxes(0, 1).tolist()}] * 2)
    assert "--contents ids-by-token" in refusal_of(gearshift, source)
    stated = ("--contents", "ids-by-layer", "--experts", 32)
    assert shown(gearshift, source, *stated) == counted(np.r_[few, few])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"routed_experts": base64.b64encode(bytes(64)).decode()}], "does not tell its shape"),
        ([{"routed_experts": as_vllm_sends(IDS)[:400]}], "line 1: routed_experts: "),
        ([{"topk_ids": [[1, 2]] * 3}, {"topk_ids": [[1, 2]]}], "line 2: topk_ids: it has 1 layers"),
        ([{"topk_ids": [1, 2]}], "does not tell its layer"),
        ([{"topk_ids": [[1, 2]]}, {"error": "busy"}], "line 2: expected the keys"),
        ([("layer", "rank", "slot", "expert"), *[(0, 0, i, i % 4) for i in range(6)]], "--field"),
        ([{"layer": 0, "experts": COUNTS[0].tolist()}], "may be counts or ids"),
        ([{"layer": 0, "counts": [1, 2]}, {"layer": 1, "counts": [3]}], "line 2: counts: ragged"),
        ([{"layer": None, "expert": 0, "count": 5}], "it has a count, but no layer"),
        ([("step", "layer", "expert", "n"), (0, 0, 0, 5), ("n/a", 0, 1, 7)], ":3: column 1"),
        ([("step", "layer", "expert", "n"), ("n/a", 0, 0, 5), (0, 0, 1, 7)], ":2: column 1"),
        ([("layer", "expert", "token"), (0, 0, 5), (0, 1, 7)], "--field"),
        ([("layer", "slot", "count"), (0, 0, 5), (0, 1, 7)], "--recorded-under FILE"),
    ],
)
def test_records_that_leave_doubt(gearshift, write, rows, cause):
    assert cause in refusal_of(gearshift, write(rows))


def test_a_published_trace_of_routes(gearshift, shared_data):
    path = shared_data / "expert-load/routes/qwen.route.csv"
    rows = [line.split(",") for line in path.read_text().splitlines() if line[0].isdigit()]
    expected = np.zeros((48, 128))
    np.add.at(expected, tuple(np.array(rows)[:, [3, 5]].astype(int).T), 1)
    assert shown(gearshift, path) == expected.tolist()


def test_each_step_of_a_list_of_counts_is_a_window(gearshift, write):
    steps = [counted(IDS[:100]), counted(IDS[100:])]
    rows = [(10 * s, i, e, int(n)) for (s, i, e), n in np.ndenumerate(steps)]
    header = ("step", "layer", "expert", "value")
    labelled = [(s, f"model.layers.{i}.mlp", f"E{e}", n) for s, i, e, n in rows]
    as_json = [dict(zip((*header[:3], "num_tokens"), row, strict=True)) for row in rows]
    matrices = [{"expert_load": counts} for counts in steps]
    lists = [{"step": s, "layer": i, "counts": steps[s][i]} for s, i in np.ndindex(2, LAYERS)]
    for source in ([header, *rows], [header, *labelled], as_json, matrices, lists):
        assert windows_of(gearshift, write(source)) == steps


def test_windows_that_are_too_many_to_hold_are_joined(gearshift, write):
    rows = [(step, 0, 65535, step + 1) for step in range(513)]
    source = write([("step", "layer", "expert", "count"), *rows])
    shown = gearshift.json("hotspot", "show", source, "--window", 1)
    assert (shown["windows"], shown["cells"][-1]["load"]) == (257, 3 + 4)


def test_a_field_chooses_among_several(gearshift, write, tmp_path):
    both = {"before": COUNTS[::-1].copy(), "after": COUNTS}
    np.savez(tmp_path / "a.npz", **both)
    save_torch(tmp_path / "a.pt", both | {"step": 3})
    as_json = write([{name: load.tolist() for name, load in both.items()}], "a.json")
    columns = np.c_[records(both["before"]), COUNTS.ravel()]
    for source in ("a.npz", "a.pt", as_json, write([("layer", "expert", *both), *columns])):
        message = refusal_of(gearshift, source)
        assert all(part in message for part in ("--field", '"before"', '"after"'))
        assert shown(gearshift, source, "--field", "after") == COUNTS.tolist()
        assert '"later"' in refusal_of(gearshift, source, "--field", "later")


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
def test_unsigned_tensors(gearshift, tmp_path, dtype):
    high = COUNTS.astype(dtype) + np.array(2**15, dtype)
    assert shown(gearshift, save_torch(tmp_path / "a.pt", high)) == high.tolist()


def test_placements_in_arrays(gearshift, write, tmp_path):
    np.save(tmp_path / "load.npy", COUNTS)
    write([{"physical_to_logical_map": PLACEMENT.tolist()}], "map.json")
    expected = score(gearshift, "load.npy", "map.json", "--ranks", 4)["imbalance"]
    with_dense_row = np.r_[[np.arange(36) % 32], PLACEMENT]
    np.save(tmp_path / "map.npy", PLACEMENT)
    assert score(gearshift, "load.npy", "map.npy", "--ranks", 4)["imbalance"] == expected
    for value in (
        PLACEMENT,
        {"records": [], "last_physical_to_logical_map": PLACEMENT},
        {"physical_to_logical_map": PLACEMENT.tolist()},
        {"physical_to_logical_map": with_dense_row},
    ):
        save_torch(tmp_path / "map.pt", value)
        assert score(gearshift, "load.npy", "map.pt", "--ranks", 4)["imbalance"] == expected
    assert "this placement has no load" in refusal_of(gearshift, "map.pt")
    mixed_up = gearshift.refusal("hotspot", "score", "load.npy", "--placement", "load.npy")
    assert "cannot be an expert" in mixed_up


def test_a_list_of_counts_by_slot(gearshift, write, tmp_path):
    save_torch(tmp_path / "map.pt", {"physical_to_logical_map": PLACEMENT})
    by_slot = np.take_along_axis(COUNTS, PLACEMENT, axis=1)
    under = ("--recorded-under", "map.pt", "--ranks", 4)
    source = write([("layer", "physical_expert_id", "count"), *records(by_slot)])
    cells = gearshift.json("hotspot", "show", source, *under)["cells"]
    assert [(c["expert"], c["load"]) for c in cells] == [
        *zip(PLACEMENT.flat, by_slot.flat, strict=True)
    ]
    lines = write([{"load": by_slot.tolist()}] * 2)
    assert shown(gearshift, lines, *under) == (2 * by_slot).tolist()
    by_rank = [(layer, slot // 9, slot % 9, n) for layer, slot, n in records(by_slot)]
    source = write([("layer", "rank", "slot", "count"), *by_rank])
    assert "numbered through all ranks" in refusal_of(gearshift, source, *under)


def test_a_named_reader_overrules_the_content(gearshift, write):
    source = write(COUNTS, "decode_0.csv")
    read = ("hotspot", "import", source, "--store", "a.db", "--replace")
    assert gearshift.json(*read)["reader"] == "load_reader.mindie"
    assert gearshift.json(*read, "--reader", "csv")["reader"] == "load_reader.csv"
    assert "\n  npy: " in refusal_of(gearshift, source, "--reader", "numpy")
    assert "at its import" in refusal_of(gearshift, "a.db", "--reader", "csv")


def test_each_reader_refuses_what_is_anothers(gearshift, write, tmp_path):
    listing = refusal_of(gearshift, write(COUNTS), "--reader", "?").splitlines()
    readers = [line.split(":")[0].strip() for line in listing if line.startswith("  ")]
    (tmp_path / "empty").mkdir()
    for reader in readers:
        assert (
            "empty" in gearshift("hotspot", "show", "empty", "--reader", reader, status=None).stderr
        )
    owners = {
        "load.txt": ["csv"],
        write([{"layer": 0, "topk_ids": [0, 1]}], "a.jsonl"): ["route_lines"],
        save_torch(tmp_path / "a.pt", COUNTS): ["torch"],
    }
    for source, owner in owners.items():
        assert [x for x in readers if is_read(gearshift, source, "--reader", x)] == owner


def test_a_long_mindie_dump_without_a_config_is_told_by_its_first_rows(gearshift, tmp_path):
    windows = np.random.default_rng(0).integers(1, 99, (300, 3, 16))
    dump = write_dump(tmp_path / "dump", windows, ranks=2)
    (dump / "decode/model_gen_config.json").unlink()
    with (dump / "decode/decode_1.csv").open("a") as file:
        file.write("99999,9")  # The server is still writing.
    assert shown(gearshift, dump) == windows.sum(axis=0).tolist()
