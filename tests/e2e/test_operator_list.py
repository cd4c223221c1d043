"""model operators, and the page that is written from it."""

from graph_writer import GraphWriter

from tools import write_operator_table


def listed(gearshift, *flags):
    operators = gearshift.json("model", "operators", *flags)["operators"]
    return {(each["registry"], each["domain"], each["op"]): each for each in operators}


def test_the_page_is_up_to_date(gearshift):
    fresh = write_operator_table.fresh_page(gearshift.program)
    assert write_operator_table.PAGE.read_text() == fresh, "run tools.write_operator_table"


def test_every_built_in_operator_can_run_on_the_cpu(gearshift):
    operators = listed(gearshift)
    assert [key for key, op in operators.items() if op["needs_kernel"] and not op["backends"]] == []
    assert operators["opp", "", "Scatter"]["opsets"] == [{"first": 9, "last": 10}]
    assert not operators["opp", "", "Reshape"]["needs_kernel"]


def test_no_operator_of_onnx_runtime_ignores_a_new_attribute(gearshift, tmp_path):
    g = GraphWriter()
    x = g.input("x", [2, 2])
    needed = {"num_heads": 1, "kv_num_heads": 1, "q_num_heads": 1}
    names = [op for _, domain, op in listed(gearshift) if domain == "com.microsoft"]
    outputs = []
    for op in names:
        sizes = {"K": 1, "N": 1, "block_size": 16} if op == "MatMulNBits" else {}
        attributes = {"a_novelty": 1} | sizes | (needed if "Attention" in op else {})
        outputs += g.node(
            op, [x] * (4 if op == "RotaryEmbedding" else 3), 1, domain="com.microsoft", **attributes
        )
    message = gearshift.refusal("model", "inspect", g.save_model(tmp_path / "m.onnx", outputs))
    assert "MoE" in names
    assert [op for op in names if f".{op}: the attribute a_novelty is not" not in message] == []


def test_dropped_in_plugins_are_listed(gearshift, build_folder):
    flags = ("--plugin-path", build_folder / "examples")
    operators = listed(gearshift, *flags)

    assert operators["opp", "", "Add"]["backends"] == ["cpu", "toy"]
    assert operators["opp_kernel", "", "Relu"]["backends"] == ["cpu"]
    assert operators["opp", "org.example", "SoftClip"]["opsets"] == [{"first": 1, "last": None}]
    rows = [line.split() for line in gearshift("model", "operators", *flags).stdout.splitlines()]
    assert ["SoftClip", "org.example", "1", "and", "later", "cpu", "opp"] in rows
