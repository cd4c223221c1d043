"""Whole small models, with the CPU's outputs, as cases for `model verify`."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import small_checkpoints as small
from small_models import write_tensors

from tests.bench.family_requests import reference, request

EXPORTS = Path(small.__file__).with_name("families")
# Near ties among candidates may fall either way, so there is just one. All logits are compared.
DECODER_OPTIONS = {"checkpoint.pages": 4, "checkpoint.candidates": 1, "checkpoint.vocabulary": 1}
STEP_TOKENS = [33, 1, 1, 2]


def decoder_feeds():
    table = np.array([[3, 1, 2]], np.int32)
    for positions in np.split(
        np.arange(sum(STEP_TOKENS), dtype=np.int32), np.cumsum(STEP_TOKENS)[:-1]
    ):
        every = np.arange(len(positions), dtype=np.int32)
        feed = {"ids": small.PROMPT[positions], "positions": positions, "sequences": 0 * every}
        yield feed | {"page_tables": table, "picks": every, "whole": every}


def without_routing(config):
    """Settings under which a token visits every expert."""
    if "num_experts_per_tok" not in config:
        return {}
    count = next(config[key] for key in config if key.endswith("_experts"))
    groups = {"topk_group": config["n_group"]} if "n_group" in config else {}
    return {"num_experts_per_tok": count, **groups}


def write_runs(folder, session, feeds):
    """Returns the largest size of an element of the last output."""
    largest = 0
    for number, feed in enumerate(feeds):
        files = {f"input_{i}.pb": feed[port.name] for i, port in enumerate(session.get_inputs())}
        outputs = session.run(None, feed)
        files |= {f"output_{i}.pb": y for i, y in enumerate(outputs)}
        write_tensors(folder / f"test_data_set_{number}", files)
        largest = max(largest, float(np.abs(outputs[-1]).max()))
    return largest


@dataclass(frozen=True)
class SmallCheckpoint:
    architecture: str
    weights: str

    def __str__(self):
        return f"{self.architecture}-{self.weights}"

    def write(self, folder):
        """Returns the options of `model verify`, with paths from the folder's parent."""
        import gearshift

        is_decoder = self.architecture in small.DECODERS
        options = {"checkpoint.weights": self.weights} | (DECODER_OPTIONS if is_decoder else {})
        # With quantised weights the CPU rounds activations to 8 bits, and a GPU does not. That
        # moves outputs by a few hundredths of their range, and would change a router's choices.
        rounds = self.weights != "stored"
        changes = (
            {"unit": 32, **without_routing(small.config_of(self.architecture))} if rounds else {}
        )
        model = small.write(self.architecture, folder / "checkpoint", dtype="BF16", **changes)
        feeds = decoder_feeds() if is_decoder else [small.encoder_feed(self.architecture)]
        largest = write_runs(folder, gearshift.Session(model, threads=1, options=options), feeds)
        return {
            "model": f"{folder.name}/checkpoint",
            "option": [f"{name}={value}" for name, value in options.items()],
            "atol": 0.05 * largest if rounds else 1e-3,
        }


@dataclass(frozen=True)
class SmallExport:
    name: str

    def __str__(self):
        return self.name

    def write(self, folder):
        import gearshift

        folder.mkdir(parents=True)
        model = Path(shutil.copy(EXPORTS / self.name / "model.onnx", folder))
        feed = request(reference(model), np.random.default_rng(0), 2, 7, 0)
        write_runs(folder, gearshift.Session(model, threads=1), [feed])
        return {"atol": 1e-3}


MODELS = [
    *(
        SmallCheckpoint(name, weights)
        for name in small.DECODERS + small.ENCODERS
        for weights in ("stored", "q4")
    ),
    SmallExport("vit-dynamo"),
    SmallExport("resnet-dynamo"),
]
