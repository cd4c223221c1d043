"""Published ONNX models, and exports of published checkpoints, each made once and then kept.

python -m tests.published.onnx_models     # makes them all, and prints their paths
"""

import os
import shutil
import tempfile
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

FOLDER = Path(
    os.environ.get("GEARSHIFT_EXPORTS") or Path(__file__).parents[2] / "downloads/exports"
)
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def kept(write: Callable[..., object]) -> Callable[..., Path]:
    """Turns a function that fills a folder into one that returns the folder."""

    @wraps(write)
    def folder_of(*arguments: str) -> Path:
        folder = FOLDER / "-".join([write.__name__, *arguments])
        if not folder.exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=FOLDER, prefix=".") as scratch:
                unfinished = Path(scratch) / "new"
                unfinished.mkdir()
                write(unfinished, *arguments)
                unfinished.rename(folder)
        return folder

    return folder_of


def piper() -> Path:
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    return Path(hf_hub_download("rhasspy/piper-voices", VOICE))


def kokoro(name: str) -> Path:
    return Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{name}.onnx"))


def export(folder: Path, model: str, task: str) -> None:
    from optimum.exporters.onnx import main_export

    main_export(model, folder, task=task, do_validation=False)


@kept
def decoder(folder: Path) -> None:
    export(folder, "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past")


@kept
def whisper(folder: Path) -> None:
    export(folder, "openai/whisper-tiny", "automatic-speech-recognition-with-past")


@kept
def whisper_quantised(folder: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    shutil.copytree(whisper(), folder, ignore=shutil.ignore_patterns("*.onnx"), dirs_exist_ok=True)
    for name in ("encoder_model.onnx", "decoder_model_merged.onnx"):
        options = {"weight_type": QuantType.QUInt8, "extra_options": {"EnableSubgraph": True}}
        quantize_dynamic(whisper() / name, folder / name, **options)


@kept
def resnet(folder: Path) -> None:
    export(folder, "microsoft/resnet-50", "image-classification")


def pictures(count: int, seed: int) -> np.ndarray:
    """Coloured waves, which a classifier tells apart better than noise."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:224, :224]
    across, down, phase = random.normal(0, 0.1, (3, count, 3, 1, 1))
    return np.asarray(1.5 * np.sin(across * x + down * y + 30 * phase), np.float32)


@kept
def resnet_quantised(folder: Path, form: str) -> None:
    """`form` is QDQ or QOperator. Activations are uint8 and weights int8, as is advised for x86."""
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = ({"pixel_values": pictures(1, seed)} for seed in range(4))

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.feeds, None)

    quantization.quantize_static(
        resnet() / "model.onnx",
        folder / "model.onnx",
        Calibration(),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,  # Without VNNI, ONNX Runtime's sums of 8-bit products saturate.
    )


if __name__ == "__main__":
    print(piper(), kokoro("model"), kokoro("model_quantized"), sep="\n", flush=True)
    print(resnet(), resnet_quantised("QDQ"), resnet_quantised("QOperator"), sep="\n", flush=True)
    print(whisper(), whisper_quantised(), decoder(), sep="\n")
