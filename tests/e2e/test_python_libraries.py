"""After replace_onnxruntime(), libraries give the answers that they give on ONNX Runtime.

These are the light ones. tests/published/test_libraries.py has the rest.
"""

import library_runs as runs
import numpy as np
import onnxruntime
import pytest
from graph_writer import GraphWriter

import gearshift
from tests.published import onnx_models


@pytest.fixture
def agreed(tmp_path, build_folder, c_flags):
    if c_flags:
        pytest.skip("the libraries' processes have no sanitizers")

    def compare(library, *arguments, **options):
        places = {"folder": tmp_path, "build": build_folder}
        ours = runs.answers_on("gearshift", library, *arguments, **places, **options)
        runs.assert_agree(ours, runs.answers_on("onnxruntime", library, *arguments, **places))
        return ours

    return compare


def test_magika_where_onnxruntime_is_not_installed(agreed):
    labels = agreed(runs.magika, hides_onnxruntime=True)["labels"]
    assert labels.tolist() == ["markdown", "shell", "json", "python", "cpp"]


def test_rapidocr(agreed):
    assert agreed(runs.rapidocr)["texts"].tolist() == runs.LINES


def test_piper(agreed):
    try:
        voice = onnx_models.piper()
    except OSError as error:
        pytest.skip(f"the voice could not be downloaded: {error}")
    assert agreed(runs.piper, voice, "Hello there.")["audio"].std() > 0.01


def test_kokoros_first_bin_has_onnxruntimes_phase(tmp_path):
    """Its atan2 gives pi for a negative sum only if the imaginary part is above zero."""
    g = GraphWriter()
    window = np.hanning(21)[:20].astype(np.float32)
    spectra = g.STFT(g.input("x", [1, 200, 1]), np.int64(5), window, np.int64(20))
    path = g.save_model(tmp_path / "model.onnx", [spectra])
    feed = {"x": g.random(1, 200, 1) / 100 - 0.1}
    for runtime in (gearshift, onnxruntime):
        real, imaginary = runtime.InferenceSession(path).run(None, feed)[0][0, :, 0].T
        assert (real < 0).all()
        assert (imaginary > 0).all()
