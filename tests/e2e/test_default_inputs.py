"""An input that has an initializer keeps it as a constant, until a run feeds it."""

import numpy as np
from graph_writer import verified_paths
from text_models import (
    floats,
    inspected,
    ints,
    operators_of,
    parse,
    run_refusal,
    verify_every_way,
    write_case,
)

LAYER = """(float[4, 4] w, float[n, 4] x, float[4] bias, int64[axes] shape) => (float[] y) {
    doubled = Add(w, w)
    product = MatMul(x, doubled)
    biased = Add(product, bias)
    y = Reshape(biased, shape)
}"""
WEIGHTS = {"w": floats(4, 4), "bias": floats(4), "shape": ints([-1, 2])}


def test_any_of_them_may_be_fed(gearshift, tmp_path, on_toy):
    others = {"w": -floats(4, 4), "bias": floats(4) + 1, "shape": ints([2, 1, -1])}
    fed = ((), ("w",), ("bias",), (), ("w", "bias", "shape"), ("shape",), ("w",))
    feeds = [
        {"x": floats(1 + i % 2, 4)}
        | {name: others[name] * (1 if name == "shape" else i) for name in names}
        for i, names in enumerate(fed)
    ]
    case = write_case(tmp_path / "case", parse(LAYER, **WEIGHTS), feeds)
    verify_every_way(gearshift, [case], tmp_path / "cache")
    verified_paths(gearshift, case, flags=on_toy)


def test_they_are_folded_and_fused_like_any_weight(gearshift):
    report = inspected(gearshift, parse(LAYER, **WEIGHTS))
    assert [port["name"] for port in report["inputs"]] == ["x"]
    assert [port["name"] for port in report["defaults"]] == ["w", "bias", "shape"]
    assert operators_of(report) == {"Linear": 1, "Reshape": 1}


def test_before_ir_4_they_are_only_weights(gearshift):
    assert inspected(gearshift, parse(LAYER, ir_version=3, **WEIGHTS))["defaults"] == []


def test_a_fed_one_is_checked(gearshift):
    feed = {"x": floats(1, 4), "bias": np.ones(5, np.float32)}
    message = run_refusal(gearshift, parse(LAYER, **WEIGHTS), feed)
    assert "it holds float32[5], but input 'bias' takes float32[4]" in message
