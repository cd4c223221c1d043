"""The small models of make_onnx_cases.py, which ONNX Runtime runs."""

import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def cases(root, tmp_path_factory):
    generator = root.parent / "shared/tools/make_onnx_cases.py"
    if not generator.is_file():
        pytest.skip(f"{generator} is absent")
    folder = tmp_path_factory.mktemp("generated")
    subprocess.run([sys.executable, generator, folder], check=True, capture_output=True)
    return sorted(folder.iterdir())


@pytest.mark.parametrize("flags", [(), ("--gears-from-data",)], ids=["fallback", "gears"])
def test_all_pass(gearshift, cases, flags):
    result = gearshift.json("model", "verify", *cases, "--atol", 1e-5, *flags, status=None)
    assert [case["reason"] for case in result["cases"] if case["status"] != "passed"] == []
    assert result["passed"] >= 21
