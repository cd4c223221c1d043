"""Bodies within bodies. Time that doubled with each level would keep these from ever ending."""

import numpy as np
import onnx
from onnx import helper
from text_models import floats, ints, verify_every_way, write_case, write_request

HALF = onnx.TensorProto.FLOAT16


def field(number, payload):
    """Protobuf's own library refuses messages that nest deeper than 100, which is 33 graphs."""
    length, size = b"", len(payload)
    while size >= 128:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def graph(nodes, inputs, outputs):
    ports = helper.make_graph([], "g", inputs, outputs).SerializeToString()
    return b"".join(field(1, node) for node in nodes) + ports


def node(op, inputs, outputs, **bodies):
    attributes = (
        onnx.AttributeProto(name=name, type=onnx.AttributeProto.GRAPH).SerializeToString()
        + field(6, body)
        for name, body in bodies.items()
    )
    plain = helper.make_node(op, inputs, outputs).SerializeToString()
    return plain + b"".join(field(5, attribute) for attribute in attributes)


def port(name, element=HALF, shape=("n",)):
    return helper.make_tensor_value_info(name, element, shape)


def model_bytes(nodes, *inputs):
    header = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 18)])
    return header.SerializeToString() + field(7, graph(nodes, inputs, [port("y0")]))


def nested_ifs(depth):
    """Each level negates x, until `stop` is the level. Halves bring a second round of passes."""
    nodes = [node("Identity", [f"x{depth}"], [f"y{depth}"])]
    for i in reversed(range(depth)):
        level = helper.make_node("Constant", [], [f"level{i}"], value_int=i).SerializeToString()
        stop = graph([node("Identity", [f"x{i}"], [f"z{i}"])], [], [port(f"z{i}")])
        deeper = graph(nodes, [], [port(f"y{i + 1}")])
        nodes = [
            level,
            node("Equal", ["stop", f"level{i}"], [f"here{i}"]),
            node("Neg", [f"x{i}"], [f"x{i + 1}"]),
            node("If", [f"here{i}"], [f"y{i}"], then_branch=stop, else_branch=deeper),
        ]
    return model_bytes(nodes, port("x0"), port("stop", onnx.TensorProto.INT64, ()))


def nested_loops(depth):
    """The innermost doubles the length of what all of them carry."""
    nodes = [
        helper.make_node("Concat", [f"x{depth}"] * 2, [f"y{depth}"], axis=0).SerializeToString()
    ]
    for i in reversed(range(depth)):
        count, go = (
            port(f"i{i}", onnx.TensorProto.INT64, ()),
            port(f"go{i}", onnx.TensorProto.BOOL, ()),
        )
        body = graph(nodes, [count, go, port(f"x{i + 1}")], [go, port(f"y{i + 1}")])
        nodes = [node("Loop", ["count", "", f"x{i}"], [f"y{i}"], body=body)]
    return model_bytes(nodes, port("x0"), port("count", onnx.TensorProto.INT64, ()))


def test_thirty_deep_agrees_with_onnx_runtime(gearshift, tmp_path):
    x = floats(3).astype(np.float16)
    ifs, loops = (onnx.load_from_string(nest(30)) for nest in (nested_ifs, nested_loops))
    cases = [
        write_case(tmp_path / "ifs", ifs, [{"x0": x, "stop": ints(i)} for i in (0, 7, 29, 30)]),
        write_case(tmp_path / "loops", loops, [{"x0": x, "count": ints(1)}]),
    ]
    verify_every_way(gearshift, cases, tmp_path / "cache")


def test_the_limit_is_a_hundred(gearshift, tmp_path):
    x = floats(3).astype(np.float16)
    ports = onnx.load_from_string(nested_ifs(1))
    case = tmp_path / "case"
    write_request(case / "test_data_set_0", ports, {"x0": x, "stop": ints(99)}, [-x])
    (case / "model.onnx").write_bytes(nested_ifs(100))
    verify_every_way(gearshift, [case], tmp_path / "cache")
    (case / "model.onnx").write_bytes(nested_ifs(101))
    assert "nested more than 100 deep" in gearshift.refusal("model", "inspect", case / "model.onnx")
