"""The pipelines in configs/, run as they are, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest

from tools import minilm


def assert_match_onnxruntime(runs, model, paths=("gear", "gear", "dynamic")):
    assert [run["path"] for run in runs[: len(paths)]] == list(paths)
    session = ort.InferenceSession(model)
    for run in runs:
        feed = {i.name: np.load(Path(run["data"], f"{i.name}.npy")) for i in session.get_inputs()}
        (expected,) = session.run(None, feed)
        actual = np.load(Path(run["output"], "output_0.npy"))
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4, strict=True)


def test_quickstart(gearshift, root, tiny_moe, tmp_path):
    steps = gearshift.json("run", root / "configs/quickstart.yaml")["steps"]
    assert steps["infer"]["output"] == str(tmp_path / "out/quickstart/results")
    assert_match_onnxruntime(steps["infer"]["runs"], tiny_moe / "model.onnx")
    assert steps["plan"]["imbalance"] < 1.1  # Request by request; their sum is checked below.
    assert steps["plan"]["imbalance_before"] > 1.15
    assert steps["ranks"]["passed"] == 1
    ranks = steps["ranks"]["cases"][0]["expert_parallel"]["ranks"]
    assert [rank["experts_held"] for rank in ranks] == [4 * 9] * 2
    served = [rank["rows_served"] for rank in ranks]
    assert max(served) < 1.05 * np.mean(served)
    assert "<html" in Path(steps["report"]["output"]).read_text()
    (answer,) = steps["answer"]["completions"]
    assert answer["text"].startswith("Gearshift runs a model, observes what really arrives, and")
    assert answer["finish_reason"] == "stop"


def test_tune(gearshift, root, tiny_moe):
    steps = gearshift.json("run", root / "configs/tune.yaml")["steps"]
    tuned, runs = steps["tune"], steps["shifted"]["runs"]
    assert (tuned["requests"], tuned["distinct_shapes"]) == (4, 3)
    shapes = ["batch={},sequence={}".format(*run["shapes"][0]) for run in runs]
    paths = ["gear" if shape in tuned["gears"] else "dynamic" for shape in shapes]
    assert_match_onnxruntime(runs, tiny_moe / "model.onnx", paths)
    assert tuned["hit_rate"] == paths.count("gear") / 4
    assert steps["shifted"]["cache"] == "miss"


@pytest.fixture(scope="module")
def minilm_model():
    try:
        return minilm.download()
    except Exception as error:  # The hub's client fails in many ways, with no common base.
        pytest.skip(f"could not download {minilm.REPOSITORY}: {error}")


def test_minilm(gearshift, root, minilm_model):
    steps = gearshift.json("run", root / "configs/minilm.yaml")["steps"]
    assert_match_onnxruntime(steps["embed"]["runs"], minilm_model)


def test_minilm_from_another_path(gearshift, root, tmp_path, minilm_model):
    pipeline = [
        "run",
        root / "configs/minilm.yaml",
        "--set",
        "model=copy.onnx",
        "--set",
        "out=here",
    ]
    assert str(tmp_path / "copy.onnx") in gearshift.refusal(*pipeline)
    (tmp_path / "copy.onnx").symlink_to(minilm_model)
    gearshift(*pipeline)
    assert np.load(tmp_path / "here/minilm/question/output_0.npy").shape == (1, 16, 384)
