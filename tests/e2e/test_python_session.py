"""gearshift.Session behaves as ONNX Runtime's InferenceSession does, and adds its own options."""

import copy
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from graph_writer import GraphWriter
from numpy.testing import assert_allclose, assert_array_equal

import gearshift as gs
from tests.bench.family_requests import PAST, reference, request

DTYPES = ["bool", "float16", "float32", "float64", ml_dtypes.bfloat16]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
X = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture
def affine(tmp_path):
    """Gives x * scale and x + 1."""
    g = GraphWriter()
    x, scale = g.input("x", ["rows", None]), g.input("scale", [])
    return g.save_model(tmp_path / "affine.onnx", [g.Mul(x, scale), g.Add(x, 1.0)])


@pytest.fixture
def lookup(tmp_path):
    """Row i of X, where an index that is out of range fails in the middle of a run."""
    g = GraphWriter()
    return g.save_model(tmp_path / "lookup.onnx", [g.Gather(X, g.input("i", ["n"], np.int64))])


@pytest.fixture
def slow(tmp_path):
    g = GraphWriter()
    x, weight = g.input("x", ["rows", 256]), g.name_of(g.random(256, 256) / 16)
    for _ in range(20):
        x = g.Tanh(g.MatMul(x, weight))
    return g.save_model(tmp_path / "slow.onnx", [x])


def test_a_script_switches_by_its_import(root):
    model = root / "tests/e2e/families/bert-legacy/model.onnx"
    feed = request(reference(model), np.random.default_rng(0), 2, 9, 0)

    def script(rt):
        options = rt.SessionOptions()
        options.graph_optimization_level = rt.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = rt.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
        inputs = [(port.name, port.type, port.shape) for port in session.get_inputs()]
        outputs = [(port.name, port.type, len(port.shape)) for port in session.get_outputs()]
        names = [name for name, *_ in reversed(outputs)]
        return inputs, outputs, session.run(names, feed, rt.RunOptions())

    *ports, results = script(gs)
    *expected_ports, expected = script(ort)
    assert ports == expected_ports
    for result, wanted in zip(results, expected, strict=True):
        assert_allclose(result, wanted, atol=1e-4, strict=True)


def test_a_model_from_bytes_outlives_them(affine):
    content = bytearray(affine.read_bytes())
    session = gs.Session(content)
    content[:] = bytes(len(content))
    assert [port.shape for port in session.get_inputs()] == [["rows", None], []]
    assert_array_equal(session.run(None, {"x": X, "scale": 2}), [X * 2, X + 1])


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: np.dtype(dtype).name)
def test_every_type_passes_both_ways(tmp_path, dtype):
    g = GraphWriter()
    model = g.save_model(tmp_path / "m.onnx", [g.Transpose(g.input("x", [4, 6], dtype))])
    x = (X - 3).astype(np.int64).astype(dtype)
    (y,) = gs.Session(model).run(None, {"x": x})
    assert_array_equal(y, x.T, strict=True)


@pytest.mark.parametrize(
    "x",
    [
        pytest.param(X[::-1, ::2], id="strided"),
        pytest.param(X.T, id="transposed"),
        pytest.param(np.broadcast_to(X[0], (3, 6)), id="broadcast"),
        pytest.param(np.frombuffer(X.tobytes(), np.float32).reshape(4, 6), id="read-only"),
        pytest.param(np.ndarray((4, 6), np.float32, b" " + X.tobytes(), 1), id="misaligned"),
        pytest.param(X.astype(">f4"), id="byte-swapped"),
        pytest.param(X[:0], id="empty"),
        pytest.param(X.tolist(), id="list"),
    ],
)
def test_any_layout_works(affine, x):
    scaled, _ = gs.Session(affine).run(None, {"x": x, "scale": np.float32(3)})
    assert_array_equal(scaled, np.array(x, np.float32) * 3, strict=True)


def test_outputs_are_the_callers_own(affine):
    session = gs.Session(affine, gears=["x[0]=4,x[1]=6"])
    first, _ = session.run(None, {"x": X, "scale": 2})
    session.run(None, {"x": X, "scale": 5})
    del session
    first += 1
    assert_array_equal(first, X * 2 + 1)


def test_an_input_is_neither_copied_nor_kept(affine):
    session, x = gs.Session(affine), X.copy()
    assert gs._ports.as_input(session.get_inputs()[0], x) is x
    references = sys.getrefcount(x)
    session.run(None, {"x": x, "scale": 2})
    assert sys.getrefcount(x) == references


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, r"\['i'\] are missing"),
        (None, {"i": [0], "j": [0]}, r"no inputs \['j'\]"),
        (None, {"i": np.zeros(1, np.int32)}, "must be int64, not int32"),
        (None, {"i": [0.5]}, "must be int64, not float64"),
        (None, {"i": ["0"]}, "must be int64"),
        (None, {"i": [[0], [1, 2]]}, "input 'i'"),
        (None, {"i": [[0]]}, "'i'"),
        (None, {"i": np.zeros([1] * 9, np.int64)}, "at most 8 axes"),
        (None, {"i": [77]}, "77"),
        (["z"], {"i": [0]}, "no output 'z'"),
    ],
)
def test_a_bad_run_leaves_the_session_usable(lookup, names, feed, message):
    session = gs.Session(lookup)
    with pytest.raises(gs.Error, match=message):
        session.run(names, feed)
    assert_array_equal(session.run(None, {"i": [2]})[0], X[[2]])


def test_refusals_at_load_are_typed(affine, tmp_path):
    g = GraphWriter()
    unknown = g.save_model(tmp_path / "m.onnx", [g.Invented(g.input("x", [1]))])
    for error, message, model, options in (
        (gs.UnsupportedError, "Invented", unknown, {}),
        (gs.NotFoundError, "absent.onnx", tmp_path / "absent.onnx", {}),
        (gs.InvalidArgumentError, "not a path", f"{affine}\0", {}),
        (gs.InvalidArgumentError, "not a path", "\udcff.onnx", {}),
        (gs.InvalidArgumentError, "ONNX", b"not a model", {}),
        (gs.InvalidArgumentError, "ModelProto", onnx.load(affine), {}),
        (gs.InvalidArgumentError, "columns", affine, {"gears": [{"columns": 1}]}),
        (gs.InvalidArgumentError, "add a gear", affine, {"fallback": False}),
        (gs.InvalidArgumentError, "threads", affine, {"threads": -1}),
        (gs.NotFoundError, "backend.toy", affine, {"backend": "toy"}),
        (gs.FileError, "cannot make", affine, {"cache": affine / "cache"}),
    ):
        with pytest.raises(error, match=message):
            gs.Session(model, **options)


def test_gears_come_with_the_fallback_unless_it_is_refused(lookup):
    session = gs.Session(lookup, gears=[{"n": 1}, {"n": 2}])
    for i in ([0, 1], [3, 2], [1, 1, 0]):
        assert_array_equal(session.run(None, {"i": i})[0], X[i])
    statistics = session.statistics()
    assert (statistics.gear_hits, statistics.dynamic_runs) == ([0, 2], 1)
    assert statistics.misses == [([(3,)], 1)]
    with pytest.raises(gs.InvalidArgumentError, match="gear"):
        gs.Session(lookup, gears=[{"n": 1}], fallback=False).run(None, {"i": [0, 1]})


def test_cache_streams_backend_limit_and_trim(slow, tmp_path, build_folder):
    feed = {"x": np.ones((64, 256), np.float32)}
    expected = reference(slow).run(None, feed)
    for options, outcome in (
        ({"cache": tmp_path / "a/b"}, "miss"),
        ({"cache": tmp_path / "a/b"}, "hit"),
        ({"backend": "toy", "plugin_path": build_folder / "examples"}, "off"),
        ({"streams": 2}, "off"),
    ):
        session = gs.Session(slow, **options)
        assert_allclose(session.run(None, feed), expected, atol=1e-4)
        assert session.statistics().cache == outcome
    assert session.statistics().cached_bytes > 0
    session.trim()
    assert session.statistics().cached_bytes == 0
    with pytest.raises(gs.OutOfMemoryError):
        gs.Session(slow, options={"memory_limit_bytes": 4096}).run(None, feed)


def test_asynchronous_runs(lookup):
    session, calls = gs.Session(lookup), {}

    def callback(outputs, user_data, message):
        calls[user_data] = outputs, message

    futures = {i: session.run_async(None, {"i": [i]}, callback, i) for i in (0, 77, 3)}
    del session
    with pytest.raises(gs.Error, match="77") as failure:
        futures.pop(77).result()
    assert calls[77] == ([], str(failure.value))
    for i, future in futures.items():
        assert_array_equal(future.result()[0], X[[i]])
        assert calls[i] == (future.result(), "")


def test_an_asynchronous_runs_inputs_may_be_reused_at_once(lookup):
    session, i, submitted = gs.Session(lookup, workers=1), np.zeros(1, np.int64), threading.Event()
    futures = []
    for i[0] in range(4):
        futures.append(session.run_async(None, {"i": i}, lambda *_: submitted.wait()))
    submitted.set()
    assert_array_equal([future.result()[0][0] for future in futures], X)


def test_threads_share_a_session(lookup):
    session = gs.Session(lookup, gears=[{"n": 2}])
    requests = [np.random.default_rng(seed).integers(4, size=seed % 4) for seed in range(400)]
    with ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda i: session.run(None, {"i": i})[0], requests)
    for i, result in zip(requests, results, strict=True):
        assert_array_equal(result, X[i])


def test_a_run_releases_the_gil(slow):
    session, feed = gs.Session(slow, threads=1), {"x": np.ones((64, 256), np.float32)}
    gate, passed = threading.Event(), threading.Event()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now this thread is never made to give it up.
    try:
        threading.Thread(target=lambda: (gate.wait(), passed.set())).start()
        gate.set()
        assert any(session.run(None, feed) and passed.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)


def test_the_interpreter_exits_with_runs_in_flight(python, slow):
    script = """
import sys, threading, numpy as np, gearshift
session, feed = gearshift.Session(sys.argv[1]), {"x": np.ones((64, 256), np.float32)}
def serve():
    while True:
        session.run(None, feed)
for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
session.run(None, feed)
for _ in range(8):
    session.run_async(None, feed, lambda *_: sys.stdout.write("+"))
"""
    process = python("-c", script, slow)
    assert (process.stdout, process.stderr) == ("+" * 8, "")


@pytest.mark.parametrize("export", ["gpt2-legacy", "llama-dynamo"])
def test_a_kv_cache_grows_in_place_and_forgets(root, export):
    model = root / "tests/e2e/families" / export / "model.onnx"
    peer, rng = reference(model), np.random.default_rng(0)
    session = gs.Session(model, kv_cache_in_place=True)
    cache = session.new_kv_cache(batch=2)
    pasts = {name: x for name, x in request(peer, rng, 2, 1, 0).items() if name.startswith(PAST)}
    addresses = []
    for kept, added in ((0, 4), (4, 1), (5, 2), (3, 1), (4, 9), (13, 1)):
        feed = {
            name: x for name, x in request(peer, rng, 2, added, kept).items() if name not in pasts
        }
        expected = peer.run(None, feed | {name: x[:, :, :kept] for name, x in pasts.items()})
        pasts = dict(zip(pasts, expected[1:], strict=True))
        cache.length = kept
        with pytest.raises(gs.Error):
            session.run(None, feed | {"input_ids": feed["input_ids"] + 9999}, kv_cache=cache)
        results = session.run(None, feed, kv_cache=cache)
        for result, wanted in zip(results, expected, strict=True):
            assert_allclose(result, wanted, rtol=1e-4, atol=1e-4, strict=True)
        assert cache.length == kept + added
        addresses.append(results[1].ctypes.data)
    assert len(set(addresses)) == 2

    with pytest.raises(gs.InvalidArgumentError, match="with a kv_cache"):
        session.run(None, feed | pasts)
    with pytest.raises(gs.InvalidArgumentError, match="another session"):
        gs.Session(model).run(None, feed, kv_cache=cache)
    with pytest.raises(gs.InvalidArgumentError, match="cannot keep 15"):
        cache.length = 15


COPIERS = [copy.copy, copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))]


@pytest.fixture
def decoder(root):
    """The session, and a function that feeds a cache some tokens and returns the last logits."""
    session = gs.Session(root / "tests/e2e/families/gpt2-legacy/model.onnx", kv_cache_in_place=True)

    def step(cache, *ids, run_options=None):
        end = cache.length + len(ids)
        feed = {"input_ids": [ids], "attention_mask": [[1] * end]}
        feed["position_ids"] = [range(cache.length, end)]
        return session.run(["logits"], feed, run_options, kv_cache=cache)[0][0, -1]

    return session, step


@pytest.mark.parametrize("copier", COPIERS, ids=["copy", "deepcopy", "pickle"])
def test_a_copy_of_a_kv_cache_goes_its_own_way(decoder, copier):
    session, step = decoder
    first = copier(session.new_kv_cache())
    step(first, 1, 2, 3)
    second = copier(first)
    step(first, 4)
    step(second, 5)
    for cache, ids in ((first, (1, 2, 3, 4, 6)), (second, (1, 2, 3, 5, 6))):
        assert_allclose(step(cache, 6), step(session.new_kv_cache(), *ids), atol=1e-5)


def test_a_pickled_kv_cache_holds_no_forgotten_token(decoder):
    session, step = decoder
    caches = [session.new_kv_cache() for _ in range(2)]
    for last, cache in enumerate(caches):
        step(cache, 1, 2, last)
        cache.length = 2
    assert pickle.dumps(caches[0]) == pickle.dumps(caches[1])


def test_a_kv_cache_refuses_a_second_run_at_once(decoder):
    session, step = decoder
    cache = session.new_kv_cache()

    class RunsAnother:
        @property
        def terminate(self):
            with pytest.raises(gs.FailedPreconditionError, match="in a run"):
                step(cache, 7)
            return True

    with pytest.raises(gs.CancelledError):
        step(cache, 1, 2, run_options=RunsAnother())
    step(cache, 1, 2)
    assert cache.length == 2


def test_a_session_can_be_shared_but_not_duplicated(lookup):
    session = gs.Session(lookup)
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        with pytest.raises(TypeError, match="Session"):
            pickle.dumps(session, protocol)
    with pytest.raises(TypeError, match="Session"):
        copy.deepcopy(session)
    twin = copy.copy(session)
    del session
    assert_array_equal(twin.run_async(None, {"i": [1]}).result()[0], X[[1]])
