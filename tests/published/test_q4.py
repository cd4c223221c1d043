"""--weights q4 is no larger than llama.cpp's Q4_K_M, and no further from the float model.

    GGUF_FILES=FOLDER .venv/bin/python -m pytest tests/published/test_q4.py -rP

The folder holds MODEL-Q4_K_M.gguf, and MODEL-BF16.gguf from which llama-quantize made it.
"""

import json
import os
import subprocess
from pathlib import Path

import gguf
import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("GEARSHIFT_BUILD", ROOT / "build")) / "bin/gearshift"
THEIRS = sorted(Path(os.environ.get("GGUF_FILES", "absent")).glob("*-Q4_K_M.gguf"))


def result_of(*arguments):
    return json.loads(subprocess.check_output([PROGRAM, *arguments, "--json"]))


@pytest.mark.parametrize("theirs", THEIRS, ids=lambda file: file.stem)
def test_q4_is_as_small_and_as_close(theirs):
    floats = theirs.with_name(theirs.name.replace("Q4_K_M", "BF16"))
    size = result_of("checkpoint", "inspect", floats, "--weights", "q4")["bytes"]
    their_size = sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(theirs).tensors)

    text = ROOT / "docs/internals/lowering.md", "--context", "512", "--windows", "2"
    ours, their_divergence = (
        result_of("text", "perplexity", model, *text, "--against", floats, *flags)["kl_divergence"]
        for model, *flags in ([floats, "--weights", "q4"], [theirs])
    )
    print(f"q4: {size} bytes, KL {ours:.4f}. Q4_K_M: {their_size} bytes, KL {their_divergence:.4f}")
    assert size <= their_size
    assert ours <= their_divergence
