"""Cases from graphs in ONNX's text syntax, whose expected outputs come from ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime as ort
from graph_writer import verified_paths, verify_on_both_paths
from onnx import numpy_helper


def floats(*shape):
    return np.random.default_rng([len(shape), *shape]).uniform(-1, 1, shape).astype(np.float32)


def ints(values):
    return np.array(values, np.int64)


def parse(graph, opset=18, ir_version=8, **weights):
    header = f'<ir_version: {ir_version}, opset_import: ["": {opset}, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header} main {graph}")
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def onnx_runtime(model):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def message_of(port, value):
    if port.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, port.name)
    if port.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, port.name, onnx.SequenceProto.TENSOR)
    return numpy_helper.from_array(np.asarray(value), port.name)


def write_request(folder, model, feed, outputs=()):
    folder.mkdir(parents=True)
    inputs = [(port, feed[port.name]) for port in model.graph.input if port.name in feed]
    for role, pairs in (
        ("input", inputs),
        ("output", zip(model.graph.output, outputs, strict=False)),
    ):
        for i, (port, value) in enumerate(pairs):
            (folder / f"{role}_{i}.pb").write_bytes(message_of(port, value).SerializeToString())
    return folder


def write_case(folder, model, feeds):
    session = onnx_runtime(model)
    for i, feed in enumerate(feeds):
        write_request(folder / f"test_data_set_{i}", model, feed, session.run(None, feed))
    onnx.save(model, folder / "model.onnx")
    return folder


def write_cases(folder, builders):
    return [write_case(folder / build.__name__, *build()) for build in builders]


def verify_every_way(gearshift, cases, cache):
    """On both paths, on two streams, and from the compile cache."""
    verify_on_both_paths(gearshift, *cases, flags=("--cache", cache))
    verified_paths(gearshift, *cases, flags=("--streams", 2))
    for flags in ((), ("--gears-from-data",)):
        process = gearshift(
            "model", "verify", *cases, "--atol", 1e-4, "--cache", cache, "--json", *flags
        )
        assert process.stdout.count('"hit"') == len(cases)
        assert "warning" not in process.stderr


def inspected(gearshift, model, *flags):
    onnx.save(model, gearshift.folder / "inspected.onnx")
    return gearshift.json("model", "inspect", "inspected.onnx", *flags)


def operators_of(report, path="dynamic"):
    return report["graphs"][path]["entries"][0]["operators"]


def load_refusal(gearshift, model):
    onnx.save(model, gearshift.folder / "refused.onnx")
    return gearshift.refusal("model", "inspect", "refused.onnx")


def run_refusal(gearshift, model, feed):
    folder = gearshift.folder / f"request_{len(list(gearshift.folder.iterdir()))}"
    write_request(folder, model, feed)
    onnx.save(model, gearshift.folder / "refusing.onnx")
    return gearshift.refusal("model", "infer", "refusing.onnx", "--data", folder, "--output", "out")
