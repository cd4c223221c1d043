"""GGUF files give llama.cpp's perplexity, and are no further than it from the float model.

    LLAMA_CPP=FOLDER GGUF_FILES=FOLDER .venv/bin/python -m pytest tests/published/test_gguf.py -rP

The first folder holds llama-perplexity. The second holds files named MODEL-TYPE.gguf, and for each
model MODEL-BF16.gguf.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GEARSHIFT = Path(os.environ.get("GEARSHIFT_BUILD", ROOT / "build")) / "bin/gearshift"
FILES = sorted(Path(os.environ.get("GGUF_FILES", "absent")).glob("*-*.gguf"))
WINDOWS = 8  # Of 512 tokens, of which the second half is scored.

pytestmark = pytest.mark.skipif("LLAMA_CPP" not in os.environ, reason="LLAMA_CPP is not set")


def output_of(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return done


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    """The manual, which no model has seen."""
    path = tmp_path_factory.mktemp("gguf") / "text.txt"
    pages = sorted((ROOT / "docs/internals").glob("*.md"))
    path.write_text("".join(page.read_text() for page in pages))
    return path


def llama_perplexity(file, text, *options):
    program = Path(os.environ["LLAMA_CPP"]) / "llama-perplexity"
    sizes = "-c", 512, "-b", 512, "--chunks", WINDOWS, "--no-escape", "--no-repack"
    return output_of(program, "-m", file, "-f", text, *sizes, *options).stdout


@pytest.mark.parametrize(
    "file", [file for file in FILES if not file.stem.endswith("-BF16")], ids=lambda file: file.stem
)
def test_a_quantised_file_is_as_good_as_in_llama_cpp(file, text):
    base = file.with_name(file.stem.rpartition("-")[0] + "-BF16.gguf")
    logits = "--kl-divergence-base", text.with_name(base.stem + ".logits")
    if not logits[1].exists():
        llama_perplexity(base, text, *logits)
    report = llama_perplexity(file, text, *logits, "--kl-divergence")
    perplexity, divergence, error = map(
        float,
        re.search(r"Mean PPL\(Q\) +: +(\S+).*Mean +KLD: +(\S+) ± +(\S+)", report, re.S).groups(),
    )

    options = "--method", "llama.cpp", "--windows", WINDOWS, "--against", base, "--kv-type", "f16"
    ours = json.loads(
        output_of(GEARSHIFT, "text", "perplexity", file, text, *options, "--json").stdout
    )
    print(f"perplexity {ours['perplexity']:.3f}, llama.cpp {perplexity:.3f}")
    print(f"KL {ours['kl_divergence']:.5f}, llama.cpp {divergence:.5f} ± {error:.5f}")
    assert ours["tokens"] == 255 * WINDOWS
    assert ours["perplexity"] == pytest.approx(perplexity, rel=0.01)
    assert ours["kl_divergence"] <= divergence + 2 * error
