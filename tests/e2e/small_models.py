"""Writes small models, requests and cases for tests of the model steps."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def write_model(path, op, inputs, dtype=np.float32, domain=""):
    """One node from `inputs` (name: shape) to `y`, which has the first input's shape."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ports = [helper.make_tensor_value_info(name, element, shape) for name, shape in inputs.items()]
    result = helper.make_tensor_value_info("y", element, next(iter(inputs.values())))
    node = helper.make_node(op, list(inputs), ["y"], "only_node", domain=domain)
    graph = helper.make_graph([node], "small", ports, [result])
    opsets = [helper.make_opsetid(name, 1 if name else 17) for name in sorted({"", domain})]
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=opsets), path)
    return path


def write_tensors(folder, files):
    """`files` maps a name that ends in .npy or .pb to an array."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in files.items():
        if name.endswith(".pb"):
            onnx.save_tensor(numpy_helper.from_array(array), folder / name)
        else:
            np.save(folder / name, array)
    return folder


def write_case(folder, data_sets, op="Neg", shape=("n",), domain=""):
    """A case whose data sets are pairs of an input and the expected output."""
    write_model(folder / "model.onnx", op, {"x": shape}, domain=domain)
    for number, (x, y) in enumerate(data_sets):
        files = {"input_0.pb": np.array(x, np.float32), "output_0.pb": np.array(y, np.float32)}
        write_tensors(folder / f"test_data_set_{number}", files)
    return folder
