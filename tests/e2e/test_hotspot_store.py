"""import, show, model-info, list and remove, as a user meets them."""

import json
import os
import shutil

import numpy as np
import pytest
from store_samples import rows_of, run_sql, write_dump, write_matrix, write_placement

WINDOWS = [[[1, 2, 3, 4], [5, 6, 7, 8]], [[10, 20, 30, 40], [50, 60, 70, 80]]]
TOTAL = [[11, 22, 33, 44], [55, 66, 77, 88]]
REVERSED = [[[3, 2], [1, 0]]] * 2


class StoreUser:
    """The steps, on one store."""

    def __init__(self, gearshift):
        self.gearshift = gearshift
        self.path = gearshift.folder / "load.db"

    def add(self, source, *flags):
        return self.gearshift.json("hotspot", "import", source, "--store", self.path, *flags)

    def __call__(self, verb, *flags):
        return self.gearshift.json("hotspot", verb, self.path, *flags)

    def names(self):
        return [(dataset["label"], dataset["stage"]) for dataset in self("list")["datasets"]]

    def refusal(self, verb, *arguments):
        """The message of a step that must leave the store, or the lack of one, as it was."""
        before = self._files()
        where = ("--store", self.path) if verb == "import" else (self.path,)
        message = self.gearshift.refusal("hotspot", verb, *where, *arguments)
        assert self._files() == before
        return message

    def _files(self):
        return {path: path.read_bytes() for path in self.path.parent.glob("load.db*")}


@pytest.fixture
def store(gearshift):
    return StoreUser(gearshift)


@pytest.fixture
def dump(tmp_path):
    return write_dump(tmp_path / "dump", WINDOWS, ranks=2)


@pytest.fixture
def matrix(tmp_path):
    return write_matrix(tmp_path / "matrix.csv", [[9, 8, 7], [6, 5, 4], [3, 2, 1]])


@pytest.fixture
def placement(tmp_path):
    return write_placement(tmp_path / "placement.json", REVERSED)


class TestImportAndShow:
    def test_a_dump_shows_the_same_directly_and_from_a_store(self, gearshift, store, dump):
        assert store.add(dump)["store"] == str(store.path)
        grid = store("show")
        assert grid == gearshift.json("hotspot", "show", dump)
        assert (grid["label"], grid["stage"], rows_of(grid)) == ("default", "decode", TOTAL)
        assert grid["cells"][6] == {"layer": 1, "column": 2, "rank": 1, "expert": 2, "load": 77}

    def test_windows(self, store, dump):
        store.add(dump)
        assert [rows_of(store("show", "--window", i)) for i in (0, 1)] == WINDOWS
        assert "no window 2" in store.refusal("show", "--window", 2)

    @pytest.mark.parametrize("seed", range(4))
    def test_counts_of_any_size_come_back_exactly(self, store, tmp_path, seed):
        random = np.random.default_rng(seed)
        layers, ranks, slots = random.integers(2, 6, 3)
        scales = np.array([100, 2**32, 2**33, 2**51]).reshape(4, 1, 1)
        windows = random.integers(1, scales, (4, layers, ranks * slots))
        store.add(write_dump(tmp_path / "dump", windows, ranks))
        rows = rows_of(store("show"))
        assert rows == windows.sum(axis=0).tolist()
        assert all(type(load) is int for row in rows for load in row)

    def test_people_get_a_short_summary(self, gearshift, tmp_path):
        rows = np.full((58, 256), 10)
        rows[40, 77] = 123456
        shown = gearshift("hotspot", "show", write_matrix(tmp_path / "wide.csv", rows))
        assert len(shown.stdout.splitlines()) < 15
        assert ["40", "-", "77", "123456"] in [row.split()[:4] for row in shown.stdout.splitlines()]
        assert shown.stderr == ""

    def test_an_import_replaces_only_its_label_and_stage(self, store, dump, matrix):
        store.add(dump)
        store.add(dump, "--label", "kept")
        store.add(matrix, "--stage", "prefill")
        assert rows_of(store("show", "--label", "default", "--stage", "decode")) == TOTAL
        store.add(matrix, "--replace")
        assert store("show", "--label", "default", "--stage", "decode")["columns"] == 3
        assert rows_of(store("show", "--label", "kept")) == TOTAL
        assert run_sql(store.path, "SELECT count(*) FROM windows") == [(4,)]

    @pytest.mark.parametrize("label", [(), ("--label", "mine")], ids=str)
    def test_nothing_is_replaced_unasked(self, store, dump, placement, tmp_path, label):
        for source in (dump, placement, dump, placement):
            store.add(source, *label)
        one_count_more = write_dump(tmp_path / "later", np.add(WINDOWS, [0, 0, 0, 1]), ranks=2)
        other_placement = write_placement(tmp_path / "other.json", [[[0, 2], [1, 3]]] * 2)
        for source in (one_count_more, other_placement):
            assert "--replace" in store.refusal("import", source, *label)

    def test_a_dumps_placement_goes_with_its_load(self, store, dump, tmp_path):
        write_placement(dump / "decode_global_deployment.json", REVERSED)
        store.add(dump)
        store.add(write_dump(tmp_path / "later", WINDOWS[:1], ranks=2), "--replace")
        assert rows_of(store("show"), "expert") == [[0, 1, 2, 3]] * 2

    def test_a_label_cannot_steer_the_terminal(self, gearshift, store, dump, matrix):
        label = "a\x1b[2J\nerror: forged"
        store.add(dump, "--label", label)
        store.add(dump)
        assert store("list")["labels"] == [label, "default"]
        report = ("hotspot", "report", store.path, "--output", "report.html")
        for text in (
            gearshift("hotspot", "list", store.path).stdout,
            gearshift(*report).stdout,
            store.refusal("show"),
            store.refusal("show", "--label", label + "2"),
            store.refusal("import", matrix, "--label", label),
        ):
            assert "forged" in text
            assert "\x1b" not in text
            assert "\nerror: forged" not in text

    def test_stage_selects_among_those_that_the_source_names(self, store, dump):
        assert "only for decode" in store.refusal("import", dump, "--stage", "prefill")
        write_dump(dump, WINDOWS[:1], ranks=2, stage="prefill")
        store.add(dump, "--stage", "prefill")
        assert store.names() == [("default", "prefill")]

    def test_an_unclear_choice_lists_what_there_is(self, store, matrix):
        store.add(matrix, "--label", "one")
        store.add(matrix, "--label", "two", "--stage", "prefill")
        assert store("show", "--stage", "prefill")["label"] == "two"
        for choice in [(), ("--label", "three"), ("--label", "one", "--stage", "prefill")]:
            message = store.refusal("show", *choice)
            assert "label 'one', stage decode\n  label 'two', stage prefill" in message

    def test_labels_stay_text(self, store, matrix):
        labels = ["007", "7", "1e3", 'it\'s; "%_"', "均衡 前", "NULL"]
        for label in labels:
            store.add(matrix, "--label", label)
        store("remove", "--label", "7")
        assert store("list")["labels"] == sorted(set(labels) - {"7"})
        assert "limit is 1024" in store.refusal("import", matrix, "--label", "x" * 1025)

    def test_a_pipeline_passes_the_store_on(self, gearshift, dump, tmp_path):
        (tmp_path / "run.yaml").write_text("""version: 1
steps:
  - {id: keep, uses: hotspot.import@1, with: {path: dump, store: out/load.db}}
  - {id: tell, uses: hotspot.model-info@1, with: {store: "${keep.store}", dense_layers: [0, 2]}}
  - {id: see, uses: hotspot.show@1, with: {input: "${tell.store}"}}
""")
        grid = gearshift.json("run", "run.yaml")["steps"]["see"]
        assert rows_of(grid) == [[0] * 4, TOTAL[0], [0] * 4, TOTAL[1]]


class TestPlacements:
    def test_load_and_placement_replace_only_their_own_kind(self, store, dump, placement):
        assert [store.add(source)["warnings"] for source in (dump, placement)] == [[], []]
        assert "keeps its placement" in store.add(dump)["warnings"][0]
        grid = store("show")
        assert (rows_of(grid), rows_of(grid, "expert")) == (TOTAL, [[3, 2, 1, 0]] * 2)

    def test_load_by_expert_is_split_among_replicas(self, store, tmp_path):
        store.add(write_matrix(tmp_path / "load.csv", [[9, 8, 7]]))
        store.add(write_placement(tmp_path / "spare.json", [[[0, 1], [2, 0]]]))
        assert rows_of(store("show")) == [[4.5, 8, 7, 4.5]]

    @pytest.mark.parametrize(
        ("layers", "cause"),
        [
            ([[[0, 1, 2, 3]]] * 2, "2 rank(s) and the placement has 1"),
            ([[[0, 1, 2], [3, 0, 1]]] * 2, "4 slot(s) in a layer and the placement has 6"),
            (REVERSED[:1], "2 MoE layer(s) and the placement has 1"),
            ([REVERSED[0], [[0, 1], [3, 0]]], "layer 1 of the placement has no slot for expert 2"),
        ],
    )
    def test_they_must_agree_in_either_order(self, store, dump, tmp_path, layers, cause):
        other = write_placement(tmp_path / "other.json", layers)
        store.add(dump)
        assert cause in store.refusal("import", other)
        if "no slot" not in cause:
            store.add(other, "--label", "reverse")
            assert cause in store.refusal("import", dump, "--label", "reverse")

    def test_a_placement_of_a_larger_model_does_not_fit(self, store, tmp_path):
        store.add(write_matrix(tmp_path / "load.csv", [[1, 2], [3, 4]]))
        larger = write_placement(tmp_path / "larger.json", REVERSED)
        assert "2 expert(s) and the placement has 4" in store.refusal("import", larger)

    def test_slots_are_not_counted_as_experts(self, store, tmp_path):
        store.add(write_dump(tmp_path / "dump", WINDOWS, ranks=2, num_of_experts=3))
        assert store("model-info")["experts"] == 3
        assert rows_of(store("show"), "expert") == [[-1] * 4] * 2


class TestModelInfo:
    def test_each_label_and_stage_keeps_its_own_shape(self, store, dump, matrix):
        store.add(dump)
        store.add(matrix, "--stage", "prefill")
        info = store("model-info")
        assert [(d["moe_layers"], d["experts"]) for d in info["datasets"]] == [(2, 4), (3, 3)]
        assert (info["experts"], info["dense_layers"]) == (None, [])

    def test_settings_are_for_all_labels_unless_one_is_named(self, store, dump):
        store("model-info", "--dense-layers", "0-1", "--layers", 5)
        store.add(dump, "--label", "a")
        store.add(dump, "--label", "b")
        store("model-info", "--label", "b", "--dense-layers", "none")
        blank = [0] * 4
        assert rows_of(store("show", "--label", "a")) == [blank, blank, *TOTAL, blank]
        assert rows_of(store("show", "--label", "b")) == [*TOTAL, blank, blank, blank]
        info = store("model-info", "--dense-layers", "3,1")
        assert (info["dense_layers"], info["layers"]) == ([1, 3], 5)

    def test_an_import_overrules_settings_that_are_too_small(self, store, dump):
        store("model-info", "--dense-layers", "0", "--layers", 2, "--experts", 99)
        store.add(dump)
        info = store("model-info")
        assert (info["dense_layers"], info["layers"], info["experts"]) == ([0], 3, 4)

    def test_the_later_of_a_source_and_a_setting_names_the_dense_layers(self, store, tmp_path):
        source = tmp_path / "sglang.json"
        source.write_text(json.dumps({"logical_count": [[0, 0], [1, 2], [3, 4]]}))
        store("model-info", "--dense-layers", "2")
        store.add(source)
        assert rows_of(store("show")) == [[0, 0], [1, 2], [3, 4]]
        assert "at least 4" in store.refusal("model-info", "--dense-layers", "0,1")
        store("model-info", "--dense-layers", "1")
        assert rows_of(store("show")) == [[1, 2], [0, 0], [3, 4]]

    @pytest.mark.parametrize(
        ("flags", "cause"),
        [
            (("--experts", 8), "has 4 experts"),
            (("--experts", 0), "--experts"),
            (("--layers", 0), "--layers"),
            (("--layers", 1), "at least 2"),
            (("--layers", 3, "--dense-layers", "0,1"), "at least 4"),
            (("--layers", 5, "--dense-layers", "5"), "dense layer 5"),
            (("--dense-layers", "3"), "dense layer 3"),
            (("--dense-layers", "1,0-1"), "layer 1 is repeated"),
            (("--dense-layers=-1",), "'-1' is not a layer"),
            (("--dense-layers", "0,x"), "'x' is not a layer"),
            (("--dense-layers", "2-1"), "backwards"),
        ],
    )
    def test_a_contradiction_is_refused(self, store, dump, flags, cause):
        store.add(dump)
        assert cause in store.refusal("model-info", *flags)

    def test_a_refused_setting_makes_no_store(self, store):
        assert "dense layer 7" in store.refusal("model-info", "--dense-layers", 7, "--layers", 7)

    def test_a_grid_of_unknown_size_is_an_error(self, store):
        store("model-info", "--layers", 3)
        assert "--experts" in store.refusal("show")


class TestRemove:
    def test_a_part_a_stage_and_a_label(self, store, dump, placement, matrix):
        for source in (dump, placement):
            store.add(source, "--label", "a")
        store.add(matrix, "--label", "a", "--stage", "prefill")
        store.add(matrix, "--label", "b")
        store("model-info", "--label", "a", "--layers", 9)

        store("remove", "--label", "a", "--only", "placement")
        assert rows_of(store("show", "--label", "a", "--stage", "decode"), "expert")[0][0] == 0
        assert "has no placement" in store.refusal("remove", "--label", "a", "--only", "placement")
        store("remove", "--label", "a", "--stage", "decode")
        assert store.names() == [("a", "prefill"), ("b", "decode")]
        store("remove", "--label", "a")
        assert store("list")["labels"] == ["b"]
        assert run_sql(store.path, "SELECT count(*) FROM windows") == [(1,)]
        assert "label 'b'" in store.refusal("remove", "--label", "a")


class TestFiles:
    @pytest.mark.parametrize("step", ["show", "list", "model-info", "remove --label a"])
    def test_a_missing_store_is_not_made(self, store, step):
        assert str(store.path) in store.refusal(*step.split())

    def test_reading_writes_nothing(self, store, dump):
        store.add(dump)
        before = (store.path.read_bytes(), store.path.stat().st_mtime_ns)
        for verb in ("show", "list", "model-info"):
            store(verb)
        assert (store.path.read_bytes(), store.path.stat().st_mtime_ns) == before

    @pytest.mark.parametrize(
        ("name", "text"),
        [
            ("model_gen_config.json", "{"),
            ("decode_global_deployment.json", '{"moe_layer_count": 2, "layer_list": ['),
            ("decode_1.csv", "1,2\n3,x\n"),
            ("decode_1.csv", "1,2\n3,-4\n"),
            ("decode_1.csv", "1,2\n3\n"),
        ],
    )
    def test_a_bad_dump_changes_nothing(self, store, dump, tmp_path, name, text):
        bad = write_dump(tmp_path / "bad", WINDOWS[:1], ranks=2, stage="prefill")
        write_dump(bad, WINDOWS[:1], ranks=2)
        (bad / "decode" / name).write_text(text)
        assert name in store.refusal("import", bad)
        store.add(dump)
        assert name in store.refusal("import", bad)

    def test_a_negative_id_is_refused(self, store, tmp_path):
        assert "-1" in store.refusal("import", write_placement(tmp_path / "p.json", [[[0, -1]]]))

    def test_what_cannot_be_read(self, store, tmp_path):
        (tmp_path / "picture").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
        (tmp_path / "empty").touch()
        os.mkfifo(tmp_path / "pipe")
        message = store.refusal("import", "picture")
        assert all(name in message for name in ("picture", "MindIE", "SGLang", "TensorRT-LLM"))
        assert "is empty" in store.refusal("import", "empty")
        assert "neither a file nor a folder" in store.refusal("import", "pipe")

    def test_a_store_is_no_source(self, store, dump):
        store.add(dump)
        assert "would replace an input" in store.refusal("import", store.path)
        copy = shutil.copy(store.path, store.path.with_name("copy.db"))
        assert "is a store already" in store.refusal("import", copy)

    def test_an_empty_file_becomes_a_store(self, store, dump):
        store.path.touch()
        store.add(dump)
        assert rows_of(store("show")) == TOTAL

    def test_other_files_are_left_alone(self, store, dump):
        store.path.write_text("my notes\n")
        assert "not a Gearshift store" in store.refusal("import", dump)
        store.path.unlink()
        run_sql(store.path, "PRAGMA journal_mode = WAL")
        run_sql(store.path, "CREATE TABLE notes(text)")
        assert "not a Gearshift store" in store.refusal("import", dump)
        assert "not a Gearshift store" in store.refusal("model-info", "--layers", 3)

    def test_a_newer_format_is_left_alone(self, store, dump):
        store.add(dump)
        run_sql(store.path, "PRAGMA user_version = 2")
        for step in [("import", dump), ("show",), ("remove", "--label", "default")]:
            assert "format version 2" in store.refusal(*step)

    @pytest.mark.parametrize(
        "damage",
        [
            "UPDATE windows SET load = x'00'",
            "UPDATE windows SET position = 7 WHERE position = 1",
            "UPDATE loads SET columns = -4",
            "UPDATE loads SET ranks = 'two'",
            "UPDATE placements SET experts = x'00000000'",
            "INSERT INTO settings VALUES('', x'ffffffff', 0, 0)",
            "DROP TABLE windows",
        ],
    )
    def test_a_damaged_store_is_named(self, store, dump, placement, damage):
        store.add(dump)
        store.add(placement)
        run_sql(store.path, damage)
        assert str(store.path) in store.refusal("show")

    def test_format_version_1_opens_whole(self, store, root, matrix):
        """The file stands for the stores that users already have, so never make it again."""
        shutil.copy(root / "tests/plugins/hotspot/store/format_1.db", store.path)
        store.add(matrix, "--label", "new")
        assert store("list")["labels"] == ["default", "new", "sglang", "unused"]

        grid = store("show", "--label", "default")
        assert rows_of(grid) == [[0] * 4, *TOTAL, [0] * 4]
        assert rows_of(grid, "expert")[1:3] == [[3, 2, 1, 0]] * 2
        assert rows_of(store("show", "--label", "default", "--window", 1))[1:3] == WINDOWS[1]
        grid = store("show", "--label", "sglang", "--stage", "prefill")
        assert rows_of(grid) == [[1, 2**40], [0, 0], [3, 4], [0, 0]]
        assert rows_of(store("show", "--label", "unused")) == [[0] * 6] * 4


@pytest.fixture(scope="module")
def plugins(build_folder):
    return ("--plugin-path", build_folder / "examples")


class TestAThirdPartysReader:
    def test_it_adds_a_format(self, store, plugins, tmp_path):
        (tmp_path / "run.log").write_text("load-log 1 4  10 0 3 7  20 1 2 5.25\n")
        assert store.add("run.log", *plugins)["reader"] == "load_reader.load_log"
        assert rows_of(store("show")) == [[30, 1, 5, 12.25]]
        (tmp_path / "unknown").write_bytes(b"\0\1\2")
        assert "opens with load-log" in store.refusal("import", "unknown", *plugins)

    @pytest.mark.parametrize(
        ("text", "cause"),
        [
            ("1 2  1 1  1 -3", "window 1: MoE layer 0, column 1: the load -3 is negative"),
            ("1 2  nan 1", "not a number"),
            ("1 2  inf 1", "2^53"),
            ("1 1  9007199254740991 1", "2^53"),
            ("1 2  0 0", "all zero"),
            ("0 2", "0 MoE layers"),
            ("4000 999999999", "999999999 columns"),
            ("1 2  1 x", "expected a count"),
        ],
    )
    def test_what_it_gives_is_checked(self, store, plugins, tmp_path, text, cause):
        (tmp_path / "run.log").write_text(f"load-log {text}\n")
        message = store.refusal("import", "run.log", *plugins)
        assert "run.log: " in message
        assert cause in message
