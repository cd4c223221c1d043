"""torch's exports of six model families are fused, and agree with ONNX Runtime.

The small ones are in families/. `--families FOLDER` runs those of another folder in their place.
"""

from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from gearshift import Session
from tests.bench.family_requests import gear_for, greedy_tokens, reference, request

SMALL = Path(__file__).with_name("families")
DECODERS = ("gpt2", "llama")
# Batch, new tokens and cached tokens: a first prompt, a decoding step and a continued prompt.
SHAPES = [(1, 7, 0), (2, 1, 19), (3, 11, 5)]
# Of an output's largest element. Thirty layers of rounding reach about a tenth of this.
TOLERANCE = 1e-3
SMALL_TOLERANCE = 2e-5
PROMPT = [5, 17, 40, 3, 29, 11]
# What fusion must leave nothing of.
FUSED_AWAY = ["Softmax", "IsNaN", "MatMul", "Gemm", "Erf", "Pow", "Sqrt", "Neg", "Sigmoid"]


def pytest_generate_tests(metafunc):
    folder = metafunc.config.getoption("--families") or SMALL
    models = sorted(folder.glob("*/model.onnx"))
    assert models, f"{folder} holds no export"
    for name, families in (
        ("export", (*DECODERS, "bert", "roberta", "vit", "resnet")),
        ("decoder", DECODERS),
    ):
        if name in metafunc.fixturenames:
            chosen = [model for model in models if model.parent.name.split("-")[0] in families]
            metafunc.parametrize(name, chosen, ids=lambda model: model.parent.name)


def test_agrees_on_gears_and_on_the_fallback(export, record_property):
    session = reference(export)
    rng = np.random.default_rng(0)
    feeds = [request(session, rng, *shape) for shape in SHAPES]
    expected = [session.run(None, feed) for feed in feeds]
    gears = [gear_for(session, feed) for feed in feeds]

    errors = []
    for options, hits in (({}, []), ({"gears": gears, "fallback": False}, [1] * len(feeds))):
        ours = Session(export, **options)
        for feed, outputs in zip(feeds, expected, strict=True):
            for actual, wanted in zip(ours.run(None, feed), outputs, strict=True):
                assert actual.shape == wanted.shape
                errors.append(np.abs(actual - wanted).max() / np.abs(wanted).max())
        assert ours.statistics().gear_hits == hits
    record_property("worst_error", float(np.max(errors)))
    assert np.max(errors) < (SMALL_TOLERANCE if SMALL in export.parents else TOLERANCE)


def test_greedy_tokens(decoder):
    session = reference(decoder)
    expected = greedy_tokens(lambda feed: session.run(None, feed), session, PROMPT, 64)
    assert len(set(expected)) > 3, "a model that repeats itself would prove little"
    ours = Session(decoder)
    assert greedy_tokens(lambda feed: ours.run(None, feed), session, PROMPT, 64) == expected


def test_only_attention_reads_the_cache(gearshift, decoder):
    """The option is refused otherwise."""
    gearshift("model", "inspect", decoder, "--option", "kv_cache_in_place=1")


def test_is_fused(gearshift, export):
    nodes = onnx.load(export, load_external_data=False).graph.node
    written = Counter(node.op_type for node in nodes)
    layers = written["Softmax"] + written["Attention"]
    report = gearshift.json("model", "inspect", export)
    found = Counter(report["graphs"]["dynamic"]["entries"][0]["operators"])

    assert {op: found[op] for op in FUSED_AWAY if found[op]} == {}
    assert found["Attention"] == layers
    if export.parent.name.startswith("llama"):
        # Each layer repeated its keys and values. What remains makes the mask.
        assert found["Expand"] <= written["Expand"] - 2 * layers
        assert found["Rotary"] + found["RotaryEmbedding"] == 2 * layers
        assert found["GatedSilu"] == layers
        assert found["RMSNormalization"] == 2 * layers + 1
    if export.parent.name.startswith("gpt2"):
        assert found["Gelu"] == found["Tanh"] == 0
