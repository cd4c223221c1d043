"""What the tests of hotspot plan and score share. conftest.py offers the fixtures."""

import itertools
import json

import numpy as np
import pytest
from placements import (
    imbalance,
    layer_imbalances,
    moves,
    read_mindie,
)
from pytest import approx  # noqa: PT013

LAYERS, EXPERTS = 4, 16


def skewed(seed, *shape):
    """Counts with a few hot experts."""
    shape = shape or (LAYERS, EXPERTS)
    return np.random.default_rng(seed).lognormal(6, 1, shape).astype(np.int64) + 1


def write_csv(path, load):
    np.savetxt(path, load, fmt="%d", delimiter=",")
    return path


def write_dump(folder, windows, ranks, stage="decode", shared_ranks=0, experts=EXPERTS):
    """A MindIE dump of load by [window, layer, slot]."""
    stage_folder = folder / stage
    stage_folder.mkdir(parents=True)
    config = {
        "num_moe_layers": windows.shape[1],
        "num_of_experts": experts,
        "num_dangling_shared_experts": shared_ranks,
    }
    (stage_folder / "model_gen_config.json").write_text(json.dumps(config))
    snapshots = windows.cumsum(axis=0).reshape(-1, windows.shape[2])
    columns = [snapshots[:, :1]] * shared_ranks + np.hsplit(snapshots, ranks)
    for rank, part in enumerate(columns):
        write_csv(stage_folder / f"{stage}_{rank}.csv", part)
    return folder


@pytest.fixture
def load(tmp_path):
    """It is also in load.csv."""
    write_csv(tmp_path / "load.csv", skewed(0))
    return skewed(0)


@pytest.fixture
def planner(gearshift, tmp_path):
    """Runs `plan`; later options override the defaults of 4 ranks x 5 slots and plan.json."""

    class Planner:
        output = tmp_path / "plan.json"

        def words(self, *inputs, **options):
            options = {"ranks": 4, "slots": 5, "output": self.output, "effort": "quick"} | options
            flags = [(f"--{name.strip('_').replace('_', '-')}", v) for name, v in options.items()]
            return ["hotspot", "plan", *(inputs or ["load.csv"]), *itertools.chain(*flags)]

        def __call__(self, *inputs, **options):
            return gearshift.json(*self.words(*inputs, **options))

        def process(self, *inputs, status=0, **options):
            return gearshift(*self.words(*inputs, **options), status=status)

        def refusal(self, *inputs, status=2, **options):
            message = self.process(*inputs, status=status, **options).stderr
            assert not self.output.exists()
            return message

        def written(self, shared_ranks=0):
            return read_mindie(self.output, shared_ranks)

    return Planner()


def score(gearshift, source, placement, *options):
    return gearshift.json("hotspot", "score", source, "--placement", placement, *options)


def check_result(result, load, start, plan):
    rule = result["dispatch"], result["dispatch_nodes"]
    layers = layer_imbalances(load, plan, *rule)
    assert result["imbalance"] == approx(layers.mean(), rel=1e-12)
    assert result["imbalance_before"] == approx(imbalance(load, start, *rule), rel=1e-12)
    assert result["worst_imbalance"] == approx(layers.max(), rel=1e-12)
    assert 1 <= result["lower_bound"] <= result["imbalance"] + 1e-9
    moved = moves(start, plan)
    assert result["moved"] == approx(moved.mean())
    assert (result["moved_total"], result["moved_max"]) == (moved.sum(), moved.max())
