"""A request's bits on published checkpoints, however it is run.

    python -m pytest tests/published/test_text.py

It downloads 3 GB.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("GEARSHIFT_BUILD", Path(__file__).parents[2] / "build"))
LIST = "apples, pears, plums, figs, dates, limes and grapes"
SAMPLINGS = [{}, {"temperature": 0.7, "top_k": 20}, {"temperature": 0.3, "top_p": 0.9}]
REQUESTS = [
    {
        "prompt": f"We sell {LIST}. We buy {LIST}. On day {i} we ate",
        "max_tokens": 24 + i,
        "ignore_eos": True,
        "logprobs": 2,
        "seed": i,
        **SAMPLINGS[i % 3],
    }
    for i in range(16)
]


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "stored"),
        ("ibm-granite/granite-3.1-1b-a400m-instruct", "q4"),
    ],
)
def test_the_same_bits_however_a_request_is_run(tmp_path, model, weights):
    def gearshift(*words):
        command = [BUILD / "bin/gearshift", *map(str, words), "--json"]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    def run(requests, *options, before=()):
        path = tmp_path / "requests.jsonl"
        path.write_text("\n".join(map(json.dumps, requests)))
        result = gearshift(
            *before, "text", "generate", model, "--weights", weights, "--requests", path, *options
        )
        return [each["logprobs"] for each in result["completions"]], result["statistics"]

    crowd, counts = run(REQUESTS, "--speculation", 0)
    assert counts["cached_tokens"] > 0
    assert run(REQUESTS[2:3], "--speculation", 0)[0] == crowd[2:3]

    guessed, counts = run(REQUESTS[:3], "--max-sequences", 1)
    assert counts["accepted_tokens"] > 0
    assert guessed == crowd[:3]

    page_bytes = 16 * gearshift("checkpoint", "inspect", model)["kv_bytes_per_token"]
    longest = counts["prompt_tokens"] // 3 + REQUESTS[2]["max_tokens"]
    squeezed, counts = run(REQUESTS[:3], "--kv-bytes", (longest // 16 + 3) * page_bytes)
    assert counts["preemptions"] > 0
    assert squeezed == crowd[:3]

    ranks = ["distributed", "launch", "--ranks", 2]
    assert run(REQUESTS[:3], "--expert-parallel", before=ranks)[0] == crowd[:3]
