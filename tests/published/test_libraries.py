"""Seven libraries, and published speech and vision models, give ONNX Runtime's answers.

    ./dev libraries

That installs tests/published/libraries.txt, which takes 6 GB, and downloads and exports 3 GB.
"""

import os
import sys
from pathlib import Path

import library_runs as runs
import numpy as np
import onnxruntime as ort
import pytest
from huggingface_hub import snapshot_download

from tests.published import onnx_models as models

BUILD = Path(os.environ.get("GEARSHIFT_BUILD", Path(__file__).parents[2] / "build")).resolve()
sys.path.insert(0, str(BUILD / "python"))

import gearshift  # noqa: E402

SPOKEN = "The weather is fine today."


@models.kept
def speech(folder):
    """Piper says it, on ONNX Runtime, and it is brought from 22,050 to 16,000 samples a second."""
    audio = runs.piper(models.piper(), SPOKEN)["audio"]
    times = np.arange(0, len(audio), 22050 / 16000)
    np.save(folder / "audio.npy", np.interp(times, np.arange(len(audio)), audio).astype(np.float32))


LIBRARIES = {
    "magika": (runs.magika, lambda: []),
    "rapidocr": (runs.rapidocr, lambda: []),
    "piper": (runs.piper, lambda: [models.piper(), SPOKEN]),
    "silero_vad": (runs.silero_vad, lambda: [speech() / "audio.npy"]),
    "fastembed": (runs.fastembed, lambda: [snapshot_download("Xenova/all-MiniLM-L6-v2")]),
    "sentence_transformers": (runs.sentence_transformers, lambda: []),
    "optimum_decoder": (runs.optimum_decoder, lambda: [models.decoder()]),
    "optimum_whisper": (runs.optimum_whisper, lambda: [models.whisper(), speech() / "audio.npy"]),
}


@pytest.fixture(scope="module", params=LIBRARIES)
def library(request, tmp_path_factory):
    """Its script, the arguments, and its answers on ONNX Runtime."""
    script, make_arguments = LIBRARIES[request.param]
    arguments, folder = make_arguments(), tmp_path_factory.mktemp(request.param)
    return (
        script,
        arguments,
        runs.answers_on("onnxruntime", script, *arguments, folder=folder, build=BUILD),
    )


@pytest.mark.parametrize("is_installed", [True, False], ids=["beside", "alone"])
def test_library(library, is_installed, tmp_path):
    script, arguments, theirs = library
    places = {"folder": tmp_path, "build": BUILD, "hides_onnxruntime": not is_installed}
    ours = runs.answers_on("gearshift", script, *arguments, **places)
    runs.assert_agree(ours, theirs)
    if "text" in ours:
        assert ours["text"][0].strip() == SPOKEN
    if "spans" in ours:
        assert len(ours["spans"]) == 1


def on_both(path, feed):
    return [runtime.InferenceSession(path).run(None, feed)[0] for runtime in (gearshift, ort)]


def spectrum(audio):
    """The logarithm of its power, by frame and band. Unlike the samples, it ignores phases."""
    frames = np.lib.stride_tricks.sliding_window_view(audio.ravel(), 1024)[::256]
    power = abs(np.fft.rfft(frames * np.hanning(1024))[:, :512]) ** 2
    return np.log10(power.reshape(-1, 32, 16).mean(axis=2) + 1e-4)


def distance(first, second):
    """In decibels, between the spectra's means over time."""
    return 10 * abs(spectrum(first).mean(axis=0) - spectrum(second).mean(axis=0)).mean()


def test_pipers_noise_has_the_same_distribution():
    from piper import PiperVoice

    voice = PiperVoice.load(models.piper())
    ids = voice.phonemes_to_ids(voice.phonemize("Good morning.")[0])
    feed = {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0.667, 1, 0.8], np.float32),
    }
    takes = [
        [session.run(None, feed)[0] for _ in range(16)]
        for session in (gearshift.InferenceSession(models.piper()), voice.session)
    ]
    for measure in (np.size, lambda audio: spectrum(audio).mean()):
        ours, theirs = (np.array(list(map(measure, each))) for each in takes)
        assert abs(ours.mean() - theirs.mean()) < 4 * np.sqrt((ours.var() + theirs.var()) / 15)
        assert 1 / 3 < ours.std() / theirs.std() < 3


KOKORO = {
    "input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 4, 0]]),
    "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
    "speed": np.ones(1, np.float32),
}


@pytest.mark.parametrize("name", ["model", "model_quantized"])
def test_kokoro(name):
    """It feeds on the phases of nearly empty bins, so rounding is its noise.

    ONNX Runtime's own output moves as much when the style is nudged in its sixth digit.
    """
    theirs = ort.InferenceSession(models.kokoro(name))
    (expected,) = theirs.run(None, KOKORO)
    nudged = [
        theirs.run(None, KOKORO | {"style": KOKORO["style"] + np.float32(nudge)})[0]
        for nudge in (-1e-6, 1e-6, 2e-6)
    ]
    (ours,) = gearshift.InferenceSession(models.kokoro(name)).run(None, KOKORO)
    assert ours.size == pytest.approx(expected.size, rel=0 if name == "model" else 0.03)
    noise = max(distance(each, expected) for each in nudged)
    print(f"{distance(ours, expected):.2f} dB from ONNX Runtime, which is {noise:.2f} from itself")
    assert distance(ours, expected) < 2 * noise


def test_resnet():
    feed = {"pixel_values": models.pictures(2, seed=9)}
    np.testing.assert_allclose(*on_both(models.resnet() / "model.onnx", feed), atol=1e-3)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_resnet_quantised(form):
    feed = {"pixel_values": models.pictures(2, seed=9)}
    ours, theirs = on_both(models.resnet_quantised(form) / "model.onnx", feed)
    (exact,) = ort.InferenceSession(models.resnet() / "model.onnx").run(None, feed)
    step = np.diff(np.unique(theirs)).min()  # The logits are quantised too.
    assert abs(ours - theirs).max() < 3.5 * step
    assert abs(ours - theirs).mean() < min(step, abs(exact - theirs).mean() / 2)


@pytest.mark.parametrize("export", [models.whisper, models.whisper_quantised])
def test_whisper_keeps_its_cache_in_place(export):
    from transformers import AutoProcessor

    folder, processor = export(), AutoProcessor.from_pretrained(export())
    heard = processor(np.load(speech() / "audio.npy"), sampling_rate=16000, return_tensors="np")
    (states,) = gearshift.Session(folder / "encoder_model.onnx").run(None, dict(heard))
    session = gearshift.Session(folder / "decoder_model_merged.onnx", kv_cache_in_place=True)
    cache, names = session.new_kv_cache(), [port.name for port in session.get_outputs()]
    crossed = {
        name: name.replace("present", "past_key_values") for name in names if "encoder" in name
    }
    feed = {past: np.zeros((1, 6, 0, 64), np.float32) for past in crossed.values()}

    prompt = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
    tokens = processor.tokenizer.encode(prompt, add_special_tokens=False)
    while tokens[-1] != processor.tokenizer.eos_token_id and len(tokens) < 24:
        is_first = cache.length == 0
        feed |= {"input_ids": [tokens[cache.length :]], "use_cache_branch": [not is_first]}
        feed |= {"encoder_hidden_states": states}
        logits, *presents = session.run(["logits", *crossed], feed, kv_cache=cache)
        if is_first:
            feed |= zip(crossed.values(), presents, strict=True)
        tokens.append(int(logits[0, -1].argmax()))
    assert "weather is fine today" in processor.decode(tokens)
