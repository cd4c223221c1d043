"""Builds plugins of one operator each, from kernel_plugin.c, and cases that use them."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from small_plugins import compile_plugin

SOURCE = Path(__file__).with_name("kernel_plugin.c")
X = np.array([[-1, 2, -3]], np.float32)


def build_kernel(path, op="org.small.Shift", shift=0, fault="", defines=True, **more):
    """Its kernel adds `shift`. Unless it `defines` the operator, it has no shape function."""
    feature = more.get("feature", f"operators.{path.stem}")
    offer = {"name": feature, "version": "1.0", "interface": "gearshift.operators/1"}
    manifest = {"name": path.stem, "version": "1.0.0", "abi": 1, "features": [offer]}
    domain, _, name = op.rpartition(".")
    macros = {
        "MANIFEST": json.dumps(manifest),
        "FEATURE": feature,
        "OP_DOMAIN": domain,
        "OP": name,
        "SHIFT": shift,
        "DEFINES": int(defines),
        "TYPE": more.get("type", onnx.TensorProto.FLOAT),
        "FAULT": fault,
    }
    return compile_plugin(SOURCE, macros, path)


def node(op, inputs, output, **attributes):
    domain, _, name = op.rpartition(".")
    return helper.make_node(name, inputs, [output], f"to {output}", domain=domain, **attributes)


def save_case(folder, nodes, expected=X):
    """The nodes lead from x to y, and may read the unit matrix w."""
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", 3]) for name in "xy")
    unit = numpy_helper.from_array(np.eye(3, dtype=np.float32), "w")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("org.small", 1)]
    (folder / "test_data_set_0").mkdir(parents=True)
    graph = helper.make_graph(nodes, "case", [x], [y], [unit])
    onnx.save(helper.make_model(graph, opset_imports=opsets), folder / "model.onnx")
    np.save(folder / "test_data_set_0/x.npy", X)
    np.save(folder / "test_data_set_0/output_0.npy", expected)
    return folder


def infer(case, *flags):
    data = ("--data", case / "test_data_set_0", "--output", "out")
    return ["model", "infer", case / "model.onnx", *data, *flags]
