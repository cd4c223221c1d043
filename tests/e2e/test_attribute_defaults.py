"""An attribute that is given with its default value is never refused, and changes nothing."""

from collections import defaultdict

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema
from test_attributes import READ_AT_IMPORT, built_in, refusals
from test_onnx_suite import PACKAGE

# Values that let the definitions of ONNX Runtime's operators get as far as the rest.
REQUIRED = {"bits": 4, "block_size": 32, "K": 32, "N": 32}


def spell_out(graph, opset):
    """Gives each node all the defaults of its schema, and returns their names."""
    added = set()
    for node in graph.node:
        for attribute in node.attribute:
            added |= spell_out(attribute.g, opset)
        if node.domain:
            continue
        given = {attribute.name for attribute in node.attribute}
        for name, attribute in onnx.defs.get_schema(node.op_type, opset).attributes.items():
            if attribute.default_value.name and name not in given:
                node.attribute.append(attribute.default_value)
                added.add((node.op_type, name))
    return added


def test_onnxs_cases_pass_with_all_defaults_spelt_out(gearshift, tmp_path):
    originals, copies, covered = [], [], defaultdict(int)
    for case in sorted((PACKAGE / "node").iterdir()):
        model = onnx.load(case / "model.onnx")
        opset = next((each.version for each in model.opset_import if not each.domain), 0)
        added = spell_out(model.graph, opset) if "_expanded" not in case.name else set()
        if all(covered[key] >= 3 for key in added):
            continue
        for key in added:
            covered[key] += 1
        originals.append(case)
        copies.append(tmp_path / case.name)
        copies[-1].mkdir()
        onnx.save(model, copies[-1] / "model.onnx")
        (copies[-1] / "test_data_set_0").symlink_to(case / "test_data_set_0")
    before, after = (
        gearshift.json("model", "verify", *cases, status=None)["cases"]
        for cases in (originals, copies)
    )
    assert sum(case["status"] == "passed" for case in before) > 200
    pairs = zip(before, after, strict=True)
    assert [new["reason"] for old, new in pairs if old["status"] != new["status"]] == []


def attributes_of(schema):
    """The defaults, and some value for each integer that is required."""
    values = {}
    for name, attribute in schema.attributes.items():
        default = onnx.AttributeProto.FromString(attribute._default_value)
        if default.name:
            values[name] = onnx.helper.get_attribute_value(default)
        elif attribute.required and attribute.type.name == "INT":
            values[name] = REQUIRED.get(name, 1)
    misspelt = b"foward"  # The direction of GRU in opset 1, which no runtime takes.
    return {name: value for name, value in values.items() if value not in ([], misspelt)}


def test_every_version_of_every_operator_reads_its_defaults(gearshift, tmp_path):
    """A definition reads all that it knows before the novelty, which comes last, is refused."""
    operators = built_in(gearshift)
    by_opset = defaultdict(list)
    for schema in get_all_operator_schema():
        opsets = operators.get((schema.domain, schema.name))
        if opsets is None or schema.name in READ_AT_IMPORT:
            continue
        opset = 17 if schema.domain else schema.since_version
        if schema.domain or opsets["first"] <= opset <= opsets["last"]:
            given = attributes_of(schema) | {"zz_novelty": 1}
            by_opset[opset].append((schema.domain, schema.name, given))
    assert sum(map(len, by_opset.values())) > 450
    for opset, nodes in by_opset.items():
        refused = refusals(gearshift, tmp_path / "m.onnx", nodes, opset)
        assert set(refused) == {(domain, op, "zz_novelty") for domain, op, _ in nodes}
