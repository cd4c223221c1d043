"""Builds a graph node by node, and saves it as a case with ONNX Runtime's outputs."""

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from small_models import write_tensors


class GraphWriter:
    """Each operator is a method: g.Add(x, 1.0). Numbers and arrays become weights."""

    def __init__(self, opset=17, seed=0, prefix=""):
        self.prefix = prefix
        self.bodies = 0
        self.opset = opset
        self.rng = np.random.default_rng(seed)
        self.graph = onnx.GraphProto(name="written")

    def input(self, name, shape, dtype=np.float32):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def random(self, *shape):
        return np.asarray(self.rng.standard_normal(shape), np.float32)

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        name = f"{self.prefix}weight_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def node(self, op, inputs, output_count, **attributes):
        first = f"{self.prefix}{op}_{len(self.graph.node)}"
        outputs = [first, *(f"{first}.{i}" for i in range(1, output_count))]
        names = [self.name_of(value) for value in inputs]
        self.graph.node.append(helper.make_node(op, names, outputs, **attributes))
        return outputs

    def __getattr__(self, op):
        return lambda *inputs, **attributes: self.node(op, inputs, 1, **attributes)[0]

    def nested(self):
        """A writer for a body of If or Loop, which may read this graph's values."""
        self.bodies += 1
        return GraphWriter(self.opset, self.rng, f"{self.prefix}body_{self.bodies}/")

    def as_body(self, outputs):
        for name, dtype in outputs:
            element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            self.graph.output.append(helper.make_tensor_value_info(name, element, None))
        return self.graph

    def save_model(self, path, outputs):
        self.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        opsets = [helper.make_opsetid("", self.opset)]
        domains = {node.domain for node in self.graph.node} - {""}
        opsets += [helper.make_opsetid(domain, 1) for domain in sorted(domains)]
        onnx.save(helper.make_model(self.graph, ir_version=10, opset_imports=opsets), path)
        return path

    def save_case(self, folder, outputs, feeds):
        folder.mkdir(parents=True)
        self.save_model(folder / "model.onnx", outputs)

        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_reuse = False  # Its reuse goes wrong when a size of 1 broadcasts.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        session = ort.InferenceSession(folder / "model.onnx", options)
        for number, feed in enumerate(feeds):
            files = {f"input_{i}.pb": feed[port.name] for i, port in enumerate(self.graph.input)}
            files |= {f"output_{i}.pb": y for i, y in enumerate(session.run(None, feed))}
            write_tensors(folder / f"test_data_set_{number}", files)
        return folder


def verified_paths(gearshift, *cases, flags=()):
    """Every case must pass. Returns the paths that their runs took."""
    result = gearshift.json("model", "verify", *cases, "--atol", 1e-4, *flags, status=None)
    failures = [case for case in result["cases"] if case["status"] != "passed"]
    assert not failures, "\n".join(f"{case['case']}: {case['reason']}" for case in failures)
    return {run["path"] for case in result["cases"] for run in case["data_sets"]}


def verify_on_both_paths(gearshift, *cases, flags=()):
    assert verified_paths(gearshift, *cases, flags=flags) == {"dynamic"}
    assert verified_paths(gearshift, *cases, flags=("--gears-from-data", *flags)) == {"gear"}
