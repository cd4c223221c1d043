"""The package has ONNX Runtime's interface. Most scripts here run on both, and must agree."""

import copy
import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from graph_writer import GraphWriter
from numpy.testing import assert_allclose, assert_array_equal

import gearshift as gs
from gearshift import _providers, _settings

X = np.arange(-6, 6, dtype=np.float32).reshape(3, 4)
CPU = "CPUExecutionProvider"
OPENCL = "OpenCLExecutionProvider"
both = pytest.mark.parametrize("rt", [gs, ort], ids=["ours", "onnxruntime's"])


@pytest.fixture
def model(tmp_path):
    """z = Relu(x), and after that y = x[::-1] - x."""
    g = GraphWriter()
    x = g.input("x", ["rows", "columns"])
    g.graph.node.append(onnx.helper.make_node("Relu", [x], ["z"]))
    turned = g.Slice(x, [-1], [-(2**31)], [0], [-1])
    g.graph.node.append(onnx.helper.make_node("Sub", [turned, x], ["y"]))
    return str(g.save_model(tmp_path / "model.onnx", ["y", "z"]))


@pytest.fixture
def on_device(model, unbuilt_backends):
    if "opencl" in unbuilt_backends:
        pytest.skip("this build has no OpenCL")
    return gs.InferenceSession(model, providers=[OPENCL, CPU])


def answers(x):
    return [x[::-1] - x, np.maximum(x, 0)]


@pytest.mark.parametrize("is_filled", [False, True])
def test_the_models_metadata(model, is_filled):
    proto = onnx.load(model)
    if is_filled:
        proto.producer_name, proto.domain, proto.model_version = "maker", "org.example", 7
        proto.doc_string, proto.graph.doc_string = "About it", "About its graph"
        onnx.helper.set_model_props(proto, {"character": "字\n" * 20000, "empty": ""})
    ours, theirs = (
        rt.InferenceSession(proto.SerializeToString()).get_modelmeta() for rt in (gs, ort)
    )
    assert vars(ours) == {name: getattr(theirs, name) for name in vars(ours)}


@pytest.mark.parametrize("kind", ["SessionOptions", "RunOptions"])
def test_settings_have_onnxruntimes_names_and_defaults(kind):
    def defaults(rt):
        settings = getattr(rt, kind)()
        found = {name: getattr(settings, name) for name in dir(settings) if name[0] != "_"}
        return {name: getattr(x, "name", x) for name, x in found.items() if not callable(x)}

    assert defaults(gs) == defaults(ort)


@both
def test_a_misspelt_or_mistyped_setting_raises(rt):
    with pytest.raises(AttributeError, match="intra_op_num_thread"):
        rt.SessionOptions().intra_op_num_thread = 1
    with pytest.raises(AttributeError, match="terminated"):
        rt.RunOptions().terminated = True
    with pytest.raises(TypeError):
        rt.SessionOptions().intra_op_num_threads = "two"


def test_what_cannot_be_followed_raises(model):
    options = gs.SessionOptions()
    with pytest.raises(gs.InvalidArgumentError, match=r"mean 'session\.intra_op\.allow_spinning'"):
        options.add_session_config_entry("session.intra_op.allow_spining", "0")
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "0")
    for refused in (
        lambda: options.add_session_config_entry("session.disable_cpu_ep_fallback", "1"),
        lambda: options.register_custom_ops_library("ops.so"),
        lambda: gs.InferenceSession(model, gs.SessionOptions(optimized_model_filepath="m.onnx")),
        lambda: gs.InferenceSession(model, None, [(OPENCL, {"user_compute_stream": 64})]),
    ):
        with pytest.raises(gs.UnsupportedError):
            refused()
    for providers in (["CUDAExecutionProvder"], [(OPENCL, {"device": 0})], CPU):
        with pytest.raises(gs.InvalidArgumentError):
            gs.InferenceSession(model, providers=providers)


def test_the_manual_lists_every_setting(root):
    listed = set(re.findall(r"`([\w.]+)", (root / "docs/reference/onnxruntime.md").read_text()))
    known = {*gs.SessionOptions._names(), *gs.RunOptions._names()}
    for keys in (
        _settings.SESSION_KEYS,
        _settings.RUN_KEYS,
        _providers.CPU_KEYS,
        _providers.GPU_KEYS,
    ):
        known |= {*keys.used, *keys.ignored, *keys.off_only}
    assert known - listed == set()


@both
def test_a_session_shows_its_options_and_providers(rt, model):
    options = rt.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.use_env_allocators", "1")
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider"):
        session = rt.InferenceSession(model, options, ["CoreMLExecutionProvider", CPU])
    shown = session.get_session_options()
    assert shown.intra_op_num_threads == 1
    assert shown.get_session_config_entry("session.use_env_allocators") == "1"
    session.set_providers([CPU])
    assert (session.get_providers(), session.get_provider_options()) == ([CPU], {CPU: {}})
    assert session._model_path == model
    assert isinstance(session.get_inputs()[0], rt.NodeArg)


@both
@pytest.mark.parametrize("sizes", [{"rows": 3}, {"rows": 3, "columns": 4}])
def test_overrides_fix_sizes(rt, model, sizes):
    options = rt.SessionOptions()
    for name, size in sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    session = rt.InferenceSession(model, options)
    assert session.get_inputs()[0].shape == [3, sizes.get("columns", "columns")]
    assert_array_equal(session.run(None, {"x": X}), answers(X))
    if rt is gs:
        assert session.statistics().gear_hits == ([1] if "columns" in sizes else [])
    with pytest.raises(Exception, match=r"(?i)invalid|'x'"):
        session.run(None, {"x": X[:2]})


def test_overrides_that_fit_nothing_raise(model):
    options = gs.SessionOptions()
    options.add_free_dimension_override_by_name("row", 3)
    with pytest.raises(gs.InvalidArgumentError, match=r"\['row'\], but \['columns', 'rows'\]"):
        gs.InferenceSession(model, options)


def test_bytes_find_their_data_in_the_named_folder(tmp_path):
    g = GraphWriter()
    weight = g.random(4, 300)
    path = g.save_model(tmp_path / "m.onnx", [g.MatMul(g.input("x", [3, 4]), weight)])
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")
    options = gs.SessionOptions()
    options.add_session_config_entry(_settings.DATA_FOLDER, str(tmp_path))
    (y,) = gs.InferenceSession(path.read_bytes(), options).run(None, {"x": X})
    assert_allclose(y, X @ weight, atol=1e-5)


@pytest.mark.parametrize("is_ended", [True, False])
def test_a_profile_is_written_when_it_or_the_session_ends(model, tmp_path, is_ended):
    assert gs.InferenceSession(model).end_profiling() == ""
    options = gs.SessionOptions(enable_profiling=True, profile_file_prefix=tmp_path / "run")
    session = gs.InferenceSession(model, options)
    session.run(None, {"x": X})
    named = session.end_profiling() if is_ended else None
    del session
    (written,) = tmp_path.glob("run_*.json")
    assert named in (None, str(written))
    assert "Relu" in json.dumps(json.loads(written.read_text())["traceEvents"])


def test_the_logs_severity_takes_effect(model, capfd):
    gs.InferenceSession(model)
    assert capfd.readouterr().err == ""
    gs.InferenceSession(model, gs.SessionOptions(log_severity_level=0))
    assert "debug" in capfd.readouterr().err


def test_a_run_can_give_its_memory_back(model):
    session, feed = gs.InferenceSession(model), {"x": np.ones((300, 300), np.float32)}
    session.run(None, feed)
    assert session.statistics().cached_bytes > 0
    options = gs.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    session.run(None, feed, options)
    assert session.statistics().cached_bytes == 0


@both
def test_a_value_shares_its_arrays_memory(rt, model):
    x = X.copy()
    value = rt.OrtValue.ortvalue_from_numpy(x)
    facts = value.shape(), value.data_type(), value.element_type(), value.device_name()
    assert facts == ([3, 4], "tensor(float)", 1, "cpu")
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (x.ctypes.data, 48)
    value.update_inplace(X * 2)
    assert_array_equal(x, X * 2)
    session = rt.InferenceSession(model)
    assert_array_equal(session.run(None, {"x": value}), answers(x))
    results = session.run_with_ort_values(["z", "y"], {"x": value})
    assert_array_equal([result.numpy() for result in results], answers(x)[::-1])


@both
def test_a_binding_reads_and_writes_the_callers_memory(rt, model):
    session, x, y = rt.InferenceSession(model), X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    for _ in range(2):
        x *= -3
        session.run_with_iobinding(binding)
        assert_array_equal(y, answers(x)[0])
        assert_array_equal(binding.copy_outputs_to_cpu(), answers(x)[::-1])
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data


def test_an_output_may_be_bound_over_an_input(model):
    session, value = gs.InferenceSession(model), gs.OrtValue.ortvalue_from_numpy(X.copy())
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("z", value)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert_array_equal(binding.copy_outputs_to_cpu(), answers(X)[::-1])


def test_a_wrong_binding_is_refused_and_nothing_beyond_it_is_written(model):
    session, room = gs.InferenceSession(model), np.zeros(12, np.float32)
    binding = session.io_binding()
    with pytest.raises(gs.InvalidArgumentError, match=r"no inputs \['w'\]"):
        binding.bind_cpu_input("w", X)
    with pytest.raises(gs.InvalidArgumentError, match="must be float32, not int32"):
        binding.bind_output("y", "cpu", 0, np.int32, [3, 4], room.ctypes.data)
    binding.bind_cpu_input("x", X)
    binding.bind_output("y", "cpu", 0, np.float32, [2, 4], room.ctypes.data)
    with pytest.raises(gs.InvalidArgumentError, match=r"\[3, 4\], but is bound to \[2, 4\]"):
        session.run_with_iobinding(binding)
    assert not room.any()


def test_a_provider_selects_the_backend(on_device, model):
    assert on_device.get_provider_options() == {OPENCL: {"device_id": "0"}, CPU: {}}
    assert gs.Session(model, backend="opencl").get_providers() == [OPENCL, CPU]
    with pytest.raises(gs.Error, match="no device 99"):
        on_device.set_providers([OPENCL], [{"device_id": 99}])
    assert_array_equal(on_device.run(None, {"x": X}), answers(X))
    on_device.set_providers([CPU])
    assert on_device.get_providers() == [CPU]


def test_values_stay_on_the_device_between_runs(on_device):
    value, expected = gs.OrtValue.ortvalue_from_numpy(X, "opencl"), X
    z = gs.OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32, "opencl")
    binding = on_device.io_binding()
    binding.bind_output("y", "opencl")
    binding.bind_output("z", "opencl", 0, np.float32, X.shape, z.data_ptr())
    for _ in range(3):
        binding.bind_ortvalue_input("x", value)
        on_device.run_with_iobinding(binding)
        value = binding.get_outputs()[0]
        expected, positive = answers(expected)
        assert value.device_name() == "opencl"
        assert_array_equal([value.numpy(), z.numpy()], [expected, positive])
    recipe = on_device._loader.model.recipe
    assert (recipe.device_inputs, recipe.device_outputs) == ({"x"}, {"y", "z"})
    assert_array_equal(on_device.run(None, {"x": X}), answers(X))
    assert_array_equal(on_device.run_async(None, {"x": value}).result(), answers(expected))


@pytest.mark.parametrize("why", ["the file has changed", "the session is on the CPU"])
def test_values_pass_through_the_host_where_they_must(on_device, model, why):
    session = copy.copy(on_device)
    if "CPU" in why:
        session.set_providers([CPU])
    else:
        Path(model).write_bytes(b"")
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", gs.OrtValue.ortvalue_from_numpy(X, "opencl"))
    binding.bind_output("y", "opencl")
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].device_name() == "opencl"
    assert_array_equal(binding.copy_outputs_to_cpu(), answers(X)[:1])


@pytest.mark.parametrize("name", ["int4", "uint4", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_types_pass_both_ways(tmp_path, name):
    dtype, g = getattr(ml_dtypes, name), GraphWriter(opset=21)
    path = g.save_model(tmp_path / "m.onnx", [g.Transpose(g.input("x", [3, 4], dtype))])
    session, x = gs.InferenceSession(path), (abs(X)).astype(dtype)
    assert session.get_inputs()[0].type == f"tensor({name.replace('_', '')})"
    assert_array_equal(session.run(None, {"x": x})[0], x.T, strict=True)


@both
def test_sequences_optionals_and_defaults(rt):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 18]>
        g (seq(float[?]) items, optional(float[?]) extra, float[2] last)
            => (seq(float[?]) longer, bool has_extra)
        <float[2] last = {1, 2}> {
            longer = SequenceInsert(items, last)
            has_extra = OptionalHasElement(extra)
        }""")
    session = rt.InferenceSession(model.SerializeToString())
    types = [port.type for port in session.get_inputs()]
    assert types == ["seq(tensor(float))", "optional(tensor(float))"]
    assert [port.name for port in session.get_overridable_initializers()] == ["last"]
    for more, last in (({}, [1, 2]), ({"extra": X[0], "last": X[1, :2]}, [-2, -1])):
        longer, has_extra = session.run(None, {"items": [X[0], X[1, :1]], **more})
        assert [item.tolist() for item in longer] == [X[0].tolist(), [-2], last]
        assert has_extra == bool(more)


REPLACED = """
import gearshift, importlib.metadata, importlib.util, multiprocessing
{before}
gearshift.replace_onnxruntime()
gearshift.replace_onnxruntime()
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NoSuchFile
assert onnxruntime.InferenceSession is gearshift.Session
assert importlib.util.find_spec("onnxruntime").origin == onnxruntime.__file__
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
for model, error in (("absent.onnx", NoSuchFile), (b"damaged", InvalidArgument)):
    try:
        onnxruntime.InferenceSession(model)
    except error:
        print("refused")
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply(eval, ["__import__('onnxruntime').InferenceSession.__module__"]))
"""


@pytest.mark.parametrize("before", ["", "import onnxruntime as theirs"])
def test_one_call_replaces_the_package(python, before):
    done = python("-c", REPLACED.format(before=before))
    assert (done.stdout.split(), done.stderr) == (["refused", "refused", "gearshift._session"], "")


def test_a_library_that_came_first_is_named(python, tmp_path):
    (tmp_path / "early.py").write_text("from onnxruntime import InferenceSession")
    done = python("-c", "import early, gearshift; gearshift.replace_onnxruntime()")
    assert "early imported ONNX Runtime before replace_onnxruntime()" in done.stderr


def test_an_installed_quantiser_still_works(python, tmp_path):
    g = GraphWriter()
    weight = g.random(4, 8)
    path = g.save_model(tmp_path / "m.onnx", [g.MatMul(g.input("x", [3, 4]), weight)])
    python(
        "-c",
        "import gearshift; gearshift.replace_onnxruntime()\n"
        "from onnxruntime.quantization import quantize_dynamic\n"
        "quantize_dynamic('m.onnx', 'q.onnx')",
    )
    (y,) = gs.InferenceSession(path.with_name("q.onnx")).run(None, {"x": X})
    assert 0 < abs(y - X @ weight).max() < 0.3


def test_pins_narrow_what_is_loaded(model, root):
    assert_array_equal(gs.Session(model, pins={"backend.cpu": "1"}).run(None, {"x": X}), answers(X))
    for load in (
        lambda: gs.Session(model, pins={"backend.cpu": "=9.0"}),
        lambda: gs.LLM(root / "configs/tiny-chat", pins="backend.cpu@=9.0"),
        lambda: gs.run_step("model.inspect", model=model, pins=["backend.cpu@=9.0"]),
    ):
        with pytest.raises(gs.Error, match=r"backend\.cpu"):
            load()


def test_a_lock_admits_only_the_plugins_that_it_lists(model, tmp_path):
    pipeline = tmp_path / "inspect.yaml"
    pipeline.write_text(
        f"version: 1\nsteps:\n  - {{id: look, uses: model.inspect@1, with: {{model: {model}}}}}\n"
    )
    lock = Path(gs.lock_plugins(pipeline, output=tmp_path / "plugins.lock")["output"])
    assert_array_equal(gs.Session(model, lock=lock).run(None, {"x": X}), answers(X))
    assert "look" in gs.run_pipeline(pipeline, lock=lock)["steps"]

    locked = json.loads(lock.read_text())
    next(each for each in locked["plugins"] if each["name"] == "cpu")["sha256"] = "0" * 64
    lock.write_text(json.dumps(locked))
    for load in (
        lambda: gs.Session(model, lock=lock),
        lambda: gs.run_pipeline(pipeline, lock=lock),
    ):
        with pytest.raises(gs.Error, match="cpu"):
            load()
    with pytest.raises(gs.Error, match="absent"):
        gs.lock_plugins(tmp_path / "absent.yaml")
