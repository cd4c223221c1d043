"""model operators, and the page that is written from it."""

import pytest

from tools import write_operator_table


def listed(gearshift, *flags):
    operators = gearshift.json("model", "operators", *flags)["operators"]
    return {(each["registry"], each["domain"], each["op"]): each for each in operators}


def test_the_page_is_up_to_date(gearshift, build_folder):
    if not (build_folder / "lib/gearshift/opencl.so").is_file():
        pytest.skip("this build has no OpenCL")
    fresh = write_operator_table.fresh_page(gearshift.program)
    assert write_operator_table.PAGE.read_text() == fresh, "run tools.write_operator_table"


def test_every_built_in_operator_can_run_on_the_cpu(gearshift):
    operators = listed(gearshift)
    assert [key for key, op in operators.items() if op["needs_kernel"] and not op["backends"]] == []
    assert operators["opp", "", "Scatter"]["opsets"] == [{"first": 9, "last": 10}]
    assert not operators["opp", "", "Reshape"]["needs_kernel"]


def test_dropped_in_plugins_are_listed(gearshift, build_folder):
    flags = ("--plugin-path", build_folder / "examples")
    operators = listed(gearshift, *flags)

    assert {"cpu", "toy"} <= set(operators["opp", "", "Add"]["backends"])
    assert operators["opp_kernel", "", "Relu"]["backends"] == ["cpu"]
    assert operators["opp", "org.example", "SoftClip"]["opsets"] == [{"first": 1, "last": None}]
    rows = [line.split() for line in gearshift("model", "operators", *flags).stdout.splitlines()]
    assert ["SoftClip", "org.example", "1", "and", "later", "cpu", "opp"] in rows
