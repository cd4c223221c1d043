"""All of ONNX's node cases, every small export, and the published MiniLM, on a GPU backend.

[GPU_BACKEND=cuda] .venv/bin/python -m pytest tests/published/test_gpu_onnx.py -rP
"""

import itertools
import os
from pathlib import Path

import onnx
import pytest
from huggingface_hub import hf_hub_download
from test_onnx_suite import KNOWN_DISAGREEMENTS, ROUNDED_ZEROS, SUITES

from tests.e2e.conftest import build_folder, gearshift  # noqa: F401 (fixtures)
from tests.gpu.cases.products import linears_of_every_tile
from tests.gpu.devices import require_device
from tests.gpu.one_run import TOLERANCES, case_of
from tests.gpu.whole_models import assert_matches_the_cpu, verify_node_cases

BACKEND = os.environ.get("GPU_BACKEND", "opencl")
SMALL = Path(__file__).parents[1] / "e2e"


def has_only_gpu_operators(model):
    return all(node.op_type != "RotaryEmbedding" for node in onnx.load(model).graph.node)


@pytest.fixture
def command(gearshift):  # noqa: F811
    require_device(BACKEND)
    return gearshift


@pytest.mark.parametrize(("folder", "floor"), SUITES.values(), ids=SUITES)
def test_no_node_case_gives_a_wrong_value(command, folder, floor):
    if not folder.is_dir():
        pytest.skip(f"{folder} is not installed")
    known = KNOWN_DISAGREEMENTS | ROUNDED_ZEROS
    counts = verify_node_cases(command, sorted(folder.iterdir()), BACKEND, known)
    print(dict(counts))
    assert counts["passed"] >= floor


@pytest.mark.parametrize(
    "model",
    sorted(filter(has_only_gpu_operators, SMALL.glob("families/*/model.onnx"))),
    ids=lambda model: model.parent.name,
)
def test_a_small_export(command, model):
    assert_matches_the_cpu(command, model, BACKEND, [(1, 7, 0), (3, 11, 5)], 2e-5)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("backend", ["sm80", "sm90"])
def test_every_form_of_product_compiles_without_spills(backend, dtype, build_folder):  # noqa: F811
    """The kernel cases hold only some of the combinations."""
    from gearshift import Session

    folder = build_folder / "tests/nvrtc"
    if not folder.is_dir():
        pytest.skip("Gearshift was built without the CUDA toolkit")
    forms = list(itertools.product(["none", "gelu", "gelu_tanh"], [0, 1]))
    model, (feed,) = case_of(linears_of_every_tile, forms, dtype=dtype).make()
    Session(model.SerializeToString(), backend=backend, plugin_path=folder).run(None, feed)


def test_minilm(command):
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    print(assert_matches_the_cpu(command, model, BACKEND, [(1, 9, 0), (2, 70, 0)], 2e-5))
