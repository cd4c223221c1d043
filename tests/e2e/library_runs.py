"""Uses libraries that are built on ONNX Runtime, as their own manuals do.

    python library_runs.py onnxruntime|gearshift ANSWERS.npz LIBRARY [ARGUMENT]...

The two runs differ in one call. Nothing here imports a library before it.
"""

import os
import site
import subprocess
import sys
from pathlib import Path

import numpy as np

SENTENCES = [
    "A gear is a graph with fixed shapes.",
    "Experts move to the rank that has room.",
    "Hi",
]
LINES = ["Gearshift reads this", "Invoice 20417"]


def magika():
    from magika import Magika

    root = Path(__file__).parents[2]
    files = ["README.md", "dev", "CMakePresets.json", "tools/tidy.py", "sdk/python/native/host.cpp"]
    results = Magika().identify_paths([root / name for name in files])
    return {"labels": [str(r.dl.label) for r in results], "scores": [r.score for r in results]}


def rapidocr():
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    page = Image.new("RGB", (352, 128), "white")
    ImageDraw.Draw(page).text(
        (16, 16), "\n".join(LINES), "black", ImageFont.load_default(32), spacing=20
    )
    result = RapidOCR(params={"Det.limit_side_len": 128})(np.asarray(page))
    return {"texts": result.txts, "scores": result.scores, "boxes": result.boxes}


def piper(voice, text):
    from piper import PiperVoice, SynthesisConfig

    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = PiperVoice.load(voice).synthesize(text, without_noise)
    return {"audio": np.concatenate([chunk.audio_float_array for chunk in chunks])}


def fastembed(folder):
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    return {"embeddings": list(TextEmbedding(name, specific_model_path=folder).embed(SENTENCES))}


def sentence_transformers():
    from sentence_transformers import SentenceTransformer

    name, options = "sentence-transformers/all-MiniLM-L6-v2", {"export": True}
    model = SentenceTransformer(name, backend="onnx", device="cpu", model_kwargs=options)
    return {"embeddings": model.encode(SENTENCES)}


def _generated(model, **inputs):
    """With and without I/O binding."""
    answers = {}
    for model.use_io_binding in (False, True):
        options = {"do_sample": False, "return_dict_in_generate": True, "output_logits": True}
        result = model.generate(**inputs, max_new_tokens=12, **options)
        answers[f"ids {model.use_io_binding}"] = result.sequences.numpy()
        answers[f"logits {model.use_io_binding}"] = np.array([x.numpy() for x in result.logits])
    return answers


def optimum_decoder(folder):
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, padding_side="left")
    inputs = tokenizer(["The capital of France is", "One, two,"], return_tensors="pt", padding=True)
    return _generated(ORTModelForCausalLM.from_pretrained(folder), **inputs)


def optimum_whisper(folder, speech):
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained(folder)
    heard = processor(np.load(speech), sampling_rate=16000, return_tensors="pt")
    model = ORTModelForSpeechSeq2Seq.from_pretrained(folder)
    answers = _generated(model, input_features=heard.input_features, language="en")
    return answers | {
        "text": processor.batch_decode(answers["ids False"], skip_special_tokens=True)
    }


def silero_vad(speech):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    pause = np.zeros(16000, np.float32)
    audio = torch.from_numpy(np.concatenate([pause, np.load(speech), pause]))
    model = load_silero_vad(onnx=True)
    return {
        "spans": [(span["start"], span["end"]) for span in get_speech_timestamps(audio, model)],
        "chances": model.audio_forward(audio, 16000).numpy(),
        "chances at 8 kHz": model.audio_forward(audio[::2], 8000).numpy(),
        "chances in one run": load_silero_vad(sequence=True).audio_forward(audio.numpy()),
    }


def answers_on(runtime, library, *arguments, folder, build, hides_onnxruntime=False):
    """Runs the library in a process of its own, which may find no ONNX Runtime installed."""
    path, flags = [build / "python"], []
    if hides_onnxruntime:
        path.append(folder / "site-packages")
        path[-1].mkdir()
        for each in Path(site.getsitepackages()[0]).iterdir():
            if not each.name.startswith("onnxruntime"):
                (path[-1] / each.name).symlink_to(each)
        flags.append("-S")
    out = folder / f"{runtime}.npz"
    command = [sys.executable, *flags, __file__, runtime, out, library.__name__, *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))}
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return dict(np.load(out))


def assert_agree(ours, theirs, share=1e-3):
    """Floats may differ by that share of the largest."""
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        if expected.dtype.kind == "f":
            tolerance = share * abs(expected[np.isfinite(expected)]).max()
            np.testing.assert_allclose(
                ours[name], expected, 0, tolerance, err_msg=name, strict=True
            )
        else:
            np.testing.assert_array_equal(ours[name], expected, err_msg=name)


def main(runtime, out, library, *arguments):
    if runtime == "gearshift":
        import gearshift

        gearshift.replace_onnxruntime()
    np.savez(out, **globals()[library](*arguments))
    used = sys.modules["onnxruntime"].InferenceSession.__module__
    assert used.startswith(runtime), used


if __name__ == "__main__":
    main(*sys.argv[1:])
