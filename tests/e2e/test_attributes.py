"""Each built-in operator takes the attributes of its schema, and refuses all others by name."""

import re
from collections import defaultdict

import numpy as np
import onnx
import pytest
from graph_writer import GraphWriter
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

REFUSED = re.compile(
    r"^  (?:([a-z.]+)\.)?(\w+): the attribute (\S+) is not supported(.*) \(at ", re.M
)
READ_AT_IMPORT = {"Constant", "If", "Loop", "Scan", "SequenceMap"}

# Values for the attributes that have neither a default nor a use for just any value.
VALUES = {
    "direction": "LEFT",
    "activation_alpha": [1.0],
    "activation_beta": [1.0],
    "equation": "i",
    "approximate": "none",
    "activation": "none",
    "pads": [0, 0],
    "perm": [0],
    "scales": [1.0],
    "type": onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None),
}


def schema_attributes():
    """Of each standard operator: those of every opset, each from the last that has it."""
    found = defaultdict(dict)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        if not schema.domain:
            found[schema.name] |= {name: (schema, a) for name, a in schema.attributes.items()}
    return found


def built_in(gearshift):
    operators = gearshift.json("model", "operators")["operators"]
    return {(op["domain"], op["op"]): op["opsets"][-1] for op in operators}


def refusals(gearshift, path, nodes, opset):
    """Loads one model with all these nodes. Gives each refused attribute with the advice."""
    g = GraphWriter(opset)
    x = g.input("x", [2, 2])
    outputs = []
    for domain, op, attributes in nodes:
        outputs += g.node(op, [x], 1, domain=domain, **attributes)
    message = gearshift.refusal("model", "inspect", g.save_model(path, outputs))
    return {(domain, op, name): advice for domain, op, name, advice in REFUSED.findall(message)}


def in_last_opsets(gearshift, tmp_path, nodes):
    by_opset = defaultdict(list)
    operators = built_in(gearshift)
    for node in nodes:
        by_opset[operators[node[:2]]["last"] or 17].append(node)
    refused = {}
    for opset, some in by_opset.items():
        refused |= refusals(gearshift, tmp_path / "m.onnx", some, opset)
    return refused


@pytest.fixture
def taken(gearshift, tmp_path):
    """The attributes that each operator says it has, when it refuses one."""
    keys = [key for key in built_in(gearshift) if key[1] not in READ_AT_IMPORT]
    refused = in_last_opsets(gearshift, tmp_path, [(*key, {"a_novelty": 1}) for key in keys])
    assert [key for key in keys if (*key, "a_novelty") not in refused] == []
    listed = {key: refused[*key, "a_novelty"].removeprefix("; the operator has ") for key in keys}
    return {key: set(names.split(", ")) - {"none"} for key, names in listed.items()}


def test_standard_operators_have_exactly_the_attributes_of_their_schemas(taken):
    schemas = schema_attributes()
    expected = {op: set(schemas[op]) - {"consumed_inputs"} for domain, op in taken if not domain}
    expected["SimplifiedLayerNormalization"] = expected["RMSNormalization"]
    expected["SpaceToDepth"].add("mode")  # Of opset 28.
    expected["SwiGLU"] = {"alpha"}  # Of opset 28.
    expected["Attention"] |= {"gearshift.length_first", "left_window_size", "right_window_size"}
    for op in (
        "SequenceInsert",
        "SequenceAt",
        "SequenceErase",
        "SequenceLength",
        "ConcatFromSequence",
        "OptionalGetElement",
    ):
        expected[op] |= {"gearshift.item_type", "gearshift.result_shape"}
    assert len(expected) > 150
    assert {op: names for (domain, op), names in taken.items() if not domain} == expected


def test_operators_of_onnx_runtime_have_no_attribute_that_it_lacks(taken):
    schemas = {(s.domain, s.name): set(s.attributes) for s in get_all_operator_schema()}
    set_by_lowering = {"gearshift.length_first", "fits_bfloat16", "ties_to_lower_index"}
    set_by_lowering |= {"score", "groups", "kept_groups", "scale"}
    extra = {key: taken[key] - schemas[key] for key in taken if key[0] == "com.microsoft"}
    assert ("com.microsoft", "MoE") in extra
    assert {key: names for key, names in extra.items() if names - set_by_lowering} == {}


def any_value(op, name, attribute):
    if name == "activations":
        return ["Tanh"] * {"RNN": 1, "GRU": 2, "LSTM": 3}[op]
    if attribute.default_value.name:
        return onnx.helper.get_attribute_value(attribute.default_value)
    kinds = onnx.defs.OpSchema.AttrType
    tensor = onnx.numpy_helper.from_array(np.ones(1, np.float32))
    by_kind = {kinds.INT: 1, kinds.INTS: [1], kinds.FLOAT: 1.0, kinds.TENSOR: tensor}
    return VALUES[name] if name in VALUES else by_kind[attribute.type]


def test_every_attribute_of_every_opset_is_accepted(gearshift, tmp_path):
    """The novelty comes last, so that it is refused only if all before it have passed."""
    schemas = schema_attributes()
    by_opset = defaultdict(list)
    for (domain, op), opsets in built_in(gearshift).items():
        if domain or op in READ_AT_IMPORT:
            continue
        for name, (schema, attribute) in schemas[op].items():
            opset = min(max(schema.since_version, opsets["first"]), opsets["last"])
            novelty = f"zz_after_{name}"  # Attributes are saved in the order of their names.
            by_opset[opset].append(("", op, {name: any_value(op, name, attribute), novelty: 1}))

    for opset, nodes in by_opset.items():
        refused = refusals(gearshift, tmp_path / "m.onnx", nodes, opset)
        assert set(refused) == {("", op, max(given)) for _, op, given in nodes}


def test_a_slip_is_refused_with_the_nearest_name(gearshift, tmp_path):
    slips = {
        ("", "Softmax", "axes"): "axis",
        ("", "Concat", "axs"): "axis",  # A required one.
        ("", "MaxPool", "kernel_shap"): "kernel_shape",
        ("", "Gemm", "transb"): "transB",
        ("", "LinearAttention", "kv_num_head"): "kv_num_heads",
        ("com.microsoft", "MoE", "normalise_routing_weights"): "normalize_routing_weights",
        ("gearshift", "Linear", "activaton"): "activation",
    }
    nodes = [(domain, op, {slip: 1}) for domain, op, slip in slips]
    advice = {key: f"; did you mean '{meant}'?" for key, meant in slips.items()}
    assert in_last_opsets(gearshift, tmp_path, nodes) == advice


def test_the_operators_that_the_import_reads_have_their_schemas_attributes(gearshift, tmp_path):
    schemas = schema_attributes()
    for op in READ_AT_IMPORT:
        g = GraphWriter()
        outputs = g.node(op, [], 1, **dict.fromkeys(schemas[op], 1), zz_novelty=1)
        message = gearshift.refusal("model", "inspect", g.save_model(tmp_path / "m.onnx", outputs))
        _, listed = message.split("the attribute zz_novelty is not supported; the operator has ")
        assert set(listed.strip().split(", ")) == set(schemas[op])


@pytest.mark.parametrize("op", ["MatMul", "Gemm", "Gather", "DequantizeLinear", "Transpose"])
def test_a_node_that_lowering_replaces_is_checked_too(gearshift, tmp_path, op):
    g = GraphWriter(21)

    def node(kind, *inputs):
        return g.node(kind, inputs, 1, **({"a_novelty": 1} if kind == op else {}))[0]

    x = g.input("x", [2, 4])
    weight = node("DequantizeLinear", np.ones([4, 4], np.int8), 0.5)
    outputs = [
        node("MatMul", x, node("Transpose", weight)),
        node("Gemm", x, weight),
        node("Gather", weight, g.input("ids", [2], np.int64)),
    ]
    message = gearshift.refusal("model", "inspect", g.save_model(tmp_path / "m.onnx", outputs))
    assert f"\n  {op}: the attribute a_novelty is not supported" in message


def test_a_dequantiser_of_four_bits_is_checked_too(gearshift, tmp_path):
    g = GraphWriter(21)
    g.graph.initializer.append(onnx.helper.make_tensor("w", onnx.TensorProto.INT4, [2], [1, 2]))
    y = g.DequantizeLinear("w", 0.5, bits=4)
    message = gearshift.refusal("model", "inspect", g.save_model(tmp_path / "m.onnx", [y]))
    assert "(DequantizeLinear): the attribute bits is not supported" in message


def test_names_that_onnx_leaves_to_tools_are_passed_over(gearshift, tmp_path):
    g = GraphWriter()
    y = g.Softmax(g.input("x", [2, 2]), __note="from a tool")
    gearshift("model", "inspect", g.save_model(tmp_path / "m.onnx", [y]))
