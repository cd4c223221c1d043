"""Whatever a random model writes under a schema, the jsonschema package accepts."""

import json
from datetime import datetime, time
from itertools import cycle

import small_checkpoints as small
from json_schemas import SCHEMAS
from jsonschema import Draft202012Validator
from texts import generate


def is_valid_format(kind):
    def check(text):
        return not isinstance(text, str) or kind.fromisoformat(text).tzinfo is not None

    return check


def test_a_thousand_generations_validate(gearshift, tmp_path):
    formats = Draft202012Validator.FORMAT_CHECKER
    formats.checks("date-time", ValueError)(is_valid_format(datetime))
    formats.checks("time", ValueError)(is_valid_format(time))
    schemas = [schema for _, schema in zip(range(1050), cycle(SCHEMAS.values()))]
    requests = [
        {
            "prompt": "JSON:",
            "max_tokens": 480,
            "temperature": 2,
            "seed": seed,
            "response_format": {"type": "json_schema", "json_schema": {"schema": schema}},
        }
        for seed, schema in enumerate(schemas)
    ]
    completions = generate(gearshift, small.write("llama", tmp_path / "m"), requests)["completions"]

    finished = [
        (schema, completion["text"])
        for schema, completion in zip(schemas, completions, strict=True)
        if completion["finish_reason"] == "stop"
    ]
    for schema, text in finished:
        Draft202012Validator(schema, format_checker=formats).validate(json.loads(text))
    assert len(finished) >= 1000
    assert len({text for _, text in finished}) > 600
