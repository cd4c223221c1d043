"""What pip installs works in a new virtual environment, outside the checkout.

    pytest tests/e2e/test_python_install.py --install dist/NAME.whl --install git+file://$PWD

`./dev test` gives it the wheel of its own build. With `--peers SITE_PACKAGES`, which holds onnx,
onnxruntime and torch, it is also tested beside those.
"""

import json
import shutil
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import onnxruntime as ort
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
GENERATE = """
import gearshift, sys
assert gearshift.__file__.startswith(sys.prefix)
print(gearshift.LLM("configs/tiny-chat").generate(["A gear"], max_tokens=12)[0].text, end="")
"""
REPLACE = """
import gearshift, importlib.metadata, importlib.util, json
assert importlib.util.find_spec("onnxruntime") is None
gearshift.replace_onnxruntime()
import onnxruntime
from onnxruntime.transformers.io_binding_helper import TypeHelper
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
session = onnxruntime.InferenceSession("configs/tiny-moe/model.onnx")
outputs = session.run(None, {"input_ids": [[5, 3]], "attention_mask": [[1, 1]]})
print(json.dumps(outputs[0].tolist()))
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
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    commands = {
        name: Command(folder / "venv/bin" / name, folder) for name in ("python", "gearshift")
    }
    source = Path(request.param).resolve() if Path(request.param).exists() else request.param
    pip = ("-I", "-m", "pip", "--python", commands["python"].program)
    Command(sys.executable, folder)(*pip, "install", "--no-compile", source, timeout=7200)
    return commands


@pytest.fixture
def beside_peers(installed, request):
    peers = request.config.getoption("--peers") or pytest.skip("--peers names nothing")
    (site_packages,) = installed["python"].folder.glob("venv/lib/*/site-packages")
    (site_packages / "peers.pth").write_text(str(peers.resolve()))
    yield installed["python"]
    (site_packages / "peers.pth").unlink()


def test_it_generates_the_text_that_the_build_does(installed, gearshift, root):
    flags = ("--prompt", "A gear", "--max-tokens", 12)
    (built,) = gearshift.json("text", "generate", root / "configs/tiny-chat", *flags)["completions"]
    assert built["text"]
    assert installed["python"]("-I", "-c", GENERATE).stdout == built["text"]
    result = installed["gearshift"].json("text", "generate", "configs/tiny-chat", *flags)
    assert result["completions"][0]["text"] == built["text"]


def test_it_stands_in_where_onnxruntime_is_not_installed(installed, tiny_moe):
    feed = {"input_ids": np.array([[5, 3]]), "attention_mask": np.array([[1, 1]])}
    expected = ort.InferenceSession(tiny_moe / "model.onnx").run(None, feed)[0]
    printed = installed["python"]("-I", "-c", REPLACE).stdout
    np.testing.assert_allclose(json.loads(printed), expected, rtol=1e-3, atol=1e-4)


def test_the_quick_start_runs_from_the_command(installed):
    assert installed["gearshift"].json("plugins", "list")["refused"] == []
    steps = installed["gearshift"].json("run", "configs/quickstart.yaml")["steps"]
    assert steps["ranks"]["passed"] == 1


def test_a_model_runs_in_any_import_order(beside_peers):
    for order in permutations(("gearshift", *PEERS)):
        beside_peers("-I", "-c", f"import {', '.join(order)}{SCRIPT}")


def test_the_quick_start_runs_beside_the_peers(beside_peers):
    run = "print(gearshift.run_pipeline('configs/quickstart.yaml')['steps']['ranks']['passed'])"
    for order in ((*PEERS, "gearshift"), ("gearshift", *PEERS)):
        assert beside_peers("-I", "-c", f"import {', '.join(order)}; {run}").stdout == "1\n"
