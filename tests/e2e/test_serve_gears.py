"""A server's gears follow its traffic."""

from pathlib import Path

import numpy as np
import pytest
import small_checkpoints as small
from graph_writer import GraphWriter
from live_traffic import completion, live, output_bits, settled_gears

from tests.bench.family_requests import reference, request

FAMILIES = sorted(Path(__file__).parent.glob("families*/*/model.onnx"))
FAMILIES += sorted(Path(__file__).parent.glob("mixtures*/*/model.onnx"))
WIDTH = 8


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    g = GraphWriter()
    x = g.input("x", ["length", WIDTH])
    y = g.Softmax(g.MatMul(g.Relu(g.MatMul(x, g.random(WIDTH, 32))), g.random(32, WIDTH)))
    return g.save_model(tmp_path_factory.mktemp("gears") / "m.onnx", [y])


def skewed(rng, first, count):
    """Zipf's law over 50 lengths."""
    odds = 1 / np.arange(1, 51) ** 1.2
    return first + rng.choice(len(odds), count, p=odds / odds.sum())


def share_on_gears(server, lengths, answers):
    """Each length has one input, and must always give the bits that it gave first."""
    before = live(server)["gears"]["hits"]
    for length in lengths:
        x = np.random.default_rng(length).standard_normal((length, WIDTH), np.float32)
        bits = output_bits(server, {"x": x})
        assert bits == answers.setdefault(length, bits)
    return (live(server)["gears"]["hits"] - before) / len(lengths)


def test_gears_follow_a_skewed_stream_and_come_back_after_a_restart(serve, model, tmp_path):
    rng, answers = np.random.default_rng(0), {}
    options = (model, "--threads", 1, "--cache", tmp_path)
    with serve(*options) as server:
        assert live(server)["gears"]["list"] == []
        assert share_on_gears(server, range(200, 300), answers) == 0
        for first in (1, 60):
            share_on_gears(server, skewed(rng, first, 500), answers)
            settled_gears(server)
            assert share_on_gears(server, skewed(rng, first, 200), answers) >= 0.9
        gears = settled_gears(server)
        assert {gear["shape"] for gear in gears["list"][:2]} == {"length=1", "length=60"}
        assert server.metric("gear_hits_total") == gears["hits"] == 1500 - gears["misses"]
        assert server.metric("gears") == gears["built"]

    with serve(*options) as server:
        assert settled_gears(server)["built"] == gears["built"]
        assert share_on_gears(server, skewed(rng, 60, 100), answers) >= 0.9

    (note,) = tmp_path.glob("*.note-*")
    note.write_bytes(note.read_bytes()[:-40] + b"x" * 40)
    with serve(*options) as server:
        assert settled_gears(server)["list"] == []
        assert "note on the model is unusable" in server.log()
        share_on_gears(server, [1, 60], answers)


def test_new_shapes_take_the_place_of_cold_ones_within_the_budget(serve, model):
    budget, answers = 64 << 10, {}
    with serve(model, "--threads", 1, "--option", f"auto_gear_bytes={budget}") as server:
        share_on_gears(server, list(range(1, 21)) * 3, answers)
        assert 2 <= settled_gears(server)["built"] < 20
        share_on_gears(server, [30, 31] * 70, answers)
        gears = settled_gears(server)
        assert gears["dropped"] >= 2
        assert gears["bytes"] <= budget
        assert share_on_gears(server, [30, 31], answers) == 1


def test_gears_can_be_turned_off(serve, model):
    with serve(model, "--threads", 1, "--option", "auto_gears=0") as server:
        share_on_gears(server, [3] * 5, {})
        assert settled_gears(server)["built"] == 0


def test_every_export_gives_the_fallbacks_bits_on_its_gear(serve):
    models = {f"{path.parts[-3]}.{path.parts[-2]}": path for path in FAMILIES}
    rng = np.random.default_rng(0)
    with serve(*(f"{name}={path}" for name, path in models.items()), "--threads", 1) as server:
        feeds = {name: request(reference(path), rng, 2, 3, 5) for name, path in models.items()}
        first = {name: output_bits(server, feed, name) for name, feed in feeds.items()}
        for name, feed in feeds.items():
            output_bits(server, feed, name)
            assert settled_gears(server, name)["built"] == 1, name
        assert [
            name for name in feeds if output_bits(server, feeds[name], name) != first[name]
        ] == []
        assert server.metric("gear_hits_total") == len(models)


def test_decoding_earns_gears_and_prompts_do_not(serve, tmp_path):
    small.write("llama", tmp_path / "m")
    with serve(tmp_path / "m", "--threads", 1, "--speculation", 0) as server:
        for first in range(3):
            completion(server, [first + 2] * 9, 1)
        assert settled_gears(server)["built"] == 0
        answer = completion(server, "Once", 12)
        before = settled_gears(server)
        assert completion(server, "Once", 12) == answer
        assert (before["built"], live(server)["gears"]["hits"] - before["hits"]) == (1, 11)
