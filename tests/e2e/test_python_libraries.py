"""After replace_onnxruntime(), libraries give the answers that they give on ONNX Runtime.

These are the light ones. tests/published/test_libraries.py has the rest.
"""

import library_runs as runs
import pytest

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
