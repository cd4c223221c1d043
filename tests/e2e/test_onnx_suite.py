"""ONNX's own test cases: each passes or is refused as unsupported, but for known disagreements."""

from pathlib import Path

import onnx
import pytest

DEBIAN = Path("/usr/share/libonnx-testdata/data")
PACKAGE = Path(onnx.__file__).parent / "backend/test/data"

# Each suite's folder, and how many of its cases pass.
SUITES = {
    "debian-node": (DEBIAN / "node", 888),
    "onnx-node": (PACKAGE / "node", 1683),
    "onnx-pytorch-converted": (PACKAGE / "pytorch-converted", 78),
    "onnx-pytorch-operator": (PACKAGE / "pytorch-operator", 33),
    "onnx-simple": (PACKAGE / "simple", 15),
}

# These put the last output short of the last input. torch and ONNX Runtime align the corners.
KNOWN_DISAGREEMENTS = {
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
}
# These store NumPy's rounding error, 1.9e-7, where the transform is exactly 0.
ROUNDED_ZEROS = {"test_dft_inverse", "test_dft_inverse_opset19"}


@pytest.mark.parametrize(("folder", "floor"), SUITES.values(), ids=SUITES)
def test_every_case_passes_or_is_refused(gearshift, folder, floor):
    if not folder.is_dir():
        pytest.skip(f"{folder} is not installed")
    cases = sorted(folder.iterdir())

    result = gearshift.json("model", "verify", *cases, status=None)

    failures = {
        Path(case["case"]).name: case["reason"]
        for case in result["cases"]
        if case["status"] == "failed"
    }
    for name in ROUNDED_ZEROS & failures.keys():
        gearshift("model", "verify", folder / name, "--atol", 2e-7)
    known = KNOWN_DISAGREEMENTS & {case.name for case in cases}
    assert failures.keys() - ROUNDED_ZEROS == known, failures
    assert result["passed"] + result["unsupported"] + len(failures) == len(cases)
    assert result["passed"] >= floor
