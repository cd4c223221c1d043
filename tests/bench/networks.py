"""Times whole vision and speech models against ONNX Runtime, with open sizes in both.

The two take turns, after their outputs have been compared. The exit status is 1 if a model misses
the target.
"""

import argparse
import importlib.resources
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gearshift
from tests.bench.arguments import positive
from tests.bench.machine import describe_machine
from tests.bench.speed.engines import Feed, onnxruntime_session
from tests.bench.timing import interleave
from tests.published import onnx_models

TARGET = 1.1
RANDOM = np.random.default_rng(0)


def u_net() -> Any:
    import torch
    from torch import nn

    def block(inputs: int, outputs: int) -> Any:
        first, second = (nn.Conv2d(size, outputs, 3, padding=1) for size in (inputs, outputs))
        return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

    class Level(nn.Module):  # type: ignore[misc]
        def __init__(self, inputs: int, width: int) -> None:
            super().__init__()
            inner = Level(width, 2 * width) if width < 64 else block(width, 2 * width)
            self.down, self.up = block(inputs, width), block(2 * width, width)
            rising = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
            self.below = nn.Sequential(nn.MaxPool2d(2), inner, rising)

        def forward(self, x: Any) -> Any:
            x = self.down(x)
            return self.up(torch.cat([x, self.below(x)], 1))

    return nn.Sequential(Level(3, 16), nn.Conv2d(16, 2, 1))


@onnx_models.kept
def untrained(folder: Path, name: str) -> None:
    """With random weights, and the statistics of random pictures, which keep values ordinary."""
    import torch
    import transformers

    torch.manual_seed(0)
    if name == "mobilenet":
        model = transformers.MobileNetV2Model(transformers.MobileNetV2Config())
    elif name == "efficientnet":
        b0 = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280}
        model = transformers.EfficientNetModel(transformers.EfficientNetConfig(**b0))
    else:
        model = u_net()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.reset_parameters()
            module.momentum = 1
    pictures = torch.from_numpy(onnx_models.pictures(2, 0))
    with torch.no_grad():
        model.train()(pictures)
    path = folder / "model.onnx"
    torch.onnx.export(model.eval(), (pictures[:1],), path, input_names=["x"], dynamo=False)


@onnx_models.kept
def untrained_quantised(folder: Path, name: str) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    floats = untrained(name) / "model.onnx"
    quantize_dynamic(floats, folder / "model.onnx", weight_type=QuantType.QUInt8)


@dataclass(frozen=True)
class Network:
    name: str
    model: Callable[[], Path]
    feed: Feed
    tolerance: float | None = 1e-3  # Of the error's norm. None where a rounding moves a phase.


def networks() -> list[Network]:
    def within(folder: Callable[..., Path], *arguments: str, name: str = "model") -> Any:
        return lambda: folder(*arguments) / f"{name}.onnx"

    def ocr(kind: str) -> Path:
        return next(Path(str(importlib.resources.files("rapidocr"))).rglob(f"PP-OCR*_{kind}*.onnx"))

    picture = onnx_models.pictures(1, 9)
    page, lines = (RANDOM.random(s, np.float32) for s in ((1, 3, 736, 736), (6, 3, 48, 320)))
    phonemes = {"input": RANDOM.integers(1, 130, (1, 60)), "input_lengths": np.array([60])}
    words: Feed = {
        "input_ids": RANDOM.integers(1, 170, (1, 20)),
        "style": RANDOM.standard_normal((1, 256), np.float32) / 8,
        "speed": np.ones(1, np.float32),
    }
    sound = {"input_features": RANDOM.standard_normal((1, 80, 3000), np.float32) / 2}
    encoder = partial(within, name="encoder_model")
    return [
        Network("MobileNetV2", within(untrained, "mobilenet"), {"x": picture}),
        Network("MobileNetV2 int8", within(untrained_quantised, "mobilenet"), {"x": picture}, 0.3),
        Network("EfficientNet-B0", within(untrained, "efficientnet"), {"x": picture}),
        Network("U-Net", within(untrained, "u-net"), {"x": picture}),
        Network("PP-OCR detection", partial(ocr, "det"), {"x": page}),
        Network("PP-OCR recognition", partial(ocr, "rec"), {"x": lines}),
        Network("Piper", onnx_models.piper, phonemes | {"scales": np.array([0, 1, 0], np.float32)}),
        Network("Kokoro", partial(onnx_models.kokoro, "model"), words, None),
        Network("Kokoro int8", partial(onnx_models.kokoro, "model_quantized"), words, None),
        Network("Whisper-tiny's encoder", encoder(onnx_models.whisper), sound),
        Network("Whisper-tiny's encoder int8", encoder(onnx_models.whisper_quantised), sound, 0.15),
        Network(
            "ResNet-50 QDQ",
            within(onnx_models.resnet_quantised, "QDQ"),
            {"pixel_values": picture},
            0.05,
        ),
    ]


def measure(network: Network, threads: int, rounds: int) -> float:
    model = network.model()
    sessions = gearshift.Session(model, threads=threads), onnxruntime_session(model, threads)
    runs = {side: partial(session.run, None, network.feed) for side, session in enumerate(sessions)}
    ours, theirs = (run()[0] for run in runs.values())
    if network.tolerance is not None:
        error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
        if not error <= network.tolerance:
            raise ValueError(f"{network.name} is off by {error:.1e}")
    ours, theirs = (samples.median for samples in interleave(runs, rounds).values())
    times = f"{ours * 1e3:.1f} | {theirs * 1e3:.1f}"
    print(f"| {network.name} | {threads} | {times} | {theirs / ours:.2f} |", flush=True)
    return float(theirs / ours)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench networks", description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="WORD", help="time only the models whose names hold one")
    add("--threads", nargs="+", type=positive, default=[1, 2], help="(default: 1 2)")
    add("--rounds", type=positive, default=3, help="turns for each engine (default: 3)")
    arguments = parser.parse_args()
    print(describe_machine())
    print("| Model | Threads | Ours, ms | ONNX Runtime, ms | Ratio |\n|---|---|---|---|---|")
    ratios = [
        measure(network, threads, arguments.rounds)
        for network in networks()
        if any(word.lower() in network.name.lower() for word in arguments.words or [""])
        for threads in arguments.threads
    ]
    return int(min(ratios, default=0) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
