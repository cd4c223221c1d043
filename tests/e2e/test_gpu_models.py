"""Whole models on each GPU backend that has a device. In CI, that is OpenCL on PoCL."""

import json

import numpy as np
import pytest
import small_checkpoints as small

import gearshift as package
from tests.gpu.devices import require_device
from tests.gpu.models import MODELS

PROMPTS = ["The first prompt", "Another, which is rather longer"]


@pytest.fixture(params=["opencl", "cuda"])
def backend(request):
    require_device(request.param)
    return request.param


@pytest.fixture
def mixture(tmp_path):
    return small.write("qwen3_moe", tmp_path / "mixture", dtype="BF16")


def generate(model, **options):
    """Long enough for decoding to get a gear, and for that to be replayed."""
    fixed = {"max_tokens": 24, "ignore_eos": True, "logprobs": 2, "speculation": 0}
    return package.run_step(
        "text.generate", model=model, prompt=PROMPTS, kv_bytes="4MiB", threads=1, **fixed, **options
    )


def assert_alike(result, wanted):
    for ours, theirs in zip(result["completions"], wanted["completions"], strict=True):
        assert ours["ids"] == theirs["ids"]
        logprobs = [[token["logprob"] for token in each["logprobs"]] for each in (ours, theirs)]
        np.testing.assert_allclose(*logprobs, atol=1e-3)


def decoding_load(store):
    cells = package.run_step("hotspot.show", input=store, stage="decode")["cells"]
    return np.array([cell["load"] for cell in cells]).reshape(cells[-1]["layer"] + 1, -1)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_small_model_runs_wholly_on_the_device_and_matches_the_cpu(
    model, backend, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    options = model.write(tmp_path / "case")
    try:
        result = package.run_step("model.verify", cases=["case"], backend=backend, **options)
    except package.Error as error:
        pytest.fail(error.result["cases"][0]["reason"])
    assert result["passed"] == 1
    assert result["cases"][0]["cpu_nodes"] == []


@pytest.mark.parametrize("name", ["llama", "qwen3_moe", "deepseek_v3"])
def test_a_step_has_one_wait_and_the_same_bits_launched_or_replayed(name, backend, tmp_path):
    model = small.write(name, tmp_path / name, dtype="BF16")
    replayed = generate(model, backend=backend)
    launched = generate(model, backend=backend, profile=tmp_path / "trace.json")
    assert replayed["completions"] == launched["completions"]
    assert_alike(replayed, generate(model))

    profile = launched["profile"]
    assert {each["backend"] for each in profile["operators"]} == {backend}
    assert profile["waits"] == profile["runs"] >= 24
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    runs = [event for event in events if event.get("cat") == "run"]
    assert any(run["name"].startswith("gear") for run in runs)
    # The device's clock is brought to the host's, so each kernel lies within its run.
    for kernel in (event for event in events if event.get("cat") == "kernel"):
        assert any(0 <= kernel["ts"] - run["ts"] <= run["dur"] - kernel["dur"] for run in runs)


def test_routing_counts_reach_the_store_also_from_a_replay(mixture, backend, tmp_path):
    generate(mixture, record_load=tmp_path / "cpu.db")
    generate(mixture, record_load=tmp_path / "device.db", backend=backend)
    np.testing.assert_array_equal(
        decoding_load(tmp_path / "device.db"), decoding_load(tmp_path / "cpu.db")
    )


def test_experts_stay_on_the_cpu_when_asked(mixture, backend):
    result = generate(mixture, backend=backend, experts_on="cpu")
    assert_alike(result, generate(mixture))
    assert {node["op"] for node in result["cpu_nodes"]} == {"BlockMoE"}


@pytest.mark.parametrize("count", [1, 3])
def test_the_hottest_experts_go_to_the_device(mixture, backend, tmp_path, count):
    store, trace = tmp_path / "load.db", tmp_path / "trace.json"
    wanted = generate(mixture, record_load=store)
    split = {"backend": backend, "device_experts": count, "load_store": store}
    assert_alike(generate(mixture, **split), wanted)

    generate(mixture, **split, profile=trace)
    layers = json.loads(trace.read_text())["otherData"]["ranks"][0]["moe_layers"]
    for layer, load in zip(layers, decoding_load(store), strict=True):
        hottest = np.argsort(-load, kind="stable")[:count]
        cpu_ns = np.array(layer["expert_ns"])
        assert not cpu_ns[hottest].any()
        assert np.delete(cpu_ns, hottest)[np.delete(load, hottest) > 0].all()


def test_a_store_of_another_model_is_refused(mixture, backend, tmp_path):
    store = tmp_path / "load.db"
    generate(small.write("qwen3_moe", tmp_path / "other", num_experts=11), record_load=store)
    with pytest.raises(package.InvalidArgumentError, match=r"load\.db has the load of 11 experts"):
        generate(mixture, backend=backend, device_experts=2, load_store=store)
    with pytest.raises(package.InvalidArgumentError, match="needs load_store"):
        generate(mixture, backend=backend, device_experts=2)
