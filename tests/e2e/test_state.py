"""State belongs to the model: one block for all gears, the fallback and executors."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from graph_writer import GraphWriter
from numpy.testing import assert_allclose, assert_array_equal
from paged_models import OURS, Layer, Scheduler, index_inputs, save_decoder, shuffled_tables

import gearshift as gs

LAYER = Layer()


@pytest.mark.parametrize("streams", [1, 2])
def test_gears_and_the_fallback_share_it_also_from_the_cache(tmp_path, streams):
    rng = np.random.default_rng(0)
    model = LAYER.save(tmp_path / "m.onnx", 20, (1, 20))
    options = {"gears": [{"tokens": 1}, {"tokens": 4}], "cache": tmp_path / "cache"}
    for outcome in ("miss", "hit"):
        session = gs.Session(model, streams=streams, **options)
        tokens = LAYER.random_tokens(rng, 300)
        scheduler = Scheduler(session, [tokens], shuffled_tables(rng, 1, 20))
        for count in [90, 1, 4, 3, 1] * 3:
            scheduler.step([(0, count)])
        session.trim()
        assert_allclose(scheduler.finish()[0], LAYER.plain(tokens), atol=2e-5)
        statistics = session.statistics()
        assert statistics.cache == outcome
        assert (statistics.gear_hits, statistics.dynamic_runs) == ([6, 3], 7)


def test_a_decoders_gear_is_one_static_model(gearshift, tmp_path):
    model = save_decoder(tmp_path / "m.onnx", LAYER, 8, (2, 4))
    report = gearshift.json("model", "inspect", model, "--gear", "tokens=1", "--kernels")
    (whole,) = report["graphs"]["gear"]["entries"][0]["static_models"]
    assert [launch["op"] for launch in whole["launches"]].count("PagedAttention") == 2


def test_each_session_has_its_own_which_starts_as_zeros(tmp_path):
    rng = np.random.default_rng(0)
    model, tables = LAYER.save(tmp_path / "m.onnx", 1), np.zeros((1, 1), np.int32)
    first = gs.Session(model)
    Scheduler(first, [LAYER.random_tokens(rng, 16)], tables).finish()

    tokens = LAYER.random_tokens(rng, 16)
    scheduler = Scheduler(gs.Session(model), [tokens], tables)
    scheduler.done = [15]
    tokens["k"][:15] = tokens["v"][:15] = 0
    assert_allclose(scheduler.finish()[0], LAYER.plain(tokens)[15:], atol=2e-5)


def test_it_takes_memory_only_where_it_is_used(tmp_path):
    def resident_pages():
        return int(Path("/proc/self/statm").read_text().split()[1])

    pages = 2**30 // LAYER.page_bytes()
    model, before = LAYER.save(tmp_path / "m.onnx", pages), resident_pages()
    tokens = LAYER.random_tokens(np.random.default_rng(0), 32)
    scheduler = Scheduler(gs.Session(model), [tokens], np.array([[pages - 1, 0]], np.int32))
    assert_allclose(scheduler.finish()[0], LAYER.plain(tokens), atol=2e-5)
    assert (resident_pages() - before) * 4096 < 2**28


def test_constant_inputs_do_not_fold_it(tmp_path):
    """The token at position 1 averages its value of ones with the empty place before it."""
    g = GraphWriter()
    qkv = [np.zeros((1, 64), np.float32), np.zeros((1, 32), np.float32)]
    indices = [np.array([1]), np.array([0]), np.array([[0]])]
    output = LAYER.node(g, [*qkv, np.ones((1, 32), np.float32)], LAYER.state(g, 1), indices)
    session = gs.Session(g.save_model(tmp_path / "m.onnx", [output]))
    assert_array_equal(session.run(None, {})[0], np.full((1, 64), 0.5))


def test_runs_take_turns(tmp_path):
    """Both threads overwrite the same pages and then read them, on executors of their own."""
    rng = np.random.default_rng(0)
    tables = shuffled_tables(rng, 1, 32)
    session = gs.Session(
        LAYER.save(tmp_path / "m.onnx", 32, (1, 32)), gears={"tokens": 512}, threads=1
    )
    feeds = [
        Scheduler(session, [LAYER.random_tokens(rng, count)], tables).feed([(0, count)])
        for count in (512, 512, 511)
    ]
    expected = [session.run(None, feed) for feed in feeds]

    def repeat(feed, wanted):
        for _ in range(40):
            assert_array_equal(session.run(None, feed), wanted)

    with ThreadPoolExecutor(len(feeds)) as threads:
        list(threads.map(repeat, feeds, expected))


@pytest.mark.parametrize("outcome", ["miss", "hit"])
def test_a_step_sees_all_that_were_submitted_before_it(tmp_path, outcome):
    rng = np.random.default_rng(0)
    model = LAYER.save(tmp_path / "m.onnx", 40, (1, 40))
    options = {"gears": {"tokens": 1}, "cache": tmp_path / "cache"}
    if outcome == "hit":
        gs.Session(model, **options)
    session = gs.Session(model, **options)
    assert session.statistics().cache == outcome
    counts = [1, 3] * 150
    tokens = LAYER.random_tokens(rng, sum(counts))
    scheduler, feeds = Scheduler(session, [tokens], shuffled_tables(rng, 1, 40)), []
    for count in counts:
        start = sum(counts[: len(feeds)])
        scheduler.done = [start]
        feeds.append(scheduler.feed([(0, count)]))

    steps = [
        session.run(None, feed) if number % 30 == 29 else session.run_async(None, feed)
        for number, feed in enumerate(feeds)
    ]
    outputs = [step[0] if isinstance(step, list) else step.result()[0] for step in steps]
    assert_allclose(np.concatenate(outputs), LAYER.plain(tokens), atol=2e-5)


def test_waiting_for_queued_runs_can_be_cancelled_and_is_refused_to_a_callback(tmp_path):
    g = GraphWriter()
    total = g.Add(g.input("x", [1]), g.State(shape=[1], dtype=1, **OURS))
    session, feed = gs.Session(g.save_model(tmp_path / "m.onnx", [total])), {"x": [2.0]}
    may_go_on, seen = threading.Event(), []

    def callback(*_):
        may_go_on.wait()
        seen.append(session.run(None, feed)[0])
        session.run_async(None, feed)
        session.run(None, feed)

    first = session.run_async(None, feed, callback)
    stopped = gs.RunOptions()
    stopped.terminate = True
    with pytest.raises(gs.CancelledError):
        session.run(None, feed, stopped)
    may_go_on.set()
    assert isinstance(first.exception(), gs.FailedPreconditionError)
    assert_array_equal(seen, [[2]])


def test_a_run_that_waits_for_its_turn_can_be_cancelled(tmp_path):
    g = GraphWriter()
    body = g.nested()
    body.input("turn", [], np.int64)
    again, total = body.input("again", [], bool), body.input("total", [1])
    results = [(body.Identity(again), bool), (body.Add(total, 1.0), np.float32)]
    start = g.Neg(g.State(shape=[1], dtype=1, **OURS))
    count = g.Loop(g.input("turns", [], np.int64), "", start, body=body.as_body(results))
    session = gs.Session(g.save_model(tmp_path / "m.onnx", [count]), threads=1)

    def is_kept_waiting():
        options = gs.RunOptions()
        timer = threading.Timer(0.2, setattr, (options, "terminate", True))
        timer.start()
        try:
            session.run(None, {"turns": 1}, options)
        except gs.CancelledError:
            return True
        timer.join()
        return False

    endless = gs.RunOptions()
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(session.run, None, {"turns": 2**62}, endless)
        waited = any(is_kept_waiting() for _ in range(20))  # The first may not have begun yet.
        endless.terminate = True
    assert waited
    assert isinstance(first.exception(), gs.CancelledError)
    assert_array_equal(session.run(None, {"turns": 3})[0], [3])


def test_it_lies_on_the_backend_that_reads_it(build_folder, tmp_path):
    """The example backend takes Add, and its memory is not the host's."""
    g = GraphWriter()
    state = g.State(shape=[3, 100_000], dtype=1, **OURS)
    model = g.save_model(tmp_path / "m.onnx", [g.Add(g.input("x", [3, 100_000]), state)])
    session = gs.Session(model, backend="toy", plugin_path=build_folder / "examples")
    x = g.random(3, 100_000)
    assert_array_equal(session.run(None, {"x": x})[0], x)


def attend(g, pages):
    if not g.graph.input:
        LAYER.inputs(g)
        index_inputs(g)
    return LAYER.node(g, "qkv", pages, ["positions", "sequences", "page_tables"])


def in_a_branch(g, declares):
    state = None if declares else LAYER.state(g, 1)
    branches = {}
    for name in ("then_branch", "else_branch"):
        body = g.nested()
        output = body.Identity(state or LAYER.state(body, 1))
        branches[name] = body.as_body([(output, np.uint8)])
    g.State(shape=[1], **OURS)  # So that the model imports our domain.
    return [g.If(g.input("condition", [], bool), **branches)]


MISUSES = {
    "may have one reader": lambda g: [attend(g, pages) for pages in [LAYER.state(g, 1)] * 2],
    "cannot be an output": lambda g: [LAYER.state(g, 1)],
    "not to node 'Reshape": lambda g: [g.Reshape(LAYER.state(g, 1), [-1])],
    "not to node 'If": lambda g: in_a_branch(g, declares=False),
    "Scan cannot have state": lambda g: in_a_branch(g, declares=True),
    "must be the output of a node": lambda g: [attend(g, np.zeros((1, 4096), np.uint8))],
    "holds nothing": lambda g: [attend(g, LAYER.state(g, 0))],
    "a size of -1 is negative": lambda g: [attend(g, LAYER.state(g, -1))],
    "is too large": lambda g: [attend(g, LAYER.state(g, 2**60))],
    "attribute shape is missing": lambda g: [attend(g, g.State(**OURS))],
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_is_refused_at_load(tmp_path, message):
    g = GraphWriter()
    model = g.save_model(tmp_path / "m.onnx", MISUSES[message](g))
    with pytest.raises(gs.Error, match=message):
        gs.Session(model)
