"""A session in a living process: forks, runs that must stop, and memory that must go back."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime as ort
import pytest
from graph_writer import GraphWriter
from numpy.testing import assert_array_equal

import gearshift as gs

ENDLESS = 1 << 62
MB = 1 << 20

# For scripts, which get the Loop model and the two towers.
PRELUDE = f"""
import os, signal, sys, threading, time, numpy as np, gearshift
counter, towers = sys.argv[1:3]
def count(session, turns, *options):
    return session.run(None, dict(turns=turns, x=[0.0]), *options)[0][0]
def count_for_ever(session):
    threading.Thread(target=count, args=(session, {ENDLESS}), daemon=True).start()
    while session.statistics().dynamic_runs == 0:
        time.sleep(0.001)
"""

FORK = """
def in_a_child(work):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    signal.alarm(60)
    work()
    sys.exit()
x = np.random.default_rng(0).standard_normal((64, 256), np.float32)
def check(session):
    assert np.array_equal(session.run(None, dict(x=x))[0], expected)
    assert np.array_equal(session.run_async(None, dict(x=x)).result()[0], expected)
"""


@pytest.fixture
def counter(tmp_path):
    """Adds 1 to x in each turn of a Loop."""
    g = GraphWriter()
    body = g.nested()
    body.input("turn", [], np.int64)
    goes_on, total = body.input("goes_on", [], bool), body.input("total", [None])
    results = [(body.Identity(goes_on), bool), (body.Add(total, 1.0), np.float32)]
    turns, x = g.input("turns", [], np.int64), g.input("x", ["n"])
    y = g.Loop(turns, np.True_, x, body=body.as_body(results))
    return g.save_model(tmp_path / "counter.onnx", [y])


def write_towers(path, depth):
    """Two independent branches, so that a second stream has work."""
    g = GraphWriter()
    ends = [g.input("x", ["rows", 256])] * 2
    for i in range(2):
        weight = g.name_of(g.random(256, 256) / 16)
        for _ in range(depth):
            ends[i] = g.Tanh(g.MatMul(ends[i], weight))
    return g.save_model(path, [g.Add(*ends)])


@pytest.fixture
def script(python, counter, tmp_path):
    """Runs a script, which must end well and quietly. Returns the words that it printed."""
    towers = write_towers(tmp_path / "towers.onnx", 4)

    def run(text):
        process = python("-W", "ignore", "-c", PRELUDE + text, counter, towers, timeout=120)
        assert process.stderr == ""
        return process.stdout.split()

    return run


def test_sessions_work_in_a_child_and_in_its_child(script):
    script(f"""{FORK}
expected = gearshift.Session(towers).run(None, dict(x=x))[0]
settings = [dict(), dict(threads=1), dict(threads=3), dict(streams=2)]
settings += [dict(threads=2, streams=2, gears="rows=64")]
sessions = [gearshift.Session(towers, **each) for each in settings]
unused = gearshift.Session(towers, threads=2, streams=2)
unused.run(None, dict(x=x))
def check_all():
    for session in [*sessions, gearshift.Session(towers)]:
        check(session)
check_all()
in_a_child(lambda: (check_all(), in_a_child(check_all)))
check_all()
""")


def test_a_child_has_threads_of_its_own(script):
    counts = script(f"""{FORK}
session = gearshift.Session(towers, threads=4)
def count_threads():
    before = len(os.listdir("/proc/self/task"))
    session.run(None, dict(x=np.tile(x, (8, 1))))
    print(len(os.listdir("/proc/self/task")) - before)
in_a_child(count_threads)
""")
    assert int(counts[0]) >= 3


@pytest.mark.parametrize("options", ["threads=1", "threads=2, streams=2"])
def test_a_fork_amid_runs_and_loads(script, options):
    script(f"""{FORK}
looping, session = (gearshift.Session(model, {options}) for model in (counter, towers))
expected = session.run(None, dict(x=x))[0]
count_for_ever(looping)
def repeat(work):
    while True:
        work()
for work in (
    lambda: session.run(None, dict(x=x[:1])),
    lambda: session.run_async(None, dict(x=x)).result(),
    lambda: session.trim(),
    lambda: gearshift.Session(towers, gears="rows=3"),
):
    threading.Thread(target=repeat, args=(work,), daemon=True).start()
def child():
    assert count(looping, 5) == 5
    check(session)
    check(gearshift.Session(towers, {options}))
for _ in range(6):
    in_a_child(child)
os._exit(0)
""")


@pytest.mark.parametrize("runtime", [gs, ort], ids=["ours", "onnxruntime's"])
def test_terminate_stops_a_loop_and_leaves_the_session_usable(counter, runtime):
    session, options = gs.Session(counter), runtime.RunOptions()
    assert options.terminate is False
    endless, short = ({"turns": turns, "x": [0.0]} for turns in (ENDLESS, 3))
    queued = session.run_async(None, endless, run_options=options)
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    for feed in (endless, short):
        with pytest.raises(gs.CancelledError, match="terminate"):
            session.run(None, feed, options)
    assert isinstance(queued.exception(), gs.CancelledError)
    options.terminate = False
    assert session.run(None, short, options) == [3]


class TerminateOnceRunning:
    """Not set when a run starts, and set from then on."""

    def __init__(self):
        self.answers = iter([False])

    @property
    def terminate(self):
        return next(self.answers, True)


@pytest.mark.parametrize("streams", [1, 2])
@pytest.mark.parametrize("gears", [(), "rows=4096"], ids=["dynamic", "gear"])
def test_terminate_stops_between_launches(tmp_path, gears, streams):
    """The whole run would be 200 GFLOP."""
    session = gs.Session(write_towers(tmp_path / "m.onnx", 200), gears=gears, streams=streams)
    x = np.ones((4096, 256), np.float32)
    expected = session.run(None, {"x": x[:1]})
    with pytest.raises(gs.CancelledError):
        session.run(None, {"x": x}, TerminateOnceRunning())
    assert_array_equal(session.run(None, {"x": x[:1]}), expected)


def test_ctrl_c_stops_a_run_unless_its_handler_does_not_raise(script):
    assert script(f"""
session, handled = gearshift.Session(counter), []
def handle(*arguments):
    handled.append(count(session, 2))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
signal.signal(signal.SIGINT, handle)
try:
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    count(session, {ENDLESS})
except KeyboardInterrupt:
    print(*handled, count(session, 7))
""") == ["2.0", "7.0"]


def test_an_uncaught_ctrl_c_ends_the_process(python, counter):
    text = f"""{PRELUDE}
signal.signal(signal.SIGINT, signal.default_int_handler)
session = gearshift.Session(counter)
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
count(session, {ENDLESS})
"""
    python("-c", text, counter, counter, status=-signal.SIGINT, timeout=60)


def test_the_interpreter_exits_while_daemons_are_in_endless_runs(script):
    script(f"""
session = gearshift.Session(counter)
count_for_ever(session)
arguments = session, {ENDLESS}, gearshift.RunOptions()
threading.Thread(target=count, args=arguments, daemon=True).start()
time.sleep(0.1)
""")


def test_a_full_queue_holds_up_the_caller_but_not_a_callback(counter):
    session, options = gs.Session(counter, workers=1, queue_length=2), gs.RunOptions()
    short, more = {"turns": 3, "x": [0.0]}, []

    def submit_more(*_):
        more.extend(session.run_async(None, short) for _ in range(5))

    first = session.run_async(None, short | {"turns": ENDLESS}, submit_more, run_options=options)
    with ThreadPoolExecutor(1) as caller:
        try:
            submissions = [caller.submit(session.run_async, None, short) for _ in range(3)]
            submissions[1].result()
            with pytest.raises(TimeoutError):
                submissions[2].result(0.05)
        finally:
            options.terminate = True
    assert isinstance(first.exception(), gs.CancelledError)
    assert [run.result() for run in (*more, *(s.result() for s in submissions))] == [[3]] * 8


def test_memory_goes_back_when_nothing_runs(tmp_path):
    g = GraphWriter()
    x = g.input("x", ["n"])
    model = g.save_model(tmp_path / "m.onnx", [g.ReduceSum(g.Mul(g.Sin(x), g.Cos(x)))])
    session = gs.Session(model)
    session.run(None, {"x": np.zeros(4 * MB, np.float32)})
    assert session.statistics().cached_bytes >= 16 * MB
    deadline = time.monotonic() + 60
    while session.statistics().cached_bytes > 0:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert session.run(None, {"x": [0.0]}) == [0]
