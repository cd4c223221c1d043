"""The table of kernel cases in tests/gpu, on each device and compiler that is at hand."""

import os
from collections import defaultdict
from pathlib import Path

import pytest

import gearshift as package
from tests.gpu.case import families
from tests.gpu.devices import require_device

OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
CASES = [
    pytest.param(case, id=f"{family}-{case.name}")
    for family, cases in families().items()
    for case in cases
    if not case.is_large or os.environ.get("GPU_LARGE")
]


def verified(case, folder, backend):
    try:
        result = package.run_step(
            "model.verify", cases=[folder], backend=backend, rtol=case.rtol, atol=case.atol
        )
    except package.Error as error:
        result = error.result
    return result["cases"][0]


@pytest.mark.parametrize("case", CASES)
def test_on_opencl(case, tmp_path):
    require_device("opencl")
    case.check(verified(case, case.write(tmp_path), "opencl"))


@pytest.mark.parametrize("family", families())
def test_on_cuda(family, tmp_path):
    require_device("cuda")
    for case in families()[family]:
        case.check(verified(case, case.write(tmp_path), "cuda"))


@pytest.mark.parametrize("family", families())
def test_under_oclgrind(family, gearshift, build_folder, tmp_path, monkeypatch):
    """It finds the races and stray accesses that PoCL's serial work-groups hide."""
    if not OCLGRIND.is_file():
        pytest.skip("Oclgrind is not installed")
    if not (build_folder / "lib/gearshift/opencl.so").is_file():
        pytest.skip("this build has no OpenCL")
    findings = tmp_path / "findings.log"
    monkeypatch.setenv("OCL_ICD_VENDORS", str(OCLGRIND))
    monkeypatch.setenv("OCLGRIND_DATA_RACES", "1")
    monkeypatch.setenv("OCLGRIND_MAX_ERRORS", "3")
    monkeypatch.setenv("OCLGRIND_LOG", str(findings))
    monkeypatch.setenv("OCLGRIND_GLOBAL_MEM_SIZE", str(2**30))
    # It cannot run what the inlining of a function that returns a struct leaves behind.
    monkeypatch.setenv("OCLGRIND_BUILD_OPTIONS", "-Dalways_inline=noinline")
    by_tolerance = defaultdict(list)
    for case in families()[family]:
        if not case.is_large:
            by_tolerance[case.rtol, case.atol].append(case)
    for (rtol, atol), cases in by_tolerance.items():
        folders = [case.write(tmp_path) for case in cases]
        flags = ("--backend", "opencl", "--rtol", rtol, "--atol", atol)
        results = gearshift.json("model", "verify", *folders, *flags, status=None)["cases"]
        assert not findings.read_text(), findings.read_text()[:6000]
        for case, result in zip(cases, results, strict=True):
            case.check(result)


@pytest.mark.parametrize("backend", ["sm80", "sm90"])
@pytest.mark.parametrize("case", CASES)
def test_nvrtc_compiles_without_spills(case, backend, build_folder):
    """These backends build each program that a GPU of their kind would get, and run none."""
    folder = build_folder / "tests/nvrtc"
    if not folder.is_dir():
        pytest.skip("Gearshift was built without the CUDA toolkit")
    model, feeds = case.make()
    session = package.Session(model.SerializeToString(), backend=backend, plugin_path=folder)
    for feed in feeds[: 1 if case.fails else None]:
        session.run(None, feed)
