"""model verify: what passes, what fails, and how each is reported."""

import math

import pytest
from small_models import write_case

RIGHT = ([1, 2], [-1, -2])


def counts(result):
    return result["passed"], result["failed"], result["unsupported"]


def paths(case):
    return [data_set["path"] for data_set in case["data_sets"]]


def test_each_case_is_judged_alone(gearshift, tmp_path):
    cases = [
        write_case(tmp_path / "wrong", [([1, 2], [-1, -2.5]), RIGHT]),
        write_case(tmp_path / "damaged", [RIGHT]),
        write_case(tmp_path / "foreign", [RIGHT], op="Juggle", domain="org.example"),
        tmp_path / "absent",
        write_case(tmp_path / "right", [RIGHT, ([math.nan, math.inf], [math.nan, -math.inf])]),
    ]
    (tmp_path / "damaged/model.onnx").write_bytes(b"\x3a\x7f cut short")
    result = gearshift.json("model", "verify", *cases, status=1)
    assert counts(result) == (1, 3, 1)

    wrong, damaged, foreign, absent, right = result["cases"]
    assert (wrong["status"], foreign["status"], right["status"]) == (
        "failed",
        "unsupported",
        "passed",
    )
    assert "test_data_set_0: output 'y': 1 of 2 elements differ" in wrong["reason"]
    assert [(s["passed"], s["worst_error"]) for s in wrong["data_sets"]] == [
        (False, 0.5),
        (True, 0),
    ]
    assert "damaged/model.onnx" in damaged["reason"]
    assert "Juggle" in foreign["reason"]
    assert "absent" in absent["reason"]
    assert (
        "1 passed, 3 failed, 1 unsupported" in gearshift("model", "verify", *cases, status=1).stdout
    )


def test_an_unsupported_case_is_not_a_failure(gearshift, tmp_path):
    case = write_case(tmp_path / "foreign", [RIGHT], op="Juggle", domain="org.example")
    passing = write_case(tmp_path / "passing", [RIGHT])
    assert counts(gearshift.json("model", "verify", case, passing)) == (1, 0, 1)


def test_verifying_nothing_is_a_failure(gearshift, tmp_path):
    case = write_case(tmp_path / "foreign", [RIGHT], op="Juggle", domain="org.example")
    assert counts(gearshift.json("model", "verify", case, status=1)) == (0, 0, 1)


@pytest.mark.parametrize(
    ("x", "y", "options", "status"),
    [
        ([1000], [-1000.9], [], 0),
        ([1000], [-1001.1], [], 1),
        ([1000], [-1001.1], ["--rtol", "0.01"], 0),
        ([9e-8], [0], [], 0),
        ([2e-7], [0], [], 1),
        ([2e-7], [0], ["--atol", "1e-6"], 0),
        ([1], [math.nan], ["--atol", "1e30"], 1),
        ([1], [[-1]], [], 1),
    ],
)
def test_tolerances(gearshift, tmp_path, x, y, options, status):
    case = write_case(tmp_path / "case", [(x, y)])
    assert gearshift.json("model", "verify", case, *options, status=status)["failed"] == status


def test_nothing_to_compare_is_not_a_pass(gearshift, tmp_path):
    no_sets = write_case(tmp_path / "no-sets", [])
    no_output = write_case(tmp_path / "no-output", [RIGHT])
    (no_output / "test_data_set_0/output_0.pb").unlink()
    result = gearshift.json("model", "verify", no_sets, no_output, status=1)
    assert counts(result) == (0, 2, 0)
    assert "nothing to compare" in result["cases"][0]["reason"]
    assert "no file for output 'y'" in result["cases"][1]["reason"]


def test_naming_no_case_at_all_is_bad_usage(gearshift, tmp_path):
    case = write_case(tmp_path / "case", [RIGHT])
    assert "is not a case" in gearshift.refusal("model", "verify", case / "model.onnx")
    assert "is not a case" in gearshift.refusal("model", "verify", "nowhere")


def test_data_sets_run_in_numerical_order(gearshift, tmp_path):
    case = write_case(tmp_path / "case", [([1] * size, [-1] * size) for size in range(12)])
    data_sets = gearshift.json("model", "verify", f"{case}/")["cases"][0]["data_sets"]
    assert [data_set["shapes"] for data_set in data_sets] == [[[size]] for size in range(12)]


def test_gears_from_data(gearshift, tmp_path):
    varying = write_case(tmp_path / "varying", [RIGHT, ([3], [-3]), RIGHT, ([], [])])
    fixed = write_case(tmp_path / "fixed", [RIGHT], shape=[2])
    result = gearshift.json("model", "verify", varying, fixed, "--gears-from-data")
    assert counts(result) == (2, 0, 0)
    assert list(map(paths, result["cases"])) == [["gear"] * 4, ["gear"]]

    both = ["--gears-from-data", "--gear", "n=1"]
    assert "other gears" in gearshift.refusal("model", "verify", varying, *both)
