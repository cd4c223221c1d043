"""The rest of the Python package: steps, the planner, ONNX's test runner and the examples."""

import json
import re
import tomllib
import unittest

import numpy as np
import onnx.backend.test
import pytest
from numpy.testing import assert_array_equal

import gearshift as gs
from gearshift import backend
from tests.bench.family_requests import TOKENS, greedy_tokens, reference
from tools import minilm


def test_steps_and_pipelines_give_what_the_command_does(gearshift, root, tmp_path):
    result = gs.run_pipeline(root / "configs/hotspot.yaml", {"out": tmp_path})
    plan = result["steps"]["plan"]
    assert plan["imbalance"] < plan["imbalance_before"]
    store = next(tmp_path.rglob("*.db"))
    score = gs.run_step(
        "hotspot.score", input=[store], stage=["decode"], placement=plan["output"], ranks=None
    )
    assert score == gearshift.json(
        "hotspot", "score", store, "--stage=decode", "--placement", plan["output"]
    )


def test_lists_and_keywords_reach_the_steps(root, tmp_path):
    pipeline = tmp_path / "p.yaml"
    pipeline.write_text(
        "version: 1\nvars: {dense: [0]}\nsteps:\n- uses: hotspot.model-info\n"
        "  id: info\n  with: {store: load.db, dense_layers: '${vars.dense}'}\n"
    )
    assert gs.run_pipeline(pipeline, {"dense": [1, 3]})["steps"]["info"]["dense_layers"] == [1, 3]
    with pytest.raises(gs.InvalidArgumentError, match="empty list"):
        gs.run_pipeline(pipeline, {"dense": []})

    options = {"input": [root / "configs/made-up-dump"], "stage": ["decode"], "effort": "quick"}
    options |= {"ranks": 8, "slots": 8, "dense_layers": ["0", "1-2"]}
    first = gs.run_step("hotspot.plan", output=tmp_path / "first.json", **options)["output"]
    second = gs.run_step("hotspot.plan", output=tmp_path / "second.json", from_=first, **options)
    assert second["start"] == first


def test_a_failed_step_raises_with_its_result(tiny_moe):
    with pytest.raises(gs.InvalidArgumentError, match="modle"):
        gs.run_step("model.inspect", modle="x")
    with pytest.raises(gs.Error) as failure:
        gs.run_step("model.verify", cases=[tiny_moe], atol=np.float32(0), rtol=0)
    assert failure.value.result["failed"] == 1


def test_ctrl_c_stops_a_step(python, tiny_moe):
    script = """
import signal, sys, gearshift
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    gearshift.run_step("model.bench", model=sys.argv[1], gear=["batch=1,sequence=8"], seconds=3000)
except KeyboardInterrupt:
    print("stopped")
"""
    assert python("-c", script, tiny_moe / "model.onnx", timeout=60).stdout == "stopped\n"


def test_the_package_carries_the_command(python):
    assert gs.__version__ in python("-m", "gearshift", "--version").stdout
    python("-m", "gearshift", "no", "such", status=2)


@pytest.mark.parametrize(
    ("experts", "replicas", "groups", "nodes", "gpus"),
    [(12, 16, 4, 2, 8), (64, 72, 8, 4, 8), (64, 80, 3, 2, 16), (8, 8, 1, 1, 4), (8, 24, 2, 2, 4)],
)
def test_rebalance_experts_keeps_eplbs_contract(experts, replicas, groups, nodes, gpus):
    weight = np.random.default_rng(0).integers(1, 30, (3, experts)) ** 2
    weight[2] = 0
    maps = gs.rebalance_experts(weight, replicas, groups, nodes, gpus)
    assert [each.dtype for each in maps] == [np.int64] * 3
    assert maps[0].shape == (3, replicas)
    assert maps[1].shape == (3, experts, maps[2].max())

    for load, physical, logical, counts in zip(weight, *maps, strict=True):
        for expert in range(experts):
            slots = np.flatnonzero(physical == expert).tolist()
            assert len(slots) == counts[expert] > 0
            assert logical[expert].tolist() == slots + [-1] * (logical.shape[1] - len(slots))
        if groups % nodes == 0:
            held = [set(node // (experts // groups)) for node in physical.reshape(nodes, -1)]
            assert [len(node) for node in held] == [groups // nodes] * nodes
        contiguous = np.arange(replicas) % experts
        before, after = (
            (load / np.bincount(plan))[plan].reshape(gpus, -1).sum(axis=1).max()
            for plan in (contiguous, physical)
        )
        assert after < before or not load.any() or replicas // gpus > experts // nodes


def test_rebalance_experts_on_no_load_and_on_bad_input():
    assert gs.rebalance_experts(np.zeros((1, 4)), 4, 1, 1, 2)[2].tolist() == [[1, 1, 1, 1]]
    for weight, replicas, message in (
        ([1, 2], 4, "layers, experts"),
        ([[1, 2, 3, 4]], 5, "do not divide"),
        ([[1, 2, 3, 4]], 2, "4 experts"),
        ([[1, 2, 3, np.nan]], 4, "nan"),
    ):
        with pytest.raises(gs.InvalidArgumentError, match=message):
            gs.rebalance_experts(weight, replicas, 1, 1, 2)


def test_onnxs_runner_passes_a_sample():
    runner = onnx.backend.test.BackendTest(backend, __name__)
    runner.include(r"^test_(add|matmul|softmax|transpose|gather|concat|where)(_[a-z0-9_]+)?_cpu$")
    outcome = runner.test_suite.run(unittest.TestResult())
    assert outcome.errors + outcome.failures == []
    assert outcome.testsRun - len(outcome.skipped) > 40


def test_the_backend_runs_one_node_or_refuses_it():
    x = np.array([-1, 2], np.float32)
    assert_array_equal(backend.run_node(onnx.helper.make_node("Neg", ["x"], ["y"]), [x]), [-x])
    with pytest.raises(gs.UnsupportedError, match="Invented"):
        backend.run_node(onnx.helper.make_node("Invented", ["x"], ["y"]), [x])


def test_a_failed_build_names_every_package(root):
    settings = tomllib.loads((root / "pyproject.toml").read_text())
    advice = settings["tool"]["scikit-build"]["messages"]["after-failure"]
    needed = re.search(r"BUILD_PACKAGES=\((.*?)\)", (root / "dev").read_text(), re.DOTALL)[1]
    assert set(needed.split()) <= set(advice.replace(".\n", " ").split())


def test_the_planning_example(python, root):
    printed = python(root / "sdk/python/examples/plan.py").stdout
    before, after = map(float, re.findall(r": ([0-9.]+)", printed))
    assert after < 1.01 < 1.2 < before


def test_the_generating_example(python, root, tmp_path):
    model = root / "tests/e2e/families/llama-legacy/model.onnx"
    words = {f"w{token}": token for token in range(TOKENS)}
    tokenizer = {
        "version": "1.0",
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": words, "unk_token": "w0"},
    }
    (tmp_path / "words.json").write_text(json.dumps(tokenizer))
    printed = python(root / "sdk/python/examples/generate.py", model, "words.json", "w5 w17").stdout
    peer = reference(model)
    expected = greedy_tokens(lambda feed: peer.run(None, feed), peer, [5, 17], 32)
    assert [words[word] for word in printed.split()] == [5, 17, *expected]


def test_the_searching_example(python, root):
    files = [minilm.FOLDER / name for name in ("onnx/model.onnx", "tokenizer.json")]
    if not all(path.is_file() for path in files):
        pytest.skip("MiniLM is absent; ./dev minilm downloads it")
    printed = python(root / "sdk/python/examples/search.py", *files, "How do I bake bread?").stdout
    assert "dough" in printed.splitlines()[0]
