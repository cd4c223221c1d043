"""What the tests of the text plugin share."""

import json

import numpy as np
import small_checkpoints as small

from gearshift import Session

TOKENS = 260  # Of the small checkpoints' tokenizer. Their embeddings have more rows.


def write_requests(folder, requests):
    path = folder / "requests.jsonl"
    path.write_text("".join(json.dumps(request) + "\n" for request in requests))
    return path


def generate(gearshift, model, requests, *options, before=()):
    path = write_requests(gearshift.folder, requests)
    return gearshift.json(
        *before, "text", "generate", model, "--requests", path, "--threads", 1, *options
    )


def bits_of(result):
    return [(each["ids"], each["logprobs"], each["text"]) for each in result["completions"]]


def logprobs_of(model, ids, **options):
    """[position, id], straight from the graph, which other tests hold to transformers."""
    session = Session(model, threads=1, options={f"checkpoint.{k}": v for k, v in options.items()})
    logits = small.decode(session, [len(ids)], np.array(ids, np.int32)).astype(np.float64)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
