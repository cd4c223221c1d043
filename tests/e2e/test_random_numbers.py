"""The random generators: their distributions, their seeds, and that nothing keeps their values."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from graph_writer import verified_paths, verify_on_both_paths
from one_node import NodeCase

import gearshift as gs

COUNT = 40_000
CHANCES = np.float32([0.1, 0.2, 0, 0.7])


def session_of(g, folder, outputs):
    return gs.Session(g.save_model(folder / "model.onnx", outputs))


def test_a_seed_gives_onnx_runtimes_stream_from_run_to_run(gearshift, tmp_path):
    g = NodeCase()
    x = g.fed(g.random(3, 101))
    outputs = [
        g.RandomNormal(shape=[7, 99], seed=1.0, mean=2.0, scale=3.0),
        g.RandomNormal(shape=[5], seed=1.0, dtype=11),
        g.RandomUniform(shape=[300], seed=0.0, low=-2.0, high=5.0),
        g.RandomNormalLike(x, seed=77.0),
        g.RandomUniformLike(g.random(4, 2), seed=123456.0, dtype=11),
        g.Multinomial(x, seed=4.0, sample_size=9),
        *g.node("Dropout", [x, 0.3, np.asarray(True)], 2, seed=5),
        g.Dropout(g.random(50), "", g.fed(True), seed=6),
    ]
    verify_on_both_paths(gearshift, g.like_onnx_runtime(tmp_path / "case", outputs, runs=3))


def test_without_a_seed_each_run_and_node_differs_within_the_distribution(tmp_path):
    g = NodeCase()
    with np.errstate(divide="ignore"):
        logits = np.log(CHANCES)[None]
    outputs = [
        g.RandomNormal(shape=[COUNT], mean=2.0, scale=3.0),
        g.RandomNormal(shape=[COUNT], mean=2.0, scale=3.0),
        g.RandomUniformLike(np.zeros(COUNT, np.float16), low=1.0, high=3.0),
        g.Bernoulli(np.tile(CHANCES, [COUNT, 1]), dtype=9),
        g.Multinomial(logits, sample_size=COUNT, dtype=7),
        g.Dropout(np.ones(COUNT, np.float32), 0.2, np.asarray(True)),
    ]
    session = session_of(g, tmp_path, outputs)
    first, second = session.run(None, {}), session.run(None, {})

    assert not any(map(np.array_equal, first, second))
    normal, twin, uniform, coins, classes, dropped = first
    # Each bound is more than six standard errors.
    assert (normal.mean(), normal.std()) == pytest.approx((2, 3), abs=0.1)
    assert abs(np.corrcoef(normal, twin)[0, 1]) < 0.04
    assert abs(np.corrcoef(*normal.reshape(2, -1))[0, 1]) < 0.05
    assert uniform.dtype == np.float16
    assert np.quantile(uniform, [0, 0.25, 1]) == pytest.approx([1, 1.5, 3], abs=0.04)
    assert coins.mean(0) == pytest.approx(CHANCES, abs=0.02)
    assert np.bincount(classes[0]) / COUNT == pytest.approx(CHANCES, abs=0.02)
    assert not coins[:, 2].any()
    assert 2 not in classes
    assert set(dropped) == {0, 1.25}
    assert dropped.mean() == pytest.approx(1, abs=0.02)


def test_concurrent_runs_share_out_one_stream(tmp_path):
    g = NodeCase()
    alone = session_of(g, tmp_path, [g.RandomUniform(shape=[2000], seed=9.0)])
    shared = gs.Session(tmp_path / "model.onnx")
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(lambda _: shared.run(None, {})[0].tobytes(), range(32)))
    assert sorted(drawn) == sorted(alone.run(None, {})[0].tobytes() for _ in range(32))


def test_a_cached_program_draws_anew(gearshift, tmp_path):
    g = NodeCase()
    y = g.Add(g.RandomNormal(shape=[9], seed=2.0), g.fed(g.random(9)))
    case = g.like_onnx_runtime(tmp_path / "case", [y], runs=2)
    for _ in range(2):
        verified_paths(gearshift, case, flags=("--cache", tmp_path / "cache"))


@pytest.mark.parametrize(("other", "status"), [(-1, "unsupported"), (5, "failed")])
def test_verify_excuses_only_the_outputs_that_are_random(gearshift, tmp_path, other, status):
    g = NodeCase()
    x = g.fed(np.float32([1]))
    expected = {g.RandomNormalLike(x): np.float32([9]), g.Neg(x): np.float32([other])}
    result = gearshift.json("model", "verify", g.expecting(tmp_path, expected), status=None)
    assert result["cases"][0]["status"] == status


def test_a_ratio_of_one_is_refused(gearshift, tmp_path):
    g = NodeCase()
    y = g.Dropout(g.fed(g.random(3)), 1.0, np.asarray(True))
    assert "ratio is 1" in g.refusal(gearshift, tmp_path, y)
