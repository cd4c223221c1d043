"""What pip installs works in a new virtual environment, outside the checkout.

    pytest tests/e2e/test_python_install.py --install dist/NAME.whl --install git+file://$PWD

pip adds onnx, onnxruntime and torch, unless `--peers SITE_PACKAGES` lends them from elsewhere.
"""

import shutil
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import pytest
from conftest import Command

PEERS = ("onnx", "onnxruntime", "torch")
SCRIPT = """
import sys, numpy as np
assert gearshift.__file__.startswith(sys.prefix)
model = onnx.load("configs/tiny-moe/model.onnx")
content, names = model.SerializeToString(), [port.name for port in model.graph.input]
feed = {name: np.load(f"configs/tiny-moe/test_data_set_0/{name}.npy") for name in names}
ours = gearshift.InferenceSession(content).run(None, {n: torch.tensor(feed[n]) for n in names})
theirs = onnxruntime.InferenceSession(content).run(None, feed)
np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)

counts = gearshift.rebalance_experts(torch.tensor([[9, 1, 1]]).bfloat16(), 4, 1, 1, 2)[2]
assert counts.dtype == torch.int64 and counts.sum() == 4
"""


def pytest_generate_tests(metafunc):
    absent = pytest.param(None, marks=pytest.mark.skip(reason="--install names nothing"))
    sources = metafunc.config.getoption("--install")
    metafunc.parametrize("installed", sources or [absent], indirect=True, scope="module")


@pytest.fixture(scope="module")
def installed(request, tmp_path_factory, root):
    """The environment's commands, by name."""
    folder = tmp_path_factory.mktemp("installed")
    shutil.copytree(root / "configs", folder / "configs")
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    peers = request.config.getoption("--peers")
    if peers:
        (site_packages,) = folder.glob("venv/lib/*/site-packages")
        (site_packages / "peers.pth").write_text(str(peers.resolve()))
    source = Path(request.param).resolve() if Path(request.param).exists() else request.param
    commands = {n: Command(folder / "venv/bin" / n, folder) for n in ("pip", "python", "gearshift")}
    commands["pip"]("install", source, *(() if peers else PEERS), timeout=7200)
    return commands


def test_a_model_runs_in_any_import_order(installed):
    for order in permutations(("gearshift", *PEERS)):
        installed["python"]("-I", "-c", f"import {', '.join(order)}{SCRIPT}")


def test_the_quick_start_runs_from_the_command(installed):
    assert installed["gearshift"].json("plugins", "list")["refused"] == []
    steps = installed["gearshift"].json("run", "configs/quickstart.yaml")["steps"]
    assert steps["ranks"]["passed"] == 1


def test_the_quick_start_runs_beside_the_peers(installed):
    run = "print(gearshift.run_pipeline('configs/quickstart.yaml')['steps']['ranks']['passed'])"
    for order in ((*PEERS, "gearshift"), ("gearshift", *PEERS)):
        assert installed["python"]("-I", "-c", f"import {', '.join(order)}; {run}").stdout == "1\n"
