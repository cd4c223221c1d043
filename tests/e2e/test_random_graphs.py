"""Seeded random graphs agree with ONNX Runtime: folding, views, fusion and memory reuse at once."""

import os

import numpy as np
import random_graph
from graph_writer import GraphWriter, verified_paths, verify_on_both_paths

WIDTH = 6
# For a longer search, name other seeds: GEARSHIFT_SEEDS=400:20000.
SEEDS = range(*map(int, os.environ.get("GEARSHIFT_SEEDS", "0:400").split(":")))


def size(g, x, axis):
    return g.Unsqueeze(g.Gather(g.Shape(x), np.int64(axis)), [0])


def through_heads(g, x, y):
    split = g.Reshape(x, g.Concat(size(g, x, 0), size(g, x, 1), [2, 3], axis=0))
    return g.Reshape(g.Transpose(split, perm=[0, 1, 3, 2]), g.Shape(x))


def through_rows(g, x, y):
    return g.Reshape(g.Tanh(g.Reshape(x, [-1, WIDTH])), g.Shape(x))


def positions(g, x, y):
    return g.Add(x, g.Slice(g.random(40, WIDTH), [0], size(g, x, 1), [0]))


def mix_positions(g, x, y):
    scores = g.MatMul(x, g.Transpose(y, perm=[0, 2, 1]))
    return g.MatMul(g.Softmax(g.Tanh(scores)), y)


def counted(g, x, y):
    index = g.Range(np.int64(0), g.Squeeze(size(g, y, 1)), np.int64(1))
    return g.Add(x, g.Unsqueeze(g.Sin(g.Cast(index, to=1)), [1]))


# Each maps two tensors that broadcast to [batch, sequence, WIDTH] to a third.
STEPS = [
    through_heads,
    through_rows,
    positions,
    mix_positions,
    counted,
    lambda g, x, y: g.Add(x, y),
    lambda g, x, y: g.Max(x, y),
    lambda g, x, y: g.Mul(x, g.Sigmoid(y)),
    lambda g, x, y: g.Relu(x),
    lambda g, x, y: g.Identity(x),
    lambda g, x, y: g.Add(x, g.Neg(g.random(WIDTH))),
    lambda g, x, y: g.MatMul(x, g.Transpose(g.random(WIDTH, WIDTH) / 3)),
    lambda g, x, y: g.ReduceMean(x, axes=[int(g.rng.integers(2))]),
    lambda g, x, y: g.Expand(x, g.Shape(y)),
    lambda g, x, y: g.Squeeze(g.Unsqueeze(x, [1]), [1]),
    lambda g, x, y: g.Slice(g.Concat(x, g.Neg(x), axis=2), [2], [2 + WIDTH], [-1]),
]


def random_case(folder, seed):
    g = GraphWriter(seed=seed)
    values = [
        g.input("a", ["batch", "sequence", WIDTH]),
        g.input("b", ["rows", "length", WIDTH]),
        g.input("fixed", [1, 1, WIDTH]),
    ]
    for _ in range(g.rng.integers(3, 25)):
        x, y = (values[-min(g.rng.geometric(0.35), len(values))] for _ in range(2))
        values.append(STEPS[g.rng.integers(len(STEPS))](g, x, y))
    outputs = sorted({values[-1], *map(str, g.rng.choice(values[3:], 2))})
    feeds = [
        {"a": g.random(*a, WIDTH), "b": g.random(*b, WIDTH), "fixed": g.random(1, 1, WIDTH)}
        for a, b in (((2, 5), (2, 5)), ((1, 1), (1, 1)), ((1, 33), (3, 1)), ((2, 5), (1, 5)))
    ]
    return g.save_case(folder / f"seed_{seed}", outputs, feeds)


def test_random_graphs(gearshift, tmp_path, on_toy):
    cases = [random_case(tmp_path, seed) for seed in range(300)]
    for flags in ((), ("--streams", 3), on_toy, (*on_toy, "--streams", 2)):
        verify_on_both_paths(gearshift, *cases, flags=flags)


def test_random_graphs_of_many_operators(gearshift, tmp_path):
    cases = [
        random_graph.RandomGraph(seed).save(tmp_path / f"seed_{seed}", random_graph.STEPS)
        for seed in SEEDS
    ]
    # Gears by name, since only those may be empty.
    gears = [f"--gear=n={sizes['n']},m={sizes['m']}" for sizes in random_graph.OPEN_SIZES]
    assert verified_paths(gearshift, *cases) == {"dynamic"}
    assert verified_paths(gearshift, *cases, flags=gears) == {"gear"}
