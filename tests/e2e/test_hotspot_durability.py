"""A store holds the old data or the new, whole, whatever happens to an import."""

import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest
from store_samples import run_sql, write_dump, write_placement

KILLS = 100
CONTENTS = [
    "SELECT stage, source, position, load FROM loads JOIN windows ON load_id = id ORDER BY 1, 3",
    "SELECT * FROM placements",
    "SELECT count(*) FROM windows",
    "PRAGMA integrity_check",
]


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    """Two dumps with both stages and a placement. Each outgrows SQLite's cache of 2 MB."""
    folders = []
    for seed in range(2):
        generator = np.random.default_rng(seed)
        folder = tmp_path_factory.mktemp("dump")
        for stage in ("prefill", "decode"):
            write_dump(folder, generator.integers(1, 9, (260 + seed * 20, 4, 256)), 2, stage)
        layers = [generator.permutation(256).reshape(2, 128).tolist() for _ in range(4)]
        write_placement(folder / "decode/decode_global_deployment.json", layers)
        folders.append(folder)
    return folders


@pytest.fixture
def start(gearshift):
    """Starts an import. None outlives the test."""
    started = []

    def start_import(source, store, *flags, **options):
        command = [gearshift.program, "hotspot", "import", source, "--store", store, *flags]
        command.append("--replace")
        started.append(
            subprocess.Popen(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
            )
        )
        return started[-1]

    yield start_import
    for process in started:
        with process:
            process.kill()


def contents(gearshift, store):
    gearshift("hotspot", "list", store)  # The product, not this test, must do any recovery.
    return [run_sql(store, query) for query in CONTENTS]


def imported(gearshift, source, store):
    gearshift("hotspot", "import", source, "--store", store, "--replace")
    return contents(gearshift, store)


def wait_until_it_writes(process, store):
    """Returns once there is a journal or a draft beside the store, or the import is over."""
    while process.poll() is None and not any(store.parent.glob(f"{store.name}?*")):
        time.sleep(0.0002)


def file_limit(size):
    """For a child process: no file may grow beyond size."""

    def apply():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return apply


def test_kills_at_random_points(gearshift, start, dumps, tmp_path):
    old_store, store = tmp_path / "old.db", tmp_path / "work/load.db"
    old = imported(gearshift, dumps[0], old_store)
    began = time.monotonic()
    gearshift("hotspot", "import", dumps[1], "--store", "new.db")
    seconds = time.monotonic() - began
    new = contents(gearshift, tmp_path / "new.db")
    assert old[-1] == new[-1] == [("ok",)]

    chance = random.Random(1)
    kills_while_writing = 0
    for kill in range(KILLS):
        store.parent.mkdir()
        is_first_import = kill % 4 == 0
        if not is_first_import:
            shutil.copy(old_store, store)
        process = start(dumps[1], store)
        if kill % 3 == 0:
            time.sleep(chance.uniform(0, seconds))
        else:
            wait_until_it_writes(process, store)
            time.sleep(seconds / 2 * chance.random() ** 2)
        process.kill()
        assert process.wait() in (0, -signal.SIGKILL)
        kills_while_writing += any(store.parent.glob("load.db?*"))
        if store.exists() or not is_first_import:
            is_whole = contents(gearshift, store) in ([new] if is_first_import else [old, new])
            assert is_whole, f"kill {kill}"
        shutil.rmtree(store.parent)
    assert kills_while_writing > 0


def test_the_journal_of_a_deleted_store_does_no_harm(gearshift, dumps, tmp_path):
    store, journal = tmp_path / "load.db", tmp_path / "load.db-journal"
    imported(gearshift, dumps[0], store)
    with closing(sqlite3.connect(store)) as database:
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE windows SET load = zeroblob(length(load))")
        half_done = journal.read_bytes()
    store.unlink()
    journal.write_bytes(half_done)
    is_whole = imported(gearshift, dumps[1], store) == imported(
        gearshift, dumps[1], tmp_path / "clean.db"
    )
    assert is_whole


@pytest.mark.parametrize("is_first_import", [True, False])
def test_a_full_disk(gearshift, start, dumps, tmp_path, is_first_import):
    store = tmp_path / "work/load.db"
    store.parent.mkdir()
    new = imported(gearshift, dumps[1], tmp_path / "new.db")
    size = (tmp_path / "new.db").stat().st_size
    old = None if is_first_import else imported(gearshift, dumps[0], store)

    for limit in (0, 4096, size // 3, size * 3 // 4, size - 4096):
        process = start(dumps[1], store, preexec_fn=file_limit(limit))
        message = process.communicate()[1]
        assert process.returncode == 1, message
        is_as_before = (contents(gearshift, store) if store.exists() else None) == old
        assert is_as_before, f"limit {limit}"
        assert "disk" in message
        assert not any(store.parent.glob("load.db?*"))
    is_whole = imported(gearshift, dumps[1], store) == new
    assert is_whole


def test_a_disk_that_fills_during_the_copy_gets_its_room_back(gearshift, start, dumps, tmp_path):
    store = tmp_path / "load.db"
    gearshift("hotspot", "import", dumps[0], "--store", store)
    before = store.read_bytes()
    process = start(dumps[1], store, "--label", "b", preexec_fn=file_limit(len(before) + 4096))
    assert f"{store}: disk" in process.communicate()[1]
    assert list(tmp_path.iterdir()) == [store]
    is_as_before = store.read_bytes() == before
    assert is_as_before


def test_importers_race_for_a_new_store(gearshift, start, dumps, tmp_path):
    for attempt in range(3):
        store = tmp_path / f"{attempt}/load.db"
        labels = ["a", "b", "c"]
        for process in [start(dumps[0], store, "--label", label) for label in labels]:
            message = process.communicate()[1]
            assert process.returncode == 0, message
        datasets = gearshift.json("hotspot", "list", store)["datasets"]
        assert [(d["label"], d["windows"]) for d in datasets] == sorted(
            (x, 260) for x in labels * 2
        )
        assert list(store.parent.iterdir()) == [store]


def test_importers_wait_for_a_lock_until_it_goes_or_they_are_stopped(
    gearshift, start, dumps, tmp_path
):
    store = tmp_path / "load.db"
    gearshift("hotspot", "model-info", store, "--layers", 4)
    with closing(sqlite3.connect(store)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        patient, stopped = (start(dumps[0], store, "--label", label) for label in ("a", "b"))
        for process in (patient, stopped):
            assert any("waiting for another process" in line for line in process.stderr)
        stopped.send_signal(signal.SIGINT)
        assert "interrupted" in stopped.communicate()[1]
    assert (patient.wait(), stopped.wait()) == (0, 1)
    assert gearshift.json("hotspot", "list", store)["labels"] == ["a"]
