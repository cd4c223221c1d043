"""A step's text reaches people while it runs."""

import json
import os
import random
import re
import signal
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from ranks import launch
from small_models import write_case
from small_plugins import compile_plugin, write_pipeline

import gearshift as gs

TEXT = "a\u009b2J \x1b[0m é😀\n\nnext "
SHOWN = "a?2J ?[0m é😀\n\nnext "
SAY = ["live", "say", "--plugin-path", "plugins"]


@pytest.fixture(autouse=True)
def live_say(tmp_path, monkeypatch):
    step = {"name": "live.say", "version": "1.0", "interface": "gearshift.step/1"}
    step["results"] = [{"name": "refusals", "help": "Pieces that nobody took"}]
    manifest = {"name": "live", "version": "1.0.0", "abi": 1, "features": [step]}
    source = Path(__file__).with_name("stream_plugin.c")
    compile_plugin(source, {"MANIFEST": json.dumps(manifest)}, tmp_path / "plugins/live.so")
    write_pipeline(tmp_path / "p.yaml", "live.say")
    (tmp_path / "text").write_text(TEXT)
    monkeypatch.chdir(tmp_path)


@contextmanager
def started(gearshift, *words, stdout=subprocess.PIPE):
    """A command that holds its text back is killed, so that reading it ends."""
    with subprocess.Popen([gearshift.program, *map(str, words)], stdout=stdout) as process:
        limit = threading.Timer(60, process.kill)
        limit.start()
        try:
            yield process
        finally:
            limit.cancel()
            process.kill()


@pytest.mark.parametrize(
    ("words", "early"),
    [
        (SAY, SHOWN),
        (launch(1, *SAY), SHOWN),
        (["run", "p.yaml", *SAY[2:]], "it (live.say)\n  a?2J ?[0m é😀\n\n  next "),
    ],
    ids=["alone", "launched", "pipeline"],
)
def test_it_is_shown_before_the_step_ends_and_only_once(gearshift, words, early):
    with started(gearshift, *words) as process:
        assert process.stdout.read(len(early.encode())).decode() == early
        Path("go").touch()
        assert process.stdout.read() == b"the end\n"
        assert process.wait() == 0


@pytest.mark.parametrize("words", [SAY, launch(1, *SAY)], ids=["alone", "launched"])
def test_json_stands_alone(gearshift, words):
    Path("go").touch()
    assert gearshift.json(*words) == {"refusals": 0}


def test_a_signal_ends_it_and_its_line(gearshift):
    with started(gearshift, *SAY) as process:
        process.stdout.read(len(SHOWN.encode()))
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"\n", 1)


def test_the_work_is_finished_when_nobody_reads(gearshift):
    Path("go").touch()
    reader, writer = os.pipe()
    os.close(reader)
    with started(gearshift, *SAY, stdout=writer) as process:
        os.close(writer)
        assert process.wait() == -signal.SIGPIPE
    assert Path("unheard").exists()


def test_a_program_gets_whole_characters_while_the_step_runs():
    pieces = []

    def take(piece):
        pieces.append(piece)
        if "".join(pieces) == SHOWN:
            Path("go").touch()

    assert gs.run_step("live.say", plugin_path="plugins", on_text=take) == {"refusals": 0}
    assert pieces == [*SHOWN, "the end\n"]


def test_cutting_changes_nothing_even_in_broken_text(gearshift):
    alphabet = b"a\n\x1b\x7f\x80\x9b\xa9\xc2\xc2\xe2\xf0\xff"
    text = bytes(random.Random(0).choices(alphabet, k=5000)) + b"\xc2"
    Path("text").write_bytes(text)
    Path("go").touch()
    with started(gearshift, *SAY) as process:
        assert (
            process.stdout.read()
            == re.sub(rb"\xc2[\x80-\x9f]|[\x1b\x7f]", b"?", text) + b"the end\n"
        )


def test_an_exception_in_on_text_stops_the_work():
    with pytest.raises(ZeroDivisionError):
        gs.run_pipeline("p.yaml", plugin_path="plugins", on_text=lambda _: 1 / 0)


def test_verify_shows_each_case_as_it_ends(tmp_path):
    """The second case is only made once the first has been shown."""
    first, pieces = write_case(tmp_path / "one", [([1], [-1])]), []

    def take(piece):
        if not pieces:
            write_case(tmp_path / "the_second", [([1], [-1])])
        pieces.append(piece)

    gs.run_step("model.verify", cases=[first, "the_second"], on_text=take)
    assert pieces == [
        "case        status  on gears  dynamic  worst error\n"
        "one         passed         0        1      0.0e+00\n",
        "the_second  passed         0        1      0.0e+00\n",
        "2 passed, 0 failed, 0 unsupported\n",
    ]


def test_bench_shows_each_request_in_the_same_columns(tiny_moe):
    shapes, pieces = ["batch=1,sequence=1", "batch=2,sequence=10"], []
    model = tiny_moe / "model.onnx"
    gs.run_step("model.bench", model=model, shape=shapes, runs=1, on_text=pieces.append)
    assert [piece.count("\n") for piece in pieces] == [2, 1, 1]
    table = "".join(pieces[:2]).splitlines()
    assert [line.split()[0] for line in table] == ["request", *shapes]
    assert len(set(map(len, table))) == 1
