"""Whole generated models, whose expected outputs come from ONNX Runtime."""

import shutil
import subprocess
import sys

import pytest

WORKLOADS = ("encoder", "encoder-tiny", "moe", "moe-tiny", "chain")


@pytest.fixture(
    scope="module",
    params=[(name, seed) for name in WORKLOADS for seed in range(5)],
    ids=lambda param: f"{param[0]}-{param[1]}",
)
def workload(request, root, tmp_path_factory):
    generator = root.parent / "shared/tools/make_workloads.py"
    if not generator.is_file():
        pytest.skip(f"there is no workload generator at {generator}")
    name, seed = request.param
    folder = tmp_path_factory.mktemp(name)
    subprocess.run(
        [sys.executable, generator, folder, f"--seed={seed}", f"--only={name}"], check=True
    )
    yield folder / name
    shutil.rmtree(folder)  # An encoder takes 90 MB, and a mixture of experts 300 MB.


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("path", "options"),
    [
        pytest.param("gear", ["--gears-from-data"], id="gears"),
        pytest.param("dynamic", ["--gear", "batch=7,sequence=3"], id="fallback"),
    ],
)
def test_workload(gearshift, workload, path, options, threads):
    tolerance = ["--rtol", "1e-3", "--atol", "1e-4"]
    result = gearshift.json("model", "verify", workload, *tolerance, *options, "--threads", threads)
    assert result["passed"] == 1, result["cases"][0]["reason"]
    assert {data_set["path"] for data_set in result["cases"][0]["data_sets"]} == {path}
